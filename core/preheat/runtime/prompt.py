"""Works out what a model reads after a cache's document, and how it samples. It needs no weights."""

from dataclasses import dataclass, replace

from preheat.conversation import Query, Sampling, well_formed
from preheat.engine.chat.prompt import Continuation
from preheat.engine.chat.reasoning import for_question, strict_sampling
from preheat.engine.chat.template import Mode
from preheat.errors import ContextFullError, Fix
from preheat.runtime.model_handle import ModelHandle
from preheat.runtime.submission import FRESH
from preheat.sources.document import Document
from preheat.store.record import Record

_MOST_SCORED_TOKENS = 64
_FRESH_TEXT = "You answer questions about some documents."


@dataclass(frozen=True)
class Prompt:
    """`tokens` follow the cached ones, and `begun` follow those. `question_end` is an offset in the whole prompt.

    `question` has the offsets of the tokens whose attention is scored, which are the last if it `is_question_cut`.
    """

    tokens: list[int]
    begun: list[int]
    question_end: int
    continuation: Continuation
    sampling: Sampling
    notices: tuple[str, ...]
    question: range
    is_question_cut: bool
    # It is equal for prompts that are the same up to the end of their question.
    question_key: int


def make_prompt(handle: ModelHandle, record: Record, query: Query) -> Prompt:
    """Any thread may call it."""
    prompter, sampling = handle.prompter, query.options.sampling
    if query.is_strict:
        sampling = strict_sampling(handle.reasoning, record, sampling)
    reasoning = for_question(handle.reasoning, record.recipe, sampling)
    messages = well_formed(query.messages)
    continuation = prompter.continuation(record.recipe.instructions, messages, reasoning.mode, query.subject)
    if reasoning.is_forced:
        continuation = prompter.forced(continuation, thinking=reasoning.thinks)
    if query.lead and not reasoning.thinks:
        continuation = prompter.with_lead(continuation, query.lead)
    defaults = handle.default_sampling[reasoning.thinks]
    if query.plain_max_tokens and not reasoning.thinks:
        defaults = replace(defaults, max_tokens=query.plain_max_tokens)
    # If reading stopped inside the instructions, the rest of them come first, or the question would become one.
    opening = record.tokens[record.offset : record.token_starts[0]] if record.token_starts else ()
    # A batch does not prefill a prompt's last token, which is the question's if the model has no template.
    own = continuation.question[: max(0, len(continuation.tokens) - 1 - continuation.question.start)]
    start = record.offset + len(opening)
    return Prompt(
        tokens=[*opening, *continuation.tokens],
        begun=prompter.as_written(continuation, query.begun) if query.begun else [],
        question_end=start + continuation.stable_length,
        continuation=continuation,
        sampling=sampling.over(defaults),
        notices=reasoning.notices,
        question=range(start + own.start, start + own.stop)[-_MOST_SCORED_TOKENS:],
        is_question_cut=len(own) > _MOST_SCORED_TOKENS,
        question_key=hash((query.subject, *continuation.tokens[: own.stop])),
    )


def fresh_record(handle: ModelHandle, like: Record) -> Record:
    """A record with this cache's model and instructions, whose whole document is one fixed sentence."""
    recipe, document = replace(like.recipe, kv_bits=None, max_kv_size=None), Document(_FRESH_TEXT)
    tokens = handle.prompter.document_tokens(document, recipe.instructions, Mode.of(recipe), like.opening).tokens
    record = replace(like, id=FRESH + like.id, recipe=recipe, document=document)
    return replace(record, tokens=tokens, token_starts=(), offset=len(tokens), reach=0)


def room_for_reply(handle: ModelHandle, record: Record, prompt: Prompt, query: Query) -> int:
    """How many tokens may be generated. A prompt that fills the model's context is refused."""
    context, wanted = handle.context_tokens, prompt.sampling.max_tokens or 1
    length = record.offset + len(prompt.tokens) + len(prompt.begun)
    if context is None:
        return wanted
    if length >= context:
        cause = f"The model's context is full: this needs {length:,} tokens of its {context:,}."
        if len(query.messages) > 1:
            raise ContextFullError(cause, "Start a new chat; the document need not be read again.", Fix.NEW_CHAT)
        raise ContextFullError(cause, "Ask a shorter question, or use a model with a longer context.")
    return min(wanted, context - length)
