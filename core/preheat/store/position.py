"""Says how far a cache or a collection has been read, as its page shows it."""

from collections.abc import Iterable
from itertools import accumulate

from preheat.events import Position, Progress
from preheat.store.library import Library
from preheat.store.record import Record
from preheat.store.target import Target

_CHARACTERS_SHOWN = 600


def sources_of(record: Record) -> tuple[tuple[str, int], ...]:
    return tuple(zip((span.name for span in record.document.spans), record.token_starts, strict=True))


def one_after_another(lengths: Iterable[tuple[str, int]]) -> tuple[tuple[str, int], ...]:
    """Turn names with their numbers of tokens into names with their first tokens."""
    own = [(name, tokens) for name, tokens in lengths if tokens]
    return tuple(zip((name for name, _ in own), accumulate((tokens for _, tokens in own), initial=0), strict=False))


def text_at(record: Record, reach: int) -> tuple[str, str]:
    """The place after `reach` characters, and the text that begins there."""
    return record.document.place(reach), record.document.text[reach : reach + _CHARACTERS_SHOWN]


def saved_progress(library: Library, target: Target) -> Progress:
    """The progress of a partial target. The documents that are read come first, as they do in a running job."""
    documents = sorted(target.documents, key=lambda each: any(cache.is_unfinished for cache in each.caches))
    begun = next((cache for each in documents for cache in each.caches if cache.offset < cache.total_tokens), None)
    record = library.record(begun) if begun else None
    sources = one_after_another((each.name, sum(cache.total_tokens for cache in each.caches)) for each in documents)
    read_bytes = sum(cache.bytes for cache in target.caches if cache.offset)
    position = Position(
        sources_of(record) if record and target.cache else sources,
        target.offset,
        read_bytes,
        read_bytes * target.total_tokens // max(1, target.offset),
        *(text_at(record, record.reach) if record else ()),
    )
    return Progress(target.offset, target.total_tokens, 0, 0, None, position)
