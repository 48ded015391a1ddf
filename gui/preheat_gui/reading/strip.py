"""Draws a text from end to end: what is saved, what is read, a mark for each chunk, and the sources' names."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence

from PySide6.QtCore import QRect, QRectF, Qt
from PySide6.QtGui import QPainter, QPainterPath, QPaintEvent

from preheat.events import Progress
from preheat_gui import theme
from preheat_gui.widgets.bars import Meter
from preheat_gui.widgets.labels import draw_elided

_NAMES_POINTS = 24
# Marks and names that would be closer together than this are left out.
_CHUNKS_APART_POINTS, _SOURCES_APART_POINTS, _NARROWEST_NAME_POINTS = 4, 6, 56


class ReadingStrip(Meter):
    """The time that it takes to draw depends on its width, and not on the number of chunks or sources."""

    def __init__(self, bar_height: int) -> None:
        super().__init__("Reading progress", bar_height + _NAMES_POINTS)
        self.progress: Progress | None = None
        self.chunk_ends: Sequence[int] = ()

    def show_progress(self, progress: Progress | None, chunk_ends: Sequence[int] = ()) -> None:
        self.progress, self.chunk_ends = progress, chunk_ends
        self.set_fraction(progress.offset if progress else 0, progress.total_tokens if progress else 0)

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, height = theme.colours(), self.height() - _NAMES_POINTS
        outline = QPainterPath()
        outline.addRoundedRect(QRectF(0, 0, self.width(), height), 5, 5)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            painter.fillPath(outline, theme.mix(colours.base, colours.text, 0.12 if colours.is_dark else 0.08))
            if not (self.progress and (position := self.progress.position)):
                return
            unsaved = theme.mix(colours.base, colours.accent, 0.55 if colours.is_dark else 0.45)
            for offset, colour in ((self.progress.offset, unsaved), (position.saved_offset, colours.accent)):
                painter.setClipRect(QRectF(0, 0, round(self._x(offset)), height))
                painter.fillPath(outline, colour)
            painter.setClipping(False)
            for at in self._spaced(self.chunk_ends, _CHUNKS_APART_POINTS):
                painter.fillRect(QRectF(round(self._x(self.chunk_ends[at])) - 1, 0, 1, height), colours.base)
            self._draw_sources(painter, height, position.sources, self.progress.offset)

    def _draw_sources(self, painter: QPainter, height: int, sources: Sequence[tuple[str, int]], offset: int) -> None:
        colours, starts = theme.colours(), _Starts(sources)
        current = bisect_right(starts, offset) - 1
        for at in self._spaced(starts, _SOURCES_APART_POINTS):
            left = round(self._x(starts[at])) if at else 0
            right = round(self._x(starts[at + 1])) if at + 1 < len(starts) else self.width()
            is_named = right - left >= _NARROWEST_NAME_POINTS
            if at:
                painter.fillRect(QRectF(left - 2, 0, 3, height), colours.base)
            if is_named:
                painter.fillRect(QRectF(left + bool(at), height + 5, 1, _NAMES_POINTS - 8), colours.line)
                area = QRect(left + 7, height + 2, right - left - 13, _NAMES_POINTS - 2)
                colour, name = colours.text if at == current else colours.quiet, sources[at][0].rpartition("/")[2]
                draw_elided(painter, area, name, theme.font(0.86), colour, Qt.AlignmentFlag.AlignVCenter)

    def _x(self, offset: int) -> float:
        return self.width() * offset / max(1, self.progress.total_tokens if self.progress else 1)

    def _spaced(self, offsets: "Sequence[int] | _Starts", points: int) -> Iterator[int]:
        """The indices of the last of each run of offsets that lie within `points` of its first."""
        step, at = max(1, round(points / max(self._x(1), 1e-9))), 0
        while at < len(offsets):
            at = bisect_left(offsets, offsets[at] + step, at)
            if self._x(offsets[at - 1]) < self.width() - 2:
                yield at - 1


class _Starts:
    """The first token of each source, without a copy of what may be 50,000 of them."""

    def __init__(self, sources: Sequence[tuple[str, int]]) -> None:
        self._sources = sources

    def __len__(self) -> int:
        return len(self._sources)

    def __getitem__(self, at: int) -> int:
        return self._sources[at][1]
