"""What an answer from several caches says of where it comes from. docs/results.md describes each field."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from preheat import phrases
from preheat.conversation import Approach


@dataclass(frozen=True)
class Mark:
    """Ties a claim to the passage with this `number`, or to none if that is 0.

    The model wrote it at `start:end` in the reply. If the two are equal, Preheat adds it there.
    """

    start: int
    end: int
    number: int
    is_supported: bool

    @property
    def label(self) -> str:
        if self.is_supported:
            return str(self.number)
        return f"not in {self.number}" if self.number else "no passage"


def with_marks(reply: str, marks: Sequence[Mark]) -> str:
    """The reply with its marks as they were checked, in brackets."""
    for (start, end), own in groupby(reversed(marks), lambda mark: (mark.start, mark.end)):
        labels = "".join(f"[{mark.label}]" for mark in reversed(list(own)))
        reply = f"{reply[:start]}{' ' if start == end else ''}{labels}{reply[end:]}"
    return reply


@dataclass(frozen=True)
class Consulted:
    """It counts documents, or the parts of a single document: `unit` says which.

    `asked` were consulted in full. `left` were not, for lack of time or after a stop, and `failed` could not be.
    """

    approach: Approach
    unit: str
    total: int
    asked: int
    left: int = 0
    failed: tuple[str, ...] = ()
    with_evidence: tuple[str, ...] = ()

    @property
    def can_ask_all(self) -> bool:
        return self.approach is Approach.LOOK_UP and self.left > 0

    def describe(self) -> str:
        amount = phrases.count(self.total, self.unit)
        amount = amount if self.asked == self.total else f"{self.asked:,} of {amount}"
        if self.approach is Approach.OVERVIEW:
            return f"An overview, from summaries of {amount}."
        done = f"Looked up in {amount}." if self.approach is Approach.LOOK_UP else f"Asked {amount}, one by one."
        names = phrases.listing(list(self.with_evidence), 4)
        return f"{done} {names} had something to say." if names else done

    def unnamed(self) -> "Consulted":
        return replace(self, failed=(), with_evidence=())
