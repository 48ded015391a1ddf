"""The text that the model reads, and where each source lies in it."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import xxhash

from preheat import phrases
from preheat.sources import places

PASTED = "pasted:"
# What was exported lists its sources under this folder, which does not exist. Locate links them to real files.
RECEIVED = "/Exported"
_MOST_SKIPPED_NAMED = 2000


@dataclass(frozen=True)
class Selection:
    """What the user chose: absolute paths, and the files below them that were ticked in or out by hand.

    `labels` has the name under which a root was read, if it has been renamed since. That name is part of the text.
    It `is_ordered` if the user has put the sources in their order. `joined` has the names of the sources that were
    documents of their own, before they were read together with the first.
    """

    roots: tuple[str, ...] = ()
    included: tuple[str, ...] = ()
    excluded: tuple[str, ...] = ()
    labels: tuple[tuple[str, str], ...] = ()
    is_ordered: bool = False
    joined: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class _Origin:
    """What was known about a file when it was read.

    `pages` are the offsets at which pages begin in its text, and `page_names` their printed numbers, if those differ.
    Each of the `notes` completes the sentence “It …”. `kind` is its format, and `reader` the version that read it.
    `changed_ns` is the file's status-change time, and `file_hash` is a hash of its bytes.
    """

    path: str
    name: str
    pages: tuple[int, ...] = ()
    size: int = 0
    modified_ns: int = 0
    page_names: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    kind: str = ""
    reader: int = 0
    changed_ns: int = 0
    file_hash: str = ""

    @property
    def is_pasted(self) -> bool:
        return self.path.startswith(PASTED)

    @property
    def has_file(self) -> bool:
        """Whether it was read from a file on this computer."""
        return not (self.is_pasted or is_received(self.path))

    def origin(self) -> dict[str, Any]:
        return {item.name: getattr(self, item.name) for item in fields(_Origin)}


@dataclass(frozen=True, kw_only=True)
class Source(_Origin):
    """One file or pasted text, as read."""

    text: str = field(repr=False)


@dataclass(frozen=True)
class Excerpt:
    """A piece of a source that begins after `start` characters and `lines` line ends, under the headings in `lead`."""

    start: int = 0
    lines: int = 0
    lead: str = ""


@dataclass(frozen=True, kw_only=True)
class Span(_Origin):
    """Where a source, or an `excerpt` of it, is in the document. `digest` and the rest describe the whole source."""

    start: int
    end: int
    digest: str
    excerpt: Excerpt | None = None

    def name_of(self, ancestor: str) -> str:
        """The prefix of this span's name that corresponds to a folder above the file, or to the file itself."""
        depth = len(Path(self.path).relative_to(ancestor).parts)
        return self.name.rsplit("/", depth)[0]


@dataclass(frozen=True)
class Skipped:
    """A file or folder that was left out. `why` completes the sentence “It …”.

    A file that was opened and gave no text has a `stamp`, its size and date, so that it need not be opened again.
    """

    path: str
    name: str
    why: str
    remedy: str = ""
    can_include: bool = False
    is_failure: bool = False
    stamp: tuple[int, int] | None = None

    @property
    def notice(self) -> str:
        advice = f" {self.remedy}" if self.is_failure and self.remedy else ""
        return f"Skipped “{self.name}”: it {self.why}.{advice}"


@dataclass(frozen=True)
class Document:
    """`more_skipped` counts skipped files that `skipped` omits. `is_part` marks a piece of a longer document."""

    text: str = field(default="", repr=False)
    spans: tuple[Span, ...] = ()
    selection: Selection = Selection()
    skipped: tuple[Skipped, ...] = ()
    more_skipped: int = 0
    is_part: bool = False

    @property
    def has_pasted_text(self) -> bool:
        return any(span.is_pasted for span in self.spans)

    def sources(self) -> list[Source]:
        return [Source(text=self.text[span.start : span.end], **span.origin()) for span in self.spans]

    def notices(self) -> tuple[str, ...]:
        """Notices about whatever was left out, or was recognised from a picture."""
        more = [f"Skipped {phrases.count(self.more_skipped, 'more file')}."] if self.more_skipped else []
        return (*notices_of(self.spans), *(item.notice for item in self.skipped), *more)

    def manifest(self) -> "Document":
        """The document without its text: enough to look for changes, and to give its notices."""
        return replace(self, text="", spans=tuple(replace(span, pages=(), page_names=()) for span in self.spans))

    def span_at(self, position: int) -> Span:
        return self.spans[max(0, bisect_right(self.spans, position, key=lambda span: span.start) - 1)]

    def place(self, position: int) -> str:
        """Name a position for people: “lease.pdf p. 12” or “main.py line 40”."""
        return f"{self.span_at(position).name} {self.spot(position)}" if self.spans else ""

    def spot(self, position: int) -> str:
        """The place without the source's name."""
        span = self.span_at(position)
        within, excerpt = max(0, min(position, span.end) - span.start), span.excerpt or Excerpt()
        if span.pages:
            return places.page(excerpt.start + within, span.pages, span.page_names)
        text = self.text[span.start : span.end]
        line = excerpt.lines + text.count("\n", 0, within) + 1
        return places.division(excerpt.lead + text, len(excerpt.lead) + within, span.kind) or f"line {line:,}"


def is_received(path: str) -> bool:
    return path.startswith(f"{RECEIVED}/")


def notices_of(sources: Iterable[Source | Span]) -> list[str]:
    return [f"“{source.name}” {note}." for source in sources for note in source.notes]


def digest(text: str) -> str:
    return xxhash.xxh3_64_hexdigest(text.encode())


def header_for(name: str) -> str:
    """The header that precedes each source when there are several."""
    return f"=== {name} ===\n"


def assemble(
    sources: Sequence[Source], selection: Selection, earlier: Document | None = None, skipped: Iterable[Skipped] = ()
) -> Document:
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
        header = header_for(source.name)
        lead = f"\n\n{header}" if spans else "" if bare_first else header
        start = (spans[-1].end if spans else 0) + len(lead)
        pieces += [lead, source.text]
        spans.append(Span(start=start, end=start + len(source.text), digest=digest(source.text), **source.origin()))
    selection = replace(selection, joined=tuple(span.name for span in spans[1:] if span.name in selection.joined))
    ranked = sorted(skipped, key=lambda item: (not item.is_failure, item.stamp is None, item.path))
    named = tuple(ranked[:_MOST_SKIPPED_NAMED])
    return Document("".join(pieces), tuple(spans), selection, named, len(ranked) - len(named))


def suggested_name(document: Document) -> str:
    """A name based on the first file or folder that the user chose, or on the first words of a pasted text."""
    if not document.spans or document.spans[0].is_pasted:
        return phrases.one_line(document.text.lstrip().partition("\n")[0].lstrip("# "), 48)
    tops = list(dict.fromkeys(span.name.partition("/")[0] for span in document.spans))
    name = tops[0] if "/" in document.spans[0].name else re.sub(r"(?<=.)\.[A-Za-z]\w{0,7}$", "", tops[0])
    return phrases.one_line(f"{name} and {len(tops) - 1:,} more" if len(tops) > 1 else name)
