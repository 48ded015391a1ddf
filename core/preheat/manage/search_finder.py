"""Finds words in the library. A hit counts only if its cache, chat or cell is still in the library."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import islice
from typing import NamedTuple

from preheat.sources.passages.stretches import Stretch
from preheat.store.library import Library
from preheat.store.listing import Cache
from preheat.store.privacy import LEFT_OUT, public_caches, public_collections
from preheat.store.search.file import Owner, SearchIndex
from preheat.store.search.hits import Hit, HitKind, SearchResult
from preheat.store.search.words import SearchQuery, in_context
from preheat.store.search_indexer import stamp_of

MAX_HITS = 60
_MORE = f"There are more than these {MAX_HITS} hits. Add a word to narrow them down."


class _Ranked(NamedTuple):
    """`rank` is the owner's position among the owners of its kind, and `depth` the hit's position in its owner."""

    depth: int
    rank: int
    kind: HitKind
    found: Owner | Hit
    rowid: int


class Finder:
    """`caches` are all the library's caches. The `hidden` ones are ignored, with their chats and cells."""

    def __init__(self, library: Library, caches: Sequence[Cache], query: SearchQuery, hidden: frozenset[str]) -> None:
        self._query, self._hidden = query, hidden
        self._collections = public_collections(library.collections.listed(caches), hidden)
        # A reply that was interrupted does not say which documents it came from.
        self._partly_hidden = {each.id for each in self._collections if LEFT_OUT in each.notices}
        self._caches = {cache.id: cache for cache in public_caches(caches, hidden)}
        documents = [document for collection in self._collections for document in collection.documents]
        self._names = {
            each.id: each.name for some in (self._caches.values(), self._collections, documents) for each in some
        }
        self._notes = {each.id: each.note for some in (self._caches.values(), self._collections) for each in some}
        self._documents = {cache.id: document for document in documents for cache in document.caches}
        self._holders = {document.id: each.id for each in self._collections for document in each.documents}
        self._tables = {table.id: table for table in library.tables.all()}

    def names(self) -> SearchResult:
        """Search only names and notes, which needs no index."""
        return SearchResult(tuple(islice(self._named(), MAX_HITS)))

    def everything(self, index: SearchIndex) -> SearchResult:
        """Each cache, chat and cell gives one hit before any gives a second, and so does each kind."""
        named = list(islice(self._named(), MAX_HITS + 1))
        ranked = [_Ranked(0, rank, HitKind.NAME, hit, 0) for rank, hit in enumerate(named)]
        for kind in (HitKind.CHAT, HitKind.TABLE, HitKind.TEXT):
            with closing(index.matches(kind, self._query)) as matches:
                live = (match for match in matches if self._still_exists(kind, match[0]))
                for rank, (owner, rowids) in enumerate(islice(live, MAX_HITS + 1)):
                    ranked += [_Ranked(depth, rank, kind, owner, id) for depth, id in enumerate(rowids[: MAX_HITS + 1])]
        chosen = sorted(ranked, key=lambda each: (each.depth, each.rank))[:MAX_HITS]
        chosen.sort(key=lambda each: (list(HitKind).index(each.kind), each.rank, each.depth))
        hits = (
            found if isinstance(found, Hit) else self._hit(kind, found, index.stretch(rowid))
            for _, _, kind, found, rowid in chosen
        )
        return SearchResult(tuple(filter(None, hits)), (_MORE,) if len(ranked) > MAX_HITS else ())

    def _named(self) -> Iterator[Hit]:
        """A name that matches is reported for the document, and not for each of its parts."""
        parts = {id for id, document in self._documents.items() if len(document.caches) > 1}
        alone = {document.id for document in self._documents.values() if len(document.caches) <= 1}
        for id, name in self._names.items():
            note = self._notes.get(id, "")
            text = note if id in parts else f"{name}\n{note}"
            if id not in alone and self._query.is_in(text):
                place = "Name" if id not in parts and self._query.is_in(name) else "Note"
                shown = name if place == "Name" else in_context(text, self._query.places(text))
                yield Hit(cache=id, name=name, kind=HitKind.NAME, place=place, text=shown)

    def _still_exists(self, kind: HitKind, owner: Owner) -> bool:
        if kind is HitKind.TEXT:
            return owner.id in self._caches and owner.stamp.startswith(stamp_of(self._caches[owner.id]))
        if kind is HitKind.CHAT:
            is_shown = owner.holders[0] in self._names and self._partly_hidden.isdisjoint(owner.holders)
            return is_shown and self._hidden.isdisjoint(owner.holders)
        row, table_id, question = owner.id.split("/")
        table = self._tables.get(table_id)
        is_asked = table is not None and any(each.id == question for each in table.questions)
        is_in_it = table is not None and (row in table.targets or self._holders.get(row) in table.targets)
        return is_asked and is_in_it and row in self._names and self._hidden.isdisjoint(owner.holders)

    def _hit(self, kind: HitKind, owner: Owner, stretch: Stretch) -> Hit | None:
        if not (places := self._query.places(stretch.text)):
            return None
        text = in_context(stretch.text, places)
        if kind is HitKind.CHAT:
            cache, place = owner.holders[0], f"Turn {stretch.start + 1} of “{stretch.place}”"
            name = self._names[cache]
            return Hit(cache=cache, name=name, kind=kind, place=place, text=text, chat=owner.id, turn=stretch.start)
        if kind is HitKind.TABLE:
            row, table, question = owner.id.split("/")
            cache, name = next((id for id in owner.holders if id in self._caches), row), self._names[row]
            where = {"table": table, "row": row, "question": question}
            return Hit(cache=cache, name=name, kind=kind, place=stretch.place, text=text, **where)  # type: ignore[arg-type]
        name = self._documents[owner.id].name if owner.id in self._documents else self._names[owner.id]
        if not stretch.place:  # The name of a source.
            return Hit(
                cache=owner.id, name=name, kind=kind, place=text, text=text, start=stretch.start, end=stretch.start
            )
        first, last = places[0][0], max(end for _, end in places)
        line = stretch.line + stretch.text.count("\n", 0, first)
        place = f"{stretch.place} line {line:,}" if stretch.line else stretch.place
        start, end = stretch.start + first, stretch.start + last
        return Hit(cache=owner.id, name=name, kind=kind, place=place, text=text, start=start, end=end)
