"""Answers a query about a target, for the window, the command line, Python, HTTP and MCP alike. It stores nothing."""

import functools
import time
from contextlib import suppress
from dataclasses import replace

from preheat.answers.answered import Answered, Basis, OnReply
from preheat.answers.approach import needs_each, plain_approach, prepare_model, prepare_probe, probed_approach
from preheat.answers.each import from_each
from preheat.answers.fresh import FreshContext
from preheat.answers.look_up import look_up
from preheat.answers.notices import changed_documents, changed_sources, unread_text
from preheat.answers.overview import overview
from preheat.answers.part import ask_part
from preheat.answers.prompts import query_for_part
from preheat.answers.rebuild_offer import rebuild_offer
from preheat.answers.tally import Tally, incomplete_document
from preheat.conversation import Approach, Query, ReplyOptions
from preheat.errors import BadInputError, UnsupportedError
from preheat.events import Notice
from preheat.runtime.runtime import Runtime
from preheat.runtime.submission import ReplySoFar, Submission
from preheat.sources.document import digest
from preheat.steps import Steps, Stop, abandonable
from preheat.store.listing import Cache, skip_reason
from preheat.store.record import Record
from preheat.store.target import Target


def answer(
    runtime: Runtime, target: Target, query: Query, started: float, on_reply: OnReply = lambda *_: None
) -> Steps[Answered]:
    """`started` is when the question came, by `time.perf_counter`. After a stop it returns the reply so far."""
    check_suits(target, query)
    runtime.note_demand()
    if part := only_part(target):
        return (yield from _from_one_part(runtime, target, part, query, started, on_reply))
    tally, approach, basis = Tally(target), plain_approach(target, query), _basis_of_parts(runtime, target)
    if approach is not Approach.EACH:
        context = yield from FreshContext.open(runtime, tally)
        yield from context.room_for_reply(query)
        preparing = time.perf_counter()
        yield from prepare_model(context)
        probe = None if approach else (yield from prepare_probe(context))
        started += time.perf_counter() - preparing
        approach = (yield from probed_approach(context, probe, target, query)) if probe else approach
        if approach is not Approach.EACH:
            one_answer = overview if approach is Approach.OVERVIEW else look_up
            return (yield from one_answer(context, tally, query, started, basis, on_reply))
    return (yield from from_each(runtime, tally, query, started, basis, on_reply))


def only_part(target: Target) -> Cache | None:
    """The cache whose reply is the whole answer, if there is one. A partial cache answers only when asked directly."""
    if len(target.documents) != 1 or len(target.caches) != 1:
        return None
    return target.cache or (None if skip_reason(target.caches[0], target.documents[0]) else target.caches[0])


def check_suits(target: Target, query: Query) -> None:
    """A reply for each part can neither follow one constraint nor be continued."""
    is_combined = len(target.documents) > 1 or len(target.caches) > 1
    approach = plain_approach(target, query)
    if query.constraint and is_combined and (approach is Approach.EACH if approach else needs_each(target, query)):
        cause = f"This needs a reply from each document of “{target.name}”, so response_format cannot be honoured."
        remedy = "Fill a table. If one answer is enough, set approach to look-up or overview."
        raise BadInputError(cause, remedy, subject="response_format")
    is_of_parts = len(query.begun.parts or ()) > 1 if query.begun else False
    if is_of_parts or (query.begun and is_combined and approach in (None, Approach.EACH)):
        raise UnsupportedError("A reply from each of several caches cannot be continued.", "Ask for the rest.")


def _basis_of_parts(runtime: Runtime, target: Target) -> Basis:
    editions = runtime.store.library().index.editions([cache.id for cache in target.caches])
    return Basis(digest("".join(sorted(editions.values()))), 0)


def _from_one_part(
    runtime: Runtime, target: Target, part: Cache, query: Query, started: float, on_reply: OnReply
) -> Steps[Answered]:
    document, query = target.documents[0], query_for_part(query, target, part)
    basis = None if target.cache else _basis_of_parts(runtime, target)

    def on_token(reply: ReplySoFar, record: Record) -> None:
        nonlocal basis
        on_reply(reply, basis := basis or Basis.of(record))

    submission = Submission(part.id, (query,), part, on_token=on_token, started=started)
    own = (yield from ask_part(runtime, submission, document.id))[query]
    reply, unread = own.answer, unread_text(own.cache, own.record)
    if document.problem:
        reply = replace(reply, notices=(*reply.notices, f"{document.name}: {incomplete_document(document)}"))
    parts = () if target.cache else ((part.id, reply.reply),)
    return Answered(reply, basis or Basis.of(own.record), own.record, parts, unread)


def with_notices(runtime: Runtime, target: Target, answered: Answered, options: ReplyOptions) -> Steps[Answered]:
    """Add the cautions, and report every notice. The sources are compared last, so that this delays no token."""
    notices, record, store = answered.answer.notices, answered.record, runtime.store
    if target.cache and record:
        changes = functools.partial(changed_sources, target, record.document, store.home.ocr_cache)
    else:
        changes = functools.partial(changed_documents, store, target, store.home.ocr_cache)
    with suppress(Stop):
        if options.cautions:
            notices += answered.unread
            if record and answered.answer.reasoning and not options.sampling.wants_thinking:
                notices += yield from rebuild_offer(runtime, record)
            notices += yield from abandonable(changes)
    for notice in notices:
        with suppress(Stop):
            yield Notice(notice)
    return replace(answered, answer=replace(answered.answer, notices=notices))
