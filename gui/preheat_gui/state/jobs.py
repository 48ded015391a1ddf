"""Submits requests to the scheduler, and reports on them on the GUI thread. Only frozen values cross threads."""

import logging
import time
import traceback
from bisect import bisect_left
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Qt, Signal

from preheat.answers.chat import Ask
from preheat.answers.fill import Fill
from preheat.events import CellsSaved, Event, Progress, Stage
from preheat.ingest.requests import Building
from preheat.jobs.request import Cancelled, Failed, Finished, Outcome, Request
from preheat.jobs.scheduler import Scheduler
from preheat.store.store import Store
from preheat.waiting import MOST_CRASHES, WaitingJob, WaitingList, outlives_quit
from preheat_gui.state.io_queue import IoQueue
from preheat_gui.state.worker import Worker

_CRASHED = "Preheat quit unexpectedly more than once during this job, so the job was not restarted."
_STOPPED = "The job was stopped before it saved anything. Its pasted text is kept until you dismiss this message."
_log = logging.getLogger(__name__)


class Job(QObject):
    """A submitted request, with signals for its events. A job with a `title` gets a row in the job bar."""

    reported = Signal(object)
    ended = Signal(object)
    finished = Signal(object)
    failed = Signal(object)
    stopping = Signal()
    started = Signal()

    def __init__(self, request: Request[Any], title: str, parent: QObject) -> None:
        super().__init__(parent)
        self.request = request
        self.title = title
        self.progress: Progress | None = None
        # A build's stage, while it is doing something other than reading, and the offsets at which its chunks ended.
        self.stage: Stage | None = None
        self.chunk_ends: list[int] = []
        self.waiting: WaitingJob | None = None
        self.is_abandoned = self.is_stopped = self._has_started = False
        self.submitted = time.monotonic()
        self.cancel: Callable[[], None] = lambda: None
        self.stop_for_result: Callable[[], None] = lambda: None

    @property
    def cache(self) -> str:
        return str(getattr(self.request, "cache", ""))

    def note_progress(self, event: Progress | Stage) -> None:
        if isinstance(event, Stage):
            self.stage = event
            return
        self.progress, self.stage = event, None
        del self.chunk_ends[bisect_left(self.chunk_ends, event.offset) :]  # A build can go back to a checkpoint.
        self.chunk_ends += [event.offset] if event.offset else []

    def mark_started(self) -> None:
        if not self._has_started:
            self._has_started = True
            self.started.emit()

    def stop(self, *, wants_result: bool = False) -> None:
        """If the user `wants_result`, a question to several caches is answered from those that it has reached."""
        self.is_stopped = True
        (self.stop_for_result if wants_result else self.cancel)()
        self.stopping.emit()

    def pause(self) -> None:
        """Stops the job. If its request outlives Quit, the next launch resumes it."""
        self.cancel()
        self.stopping.emit()

    def abandon(self) -> None:
        """Stops the job, and suppresses its remaining signals."""
        self.cancel()
        self.is_abandoned = True


class JobTracker(QObject):
    """Tracks the running jobs, and relays their events from the scheduler's threads to the GUI thread.

    `job_ended` is emitted before the job's own signals. `needs_retry` carries a WaitingJob that only the user may
    restart.
    """

    added = Signal(object)
    changed = Signal()
    progressed = Signal()
    cells_saved = Signal()
    job_ended = Signal(object, object)
    needs_retry = Signal(object)
    crashed = Signal(str)
    _reported = Signal(int, object)
    _ended = Signal(int, object)

    def __init__(self, store: Store, io_queue: IoQueue, parent: QObject) -> None:
        super().__init__(parent)
        self.scheduler = Scheduler(store, self._report_bug, is_shared=True)
        self.worker = Worker(self.scheduler, self)
        self._running: dict[int, Job] = {}
        self._count = 0
        self._io_queue, self._waiting = io_queue, WaitingList(store.home)
        self._is_closed = False
        self._reported.connect(self._report, Qt.ConnectionType.QueuedConnection)
        self._ended.connect(self._end, Qt.ConnectionType.QueuedConnection)

    def running(self) -> list[Job]:
        return list(self._running.values())

    def builds(self) -> list[Job]:
        return [job for job in self.running() if isinstance(job.request, Building)]

    def build_of(self, cache: str) -> Job | None:
        return next((job for job in self.builds() if job.cache == cache), None)

    def fill_of(self, table: str) -> Job | None:
        fills = (job for job in self.running() if isinstance(job.request, Fill) and job.request.table == table)
        return next((job for job in fills if not job.is_stopped), None)

    def stoppable(self, caches: Collection[str]) -> Job | None:
        """Returns the reply in progress on one of these targets, or else their oldest job that has a row."""
        jobs = [job for job in self.running() if job.cache in caches and (job.title or isinstance(job.request, Ask))]
        return min(jobs, key=lambda job: bool(job.title), default=None)

    def submit(self, request: Request[Any], title: str = "", finishes: WaitingJob | None = None) -> Job:
        """Starts a job. If it `finishes` a waiting job, that one stays in the waiting list until this succeeds."""
        return self._start(request, title, WaitingJob(request, title) if outlives_quit(request) else finishes)

    def resume_waiting(self) -> None:
        self._io_queue.run(self._waiting.load, self, self._resume)

    def forget(self, waiting: WaitingJob | None) -> None:
        if waiting:
            self._io_queue.run(partial(self._waiting.remove, waiting.key), self)

    def shut_down(self) -> None:
        self._is_closed = True
        self.scheduler.close()
        self.worker.wait()

    def _start(self, request: Request[Any], title: str, waiting: WaitingJob | None) -> Job:
        job = Job(request, title, self)
        if self._is_closed:
            return job
        self._count += 1
        self._running[self._count] = job
        self._save_waiting(job, waiting)
        report, end = partial(self._reported.emit, self._count), partial(self._ended.emit, self._count)
        submitted = self.scheduler.submit(request, report, end)
        job.stopping.connect(self.progressed)
        job.cancel, job.stop_for_result = submitted.cancel, submitted.stop
        if request.uses_model:
            self.worker.start()
        if title:
            self.added.emit(job)
        self.changed.emit()
        return job

    def _resume(self, found: list[WaitingJob]) -> None:
        """Starts the waiting jobs. Each waits until the previous one has started, so that they keep their order."""
        known = [job.waiting.key for job in self.running() if job.waiting]
        while found:
            waiting = found.pop(0)
            if waiting.failure or waiting.starts >= MOST_CRASHES:
                self.needs_retry.emit(replace(waiting, failure=waiting.failure or _CRASHED))
            elif waiting.key not in known:
                job = self._start(waiting.request, waiting.title, replace(waiting, starts=waiting.starts + 1))
                job.started.connect(partial(self._resume, found))
                return

    def _save_waiting(self, job: Job, waiting: WaitingJob | None) -> None:
        job.waiting = waiting
        if waiting:
            self._io_queue.run(partial(self._waiting.save, waiting), self)

    def _report_bug(self, error: BaseException) -> None:
        """Logs an unexpected error. It is called on the thread that raised the error."""
        _log.error("A job failed", exc_info=error)
        self.crashed.emit("".join(traceback.format_exception(error)))

    def _report(self, number: int, event: Event) -> None:
        if (job := self._running.get(number)) and not job.is_abandoned:
            if isinstance(event, Progress | Stage) and isinstance(job.request, Building):
                job.note_progress(event)
                self.progressed.emit()
            elif isinstance(event, CellsSaved):
                self.cells_saved.emit()
            job.reported.emit(event)
            job.mark_started()

    def _end(self, number: int, outcome: Outcome[Any]) -> None:
        job = self._running.pop(number)
        if isinstance(outcome, Failed):
            _log.warning("%s: %s", type(job.request).__name__, outcome.error.cause)
            self._save_waiting(job, job.waiting and replace(job.waiting, failure=str(outcome.error)))
        elif isinstance(outcome, Cancelled) and not job.is_stopped:
            self._save_waiting(job, job.waiting and replace(job.waiting, starts=0))
        elif isinstance(outcome, Cancelled) and outcome.result is None and job.waiting and job.request.has_pasted_text:
            self._save_waiting(job, replace(job.waiting, failure=_STOPPED))
            self.needs_retry.emit(job.waiting)
        else:
            self.forget(job.waiting)
        job.mark_started()
        self.job_ended.emit(job, outcome)
        job.blockSignals(job.is_abandoned)
        job.ended.emit(outcome)
        if isinstance(outcome, Finished):
            job.finished.emit(outcome.result)
        elif isinstance(outcome, Failed):
            job.failed.emit(outcome.error)
        self.changed.emit()
        job.deleteLater()


class LatestJob:
    """Runs one job at a time. A new request abandons the one before, so that an outdated result is never shown."""

    def __init__(self, jobs: JobTracker) -> None:
        self._jobs = jobs
        self._job: Job | None = None

    @property
    def is_running(self) -> bool:
        return self._job in self._jobs.running()

    def submit(self, request: Request[Any]) -> Job:
        self.abandon()
        self._job = self._jobs.submit(request)
        return self._job

    def abandon(self) -> None:
        if self._job:
            self._job.abandon()
        self._job = None
