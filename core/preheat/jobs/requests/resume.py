"""Reads the rest of a partial cache, or of a stopped update or rebuild."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from preheat.jobs.requests.building import Building
from preheat.steps import Steps, call_aside
from preheat.store.library import Library
from preheat.store.listing import Cache, State

if TYPE_CHECKING:
    from preheat.jobs.bench.bench import Bench


@dataclass(frozen=True)
class Resume(Building):
    cache: str

    def run(self, bench: "Bench") -> Steps[Cache | None]:
        from preheat.jobs.bench.writing import changing

        return changing(bench, self.cache, partial(resume, bench))


def resume(bench: "Bench", library: Library, cache: Cache) -> Steps[Cache | None]:
    """An unfinished update or rebuild comes before the cache's own rest."""
    from preheat.jobs.bench.build import build
    from preheat.jobs.bench.donors import Reuse

    if draft := (yield from call_aside(lambda: library.draft(cache))):
        kit = yield from bench.kits.of(draft)
        reuse = Reuse(own=(library.places.draft(cache.id),), relatives=True)
        return (yield from build(bench, kit, draft, reuse, replaces=True))
    if cache.state is State.COMPLETE:
        return replace(cache, reused_tokens=cache.offset, update_paused=False)
    record = yield from call_aside(lambda: library.record(cache))
    kit = yield from bench.kits.of(record)
    with library.noting_damage(cache):
        return (yield from build(bench, kit, record, Reuse(essential=Path(cache.path)), replaces=False))
