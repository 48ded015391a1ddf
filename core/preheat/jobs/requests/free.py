"""Gives back disk space: that of a cache's reading, or of a downloaded model."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from preheat.events import Stage
from preheat.jobs.request import EngineRequest
from preheat.models import downloaded
from preheat.steps import Steps, call_aside
from preheat.store.library import Library
from preheat.store.listing import Cache, Collection

if TYPE_CHECKING:
    from preheat.jobs.bench.bench import Bench


@dataclass(frozen=True)
class Free(EngineRequest[Cache | Collection]):
    """Each cache waits until no job of this process is using it. Its memory is given back too."""

    cache: str

    def run(self, bench: "Bench") -> Steps[Cache | Collection]:
        from preheat.jobs.bench.turns import Thing

        target = yield from call_aside(lambda: bench.store.target(self.cache))
        caches = Library.freeable(target)
        for number, cache in enumerate(caches):
            yield Stage(f"Freeing {cache.name}", number, len(caches))
            with (
                (yield from bench.turns.take(Thing.FILE, cache.id)),
                (yield from bench.turns.take(Thing.STATE, cache.id)),
            ):
                yield from bench.store.use_aside(partial(Library.free, cache=cache))
                bench.memory.take(cache.id)
        return (yield from call_aside(lambda: bench.store.target(target.id)))


@dataclass(frozen=True)
class RemoveModel(EngineRequest[None]):
    model: str

    def run(self, bench: "Bench") -> Steps[None]:
        bench.memory.unload()
        yield from call_aside(lambda: downloaded.remove(self.model))
