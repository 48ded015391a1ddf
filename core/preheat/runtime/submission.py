"""What a job hands to a cache's `BatchGenerator`, and what it gets back. Nothing here holds an array."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from preheat.conversation import Query
from preheat.errors import PreheatError
from preheat.events import Event, ReplyText
from preheat.results import Answer
from preheat.sources.passages.evidence import Evidence
from preheat.store.listing import Cache
from preheat.store.record import Record
from preheat.tables.verdict import Trust

# Before a cache's id, this names a context that has the cache's model and instructions, but none of its text.
FRESH = "fresh/"


@dataclass
class ReplySoFar:
    token_count: int = 0
    pieces: list[ReplyText] = field(default_factory=list)

    def text(self, *, is_reasoning: bool = False) -> str:
        return "".join(piece.text for piece in self.pieces if piece.is_reasoning == is_reasoning)


@dataclass(frozen=True)
class Generated:
    """`outcomes` lacks the queries that did not fit into the batch, or that a stop came before.

    The answers have no passages yet. `evidence` has the queries for which some was sought.
    """

    outcomes: dict[Query, Answer | PreheatError]
    cache: Cache
    record: Record
    evidence: dict[Query, Evidence]
    trust: Trust


@dataclass(eq=False)
class Submission:
    """One query, which may join a running batch, or a group, which gets a batch of its own.

    `listed` is the cache as the job found it. Without it, the submission waits for the cache to be leased anew.
    A group's batch has `batch_size` rows, or else the fastest number. `on_token` must not block.
    """

    cache: str
    queries: tuple[Query, ...]
    listed: Cache | None = None
    batch_size: int | None = None
    on_token: Callable[[ReplySoFar, Record], object] = lambda reply, record: None
    started: float = field(default_factory=time.perf_counter)
    # The events that the job has yet to pass on.
    events: list[Event] = field(default_factory=list)
    is_stopped: bool = False
    # How much of its wait went into loading the model, which does not count as time to the first token.
    model_seconds: float = 0
    # Whether the model can run a batch on this cache. It is None until that has been tried.
    can_share: bool | None = None
    result: Generated | PreheatError | None = None
    queue: "SubmissionQueue | None" = None

    @property
    def is_waiting(self) -> bool:
        return self.queue is not None and self in self.queue.waiting

    @property
    def is_group(self) -> bool:
        return len(self.queries) > 1

    def report(self, event: Event) -> None:
        """Waiting pieces of text are joined, so that the job never falls behind the generator."""
        last = self.events[-1] if self.events else None
        if isinstance(event, ReplyText) and isinstance(last, ReplyText) and last.is_reasoning == event.is_reasoning:
            self.events[-1] = replace(last, text=last.text + event.text)
        else:
            self.events.append(event)


@dataclass(eq=False)
class SubmissionQueue:
    """The submissions of one cache. `job` is the job that runs the cache's generator."""

    job: Any = None
    waiting: list[Submission] = field(default_factory=list)
    admitted: list[Submission] = field(default_factory=list)
