"""The page of a target that is being read and has not been saved yet."""

from PySide6.QtWidgets import QFrame

from preheat.models.folder import title
from preheat.store.target import Target
from preheat_gui.commands import Commands
from preheat_gui.reading.view import ReadingView
from preheat_gui.state.app import AppState
from preheat_gui.widgets.labels import LineLabel
from preheat_gui.widgets.layout import centre, column, rule


class ReadingPage(QFrame):
    def __init__(self, state: AppState, commands: Commands) -> None:
        super().__init__()
        self.setProperty("look", "page")
        self.heading, self.subtitle = LineLabel(scale=1.3, bold=True, middle=True), LineLabel(quiet=True, scale=0.92)
        self.view = ReadingView(state, commands, is_large=True)
        top = column(self.heading, self.subtitle, spacing=2, margins=(24, 12, 24, 12))
        self.setLayout(column(top, rule(), None, centre(column(self.view), 760, margins=32), None, None, spacing=0))

    def show_target(self, target: Target | None) -> None:
        self.view.show_target(target)
        if target:
            self.heading.setText(target.name)
            self.subtitle.setText(title(target.model))
