"""What a running job reports."""

from dataclasses import dataclass, field
from typing import TypeAlias

from preheat import phrases


@dataclass(frozen=True)
class Stage:
    """The progress of a step that counts no tokens. `total` is 0 when its length is not known."""

    label: str
    done: int = 0
    total: int = 0
    in_bytes: bool = False
    seconds_left: float | None = None
    is_download: bool = False
    is_calibration: bool = False

    def line(self, after_label: str = "") -> str:
        return " · ".join(filter(None, [self.label + after_label, self.describe()]))

    def describe(self) -> str:
        amount = phrases.size if self.in_bytes else "{:,}".format
        return _with_time_left(
            [f"{amount(self.done)} of {amount(self.total)}"] if self.total > 1 else [], self.seconds_left
        )


@dataclass(frozen=True)
class Position:
    """Where a build is in its text. `sources` has each one's name and first token, and `text` is what comes next."""

    sources: tuple[tuple[str, int], ...]
    saved_offset: int
    bytes: int
    total_bytes: int
    place: str = ""
    text: str = ""


@dataclass(frozen=True)
class Progress:
    """The model has prefilled one more chunk. Chunk 0 reports the starting offset."""

    offset: int
    total_tokens: int
    chunk: int
    tokens_per_second: float
    seconds_left: float | None
    position: Position | None = field(default=None, repr=False, compare=False)

    def describe(self) -> str:
        tokens = f"{self.offset:,} of {self.total_tokens:,} tokens"
        parts = [f"chunk {self.chunk:,}", tokens, f"{self.tokens_per_second:,.0f} tok/s"] if self.chunk else [tokens]
        return _with_time_left(parts, self.seconds_left)


@dataclass(frozen=True)
class Saved:
    """A build has written a checkpoint, or its result."""

    bytes: int


@dataclass(frozen=True)
class Notice:
    """Something that the user should know, though the job goes on."""

    message: str


@dataclass(frozen=True)
class ReplyText:
    """The next piece of a reply."""

    text: str
    is_reasoning: bool = False


@dataclass(frozen=True)
class SeemsSilent:
    """The text does not seem to answer the question. This comes before the reply."""


@dataclass(frozen=True)
class CellsSaved:
    """Some more cells of a table have been answered."""


@dataclass(frozen=True)
class Accepted:
    """The target of a client's question was found. Once `is_sure`, the question itself will not be refused."""

    name: str
    is_sure: bool


Event: TypeAlias = Stage | Progress | Saved | Notice | ReplyText | SeemsSilent | CellsSaved | Accepted


def as_stage(stage: Stage, event: Event) -> Event:
    """Show one stage in place of the stages of a task that is one of many. A download keeps its own progress."""
    return stage if isinstance(event, Stage) and not event.is_download else event


def _with_time_left(parts: list[str], seconds: float | None) -> str:
    return " · ".join([*parts, f"{phrases.duration(seconds)} left"] if seconds else parts)
