"""Ties each claim of a reply to its passages: it checks the numbers that the model wrote, and adds those it did not."""

import re
from collections.abc import Iterable, Iterator, Mapping

from preheat.attribution import Mark
from preheat.sources.passages.sentences import sentences
from preheat.sources.passages.terms import stems
from preheat.tables.negation import denies
from preheat.tables.support import unsupported

_WRITTEN = re.compile(r"\[(?:passages? )?(\d{1,3}(?: ?(?:,|and) ?\d{1,3})*)\](?!\()", re.IGNORECASE)
_WRITTEN_WITH_SPACE = re.compile(f" ?{_WRITTEN.pattern}", re.IGNORECASE)
_NAMED = re.compile(r"(?i)\bpassages? \d{1,2}\b")
_CODE = re.compile(r"(?s)```.*?(?:```|\Z)")
_CODE_SPAN = re.compile(r"`[^`\n]+`")
_LIST_NUMBER = re.compile(r"(?m)^ *\d{1,3}[.)] ")
_TABLE_FRAME = re.compile(r"(?m)^\|.*(?=\n\|[-:| ]+$)|\| *$")
# Of the words that a claim adds to its question, this share must be in its passages.
_LEAST_SHARE_FOUND = 0.6
_MOST_FOR_A_CLAIM = 3
_MOST_CLAIMS = 300
_OF_THE_PROMPT = stems("based documents passages")

# The name of a passage's source, and its text.
Shown = tuple[str, str]


def without_marks(reply: str) -> str:
    return _WRITTEN_WITH_SPACE.sub("", reply)


def blanked(reply: str) -> str:
    """The reply with spaces in place of what refers to passages, so that no such number counts as a figure."""
    return _blank(_NAMED, _blank(_WRITTEN, reply))


def claims_of(reply: str) -> list[tuple[int, int]]:
    """The places of the sentences that state something."""
    text = _blank(_LIST_NUMBER, _blank(_CODE, _blank(_WRITTEN, reply)))
    # A table's header states nothing, and a mark must stand inside the last cell of its row.
    text = _blank(_TABLE_FRAME, text)
    found = [(start, end) for start, end in sentences(text, 0, len(text)) if _is_claim(text[start:end])]
    return ([(start, end) for start, end in found if stems(text[start:end])] or found)[:_MOST_CLAIMS]


def marks_of(reply: str, question: str, passages: Mapping[int, Shown], *, was_shown: bool = True) -> tuple[Mark, ...]:
    """`passages` are by number. Unless the model `was_shown` those numbers, any that it writes refer to no passage."""
    text, claims, marks = blanked(reply), claims_of(reply), list[Mark]()
    citable = passages if was_shown else {}
    written: dict[tuple[int, int], list[tuple[int, int, int]]] = {claim: [] for claim in claims}
    for start, end, number in _written(reply, citable) if claims else ():
        opens_line = not text[text.rfind("\n", 0, start) + 1 : start].strip(" -*")
        following = (claim for claim in claims if opens_line and claim[0] >= end and "\n" not in text[end : claim[0]])
        before = (claim for claim in reversed(claims) if claim[0] <= start)
        written[next(following, None) or next(before, claims[0])].append((start, end, number))
    for (start, end), own in written.items():
        claim, cited = _Claim(text[start:end], question, passages), [n for *_, n in own if n in citable]
        holds = claim.is_supported_by(cited)
        marks += [
            Mark(first, last, number, holds and claim.draws_on(number))
            if number in cited
            else Mark(first, last, 0, False)
            for first, last, number in own
        ]
        if not holds:
            numbers = claim.best_passages()
            marks += [Mark(end, end, number, bool(number)) for number in numbers or ([] if own else [0])]
    return tuple(sorted(marks, key=lambda mark: (mark.start, mark.end)))


class _Claim:
    """What counts are the words that it adds to its question and to the sources' names, or else all its words."""

    def __init__(self, text: str, question: str, passages: Mapping[int, Shown]) -> None:
        self._text, self._all, self._passages = text, stems(text) - _OF_THE_PROMPT, passages
        names, asked = [stems(name) for name, _ in passages.values()], stems(question)
        in_names = set[str]().union(*names)
        self._sources = {stem for stem in self._all & in_names if not all(stem in name for name in names)}
        self._asked = (self._all & asked) - in_names
        self._added = self._all - asked - in_names or self._all - asked or self._all

    def is_supported_by(self, numbers: Iterable[int]) -> bool:
        """The passages must also touch on what it repeats of the question, and be from a source that it names."""
        text = "\n".join(line for number in numbers for line in self._passages[number])
        found = stems(text)
        has_words = len(self._added & found) >= max(1, _LEAST_SHARE_FOUND * len(self._added))
        is_on_topic = all(own & found for own in (self._asked, self._sources) if own)
        return has_words and is_on_topic and not unsupported(self._text, text) and not denies(text, self._text)

    def draws_on(self, number: int) -> bool:
        found = self._stems(number)
        return bool(self._added & found) or len(self._all & found) > 1

    def best_passages(self) -> list[int]:
        """As few as hold the claim together, or none."""
        words, missing, chosen = {n: self._stems(n) for n in self._passages}, set(self._added), list[int]()
        while words and len(chosen) < _MOST_FOR_A_CLAIM:
            best = max(words, key=lambda n: (len(words[n] & missing), len(words[n] & self._all)))
            if missing.isdisjoint(words[best]):
                break
            chosen.append(best)
            missing -= words.pop(best)
            if self.is_supported_by(chosen):
                return sorted(chosen)
        return []

    def _stems(self, number: int) -> set[str]:
        return stems("\n".join(self._passages[number]))


def _written(reply: str, passages: Mapping[int, Shown]) -> Iterator[tuple[int, int, int]]:
    """Brackets in code are no marks, and nor are a document's own references that the reply has copied."""
    for found in _WRITTEN.finditer(_blank(_CODE_SPAN, _blank(_CODE, reply))):
        numbers = [int(number) for number in re.findall(r"\d+", found[1])]
        if all(number in passages for number in numbers) or not any(found[0] in text for _, text in passages.values()):
            yield from ((*found.span(), number) for number in numbers)


def _is_claim(sentence: str) -> bool:
    return not sentence.startswith("#") and not sentence.rstrip("* ").endswith((":", "?"))


def _blank(pattern: re.Pattern[str], text: str) -> str:
    return pattern.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text)
