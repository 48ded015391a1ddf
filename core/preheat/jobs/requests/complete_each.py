"""Answers many questions of one cache, over one copy of it. It stores nothing."""

import time
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from preheat import phrases
from preheat.conversation import Message, Role
from preheat.errors import BadInputError, ContextFullError, PreheatError
from preheat.events import Stage
from preheat.jobs.request import EngineRequest
from preheat.jobs.requests.complete import Complete, Manner, sampling_for, with_evidence
from preheat.jobs.results import Answer
from preheat.steps import Steps, Stop, call_aside
from preheat.store.record import Record

if TYPE_CHECKING:
    from preheat.jobs.bench.bench import Bench
    from preheat.jobs.bench.memory import LiveCache
    from preheat.jobs.bench.reply import Reply

# By the position of the question. One that a stop came before is missing.
Outcomes = dict[int, Answer | PreheatError]


@dataclass(frozen=True)
class CompleteEach(EngineRequest[Outcomes]):
    """Each question is a conversation of its own. `batch` fixes how many are answered at a time."""

    cache: str
    questions: tuple[str, ...]
    manner: Manner = field(default_factory=Manner)
    batch: int | None = None

    def run(self, bench: "Bench") -> Steps[Outcomes]:
        self.manner.sampling.check()
        if self.batch is not None and self.batch < 1:
            raise BadInputError("A batch cannot have fewer than one question.", "Give 1 or more.")
        cache = yield from call_aside(lambda: bench.store.find(self.cache))
        outcomes: Outcomes = {}
        with suppress(Stop):
            while len(outcomes) < len(self.questions):
                yield Stage(f"Answering from {cache.name}", len(outcomes), len(self.questions))
                done, record, was_stopped = yield from self._answer_some(bench, cache.id, outcomes)
                for number, answer in done.items():
                    outcomes[number] = yield from with_evidence(answer, cache.id, record, self.questions[number])
                if was_stopped:
                    break
        return dict(sorted(outcomes.items()))

    def _answer_some(
        self, bench: "Bench", id: str, outcomes: Outcomes
    ) -> Steps[tuple[dict[int, Answer], Record, bool]]:
        """The lease is given up after each batch, so that a chat with the same cache gets its turn.

        Returns the whole answers, their record, and whether a stop came. Nothing holds the cache's memory after that.
        """
        from preheat.jobs.bench.batch import batch_size, generate_together
        from preheat.jobs.bench.lease import lease

        was_stopped = False
        with (yield from lease(bench, id)) as leased:
            live, record, replies = leased.live, leased.live.record, self._next_replies(leased.live, outcomes)
            size = batch_size(live, list(replies.values()), self.batch) if replies else 0
            chosen = list(replies.values())[:size]
            try:
                if size > 1:
                    yield from generate_together(live, chosen)
                elif chosen:
                    yield from chosen[0].generate(lambda: None, can_be_cut=False)
            except Stop:
                was_stopped = True
            done = {number: reply.answer() for number, reply in replies.items() if reply.is_closed}
            return done, record, was_stopped

    def _next_replies(self, live: "LiveCache", outcomes: Outcomes) -> dict[int, "Reply"]:
        """Questions of like length come together, since the rows of a batch wait for the longest."""
        from preheat.engine.together import MOST_ROWS
        from preheat.jobs.bench.reply import Reply

        waiting = sorted(
            set(range(len(self.questions))) - outcomes.keys(), key=lambda at: (len(self.questions[at]), at)
        )
        replies, sampling = {}, sampling_for(self.manner, live)
        for number in waiting[: self.batch or MOST_ROWS]:
            messages = (Message(Role.USER, phrases.well_formed(self.questions[number])),)
            try:
                Complete(self.cache, messages).check()
                replies[number] = Reply(
                    live, messages, sampling, lookup=self.manner.lookup, started=time.perf_counter()
                )
            except (BadInputError, ContextFullError) as error:
                outcomes[number] = error.bare()
        return replies
