"""One library folder: finds its caches, opens their files, and gives access to its chats, collections and tables."""

import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from preheat.errors import BadInputError, DamagedError, Fix, NotFoundError, PreheatError, UnsupportedError
from preheat.sources.changes import Changes, find_changes
from preheat.sources.document import Document, header_for, is_received
from preheat.sources.parts.excerpts import Rejoined
from preheat.sources.paths import outermost
from preheat.store import atomic
from preheat.store.arrivals import Arrivals
from preheat.store.cachefile import CacheFile, open_cache, write_unread
from preheat.store.catalogue.database import Catalogue
from preheat.store.chats import Chats
from preheat.store.collections import Collections, StoredCollection, no_such_collection
from preheat.store.deletions import Deletions
from preheat.store.edits import Edits
from preheat.store.index import FileIndex, stamp
from preheat.store.items import Items
from preheat.store.leftovers import Leftovers
from preheat.store.listing import Cache, Collection
from preheat.store.locks import Locks
from preheat.store.lookup import distinct_name, everything_named, look_up, with_id
from preheat.store.measurements import Measurements
from preheat.store.members import Member, UpdatePhase
from preheat.store.missing_files import MissingFiles
from preheat.store.paths import LibraryPaths, rewind_path
from preheat.store.privacy import Privacy
from preheat.store.record import Record
from preheat.store.search.file import SearchFile
from preheat.store.settings import Home
from preheat.store.staging import Staging
from preheat.store.summaries import Summaries
from preheat.store.tables import Tables
from preheat.store.target import Target, TargetKind
from preheat.store.trash import Trash
from preheat.store.upkeep import Upkeeps
from preheat.tables.cells import Row, StoredTable


class Library:
    """Any thread may use it."""

    def __init__(self, root: Path) -> None:
        self.paths = LibraryPaths(root)
        self.catalogue: Catalogue = Catalogue(
            self.paths.catalogue, lambda database: self.privacy.hide_all(database, self.paths)
        )
        self.index = FileIndex(self.paths, self.catalogue)
        self.edits = Edits(self.catalogue)
        self.deletions = Deletions(self.catalogue)
        self.erased_parts = Items(self.catalogue, "erased part", str, lambda id: (f"erased part/{id}", id))
        self.chats = Chats(self.catalogue)
        self.measurements = Measurements(self.catalogue)
        self.locks = Locks(self.paths)
        self.collections = Collections(self.catalogue, self.index)
        self.privacy: Privacy = self.collections.privacy
        self.staging = Staging(self.paths, self.catalogue, self.index)
        self.tables = Tables(self.catalogue, self.index)
        self.upkeep = Upkeeps(self.catalogue)
        self.arrivals = Arrivals(self.catalogue, self.paths)
        self.summaries = Summaries(self.catalogue)
        self.search = SearchFile(root)
        self.trash = Trash(self.paths, self.catalogue)
        self.leftovers = Leftovers(self.catalogue, root)

    @classmethod
    def open(cls, home: Home) -> "Library":
        """Open the library that the settings name, and finish any work that a crash interrupted.

        Only the default folder is ever created: an empty library in place of an unplugged one would look like a loss.
        """
        moved = home.settings().library
        library = cls(Path(moved) if moved else home.default_library)
        if not moved:
            home.make(library.paths.folder)
        with library.paths.present():
            library.paths.withdraw_abandonment_marks()
            library.catalogue.check()
            library.staging.finish_switches()
            library.arrivals.end_interrupted()
            library.trash.finish()
            library.trash.restore_returned_files()
            library.catalogue.back_up()
            atomic.sweep(library.paths.folder)
            library.paths.keep_reserve()
        return library

    def caches(self) -> list[Cache]:
        """Newest first."""
        with self.paths.present():
            self.trash.restore_returned_files()
            return self.index.all()

    def get(self, id: str) -> Cache | None:
        with self.paths.present():
            return self.index.get(id)

    def resolve(self, reference: str) -> Target:
        """Find by id, name or unique id prefix. Anything but a cache's whole id needs a scan of the library."""
        if self.index.knows(reference) and (cache := self.get(reference)):
            return Target.of_cache(cache)
        caches = self.caches()
        if found := look_up(reference, caches, self.collections.listed(caches)):
            return found
        raise NotFoundError(f"The library has no cache “{reference}”.", "List the caches to see their ids and names.")

    def find(self, reference: str) -> Cache:
        """As `resolve`, for work that needs one cache. A document of one part stands for that part."""
        target = self.resolve(reference)
        if target.kind is TargetKind.COLLECTION or len(target.caches) != 1 or target.documents[0].problem:
            cause = f"“{target.name}” is a {target.kind}, and this needs one cache."
            raise NotFoundError(cause, "Show it to see its caches.")
        return target.caches[0]

    def all_collections(self) -> list[Collection]:
        return [each.as_collection() for each in self.collections.listed(self.caches())]

    def collection(self, id: str) -> Collection:
        """`id` may also be that of one of its documents."""
        if found := with_id(id, (), self.collections.listed(self.caches())):
            return found.as_collection()
        raise no_such_collection()

    def members(self, id: str) -> list[Member]:
        """The listed documents of a collection in their order, or the one document with this id."""
        stored = {member.id: member for member in self.collections.members.of(self.collections.holding(id).id)}
        return [stored[document.id] for document in self.collection(id).documents if document.id in stored]

    def names(self, besides: str = "") -> set[str]:
        """The names that a new cache or collection may not take. Those in the collection `besides` are free."""
        caches = self.caches()
        others = [each for each in self.collections.listed(caches) if each.id != besides]
        return {name for each in everything_named(caches, others) for name in each.names}

    def manifest(self, cache: str) -> Document:
        """The document of a cache without its text, also while the cache is deleted."""
        manifest = self.index.manifest(cache)
        kept = None if manifest.spans else self.trash.kept_record(cache)
        return kept.document.manifest() if kept else manifest

    def put_into(self, reference: str, caches: Sequence[str]) -> Collection:
        if (target := self.resolve(reference)).cache:
            raise BadInputError(f"“{target.name}” is a cache, and cannot hold others.", "Name a collection.")
        self.collections.take_in(target.id, [self.find(cache) for cache in caches])
        return self.collection(target.id)

    def free(self, cache: Cache) -> Cache:
        """Drop a cache's KV state, and keep its text and tokens.

        A stopped update's text becomes the cache's own, unless it waits to be switched with a document's other parts.
        """
        with self.locks.cache(cache.id, cache.name), self.paths.present():
            cache = self.find(cache.id)
            member = self.staging.document_of(cache.id)
            staged = member if member and member.phase is not UpdatePhase.SWITCHED else None
            record = (None if staged else self.draft(cache)) or self.record(cache)
            if not record.tokens:
                cause = f"“{cache.name}” does not hold its text, so it could not be read again."
                raise UnsupportedError(cause, "Delete it instead.")
            rewind_path(Path(cache.path)).unlink(missing_ok=True)
            write_unread(Path(cache.path), record)
            if staged:
                self.staging.free(staged, cache.id)
            else:
                self.paths.discard_draft(cache.id)
        if cache.update_paused and not staged:
            self.edits.forget_relocation(cache.id)
        return self.find(cache.id)

    def discard_update(self, cache: Cache) -> None:
        """A staged update is discarded for all the parts of its document."""
        if member := self.staging.document_of(cache.id):
            with self.locks.cache(member.collection, member.name):
                self.staging.discard(member)
        with self.locks.cache(cache.id, cache.name):
            self.paths.discard_draft(cache.id)

    @staticmethod
    def freeable(target: Target) -> list[Cache]:
        """Leaves out a collection's caches that lack their text. A single cache is returned, for `free` to refuse."""
        return [target.cache] if target.cache else [c for c in target.caches if c.has_text and c.offset]

    def discard_updates(self, target: Target) -> None:
        for document in target.documents:
            for cache in document.caches:
                if document.update_paused or cache.update_paused:
                    self.discard_update(cache)
        if waiting := [
            each.id for each in self.collections.members.among([d.id for d in target.documents]) if each.rebuild
        ]:
            self.collections.members.edit_all(waiting, rebuild=None)
        if target.kind is TargetKind.COLLECTION and target.update_paused and target.caches:
            self._take_back_model(target)

    def _take_back_model(self, collection: Target) -> None:
        """If a change of model or options is discarded before any document has it, new ones do not get it either."""

        def choice(each: Record | StoredCollection) -> tuple[object, ...]:
            return each.model, each.recipe.kv_bits, each.recipe.thinking, each.recipe.reasoning_effort

        with suppress(DamagedError):
            if choice(self.collections.holding(collection.id)) not in map(choice, map(self.record, collection.caches)):
                record = self.record(collection.caches[0])
                self.collections.stored.change(
                    {collection.id: lambda old: old and replace(old, model=record.model, recipe=record.recipe)}
                )

    def keep_current(self, target: Target, is_on: bool, *, fills_tables: bool = False) -> None:
        if not is_on:
            self.upkeep.discard_of(target.id)
            return
        if member := self.collections.members.with_id_or_cache(target.id):
            name = self.collections.holding(member.id).name
            raise BadInputError(f"“{target.name}” is in the collection “{name}”.", "Keep the collection up to date.")
        if not self.roots(target):
            cause = f"“{target.name}” was not read from files on this computer, so there is nothing to follow."
            raise BadInputError(cause, "Add or locate its sources first.")
        missing = self.missing_files(target.id)
        self.upkeep.start(target.id, fills_tables=fills_tables, missing=missing.documents if missing else frozenset())

    def missing_files(self, id: str) -> MissingFiles | None:
        """None unless the id is that of a collection of separate documents."""
        stored = self.collections.stored.get(id)
        return MissingFiles(self.collections, stored) if stored and not stored.together else None

    def take_over_update(self, reference: str) -> None:
        """Call this before the user's own work on a target, so that no automatic update resumes what the user stops."""
        for upkeep in self.upkeep.all():
            with suppress(PreheatError):
                if upkeep.is_updating and not self.resolve(upkeep.id).ids.isdisjoint(self.resolve(reference).ids):
                    self.upkeep.edit(upkeep.id, is_updating=False)

    def roots(self, target: Target) -> list[str]:
        """The files and folders on this computer that the target is read from."""
        chosen = [self.index.manifest(each.caches[0].id).selection for each in target.documents if each.caches]
        chosen += [stored.selection for stored in self.collections.stored.among([target.id])]
        return outermost(root for selection in chosen for root in selection.roots if not is_received(root))

    def set_private(self, ids: Sequence[str], is_private: bool) -> None:
        for id in ids:
            self.privacy.set(id, is_private)

    def add_to_collection(self, id: str | None, caches: Sequence[Cache], name: str = "") -> str:
        """Returns the collection's id. Without an `id`, creates a collection with the first cache's recipe."""
        id = id or self.collections.begin(distinct_name(name, self.names()), caches[0], self.record(caches[0]).recipe)
        self.collections.take_in(id, caches)
        return id

    def instructions(self, target: Target) -> str:
        """Returns the instructions that the target's first cache was read with."""
        return self.index.instructions_of(target.caches[0].id) if target.caches else ""

    def rows(self, table: StoredTable) -> tuple[Row, ...]:
        caches = self.caches()
        return self.tables.rows(table, caches, self.collections.listed(caches))

    def tables_about(self, target: Target) -> list[StoredTable]:
        """The tables that have a row for any of the target's documents."""
        ids = target.ids
        members = [member for member in self.collections.members.all() if not ids.isdisjoint(member.caches)]
        ids.update(id for member in members for id in (member.id, member.collection))
        return [table for table in self.tables.all() if not ids.isdisjoint(table.targets)]

    def text(self, target: Target) -> str:
        if target.cache:
            return self.record(target.cache).document.text
        texts = []
        for document in target.documents:
            if parts := list(self.documents_of([cache.id for cache in document.caches]).values()):
                header = header_for(document.name) if len(target.documents) > 1 else ""
                texts.append(header + Rejoined(parts).document.text)
        return "\n\n".join(texts)

    def notices(self, target: Target) -> tuple[str, ...]:
        if target.cache:
            return self.index.manifest(target.id).notices()
        manifests = (self.collections.manifest([cache.id for cache in each.caches]) for each in target.documents)
        return (*(notice for manifest in manifests for notice in manifest.notices()), *target.notices)

    def changes(self, target: Target, ocr_cache: Path, patience_seconds: float = math.inf) -> Changes:
        """Compare the target with its source files. For a collection, this includes new files in its folders."""
        if target.cache:
            return find_changes(self.index.manifest(target.id), ocr_cache, patience_seconds)
        deadline, documents = time.monotonic() + patience_seconds, ([c.id for c in d.caches] for d in target.documents)
        found = [self.collections.changes(caches, ocr_cache, deadline - time.monotonic()) for caches in documents]
        return Changes.of_all([*found, self.collections.newcomers(target.id, ocr_cache, deadline - time.monotonic())])

    def documents_of(self, caches: Sequence[str]) -> dict[str, Document]:
        """Returns each cache's document by its id. Caches that are missing, damaged or without text are left out."""
        documents = {}
        for cache in filter(None, map(self.get, caches)):
            with suppress(DamagedError, NotFoundError, UnsupportedError):
                documents[cache.id] = self.record_with_text(cache).document
        return documents

    @contextmanager
    def reading(self, cache: Cache) -> Iterator[CacheFile]:
        with self.noting_damage(cache), open_cache(Path(cache.path)) as file:
            yield file

    @contextmanager
    def noting_damage(self, cache: Cache) -> Iterator[None]:
        """If the block raises `DamagedError`, list the cache as damaged, and give the error a remedy."""
        with self.paths.present():
            file_stamp = stamp(os.stat(cache.path)) if os.path.exists(cache.path) else ""
        try:
            yield
        except DamagedError as error:
            self.index.note_damage(cache.id, file_stamp, error.cause)
            cause = f"“{cache.name}” is damaged. {error.cause}"
            if cache.has_text:
                raise DamagedError(cause, "Rebuild it from its stored text.", Fix.REBUILD, subject=cache.id) from error
            raise DamagedError(cause, "Delete it, and make or import it again.") from error

    def record(self, cache: Cache) -> Record:
        with self.reading(cache) as file:
            return self.edits.applied(cache, file.record)

    def record_with_text(self, cache: Cache) -> Record:
        record = self.record(cache)
        if not record.document.text:
            raise UnsupportedError(f"“{cache.name}” does not hold its text.", "Make a new cache from the sources.")
        return record

    def draft(self, cache: Cache) -> Record | None:
        """The record of a stopped update or rebuild. Hold the cache's lock: a useless draft is discarded."""
        if (draft := self.peek_draft(cache)) is None and cache.update_paused:
            self.paths.discard_draft(cache.id)
        return draft

    def peek_draft(self, cache: Cache) -> Record | None:
        """As `draft`, but it changes nothing, and so needs no lock."""
        if not cache.update_paused:
            return None
        draft = None
        with suppress(DamagedError, NotFoundError), open_cache(self.paths.draft(cache.id)) as file:
            draft = file.record
        # A draft is older than its cache if the process was killed between saving the cache and removing the draft.
        if draft is None or draft.updated <= cache.updated:
            return None
        with suppress(DamagedError):
            if draft.fingerprint == self.record(cache).fingerprint:
                return self.edits.applied(cache, draft)
        return replace(draft, id=cache.id, name=cache.name, note=cache.note)
