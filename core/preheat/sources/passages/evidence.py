"""Ranks a text's sentences for a question, by words and attention, and judges whether the text answers it."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeAlias

from preheat.sources.passages import terms
from preheat.sources.passages.index import PassageIndex

# A layer, and one of its query heads.
Head: TypeAlias = tuple[int, int]

MOST_PASSAGES = 2
_MOST_RANKED = 6
# A sentence that has all the words of a question scores 1 for that. Typical attention to an answer adds this much.
ATTENTION_WEIGHT = 0.4
_LEAST_SHARE_OF_BEST = 0.5
# With less of its words anywhere in the text, a question may be in another language, which lowers every score.
_LEAST_KNOWN_WORDS = 0.25
# These say what form an answer has, and not what it is about.
_FORM_WORDS = frozenset(("amount", "date", "number"))
_QUESTION_MARKS = frozenset("?？؟")


class Presence(StrEnum):
    """Whether the text seems to answer a question."""

    UNKNOWN = "unknown"
    ABSENT = "absent"
    PROBABLY_ABSENT = "probably absent"
    WEAK = "weak"
    PRESENT = "present"


@dataclass(frozen=True)
class Thresholds:
    """A best score below one of these gives the `Presence` of the same name."""

    absent: float
    probably_absent: float
    weak: float


@dataclass(frozen=True)
class Evidence:
    """`places` are the ranges of the best passages in the text, the best first, and `score` is that of the first.

    `ranked` has the numbers and scores of a few more sentences, for a choice among several texts.
    """

    places: tuple[tuple[int, int], ...] = ()
    score: float = 0
    presence: Presence = Presence.UNKNOWN
    is_from_attention: bool = False
    ranked: tuple[tuple[int, float], ...] = ()


def sentence_scores(index: PassageIndex, question: str, attention: Sequence[float] | None = None) -> dict[int, float]:
    """By the sentence's number. `attention` is in units of what the model typically pays to an answer."""
    scores = index.coverage(filter(terms.is_keyword, terms.words_of(question)))
    if attention is None:
        return scores
    return {at: scores.get(at, 0) + ATTENTION_WEIGHT * share for at, share in enumerate(attention)}


def weigh(
    index: PassageIndex, question: str, attention: Sequence[float] | None = None, thresholds: Thresholds | None = None
) -> Evidence:
    """A question that names no subject, such as “Summarise this”, has no evidence."""
    words = terms.words_of(question)
    scores = sentence_scores(index, question, attention) if any(map(terms.is_keyword, words)) else {}
    if not scores:
        return Evidence()
    ranked = sorted(scores.items(), key=lambda item: -item[1])[:_MOST_RANKED]
    best, *others = (at for at, _ in ranked[:MOST_PASSAGES])
    chosen = [best, *(at for at in others if scores[at] >= _LEAST_SHARE_OF_BEST * scores[best])]
    presence = _presence(scores[best], thresholds) if thresholds else Presence.UNKNOWN
    if presence is Presence.ABSENT:
        is_foreign = len(index.counts(words)) < _LEAST_KNOWN_WORDS * len(set(words))
        # An instruction, such as “List the risks”, may concern the whole text and no one sentence.
        presence = Presence.PROBABLY_ABSENT if is_foreign or _QUESTION_MARKS.isdisjoint(question) else presence
    return Evidence(index.as_passages(chosen), max(0, scores[best]), presence, attention is not None, tuple(ranked))


def has_subject(index: PassageIndex, question: str) -> bool:
    """Whether more than half of the words that name the question's subject are anywhere in the text."""
    words = set(filter(terms.is_keyword, terms.words_of(question))) - _FORM_WORDS
    return 2 * len(index.counts(words)) > len(words)


def _presence(score: float, thresholds: Thresholds) -> Presence:
    if score < thresholds.absent:
        return Presence.ABSENT
    if score < thresholds.probably_absent:
        return Presence.PROBABLY_ABSENT
    return Presence.WEAK if score < thresholds.weak else Presence.PRESENT
