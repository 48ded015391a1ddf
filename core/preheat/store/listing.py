"""A cache as the library lists it."""

from dataclasses import dataclass
from enum import StrEnum


class State(StrEnum):
    COMPLETE = "complete"
    PARTIAL = "partial"
    DAMAGED = "damaged"


@dataclass(frozen=True)
class Cache:
    """docs/scripting.md describes each field."""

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

    def describe_tokens(self) -> str:
        """An imported cache of recurrent layers alone does not say how much it has read."""
        if self.offset < self.total_tokens:
            return f"{self.offset:,} of {self.total_tokens:,}"
        return f"{self.offset:,}" if self.offset else "unknown"
