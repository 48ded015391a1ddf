"""Makes the tokens of a document, and of the conversation that follows it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from mlx_lm.utils import load_config, load_tokenizer

from preheat.conversation import Message, Role
from preheat.engine.chat.encoder import Encoder, visible_length
from preheat.engine.chat.marks import Marks, find_marks
from preheat.engine.chat.template import DEFAULT_MODE, FIRST, FOLLOW_UP, Mode, Template
from preheat.engine.grammar import Vocabulary
from preheat.engine.text import TextStream, TokenDecodeCache, decodes_piecewise
from preheat.errors import UnsupportedError, reason
from preheat.models.folder import ModelFolder, title
from preheat.sources.document import Document

_BLANK_LINE = "\n\n"
_STAND_IN = re.compile("\ufdd0(\\d+)\ufdd1")


@dataclass(frozen=True)
class DocumentTokens:
    """`opening` is the template's text before the document. Source i, with its header, begins at `starts[i]`."""

    tokens: tuple[int, ...]
    starts: tuple[int, ...] = ()
    opening: str = ""


@dataclass(frozen=True)
class Continuation:
    """The tokens that follow the cached ones. The first `stable_length` stay the same once the reply is history.

    `question` is the range of them that holds the words for which evidence is sought.
    """

    tokens: list[int]
    stable_length: int
    opens_reasoning: bool = False
    question: range = range(0)


class Prompter:
    """A model's tokenizer and chat template. It makes no arrays, so any thread may use it.

    The template sees only stand-ins for the document and the messages, so it cannot act on words in them or drop any.
    """

    def __init__(self, folder: ModelFolder, *, trust_code: bool = False, eos_token: str | None = None) -> None:
        # The clean-up rewrites “a , b” as “a, b”, which spoils code and quotations.
        options: dict[str, Any] = {"trust_remote_code": trust_code, "clean_up_tokenization_spaces": False}
        if eos_token:
            options["eos_token"] = eos_token
        try:
            wrapper = load_tokenizer(folder.path, options, load_config(folder.path).get("eos_token_id"))
        except Exception as error:
            cause = f"The tokenizer of {title(folder.model)} cannot be loaded: {reason(error)}."
            raise UnsupportedError(cause, "Download the model again, or choose another.") from error
        self.tokenizer = wrapper._tokenizer
        self.template = Template(wrapper, title(folder.model)) if wrapper.has_chat_template else None
        added = {
            id: token for id, token in self.tokenizer.added_tokens_decoder.items() if len(token.content.strip()) > 1
        }
        wrapper.eos_token_ids |= folder.stated_end_tokens() & added.keys()
        self.marks: Marks = find_marks(self.template, wrapper, {token.content: id for id, token in added.items()})
        written = self._written_by_template()
        controls = [token.content for token in added.values() if token.special or token.content in written]
        self._encoder = Encoder(self.tokenizer, controls)
        self.table = TokenDecodeCache(self.tokenizer)

    def document_tokens(
        self,
        document: Document,
        instructions: str,
        mode: Mode = DEFAULT_MODE,
        opening: str = "",
        positions: Sequence[int] | None = None,
    ) -> DocumentTokens:
        """Pass an earlier version's `opening` to keep it, so that a date in the template cannot prevent reuse.

        With ascending `positions` in the text, `starts` has their tokens instead.
        """
        text = self._encoder.shield(document.text)
        # A template may trim the text at either end.
        padded = self._render([Message(Role.USER, f"\t{FIRST} ")], instructions, mode)
        trimmed = 0 if f"\t{FIRST}" in padded else len(text) - len(text.lstrip())
        text = text[trimmed:] if f"{FIRST} " in padded else text[trimmed:].rstrip()
        head = opening or self._render([Message(Role.USER, FIRST)], instructions, mode).partition(FIRST)[0]
        shift = visible_length(head) - trimmed
        starts = [visible_length(head), *(shift + span.end for span in document.spans[:-1])]
        starts = starts if positions is None else [shift + position for position in positions]
        tokens, found = self._encoder.encode(head + text, starts, at_start=True, special=self.template is None)
        return DocumentTokens(tuple(tokens), tuple(found), head)

    def continuation(
        self, instructions: str, messages: Sequence[Message], mode: Mode = DEFAULT_MODE, question: str = ""
    ) -> Continuation:
        """Tokenize the conversation that follows the document. The last message must not be the model's."""
        messages = _alternating(messages)
        if self.template is None:
            plain = (_BLANK_LINE + message.text if message.role is Role.USER else message.text for message in messages)
            prompt = "".join(map(self._encoder.shield, plain))
            return self._encoded(prompt, prompt, question)
        texts: list[str] = []
        masked = [
            Message(message.role, self._mask(message.text, texts), self._mask_reasoning(message.reasoning, texts))
            for message in messages
        ]
        masked[0] = Message(Role.USER, FIRST + _BLANK_LINE + masked[0].text)
        asked, prompt = (
            self._render(masked, instructions, mode, invite=invite).partition(FIRST)[2] for invite in (False, True)
        )
        opens = prompt.rstrip().endswith(self.marks.opening)
        asked, prompt = (_STAND_IN.sub(lambda match: texts[int(match[1])], text) for text in (asked, prompt))
        return replace(self._encoded(prompt, asked, question), opens_reasoning=opens)

    def forced(self, continuation: Continuation, *, thinking: bool) -> Continuation:
        """Begin the reply with its reasoning open, or already closed, whatever was said before the document."""
        marks, ending = self.marks, self.decode(continuation.tokens[continuation.stable_length :]).rstrip()
        if thinking:
            text = "" if continuation.opens_reasoning else f"{marks.opening}\n"
        elif continuation.opens_reasoning:
            text = marks.closing
        else:
            text = "" if ending.endswith(marks.closing) else f"{marks.opening}\n{marks.closing}"
        tokens = continuation.tokens + self._encoder.encode(text)[0]
        return replace(continuation, tokens=tokens, opens_reasoning=thinking)

    def with_lead(self, continuation: Continuation, words: str) -> Continuation:
        """Begin a reply that has no reasoning with these words, unless the model writes a header first."""
        if self.marks.headers or continuation.opens_reasoning:
            return continuation
        lead = self._encoder.encode(words if self.template else f"\n{words}")[0]
        return replace(continuation, tokens=continuation.tokens + lead)

    def as_written(self, continuation: Continuation, begun: Message) -> list[int]:
        """The tokens of an unfinished reply, for the model to continue. Formats with headers are not supported."""
        marks, text = self.marks, self._encoder.shield(begun.text)
        if begun.reasoning or continuation.opens_reasoning:
            opening = "" if continuation.opens_reasoning else marks.opening
            text = opening + self._encoder.shield(begun.reasoning) + (marks.closing + text if text else "")
        return self._encoder.encode(text)[0]

    def without_template(self, text: str) -> list[int]:
        return self._encoder.encode(self._encoder.shield(text), at_start=True, special=True)[0]

    def count(self, text: str) -> int:
        return len(self._encoder.encode(self._encoder.shield(text))[0])

    def decode(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode(list(ids)))

    def stream(self) -> TextStream:
        return TextStream(self.tokenizer, self.table, piecewise=self._decodes_piecewise)

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary(self.tokenizer, self.marks.end_tokens)

    @cached_property
    def _decodes_piecewise(self) -> bool:
        return decodes_piecewise(self.tokenizer)

    def _encoded(self, prompt: str, asked: str, question: str) -> Continuation:
        """`asked` is the prompt without its invitation to reply."""
        before, words, _ = (
            asked.rpartition(shielded) if (shielded := self._encoder.shield(question.strip())) else ("",) * 3
        )
        ends = [visible_length(before), max(0, visible_length(before + words) - 1), visible_length(asked)]
        tokens, (first, last, stable_length) = self._encoder.encode(prompt, ends)
        return Continuation(tokens, stable_length, question=range(first, last + 1) if words else range(0))

    def _mask(self, text: str, texts: list[str]) -> str:
        """Return a stand-in for the text, with the text's own white space around it, which the template may trim."""
        core = text.strip()
        texts.append(self._encoder.shield(core))
        start = text.index(core)
        return f"{text[:start]}\ufdd0{len(texts) - 1}\ufdd1{text[start + len(core) :]}"

    def _mask_reasoning(self, reasoning: str, texts: list[str]) -> str:
        return self._mask(reasoning.strip(), texts) if reasoning.strip() else ""

    def _render(self, messages: list[Message], instructions: str, mode: Mode, *, invite: bool = False) -> str:
        instructions = self._encoder.shield(instructions)
        if instructions and self.template and self.template.has_system_role:
            messages = [Message(Role.SYSTEM, instructions), *messages]
        elif instructions:
            messages = [Message(Role.USER, instructions + _BLANK_LINE + messages[0].text), *messages[1:]]
        return self.template.render(messages, mode, invite=invite) if self.template else messages[0].text

    def _written_by_template(self) -> str:
        marks = self.marks
        texts = [marks.opening, marks.closing, *marks.headers] if marks.is_declared else []
        if self.template:
            texts += [self.template.source, self.template.trial(FOLLOW_UP, invite=True)]
        return " ".join(texts)


def _alternating(messages: Sequence[Message]) -> list[Message]:
    """Make user and model alternate, the user first, as every template accepts. System text joins the user's."""
    turns: list[Message] = []
    for message in messages:
        if message.role is Role.SYSTEM:
            message = Message(Role.USER, message.text)
        elif message.reasoning:
            message = replace(message, text=message.text.lstrip())
        if turns and turns[-1].role is message.role:
            turns[-1] = replace(turns[-1], text=turns[-1].text + _BLANK_LINE + message.text)
        else:
            turns.append(message)
    return turns if turns[0].role is Role.USER else [Message(Role.USER, ""), *turns]
