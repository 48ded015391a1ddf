"""Reads a table's current rows, and exports them."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from preheat.answers.notices import changed_among
from preheat.errors import BadInputError, DiskError, PreheatError, reason
from preheat.jobs.request import Request
from preheat.runtime.runtime import Runtime
from preheat.steps import Steps
from preheat.store import atomic
from preheat.store.library import Library
from preheat.store.reviews import follow_reviews
from preheat.store.store import Store
from preheat.tables import export
from preheat.tables.cells import Row, StoredTable
from preheat.tables.shown import ShownRow, new_rows, shown_rows

_PATIENCE_SECONDS = 5.0


@dataclass(frozen=True)
class ExportTable(Request[Path]):
    """`rows` are the ids of those to export, in their order. None stands for all."""

    table: str
    path: Path
    rows: tuple[str, ...] | None = None

    uses_model = False

    def run(self, runtime: Runtime) -> Steps[Path]:
        yield from ()
        table, rows = current_rows(runtime.store, self.table)
        check_destination(runtime.store.library(), self.path, (part.cache for each in rows for part in each.row.parts))
        by_id = {each.row.id: each for each in rows}
        export_table(table, rows if self.rows is None else [by_id[id] for id in self.rows if id in by_id], self.path)
        return self.path


def current_rows(store: Store, id: str) -> tuple[StoredTable, list[ShownRow]]:
    """The table, and its rows as compared with their files."""

    def look(library: Library) -> tuple[StoredTable, list[ShownRow]]:
        rows = library.rows(table := library.tables.get(id))
        follow_reviews(library, table, rows)
        parts = {row.id: [part.cache for part in row.parts] for row in rows}
        changed = changed_among(library, parts, store.home.ocr_cache)
        compared = [replace(row, has_changed=row.id in changed) for row in rows]
        new = rows_of_new_files(library, table, store.home.ocr_cache)
        return table, shown_rows(table, compared + new, library.tables.cells_of(id))

    return store.use(look)


def rows_of_new_files(library: Library, table: StoredTable, ocr_cache: Path) -> list[Row]:
    rows = []
    for collection in library.collections.stored.among(table.targets):
        with suppress(PreheatError):  # An update says what is wrong with its folders.
            rows += new_rows(library.collections.newcomers(collection.id, ocr_cache, _PATIENCE_SECONDS).appeared)
    return rows


def check_not_questions(path: Path, questions: str) -> None:
    if _is_same_file(path, questions):
        raise BadInputError(f"“{path.name}” is the list of questions.", "Save the table under another name.")


def check_destination(library: Library, path: Path, caches: Iterable[str]) -> None:
    """The table must not replace a file that one of its `caches` was read from."""
    if path.suffix.lower() not in export.SUFFIXES:
        raise BadInputError(f"A table cannot be saved as “{path.name}”.", "Give a name that ends in .xlsx or .csv.")
    if not path.parent.is_dir() or path.is_dir():
        raise DiskError(f"“{path}” is no place for a file.", "Give a file's name in a folder that exists.")
    spans = library.index.spans(list(caches)).values() if path.exists() else ()
    if any(span.has_file and _is_same_file(path, span.path) for own in spans for span in own):
        raise BadInputError(f"“{path.name}” is one of the table’s documents.", "Save the table under another name.")


def export_table(table: StoredTable, rows: Sequence[ShownRow], path: Path) -> None:
    lines = [(each.row.title, [each.views[question.id] for question in table.questions]) for each in rows]
    sheet = export.Sheet(table.questions, list(map(table.title_of, table.questions)), lines)
    data = (export.as_csv if path.suffix.lower() == ".csv" else export.as_xlsx)(sheet)
    try:
        with atomic.replacing(path) as file:
            file.write(data)
    except OSError as error:
        remedy = "The table is kept in the library, and the window can export it to another place."
        raise DiskError(f"“{path.name}” could not be saved: {reason(error)}.", remedy) from error


def _is_same_file(path: Path, other: str) -> bool:
    return path.exists() and os.path.exists(other) and path.samefile(other)
