"""The one thread that does all MLX work. Only frozen values cross its signals."""

import gc
import logging
import threading
import traceback
from collections.abc import Generator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QThread, Signal

from preheat.errors import PreheatError
from preheat.events import Event
from preheat.jobs import requests as r
from preheat.jobs.results import Failed, Outcome
from preheat.store.settings import Home

if TYPE_CHECKING:
    from preheat.jobs.runner import Runner

# macOS gives a thread 512 KB, which native code overflows.
_STACK_BYTES = 16 << 20
_log = logging.getLogger(__name__)


@dataclass(eq=False)
class Ticket:
    request: r.Request
    cancel: threading.Event = field(default_factory=threading.Event)

    @property
    def rank(self) -> int:
        """At each yield, the waiting ticket with the lowest rank goes next; equal ranks go in order."""
        if isinstance(self.request, r.Ask | r.Prepare):
            return 1
        if isinstance(self.request, r.Building | r.MoveLibrary):
            return 4
        return 3 if isinstance(self.request, r.Import | r.Export | r.Verify | r.Locate) else 2


class Worker(QThread):
    reported = Signal(object, object)
    ended = Signal(object, object)
    crashed = Signal(str)

    def __init__(self, home: Home, parent: QObject) -> None:
        super().__init__(parent)
        self.setStackSize(_STACK_BYTES)
        self.idle_seconds: float | None = None
        self._home = home
        self._tickets: list[Ticket] = []
        self._changed = threading.Condition()
        self._closing = False

    def submit(self, ticket: Ticket) -> None:
        with self._changed:
            self._tickets.append(ticket)
            self._changed.notify()
        if not self.isRunning() and not self._closing:
            self.start()

    def set_idle_minutes(self, minutes: float) -> None:
        with self._changed:
            self.idle_seconds = minutes * 60 or None
            self._changed.notify()

    def shut_down(self) -> None:
        """Stop every job, let it save, and wait for the thread to end."""
        with self._changed:
            self._closing = True
            for ticket in self._tickets:
                ticket.cancel.set()
            self._changed.notify()
        self.wait()

    def run(self) -> None:
        runner: Runner | None = None
        running: dict[Ticket, Generator[Event, None, Outcome]] = {}
        while ticket := self._next(may_idle=bool(runner and runner.bench.loaded_models())):
            try:
                runner = runner or self._make_runner()
                if ticket not in running:
                    running[ticket] = runner.run(ticket.request, ticket.cancel)
                self.reported.emit(ticket, next(running[ticket]))
                continue
            except StopIteration as end:
                outcome: Outcome = end.value
            except Exception:
                _log.exception("%s failed", type(ticket.request).__name__)
                self.crashed.emit(traceback.format_exc())
                outcome = Failed(PreheatError("Preheat hit a bug.", "The log has the details."))
            running.pop(ticket, None)
            with self._changed:
                self._tickets.remove(ticket)
            self.ended.emit(ticket, outcome)
        if runner:
            runner.close()

    def _make_runner(self) -> "Runner":
        # A full collection would walk transformers' objects with the interpreter locked, and stall the window.
        gc.disable()
        try:
            from preheat.jobs.runner import Runner
        finally:
            gc.freeze()
            gc.enable()
        return Runner(self._home)

    def _next(self, *, may_idle: bool) -> Ticket | None:
        with self._changed:
            while not self._tickets and not self._closing:
                if not self._changed.wait(self.idle_seconds if may_idle else None):
                    self._tickets.append(Ticket(r.Unload()))
            return min(self._tickets, key=lambda t: 0 if t.cancel.is_set() else t.rank, default=None)
