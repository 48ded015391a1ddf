"""File work that needs no MLX, kept off both the GUI thread and the worker, where it would wait for a chunk."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal
from shiboken6 import isValid

from preheat.errors import PreheatError

T = TypeVar("T")


class Chores(QObject):
    """One at a time, in order."""

    _done = Signal(object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.is_closed = False
        self._pool = ThreadPoolExecutor(1)
        self._done.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def run(
        self,
        work: Callable[[], T],
        owner: QObject,
        then: Callable[[T], object],
        otherwise: Callable[[PreheatError], object] | None = None,
    ) -> None:
        """Call back on the GUI thread, if `owner` still exists. Without `otherwise`, a refusal is raised there."""
        if not self.is_closed:
            self._pool.submit(work).add_done_callback(lambda done: self._done.emit((done, owner, then, otherwise)))

    def shut_down(self) -> None:
        self.is_closed = True
        self._pool.shutdown(cancel_futures=True)

    def _deliver(
        self, delivery: tuple[Future[Any], QObject, Callable[..., object], Callable[..., object] | None]
    ) -> None:
        done, owner, then, otherwise = delivery
        if self.is_closed or not isValid(owner):
            return
        if otherwise and isinstance(error := done.exception(), PreheatError):
            otherwise(error)
        else:
            then(done.result())
