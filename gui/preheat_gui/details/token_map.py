"""A bar that shows how a cache's tokens divide between its sources, and how far they have been read."""

from collections.abc import Sequence

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QColor, QPainter, QPainterPath, QPaintEvent
from PySide6.QtWidgets import QGridLayout, QWidget

from preheat import phrases
from preheat_gui import theme
from preheat_gui.widgets.labels import LineLabel, caption
from preheat_gui.widgets.layout import clear, column

_HUES = ("#3b82f6", "#f59e0b", "#10b981", "#a855f7", "#ef4444", "#06b6d4", "#ec4899", "#84cc16")
_OTHERS = "#9ca3af"


class _Bar(QWidget):
    """`parts` are the start, end and colour of each coloured stretch, as shares of the whole."""

    def __init__(self, parts: Sequence[tuple[float, float, str]] = (), *, dot: bool = False) -> None:
        super().__init__()
        self.parts, self.read = parts, 1.0
        self.setFixedHeight(8 if dot else 12)
        if dot:
            self.setFixedWidth(8)

    def paintEvent(self, event: QPaintEvent) -> None:
        outline, veil = QPainterPath(), QColor(theme.colours().base)
        outline.addRoundedRect(QRectF(self.rect()), 4, 4)
        veil.setAlpha(190)
        with QPainter(self) as painter:
            painter.setRenderHint(QPainter.RenderHint.Antialiasing)
            for start, end, colour in [(0, 1, _OTHERS), *self.parts, (self.read, 1, veil)]:
                stretch = QPainterPath()
                stretch.addRect(QRectF(start * self.width(), 0, (end - start) * self.width(), self.height()))
                painter.fillPath(outline.intersected(stretch), QColor(colour))


class TokenMap(QWidget):
    """The largest sources get a colour and a line each."""

    def __init__(self) -> None:
        super().__init__()
        self.setAccessibleName("Tokens by source")
        self._bar, self._legend = _Bar(), QGridLayout()
        self._legend.setColumnStretch(1, 1)
        self._legend.setVerticalSpacing(4)
        self.setLayout(column(self._bar, self._legend))

    def show_sources(self, names: Sequence[str], starts: Sequence[int], offset: int, total: int) -> None:
        bounds = [*starts, total]
        sizes = [bounds[i + 1] - bounds[i] for i in range(len(names))]
        largest = sorted(sorted(range(len(names)), key=lambda i: -sizes[i])[: len(_HUES)])
        colours = dict(zip(largest, _HUES, strict=False))
        self._bar.parts = [(bounds[i] / total, bounds[i + 1] / total, colour) for i, colour in colours.items()]
        self._bar.read = offset / total
        self._bar.update()
        lines = [(colour, names[i], sizes[i]) for i, colour in colours.items()]
        if others := len(names) - len(lines):
            lines.append((_OTHERS, phrases.count(others, "other source"), sum(sizes) - sum(size for *_, size in lines)))
        clear(self._legend)
        for row, (colour, name, size) in enumerate(lines):
            self._legend.addWidget(_Bar([(0, 1, colour)], dot=True), row, 0)
            self._legend.addWidget(LineLabel(name, middle=True), row, 1)
            self._legend.addWidget(caption(phrases.count(size, "token")), row, 2, Qt.AlignmentFlag.AlignRight)
