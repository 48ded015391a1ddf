"""What a search finds."""

from dataclasses import dataclass
from enum import StrEnum


class HitKind(StrEnum):
    """The members are in the order in which hits are listed."""

    NAME = "name"
    CHAT = "chat"
    TABLE = "table"
    TEXT = "text"


@dataclass(frozen=True, kw_only=True)
class Hit:
    """docs/results.md describes each field."""

    cache: str
    name: str
    kind: HitKind
    place: str
    text: str
    chat: str | None = None
    turn: int | None = None
    table: str | None = None
    row: str | None = None
    question: str | None = None
    start: int | None = None
    end: int | None = None


@dataclass(frozen=True)
class SearchResult:
    hits: tuple[Hit, ...] = ()
    notices: tuple[str, ...] = ()
    is_behind: bool = False
