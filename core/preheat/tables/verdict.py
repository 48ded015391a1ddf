"""Weighs a cell's value against its evidence: whether it stands, and what there is to doubt."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from preheat.sources.passages import terms
from preheat.sources.passages.evidence import Presence
from preheat.tables.negation import denies
from preheat.tables.questions import AnswerType, Question
from preheat.tables.support import unsupported
from preheat.tables.values import Value

_UNTRUSTED = "This model has not shown that its yes or no is better than chance. Read the passage."
_DENIED = "The passage has a negation that the answer lacks, so it may say the opposite."
_NEAR_CASE = "The text does not seem to say this, but one passage comes close."
_MAY_BE_STATED = "A passage fits the question well, so the document may say this after all."
_MAY_BE_ABSENT = "No passage fits the question well, so the document may not say this."
_NOT_IN_PASSAGE = "This is not in the passages that fit the question best."
# Of the words that a reply adds to its question, this share must be in the passages.
_LEAST_SHARE_FOUND = 0.7
_YES_OR_NO = re.compile(r"(?i)\W*(yes|no)\s*(?:[^\w\s]|$)")


@dataclass(frozen=True)
class Trust:
    """Whether a model's “Not stated” counts against the evidence, and whether its yes or no is better than chance."""

    absence: bool = True
    yes_no: bool = False

    def leaves_absence_to_model(self, presence: Presence) -> bool:
        return self.absence or presence is Presence.UNKNOWN


@dataclass(frozen=True)
class Verdict:
    """`value` is None for “Not stated”."""

    value: Value | None
    doubts: tuple[str, ...] = ()


def verdict(
    question: Question, value: Value | None, passages: Sequence[str], presence: Presence, trust: Trust
) -> Verdict:
    seems_absent = presence in (Presence.ABSENT, Presence.PROBABLY_ABSENT)
    if seems_absent and not trust.absence:
        return Verdict(None, (_NEAR_CASE,) if presence is Presence.PROBABLY_ABSENT else ())
    is_weak = presence is Presence.WEAK and not trust.absence
    if value is None:
        return Verdict(None, (_MAY_BE_STATED,) if is_weak or presence is Presence.PRESENT else ())
    doubts = [_MAY_BE_ABSENT] if seems_absent or is_weak else []
    if value.is_in_the_text:
        doubts += _lack_of_support(question, value, "\n".join(passages), trust)
    return Verdict(value, tuple(doubts))


def _lack_of_support(question: Question, value: Value, passages: str, trust: Trust) -> list[str]:
    """A yes, a no or a choice is the model's judgement, which the passages need not spell out."""
    if question.form in (AnswerType.NUMBER, AnswerType.DATE):
        is_found = re.search(rf"(?<!\d)(?<!\d[.,]){re.escape(value.wording)}(?![.,]?\d)", " ".join(passages.split()))
        return [] if is_found else [_NOT_IN_PASSAGE]
    doubts, words = [], value.wording
    if judgement := _YES_OR_NO.match(words):
        words = words[judgement.end() :]
        doubts += [] if trust.yes_no else [_UNTRUSTED]
    is_yes = judgement and judgement[1].lower() == "yes"
    if denies(passages, words) or (is_yes and denies(passages, question.text)):
        doubts.append(_DENIED)
    needs_words = terms.stems(words) if judgement else not (question.choices and trust.yes_no)
    return doubts + ([_NOT_IN_PASSAGE] if needs_words and not _is_supported(passages, words, question) else [])


def _is_supported(passages: str, words: str, question: Question) -> bool:
    """A reply that adds no word to its question must be in the passages word for word."""
    added = terms.stems(words) - (set() if question.choices else terms.stems(question.text))
    if not added:
        return f" {' '.join(terms.words_of(words))} " in f" {' '.join(terms.words_of(passages))} "
    return len(added & terms.stems(passages)) >= _LEAST_SHARE_FOUND * len(added) and not unsupported(words, passages)
