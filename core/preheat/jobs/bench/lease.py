"""Gives one job at a time a cache's state, loading it and its model if need be."""

import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass

from preheat.engine import persist
from preheat.engine.state import HEADROOM
from preheat.jobs.bench.bench import Bench
from preheat.jobs.bench.memory import LiveCache
from preheat.jobs.bench.turns import Thing
from preheat.steps import Steps
from preheat.store.cachefile import CacheFile
from preheat.store.index import stamp
from preheat.store.layers import byte_count
from preheat.store.library import Library
from preheat.store.listing import Cache
from preheat.store.record import Record

# For what the questions of a batch have in common.
_ROOM_FOR_AN_OPENING = 48


@dataclass(frozen=True)
class Lease:
    """`cache` is as it was when the lease began. `model_seconds` went into loading the model."""

    cache: Cache
    live: LiveCache
    model_seconds: float


def lease(bench: Bench, id: str, *, for_chat: bool = True) -> Steps[AbstractContextManager[Lease]]:
    """Use as `with (yield from lease(bench, id)) as leased:`. Until then nothing is unloaded or changed under it.

    Only a cache that is loaded `for_chat` gets spare rows at once.
    """
    with ExitStack() as held:
        turn = yield from bench.turns.take(Thing.STATE, id)
        held.enter_context(turn)
        leased = (yield from _still_loaded(bench, id, held)) or (
            yield from _load(bench, id, held, HEADROOM if for_chat else _ROOM_FOR_AN_OPENING)
        )
        return _lasting(bench, leased, held.pop_all())


@contextmanager
def _lasting(bench: Bench, leased: Lease, held: ExitStack) -> Iterator[Lease]:
    with held:
        try:
            yield leased
        finally:
            if not leased.live.state.broken:
                leased.live.state.settle()
            bench.memory.keep(leased.live)


def _still_loaded(bench: Bench, id: str, held: ExitStack) -> Steps[Lease | None]:
    live = bench.memory.idle(id)
    if live is None:
        return None
    # It may be unloaded during the errands, and must then be free to go.
    record, loaded_stamp = live.record, live.stamp
    del live

    def look(library: Library) -> tuple[Cache, Record | None]:
        cache = library.find(id)
        return cache, library.edits.applied(cache, record) if stamp(os.stat(cache.path)) == loaded_stamp else None

    cache, current = yield from bench.store.use_aside(look)
    kit = current and (yield from bench.kits.of(current))
    live = bench.memory.take(id)
    if live is None or live.kit is not kit or live.stamp != loaded_stamp:
        return None
    held.enter_context(bench.memory.holding(live.kit))
    return Lease(cache, live, 0.0)


def _load(bench: Bench, id: str, held: ExitStack, room: int) -> Steps[Lease]:
    with ExitStack() as opened:

        def look(library: Library) -> tuple[Cache, str, CacheFile, Record, int]:
            cache = library.find(id)
            # Taken before the file is opened: if it is replaced in between, the next question loads it again.
            file_stamp = stamp(os.stat(cache.path))
            file = opened.enter_context(library.reading(cache))
            return cache, file_stamp, file, library.edits.applied(cache, file.record), byte_count(file.layers)

        cache, file_stamp, file, record, size = yield from bench.store.use_aside(look)
        started = time.perf_counter()
        kit = yield from bench.kits.of(record)
        yield from kit.open_tokenizer()
        kit.model.anatomy.check_fit(file.layers)
        with (yield from bench.turns.take(Thing.LOADING)):
            hold = held.enter_context(bench.memory.holding(kit))
            yield from bench.memory.make_room(hold, size + kit.model.anatomy.cache_bytes(record.recipe, HEADROOM))
            yield from kit.load()
            model_seconds = time.perf_counter() - started
            state = yield from persist.load_state(file, kit.model, capacity=record.offset + room)
            hold.promised = 0
    state.mark(pinned=True)
    return Lease(cache, LiveCache(record, file_stamp, kit, state), model_seconds)
