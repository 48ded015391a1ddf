"""Formats a reply by OpenAI's specification, whole or in chunks."""

import os
import time
from dataclasses import asdict

from preheat import phrases
from preheat.answers.answered import Answered
from preheat.conversation import Ending
from preheat.events import ReplyText
from preheat.results import Answer
from preheat.server.chat_request import ChatRequest
from preheat.server.notes import is_json, note_of

Json = dict[str, object]


class Envelope:
    def __init__(self, chat_request: ChatRequest) -> None:
        self._chat_request, self._has_reasoned = chat_request, False
        self._head: Json = {
            "id": f"chatcmpl-{os.urandom(12).hex()}",
            "created": int(time.time()),
            "model": chat_request.model,
        }

    def whole(self, answered: Answered) -> Json:
        answer = answered.answer
        texts = {False: answer.reply, True: answer.reasoning}
        if note := self._note(answered):
            texts[note.is_reasoning] += note.text
        message: Json = {"role": "assistant", "content": texts[False], "refusal": None}
        message |= {"reasoning_content": texts[True]} if texts[True] else {}
        choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": _reason(answer)}
        body = {"object": "chat.completion", "choices": [choice], "usage": _usage(answer)}
        return self._head | body | self._evidence(answer)

    def opening(self) -> Json:
        return self._chunk({"role": "assistant", "content": ""})

    def piece(self, piece: ReplyText) -> Json:
        self._has_reasoned |= piece.is_reasoning
        return self._chunk({"reasoning_content" if piece.is_reasoning else "content": piece.text})

    def closing(self, answered: Answered) -> list[Json]:
        answer = answered.answer
        # Where each document replies by itself, the reasoning is known only at the end.
        chunks = [self.piece(ReplyText(answer.reasoning, True))] if answer.reasoning and not self._has_reasoned else []
        chunks += [self.piece(note)] if (note := self._note(answered)) else []
        chunks.append(self._chunk({}, _reason(answer)) | self._evidence(answer))
        if self._chat_request.wants_usage:
            chunks.append(self._chunk({}) | {"choices": [], "usage": _usage(answer)})
        return chunks

    def _chunk(self, delta: Json, reason: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": reason}
        usage = {"usage": None} if self._chat_request.wants_usage else {}
        return self._head | {"object": "chat.completion.chunk", "choices": [choice], **usage}

    def _note(self, answered: Answered) -> ReplyText | None:
        """When the reply is JSON, the note goes into the reasoning, which clients show too."""
        answer = answered.answer
        note = note_of([notice for notice in answer.notices if notice not in answered.asides])
        return ReplyText(note, bool(self._chat_request.constraint) or is_json(answer.reply)) if note else None

    def _evidence(self, answer: Answer) -> Json:
        unknown = list(self._chat_request.unknown)
        ignored = [f"Ignored, since Preheat does not know it: {phrases.listing(unknown, 9)}."] if unknown else []
        return {
            "passages": list(map(asdict, answer.passages)),
            "notices": [*answer.notices, *ignored],
            "unsupported": answer.unsupported,
            "seems_silent": answer.seems_silent,
            "marks": list(map(asdict, answer.marks)),
            "consulted": answer.consulted and asdict(answer.consulted),
        }


def _reason(answer: Answer) -> str:
    return "stop" if answer.ending is Ending.FINISHED else "length"


def _usage(answer: Answer) -> Json:
    prompt = answer.reused_tokens + answer.new_tokens
    return {
        "prompt_tokens": prompt,
        "completion_tokens": answer.reply_tokens,
        "total_tokens": prompt + answer.reply_tokens,
        "prompt_tokens_details": {"cached_tokens": answer.reused_tokens},
    }
