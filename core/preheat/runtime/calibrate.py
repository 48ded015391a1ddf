"""Calibrates a model: it reads the labelled text, and is asked its questions."""

from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from itertools import groupby

import numpy as np

from preheat.conversation import ReplyOptions, Sampling
from preheat.engine import decode
from preheat.engine.attention import whole_text_heads
from preheat.engine.chat.reasoning import for_cache
from preheat.errors import BadInputError, ContextFullError, UnsupportedError
from preheat.events import Stage
from preheat.models.folder import title
from preheat.results import Answer
from preheat.runtime.cell_query import cell_query
from preheat.runtime.evidence import EvidenceFinder, sentence_tokens
from preheat.runtime.head_choice import Sample, choose_heads
from preheat.runtime.labelled_text import Labelled, labelled_text
from preheat.runtime.memory import LoadedCache
from preheat.runtime.model_handle import ModelHandle
from preheat.runtime.scoring import attention_of, bare_prompt
from preheat.runtime.sequence import Sequence
from preheat.runtime.submission import Submission
from preheat.sources.passages.evidence import Evidence, Head, weigh
from preheat.sources.passages.index import PassageIndex
from preheat.steps import Steps, followed
from preheat.store.calibration import Calibration
from preheat.store.record import Recipe, Record
from preheat.tables.values import value_of
from preheat.tables.verdict import Trust

_ROOM_FOR_A_QUESTION = 512
# Enough to tell “Not stated” from an answer, and for a model that cannot stop thinking to get that far.
_REPLY_TOKENS, _THINKING_TOKENS = 24, 384
# Of the 22 questions for a yes or no. A coin gets no more wrong than this once in 38 trials.
_MOST_WRONG_YES_OR_NO = 6
# The shares of absent answers that a model may miss, and of stated ones that it may call absent.
_MOST_MISSED, _MOST_FALSE = 1 / 3, 1 / 4
# Reading a section and scoring its questions takes about as long as this many replies.
_STEPS_OF_A_SECTION = 10


def calibrate(handle: ModelHandle, make_room: Callable[[int], object]) -> Steps[Calibration]:
    """Run this on the model thread, with the model held. `make_room` is given the bytes that it needs."""
    mode, document = for_cache(handle.reasoning, Recipe()).mode, labelled_text().document
    recipe, made = Recipe(thinking=mode.thinking), handle.prompter.document_tokens(document, "", mode)
    record = replace(Record.blank(recipe), document=document, tokens=made.tokens, token_starts=made.starts)
    length = len(made.tokens) + _ROOM_FOR_A_QUESTION
    if length > (handle.context_tokens or length):
        return Calibration(why_words="the text on which models are tested does not fit this one's context")
    make_room(handle.model.info.cache_bytes(recipe, length))
    run = _Run(handle, replace(record, opening=made.opening))
    return (yield from followed(run.steps(), lambda _: run.stage))


class _Run:
    def __init__(self, handle: ModelHandle, record: Record) -> None:
        self._loaded = LoadedCache(record, "", handle, handle.model.fresh_state(record.recipe))
        self._questions = labelled_text().questions
        self._yes_or_no = [each for each in self._questions if each.is_yes is not None]
        self._absent = [each for each in self._questions if each.place is None][::2]
        self._samples: dict[Labelled, Sample] = {}
        self._evidence: dict[Labelled, Evidence] = {}
        steps = _STEPS_OF_A_SECTION * len({each.reach for each in self._questions})
        label = f"Testing {title(handle.folder.model)}, only this once"
        self.stage = Stage(label, 0, steps + len(self._absent) + len(self._yes_or_no), is_calibration=True)

    def steps(self) -> Steps[Calibration]:
        heads = whole_text_heads(self._loaded.handle.model.network)
        for reach, questions in groupby(self._questions, lambda each: each.reach):
            index = PassageIndex(self._loaded.record.document, reach)
            yield from self._read_as_far_as(reach)
            yield from self._score(index, list(questions), heads)
            self._advance(_STEPS_OF_A_SECTION)
        if len(self._samples) < len(self._questions):
            calibration = Calibration(why_words="this kind of model does not show its attention")
        else:
            calibration = choose_heads(heads, list(self._samples.values()))
        chosen = [heads.index(head) for head in calibration.heads]
        for each in self._questions:
            own = self._samples[each] if chosen else None
            attention = (own.excess[chosen].mean(0) / calibration.typical_share).tolist() if own else None
            self._evidence[each] = weigh(
                own.index if own else index, each.question.text, attention, calibration.thresholds
            )
        return replace(calibration, trust=(yield from self._trust(calibration, index)))

    def _read_as_far_as(self, reach: int) -> Steps[None]:
        old, handle = self._loaded, self._loaded.handle
        record = old.record
        (offset,) = handle.prompter.document_tokens(
            record.document, "", opening=record.opening, positions=[reach]
        ).starts
        old.state.rewind(record.offset)
        self._loaded = LoadedCache(replace(record, offset=offset, reach=reach), "", handle, old.state)
        yield from decode.read_shared(old.state, record.tokens[:offset], old.chunk_limit)
        old.state.mark(pinned=True)

    def _score(self, index: PassageIndex, questions: list[Labelled], heads: list[Head]) -> Steps[None]:
        loaded, neutral = self._loaded, labelled_text().neutral
        sentences = sentence_tokens(loaded.handle.prompter, loaded.record, index)
        if not heads or not sentences:
            return
        prompts = [bare_prompt(loaded, text) for text in (*neutral, *(each.question.text for each in questions))]
        found = [each for each in (yield from attention_of(loaded, prompts, sentences, heads)) if each is not None]
        if len(found) == len(prompts):
            baseline = np.mean(found[: len(neutral)], axis=0)
            for each, shares in zip(questions, found[len(neutral) :], strict=True):
                answer = (
                    None if each.place is None else bisect_right(index.sentences, each.place, key=lambda own: own[1])
                )
                self._samples[each] = Sample(index, each.question.text, shares - baseline, answer)

    def _trust(self, calibration: Calibration, index: PassageIndex) -> Steps[Trust]:
        """The model is first offered “Not stated”. If it uses that badly, it is tried without the offer."""
        self._loaded.finder = EvidenceFinder(calibration, index)
        if not calibration.heads or (yield from self._notices_absence()):
            replies = yield from self._say_yes_or_no()
            if not calibration.heads or replies.count(None) <= _MOST_FALSE * len(self._yes_or_no):
                return Trust(absence=True, yes_no=self._beats_chance(replies))
        self._loaded.finder = EvidenceFinder(replace(calibration, trust=Trust(absence=False)), index)
        self.stage = replace(self.stage, done=max(self.stage.done, self.stage.total - len(self._yes_or_no)))
        return Trust(absence=False, yes_no=self._beats_chance((yield from self._say_yes_or_no())))

    def _notices_absence(self) -> Steps[bool]:
        """A model that gives no reply has missed nothing, so that it is never overruled untried."""
        missed = 0
        for each in self._absent:
            missed += (yield from self._ask(each)) not in (None, "")
            if missed > _MOST_MISSED * len(self._absent):
                return False
        return True

    def _say_yes_or_no(self) -> Steps[list[object]]:
        """It stops when the model has given too many wrong answers."""
        replies, wrong = list[object](), 0
        for each in self._yes_or_no:
            replies.append((yield from self._ask(each)))
            if (wrong := wrong + (replies[-1] not in (None, each.is_yes))) > _MOST_WRONG_YES_OR_NO:
                break
        return replies

    def _beats_chance(self, replies: list[object]) -> bool:
        right = sum(reply is each.is_yes for reply, each in zip(replies, self._yes_or_no, strict=False))
        return len(self._yes_or_no) - right <= _MOST_WRONG_YES_OR_NO

    def _ask(self, labelled: Labelled) -> Steps[object]:
        """The cell's plain value: None for “Not stated”, and an empty text if there is no reply."""
        thinks = self._loaded.handle.reasoning.always_thinks
        sampling = Sampling(temperature=0, max_tokens=_THINKING_TOKENS if thinks else _REPLY_TOKENS)
        query = cell_query(labelled.question, ReplyOptions(sampling, lookup=False))
        self._advance(1)
        try:
            sequence = Sequence(self._loaded, Submission("", (query,)), query, self._evidence[labelled])
            for _ in sequence.run_alone():
                yield self.stage
        except (BadInputError, ContextFullError, UnsupportedError):  # Its cells say why.
            return ""
        yield self.stage
        answer = sequence.outcome
        if not isinstance(answer, Answer) or not answer.reply.strip():
            return ""
        value = value_of(labelled.question, answer.reply)
        return value and value.plain

    def _advance(self, steps: int) -> None:
        self.stage = replace(self.stage, done=min(self.stage.done + steps, self.stage.total - 1))
