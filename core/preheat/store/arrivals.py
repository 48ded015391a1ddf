"""Makes an import whole or not at all. Its caches are written as drafts, which nothing lists until it is complete."""

import os
import sqlite3
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

from preheat.errors import PreheatError
from preheat.store import atomic
from preheat.store.catalogue.database import Catalogue
from preheat.store.items import Items
from preheat.store.locks import Locks
from preheat.store.paths import LibraryPaths


@dataclass(frozen=True)
class Arrival:
    """It is recorded before its first draft is written, by a job that holds the lock of its `id`."""

    id: str
    caches: tuple[str, ...]
    is_complete: bool = False


class Arrivals(Items[Arrival]):
    def __init__(self, catalogue: Catalogue, paths: LibraryPaths) -> None:
        super().__init__(catalogue, "running import", Arrival, lambda each: (f"arrival/{each.id}", each.id))
        self._paths = paths

    def complete(self, arrival: Arrival, add_rows: Callable[[sqlite3.Connection], object]) -> None:
        def work(database: sqlite3.Connection) -> None:
            add_rows(database)
            self.put_into(database, [replace(arrival, is_complete=True)])

        self._catalogue.write(work)

    def end(self, id: str) -> None:
        """List the caches of an import that is complete, or else delete them. Hold its lock. It can be repeated."""
        for arrival in self.of(id):
            for cache in arrival.caches:
                if not arrival.is_complete:
                    self._paths.discard_draft(cache)
                elif self._paths.draft(cache).exists() and not self._paths.cache(cache).exists():
                    os.replace(self._paths.draft(cache), self._paths.cache(cache))
            atomic.sync_folder(self._paths.folder)
            self.remove([arrival])

    def end_interrupted(self) -> None:
        for arrival in self.all():
            with suppress(PreheatError, OSError), Locks(self._paths).cache(arrival.id, "the import"):
                self.end(arrival.id)
