"""Watches the files of all that is kept up to date, and starts each update once saving has settled."""

import math
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from queue import Empty, SimpleQueue

from preheat.errors import PreheatError
from preheat.jobs.job import Job
from preheat.jobs.request import Failed, Finished, Outcome
from preheat.jobs.scheduler import Scheduler
from preheat.manage.upkeep import BUSY_SECONDS, Follow
from preheat.sources.paths import is_under, outermost, with_folders
from preheat.sources.watching import FileWatch, Folders
from preheat.store.library import Library
from preheat.store.lookup import with_id
from preheat.store.target import Target

SETTLING_SECONDS = 1.0
# A file that is written all the time, such as a log, must not hold up the others for ever.
_LONGEST_SETTLING_SECONDS = 60.0
# A network volume reports no events, so files are also compared after this time, or a thousand times the last one's.
_RECHECK_SECONDS = 300.0
_RETRY_SECONDS = 30.0
# The pause after comparing files or listing the library is this many times as long as that took.
_PAUSE_FACTOR = 5
_SLOW_COMPARISON_SECONDS = 0.1


@dataclass
class _Kept:
    """`places` are the real paths of its roots and links. `state` changes when another job has changed the target."""

    state: object
    places: list[str]
    hidden_files: frozenset[str]
    due_at: float = 0
    first_change: float | None = None
    not_before: float = 0

    def is_affected_by(self, path: str) -> bool:
        """Hidden files, such as git's own, are not read unless the user has ticked them."""
        for place in self.places:
            if is_under(path, place):
                is_hidden = "/." in path[len(place) :].removesuffix("/.gitignore")
                return not is_hidden or any(is_under(path, own) for own in self.hidden_files)
        return any(is_under(place, path) for place in self.places)


class Keeper:
    """It runs on a thread of its own, and has one job at a time. `on_start` is called before each, on that thread."""

    def __init__(self, scheduler: Scheduler, on_start: Callable[[], object] = lambda: None) -> None:
        self._scheduler, self._on_start = scheduler, on_start
        self._inbox: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._kept: dict[str, _Kept] = {}
        self._watch: FileWatch | None = None
        self._job: tuple[str, Job[float | None]] | None = None
        self._library_folders: list[str] = []
        self._list_at, self._listing_pause, self._is_closing = 0.0, 0.0, False
        self._thread = threading.Thread(target=self._run, name="preheat-keeper", daemon=True)
        self._thread.start()

    def close(self) -> None:
        """Cancel the running update. The scheduler lets it save."""
        self._is_closing = True
        self._inbox.put(lambda: None)
        self._thread.join()

    def _run(self) -> None:
        try:
            while not self._is_closing:
                self._turn()
        except Exception as error:
            self._scheduler.runtime.on_bug(error)
        finally:
            self._scheduler.runtime.known_current.clear()
            if self._job:
                self._job[1].cancel()
            if self._watch:
                self._watch.close()

    def _turn(self) -> None:
        if time.monotonic() >= self._list_at:
            self._list()
        times = {} if self._job else {id: max(kept.due_at, kept.not_before) for id, kept in self._kept.items()}
        id = min(times, key=times.__getitem__, default=None)
        if id and times[id] <= time.monotonic():
            self._start(id)
            return
        seconds = min([self._list_at, *times.values()]) - time.monotonic()
        with suppress(Empty):
            self._inbox.get(timeout=None if seconds == math.inf else max(0, seconds))()

    def _list(self) -> None:
        """Find out what is kept, and watch it. The watch begins before any of its files are compared."""
        started, self._list_at = time.monotonic(), math.inf
        try:
            self._scheduler.store.use(self._read)
        except PreheatError:  # The library's disk may be away.
            self._list_at = time.monotonic() + _RETRY_SECONDS
        self._listing_pause = _PAUSE_FACTOR * (time.monotonic() - started)
        if self._job and self._job[0] not in self._kept:
            self._job[1].cancel()
        self._scheduler.runtime.known_current.intersection_update(self._kept)
        sources = Folders.covering(place for kept in self._kept.values() for place in kept.places)
        own = Folders.covering(f"{folder}/-" for folder in self._library_folders)
        folders, old = Folders(sources.deep, sources.flat | own.flat), self._watch
        if not old or old.folders != folders:
            self._watch = FileWatch(folders, lambda paths: self._inbox.put(partial(self._note_changes, paths)))
            if old:
                old.close()
            # Whatever was written to the library before the watch began has to be seen too.
            self._list_at = min(self._list_at, time.monotonic() + SETTLING_SECONDS)

    def _read(self, library: Library) -> None:
        home, paths = self._scheduler.store.home, library.paths
        self._library_folders = [os.path.realpath(folder) for folder in (home.path, paths.root, paths.folder)]
        upkeeps, before, self._kept = library.upkeep.all(), self._kept, {}
        caches = library.caches() if upkeeps else []
        collections = library.collections.listed(caches) if upkeeps else []
        for upkeep in upkeeps:
            if target := with_id(upkeep.id, caches, collections):
                state = (target.updated, target.offset, target.is_unfinished, len(target.caches), upkeep.fills_tables)
                old = before.get(target.id)
                kept = old if old and old.state == state else _Kept(state, *_places_of(library, target))
                if old and kept is not old:
                    kept.due_at, kept.not_before = time.monotonic() + SETTLING_SECONDS, old.not_before
                self._kept[target.id] = kept

    def _note_changes(self, paths: list[str]) -> None:
        now = time.monotonic()
        outside = [path for path in paths if not any(is_under(path, own) for own in self._library_folders)]
        if any(path.endswith((".sqlite3", ".json", ".safetensors")) for path in set(paths).difference(outside)):
            self._list_at = min(self._list_at, now + max(SETTLING_SECONDS / 2, self._listing_pause))
        for id, kept in self._kept.items():
            if any(map(kept.is_affected_by, outside)):
                self._scheduler.runtime.known_current.discard(id)
                kept.first_change = kept.first_change or now
                kept.due_at = min(now + SETTLING_SECONDS, kept.first_change + _LONGEST_SETTLING_SECONDS)
                if any(is_under(place, path) for place in kept.places for path in outside):
                    self._list_at = min(self._list_at, now + SETTLING_SECONDS / 2)

    def _start(self, id: str) -> None:
        kept, started = self._kept[id], time.monotonic()
        kept.due_at, kept.first_change = math.inf, None
        self._on_start()

        def on_end(outcome: Outcome[float | None]) -> None:
            self._inbox.put(partial(self._end, id, outcome, time.monotonic() - started))

        self._job = id, self._scheduler.submit(Follow(id), on_end=on_end)

    def _end(self, id: str, outcome: Outcome[float | None], seconds: float) -> None:
        self._job, now = None, time.monotonic()
        if not (kept := self._kept.get(id)):
            return
        if isinstance(outcome, Finished) and outcome.result is None:
            if kept.due_at == math.inf and seconds > _SLOW_COMPARISON_SECONDS:
                self._scheduler.runtime.known_current.add(id)
            kept.due_at = min(kept.due_at, now + max(_RECHECK_SECONDS, 1000 * seconds))
            kept.not_before = now + min(_PAUSE_FACTOR * seconds, 5 * SETTLING_SECONDS)
        else:
            retry = _RETRY_SECONDS if isinstance(outcome, Failed) else outcome.result or BUSY_SECONDS
            kept.due_at, kept.not_before = now, now + retry


def _places_of(library: Library, target: Target) -> tuple[list[str], frozenset[str]]:
    """The real paths to watch, and the hidden files among them that the user has ticked."""
    roots = library.roots(target)
    manifests = [library.index.manifest(cache.id) for cache in target.caches]
    files = {span.path for manifest in manifests for span in manifest.spans if span.has_file}
    folders = with_folders(map(os.path.dirname, files))
    inside = (path for path in folders if any(is_under(path, root) for root in roots))
    links = filter(os.path.islink, (*files, *inside))
    ticked = (path for manifest in manifests for path in manifest.selection.included)
    return outermost(map(os.path.realpath, (*roots, *links))), frozenset(map(os.path.realpath, ticked))
