"""Takes a question's evidence from every part of a target, with one pass each and no generation."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from preheat import phrases
from preheat.answers.choose import Candidate
from preheat.answers.likeliest import likeliest_first
from preheat.answers.marks import without_marks
from preheat.answers.part import as_progress
from preheat.answers.tally import OUT_OF_TIME, STOPPED, Tally
from preheat.conversation import Message, Query, Role
from preheat.errors import PreheatError
from preheat.events import Stage
from preheat.runtime.runtime import Runtime
from preheat.runtime.submission import Submission
from preheat.sources.passages import terms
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
_PASSAGE_CHARACTERS = 400
# A question with fewer keywords than this is taken to lean on the chat, as “And the second one?” does.
_KEYWORDS_OF_ITS_OWN = 2
_EARLIER_QUESTIONS, _EARLIER_CHARACTERS = 3, 120
# A question that may stand by itself is also scored with its chat, for this share of the score.
_WEIGHT_OF_THE_CHAT = 0.8
_NO_TEXT = "it does not hold its text, so it can only give a reply of its own"


@dataclass
class Gathered:
    """`evidence` is by cache, `candidates` has the best passages of all, and `trust` is that of the model."""

    evidence: dict[str, Evidence] = field(default_factory=dict)
    candidates: list[Candidate] = field(default_factory=list)
    trust: Trust = field(default_factory=Trust)

    @property
    def presence(self) -> Presence:
        """That of the part which fits best."""
        return max(self.evidence.values(), key=lambda each: each.score).presence

    def add(self, part: Cache, position: int, record: Record, found: Sequence[Evidence]) -> None:
        index, scores = index_of(record.document, record.reach), dict[int, float]()
        for evidence, weight in zip(found, (1, _WEIGHT_OF_THE_CHAT), strict=False):
            scores |= {at: max(weight * score, scores.get(at, 0)) for at, score in evidence.ranked}
        own: list[Candidate] = []
        for at in sorted(scores, key=lambda at: -scores[at]):
            start, end = index.with_neighbours(at, _PASSAGE_CHARACTERS)
            if not any(start < other.end and other.start < end for other in own):
                own.append(Candidate(part, position, record.document, index.sentences[at], start, end, scores[at]))
        self.evidence[part.id] = found[0]
        self.candidates = sorted([*self.candidates, *own[:_CANDIDATES_OF_A_PART]], key=Candidate.rank)
        # A candidate holds its part's whole text, so those of the less likely parts are dropped.
        likely = list(dict.fromkeys(each.part.id for each in self.candidates))[:_KEPT_PARTS]
        self.candidates = [each for each in self.candidates if each.part.id in likely]


def gather(runtime: Runtime, tally: Tally, model: str, query: Query, *, has_time_limit: bool) -> Steps[Gathered]:
    """The parts that another model than `model` has read are searched by words. After a stop it returns what it has."""
    from preheat.answers.generate import generate, withdraw

    library, subjects, gathered = runtime.store.library(), subjects_of(query), Gathered()
    queries = tuple(Query((Message(Role.USER, each),), is_chat=False, is_only_scored=True) for each in subjects)
    tally.skip((part for part in tally.parts if not part.has_text), _NO_TEXT)
    parts = [part for part in tally.parts if part.has_text]
    positions = {part.id: position for position, part in enumerate(parts)}
    ranked = (yield from likeliest_first(library, parts, subjects[-1])) if len(parts) > 1 + _AHEAD else None
    parts, started = ranked or parts, time.monotonic()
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
                gathered.add(part, positions[part.id], *(yield from evidence_of(done)))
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


def subjects_of(query: Query) -> list[str]:
    """The texts for which evidence is sought. The first decides whether the documents say anything."""
    question, earlier = query.subject, list[str]()
    last = max((at for at, each in enumerate(query.messages) if each.role is Role.USER), default=0)
    for message in reversed(query.messages[:last]):
        if message.role is Role.USER or (message.role is Role.ASSISTANT and not earlier):
            earlier.insert(0, phrases.one_line(without_marks(message.text), _EARLIER_CHARACTERS))
        if message.role is Role.USER and (_stands_alone(message.text) or len(earlier) > _EARLIER_QUESTIONS):
            break
    if not earlier:
        return [question]
    with_chat = " ".join([*earlier, question])
    return [question, with_chat] if _stands_alone(question) else [with_chat]


def _stands_alone(question: str) -> bool:
    return len(terms.stems(question)) >= _KEYWORDS_OF_ITS_OWN


def _is_out_of_time(seconds: float, done: int, total: int) -> bool:
    return done > _AHEAD and seconds > SECONDS and seconds * total / done > SECONDS * (1 + _LEEWAY)
