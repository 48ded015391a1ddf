"""Finds passages across the parts of a document."""

import re
from collections.abc import Sequence

from preheat.sources.document import Document, Selection, assemble
from preheat.sources.parts.excerpts import Rejoined
from preheat.sources.passages.find import Passage, PassageKind, find_citations
from preheat.sources.passages.index import index_of
from preheat.tables.questions import AnswerType, Question
from preheat.tables.values import nearness, places_of_value

_MOST_WITH_VALUE = 4


class WholeDocument:
    """The parts are given by their caches' ids."""

    def __init__(self, parts: dict[str, Document]) -> None:
        self._ids, self._parts = list(parts), list(parts.values())
        self._whole = Rejoined(self._parts)
        self._document = self._whole.document

    @property
    def text(self) -> str:
        return self._document.text

    def closest(self, question: str) -> tuple[Passage, ...]:
        return tuple(self._at(*place, PassageKind.CLOSEST) for place in _closest(self._document, question))

    def closest_in(self, names: Sequence[str], question: str) -> tuple[Passage, ...]:
        """The closest passage of each of these sources, or else its beginning."""
        passages = []
        for span, source in zip(self._document.spans, self._document.sources(), strict=True):
            if span.name in names:
                ((start, end),) = _closest(assemble([source], Selection()), question) or [(0, 1)]
                passages.append(self.chosen(span.name, start, end, PassageKind.CLOSEST))
        return tuple(filter(None, passages))

    def chosen(self, name: str, start: int, end: int, kind: PassageKind = PassageKind.CHOSEN) -> Passage | None:
        """The sentences around a range of the source with this name."""
        span = next((each for each in self._document.spans if each.name == name and end <= each.end - each.start), None)
        return self._at(*self._around(span.start + start, span.start + end), kind) if span else None

    def unchanged(self, old: Passage) -> Passage | None:
        """The passage in its present place, if the text still has it word for word, and as whole sentences."""
        places = (found.span() for found in re.finditer(re.escape(old.text), self.text))
        found = [self._at(*place, old.kind) for place in places if self._around(*place) == place]
        return min(found, key=lambda each: (each.source != old.source, abs(each.start - old.start)), default=None)

    def with_value(self, question: Question, wording: str) -> tuple[Passage, ...]:
        """The passages that have a person's answer, the best first. No text spells out a yes or a no.

        One without any of the question's words may be about something else, and so is only the closest.
        """
        if question.form is AnswerType.YES_NO:
            return self.closest(question.text)
        places = [self._around(*place) for place in places_of_value(question, wording, self.text)]
        if not places and question.form in (AnswerType.TEXT, AnswerType.CHOICE):
            cited = find_citations("", self._document, len(self.text), question.text, wording).passages
            places = [(each.start, each.end) for each in cited if each.kind is not PassageKind.CLOSEST]
        best = list(dict.fromkeys(places))[:_MOST_WITH_VALUE]
        kinds = (PassageKind.REPEATED if nearness(question, self.text, *each) else PassageKind.CLOSEST for each in best)
        return tuple(self._at(*place, kind) for place, kind in zip(best, kinds, strict=True))

    def _around(self, start: int, end: int) -> tuple[int, int]:
        return index_of(self._document, len(self.text)).around(start, end)

    def _at(self, start: int, end: int, kind: PassageKind) -> Passage:
        number, first, last = self._whole.in_part(start, end)
        text, source = self._parts[number].text[first:last], self._document.span_at(start).name
        return Passage(self._ids[number], text, self._document.place(start), first, last, kind, source)


def _closest(document: Document, question: str) -> list[tuple[int, int]]:
    found = find_citations("", document, len(document.text), question, question).passages
    return [(each.start, each.end) for each in found[:1]]
