"""Brings the ticks and corrections of stored tables up to their documents."""

from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager, suppress
from functools import partial
from itertools import groupby
from operator import attrgetter

from preheat.errors import NotFoundError, PreheatError
from preheat.store.library import Library
from preheat.store.tables import Change, TableUndo
from preheat.tables import reviews
from preheat.tables.cells import Row, StoredCell, StoredTable
from preheat.tables.whole_document import WholeDocument


def whole_document(library: Library, row: Row) -> WholeDocument | None:
    """None unless every part has its text."""
    parts = library.documents_of([part.cache for part in row.parts])
    return WholeDocument(parts) if parts and len(parts) == len(row.parts) else None


def follow_reviews(library: Library, table: StoredTable, rows: Sequence[Row] | None = None) -> None:
    """Compare each settled cell with its document, unless that has been done. `rows` limits it to those rows.

    If the library cannot be written to, the cells stay out of date until the next call.
    """
    questions, changes = {each.id: each for each in table.asked}, dict[tuple[str, str], Change]()
    with suppress(PreheatError):
        settled = [cell for cell in library.tables.settled_cells(table.id) if cell.question in questions]
        by_id = {row.id: row for row in (library.rows(table) if rows is None and settled else rows or ())}
        behind = (cell for cell in settled if cell.row in by_id and reviews.is_behind(cell, by_id[cell.row]))
        for id, cells in groupby(sorted(behind, key=attrgetter("row")), attrgetter("row")):
            if document := whole_document(library, by_id[id]):
                for cell in cells:
                    new = reviews.followed(cell, by_id[id], questions[cell.question], document)
                    changes[id, cell.question] = partial(_unless_changed, cell, new)
        if changes:
            library.tables.change_cells(table.id, changes)


@contextmanager
def following_reviews(library: Library, id: str) -> Iterator[None]:
    """For a job that may change a target's parts. A cell from catalogue 4 has to be compared before that, too."""

    def follow() -> None:
        with suppress(PreheatError):
            for table in library.tables_about(library.resolve(id)) if library.tables.all() else ():
                follow_reviews(library, table)

    follow()
    yield
    follow()


def choose_passage(library: Library, cell: StoredCell, row: Row, source: str, start: int, end: int) -> TableUndo:
    """`start` and `end` are offsets in the text of the `source`, which is given by its name."""
    document = whole_document(library, row)
    if not (passage := document and document.chosen(source, start, end)):
        raise NotFoundError("That passage is no longer in the document.", "Select it again.")
    change = partial(StoredCell.with_passage, row=row, passage=passage)
    return library.tables.change_cells(cell.table, {(cell.row, cell.question): change})


def undo_change(library: Library, undo: TableUndo) -> TableUndo:
    """Returns what redoes it. The cells of a document in Recently Deleted come back too, unlike an erased one's."""
    ids = list({cell.row for cell in undo.cells})
    rows = {member.id for member in library.collections.members.among(ids)} | library.deletions.among_ids(ids)
    redo = library.tables.undo(undo, rows.union(filter(library.index.knows, ids)))
    follow_reviews(library, library.tables.get(undo.table))
    return redo


def forget_sources(library: Library, document: str, names: Set[str]) -> None:
    """Take what came from these sources out of a document's cells."""
    change = partial(reviews.without_sources, names=names)
    for table in library.tables.all():
        if cells := library.tables.cells_in(table.id, document):
            library.tables.change_cells(table.id, {(cell.row, cell.question): change for cell in cells})


def _unless_changed(seen: StoredCell, new: StoredCell, stored: StoredCell) -> StoredCell:
    return new if stored == seen else stored
