"""Runs each job on a thread of its own, and gives jobs their turns on the model thread.

The model thread is whichever thread calls `serve`, `run_until_ended` or `turn`.
"""

import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from preheat.events import Event
from preheat.jobs.job import Job
from preheat.jobs.request import Outcome, Priority, Request
from preheat.jobs.task import Task
from preheat.runtime.runtime import Runtime
from preheat.steps import Steps, Wait, on_model_thread
from preheat.store.store import Store

T = TypeVar("T")

# A question's file work takes milliseconds. A build that began a chunk meanwhile would hold it up for much longer.
_GRACE_SECONDS = 0.25
_FIRST, _IN_TURN, _LAST = range(3)


class Scheduler:
    """One that `is_shared` serves several front ends at once, and keeps several caches loaded.

    Otherwise there is one caller, who runs it: every event reaches that caller's thread before the work continues.
    """

    def __init__(self, store: Store, on_bug: Callable[[BaseException], object], *, is_shared: bool) -> None:
        self.store = store
        self.runtime = Runtime(
            store,
            on_bug,
            is_shared=is_shared,
            submit=self._submit_to_model_thread,
            start=self._start_for_a_job,
            wake=self._wake,
            give_way=self._give_way,
        )
        self._is_shared = is_shared
        # Any thread may add or remove a task, so loops go over a copy.
        self._tasks: list[Task] = []
        self._inbox: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._build_is_owed = False
        self._idle_seconds: float | None = None
        self._idle_since = time.monotonic()
        self._is_closing = False
        self._calls = 0

    def submit(
        self,
        request: Request[T],
        on_event: Callable[[Event], object] = lambda event: None,
        on_end: Callable[[Outcome[T]], object] = lambda outcome: None,
    ) -> Job[T]:
        """Any thread may call this."""
        job, key = Job(request, on_event, on_end, self._wake), request.serial_key
        earlier = [task.job for task in self._tasks[:] if key and task.job.request.serial_key == key]
        self._tasks.append(task := Task(job, self._steps(request, earlier), self._relay, on_model_thread=False))
        threading.Thread(target=self._run_own_steps, args=[task], name="preheat-job", daemon=True).start()
        return job

    def unload_after(self, idle_seconds: float | None) -> None:
        self._idle_seconds = idle_seconds
        self._wake()

    def expect_question(self) -> None:
        """Someone is typing one, so a build should read in short chunks for a while."""
        self.runtime.note_demand()

    def close(self) -> None:
        """Have `serve` stop every job, let it save, and return."""
        self._is_closing = True
        self._wake()

    def serve(self) -> None:
        while not self._is_closing or self._tasks:
            self.turn()
        self.runtime.stop_engine()

    def run_until_ended(self, job: Job[Any]) -> None:
        self._calls += 1
        self._wake_job_threads()
        try:
            while job.outcome is None:
                self.turn()
        finally:
            self._calls -= 1

    def turn(self) -> None:
        """Have one job take one step on this thread, or wait for a reason to."""
        was_woken = False
        while not self._inbox.empty():
            was_woken = True
            self._inbox.get()()
        if self._is_closing:
            for running in self._tasks[:]:
                if not running.job.is_cancelled:
                    running.job.cancel()
        task = self._next()
        if task and not (grace := self._grace(task)):
            self._step_on_model_thread(task)
        elif was_woken:  # The caller looks first at what has changed.
            return
        elif task:
            self._sleep(grace)
        elif self._tasks:
            self._sleep(None)
        elif not self._is_closing:
            self._idle()

    def _steps(self, request: Request[object], earlier: list[Job[Any]]) -> Steps[object]:
        if earlier:
            yield Wait(request.serial_key, lambda: all(job.outcome for job in earlier))
        if request.uses_model and not self.runtime.has_engine:
            yield from on_model_thread(self.runtime.start_engine)
        with ExitStack() as held:
            if request.uses_library:
                held.enter_context((yield from self.store.move_lock.shared()))
            return (yield from request.run(self.runtime))

    def _submit_to_model_thread(self, request: Request[object]) -> Job[object]:
        job = Job(request, wake=self._wake)
        self._tasks.append(Task(job, request.run(self.runtime), self._relay, on_model_thread=True))
        return job

    def _start_for_a_job(self, request: Request[object]) -> Job[object]:
        return self.submit(request, on_end=lambda _: self._wake())

    def _give_way(self) -> None:
        for task in self._tasks[:]:
            if task.priority is Priority.BACKGROUND:
                task.job.cancel()

    def _run_own_steps(self, task: Task) -> None:
        while task.job.outcome is None:
            if self._is_due_on_own_thread(task):
                self._step(task)
                self._wake()
            else:
                task.wakeups.get()

    def _is_due_on_own_thread(self, task: Task) -> bool:
        return not task.is_on_model_thread and (task.is_ready or self._is_stuck(task))

    def _next(self) -> Task | None:
        tasks = [task for task in self._tasks[:] if task.is_on_model_thread]
        ready = [task for task in tasks if task.is_ready] or list(filter(self._is_stuck, tasks))
        if not any(task.priority is Priority.BUILD for task in ready):
            self._build_is_owed = False
        return min(ready, key=lambda task: (self._rank(task), task.stepped_at), default=None)

    def _is_stuck(self, task: Task) -> bool:
        """With one caller, a call from inside `on_event` may be waiting for the very call that it holds up."""
        return not self._is_shared and self._calls > 1 and task.may_be_stuck

    def _rank(self, task: Task) -> int:
        """Only a build's chunks are long. All other steps take turns, since a reply may be waiting for any of them."""
        if task.must_stop or (self._build_is_owed and task.priority is Priority.BUILD):
            return _FIRST
        return _LAST if task.priority in (Priority.BUILD, Priority.BACKGROUND) and task.has_read_chunk else _IN_TURN

    def _grace(self, task: Task) -> float:
        """How much longer this task should hold back."""
        if self._rank(task) != _LAST:
            return 0
        asked = [other.stepped_at for other in self._tasks[:] if other.priority is Priority.REPLY]
        return max(0, max(asked) + _GRACE_SECONDS - time.monotonic()) if asked else 0

    def _step_on_model_thread(self, task: Task) -> None:
        self.runtime.enter_thread()
        self._step(task)
        if task.priority is Priority.BUILD and task.has_read_chunk:
            self._build_is_owed = False
        self._wake_job_threads()
        if not any(other.is_on_model_thread for other in self._tasks[:]):
            self.runtime.on_idle()

    def _step(self, task: Task) -> None:
        if (outcome := task.step(self.runtime.on_bug, refuses_wait=self._is_stuck(task))) is not None:
            self._build_is_owed |= task.priority is Priority.REPLY
            self._idle_since = time.monotonic()
            try:
                task.job.end(outcome)
            finally:
                self._tasks.remove(task)
                task.wakeups.put(None)

    def _relay(self, job: Job[Any], event: Event) -> None:
        """Pass on an event from any thread but the model thread."""
        if self._is_shared:
            job.on_event(event)
            return
        delivered = threading.Event()

        def deliver() -> None:
            try:
                if job.outcome is None:
                    job.on_event(event)
            finally:
                delivered.set()

        self._inbox.put(deliver)
        while not delivered.wait(0.1) and job.outcome is None:
            pass

    def _idle(self) -> None:
        if not (self._idle_seconds and self.runtime.has_engine and self.runtime.memory.loaded_models()):
            self._sleep(None)
        elif (left := self._idle_since + self._idle_seconds - time.monotonic()) > 0:
            self._sleep(left)
        else:
            self.runtime.memory.unload()

    def _sleep(self, seconds: float | None) -> None:
        with suppress(Empty):
            self._inbox.get(timeout=seconds)()

    def _wake(self) -> None:
        """Something has changed that a job may be waiting for."""
        self._wake_job_threads()
        self._inbox.put(lambda: None)

    def _wake_job_threads(self) -> None:
        for task in self._tasks[:]:
            if self._is_due_on_own_thread(task):
                task.wakeups.put(None)
