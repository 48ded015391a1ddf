"""What all screens share: the library's content, the settings and the running jobs."""

import logging
import time
from contextlib import suppress
from functools import partial
from typing import Any

from PySide6.QtCore import QFileSystemWatcher, QObject, QSettings, QTimer, Signal

from preheat.errors import PreheatError
from preheat.events import Event, Progress
from preheat.jobs import requests as r
from preheat.jobs.results import Failed, Finished, Outcome
from preheat.sources.changes import Changes, find_changes
from preheat.store.library import Cache, Library
from preheat.store.settings import Home, Settings
from preheat_gui.chores import Chores
from preheat_gui.worker import Ticket, Worker

_SETTLE_MILLISECONDS = 200
_WATCH_SECONDS = 3


class Job(QObject):
    """A request as the window follows it. A job with a `title` gets a row at the bottom of the window."""

    reported = Signal(object)
    ended = Signal(object)
    finished = Signal(object)
    failed = Signal(object)
    stopping = Signal()

    def __init__(self, request: r.Request, title: str, parent: QObject) -> None:
        super().__init__(parent)
        self.request = request
        self.title = title
        self.ticket = Ticket(request)
        self.progress: Progress | None = None
        self.is_abandoned = False
        self.submitted = time.monotonic()

    @property
    def cache(self) -> str:
        return str(getattr(self.request, "cache", ""))

    def stop(self) -> None:
        self.ticket.cancel.set()
        self.stopping.emit()

    def abandon(self) -> None:
        """Stop it, and hear no more of it."""
        self.ticket.cancel.set()
        self.is_abandoned = True


class AppState(QObject):
    library_changed = Signal()
    changes_found = Signal(str)
    progressed = Signal(str)
    jobs_changed = Signal()
    job_added = Signal(object)
    settings_changed = Signal()
    noticed = Signal(str)
    _changes_checked = Signal(str, object)

    def __init__(self, home: Home, memory: QSettings, parent: QObject) -> None:
        super().__init__(parent)
        self.home = home
        self.library: Library | None = None
        self.library_error: PreheatError | None = None
        self.is_listed = False
        self.caches: dict[str, Cache] = {}
        self.total_bytes = 0
        self.changes: dict[str, Changes] = {}
        self.jobs: dict[Ticket, Job] = {}
        self.settings = Settings()
        self.memory = memory
        self.chores = Chores(self)
        self.worker = Worker(home, self)
        self.worker.reported.connect(self._report)
        self.worker.ended.connect(self._end)
        self._checks = Chores(self)
        self._check_round = 0
        self._watched = ""
        self._watch_again = QTimer(self, singleShot=True)
        self._watch_again.timeout.connect(self._check_watched)
        self._changes_checked.connect(self._note_changes)
        self._soon = QTimer(self, singleShot=True, interval=_SETTLE_MILLISECONDS)
        self._soon.timeout.connect(self.refresh)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.directoryChanged.connect(lambda: self._soon.isActive() or self._soon.start())

    def submit(self, request: r.Request, title: str = "") -> Job:
        job = Job(request, title, self)
        self.jobs[job.ticket] = job
        self.worker.submit(job.ticket)
        if title:
            self.job_added.emit(job)
        self.jobs_changed.emit()
        return job

    def build_of(self, cache: str) -> Job | None:
        return next((job for job in self.builds() if job.cache == cache), None)

    def builds(self) -> list[Job]:
        return [job for job in self.jobs.values() if isinstance(job.request, r.Building)]

    def listed(self) -> dict[str, Cache]:
        """The library's caches, and stand-ins without a path for those that have not been saved yet."""
        now, creating = time.time(), [job.request for job in self.builds() if isinstance(job.request, r.Create)]
        unsaved = {new.cache: Cache(new.cache, new.name, new.model, updated=now, last_used=now) for new in creating}
        return unsaved | self.caches

    def change_settings(self, **changes: Any) -> None:
        self.home.change(**changes)
        self._take_settings(self.home.settings())
        if "library" in changes:
            self.refresh()

    def refresh(self) -> None:
        self.chores.run(self._read_library, self, self._take_library, self._lose_library)

    def look_for_changes(self) -> None:
        """Compare every cache with its source files. A later call takes over from an earlier one."""
        self._check_round += 1
        ids = sorted(self.caches, key=lambda id: id != self._watched)
        self._checks.run(partial(self._check, ids, self._check_round), self, lambda _: None)

    def keep_an_eye_on(self, id: str) -> None:
        """The cache on screen is compared with its sources again and again."""
        if id != self._watched:
            self._watched = id
            self._watch_again.start(_SETTLE_MILLISECONDS)

    def shut_down(self) -> None:
        self._soon.stop()
        self.worker.shut_down()
        self._checks.shut_down()
        self.chores.shut_down()

    def _read_library(self) -> tuple[Settings, Library, list[Cache], int]:
        settings = self.home.settings()
        keep = self.library if settings.library == self.settings.library else None
        library = keep or Library.open(self.home)
        return settings, library, library.caches(), library.total_bytes()

    def _take_library(self, found: tuple[Settings, Library, list[Cache], int]) -> None:
        settings, library, caches, self.total_bytes = found
        before, self.caches = self.caches, {cache.id: cache for cache in caches}
        if library is not self.library:
            self._watcher.addPaths([str(path) for path in {self.home.path, library.root, library.folder}])
        self.library, self.library_error, self.is_listed = library, None, True
        self._take_settings(settings)
        for notice in library.catalogue.take_notices():
            self.noticed.emit(notice)
        rewritten = [
            cache.id for cache in caches if cache.id not in before or before[cache.id].updated != cache.updated
        ]
        for id in rewritten:
            self.changes.pop(id, None)
        self.library_changed.emit()
        if rewritten:
            QTimer.singleShot(_SETTLE_MILLISECONDS, self, self.look_for_changes)

    def _lose_library(self, error: PreheatError) -> None:
        self.library, self.library_error, self.is_listed, self.caches = None, error, True, {}
        self.library_changed.emit()

    def _take_settings(self, settings: Settings) -> None:
        changed, self.settings = settings != self.settings, settings
        if self.worker.idle_seconds != (settings.idle_minutes * 60 or None):
            self.worker.set_idle_minutes(settings.idle_minutes)
        if changed:
            self.settings_changed.emit()

    def _check_watched(self) -> None:
        """A folder that takes long to go through is gone through less often."""

        def again(seconds: float) -> None:
            if not self._watch_again.isActive():
                self._watch_again.start(int(1000 * max(_WATCH_SECONDS, 50 * seconds)))

        if self._watched:
            self._checks.run(partial(self._check, [self._watched], self._check_round), self, again)

    def _check(self, ids: list[str], round: int) -> float:
        """Return the seconds that it took."""
        started = time.monotonic()
        for id in ids:
            if round != self._check_round or self._checks.is_closed or not (library := self.library):
                break
            with suppress(PreheatError):  # An update would say why.
                manifest = library.manifest(id)
                if (changes := find_changes(manifest.selection, manifest.spans)) != self.changes.get(id, Changes()):
                    self._changes_checked.emit(id, changes)
        return time.monotonic() - started

    def _note_changes(self, id: str, changes: Changes) -> None:
        self.changes[id] = changes
        self.changes_found.emit(id)

    def _report(self, ticket: Ticket, event: Event) -> None:
        if (job := self.jobs.get(ticket)) and not job.is_abandoned:
            if isinstance(event, Progress) and isinstance(job.request, r.Building):
                job.progress = event
                self.progressed.emit(job.cache)
            job.reported.emit(event)

    def _end(self, ticket: Ticket, outcome: Outcome) -> None:
        job = self.jobs.pop(ticket, None)
        if job is None:
            return
        if isinstance(outcome, Failed):
            logging.getLogger(__name__).warning("%s: %s", type(job.request).__name__, outcome.error.cause)
        result = None if isinstance(outcome, Failed) else outcome.result
        # Until the next listing arrives, so that a new cache's row does not blink.
        if isinstance(result, Cache) and isinstance(job.request, r.Building | r.Import):
            self.caches = self.caches | {result.id: result}
            self.changes.pop(result.id, None)
            self.library_changed.emit()
        job.blockSignals(job.is_abandoned)
        job.ended.emit(outcome)
        if isinstance(outcome, Finished):
            job.finished.emit(outcome.result)
        elif isinstance(outcome, Failed):
            job.failed.emit(outcome.error)
        self.jobs_changed.emit()
        if job.title or (isinstance(outcome, Failed) and job.cache):
            self.refresh()
        job.deleteLater()
