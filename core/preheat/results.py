"""The results that programs get. docs/results.md describes each field."""

from dataclasses import dataclass, field

from preheat import phrases
from preheat.attribution import Consulted, Mark
from preheat.conversation import Ending
from preheat.sources.passages.find import Passage
from preheat.sources.passages.quotes import Quote
from preheat.tables.views import CellState


@dataclass(frozen=True)
class SourceTokens:
    name: str
    path: str
    tokens: int


@dataclass(frozen=True)
class Estimate:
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
    can_set_thinking: bool = False
    reasoning_efforts: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    caches: int = 1


@dataclass(frozen=True)
class Archive:
    path: str
    bytes: int
    documents: int
    tables: int
    chats: int
    left_out: tuple[str, ...] = ()


@dataclass(frozen=True)
class Answer:
    chat: str | None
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
    notices: tuple[str, ...] = ()
    passages: tuple[Passage, ...] = ()
    unsupported: tuple[str, ...] = ()
    logprobs: tuple[float, ...] = field(default=(), repr=False)
    seems_silent: bool = False
    marks: tuple[Mark, ...] = ()
    consulted: Consulted | None = None


@dataclass(frozen=True)
class Text:
    text: str = field(repr=False)
    notices: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cell:
    document: str
    question: str
    reply: str
    value: bool | int | float | str | None
    state: CellState
    notes: tuple[str, ...]
    passages: tuple[Passage, ...]
    answers: tuple[Answer, ...] = field(repr=False)


@dataclass(frozen=True)
class Table:
    id: str
    seconds: float
    cells: tuple[Cell, ...] = field(repr=False)


@dataclass(frozen=True)
class UpdatePreview:
    total_tokens: int
    reused_tokens: int
    is_exact: bool = True
    dropped: tuple[str, ...] = ()
    seconds: float = field(default=0, compare=False)

    def describe(self) -> str:
        loss = f" Not found there, and so left out: {phrases.listing(list(self.dropped), 4)}." if self.dropped else ""
        return self._reading() + loss

    def _reading(self) -> str:
        if not (to_read := self.total_tokens - self.reused_tokens):
            return "Nothing has to be read again."
        return f"The model has to read {'' if self.is_exact else 'about '}{to_read:,} of {self.total_tokens:,} tokens."


@dataclass(frozen=True)
class Deleted:
    """`kind` is cache, document, collection, chat or table."""

    id: str
    kind: str
    name: str
    when: float
