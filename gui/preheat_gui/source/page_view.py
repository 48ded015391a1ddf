"""Shows a rendered page with a passage highlighted on it."""

from PySide6.QtCore import QPointF, QRectF, Qt, Signal
from PySide6.QtGui import QColor, QImage, QMouseEvent, QPainter, QPaintEvent, QResizeEvent
from PySide6.QtWidgets import QScrollArea, QWidget

from preheat.sources.boxes import Box
from preheat.sources.original import PagePicture
from preheat_gui import theme
from preheat_gui.widgets.layout import named, styled

_MARGIN = 16
_ZOOMS = (0.5, 4.0)


class _PageImage(QWidget):
    """`selected` carries the range of the source's text that the user has clicked, or dragged over."""

    selected = Signal(int, int)

    def __init__(self, is_selectable: bool) -> None:
        super().__init__()
        self._is_selectable, self._pressed = is_selectable, 0
        self.words: list[tuple[QRectF, int, int]] = []
        self._selection: list[QRectF] = []
        self.setCursor(Qt.CursorShape.IBeamCursor if is_selectable else Qt.CursorShape.ArrowCursor)
        self.image, self.marks = QImage(), list[QRectF]()
        self._scaled = QImage()

    def set_picture(self, picture: PagePicture) -> None:
        shape = (picture.width, picture.height, 3 * picture.width, QImage.Format.Format_RGB888)
        self.image, self._scaled = QImage(picture.pixels, *shape).copy(), QImage()
        self.marks = list(map(_rectangle, picture.marks))
        self.words = [(_rectangle(box), start, end) for box, start, end in picture.words if self._is_selectable]
        self._selection = []
        self.update()

    def clear(self) -> None:
        self.image, self.marks, self.words = QImage(), [], []
        self.update()

    def placed(self, share: QRectF) -> QRectF:
        width, height = self.width(), self.height()
        return QRectF(share.x() * width, share.y() * height, share.width() * width, share.height() * height)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self.image.isNull():
            return
        # The image is scaled in advance, because a painter's own scaling drops the thin strokes of letters.
        size = self.size() * self.devicePixelRatioF()
        if self._scaled.size() != size:
            smoothly = (Qt.AspectRatioMode.IgnoreAspectRatio, Qt.TransformationMode.SmoothTransformation)
            self._scaled = self.image.scaled(size, *smoothly)
        with QPainter(self) as painter:
            painter.drawImage(self.rect(), self._scaled)
            painter.setCompositionMode(QPainter.CompositionMode.CompositionMode_Multiply)
            for mark in self.marks:
                painter.fillRect(self.placed(mark).adjusted(-2, -2, 2, 2), theme.HIGHLIGHTER)
            tint = theme.mix(QColor("white"), theme.colours().accent, 0.3)
            for word in self._selection:
                painter.fillRect(self.placed(word).adjusted(-1, -1, 1, 1), tint)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if self.words:
            self._pressed = self._word_at(event.position())
            self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self.words:
            first, last = sorted((min(self._pressed, len(self.words) - 1), self._word_at(event.position())))
            self._selection = [box for box, _, _ in self.words[first : last + 1]]
            self.update()
            self.selected.emit(self.words[first][1], self.words[last][2])

    def _word_at(self, point: QPointF) -> int:
        """Returns the number of the nearest word. One on the same line counts as nearer."""

        def distance(number: int) -> float:
            box = self.placed(self.words[number][0])
            across = max(box.left() - point.x(), point.x() - box.right(), 0)
            return across + 20 * max(box.top() - point.y(), point.y() - box.bottom(), 0)

        return min(range(len(self.words)), key=distance)


class PageView(QScrollArea):
    """At the default zoom, the page's text fills the width and its white margins are scrolled out of view."""

    def __init__(self, *, is_selectable: bool) -> None:
        super().__init__()
        named(styled(self, "bare"), "Page")
        self.sheet = _PageImage(is_selectable)
        self._zoom, self._left, self._right = 1.0, 0.0, 1.0
        self.setWidget(self.sheet)
        self.setCornerWidget(QWidget())
        self.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        self.setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)

    def show_picture(self, picture: PagePicture) -> None:
        self._left, self._right = picture.written[0], max(picture.written[2], picture.written[0] + 0.5)
        self.sheet.set_picture(picture)
        self._fit()

    def zoom(self, factor: float) -> None:
        self._zoom = min(max(self._zoom * factor, _ZOOMS[0]), _ZOOMS[1])
        self._fit()

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit()

    def _fit(self) -> None:
        if (image := self.sheet.image).isNull():
            return
        width = self._zoom * max(self.viewport().width() - 2 * _MARGIN, 100) / (self._right - self._left)
        self.sheet.resize(round(width), round(width * image.height() / image.width()))
        first = self.sheet.placed(self.sheet.marks[0]) if self.sheet.marks else QRectF(self._left * width, 0, 0, 0)
        left = first.left() if self._zoom > 1 else self._left * width
        self.horizontalScrollBar().setValue(round(left) - _MARGIN)
        self.verticalScrollBar().setValue(round(first.top()) - self.viewport().height() // 3)


def _rectangle(box: Box) -> QRectF:
    left, top, right, bottom = box
    return QRectF(left, top, right - left, bottom - top)
