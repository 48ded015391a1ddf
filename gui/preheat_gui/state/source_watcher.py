"""Finds out, in the background, which targets' sources have changed."""

import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import QObject, QTimer, Signal

from preheat.errors import PreheatError
from preheat.sources.changes import Changes
from preheat.store.store import Store
from preheat_gui.state.io_queue import IoQueue
from preheat_gui.state.library_state import LibraryState
from preheat_gui.triggers import delayed

_PAUSE_MILLISECONDS = 200
_WATCH_SECONDS = 3
_SECONDS_AT_A_TIME = 0.2


@dataclass(frozen=True)
class _Comparison:
    """`is_gone` has the id of each of the target's documents, and of their parts."""

    changes: Changes
    is_gone: dict[str, bool]
    seconds: float


class SourceWatcher(QObject):
    """`found` is emitted once for each batch of comparisons that finds a difference.

    `gone` has the ids of the documents and caches whose source files are all missing.
    """

    found = Signal()

    def __init__(self, store: Store, library_state: LibraryState, parent: QObject) -> None:
        super().__init__(parent)
        self.changes: dict[str, Changes] = {}
        self.gone: set[str] = set()
        self._store, self._library_state = store, library_state
        self._io_queue = IoQueue(self)
        self._due: list[str] = []
        self._watched = ""
        self._timer = delayed(self, _PAUSE_MILLISECONDS, lambda: self._check_first([self._watched]))
        library_state.rewritten.connect(self._check_again)

    def check_all(self) -> None:
        self._check_first([self._watched, *self._library_state.targets])

    def watch(self, id: str) -> None:
        """Compares this target with its sources repeatedly, for as long as it is on screen."""
        if id != self._watched:
            self._watched = id
            self._timer.start(_PAUSE_MILLISECONDS)

    def shut_down(self) -> None:
        self._io_queue.shut_down(wait=False)

    def _check_again(self, ids: list[str]) -> None:
        ids = list(dict.fromkeys(each for id in ids for each in self._library_state.with_parents(id)))
        for id in ids:
            self.changes.pop(id, None)
        QTimer.singleShot(_PAUSE_MILLISECONDS, self, partial(self._check_first, ids))

    def _check_first(self, ids: list[str]) -> None:
        self._due = list(filter(None, dict.fromkeys([*ids, *self._due])))
        if self._due and not self._io_queue.pending:
            self._io_queue.run(partial(self._compare, self._due), self, self._apply)

    def _compare(self, ids: list[str]) -> dict[str, _Comparison]:
        """Compares as many of the targets as fit in one time slice."""
        found, begun = {}, time.monotonic()
        for id in ids:
            found[id] = self._compare_one(id)
            if time.monotonic() - begun > _SECONDS_AT_A_TIME:
                break
        return found

    def _compare_one(self, id: str) -> _Comparison:
        started, changes, is_gone = time.monotonic(), Changes(), dict[str, bool]()
        with suppress(PreheatError):  # An update would report the error.
            if target := self._library_state.targets.get(id):
                library, ocr_cache = self._store.library(), self._store.home.ocr_cache
                changes = library.changes(target, ocr_cache)
                may_be_gone = bool(changes.vanished or changes.missing)
                for document in target.documents:
                    parts = [cache.id for cache in document.caches]
                    has_none = may_be_gone and library.collections.has_lost_its_files(parts, ocr_cache)
                    is_gone |= dict.fromkeys([document.id, *parts], has_none)
        return _Comparison(changes, is_gone, time.monotonic() - started)

    def _apply(self, found: dict[str, _Comparison]) -> None:
        self._due = [id for id in self._due if id not in found]
        is_gone, was_gone = {id: flag for each in found.values() for id, flag in each.is_gone.items()}, self.gone
        self.gone = (was_gone - is_gone.keys()) | set(filter(is_gone.get, is_gone))
        changed = {id: each.changes for id, each in found.items() if each.changes != self.changes.get(id, Changes())}
        if changed or self.gone != was_gone:
            self.changes |= changed
            self.found.emit()
            # When a collection has changed, each of its documents is compared too.
            self._due += [each for each, parent in self._library_state.parents.items() if parent in changed]
        if self._watched in found and not self._timer.isActive():
            # A folder that is slow to scan is scanned less often.
            seconds = found[self._watched].seconds
            self._timer.start(int(1000 * max(_WATCH_SECONDS, 50 * seconds)))
        self._check_first([])
