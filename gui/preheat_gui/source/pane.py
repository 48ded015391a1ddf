"""Shows a source at a passage: the rendered page if the file has pages and is unchanged, or else the stored text."""

from bisect import bisect_left
from dataclasses import replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QUrl, Signal
from PySide6.QtGui import QDesktopServices, QResizeEvent
from PySide6.QtWidgets import QWidget

from preheat import phrases
from preheat.errors import PreheatError
from preheat.sources import original
from preheat.sources.document import Document
from preheat.sources.original import FileState, PagePicture
from preheat.sources.passages.find import PassageKind
from preheat.store.library import Library
from preheat_gui.source.citation import Citation, LocatedCitation, SourceRange, locate
from preheat_gui.source.page_view import PageView
from preheat_gui.state.app import AppState
from preheat_gui.triggers import bind_keys
from preheat_gui.widgets.buttons import IconButton, SegmentedControl
from preheat_gui.widgets.find_bar import FindBar
from preheat_gui.widgets.labels import LineLabel
from preheat_gui.widgets.layout import column, panel, row, rule, stack
from preheat_gui.widgets.messages import BannerArea
from preheat_gui.widgets.reveal import REVEAL, reveal
from preheat_gui.widgets.text_viewer import Pager, TextViewer

_KINDS = {
    PassageKind.QUOTED: "Quoted in the reply",
    PassageKind.REPEATED: "Repeated in the reply",
    PassageKind.CLOSEST: PassageKind.CLOSEST.label,
    PassageKind.CHOSEN: "Chosen by you",
}
_ABSENT = {
    FileState.CHANGED: "The file has changed since it was read. This is the text as it was stored.",
    FileState.RECEIVED: "This came from another computer, so this is its stored text. Locate Sources links its file.",
    FileState.GONE: "The file is no longer there. This is the text as it was stored.",
}
_ZOOM_STEP = 1.3
_ROOM_FOR_FIND = 520


class SourcePane(QWidget):
    opened = Signal()
    shown = Signal()
    closed = Signal()
    selection_changed = Signal()

    def __init__(self, state: AppState, *, is_wide: bool = False) -> None:
        """A pane that `is_wide` has all its tools in one row, and the user can select a passage in it."""
        super().__init__()
        self._state = state
        self._located: LocatedCitation | None = None
        self._document, self._marked, self._page = Document(), (0, 0), 0
        self._matches: list[tuple[int, int]] = []
        self._request_count = 0
        self._selected: tuple[int, int] | None = None
        self._selects = False
        self.name, self.place = LineLabel(bold=True, middle=True), LineLabel(quiet=True, scale=0.88)
        self.finder = FindBar("Find in the source")
        self.pager = Pager(lambda by: self._show_page(self._page + by))
        self.page, self.text, self.modes = (
            PageView(is_selectable=is_wide),
            TextViewer(),
            SegmentedControl(["Page", "Text"]),
        )
        self.open_original = IconButton("document", "Open Original", labelled=not is_wide)
        self._banners, self._stack = BannerArea(), stack(self.page, self.text)
        zoom_out = IconButton("minus", "Zoom out", lambda: self.page.zoom(1 / _ZOOM_STEP))
        zoom_in = IconButton("plus", "Zoom in", lambda: self.page.zoom(_ZOOM_STEP))
        self._page_tools = panel(row(zoom_out, zoom_in, 8, self.pager, spacing=0))
        self.close_button = IconButton("close", "Close the source", self.dismiss)
        self._footer = QWidget(self)
        (self._lay_out_wide if is_wide else self._lay_out_narrow)()
        self.text.box.setProperty("look", "bare")
        self.finder.query_changed.connect(self._find)
        self.finder.moved.connect(self._show_match)
        self.modes.changed.connect(self._show_marked)
        self.open_original.clicked.connect(self._open_original)
        self.page.sheet.selected.connect(self._select)
        self.text.box.selectionChanged.connect(lambda: self._select(*self.text.selection()))
        self.setMinimumWidth(312)
        self.hide()

    def show_citation(self, *citations: Citation, selects: bool = False) -> None:
        """Shows the first of them that still exists. If it `selects`, that passage counts as the user's selection."""
        self._request_count, store = (number := self._request_count + 1), self._state.store

        def load(library: Library) -> LocatedCitation | None:
            located = (locate(each, library, store.home.ocr_cache) for each in citations)
            return next(filter(None, located), None) if number == self._request_count else None

        self._selects = selects
        self._select(0, 0)
        self._state.source_queue.run(partial(store.use, load), self, partial(self._show_located, number))

    def selection(self) -> SourceRange | None:
        """Returns what the user has selected, or has found with Find."""
        return SourceRange(self._located.span.name, *self._selected) if self._located and self._selected else None

    def dismiss(self) -> None:
        self._request_count += 1
        if not self.isHidden():
            self.hide()
            self.closed.emit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        """Where one row of tools is crowded, Find appears only when it is asked for."""
        if not self._footer.layout() and not self.finder.field.hasFocus():
            self.finder.setVisible(self.width() >= _ROOM_FOR_FIND or bool(self._matches))

    def _lay_out_narrow(self) -> None:
        title = row((column(self.name, self.place, spacing=0), 1), self.close_button)
        top = column(title, row((self.finder, 1), self.modes, spacing=4), self._banners, margins=(12, 8, 8, 8))
        bottom = row(self._page_tools, None, self.open_original, spacing=0, margins=(8, 4, 12, 6))
        self._footer.setLayout(column(rule(), bottom, spacing=0))
        self.setLayout(column(top, rule(), (self._stack, 1), self._footer, spacing=0))
        bind_keys(self, {"Esc": self.dismiss})

    def _lay_out_wide(self) -> None:
        self.finder.field.setMaximumWidth(112)
        tools = (self.finder, self._page_tools, self.modes, self.open_original)
        title = row((column(self.name, self.place, spacing=0), 1), *tools, spacing=4)
        self.setLayout(column(column(title, self._banners, margins=(12, 4, 8, 4)), rule(), (self._stack, 1), spacing=0))

    def _select(self, start: int, end: int) -> None:
        self._selected = (start, end) if start < end else None
        self.selection_changed.emit()

    def _show_located(self, number: int, located: LocatedCitation | None) -> None:
        if number != self._request_count:
            return
        if located is None:
            self._state.hint_posted.emit("That passage is no longer in the sources.")
            self.dismiss()
            return
        if self._located and self._located.span != located.span:
            self.page.sheet.clear()  # Otherwise the previous file's page would show under the new name for a moment.
        self._located, span = None, located.span
        self.finder.field.clear()
        self._document = Document(located.text, (replace(span, start=0, end=len(located.text)),))
        self.name.setText(span.name)
        self.open_original.show_as("document", "Open Original" if original.is_safe_to_open(span) else REVEAL)
        self.open_original.setVisible(located.file_state in (FileState.SAME, FileState.CHANGED))
        is_code = not original.is_prose(span)
        is_numbered = (is_code or span.kind == "text") and not span.excerpt
        self.text.set_text_style(is_code=is_code, has_line_numbers=is_numbered)
        self.text.set_document(self._document, located.reach)
        has_pages = bool(span.pages) and not span.excerpt and located.file_state is FileState.SAME
        self.modes.rename(0, "Picture" if located.picture else "Page")
        self.modes.setVisible(has_pages or bool(located.picture))
        self.modes.choose(1 if self.modes.isHidden() else 0)
        self._located = located
        if self.isHidden():
            self.show()
            self.opened.emit()
        self.shown.emit()
        self._find()

    def _find(self) -> None:
        if located := self._located:
            self._matches = self.finder.matches_in(located.text)
            self.finder.start(len(self._matches), bisect_left(self._matches, located.marked[:1]))

    def _show_match(self, number: int) -> None:
        if located := self._located:
            self._marked = self._matches[number] if self._matches else located.marked
            place = self._document.place(self._marked[0]).removeprefix(located.span.name).strip()
            kind = None if self._matches else located.citation.kind
            self.place.setText(f"{place} · {_KINDS[kind]}" if kind else place)
            self._show_marked()
            self._select(*(self._marked if self._matches or self._selects else (0, 0)))

    def _show_marked(self) -> None:
        if not (located := self._located):
            return
        if located.picture and self._matches:
            self.modes.choose(1)
        is_page = self.modes.current == 0
        self._stack.setCurrentIndex(self.modes.current)
        self._page_tools.setVisible(is_page)
        self._footer.setVisible(bool(self._footer.layout()) and (is_page or not self.open_original.isHidden()))
        self._show_warnings()
        self.pager.setVisible(not located.picture)
        if is_page and located.picture:
            self._request_count += 1
            self.page.show_picture(located.picture)
        elif is_page:
            self._show_page(original.page_at(located.span, self._marked[0]))
        else:
            self._request_count += 1
            self.text.show_passage(*self._marked)

    def _show_page(self, index: int) -> None:
        assert self._located
        located, marked, count = self._located, self._marked, len(self._located.span.pages)
        self._page, self._request_count = index, (number := self._request_count + 1)
        self.pager.show_page(index, count)
        self.pager.caption.setText(f"{index + 1:,} of {count:,}")

        def draw() -> PagePicture | None:
            is_wanted = number == self._request_count
            ocr_cache = self._state.home.ocr_cache
            return original.page_picture(located.span, located.text, index, marked, ocr_cache) if is_wanted else None

        self._state.source_queue.run(draw, self, partial(self._show_picture, number), self._fall_back)

    def _show_picture(self, number: int, picture: PagePicture | None) -> None:
        if picture and self._located and number == self._request_count:
            self.page.show_picture(picture)
            first, last = (original.page_at(self._located.span, at) for at in (self._marked[0], self._marked[1] - 1))
            if first == self._page and self._marked[0] < self._marked[1] and not picture.marks:
                self._show_warnings("The passage could not be highlighted on this page. Choose Text to see it.")
            else:
                self._show_warnings("The passage continues on the next page." if first <= self._page < last else "")

    def _fall_back(self, error: PreheatError) -> None:
        self.modes.choose(1)
        self._show_warnings(f"{error.cause} This is the text as it was stored.")

    def _show_warnings(self, problem: str = "") -> None:
        assert self._located
        omitted = phrases.one_line(self._located.citation.omitted, 300)
        omission = omitted and f"The quotation leaves out “{omitted}”."
        self._banners.show_warnings(_ABSENT.get(self._located.file_state, ""), omission, problem)

    def _open_original(self) -> None:
        if self._located and original.is_safe_to_open(span := self._located.span):
            path = Path(span.path)
            QDesktopServices.openUrl(QUrl.fromLocalFile(path.parent if path.parent.suffix == ".rtfd" else path))
        elif self._located:
            reveal(Path(self._located.span.path))
