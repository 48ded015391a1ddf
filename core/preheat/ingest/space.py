"""Frees the least recently used caches while the library is larger than the limit that the user has set."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from preheat import phrases
from preheat.errors import PreheatError
from preheat.jobs.request import Request
from preheat.jobs.writing import unused
from preheat.runtime.locks import Resource
from preheat.runtime.runtime import Runtime
from preheat.steps import Steps, Stop
from preheat.store.library import Library
from preheat.store.listing import State
from preheat.store.target import Target, top_level


@dataclass(frozen=True)
class KeepWithinLimit(Request[None]):
    uses_model = False

    def run(self, runtime: Runtime) -> Steps[None]:
        return keep_within_limit(runtime)


def keep_within_limit(runtime: Runtime, *, arrived: Sequence[str] = (), is_automatic: bool = False) -> Steps[None]:
    """Caches that have just `arrived` count as used now. No stop or failure here affects the job that ran before."""
    freed = []
    with suppress(Stop, PreheatError):
        library, limit = runtime.store.library(), runtime.store.home.settings().space_limit_bytes
        library.edits.note_arrival(arrived)
        if not limit or (before := library.paths.total_bytes()) <= limit:
            return
        caches = library.caches()
        targets = (each for each in top_level(caches, library.collections.listed(caches)) if each.offset)
        filling = (table for table in library.tables.all() if runtime.locks.is_taken(Resource.TABLE, table.id))
        spared = {*arrived, *(id for table in filling for id in table.targets)}
        # The one that was used last counts as in use, which also spares what has just been read.
        for target in sorted(targets, key=lambda each: each.last_used)[:-1]:
            if library.paths.total_bytes() > limit and spared.isdisjoint(target.ids) and _may_be_freed(runtime, target):
                with suppress(PreheatError):  # Another process is working on it.
                    yield from _free(runtime, library, target)
                    freed.append(f"“{target.name}”")
        if freed or not is_automatic:
            library.catalogue.tell(_outcome(freed, limit, before, library.paths.total_bytes()))


def _may_be_freed(runtime: Runtime, target: Target) -> bool:
    locks = (Resource.COLLECTION, Resource.FILE, Resource.STATE)
    is_in_use = any(runtime.locks.is_taken(lock, id) for lock in locks for id in target.ids)
    is_kept = target.kept_current or any(cache.kept_current for cache in target.caches)
    can_be_read_again = all(cache.has_text and cache.state is not State.DAMAGED for cache in target.caches)
    return can_be_read_again and not (is_in_use or is_kept or target.update_paused)


def _free(runtime: Runtime, library: Library, target: Target) -> Steps[None]:
    for cache in Library.freeable(target):
        with (yield from unused(runtime, [cache.id])):
            if target.cache:
                library.free(cache)
                continue
            with library.locks.cache(target.id, target.name):
                library.free(cache)


def _outcome(freed: list[str], limit: int, before: int, after: int) -> str:
    size, sentences = phrases.size, []
    if freed:
        sentences.append(
            f"To stay within the limit of {size(limit)}, Preheat freed {size(before - after)} from "
            f"{phrases.listing(freed, 10)}. The text, chats and tables are kept, and Resume reads the text again."
        )
    if after > limit:
        sentences.append(
            f"The library takes {size(after)}, which is over the limit of {size(limit)}. What remains is in use, is "
            "kept up to date, has an unfinished update, or could not be read again."
        )
    return " ".join(sentences)
