"""Makes a table, fills it and returns its cells, for Python and the command line."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from preheat import phrases
from preheat.answers.fill import Fill, Filled
from preheat.answers.table_files import check_destination, current_rows, export_table
from preheat.conversation import ReplyOptions
from preheat.errors import BadInputError
from preheat.events import Notice
from preheat.ingest.follow import catch_up
from preheat.jobs.request import Request
from preheat.results import Cell, Table
from preheat.runtime.runtime import Runtime
from preheat.sources.amendments import suggested_joins
from preheat.steps import Steps, Stop
from preheat.store.library import Library
from preheat.store.tables import check_size
from preheat.tables.questions import Question
from preheat.tables.shown import ShownRow
from preheat.tables.views import CellState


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
        table, rows = current_rows(runtime.store, id)
        cells = [_cell(row, question, filled) for row in rows for question in self.questions]
        if output := self.output:
            export_table(table, rows, output)
        with suppress(Stop):
            yield from map(
                Notice, [*_cautions(cells), *_amendments(rows), *([str(filled.error)] if filled.error else [])]
            )
        return Table(id, filled.seconds, tuple(cells))

    def _create(self, library: Library) -> str:
        targets = [library.resolve(reference) for reference in self.targets]
        if self.output:
            check_destination(library, self.output, (cache.id for target in targets for cache in target.caches))
        rows = sum(len(target.documents) for target in targets)
        if not rows:
            raise BadInputError("There is no document to ask.", "Name a cache, or a collection that has documents.")
        check_size(rows, len(self.questions))
        return library.tables.create(list(dict.fromkeys(target.id for target in targets)), self.questions).id


def _cell(shown_row: ShownRow, question: Question, filled: Filled) -> Cell:
    row, shown = shown_row.row, shown_row.views[question.id]
    answers = filter(None, (filled.answers.get((part.cache, question.id)) for part in row.parts))
    value = shown.value.plain if shown.value else None
    return Cell(row.name, question.text, shown.text, value, shown.state, shown.notes, shown.passages, tuple(answers))


def _cautions(cells: list[Cell]) -> list[str]:
    """Each cause once, with the documents that it concerns."""
    names: dict[str, dict[str, None]] = {}
    for cell in cells:
        if cell.state not in (CellState.ANSWERED, CellState.DOUBTFUL, CellState.NOTE):
            names.setdefault(cell.notes[0], {})[cell.document] = None
    return [f"{phrases.listing(list(documents))}: {note}" for note, documents in names.items()]


def _amendments(rows: list[ShownRow]) -> list[str]:
    names = {each.row.id: each.row.name for each in rows if each.row.parts}
    return [
        f"“{names[other]}” seems to amend “{names[id]}”, whose row does not take it into account. "
        f"To read them together, use: update {id} --join {other}"
        for id, others in suggested_joins(names).items()
        for other in others
    ]
