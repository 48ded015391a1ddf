"""The switches that keep a target, and its tables, up to date."""

from PySide6.QtWidgets import QCheckBox, QWidget

from preheat.store.target import Target
from preheat_gui.commands import Commands
from preheat_gui.state.app import AppState
from preheat_gui.widgets.labels import tooltip
from preheat_gui.widgets.layout import row

ABOUT = "Preheat reads changed files again by itself, while it is open."


class UpkeepSwitches(QWidget):
    def __init__(self, state: AppState, commands: Commands) -> None:
        super().__init__()
        self._state, self._commands = state, commands
        self._target: Target | None = None
        self.files, self.tables = QCheckBox("Keep up to date"), QCheckBox("Answer outdated cells again")
        self.files.setToolTip(tooltip(ABOUT))
        for box in (self.files, self.tables):
            box.clicked.connect(self._change)
        self.setLayout(row(self.files, self.tables, None, spacing=16))

    def show_target(self, target: Target) -> None:
        """A document has its collection's switches."""
        self._target, upkeep = target, self._state.library.upkeep_of(target.id)
        self.setVisible(target.id not in self._state.library.parents)
        self.files.setChecked(upkeep is not None)
        self.tables.setChecked(bool(upkeep and upkeep.fills_tables))
        self.tables.setVisible(bool(upkeep and self._state.library.tables_of(target.id)))

    def _change(self) -> None:
        if self._target:
            self._commands.keep_current([self._target], self.files.isChecked(), fills_tables=self.tables.isChecked())
