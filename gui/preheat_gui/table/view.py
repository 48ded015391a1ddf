"""The table's grid, with its keyboard commands."""

from itertools import product

from PySide6.QtCore import QAbstractItemModel, QItemSelectionRange, QRect, Qt, Signal
from PySide6.QtGui import QGuiApplication, QHideEvent, QKeyEvent, QKeySequence, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QAbstractItemDelegate,
    QLineEdit,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
    QWidget,
)

from preheat.tables.export import for_pasting
from preheat.tables.views import CellState, CellView
from preheat_gui.table.headers import ColumnHeader, Corner, RowHeader
from preheat_gui.table.model import CellRef, TableModel
from preheat_gui.table.painting import Area, GridPainter
from preheat_gui.widgets.rows import Index

Key = Qt.Key


class _CorrectionDelegate(QStyledItemDelegate):
    def createEditor(self, parent: QWidget, option: QStyleOptionViewItem, index: Index) -> QWidget:
        if isinstance(model := index.model(), TableModel):
            model.set_editing(True)
        return super().createEditor(parent, option, index)

    def setEditorData(self, editor: QWidget, index: Index) -> None:
        """Fills the editor only once, so that incoming answers do not overwrite what is being typed."""
        if isinstance(editor, QLineEdit) and not editor.isModified():
            super().setEditorData(editor, index)

    def setModelData(self, editor: QWidget, model: QAbstractItemModel, index: Index) -> None:
        if isinstance(editor, QLineEdit) and editor.isModified():
            editor.setModified(False)
            super().setModelData(editor, model, index)


class TableView(QTableView):
    """`pasted` carries the clipboard's text, and `review_wanted` 1 for the next cell or -1 for the previous."""

    pasted = Signal(str)
    ticked = Signal()
    newer_wanted = Signal()
    review_wanted = Signal(int)
    escaped = Signal()

    def __init__(self, model: TableModel) -> None:
        super().__init__()
        self._model = model
        self._current: tuple[str, str, int, int] | None = None
        self.setAccessibleName("Table")
        self.setProperty("look", "page")
        self.columns, self._rows, self._corner = ColumnHeader(model, self), RowHeader(self), Corner(model, self)
        self.setHorizontalHeader(self.columns)
        self.setVerticalHeader(self._rows)
        self.setModel(model)
        self.setItemDelegate(_CorrectionDelegate(self))
        self.setShowGrid(False)
        self.setCornerButtonEnabled(False)
        self.setTabKeyNavigation(False)
        self.setEditTriggers(QTableView.EditTrigger.DoubleClicked)
        self.setSelectionMode(QTableView.SelectionMode.ContiguousSelection)
        self.setHorizontalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setVerticalScrollMode(QTableView.ScrollMode.ScrollPerPixel)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.setAttribute(Qt.WidgetAttribute.WA_MacShowFocusRect, False)
        model.modelAboutToBeReset.connect(self._remember)
        model.modelReset.connect(self._restore)
        model.updated.connect(self._rows.viewport().update)

    def current(self) -> CellRef | None:
        index = self.currentIndex()
        return self._model.cell(index) if index.isValid() and self.selectionModel().hasSelection() else None

    def selected(self) -> list[CellRef]:
        return [self._model.cell(index) for index in self.selectionModel().selectedIndexes()]

    def go_to(self, row: str, question: str) -> None:
        rows, questions = [each.row.id for each in self._model.rows], [each.id for each in self._model.questions]
        if row in rows and question in questions:
            self.setCurrentIndex(self._model.index(rows.index(row), questions.index(question)))

    def review_next(self, step: int = 1) -> bool:
        """Goes to the next cell that needs a look, row by row and round the end. Returns whether there is one."""
        model, index = self._model, self.currentIndex()
        width, count = model.columnCount(), model.columnCount() * model.rowCount()
        here = index.row() * width + index.column() if self.current() else -1 if step > 0 else 0
        for at in ((here + step * distance) % count for distance in range(1, count + 1)):
            shown = model.rows[at // width]
            view = shown.views[model.questions[at % width].id]
            if view.needs_a_look and view.state is not CellState.UNANSWERED and shown.row.parts:
                self.setCurrentIndex(model.index(*divmod(at, width)))
                self.setFocus()
                return True
        return False

    def correct(self) -> None:
        self.setFocus()
        if self._model.flags(self.currentIndex()) & Qt.ItemFlag.ItemIsEditable:
            self.edit(self.currentIndex())

    def copy(self) -> None:
        """Copies the selection. Whole rows include their names, and whole columns include their questions."""
        model, selection = self._model, self.selectionModel().selection()
        if not selection.isEmpty():
            rows, columns = _spans(selection.first())
            is_one = len(rows) == len(columns) == 1
            has_names = len(columns) == model.columnCount() and not is_one
            has_titles = len(rows) == model.rowCount() and not is_one
            lines: list[list[str | CellView]] = [
                ["Document", *(model.headerData(at, Qt.Orientation.Horizontal) for at in columns)]
            ]
            lines += [
                [model.rows[row].row.title, *(model.cell_at(row, at).cell_view for at in columns)] for row in rows
            ]
            shown = [line if has_names else line[1:] for line in (lines if has_titles else lines[1:])]
            QGuiApplication.clipboard().setText(for_pasting(shown))

    def paste(self) -> None:
        self.pasted.emit(QGuiApplication.clipboard().text())

    def paintEvent(self, event: QPaintEvent) -> None:
        """Paints all cells in one call. Qt would call Python five times for each cell, and wait for the GIL."""
        selection = self.selectionModel().selection()
        blocks = [_spans(selection.at(number)) for number in range(selection.count())]
        rows, columns = self._rows.sections_in(event.rect()), self.columns.sections_in(event.rect())
        with QPainter(self.viewport()) as painter:
            grid = GridPainter(painter)
            for (row, y, height), (column, x, width) in product(rows, columns):
                is_selected = any(row in down and column in across for down, across in blocks)
                grid.draw_cell(Area(x, y, width, height), self._model.cell_at(row, column), is_selected=is_selected)
            if self.hasFocus() and self.currentIndex().isValid():
                grid.draw_focus(self.visualRect(self.currentIndex()))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        keys = {
            Key.Key_Space: self.ticked.emit,
            Key.Key_U: self.newer_wanted.emit,
            Key.Key_Escape: self.escaped.emit,
            **dict.fromkeys([Key.Key_Return, Key.Key_Enter, Key.Key_F2], self.correct),
        }
        is_note = (ref := self.current()) and ref.question.is_for_notes
        is_editing = self.state() == QTableView.State.EditingState
        is_plain = not event.modifiers() & ~(Qt.KeyboardModifier.ShiftModifier | Qt.KeyboardModifier.KeypadModifier)
        if event.matches(QKeySequence.StandardKey.Copy):
            self.copy()
        elif event.matches(QKeySequence.StandardKey.Paste):
            self.paste()
        elif is_note and is_plain and not is_editing and event.text().strip() and event.text().isprintable():
            self.correct()
            if isinstance(editor := self.indexWidget(self.currentIndex()), QLineEdit):
                editor.end(False)
                editor.insert(event.text())
        elif event.key() == Key.Key_N and is_plain and not is_editing:
            self.review_wanted.emit(-1 if event.modifiers() & Qt.KeyboardModifier.ShiftModifier else 1)
        elif event.key() in keys and is_plain and self.current() and not is_editing:
            keys[Key(event.key())]()
        else:
            super().keyPressEvent(event)

    def keyboardSearch(self, search: str) -> None:
        """Letters are commands here, so they do not jump to a cell."""

    def closeEditor(self, editor: QWidget, hint: QAbstractItemDelegate.EndEditHint) -> None:
        super().closeEditor(editor, QAbstractItemDelegate.EndEditHint.NoHint)
        self._model.set_editing(False)

    def updateGeometries(self) -> None:
        super().updateGeometries()
        self._corner.setGeometry(QRect(self._rows.x(), self.columns.y(), self._rows.width(), self.columns.height()))

    def hideEvent(self, event: QHideEvent) -> None:
        self.commit_editor()
        super().hideEvent(event)

    def commit_editor(self) -> None:
        if editor := self.indexWidget(self.currentIndex()):
            self.commitData(editor)

    def _remember(self) -> None:
        self.commit_editor()
        index, ref = self.currentIndex(), self.current()
        self._current = (ref.row.id, ref.question.id, index.row(), index.column()) if ref else None

    def _restore(self) -> None:
        """Selects the same cell without scrolling. If its row or column has gone, it selects the one in its place."""
        rows, questions = [each.row.id for each in self._model.rows], [each.id for each in self._model.questions]
        if self._current and rows and questions:
            row, question, down, across = self._current
            down = rows.index(row) if row in rows else min(down, len(rows) - 1)
            across = questions.index(question) if question in questions else min(across, len(questions) - 1)
            self.setAutoScroll(False)
            self.setCurrentIndex(self._model.index(down, across))
            self.setAutoScroll(True)


def _spans(block: QItemSelectionRange) -> tuple[range, range]:
    """Returns the block's rows and columns."""
    return range(block.top(), block.bottom() + 1), range(block.left(), block.right() + 1)
