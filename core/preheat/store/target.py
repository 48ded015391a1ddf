"""`Target` gives a cache, a document and a collection one shape: a list of documents, each with its parts."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import StrEnum
from functools import cached_property

from preheat import phrases
from preheat.store.listing import NOT_OPENED, Cache, CollectedDocument, Collection, State, describe_tokens


class TargetKind(StrEnum):
    CACHE = "cache"
    DOCUMENT = "document"
    COLLECTION = "collection"
    # A job is creating the target and has saved nothing yet. The window lists it, but `resolve` cannot find it.
    UNSAVED = "unsaved"
    # Several targets that are asked together. It has the id of the first, and is never stored.
    GROUP = "group"


@dataclass(frozen=True)
class Target:
    """A cache by itself is one document of one part. `notices` are about the files that a collection left out."""

    id: str
    name: str
    kind: TargetKind
    model: str
    documents: tuple[CollectedDocument, ...]
    created: float = 0
    notices: tuple[str, ...] = ()
    members: tuple["Target", ...] = ()
    note: str = ""
    kept_current: bool = False

    @classmethod
    def of_cache(cls, cache: Cache) -> "Target":
        document = CollectedDocument(cache.id, cache.name, (cache,))
        traits = (cache.id, cache.name, TargetKind.CACHE, cache.model, (document,), cache.created)
        return cls(*traits, note=cache.note, kept_current=cache.kept_current)

    @classmethod
    def of_document(cls, document: CollectedDocument, collection: "Target") -> "Target":
        return cls(document.id, document.name, TargetKind.DOCUMENT, collection.model, (document,), collection.created)

    @classmethod
    def of_collection(cls, each: Collection) -> "Target":
        return cls(kind=TargetKind.COLLECTION, **vars(each))

    def together_with(self, others: Sequence["Target"]) -> "Target":
        """No cache is in it twice, and documents of one name are told apart by their targets' names."""
        members = tuple({each.id: each for each in (self, *others)}.values())
        if len(members) == 1:
            return self
        everything = [(document, member) for member in members for document in member.documents]
        largest_first = sorted((document for document, _ in everything), key=lambda each: -len(each.caches))
        holders = {cache.id: document.id for document in reversed(largest_first) for cache in document.caches}
        kept = {d.id: (d, member) for d, member in everything if all(holders[c.id] == d.id for c in d.caches)}
        uses = Counter(document.name for document, _ in kept.values())
        documents = (
            replace(each, name=f"{each.name} in {member.name}") if uses[each.name] > 1 and not member.cache else each
            for each, member in kept.values()
        )
        name, notices = phrases.listing([each.name for each in members], 3), (n for m in members for n in m.notices)
        group = Target(self.id, name, TargetKind.GROUP, self.model, tuple(documents), self.created)
        return replace(group, notices=tuple(dict.fromkeys(notices)), members=members)

    @property
    def caches(self) -> list[Cache]:
        return [cache for document in self.documents for cache in document.caches]

    @property
    def ids(self) -> set[str]:
        """Its own id, with those of its documents and their parts."""
        return {self.id, *(document.id for document in self.documents), *(cache.id for cache in self.caches)}

    @property
    def cache(self) -> Cache | None:
        """The cache, if the target is a single cache. None for a document or a collection, even with only one part."""
        return self.caches[0] if self.kind is TargetKind.CACHE else None

    @property
    def is_saved(self) -> bool:
        return self.kind is not TargetKind.UNSAVED

    # The totals are cached because the window asks for them at every repaint, and a collection can have 5,000 caches.
    @cached_property
    def bytes(self) -> int:
        return sum(cache.bytes for cache in self.caches)

    @cached_property
    def offset(self) -> int:
        return sum(cache.offset for cache in self.caches)

    @cached_property
    def total_tokens(self) -> int:
        return sum(cache.total_tokens for cache in self.caches)

    @cached_property
    def updated(self) -> float:
        return self.cache.updated if self.cache else max([self.created, *(each.updated for each in self.caches)])

    @cached_property
    def last_used(self) -> float:
        return self.cache.last_used if self.cache else max([self.created, *(each.last_used for each in self.caches)])

    @cached_property
    def is_unfinished(self) -> bool:
        has_work = any(document.problem == NOT_OPENED or document.update_paused for document in self.documents)
        return not self.is_saved or has_work or any(cache.is_unfinished for cache in self.caches)

    @property
    def state(self) -> State:
        """A damaged cache does not make its collection damaged, since the other caches can still be asked."""
        if self.cache:
            return self.cache.state
        return State.PARTIAL if self.is_unfinished else State.COMPLETE

    @property
    def update_paused(self) -> bool:
        return any(each.update_paused for each in self.documents) or any(each.update_paused for each in self.caches)

    @property
    def is_unread(self) -> bool:
        return self.state is State.PARTIAL and not self.offset

    @property
    def has_text(self) -> bool:
        return self.cache.has_text if self.cache else self.is_saved

    @property
    def problem(self) -> str:
        """A collection of several documents has no problem of its own: each document reports its own."""
        if self.cache:
            return self.cache.problem
        return self.documents[0].problem if len(self.documents) == 1 else ""

    @property
    def model_in_use(self) -> str:
        """The model of the first cache. After a rebuild it can differ from `model`, which reads new documents."""
        return next((cache.model for document in self.documents for cache in document.caches), self.model)

    def describe_count(self) -> str:
        """Counts the parts of a single document that has several, and otherwise the documents."""
        if len(self.documents) == 1 and len(self.caches) > 1:
            return phrases.count(len(self.caches), "part")
        return phrases.count(len(self.documents), "document")

    def describe_tokens(self) -> str:
        return describe_tokens(self.offset, self.total_tokens)

    def as_result(self) -> Cache | Collection:
        """Converts it for the Python API and the command line, which give a document as a collection of one."""
        return self.cache or self.as_collection()

    def as_collection(self) -> Collection:
        return Collection(**{field.name: getattr(self, field.name) for field in fields(Collection)})


def top_level(caches: Sequence[Cache], collections: Sequence[Target]) -> list[Target]:
    """The collections, and the caches that are in none."""
    collected = {cache.id for each in collections for cache in each.caches}
    return [*collections, *(Target.of_cache(cache) for cache in caches if cache.id not in collected)]


def list_targets(caches: Sequence[Cache], collections: Sequence[Target]) -> tuple[dict[str, Target], dict[str, str]]:
    """Returns every target by id, and for each one that is inside another, the id of that parent.

    A document that consists of one cache, and has no problem, is listed only as that cache.
    """
    targets, parents = list(collections), {}
    for collection in collections:
        for document in collection.documents:
            parent = collection.id
            if len(document.caches) != 1 or document.problem:
                targets.append(Target.of_document(document, collection))
                parents[document.id], parent = collection.id, document.id
            parents |= {cache.id: parent for cache in document.caches}
    return {target.id: target for target in [*targets, *map(Target.of_cache, caches)]}, parents
