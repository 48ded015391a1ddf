"""How a job ends, and what it gives."""

from dataclasses import dataclass, field
from typing import Any

from preheat.conversation import Ending, Sampling
from preheat.errors import PreheatError
from preheat.sources.quotes import Quote


@dataclass(frozen=True)
class Finished:
    result: Any


@dataclass(frozen=True)
class Cancelled:
    """`result` is what was kept: a partial cache, a stopped answer, or None."""

    result: Any = None


@dataclass(frozen=True)
class Failed:
    error: PreheatError


Outcome = Finished | Cancelled | Failed


@dataclass(frozen=True)
class SourceTokens:
    name: str
    path: str
    tokens: int


@dataclass(frozen=True)
class Estimate:
    """docs/scripting.md describes each field."""

    total_tokens: int
    bytes: int
    peak_memory_bytes: int
    seconds: float
    sources: tuple[SourceTokens, ...]
    context_tokens: int | None
    memory_limit_bytes: int
    rewind_bytes: int
    download_bytes: int
    tokens_are_exact: bool
    seconds_are_rough: bool
    can_quantise: bool
    can_limit_size: bool
    problem: str


@dataclass(frozen=True)
class Answer:
    """docs/scripting.md describes each field."""

    chat: str
    reply: str
    reasoning: str
    ending: Ending
    quotes: tuple[Quote, ...]
    token_ids: tuple[int, ...] = field(repr=False)
    reply_tokens: int
    reused_tokens: int
    new_tokens: int
    first_token_seconds: float
    tokens_per_second: float


@dataclass(frozen=True)
class ChatTraits:
    """What the chat screen needs to know of a cache's model."""

    context_tokens: int | None
    has_template: bool
    has_thinking_switch: bool
    defaults: Sampling


@dataclass(frozen=True)
class UpdatePreview:
    total_tokens: int
    reused_tokens: int


@dataclass(frozen=True)
class EngineReport:
    device: str
    warning: str
    loaded_models: tuple[str, ...]
    used_bytes: int
