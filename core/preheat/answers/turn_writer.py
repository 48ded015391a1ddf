"""Keeps one turn in the outbox as it grows, and saves it at its end."""

import time
from contextlib import suppress
from dataclasses import replace

from preheat.answers.answered import Answered, Basis
from preheat.errors import DiskError, NotFoundError, PreheatError
from preheat.runtime.submission import ReplySoFar
from preheat.store.chats import Chat, Revision, Turn
from preheat.store.outbox import OpenChat
from preheat.store.paths import new_id
from preheat.store.store import Store

_NOTE_SECONDS = 0.25


class TurnWriter:
    """`chat` is the chat as it stands, saved or not. The `note` methods never wait; the others may."""

    def __init__(self, store: Store, chat: OpenChat, question: Turn, replacing: int | None) -> None:
        self.chat = chat
        self._store, self._open = store, chat
        self._root = store.library().paths.root
        self._position = len(chat.turns[:replacing])
        self._turn = question
        # A reply can repeat what the model was shown of earlier replies.
        self._earlier_sources = {id for turn in chat.turns[:replacing] for id in turn.repeated_caches}
        self._now = time.time()
        self._reply: ReplySoFar | None = None
        self._basis: Basis | None = None
        self._noted_at = 0.0
        # An edit of an earlier question drops the turns after it, so the chat as it was is kept beside it.
        copy = Chat(new_id(), chat.chat.cache, f"Before edit: {chat.chat.title}", self._now - 0.001)
        self._copy = Revision(copy, 0, chat.turns) if chat.turns[self._position + 1 :] else None

    @property
    def _is_new(self) -> bool:
        return self._position == len(self._open.turns)

    def note_question(self) -> None:
        if self._is_new:
            self._store.outbox.note(self._revision(self._turn))

    def note_reply(self, reply: ReplySoFar, basis: Basis) -> None:
        is_first, self._reply = self._reply is None, reply
        if basis is not self._basis:
            self._basis, sources = basis, self._sources(basis)
            self._turn = replace(self._turn, document=basis.digest, cached_tokens=basis.tokens, sources=sources)
        if is_first and self._copy:
            self._store.outbox.note(self._copy)
        if is_first or (time.monotonic() - self._noted_at > _NOTE_SECONDS and not self._store.outbox.is_noting):
            self._noted_at = time.monotonic()
            self._store.outbox.note(self._revision(self._so_far(reply)))

    def give_up(self) -> None:
        """After a failure, a new turn keeps what there was of its reply. An old one stays as it is."""
        if self._reply and self._is_new:
            with suppress(PreheatError):
                self._deliver(self._revision(self._so_far(self._reply)))
        else:
            self._withdraw()

    def save(self, answered: Answered) -> None:
        answer, basis = answered.answer, answered.basis
        turn = replace(
            self._turn,
            reply=answer.reply,
            reasoning=answer.reasoning,
            ending=answer.ending,
            document=basis.digest,
            quotes=answer.quotes,
            passages=answer.passages if basis.has_text else None,
            cached_tokens=basis.tokens,
            reused_tokens=answer.reused_tokens,
            new_tokens=answer.new_tokens,
            reply_tokens=answer.reply_tokens,
            first_token_seconds=answer.first_token_seconds,
            tokens_per_second=answer.tokens_per_second,
            notices=answer.notices,
            parts=answered.parts,
            unsupported=answer.unsupported,
            seems_silent=answer.seems_silent,
            marks=answer.marks,
            consulted=answer.consulted,
            sources=() if answer.consulted and answered.parts else self._sources(basis),
        )
        if self._is_new or turn.has_begun:
            revision = self._revision(turn)
            self.chat = replace(
                self._open, chat=revision.chat, turns=self._open.turns[: revision.position] + revision.turns
            )
            self._deliver(*filter(None, [self._copy, revision]))
        else:
            self._withdraw()

    def _sources(self, basis: Basis) -> tuple[str, ...]:
        return tuple(sorted(self._earlier_sources.union(basis.sources)))

    def _so_far(self, reply: ReplySoFar) -> Turn:
        return replace(
            self._turn, reply=reply.text(), reasoning=reply.text(is_reasoning=True), reply_tokens=reply.token_count
        )

    def _revision(self, turn: Turn) -> Revision:
        if not self._is_new:
            turn = turn.replacing(self._open.turns[self._position])
        return self._open.revised(self._position, turn, self._now)

    def _deliver(self, *revisions: Revision) -> None:
        for number, revision in enumerate(revisions):
            try:
                self._store.save(revision)
            except NotFoundError:
                if self._store.library().paths.root == self._root:
                    self._withdraw()
                    raise
                for unsaved in revisions[number:]:
                    self._store.outbox.hold(unsaved)
                raise DiskError("Another library was opened during the reply.", "Open the first one again.") from None
            except PreheatError:
                for later in revisions[number + 1 :]:
                    self._store.outbox.hold(later)
                raise

    def _withdraw(self) -> None:
        self._store.outbox.withdraw(self._open.chat.id)
        if self._copy:
            self._store.outbox.withdraw(self._copy.chat.id)
