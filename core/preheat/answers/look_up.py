"""Gives one answer from the best passages of all parts. They are repeated word for word in a fresh context."""

import time
from collections import Counter
from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import replace
from functools import partial

from preheat import phrases
from preheat.answers.answered import Answered, Basis, OnReply
from preheat.answers.approach import asks_about_each
from preheat.answers.choose import STRONG_SHARE, Candidate, choose
from preheat.answers.cite import with_citations
from preheat.answers.conflicts import conflict_notices, conflicts
from preheat.answers.fresh import FreshContext, with_material
from preheat.answers.gather import Gathered, gather
from preheat.answers.marks import Shown, marks_of
from preheat.answers.subjects import Subjects, subjects_of
from preheat.answers.tally import Tally
from preheat.conversation import Approach, Ending, Query
from preheat.events import ReplyText, SeemsSilent
from preheat.results import Answer
from preheat.sources.passages import terms
from preheat.sources.passages.evidence import Evidence, Presence
from preheat.sources.passages.find import Passage, PassageKind
from preheat.sources.passages.index import index_of
from preheat.steps import Steps, Stop
from preheat.tables.questions import NOT_STATED

_REQUEST_FOR_MARKS = "Use only these passages, and cite them by number in square brackets.\n\n"
# Without attention, a part has something to say if a sentence has this share of the question's words.
_LEAST_WORDS = 0.25
_NEAREST_PASSAGES = 2
_ASK_EACH = "Ask for one reply for each to hear them all."
_NO_SUBJECT = "This names nothing to look up. Say what you are looking for, or ask for an overview."
_WEAK = "No passage fits the question well, so the documents may not say this."


def look_up(
    context: FreshContext, tally: Tally, query: Query, started: float, basis: Basis, on_reply: OnReply
) -> Steps[Answered]:
    subjects, is_about_each = subjects_of(tally.target, query), asks_about_each(tally.target, query)
    has_time_limit = not (query.options.asks_all or is_about_each)
    gathered = yield from gather(context.runtime, tally, context.like.model, subjects, has_time_limit=has_time_limit)
    found = {subject: search.candidates for subject, search in gathered.searches.items()}
    wanted = {tally.name_of(part) for part in tally.parts if is_about_each}
    chosen, rivals = choose(found, subjects, tally.name_of, wanted)
    is_silent = all(each.finds_nothing for each in gathered.searches.values())
    if is_silent and not query.constraint:
        return (yield from _nothing_found(tally, subjects, chosen[:_NEAREST_PASSAGES], started, basis))
    shown = [(_label(tally, each), _text(each)) for each in chosen]
    # Asked for marks, a model that failed its test of yes and no copies the passages and does not answer.
    prompt = partial(_prompt, query, asks_for_marks=gathered.trust.yes_no and not query.constraint)
    while shown[1:] and not (yield from context.has_room(prompt(shown))):
        del chosen[-1], shown[-1]
    if is_silent:
        yield SeemsSilent()
    texts = {each.part.id: each.document for each in chosen}
    basis = replace(basis, sources=tuple(texts))
    answer = yield from context.generate(prompt(shown), started, basis, on_reply)
    passages = _passages(tally, chosen, rivals)
    marks = () if query.constraint else marks_of(answer.reply, query.subject, dict(enumerate(shown, 1)))
    answer = with_citations(answer, passages, texts.items(), (name for name, _ in shown))
    evidence = _evidence_that_counts(subjects, gathered)
    least = STRONG_SHARE * max(each.score for each in evidence.values())
    fitting = {id for id, each in evidence.items() if each.score > least}
    remarks = (
        *conflict_notices(passages),
        *_left_out_notices(tally, set(evidence) if is_about_each else fitting, chosen),
    )
    if with_evidence := {id for id in fitting if _says_something(evidence[id])}:
        with_evidence |= {chosen[mark.number - 1].part.id for mark in marks if mark.is_supported}
    elif not is_silent:
        remarks += (_WEAK,)
    notices, consulted = (*tally.notices(), *answer.notices, *remarks), tally.consulted(Approach.LOOK_UP, with_evidence)
    answer = replace(answer, notices=notices, marks=marks, consulted=consulted, seems_silent=is_silent)
    return Answered(answer, basis, context.record)


def _prompt(query: Query, shown: Sequence[Shown], *, asks_for_marks: bool) -> Query:
    heading, request = ("Passage {}, from ", _REQUEST_FOR_MARKS) if asks_for_marks else ("From ", "")
    passages = (f"{heading.format(number)}{name}:\n{text}\n\n" for number, (name, text) in enumerate(shown, 1))
    return with_material(query, f"{''.join(passages)}{request}Question: ")


def _text(candidate: Candidate) -> str:
    """A table's row comes with its header."""
    text, places = candidate.document.text, [(candidate.start, candidate.end)]
    if text.startswith("|", candidate.start):
        places = index_of(candidate.document, len(text)).with_headers(places)
    return "\n".join(text[start:end] for start, end in places)


def _label(tally: Tally, candidate: Candidate) -> str:
    document, name = candidate.document, tally.documents[candidate.part.id].name
    return document.span_at(candidate.start).name if document.spans[0].start or document.spans[1:] else name


def _passages(tally: Tally, chosen: Sequence[Candidate], rivals: Sequence[Sequence[Candidate]] = ()) -> list[Passage]:
    """Sources of one name in several documents, as pasted texts are, get the names that the model was shown."""
    passages = [Passage.at(each.part.id, each.document, each.start, each.end, PassageKind.CLOSEST) for each in chosen]
    labels, differing = [_label(tally, each) for each in chosen], conflicts(chosen, rivals)
    uses = Counter(source for source, _ in set(zip((each.source for each in passages), labels, strict=True)))
    for at, passage in enumerate(passages):
        if uses[passage.source] > 1:
            passage = replace(passage, source=labels[at], place=f"{labels[at]} {passage.spot}".strip())
        passages[at] = replace(passage, number=at + 1, differs_from=differing[at])
    return passages


def _evidence_that_counts(subjects: Subjects, gathered: Gathered) -> dict[str, Evidence]:
    """By cache. If the question names documents, it is about those."""
    own = gathered.searches[subjects.own].evidence
    if not subjects.question_names_documents:
        return own
    parts, evidence = gathered.searches[subjects.of_named].named, gathered.searches[subjects.of_named].evidence
    return {id: max(own[id], evidence[id], key=lambda each: each.score) for id in parts if id in own} or own


def _says_something(evidence: Evidence) -> bool:
    if evidence.presence is Presence.UNKNOWN:
        return evidence.score >= _LEAST_WORDS
    return evidence.presence in (Presence.WEAK, Presence.PRESENT)


def _left_out_notices(tally: Tally, fitting: Set[str], chosen: Sequence[Candidate]) -> tuple[str, ...]:
    """Name the documents that the model was not shown, though they fit the question about as well."""
    heard = {tally.name_of(each.part) for each in chosen}
    names = dict.fromkeys(tally.name_of(part) for part in tally.parts if part.id in fitting)
    if not (unheard := [name for name in names if name not in heard]):
        return ()
    return (
        f"This answer draws on only {phrases.count(len(heard), tally.unit)}. It does not speak for "
        f"{phrases.listing(unheard, 4)}, which may also bear on the question. {_ASK_EACH}",
    )


def _nothing_found(
    tally: Tally, subjects: Subjects, nearest: Sequence[Candidate], started: float, basis: Basis
) -> Steps[Answered]:
    """No model is asked, since it would make something up."""
    which = f"the {tally.unit}s{'' if tally.is_complete else ' that were consulted'}"
    reply = f"{NOT_STATED}, as far as Preheat can tell: no passage in {which} seems to answer this."
    has_subject = bool(terms.stems(subjects.own))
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
        passages=tuple(_passages(tally, nearest)),
        seems_silent=has_subject,
        consulted=tally.consulted(Approach.LOOK_UP),
    )
    basis = replace(basis, sources=tuple(dict.fromkeys(each.part.id for each in nearest)))
    return Answered(answer, basis, None)
