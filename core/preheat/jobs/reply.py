"""Answers a question from a cache. The library's file is only ever read."""

import os
import time
from contextlib import nullcontext, suppress

from preheat import phrases
from preheat.conversation import Ending, Message, Role
from preheat.engine import decode, persist
from preheat.engine.chat.reasoning import for_question, offer_of
from preheat.engine.chat.splitter import ReplySplitter
from preheat.engine.chat.template import Mode
from preheat.engine.lookup import Drafter, StepCosts
from preheat.engine.sampling import Sampler
from preheat.engine.state import HEADROOM, UNKNOWN_TOKEN
from preheat.errors import BadInputError, ContextFullError, Fix, NotFoundError
from preheat.events import ReplyText, Steps, Stop
from preheat.jobs.requests import Ask, ListTokens
from preheat.jobs.results import Answer, ChatTraits
from preheat.jobs.workbench import LiveCache, Workbench
from preheat.sources.quotes import find_quotes
from preheat.store import index
from preheat.store.chats import Turn
from preheat.store.layers import byte_count
from preheat.store.library import Cache, Library

MAX_QUESTION_CHARACTERS = 1_000_000


def prepare(bench: Workbench, reference: str) -> Steps[ChatTraits]:
    """A guess that a question is coming must not put a running build out of memory, so it then loads nothing."""
    cache = bench.library.find(reference)
    if bench.builds:
        kit = yield from bench.kit_for(bench.library.record(cache))
    else:
        kit = (yield from _open(bench, cache))[0].kit
    prompter = kit.prompter
    return ChatTraits(
        kit.folder.context_tokens(),
        prompter.template is not None,
        offer_of(prompter.template).can_switch,
        kit.default_sampling,
    )


def list_tokens(bench: Workbench, request: ListTokens) -> Steps[list[tuple[int, str]]]:
    record = bench.library.record(bench.library.find(request.cache))
    table = (yield from bench.kit_for(record)).prompter.table
    return [(id, table.decode(id)) for id in record.tokens[request.start : request.start + request.count]]


def ask(bench: Workbench, request: Ask) -> Steps[Answer]:
    started, library = time.perf_counter(), bench.library
    question = _checked(request.question)
    request.sampling.check()
    cache = library.find(request.cache)
    chats = {chat.id: chat for chat in library.chats.of(cache.id)}
    if request.chat is not None and request.chat not in chats:
        raise NotFoundError(f"“{cache.name}” has no chat “{request.chat}”.", "Leave the id out to start a new chat.")
    chat = request.chat or Library.new_id()
    with library.lock(f"chat-{chat}", "this chat") if request.chat else nullcontext():
        turns = library.chats.turns(chat)
        position = len(turns) if request.replacing is None else request.replacing
        live, model_seconds = yield from _open(bench, cache)
        reply = _Reply(live, request, question, turns[:position], started + model_seconds)

        def save(turn: Turn) -> None:
            if turns[position + 1 :]:
                library.chats.save(Library.new_id(), cache.id, 0, turns, f"Before edit: {chats[chat].title}")
            library.chats.save(chat, cache.id, position, [turn])

        try:
            with suppress(Stop):
                yield from reply.generate()
        except Exception:
            if reply.tokens and position == len(turns):
                save(reply.turn())
            raise
        finally:
            if live.state.broken:
                bench.live = None
            else:
                live.state.settle()
        yield from reply.flush()
        turn = reply.turn()
        # A new try that was stopped before its first word does not replace the old reply.
        if reply.tokens or turn.ending is Ending.FINISHED or position == len(turns):
            save(turn)
        library.touch(cache.id)
    return Answer(
        chat=chat,
        reply=turn.reply,
        reasoning=turn.reasoning,
        ending=turn.ending,
        quotes=turn.quotes,
        token_ids=tuple(token for token in (*reply.prompt, *reply.tokens) if token != UNKNOWN_TOKEN),
        reply_tokens=turn.reply_tokens,
        reused_tokens=turn.reused_tokens,
        new_tokens=turn.new_tokens,
        first_token_seconds=turn.first_token_seconds,
        tokens_per_second=turn.tokens_per_second,
    )


def _checked(question: str) -> str:
    if not question.strip():
        raise BadInputError("The question is empty.", "Type a question.")
    if len(question) > MAX_QUESTION_CHARACTERS:
        cause = f"The question is longer than the limit of {MAX_QUESTION_CHARACTERS:,} characters."
        raise BadInputError(cause, "Add long text to the cache as a source.")
    return phrases.well_formed(question)


def _open(bench: Workbench, cache: Cache) -> Steps[tuple[LiveCache, float]]:
    """The cache in memory, and the seconds that went into loading its model."""
    library = bench.library
    # Taken before the file is opened: if it is replaced in between, the next question loads it again.
    stamp = index.stamp(os.stat(cache.path))
    if bench.live and (bench.live.record.id, bench.live.stamp) == (cache.id, stamp):
        live = bench.live
        if live.kit is (yield from bench.kit_for(library.edited(cache, live.record))):
            return live, 0.0
        del live
    bench.live = None
    with library.reading(cache) as file:
        record = library.edited(cache, file.record)
        size = byte_count(file.layers)
        started = time.perf_counter()
        kit = yield from bench.kit_for(record)
        kit.model.anatomy.check_fit(file.layers)
        _ = kit.prompter
        yield from bench.load(kit, size + kit.model.anatomy.cache_bytes(record.recipe, HEADROOM))
        model_seconds = time.perf_counter() - started
        state = yield from persist.load_state(file, kit.model)
    state.mark(pinned=True)
    bench.live = LiveCache(record, stamp, kit, state)
    return bench.live, model_seconds


class _Reply:
    def __init__(self, live: LiveCache, request: Ask, question: str, history: list[Turn], started: float) -> None:
        self._live = live
        self._question = question
        self._lookup = request.lookup
        self._started = started
        self._sampling = request.sampling.over(live.kit.default_sampling)
        prompter, record = live.kit.prompter, live.record
        messages = [
            message
            for turn in history
            for message in (Message(Role.USER, turn.question), Message(Role.ASSISTANT, turn.reply, turn.reasoning))
        ]
        settled = for_question(offer_of(prompter.template), Mode(), Mode(self._sampling.thinking))
        messages.append(Message(Role.USER, question))
        self._continuation = prompter.continuation(record.recipe.instructions, messages, settled.mode)
        if settled.is_forced:
            self._continuation = prompter.forced(self._continuation, thinking=bool(settled.mode.thinking))
        # A cache that was stopped inside the instructions needs the rest of them, or the question would be one.
        opening = record.tokens[record.offset : record.token_starts[0]] if record.token_starts else ()
        self.prompt = [*live.state.tokens[: record.offset], *opening, *self._continuation.tokens]
        self.tokens: list[int] = []
        context = live.kit.model.anatomy.context_tokens
        self._room = context - len(self.prompt) if context else None
        if self._room is not None and self._room < 1:
            cause = f"The model's context is full: this needs {len(self.prompt):,} tokens of its {context:,}."
            if history:
                raise ContextFullError(cause, "Start a new chat; the document need not be read again.", Fix.NEW_CHAT)
            raise ContextFullError(cause, "Ask a shorter question, or use a model with a longer context.")
        self._stream, self._splitter = (
            prompter.stream(),
            ReplySplitter(prompter.marks, in_reasoning=self._continuation.opens_reasoning),
        )
        self._texts: dict[bool, list[str]] = {False: [], True: []}
        self._ending = Ending.STOPPED
        self._reused = 0
        self._first_at = self._last_at = started

    def generate(self) -> Steps[None]:
        state, prompter = self._live.state, self._live.kit.prompter
        wanted = self._sampling.max_tokens or 1
        limit = min(wanted, self._room or wanted)
        self._reused = decode.reuse(state, self.prompt)
        settled = len(self.prompt) - len(self._continuation.tokens) + self._continuation.settled
        logits = yield from decode.read_prompt(state, self.prompt, settled)
        drafter = self._drafter if self._lookup else None
        for token in decode.Decoder(state, Sampler(self._sampling), prompter.marks.end_tokens, drafter).run(
            logits, limit
        ):
            self._last_at = time.perf_counter()
            if not self.tokens:
                self._first_at = self._last_at
            self.tokens.append(token)
            # Even a token without text must be a point at which to stop.
            yield from self._pieces(self._stream.add(token)) or [ReplyText("")]
            if self._splitter.has_ended:
                break
        if not self.tokens:
            self._first_at = time.perf_counter()
        cut_short = Ending.LENGTH if limit == wanted else Ending.CONTEXT_FULL
        self._ending = Ending.FINISHED if len(self.tokens) < limit else cut_short

    def flush(self) -> Steps[None]:
        with suppress(Stop):
            yield from self._pieces(self._stream.finish(), last=True)

    def turn(self) -> Turn:
        record, reasoning, reply = self._live.record, "".join(self._texts[True]), "".join(self._texts[False])
        return Turn(
            question=self._question,
            reply=reply,
            reasoning=reasoning,
            ending=self._ending,
            document=record.read_digest,
            cached_tokens=record.offset,
            quotes=find_quotes(reply, record.document, record.reach) if record.document.text else (),
            reused_tokens=self._reused,
            new_tokens=len(self.prompt) - self._reused,
            reply_tokens=len(self.tokens),
            first_token_seconds=self._first_at - self._started,
            tokens_per_second=(len(self.tokens) - 1) / (self._last_at - self._first_at) if self.tokens[1:] else 0.0,
        )

    def _pieces(self, text: str, *, last: bool = False) -> list[ReplyText]:
        pieces = self._splitter.add(text, last=last)
        for piece in pieces:
            self._texts[piece.is_reasoning].append(piece.text)
        return pieces

    def _drafter(self) -> Drafter:
        kit = self._live.kit
        # Measured costs vary from run to run, and with them the rounding; a seed has to repeat.
        costs = kit.model.step_costs if self._sampling.seed is None else StepCosts(learns=False)
        return Drafter(self._live.index, self._continuation.tokens, kit.prompter.marks.end_tokens, costs)
