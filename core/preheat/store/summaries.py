"""Keeps the summaries from which overviews are made, so that a part is summarised only once."""

import sqlite3
from collections.abc import Set
from dataclasses import dataclass

from preheat.store.catalogue.database import Catalogue
from preheat.store.items import Items


@dataclass(frozen=True)
class Summary:
    """Round 0 summarises one cache, and each later round several summaries. `stamp` is a hash of its inputs."""

    round: int
    caches: tuple[str, ...]
    stamp: str
    text: str


class Summaries:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self._items = Items(catalogue, "summary", Summary, lambda each: (_id(each.round, each.caches), each.caches[0]))

    def get(self, round: int, caches: tuple[str, ...], stamp: str) -> Summary | None:
        found = self._items.get(_id(round, caches))
        return found if found and (found.caches, found.stamp) == (caches, stamp) else None

    def put(self, summary: Summary) -> None:
        """Nothing is kept if one of its caches has been erased meanwhile."""

        def work(database: sqlite3.Connection) -> None:
            database.execute("BEGIN IMMEDIATE")
            if all(database.execute("SELECT 1 FROM files WHERE id = ?", [id]).fetchone() for id in summary.caches):
                self._items.put_into(database, [summary])

        self._catalogue.write(work)

    def forget(self, caches: Set[str]) -> None:
        self._items.remove(each for each in self._items.all() if not caches.isdisjoint(each.caches))


def _id(round: int, caches: tuple[str, ...]) -> str:
    return f"summary/{caches[0]}/{round}"
