"""Selectable text that is as tall as it needs to be."""

from collections.abc import Sequence
from math import ceil

from PySide6.QtCore import QEvent, QSize, Qt, QUrl, Signal
from PySide6.QtGui import QDesktopServices, QTextCursor, QTextOption, QWheelEvent
from PySide6.QtWidgets import QSizePolicy, QTextBrowser

from preheat import phrases
from preheat.sources.passages.find import PassageKind
from preheat.store.chats import Turn
from preheat_gui import theme
from preheat_gui.chat import markdown
from preheat_gui.source.citation import Citation, citation_of
from preheat_gui.widgets.labels import tooltip
from preheat_gui.widgets.text_viewer import highlighted, select

_NO_TURN = Turn("")


class TextBlock(QTextBrowser):
    def __init__(self, name: str, look: str = "bare", padding: int = 0) -> None:
        super().__init__()
        self.setAccessibleName(name)
        self.setProperty("look", look)
        self.setOpenLinks(False)
        self.setAcceptDrops(False)
        self.setWordWrapMode(QTextOption.WrapMode.WrapAtWordBoundaryOrAnywhere)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
        self.document().setDocumentMargin(padding)
        self.document().setIndentWidth(24)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)

    def add_text(self, text: str) -> None:
        cursor = QTextCursor(self.document())
        cursor.movePosition(QTextCursor.MoveOperation.End)
        cursor.insertText(text)

    def mark(self, places: Sequence[tuple[int, int]]) -> None:
        """Highlights these ranges of the plain text, and removes any other highlights."""
        text = self.toPlainText()
        self.setExtraSelections([highlighted(select(self.document(), text, *place)) for place in places])

    def top_of(self, place: int) -> int:
        return self.cursorRect(select(self.document(), self.toPlainText(), place, place)).top()

    def loadResource(self, type: int, name: QUrl | str) -> object:
        return None

    def minimumSizeHint(self) -> QSize:
        return QSize(16, 0)

    def wheelEvent(self, event: QWheelEvent) -> None:
        event.ignore()

    def _fit(self) -> None:
        self.setFixedHeight(ceil(self.document().size().height()))


class MarkdownBlock(TextBlock):
    cited = Signal(Citation)

    def __init__(self, name: str, *, keeps_line_ends: bool = True) -> None:
        super().__init__(name)
        self.markdown = ""
        self._turn = _NO_TURN
        self._keeps_line_ends = keeps_line_ends
        self._was_dark = theme.colours().is_dark
        self.anchorClicked.connect(self._open)
        self.highlighted.connect(self._show_link_tooltip)

    def set_markdown(self, source: str, turn: Turn = _NO_TURN) -> None:
        """If the source is a finished reply, its `turn` has the quotations and marks to draw."""
        self.markdown, self._turn, self._was_dark = source, turn, theme.colours().is_dark
        self.document().setDefaultStyleSheet(markdown.style_sheet())
        self.setHtml(
            markdown.to_html(source, turn.quotes, turn.unsupported, turn.marks, keeps_line_ends=self._keeps_line_ends)
        )
        self._fit()

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        is_restyled = event.type() == QEvent.Type.StyleChange and getattr(self, "markdown", None)
        if is_restyled and self._was_dark != theme.colours().is_dark:
            self.set_markdown(self.markdown, self._turn)

    def _cited_at(self, url: QUrl) -> tuple[Citation, str] | None:
        """The citation that a label opens, and its tooltip."""
        for number, quote in enumerate(self._turn.quotes):
            if url.toString() == f"{markdown.QUOTE_SCHEME}:{number}":
                return Citation(quote.text, quote.start, PassageKind.QUOTED, quote.omitted, quote.cache), quote.label
        for passage in self._turn.passages or ():
            if url.toString() == f"{markdown.PASSAGE_SCHEME}:{passage.number}":
                return citation_of(passage), f"{passage.place}\n{phrases.one_line(passage.text, 600)}"
        return None

    def _show_link_tooltip(self, url: QUrl) -> None:
        """Shows a link's real address, because the model can give the link any title."""
        self.setToolTip(tooltip(cited[1] if (cited := self._cited_at(url)) else url.toString()))

    def _open(self, url: QUrl) -> None:
        if cited := self._cited_at(url):
            self.cited.emit(cited[0])
        elif url.scheme() in ("http", "https", "mailto"):
            QDesktopServices.openUrl(url)
