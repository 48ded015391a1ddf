"""Tables and their cells, kept in the catalogue."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from preheat import phrases
from preheat.errors import BadInputError, NotFoundError
from preheat.store.catalogue.database import Catalogue
from preheat.store.collections import NOT_OPENED, find_collection
from preheat.store.deletions import Deletion, Deletions, Kind
from preheat.store.index import Index
from preheat.store.items import Items
from preheat.store.listing import Cache, CollectedDocument, Collection, State
from preheat.store.places import new_id
from preheat.tables.cells import MAX_CELLS, Part, Row, StoredCell, StoredTable
from preheat.tables.questions import Question, check_count

Change = Callable[[StoredCell], StoredCell]


@dataclass(frozen=True)
class Grid:
    """A table as it stands. `cells` are by the ids of their row and their question."""

    table: StoredTable
    rows: tuple[Row, ...]
    cells: dict[tuple[str, str], StoredCell]

    def cell(self, row: str, question: str) -> StoredCell:
        return self.cells.get((row, question)) or StoredCell(self.table.id, row, question)


class Tables:
    def __init__(self, catalogue: Catalogue, index: Index) -> None:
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
        self._deletions.put(Deletion(table.id, Kind.TABLE, name, time.time(), next(iter(table.targets), "")))

    def erase(self, id: str) -> None:
        self._tables.discard(id)
        self._cells.remove(self._cells.of(id))

    def forget(self, id: str) -> None:
        """All that is kept of a collection, a document or a cache that is gone for good."""
        self._cells.remove(self._cells.starting(f"{id}/"))
        for table in self._tables.all():
            if table.targets == (id,) or (id in table.targets[:1] and self._deletions.about(table.id)):
                self.erase(table.id)
            elif id in table.targets:
                self._tables.put(replace(table, targets=tuple(target for target in table.targets if target != id)))

    def strike_out(self, cache: str, document: str | None) -> None:
        """Take a part's passages out of the cells. Without the `document` that it is in, all cells are searched."""
        cells = self._cells.starting(f"{document}/") if document else self._cells.mentioning(cache)
        if changes := {cell.id: lambda stored: stored and stored.without_passages_of(cache) for cell in cells}:
            self._cells.change(changes)

    def rows(self, table: StoredTable, caches: Sequence[Cache], collections: Sequence[Collection]) -> tuple[Row, ...]:
        """`caches` and `collections` are all that the library has."""
        alone = {cache.id: CollectedDocument(cache.id, cache.name, (cache,)) for cache in caches}
        documents: dict[str, CollectedDocument] = {}
        for target in table.targets:
            found = [] if target in alone else find_collection(collections, target)
            own = [alone[target]] if target in alone else found[0].documents if found else ()
            documents |= {document.id: document for document in own}
        editions = self._index.editions([cache.id for document in documents.values() for cache in document.caches])
        return tuple(row_for(document, editions) for document in documents.values())

    def grid(self, table: StoredTable, rows: tuple[Row, ...]) -> Grid:
        return Grid(table, rows, {(cell.row, cell.question): cell for cell in self._cells.of(table.id)})

    def changed_cells(self, table: str, since: int) -> tuple[list[StoredCell], int]:
        return self._cells.changed(table, since)

    def cells_in(self, table: str, row: str) -> list[StoredCell]:
        return self._cells.starting(f"{row}/{table}/")

    def cells_among(self, ids: Sequence[str]) -> list[StoredCell]:
        return self._cells.among(ids)

    def change_cells(self, table: str, changes: Mapping[tuple[str, str], Change]) -> None:
        """By the ids of their row and their question. Each change is given its cell as it is at that moment."""

        def on_any(empty: StoredCell, change: Change) -> tuple[str, Callable[[StoredCell | None], StoredCell]]:
            return empty.id, lambda cell: change(cell or empty)

        asked = {question.id for question in self.get(table).questions}
        wanted = (on_any(StoredCell(table, *key), change) for key, change in changes.items() if key[1] in asked)
        self._cells.change(dict(wanted))


def row_for(document: CollectedDocument, editions: Mapping[str, str]) -> Row:
    parts = (Part(cache.id, editions.get(cache.id, ""), hindrance(cache, document)) for cache in document.caches)
    return Row(document.id, document.name, tuple(parts), document.problem)


def hindrance(cache: Cache, document: CollectedDocument) -> str:
    """Why a part cannot be asked. The parts of a document that is being cut anew may overlap or leave gaps."""
    if cache.state is State.DAMAGED:
        return "damaged; rebuild it"
    return "not read to its end yet" if cache.is_unfinished or document.problem == NOT_OPENED else ""


def check_size(rows: int, questions: int) -> None:
    if rows * questions > MAX_CELLS:
        cause = f"The table would have {rows * questions:,} cells, and the limit is {MAX_CELLS:,}."
        raise BadInputError(cause, "Ask fewer questions, or ask them of fewer documents.")
