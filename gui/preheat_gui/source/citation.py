"""Describes a cited passage, and finds it in the cache's current text."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from preheat.sources.document import Span
from preheat.sources.original import FileState, PagePicture, embedded_picture, file_state_of
from preheat.sources.parts.excerpts import Rejoined
from preheat.sources.passages.find import Passage, PassageKind
from preheat.sources.passages.index import index_of
from preheat.sources.passages.quotes import find_words
from preheat.store.library import Library


@dataclass(frozen=True)
class Citation:
    """`start` is the offset that `text` had in the `cache` when the reply was generated.

    A citation that does not come from a reply has no `kind`, and has an `end` instead of a `text`.
    """

    text: str
    start: int
    kind: PassageKind | None = None
    omitted: str = ""
    cache: str = ""
    end: int = 0


@dataclass(frozen=True)
class LocatedCitation:
    """`text` is the source's whole text. `marked` and `reach` are offsets into it.

    `picture` is the one that the passage stands for, in a source without pages.
    """

    citation: Citation
    span: Span
    text: str
    marked: tuple[int, int]
    reach: int
    file_state: FileState
    picture: PagePicture | None = None


class SourceRange(NamedTuple):
    """A range of the text of the source with this name."""

    name: str
    start: int
    end: int


def citation_of(passage: Passage) -> Citation:
    return Citation(passage.text, passage.start, passage.kind, cache=passage.cache)


def locate(citation: Citation, library: Library, ocr_cache: Path) -> LocatedCitation | None:
    """Finds the citation, which an update may have moved or removed. A part is rejoined with its whole source."""
    record = library.record(library.find(citation.cache))
    document, reach = record.document, record.reach
    if not document.spans:
        return None
    start, length = citation.start, len(citation.text) or max(0, citation.end - citation.start)
    end, is_there = start + length, document.text.startswith(citation.text, start)
    member = library.collections.members.with_cache(record.id) if document.is_part else None
    if member and record.id in (parts := library.documents_of(member.caches)):
        whole = Rejoined(list(parts.values()))
        document, start = whole.document, whole.in_whole(list(parts).index(record.id), start)
        end, reach = start + length, len(document.text)
    if not is_there:
        if not (match := find_words(citation.text, index_of(document, reach).read)):
            return None
        start, end = match.start, match.end
    span = document.span_at(start)
    marked = (max(start - span.start, 0), min(end, span.end) - span.start)
    text = document.text[span.start : span.end]
    file_state = file_state_of(span, ocr_cache)
    picture = (
        embedded_picture(span, text, marked, ocr_cache) if file_state is FileState.SAME and not span.pages else None
    )
    return LocatedCitation(citation, span, text, marked, reach - span.start, file_state, picture)
