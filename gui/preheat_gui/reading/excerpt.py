"""Shows the text that the model reads next, fading out towards its end."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QBrush, QLinearGradient, QPainter, QPaintEvent, QPen
from PySide6.QtWidgets import QWidget

from preheat import phrases
from preheat_gui import theme


class Excerpt(QWidget):
    """Its height never changes, so that nothing below it moves while the text does."""

    def __init__(self, lines: int) -> None:
        super().__init__()
        self.text, self._lines = "", lines
        self.setAccessibleName("The text being read")
        self.setFont(theme.font(1 if lines > 1 else 0.92))
        self.setFixedHeight(lines * self.fontMetrics().lineSpacing())

    def show_text(self, text: str) -> None:
        # A chunk can end inside a word.
        first, _, rest = phrases.one_line(text, len(text) + 1).partition(" ")
        self.text = f"… {rest if rest and len(first) < 20 else f'{first} {rest}'}" if first else ""
        self.setAccessibleDescription(self.text)
        self.update()

    def paintEvent(self, event: QPaintEvent) -> None:
        colours, area = theme.colours(), QRectF(self.rect())
        fade = QLinearGradient(area.topLeft(), area.bottomLeft() if self._lines > 1 else area.topRight())
        fade.setColorAt(0.3, colours.quiet)
        fade.setColorAt(1, theme.translucent(colours.quiet, 0.12))
        with QPainter(self) as painter:
            painter.setPen(QPen(QBrush(fade), 1))
            painter.drawText(
                area, Qt.TextFlag.TextWordWrap if self._lines > 1 else Qt.TextFlag.TextSingleLine, self.text
            )
