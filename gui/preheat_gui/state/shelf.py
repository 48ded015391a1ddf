"""The library's caches as the window lists them, kept in step with its folder."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from PySide6.QtCore import QFileSystemWatcher, QObject, QTimer, Signal

from preheat.errors import BusyError, PreheatError
from preheat.jobs.request import Failed, Outcome
from preheat.jobs.requests.building import Building
from preheat.jobs.requests.create import Create
from preheat.jobs.requests.import_file import Import
from preheat.store.library import Library
from preheat.store.listing import Cache
from preheat.store.settings import Settings
from preheat.store.store import Store
from preheat_gui.state.chores import Chores
from preheat_gui.state.jobs import Job, Jobs

_SETTLE_MILLISECONDS = 200


@dataclass(frozen=True)
class _Listing:
    settings: Settings
    folders: list[str]
    caches: list[Cache]
    total_bytes: int
    notices: list[str]


class Shelf(QObject):
    """`rewritten` carries the ids of the caches whose files are new."""

    changed = Signal()
    first_listed = Signal()
    rewritten = Signal(list)
    settings_read = Signal(object)
    noticed = Signal(str)

    def __init__(self, store: Store, chores: Chores, jobs: Jobs, parent: QObject) -> None:
        super().__init__(parent)
        self.caches: dict[str, Cache] = {}
        self.total_bytes = 0
        self.error: PreheatError | None = None
        self.is_listed = False
        self._store, self._chores, self._jobs = store, chores, jobs
        self._folders: list[str] = []
        self._soon = QTimer(self, singleShot=True, interval=_SETTLE_MILLISECONDS)
        self._soon.timeout.connect(self.refresh)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.directoryChanged.connect(lambda: self._soon.isActive() or self._soon.start())
        jobs.settled.connect(self._follow_job)

    @property
    def is_open(self) -> bool:
        return self.is_listed and self.error is None

    def listed(self) -> dict[str, Cache]:
        """The library's caches, and stand-ins without a path for those that have not been saved yet."""
        now, creating = time.time(), [job.request for job in self._jobs.builds() if isinstance(job.request, Create)]
        unsaved = {new.cache: Cache(new.cache, new.name, new.model, updated=now, last_used=now) for new in creating}
        return unsaved | self.caches

    def refresh(self) -> None:
        self._chores.run(lambda: self._store.use(self._read), self, self._take, self._lose)

    def edit(self, change: Callable[[Library], object]) -> None:
        self._chores.run(lambda: self._store.use(change), self, lambda _: self.refresh())

    def _read(self, library: Library) -> _Listing:
        home, places, caches = self._store.home, library.places, library.caches()
        folders = [str(path) for path in (home.path, places.root, places.folder)]
        return _Listing(home.settings(), folders, caches, places.total_bytes(), list(self._store.take_notices()))

    def _take(self, listing: _Listing) -> None:
        before, self.caches = self.caches, {cache.id: cache for cache in listing.caches}
        is_first = not self._folders
        if listing.folders != self._folders or self.error:
            self._watcher.addPaths(sorted(set(listing.folders) - set(self._watcher.directories())) or listing.folders)
        self._folders, self.total_bytes, self.error, self.is_listed = listing.folders, listing.total_bytes, None, True
        self.settings_read.emit(listing.settings)
        for notice in listing.notices:
            self.noticed.emit(notice)
        new = [id for id, cache in self.caches.items() if id not in before or before[id].updated != cache.updated]
        if new:
            self.rewritten.emit(new)
        self.changed.emit()
        if is_first:
            self.first_listed.emit()

    def _lose(self, error: PreheatError) -> None:
        if isinstance(error, BusyError) and self.is_open:
            self.noticed.emit(str(error))
            return
        self.error, self.is_listed, self.caches = error, True, {}
        self.changed.emit()

    def _follow_job(self, job: Job, outcome: Outcome[Any]) -> None:
        result = None if isinstance(outcome, Failed) else outcome.result
        # Until the next listing arrives, so that a new cache's row does not blink.
        if isinstance(result, Cache) and isinstance(job.request, Building | Import):
            self.caches = self.caches | {result.id: result}
            self.rewritten.emit([result.id])
            self.changed.emit()
        if job.title or (isinstance(outcome, Failed) and job.cache):
            self.refresh()
