"""Decides which models and caches stay loaded, and which job must release its memory."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property

from preheat import phrases
from preheat.engine import backend
from preheat.engine.lookup import PairIndex
from preheat.engine.prefill import ChunkLimit
from preheat.engine.state import KVState
from preheat.engine.suffixes import SuffixCache
from preheat.errors import NoMemoryError, PreheatError
from preheat.runtime.evidence import EvidenceFinder
from preheat.runtime.model_handle import ModelHandle
from preheat.runtime.submission import FRESH
from preheat.steps import Steps, Wait
from preheat.store.record import Record

# Idle caches and models may fill this share of the memory. The rest is for replies and other apps.
_KEPT_SHARE = 0.75


@dataclass(eq=False)
class LoadedCache:
    """A cache in memory, with whatever chat came last on top of it. `stamp` is that of its file."""

    record: Record
    stamp: str
    handle: ModelHandle
    state: KVState
    finder: EvidenceFinder | None = None

    @property
    def chunk_limit(self) -> ChunkLimit:
        return ChunkLimit(self.handle.model.info, self.record.recipe)

    @cached_property
    def suffixes(self) -> SuffixCache:
        return SuffixCache(self.state, self.record.offset)

    @cached_property
    def index(self) -> PairIndex:
        return PairIndex(self.record.tokens[: self.record.offset])


@dataclass(eq=False)
class Hold:
    """A job's claim on a loaded model, and on `promised` bytes that it has yet to allocate."""

    handle: ModelHandle
    can_give_way: bool
    promised: int = 0
    must_give_way: bool = False


class Memory:
    """Only what no job holds is ever unloaded, the least recently used first.

    A job takes a loaded cache out while it uses it, so no other job can reach its state.
    """

    def __init__(self, *, keeps_several: bool) -> None:
        self._keeps_several = keeps_several
        self._idle: dict[str, LoadedCache] = {}
        self._models: list[ModelHandle] = []
        self._holds: list[Hold] = []

    def loaded_models(self) -> tuple[str, ...]:
        return tuple(handle.folder.model for handle in self._models)

    def is_idle(self, id: str) -> bool:
        """Whether the cache is loaded and not in use. Any thread may ask this."""
        return id in self._idle

    def idle(self, id: str) -> LoadedCache | None:
        return self._idle.get(id)

    def take(self, id: str) -> LoadedCache | None:
        return self._idle.pop(id, None)

    def forget(self, ids: Iterable[str]) -> None:
        for id in ids:
            self._idle.pop(id, None)
        # A fresh context may hold passages of any cache.
        self._idle = {id: loaded for id, loaded in self._idle.items() if not id.startswith(FRESH)}

    def keep(self, loaded: LoadedCache) -> None:
        """Call this while its model is still held."""
        self._idle.pop(loaded.record.id, None)
        if not self._keeps_several:
            self._idle.clear()
        if not loaded.state.broken:
            self._idle[loaded.record.id] = loaded

    @contextmanager
    def holding(self, handle: ModelHandle, *, can_give_way: bool = False) -> Iterator[Hold]:
        self._holds.append(hold := Hold(handle, can_give_way))
        self._models = [*(other for other in self._models if other is not handle), handle]
        try:
            yield hold
        finally:
            self._holds.remove(hold)
            # One that was stopped half-way through loading holds memory too.
            if not handle.is_loaded and not self._is_held(handle):
                self._drop(handle)

    def fits_beside_work(self, needed: int) -> bool:
        """Whether there is room without a running job giving way."""
        return not self._holds or self._fits(needed)

    def make_room(self, hold: Hold, extra_bytes: int) -> Steps[None]:
        """Make room for the held model and `extra_bytes` more. The caller holds the loading lock."""
        needed = extra_bytes + hold.handle.bytes_to_load()
        while not (self._keeps_several and self._fits_without_pressure(needed, _KEPT_SHARE)) and self._drop_oldest():
            pass
        while not self._fits(needed):
            if self._drop_oldest():
                continue
            others = [other for other in self._holds if other is not hold]
            if not others:
                raise not_enough_memory(backend.used_bytes() + needed)
            yield from self._until_one_ends(others)
            backend.give_back()
        hold.promised = extra_bytes

    def shed(self, needed: int) -> None:
        """Unload what is idle, until running work has `needed` bytes and the system reports no memory pressure."""
        while not self._fits_without_pressure(needed) and self._drop_oldest():
            pass

    def unload(self) -> None:
        """Unload all that no job holds."""
        while self._drop_oldest():
            pass
        backend.give_back()

    def _until_one_ends(self, others: list[Hold]) -> Steps[None]:
        for other in others:
            other.must_give_way = other.can_give_way
        try:
            yield Wait("the memory", lambda: not set(others) <= set(self._holds))
        finally:
            for other in others:
                other.must_give_way = False

    def _fits(self, needed: int, share: float = 1.0) -> bool:
        promised = sum(hold.promised for hold in self._holds)
        return backend.used_bytes() + promised + needed <= share * backend.capacity_bytes()

    def _fits_without_pressure(self, needed: int, share: float = 1.0) -> bool:
        return self._fits(needed, share) and not backend.is_under_pressure()

    def _is_held(self, handle: ModelHandle) -> bool:
        return any(hold.handle is handle for hold in self._holds)

    def _drop_oldest(self) -> bool:
        """A model with no cache on it goes first, and otherwise a cache."""
        in_use = [loaded.handle for loaded in self._idle.values()]
        if bare := next(
            (handle for handle in self._models if handle not in in_use and not self._is_held(handle)), None
        ):
            self._drop(bare)
        elif self._idle:
            del self._idle[next(iter(self._idle))]
            backend.trim_pool()
        else:
            return False
        return True

    def _drop(self, handle: ModelHandle) -> None:
        self._models.remove(handle)
        handle.unload()
        backend.give_back()


def not_enough_memory(needed: int, *, parts_would_fit: bool = False) -> PreheatError:
    opening = "Have it read in parts with collect. Or use" if parts_would_fit else "Use"
    return NoMemoryError(
        f"This needs about {phrases.size(needed)} of memory, and this computer can give "
        f"{phrases.size(backend.capacity_bytes())}.",
        f"{opening} fewer sources, a smaller model or a more compact cache, or quit other apps.",
    )
