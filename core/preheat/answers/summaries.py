"""Summarises each part on its own cache, and then the summaries in rounds. What is kept is not made again."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from preheat.answers.answered import Basis
from preheat.answers.fresh import FreshContext, with_material
from preheat.answers.part import as_progress, ask_part
from preheat.answers.tally import STOPPED, Tally
from preheat.conversation import Ending, Message, Query, ReplyOptions, Role, Sampling
from preheat.errors import PreheatError, UnsupportedError
from preheat.events import Stage
from preheat.results import Answer
from preheat.runtime.runtime import Runtime
from preheat.runtime.submission import Submission
from preheat.sources.document import digest
from preheat.sources.passages.sentences import sentences
from preheat.steps import GoOn, Steps, Stop, followed
from preheat.store.listing import Cache
from preheat.store.record import Record
from preheat.store.summaries import Summary, stamp_of

_MOST_TOKENS = 160
# A summary is at most this share of the context, so that a round can always join several.
_SHARE_OF_CONTEXT = 1 / 8
_MOST_IN_A_ROUND = 16
_OF_A_PART = "Summarise the text above in three or four sentences, in its own language. Keep its names and figures."
_OF_SUMMARIES = "Summarise all of these together in four or five sentences. Keep their names and figures."


@dataclass(frozen=True)
class NamedSummary:
    """A summary of the parts from `first` to `last`."""

    first: str
    last: str
    summary: Summary

    def shown(self) -> str:
        name = self.first if self.first == self.last else f"{self.first} to {self.last}"
        return f"From {name}:\n{self.summary.text}\n\n"


def of_parts(context: FreshContext, tally: Tally) -> Steps[list[NamedSummary]]:
    """After a stop it returns those that are done."""
    runtime, query, found = context.runtime, _query(context, _OF_A_PART), []
    library = runtime.store.library()
    for done, part in enumerate(tally.parts):
        stage = Stage(f"Summarising {part.name}", done, len(tally.parts))
        document = tally.documents[part.id]
        name = (
            document.name if len(document.caches) == 1 else f"{document.name}, part {document.caches.index(part) + 1}"
        )
        try:
            summary = library.summaries.get(_wanted(library.record(part), part, query))
            if summary is None and tally.was_stopped:
                tally.skip([part], STOPPED)
                continue
            found.append(NamedSummary(name, name, summary or (yield from _of_part(runtime, part, query, stage))))
            tally.asked.add(part.id)
        except PreheatError as error:
            tally.fail(part, error)
        except Stop:
            tally.skip([part], STOPPED)
    if not found:
        raise tally.nothing_asked()
    if tally.was_stopped:
        yield GoOn()
    return found


def joined(context: FreshContext, summaries: Sequence[NamedSummary]) -> Steps[list[NamedSummary]]:
    """One round. The groups have a fixed size, so that an edit changes only its own."""
    tokens, query = _tokens(context), _query(context, _OF_SUMMARIES)
    room = (context.handle.context_tokens or _MOST_IN_A_ROUND * 4 * tokens) - context.record.offset
    size = min(_MOST_IN_A_ROUND, max(2, room // (2 * tokens)))
    groups, found = [summaries[start : start + size] for start in range(0, len(summaries), size)], []
    round = 1 + max(each.summary.round for each in summaries)
    for done, group in enumerate(groups):
        own = with_material(query, "".join(each.shown() for each in group))
        stamps = {id: stamp for each in group for id, stamp in each.summary.stamps.items()}
        wanted = Summary(round, stamps, digest(f"{context.record.lineage} {context.record.tokens} {own.question}"))
        summary = group[0].summary if len(group) == 1 else context.runtime.store.library().summaries.get(wanted)
        if summary is None:
            yield (stage := Stage("Joining the summaries", done, len(groups)))
            asking = context.generate(own, time.perf_counter(), Basis("", 0), lambda *_: None)
            answer = yield from followed(asking, partial(as_progress, stage))
            summary = _kept(context.runtime, replace(wanted, text=_text_of(answer)))
        found.append(NamedSummary(group[0].first, group[-1].last, summary))
    return found


def is_too_many(summaries: Sequence[NamedSummary]) -> bool:
    """Even in a long context, a small model loses track of more than these."""
    return len(summaries) > 2 * _MOST_IN_A_ROUND


def _of_part(runtime: Runtime, part: Cache, query: Query, stage: Stage) -> Steps[Summary]:
    yield stage
    asking = ask_part(runtime, Submission(part.id, (query,), part), "")
    own = (yield from followed(asking, partial(as_progress, stage)))[query]
    return _kept(runtime, replace(_wanted(own.record, part, query), text=_text_of(own.answer)))


def _wanted(record: Record, part: Cache, query: Query) -> Summary:
    return Summary(0, {part.id: stamp_of(record)}, digest(query.question))


def _kept(runtime: Runtime, summary: Summary) -> Summary:
    with suppress(PreheatError):  # A library that cannot be written still answers.
        runtime.store.library().summaries.put(summary)
    return summary


def _text_of(answer: Answer) -> str:
    """Without a last sentence that the length limit has cut."""
    if answer.ending is Ending.STOPPED:
        raise Stop
    if not (text := answer.reply.strip()):
        raise UnsupportedError("The model gave no summary.", "Rebuild it with another model.")
    whole = list(sentences(text, 0, len(text)))[:-1] if answer.ending is not Ending.FINISHED else []
    return text[: whole[-1][1]] if whole else text


def _query(context: FreshContext, request: str) -> Query:
    """A summary outlasts its question, so it takes none of that question's options."""
    options = ReplyOptions(Sampling(temperature=0, repetition_penalty=1.1, seed=0))
    return replace(Query((Message(Role.USER, request),), options), is_chat=False, plain_max_tokens=_tokens(context))


def _tokens(context: FreshContext) -> int:
    limit = context.handle.context_tokens
    return min(_MOST_TOKENS, int(limit * _SHARE_OF_CONTEXT)) if limit else _MOST_TOKENS
