"""Which caches and collections other programs may see."""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from preheat.errors import BadInputError
from preheat.store.cachefile import SUFFIX
from preheat.store.catalogue.database import Catalogue
from preheat.store.items import Items
from preheat.store.listing import Cache
from preheat.store.members import Member, Members
from preheat.store.paths import LibraryPaths
from preheat.store.target import Target

LEFT_OUT = "Some of its documents are private, and were not asked."


@dataclass(frozen=True)
class _Mark:
    id: str


class Privacy:
    """A private mark on a collection covers its documents, and a mark on a part covers its whole document."""

    def __init__(self, catalogue: Catalogue, members: Members) -> None:
        self._marks = Items(
            catalogue, "private mark", _Mark, lambda mark: (f"private/{mark.id}", mark.id), affects_privacy=True
        )
        self._members = members

    def set(self, id: str, is_private: bool) -> None:
        member = self._members.with_id_or_cache(id)
        marks = [_Mark(each) for each in (_ids(member) if member else [id])]
        if is_private:
            self._marks.put(*marks)
        elif member and self._marks.of(member.collection):
            raise BadInputError("Its whole collection is private.", "Change that, or take the document out of it.")
        else:
            self._marks.remove(marks)

    def keep_hidden(self, ids: Sequence[str]) -> None:
        """Mark private caches before they lose an inherited mark. A mark outlasts its cache, which a chat may cite."""
        self.mark(self.hidden().intersection(ids))

    def hidden(self) -> frozenset[str]:
        """The ids of everything private, whether it is marked itself or inherits a mark."""
        members = self._members.all() if self._marks.all() else []
        marked = {mark.id for mark in self._marks.all()}  # Read again: finding a lost document adds marks.
        covered = (member for member in members if not marked.isdisjoint([member.collection, *_ids(member)]))
        return frozenset(marked.union(*map(_ids, covered)))

    def covers(self, id: str) -> bool:
        """Whether a cache or a document is private. It does not scan the whole library."""
        member = self._members.with_id_or_cache(id)
        ids = [member.collection, *_ids(member)] if member else [id]
        return bool(self._marks.among([f"private/{each}" for each in ids]))

    def hide_all(self, database: sqlite3.Connection, paths: LibraryPaths) -> None:
        """Mark every cache and collection, for when the catalogue has lost rows that may have been marks."""
        files = [path.name for path in paths.folder.glob("[!.]*")]
        caches = {name.partition(SUFFIX)[0] for name in files if SUFFIX in name and name.isprintable()}
        collections = [id for (id,) in database.execute("SELECT id FROM items WHERE kind = 'collection'")]
        self.mark_in(database, (*caches, *(id for id, _ in paths.named_files()), *collections))

    def mark_in(self, database: sqlite3.Connection, ids: Iterable[str]) -> None:
        self._marks.put_into(database, map(_Mark, ids))

    def mark(self, ids: Iterable[str]) -> None:
        self._marks.put(*map(_Mark, ids))


def public_caches(caches: Sequence[Cache], hidden: frozenset[str]) -> list[Cache]:
    return [cache for cache in caches if cache.id not in hidden]


def public_collections(collections: Sequence[Target], hidden: frozenset[str]) -> list[Target]:
    """Filter out what is private. A collection's notices may name any of its files, so they are dropped too."""
    shown = []
    for collection in collections:
        documents = tuple(document for document in collection.documents if document.id not in hidden)
        if collection.id not in hidden and (documents or not collection.documents):
            notices = (LEFT_OUT,) if documents != collection.documents else ()
            shown.append(replace(collection, documents=documents, notices=notices))
    return shown


def _ids(member: Member) -> list[str]:
    return [member.id, *member.all_caches]
