"""A menu button that offers the instructions of the library's other caches."""

from functools import partial

from PySide6.QtWidgets import QMenu, QPlainTextEdit

from preheat import phrases
from preheat_gui.state.app import AppState
from preheat_gui.widgets.buttons import IconButton

_MOST_OFFERED = 15


class ReuseButton(IconButton):
    """The button is shown only if some cache has instructions."""

    def __init__(self, state: AppState, field: QPlainTextEdit) -> None:
        super().__init__("down", "Reuse Instructions", menu := QMenu(field), labelled=True)
        self._menu, self._field = menu, field
        self.hide()
        state.library.run(lambda library: library.index.instructions(), self, self._fill_menu, lambda error: None)

    def _fill_menu(self, earlier: list[str]) -> None:
        for text in earlier[:_MOST_OFFERED]:
            self._menu.addAction(phrases.one_line(text, 72).replace("&", "&&"), partial(self._field.setPlainText, text))
        self.setVisible(bool(earlier))
