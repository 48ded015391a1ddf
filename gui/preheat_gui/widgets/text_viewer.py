"""Shows a document of any length one page at a time, because Qt takes seconds to lay out megabytes."""

from bisect import bisect_right
from collections.abc import Callable

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextCharFormat, QTextCursor, QTextDocument
from PySide6.QtWidgets import QPlainTextEdit, QTextEdit, QWidget

from preheat.sources.document import Document
from preheat_gui import theme
from preheat_gui.widgets.buttons import IconButton
from preheat_gui.widgets.labels import LineLabel
from preheat_gui.widgets.layout import column, named, row, styled
from preheat_gui.widgets.numbered_box import NumberedBox

_PAGE_CHARACTERS = 20_000


def reading_box(name: str) -> NumberedBox:
    box = named(styled(NumberedBox(), "card"), name)
    box.setReadOnly(True)
    box.setTextInteractionFlags(
        Qt.TextInteractionFlag.TextSelectableByMouse | Qt.TextInteractionFlag.TextSelectableByKeyboard
    )
    box.setTabChangesFocus(True)
    box.document().setDocumentMargin(12)
    return box


def editing_box(name: str, placeholder: str, text: str = "") -> QPlainTextEdit:
    box = named(styled(QPlainTextEdit(text, placeholderText=placeholder, tabChangesFocus=True), "card"), name)
    box.document().setDocumentMargin(8)
    box.document().clearUndoRedoStacks()
    return box


def select(document: QTextDocument, text: str, start: int, end: int) -> QTextCursor:
    """Returns a cursor that selects `text[start:end]`, where `text` is the document's plain text."""
    cursor = QTextCursor(document)
    cursor.setPosition(qt_length(text[: max(0, start)]))
    cursor.setPosition(qt_length(text[: max(0, end)]), QTextCursor.MoveMode.KeepAnchor)
    return cursor


def highlighted(cursor: QTextCursor, style: QTextCharFormat | None = None) -> QTextEdit.ExtraSelection:
    """Returns a mark on the cursor's selection, in the highlighter's colour unless a `style` is given."""
    if style is None:
        style = QTextCharFormat()
        style.setBackground(theme.HIGHLIGHTER)
        style.setForeground(theme.HIGHLIGHTED_TEXT)
    mark = QTextEdit.ExtraSelection()
    mark.cursor, mark.format = cursor, style
    return mark


def qt_length(text: str) -> int:
    """Returns the length as Qt counts it, in UTF-16 units."""
    return len(text.encode("utf-16-le")) // 2


class Pager(QWidget):
    """A caption with arrows to the previous and next page. `step` is called with -1 or 1."""

    def __init__(self, step: Callable[[int], object]) -> None:
        super().__init__()
        self.caption = LineLabel(quiet=True, scale=0.88)
        self._previous = IconButton("left", "Previous page", lambda: step(-1))
        self._next = IconButton("right", "Next page", lambda: step(1))
        self.setLayout(row((self.caption, 1), self._previous, self._next, spacing=0))

    def show_page(self, index: int, count: int) -> None:
        for arrow, is_enabled in ((self._previous, index > 0), (self._next, index < count - 1)):
            arrow.setVisible(count > 1)
            arrow.setEnabled(is_enabled)


class TextViewer(QWidget):
    """Text past `reach`, which the model has not read, is greyed."""

    def __init__(self) -> None:
        super().__init__()
        self.box = reading_box("Text")
        self._pager = Pager(lambda by: self._show_page(self._page + by))
        self.setLayout(column((self.box, 1), self._pager, spacing=4))
        self._has_line_numbers = False
        self.set_document(Document(), 0)

    def set_text_style(self, *, is_code: bool, has_line_numbers: bool) -> None:
        self._has_line_numbers = has_line_numbers
        self.box.use_code_font(is_code)

    def set_document(self, document: Document, reach: int) -> None:
        self._document, self._reach, self._passage = document, reach, (0, 0)
        self._starts = [0]
        while len(document.text) - self._starts[-1] > _PAGE_CHARACTERS:
            end = self._starts[-1] + _PAGE_CHARACTERS
            self._starts.append(document.text.rfind("\n", end - _PAGE_CHARACTERS // 4, end) + 1 or end)
        self._show_page(0)

    def show_passage(self, start: int, end: int) -> None:
        self._passage = (start, end)
        self._show_page(bisect_right(self._starts, start) - 1)
        self.box.setTextCursor(self._cursor(start, start))
        self.box.centerCursor()

    def selection(self) -> tuple[int, int]:
        """Returns the range of the document that is selected."""
        cursor, units = self.box.textCursor(), self._shown.encode("utf-16-le")
        start, end = (
            len(units[: 2 * at].decode("utf-16-le", "ignore"))
            for at in (cursor.selectionStart(), cursor.selectionEnd())
        )
        return self._starts[self._page] + start, self._starts[self._page] + end

    def _show_page(self, page: int) -> None:
        self._page, count, text = page, len(self._starts), self._document.text
        start, end = self._starts[page], [*self._starts, len(text)][page + 1]
        # A passage that runs over the end of its page is still shown whole.
        self._shown = text[start : max(end, self._passage[1] if self._passage[0] < end else 0)]
        self.box.setPlainText(self._shown)
        self.box.number_from(text.count("\n", 0, start) + 1 if self._has_line_numbers else None)
        facts = [f"From {self._document.place(start)} ({page + 1:,} of {count:,})"] if count > 1 else []
        if text and not self._reach:
            facts.append("The model has not read this yet")
        elif self._reach < len(text):
            facts.append(f"Read as far as {self._document.place(self._reach)}; the rest is grey")
        self._pager.caption.setText(" · ".join(facts))
        self._pager.show_page(page, count)
        self._pager.setVisible(bool(facts))
        self._mark()

    def _mark(self) -> None:
        grey = QTextCharFormat()
        grey.setForeground(theme.UNREAD_TEXT)
        unread = self._cursor(self._reach, len(self._document.text))
        self.box.setExtraSelections([highlighted(unread, grey), highlighted(self._cursor(*self._passage))])

    def _cursor(self, start: int, end: int) -> QTextCursor:
        offset = self._starts[self._page]
        return select(self.box.document(), self._shown, start - offset, end - offset)
