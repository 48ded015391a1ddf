"""Runs jobs for a program on its own thread, one call at a time."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from preheat.events import Event, Notice
from preheat.jobs.job import Job
from preheat.jobs.request import Request
from preheat.jobs.scheduler import Scheduler
from preheat.store.store import Store

T = TypeVar("T")


class Caller:
    def __init__(self, store: Store) -> None:
        self._raised: list[BaseException] = []
        self.scheduler = Scheduler(store, self._raised.append, is_shared=False)
        self._jobs: list[Job[Any]] = []
        self._must_stop = False
        # Whether the last job ran to its end.
        self.has_finished = True

    def stop(self) -> None:
        """The running job, or else the next."""
        self._must_stop = True
        for job in self._jobs[:]:
            job.stop()

    def run(self, request: Request[T], on_event: Callable[[Event], object], *, is_last: bool = True) -> T | None:
        """Whatever is raised meanwhile, by `on_event` or by a signal, first stops the job and lets it save.

        A stop that comes too late for a job that is not the call's last holds for the next.
        """
        interruptions: list[BaseException] = []

        def interrupt(error: BaseException) -> None:
            interruptions.append(error)
            job.cancel()

        def report(*events: Event) -> None:
            try:
                for event in (*map(Notice, self.scheduler.store.take_notices()), *events):
                    if all(isinstance(error, KeyboardInterrupt) for error in interruptions):
                        on_event(event)
            except BaseException as error:
                interrupt(error)

        job = self.scheduler.submit(request, report)
        self._jobs.append(job)
        if self._must_stop:
            job.cancel()
        with _on_ctrl_c(lambda: interrupt(KeyboardInterrupt())):
            while job.outcome is None:
                try:
                    self.scheduler.run_until_ended(job)
                except BaseException as error:
                    if interruptions:
                        raise
                    interrupt(error)
        report()
        self._jobs.remove(job)
        self.has_finished = job.is_finished
        interruptions += self._raised
        self._raised.clear()
        if is_last or interruptions or not job.is_finished:
            self._must_stop = False
        if interruptions:
            raise interruptions[0]
        return job.result()


@contextmanager
def _on_ctrl_c(handle: Callable[[], object]) -> Iterator[None]:
    """A program's own handler is left alone."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, lambda *_: handle())
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
