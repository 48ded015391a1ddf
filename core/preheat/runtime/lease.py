"""Gives one job at a time a cache's state, loading it and its model if need be."""

import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass

from preheat.engine import decode, persist
from preheat.engine.state import HEADROOM
from preheat.runtime.locks import Resource
from preheat.runtime.memory import LoadedCache
from preheat.runtime.model_handle import ModelHandle
from preheat.runtime.prompt import fresh_record
from preheat.runtime.runtime import Runtime
from preheat.runtime.submission import FRESH
from preheat.steps import Steps, in_background
from preheat.store.cachefile import CacheFile
from preheat.store.index import stamp
from preheat.store.layers import byte_count
from preheat.store.listing import Cache
from preheat.store.record import Record

# For what the questions of a batch have in common, or for one question that is only scored.
_ROOM_FOR_AN_OPENING = 48


@dataclass(frozen=True)
class Lease:
    """`cache` is as it was when the lease began. `model_seconds` went into loading the model."""

    cache: Cache
    loaded: LoadedCache
    model_seconds: float


def lease(runtime: Runtime, id: str, *, for_chat: bool = True) -> Steps[AbstractContextManager[Lease]]:
    """Use as `with (yield from lease(runtime, id)) as leased:`, on the model thread. Nothing is unloaded meanwhile.

    Only a cache that is loaded `for_chat` gets spare rows at once.
    """
    with ExitStack() as held:
        held.enter_context((yield from runtime.locks.take(Resource.STATE, id)))
        if id.startswith(FRESH):
            leased = yield from _fresh(runtime, id, held)
        else:
            leased = (yield from _still_loaded(runtime, id, held)) or (
                yield from _load(runtime, id, held, HEADROOM if for_chat else _ROOM_FOR_AN_OPENING)
            )
        return _kept_after_use(runtime, leased, held.pop_all())


def hold_model(runtime: Runtime, handle: ModelHandle, extra_bytes: int = 0) -> Steps[AbstractContextManager[object]]:
    """Use as `with (yield from hold_model(runtime, handle)):`, for work that needs the model and no cache."""
    with ExitStack() as held, (yield from runtime.locks.take(Resource.LOADING)):
        hold = held.enter_context(runtime.memory.holding(handle))
        if extra_bytes or not handle.is_loaded:
            yield from runtime.memory.make_room(hold, extra_bytes)
            yield from handle.load()
        return held.pop_all()


@contextmanager
def _kept_after_use(runtime: Runtime, leased: Lease, held: ExitStack) -> Iterator[Lease]:
    with held:
        try:
            yield leased
        finally:
            if not leased.loaded.state.broken:
                leased.loaded.state.evaluate()
            runtime.memory.keep(leased.loaded)


def _fresh(runtime: Runtime, id: str, held: ExitStack) -> Steps[Lease]:
    """It is kept like a cache, so that a follow-up does not read its chat again."""

    def look() -> tuple[Cache, Record]:
        cache = (library := runtime.store.library()).find(id.removeprefix(FRESH))
        return cache, library.record(cache)

    cache, like = yield from in_background(look)
    handle = yield from runtime.models.of(like)
    yield from handle.open_tokenizer()
    record = yield from in_background(lambda: fresh_record(handle, like))
    if (kept := runtime.memory.take(id)) and kept.handle is handle and kept.record == record:
        held.enter_context(runtime.memory.holding(handle))
        return Lease(cache, kept, 0.0)
    del kept
    size = handle.model.info.cache_bytes(record.recipe, record.offset + HEADROOM)
    held.enter_context((yield from hold_model(runtime, handle, size)))
    loaded = LoadedCache(record, "", handle, handle.model.fresh_state(record.recipe))
    yield from decode.read_shared(loaded.state, record.tokens, loaded.chunk_limit)
    loaded.state.mark(pinned=True)
    return Lease(cache, loaded, 0.0)


def _still_loaded(runtime: Runtime, id: str, held: ExitStack) -> Steps[Lease | None]:
    loaded = runtime.memory.idle(id)
    if loaded is None:
        return None
    # It may be unloaded during the file work, and must then be free to go.
    record, loaded_stamp = loaded.record, loaded.stamp
    del loaded

    def look() -> tuple[Cache, Record | None]:
        cache = (library := runtime.store.library()).find(id)
        return cache, library.edits.applied(cache, record) if stamp(os.stat(cache.path)) == loaded_stamp else None

    cache, current = yield from in_background(look)
    handle = current and (yield from runtime.models.of(current))
    loaded = runtime.memory.take(id)
    if loaded is None or loaded.handle is not handle or loaded.stamp != loaded_stamp:
        return None
    held.enter_context(runtime.memory.holding(loaded.handle))
    return Lease(cache, loaded, 0.0)


def _load(runtime: Runtime, id: str, held: ExitStack, room: int) -> Steps[Lease]:
    with ExitStack() as opened:

        def look() -> tuple[Cache, str, CacheFile, Record, int]:
            cache = (library := runtime.store.library()).find(id)
            # Taken before the file is opened: if it is replaced in between, the next question loads it again.
            file_stamp = stamp(os.stat(cache.path))
            file = opened.enter_context(library.reading(cache))
            return cache, file_stamp, file, library.edits.applied(cache, file.record), byte_count(file.layers)

        cache, file_stamp, file, record, size = yield from in_background(look)
        started = time.perf_counter()
        handle = yield from runtime.models.of(record)
        yield from handle.open_tokenizer()
        handle.model.info.check_fit(file.layers)
        with (yield from runtime.locks.take(Resource.LOADING)):
            hold = held.enter_context(runtime.memory.holding(handle))
            yield from runtime.memory.make_room(hold, size + handle.model.info.cache_bytes(record.recipe, HEADROOM))
            yield from handle.load()
            model_seconds = time.perf_counter() - started
            state = yield from persist.load_state(file, handle.model, capacity=record.offset + room)
            hold.promised = 0
    state.mark(pinned=True)
    return Lease(cache, LoadedCache(record, file_stamp, handle, state), model_seconds)
