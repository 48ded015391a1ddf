"""What every request is, and the ways in which it can end."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum, auto
from typing import ClassVar, Generic, TypeAlias, TypeVar

from preheat.errors import PreheatError
from preheat.runtime.runtime import Runtime
from preheat.steps import Steps

T = TypeVar("T", covariant=True)


class Priority(Enum):
    """A build reads its next chunk only when no other job can take a step, or when a reply has just ended.

    Background work does not even then, and is cancelled when any job has to wait for a lock that a build holds.
    """

    REPLY = auto()
    ORDINARY = auto()
    BUILD = auto()
    BACKGROUND = auto()


class Request(ABC, Generic[T]):
    """A frozen value that says what is wanted. A `cache` in it is an id, a unique start of one, or a name.

    `run` runs on the job's own thread. It imports modules that need MLX itself, so that making a request never does.
    """

    priority: ClassVar[Priority] = Priority.ORDINARY
    can_stop: ClassVar[bool] = True
    # Whether the engine must have started before `run`.
    uses_model: ClassVar[bool] = True
    # Whether the library must stay in its place until the job has ended.
    uses_library: ClassVar[bool] = True

    @property
    def has_pasted_text(self) -> bool:
        """Whether it may hold the only copy of a text."""
        return False

    @property
    def serial_key(self) -> str:
        """Requests with the same key, which names their subject, run one by one in the order of submission."""
        return ""

    @abstractmethod
    def run(self, runtime: Runtime) -> Steps[T]: ...


@dataclass(frozen=True)
class Finished(Generic[T]):
    result: T


@dataclass(frozen=True)
class Cancelled(Generic[T]):
    """`result` is what was kept: a partial cache, a stopped answer, or None."""

    result: T | None = None


@dataclass(frozen=True)
class Failed:
    error: PreheatError


Outcome: TypeAlias = Finished[T] | Cancelled[T] | Failed
