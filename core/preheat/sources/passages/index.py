"""An index of the part of a document that the model has read. It lives in memory, so it can never be stale."""

import math
import re
import sqlite3
import threading
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from preheat.sources.document import Document
from preheat.sources.passages import terms
from preheat.sources.passages.folded import Folded
from preheat.sources.passages.sentences import LONGEST, is_title, sentences

_MOST_TERMS = 120
# Ranking takes time for each matching sentence, so the commonest words are dropped beyond this many matches.
_MOST_MATCHES = 6000
# A word in this many sentences is too common to tell them apart.
_COMMON = 2000
_KEPT_CHARACTERS = 20_000_000
_KEPT_INDEXES = 32
# A table's first row, the rule under it, and further rows of its header, whose first cell is empty.
_HEADER = re.compile(r"\|.*(?:\n\|[-:| ]+(?=\n))?(?:\n\| *\|.*){0,2}")
_TABLE_BODY = re.compile(r"(?m)\n\|[-:| ]+(?:\n\|.*\|$)+")


@dataclass(frozen=True)
class SentenceMatch:
    """`words` are the search words that the sentence or its title contains, in any inflection."""

    start: int
    end: int
    words: frozenset[str]


class PassageIndex:
    def __init__(self, document: Document, reach: int) -> None:
        self.read = Folded(document.text[:reach])
        ranges = [(span.start, min(span.end, reach)) for span in document.spans if span.start < reach]
        self.sentences: list[tuple[int, int]] = [
            place for start, end in ranges for place in sentences(self.read.original, start, end)
        ]
        self._lock = threading.Lock()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.execute(
            "CREATE VIRTUAL TABLE sentences USING fts5"
            "(words, title, content='', tokenize='porter unicode61 remove_diacritics 2')"
        )
        self._database.executemany("INSERT INTO sentences (rowid, words, title) VALUES (?, ?, ?)", self._rows())

    def __len__(self) -> int:
        return len(self.sentences)

    def __del__(self) -> None:
        if hasattr(self, "_database"):
            self._database.close()

    def around(self, start: int, end: int) -> tuple[int, int]:
        """Widen a range to whole sentences."""
        first = bisect_right(self.sentences, start, key=lambda place: place[1])
        last = bisect_left(self.sentences, end, key=lambda place: place[0]) - 1
        if first > last:
            return start, end
        return min(start, self.sentences[first][0]), max(end, self.sentences[last][1])

    def end_of_next(self, end: int) -> int:
        """The end of the following sentence, unless another source begins before it."""
        at = bisect_left(self.sentences, (end, end))
        following = self.sentences[at : at + 1]
        return following[0][1] if following and not self.read.original[end : following[0][0]].strip() else end

    def as_passages(self, numbers: Sequence[int]) -> tuple[tuple[int, int], ...]:
        """The places of these sentences. A title is extended to the sentence after it, which is then not repeated."""
        places: list[tuple[int, int]] = []
        for start, end in map(self.sentences.__getitem__, numbers):
            end = self.end_of_next(end) if is_title(self.read.original[start:end]) else end
            if not any(start < last and first < end for first, last in places):
                places.append((start, end))
        return tuple(places)

    def with_neighbours(self, number: int, most_characters: int) -> tuple[int, int]:
        """The place of a sentence, widened on both sides within its paragraph.

        A table's row stays as it is, but its header is widened to its first rows.
        """
        ((start, end),) = self.as_passages([number])
        text, before = self.read.original, number - 1
        after = bisect_left(self.sentences, (end, end))
        if text.startswith("|", start) and (table := _TABLE_BODY.match(text, end, start + most_characters)):
            return start, table.end()

        def can_join(first: tuple[int, int], second: tuple[int, int]) -> bool:
            gap, has_row = text[first[1] : second[0]], "|" in (text[first[0]], text[second[0]])
            return second[1] - first[0] <= most_characters and not (has_row or gap.strip() or gap.count("\n") > 1)

        while True:
            place = (start, end)
            if before >= 0 and can_join(self.sentences[before], (start, end)):
                start, before = self.sentences[before][0], before - 1
            if after < len(self) and can_join((start, end), self.sentences[after]):
                end, after = self.sentences[after][1], after + 1
            if place == (start, end):
                return place

    def with_headers(self, places: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
        """The places in the text's order, with the header of each table that they have a row of."""
        found, text = set(places), self.read.original
        for start, _ in list(found):
            first = row = text.rfind("\n", 0, start) + 1
            while (
                first
                and text.startswith("|", first)
                and text.startswith("|", above := text.rfind("\n", 0, first - 1) + 1)
            ):
                first = above
            if header := _HEADER.match(text, first, row):
                found.add((first, min(header.end(), first + LONGEST)))
        return sorted(found)

    def coverage(self, words: Iterable[str]) -> dict[int, float]:
        """By sentence, the share of these words that it has, of which a rarer one counts for more."""
        sql, total = "SELECT rowid FROM sentences WHERE sentences MATCH ?", 0.0
        weights: dict[int, float] = defaultdict(float)
        for word in list(dict.fromkeys(words))[:_MOST_TERMS]:
            with self._lock:
                rows = self._database.execute(sql, [_phrase(word)]).fetchall()
            total += (weight := math.log((len(self) + 1) / (len(rows) + 0.5)))
            for (row,) in rows:
                weights[row] += weight
        return {row: weights[row] / total for row in sorted(weights)}

    def counts(self, words: Iterable[str]) -> dict[str, int]:
        """The number of sentences that contain each word. Words that do not occur are left out."""
        sql = f"SELECT count(*) FROM (SELECT 1 FROM sentences WHERE sentences MATCH ? LIMIT {_COMMON})"
        with self._lock:
            found = {
                word: self._database.execute(sql, [_phrase(word)]).fetchone()[0] for word in list(words)[:_MOST_TERMS]
            }
        return {word: count for word, count in found.items() if count}

    def search(self, counts: dict[str, int], most: int) -> list[SentenceMatch]:
        """The best sentences for the words that `counts` returned."""
        words, matches = list[str](), 0
        for word in sorted(counts, key=counts.__getitem__):
            matches += counts[word]
            if words and matches > _MOST_MATCHES:
                break
            words.append(word)
        if not words:
            return []
        sql = "SELECT rowid FROM sentences WHERE sentences MATCH ? ORDER BY bm25(sentences, 1, 0.3) LIMIT ?"
        with self._lock:
            rows = [row for (row,) in self._database.execute(sql, [" OR ".join(map(_phrase, words)), most])]
            holders = {word: self._holders(word, rows) for word in counts if word in words or counts[word] < _COMMON}
        shared = [frozenset(word for word in holders if row in holders[word]) for row in rows]
        places = (self.sentences[row] for row in rows)
        return [SentenceMatch(start, end, held) for (start, end), held in zip(places, shared, strict=True)]

    def _holders(self, word: str, rows: Sequence[int]) -> set[int]:
        sql = f"SELECT rowid FROM sentences WHERE sentences MATCH ? AND +rowid IN ({', '.join('?' * len(rows))})"
        return {row for (row,) in self._database.execute(sql, [_phrase(word), *rows])}

    def _rows(self) -> Iterator[tuple[int, str, str]]:
        """A sentence is also indexed under the title just above it, and a table's row under the table's first row."""
        above, was_row = "", False
        for number, (start, end) in enumerate(self.sentences):
            sentence = self.read.original[start:end]
            words, is_row = terms.searchable(sentence), sentence.startswith("|")
            yield number, words, above if is_row or not was_row else ""
            if not (is_row and was_row):
                above = words if is_row or is_title(sentence) else ""
            was_row = is_row


_recent: dict[tuple[str, int, tuple[int, ...]], PassageIndex] = {}
_making = threading.Lock()


def index_of(document: Document, reach: int) -> PassageIndex:
    """The document's index, from a small cache of the most recently used ones."""
    key = (document.text, reach, tuple(span.start for span in document.spans))
    with _making:
        index = _recent.pop(key, None)
        _recent[key] = index = PassageIndex(document, reach) if index is None else index
        while len(_recent) > _KEPT_INDEXES or sum(len(text) for text, _, _ in list(_recent)[:-1]) > _KEPT_CHARACTERS:
            del _recent[next(iter(_recent))]
        return index


def _phrase(word: str) -> str:
    return '"' + word.replace('"', '""') + '"'
