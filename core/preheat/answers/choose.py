"""Chooses the passages for one answer from the candidates of all parts."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from preheat.answers.subjects import Subjects
from preheat.sources.document import Document
from preheat.sources.passages import terms
from preheat.store.listing import Cache

_USUALLY_CHOSEN, MOST_CHOSEN = 4, 6
PASSAGE_CHARACTERS = 400
# A follow-up gets at least this many passages for its own words, and as many for those of its chat.
_FOR_EACH_SUBJECT = 2
# Beyond the usual number, a passage needs this share of the best one's score.
STRONG_SHARE = 0.7
# A document's second passage loses this share of its score, so that other documents get a passage.
_REPEAT_PENALTY = 0.2
# A passage gains up to this much for rare words that it shares with the best one, as a definition does with its term.
_LINK_BONUS, _LINKING_WORDS = 0.2, 3

NameOf = Callable[[Cache], str]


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
    found: Mapping[str, Sequence[Candidate]], subjects: Subjects, name_of: NameOf, wanted: Collection[str]
) -> tuple[list[Candidate], list[list[Candidate]]]:
    """The passages, the best first; and lists of rivals, which answer the same thing and so should agree.

    `found` is by subject, and ranked. Scores for two subjects do not compare, so each subject gets places of its own.
    Each of the `wanted` documents gives a passage, as far as there is room. They are no rivals.
    """
    own = _for_subject(found[subjects.own], subjects.own, name_of, wanted)
    of_chat = _for_subject(found[subjects.with_chat], subjects.with_chat, name_of, ()) if subjects.with_chat else []
    of_named = _best_of_each(found.get(subjects.of_named, ()), subjects.documents, name_of)
    leading = own[: max(_FOR_EACH_SUBJECT, len(wanted))]
    if subjects.question_names_documents:
        sure, least = [*of_named, *leading], 0
        rivals = [[each for each in of_named if name_of(each.part) in names] for names in subjects.named.values()]
    else:
        sure, least = [*leading, *of_named], len(own)
        rivals = [[each for each in own if each.score >= STRONG_SHARE * own[0].score]]
    sure = without_overlaps([*sure, *of_chat[:_FOR_EACH_SUBJECT]])
    count = min(MOST_CHOSEN, max(_USUALLY_CHOSEN, least, len(sure)))
    return without_overlaps([*sure, *own, *of_chat])[:count], [] if wanted else rivals


def _for_subject(
    candidates: Sequence[Candidate], question: str, name_of: NameOf, wanted: Collection[str]
) -> list[Candidate]:
    asked, rest = terms.stems(question), list(candidates)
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


def _best_of_each(candidates: Sequence[Candidate], names: Collection[str], name_of: NameOf) -> list[Candidate]:
    best: dict[str, Candidate] = {}
    for candidate in candidates:
        best.setdefault(name_of(candidate.part), candidate)
    return [candidate for name, candidate in best.items() if name in names]


def without_overlaps(candidates: Iterable[Candidate]) -> list[Candidate]:
    kept: list[Candidate] = []
    for candidate in candidates:
        if not any(map(candidate.overlaps, kept)):
            kept.append(candidate)
    return kept
