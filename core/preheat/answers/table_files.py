"""What is done with a table without the model: reading questions, looking at it, and exporting it."""

import os
from dataclasses import dataclass, replace
from pathlib import Path

from preheat.answers.notices import changed_among
from preheat.errors import BadInputError, DiskError, reason
from preheat.events import Notice
from preheat.jobs.request import Request
from preheat.runtime.runtime import Runtime
from preheat.sources.document import Source
from preheat.sources.gather import read_document
from preheat.sources.opening import file_at
from preheat.sources.readers import formats
from preheat.steps import Steps, abandonable
from preheat.store import atomic
from preheat.store.library import Library
from preheat.store.store import Store
from preheat.store.tables import Grid
from preheat.tables import export
from preheat.tables.cells import cell_view
from preheat.tables.question_lists import QuestionList, parse_csv, parse_questions, parse_sheets


@dataclass(frozen=True)
class ReadQuestions(Request[QuestionList]):
    """From an absolute path, in any format that a source may have, or from pasted text."""

    source: str | Source

    uses_model = uses_library = False

    def run(self, runtime: Runtime) -> Steps[QuestionList]:
        if isinstance(self.source, str) and os.path.isdir(self.source) and not self.source.endswith(".rtfd"):
            raise BadInputError(
                f"“{Path(self.source).name}” is a folder.", "Choose a file with a question on each line."
            )
        if isinstance(self.source, Source):
            found = parse_questions(self.source.text)
        else:
            found = yield from abandonable(_questions_in(self.source, runtime.store.home.ocr_cache))
        for notice in found.notices:
            yield Notice(notice)
        return found


def _questions_in(path: str, ocr_cache: Path) -> Steps[QuestionList]:
    (source, *_) = (yield from read_document([path], ocr_cache)).sources()
    if source.text.startswith("## Sheet: ") and source.kind != formats.TEXT.kind:
        return parse_sheets((yield from formats.read(file_at(source.path, source.name, ocr_cache))).sheets)
    if path.lower().endswith((".csv", ".tsv")):
        return parse_csv(source.text)
    return parse_questions(source.text, may_have_a_title=True)


@dataclass(frozen=True)
class ExportTable(Request[Path]):
    table: str
    path: Path

    uses_model = False

    def run(self, runtime: Runtime) -> Steps[Path]:
        yield from ()
        export_table(current_grid(runtime.store, self.table), self.path)
        return self.path


def current_grid(store: Store, id: str) -> Grid:
    """With its rows compared with their files."""

    def look(library: Library) -> Grid:
        rows = library.rows(table := library.tables.get(id))
        parts = {row.id: [part.cache for part in row.parts] for row in rows}
        changed = changed_among(library, parts, store.home.ocr_cache)
        return library.tables.grid(table, tuple(replace(row, has_changed=row.id in changed) for row in rows))

    return store.use(look)


def check_destination(path: Path) -> None:
    if path.suffix.lower() not in export.SUFFIXES:
        raise BadInputError(f"A table cannot be saved as “{path.name}”.", "Give a name that ends in .xlsx or .csv.")
    if not path.parent.is_dir() or path.is_dir():
        raise DiskError(f"“{path}” is no place for a file.", "Give a file's name in a folder that exists.")


def export_table(grid: Grid, path: Path) -> None:
    check_destination(path)
    questions = grid.table.questions
    rows = [(row.name, [cell_view(grid.cell(row.id, q.id), row, q) for q in questions]) for row in grid.rows]
    data = (export.as_csv if path.suffix.lower() == ".csv" else export.as_xlsx)(export.Sheet(questions, rows))
    try:
        with atomic.replacing(path) as file:
            file.write(data)
    except OSError as error:
        remedy = "The table is kept in the library, and the window can export it to another place."
        raise DiskError(f"“{path.name}” could not be saved: {reason(error)}.", remedy) from error
