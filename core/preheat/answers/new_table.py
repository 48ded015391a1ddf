"""Makes a table, fills it and returns its cells, for Python and the command line."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from preheat import phrases
from preheat.answers.fill import Fill, Filled
from preheat.answers.table_files import check_destination, current_grid, export_table
from preheat.conversation import ReplyOptions
from preheat.errors import BadInputError
from preheat.events import Notice
from preheat.ingest.follow import catch_up
from preheat.jobs.request import Request
from preheat.results import Cell, Table
from preheat.runtime.runtime import Runtime
from preheat.steps import Steps, Stop
from preheat.store.library import Library
from preheat.store.tables import Grid, check_size
from preheat.tables.cells import CellState, Row, cell_view
from preheat.tables.questions import Question


@dataclass(frozen=True)
class NewTable(Request[Table]):
    """After a stop it has the cells so far, and is exported all the same."""

    targets: tuple[str, ...]
    questions: tuple[Question, ...]
    reply_options: ReplyOptions = field(default_factory=ReplyOptions)
    batch: int | None = None
    output: Path | None = None

    def run(self, runtime: Runtime) -> Steps[Table]:
        Fill("", reply_options=self.reply_options, batch=self.batch).check()
        id = self._create(runtime.store.library())
        filled = Filled()
        with suppress(Stop):
            yield from catch_up(runtime, map(runtime.store.resolve, self.targets))
            filled = yield from Fill(id, reply_options=self.reply_options, batch=self.batch, keeps_answers=True).run(
                runtime
            )
        grid = current_grid(runtime.store, id)
        cells = [_cell(grid, row, q, filled) for row in grid.rows for q in self.questions]
        if output := self.output:
            export_table(grid, output)
        with suppress(Stop):
            yield from map(Notice, [*_cautions(cells), *([str(filled.error)] if filled.error else [])])
        return Table(id, filled.seconds, tuple(cells))

    def _create(self, library: Library) -> str:
        if self.output:
            check_destination(self.output)
        targets = [library.resolve(reference) for reference in self.targets]
        rows = sum(len(target.documents) for target in targets)
        if not rows:
            raise BadInputError("There is no document to ask.", "Name a cache, or a collection that has documents.")
        check_size(rows, len(self.questions))
        return library.tables.create(list(dict.fromkeys(target.id for target in targets)), self.questions).id


def _cell(grid: Grid, row: Row, question: Question, filled: Filled) -> Cell:
    shown = cell_view(grid.cell(row.id, question.id), row, question)
    answers = filter(None, (filled.answers.get((part.cache, question.id)) for part in row.parts))
    value = shown.value.plain if shown.value else None
    return Cell(row.name, question.text, shown.text, value, shown.state, shown.notes, shown.passages, tuple(answers))


def _cautions(cells: list[Cell]) -> list[str]:
    """Each cause once, with the documents that it concerns."""
    names: dict[str, dict[str, None]] = {}
    for cell in cells:
        if cell.state not in (CellState.ANSWERED, CellState.DOUBTFUL):
            names.setdefault(cell.notes[0], {})[cell.document] = None
    return [f"{phrases.listing(list(documents))}: {note}" for note, documents in names.items()]
