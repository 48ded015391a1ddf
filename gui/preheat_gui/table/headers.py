"""The grid's headers. A click on a column's header sorts by it, and a drag moves or resizes it."""

from PySide6.QtCore import QRect, QSize, Qt, Signal
from PySide6.QtGui import QMouseEvent, QPainter, QPaintEvent
from PySide6.QtWidgets import QHeaderView, QWidget

from preheat.tables.filters import Order
from preheat.tables.questions import Question
from preheat_gui.table.model import TableModel
from preheat_gui.table.painting import Area, GridPainter

COLUMN_WIDTH, NARROWEST, WIDEST = 148, 64, 800
_NAMES_WIDTH = 176


class _Header(QHeaderView):
    def __init__(self, orientation: Qt.Orientation, view: QWidget) -> None:
        super().__init__(orientation, view)
        self.setProperty("look", "page")
        self.setSectionsClickable(True)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)

    def sizeHint(self) -> QSize:
        return QSize(_NAMES_WIDTH, 2 * self.fontMetrics().height() + 12)

    def sections_in(self, area: QRect) -> list[tuple[int, int, int]]:
        """Returns the index, the start in the viewport and the length of each section in the area."""
        first, last = self.logicalIndexAt(area.topLeft()), self.logicalIndexAt(area.bottomRight())
        numbers = range(first, self.count() if last < 0 else last + 1) if first >= 0 else ()
        return [(number, self.sectionViewportPosition(number), self.sectionSize(number)) for number in numbers]

    def title(self, section: int) -> str:
        return self.model().headerData(section, self.orientation()) or ""


class RowHeader(_Header):
    def __init__(self, view: QWidget) -> None:
        super().__init__(Qt.Orientation.Vertical, view)
        self.setDefaultSectionSize(2 * self.fontMetrics().height() + 8)
        self.setSectionResizeMode(QHeaderView.ResizeMode.Fixed)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            grid, width = GridPainter(painter), self.viewport().width()
            for section, top, height in self.sections_in(event.rect()):
                grid.draw_name(Area(0, top, width, height), self.title(section))


class ColumnHeader(_Header):
    """`moved` carries a question and its new position, and `resized` the new widths by the questions' ids."""

    moved = Signal(object, int)
    resized = Signal(object)

    def __init__(self, model: TableModel, view: QWidget) -> None:
        super().__init__(Qt.Orientation.Horizontal, view)
        self._model, self._is_pressed = model, False
        self.setSectionsMovable(True)
        self.setDefaultSectionSize(COLUMN_WIDTH)
        self.setMinimumSectionSize(NARROWEST)
        self.setMaximumSectionSize(WIDEST)
        self.sectionClicked.connect(lambda section: sort_by(model, model.questions[section]))
        self.sectionMoved.connect(self._take_move)
        model.updated.connect(self._show_widths)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self.viewport()) as painter:
            grid, height = GridPainter(painter), self.viewport().height()
            grid.draw_title(Area(0, 0, self.viewport().width() + 1, height), "", ())
            for section, left, width in self.sections_in(event.rect()):
                icons = _icons(self._model, self._model.questions[section])
                grid.draw_title(Area(left, 0, width, height), self.title(section), icons)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        self._is_pressed = True
        super().mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        widths = {
            id: self.sectionSize(at) for at, (id, width) in enumerate(self._widths()) if self.sectionSize(at) != width
        }
        self._is_pressed = False
        super().mouseReleaseEvent(event)
        if widths:
            self.resized.emit(widths)

    def _widths(self) -> list[tuple[str, int]]:
        stored = self._model.table.widths if self._model.table else {}
        return [
            (each.id, min(max(stored.get(each.id, COLUMN_WIDTH), NARROWEST), WIDEST)) for each in self._model.questions
        ]

    def _show_widths(self) -> None:
        for at, (_, width) in enumerate(() if self._is_pressed else self._widths()):
            if self.sectionSize(at) != width:
                self.resizeSection(at, width)
        self.viewport().update()

    def _take_move(self, section: int, old: int, new: int) -> None:
        """The table's own order changes instead, so Qt's sections stay in theirs."""
        if section != new:
            self.moveSection(new, old)
            self.moved.emit(self._model.questions[section], new)


class Corner(QWidget):
    """The header of the documents' names."""

    def __init__(self, model: TableModel, view: QWidget) -> None:
        super().__init__(view)
        self._model = model
        model.updated.connect(self.update)

    def paintEvent(self, event: QPaintEvent) -> None:
        with QPainter(self) as painter:
            area = Area(0, 0, self.width(), self.height())
            GridPainter(painter).draw_title(area, "Document", _icons(self._model, None), is_first=True)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        sort_by(self._model, None)


def sort_by(model: TableModel, question: Question | None) -> None:
    """Sorting by the same column again reverses the order."""
    model.set_order(Order(question, is_descending=model.order == Order(question)))


def _icons(model: TableModel, question: Question | None) -> list[str]:
    order = model.order
    arrow = ["down" if order.is_descending else "up"] if order and order.question == question else []
    return arrow + ["filter"] * (question in model.filter.columns)
