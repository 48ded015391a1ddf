"""What `answer` returns: the answer, and what its callers need in order to save it or comment on it."""

from collections.abc import Callable
from dataclasses import dataclass

from preheat.results import Answer
from preheat.runtime.submission import ReplySoFar
from preheat.store.record import Record


@dataclass(frozen=True)
class Basis:
    """What a reply was generated from: the digest of the text that had been read, and its length in tokens.

    A reply that mixes several caches has their ids in `sources`.
    """

    digest: str
    tokens: int
    has_text: bool = True
    sources: tuple[str, ...] = ()

    @classmethod
    def of(cls, record: Record) -> "Basis":
        return cls(record.read_digest, record.offset, bool(record.document.spans))


@dataclass(frozen=True)
class Answered:
    answer: Answer
    basis: Basis
    # The record of the only cache, or else of one whose model and settings gave the reply's reasoning.
    record: Record | None
    # Where each part replies by itself, each cache's id and its own reply.
    parts: tuple[tuple[str, str], ...] = ()
    # Notices about text that the reply did not draw on. They count as cautions.
    unread: tuple[str, ...] = ()
    # Those of the answer's notices that quote replies which it left out. They report no fault of the target.
    asides: tuple[str, ...] = ()


# It is called on the model thread as the reply grows, so it must not block.
OnReply = Callable[[ReplySoFar, Basis], object]
