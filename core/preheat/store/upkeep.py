"""The caches and collections that are kept up to date, and the state of each one's automatic updates."""

import time
from dataclasses import dataclass, field, replace
from typing import Any

from preheat.store.catalogue.database import Catalogue
from preheat.store.items import Items

BYTES_PER_HOUR = 5_000_000_000
_HOUR = 3600


@dataclass(frozen=True)
class Upkeep:
    """`pause` says why it needs the user, and `wait` why an update is put off for now.

    While it `is_updating`, an unfinished update is its own, and is continued. `edits` counts each file's updates.
    `written_until` is when all that it has written would have been written at the allowed rate.
    `known_missing` has the ids of a collection's documents whose missing files are no longer a reason to pause.
    """

    id: str
    fills_tables: bool = False
    pause: str = ""
    wait: str = ""
    is_updating: bool = False
    tables_are_due: bool = False
    written_until: float = 0
    edits: dict[str, int] = field(default_factory=dict)
    known_missing: frozenset[str] = frozenset()

    @property
    def seconds_until_it_may_write(self) -> float:
        """It may be up to an hour's worth ahead of the rate."""
        return max(0, self.written_until - time.time() - _HOUR)


class Upkeeps(Items[Upkeep]):
    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__(catalogue, "setting to keep up to date", Upkeep, lambda each: (_key(each.id), each.id))

    def for_target(self, id: str) -> Upkeep | None:
        return self.get(_key(id))

    def start(self, id: str, *, fills_tables: bool = False, missing: frozenset[str] = frozenset()) -> None:
        new = Upkeep(id, known_missing=missing)
        self.change({_key(id): lambda old: replace(old or new, fills_tables=fills_tables)})

    def discard_of(self, id: str) -> None:
        self.discard(_key(id))

    def edit(self, id: str, **fields: Any) -> None:
        """Nothing is written if nothing changes, or if the user has turned it off meanwhile."""
        if (old := self.for_target(id)) and replace(old, **fields) != old:
            self.change({_key(id): lambda stored: stored and replace(stored, **fields)})

    def count_written(self, id: str, byte_count: int) -> None:
        if old := self.for_target(id):
            self.edit(id, written_until=max(old.written_until, time.time()) + byte_count / BYTES_PER_HOUR * _HOUR)


def _key(id: str) -> str:
    return f"upkeep/{id}"
