"""Frees, deletes and erases, after asking."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from PySide6.QtWidgets import QWidget

from preheat import phrases
from preheat.jobs.request import Finished, Outcome
from preheat.jobs.requests.delete import Delete
from preheat.jobs.requests.free import Free, RemoveModel
from preheat.jobs.requests.restore import EraseDeleted
from preheat.models.folder import title
from preheat.store.deletions import KEEP_DAYS
from preheat.store.listing import Cache
from preheat.store.usage import ModelUse
from preheat_gui.state.app import AppState
from preheat_gui.state.drafts import Draft
from preheat_gui.widgets import dialogs


class StorageCommands:
    """Their questions come up over `parent`."""

    def __init__(self, state: AppState, parent: QWidget) -> None:
        self._state, self._parent = state, parent

    def free(self, caches: Sequence[Cache]) -> None:
        def free_all() -> None:
            for cache in caches:
                self._stop_jobs_on(cache)
                self._state.jobs.submit(Free(cache.id), f"Freeing {cache.name}")

        text = (
            f"This gives back about {phrases.size(sum(cache.bytes for cache in caches))}. "
            "The text, chats and tables stay. Before the next question, Resume has the model read the text again."
        )
        dialogs.confirm(self._parent, f"Free the space of {_named(caches)}?", text, "Free Space", free_all)

    def delete(self, caches: Sequence[Cache]) -> None:
        known = self._state.shelf.collections
        collections = [known[cache.id] for cache in caches if cache.id in known]
        count = len(caches) - len(collections) + sum(len(collection.caches) for collection in collections)
        text = (
            f"This frees {phrases.size(sum(cache.bytes for cache in caches))} once the Trash is emptied. "
            f"Recently Deleted keeps the text, chats and tables for {KEEP_DAYS} days, unless you erase them there. "
            "Your source files are not touched."
        )
        text = f"That is {phrases.count(count, 'cache')}. {text}" if collections else text
        heading = f"Move {_named(caches)} to the Trash?"
        dialogs.confirm(self._parent, heading, text, "Move to Trash", partial(self._delete, caches))

    def erase(self, ids: Sequence[str], what: str) -> None:
        def erase() -> None:
            self._state.undo.forget(ids)
            for id in ids:
                self._state.drafts.set(id, Draft())
            self._state.jobs.submit(EraseDeleted(tuple(ids)), "Erasing")

        text = (
            "This removes it from the library, its backup and the search. A collection’s replies may still repeat it. "
            "A collection takes along the documents that were deleted from it. This cannot be undone."
        )
        dialogs.confirm(self._parent, f"Erase {what} for good?", text, "Erase", erase, risky=True)

    def erase_at_once(self, cache: Cache, then: Callable[[Delete], object]) -> None:
        text = f"This frees {phrases.size(cache.bytes)} at once, and cannot be undone. Its chats go too."
        erase = partial(then, Delete(cache.id, erase=True))
        dialogs.confirm(self._parent, f"Erase {_named([cache])} for good?", text, "Erase", erase, risky=True)

    def remove_model(self, use: ModelUse) -> None:
        names = phrases.listing([f"“{phrases.one_line(name, 60)}”" for name in use.needed_by], 8)
        needed = f"You cannot ask {names} until you download it again." if names else "No cache here needs it."
        text = f"This frees {phrases.size(use.bytes)}. {needed} Other apps on this computer may share this model."
        remove = partial(self._state.jobs.submit, RemoveModel(use.model), f"Removing {title(use.model)}")
        dialogs.confirm(self._parent, f"Remove {title(use.model)}?", text, "Remove", remove, risky=True)

    def _delete(self, caches: Sequence[Cache]) -> None:
        """They are undone together."""
        ended: dict[str, bool] = {}

        def note(cache: Cache, outcome: Outcome[Any]) -> None:
            # A document that was never read leaves nothing to bring back.
            ended[cache.id] = isinstance(outcome, Finished) and (cache.bytes > 0 or cache.id in tops)
            if len(ended) == len(caches) and (gone := [each for each in caches if ended[each.id]]):
                self._state.undo.note(_named(gone), [each.id for each in gone])

        tops = {cache.id for cache in caches if cache.id not in self._state.shelf.parents}
        for cache in caches:
            self._stop_jobs_on(cache)
            self._state.jobs.submit(Delete(cache.id), f"Deleting {cache.name}").ended.connect(partial(note, cache))

    def _stop_jobs_on(self, cache: Cache) -> None:
        for job in self._state.jobs.running():
            if job.cache == cache.id:
                job.stop()


def _named(caches: Sequence[Cache]) -> str:
    return f"“{phrases.one_line(caches[0].name, 60)}”" if len(caches) == 1 else f"these {len(caches):,} items"
