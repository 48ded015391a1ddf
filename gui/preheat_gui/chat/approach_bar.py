"""Says how an answer from several caches was made, and offers the other ways."""

from collections.abc import Callable
from functools import partial

from PySide6.QtWidgets import QToolButton, QWidget

from preheat.attribution import Consulted
from preheat.conversation import Approach
from preheat_gui.widgets.buttons import flat_button
from preheat_gui.widgets.labels import caption
from preheat_gui.widgets.layout import column, panel, row

_SWITCHES = {Approach.LOOK_UP: "Look Up", Approach.OVERVIEW: "Overview", Approach.EACH: "One Reply for Each"}


class ApproachBar(QWidget):
    """`ask_again` is given an approach, and whether to ask all documents. Only the last turn has the buttons."""

    def __init__(self, ask_again: Callable[[Approach, bool], object], add_column: Callable[[], object]) -> None:
        super().__init__()
        self.summary = caption("", wrap=True)
        self._ask_all = _chip("Ask All", partial(ask_again, Approach.LOOK_UP, True))
        self._switches = {each: _chip(text, partial(ask_again, each, False)) for each, text in _SWITCHES.items()}
        self._column = _chip("Add as a Column", add_column)
        self._buttons = panel(row(self._ask_all, *self._switches.values(), self._column, None, spacing=4))
        self.setLayout(column(self.summary, self._buttons, spacing=6, margins=(0, 8, 0, 0)))
        self.hide()

    def show_consulted(self, consulted: Consulted | None) -> None:
        self.setVisible(consulted is not None)
        if consulted:
            self.summary.setText(consulted.describe())
            self._ask_all.setVisible(consulted.can_ask_all)
            self._column.setVisible(consulted.approach is not Approach.OVERVIEW and consulted.unit == "document")
            for approach, button in self._switches.items():
                button.setVisible(approach is not consulted.approach)

    def allow_choice(self, is_allowed: bool) -> None:
        self._buttons.setVisible(is_allowed)


def _chip(text: str, run: Callable[[], object]) -> QToolButton:
    chip = flat_button(text, "chip")
    chip.clicked.connect(lambda: run())
    return chip
