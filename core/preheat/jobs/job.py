"""A request that has been submitted: the handle that its asker holds."""

from collections.abc import Callable
from typing import Generic, TypeVar

from preheat.events import Event
from preheat.jobs.request import Failed, Finished, Outcome, Request

T = TypeVar("T")


class Job(Generic[T]):
    """`on_event` and then `on_end` are called on the scheduler's thread, or in a shared one on the file lane too."""

    def __init__(
        self,
        request: Request[T],
        on_event: Callable[[Event], object] = lambda event: None,
        on_end: Callable[[Outcome[T]], object] = lambda outcome: None,
    ) -> None:
        self.request = request
        self.on_event = on_event
        self.on_end = on_end
        self.outcome: Outcome[T] | None = None
        self.is_cancelled = False
        self.wake: Callable[[], object] = lambda: None

    @property
    def is_finished(self) -> bool:
        return isinstance(self.outcome, Finished)

    def cancel(self) -> None:
        """It ends at its next step, with whatever it could keep. Safe from any thread, and from a signal handler."""
        if self.request.can_stop:
            self.is_cancelled = True
            self.wake()

    def result(self) -> T | None:
        """Of a job that has ended. None if it was stopped with nothing to keep."""
        assert self.outcome is not None
        if isinstance(self.outcome, Failed):
            raise self.outcome.error
        return self.outcome.result
