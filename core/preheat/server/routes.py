"""The routes of the OpenAI-compatible API."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from preheat import phrases
from preheat.answers.answered import Answered
from preheat.answers.ask_public import AskPublic
from preheat.conversation import Role
from preheat.errors import PreheatError
from preheat.jobs.scheduler import Scheduler
from preheat.manage.inspection import ListPublic
from preheat.server.access import AccessLogEntry
from preheat.server.async_job import AsyncJob
from preheat.server.auth import AuthMiddleware, response_for
from preheat.server.chat_request import MAX_BODY_BYTES, ChatRequest, parse
from preheat.server.exchange import Exchange
from preheat.server.refusals import RefusalError, refusal_for
from preheat.sources.document import digest
from preheat.store.public import PublicTarget

MAX_REQUESTS = 64
_REMEMBERED_REPLIES = 256
_ROUTES = "GET /v1/models and POST /v1/chat/completions"


@dataclass(frozen=True)
class _Raw:
    """Wraps an ASGI function. Starlette passes a plain function a Request, and any other callable the connection."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self.app(scope, receive, send)


class Routes:
    """Use it only on the event loop's thread."""

    def __init__(
        self, scheduler: Scheduler, origins: tuple[str, ...], on_access: Callable[[AccessLogEntry], object]
    ) -> None:
        self._scheduler, self._origins, self._on_access = scheduler, origins, on_access
        self._jobs: set[AsyncJob[Answered]] = set()
        # Each part's own reply, for recent replies about a collection. The client sends back only the combined reply.
        self._parts: dict[str, tuple[tuple[str, str], ...]] = {}
        routes = [
            Route("/v1/models", self._models),
            Route("/v1/models/{model:path}", self._model),
            Route("/v1/chat/completions", _Raw(self._complete), methods=["POST"]),
        ]
        handlers = dict.fromkeys([404, 405, RefusalError, PreheatError], self._refuse)
        inner = Starlette(routes=routes, exception_handlers=handlers)
        self.app = AuthMiddleware(inner, scheduler.store.home, self._allowed_origins, self._log_refusal)

    def stop_all(self) -> None:
        for job in self._jobs:
            job.abandon()

    async def _models(self, request: Request) -> Response:
        entries = await AsyncJob(self._scheduler, ListPublic()).result()
        self._log_access(request.scope, "The list of models", phrases.count(len(entries), "model"))
        return JSONResponse({"object": "list", "data": list(map(_as_model, entries))})

    async def _model(self, request: Request) -> Response:
        wanted = request.path_params["model"]
        entries = await AsyncJob(self._scheduler, ListPublic()).result()
        if entry := next((entry for entry in entries if wanted in (entry.handle, entry.target.id)), None):
            return JSONResponse(_as_model(entry))
        cause = f"There is no cache or collection “{phrases.one_line(wanted, 80)}”. List the models to see their ids."
        raise RefusalError(404, cause, "model_not_found", "model")

    async def _complete(self, scope: Scope, receive: Receive, send: Send) -> None:
        with suppress(ClientDisconnect):
            body = await _body_of(Request(scope, receive))
            chat_request = parse(body) if len(body) < 100_000 else await asyncio.to_thread(parse, body)
            if len(self._jobs) >= MAX_REQUESTS:
                cause = f"Preheat already has {MAX_REQUESTS} requests, which is its limit. Try again in a moment."
                raise RefusalError(429, cause, "rate_limit_exceeded")
            with AsyncJob(self._scheduler, self._request_for(chat_request)) as job:
                self._jobs.add(job)
                try:
                    await self._answer(scope, chat_request, Exchange(chat_request, job, receive, send))
                finally:
                    self._jobs.remove(job)

    async def _answer(self, scope: Scope, chat_request: ChatRequest, exchange: Exchange) -> None:
        started = time.monotonic()
        try:
            answered = await exchange.run()
        except RefusalError as refusal:
            if exchange.has_hung_up:
                self._log_access(scope, exchange.name, "Stopped by the client")
            elif exchange.has_begun:
                self._log_refusal(scope, refusal)
            else:
                raise
            return
        answer = answered.answer
        if answered.parts:
            self._parts[_key(chat_request, len(chat_request.messages), answer.reply)] = answered.parts
            self._parts = dict(list(self._parts.items())[-_REMEMBERED_REPLIES:])
        figures = f"Read {phrases.count(answer.new_tokens, 'new token')}, wrote {answer.reply_tokens:,}"
        self._log_access(scope, exchange.name, f"{figures}, in {time.monotonic() - started:.1f} s")

    def _request_for(self, chat_request: ChatRequest) -> AskPublic:
        messages = tuple(
            replace(message, parts=self._parts.get(_key(chat_request, position, message.text)))
            if message.role is Role.ASSISTANT and self._parts
            else message
            for position, message in enumerate(chat_request.messages)
        )
        return AskPublic(
            chat_request.model,
            messages,
            chat_request.sampling,
            chat_request.constraint,
            chat_request.together,
            chat_request.approach,
            chat_request.asks_all,
        )

    async def _refuse(self, request: Request, error: Exception) -> Response:
        if isinstance(error, RefusalError | PreheatError):
            refusal = refusal_for(error) if isinstance(error, PreheatError) else error
        else:
            cause = f"There is no such route. Preheat has {_ROUTES}, so a client's base URL ends in /v1."
            refusal = RefusalError(getattr(error, "status_code", 404), cause, "unknown_url")
        self._log_refusal(request.scope, refusal)
        return response_for(refusal)

    def _allowed_origins(self) -> tuple[str, ...]:
        try:
            return (*self._origins, *self._scheduler.store.home.settings().allowed_origins)
        except PreheatError:  # An admitted request will report what is wrong with the settings.
            return self._origins

    def _log_refusal(self, scope: Scope, refusal: RefusalError) -> None:
        """Log the refusal without its message, which may quote the request."""
        header = {"foreign_host": "host", "foreign_origin": "origin"}.get(refusal.code, "")
        subject = phrases.one_line(Headers(scope=scope).get(header, ""), 80)
        outcome = f"Refused with {refusal.status}: {refusal.code.replace('_', ' ')}"
        self._log_access(scope, subject, outcome, is_refused=True)

    def _log_access(self, scope: Scope, subject: str, outcome: str, *, is_refused: bool = False) -> None:
        client = Headers(scope=scope).get("user-agent", "").partition("/")[0]
        self._on_access(AccessLogEntry(time.time(), phrases.one_line(client, 24), subject, outcome, is_refused))


async def _body_of(request: Request) -> bytes:
    cause = f"The request is larger than the limit of {MAX_BODY_BYTES:,} bytes. Add long text to the cache as a source."
    body, too_large = bytearray(), RefusalError(413, cause, "request_too_large")
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    async for more in request.stream():
        body += more
        if len(body) > MAX_BODY_BYTES:
            raise too_large
    return bytes(body)


def _key(chat_request: ChatRequest, position: int, reply: str) -> str:
    question = chat_request.messages[position - 1].text if position else ""
    return digest(phrases.well_formed(f"{chat_request.model}\0{question}\0{reply.strip()}"))


def _as_model(entry: PublicTarget) -> dict[str, object]:
    target = entry.target
    standard = {"id": entry.handle, "object": "model", "created": int(target.created), "owned_by": "preheat"}
    return standard | {"name": target.name, "preheat_id": target.id, "kind": entry.target.kind, "state": entry.state}
