"""Tables and their cells, kept in the catalogue."""

import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial

from preheat import phrases
from preheat.errors import BadInputError, NotFoundError
from preheat.sources.document import Span, digest
from preheat.store.catalogue.database import Catalogue
from preheat.store.deletions import Deletion, DeletionKind, Deletions
from preheat.store.index import FileIndex
from preheat.store.items import Items
from preheat.store.listing import Cache, CollectedDocument, skip_reason
from preheat.store.lookup import with_id
from preheat.store.paths import new_id
from preheat.store.target import Target
from preheat.tables.cells import MAX_CELLS, Part, Row, StoredCell, StoredTable
from preheat.tables.questions import Question, check_count
from preheat.tables.reviews import reworded

Change = Callable[[StoredCell], StoredCell]


@dataclass(frozen=True)
class TableUndo:
    """What takes a change back: the `cells` as they were, and the table as it was if its `columns` changed."""

    table: str
    cells: tuple[StoredCell, ...]
    columns: StoredTable | None = None


class Tables:
    def __init__(self, catalogue: Catalogue, index: FileIndex) -> None:
        self._tables = Items(catalogue, "table", StoredTable, lambda table: (table.id, ""))
        self._cells = Items(catalogue, "cell", StoredCell, lambda cell: (cell.id, cell.table))
        self._catalogue, self._index, self._deletions = catalogue, index, Deletions(catalogue)

    def all(self, *, deleted_too: bool = False) -> list[StoredTable]:
        """Newest first."""
        tables = self._tables.all()
        deleted = set() if deleted_too else self._deletions.among_ids([table.id for table in tables])
        return sorted((table for table in tables if table.id not in deleted), key=lambda table: -table.created)

    def get(self, id: str) -> StoredTable:
        if (table := self._tables.get(id)) and not self._deletions.about(id):
            return table
        raise NotFoundError("That table is no longer in the library.", "Make a new one.")

    def create(self, targets: Sequence[str], questions: Sequence[Question]) -> StoredTable:
        self._tables.put(table := StoredTable(new_id(), tuple(targets), tuple(questions), time.time()))
        return table

    def put_into(
        self, database: sqlite3.Connection, tables: Sequence[StoredTable], cells: Sequence[StoredCell]
    ) -> None:
        self._tables.put_into(database, tables)
        self._cells.put_into(database, cells)

    def add_questions(self, id: str, questions: Sequence[Question]) -> TableUndo:
        table = self.get(id)
        return self.set_columns(replace(table, questions=tuple(dict.fromkeys([*table.questions, *questions]))))

    def remove_column(self, id: str, question: Question) -> TableUndo:
        table = self.get(id)
        return self.set_columns(replace(table, questions=tuple(each for each in table.questions if each != question)))

    def move_column(self, id: str, question: Question, position: int) -> TableUndo:
        table = self._with_column(id, question)
        others = [each for each in table.questions if each != question]
        return self.set_columns(replace(table, questions=(*others[:position], question, *others[position:])))

    def resize_columns(self, id: str, widths: Mapping[str, int]) -> TableUndo:
        table = self.get(id)
        return self.set_columns(replace(table, widths={**table.widths, **widths}))

    def edit_column(self, id: str, old: Question, new: Question, title: str) -> TableUndo:
        """Another title asks nothing again, and another question only this column."""
        table = self._with_column(id, old)
        if new != old and any(each.id == new.id for each in table.questions if each != old):
            raise BadInputError("The table already has that column.", "Choose other words.")
        cells = [] if new == old else [reworded(cell, old, new) for cell in self._cells_of_columns(id, {old.id})]
        edited = replace(
            table,
            questions=tuple(new if each == old else each for each in table.questions),
            titles=table.titles | {new.id: phrases.one_line(title)},
            widths=table.widths | {new.id: table.widths.get(old.id, 0)},
        )
        return self.set_columns(edited, list(filter(None, cells)))

    def set_columns(self, new: StoredTable, cells: Sequence[StoredCell] = ()) -> TableUndo:
        """Give the table the columns of `new`, and these cells. The cells of any other column are deleted."""
        check_count(len(new.questions))
        old, ids = self.get(new.id), {question.id for question in new.questions}
        gone = self._cells_of_columns(old.id, {question.id for question in old.questions} - ids)
        titles = {id: title for id, title in new.titles.items() if id in ids and title}
        widths = {id: width for id, width in new.widths.items() if id in ids and width}

        def write(database: sqlite3.Connection) -> None:
            self._cells.remove_from(database, gone)
            self.put_into(database, [replace(old, questions=new.questions, titles=titles, widths=widths)], cells)

        self._catalogue.write(write)
        return TableUndo(old.id, tuple(gone), old)

    def undo(self, undo: TableUndo, rows: Set[str]) -> TableUndo:
        """Returns what redoes the change. Only the cells of these rows come back."""
        cells = [cell for cell in undo.cells if cell.row in rows]
        if undo.columns:
            return self.set_columns(undo.columns, cells)
        return self.change_cells(undo.table, {(cell.row, cell.question): partial(_put_back, cell) for cell in cells})

    def delete(self, table: StoredTable) -> None:
        name = phrases.one_line(" ".join(question.text for question in table.questions), 80) or "No questions"
        self._deletions.put(Deletion(table.id, DeletionKind.TABLE, name, time.time(), next(iter(table.targets), "")))

    def forget(self, ids: Set[str]) -> None:
        """Remove these tables, and whatever other tables hold about these collections, documents and caches."""
        tables, deleted = self._tables.all(), self._deletions.by_id()

        def goes(table: StoredTable) -> bool:
            is_with_its_holder = table.id in deleted and deleted[table.id].holder in ids
            return table.id in ids or is_with_its_holder or all(target in ids for target in table.targets)

        gone = list(filter(goes, tables))
        rows = (cell for id in ids for cell in self._cells.with_id_prefix(f"{id}/"))
        self._cells.remove([*rows, *(cell for table in gone for cell in self._cells.of(table.id))])
        self._tables.remove(gone)
        shorter = (table for table in tables if not goes(table) and not ids.isdisjoint(table.targets))
        self._tables.put(*(replace(t, targets=tuple(id for id in t.targets if id not in ids)) for t in shorter))

    def redact(self, cache: str, *, keeps_replies: bool) -> None:
        """Take an erased part out of the cells of its document."""

        def redacted(cell: StoredCell | None) -> StoredCell | None:
            return cell and (cell.without_passages_of(cache) if keeps_replies else cell.without_reply_of(cache))

        if cells := self._cells.mentioning(cache):
            self._cells.change({cell.id: redacted for cell in cells})

    def rows(self, table: StoredTable, caches: Sequence[Cache], collections: Sequence[Target]) -> tuple[Row, ...]:
        """`caches` and `collections` are all that the library has."""
        found = (with_id(id, caches, collections) for id in table.targets)
        documents = {document.id: document for target in found if target for document in target.documents}
        ids = [cache.id for document in documents.values() for cache in document.caches]
        editions, spans = self._index.editions(ids), self._index.spans(ids)
        return tuple(_row_for(document, editions, spans) for document in documents.values())

    def settled_cells(self, table: str) -> list[StoredCell]:
        return [
            cell for cell in self._cells.containing(table, b'"is_checked":true', b'"correction":"') if cell.is_settled
        ]

    def cells_of(self, table: str) -> list[StoredCell]:
        return self._cells.of(table)

    def changed_cells(self, table: str, since: int) -> tuple[list[StoredCell], int]:
        return self._cells.changed(table, since)

    def cells_in(self, table: str, row: str) -> list[StoredCell]:
        return self._cells.with_id_prefix(f"{row}/{table}/")

    def cells_among(self, ids: Sequence[str]) -> list[StoredCell]:
        return self._cells.among(ids)

    def change_cells(self, table: str, changes: Mapping[tuple[str, str], Change]) -> TableUndo:
        """`changes` is keyed by row id and question id. Each function gets its cell's latest stored state."""
        before: dict[str, StoredCell] = {}

        def apply(blank: StoredCell, change: Change, stored: StoredCell | None) -> StoredCell:
            before[blank.id] = stored or blank
            return change(stored or blank)

        columns = {question.id for question in self.get(table).questions}
        wanted = ((StoredCell(table, *key), change) for key, change in changes.items() if key[1] in columns)
        self._cells.change({blank.id: partial(apply, blank, change) for blank, change in wanted})
        return TableUndo(table, tuple(before.values()))

    def _with_column(self, id: str, question: Question) -> StoredTable:
        if question not in (table := self.get(id)).questions:
            raise NotFoundError("That column is no longer in the table.", "Add it again.")
        return table

    def _cells_of_columns(self, table: str, questions: Set[str]) -> list[StoredCell]:
        fragments = [f'"question":"{id}"'.encode() for id in questions]
        return [cell for cell in self._cells.containing(table, *fragments) if cell.question in questions]


def _put_back(old: StoredCell, _: StoredCell) -> StoredCell:
    return old


def _row_for(document: CollectedDocument, editions: Mapping[str, str], spans: Mapping[str, Sequence[Span]]) -> Row:
    parts = (Part(cache.id, editions.get(cache.id, ""), skip_reason(cache, document)) for cache in document.caches)
    own = [span for cache in document.caches for span in spans.get(cache.id, ())]
    text = digest(" ".join(sorted({span.digest for span in own})))
    files = digest(" ".join(sorted({span.digest if span.name in document.joined else span.name for span in own})))
    return Row(
        document.id, document.name, tuple(parts), document.problem, text=text, files=files, joined=document.joined
    )


def check_size(rows: int, questions: int) -> None:
    if rows * questions > MAX_CELLS:
        cause = f"The table would have {rows * questions:,} cells, and the limit is {MAX_CELLS:,}."
        raise BadInputError(cause, "Ask fewer questions, or ask them of fewer documents.")
