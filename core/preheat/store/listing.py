"""Caches and collections as the library lists them."""

from dataclasses import dataclass
from enum import StrEnum

NOT_OPENED = "It has not been opened yet. Resume to read it."


class State(StrEnum):
    COMPLETE = "complete"
    PARTIAL = "partial"
    DAMAGED = "damaged"


@dataclass(frozen=True)
class Cache:
    """docs/results.md describes each field."""

    id: str
    name: str
    model: str
    path: str = ""
    state: State = State.PARTIAL
    offset: int = 0
    total_tokens: int = 0
    bytes: int = 0
    note: str = ""
    created: float = 0
    updated: float = 0
    last_used: float = 0
    problem: str = ""
    verified: bool = True
    has_text: bool = False
    update_paused: bool = False
    mlx_lm: str = ""
    reused_tokens: int | None = None
    kept_current: bool = False

    @property
    def is_unfinished(self) -> bool:
        return self.state is State.PARTIAL or self.update_paused

    @property
    def is_unread(self) -> bool:
        """Whether it has only its text: it was freed, or it is still waiting to be read."""
        return self.state is State.PARTIAL and not self.offset

    def describe_tokens(self) -> str:
        return describe_tokens(self.offset, self.total_tokens)


def describe_tokens(offset: int, total: int) -> str:
    """An imported cache with only recurrent layers does not record how many tokens it has read."""
    if offset < total:
        return f"{offset:,} of {total:,}"
    return f"{offset:,}" if offset else "unknown"


@dataclass(frozen=True)
class CollectedDocument:
    """`caches` are its parts, in order. With a `problem`, they do not cover the whole document.

    While `update_paused` is set, an update or a rebuild is unfinished, and the parts still hold one whole version.
    `joined` has the names of the sources that are read together with it, such as its amendments.
    """

    id: str
    name: str
    caches: tuple[Cache, ...] = ()
    problem: str = ""
    update_paused: bool = False
    joined: tuple[str, ...] = ()


def skip_reason(cache: Cache, document: CollectedDocument) -> str:
    """Why a part cannot be asked. The parts of a document that is being split again may overlap or leave gaps."""
    if cache.state is State.DAMAGED:
        return "damaged; rebuild it"
    is_unfinished = cache.state is State.PARTIAL if document.update_paused else cache.is_unfinished
    return "not read to its end yet" if is_unfinished or document.problem == NOT_OPENED else ""


@dataclass(frozen=True)
class Collection:
    """The Python API's form of a `Target` that is not a cache. docs/results.md describes each field."""

    id: str
    name: str
    model: str
    documents: tuple[CollectedDocument, ...] = ()
    created: float = 0
    notices: tuple[str, ...] = ()
    note: str = ""
    kept_current: bool = False

    @property
    def caches(self) -> list[Cache]:
        return [cache for document in self.documents for cache in document.caches]
