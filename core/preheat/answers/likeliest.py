"""Orders the parts of a target by how well their words fit a question, according to the library's search index."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from preheat.errors import BusyError, DiskError
from preheat.sources.passages import terms
from preheat.steps import Steps
from preheat.store.library import Library
from preheat.store.listing import Cache
from preheat.store.search.file import IndexDroppedError, SearchIndex
from preheat.store.search.words import MAX_WORDS, SearchQuery
from preheat.store.search_indexer import index_texts

# The index has no stems, but it matches the start of a word.
_PREFIX_LETTERS = 6
_LONGEST_WORD = 40


def likeliest_first(library: Library, parts: Sequence[Cache], subjects: Sequence[str]) -> Steps[list[Cache] | None]:
    """The subjects take turns to name their likeliest part. It is None if the index cannot be used."""
    with suppress(BusyError, DiskError, IndexDroppedError):
        yield from index_texts(library, parts)
        with library.search.open() as index:
            orders = [_ordered(index, parts, subject) for subject in subjects]
        return list({part.id: part for places in zip(*orders, strict=True) for part in places}.values())
    return None


def _ordered(index: SearchIndex, parts: Sequence[Cache], subject: str) -> list[Cache]:
    """Scores as BM25 does, without the lengths."""
    keywords = filter(terms.is_keyword, terms.words_of(subject))
    words = list(dict.fromkeys(each[: _PREFIX_LETTERS if each.isalpha() else _LONGEST_WORD] for each in keywords))
    ids, scores = {part.id for part in parts}, defaultdict[str, float](float)
    for query in filter(None, map(SearchQuery, words[-MAX_WORDS:])):
        counts = {id: count for id, count in index.counts(query.expression).items() if id in ids}
        for id, count in counts.items():
            scores[id] += math.log(1 + len(ids) / len(counts)) * count / (count + 1)
    return sorted(parts, key=lambda part: -scores[part.id])
