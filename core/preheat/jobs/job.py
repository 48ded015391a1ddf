"""A request that has been submitted: the handle that its submitter holds."""

from collections.abc import Callable
from typing import Generic, TypeVar

from preheat.events import Event
from preheat.jobs.request import Failed, Finished, Outcome, Request

T = TypeVar("T")


class Job(Generic[T]):
    """A shared scheduler calls `on_event` and then `on_end` on any of its threads, one call at a time."""

    def __init__(
        self,
        request: Request[T],
        on_event: Callable[[Event], object] = lambda event: None,
        on_end: Callable[[Outcome[T]], object] = lambda outcome: None,
        wake: Callable[[], object] = lambda: None,
    ) -> None:
        self.request = request
        self.on_event = on_event
        self._on_end = on_end
        self.wake = wake
        self.outcome: Outcome[T] | None = None
        # Whether the job has answered its first stop with `GoOn`.
        self.goes_on = False
        self._is_stopped = self._must_end = False

    @property
    def is_cancelled(self) -> bool:
        return self._must_end or (self._is_stopped and not self.goes_on)

    @property
    def is_finished(self) -> bool:
        return isinstance(self.outcome, Finished)

    def cancel(self) -> None:
        """It ends at its next step, with whatever it could keep. Safe from any thread, and from a signal handler."""
        if self.request.can_stop:
            self._must_end = True
            self.wake()

    def stop(self) -> None:
        """As `cancel`, for someone who still waits for the result. The first time, the job may choose to `GoOn`."""
        if self.request.can_stop:
            self._must_end, self._is_stopped = self._must_end or self._is_stopped, True
            self.wake()

    def end(self, outcome: Outcome[T]) -> None:
        self.outcome = outcome
        self._on_end(outcome)

    def result(self) -> T | None:
        """The job must have ended. The result is None if it was stopped with nothing to keep."""
        assert self.outcome is not None
        if isinstance(self.outcome, Failed):
            raise self.outcome.error
        return self.outcome.result
