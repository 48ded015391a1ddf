"""Lists the passages under a reply, each with its kind. A click opens the passage's source."""

from collections.abc import Callable

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import QSizePolicy, QToolButton, QWidget

from preheat import phrases
from preheat.sources.passages.find import NOTHING_CLOSE, Passage, PassageKind
from preheat.store.chats import Turn
from preheat_gui import theme
from preheat_gui.source.citation import Citation, citation_of
from preheat_gui.widgets.buttons import flat_button
from preheat_gui.widgets.labels import caption, draw_elided, tooltip
from preheat_gui.widgets.layout import clear, column, panel, row
from preheat_gui.widgets.messages import Banner

_SHOWN_AT_FIRST = 3


class PassageRow(QToolButton):
    def __init__(self, passage: Passage, cite: Callable[[Citation], object]) -> None:
        super().__init__()
        self.passage = passage
        self._words = " ".join(passage.text.split())
        self.setProperty("look", "icon")
        self.setAccessibleName(f"{passage.heading}: {self._words}")
        self.setToolTip(tooltip(f"{passage.place}\n{phrases.one_line(self._words, 600)}"))
        self.setFocusPolicy(Qt.FocusPolicy.TabFocus)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setFont(theme.font())
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.clicked.connect(lambda: cite(citation_of(passage)))

    def sizeHint(self) -> QSize:
        return QSize(100, 2 * self.fontMetrics().height() + 6)

    def paintEvent(self, event: QPaintEvent) -> None:
        super().paintEvent(event)
        colours, passage = theme.colours(), self.passage
        area = self.rect().adjusted(12, 4, -6, -4)
        with QPainter(self) as painter:
            painter.fillRect(
                2, 5, 3, self.height() - 10, colours.line if passage.kind is PassageKind.CLOSEST else colours.link
            )
            bottom, at_end = Qt.AlignmentFlag.AlignBottom, Qt.TextElideMode.ElideRight
            draw_elided(painter, area, self._words, theme.font(0.92), colours.text, bottom, at_end)
            others = phrases.listing([str(number) for number in passage.differs_from], len(passage.differs_from))
            for text, colour in (
                (f"[{passage.number}] " if passage.number else "", colours.link),
                (phrases.one_line(passage.spot, 32), colours.link),
                (f" · {passage.kind.label} · ", colours.quiet),
                (f"Differs from {others} · " if others else "", colours.warning),
                (passage.source, colours.quiet),
            ):
                area.setLeft(area.left() + draw_elided(painter, area, text, theme.font(0.86), colour))


class PassageList(QWidget):
    def __init__(self, cite: Callable[[Citation], object]) -> None:
        super().__init__()
        self._cite = cite
        self.rows: list[PassageRow] = []
        self._column = column(spacing=2, margins=(0, 8, 0, 0))
        self.setLayout(self._column)
        self.hide()

    def show_turn(self, turn: Turn, most: int | None = _SHOWN_AT_FIRST) -> None:
        clear(self._column)
        passages = turn.passages or ()
        for quote in turn.quotes:
            if quote.shortened:
                text = f"A quotation is shortened. It leaves out “{phrases.one_line(quote.omitted, 200)}”."
                self._column.addWidget(Banner("warning", text))
        most = None if most is None or len(passages) <= most + 1 else most
        # Those that the reply cites, or that conflict, are never folded away.
        needed = {mark.number for mark in turn.marks if mark.number}
        shown = (
            each
            for at, each in enumerate(passages)
            if most is None or at < most or each.number in needed or each.differs_from
        )
        self.rows = [PassageRow(passage, self._cite) for passage in shown]
        for item in self.rows:
            self._column.addWidget(item)
        if rest := len(passages) - len(self.rows):
            more = flat_button(f"Show {rest} More", "chip")
            more.clicked.connect(lambda: self.show_turn(turn, None))
            self._column.addWidget(panel(row(more, None, margins=(0, 4, 0, 0))))
        if turn.passages == () and turn.reply.strip():
            self._column.addWidget(caption(NOTHING_CLOSE, wrap=True))
        self.setVisible(self._column.count() > 0)
