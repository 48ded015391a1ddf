"""Asks every part by itself, and lists their replies by document."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from preheat import phrases
from preheat.answers.answered import Answered, Basis, OnReply
from preheat.answers.part import PartAnswer, as_progress, ask_part
from preheat.answers.prompts import query_for_part
from preheat.answers.tally import MOST_NAMED, STOPPED, Tally
from preheat.conversation import Approach, Ending, Query
from preheat.errors import PreheatError
from preheat.events import ReplyText, Stage
from preheat.results import Answer
from preheat.runtime.runtime import Runtime
from preheat.runtime.submission import ReplySoFar, Submission
from preheat.sources.document import Document
from preheat.sources.passages.find import Passage
from preheat.sources.passages.quotes import Quote
from preheat.steps import Steps, Stop, followed
from preheat.store.listing import CollectedDocument, skip_reason
from preheat.store.record import Record
from preheat.tables.findings import Finding, best_supported, distinct, passages_of
from preheat.tables.questions import NOT_STATED, Question
from preheat.tables.whole_document import WholeDocument


def from_each(
    runtime: Runtime, tally: Tally, query: Query, started: float, basis: Basis, on_reply: OnReply
) -> Steps[Answered]:
    """The reply grows by a document at a time. After a stop it has the parts that had finished."""
    target, so_far, reply = tally.target, ReplySoFar(), _CombinedReply(tally)
    for document in target.documents:
        shown = len(reply.text)
        yield from _ask_document(runtime, document, query, reply)
        if document is target.documents[-1] and reply.answers:
            reply.name_silent_documents()
        if text := reply.text[shown:]:
            so_far.pieces.append(ReplyText(text))
            on_reply(so_far, replace(basis, sources=tuple(reply.answers)))
            try:
                yield so_far.pieces[-1]
            except Stop:
                reply.was_stopped = True
    if not reply.answers:
        raise tally.nothing_asked()
    # An erasure finds a part's words in the combined reply by these, so they are trimmed in the same way.
    parts = tuple((cache, answer.reply.lstrip()) for cache, answer in reply.answers.items())
    return Answered(reply.answer(started), basis, reply.reasoned, parts, asides=tuple(reply.asides))


def _ask_document(runtime: Runtime, document: CollectedDocument, query: Query, reply: "_CombinedReply") -> Steps[None]:
    tally, answers, texts = reply.tally, dict[Finding, Answer](), dict[str, Document]()
    for cache in (each for each in document.caches if not skip_reason(each, document)):
        if reply.was_stopped:
            tally.skip([cache], STOPPED)
            continue
        own_query = query_for_part(query, tally.target, cache)
        stage = Stage(f"Asking {cache.name}", reply.parts_tried, len(tally.parts))
        reply.parts_tried += 1
        try:
            yield stage
            submission = Submission(cache.id, (own_query,), cache)
            asking = ask_part(runtime, submission, document.id, {own_query: Question(query.question)})
            own = (yield from followed(asking, partial(as_progress, stage)))[own_query]
            reply.add_part(own)
        except Stop:
            reply.was_stopped = True
            tally.skip([cache], STOPPED)
        except PreheatError as error:
            tally.fail(cache, error)
        else:
            answers[own.finding] = own.answer
            texts |= {cache.id: own.record.document} if own.record.document.spans else {}
    closest = WholeDocument(texts).closest(query.question) if len(texts) > 1 else ()
    reply.add_document(document, answers, closest)


@dataclass
class _CombinedReply:
    """`answers` are by cache."""

    tally: Tally
    text: str = ""
    parts_tried: int = 0
    was_stopped: bool = False
    reasoned: Record | None = None
    answers: dict[str, Answer] = field(default_factory=dict)
    asides: list[str] = field(default_factory=list)
    _silent: list[str] = field(default_factory=list)
    _with_evidence: set[str] = field(default_factory=set)
    _quotes: list[Quote] = field(default_factory=list)
    _unsupported: list[str] = field(default_factory=list)
    _passages: list[tuple[Passage, ...]] = field(default_factory=list)
    # Each remark has the names of the parts that it concerns.
    _remarks: dict[str, list[str]] = field(default_factory=dict)
    _first_at: float = 0

    @property
    def names_documents(self) -> bool:
        return self.tally.unit == "document"

    def add_part(self, part: PartAnswer) -> None:
        """It raises the part's error, if it has no answer."""
        self.answers[part.cache.id] = part.answer
        self.tally.asked.add(part.cache.id)
        self.reasoned = self.reasoned or (part.record if part.answer.reasoning else None)
        for text in filter(None, (part.finding.problem, *part.answer.notices)):
            self._remarks.setdefault(text, []).append(part.cache.name)

    def add_document(
        self, document: CollectedDocument, answers: dict[Finding, Answer], closest: tuple[Passage, ...]
    ) -> None:
        """Write the best supported of its parts' replies. `closest` was found in all its parts together."""
        findings, name = list(answers), phrases.as_markdown(document.name)
        supported = best_supported(findings)
        differing = distinct(supported)
        self._with_evidence |= {finding.cache for finding in supported}
        if differing:
            self._write(f"**{name}**" if self.names_documents else "")
            self._write("The parts answer differently." if len(differing) > 1 else "")
        elif findings and len(findings) == len(document.caches) and not any(each.problem for each in findings):
            self._silent.append(name)
        for finding in differing:
            self._write(f"*{phrases.as_markdown(finding.extent)}:*" if len(differing) > 1 else "")
            self._write(answers[finding].reply, answers[finding].quotes)
            self._unsupported += answers[finding].unsupported
        if others := [finding for finding in findings if finding.value and finding not in supported]:
            said = "; ".join(f"“{phrases.one_line(finding.reply, 80)}” ({finding.extent})" for finding in others)
            said = phrases.one_line(said, 600)
            self.asides.append(f"{document.name}: Other parts say otherwise, with less support: {said}.")
        if supported or not self.names_documents:
            self._passages.append(passages_of(supported or (() if closest else findings), closest))

    def name_silent_documents(self) -> None:
        if self._silent and self.text:
            self._write(f"{NOT_STATED} in {phrases.listing(self._silent, MOST_NAMED)}.")
        elif not self.text:
            self._write(f"{NOT_STATED} in the parts that answered." if self.notices() else f"{NOT_STATED}.")

    def notices(self) -> tuple[str, ...]:
        remarks = (f"{phrases.listing(names)}: {text}" for text, names in self._remarks.items())
        return (*self.tally.notices(), *remarks, *self.asides)

    def answer(self, started: float) -> Answer:
        answers, ranked = list(self.answers.values()), [item for own in self._passages for item in enumerate(own)]
        is_cut = any(answer.ending in (Ending.LENGTH, Ending.CONTEXT_FULL) for answer in answers)
        return Answer(
            chat=None,
            reply=self.text,
            reasoning="\n\n".join(filter(None, (answer.reasoning for answer in answers))),
            ending=Ending.STOPPED if self.was_stopped else Ending.LENGTH if is_cut else Ending.FINISHED,
            quotes=tuple(self._quotes),
            token_ids=() if len(answers) > 1 else answers[0].token_ids,
            reply_tokens=sum(answer.reply_tokens for answer in answers),
            reused_tokens=sum(answer.reused_tokens for answer in answers),
            new_tokens=sum(answer.new_tokens for answer in answers),
            first_token_seconds=self._first_at - started,
            tokens_per_second=sum(answer.tokens_per_second for answer in answers) / len(answers),
            notices=self.notices(),
            passages=tuple(passage for _, passage in sorted(ranked, key=lambda item: item[0])),
            unsupported=tuple(dict.fromkeys(self._unsupported)),
            seems_silent=self.tally.is_complete and all(answer.seems_silent for answer in answers),
            logprobs=() if len(answers) > 1 else answers[0].logprobs,
            consulted=self.tally.consulted(Approach.EACH, self._with_evidence),
        )

    def _write(self, block: str, quotes: Sequence[Quote] = ()) -> None:
        """A reply's leading white space is dropped, so its quotations move by that much."""
        if text := block.lstrip():
            self._first_at = self._first_at or time.perf_counter()
            self.text += "\n\n" if self.text else ""
            shift = len(self.text) - (len(block) - len(text))
            self._quotes += [replace(quote, reply_end=quote.reply_end + shift) for quote in quotes]
            self.text += text
