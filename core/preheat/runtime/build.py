"""Prefills a cache from its plan, and saves checkpoints on the way."""

import os
from bisect import bisect_right
from contextlib import suppress
from dataclasses import replace

from preheat import macos
from preheat.engine import backend, rewind
from preheat.engine.prefill import FIRST_CHUNK, ChunkLimit, Prefill, is_memory_short
from preheat.engine.state import HEADROOM, KVState
from preheat.errors import DiskError, Fix, NoMemoryError, PreheatError, overload
from preheat.events import Notice, Position, Progress, Saved, Stage
from preheat.runtime import needs
from preheat.runtime.checkpoint import SaveMode, Saver, StateView, Unsaved
from preheat.runtime.locks import Resource
from preheat.runtime.memory import Hold, LoadedCache
from preheat.runtime.model_handle import ModelHandle
from preheat.runtime.plan import PrefillPlan
from preheat.runtime.reuse import ReusablePrefix, start_from_best
from preheat.runtime.runtime import Runtime
from preheat.steps import Steps, Stop, in_background, on_model_thread
from preheat.store.index import stamp
from preheat.store.listing import Cache
from preheat.store.paths import check_room
from preheat.store.position import sources_of, text_at
from preheat.store.record import Record

# While questions are being asked, a chunk should take about this long.
_SHORT_CHUNK_SECONDS = 0.3
_MOST_OVERLOADS = 3


def build(runtime: Runtime, planning: Steps[PrefillPlan], mode: SaveMode) -> Steps[Cache | None]:
    """The caller holds the cache's lock. Returns None if the build was stopped with nothing to save.

    Only one build reads at a time. `planning` runs when this one's turn has come, so it can reuse the previous one.
    """
    if runtime.locks.is_taken(Resource.READING):
        yield Stage("Waiting for its turn")
    with (yield from runtime.locks.take(Resource.READING)), macos.stay_awake():
        plan = yield from planning
        if plan.problem:
            raise plan.problem
        yield from plan.notices
        return (yield from on_model_thread(_Build(runtime, plan, mode).run()))


class _Build:
    def __init__(self, runtime: Runtime, plan: PrefillPlan, mode: SaveMode) -> None:
        self._runtime, self._library, self._plan = runtime, runtime.store.library(), plan
        self._saver = Saver(self._library, plan.record.id, mode)
        self._handle, self._record, self._total = plan.handle, plan.record, plan.total_tokens
        self._prefill = Prefill(plan.record.tokens, plan.record.recipe.chunk, plan.speed.growth)
        self._reused: int | None = None
        self._has_warned = self._used_short_chunks = False
        self._overloads = self._saved_offset = 0
        self._sources, self._reached = sources_of(plan.record), (0, 0)

    def run(self) -> Steps[Cache | None]:
        prefixes = list(self._plan.prefixes)
        with suppress(Stop):
            while not (yield from self._try_attempt(prefixes)):
                if self._saver.last:
                    path, saved = self._saver.last
                    prefixes = [ReusablePrefix(path, saved.checksum, saved.offset, is_essential=True)]
        if self._prefill.samples and not self._used_short_chunks:
            yield from needs.remember_speed(self._library, self._handle, self._record.recipe, self._prefill.samples)
        cache = yield from in_background(lambda: self._library.get(self._record.id))
        return cache and replace(cache, reused_tokens=self._reused or 0)

    def _try_attempt(self, prefixes: list[ReusablePrefix]) -> Steps[bool]:
        """A chunk that overloads the computer breaks the state, so the next attempt starts from what was saved."""
        try:
            return (yield from self._attempt(prefixes))
        except (RuntimeError, MemoryError) as error:
            if (failure := overload(error)) is None:
                raise
        backend.give_back()
        self._overloads += 1
        if self._overloads <= _MOST_OVERLOADS and self._prefill.sizer.shrink():
            yield Notice(f"{failure.cause} Reading continues from what was last saved, in smaller steps.")
            return False
        saved = self._saver.last[1].offset if self._saver.last else self._reused or 0
        cache = yield from in_background(lambda: self._library.get(self._record.id))
        if not (cache and cache.is_unfinished) and self._saver.mode is not SaveMode.DRAFT:
            raise failure
        cause = f"{failure.cause} {saved:,} of {self._total:,} tokens are saved."
        raise type(failure)(cause, "Quit other apps, then resume.", Fix.RESUME, subject=self._record.id)

    def _attempt(self, prefixes: list[ReusablePrefix]) -> Steps[bool]:
        """Load, read and save. Returns False if the build gave its memory to a question, and has to continue later."""
        memory, chunks_before = self._runtime.memory, len(self._prefill.samples)
        loading = yield from self._runtime.locks.take(Resource.LOADING)
        with memory.holding(self._handle, can_give_way=True) as hold:
            with loading:
                yield from memory.make_room(hold, self._plan.needs.memory_bytes)
                yield from self._handle.load()
                state = yield from start_from_best(prefixes, self._handle.model, self._record, hold.promised)
            state.reserve(self._total + HEADROOM)
            self._reused = state.offset if self._reused is None else self._reused
            self._saved_offset = state.offset
            self._saver.restart_timer()
            try:
                yield from self._read(state, hold)
            except Stop:
                if len(self._prefill.samples) > chunks_before:
                    yield from self._save_last(state)
                    yield Saved(self._bytes_at(state.offset))
                raise
            if state.offset == self._total or len(self._prefill.samples) > chunks_before:
                yield from self._save_last(state)
                yield Saved(self._bytes_at(state.offset))
            return state.offset == self._total

    def _read(self, state: KVState, hold: Hold) -> Steps[None]:
        yield self._with_position(self._prefill.progress(state.offset))
        while state.offset < self._total and not hold.must_give_way:
            if not self._has_memory_to_read(state):
                yield from self._run_out_of_memory(state)
            progress = self._read_chunk(state)
            hold.promised = 0
            yield self._with_position(progress)
            if state.offset < self._total and self._saver.is_due(self._bytes_at(state.offset)):
                yield from self._checkpoint(state)
        yield Stage("Saving" if state.offset == self._total else "Making room for a question")

    def _read_chunk(self, state: KVState) -> Progress:
        wanted, sizer = self._plan.needs.rewind_offsets, self._prefill.sizer
        end = self._prefill.next_end(state.offset, ChunkLimit(self._handle.model.info, self._record.recipe), wanted)
        speed = self._prefill.progress(state.offset).tokens_per_second
        if self._runtime.is_in_demand and speed and not sizer.is_fixed:
            # Below the first chunk's size, the time goes into passing over the weights, and hardly shrinks.
            end = min(end, state.offset + max(FIRST_CHUNK, int(speed * _SHORT_CHUNK_SECONDS)))
            self._used_short_chunks = True
        if state.offset and any(state.offset <= offset < end for offset in wanted):
            state.mark(pinned=True)
        state.adopt({offset: state.points[offset] for offset in rewind.serving(wanted, state.points)})
        return self._prefill.read(state, end)

    def _has_memory_to_read(self, state: KVState) -> bool:
        self._runtime.memory.shed(self._work_bytes(state))
        if is_memory_short():
            self._runtime.memory.unload()
        return not self._prefill.is_out_of_memory

    def _run_out_of_memory(self, state: KVState) -> Steps[None]:
        if not state.offset:
            raise NoMemoryError("The computer is out of memory.", "Quit other apps, then try again.")
        yield from self._save_last(state)
        cause = (
            f"Memory ran short, so reading stopped at {state.offset:,} of {self._total:,} tokens. That much is saved."
        )
        raise NoMemoryError(cause, "Quit other apps, then resume.", Fix.RESUME, subject=self._record.id)

    def _checkpoint(self, state: KVState) -> Steps[None]:
        # A checkpoint must not take the room that the final save needs.
        room = self._bytes_at(state.offset) + self._plan.needs.file_bytes + self._plan.needs.rewind_bytes
        try:
            free = yield from in_background(self._library.paths.free_bytes)
            check_room(free, room)
            view = self._view(state)
            yield from in_background(self._saver.save(self._library, view))
        except PreheatError as error:
            self._saver.restart_timer()
            if not self._has_warned:
                self._has_warned = True
                yield Notice(f"No checkpoint could be saved, so a crash would lose what has been read. {error.cause}")
        else:
            self._saved_offset = state.offset
            yield Saved(self._bytes_at(state.offset))

    def _save_last(self, state: KVState) -> Steps[None]:
        """Save the state before it is released. If that fails, the state is kept so that the user can try again."""
        view, id = self._view(state), self._record.id
        try:
            saved = yield from in_background(self._saver.save(self._library, view))
        except PreheatError as error:
            if self._runtime.is_shared:
                self._runtime.unsaved[id] = Unsaved(self._saver, view)
            raise DiskError(error.cause, error.remedy, Fix.SAVE_AGAIN, subject=id) from error
        if state.offset == self._total and self._saver.mode is not SaveMode.DRAFT:
            file_stamp = yield from in_background(lambda: stamp(os.stat(self._library.paths.cache(id))))
            del view
            state.adopt({})
            state.mark(pinned=True)
            self._runtime.memory.keep(LoadedCache(saved, file_stamp, self._handle, state))

    def _with_position(self, progress: Progress) -> Progress:
        offset, text = progress.offset, ("", "")
        if self._record.document.spans:
            self._reached = (offset, _reach(self._handle, self._record, offset, self._reached))
            text = text_at(self._record, self._reached[1])
        sizes = self._bytes_at(offset) if offset else 0, self._bytes_at(self._total)
        return replace(progress, position=Position(self._sources, self._saved_offset, *sizes, *text))

    def _view(self, state: KVState) -> StateView:
        reach = _reach(self._handle, self._record, state.offset)
        return StateView.of(replace(self._record, offset=state.offset, reach=reach), state)

    def _work_bytes(self, state: KVState) -> int:
        chunk = min(self._prefill.sizer.size, self._total)
        return self._handle.model.info.work_bytes(self._record.recipe, chunk, state.offset)

    def _bytes_at(self, offset: int) -> int:
        return self._handle.model.info.cache_bytes(self._record.recipe, offset) + self._plan.needs.rewind_bytes


def _reach(handle: ModelHandle, record: Record, offset: int, known: tuple[int, int] = (0, 0)) -> int:
    """How many characters of the document the first `offset` tokens cover. `known` is an offset with its result."""
    document, starts = record.document, record.token_starts
    source = bisect_right(starts, offset) - 1
    if offset == record.total_tokens:
        return len(document.text)
    if source < 0:
        return 0
    first, begin = starts[source], document.spans[source - 1].end if source else 0
    first, begin = known if first < known[0] <= offset else (first, begin)
    about = begin + len(handle.prompter.decode(record.tokens[first:offset]))
    # A token can straddle the start of a source, so the length alone may be a few characters out.
    tail = handle.prompter.decode(record.tokens[max(starts[0], offset - 40) : offset]).strip("\ufffd")
    found = document.text.find(tail, max(0, about - len(tail) - 16), about + 16)
    return min(about if found < 0 else found + len(tail), document.spans[source].end)
