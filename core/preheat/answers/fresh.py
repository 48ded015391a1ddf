"""Generates in a fresh context: with a cache's model and instructions, but with none of its text."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from preheat.answers.answered import Basis, OnReply
from preheat.answers.marks import without_marks
from preheat.answers.tally import Tally
from preheat.conversation import Message, Query, Role
from preheat.errors import ContextFullError, PreheatError
from preheat.results import Answer
from preheat.runtime.runtime import Runtime
from preheat.runtime.submission import FRESH, Submission
from preheat.steps import Steps, abandonable
from preheat.store.listing import Cache
from preheat.store.record import Record

if TYPE_CHECKING:
    from preheat.runtime.model_handle import ModelHandle

_LEAST_REPLY_TOKENS = 128


@dataclass(frozen=True)
class FreshContext:
    """`like` is the cache that lends its model. `record` describes the context, whose document is one sentence."""

    runtime: Runtime
    like: Cache
    handle: "ModelHandle"
    record: Record

    @classmethod
    def open(cls, runtime: Runtime, tally: Tally) -> Steps["FreshContext"]:
        """For the first part whose model is at hand. If there is none, the first one's error is raised."""
        from preheat.runtime.prompt import fresh_record

        errors, library = dict[str, PreheatError](), runtime.store.library()
        for cache in (each for each in tally.parts if each.model not in errors):
            try:
                handle = yield from runtime.models.of(record := library.record(cache))
                yield from handle.open_tokenizer()
                return cls(runtime, cache, handle, fresh_record(handle, record))
            except PreheatError as error:
                errors[cache.id if error.subject == cache.id else cache.model] = error.bare()
        raise next(iter(errors.values()), None) or tally.nothing_asked()

    def room_for_reply(self, query: Query) -> Steps[int]:
        """A query that fills the context is refused."""
        from preheat.runtime.prompt import make_prompt, room_for_reply

        handle, record = self.handle, self.record
        return abandonable(lambda: room_for_reply(handle, record, make_prompt(handle, record, query), query))

    def has_room(self, query: Query) -> Steps[bool]:
        try:
            room = yield from self.room_for_reply(query)
        except ContextFullError:
            return False
        return room >= min(_LEAST_REPLY_TOKENS, query.options.sampling.max_tokens or _LEAST_REPLY_TOKENS)

    def generate(self, query: Query, started: float, basis: Basis, on_reply: OnReply) -> Steps[Answer]:
        from preheat.answers.generate import generate

        query = replace(query, is_chat=False)
        submission = Submission(
            FRESH + self.like.id, (query,), self.like, on_token=lambda reply, _: on_reply(reply, basis), started=started
        )
        outcome = (yield from generate(self.runtime, submission)).outcomes[query]
        if isinstance(outcome, PreheatError):
            raise outcome
        return outcome


def with_material(query: Query, material: str) -> Query:
    """Put text before the last question. Earlier replies lose their marks, which numbered other passages."""
    last = query.question_position
    messages = [
        Message(each.role, without_marks(each.text)) if each.role is Role.ASSISTANT else each for each in query.messages
    ]
    messages[last] = Message(Role.USER, material + messages[last].text)
    return replace(query, messages=tuple(messages), about=query.question)
