"""Changes a table's cells and columns. Each change is one step for Undo."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from PySide6.QtCore import QObject

from preheat.store.library import Library
from preheat.store.reviews import choose_passage, follow_reviews
from preheat.store.tables import Change, Tables, TableUndo
from preheat.tables.cells import Row, StoredCell
from preheat.tables.questions import Question
from preheat.tables.views import CellState
from preheat_gui.source.citation import SourceRange
from preheat_gui.state.app import AppState
from preheat_gui.table.model import CellRef, TableModel

CellChange = Callable[[StoredCell, Row], StoredCell]


class TableEditor(QObject):
    def __init__(self, state: AppState, model: TableModel) -> None:
        super().__init__(model)
        self._state, self._model = state, model

    def correct(self, ref: CellRef, text: str) -> None:
        title = "Note" if ref.question.is_for_notes else "Correction"
        self._change(title, [ref], lambda cell, row: cell.corrected(row, text))

    def toggle_checked(self, refs: Sequence[CellRef]) -> None:
        """Checking a cell that is out of date keeps its value."""
        refs = list(filter(can_be_checked, refs))
        if due := [ref for ref in refs if ref.cell_view.state is not CellState.CHECKED]:
            self._change("Tick", due, lambda cell, row: cell.checked(row, True))
        else:
            self._change("Tick", refs, lambda cell, row: cell.checked(row, False))

    def use_newer(self, refs: Sequence[CellRef]) -> None:
        refs = [ref for ref in refs if ref.cell_view.newer]
        self._change("New Answer", refs, lambda cell, row: cell.unsettled.checked(row, True))

    def choose_passage(self, ref: CellRef, chosen: SourceRange) -> None:
        self._edit_cells("Passage", [ref.row], lambda library: choose_passage(library, ref.cell, ref.row, *chosen))

    def empty(self, refs: Sequence[CellRef], then: Callable[[], object]) -> None:
        """This is no step for Undo, since it keeps all that a person has entered."""
        if table := self._model.table:
            changes = {(ref.row.id, ref.question.id): StoredCell.emptied for ref in refs if not ref.row.is_new}
            self._state.library.run(
                lambda library: library.tables.change_cells(table.id, changes), self, lambda _: then()
            )
            self._model.refresh()

    def edit_column(self, old: Question, new: Question, title: str, then: Callable[[], object]) -> None:
        self._edit_columns("Edit Column", partial(Tables.edit_column, old=old, new=new, title=title), then)

    def move_column(self, question: Question, position: int) -> None:
        self._edit_columns("Move Column", partial(Tables.move_column, question=question, position=position))

    def resize_columns(self, widths: Mapping[str, int]) -> None:
        self._edit_columns("Resize Column", partial(Tables.resize_columns, widths=widths))

    def remove_column(self, question: Question) -> None:
        self._edit_columns("Remove Column", partial(Tables.remove_column, question=question))

    def add_columns(
        self, targets: Sequence[str], table: str, questions: Sequence[Question], then: Callable[[str], object]
    ) -> None:
        """Without a `table`, this creates one for the targets. `then` is given the table's id."""

        def add(library: Library) -> TableUndo:
            return library.tables.add_questions(table or library.tables.create(targets, ()).id, questions)

        def finish(undo: TableUndo) -> None:
            self._state.undo.push_table_change("Add Columns", undo)
            self._model.refresh()
            self._state.library.when_listed(self, partial(then, undo.table))

        self._state.library.run(add, self, finish)

    def _change(self, title: str, refs: Sequence[CellRef], change: CellChange) -> None:
        changes = {(ref.row.id, ref.question.id): _in_row(change, ref.row) for ref in refs}
        if (table := self._model.table) and changes:
            rows = list({ref.row.id: ref.row for ref in refs}.values())
            self._edit_cells(title, rows, lambda library: library.tables.change_cells(table.id, changes))

    def _edit_cells(self, title: str, rows: Sequence[Row], work: Callable[[Library], TableUndo]) -> None:
        def edit(library: Library) -> TableUndo:
            undo = work(library)
            follow_reviews(library, library.tables.get(undo.table), rows)
            return undo

        self._state.library.run(edit, self, partial(self._state.undo.push_table_change, title))
        self._model.refresh()

    def _edit_columns(
        self, title: str, work: Callable[[Tables, str], TableUndo], then: Callable[[], object] = lambda: None
    ) -> None:
        def finish(undo: TableUndo) -> None:
            self._state.undo.push_table_change(title, undo)
            then()

        if table := self._model.table:
            self._state.library.run(lambda library: work(library.tables, table.id), self, finish)
            self._model.refresh()
            self._state.library.refresh()


def can_be_checked(ref: CellRef) -> bool:
    """A correction needs no tick unless it is out of date, and a file that has changed has to be read first."""
    is_answer = ref.cell_view.text and ref.cell_view.state not in (CellState.CORRECTED, CellState.NOTE)
    return bool(is_answer) and not ref.row.has_changed


def _in_row(change: CellChange, row: Row) -> Change:
    return lambda cell: change(cell, row)
