"""A job is a generator of steps. A step reports an event, waits, or moves the job to or from the model thread."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from enum import Enum
from typing import Any, Generic, TypeAlias, TypeVar, cast

from preheat.errors import BusyError
from preheat.events import Event

T = TypeVar("T")


class Stop(BaseException):
    """Raised at a cancelled job's next event or wait. A job with work worth keeping catches it and saves."""


class ModelThread(Enum):
    """The job's next step runs on the model thread, or no longer needs to. These steps come in pairs, and may nest."""

    ENTER = 1
    LEAVE = -1


class GoOn:
    """The job has caught a stop, and wants to finish with what it has. A second stop, or a cancel, is raised anew."""


@dataclass(eq=False)
class BackgroundTask(Generic[T]):
    """Steps that run on a new thread. Their job continues when they are done, or at a stop if it `can_abandon` them."""

    steps: "Steps[T]"
    can_abandon: bool
    is_done: bool = False
    was_stopped: bool = False
    result: T | None = None
    error: BaseException | None = None

    def run(self, report: Callable[[Event], object], is_cancelled: Callable[[], bool]) -> None:
        def watch(event: Event) -> None:
            report(event)
            if self.can_abandon and not self.was_stopped and is_cancelled():
                self.was_stopped = True
                raise Stop

        try:
            self.result = finish(self.steps, watch)
        except BaseException as error:
            self.error = error
        self.is_done = True


@dataclass(frozen=True)
class Wait:
    """The job cannot continue `until` another has released `what`.

    A scheduler with one caller refuses a wait, unless it `is_sure_to_end`.
    """

    what: str
    until: Callable[[], bool]
    is_sure_to_end: bool = False

    def refusal(self) -> BusyError:
        return BusyError(f"Another job is using {self.what}.", "Wait for it, or stop it.")


Step: TypeAlias = Event | ModelThread | BackgroundTask[Any] | Wait | GoOn
Steps: TypeAlias = Generator[Step, None, T]
Work: TypeAlias = Steps[T] | Callable[[], T]


def on_model_thread(work: Work[T]) -> Steps[T]:
    """Run work that touches MLX. It takes turns with that of other jobs, a step at a time."""
    yield ModelThread.ENTER
    try:
        result = yield from _as_steps(work)
    except GeneratorExit:
        raise
    except BaseException:
        yield ModelThread.LEAVE
        raise
    yield ModelThread.LEAVE
    return result


def in_background(work: Work[T]) -> Steps[T]:
    """Run file work for code on the model thread, which other jobs use meanwhile. A stop waits for its end."""
    return _result_of(BackgroundTask(_as_steps(work), can_abandon=False))


def abandonable(work: Work[T]) -> Steps[T]:
    """Run work that a stop does not wait for, since it may be slow or stuck. It must own all that it uses."""
    return _result_of(BackgroundTask(_as_steps(work), can_abandon=True))


def _as_steps(work: Work[T]) -> Steps[T]:
    return work() if callable(work) else (yield from work)


def _result_of(background: BackgroundTask[T]) -> Steps[T]:
    yield background
    try:
        if background.error:
            raise background.error
        return cast("T", background.result)
    finally:
        background.error = None  # Or the error and this frame would keep each other, and the job's arrays, alive.


def followed(steps: Steps[T], change: Callable[[Event], Event], *, repeats_stop: bool = True) -> Steps[T]:
    """Run one of a job's several tasks. Each of its events is changed, and what `change` raises is raised in it.

    With `repeats_stop`, a stop that it catches in order to save is raised again at its end.
    """
    was_stopped = False
    try:
        step = next(steps)
        while True:
            try:
                yield change(step) if isinstance(step, Event) else step
            except GeneratorExit:
                steps.close()
                raise
            except BaseException as error:
                was_stopped |= isinstance(error, Stop)
                step = steps.throw(error)
            else:
                was_stopped |= isinstance(step, BackgroundTask) and step.was_stopped
                step = next(steps)
    except StopIteration as end:
        result: T = end.value
    if was_stopped and repeats_stop:
        raise Stop
    return result


def reporting(steps: Steps[T], report: Callable[[Event], object]) -> Generator[None, None, T]:
    """Run steps that are all events, and pause after each."""
    with closing(steps):
        while True:
            try:
                step = next(steps)
            except StopIteration as end:
                return cast("T", end.value)
            assert isinstance(step, Event)
            report(step)
            yield


def finish(steps: Steps[T], watch: Callable[[Event], object] = lambda event: None) -> T:
    """Run steps to their end on this thread, background tasks included. What `watch` raises is raised in them."""
    try:
        step = next(steps)
        while True:
            try:
                _take(step, watch)
            except BaseException as error:
                step = steps.throw(error)
            else:
                step = next(steps)
    except StopIteration as end:
        result: T = end.value
        return result


def _take(step: Step, watch: Callable[[Event], object]) -> None:
    if isinstance(step, BackgroundTask):
        step.run(watch, lambda: False)
    elif isinstance(step, Wait):
        raise step.refusal()
    else:
        assert isinstance(step, Event), "Only a job can move to the model thread."
        watch(step)
