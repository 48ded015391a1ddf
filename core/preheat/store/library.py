"""The folder of caches: listing, naming, locking and deleting them."""

import os
import re
import shutil
import sqlite3
import time
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

import msgspec

from preheat import phrases
from preheat.errors import BadInputError, BusyError, DamagedError, DiskError, Fix, NotFoundError, PreheatError, reason
from preheat.sources.document import Document
from preheat.store import atomic, index
from preheat.store.cachefile import SUFFIX, CacheFile, open_cache
from preheat.store.catalogue import Catalogue
from preheat.store.chats import Chats
from preheat.store.record import Record
from preheat.store.settings import Home

DRAFT_SUFFIX = ".draft"
REWIND_SUFFIX = ".rewind"
_WHOLE_LIBRARY = ".library"
_PROBE_SECONDS = 0.2
_KEEP_DELETED_SECONDS = 30 * 24 * 3600


class State(StrEnum):
    COMPLETE = "complete"
    PARTIAL = "partial"
    DAMAGED = "damaged"


@dataclass(frozen=True)
class Cache:
    """A cache as the library lists it. docs/scripting.md describes each field."""

    id: str
    name: str
    model: str
    path: str = ""
    state: State = State.PARTIAL
    offset: int = 0
    total_tokens: int = 0
    bytes: int = 0
    note: str = ""
    created: float = 0
    updated: float = 0
    last_used: float = 0
    problem: str = ""
    verified: bool = True
    has_text: bool = False
    update_paused: bool = False
    mlx_lm: str = ""
    reused_tokens: int | None = None

    def describe_tokens(self) -> str:
        """An imported cache of recurrent layers alone does not say how much it has read."""
        if self.offset < self.total_tokens:
            return f"{self.offset:,} of {self.total_tokens:,}"
        return f"{self.offset:,}" if self.offset else "unknown"


class Library:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.folder = root / "caches"
        self.catalogue = Catalogue(root / "catalogue.sqlite3")
        self.chats = Chats(self.catalogue)

    @classmethod
    def open(cls, home: Home) -> "Library":
        """Only the default place is ever created: an empty library in place of an unplugged one looks like loss."""
        moved = home.settings().library
        library = cls(Path(moved) if moved else home.default_library)
        if not moved:
            home.make(library.folder)
        with library._present():
            library._forget_deleted()
            atomic.sweep(library.folder)
        return library

    @staticmethod
    def new_id() -> str:
        return os.urandom(6).hex()

    def path(self, id: str) -> Path:
        return self.folder / f"{id}{SUFFIX}"

    def draft_path(self, id: str) -> Path:
        """Where an unfinished update or rebuild is kept, while the old cache stays in use."""
        return self.folder / f"{id}{DRAFT_SUFFIX}"

    def caches(self) -> list[Cache]:
        """Newest first."""
        with self._present():
            self._take_back()
            names = index.refresh(self.catalogue, self.folder)
        rows = self.catalogue.query(
            """SELECT id, coalesce(edits.name, files.name), coalesce(edits.model, files.model), problem, offset,
               total_tokens, bytes, coalesce(edits.note, files.note), created, updated,
               max(coalesce(last_used, 0), updated), lineage != '', has_text, mlx_lm
               FROM files LEFT JOIN edits USING (id) ORDER BY created DESC"""
        )
        caches = []
        for id, name, model, problem, offset, total, size, note, created, updated, used, lineage, text, mlx_lm in rows:
            cache = Cache(
                id=id,
                name=name,
                model=model,
                path=f"{self.folder}/{id}{SUFFIX}",
                state=State.DAMAGED if problem else State.PARTIAL if offset < total else State.COMPLETE,
                offset=offset,
                total_tokens=total,
                bytes=size,
                note=note,
                created=created,
                updated=updated,
                last_used=used,
                problem=problem,
                verified=bool(lineage),
                has_text=bool(text),
                update_paused=id + DRAFT_SUFFIX in names,
                mlx_lm=mlx_lm,
            )
            caches.append(cache)
        return caches

    def get(self, id: str) -> Cache | None:
        return next((cache for cache in self.caches() if cache.id == id), None)

    def find(self, reference: str) -> Cache:
        """By id, name or unique start of an id, in that order."""
        caches = self.caches()
        matches = (
            [cache for cache in caches if cache.id == reference]
            or [cache for cache in caches if cache.name == phrases.one_line(reference)]
            or [cache for cache in caches if reference and cache.id.startswith(reference)]
        )
        if not matches:
            raise NotFoundError(
                f"The library has no cache “{reference}”.", "List the caches to see their ids and names."
            )
        if len(matches) > 1:
            ids = phrases.listing([cache.id for cache in matches])
            raise BadInputError(f"“{reference}” fits {len(matches)} caches: {ids}.", "Give one of these ids.")
        return matches[0]

    @contextmanager
    def reading(self, cache: Cache) -> Iterator[CacheFile]:
        """Open a cache's file. Damage that the block finds in it is noted in the index."""
        stamp = ""
        try:
            with self._present():
                stamp = index.stamp(os.stat(cache.path)) if os.path.exists(cache.path) else ""
            with open_cache(Path(cache.path)) as file:
                yield file
        except DamagedError as error:
            self.catalogue.query(
                "UPDATE files SET problem = ? WHERE id = ? AND stamp = ?", error.cause, cache.id, stamp
            )
            cause = f"“{cache.name}” is damaged. {error.cause}"
            if cache.has_text:
                raise DamagedError(cause, "Rebuild it from its stored text.", Fix.REBUILD, subject=cache.id) from error
            raise DamagedError(cause, "Delete it, and make or import it again.") from error

    def forget_damage(self, id: str) -> None:
        """Have the file looked at afresh."""
        self.catalogue.query("DELETE FROM files WHERE id = ?", id)

    def draft(self, cache: Cache) -> Record | None:
        """The record of a stopped update or rebuild. Hold the cache's lock: a useless draft is discarded."""
        if not cache.update_paused:
            return None
        with suppress(DamagedError), open_cache(self.draft_path(cache.id)) as file:
            # One that is older than the cache was left by a kill, just after its job had finished.
            if (draft := file.record).updated > cache.updated:
                if draft.fingerprint == self.record(cache).fingerprint:
                    return self.edited(cache, draft)
                return replace(draft, id=cache.id, name=cache.name, note=cache.note)
        self.discard_draft(cache.id)
        return None

    def record(self, cache: Cache) -> Record:
        with self.reading(cache) as file:
            return self.edited(cache, file.record)

    def edited(self, cache: Cache, record: Record) -> Record:
        """A file's record, with what the user has changed since it was written."""
        moved = self.catalogue.query("SELECT adapter FROM edits WHERE id = ? AND adapter NOT NULL", cache.id)
        recipe = replace(record.recipe, adapter=moved[0][0]) if moved else record.recipe
        return replace(record, id=cache.id, name=cache.name, note=cache.note, model=cache.model, recipe=recipe)

    def manifest(self, id: str) -> Document:
        """A cache's document without its text: enough to look for changes."""
        rows = self.catalogue.query("SELECT manifest FROM manifests WHERE id = ?", id)
        return msgspec.json.decode(rows[0][0], type=Document) if rows else Document()

    def search(self, caches: Sequence[Cache], text: str) -> list[Cache]:
        """Those with every word in their name, note, model or the name of a source."""
        found = list(caches)
        for word in unicodedata.normalize("NFC", phrases.well_formed(text)).casefold().split():
            sources = {id for (id,) in self.catalogue.query("SELECT id FROM manifests WHERE instr(names, ?)", word)}
            found = [c for c in found if c.id in sources or word in f"{c.name} {c.note} {c.model}".casefold()]
        return found

    def relatives(self, lineage: str, tokens: Sequence[int]) -> list[str]:
        """Ids of the sound caches that begin like `tokens`, those with the longest common start first."""
        self.caches()
        ladder = set(index.ladder(tokens).split())
        rows = self.catalogue.query("SELECT id, ladder, offset FROM files WHERE lineage = ? AND problem = ''", lineage)
        ranked = [(len(ladder.intersection(theirs.split())), offset, id) for id, theirs, offset in rows]
        return [id for rungs, _, id in sorted(ranked, reverse=True) if rungs]

    def rename(self, id: str, name: str) -> None:
        if not name.strip():
            raise BadInputError("The name is empty.", "Type a name.")
        self._edit(id, "name", phrases.one_line(name))

    def set_note(self, id: str, note: str) -> None:
        self._edit(id, "note", phrases.well_formed(note))

    def relocate_model(self, id: str, model: str | None, adapter: str | None) -> None:
        """Remember where a cache's model and adapter are now. None goes back to what the file says."""
        self._edit(id, "model", model)
        self._edit(id, "adapter", adapter)

    def touch(self, id: str) -> None:
        self._edit(id, "last_used", time.time())

    def free_bytes(self) -> int:
        with self._present():
            return shutil.disk_usage(self.folder).free

    def total_bytes(self) -> int:
        """Of the caches, their rewind points and unfinished updates."""
        with self._present():
            return sum(_size(item) for item in os.scandir(self.folder))

    @contextmanager
    def lock(self, id: str, what: str) -> Iterator[None]:
        """Be the only writer of a cache or chat, across processes. The system frees the lock if this one dies."""
        with self._holding(id, what, 0):
            with self._holding(_WHOLE_LIBRARY, "the library", _PROBE_SECONDS):
                pass
            yield

    @contextmanager
    def lock_all(self) -> Iterator[None]:
        with self._holding(_WHOLE_LIBRARY, "the library", _PROBE_SECONDS):
            # A cache whose first save is still to come has a lock and no file.
            for id in {path.stem for path in self.root.glob("locks/*.lock")} - {_WHOLE_LIBRARY}:
                with self._holding(id, "the library", 0):
                    pass
            yield

    def delete(self, cache: Cache) -> None:
        """Chats stay for 30 days, so that a cache put back from the Trash comes back whole."""
        from send2trash import send2trash

        with self.lock(cache.id, f"“{cache.name}”"):
            # Under a name that people can recognise in the Trash. `_take_back` undoes this, also after a failure.
            label = re.sub(r"[^\w ]+", " ", cache.name)[:40].strip()
            named = self.root / f"{label or 'Cache'}.{cache.id}{SUFFIX}"
            try:
                os.rename(cache.path, named)
                send2trash(named)
            except OSError as error:
                cause = f"“{cache.name}” could not be moved to the Trash: {reason(error)}."
                raise DiskError(cause, f"Delete {cache.path} yourself.") from error
            self.discard_draft(cache.id)
            rewind_path(Path(cache.path)).unlink(missing_ok=True)
            self._edit(cache.id, "deleted", time.time())

    def discard_draft(self, id: str) -> None:
        self.draft_path(id).unlink(missing_ok=True)
        rewind_path(self.draft_path(id)).unlink(missing_ok=True)

    @contextmanager
    def _holding(self, name: str, what: str, seconds: float) -> Iterator[None]:
        with ExitStack() as held:
            with self._present():
                try:
                    held.enter_context(atomic.file_lock(self.root / "locks" / f"{name}.lock", seconds))
                except TimeoutError:
                    raise BusyError(f"Another job is working on {what}.", "Wait for it, or stop it.") from None
            yield

    def _edit(self, id: str, column: str, value: object) -> None:
        sql = f"INSERT INTO edits (id, {column}) VALUES (?, ?) ON CONFLICT DO UPDATE SET {column} = excluded.{column}"
        self.catalogue.query(sql, id, value)

    def _take_back(self) -> None:
        """Return the files that were put back from the Trash to their places."""
        for named in self.root.glob(f"[!.]*.*{SUFFIX}"):
            id = named.name.partition(".")[2].removesuffix(SUFFIX)
            with suppress(PreheatError), self.lock(id, id):
                if not self.path(id).exists():
                    named.rename(self.path(id))

    def _forget_deleted(self) -> None:
        def forget(database: sqlite3.Connection) -> None:
            old = database.execute("SELECT id FROM edits WHERE deleted < ?", [time.time() - _KEEP_DELETED_SECONDS])
            ids = [(id,) for (id,) in old.fetchall() if not self.path(id).exists()]
            database.executemany("DELETE FROM chats WHERE cache = ?", ids)
            database.executemany("DELETE FROM edits WHERE id = ?", ids)

        self.catalogue.transact(forget)

    @contextmanager
    def _present(self) -> Iterator[None]:
        remedy = "Connect its disk, or choose another place for the library in Settings."
        if not os.path.isdir(self.folder):
            raise DiskError(f"The library at “{self.root}” is not there.", remedy)
        try:
            yield
        except OSError as error:
            raise DiskError(f"The library at “{self.root}” cannot be used: {reason(error)}.", remedy) from error


def rewind_path(cache_file: Path) -> Path:
    return cache_file.with_name(cache_file.name + REWIND_SUFFIX)


def _size(item: os.DirEntry[str]) -> int:
    try:
        return item.stat().st_size
    except FileNotFoundError:
        return 0
