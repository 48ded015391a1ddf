"""Makes the tokens of a document, and of the conversation that follows it."""

import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from mlx_lm.utils import load_config, load_tokenizer
from transformers import PreTrainedTokenizerBase

from preheat.engine.text import ReasoningSplitter, TextStream, TokenDecodeCache, decodes_piecewise
from preheat.errors import UnsupportedError, reason
from preheat.models.folder import ModelFolder, title
from preheat.sources.document import Document
from preheat.store.chats import Turn

# Made of noncharacters, which Unicode sets aside for a program's own use.
_DOCUMENT = "\ufdd0document\ufdd1"
_SAMPLE = "\ufdd0sample\ufdd1"
_CUT = "\ufdd0\ufdd2\ufdd1"
_BLANK_LINE = "\n\n"


@dataclass(frozen=True)
class DocumentTokens:
    """`opening` is the template's text before the document. Source i, with its header, begins at `starts[i]`."""

    tokens: tuple[int, ...]
    starts: tuple[int, ...] = ()
    opening: str = ""


@dataclass(frozen=True)
class Continuation:
    """What follows the cached tokens. The first `settled` stay as they are when the reply becomes history."""

    tokens: list[int]
    settled: int
    opens_reasoning: bool


class Prompter:
    """A model's tokenizer and chat template."""

    def __init__(self, folder: ModelFolder, *, trust_code: bool = False, eos_token: str | None = None) -> None:
        self._title = title(folder.model)
        # The clean-up rewrites “a , b” as “a, b”, which spoils code and quotations.
        options: dict[str, Any] = {"trust_remote_code": trust_code, "clean_up_tokenization_spaces": False}
        if eos_token:
            options["eos_token"] = eos_token
        try:
            self._wrapper = load_tokenizer(folder.path, options, load_config(folder.path).get("eos_token_id"))
        except Exception as error:
            cause = f"The tokenizer of {self._title} cannot be loaded: {reason(error)}."
            raise UnsupportedError(cause, "Download the model again, or choose another.") from error
        self.tokenizer = self._wrapper._tokenizer
        self.has_template = bool(self._wrapper.has_chat_template)
        self.table = TokenDecodeCache(self.tokenizer)
        self._piecewise = decodes_piecewise(self.tokenizer)
        self._markers = (self._wrapper.think_start, self._wrapper.think_end) if self._wrapper.has_thinking else None

    def document_tokens(self, document: Document, instructions: str, opening: str = "") -> DocumentTokens:
        """Pass an earlier version's `opening` to keep it, so that a date in the template cannot spoil the reuse."""
        text = self._shield(document.text)
        # A template may trim the text at either end.
        keeps_start = f"\t{_DOCUMENT}" in self._render(f"\t{_DOCUMENT}", instructions)
        trimmed = 0 if keeps_start else len(text) - len(text.lstrip())
        rendered = self._render(text, instructions, continue_final_message=True)
        begin = max(0, rendered.rfind(text[trimmed:].rstrip()))
        head = opening or rendered[:begin]
        rendered = head + rendered[begin:]
        head_length = len(head.replace(_CUT, ""))
        shift = head_length - trimmed
        starts = [head_length, *(shift + span.end for span in document.spans[:-1])]
        tokens, found = self._encode(rendered, starts, at_start=True)
        return DocumentTokens(tuple(tokens), tuple(found), head)

    def continuation(
        self, instructions: str, history: Sequence[Turn], question: str, *, thinking: bool | None = None
    ) -> Continuation:
        texts = [text for turn in history for text in (self._shield(turn.question), self._as_history(turn))]
        texts.append(self._shield(question))
        if not self.has_template:
            plain = "".join(text if i % 2 else _BLANK_LINE + text for i, text in enumerate(texts))
            tokens = self._encode(plain)[0]
            return Continuation(tokens, len(tokens), opens_reasoning=False)
        options = {} if thinking is None else {"enable_thinking": thinking}
        prompt = self._after_document(instructions, texts, add_generation_prompt=True, **options)
        asked = self._after_document(instructions, texts, add_generation_prompt=False, **options)
        if thinking is False and self._markers and self._switches_before_document:
            # That switch is frozen into the cache, so the reply starts with its reasoning already closed.
            prompt += "" if prompt.rstrip().endswith(self._markers[1]) else "\n".join(self._markers)
        tokens, (settled,) = self._encode(prompt, [len(asked.replace(_CUT, ""))])
        opens = self._markers is not None and prompt.rstrip().endswith(self._markers[0])
        return Continuation(tokens, settled, opens)

    def count(self, text: str) -> int:
        return len(self._encode(self._shield(text))[0])

    def decode(self, ids: Sequence[int]) -> str:
        return str(self.tokenizer.decode(list(ids)))

    def stream(self) -> TextStream:
        return TextStream(self.tokenizer, self.table, piecewise=self._piecewise)

    def splitter(self, continuation: Continuation) -> ReasoningSplitter:
        return ReasoningSplitter(self._markers, already_open=continuation.opens_reasoning)

    @property
    def can_reason(self) -> bool:
        return self._markers is not None

    @cached_property
    def has_thinking_switch(self) -> bool:
        return self.continuation("", [], "?", thinking=True) != self.continuation("", [], "?", thinking=False)

    @cached_property
    def stop_tokens(self) -> frozenset[int]:
        """The model's own, and the token that ends a reply in the template, which some configs leave out."""
        stops = set(self._wrapper.eos_token_ids)
        if self.has_template:
            after = self._after_document("", ["?", _SAMPLE, "?"]).partition(_SAMPLE)[2].lstrip()
            stops.update(id for text, id in self._controls.items() if after.startswith(text))
        return frozenset(stops)

    def _as_history(self, turn: Turn) -> str:
        reply = self._shield(turn.reply)
        if turn.reasoning and self._markers:
            return f"{self._markers[0]}{self._shield(turn.reasoning)}{self._markers[1]}{reply}"
        return reply

    def _after_document(self, instructions: str, texts: list[str], **options: bool) -> str:
        rendered = self._render(_DOCUMENT + _BLANK_LINE + texts[0], instructions, texts[1:], **options)
        if rendered.count(_DOCUMENT) != 1:
            cause = f"The chat template of {self._title} does not keep the first message as it is."
            raise UnsupportedError(cause, "Choose another model.")
        return rendered.partition(_DOCUMENT)[2]

    def _render(self, first: str, instructions: str, later: Sequence[str] = (), **options: bool) -> str:
        messages = []
        if instructions and self._has_system_role:
            messages.append({"role": "system", "content": self._shield(instructions)})
        elif instructions:
            first = self._shield(instructions) + _BLANK_LINE + first
        if not self.has_template:
            return first
        messages += [{"role": "assistant" if i % 2 else "user", "content": t} for i, t in enumerate([first, *later])]
        try:
            return str(self._wrapper.apply_chat_template(messages, tokenize=False, **options))
        except Exception as error:
            cause = f"The chat template of {self._title} failed: {reason(error)}."
            raise UnsupportedError(cause, "Choose another model.") from error

    @cached_property
    def _has_system_role(self) -> bool:
        """It must also put the system turn before the document, or the instructions would not be in the cache."""
        messages = [{"role": "system", "content": _SAMPLE}, {"role": "user", "content": _DOCUMENT}]
        try:
            return _SAMPLE in self._wrapper.apply_chat_template(messages, tokenize=False).partition(_DOCUMENT)[0]
        except Exception:  # A template refuses a role by raising whatever it likes.
            return False

    @cached_property
    def _switches_before_document(self) -> bool:
        on, off = (
            self._render(_DOCUMENT, "", enable_thinking=value).partition(_DOCUMENT)[0] for value in (True, False)
        )
        return on != off

    @cached_property
    def _controls(self) -> dict[str, int]:
        """The special tokens, and the added tokens that the template writes."""
        written = f"{self.tokenizer.chat_template} {self._markers}"
        if self.has_template:
            written += self._render("?", "", ["!", "?"], add_generation_prompt=True)
        return {
            token.content: id
            for id, token in self.tokenizer.added_tokens_decoder.items()
            if len(token.content.strip()) > 1 and (token.special or token.content in written)
        }

    @cached_property
    def _control_start(self) -> re.Pattern[str]:
        rests: dict[str, list[str]] = {}
        for text in self._controls:
            rests.setdefault(text[0], []).append(re.escape(text[1:]))
        return re.compile("|".join(f"{re.escape(a)}(?={'|'.join(rest)})" for a, rest in rests.items()) or "(?!)")

    def _shield(self, text: str) -> str:
        """Mark a cut inside each quoted control token. Encoded apart, its two halves are ordinary text."""
        return self._control_start.sub(rf"\g<0>{_CUT}", text.replace("\ufdd0", "\ufffd"))

    def _encode(
        self, text: str, positions: Sequence[int] = (), *, at_start: bool = False
    ) -> tuple[list[int], list[int]]:
        """The tokens, and the index of the token at each of the ascending character positions."""
        tokens: list[int] = []
        found: list[int] = []
        begin = 0
        for number, piece in enumerate(text.split(_CUT)):
            if at_start and number == 0:
                ids, token_at = self._tokenize(piece, special=not self.has_template)
            else:
                ids, token_at = self._tokenize_in_mid_text(piece)
            while len(found) < len(positions) and positions[len(found)] < begin + len(piece):
                found.append(len(tokens) + token_at(positions[len(found)] - begin))
            tokens += ids
            begin += len(piece)
        return tokens, found + [len(tokens)] * (len(positions) - len(found))

    def _tokenize_in_mid_text(self, piece: str) -> tuple[list[int], Callable[[int], int]]:
        """SentencePiece puts a space before whatever comes first, so let a line end come first, and drop it."""
        lead = self._line_end
        ids, token_at = self._tokenize("\n" + piece)
        if ids[: len(lead)] != lead:
            return self._tokenize(piece)
        return ids[len(lead) :], lambda position: max(0, token_at(position + 1) - len(lead))

    @cached_property
    def _line_end(self) -> list[int]:
        return self._tokenize("\n")[0]

    def _tokenize(self, text: str, *, special: bool = False) -> tuple[list[int], Callable[[int], int]]:
        if not self.tokenizer.is_fast or type(self.tokenizer).encode is not PreTrainedTokenizerBase.encode:
            ids = self.tokenizer.encode(text, add_special_tokens=special)
            return ids, lambda position: position * len(ids) // len(text)  # These tell no offsets.
        encoding = self.tokenizer(text, add_special_tokens=special, verbose=False).encodings[0]

        def end_of(token: int) -> int:
            return int((encoding.token_to_chars(token) or (0, 0))[1])

        return encoding.ids, lambda position: bisect_right(range(len(encoding)), position, key=end_of)
