"""Shows the search hits, which replace the sidebar while the search field has words in it."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QLineEdit, QWidget

from preheat import phrases
from preheat.errors import PreheatError
from preheat.manage.search import KeepIndex, Search
from preheat.store.search.hits import Hit, HitKind, SearchResult
from preheat.store.search.words import SearchQuery
from preheat_gui.state.app import AppState
from preheat_gui.state.jobs import LatestJob
from preheat_gui.triggers import bind_keys, delayed
from preheat_gui.widgets.labels import caption
from preheat_gui.widgets.layout import column, named
from preheat_gui.widgets.rows import Row, RowList

_KINDS = {HitKind.NAME: "", HitKind.CHAT: "Chat", HitKind.TABLE: "Table", HitKind.TEXT: "Text"}
_TYPING_MILLISECONDS, _QUIET_MILLISECONDS = 120, 1500
_PATIENCE_SECONDS = 0.3
_LEAD_CHARACTERS = 24


class SearchResults(QWidget):
    """`field` is placed in the toolbar. `entered` is emitted for Return on a hit, and `left` for Esc."""

    entered = Signal()
    left = Signal()

    def __init__(self, state: AppState) -> None:
        super().__init__()
        self._state = state
        self._job, self._indexing = LatestJob(state.jobs), LatestJob(state.jobs)
        self._wants_first = False
        self.field = named(QLineEdit(placeholderText="Search", clearButtonEnabled=True), "Search the library")
        self.hits, self.status = RowList[Hit]("Hits", lines=2), caption(wrap=True)
        self.status.setContentsMargins(18, 4, 12, 10)
        self.status.setAlignment(Qt.AlignmentFlag.AlignTop)
        self.setLayout(column((self.hits, 1), self.status, spacing=4, margins=(0, 8, 0, 0)))
        self._timer = delayed(self, _TYPING_MILLISECONDS, self._search)
        self._index_timer = delayed(self, _QUIET_MILLISECONDS, self._index)
        self.field.textChanged.connect(self._invalidate)
        self.field.returnPressed.connect(self._go_to_first)
        bind_keys(self.field, {"Esc": self.leave, "Down": self._go_to_first})
        bind_keys(self.hits, {"Esc": self.leave, "Return": self.entered.emit})
        state.library.changed.connect(self._follow_library)
        state.undo.changed.connect(self._follow_library)

    @property
    def words(self) -> str:
        return self.field.text().strip()

    def rebuild(self) -> None:
        self._state.jobs.submit(KeepIndex(anew=True), "Indexing for search").ended.connect(self._timer.start)

    def leave(self) -> None:
        self.field.clear()
        self.left.emit()

    def _go_to_first(self) -> None:
        self._wants_first = self._job.is_running or self._timer.isActive()
        if not self.words:
            self.left.emit()
        elif self.hits.count() and not self._wants_first:
            self.hits.setCurrentRow(max(0, self.hits.currentRow()))
            self.hits.setFocus()

    def _follow_library(self) -> None:
        self._index_timer.start()
        if self.words and not self._timer.isActive():
            self._timer.start()

    def _index(self) -> None:
        """Updates the index in the background, so that a search seldom has to wait for it."""
        if self._state.library.is_open and not self._indexing.is_running:
            self._indexing.submit(KeepIndex())

    def _invalidate(self) -> None:
        self._job.abandon()
        self._wants_first = False
        if not self.words:
            self.hits.show_rows([])
            self.status.clear()
        self._timer.start()

    def _search(self) -> None:
        if self._job.is_running:
            self._timer.start()
        elif self.words and self._state.library.is_open:
            job = self._job.submit(Search(self.words, patience_seconds=_PATIENCE_SECONDS))
            job.finished.connect(self._show)
            job.failed.connect(self._fail)

    def _show(self, found: SearchResult) -> None:
        query = SearchQuery(self.words)
        self.hits.show_rows([_row(hit, query) for hit in found.hits], self.hits.value())
        count = phrases.count(len(found.hits), "hit") if found.hits else f"No results for “{self.words[:60]}”."
        self.hits.setVisible(bool(found.hits))
        self.status.setText(" ".join(found.notices) or count)
        if self._wants_first:
            self._go_to_first()
        if found.is_behind:
            self._timer.start()

    def _fail(self, error: PreheatError) -> None:
        self.hits.show_rows([])
        self.status.setText(str(error))


def _row(hit: Hit, query: SearchQuery) -> Row[Hit]:
    """Builds a hit's row. The text before the first match is cut short, so that the match fits in two lines."""
    text = "" if hit.text in (hit.name, hit.place) else hit.text
    if (places := query.places(text)) and (first := places[0][0]) > _LEAD_CHARACTERS:
        text = "…" + text[text.find(" ", first - _LEAD_CHARACTERS, first) + 1 or first - _LEAD_CHARACTERS // 2 :]
    return Row(hit, hit.name, _KINDS[hit.kind], text, tuple(query.places(text)), hit.place.removeprefix(f"{hit.name} "))
