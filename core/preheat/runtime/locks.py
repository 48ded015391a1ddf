"""Locks between the jobs of one process. The store's file locks keep out the jobs of other processes."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from enum import Enum

from preheat.steps import Steps, Wait


class Resource(Enum):
    """A job that needs several takes them in this order, so that no two wait for each other."""

    FOLLOWING = "the automatic updates"
    TABLE = "this table"
    COLLECTION = "this collection"
    FILE = "this cache"
    NAMES = "the list of names"
    READING = "the model, to read"
    STATE = "this cache's state"
    CALIBRATION = "the model, to test it"
    LOADING = "the memory"


_HELD_FOR_LONG = (Resource.FOLLOWING, Resource.TABLE, Resource.COLLECTION, Resource.FILE, Resource.READING)


class JobLocks:
    """Any thread may use it. Jobs get a lock in the order in which they asked for it.

    `on_long_wait` is called when a job has to wait for a lock that may be held for a whole build.
    """

    def __init__(self, on_release: Callable[[], object], on_long_wait: Callable[[], object]) -> None:
        self._on_release, self._on_long_wait = on_release, on_long_wait
        # The first ticket for a lock is its holder's. Each change and each copy of a dict is atomic.
        self._tickets: dict[object, tuple[Resource, str]] = {}

    def take(self, resource: Resource, id: str = "") -> Steps[AbstractContextManager[object]]:
        """Use as `with (yield from locks.take(...)):`."""
        with ExitStack() as held:
            self._tickets[ticket := object()] = (resource, id)
            held.callback(self._release, ticket)
            if self._queue(resource, id)[0] is not ticket:
                if resource in _HELD_FOR_LONG:
                    self._on_long_wait()
                yield Wait(resource.value, lambda: self._queue(resource, id)[:1] == [ticket])
            return held.pop_all()

    def is_taken(self, resource: Resource, id: str = "") -> bool:
        return bool(self._queue(resource, id))

    def is_wanted(self, resource: Resource, id: str = "") -> bool:
        """Whether a job is waiting for the holder."""
        return len(self._queue(resource, id)) > 1

    def _queue(self, resource: Resource, id: str) -> list[object]:
        return [ticket for ticket, lock in self._tickets.copy().items() if lock == (resource, id)]

    def _release(self, ticket: object) -> None:
        del self._tickets[ticket]
        self._on_release()
