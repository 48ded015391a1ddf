"""The three MCP tools, served over standard input and output."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from preheat import phrases
from preheat.attribution import Consulted, Mark
from preheat.conversation import Approach
from preheat.errors import PreheatError
from preheat.jobs.scheduler import Scheduler
from preheat.manage.inspection import FindPublic, ListPublic
from preheat.manage.search import Search
from preheat.server.async_job import AsyncJob
from preheat.server.mcp.inquiry import Arguments, Inquiry
from preheat.sources.passages.find import Passage
from preheat.store.search.hits import Hit
from preheat.version import __version__

MAX_INQUIRIES = 16
# How long an unfinished reply keeps generating, and is kept, for an agent that may call again.
_KEPT_SECONDS = 120
_REPORT_SECONDS = 1.0
_NOT_READY = "The reply is not finished. Call ask again with the same arguments to get it."
_INSTRUCTIONS = (
    "Preheat holds documents that a local model has already read. Ask one instead of reading it yourself. "
    "That model is small and can be wrong, so rely on the passages, which are the document's own words. "
    "Pass any notices on to the user."
)


@dataclass(frozen=True)
class Listed:
    id: str
    name: str
    kind: str
    state: str
    tokens: int


@dataclass(frozen=True)
class Listing:
    caches: list[Listed]


@dataclass(frozen=True)
class AskResult:
    reply: str
    passages: list[Passage]
    notices: list[str]
    unsupported: list[str]
    seems_silent: bool
    is_finished: bool
    marks: list[Mark]
    consulted: Consulted | None


@dataclass(frozen=True)
class SearchToolResult:
    hits: list[Hit]
    notices: list[str]


@dataclass(frozen=True)
class _Running:
    inquiry: Inquiry
    task: asyncio.Task[None]


class Tools:
    """A call returns within `patience` seconds, since some apps wait for no more than a minute."""

    def __init__(self, scheduler: Scheduler, patience: float) -> None:
        self._scheduler, self._patience = scheduler, patience
        self._tasks: set[asyncio.Task[None]] = set()
        self._kept: dict[Arguments, tuple[_Running, asyncio.TimerHandle]] = {}
        self.server = MCPServer("preheat", instructions=_INSTRUCTIONS, version=__version__, log_level="WARNING")
        hints = ToolAnnotations(read_only_hint=True, open_world_hint=False)
        for tool in (self.list_caches, self.ask, self.search):
            self.server.tool(annotations=hints)(tool)

    async def list_caches(self) -> Listing:
        """List the documents and collections that can be asked. Only those in the state complete are fully read."""
        with _as_tool_error():
            entries = await AsyncJob(self._scheduler, ListPublic()).result()
        return Listing([Listed(e.target.id, e.target.name, e.target.kind, e.state, e.target.offset) for e in entries])

    async def ask(
        self,
        cache: str,
        question: str,
        context: Context,
        together_with: tuple[str, ...] = (),
        approach: Approach | None = None,
        ask_all: bool = False,
    ) -> AskResult:
        """Ask a document or a collection, by its name or id. The reply comes with passages and their places.

        Questions share no history, so make each one self-contained.
        `unsupported` lists the figures and dates of the reply that the document does not have.
        With `seems_silent`, the document does not seem to answer the question, so the reply may be made up.

        A collection, and any others in `together_with`, give one answer. `marks` tie its claims to numbered passages,
        and `consulted` says which documents were asked. The `approach` is look-up, overview, or each for one reply
        from each document; if it is left out, the question decides. With `ask_all`, none is left out for time.
        """
        first, *others = map(phrases.well_formed, (cache, *together_with))
        arguments = Arguments(first, question, tuple(others), approach, ask_all)
        running, deadline = self._resume_or_start(arguments), time.monotonic() + self._patience
        inquiry, task = running.inquiry, running.task
        try:
            for step in count(1):
                await context.report_progress(step, None, inquiry.status)
                await asyncio.wait([task], timeout=max(0, min(_REPORT_SECONDS, deadline - time.monotonic())))
                if task.done() or time.monotonic() >= deadline:
                    break
        except BaseException:
            task.cancel()
            raise
        if not task.done():
            self._keep(running)
            return AskResult("", [], [_NOT_READY], [], seems_silent=False, is_finished=False, marks=[], consulted=None)
        with _as_tool_error():
            task.result()
            # The cache may have been marked as private while the reply was generated.
            await AsyncJob(self._scheduler, FindPublic((first, *others))).result()
        return AskResult(
            inquiry.reply,
            inquiry.passages,
            inquiry.notices,
            inquiry.unsupported,
            inquiry.seems_silent,
            is_finished=True,
            marks=inquiry.marks,
            consulted=inquiry.consulted,
        )

    async def search(self, words: str) -> SearchToolResult:
        """Find the places that have all these words. It needs no model, and is quick."""
        with _as_tool_error(), AsyncJob(self._scheduler, Search(words, False, self._patience)) as job:
            found = await job.result()
        return SearchToolResult(list(found.hits), list(found.notices))

    def _resume_or_start(self, arguments: Arguments) -> _Running:
        if kept := self._kept.pop(arguments, None):
            kept[1].cancel()
            return kept[0]
        if len(self._tasks) >= MAX_INQUIRIES:
            raise ToolError(f"{MAX_INQUIRIES} questions are under way, which is the limit. Wait for their replies.")
        inquiry = Inquiry(arguments)
        self._tasks.add(task := asyncio.create_task(inquiry.run(self._scheduler)))
        task.add_done_callback(self._tasks.discard)
        return _Running(inquiry, task)

    def _keep(self, running: _Running) -> None:
        key = running.inquiry.arguments

        def drop() -> None:
            running.task.cancel()
            if key in self._kept and self._kept[key][0] is running:  # The same question may have been asked twice.
                del self._kept[key]

        self._kept[key] = (running, asyncio.get_running_loop().call_later(_KEPT_SECONDS, drop))


@contextmanager
def _as_tool_error() -> Iterator[None]:
    try:
        yield
    except PreheatError as error:
        raise ToolError(str(error)) from None
