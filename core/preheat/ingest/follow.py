"""Updates a cache or a collection that is kept up to date."""

import math
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from preheat.errors import BusyError, NotFoundError, PreheatError
from preheat.events import Event, Saved, Stage
from preheat.jobs.job import Job
from preheat.jobs.request import Priority, Request
from preheat.runtime.locks import Resource
from preheat.runtime.runtime import Runtime
from preheat.sources.automatic import reason_to_pause
from preheat.sources.changes import Changes
from preheat.sources.source_change import SourceChange
from preheat.steps import Steps, Stop, Wait, abandonable, followed, on_model_thread
from preheat.store.listing import State
from preheat.store.missing_files import MissingFiles
from preheat.store.target import Target
from preheat.store.upkeep import Upkeep

# A question waits for an update if the files are compared, and the update is expected to end, within these times.
_COMPARING_SECONDS = 2.0
MOST_SECONDS_FOR_A_QUESTION = 8.0
_BUSY_SECONDS = 0.25
_MOST_FILES_COUNTED = 200


class Follower:
    """It needs no model until `update`."""

    def __init__(self, runtime: Runtime, id: str) -> None:
        self._runtime, self._library, self._id = runtime, runtime.store.library(), id
        self._changes = Changes()

    @property
    def upkeep(self) -> Upkeep:
        return self._library.upkeep.for_target(self._id) or Upkeep(self._id)

    @property
    def is_blocked(self) -> bool:
        """Whether another job of this process is reading anything, or changing this target."""
        own = (self._runtime.locks.is_taken(lock, self._id) for lock in (Resource.COLLECTION, Resource.FILE))
        return self._runtime.locks.is_taken(Resource.READING) or any(own)

    def is_due(self, patience_seconds: float = math.inf) -> Steps[bool]:
        """Compare the files, and record why it is paused, if it is."""
        library, ocr_cache = self._library, self._runtime.store.home.ocr_cache
        try:
            target = library.resolve(self._id)
        except NotFoundError:
            return False
        missing = yield from abandonable(partial(library.missing_files, self._id))
        if pause := (yield from abandonable(partial(self._reason_to_pause, target, missing))):
            library.upkeep.edit(self._id, pause=pause, wait="")
            return False
        if missing:
            library.upkeep.edit(self._id, known_missing=missing.documents)
        self._changes = yield from abandonable(lambda: library.changes(target, ocr_cache, patience_seconds))
        if not target.kept_current or not (self._changes.are_in_the_files or target.is_unfinished):
            library.upkeep.edit(self._id, pause="", wait="", is_updating=False)
            return False
        return True

    def seconds(self) -> Steps[float]:
        from preheat.ingest.estimate import seconds_to_update

        return (yield from seconds_to_update(self._runtime, self._library.resolve(self._id), self._change()))

    def update(self) -> Steps[None]:
        """Hold `Resource.FOLLOWING`. If another process is updating the target, this raises `BusyError`."""
        runtime, library, id = self._runtime, self._library, self._id
        if not runtime.has_engine:
            yield from on_model_thread(runtime.start_engine)
        from preheat.ingest.cache_job import run_on_cache, update_cache
        from preheat.ingest.collection_job import CollectionJob, run_on_collection

        def count(event: Event) -> Event:
            if isinstance(event, Saved):
                library.upkeep.count_written(id, event.bytes)
            return event

        def update_documents(job: CollectionJob) -> Steps[None]:
            yield from job.update(change, tells_cost=False)
            unreadable.extend(job.unreadable)

        cache, change, edits = library.resolve(id).cache, self._change(), self._edits()
        was_updating, unreadable = self.upkeep.is_updating, list[str]()
        library.upkeep.edit(id, pause="", wait="", is_updating=True, tables_are_due=True)
        work: Steps[object] = (
            run_on_cache(runtime, cache, partial(update_cache, change=change, tells_cost=False))
            if cache
            else run_on_collection(runtime, id, update_documents)
        )
        try:
            yield from followed(work, count)
        except BusyError:
            library.upkeep.edit(id, is_updating=was_updating)
            raise
        except PreheatError as error:
            library.upkeep.edit(id, pause=str(error))
        else:
            library.upkeep.edit(id, is_updating=False, edits=edits, wait=" ".join(unreadable[:3]))

    def _change(self) -> SourceChange:
        return SourceChange(is_automatic=True, often_edited=frozenset(self.upkeep.edits))

    def _edits(self) -> dict[str, int]:
        """A collection's files never move, since an edit reads only its own part again."""
        spans, changed, old = (
            self._library.index.manifest(self._id).spans,
            set(self._changes.changed),
            self.upkeep.edits,
        )
        counts = ((span.path, old.get(span.path, 0) + (span.name in changed)) for span in spans)
        return dict(sorted((each for each in counts if each[1]), key=lambda each: -each[1])[:_MOST_FILES_COUNTED])

    def _reason_to_pause(self, target: Target, missing: MissingFiles | None) -> str:
        if target.state is State.DAMAGED:
            return "It is damaged. Rebuild it."
        if target.is_unfinished and not self.upkeep.is_updating:
            return "Its reading was stopped, or its space was freed. Resume it."
        if missing:
            reason = missing.reason_to_pause(self.upkeep.known_missing)
        else:
            reason = reason_to_pause(self._library.collections.manifest([cache.id for cache in target.caches]))
        return reason and f"{reason} If that is intended, update it yourself. Otherwise, put the files back."


@dataclass(frozen=True)
class _CatchUp(Request[bool]):
    """Runs an update that is due and short, for a question that waits. The result is whether one was tried."""

    target: str

    priority = Priority.REPLY
    # The job that asks the question already holds the move lock.
    uses_library = False

    def run(self, runtime: Runtime) -> Steps[bool]:
        follower, started = Follower(runtime, self.target), time.monotonic()
        while True:
            comparing = time.monotonic()
            if not (yield from follower.is_due(_COMPARING_SECONDS)):
                return comparing > started + _BUSY_SECONDS
            is_slow = time.monotonic() - comparing >= _COMPARING_SECONDS
            if is_slow or follower.upkeep.seconds_until_it_may_write:
                return False
            if (yield from follower.seconds()) > MOST_SECONDS_FOR_A_QUESTION:
                return False
            with suppress(BusyError), (yield from runtime.locks.take(Resource.FOLLOWING)):
                if not follower.is_blocked:
                    yield from follower.update()
                return True
            if time.monotonic() - started > MOST_SECONDS_FOR_A_QUESTION:
                return False
            yield from abandonable(partial(time.sleep, _BUSY_SECONDS))


def catch_up(runtime: Runtime, targets: Iterable[Target]) -> Steps[bool]:
    """Before a question, update those of its targets for which that takes only seconds. Returns whether any may differ.

    Each update is a job of its own, so that its notices, which can name private files, do not reach the asker.
    """
    library, has_run = runtime.store.library(), False
    if not (kept := {each.id for each in library.upkeep.all()} - runtime.known_current):
        return False
    for target in targets:
        member = library.collections.members.with_id_or_cache(target.id)
        for id in kept.intersection([target.id, member.collection if member else ""]):
            yield Stage(f"Looking for changes to {target.name}")
            job = runtime.start(_CatchUp(id))
            end = Wait("the update", partial(_has_ended, job), is_sure_to_end=True)
            try:
                yield end
            except Stop:
                job.cancel()
                yield end
                raise
            has_run |= job.is_finished and bool(job.result())
    return has_run


def _has_ended(job: Job[bool]) -> bool:
    return job.outcome is not None
