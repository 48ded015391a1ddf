"""Chats and their turns, kept in the catalogue."""

import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from operator import attrgetter

import msgspec

from preheat import phrases
from preheat.attribution import Consulted, Mark
from preheat.conversation import Ending, Message, Role
from preheat.errors import PreheatError
from preheat.sources.passages.find import Passage
from preheat.sources.passages.quotes import Quote
from preheat.store.catalogue import backup
from preheat.store.catalogue.database import Catalogue
from preheat.store.catalogue.schema import seal_of
from preheat.store.deletions import Deletion, DeletionKind, Deletions, is_not_deleted
from preheat.store.edits import checked_name

SOURCES_CHANGED = "The cache’s text changed here. The replies above may be out of date; a new chat leaves them out."
LOST_TURN = "A question and its reply were damaged on disk here, and are left out."
_STARRED = b'"is_starred":true'
_SELECT = f"SELECT * FROM chats WHERE {is_not_deleted('chats')} AND"


@dataclass(frozen=True)
class Turn:
    """A question and its reply. `document` is the digest of the text that had been read at the time.

    `earlier` holds the versions that a regeneration or an edit has replaced, the oldest first. `passages` is None if
    none were looked for. In a chat with a collection, `parts` has what each cache itself replied, by its id.

    A reply that mixes several caches has their ids in `sources`, with those behind the earlier replies that it saw.
    `together` has the ids of the targets that were asked beside the chat's own.
    """

    question: str
    reply: str = ""
    reasoning: str = ""
    ending: Ending = Ending.STOPPED
    document: str = ""
    quotes: tuple[Quote, ...] = ()
    cached_tokens: int = 0
    reused_tokens: int = 0
    new_tokens: int = 0
    reply_tokens: int = 0
    first_token_seconds: float = 0.0
    tokens_per_second: float = 0.0
    notices: tuple[str, ...] = ()
    earlier: tuple["Turn", ...] = ()
    is_lost: bool = False
    passages: tuple[Passage, ...] | None = None
    parts: tuple[tuple[str, str], ...] = ()
    unsupported: tuple[str, ...] = ()
    seems_silent: bool = False
    marks: tuple[Mark, ...] = ()
    consulted: Consulted | None = None
    sources: tuple[str, ...] = ()
    together: tuple[str, ...] = ()
    is_starred: bool = False

    @property
    def caches(self) -> set[str]:
        """The caches that the reply came from, as far as it records them. Some may have been erased."""
        return {*self.sources, *(part for part, _ in self.parts)}

    @property
    def repeated_caches(self) -> set[str]:
        """The caches whose text the reply may still hold."""
        return {*self.sources, *(part for part, reply in self.parts if reply)}

    @property
    def warns_of_silence(self) -> bool:
        """Preheat's own reply that nothing was found has no tokens, and needs no warning above it."""
        return self.seems_silent and not (self.consulted and not self.reply_tokens)

    @property
    def has_begun(self) -> bool:
        """Whether the reply started. A regeneration that was stopped before its first word keeps the old reply."""
        return bool(self.reply_tokens) or self.ending is Ending.FINISHED

    @property
    def was_cut_short(self) -> bool:
        """Whether Stop or the length limit ended the reply, so that it can be continued."""
        return self.ending in (Ending.STOPPED, Ending.LENGTH) and bool(self.reply.strip() or self.reasoning.strip())

    @property
    def versions(self) -> tuple["Turn", ...]:
        return (*self.earlier, replace(self, earlier=()))

    def replacing(self, old: "Turn") -> "Turn":
        return replace(self, earlier=tuple(turn for turn in old.versions if turn.reply or turn.reasoning))

    def with_star(self, version: "Turn", is_starred: bool) -> "Turn":
        """The version is found by its content, since it may have become an earlier one, or be in another turn."""
        own = replace(self, earlier=tuple(each.with_star(version, is_starred) for each in self.earlier))
        traits = attrgetter("question", "reply", "first_token_seconds")
        return replace(own, is_starred=is_starred) if traits(own) == traits(version) else own

    def with_version(self, number: int) -> "Turn":
        """Make one of the versions the current one, from which the chat continues."""
        versions = list(self.versions)
        return replace(versions.pop(number), earlier=tuple(versions))

    @property
    def chat_tokens(self) -> int:
        """The tokens of the whole chat up to this turn, without the document."""
        return self.reused_tokens + self.new_tokens + self.reply_tokens - self.cached_tokens


@dataclass(frozen=True)
class Chat:
    id: str
    cache: str
    title: str
    updated: float


@dataclass(frozen=True)
class Revision:
    """`turns` replace every turn from `position` on, in a chat that was last `updated` at `base`."""

    chat: Chat
    position: int
    turns: tuple[Turn, ...]
    base: float | None = None


@dataclass(frozen=True)
class StarredReply:
    chat: Chat
    position: int
    turn: Turn


class Chats:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def of(self, cache: str) -> list[Chat]:
        """A cache's chats, the latest first."""
        rows = self._catalogue.query(f"{_SELECT} cache = ? ORDER BY updated DESC", cache)
        return [Chat(*row) for row in rows]

    def get(self, chat: str) -> Chat | None:
        rows = self._catalogue.query(f"{_SELECT} id = ?", phrases.well_formed(chat))
        return Chat(*rows[0]) if rows else None

    def among(self, ids: Sequence[str]) -> list[Chat]:
        sql = f"{_SELECT} id IN (SELECT value FROM json_each(?)) ORDER BY updated"
        return [Chat(*row) for row in self._catalogue.query(sql, msgspec.json.encode(ids).decode())]

    def turns(self, chat: str) -> list[Turn]:
        """A turn that is damaged in both the catalogue and the backup keeps its place, marked `is_lost`."""
        rows = self._catalogue.query("SELECT position, turn, seal FROM turns WHERE chat = ? ORDER BY position", chat)
        return [
            _decoded(turn if seal == seal_of(turn) else self._repaired(chat, at, turn, seal)) for at, turn, seal in rows
        ]

    def save(self, revision: Revision) -> None:
        self._catalogue.write(lambda database: self.save_into(database, revision))

    @staticmethod
    def save_into(database: sqlite3.Connection, revision: Revision) -> None:
        """Save it within the caller's transaction."""
        chat, blobs = revision.chat, map(msgspec.json.encode, revision.turns)
        rows = [(chat.id, number, blob, seal_of(blob)) for number, blob in enumerate(blobs, revision.position)]
        database.execute(
            "INSERT INTO chats VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET updated = excluded.updated",
            (chat.id, chat.cache, chat.title, chat.updated),
        )
        database.execute("DELETE FROM turns WHERE chat = ? AND position >= ?", (chat.id, revision.position))
        database.executemany("INSERT INTO turns VALUES (?, ?, ?, ?)", rows)
        database.execute(
            "INSERT INTO edits (id, last_used) VALUES (:id, :now) ON CONFLICT DO UPDATE SET last_used = :now",
            {"id": chat.cache, "now": time.time()},
        )

    def rename(self, chat: str, title: str) -> None:
        self._catalogue.execute("UPDATE chats SET title = ? WHERE id = ?", checked_name(title), chat)

    def first_lines(self, cache: str) -> dict[str, str]:
        """The start of each chat's first reply, by the chat's id."""
        sql = "SELECT chat, turn FROM turns JOIN chats ON chat = id WHERE cache = ? AND position = 0"
        return {chat: phrases.one_line(_decoded(turn).reply) for chat, turn in self._catalogue.query(sql, cache)}

    def delete(self, chat: Chat) -> None:
        Deletions(self._catalogue).put(Deletion(chat.id, DeletionKind.CHAT, chat.title, time.time(), chat.cache))
        self._log_change(chat.id)

    def restore(self, chat: str) -> None:
        Deletions(self._catalogue).forget(chat)
        self._log_change(chat)

    def with_several_caches(self) -> list[Chat]:
        """The chats with collections, with their documents and with several targets, including the deleted ones."""
        sql = """SELECT * FROM chats WHERE EXISTS (SELECT 1 FROM items WHERE items.id = chats.cache)
            OR EXISTS (SELECT 1 FROM turns WHERE chat = chats.id AND instr(turn, ?))"""
        return [Chat(*row) for row in self._catalogue.query(sql, b'"together":["')]

    def set_starred(self, chat: str, turn: Turn, is_starred: bool) -> None:
        self.rewrite(chat, lambda own: own.with_star(turn, is_starred))

    def starred(self) -> list[StarredReply]:
        """Those of the latest chats first."""
        has_star = "EXISTS (SELECT 1 FROM turns WHERE chat = chats.id AND instr(turn, ?))"
        chats = (Chat(*row) for row in self._catalogue.query(f"{_SELECT} {has_star} ORDER BY updated DESC", _STARRED))
        return [
            StarredReply(chat, position, version)
            for chat in chats
            for position, turn in enumerate(self.turns(chat.id))
            for version in turn.versions
            if version.is_starred
        ]

    def rewrite(self, chat: str, change: Callable[[Turn], Turn]) -> None:
        """Change the turns in place. A turn that is added meanwhile is not lost."""

        def work(database: sqlite3.Connection) -> None:
            database.execute("BEGIN IMMEDIATE")
            for position, old in database.execute("SELECT position, turn FROM turns WHERE chat = ?", [chat]).fetchall():
                if (new := change(turn := _decoded(old))) != turn:
                    sql = "UPDATE turns SET turn = :turn, seal = seal_of(:turn) WHERE chat = :chat AND position = :at"
                    database.execute(sql, {"turn": msgspec.json.encode(new), "chat": chat, "at": position})
            database.execute("UPDATE chats SET title = title WHERE id = ?", [chat])

        if any(change(turn) != turn for turn in self.turns(chat)):
            self._catalogue.write(work)

    def _log_change(self, chat: str) -> None:
        """Put the chat in the change log, so that the search index updates it."""
        self._catalogue.execute("UPDATE chats SET title = title WHERE id = ?", chat)

    def _repaired(self, chat: str, position: int, turn: object, seal: object) -> bytes:
        sound = backup.sound_turn(self._catalogue.backup_path, chat, position, turn, seal)
        if sound:
            sql = "UPDATE turns SET turn = ?, seal = ? WHERE chat = ? AND position = ? AND seal IS ?"
            with suppress(PreheatError):
                self._catalogue.derive(lambda db: db.execute(sql, (sound, seal_of(sound), chat, position, seal)))
            self._catalogue.tell("One turn of a chat was damaged on disk, and has been restored from the backup.")
        return sound or b""


def _decoded(blob: bytes) -> Turn:
    try:
        return msgspec.json.decode(blob, type=Turn)
    except (ValueError, TypeError):
        return Turn("", is_lost=True)


def title_for(question: str) -> str:
    return phrases.one_line(question, 60)


def as_messages(turns: Sequence[Turn]) -> list[Message]:
    return [
        message
        for turn in turns
        if not turn.is_lost
        for message in (
            Message(Role.USER, turn.question),
            Message(Role.ASSISTANT, turn.reply, turn.reasoning, turn.parts),
        )
    ]


def sources_changed_before(turns: Sequence[Turn], position: int) -> bool:
    pair = turns[position - 1 : position + 1] if position else []
    return len({turn.document for turn in pair if turn.document}) > 1 and pair[0].together == pair[1].together
