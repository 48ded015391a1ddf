"""Holds the window's listing of the library, and updates it when the library's folder changes."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from PySide6.QtCore import QFileSystemWatcher, QObject, Signal

from preheat.errors import BusyError, PreheatError
from preheat.ingest.requests import Building, Collect, Create
from preheat.jobs.request import Failed, Outcome
from preheat.manage.transfer import Import
from preheat.store.library import Library
from preheat.store.listing import Cache
from preheat.store.settings import Settings
from preheat.store.store import Store
from preheat.store.target import Target, TargetKind, list_targets
from preheat.store.upkeep import Upkeep
from preheat.tables.cells import StoredTable
from preheat_gui.state.io_queue import IoQueue
from preheat_gui.state.jobs import Job, JobTracker
from preheat_gui.triggers import delayed

T = TypeVar("T")

_SHORTEST_PAUSE_MILLISECONDS = 200
_LONGEST_PAUSE_MILLISECONDS = 5000
# While the folder keeps changing, as when a table is filled, the pause after a listing is this many times its length.
_PAUSE_FACTOR = 5


@dataclass(frozen=True)
class _Listing:
    settings: Settings
    folders: list[str]
    caches: list[Cache]
    collections: list[Target]
    targets: dict[str, Target]
    parents: dict[str, str]
    tables: list[StoredTable]
    private: frozenset[str]
    upkeep: dict[str, Upkeep]
    total_bytes: int
    notices: list[str]
    seconds: float


class LibraryState(QObject):
    """`rewritten` carries the ids of the caches whose files are new.

    `targets` has every cache and collection, and each document that is not simply one cache.
    `parents` maps a cache or a document to the target that holds it.
    """

    changed = Signal()
    first_listed = Signal()
    rewritten = Signal(list)
    settings_read = Signal(object)
    notice_posted = Signal(str)

    def __init__(self, store: Store, io_queue: IoQueue, jobs: JobTracker, parent: QObject) -> None:
        super().__init__(parent)
        self.caches: dict[str, Cache] = {}
        self.collections: list[Target] = []
        self.targets: dict[str, Target] = {}
        self.parents: dict[str, str] = {}
        self.tables: list[StoredTable] = []
        self.private: frozenset[str] = frozenset()
        self.upkeep: dict[str, Upkeep] = {}
        self.total_bytes = 0
        self.error: PreheatError | None = None
        self.is_listed = False
        self._store, self._io_queue, self._jobs = store, io_queue, jobs
        self._folders: list[str] = []
        self._timer = delayed(self, _SHORTEST_PAUSE_MILLISECONDS, self.refresh)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.directoryChanged.connect(lambda: self._timer.isActive() or self._timer.start())
        jobs.job_ended.connect(self._follow_job)

    @property
    def is_open(self) -> bool:
        return self.is_listed and self.error is None

    def listed(self) -> dict[str, Target]:
        """Returns `targets`, and also those that running jobs have not saved yet."""
        creating = [job.request for job in self._jobs.builds() if isinstance(job.request, Create | Collect)]
        unsaved = (Target(new.cache, new.name, TargetKind.UNSAVED, new.model, (), time.time()) for new in creating)
        return {target.id: target for target in unsaved} | self.targets

    def with_parents(self, id: str) -> list[str]:
        """Returns the id, followed by the ids of its document and its collection."""
        return [id, *self.with_parents(self.parents[id])] if id in self.parents else [id]

    def documents_of(self, collection: Target) -> list[Target]:
        """Returns the collection's documents. A document that consists of one cache is returned as that cache."""
        return [self.targets.get(each.id) or self.targets[each.caches[0].id] for each in collection.documents]

    def build_of(self, id: str) -> Job | None:
        """Returns the job that is reading the target. That may be the job of its collection."""
        is_done = id in self.targets and not self.targets[id].is_unfinished
        return next(filter(None, map(self._jobs.build_of, [id] if is_done else self.with_parents(id))), None)

    def upkeep_of(self, id: str) -> Upkeep | None:
        """Returns the setting that keeps the target up to date, which may be its collection's."""
        return next((self.upkeep[each] for each in self.with_parents(id) if each in self.upkeep), None)

    def tables_of(self, id: str) -> list[StoredTable]:
        return [table for table in self.tables if id in table.targets]

    def refresh(self) -> None:
        self.run(self._read, self, self._apply_listing, self._fail)

    def when_listed(self, owner: QObject, then: Callable[[], object]) -> None:
        """Lists the library again, and calls `then` once that listing is in place."""
        self.refresh()
        self._io_queue.run(lambda: None, owner, lambda _: then())

    def run(
        self,
        work: Callable[[Library], T],
        owner: QObject,
        on_result: Callable[[T], object] = lambda result: None,
        on_error: Callable[[PreheatError], object] | None = None,
    ) -> None:
        """Calls `work` with the library on the I/O thread. The other arguments are those of `IoQueue.run`."""
        self._io_queue.run(lambda: self._store.use(work), owner, on_result, on_error)

    def edit(self, change: Callable[[Library], T], on_result: Callable[[T], object] = lambda result: None) -> None:
        """Changes the library on the I/O thread, and lists it again."""
        self.run(change, self, on_result)
        self.refresh()

    def _read(self, library: Library) -> _Listing:
        started = time.monotonic()
        home, paths, caches = self._store.home, library.paths, library.caches()
        folders = [str(path) for path in (home.path, paths.root, paths.folder)]
        collections, tables = library.collections.listed(caches), library.tables.all()
        private, size, notices = library.privacy.hidden(), paths.total_bytes(), list(self._store.take_notices())
        upkeep = {each.id: each for each in library.upkeep.all()}
        contents = (caches, collections, *list_targets(caches, collections), tables)
        return _Listing(home.settings(), folders, *contents, private, upkeep, size, notices, time.monotonic() - started)

    def _apply_listing(self, listing: _Listing) -> None:
        before, self.caches = self.caches, {cache.id: cache for cache in listing.caches}
        self.tables, self.private, self.upkeep = listing.tables, listing.private, listing.upkeep
        self.collections, self.targets, self.parents = listing.collections, listing.targets, listing.parents
        pause = int(1000 * listing.seconds * _PAUSE_FACTOR)
        self._timer.setInterval(min(_LONGEST_PAUSE_MILLISECONDS, max(_SHORTEST_PAUSE_MILLISECONDS, pause)))
        is_first = not self._folders
        if listing.folders != self._folders or self.error:
            self._watcher.addPaths(sorted(set(listing.folders) - set(self._watcher.directories())) or listing.folders)
        self._folders, self.total_bytes, self.error, self.is_listed = listing.folders, listing.total_bytes, None, True
        self.settings_read.emit(listing.settings)
        for notice in listing.notices:
            self.notice_posted.emit(notice)
        new = [id for id, cache in self.caches.items() if id not in before or before[id].updated != cache.updated]
        if new:
            self.rewritten.emit(new)
        self.changed.emit()
        if is_first:
            self.first_listed.emit()

    def _fail(self, error: PreheatError) -> None:
        if isinstance(error, BusyError) and self.is_open:
            self.notice_posted.emit(str(error))
            return
        self.error, self.is_listed = error, True
        self.caches, self.collections, self.targets, self.parents = {}, [], {}, {}
        self.changed.emit()

    def _follow_job(self, job: Job, outcome: Outcome[Any]) -> None:
        result = None if isinstance(outcome, Failed) else outcome.result
        # The result stands in until the next listing arrives, so that a new cache's row does not flicker.
        if isinstance(result, Cache) and isinstance(job.request, Building | Import):
            self.caches = self.caches | {result.id: result}
            self.targets = self.targets | {result.id: Target.of_cache(result)}
            self.rewritten.emit([result.id])
            self.changed.emit()
        if job.title or (isinstance(outcome, Failed) and job.cache):
            self.refresh()
