"""Generates every reply of one loaded cache: for chats, tables and other programs."""

import time
from collections.abc import Callable, Generator
from contextlib import closing

from preheat.conversation import Query
from preheat.engine import batch, decode
from preheat.engine.state import common_prefix
from preheat.errors import BadInputError, PreheatError
from preheat.results import Answer
from preheat.runtime.batch_size import fits_ragged_batch, lockstep_size
from preheat.runtime.lease import Lease
from preheat.runtime.scoring import find_evidence
from preheat.runtime.sequence import Sequence
from preheat.runtime.submission import Generated, Submission, SubmissionQueue
from preheat.sources.passages.evidence import Evidence
from preheat.steps import reporting
from preheat.store.listing import Cache
from preheat.tables.verdict import Trust

# The generator pauses after each pass of the model.
Passes = Generator[None, None, None]
MOST_LOCKSTEP_SPREAD = 16


class BatchGenerator:
    """It lasts for one lease, so each reply comes from one version of the cache. Submissions are admitted in order.

    A lone sequence decodes with prompt lookup. A group has a batch of its own, in lockstep if its prompts are of like
    length. Other sequences have a ragged batch, which is rebuilt from their suffixes whenever one joins or leaves.
    While `must_drain` is true, it admits nothing more and finishes what it has.
    """

    def __init__(self, leased: Lease, queue: SubmissionQueue, must_drain: Callable[[], bool]) -> None:
        self._leased, self._loaded = leased, leased.loaded
        self._queue, self._must_drain = queue, must_drain
        self._sequences: list[Sequence] = []
        self._outcomes: dict[Submission, dict[Query, Answer | PreheatError]] = {}
        self._evidence: dict[Submission, dict[Query, Evidence]] = {}
        self._is_full = False
        # Submissions that were queued before this lease use its version of the cache.
        for submission in queue.waiting:
            submission.listed = leased.cache
            submission.model_seconds = min(leased.model_seconds, time.perf_counter() - submission.started)

    def run(self) -> Passes:
        yield from self._admit()
        self._deliver()
        while self._queue.admitted:
            sequences = [each for each in self._sequences if not each.submission.is_stopped]
            if len(sequences) == 1:
                yield from self._run_alone(sequences[0])
            elif sequences and self._suits_lockstep(sequences):
                yield from self._run_in_lockstep(sequences)
            elif newcomer := next((each for each in sequences if not each.suffix), None):
                yield from _until(newcomer.prefill_for_batch(), self._is_any_stopped)
            elif sequences:
                yield from self._run_ragged(sequences)
            self._deliver()
            if not self._must_drain():
                yield from self._admit()
                self._deliver()

    def _admit(self) -> Passes:
        while submission := self._next_submission():
            queries = sorted(submission.queries, key=lambda query: len(query.question))
            queries = queries[: submission.batch_size or batch.MOST_ROWS]
            scored_first = [each for each in queries if each.is_given_passages or each.is_only_scored]
            evidence = yield from self._find_evidence(submission, scored_first)
            if submission not in self._queue.waiting:  # Its job has withdrawn it meanwhile.
                continue
            sequences, refusals = self._make_sequences(
                submission, [q for q in queries if not q.is_only_scored], evidence
            )
            demand = len(self._sequences) + len(self._queue.waiting)
            if self._sequences and sequences and not self._has_room_for(sequences[0], demand):
                self._is_full = True
                return
            self._queue.waiting.remove(submission)
            self._queue.admitted.append(submission)
            self._outcomes[submission], self._evidence[submission] = refusals, evidence
            for sequence in sequences[: lockstep_size(self._loaded, sequences, submission.batch_size)]:
                self._sequences.append(sequence)
                sequence.start()

    def _next_submission(self) -> Submission | None:
        """A group waits for the batch to end. What was asked after the cache changed waits for the next lease."""
        if self._is_full or not self._queue.waiting:
            return None
        first = self._queue.waiting[0]
        if self._queue.admitted and any(each.is_group for each in (first, *self._queue.admitted)):
            return None
        return first if first.listed and _version(first.listed) == _version(self._leased.cache) else None

    def _find_evidence(
        self, submission: Submission, queries: list[Query]
    ) -> Generator[None, None, dict[Query, Evidence]]:
        found: dict[Query, Evidence] = {}

        def passes() -> Passes:
            found.update((yield from reporting(find_evidence(self._loaded, queries), submission.report)))

        yield from _until(passes(), lambda: submission not in self._queue.waiting)
        return found

    def _make_sequences(
        self, submission: Submission, queries: list[Query], evidence: dict[Query, Evidence]
    ) -> tuple[list[Sequence], dict[Query, Answer | PreheatError]]:
        """Prompts of like length come together, since the rows of a lockstep batch wait for the longest."""
        sequences, refusals = [], dict[Query, Answer | PreheatError]()
        for query in queries:
            try:
                sequences.append(Sequence(self._loaded, submission, query, evidence.get(query)))
            except PreheatError as error:
                refusals[query] = error.bare()
        return sorted(sequences, key=lambda each: len(each.prompt)), refusals

    def _has_room_for(self, sequence: Sequence, demand: int) -> bool:
        return self._can_be_ragged() and fits_ragged_batch(self._loaded, [*self._sequences, sequence], demand)

    def _suits_lockstep(self, sequences: list[Sequence]) -> bool:
        """In lockstep, a longer prompt is read a token at a time while the shorter ones' replies are generated."""
        if not sequences[0].submission.is_group or any(each.suffix for each in sequences):
            return False
        lengths = [len(each.prompt) for each in sequences]
        return max(lengths) - min(lengths) <= MOST_LOCKSTEP_SPREAD or not self._can_be_ragged()

    def _can_be_ragged(self) -> bool:
        return batch.can_share(self._loaded.handle.model, self._loaded.record.recipe, ragged=True)

    def _is_any_stopped(self) -> bool:
        return any(submission.is_stopped for submission in self._queue.admitted)

    def _must_regroup(self) -> bool:
        """Whether a sequence is to leave, or one may join."""
        return self._is_any_stopped() or bool(
            self._next_submission() and not self._must_drain() and self._can_be_ragged()
        )

    def _run_alone(self, sequence: Sequence) -> Passes:
        try:
            yield from _until(sequence.run_alone(), self._must_regroup)
        except BadInputError as error:  # Its grammar has failed.
            sequence.outcome = error.bare()

    def _run_in_lockstep(self, sequences: list[Sequence]) -> Passes:
        """What the prompts have in common is read once."""
        loaded, first, submission = self._loaded, sequences[0].prompt, sequences[0].submission
        shared = min(min(common_prefix(first, each.prompt), len(each.prompt) - 1) for each in sequences)

        def passes() -> Passes:
            loaded.suffixes.go_to(first[:shared])
            yield from reporting(
                decode.read_shared(loaded.state, first[:shared], loaded.chunk_limit), submission.report
            )
            rows = {each.as_row(shared): each for each in sequences}
            end_tokens = loaded.handle.prompter.marks.end_tokens
            for gained in batch.decode_together(loaded.state, list(rows), end_tokens, loaded.chunk_limit):
                _add_tokens(rows, gained)
                yield

        return _until(passes(), self._is_any_stopped)

    def _run_ragged(self, sequences: list[Sequence]) -> Passes:
        loaded, suffixes = self._loaded, [each.suffix for each in sequences if each.suffix]
        loaded.suffixes.go_to(loaded.state.tokens[: loaded.record.offset])
        branches, rows = loaded.state.join(suffixes), {each.as_row(): each for each in sequences}
        while True:
            _add_tokens(rows, batch.step_together(branches, list(rows), loaded.handle.prompter.marks.end_tokens))
            yield
            if any(each.outcome for each in sequences) or self._must_regroup():
                break
        for number, (sequence, suffix) in enumerate(zip(sequences, suffixes, strict=True)):
            sequence.suffix = loaded.state.split_off(branches, number, suffix)

    def _deliver(self) -> None:
        """Remove the sequences that have ended, and give a result to each submission that has none left."""
        for sequence in self._sequences[:]:
            if sequence.submission.is_stopped and not sequence.outcome:
                sequence.end(was_stopped=True)
            if sequence.outcome:
                self._outcomes[sequence.submission][sequence.query] = sequence.outcome
                if sequence.evidence:
                    self._evidence[sequence.submission][sequence.query] = sequence.evidence
                if sequence.suffix and sequence.query.is_chat:
                    self._loaded.suffixes.keep(sequence.suffix)
                self._sequences.remove(sequence)
                self._is_full = False
        leased, record = self._leased, self._loaded.record
        can_share = self._loaded.handle.model.shares.get((record.recipe.kv_bits, record.recipe.max_kv_size))
        trust = self._loaded.finder.calibration.trust if self._loaded.finder else Trust()
        running = {sequence.submission for sequence in self._sequences}
        for submission in [each for each in self._queue.admitted if each not in running]:
            submission.can_share = can_share
            outcomes, evidence = self._outcomes.pop(submission), self._evidence.pop(submission)
            submission.result = Generated(outcomes, leased.cache, record, evidence, trust)
            self._queue.admitted.remove(submission)


def _until(passes: Passes, should_leave: Callable[[], bool]) -> Passes:
    with closing(passes):
        for _ in passes:
            yield
            if should_leave():
                return


def _add_tokens(rows: dict[batch.Row, Sequence], gained: list[batch.Row]) -> None:
    """Give the sequences the tokens of one pass, and end those whose rows have ended."""
    for row in gained:
        rows[row].add(row.reply[-1])
        row.has_ended |= rows[row].is_complete
    for row, sequence in rows.items():
        if row.error:
            sequence.outcome = row.error
        elif row.has_ended and not sequence.outcome:
            sequence.end()


def _version(cache: Cache) -> object:
    return (cache.path, cache.updated, cache.offset, cache.state, cache.update_paused)
