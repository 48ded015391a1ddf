"""Answers the cells of a table that lack an answer, and saves them as they come."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from preheat import macos
from preheat.answers.assess import Assessor
from preheat.answers.part import PartAnswer, ask_part
from preheat.answers.pending_cells import Due, PendingCells
from preheat.answers.rebuild_offer import rebuild_offer
from preheat.conversation import Ending, ReplyOptions
from preheat.errors import BadInputError, DamagedError, NotFoundError, PreheatError
from preheat.events import CellsSaved, Event, Notice, Stage
from preheat.jobs.request import Request
from preheat.jobs.writing import writing
from preheat.results import Answer
from preheat.runtime.cell_query import cell_query
from preheat.runtime.locks import Resource
from preheat.runtime.runtime import Runtime
from preheat.runtime.submission import Submission
from preheat.sources.passages.find import Passage
from preheat.steps import Steps, Stop, Wait, followed
from preheat.store.library import Library
from preheat.store.reviews import follow_reviews
from preheat.tables.cells import Part, Row, StoredCell
from preheat.tables.findings import Finding
from preheat.tables.questions import Question
from preheat.tables.whole_document import WholeDocument

ONE_BY_ONE = "This model cannot share a cache between questions, so they are answered one by one."


@dataclass
class Filled:
    """`answers` are by the ids of their cache and their question. `seconds` leaves out the loading of models.

    With an `error`, some cells were left as they were for want of their model, or of memory.
    """

    seconds: float = 0
    answers: dict[tuple[str, str], Answer] = field(default_factory=dict)
    error: PreheatError | None = None


@dataclass(frozen=True)
class Fill(Request[Filled]):
    """It waits for documents of the target `cache` that a job of this process is still reading."""

    table: str
    cache: str = ""
    reply_options: ReplyOptions = field(default_factory=ReplyOptions)
    batch: int | None = None
    keeps_answers: bool = False

    def check(self) -> None:
        self.reply_options.sampling.check()
        if self.batch is not None and self.batch < 1:
            raise BadInputError("A batch cannot have fewer than one question.", "Give 1 or more.")

    def run(self, runtime: Runtime) -> Steps[Filled]:
        self.check()
        filling = _Filling(self, runtime, runtime.store.library())
        held = yield from writing(runtime, self.table, "the table", Resource.TABLE)
        with held, macos.stay_awake(), suppress(Stop):
            yield from filling.run()
            if filling.filled.error and not filling.filled.answers:
                raise filling.filled.error
        return filling.filled


class _Filling:
    def __init__(self, request: Fill, runtime: Runtime, library: Library) -> None:
        self.filled = Filled()
        self._request, self._runtime, self._library = request, runtime, library
        self._pending = PendingCells(library, request.table)
        self._done = self._total = 0
        self._has_said_one_by_one = self._has_reasoned = False

    def run(self) -> Steps[None]:
        """Questions and documents may be added meanwhile, so it repeats until nothing is due."""
        follow_reviews(self._library, self._library.tables.get(self._request.table))
        while True:
            parts_read = self._runtime.parts_read
            due = self._pending.look()
            self._total = self._done + sum(len(questions) for own in due.values() for questions in own.values())
            ready = {row: own for row, own in due.items() if any(not part.skip_reason for part in own)}
            for row, own in ready.items():
                yield from self._fill_row(row, own)
            # The last documents may have been read while it looked.
            if not ready and not self._is_anything_read() and self._runtime.parts_read == parts_read:
                return
            if not ready:
                yield Stage("Waiting for documents to be read", self._done, self._total)
                yield Wait("the documents", partial(self._has_news, parts_read))

    def _is_anything_read(self) -> bool:
        return self._runtime.is_shared and self._runtime.locks.is_taken(Resource.COLLECTION, self._request.cache)

    def _has_news(self, parts_read: int) -> bool:
        return self._runtime.parts_read != parts_read or not self._is_anything_read()

    def _fill_row(self, row: Row, due: Due) -> Steps[None]:
        questions = {question for own in due.values() for question in own}
        closest = self._closest(row, questions) if len(row.parts) > 1 or row.joined else {}
        for part, own in due.items():
            if part.skip_reason:
                continue
            started, was_stopped = time.perf_counter(), False
            findings = self._carried_over(row, part, own)
            while own:
                if not findings:
                    findings, was_stopped = yield from self._ask_some(row, part, own)
                self._save(row, findings, closest)
                self.filled.seconds += time.perf_counter() - started
                self._done += len(findings)
                self._pending.note(part, findings)
                own = [q for q in own if q not in findings and not self._pending.is_given_up(part, q)]
                findings, started = {}, time.perf_counter()
                yield CellsSaved()
                if was_stopped:
                    raise Stop

    def _carried_over(self, row: Row, part: Part, questions: Sequence[Question]) -> dict[Question, Finding]:
        """An edit moves the other parts of its file, whose replies still hold."""
        cells = {cell.question: cell.unsettled for cell in self._library.tables.cells_in(self._request.table, row.id)}
        olds = {q: old for q in questions if q.id in cells for old in cells[q.id].findings if old.cache == part.cache}
        if not any(old.basis for old in olds.values()):
            return {}
        try:
            assessor = Assessor(self._library.record(self._library.find(part.cache)))
        except PreheatError:  # Asking it says why.
            return {}
        return {q: new for q, old in olds.items() if (new := assessor.carried_over(old))}

    def _closest(self, row: Row, questions: set[Question]) -> dict[Question, tuple[Passage, ...]]:
        documents = self._library.documents_of([part.cache for part in row.parts])
        if not documents:
            return {}
        whole = WholeDocument(documents)
        return {
            each: (*(whole.closest(each.text) if len(row.parts) > 1 else ()), *whole.closest_in(row.joined, each.text))
            for each in questions
        }

    def _ask_some(
        self, row: Row, part: Part, questions: Sequence[Question]
    ) -> Steps[tuple[dict[Question, Finding], bool]]:
        """It asks one batch, and also returns whether a stop came. A failure of this cache is kept in its cells."""
        queries = {cell_query(question, self._request.reply_options): question for question in questions}
        left = self.filled.seconds / self._done * (self._total - self._done) if self._done else None
        yield (stage := Stage(f"Answering {row.name}", self._done, self._total, seconds_left=left))
        submission = Submission(part.cache, tuple(queries), batch_size=self._request.batch)
        asking = ask_part(self._runtime, submission, row.id, queries)
        try:
            answers = yield from followed(asking, partial(_as_stage, stage), repeats_stop=False)
        except PreheatError as error:
            if isinstance(error, DamagedError) or (isinstance(error, NotFoundError) and not error.fixes):
                return {question: Finding(cache=part.cache, problem=str(error)) for question in questions}, False
            self.filled.error = self.filled.error or error.bare()
            self._pending.give_up(part, questions)
            return {}, False
        self.filled.seconds -= submission.model_seconds
        ended = {queries[query]: each for query, each in answers.items() if not _was_stopped(each)}
        for question, each in ended.items():
            if isinstance(each.outcome, Answer) and self._request.keeps_answers:
                self.filled.answers[part.cache, question.id] = each.outcome
        findings = {question: each.finding for question, each in ended.items()}
        try:
            if ended and not submission.is_stopped:
                yield from self._report_on_model(list(ended.values()), submission.can_share)
        except Stop:  # The findings are saved first.
            return findings, True
        return findings, submission.is_stopped

    def _report_on_model(self, answers: Sequence[PartAnswer], can_share: bool | None) -> Steps[None]:
        """Say once that the model cannot run a batch, and once that a cache thinks without being asked to."""
        record = answers[0].record
        if can_share is not None:
            self._library.measurements.remember_sharing(record.lineage, can_share)
        if can_share is False and not self._has_said_one_by_one:
            self._has_said_one_by_one = True
            yield Notice(ONE_BY_ONE)
        if self._has_reasoned or self._request.reply_options.sampling.wants_thinking:
            return
        if any(isinstance(each.outcome, Answer) and each.outcome.reasoning for each in answers):
            self._has_reasoned = True
            yield from map(Notice, (yield from rebuild_offer(self._runtime, record)))

    def _save(self, row: Row, findings: dict[Question, Finding], closest: dict[Question, tuple[Passage, ...]]) -> None:
        changes = {
            (row.id, q.id): partial(StoredCell.with_finding, finding=finding, row=row, closest=closest.get(q, ()))
            for q, finding in findings.items()
        }
        self._library.tables.change_cells(self._request.table, changes)


def _was_stopped(part: PartAnswer) -> bool:
    return isinstance(part.outcome, Answer) and part.outcome.ending is Ending.STOPPED


def _as_stage(stage: Stage, event: Event) -> Event:
    is_loading = isinstance(event, Stage) and (event.is_calibration or (event.in_bytes and not stage.done))
    return event if isinstance(event, Notice) or is_loading else stage
