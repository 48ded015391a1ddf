"""Gives one answer from the summaries of all parts, and finds passages for its claims."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from preheat.answers import summaries
from preheat.answers.answered import Answered, Basis, OnReply
from preheat.answers.choose import PASSAGE_CHARACTERS
from preheat.answers.cite import with_citations
from preheat.answers.fresh import FreshContext, with_material
from preheat.answers.marks import blanked, claims_of, marks_of
from preheat.answers.summaries import NamedSummary
from preheat.answers.tally import Tally
from preheat.conversation import Approach, Query
from preheat.errors import PreheatError
from preheat.results import Answer
from preheat.sources.document import Document
from preheat.sources.passages.evidence import weigh
from preheat.sources.passages.find import Passage, PassageKind
from preheat.sources.passages.index import index_of
from preheat.sources.passages.terms import stems
from preheat.steps import Steps
from preheat.store.library import Library

# Told more, or shown the word “summary”, a small model copies the summaries one after another.
_REQUEST = "Question about all of these: "
_PARTS_FOR_A_CLAIM = _SENTENCES_FOR_A_CLAIM = 3
_MOST_CLAIMS = 24


def overview(
    context: FreshContext, tally: Tally, query: Query, started: float, basis: Basis, on_reply: OnReply
) -> Steps[Answered]:
    parts = given = yield from summaries.of_parts(context, tally)
    while given[1:] and (summaries.is_too_many(given) or not (yield from context.has_room(_prompt(query, given)))):
        given = yield from summaries.joined(context, given)
    library = context.runtime.store.library()
    basis = replace(basis, sources=tuple(each.summary.first_cache for each in parts))
    answer = yield from context.generate(_prompt(query, given), started, basis, on_reply)
    try:
        answer = _checked(library, answer, parts, has_marks=not query.constraint)
    except PreheatError as error:
        answer = replace(
            answer, notices=(*answer.notices, f"The reply was not checked against the text. {error.cause}")
        )
    notices, consulted = (*tally.notices(), *answer.notices), tally.consulted(Approach.OVERVIEW)
    return Answered(replace(answer, notices=notices, consulted=consulted), basis, context.record)


def _checked(library: Library, answer: Answer, parts: Sequence[NamedSummary], *, has_marks: bool) -> Answer:
    """Only the passages that bear out a claim are kept."""
    passages = _passages(library, answer.reply, parts) if has_marks else []
    texts = {each.number: (each.source, each.text) for each in passages}
    marks = marks_of(answer.reply, "", texts, was_shown=False) if has_marks else ()
    numbers = {old: new for new, old in enumerate(sorted({m.number for m in marks if m.is_supported}), 1)}
    answer = replace(answer, marks=tuple(replace(mark, number=numbers.get(mark.number, 0)) for mark in marks))
    passages = [replace(each, number=numbers[each.number]) for each in passages if each.number in numbers]
    return with_citations(answer, passages, _texts(library, parts), (each.first for each in parts))


def _prompt(query: Query, given: Sequence[NamedSummary]) -> Query:
    return with_material(query, "".join(each.shown() for each in given) + _REQUEST)


def _passages(library: Library, reply: str, parts: Sequence[NamedSummary]) -> list[Passage]:
    """For each claim, the closest passages in the parts whose summaries are most like it."""
    words, text = {each.summary.first_cache: stems(each.summary.text) for each in parts}, blanked(reply)
    documents, found = dict[str, Document](), dict[tuple[str, int], Passage]()
    for claim in (text[start:end] for start, end in claims_of(reply)[:_MOST_CLAIMS]):
        own = stems(claim)
        likely = sorted(words, key=lambda id: -len(words[id] & own))[:_PARTS_FOR_A_CLAIM]
        documents |= library.documents_of([id for id in likely if id not in documents])
        indexes = {id: index_of(documents[id], len(documents[id].text)) for id in likely if id in documents}
        ranked = [(score, id, at) for id, index in indexes.items() for at, score in weigh(index, claim).ranked]
        for _, id, at in sorted(ranked, key=lambda each: -each[0])[:_SENTENCES_FOR_A_CLAIM]:
            start, end = indexes[id].with_neighbours(at, PASSAGE_CHARACTERS)
            passage = Passage.at(id, documents[id], start, end, PassageKind.CLOSEST)
            found.setdefault((id, start), replace(passage, number=len(found) + 1))
    return list(found.values())


def _texts(library: Library, parts: Sequence[NamedSummary]) -> Iterator[tuple[str, Document]]:
    for each in parts:
        yield from library.documents_of([each.summary.first_cache]).items()
