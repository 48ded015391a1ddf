"""The Qt model of one table, kept in step with the library. Its cells are worked out on the I/O thread."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

from PySide6.QtCore import QAbstractTableModel, QModelIndex, QObject, Qt, Signal

from preheat import phrases
from preheat.answers.table_files import rows_of_new_files
from preheat.store.library import Library
from preheat.store.listing import Cache
from preheat.store.reviews import follow_reviews
from preheat.store.target import Target
from preheat.tables.cells import Row, StoredCell, StoredTable
from preheat.tables.filters import Order, RowFilter
from preheat.tables.questions import Question
from preheat.tables.shown import ShownRow, shown_rows
from preheat.tables.views import CellState, CellView
from preheat_gui.state.app import AppState
from preheat_gui.widgets.labels import tooltip
from preheat_gui.widgets.rows import Index

Role = Qt.ItemDataRole


class CellRef(NamedTuple):
    """A stored cell with its row, its question and the way that it is shown."""

    row: Row
    question: Question
    cell: StoredCell
    cell_view: CellView


@dataclass(frozen=True)
class _Documents:
    """All that a table's rows depend on. `changed` has the ids of the targets whose files have changed."""

    targets: tuple[str, ...]
    caches: list[Cache]
    collections: list[Target]
    changed: frozenset[str]
    appeared: tuple[str, ...]


@dataclass(frozen=True)
class _Snapshot:
    table: StoredTable
    documents: _Documents
    rows: list[ShownRow]
    revision: int
    states: Counter[CellState]


class TableModel(QAbstractTableModel):
    """`rows` are those that the `filter` lets through, in their `order`. `updated` is emitted after every change.

    `typed` carries a cell and the text that the user has entered into it.
    """

    updated = Signal()
    typed = Signal(object, str)

    def __init__(self, state: AppState, parent: QObject) -> None:
        super().__init__(parent)
        self.table: StoredTable | None = None
        self.rows: list[ShownRow] = []
        self.filter, self.undecided = RowFilter(), 0
        self.order: Order | None = None
        self._state = state
        self._wanted: StoredTable | None = None
        self._snapshot: _Snapshot | None = None
        self._is_reading = self._must_read_again = self._is_editing = False
        state.sources.found.connect(self.refresh)

    @property
    def questions(self) -> tuple[Question, ...]:
        return self.table.questions if self.table else ()

    @property
    def all_rows(self) -> list[ShownRow]:
        return self._snapshot.rows if self._snapshot else []

    @property
    def states(self) -> Counter[CellState]:
        return self._snapshot.states if self._snapshot else Counter()

    @property
    def due(self) -> int:
        """The number of cells that could be answered now."""
        return sum(each.due for each in self.all_rows)

    @property
    def has_changed_files(self) -> bool:
        return any(each.row.has_changed or each.row.is_new for each in self.all_rows)

    def show_table(self, table: StoredTable | None) -> None:
        self._wanted = table
        if self.table and (table is None or table.id != self.table.id):
            self._snapshot, self.filter, self.order = None, RowFilter(), None
            self._arrange()
        self.refresh()

    def set_filter(self, filter: RowFilter) -> None:
        self.filter = filter
        self._arrange()

    def set_order(self, order: Order | None) -> None:
        self.order = order
        self._arrange()

    def set_editing(self, is_editing: bool) -> None:
        """While a cell is being typed into, incoming answers move no row."""
        self._is_editing = is_editing
        if not is_editing:
            self._arrange()

    def refresh(self) -> None:
        if self._is_reading or not (table := self._wanted):
            self._must_read_again = self._is_reading
            return
        listing, sources = self._state.library, self._state.sources
        # A document whose files are all missing is not marked as changed.
        changed = frozenset(id for id, own in sources.changes.items() if own.are_in_the_files) - sources.gone
        appeared = (name for id in table.targets if id in sources.changes for name in sources.changes[id].appeared)
        documents = _Documents(table.targets, [*listing.caches.values()], listing.collections, changed, tuple(appeared))
        self._is_reading, self._must_read_again = True, False
        listing.run(partial(self._read, table, documents, self._snapshot), self, self._apply, self._fail)

    def cell(self, index: Index) -> CellRef:
        return self.cell_at(index.row(), index.column())

    def cell_at(self, row: int, column: int) -> CellRef:
        shown, question = self.rows[row], self.questions[column]
        return CellRef(shown.row, question, shown.cells[question.id], shown.views[question.id])

    def target_of(self, row: Row) -> str:
        """Returns the id under which the library lists the row's document."""
        return row.id if row.id in self._state.library.targets or not row.parts else row.parts[0].cache

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.rows)

    def columnCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.questions)

    def headerData(self, section: int, orientation: Qt.Orientation, role: int = Role.DisplayRole) -> Any:
        is_column = orientation == Qt.Orientation.Horizontal
        if not self.table or section >= len(self.questions if is_column else self.rows):
            return None
        if role == Role.ToolTipRole:
            return tooltip(self.questions[section].line if is_column else self.rows[section].row.title)
        if role in (Role.DisplayRole, Role.AccessibleTextRole):
            return self.table.title_of(self.questions[section]) if is_column else self.rows[section].row.title
        return None

    def data(self, index: Index, role: int = Role.DisplayRole) -> Any:
        if role not in (Role.DisplayRole, Role.EditRole, Role.AccessibleTextRole, Role.ToolTipRole):
            return None
        shown = self.cell(index).cell_view
        if role == Role.AccessibleTextRole:
            return shown.text if shown.state is CellState.ANSWERED else f"{shown.text}, {shown.state}"
        if role == Role.ToolTipRole:
            return tooltip("\n".join(filter(None, [phrases.one_line(shown.text, 600), *shown.notes])))
        return " ".join(shown.text.split())

    def setData(self, index: Index, value: Any, role: int = Role.EditRole) -> bool:
        self.typed.emit(self.cell(index), str(value))
        return True

    def flags(self, index: Index) -> Qt.ItemFlag:
        flags = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        return flags if not index.isValid() or self.rows[index.row()].row.is_new else flags | Qt.ItemFlag.ItemIsEditable

    def _read(self, table: StoredTable, documents: _Documents, old: _Snapshot | None, library: Library) -> _Snapshot:
        """Runs on the I/O thread. The columns are read after the cells, so that no cell lacks its column."""
        rows = [each.row for each in old.rows] if old else []
        if not old or old.documents != documents:
            rows = self._next_rows(library, table, documents, rows)
        if not old:
            follow_reviews(library, table)
        # A row that comes back, as a restored document does, needs all its cells.
        known = {each.row.id for each in old.rows} if old else set()
        cells, revision = library.tables.changed_cells(table.id, old.revision if old else 0)
        cells += [
            cell for row in rows if old and row.id not in known for cell in library.tables.cells_in(table.id, row.id)
        ]
        shown = shown_rows(table := library.tables.get(table.id), rows, cells, old.rows if old else ())
        states = Counter[CellState]()
        for each in shown:
            states.update(each.states)
        return _Snapshot(table, documents, shown, revision, states)

    def _next_rows(self, library: Library, table: StoredTable, documents: _Documents, old: list[Row]) -> list[Row]:
        """A new file keeps its row until the listing has its document, which is a moment after an update adds it."""
        rows = [
            replace(row, has_changed=not documents.changed.isdisjoint([row.id, *(p.cache for p in row.parts[:1])]))
            for row in library.tables.rows(table, documents.caches, documents.collections)
        ]
        had_new_files = any(row.is_new for row in old)
        if not (documents.appeared or had_new_files):
            return rows
        new = rows_of_new_files(library, table, self._state.home.ocr_cache)
        is_listing_behind = had_new_files and len(library.rows(table)) > len(rows)
        return old if is_listing_behind else rows + new

    def _apply(self, snapshot: _Snapshot) -> None:
        self._is_reading = False
        if self._wanted and snapshot.table.id == self._wanted.id:
            old, self._snapshot = self._snapshot, snapshot
            if not old or (old.table, old.rows) != (snapshot.table, snapshot.rows):
                self._arrange()
        else:
            self._must_read_again = True
        if self._must_read_again:
            self.refresh()

    def _fail(self, error: Exception) -> None:
        """Ignores the error, because the library browser already reports it."""
        self._is_reading = False

    def _arrange(self) -> None:
        table = self._snapshot.table if self._snapshot else None
        questions = table.questions if table else ()
        self.filter = replace(self.filter, columns={q: own for q, own in self.filter.columns.items() if q in questions})
        self.order = self.order if self.order and self.order.question in (None, *questions) else None
        if self._is_editing:
            by_id = {each.row.id: each for each in self.all_rows}
            rows = [by_id[each.row.id] for each in self.rows if each.row.id in by_id]
        else:
            rows, self.undecided = self.filter.apply(self.all_rows)
            rows = self.order.apply(rows) if self.order else rows
        if questions != self.questions or [each.row.id for each in rows] != [each.row.id for each in self.rows]:
            self.beginResetModel()
            self.table, self.rows, self._is_editing = table, rows, False
            self.endResetModel()
        else:
            self.table, self.rows = table, rows
            if rows and questions:
                self.dataChanged.emit(self.index(0, 0), self.index(len(rows) - 1, len(questions) - 1))
        self.updated.emit()
