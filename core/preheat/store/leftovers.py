"""Copies of cache files that stayed in the system's Trash because Preheat could not reach them."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from preheat.sources.document import digest
from preheat.store import system_trash
from preheat.store.catalogue.database import Catalogue
from preheat.store.deletions import Deletion, Phase
from preheat.store.items import Items


@dataclass(frozen=True)
class Leftover:
    """A copy of the cache `id`. `path` is empty if the Trash could not be listed to find it.

    `erased` is when its cache was erased. It is None while the cache is still in the library, after a restore.
    """

    id: str
    name: str
    path: str
    erased: float | None = None


class Leftovers:
    def __init__(self, catalogue: Catalogue, library: Path) -> None:
        self._library = library
        self._items = Items(catalogue, "leftover", Leftover, _key)

    def remove_copies(self, deletions: Iterable[Deletion]) -> None:
        """Remove the files of these caches from the Trash, and record each that stays there."""
        trash, earlier, left = system_trash.TrashListing(self._library), self._items.all(), []
        for deletion in deletions:
            erased = time.time() if deletion.phase is Phase.ERASING else None
            paths = [str(path) for path in trash.copies_of(deletion.id, deletion.path) if not system_trash.remove(path)]
            if deletion.was_trashed and not deletion.path and not trash.is_readable:
                paths.append("")
            left += [Leftover(deletion.id, deletion.name, path, erased) for path in paths]
            left += [replace(each, erased=erased) for each in earlier if erased and each.id == deletion.id]
        if left:
            self._items.put(*left)

    def of_erased(self) -> list[Leftover]:
        return [each for each in self._items.all() if each.erased]

    def try_again(self) -> list[Leftover]:
        """Try to remove the copies of erased caches. Returns those that are still there."""
        trash, left, gone = system_trash.TrashListing(self._library), list[Leftover](), list[Leftover]()
        for each in self.of_erased():
            removed = [system_trash.remove(path) for path in trash.copies_of(each.id, each.path)]
            (gone if all(removed) and (each.path or trash.is_readable) else left).append(each)
        self._items.remove(gone)
        return left

    def give_up(self, leftovers: Iterable[Leftover]) -> None:
        self._items.remove(leftovers)


def _key(leftover: Leftover) -> tuple[str, str]:
    """The catalogue's change log keeps every key permanently, so a key must not contain the file's name."""
    return f"leftover/{leftover.id}/{digest(leftover.path)}", leftover.id
