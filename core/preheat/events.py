"""What a running job reports. Every yield of an event is also a point at which the job can be stopped."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Stage:
    """A step that counts no tokens. `total` is 0 when its length is not known."""

    label: str
    done: int = 0
    total: int = 0
    in_bytes: bool = False
    seconds_left: float | None = None


@dataclass(frozen=True)
class Progress:
    """The model has read one more chunk."""

    offset: int
    total_tokens: int
    chunk: int
    tokens_per_second: float
    seconds_left: float


@dataclass(frozen=True)
class Notice:
    """Something that the user should know, though the job goes on."""

    message: str


@dataclass(frozen=True)
class ReplyText:
    """The next piece of a reply."""

    text: str
    is_reasoning: bool = False


Event: TypeAlias = Stage | Progress | Notice | ReplyText
Steps: TypeAlias = Generator[Event, None, T]


class Stop(BaseException):
    """Raised at a job's yield when it is cancelled. A job with work worth keeping catches it and saves."""


def finish(steps: Steps[T]) -> T:
    """Run steps to their end with nobody watching."""
    while True:
        try:
            next(steps)
        except StopIteration as end:
            result: T = end.value
            return result
