"""Parses and validates the body of a chat completion request."""

import json
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Struct

from preheat import phrases
from preheat.conversation import ANY_OBJECT, EFFORTS, Approach, Constraint, Message, Role, Sampling
from preheat.server.notes import without_note
from preheat.server.refusals import RefusalError

MAX_BODY_BYTES = 4_000_000
MAX_MESSAGES = 2000
MAX_TOGETHER = 200
MAX_SCHEMA_CHARACTERS = 50_000
MAX_SCHEMA_DEPTH = 40

_ROLES = {"system": Role.SYSTEM, "developer": Role.SYSTEM, "user": Role.USER, "assistant": Role.ASSISTANT}
_NO_CALLS = "Preheat's models call no tools."
# For each unsupported field: the values that are accepted since they change nothing, and why others are refused.
_UNSUPPORTED: dict[str, tuple[tuple[object, ...], str]] = {
    "tool_choice": (("auto", "none"), _NO_CALLS),
    "function_call": (("auto", "none"), _NO_CALLS),
    "n": ((1,), "Send a request for each reply."),
    "logprobs": ((False,), "The server gives no probabilities."),
    "top_logprobs": ((0,), "The server gives no probabilities."),
    "logit_bias": (({},), "Constrain the reply with response_format instead."),
    "modalities": ((["text"],), "Replies are text."),
    "audio": ((), "Replies are text."),
    "web_search_options": ((), "Replies come from the document alone."),
    "moderation": ((), "Preheat moderates nothing."),
    "store": ((False,), "Nothing that a client asks is saved."),
    "verbosity": (("medium",), "Ask for the length in a message."),
}
_OF_NO_EFFECT_LIST = """
tools functions parallel_tool_calls user metadata safety_identifier service_tier prediction prompt_cache_key
prompt_cache_retention prompt_cache_options
"""
_OF_NO_EFFECT = frozenset(_OF_NO_EFFECT_LIST.split())


class _Part(Struct):
    type: str
    text: str = ""
    refusal: str = ""


class _Message(Struct):
    role: str
    content: str | list[_Part] | None = None
    reasoning_content: str | None = None
    tool_calls: list[Any] | None = None
    function_call: Any = None


class _Schema(Struct):
    schema: dict[str, Any] | None = None
    description: str | None = None


class _Format(Struct):
    type: Literal["text", "json_object", "json_schema"]
    json_schema: _Schema | None = None


class _StreamOptions(Struct):
    include_usage: bool | None = None


class _TemplateOptions(Struct):
    enable_thinking: bool | None = None


class _Body(Struct):
    model: str
    messages: list[_Message]
    stream: bool | None = None
    stream_options: _StreamOptions | None = None
    response_format: _Format | None = None
    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    min_p: float | None = None
    max_tokens: int | None = None
    max_completion_tokens: int | None = None
    stop: str | list[str] | None = None
    seed: int | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    repetition_penalty: float | None = None
    reasoning_effort: str | None = None
    chat_template_kwargs: _TemplateOptions | None = None
    together_with: Annotated[list[str], msgspec.Meta(max_length=MAX_TOGETHER)] | None = None
    approach: Approach | None = None
    ask_all: bool | None = None


@dataclass(frozen=True)
class ChatRequest:
    """`unknown` lists the fields that neither OpenAI's API nor Preheat defines."""

    model: str
    messages: tuple[Message, ...]
    sampling: Sampling
    constraint: Constraint | None
    is_streamed: bool
    wants_usage: bool
    unknown: tuple[str, ...]
    together: tuple[str, ...]
    approach: Approach | None
    asks_all: bool


def parse(data: bytes) -> ChatRequest:
    try:
        fields = json.loads(data)
        body = msgspec.convert(fields, _Body)
    except msgspec.ValidationError as error:
        param = str(error).partition(" - at `$.")[2].rstrip("`") or None
        raise RefusalError(400, f"The request is not a chat completion: {error}.", "invalid_type", param) from error
    except (ValueError, RecursionError) as error:
        why = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise RefusalError(400, f"The body cannot be read as JSON: {why}.", "invalid_json") from error
    for name, (harmless, why) in _UNSUPPORTED.items():
        if fields.get(name) not in (None, *harmless):
            raise _unsupported(name, why)
    known = {*_Body.__struct_fields__, *_UNSUPPORTED, *_OF_NO_EFFECT}
    unknown = [name for name, value in fields.items() if name not in known and value is not None]
    for name, value in (fields.get("chat_template_kwargs") or {}).items():
        if name not in _TemplateOptions.__struct_fields__ and value is not None:
            unknown.append(f"chat_template_kwargs.{name}")
    return ChatRequest(
        model=phrases.well_formed(body.model),
        messages=_messages(body.messages),
        sampling=_sampling(body),
        constraint=_constraint(body.response_format),
        is_streamed=bool(body.stream),
        wants_usage=bool(body.stream_options and body.stream_options.include_usage),
        unknown=tuple(phrases.one_line(name, 60) for name in unknown),
        together=tuple(map(phrases.well_formed, body.together_with or ())),
        approach=body.approach,
        asks_all=bool(body.ask_all),
    )


def _messages(given: list[_Message]) -> tuple[Message, ...]:
    if len(given) > MAX_MESSAGES:
        cause = f"There are {len(given):,} messages, and the limit is {MAX_MESSAGES:,}. Start a new chat."
        raise RefusalError(400, cause, "array_above_max_length", "messages")
    messages = (_message(message, f"messages[{number}]") for number, message in enumerate(given))
    return tuple(message for message in messages if message.text.strip() or message.role is not Role.SYSTEM)


def _message(message: _Message, where: str) -> Message:
    if message.tool_calls or message.function_call or message.role in ("tool", "function"):
        raise _unsupported(where, f"It holds a tool call or its result, and {_NO_CALLS} Start a new chat.")
    if message.role not in _ROLES:
        raise _unsupported(f"{where}.role", f"It must be {', '.join(_ROLES)}.")
    parts = [_Part("text", message.content)] if isinstance(message.content, str) else message.content or []
    for number, part in enumerate(parts):
        if part.type not in ("text", "refusal"):
            kind = phrases.one_line(part.type, 40)
            why = f"It is of the type {kind}, and Preheat's models read only text. Add an image or a file as a source."
            raise _unsupported(f"{where}.content[{number}]", why)
    text = "\n".join(part.text or part.refusal for part in parts)
    if message.role == "assistant":
        return Message(Role.ASSISTANT, without_note(text), without_note(message.reasoning_content or ""))
    return Message(_ROLES[message.role], text)


def _sampling(body: _Body) -> Sampling:
    effort, stops = body.reasoning_effort, [body.stop] if isinstance(body.stop, str) else body.stop or []
    if effort not in (None, "none", *EFFORTS):
        raise _unsupported("reasoning_effort", f"It must be none, {', '.join(EFFORTS)}.")
    switch = body.chat_template_kwargs.enable_thinking if body.chat_template_kwargs else None
    return Sampling(
        temperature=body.temperature,
        top_p=body.top_p,
        top_k=0 if body.top_k == -1 else body.top_k,
        min_p=body.min_p,
        seed=body.seed,
        max_tokens=body.max_tokens if body.max_completion_tokens is None else body.max_completion_tokens,
        stop=tuple(filter(None, stops)),
        presence_penalty=body.presence_penalty,
        frequency_penalty=body.frequency_penalty,
        repetition_penalty=body.repetition_penalty,
        thinking=False if effort == "none" else switch,
        reasoning_effort=None if effort == "none" or switch is False else effort,
    )


def _constraint(wanted: _Format | None) -> Constraint | None:
    if wanted is None or wanted.type == "text":
        return None
    if wanted.type == "json_object":
        return ANY_OBJECT
    if wanted.json_schema is None or (schema := wanted.json_schema.schema) is None:
        raise _unsupported("response_format", "It has no json_schema.schema.")
    if _is_too_deep(schema):
        raise _unsupported("response_format", f"Its schema is nested past the limit of {MAX_SCHEMA_DEPTH} levels.")
    purpose = {"description": wanted.json_schema.description} if wanted.json_schema.description else {}
    text = json.dumps(purpose | schema, ensure_ascii=False)
    if len(text) > MAX_SCHEMA_CHARACTERS:
        raise _unsupported("response_format", f"Its schema is past the limit of {MAX_SCHEMA_CHARACTERS:,} characters.")
    return Constraint(schema=phrases.well_formed(text))


def _is_too_deep(value: object, depth: int = 1) -> bool:
    if not isinstance(value, dict | list):
        return False
    inside = value.values() if isinstance(value, dict) else value
    return depth > MAX_SCHEMA_DEPTH or any(_is_too_deep(each, depth + 1) for each in inside)


def _unsupported(param: str, why: str) -> RefusalError:
    return RefusalError(400, f"{param} cannot be honoured. {why}", "unsupported_value", param)
