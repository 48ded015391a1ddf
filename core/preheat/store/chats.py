"""Chats and their turns, kept in the catalogue."""

import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from preheat import phrases
from preheat.conversation import Ending
from preheat.errors import BadInputError, DiskError, reason
from preheat.sources.quotes import Quote
from preheat.store import atomic
from preheat.store.catalogue import Catalogue

SOURCES_CHANGED = (
    "The sources changed here, or more of them was read. The replies above may mislead; a new chat leaves them out."
)


@dataclass(frozen=True)
class Turn:
    """A question and its reply. `document` is the digest of the text that had been read at the time."""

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

    @property
    def chat_tokens(self) -> int:
        """Of the whole chat up to here, without the document."""
        return self.reused_tokens + self.new_tokens + self.reply_tokens - self.cached_tokens


@dataclass(frozen=True)
class Chat:
    id: str
    cache: str
    title: str
    updated: float


class Chats:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def of(self, cache: str) -> list[Chat]:
        """The latest first."""
        rows = self._catalogue.query("SELECT * FROM chats WHERE cache = ? ORDER BY updated DESC", cache)
        return [Chat(*row) for row in rows]

    def turns(self, chat: str) -> list[Turn]:
        rows = self._catalogue.query("SELECT turn FROM turns WHERE chat = ? ORDER BY position", chat)
        return [msgspec.json.decode(turn, type=Turn) for (turn,) in rows]

    def save(self, chat: str, cache: str, position: int, turns: Sequence[Turn], title: str = "") -> None:
        """Put `turns` in place of everything from `position` on. A new chat is named after its first question."""

        def work(database: sqlite3.Connection) -> None:
            database.execute(
                "INSERT INTO chats VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET updated = excluded.updated",
                (chat, cache, title or phrases.one_line(turns[0].question, 60), time.time()),
            )
            database.execute("DELETE FROM turns WHERE chat = ? AND position >= ?", (chat, position))
            rows = [(chat, number, msgspec.json.encode(turn)) for number, turn in enumerate(turns, position)]
            database.executemany("INSERT INTO turns VALUES (?, ?, ?)", rows)

        self._catalogue.transact(work)

    def rename(self, chat: str, title: str) -> None:
        if not title.strip():
            raise BadInputError("The name is empty.", "Type a name.")
        self._catalogue.query("UPDATE chats SET title = ? WHERE id = ?", phrases.one_line(title), chat)

    def export(self, chat: Chat, about: str, path: Path) -> None:
        try:
            with atomic.replacing(path) as file:
                file.write(as_markdown(chat, self.turns(chat.id), about).encode())
        except OSError as error:
            raise DiskError(f"“{path.name}” could not be saved: {reason(error)}.", "Choose another place.") from error

    def delete(self, chat: str) -> None:
        self._catalogue.query("DELETE FROM chats WHERE id = ?", chat)


def sources_changed_before(turns: Sequence[Turn], position: int) -> bool:
    return position > 0 and turns[position].document != turns[position - 1].document


def as_markdown(chat: Chat, turns: Sequence[Turn], about: str = "") -> str:
    blocks = [f"# {chat.title}", about]
    for position, turn in enumerate(turns):
        if sources_changed_before(turns, position):
            blocks.append(f"*{SOURCES_CHANGED}*")
        blocks += ["## Question", turn.question, "## Reply"]
        if turn.reasoning.strip():
            blocks.append("\n".join(f"> {line}" for line in ["Reasoning:", "", *turn.reasoning.strip().split("\n")]))
        blocks.append(turn.reply.strip())
        if turn.ending is not Ending.FINISHED:
            blocks.append("*This reply was stopped before its end.*")
    return "\n\n".join(filter(None, blocks)) + "\n"
