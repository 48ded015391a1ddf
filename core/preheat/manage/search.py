"""Searches the library, and keeps the search index up to date."""

import math
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from typing import TypeVar

from preheat.errors import BusyError, DiskError
from preheat.jobs.request import Request
from preheat.manage.search_finder import Finder
from preheat.runtime.runtime import Runtime
from preheat.steps import Steps
from preheat.store.library import Library
from preheat.store.search.file import IndexDroppedError
from preheat.store.search.hits import SearchResult
from preheat.store.search.words import SearchQuery
from preheat.store.search_indexer import update_index

T = TypeVar("T")

_STILL_INDEXING = "The library is still being indexed, so there may be more."


@dataclass(frozen=True)
class Search(Request[SearchResult]):
    """The search first indexes what is new, for at most `patience_seconds`."""

    words: str
    shows_private: bool = True
    patience_seconds: float = math.inf

    uses_model = False

    def run(self, runtime: Runtime) -> Steps[SearchResult]:
        if not (query := SearchQuery(self.words)):
            return SearchResult()
        return (yield from _retrying(lambda: self._find(runtime.store.library(), query)))

    def _find(self, library: Library, query: SearchQuery) -> Steps[SearchResult]:
        deadline = time.monotonic() + self.patience_seconds
        caches, is_behind = library.caches(), False
        finder = Finder(library, caches, query, frozenset() if self.shows_private else library.privacy.hidden())
        try:
            with closing(update_index(library, caches)) as steps:
                for step in steps:
                    yield step
                    if is_behind := time.monotonic() > deadline:
                        break
            with library.search.open() as index:
                found = finder.everything(index)
        except (DiskError, BusyError) as error:
            return replace(finder.names(), notices=(f"Only names and notes were searched. {error}",))
        return replace(found, notices=(_STILL_INDEXING,), is_behind=True) if is_behind else found


@dataclass(frozen=True)
class KeepIndex(Request[None]):
    """Brings the index up to date. With `anew`, the index is deleted first."""

    anew: bool = False

    uses_model = False

    def run(self, runtime: Runtime) -> Steps[None]:
        library = runtime.store.library()
        if self.anew:
            library.search.drop()
        yield from _retrying(lambda: update_index(library, library.caches()))


def _retrying(work: Callable[[], Steps[T]]) -> Steps[T]:
    """A damaged index is deleted when it is found, so the second attempt builds a new one."""
    with suppress(IndexDroppedError):
        return (yield from work())
    return (yield from work())
