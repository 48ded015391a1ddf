"""Deletes, restores and erases caches, documents and collections, and frees their disk space."""

from dataclasses import dataclass

from preheat import phrases
from preheat.events import Notice, Stage
from preheat.jobs.request import Request
from preheat.jobs.writing import unused
from preheat.runtime.locks import Resource
from preheat.runtime.runtime import Runtime
from preheat.steps import Steps
from preheat.store import recently_deleted
from preheat.store.deletions import Deletion
from preheat.store.library import Library
from preheat.store.listing import Cache, Collection
from preheat.store.private_texts import mark_loose_part
from preheat.store.store import Store
from preheat.store.target import Target


@dataclass(frozen=True)
class Delete(Request[Cache | Collection]):
    """Moves the target to the Trash. With `erase`, it erases the target and its chats, even if it is in the Trash."""

    cache: str
    erase: bool = False
    keeps_replies: bool = False

    uses_model = False

    def run(self, runtime: Runtime) -> Steps[Cache | Collection]:
        store = runtime.store
        id = self._find(store, self.cache).id
        # No job locks a document's own id, so a document can be deleted while the rest of its collection is read.
        with (yield from runtime.locks.take(Resource.COLLECTION, id)):
            found = self._find(store, id)
            ids = [cache.id for cache in found.caches] if isinstance(found, Target) else []
            runtime.skipped_caches.update(ids)
            with (yield from unused(runtime, ids)):
                found = self._find(store, id)  # Another job may have changed it during the wait.
                if self.erase or isinstance(found, Deletion):
                    store.erase(found, keeps_replies=self.keeps_replies)
                else:
                    store.delete(found)
        return Cache(found.id, found.name, "") if isinstance(found, Deletion) else found.as_result()

    def _find(self, store: Store, reference: str) -> Target | Deletion:
        return store.erasable(reference) if self.erase else store.resolve(reference)


@dataclass(frozen=True)
class Restore(Request[Cache | Collection]):
    cache: str

    can_stop = False
    uses_model = False

    def run(self, runtime: Runtime) -> Steps[Cache | Collection]:
        deletion = recently_deleted.find(library := runtime.store.library(), self.cache)
        for notice in mark_loose_part(library, deletion.id, deletion.name):
            yield Notice(notice)
        restored = recently_deleted.restore(library, deletion)
        if unread := [cache.name for cache in restored.caches if cache.id in deletion.caches and cache.is_unread]:
            names = phrases.listing([f"“{name}”" for name in unread], 3)
            yield Notice(f"The text and the chats of {names} are back. Resume to have the model read that text again.")
        return restored.as_result()


@dataclass(frozen=True)
class EraseDeleted(Request[None]):
    ids: tuple[str, ...]
    keeps_replies: bool = False

    can_stop = False
    uses_model = False

    def run(self, runtime: Runtime) -> Steps[None]:
        yield from ()
        if deletions := [each for each in recently_deleted.listed(runtime.store.library()) if each.id in self.ids]:
            runtime.store.erase(*deletions, keeps_replies=self.keeps_replies)


@dataclass(frozen=True)
class Free(Request[Cache | Collection]):
    """Leaves only the text and tokens of the target's caches."""

    cache: str

    uses_model = False

    def run(self, runtime: Runtime) -> Steps[Cache | Collection]:
        library = runtime.store.library()
        target = library.resolve(self.cache)
        caches = Library.freeable(target)
        library.take_over_update(target.id)
        for number, cache in enumerate(caches):
            yield Stage(f"Freeing {cache.name}", number, len(caches))
            with (yield from unused(runtime, [cache.id])):
                library.free(cache)
        return library.resolve(target.id).as_result()
