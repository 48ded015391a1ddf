"""One question from an agent, answered by the running server or else in this process."""

import json
from dataclasses import dataclass, field

import httpx2
import msgspec

from preheat import phrases
from preheat.answers.ask_public import AskPublic
from preheat.attribution import Consulted, Mark
from preheat.conversation import Approach, Ending, Message, Role, Sampling
from preheat.errors import PreheatError, reason
from preheat.events import Progress, ReplyText, Stage
from preheat.jobs.request import Finished
from preheat.jobs.scheduler import Scheduler
from preheat.manage.models import Unload
from preheat.server import access
from preheat.server.async_job import AsyncJob
from preheat.server.notes import without_note
from preheat.sources.passages.find import Passage

_CUT_OFF = "The reply was cut off at its greatest length."
# The server sends something at least every few seconds.
_SILENCE_SECONDS = 120


@dataclass(frozen=True)
class Arguments:
    cache: str
    question: str
    together: tuple[str, ...] = ()
    approach: Approach | None = None
    asks_all: bool = False


@dataclass
class Inquiry:
    """`reply` grows as it is generated. `status` is for progress reports."""

    arguments: Arguments
    status: str = "Waiting for the model"
    reply: str = ""
    passages: list[Passage] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)
    seems_silent: bool = False
    marks: list[Mark] = field(default_factory=list)
    consulted: Consulted | None = None

    async def run(self, scheduler: Scheduler) -> None:
        home = scheduler.store.home
        if ports := access.ports_in_use(home):
            if scheduler.runtime.has_engine:
                scheduler.submit(Unload())
            await self._through_server(access.url_of(ports[0]), access.stored_key(home))
        else:
            await self._here(scheduler)

    async def _here(self, scheduler: Scheduler) -> None:
        arguments, messages = self.arguments, (Message(Role.USER, self.arguments.question),)
        request = AskPublic(
            arguments.cache, messages, Sampling(), None, arguments.together, arguments.approach, arguments.asks_all
        )
        with AsyncJob(scheduler, request) as job:
            while not isinstance(update := await job.next(), Finished):
                if isinstance(update, ReplyText) and update.text:
                    self._add(update)
                elif isinstance(update, Stage | Progress):
                    self.status = update.label if isinstance(update, Stage) else "Reading the question"
        answer = update.result.answer
        self.passages, self.unsupported = list(answer.passages), list(answer.unsupported)
        self.seems_silent, self.marks, self.consulted = answer.seems_silent, list(answer.marks), answer.consulted
        self.notices = [*answer.notices, *([] if answer.ending is Ending.FINISHED else [_CUT_OFF])]

    async def _through_server(self, url: str, key: str) -> None:
        arguments, messages = self.arguments, [{"role": "user", "content": self.arguments.question}]
        scope = {"together_with": arguments.together, "approach": arguments.approach, "ask_all": arguments.asks_all}
        body = {"model": arguments.cache, "messages": messages, "stream": True, **scope}
        headers = {"authorization": f"Bearer {key}", "user-agent": "MCP"}
        try:
            # The user's proxy must not see the key or the question.
            async with (
                httpx2.AsyncClient(trust_env=False, timeout=_SILENCE_SECONDS, headers=headers) as client,
                client.stream("POST", f"{url}/chat/completions", content=json.dumps(body)) as response,
            ):
                async for line in response.aiter_lines():
                    if line and line != "data: [DONE]":
                        self._take(line.removeprefix("data: "))
        except httpx2.HTTPError as error:
            raise PreheatError(f"Preheat's server did not answer: {reason(error)}.", "Ask again.") from error

    def _take(self, line: str) -> None:
        chunk = json.loads(line)
        if "error" in chunk:
            raise PreheatError(chunk["error"]["message"])
        choice = chunk["choices"][0]
        for name, text in choice["delta"].items():
            if text and name != "role":
                self._add(ReplyText(text, is_reasoning=name != "content"))
        if choice["finish_reason"]:
            self.reply = without_note(self.reply)
            self.passages = msgspec.convert(chunk["passages"], list[Passage])
            self.unsupported, self.seems_silent = chunk["unsupported"], chunk["seems_silent"]
            self.marks = msgspec.convert(chunk["marks"], list[Mark])
            self.consulted = msgspec.convert(chunk["consulted"], Consulted | None)
            self.notices = [*chunk["notices"], *([] if choice["finish_reason"] == "stop" else [_CUT_OFF])]

    def _add(self, piece: ReplyText) -> None:
        self.reply += "" if piece.is_reasoning else piece.text
        self.status = "Thinking" if piece.is_reasoning else f"Replying, {phrases.count(len(self.reply), 'character')}"
