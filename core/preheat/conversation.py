"""What a reply is generated from: messages with roles, and options."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum

from preheat import phrases
from preheat.errors import BadInputError

EFFORTS = ("minimal", "low", "medium", "high", "xhigh", "max")
MAX_STOPS = 16
MAX_STOP_CHARACTERS = 200
MAX_QUESTION_CHARACTERS = 1_000_000
_MOST_SUBJECT_CHARACTERS = 2000


class Role(StrEnum):
    SYSTEM = "system"
    USER = "user"
    ASSISTANT = "assistant"


@dataclass(frozen=True)
class Message:
    """In an earlier reply about a document or a collection, `parts` has each cache's id and its own reply."""

    role: Role
    text: str
    reasoning: str = ""
    parts: tuple[tuple[str, str], ...] | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Constraint:
    """What an answer must match: a regular expression, or else the text of a JSON schema."""

    pattern: str = ""
    schema: str = ""


class Ending(StrEnum):
    FINISHED = "finished"
    STOPPED = "stopped"
    LENGTH = "length"
    CONTEXT_FULL = "context_full"


class Approach(StrEnum):
    """How several caches give an answer: from their best passages, with a reply each, or from their summaries."""

    LOOK_UP = "look-up"
    EACH = "each"
    OVERVIEW = "overview"


@dataclass(frozen=True)
class Sampling:
    """How a reply is sampled. None stands for the model's own default."""

    temperature: float | None = None
    top_p: float | None = None
    top_k: int | None = None
    repetition_penalty: float | None = None
    seed: int | None = None
    max_tokens: int | None = None
    thinking: bool | None = None
    reasoning_effort: str | None = None
    min_p: float | None = None
    presence_penalty: float | None = None
    frequency_penalty: float | None = None
    stop: tuple[str, ...] = ()

    @property
    def wants_thinking(self) -> bool | None:
        """A reasoning effort asks for thinking, unless thinking is turned off."""
        return True if self.thinking is None and self.reasoning_effort else self.thinking

    def over(self, defaults: "Sampling") -> "Sampling":
        chosen = {each.name: getattr(self, each.name) for each in fields(self)}
        return replace(defaults, **{name: value for name, value in chosen.items() if value is not None})

    def check(self) -> None:
        ranges = (
            ("The temperature", self.temperature, 0, 100),
            ("Top-p", self.top_p, 0, 1),
            ("Top-k", self.top_k, 0, math.inf),
            ("Min-p", self.min_p, 0, 1),
            ("The repetition penalty", self.repetition_penalty, 0.1, 10),
            ("The presence penalty", self.presence_penalty, -2, 2),
            ("The frequency penalty", self.frequency_penalty, -2, 2),
            ("The reply length", self.max_tokens, 1, math.inf),
            ("The number of stop strings", len(self.stop), 0, MAX_STOPS),
            *(("The length of a stop string", len(text), 1, MAX_STOP_CHARACTERS) for text in self.stop),
        )
        for name, value, low, high in ranges:
            if value is not None and not low <= value <= high:
                allowed = f"at least {low}" if high == math.inf else f"from {low} to {high}"
                raise BadInputError(f"{name} cannot be {value}.", f"It must be {allowed}.")
        check_effort(self.reasoning_effort)


@dataclass(frozen=True)
class ReplyOptions:
    """The window turns `cautions` off, since it always shows the state of a cache.

    Without an `approach`, the question decides. With `asks_all`, a look-up has no time limit.
    """

    sampling: Sampling = field(default_factory=Sampling)
    lookup: bool = True
    cautions: bool = True
    approach: Approach | None = None
    asks_all: bool = False


@dataclass(frozen=True)
class Query:
    """A question to reply to after a document, with the conversation that led to it."""

    messages: tuple[Message, ...]
    options: ReplyOptions = field(default_factory=ReplyOptions)
    constraint: Constraint | None = None
    # Words that are put at the start of the answer, unless the model thinks first.
    lead: str = ""
    # An earlier reply that this one continues.
    begun: Message | None = None
    # Whether a follow-up may come, for which the conversation's KV state is then kept.
    is_chat: bool = True
    # The default length of a reply that does not think, in place of the model's.
    plain_max_tokens: int | None = None
    # Whether a reasoning effort that the model cannot take is refused. Otherwise it gets a notice.
    is_strict: bool = False
    # The words of the last question for which evidence is sought, if it has instructions too.
    about: str = ""
    # Whether the evidence is found first, and its passages are put before the only message.
    is_given_passages: bool = False
    # Whether only its evidence is wanted, so that nothing is generated.
    is_only_scored: bool = False

    @property
    def question_position(self) -> int:
        """That of the user's last message, or else of the last of all."""
        asked = (at for at, each in enumerate(self.messages) if each.role is Role.USER)
        return max(asked, default=len(self.messages) - 1)

    @property
    def question(self) -> str:
        return self.messages[self.question_position].text

    @property
    def subject(self) -> str:
        """What evidence is sought for. A long paste usually ends in its question."""
        return phrases.well_formed((self.about or self.question)[-_MOST_SUBJECT_CHARACTERS:])

    def check(self) -> None:
        self.options.sampling.check()
        if not self.messages or self.messages[-1].role is Role.ASSISTANT:
            raise BadInputError("The messages do not end with a question.", "Put one from the user last.")
        if not self.messages[-1].text.strip():
            raise BadInputError("The question is empty.", "Type a question.")
        if max(len(message.text) for message in self.messages) > MAX_QUESTION_CHARACTERS:
            cause = f"The question is longer than the limit of {MAX_QUESTION_CHARACTERS:,} characters."
            raise BadInputError(cause, "Add long text to the cache as a source.")


@dataclass(frozen=True)
class ReasoningOffer:
    """The reasoning options of a model's template. Those that it renders before the document are frozen in a cache.

    A model that `always_thinks` has no switch. `thinks_by_default` is how mlx-lm sets a switch that is not specified.
    """

    can_switch: bool = False
    always_thinks: bool = False
    thinks_by_default: bool = False
    switch_is_frozen: bool = False
    efforts: tuple[str, ...] = ()
    effort_is_frozen: bool = False
    usual_effort: str | None = None

    def thinks(self, read_with: bool | None, sampling: Sampling) -> bool:
        """Whether the model thinks. On every route it does not, unless the question or the cache's recipe asks.

        `read_with` is the recipe's `thinking`. Where it is None, a frozen switch was left at mlx-lm's default.
        """
        if not self.can_switch:
            return self.always_thinks
        if sampling.wants_thinking is not None:
            return sampling.wants_thinking
        return self.switch_is_frozen and (self.thinks_by_default if read_with is None else read_with)


def approach_of(each: bool, overview: bool | None) -> Approach | None:
    if each and overview:
        raise BadInputError("An answer cannot be both an overview and a reply for each document.", "Choose one.")
    if each or overview is None:
        return Approach.EACH if each else None
    return Approach.OVERVIEW if overview else Approach.LOOK_UP


def check_effort(effort: str | None) -> None:
    if effort not in (None, *EFFORTS):
        raise BadInputError(f"There is no reasoning effort “{effort}”.", f"Choose one of {', '.join(EFFORTS)}.")


ANY_OBJECT = Constraint(schema='{"type": "object"}')


def well_formed(messages: Sequence[Message]) -> list[Message]:
    return [
        Message(each.role, phrases.well_formed(each.text), phrases.well_formed(each.reasoning)) for each in messages
    ]
