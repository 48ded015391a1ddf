"""The text that the model reads, and where each source lies in it."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field

import xxhash

from preheat import phrases

PASTED = "pasted:"


@dataclass(frozen=True)
class Selection:
    """What the user chose: absolute paths, and the files below them that were ticked in or out by hand."""

    roots: tuple[str, ...] = ()
    included: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()


@dataclass(frozen=True)
class Source:
    """One file or pasted text, as read. `pages` are the offsets in `text` at which pages begin."""

    path: str
    name: str
    text: str = field(repr=False)
    pages: tuple[int, ...] = ()
    size: int = 0
    modified_ns: int = 0
    warning: str = ""

    @property
    def is_pasted(self) -> bool:
        return self.path.startswith(PASTED)


@dataclass(frozen=True)
class Span:
    """Where a source lies in the document, and what its file looked like then."""

    path: str
    name: str
    start: int
    end: int
    digest: str
    pages: tuple[int, ...] = ()
    size: int = 0
    modified_ns: int = 0

    @property
    def is_pasted(self) -> bool:
        return self.path.startswith(PASTED)


@dataclass(frozen=True)
class Document:
    text: str = field(default="", repr=False)
    spans: tuple[Span, ...] = ()
    selection: Selection = Selection()

    def sources(self) -> list[Source]:
        return [
            Source(span.path, span.name, self.text[span.start : span.end], span.pages, span.size, span.modified_ns)
            for span in self.spans
        ]

    def place(self, position: int) -> str:
        """Name a position for people: “lease.pdf p. 12” or “main.py line 40”."""
        if not self.spans:
            return ""
        span = self.spans[max(0, bisect_right(self.spans, position, key=lambda span: span.start) - 1)]
        if span.pages:
            return f"{span.name} p. {max(1, bisect_right(span.pages, position - span.start))}"
        line = self.text.count("\n", span.start, min(position, span.end)) + 1
        return f"{span.name} line {line:,}"


def digest(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode())


def assemble(sources: Sequence[Source], selection: Selection, earlier: Document | None = None) -> Document:
    """Join sources, each under a header if there are several.

    A document keeps the opening that its `earlier` version had, with a header or without: changing the first token
    would make the model read everything again.
    """
    bare_first = len(sources) == 1
    if sources and earlier and earlier.spans and earlier.spans[0].path == sources[0].path:
        bare_first = earlier.spans[0].start == 0
    pieces: list[str] = []
    spans: list[Span] = []
    for source in sources:
        header = f"=== {source.name} ===\n"
        lead = f"\n\n{header}" if spans else "" if bare_first else header
        start = (spans[-1].end if spans else 0) + len(lead)
        pieces += [lead, source.text]
        stamp = (digest(source.text), source.pages, source.size, source.modified_ns)
        spans.append(Span(source.path, source.name, start, start + len(source.text), *stamp))
    return Document("".join(pieces), tuple(spans), selection)


def suggested_name(document: Document) -> str:
    """After the first thing that the user chose, or the first words of a pasted text."""
    if not document.spans or document.spans[0].is_pasted:
        return phrases.one_line(document.text.lstrip().partition("\n")[0].lstrip("# "), 48)
    tops = list(dict.fromkeys(span.name.partition("/")[0] for span in document.spans))
    name = tops[0] if "/" in document.spans[0].name else re.sub(r"(?<=.)\.[A-Za-z]\w{0,7}$", "", tops[0])
    return phrases.one_line(f"{name} and {len(tops) - 1:,} more" if tops[1:] else name)
