"""Asks a question in a chat: it gets the answer, and saves the turn."""

import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from preheat import phrases
from preheat.answers.answer import answer, with_notices
from preheat.answers.answered import Answered
from preheat.answers.turn_writer import TurnWriter
from preheat.conversation import Message, Query, ReplyOptions, Role
from preheat.errors import NotFoundError, PreheatError
from preheat.ingest.follow import catch_up
from preheat.jobs.request import Priority, Request
from preheat.results import Answer
from preheat.runtime.runtime import Runtime
from preheat.steps import Steps, Stop
from preheat.store.chats import Chat, Turn, as_messages, title_for
from preheat.store.lookup import with_id
from preheat.store.outbox import OpenChat
from preheat.store.paths import new_id
from preheat.store.store import Store
from preheat.store.target import Target


@dataclass(frozen=True)
class Asked:
    """The answer, and its chat as it now stands. With a `problem`, the turn is waiting in the outbox."""

    answer: Answer
    chat: Chat
    turns: tuple[Turn, ...]
    problem: PreheatError | None = None


@dataclass(frozen=True)
class Ask(Request[Asked]):
    """`cache` refers to any target. Without `chat`, it starts a new chat.

    With `replacing`, it replaces the turn at that position. If it `goes_on`, that turn's reply is continued.
    The targets in `together` are asked too. Without any, they are those of the chat's last turn.
    """

    cache: str
    question: str
    chat: str | None = None
    replacing: int | None = None
    reply_options: ReplyOptions = field(default_factory=ReplyOptions)
    save: bool = True
    goes_on: bool = False
    together: tuple[str, ...] = ()

    priority = Priority.REPLY

    @property
    def serial_key(self) -> str:
        return f"the chat “{self.chat}”" if self.chat else ""

    def run(self, runtime: Runtime) -> Steps[Asked]:
        started, id, problem = time.perf_counter(), self.chat or new_id(), None
        question = Message(Role.USER, phrases.well_formed(self.question))
        Query((question,), self.reply_options).check()
        with ExitStack() as held:
            target = runtime.store.resolve(self.cache)
            chat = self._open(runtime.store, target, id, question.text, held)
            others, gone = self._others(runtime.store, chat)
            history = chat.turns[: self.replacing]
            begun = _reply_at(chat.turns, len(history)) if self.goes_on else None
            query = Query((*as_messages(history), question), self.reply_options, begun=begun)
            if self.save:
                together = (*(each.id for each in target.together_with(others).members[1:]), *gone)
                writer = TurnWriter(runtime.store, chat, Turn(question.text, together=together), self.replacing)
                target, answered, problem = yield from _answer_and_save(
                    runtime, [target, *others], query, writer, started
                )
                chat = writer.chat
            else:
                target = yield from _current(runtime, [target, *others])
                answered = yield from answer(runtime, target, query, started)
        notices = (
            *answered.answer.notices,
            *_deleted_notices(gone),
            *_damage_notices(history),
            *_saving_notices(problem, runtime.store),
        )
        reply = replace(answered.answer, chat=id if self.save and not problem else None, notices=notices)
        answered = yield from with_notices(runtime, target, replace(answered, answer=reply), self.reply_options)
        return Asked(answered.answer, chat.chat, chat.turns, problem)

    def _others(self, store: Store, chat: OpenChat) -> tuple[list[Target], list[str]]:
        """The other targets, and the ids of those that the chat has lost."""
        if self.together:
            return [store.resolve(reference) for reference in self.together], []
        ids, library = next((turn.together for turn in reversed(chat.turns) if not turn.is_lost), ()), store.library()
        caches = library.caches() if ids else []
        collections = library.collections.listed(caches) if ids else []
        found = {id: with_id(id, caches, collections) for id in ids}
        return list(filter(None, found.values())), [id for id, target in found.items() if target is None]

    def _open(self, store: Store, target: Target, id: str, question: str, held: ExitStack) -> OpenChat:
        if self.save:
            held.enter_context(store.outbox.writing(id))
        if self.chat is None:
            return OpenChat(Chat(id, target.id, title_for(question), 0))
        chat = store.outbox.open(store.library(), id)
        if chat is None or chat.chat.cache != target.id:
            raise NotFoundError(f"“{target.name}” has no chat “{self.chat}”.", "Leave the id out to start a new chat.")
        return chat


def _current(runtime: Runtime, targets: list[Target]) -> Steps[Target]:
    if (yield from catch_up(runtime, targets)):
        targets = [runtime.store.resolve(each.id) for each in targets]
    return targets[0].together_with(targets[1:])


def _answer_and_save(
    runtime: Runtime, targets: list[Target], query: Query, writer: TurnWriter, started: float
) -> Steps[tuple[Target, Answered, PreheatError | None]]:
    writer.note_question()
    try:
        target = yield from _current(runtime, targets)
        answered = yield from answer(runtime, target, query, started, writer.note_reply)
    except (Exception, Stop):
        writer.give_up()
        raise
    try:
        writer.save(answered)
    except PreheatError as error:
        return target, answered, error.bare()
    return target, answered, None


def _deleted_notices(ids: Sequence[str]) -> list[str]:
    return [f"Not asked: {len(ids):,} of this chat's other caches and collections, since deleted."] if ids else []


def _damage_notices(history: tuple[Turn, ...]) -> list[str]:
    lost = sum(turn.is_lost for turn in history)
    return (
        [f"This chat is damaged on disk, so the model was not shown {phrases.count(lost, 'turn')} of it."]
        if lost
        else []
    )


def _saving_notices(problem: PreheatError | None, store: Store) -> list[str]:
    if problem is None:
        return []
    is_kept = not (store.outbox.would_be_lost or isinstance(problem, NotFoundError))
    fate = "It is kept aside, and joins its chat once the library can be written." if is_kept else problem.remedy
    return [f"The reply could not be saved. {problem.cause} {fate}".rstrip()]


def _reply_at(turns: Sequence[Turn], position: int) -> Message | None:
    messages = as_messages(turns[position : position + 1])
    return messages[-1] if messages else None
