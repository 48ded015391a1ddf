"""Gives one answer from the best passages of all parts. They are repeated word for word in a fresh context."""

import time
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from preheat import phrases
from preheat.answers.answered import Answered, Basis, OnReply
from preheat.answers.approach import asks_about_each
from preheat.answers.choose import STRONG_SHARE, Candidate, as_passages, choose, with_those_of_the_chat
from preheat.answers.cite import with_citations
from preheat.answers.fresh import FreshContext, with_material
from preheat.answers.gather import Search, gather, subjects_of
from preheat.answers.marks import marks_of
from preheat.answers.tally import Tally
from preheat.conversation import Approach, Ending, Query
from preheat.events import ReplyText, SeemsSilent
from preheat.results import Answer
from preheat.sources.passages import terms
from preheat.sources.passages.evidence import Evidence, Presence
from preheat.sources.passages.find import Passage
from preheat.sources.passages.index import index_of
from preheat.steps import Steps, Stop
from preheat.tables.questions import NOT_STATED

_REQUEST_FOR_MARKS = "Use only these passages, and cite them by number in square brackets.\n\n"
# Without attention, a part has something to say if a sentence has this share of the question's words.
_LEAST_WORDS = 0.5
_NEAREST_PASSAGES = 2
_ASK_EACH = "Ask for one reply for each to hear them all."
_NO_SUBJECT = "This names nothing to look up. Say what you are looking for, or ask for an overview."
_WEAK = "No passage fits the question well, so the documents may not say this."


def look_up(
    context: FreshContext, tally: Tally, query: Query, started: float, basis: Basis, on_reply: OnReply
) -> Steps[Answered]:
    is_about_each = asks_about_each(tally.target, query)
    has_time_limit = not (query.options.asks_all or is_about_each)
    gathered = yield from gather(context.runtime, tally, context.like.model, query, has_time_limit=has_time_limit)
    wanted = {tally.name_of(part) for part in tally.parts} if is_about_each else _named(tally, query.subject)
    chosen, *of_chat = (choose(each.candidates, each.subject, tally.name_of, wanted) for each in gathered.searches)
    chosen = with_those_of_the_chat(chosen, of_chat[0], len(wanted)) if of_chat else chosen
    is_silent, own = all(each.finds_nothing for each in gathered.searches), gathered.searches[0]
    if is_silent and not query.constraint:
        return (yield from _nothing_found(tally, query, chosen[:_NEAREST_PASSAGES], started, basis))
    # Asked for marks, a model that failed its test of yes and no copies the passages and does not answer.
    prompt = partial(_prompt, tally, query, asks_for_marks=gathered.trust.yes_no and not query.constraint)
    while chosen[1:] and not (yield from context.has_room(prompt(chosen))):
        chosen.pop()
    if is_silent:
        yield SeemsSilent()
    texts = {each.part.id: each.document for each in chosen}
    basis = replace(basis, sources=tuple(texts))
    answer = yield from context.generate(prompt(chosen), started, basis, on_reply)
    shown = {number: _shown(tally, each) for number, each in enumerate(chosen, 1)}
    marks = () if query.constraint else marks_of(answer.reply, query.subject, shown)
    answer = with_citations(answer, _passages(tally, chosen), texts.items(), (_label(tally, each) for each in chosen))
    telling = {id for id, evidence in own.evidence.items() if _says_something(evidence)}
    remarks = (*_of_conflicts(answer.passages), *_of_the_rest(tally, own, chosen, is_about_each))
    remarks += () if telling or is_silent else (_WEAK,)
    telling |= {chosen[mark.number - 1].part.id for mark in marks if mark.is_supported}
    notices, consulted = (*tally.notices(), *answer.notices, *remarks), tally.consulted(Approach.LOOK_UP, telling)
    answer = replace(answer, notices=notices, marks=marks, consulted=consulted, seems_silent=is_silent)
    return Answered(answer, basis, context.record)


def _prompt(tally: Tally, query: Query, chosen: Sequence[Candidate], *, asks_for_marks: bool) -> Query:
    heading, request = ("Passage {}, from ", _REQUEST_FOR_MARKS) if asks_for_marks else ("From ", "")
    passages = (f"{heading.format(number)}{_shown(tally, each)}\n\n" for number, each in enumerate(chosen, 1))
    return with_material(query, f"{''.join(passages)}{request}Question: ")


def _shown(tally: Tally, candidate: Candidate) -> str:
    """A passage under its source's name. A table's row comes with its header."""
    text, places = candidate.document.text, [(candidate.start, candidate.end)]
    if text.startswith("|", candidate.start):
        places = index_of(candidate.document, len(text)).with_headers(places)
    return "\n".join([f"{_label(tally, candidate)}:", *(text[start:end] for start, end in places)])


def _label(tally: Tally, candidate: Candidate) -> str:
    document, name = candidate.document, tally.documents[candidate.part.id].name
    return document.span_at(candidate.start).name if document.spans[0].start or document.spans[1:] else name


def _passages(tally: Tally, chosen: Sequence[Candidate]) -> tuple[Passage, ...]:
    """Sources of one name in several documents, as pasted texts are, get the names that the model was shown."""
    pairs = [(passage, _label(tally, each)) for passage, each in zip(as_passages(chosen), chosen, strict=True)]
    shared = Counter(source for source, _ in {(passage.source, label) for passage, label in pairs})
    return tuple(
        replace(passage, source=label, place=f"{label} {passage.spot}".strip())
        if shared[passage.source] > 1
        else passage
        for passage, label in pairs
    )


def _named(tally: Tally, question: str) -> set[str]:
    """The documents that the question names, by a word that is in no other one's name."""
    asked, holders = set(filter(terms.is_keyword, terms.words_of(question))), dict[str, list[str]]()
    for document in tally.target.documents:
        for word in asked.intersection(terms.words_of(document.name)):
            holders.setdefault(word, []).append(document.name)
    return {names[0] for names in holders.values() if len(names) == 1}


def _says_something(evidence: Evidence) -> bool:
    if evidence.presence is Presence.UNKNOWN:
        return evidence.score >= _LEAST_WORDS
    return evidence.presence in (Presence.WEAK, Presence.PRESENT)


def _of_conflicts(passages: Sequence[Passage]) -> tuple[str, ...]:
    numbers = phrases.listing([str(each.number) for each in passages if each.differs_from], len(passages))
    return (f"Passages {numbers} say different things in nearly the same words. Compare them.",) if numbers else ()


def _of_the_rest(tally: Tally, search: Search, chosen: Sequence[Candidate], is_about_each: bool) -> tuple[str, ...]:
    """Name the documents that the model was not shown, though they fit the question about as well."""
    heard, evidence = {tally.name_of(each.part) for each in chosen}, search.evidence
    least = STRONG_SHARE * max(each.score for each in evidence.values())
    asked = (part for part in tally.parts if part.id in evidence)
    fitting = (part for part in asked if is_about_each or evidence[part.id].score > least)
    if not (unheard := [name for name in dict.fromkeys(map(tally.name_of, fitting)) if name not in heard]):
        return ()
    return (
        f"This answer draws on only {phrases.count(len(heard), tally.unit)}. It does not speak for "
        f"{phrases.listing(unheard, 4)}, which may also bear on the question. {_ASK_EACH}",
    )


def _nothing_found(
    tally: Tally, query: Query, nearest: Sequence[Candidate], started: float, basis: Basis
) -> Steps[Answered]:
    """No model is asked, since it would make something up."""
    which = f"the {tally.unit}s{'' if tally.is_complete else ' that were consulted'}"
    reply = f"{NOT_STATED}, as far as Preheat can tell: no passage in {which} seems to answer this."
    has_subject = bool(terms.stems(subjects_of(query)[-1]))
    reply = reply if has_subject else _NO_SUBJECT
    with suppress(Stop):
        yield ReplyText(reply)
    answer = Answer(
        chat=None,
        reply=reply,
        reasoning="",
        ending=Ending.FINISHED,
        quotes=(),
        token_ids=(),
        reply_tokens=0,
        reused_tokens=0,
        new_tokens=0,
        first_token_seconds=time.perf_counter() - started,
        tokens_per_second=0,
        notices=tally.notices(),
        passages=_passages(tally, nearest),
        seems_silent=has_subject,
        consulted=tally.consulted(Approach.LOOK_UP),
    )
    basis = replace(basis, sources=tuple(dict.fromkeys(each.part.id for each in nearest)))
    return Answered(answer, basis, None)
