"""Draws the grid's cells and titles."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from PySide6.QtCore import QRect, Qt
from PySide6.QtGui import QColor, QFont, QFontMetrics, QPainter, QStaticText

from preheat import phrases
from preheat.tables.views import CellState
from preheat_gui import theme
from preheat_gui.table.model import CellRef
from preheat_gui.widgets.icons import icon_pixmap

# Each state has an icon, and the name of the theme's colour for it.
_MARKS = {
    CellState.OUT_OF_DATE: ("again", "warning"),
    CellState.CORRECTED: ("edit", "accent"),
    CellState.CHECKED: ("checked", "accent"),
    CellState.FAILED: ("warning", "danger"),
    CellState.INCOMPLETE: ("more", "quiet"),
    CellState.DOUBTFUL: ("warning", "warning"),
}
_MARGIN, _MARK_SIZE = 8, 14
_SHOWN_CHARACTERS = 200


class Area(NamedTuple):
    """Replaces QRect, because freeing a Qt object releases the GIL, and a repaint then waits for other threads."""

    left: int
    top: int
    width: int
    height: int


class GridPainter:
    """Draws during one repaint, so that it looks up the theme only once."""

    def __init__(self, painter: QPainter) -> None:
        self._painter, self._colours = painter, theme.colours()
        self._cell_font = theme.font(0.96)
        self._question_font = theme.font(0.92, QFont.Weight.DemiBold)
        self._name_font = theme.font(0.92, QFont.Weight.Medium)
        self._pixel_ratio = painter.device().devicePixelRatioF()

    def draw_cell(self, area: Area, ref: CellRef, *, is_selected: bool) -> None:
        colours, shown = self._colours, ref.cell_view
        if is_selected:
            self._painter.fillRect(*area, theme.mix(colours.base, colours.accent, 0.24 if colours.is_dark else 0.12))
        self._draw_rules(area)
        if shown.state in _MARKS:
            name, tone = _MARKS[shown.state]
            area = self._draw_icon(area, name, getattr(colours, tone))
        text = shown.text
        if not text and shown.state is CellState.FAILED:
            text = "Failed" if ref.row.parts else "New, not read" if ref.row.is_new else "Not read"
        is_quiet = shown.value is None or shown.state is CellState.OUT_OF_DATE
        self._draw_text(area, _MARGIN, text, self._cell_font, colours.quiet if is_quiet else colours.text)

    def draw_name(self, area: Area, text: str) -> None:
        self._painter.fillRect(*area, self._colours.base)
        self._draw_rules(area)
        self._draw_text(area, 3 * _MARGIN, text, self._name_font, self._colours.text)

    def draw_title(self, area: Area, text: str, icons: Sequence[str], *, is_first: bool = False) -> None:
        self._painter.fillRect(*area, self._colours.fill)
        self._draw_rules(area)
        for name in icons:
            area = self._draw_icon(area, name, self._colours.accent)
        self._draw_text(area, (3 if is_first else 1) * _MARGIN, text, self._question_font, self._colours.text)

    def draw_focus(self, area: QRect) -> None:
        self._painter.setPen(self._colours.accent)
        self._painter.drawRect(area.adjusted(0, 0, -1, -1))

    def _draw_icon(self, area: Area, name: str, colour: QColor) -> Area:
        """Draws it at the right end, and returns the area that is left."""
        icon = icon_pixmap(name, colour.name(), _MARK_SIZE, self._pixel_ratio)
        area = area._replace(width=area.width - _MARK_SIZE - 4)
        self._painter.drawPixmap(area.left + area.width - 3, area.top + (area.height - _MARK_SIZE) // 2, icon)
        return area

    def _draw_rules(self, area: Area) -> None:
        self._painter.fillRect(area.left, area.top + area.height - 1, area.width, 1, self._colours.line)
        self._painter.fillRect(area.left + area.width - 1, area.top, 1, area.height, self._colours.line)

    def _draw_text(self, area: Area, indent: int, text: str, font: QFont, colour: QColor) -> None:
        lines, height = _two_lines(text, font, area.width - indent - _MARGIN)
        self._painter.setFont(font)
        self._painter.setPen(colour)
        self._painter.drawStaticText(area.left + indent, area.top + (area.height - height) // 2, lines)


@lru_cache(2048)
def _two_lines(text: str, font: QFont, width: int) -> tuple[QStaticText, int]:
    """Returns the text laid out in at most two lines, and its height."""
    metrics, text = QFontMetrics(font), phrases.one_line(text, _SHOWN_CHARACTERS)
    lines = [metrics.elidedText(text, Qt.TextElideMode.ElideRight, width)]
    if lines != [text]:
        end = text.rfind(" ", 0, len(lines[0])) + 1 or len(lines[0]) - 1
        lines = [text[:end], metrics.elidedText(text[end:], Qt.TextElideMode.ElideRight, width)]
    laid_out = QStaticText("\N{LINE SEPARATOR}".join(lines))
    laid_out.setTextFormat(Qt.TextFormat.PlainText)
    return laid_out, len(lines) * metrics.height()
