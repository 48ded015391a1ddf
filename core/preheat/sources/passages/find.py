"""Chooses an answer's passages: those that it quotes, those that it repeats, or else the closest."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import pairwise

from preheat.sources.document import Document
from preheat.sources.passages import terms
from preheat.sources.passages.index import PassageIndex, SentenceMatch, index_of
from preheat.sources.passages.quotes import Quote, find_quotes
from preheat.sources.passages.sentences import is_title

NOTHING_CLOSE = "No passage in the sources is close to this reply."
SEEMS_SILENT = "The text does not seem to answer this question."
MOST_REPEATED = 5
MOST_CLOSEST = 3
_CANDIDATES = 60
_RUN = 5
_CLAUSE_NUMBER = re.compile(r"\b\d+(?:\.\d+)+\b")
_LIST_NUMBER = re.compile(r"(?m)^[^\w\n]{0,20}\d+[.)] ")
_NUMBER_WORDS_LIST = """
two three four five six seven eight nine ten eleven twelve fourteen fifteen eighteen twenty thirty forty fifty sixty
seventy eighty ninety hundred thousand
"""
_NUMBER_WORDS = frozenset(_NUMBER_WORDS_LIST.split())


class PassageKind(StrEnum):
    QUOTED = "quoted"
    REPEATED = "repeated"
    CLOSEST = "closest"
    # A person chose it for a cell.
    CHOSEN = "chosen"

    @property
    def label(self) -> str:
        return "Closest, not proof" if self is PassageKind.CLOSEST else self.capitalize()


@dataclass(frozen=True)
class Passage:
    """`text` lies at `start:end` in the cache's document. `source` is the name with which `place` begins.

    In one answer from several caches it has a `number` from 1, and those of the passages that it `differs_from`.
    """

    cache: str
    text: str
    place: str
    start: int
    end: int
    kind: PassageKind
    source: str = ""
    number: int = 0
    differs_from: tuple[int, ...] = ()

    @classmethod
    def at(cls, cache: str, document: Document, start: int, end: int, kind: PassageKind) -> "Passage":
        source = document.span_at(start).name
        return cls(cache, document.text[start:end], document.place(start), start, end, kind, source)

    @property
    def spot(self) -> str:
        return self.place.removeprefix(self.source).strip()

    @property
    def heading(self) -> str:
        number = f"[{self.number}] " if self.number else ""
        return f"{number}{self.place} ({self.kind.label.lower()})"


@dataclass(frozen=True)
class Citations:
    """`closeness` is the share of the question's words that the best of the passages has."""

    quotes: tuple[Quote, ...] = ()
    passages: tuple[Passage, ...] = ()
    closeness: float = 0


def find_citations(
    cache: str, document: Document, reach: int, question: str, reply: str, closest: Sequence[tuple[int, int]] = ()
) -> Citations:
    """Only the first `reach` characters count: the part that the model has read.

    `closest` are the places of the question's evidence. Without them, the closest passages are found by words.
    """
    if not document.spans or not reply.strip():
        return Citations()
    index = index_of(document, reach)
    quotes = tuple(replace(quote, cache=cache) for quote in find_quotes(reply, document, index.read))
    asked, said = terms.words_of(question), terms.words_of(_LIST_NUMBER.sub("", reply))
    wanted = {word for word in asked if terms.is_keyword(word)}
    counts = index.counts(dict.fromkeys(filter(terms.is_keyword, [*said[:200], *asked, *said])))
    weights = {word: math.log(1 + len(index) / count) * (2 if word in wanted else 1) for word, count in counts.items()}

    def score(hit: SentenceMatch) -> float:
        return sum(weights[word] for word in hit.words) * (0.5 if is_title(document.text[hit.start : hit.end]) else 1)

    hits = sorted(index.search(counts, _CANDIDATES), key=score, reverse=True)
    quoted = list(dict.fromkeys(index.around(quote.start, quote.end) for quote in quotes if quote.found))
    chosen = dict.fromkeys(quoted, PassageKind.QUOTED)
    free = [hit for hit in hits if not any(start < hit.end and hit.start < end for start, end in quoted)]
    repeats = _RepeatFinder(asked, said, {word for word, count in counts.items() if count == 1})
    for start, end in quoted:
        repeats.is_from(document.text[start:end], is_on_topic=True)
    repeated = [
        hit for hit in free if repeats.is_from(document.text[hit.start : hit.end], is_on_topic=bool(hit.words & wanted))
    ]
    chosen |= {(hit.start, hit.end): PassageKind.REPEATED for hit in repeated[:MOST_REPEATED]}
    if closest:
        others = (place for place in closest if not any(_is_inside(place, own) for own in chosen))
        chosen |= {place: PassageKind.CLOSEST for place in others if place not in chosen}
    elif not chosen:
        close = [hit for hit in hits if _is_close(hit, wanted) and score(hit) >= 0.5 * score(hits[0])]
        chosen = {(hit.start, hit.end): PassageKind.CLOSEST for hit in close[:MOST_CLOSEST]}
    elif not quoted:
        # A reply may repeat irrelevant sentences. Add the one that best fits the question, so that the user can tell.
        best = max(hits, key=lambda hit: len(hit.words & wanted))
        if len(best.words & wanted) > 1 + max(len(hit.words & wanted) for hit in repeated):
            chosen[best.start, best.end] = PassageKind.CLOSEST
    for hit in free:
        if (number := _CLAUSE_NUMBER.match(document.text, hit.start)) and number[0] in _CLAUSE_NUMBER.findall(question):
            chosen.setdefault((hit.start, hit.end), PassageKind.CLOSEST)
    chosen = _with_titles_filled_out(chosen, index)
    passages = (Passage.at(cache, document, start, end, kind) for (start, end), kind in chosen.items())
    cited = [place for place, kind in chosen.items() if kind is not PassageKind.CLOSEST or place not in closest]
    shown = [hit for hit in hits if _is_in(hit, cited) or (_is_in(hit, closest) and _is_close(hit, wanted))]
    closeness = max((len(hit.words & wanted) for hit in shown), default=0) / max(1, len(wanted))
    return Citations(quotes, tuple(passages), closeness)


def _with_titles_filled_out(
    chosen: dict[tuple[int, int], PassageKind], index: PassageIndex
) -> dict[tuple[int, int], PassageKind]:
    """Extend a passage that is only a title or a label to the sentence after it."""
    filled: dict[tuple[int, int], PassageKind] = {}
    for (start, end), kind in chosen.items():
        if kind is not PassageKind.QUOTED and is_title(index.read.original[start:end]):
            end = index.end_of_next(end)
        filled[start, end] = kind
    return {own: kind for own, kind in filled.items() if not any(_is_inside(own, other) for other in filled)}


def _is_in(hit: SentenceMatch, places: Sequence[tuple[int, int]]) -> bool:
    return any(start <= hit.start < end for start, end in places)


def _is_inside(own: tuple[int, int], other: tuple[int, int]) -> bool:
    return own != other and other[0] <= own[0] and own[1] <= other[1]


class _RepeatFinder:
    """The phrases and figures that a reply adds to its question. Each is credited to only one source sentence."""

    def __init__(self, asked: list[str], said: list[str], unique: set[str]) -> None:
        self._said, self._pairs = f" {' '.join(said)} ", set(pairwise(said))
        self._runs = _runs(said) - _runs(asked)
        self._figures = {word for word in said if _is_figure(word)} - set(asked)
        self._unmistakable = {word for word in self._figures & unique if word[0].isdigit() and len(word) > 2}

    def is_from(self, sentence: str, *, is_on_topic: bool) -> bool:
        words = terms.words_of(sentence)
        runs = self._runs & _runs(words)
        # A figure may match by chance, unless the sentence is on the topic or has the same word beside it.
        figures = self._figures.intersection(words)
        if not is_on_topic:
            pairs = [pair for pair in self._pairs.intersection(pairwise(words)) if all(map(terms.is_keyword, pair))]
            figures &= self._unmistakable.union(*pairs)
        self._runs -= runs
        self._figures -= figures
        is_whole = 3 <= len(words) < _RUN and not is_title(sentence) and f" {' '.join(words)} " in self._said
        return bool(runs or figures or is_whole)


def _runs(words: list[str]) -> set[tuple[str, ...]]:
    runs = (tuple(words[at : at + _RUN]) for at in range(len(words) - _RUN + 1))
    return {run for run in runs if sum(map(terms.is_keyword, run)) >= 2}


def _is_figure(word: str) -> bool:
    return word[0].isdigit() or word in _NUMBER_WORDS


def _is_close(hit: SentenceMatch, wanted: set[str]) -> bool:
    """One shared word may be chance, so it is enough only for a question with very few keywords."""
    return len(hit.words) > 1 or (len(wanted) <= 3 and bool(hit.words & wanted))
