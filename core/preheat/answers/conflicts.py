"""Finds the passages that say nearly the same with other figures, or of which one denies the other."""

import re
from collections.abc import Iterable, Sequence
from itertools import combinations

from preheat import phrases
from preheat.answers.choose import Candidate
from preheat.sources.passages import terms
from preheat.sources.passages.find import Passage
from preheat.tables.negation import denies
from preheat.tables.support import unsupported

_LEAST_LIKENESS = 0.5
_CLAUSE_NUMBER = re.compile(r"^[#\s]*\d+(?:\.\d+)*\.?\s+(?=[A-Z])")


def conflicts(chosen: Sequence[Candidate], rivals: Iterable[Sequence[Candidate]]) -> list[tuple[int, ...]]:
    """For each chosen one, the numbers of those that it conflicts with. Only those in one list of `rivals` can."""
    pairs = [{one, other} for own in rivals for one, other in combinations(own, 2) if _conflict(one, other)]
    return [tuple(number for number, other in enumerate(chosen, 1) if {one, other} in pairs) for one in chosen]


def conflict_notices(passages: Sequence[Passage]) -> tuple[str, ...]:
    if not (differing := [each for each in passages if each.differs_from]):
        return ()
    numbers = phrases.listing([str(each.number) for each in differing], len(differing))
    sources = phrases.listing(list(dict.fromkeys(each.source for each in differing)), len(differing))
    return (f"Passages {numbers}, from {sources}, say different things in nearly the same words. Compare them.",)


def _conflict(*candidates: Candidate) -> bool:
    one, other = (_CLAUSE_NUMBER.sub("", each.document.text[slice(*each.sentence)]) for each in candidates)
    first, second = ({stem for stem in terms.stems(each) if stem.isalpha()} for each in (one, other))
    if len(first & second) < max(2, _LEAST_LIKENESS * len(first | second)):
        return False
    return bool(unsupported(one, other) and unsupported(other, one)) or denies(one, other) or denies(other, one)
