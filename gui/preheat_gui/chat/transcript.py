"""Shows the turns of a chat. A long chat shows its last turns, and earlier ones on request."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import Qt, QTimer
from PySide6.QtWidgets import QWidget

from preheat.store.chats import SOURCES_CHANGED, Turn, sources_changed_before
from preheat_gui.chat.turn_view import TurnActions, TurnView
from preheat_gui.triggers import delayed
from preheat_gui.widgets.buttons import flat_button
from preheat_gui.widgets.labels import Label, caption
from preheat_gui.widgets.layout import centre, clear, column, row, scrolling

READING_WIDTH = 760
_TURNS_AT_A_TIME = 12
_LAYOUT_MILLISECONDS = 50

# A function that returns the ranges of its matches in a text.
Find = Callable[[str], list[tuple[int, int]]]


class Transcript(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.views: list[TurnView] = []
        self.turn_actions = TurnActions(self)
        self._turns: list[Turn] = []
        self._first = self._wanted_first = 0
        self._from_end = 0
        self._document = ""
        self._earlier = flat_button("Show Earlier Turns", "chip")
        self._earlier.clicked.connect(self._show_earlier)
        self._column = column(spacing=16)
        self._note = _note(SOURCES_CHANGED)
        page = column(row(None, self._earlier, None), self._column, self._note, None, spacing=16)
        area = scrolling(centre(page, READING_WIDTH, margins=(24, 16, 24, 8)), "Transcript")
        self.setLayout(column(area))
        self._note.hide()
        self.scroll_bar = area.verticalScrollBar()
        self.scroll_bar.rangeChanged.connect(self._keep_place)
        self.scroll_bar.valueChanged.connect(self._remember_place)
        self._holds_place = False
        self._to_reveal: tuple[int, Find, int | None] | None = None
        self._layout_timer = delayed(self, _LAYOUT_MILLISECONDS, self._finish_layout)
        # The timer adds one turn in each round of the event loop, last first, so that the window never stalls.
        self._fill_timer = QTimer(self, interval=0)
        self._fill_timer.timeout.connect(self._prepend)

    @property
    def is_current(self) -> bool:
        """Whether the last reply is known to be from the text that the cache has now."""
        return bool(self._turns) and self._turns[-1].document == self._document != ""

    def show_turns(self, turns: Sequence[Turn]) -> None:
        clear(self._column)
        self.views, self._turns, self._first, self._from_end = [], list(turns), len(turns), 0
        self._wanted_first, self._to_reveal = len(turns), None
        self._show_earlier()
        self._note.setVisible(self._is_outdated())

    def begin(self, position: int, question: str) -> TurnView:
        """Adds a view for a new turn, in place of the turns from `position` on."""
        if position < len(self._turns) or len(self.views) > 2 * _TURNS_AT_A_TIME:
            self.show_turns(self._turns[:position])
        for view in self.views:
            view.set_last(False)
        view = TurnView(position, question, self.turn_actions)
        if self._is_outdated():
            self._column.addWidget(_note(SOURCES_CHANGED))
        self._note.hide()
        self._column.addWidget(view)
        self.views.append(view)
        self._from_end = 0
        self.scroll_bar.setValue(self.scroll_bar.maximum())
        return view

    def reveal(self, position: int, find: Find, only: int | None = None) -> None:
        """Scrolls to a turn, and highlights the matches in it."""
        self._to_reveal, self._holds_place = (position, find, only), True
        self._wanted_first = min(self._wanted_first, position)
        self._earlier.setVisible(self._wanted_first > 0)
        self._fill_timer.start()

    def unmark(self) -> None:
        for view in self.views:
            view.mark(lambda text: [])

    def set_document(self, digest: str) -> None:
        """Sets the digest of the cache's current text. An empty digest means that it is not known yet."""
        self._document = digest
        self._note.setVisible(self._is_outdated() and len(self.views) == len(self._turns) - self._first)

    def finish(self, turn: Turn) -> None:
        self._turns.append(turn)
        self.views[-1].finish(turn)
        self.views[-1].set_last(True)

    def _is_outdated(self) -> bool:
        last = self._turns[-1] if self._turns and self._document else None
        return last is not None and not last.together and last.document not in ("", self._document)

    def _show_earlier(self) -> None:
        self._wanted_first = max(0, self._wanted_first - _TURNS_AT_A_TIME)
        self._earlier.setVisible(self._wanted_first > 0)
        self._holds_place = True
        self._fill_timer.start()
        self._prepend()

    def _prepend(self) -> None:
        if self._first <= self._wanted_first:
            self._fill_timer.stop()
            self._layout_timer.start()
            return
        self._first -= 1
        view = TurnView(self._first, self._turns[self._first].question, self.turn_actions)
        self._column.insertWidget(0, view)
        view.finish(self._turns[self._first])
        view.set_last(not self.views)
        self.views.insert(0, view)
        if sources_changed_before(self._turns, self._first):
            self._column.insertWidget(0, _note(SOURCES_CHANGED))

    def _finish_layout(self) -> None:
        """Scrolls to a revealed turn, once the added turns have been laid out."""
        self._holds_place = self._fill_timer.isActive()
        if self._to_reveal and not self._holds_place:
            (position, find, only), self._to_reveal = self._to_reveal, None
            self.unmark()
            for view in self.views[position - self._first :][:1]:
                self.scroll_bar.setValue(view.y() + view.mark(find, only) - self.height() // 4)

    def _keep_place(self) -> None:
        """Follows a growing reply only if the view is at the end. Turns added above do not move the view."""
        if self._from_end == 0 or self._holds_place:
            self.scroll_bar.setValue(self.scroll_bar.maximum() - self._from_end)
        else:
            self._remember_place()

    def _remember_place(self) -> None:
        distance = self.scroll_bar.maximum() - self.scroll_bar.value()
        self._from_end = distance if distance > 4 else 0


def _note(text: str) -> Label:
    note = caption(text, wrap=True)
    note.setAlignment(Qt.AlignmentFlag.AlignCenter)
    return note
