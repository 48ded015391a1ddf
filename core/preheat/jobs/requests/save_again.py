"""Saves, or throws away, what a build had computed when its save failed."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from preheat.errors import DiskError, Fix, NotFoundError, PreheatError
from preheat.events import Stage
from preheat.jobs.request import EngineRequest
from preheat.steps import Steps, aside, call_aside
from preheat.store.cachefile import with_suffix
from preheat.store.listing import Cache

if TYPE_CHECKING:
    from preheat.jobs.bench.bench import Bench
    from preheat.jobs.bench.saving import Unsaved


@dataclass(frozen=True)
class SaveAgain(EngineRequest[Cache | None]):
    """In the library, or as a file at `path`."""

    cache: str
    path: Path | None = None

    can_stop = False

    def run(self, bench: "Bench") -> Steps[Cache | None]:
        if (unsaved := bench.unsaved.get(self.cache)) is None:
            raise NotFoundError("There is nothing left to save.")
        yield Stage("Saving")
        try:
            cache = yield from self._save(bench, unsaved)
        except PreheatError as error:
            raise DiskError(error.cause, error.remedy, Fix.SAVE_AGAIN, subject=self.cache) from error
        bench.unsaved.pop(self.cache, None)
        return cache

    def _save(self, bench: "Bench", unsaved: "Unsaved") -> Steps[Cache | None]:
        """Meanwhile the library may have moved, and the cache may have changed."""
        from preheat.jobs.bench.writing import writing

        record = unsaved.computed.record
        if self.path:
            yield from aside(unsaved.computed.write(with_suffix(self.path)))
            return None
        held, library = yield from writing(bench, record.id, record.name)
        with held:
            yield from call_aside(lambda: unsaved.saver.check_unchanged(library, record))
            yield from aside(unsaved.saver.save(library, unsaved.computed))
            return (yield from call_aside(lambda: library.get(record.id)))


@dataclass(frozen=True)
class DiscardUnsaved(EngineRequest[None]):
    cache: str

    def run(self, bench: "Bench") -> Steps[None]:
        bench.unsaved.pop(self.cache, None)
        yield from ()
