"""The jobs that can be asked for. `cache` is an id, a unique start of one, or a name."""

from dataclasses import dataclass, field
from pathlib import Path

from preheat.conversation import Sampling
from preheat.sources.document import Document, Selection, Source
from preheat.store.layouts import Layout
from preheat.store.library import Library
from preheat.store.record import Recipe


@dataclass(frozen=True)
class ReadSources:
    selection: Selection
    known: tuple[Source, ...] = ()


@dataclass(frozen=True)
class ReadDocument:
    """`inputs` are absolute paths and pasted texts."""

    inputs: tuple[str | Source, ...]
    edited_last: bool = False


@dataclass(frozen=True)
class Forecast:
    document: Document
    model: str
    recipe: Recipe = field(default_factory=Recipe)


@dataclass(frozen=True)
class Create:
    """`content` is a document, or ready token ids."""

    content: Document | tuple[int, ...]
    model: str
    name: str = ""
    recipe: Recipe = field(default_factory=Recipe)
    cache: str = field(default_factory=Library.new_id)


@dataclass(frozen=True)
class Resume:
    cache: str


@dataclass(frozen=True)
class Update:
    cache: str
    add: tuple[str | Source, ...] = ()


@dataclass(frozen=True)
class PreviewUpdate:
    cache: str


@dataclass(frozen=True)
class Rebuild:
    cache: str
    model: str | None = None


@dataclass(frozen=True)
class SaveAgain:
    """Save a build whose save failed: in the library, or as a file at `path`."""

    cache: str
    path: Path | None = None


@dataclass(frozen=True)
class DiscardUnsaved:
    cache: str


@dataclass(frozen=True)
class Prepare:
    """Load a cache and its model before the question comes."""

    cache: str


@dataclass(frozen=True)
class Ask:
    """Without `chat`, start a new one. With `replacing`, ask in place of the turn at that position."""

    cache: str
    question: str
    chat: str | None = None
    replacing: int | None = None
    sampling: Sampling = field(default_factory=Sampling)
    lookup: bool = True


@dataclass(frozen=True)
class ListTokens:
    cache: str
    start: int
    count: int


@dataclass(frozen=True)
class Import:
    path: Path
    model: str | None = None


@dataclass(frozen=True)
class Export:
    cache: str
    path: Path
    layout: Layout = Layout.CURRENT


@dataclass(frozen=True)
class Verify:
    cache: str


@dataclass(frozen=True)
class Locate:
    """Point a cache at its model or adapter. A hub id is downloaded if need be."""

    cache: str
    model: str


@dataclass(frozen=True)
class TrustCode:
    """The user's consent to run the code that comes with this model, as it is now."""

    model: str


@dataclass(frozen=True)
class MoveLibrary:
    parent: Path


@dataclass(frozen=True)
class Unload:
    pass


@dataclass(frozen=True)
class DescribeEngine:
    pass


Building = Create | Resume | Update | Rebuild
Request = (
    Building
    | ReadSources
    | ReadDocument
    | Forecast
    | PreviewUpdate
    | SaveAgain
    | DiscardUnsaved
    | Prepare
    | Ask
    | ListTokens
    | Import
    | Export
    | Verify
    | Locate
    | TrustCode
    | MoveLibrary
    | Unload
    | DescribeEngine
)
