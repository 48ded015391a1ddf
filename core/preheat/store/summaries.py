"""Keeps the summaries from which overviews are made, so that a part is summarised only once."""

import sqlite3
from collections.abc import Callable, Set
from dataclasses import dataclass, replace

from preheat.sources.document import digest
from preheat.store.catalogue.database import Catalogue
from preheat.store.items import Items
from preheat.store.record import Record


@dataclass(frozen=True)
class Summary:
    """Round 0 summarises one cache, and each later round several summaries.

    `stamps` has the `stamp_of` each cache, by its id and in order. `request` is a hash of what the model was asked.
    """

    round: int
    stamps: dict[str, str]
    request: str
    text: str = ""

    @property
    def first_cache(self) -> str:
        return next(iter(self.stamps))


class Summaries:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._items = Items(catalogue, "summary", Summary, lambda each: (_id(each), each.first_cache))

    def get(self, wanted: Summary) -> Summary | None:
        """The kept one that differs from this only by having a text."""
        found = self._items.get(_id(wanted))
        return found if found and replace(found, text="") == wanted else None

    def put(self, summary: Summary) -> None:
        """Nothing is kept if one of its caches has been erased meanwhile."""

        def work(database: sqlite3.Connection) -> None:
            database.execute("BEGIN IMMEDIATE")
            if all(database.execute("SELECT 1 FROM files WHERE id = ?", [id]).fetchone() for id in summary.stamps):
                self._items.put_into(database, [summary])

        self._catalogue.write(work)

    def forget(self, caches: Set[str]) -> None:
        self._items.remove(each for each in self._items.all() if not caches.isdisjoint(each.stamps))

    def forget_outdated(self, cache: str, current: Callable[[], Record]) -> None:
        if summaries := [each for each in self._items.mentioning(cache) if cache in each.stamps]:
            stamp = stamp_of(current())
            self._items.remove(each for each in summaries if each.stamps[cache] != stamp)


def stamp_of(record: Record) -> str:
    """Unlike an edition, it stays the same when only another part of the same file is edited."""
    return digest(f"{record.lineage} {record.tokens or record.checksum}")


def _id(summary: Summary) -> str:
    return f"summary/{summary.first_cache}/{summary.round}"
