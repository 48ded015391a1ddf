"""Chooses the passages for one answer from the candidates of all parts, and finds those that conflict."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

from preheat.sources.document import Document
from preheat.sources.passages import terms
from preheat.sources.passages.find import Passage, PassageKind
from preheat.store.listing import Cache
from preheat.tables.negation import denies
from preheat.tables.support import unsupported

_USUALLY_CHOSEN, MOST_CHOSEN = 4, 6
PASSAGE_CHARACTERS = 400
# A follow-up gets at least this many passages for its own words, and as many for those of its chat.
_FOR_EACH_SUBJECT = 2
# Beyond the usual number, a passage needs this share of the best one's score.
STRONG_SHARE = 0.7
# A document's second passage loses this share of its score, so that other documents are heard.
_REPEAT_PENALTY = 0.2
# A passage gains up to this much for rare words that it shares with the best one, as a definition does with its term.
_LINK_BONUS, _LINKING_WORDS = 0.2, 3
_LEAST_LIKENESS = 0.5
_CLAUSE_NUMBER = re.compile(r"^[#\s]*\d+(?:\.\d+)*\.?\s+(?=[A-Z])")


@dataclass(frozen=True, eq=False)
class Candidate:
    """A `sentence` that fits the question, widened to `start:end`. `position` is that of its part in the target."""

    part: Cache
    position: int
    document: Document
    sentence: tuple[int, int]
    start: int
    end: int
    score: float

    @cached_property
    def stems(self) -> set[str]:
        return terms.stems(self.document.text[self.start : self.end])

    def overlaps(self, other: "Candidate") -> bool:
        return self.part.id == other.part.id and self.start < other.end and other.start < self.end

    def rank(self) -> tuple[float, int, int]:
        """It does not depend on the order in which the parts were consulted."""
        return -self.score, self.position, self.start


def choose(
    candidates: Sequence[Candidate], question: str, name_of: Callable[[Cache], str], wanted: Collection[str]
) -> list[Candidate]:
    """The best first. Each of the `wanted` documents or parts gives a passage, as far as there is room."""
    asked, rest = terms.stems(question), sorted(candidates, key=Candidate.rank)
    holders, chosen = Counter(stem for each in rest for stem in each.stems), rest[:1]

    def worth(candidate: Candidate) -> float:
        repeats = sum(name_of(each.part) == name_of(candidate.part) for each in chosen)
        link = sum(1 / (holders[stem] - 1) for stem in (candidate.stems & chosen[0].stems) - asked)
        return candidate.score * (1 - _REPEAT_PENALTY * repeats) + _LINK_BONUS * min(1, link / _LINKING_WORDS)

    while len(chosen) < MOST_CHOSEN and (rest := [each for each in rest if each not in chosen]):
        heard = {name_of(each.part) for each in chosen}
        unheard = [each for each in rest if name_of(each.part) not in heard]
        strong = [each for each in unheard if each.score >= STRONG_SHARE * chosen[0].score]
        pool = [each for each in unheard if name_of(each.part) in wanted] or (
            rest if len(chosen) < _USUALLY_CHOSEN else strong
        )
        if not pool:
            break
        chosen.append(max(pool, key=worth))
    return chosen


def with_those_of_the_chat(own: Sequence[Candidate], of_chat: Sequence[Candidate], least_own: int) -> list[Candidate]:
    """Scores for two subjects do not compare, and a question may or may not lean on its chat, so both get places."""
    chosen = list(own[: max(_FOR_EACH_SUBJECT, least_own)])
    most = min(MOST_CHOSEN, max(_USUALLY_CHOSEN, len(own), len(chosen) + _FOR_EACH_SUBJECT))
    for candidate in (*of_chat[:_FOR_EACH_SUBJECT], *own, *of_chat):
        chosen += [] if any(map(candidate.overlaps, chosen)) else [candidate]
    return chosen[:most]


def as_passages(chosen: Sequence[Candidate]) -> tuple[Passage, ...]:
    """Numbered from 1, each with those that say nearly the same with other figures, or deny it."""
    sentences = [_CLAUSE_NUMBER.sub("", each.document.text[slice(*each.sentence)]) for each in chosen]
    pairs = [(a, b) for (a, one), (b, other) in combinations(enumerate(sentences, 1), 2) if _conflict(one, other)]
    return tuple(
        replace(
            Passage.at(each.part.id, each.document, each.start, each.end, PassageKind.CLOSEST),
            number=number,
            differs_from=tuple(a + b - number for a, b in pairs if number in (a, b)),
        )
        for number, each in enumerate(chosen, 1)
    )


def _conflict(one: str, other: str) -> bool:
    first, second = ({stem for stem in terms.stems(each) if stem.isalpha()} for each in (one, other))
    if len(first & second) < max(2, _LEAST_LIKENESS * len(first | second)):
        return False
    return bool(unsupported(one, other) and unsupported(other, one)) or denies(one, other) or denies(other, one)
