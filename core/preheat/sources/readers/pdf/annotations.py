"""Reads a PDF page's form values and annotations."""

import ctypes
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pypdfium2 import raw

from preheat.sources import notation
from preheat.sources.boxes import Box, holds_middle
from preheat.sources.layout.words import Word
from preheat.sources.readers.pdf.geometry import shown_matrix

_NOT_SHOWN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_NO_CONTENT = (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP)
_MARKS = (raw.FPDF_ANNOT_HIGHLIGHT, raw.FPDF_ANNOT_UNDERLINE, raw.FPDF_ANNOT_SQUIGGLY, raw.FPDF_ANNOT_STRIKEOUT)
_WORDLESS = (raw.FPDF_ANNOT_INK, raw.FPDF_ANNOT_STAMP, raw.FPDF_ANNOT_WATERMARK, raw.FPDF_ANNOT_FILEATTACHMENT)
_PASSWORD_FIELD = 1 << 13
_TYPE_SIZE = 10.0
_SIGNATURE = "[Digital signature]"


@dataclass
class Annotations:
    """`values` are the form's values, as words positioned at their fields. `strokes` are drawn by hand."""

    values: list[Word] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    struck: list[Box] = field(default_factory=list)
    strokes: list[Box] = field(default_factory=list)
    has_unread: bool = False

    @property
    def has_signature(self) -> bool:
        return any(value.text == _SIGNATURE for value in self.values)


def annotations_of(page: Any, form: Any, words: Sequence[Word]) -> Annotations:
    found = Annotations()
    for item, kind, boxes in _shown(page):
        _add(found, item, kind, boxes, form, words)
    return found


def covers_on(page: Any) -> list[Box]:
    """The bounds of the annotations that could hide the text under them."""
    return [box for _, kind, boxes in _shown(page) if kind != raw.FPDF_ANNOT_WIDGET for box in boxes]


def _shown(page: Any) -> Iterator[tuple[Any, int, list[Box]]]:
    matrix = shown_matrix(page)
    for number in range(raw.FPDFPage_GetAnnotCount(page.raw)):
        item = raw.FPDFPage_GetAnnot(page.raw, number)
        try:
            kind = raw.FPDFAnnot_GetSubtype(item)
            if kind not in _NO_CONTENT and not raw.FPDFAnnot_GetFlags(item) & _NOT_SHOWN:
                yield item, kind, _boxes(item, matrix)
        finally:
            raw.FPDFPage_CloseAnnot(item)


def _add(found: Annotations, item: Any, kind: int, boxes: list[Box], form: Any, words: Sequence[Word]) -> None:
    if kind == raw.FPDF_ANNOT_WIDGET:
        if value := " ".join(_value(item, form).split()):
            found.values.append(_placed(value, boxes[0]))
        return
    text = _string(raw.FPDFAnnot_GetStringValue, item, b"Contents")
    found.struck += boxes if kind == raw.FPDF_ANNOT_STRIKEOUT else []
    found.strokes += boxes if kind == raw.FPDF_ANNOT_INK else []
    found.has_unread |= kind in _WORDLESS and (kind == raw.FPDF_ANNOT_FILEATTACHMENT or not text.strip())
    if kind == raw.FPDF_ANNOT_FREETEXT:
        # Preview fills in a form that has no fields with these, so the words stay at their position.
        found.values += [_placed(written, boxes[0])] if (written := notation.remark("Added", text)) else []
    else:
        marked = [word.text for word in words if kind in _MARKS and any(holds_middle(box, word.box) for box in boxes)]
        found.remarks.append(
            notation.comment(_string(raw.FPDFAnnot_GetStringValue, item, b"T"), text, " ".join(marked))
        )


def _value(item: Any, form: Any) -> str:
    kind = raw.FPDFAnnot_GetFormFieldType(form, item) if form else -1
    if kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON):
        return notation.TICKED if raw.FPDFAnnot_IsChecked(form, item) else notation.UNTICKED
    if kind == -1:  # Some editors leave a form's fields on the page, and drop the form's list of them.
        if state := _string(raw.FPDFAnnot_GetStringValue, item, b"AS"):
            return notation.UNTICKED if state == "Off" else notation.TICKED
        return _string(raw.FPDFAnnot_GetStringValue, item, b"V")
    if kind == raw.FPDF_FORMFIELD_SIGNATURE:
        return _SIGNATURE if raw.FPDFAnnot_HasKey(item, b"V") else ""
    if kind == raw.FPDF_FORMFIELD_TEXTFIELD and raw.FPDFAnnot_GetFormFieldFlags(form, item) & _PASSWORD_FIELD:
        return ""
    options = range(raw.FPDFAnnot_GetOptionCount(form, item))
    chosen = [at for at in options if raw.FPDFAnnot_IsOptionSelected(form, item, at)]
    labels = ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, item, at) for at in chosen)
    return labels or _string(raw.FPDFAnnot_GetFormFieldValue, form, item)


def _placed(text: str, box: Box) -> Word:
    """A word positioned on the first line of its field."""
    left, top, right, bottom = box
    base = top + min(bottom - top, 2.4 * _TYPE_SIZE) / 2 + 0.3 * _TYPE_SIZE
    return Word(text, left + 1, min(right, left + 0.5 * _TYPE_SIZE * (len(text) + 1)), base, _TYPE_SIZE, box)


def _boxes(item: Any, matrix: Any) -> list[Box]:
    boxes = []
    for number in range(raw.FPDFAnnot_CountAttachmentPoints(item)):
        raw.FPDFAnnot_GetAttachmentPoints(item, number, corners := raw.FS_QUADPOINTSF())
        xs, ys = ([getattr(corners, f"{axis}{at}") for at in range(1, 5)] for axis in "xy")
        boxes.append(matrix.on_rect(min(xs), min(ys), max(xs), max(ys)))
    raw.FPDFAnnot_GetRect(item, edges := raw.FS_RECTF())
    return boxes or [matrix.on_rect(edges.left, edges.bottom, edges.right, edges.top)]


def _string(get: Callable[..., int], *arguments: object) -> str:
    """Call a PDFium string getter twice: for the size in bytes, then for the UTF-16 text."""
    size = get(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(size)
    get(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return buffer.raw[:-2].decode("utf-16-le", "replace")
