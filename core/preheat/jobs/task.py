"""Takes one job through its steps."""

import threading
import time
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any

from preheat.errors import DiskError, PreheatError, overload, reason
from preheat.events import Event, Progress
from preheat.jobs.job import Job
from preheat.jobs.request import Cancelled, Failed, Finished, Outcome
from preheat.steps import BackgroundTask, GoOn, ModelThread, Step, Steps, Stop, Wait


class Task:
    """Either the job's own thread or the model thread steps it, never both. `relay` takes events from other threads."""

    def __init__(
        self, job: Job[Any], steps: Steps[Any], relay: Callable[[Job[Any], Event], object], *, on_model_thread: bool
    ) -> None:
        self.job, self.priority = job, job.request.priority
        self.stepped_at = time.monotonic()
        self.has_read_chunk = False
        # The job's own thread sleeps on this while it has nothing to do. Unlike an event, a signal handler may use it.
        self.wakeups: SimpleQueue[None] = SimpleQueue()
        self._steps, self._relay = steps, relay
        self._depth = int(on_model_thread)
        self._pause: ModelThread | BackgroundTask[Any] | Wait | None = None
        self._is_stepping = self._was_stopped = False

    @property
    def is_on_model_thread(self) -> bool:
        return self._depth > 0

    @property
    def must_stop(self) -> bool:
        return self.job.is_cancelled and not self._was_stopped

    @property
    def may_be_stuck(self) -> bool:
        pause = self._pause
        return isinstance(pause, Wait) and not (self._is_stepping or pause.is_sure_to_end or pause.until())

    @property
    def is_ready(self) -> bool:
        pause = self._pause
        if self._is_stepping:  # Another thread has it, or its listener has made a call of its own.
            return False
        if isinstance(pause, BackgroundTask):
            return pause.is_done or (self.must_stop and pause.can_abandon)
        return self.must_stop or not isinstance(pause, Wait) or pause.until()

    def step(self, on_bug: Callable[[BaseException], object], *, refuses_wait: bool) -> Outcome[Any] | None:
        """Returns None while the job continues. With `refuses_wait`, the job's wait fails as busy."""
        self._is_stepping = True
        try:
            self._take(self._advance(refuses_wait))
        except StopIteration as end:
            return Cancelled(end.value) if self._was_stopped else Finished(end.value)
        except BaseException as error:
            self._steps.close()
            return Cancelled() if isinstance(error, Stop) else Failed(failure_of(error, on_bug))
        finally:
            self.stepped_at = time.monotonic()
            self._is_stepping = False
        return None

    def _advance(self, refuses_wait: bool) -> Step:
        """A stop is never raised after a change of thread or a finished background task, whose result would be lost."""
        pause, self._pause = self._pause, None
        if isinstance(pause, BackgroundTask) and pause.is_done:
            self._was_stopped |= pause.was_stopped
        elif self.must_stop and not isinstance(pause, ModelThread):
            self._was_stopped = True
            return self._steps.throw(Stop())
        elif isinstance(pause, Wait) and refuses_wait:
            return self._steps.throw(pause.refusal())
        return next(self._steps)

    def _take(self, step: Step) -> None:
        self.has_read_chunk = isinstance(step, Progress)
        self._pause = None if isinstance(step, Event | GoOn) else step
        if isinstance(step, GoOn):
            self.job.goes_on, self._was_stopped = True, False
        elif isinstance(step, ModelThread):
            self._depth += step.value
        elif isinstance(step, BackgroundTask):
            self._start(step)
        elif isinstance(step, Event) and self.is_on_model_thread:
            self.job.on_event(step)
        elif isinstance(step, Event):
            self._relay(self.job, step)

    def _start(self, background: BackgroundTask[Any]) -> None:
        """Each gets a thread, so that quick work never waits behind slow work."""
        # A job is stopped once. The background tasks with which it then saves run to their end.
        job, can_stop = self.job, not self._was_stopped

        def report(event: Event) -> None:
            if self._pause is background:
                self._relay(job, event)

        def run() -> None:
            background.run(report, lambda: can_stop and job.is_cancelled)
            job.wake()

        threading.Thread(target=run, name="preheat-background", daemon=True).start()


def failure_of(error: BaseException, on_bug: Callable[[BaseException], object]) -> PreheatError:
    if isinstance(error, PreheatError):
        return error.bare()
    if isinstance(error, OSError):
        return DiskError(f"A file could not be used: {reason(error)}.", "Check the disk, and try again.")
    if known := overload(error):
        return known
    on_bug(error)
    return PreheatError("Preheat hit a bug.", "The log has the details.")
