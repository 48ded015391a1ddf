"""The caches that match the search, in the chosen order."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QObject, QPersistentModelIndex, Qt

from preheat import phrases
from preheat.models.folder import title
from preheat.store.listing import Cache, State
from preheat_gui.state.app import AppState
from preheat_gui.widgets.labels import tooltip

ORDERS: dict[str, Callable[[Cache], Any]] = {
    "Last Used": lambda cache: -cache.last_used,
    "Name": lambda cache: cache.name.casefold(),
    "Size": lambda cache: -cache.bytes,
    "Tokens": lambda cache: -cache.total_tokens,
}


class LibraryModel(QAbstractListModel):
    def __init__(self, state: AppState, parent: QObject) -> None:
        super().__init__(parent)
        self.caches: list[Cache] = []
        self._state = state

    def fill(self, found: set[str] | None, order: str) -> None:
        """`found` is None while nothing is searched for."""
        caches = [cache for cache in self._state.shelf.listed().values() if found is None or cache.id in found]
        caches.sort(key=ORDERS[order])
        if [cache.id for cache in caches] == [cache.id for cache in self.caches]:
            self.caches = caches
            return
        self.beginResetModel()
        self.caches = caches
        self.endResetModel()

    def badge(self, cache: Cache) -> tuple[str, str]:
        """A word on the cache's state, and the theme's colour for it. A complete, current cache has none."""
        if job := self._state.jobs.build_of(cache.id):
            return ("Reading", "accent") if job.progress else ("Waiting", "quiet")
        if cache.state is State.DAMAGED:
            return "Damaged", "danger"
        if cache.state is State.PARTIAL:
            return "Partial", "warning"
        if cache.update_paused or self._state.sources.changes.get(cache.id):
            return "Changed", "warning"
        return ("", "quiet") if cache.verified else ("Unverified", "quiet")

    def share(self, cache: Cache) -> float | None:
        """How much has been read, while that is not all."""
        if (job := self._state.jobs.build_of(cache.id)) and job.progress:
            return job.progress.offset / job.progress.total_tokens
        return cache.offset / cache.total_tokens if cache.state is State.PARTIAL and cache.path else None

    def rowCount(self, parent: QModelIndex | QPersistentModelIndex = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.caches)

    def data(self, index: QModelIndex | QPersistentModelIndex, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        cache = self.caches[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return cache.name
        if role == Qt.ItemDataRole.AccessibleTextRole:
            return ", ".join(filter(None, [cache.name, self.badge(cache)[0], figures(cache), title(cache.model)]))
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip("\n".join(filter(None, [cache.name, cache.note[:300], cache.problem])))
        return None


def figures(cache: Cache) -> str:
    if not cache.path:
        return "Not saved yet"
    tokens = f"{cache.describe_tokens()} tokens · " if cache.total_tokens else ""
    return tokens + phrases.size(cache.bytes)
