"""Deletes caches and collections, brings them back, and forgets them for good."""

import os
import re
import sqlite3
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from preheat.errors import DiskError, Fix, NotFoundError, PreheatError, reason
from preheat.store import system_trash
from preheat.store.cachefile import SUFFIX
from preheat.store.catalogue.database import Catalogue
from preheat.store.chats import Chats
from preheat.store.collections import Collections
from preheat.store.deletions import KEEP_DAYS, Deletion, Deletions, Kind
from preheat.store.edits import Edits
from preheat.store.freeing import readable_again, write_unread
from preheat.store.listing import Cache, Collection
from preheat.store.locks import Locks
from preheat.store.members import Member
from preheat.store.places import Places, rewind_path
from preheat.store.record import Record
from preheat.store.search.file import SearchFile
from preheat.store.tables import Tables

KEEP_DELETED_SECONDS = KEEP_DAYS * 24 * 3600


class Trash:
    """A cache's file goes to the system's Trash. Its text and its chats stay in the library for 30 days."""

    def __init__(self, places: Places, catalogue: Catalogue, collections: Collections, tables: Tables) -> None:
        self._places, self._catalogue, self._locks = places, catalogue, Locks(places)
        self._collections, self._tables = collections, tables
        self._edits, self._deletions = Edits(catalogue), Deletions(catalogue)

    def delete(self, cache: Cache) -> None:
        # Under a name that people can recognise in the Trash. `take_back` undoes this, also after a crash.
        label = re.sub(r"[^\w ]+", " ", cache.name)[:40].strip()
        place, named = self._places.cache(cache.id), self._places.root / f"{label or 'Cache'}.{cache.id}{SUFFIX}"
        with self._locks.cache(cache.id, cache.name):
            # First, so that a reply that ends meanwhile is kept. Without the mark, chats are only kept for longer.
            with suppress(PreheatError):
                self._edits.mark_deleted(cache.id)
            try:
                self._keep_text(cache.id)
                os.rename(place, named)
                trashed = system_trash.put(named)
            except (OSError, DiskError) as error:
                with suppress(OSError):
                    self._drop_text(cache.id)
                    os.rename(named, place)
                if os.path.exists(place):
                    with suppress(PreheatError):
                        self._edits.mark_restored(cache.id)
                why = error.cause if isinstance(error, DiskError) else f"{reason(error)}."
                remedy = "You can erase it for good instead, with its chats."
                cause = f"“{cache.name}” could not be moved to the Trash: {why}"
                raise DiskError(cause, remedy, Fix.ERASE, subject=cache.id) from error
            self._remove_companions(cache.id)
            with suppress(PreheatError):
                self._deletions.put(Deletion(cache.id, Kind.CACHE, cache.name, time.time(), path=trashed))

    def restore(self, id: str, name: str) -> None:
        """Whole if its file is still in the Trash, and otherwise freed."""
        place = self._places.cache(id)
        with self._locks.cache(id, name), self._places.present():
            if not place.exists() and (trashed := self._trashed_file(id)):
                with suppress(OSError):
                    system_trash.take_out(trashed, place)
            if not place.exists() and not self._places.kept(place).exists():
                cause = (
                    f"The file of “{name}” is out of reach, and the library has no text from which to read it again."
                )
                raise NotFoundError(cause, "If it is still in the Trash, drag it out and open it in Preheat.")
            if not place.exists():
                self._places.kept(place).rename(place)
            self.welcome_back(id)

    def misses(self, record: Record) -> bool:
        """Whether this is the file of a cache that was deleted, and no other version of it."""
        if not self._edits.is_deleted(record.id) or self._places.cache(record.id).exists():
            return False
        kept = self.kept_record(record.id)
        return kept is None or kept.updated == record.updated

    def kept_record(self, id: str) -> Record | None:
        return readable_again(self._places.kept(self._places.cache(id)))

    def welcome_back(self, id: str) -> None:
        """Once its file is in place again."""
        with suppress(FileNotFoundError):
            self._places.kept(self._places.draft(id)).rename(self._places.draft(id))
        self._drop_text(id)
        with suppress(PreheatError):
            self._edits.mark_restored(id)
            self._deletions.forget(id)

    def take_back(self) -> None:
        """Return the files that were put back from the Trash to their places."""
        for named in self._places.root.glob(f"[!.]*.*{SUFFIX}"):
            id = named.name.partition(".")[2].removesuffix(SUFFIX)
            with suppress(PreheatError, OSError), self._locks.cache(id, id):
                kept, own = self.kept_record(id), readable_again(named)
                is_older = kept is not None and own is not None and own.updated < kept.updated
                if not self._places.cache(id).exists() and not is_older:
                    named.rename(self._places.cache(id))
                    self.welcome_back(id)

    def erase(self, id: str, name: str) -> None:
        """For good, deleted or not. The files go first, which makes room for the catalogue to forget the chats."""
        with self._locks.cache(id, name), self._places.present():
            if not self.remove_trashed_file(id):
                self._catalogue.tell(f"The file of “{name}” may still be in the Trash. Empty that to be rid of it.")
            self._remove_companions(id)
            self._places.cache(id).unlink(missing_ok=True)
            self._strike_out(id)
            self._forget([id])

    def close_collection(self, collection: Collection, *, erase: bool) -> None:
        """A collection or a document, once its caches have gone. Unless it is erased, it comes back with them."""
        id, now = collection.id, time.time()
        if member := self._collections.members.get(id):
            if erase or not member.caches:
                self.forget_document(member)
        elif erase:
            self._forget_collection(id)
        else:
            caches = tuple(cache.id for cache in collection.caches)
            self._deletions.put(Deletion(id, Kind.COLLECTION, collection.name, now, caches=caches))
            self._collections.stored.change({id: lambda stored: stored and replace(stored, deleted=now)})

    def reopen_collection(self, id: str) -> None:
        self._collections.stored.change({id: lambda stored: stored and replace(stored, deleted=None)})
        self._deletions.forget(id)

    def forget_document(self, member: Member) -> None:
        """It leaves its collection, with its cells. Any caches that it has stay in the library."""
        self._collections.let_go(member)
        self._forget_rows([member.id])

    def forget_chat_or_table(self, deletion: Deletion) -> None:
        if deletion.kind is Kind.CHAT:
            Chats(self._catalogue).erase(deletion.id)
        else:
            self._tables.erase(deletion.id)
        self._deletions.remove([deletion])
        SearchFile(self._places.root).drop()

    def forget_expired(self) -> None:
        """A file in the system's Trash is left to its owner."""
        limit = time.time() - KEEP_DELETED_SECONDS
        old = [id for id, when in self._edits.deleted().items() if when < limit]
        with suppress(PreheatError, OSError):
            if ids := [id for id in old if not self._places.cache(id).exists()]:
                # Nobody asked to be rid of a part that an update dropped, so older replies keep its passages.
                for id in filter(self._collections.members.with_cache, ids):
                    self._strike_out(id)
                self._forget(ids)
            for deletion in self._deletions.all():
                if deletion.when < limit and deletion.kind in (Kind.CHAT, Kind.TABLE):
                    self.forget_chat_or_table(deletion)
            for stored in self._collections.stored.all():
                is_old = stored.deleted and stored.deleted < limit
                if is_old and not any(member.caches for member in self._collections.members.of(stored.id)):
                    self._forget_collection(stored.id)

    def remove_trashed_file(self, id: str) -> bool:
        """False if one may be left."""
        deletion = self._deletions.about(id)
        return deletion is None or (bool(deletion.path) and system_trash.remove(Path(deletion.path)))

    def _trashed_file(self, id: str) -> Path | None:
        deletion = self._deletions.about(id)
        return Path(deletion.path) if deletion and os.path.isfile(deletion.path) else None

    def _keep_text(self, id: str) -> None:
        self._drop_text(id)
        for path in (self._places.cache(id), self._places.draft(id)):
            if record := readable_again(path):
                write_unread(self._places.kept(path), record)

    def _drop_text(self, id: str) -> None:
        for path in (self._places.cache(id), self._places.draft(id)):
            self._places.kept(path).unlink(missing_ok=True)

    def _remove_companions(self, id: str) -> None:
        self._places.discard_draft(id)
        rewind_path(self._places.cache(id)).unlink(missing_ok=True)

    def _forget_collection(self, id: str) -> None:
        members = self._collections.members.of(id)
        self._collections.privacy.keep_hidden([cache for member in members for cache in member.caches])
        self._forget_rows([id, *(member.id for member in members)])
        self._collections.members.remove(members)
        self._collections.stored.discard(id)

    def _forget(self, ids: Sequence[str]) -> None:
        """A document goes with the last of its caches."""
        for id in ids:
            self._drop_text(id)
        self._forget_rows(ids)
        for member in filter(None, map(self._collections.members.with_cache, ids)):
            self._collections.privacy.keep_hidden(member.caches)
            if all(map(self._is_gone, member.caches)):
                self.forget_document(member)

    def _is_gone(self, cache: str) -> bool:
        return not self._places.cache(cache).exists() and not self._edits.is_deleted(cache)

    def _strike_out(self, cache: str) -> None:
        Chats(self._catalogue).strike_out(cache)
        member = self._collections.members.with_cache(cache)
        self._tables.strike_out(cache, member.id if member else None)

    def _forget_rows(self, ids: Sequence[str]) -> None:
        def forget(database: sqlite3.Connection) -> None:
            for table, column in (("chats", "cache"), ("edits", "id"), ("files", "id"), ("manifests", "id")):
                database.executemany(f"DELETE FROM {table} WHERE {column} = ?", [(id,) for id in ids])

        self._catalogue.write(forget)
        for id in ids:
            self._tables.forget(id)
            self._deletions.remove(self._deletions.of(id))
            self._deletions.forget(id)
        SearchFile(self._places.root).drop()
