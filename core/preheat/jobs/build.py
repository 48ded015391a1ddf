"""Reads a record's tokens into a cache, and keeps the work safe on the way."""

import os
from bisect import bisect_right
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import monotonic, time

from preheat import macos
from preheat.engine import backend, persist, rewind
from preheat.engine.prefill import WORK_BYTES, Prefill
from preheat.engine.state import HEADROOM, KVState
from preheat.errors import BusyError, DiskError, Fix, NoMemoryError, PreheatError
from preheat.events import Notice, Progress, Stage, Steps, Stop, finish
from preheat.jobs import forecast
from preheat.jobs.donors import Donor, start_from
from preheat.jobs.kit import Kit
from preheat.jobs.workbench import LiveCache, Workbench
from preheat.store import index
from preheat.store.cachefile import open_cache, write_cache
from preheat.store.library import Cache, rewind_path
from preheat.store.record import Record

CHECKPOINT_SECONDS = 60.0
CHECKPOINT_SHARE = 0.05
SPARE_MEMORY_BYTES = 300_000_000
_FIRST_SAVE_BYTES_PER_SECOND = 100e6


class UnsavedError(DiskError):
    """A save failed. `build` still holds the computed state."""

    def __init__(self, error: PreheatError, build: "Build") -> None:
        super().__init__(error.cause, error.remedy, Fix.SAVE_AGAIN, subject=build.record.id)
        self.build = build


class Build:
    """With `replaces`, unfinished work goes to a draft, and the old cache stays until the new one is complete.

    Between two chunks a reply may `park` the build, so nothing but this object may hold its kit or its state.
    """

    def __init__(self, bench: Workbench, kit: Kit, record: Record, *, replaces: bool) -> None:
        self.kit: Kit | None = kit
        self.record = record
        self._bench = bench
        self._library = bench.library
        self._replaces = replaces
        self._total = len(record.tokens)
        self._needs = forecast.needs_of(kit, record, self._total)
        self._prefill = Prefill(
            record.tokens, record.recipe.chunk, forecast.speed_of(self._library, kit, record.recipe).growth
        )
        self._state: KVState | None = None
        self._reused = 0
        self._saved_at = monotonic()
        self._save_rate = _FIRST_SAVE_BYTES_PER_SECOND
        self._last_saved: Path | None = None
        self._warned = False
        self._saved_version = self._version()

    def run(self, donors: list[Donor]) -> Steps[Cache | None]:
        """None if it was stopped with nothing to save."""
        forecast.check_needs(self._library, self._held()[0], self._total, self._needs)
        self._bench.builds.append(self)
        try:
            with macos.stay_awake():
                try:
                    yield from self._start(donors)
                    self._reused = self._offset()
                    yield from self._read()
                    yield Stage("Saving")
                except Stop:
                    if not self._prefill.samples:
                        return self._listed()
                    yield Stage("Saving")
                # A parked build has saved already.
                return self.save_and_finish() if self._state else self._listed()
        finally:
            self._bench.builds.remove(self)

    def save_and_finish(self) -> Cache | None:
        kit, state = self._held()
        try:
            record = self._save()
        except PreheatError as error:
            raise UnsavedError(error, self) from error
        with suppress(PreheatError):
            if self._prefill.samples:
                forecast.remember_speed(self._library, kit, record.recipe, self._prefill.samples)
        if state and state.offset == self._total:
            state.adopt({})
            state.mark(pinned=True)
            self._bench.live = LiveCache(record, index.stamp(os.stat(self._library.path(record.id))), kit, state)
        return self._listed()

    def save_again(self) -> Cache | None:
        """After a failed save. Meanwhile the library may have moved, and the cache may have changed."""
        self._library = self._bench.library
        with self._library.lock(self.record.id, f"“{self.record.name}”"):
            if self._version() != self._saved_version:
                cause = f"“{self.record.name}” has been saved or deleted since, and was left as it is."
                raise BusyError(cause, "Save this copy elsewhere, or throw it away.")
            return self.save_and_finish()

    def save_as(self, path: Path) -> Record:
        kit, state = self._held()
        assert state
        record = replace(self.record, offset=state.offset, reach=self._reach(kit, state.offset), updated=time())
        return finish(write_cache(path, persist.stored_layers(state), record))

    def park(self) -> None:
        """Save, and give up all memory. The build loads it again when its turn comes."""
        if self._state:
            if self._offset():
                self._save()
            self.kit = self._state = None

    def _held(self) -> tuple[Kit, KVState | None]:
        assert self.kit
        return self.kit, self._state

    def _offset(self) -> int:
        return self._state.offset if self._state else 0

    def _start(self, donors: list[Donor]) -> Steps[None]:
        kit, _ = self._held()
        yield from self._bench.load(kit, self._needs.memory_bytes, self)
        state = None
        for donor in donors:
            if donor.bytes > max(self._needs.memory_bytes, backend.capacity_bytes() - backend.used_bytes()):
                continue
            try:
                with open_cache(donor.path) as file:
                    if file.record.checksum == donor.checksum:
                        state = yield from start_from(file, donor.path, kit.model, self.record)
                        break
            except PreheatError as error:
                if donor.is_essential:
                    raise
                yield Notice(f"Saved work could not be used, so it is read again. {error.cause}")
        self._state = state or kit.model.fresh_state(self.record.recipe)
        self._state.reserve(self._total + HEADROOM)
        self._saved_at = monotonic()

    def _read(self) -> Steps[None]:
        yield self._prefill.progress(self._offset())
        while self._state is None or self._offset() < self._total:
            if self._state is None:
                yield from self._unpark()
                continue
            self._watch_memory()
            yield self._read_chunk()
            if self._state and self._checkpoint_is_due():
                yield from self._checkpoint()

    def _checkpoint(self) -> Steps[None]:
        try:
            # A checkpoint must not take the room that the final save needs.
            final_bytes = self._needs.file_bytes + self._needs.rewind_bytes
            forecast.check_disk(self._library, self._bytes_at(self._offset()) + final_bytes)
            self._save()
        except PreheatError as error:
            self._saved_at = monotonic()
            if not self._warned:
                self._warned = True
                yield Notice(f"No checkpoint could be saved, so a crash would lose what has been read. {error.cause}")

    def _read_chunk(self) -> Progress:
        state, wanted = self._state, self._needs.rewind_offsets
        assert state
        sizer, work_bytes = self._prefill.sizer, self._held()[0].model.anatomy.work_bytes
        while not sizer.is_fixed and work_bytes(self.record.recipe, sizer.size, state.offset) > WORK_BYTES:
            if not sizer.shrink():
                break
        end = self._prefill.next_end(state.offset, wanted)
        if state.offset and any(state.offset <= offset < end for offset in wanted):
            state.mark(pinned=True)
        state.adopt({offset: state.points[offset] for offset in rewind.serving(wanted, state.points)})
        return self._prefill.read(state, end)

    def _unpark(self) -> Steps[None]:
        self.kit = yield from self._bench.kit_for(self.record)
        saved = (
            [Donor(self._last_saved, self.record.checksum, self.record.offset, is_essential=True)]
            if self._last_saved
            else []
        )
        yield from self._start(saved)

    def _watch_memory(self) -> None:
        if backend.spare_bytes() >= SPARE_MEMORY_BYTES:
            return
        self._bench.unload()
        if backend.spare_bytes() >= SPARE_MEMORY_BYTES or self._prefill.sizer.shrink():
            return
        if not self._offset():
            raise NoMemoryError("The computer is out of memory.", "Quit other apps, then try again.")
        self.save_and_finish()
        cause = (
            f"Memory ran short, so reading stopped at {self._offset():,} of {self._total:,} tokens. That much is saved."
        )
        raise NoMemoryError(cause, "Quit other apps, then resume.", Fix.RESUME, subject=self.record.id)

    def _checkpoint_is_due(self) -> bool:
        size = self._bytes_at(self._offset())
        wait = max(CHECKPOINT_SECONDS, size / self._save_rate / CHECKPOINT_SHARE)
        return self._offset() < self._total and monotonic() - self._saved_at >= wait

    def _bytes_at(self, offset: int) -> int:
        return self._held()[0].model.anatomy.cache_bytes(self.record.recipe, offset) + self._needs.rewind_bytes

    def _save(self) -> Record:
        assert self._state
        started, id, complete = monotonic(), self.record.id, self._offset() == self._total
        path = self._library.draft_path(id) if self._replaces and not complete else self._library.path(id)
        self.record = self.save_as(path)
        self._last_saved = path
        if complete:
            self._library.discard_draft(id)
        finish(rewind.save(rewind_path(path), self._state.points, self.record.checksum))
        if complete and self._replaces:
            self._library.relocate_model(id, None, None)
        self._saved_version = self._version()
        self._saved_at = monotonic()
        self._save_rate = self._bytes_at(self._offset()) / (self._saved_at - started)
        return self.record

    def _reach(self, kit: Kit, offset: int) -> int:
        """How many characters of the document the first `offset` tokens cover."""
        document, starts = self.record.document, self.record.token_starts
        source = bisect_right(starts, offset) - 1
        if offset == self._total or source < 0:
            return len(document.text) if offset == self._total else 0
        begin = document.spans[source - 1].end if source else 0
        about = begin + len(kit.prompter.decode(self.record.tokens[starts[source] : offset]))
        # A token can straddle the start of a source, so the length alone may be a few characters out.
        tail = kit.prompter.decode(self.record.tokens[max(starts[0], offset - 40) : offset]).strip("\ufffd")
        found = document.text.find(tail, max(0, about - len(tail) - 16), about + 16)
        return min(about if found < 0 else found + len(tail), document.spans[source].end)

    def _version(self) -> tuple[float, bool] | None:
        cache = self._library.get(self.record.id)
        return (cache.updated, cache.update_paused) if cache else None

    def _listed(self) -> Cache | None:
        cache = self._library.get(self.record.id)
        return cache and replace(cache, reused_tokens=self._reused)
