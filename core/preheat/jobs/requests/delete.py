"""Deletes a cache once no job of this process is writing it, and gives back its memory."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from preheat.jobs.request import EngineRequest
from preheat.steps import Steps, call_aside
from preheat.store.listing import Cache

if TYPE_CHECKING:
    from preheat.jobs.bench.bench import Bench


@dataclass(frozen=True)
class Delete(EngineRequest[Cache]):
    """It goes to the Trash, or with `erase` is gone for good, with its chats."""

    cache: str
    erase: bool = False

    def run(self, bench: "Bench") -> Steps[Cache]:
        from preheat.jobs.bench.turns import Thing

        id = (yield from call_aside(lambda: bench.store.find(self.cache))).id
        with (yield from bench.turns.take(Thing.FILE, id)), (yield from bench.turns.take(Thing.STATE, id)):
            cache = yield from call_aside(lambda: bench.store.find(id))
            yield from call_aside(lambda: bench.store.delete(cache, erase=self.erase))
            bench.memory.take(id)
        return cache
