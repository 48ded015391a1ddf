"""All that one process keeps on disk: the settings, the library that they name, and the turns on their way to it."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TypeVar

from preheat.errors import DiskError, NotFoundError, PreheatError
from preheat.sources import recognitions
from preheat.steps import Steps, call_aside
from preheat.store import atomic
from preheat.store.chats import Chat, Revision
from preheat.store.library import Library
from preheat.store.listing import Cache, Collection
from preheat.store.outbox import Outbox
from preheat.store.settings import Home

T = TypeVar("T")


class Store:
    """Any thread may use it, and every call may wait for the disk."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.outbox = Outbox(home)
        self._library: Library | None = None
        self._place: str | None = None
        self._lock = threading.Lock()

    def library(self) -> Library:
        """Follows the setting, which another process may have changed."""
        place = self.home.settings().library
        with self._lock:
            if self._library is None or place != self._place or not self._library.places.folder.is_dir():
                self._library, self._place = Library.open(self.home), place
                self._sweep_home()
                self.outbox.collect()
                with suppress(PreheatError):
                    self.outbox.send(self._library)
            return self._library

    def use(self, work: Callable[[Library], T]) -> T:
        """If the library moves away from under the work, it is done again in the new place."""
        library = self.library()
        try:
            return work(library)
        except (DiskError, NotFoundError):
            if self.library() is library:
                raise
        return work(self.library())

    def use_aside(self, work: Callable[[Library], T]) -> Steps[T]:
        return call_aside(lambda: self.use(work))

    def follow(self, work: Callable[[Library], Steps[T]]) -> Steps[T]:
        """For steps that lock nothing. After a move they are taken again, even if they seemed to succeed."""
        while True:
            library = yield from call_aside(self.library)
            try:
                result = yield from work(library)
            except PreheatError:
                if (yield from call_aside(self.library)) is library:
                    raise
            else:
                if (yield from call_aside(self.library)) is library:
                    return result

    def find(self, reference: str) -> Cache:
        return self.use(lambda library: library.find(reference))

    def target(self, reference: str) -> Cache | Collection:
        return self.use(lambda library: library.target(reference))

    def free_bytes(self) -> int:
        return self.use(lambda library: library.places.free_bytes())

    def save(self, revision: Revision) -> None:
        """If the library refuses, or is not there, the revision waits in the outbox, unless its cache was erased."""
        try:
            self.use(lambda library: self.outbox.save(library, revision))
        except NotFoundError:
            self.outbox.discard(revision.chat.id)
            raise
        except PreheatError:
            self.outbox.hold(revision)
            raise

    def choose_version(self, id: str, number: int) -> None:
        """Have a chat go on from another version of its last turn."""
        with self.outbox.writing(id):
            if chat := self.use(lambda library: self.outbox.open(library, id)):
                self.save(chat.revised(len(chat.turns) - 1, chat.turns[-1].with_version(number), time.time()))

    def delete_chat(self, chat: Chat) -> None:
        """Its waiting turns are saved first, so that they come back with it."""
        self.use(self.outbox.send)
        self.use(lambda library: library.chats.delete(chat))

    def delete(self, cache: Cache, *, erase: bool = False) -> None:
        """With `erase`, it may be one that was deleted before."""
        self.use(lambda library: self._erase(library, cache) if erase else library.trash.delete(cache))

    def _erase(self, library: Library, cache: Cache) -> None:
        self.outbox.collect()
        chats, kept = self.outbox.chats_of(library, cache.id), library.trash.kept_record(cache.id)
        sources = [span.path for span in (kept.document if kept else library.index.manifest(cache.id)).spans]
        library.trash.erase(cache.id, cache.name)
        recognitions.forget(self.home.recognised, sources)
        library.catalogue.mention_damaged_copies()
        for chat in chats:
            self.outbox.discard(chat.id)

    def delete_collection(self, collection: Collection, *, erase: bool = False) -> None:
        with self.library().locks.cache(collection.id, collection.name):
            for cache in collection.caches:
                self.delete(cache, erase=erase)
            self.close_collection(collection, erase=erase)

    def close_collection(self, collection: Collection, *, erase: bool = False) -> None:
        """Once its caches have been deleted. An erasure takes along the documents that were deleted from it before."""
        library, ids = self.library(), [collection.id, *(document.id for document in collection.documents)]
        for member in library.collections.members.of(collection.id) if erase else ():
            for id in filter(library.edits.is_deleted, member.caches):
                self.delete(Cache(id, member.name, ""), erase=True)
        if erase:
            self.outbox.collect()
        chats = [chat for id in ids for chat in self.outbox.chats_of(library, id)] if erase else []
        library.trash.close_collection(collection, erase=erase)
        for chat in chats:
            self.outbox.discard(chat.id)

    def _sweep_home(self) -> None:
        """A kill can leave a temporary file with what someone typed, which no erasure would find."""
        for name in ("outbox", "waiting", "drafts"):
            with suppress(OSError):
                atomic.sweep(self.home.path / name)

    def take_notices(self) -> Iterator[str]:
        return self._library.catalogue.take_notices() if self._library else iter(())
