"""Takes a question's evidence from every part of a target, with one pass each and no generation."""

import time
from collections.abc import Set
from dataclasses import dataclass, field
from functools import partial

from preheat.answers.choose import PASSAGE_CHARACTERS, Candidate, without_overlaps
from preheat.answers.likeliest import likeliest_first
from preheat.answers.part import as_progress
from preheat.answers.subjects import Subjects
from preheat.answers.tally import OUT_OF_TIME, STOPPED, Tally
from preheat.conversation import Message, Query, Role
from preheat.errors import PreheatError
from preheat.events import Stage
from preheat.runtime.runtime import Runtime
from preheat.runtime.submission import Submission
from preheat.sources.passages.evidence import Evidence, Presence, weigh
from preheat.sources.passages.index import index_of
from preheat.steps import GoOn, Steps, Stop, followed
from preheat.store.listing import Cache
from preheat.store.record import Record
from preheat.tables.verdict import Trust

SECONDS = 30.0
# The limit is passed by up to this share, so that no answer leaves out just a few parts.
_LEEWAY = 0.2
# While the model works on one cache, the next is being read from disk, and the one after that is being opened.
_AHEAD = 2
_KEPT_PARTS, _CANDIDATES_OF_A_PART = 64, 4
_NO_TEXT = "it does not hold its text, so it can only give a reply of its own"


@dataclass
class SubjectEvidence:
    """What was found for one subject. `evidence` is by cache, and `candidates` has the best passages of all.

    The candidates of the parts in `named` are always among them.
    """

    named: Set[str]
    evidence: dict[str, Evidence] = field(default_factory=dict)
    candidates: list[Candidate] = field(default_factory=list)

    @property
    def finds_nothing(self) -> bool:
        """By the part that fits best."""
        return not self.candidates or max(self.evidence.values(), key=lambda e: e.score).presence is Presence.ABSENT

    def add(self, part: Cache, position: int, record: Record, evidence: Evidence) -> None:
        index, own = index_of(record.document, record.reach), list[Candidate]()
        for at, score in evidence.ranked:
            start, end = index.with_neighbours(at, PASSAGE_CHARACTERS)
            own.append(Candidate(part, position, record.document, index.sentences[at], start, end, score))
        self.evidence[part.id] = evidence
        self.candidates = sorted([*self.candidates, *without_overlaps(own)[:_CANDIDATES_OF_A_PART]], key=Candidate.rank)
        # A candidate holds its part's whole text, so those of the less likely parts are dropped.
        kept = {*list(dict.fromkeys(each.part.id for each in self.candidates))[:_KEPT_PARTS], *self.named}
        self.candidates = [each for each in self.candidates if each.part.id in kept]


@dataclass
class Gathered:
    """`searches` are by subject. `trust` is that of the model."""

    searches: dict[str, SubjectEvidence]
    trust: Trust = field(default_factory=Trust)


def gather(runtime: Runtime, tally: Tally, model: str, sought: Subjects, *, has_time_limit: bool) -> Steps[Gathered]:
    """The parts that another model than `model` has read are searched by words. After a stop it returns what it has."""
    from preheat.answers.generate import generate, withdraw

    library, subjects = runtime.store.library(), sought.texts
    named = {part.id for part in tally.parts if tally.name_of(part) in sought.documents}
    gathered = Gathered({each: SubjectEvidence(named) for each in subjects})
    queries = tuple(Query((Message(Role.USER, each),), is_chat=False, is_only_scored=True) for each in subjects)
    tally.skip((part for part in tally.parts if not part.has_text), _NO_TEXT)
    parts = [part for part in tally.parts if part.has_text]
    positions = {part.id: position for position, part in enumerate(parts)}
    ranked = (yield from likeliest_first(library, parts, subjects)) if len(parts) > 1 + _AHEAD else None
    parts, started = sorted(ranked or parts, key=lambda part: part.id not in named), time.monotonic()
    submissions = {part.id: Submission(part.id, queries, part) for part in parts if part.model == model}

    def evidence_of(done: int) -> Steps[tuple[Record, list[Evidence]]]:
        yield (stage := Stage(f"Looking through {parts[done].name}", done, len(parts)))
        if (submission := submissions.get(parts[done].id)) is None:
            record = library.record_with_text(parts[done])
            return record, [weigh(index_of(record.document, record.reach), each) for each in subjects]
        ahead = [submissions[part.id] for part in parts[done + 1 : done + 1 + _AHEAD] if part.id in submissions]
        generated = yield from followed(generate(runtime, submission, ahead), partial(as_progress, stage))
        gathered.trust = generated.trust
        return generated.record, [generated.evidence.get(each, Evidence()) for each in queries]

    done = 0
    try:
        for done, part in enumerate(parts):
            if ranked and has_time_limit and _is_out_of_time(time.monotonic() - started, done, len(parts)):
                tally.skip(parts[done:], OUT_OF_TIME)
                break
            try:
                record, found = yield from evidence_of(done)
                for search, evidence in zip(gathered.searches.values(), found, strict=True):
                    search.add(part, positions[part.id], record, evidence)
                tally.asked.add(part.id)
            except PreheatError as error:
                tally.fail(part, error)
            submissions.pop(part.id, None)
    except Stop:
        tally.skip(parts[done:], STOPPED)
    try:
        yield from withdraw(runtime, list(submissions.values()))
    except Stop:
        if not tally.asked:
            raise
        yield GoOn()
    if not tally.asked:
        raise tally.nothing_asked()
    if tally.was_stopped:
        yield GoOn()
    return gathered


def _is_out_of_time(seconds: float, done: int, total: int) -> bool:
    return done > _AHEAD and seconds > SECONDS and seconds * total / done > SECONDS * (1 + _LEEWAY)
