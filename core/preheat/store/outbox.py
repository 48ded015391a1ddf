"""Holds each turn until the catalogue has it, so that a crash or an unwritable library cannot lose it."""

import logging
import threading
from collections.abc import Iterator, Set
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import xxhash

from preheat.errors import BusyError, NotFoundError, PreheatError
from preheat.store import atomic
from preheat.store.chats import Chat, Revision, Turn
from preheat.store.deletions import Phase
from preheat.store.library import Library
from preheat.store.paths import new_id
from preheat.store.redaction import without_replies
from preheat.store.settings import Home

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OpenChat:
    """A chat with its unsaved turns. The catalogue's copy was updated at `base`, and has the first `saved` turns."""

    chat: Chat
    turns: tuple[Turn, ...] = ()
    base: float | None = None
    saved: int = 0

    @property
    def is_saved(self) -> bool:
        return self.saved == len(self.turns)

    def revised(self, position: int, turn: Turn, now: float) -> Revision:
        start = min(position, self.saved)
        return Revision(replace(self.chat, updated=now), start, (*self.turns[start:position], turn), self.base)


class Outbox:
    """A revision waits in memory, and in a file in the home folder if that can be written. Any thread may call."""

    def __init__(self, home: Home) -> None:
        self._home = home
        self._folder = home.outbox
        self._waiting: dict[str, Revision] = {}
        self._only_in_memory: set[str] = set()
        self._lock = threading.RLock()
        self._writer: threading.Thread | None = None

    @property
    def would_be_lost(self) -> bool:
        """Whether a turn is only in memory, and would be lost when this process ends."""
        return bool(self._only_in_memory)

    @property
    def is_noting(self) -> bool:
        return self._writer is not None and self._writer.is_alive()

    def chats_of(self, library: Library, cache: str) -> list[Chat]:
        """A cache's chats, including unsaved ones, the latest first."""
        unsaved = {id: revision.chat for id, revision in dict(self._waiting).items() if revision.chat.cache == cache}
        chats = {chat.id: chat for chat in library.chats.of(cache)} | unsaved
        return sorted(chats.values(), key=lambda chat: -chat.updated)

    def open(self, library: Library, id: str) -> OpenChat | None:
        if not self._file(id).exists():
            self._reload(id)
        waiting, chat = self._waiting.get(id), library.chats.get(id)
        turns = tuple(library.chats.turns(id)) if chat else ()
        if waiting and not (chat and chat.updated == waiting.chat.updated):
            return OpenChat(waiting.chat, turns[: waiting.position] + waiting.turns, waiting.base, waiting.position)
        return OpenChat(chat, turns, chat.updated, len(turns)) if chat else None

    @contextmanager
    def writing(self, chat: str) -> Iterator[None]:
        """Lock a chat against other writers, and take over the unsaved turns that an earlier process left.

        If the home folder cannot be written, it goes on without the lock, so that the question is still answered.
        """
        with ExitStack() as held:
            try:
                self._home.make(self._folder)
                held.enter_context(atomic.file_lock(self._file(chat).with_suffix(".lock"), 0))
            except TimeoutError:
                raise BusyError("Another job is working on this chat.", "Wait for it, or stop it.") from None
            except (OSError, PreheatError) as error:
                _log.warning("The chat could not be locked: %s", error)
            self._reload(chat)
            yield

    def note(self, revision: Revision) -> None:
        """Write an unfinished turn to disk in the background, in case of a crash. Call it from one thread only."""

        def write(earlier: threading.Thread | None) -> None:
            if earlier:
                earlier.join()
            self._write_file(revision, is_durable=False)

        writer = threading.Thread(target=write, args=[self._writer], name="preheat-outbox")
        writer.start()
        self._writer = writer

    def withdraw(self, chat: str) -> None:
        """Undo `note`, and keep any revision that was already waiting."""
        self._wait_for_writer()
        with self._lock:
            if waiting := self._waiting.get(chat):
                self._write_file(waiting)
            else:
                self.discard(chat)

    def save(self, library: Library, revision: Revision) -> None:
        self._wait_for_writer()
        with self._lock:
            _deliver(library, revision)
            self.discard(revision.chat.id)

    def hold(self, revision: Revision) -> None:
        """Keep a revision that the library could not save, until `send` saves it."""
        self._wait_for_writer()
        with self._lock:
            self._waiting[revision.chat.id] = revision
            self._only_in_memory.discard(revision.chat.id)
            if not self._write_file(revision):
                self._only_in_memory.add(revision.chat.id)

    def collect(self) -> None:
        """Take over the revisions that ended processes left behind."""
        for left in filter(None, map(_read, self._folder.glob("*.json"))):
            with suppress(BusyError), self.writing(left.chat.id):
                pass

    def send(self, library: Library) -> None:
        """Save the waiting revisions, except in chats that a job has locked."""
        for id in list(self._waiting):
            with ExitStack() as held:
                try:
                    held.enter_context(self.writing(id))
                except BusyError:
                    continue
                revision = self._waiting.get(id)
                if revision and _is_there(library, revision.chat.cache):
                    self.save(library, revision)

    def discard(self, chat: str) -> None:
        with self._lock:
            self._waiting.pop(chat, None)
            self._only_in_memory.discard(chat)
            with suppress(OSError):
                self._file(chat).unlink()

    def forget(self, ids: Set[str]) -> None:
        """Discard the waiting turns of these chats, and of the chats with these caches and collections."""
        for id, revision in dict(self._waiting).items():
            if id in ids or revision.chat.cache in ids:
                self.discard(id)

    def _reload(self, chat: str) -> None:
        """Reload the chat's waiting revision, since another process may have saved or extended it."""
        with self._lock:
            if chat not in self._only_in_memory:
                self._waiting.pop(chat, None)
                if left := _read(self._file(chat)):
                    self._waiting[chat] = left

    def _wait_for_writer(self) -> None:
        if self._writer:
            self._writer.join()

    def _file(self, chat: str) -> Path:
        return self._folder / f"{xxhash.xxh3_64_hexdigest(chat.encode(errors='replace'))}.json"

    def _write_file(self, revision: Revision, *, is_durable: bool = True) -> bool:
        try:
            with atomic.replacing(self._file(revision.chat.id), is_durable=is_durable) as file:
                file.write(msgspec.json.encode(revision))
        except OSError as error:
            _log.warning("A turn could not be kept on disk: %s", error)
            return False
        return True


def _read(file: Path) -> Revision | None:
    try:
        return msgspec.json.decode(file.read_bytes(), type=Revision)
    except (OSError, ValueError):
        return None


def _is_there(library: Library, id: str) -> bool:
    """Whether the cache, collection or document that a chat is about still exists."""
    collections = library.collections
    return library.paths.cache(id).exists() or bool(collections.stored.get(id) or collections.members.get(id))


def _is_erased(library: Library, id: str) -> bool:
    deletion = library.deletions.about(id)
    return deletion.phase is Phase.ERASING if deletion else not _is_there(library, id)


def _deliver(library: Library, revision: Revision) -> None:
    """Save a revision. If the chat has changed since the revision was made, save it as a new chat instead."""
    chat, stored = revision.chat, library.chats.get(revision.chat.id)
    updated = stored.updated if stored else None
    if _is_erased(library, chat.cache):
        raise NotFoundError("Its cache has been erased.")
    # A document may have been erased while the reply was being generated.
    if erased := {part for turn in revision.turns for part in turn.caches if library.erased_parts.of(part)}:
        revision = replace(revision, turns=tuple(without_replies(turn, erased) for turn in revision.turns))
    if updated == revision.base:
        library.chats.save(revision)
    elif updated != chat.updated:
        turns = (*library.chats.turns(chat.id)[: revision.position], *revision.turns)
        library.chats.save(Revision(replace(chat, id=new_id(), title=f"Recovered: {chat.title}"), 0, turns))
