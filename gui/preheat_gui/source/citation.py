"""What a click on a mark or a passage asks to see, and where that is today."""

from dataclasses import dataclass
from pathlib import Path

from preheat.sources.document import Span
from preheat.sources.original import Presence, presence_of
from preheat.sources.passages.find import Kind
from preheat.sources.passages.index import index_of
from preheat.sources.passages.quotes import find_words
from preheat.store.record import Record


@dataclass(frozen=True)
class Citation:
    """`start` is where its words were when the reply was given."""

    text: str
    start: int
    kind: Kind
    omitted: str = ""


@dataclass(frozen=True)
class Located:
    """`marked` and `reach` count from the start of the source, whose `text` this is."""

    citation: Citation
    span: Span
    text: str
    marked: tuple[int, int]
    reach: int
    presence: Presence


def locate(citation: Citation, record: Record, recognised: Path) -> Located | None:
    """An update may have moved the words, or dropped them."""
    document = record.document
    start, end = citation.start, citation.start + len(citation.text)
    if document.text[start:end] != citation.text:
        if not (match := find_words(citation.text, index_of(document, record.reach).read)):
            return None
        start, end = match.start, match.end
    span = document.span_at(start)
    marked = (max(start - span.start, 0), min(end, span.end) - span.start)
    text = document.text[span.start : span.end]
    return Located(citation, span, text, marked, record.reach - span.start, presence_of(span, recognised))
