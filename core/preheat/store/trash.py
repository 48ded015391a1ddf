"""Deletes caches and collections, and restores them."""

import os
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from preheat.errors import BusyError, DiskError, Fix, NotFoundError, PreheatError, reason
from preheat.store import system_trash
from preheat.store.cachefile import SUFFIX, readable_again, write_unread
from preheat.store.catalogue.database import Catalogue
from preheat.store.deletions import Deletion, DeletionKind, Deletions, Phase
from preheat.store.leftovers import Leftovers
from preheat.store.listing import Cache
from preheat.store.locks import Locks
from preheat.store.paths import KEPT_SUFFIX, LibraryPaths, rewind_path
from preheat.store.record import Record
from preheat.store.target import Target


class Trash:
    """A deleted cache's file goes to the system's Trash. Its text and its chats stay in the library for 30 days.

    Each change is recorded first, and every step after that can be repeated, so `finish` can complete it after a crash.
    """

    def __init__(self, paths: LibraryPaths, catalogue: Catalogue) -> None:
        self._paths, self._locks = paths, Locks(paths)
        self._deletions, self._leftovers = Deletions(catalogue), Leftovers(catalogue, paths.root)

    def delete(self, caches: Sequence[Cache], collection: Target | None = None) -> None:
        """Delete all of these caches or none of them. Pass their `collection` to delete it too."""
        now, subject = time.time(), collection or Target.of_cache(caches[0])
        deletions = [
            Deletion(c.id, DeletionKind.CACHE, c.name, now, phase=Phase.DELETING, was_trashed=False) for c in caches
        ]
        if collection:
            ids = tuple(cache.id for cache in caches)
            deletions.append(Deletion(collection.id, DeletionKind.COLLECTION, collection.name, now, caches=ids))
        with self._locks.deletions():
            self._locks.check_free(deletions)
            if self._deletions.among_ids([cache.id for cache in caches]):
                raise NotFoundError(f"“{subject.name}” has just been deleted.", "Look in Recently Deleted.")
            try:
                self._deletions.put(*deletions)
                for deletion in deletions[: len(caches)]:
                    self._move_to_trash(deletion)
            except (OSError, PreheatError) as error:
                raise self._undone(subject, deletions, error) from error

    def restore(self, ids: Sequence[str]) -> None:
        """A cache comes back whole if its file is still in the Trash, and otherwise with only its text."""
        with self._locks.deletions(), self._paths.present():
            if lost := self._restore(ids):
                cause = f"The file of “{lost[0].name}” is out of reach, and the library has no text to read it from."
                raise NotFoundError(cause, "If it is still in the Trash, drag it out and open it in Preheat.")

    def finish(self) -> None:
        """Complete interrupted deletions and restores, unless another process is still working on them."""
        if not self._unfinished() and not self._unrecorded():
            return
        with suppress(BusyError), self._locks.deletions(wait=False):
            with suppress(PreheatError):
                self._deletions.put(*self._unrecorded())
            for deletion in self._unfinished():
                with suppress(PreheatError, OSError):
                    if deletion.phase is Phase.DELETING:
                        self._move_to_trash(deletion)
            with suppress(PreheatError, OSError):
                self._restore([each.id for each in self._unfinished() if each.phase is Phase.RESTORING])

    def restore_returned_files(self) -> None:
        """Restore the caches whose files a person has put back into the library."""
        if self._returned_files():
            with suppress(PreheatError, OSError), self._locks.deletions(wait=False):
                for id, path in (files := self._returned_files()).items():
                    path.rename(self._paths.cache(id))
                self._restore(list(files))

    def is_deleted_version(self, record: Record) -> bool:
        """Whether this is the file of a cache that was deleted, and no other version of it."""
        deletion, kept = self._deletions.about(record.id), self.kept_record(record.id)
        is_deleted = deletion is not None and deletion.kind is DeletionKind.CACHE and deletion.phase is Phase.DELETED
        return is_deleted and (kept is None or kept.updated == record.updated)

    def kept_record(self, id: str) -> Record | None:
        return readable_again(self._paths.kept(self._paths.cache(id)))

    def _move_to_trash(self, deletion: Deletion) -> None:
        paths, id = self._paths, deletion.id
        named = paths.root / system_trash.file_name(deletion.name, id)
        with self._locks.cache(id, deletion.name):
            if paths.cache(id).exists():
                for path in (paths.cache(id), paths.draft(id)):
                    if record := readable_again(path):
                        write_unread(paths.kept(path), record)
                    else:
                        paths.kept(path).unlink(missing_ok=True)
                paths.cache(id).rename(named)
            path_in_trash = system_trash.put(named) if named.exists() else ""
            paths.discard_draft(id)
            rewind_path(paths.cache(id)).unlink(missing_ok=True)
        self._deletions.put(replace(deletion, path=path_in_trash, phase=Phase.DELETED, was_trashed=True))

    def _undone(self, subject: Target, deletions: Sequence[Deletion], error: Exception) -> PreheatError:
        """Roll back a failed deletion, and return an error that says where its subject is now."""
        with suppress(PreheatError, OSError):
            self._restore([deletion.id for deletion in deletions])
        why = error.cause if isinstance(error, PreheatError) else f"{reason(error)}."
        cause = f"“{subject.name}” could not be moved to the Trash: {why}"
        if self._deletions.about(subject.id):
            return DiskError(cause, "It is in Recently Deleted, where you can restore it or erase it.")
        if isinstance(error, BusyError):
            return error
        return DiskError(cause, "You can erase it for good instead, with its chats.", Fix.ERASE, subject=subject.id)

    def _restore(self, ids: Sequence[str]) -> list[Deletion]:
        """Returns the caches that stay deleted, because neither their file nor their text was found."""
        known = self._deletions.by_id()
        wanted = [known[id] for id in ids if id in known and known[id].phase is not Phase.ERASING]
        deletions = [replace(each, phase=Phase.RESTORING) for each in wanted]
        self._deletions.put(*deletions)
        trash = system_trash.TrashListing(self._paths.root)
        caches = [each for each in deletions if each.kind is DeletionKind.CACHE]
        lost = [each for each in caches if not self._restore_file(each, trash)]
        self._deletions.put(*(replace(each, phase=Phase.DELETED) for each in lost))
        self._leftovers.remove_copies(each for each in caches if each not in lost)
        self._deletions.remove(each for each in deletions if each not in lost)
        return lost

    def _restore_file(self, deletion: Deletion, trash: system_trash.TrashListing) -> bool:
        paths, id = self._paths, deletion.id
        place, draft = paths.cache(id), paths.draft(id)
        named = paths.root / system_trash.file_name(deletion.name, id)
        for copy in (named, *trash.copies_of(id, deletion.path)):
            if not place.exists() and not self._is_outdated(id, copy):
                with suppress(FileNotFoundError, PermissionError):
                    system_trash.take_out(copy, place)
        for path in (place, draft):
            if not path.exists() and paths.kept(path).exists():
                paths.kept(path).rename(path)
            paths.kept(path).unlink(missing_ok=True)
        return place.exists()

    def _is_outdated(self, id: str, copy: Path) -> bool:
        """Whether a file holds an earlier version than the one that was deleted."""
        with suppress(DiskError):
            own, kept = readable_again(copy), self.kept_record(id)
            return own is not None and kept is not None and own.updated < kept.updated
        return False

    def _returned_files(self) -> dict[str, Path]:
        """The files that were put back, by id: in the library's root by Finder, or in their own place by a backup."""
        deletions, paths = self._deletions.by_id(), self._paths
        present = {name.removesuffix(SUFFIX) for name in os.listdir(paths.folder)} if deletions else set()
        files = {id: paths.cache(id) for id in present & deletions.keys()}
        for id, path in paths.named_files():
            if not paths.cache(id).exists() and not self._is_outdated(id, path):
                files[id] = path
        return {id: path for id, path in files.items() if id not in deletions or deletions[id].phase is Phase.DELETED}

    def _unfinished(self) -> list[Deletion]:
        return [each for each in self._deletions.all() if each.phase in (Phase.DELETING, Phase.RESTORING)]

    def _unrecorded(self) -> list[Deletion]:
        """Deleted caches whose text is kept but whose record is lost, as with a lost catalogue."""
        suffix = SUFFIX + KEPT_SUFFIX
        kept = {name.removesuffix(suffix) for name in os.listdir(self._paths.folder) if name.endswith(suffix)}
        unknown = kept - self._deletions.among_ids(list(kept))
        records = {id: self.kept_record(id) for id in unknown if not self._paths.cache(id).exists()}
        return [Deletion(id, DeletionKind.CACHE, record.name, time.time()) for id, record in records.items() if record]
