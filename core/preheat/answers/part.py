"""Asks one cache, and assesses its replies. Every chat, cell and request of another program goes through here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from preheat.answers.assess import Assessor
from preheat.conversation import Query
from preheat.errors import PreheatError
from preheat.events import Event, Notice, Stage
from preheat.results import Answer
from preheat.runtime.runtime import Runtime
from preheat.runtime.submission import Generated, Submission
from preheat.sources.passages.evidence import Evidence
from preheat.steps import Steps
from preheat.store.listing import Cache
from preheat.store.record import Record
from preheat.tables.findings import Finding
from preheat.tables.questions import Question


@dataclass(frozen=True)
class PartAnswer:
    """What one cache said to one query. `outcome` is the answer with its passages, or the reason why there is none."""

    outcome: Answer | PreheatError
    finding: Finding
    cache: Cache
    record: Record

    @property
    def answer(self) -> Answer:
        if isinstance(self.outcome, PreheatError):
            raise self.outcome
        return self.outcome


def ask_part(
    runtime: Runtime, submission: Submission, document: str, questions: Mapping[Query, Question] | None = None
) -> Steps[dict[Query, PartAnswer]]:
    """`document` is the id of the document that is being asked, which is the cache's own if it is asked by itself.

    A reply is assessed against its entry in `questions`, or else against its query's last question.
    The result lacks the queries of a group that did not fit into one batch.
    """
    from preheat.answers.generate import generate

    generated = yield from generate(runtime, submission)
    runtime.store.library().edits.note_use(generated.cache)
    return _assessed(generated, questions or {}, document)


def as_progress(stage: Stage, event: Event) -> Event:
    """For a part that is one of many: its own words and steps are held back, and the stage is shown instead."""
    return event if isinstance(event, Notice) or (isinstance(event, Stage) and event.is_calibration) else stage


def _assessed(generated: Generated, questions: Mapping[Query, Question], document: str) -> dict[Query, PartAnswer]:
    cache, record, assessor, answers = generated.cache, generated.record, Assessor(generated.record), {}
    only_a_part = f"“{cache.name}” is one part of a longer document, and the reply knows nothing of the others."
    notices = (only_a_part,) if document == cache.id and record.document.is_part else ()
    for query, outcome in generated.outcomes.items():
        if isinstance(outcome, PreheatError):
            answers[query] = PartAnswer(outcome, assessor.failure(str(outcome)), cache, record)
            continue
        reply = outcome.reply.lstrip() if query.lead else outcome.reply
        answer = replace(outcome, reply=reply, notices=outcome.notices + notices)
        question, trust = questions.get(query) or Question(query.question), None if query.is_chat else generated.trust
        finding, answer = assessor.assess(question, answer, generated.evidence.get(query, Evidence()), trust)
        answers[query] = PartAnswer(answer, finding, cache, record)
    return answers
