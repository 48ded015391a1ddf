"""Answers another program's conversation, from a target that is not private. It stores nothing."""

import time
from dataclasses import dataclass, field, replace
from functools import partial

from preheat.answers.answer import answer, check_suits, only_part, with_notices
from preheat.answers.answered import Answered
from preheat.answers.preflight import preflight
from preheat.conversation import ANY_OBJECT, Approach, Constraint, Message, Query, ReplyOptions, Role, Sampling
from preheat.events import Accepted
from preheat.ingest.follow import catch_up
from preheat.jobs.request import Priority, Request
from preheat.runtime.runtime import Runtime
from preheat.steps import Steps, abandonable
from preheat.store.public import find_public

# Longer messages get a preflight, since the generator would hold up other replies while it tokenized them.
_SHORT_CHARACTERS = 20_000


@dataclass(frozen=True)
class AskPublic(Request[Answered]):
    """It reports `Accepted` when the target is found, and again after a preflight."""

    target: str
    messages: tuple[Message, ...]
    sampling: Sampling = field(default_factory=Sampling)
    constraint: Constraint | None = None
    together: tuple[str, ...] = ()
    approach: Approach | None = None
    asks_all: bool = False

    priority = Priority.REPLY

    def run(self, runtime: Runtime) -> Steps[Answered]:
        from preheat.engine import grammar

        started, store = time.perf_counter(), runtime.store
        Query(self.messages, ReplyOptions(self.sampling)).check()
        target = find_public(store.library(), self.target, *self.together)
        options = ReplyOptions(
            self.sampling, store.home.settings().lookup, approach=self.approach, asks_all=self.asks_all
        )
        query = Query(self._messages(), options, self.constraint, is_strict=True)
        yield Accepted(target.name, is_sure=False)
        if (yield from catch_up(runtime, target.members or [target])):
            target = find_public(store.library(), self.target, *self.together)
        check_suits(target, query)
        if self.constraint:
            yield from abandonable(partial(grammar.check, self.constraint))
        is_long = sum(len(message.text) for message in self.messages) > _SHORT_CHARACTERS
        if is_long or self.constraint or not ((part := only_part(target)) and runtime.memory.is_idle(part.id)):
            yield Accepted(target.name, is_sure=(yield from preflight(runtime, target, query)))
        answered = yield from answer(runtime, target, query, started)
        # The only notice of a public target says that some of its documents are private.
        answered = replace(answered, unread=(*answered.unread, *target.notices))
        return (yield from with_notices(runtime, target, answered, query.options))

    def _messages(self) -> tuple[Message, ...]:
        """The grammar enforces a schema's shape, but only the schema's own words say what the fields mean."""
        if self.constraint is None:
            return self.messages
        which = "" if self.constraint == ANY_OBJECT else f" that follows this schema: {self.constraint.schema}"
        return (*self.messages, Message(Role.SYSTEM, f"Reply in JSON{which or '.'}"))
