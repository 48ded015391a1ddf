"""Guesses from file names which documents amend or complete another."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping

from preheat.phrases import natural_order

_KINDS = (
    "amendment|amend|amdt|addendum|annex|annexure|appendix|schedule|exhibit|rider|supplement|variation|extension|"
    "side letter|nachtrag|anlage|anhang|ergänzung|avenant|annexe|adenda|anexo|aditivo|allegato|appendice|bijlage"
)
_ORDINAL = r"(?:first|second|third|\d(?:st|nd|rd|th)) "
# The kind, with the number or letter that counts it.
_KIND = re.compile(rf"\b(?:{_ORDINAL})?(?:{_KINDS})s?\b(?: n[or]\b)?(?: (?:\d\d?|[a-z])\b)?")
_DATE = re.compile(r"\b(?:19|20)\d\d(?: \d\d\b){0,2}")
_COMMON_WORDS = frozenset(("agreement", "contract", "vertrag", "contrat", "to", "the", "of", "zum", "signed", "final"))


def suggested_joins(names: Mapping[str, str]) -> dict[str, list[str]]:
    """`names` are by id. For each document that has any, this gives the ids of its amendments, sorted by name.

    An amendment's other words must all be in the name of only one document, or be just those of only one.
    """
    spaced = {id: _spaced(name) for id, name in names.items()}
    words = {id: set(_DATE.sub(" ", _KIND.sub(" ", name)).split()) - _COMMON_WORDS for id, name in spaced.items()}
    amendments, holders = {id for id, name in spaced.items() if _KIND.search(name)}, defaultdict[str, set[str]](set)
    for id in spaced.keys() - amendments:
        for word in words[id]:
            holders[word].add(id)
    suggested = defaultdict(list)
    for id in sorted(
        (id for id in amendments if words[id]), key=lambda id: natural_order(spaced[id].replace(" no ", " "))
    ):
        fitting = set.intersection(*sorted((holders[word] for word in words[id]), key=len))
        if len(best := {each for each in fitting if words[each] == words[id]} or fitting) == 1:
            suggested[best.pop()].append(id)
    return dict(suggested)


def _spaced(name: str) -> str:
    """The words of a name without its suffix, also of one that is written as “AcmeAmendment2”."""
    stem = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", re.sub(r"\.[A-Za-z]\w{0,4}$", "", name))
    return " ".join(re.findall(r"\d+(?:st|nd|rd|th)\b|\d+|[^\W\d_]+", unicodedata.normalize("NFC", stem).casefold()))
