"""Collections: named lists of documents, each of which is held by one cache or by several."""

import math
import os
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from preheat import phrases
from preheat.errors import BadInputError, NotFoundError
from preheat.sources.changes import Changes, find_changes
from preheat.sources.document import Document, Selection
from preheat.store.catalogue.database import Catalogue
from preheat.store.deletions import Deletions
from preheat.store.edits import Edits, checked_name
from preheat.store.index import FileIndex
from preheat.store.items import Items
from preheat.store.listing import NOT_OPENED, Cache, CollectedDocument
from preheat.store.members import Member, Members
from preheat.store.paths import new_id
from preheat.store.privacy import Privacy
from preheat.store.record import Recipe
from preheat.store.target import Target, TargetKind
from preheat.store.upkeep import Upkeeps

MAX_DOCUMENTS = 5000


@dataclass(frozen=True, kw_only=True)
class StoredCollection:
    """Says how a collection's new documents are found and read. With `together`, all its files are one document."""

    id: str
    name: str
    model: str
    recipe: Recipe = field(default_factory=Recipe)
    selection: Selection = field(default_factory=Selection)
    together: bool = False
    part_tokens: int | None = None
    created: float = 0
    notices: tuple[str, ...] = ()
    note: str = ""

    def is_one_document(self, target: str) -> bool:
        """`target` is the id of this collection, or of one of its documents."""
        return self.together or target != self.id


class Collections:
    def __init__(self, catalogue: Catalogue, index: FileIndex) -> None:
        self.stored = Items(catalogue, "collection", StoredCollection, lambda stored: (stored.id, ""))
        self.members = Members(catalogue)
        self.privacy = Privacy(catalogue, self.members)
        self._index, self._edits, self._deletions = index, Edits(catalogue), Deletions(catalogue)
        self._upkeep = Upkeeps(catalogue)

    def listed(self, caches: Sequence[Cache]) -> list[Target]:
        """Returns the collections, the newest first. `caches` are all the library's caches.

        A document is left out while all its parts are deleted. A deleted collection is listed if it has a cache.
        """
        by_id, deleted = {cache.id: cache for cache in caches}, self._deletions.by_id()
        documents: dict[str, list[CollectedDocument]] = {}
        for member in sorted(self.members.all(), key=lambda member: member.position):
            if member.id not in deleted and not (member.caches and all(id in deleted for id in member.caches)):
                documents.setdefault(member.collection, []).append(_document(member, by_id))
        listed, kind, kept = [], TargetKind.COLLECTION, {each.id for each in self._upkeep.all()}
        for stored in sorted(self.stored.all(), key=lambda stored: -stored.created):
            own = tuple(documents.get(stored.id, ()))
            if stored.id not in deleted or any(document.caches for document in own):
                target = Target(stored.id, stored.name, kind, stored.model, own, stored.created, stored.notices)
                listed.append(replace(target, note=stored.note, kept_current=stored.id in kept))
        return listed

    def holding(self, id: str) -> StoredCollection:
        """Find a collection by its own id, or by the id of one of its documents."""
        member = self.members.get(id)
        if stored := self.stored.get(member.collection if member else id):
            return stored
        raise no_such_collection()

    def unclaimed(self, stored: StoredCollection) -> Selection:
        """The collection's selection without the files that are already documents, including deleted ones."""
        # If a cache was relinked by itself, its manifest has a newer path than its document.
        members = self.members.of(stored.id)
        chosen = [member.selection for member in members]
        chosen += [self._index.manifest(member.caches[0]).selection for member in members if member.caches]
        known = dict.fromkeys(root for selection in chosen for root in selection.roots)
        return replace(stored.selection, excluded=(*stored.selection.excluded, *known))

    def manifest(self, caches: Sequence[str]) -> Document:
        """The manifest of a whole document, made from the manifests of its parts."""
        parts = [part for part in map(self._index.manifest, caches) if part.spans]
        spans = {span.path: span for part in parts for span in part.spans}
        return replace(parts[0], spans=tuple(spans.values()), is_part=False) if parts else Document()

    def changes(self, caches: Sequence[str], ocr_cache: Path, patience_seconds: float = math.inf) -> Changes:
        """The changes in a document's files. If all of them are gone, an update keeps it, so that is no change."""
        manifest = self.manifest(caches)
        found = find_changes(manifest, ocr_cache, patience_seconds)
        return Changes(missing=found.missing, received=found.received) if found.leave_nothing_of(manifest) else found

    def has_lost_its_files(self, caches: Sequence[str], ocr_cache: Path) -> bool:
        """Whether all of a document's files have gone, and no others have taken their place."""
        spans = self.manifest(caches).spans
        has_none = all(span.has_file and not os.path.lexists(span.path) for span in spans)
        return bool(spans) and has_none and not self.changes(caches, ocr_cache)

    def newcomers(self, id: str, ocr_cache: Path, patience_seconds: float = math.inf) -> Changes:
        """The new files that an update would add to a collection as documents."""
        stored = self.holding(id)
        if stored.id != id or stored.together:
            return Changes()
        return find_changes(Document(selection=self.unclaimed(stored)), ocr_cache, patience_seconds)

    def rename(self, id: str, name: str) -> None:
        """Rename a cache, a document or a collection. A document and its only cache share one name."""
        name = checked_name(name)
        member = self.members.with_id_or_cache(id)
        if self.stored.get(id):
            self.stored.change({id: lambda stored: stored and replace(stored, name=name)})
        elif member and (member.id == id or member.caches == (id,)):
            self.members.edit(member.id, name=name)
            if len(member.caches) == 1:
                self._edits.rename(member.caches[0], name)
        else:
            self._edits.rename(id, name)

    def set_note(self, id: str, note: str) -> None:
        """Set the note of a cache or a collection."""
        if self.stored.get(id):
            self.stored.change({id: lambda stored: stored and replace(stored, note=phrases.well_formed(note))})
        else:
            self._edits.set_note(id, note)

    def begin(self, name: str, like: Cache, recipe: Recipe) -> str:
        """Create an empty collection whose documents will be read with the model of `like`."""
        stored = StoredCollection(id=new_id(), name=name, model=like.model, recipe=recipe, created=time.time())
        self.stored.put(stored)
        return stored.id

    def take_in(self, id: str, caches: Sequence[Cache]) -> None:
        """Put caches into a collection. A cache of another collection moves with its whole document."""
        stored, members = self.holding(id), self.members.all()
        holders = {cache: member for member in members for cache in member.caches}
        own = [member.position for member in members if member.collection == stored.id]
        check_size(len(own) + len(caches))
        taken: dict[str, Member] = {}
        leaving: list[Member] = []
        for position, cache in enumerate(caches, max(own, default=0) + 1):
            selection = self._index.manifest(cache.id).selection
            new = Member(
                collection=stored.id, name=cache.name, position=position, selection=selection, caches=(cache.id,)
            )
            member = holders.get(cache.id, new)
            if member is new or member.collection != stored.id:
                leaving += [] if member is new else [member]
                taken[member.id] = replace(member, collection=stored.id, position=position)
        self.leave_out(leaving)
        self.members.put(*taken.values())

    def leave_out(self, members: Sequence[Member]) -> None:
        """Call this before documents leave a collection: private ones stay private, and updates ignore their files."""

        def without(stored: StoredCollection) -> StoredCollection:
            roots = (root for member in members if member.collection == stored.id for root in member.selection.roots)
            excluded = tuple(dict.fromkeys((*stored.selection.excluded, *roots)))
            return replace(stored, selection=replace(stored.selection, excluded=excluded))

        if members:
            self.privacy.keep_hidden([id for member in members for id in (member.id, *member.all_caches)])
            self.stored.change({member.collection: lambda stored: stored and without(stored) for member in members})


def no_such_collection() -> NotFoundError:
    return NotFoundError("That collection is no longer in the library.", "List the collections to see their ids.")


def check_size(documents: int) -> None:
    if documents > MAX_DOCUMENTS:
        cause = f"A collection cannot have more than {MAX_DOCUMENTS:,} documents."
        raise BadInputError(cause, "Make several, or read the files all together.")


def _document(member: Member, caches: Mapping[str, Cache]) -> CollectedDocument:
    parts = tuple(caches[id] for id in member.caches if id in caches)
    problem = NOT_OPENED if member.is_pending else member.problem
    if not problem and (missing := len(member.caches) - len(parts)):
        what = f"{missing} of its {len(member.caches)} parts" if len(member.caches) > 1 else "Its cache"
        problem = f"{what} {'is' if missing == 1 else 'are'} missing from the library. Update to read that again."
    is_paused = bool(member.update or member.rebuild)
    return CollectedDocument(member.id, member.name, parts, problem, is_paused, member.selection.joined)
