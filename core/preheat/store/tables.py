"""Tables and their cells, kept in the catalogue."""

import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, replace
from functools import partial

from preheat import phrases
from preheat.errors import BadInputError, NotFoundError
from preheat.sources.document import digest
from preheat.store.catalogue.database import Catalogue
from preheat.store.deletions import Deletion, DeletionKind, Deletions
from preheat.store.index import FileIndex
from preheat.store.items import Items
from preheat.store.listing import NOT_OPENED, Cache, CollectedDocument, State
from preheat.store.lookup import with_id
from preheat.store.paths import new_id
from preheat.store.target import Target
from preheat.tables.cells import MAX_CELLS, Part, Row, StoredCell, StoredTable
from preheat.tables.questions import Question, check_count

Change = Callable[[StoredCell], StoredCell]


@dataclass(frozen=True)
class Grid:
    """A table's current rows and cells. `cells` is keyed by row id and question id."""

    table: StoredTable
    rows: tuple[Row, ...]
    cells: dict[tuple[str, str], StoredCell]

    def cell(self, row: str, question: str) -> StoredCell:
        return self.cells.get((row, question)) or StoredCell(self.table.id, row, question)


class Tables:
    def __init__(self, catalogue: Catalogue, index: FileIndex) -> None:
        self._tables = Items(catalogue, "table", StoredTable, lambda table: (table.id, ""))
        self._cells = Items(catalogue, "cell", StoredCell, lambda cell: (cell.id, cell.table))
        self._index, self._deletions = index, Deletions(catalogue)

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

    def add_questions(self, id: str, questions: Sequence[Question]) -> None:
        def longer(table: StoredTable | None) -> StoredTable | None:
            both = tuple(dict.fromkeys([*(table.questions if table else ()), *questions]))
            check_count(len(both))
            return table and replace(table, questions=both)

        self._tables.change({id: longer})

    def remove_question(self, id: str, question: Question) -> None:
        def shorter(table: StoredTable | None) -> StoredTable | None:
            return table and replace(table, questions=tuple(each for each in table.questions if each != question))

        self._tables.change({id: shorter})
        self._cells.remove(cell for cell in self._cells.of(id) if cell.question == question.id)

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
        editions, digests = self._index.editions(ids), self._index.digests(ids)
        return tuple(row_for(document, editions, digests) for document in documents.values())

    def settle_on_text(self, table: StoredTable, rows: Sequence[Row]) -> None:
        """Let the ticks and corrections that name only their parts' editions outlast a change of model."""
        by_id, changes = {row.id: row for row in rows}, dict[tuple[str, str], Change]()
        for cell in self._cells.of(table.id):
            row = by_id.get(cell.row)
            if row and cell.is_settled and not cell.settled_text and cell.was_settled_on(row):
                changes[cell.row, cell.question] = partial(replace, settled_text=row.text)
        if changes:
            self.change_cells(table.id, changes)

    def grid(self, table: StoredTable, rows: tuple[Row, ...]) -> Grid:
        return Grid(table, rows, {(cell.row, cell.question): cell for cell in self._cells.of(table.id)})

    def changed_cells(self, table: str, since: int) -> tuple[list[StoredCell], int]:
        return self._cells.changed(table, since)

    def cells_in(self, table: str, row: str) -> list[StoredCell]:
        return self._cells.with_id_prefix(f"{row}/{table}/")

    def cells_among(self, ids: Sequence[str]) -> list[StoredCell]:
        return self._cells.among(ids)

    def change_cells(self, table: str, changes: Mapping[tuple[str, str], Change]) -> None:
        """`changes` is keyed by row id and question id. Each function gets its cell's latest stored state."""

        def on_any(empty: StoredCell, change: Change) -> tuple[str, Callable[[StoredCell | None], StoredCell]]:
            return empty.id, lambda cell: change(cell or empty)

        asked = {question.id for question in self.get(table).questions}
        wanted = (on_any(StoredCell(table, *key), change) for key, change in changes.items() if key[1] in asked)
        self._cells.change(dict(wanted))


def row_for(document: CollectedDocument, editions: Mapping[str, str], digests: Mapping[str, Sequence[str]]) -> Row:
    parts = (Part(cache.id, editions.get(cache.id, ""), skip_reason(cache, document)) for cache in document.caches)
    text = digest(" ".join(sorted({each for cache in document.caches for each in digests.get(cache.id, ())})))
    return Row(document.id, document.name, tuple(parts), document.problem, text=text)


def skip_reason(cache: Cache, document: CollectedDocument) -> str:
    """Why a part cannot be asked. The parts of a document that is being split again may overlap or leave gaps."""
    if cache.state is State.DAMAGED:
        return "damaged; rebuild it"
    is_unfinished = cache.state is State.PARTIAL if document.update_paused else cache.is_unfinished
    return "not read to its end yet" if is_unfinished or document.problem == NOT_OPENED else ""


def check_size(rows: int, questions: int) -> None:
    if rows * questions > MAX_CELLS:
        cause = f"The table would have {rows * questions:,} cells, and the limit is {MAX_CELLS:,}."
        raise BadInputError(cause, "Ask fewer questions, or ask them of fewer documents.")
