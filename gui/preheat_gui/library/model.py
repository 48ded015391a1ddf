"""The sidebar's list model: the library's targets, in the chosen order."""

from collections.abc import Callable
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QObject, Qt

from preheat import phrases
from preheat.models.folder import title
from preheat.store.listing import State
from preheat.store.target import Target, TargetKind
from preheat_gui.state.app import AppState
from preheat_gui.widgets.labels import tooltip
from preheat_gui.widgets.rows import Index

ORDERS: dict[str, Callable[[Target], Any]] = {
    "Date Added": lambda target: -target.created,
    "Last Used": lambda target: -target.last_used,
    "Name": lambda target: target.name.casefold(),
    "Size": lambda target: -target.bytes,
    "Tokens": lambda target: -target.total_tokens,
}


class LibraryModel(QAbstractListModel):
    """An expanded collection is followed by its documents. Parts have no rows of their own."""

    def __init__(self, state: AppState, parent: QObject) -> None:
        super().__init__(parent)
        self.targets: list[Target] = []
        self.expanded: set[str] = set()
        self.has_collections = False
        self._state = state
        self._ranks: dict[str, Any] = {}

    def fill(self, order: str, *, resort: bool = False) -> None:
        """Rebuilds the rows. Unless `resort` is set, a row keeps its place when its cache is used or grows."""
        library_state = self._state.library
        roots = [target for id, target in library_state.listed().items() if id not in library_state.parents]
        held = {} if resort or order == "Name" else self._ranks
        self._ranks = {root.id: held.get(root.id) or ORDERS[order](root) for root in roots}
        targets, self.has_collections = [], any(map(self.can_expand, roots))
        for root in sorted(roots, key=lambda root: self._ranks[root.id]):
            targets.append(root)
            if self.can_expand(root) and root.id in self.expanded:
                targets += library_state.documents_of(root)
        if [target.id for target in targets] == [target.id for target in self.targets]:
            self.targets = targets
            return
        self.beginResetModel()
        self.targets = targets
        self.endResetModel()

    def can_expand(self, target: Target) -> bool:
        return target.kind is TargetKind.COLLECTION and bool(target.documents)

    def is_expanded(self, row: int) -> bool:
        return self.can_expand(self.targets[row]) and any(map(self.is_nested, self.targets[row + 1 : row + 2]))

    def is_nested(self, target: Target) -> bool:
        return target.id in self._state.library.parents

    def badge(self, target: Target) -> tuple[str, str]:
        """Returns a word for the target's state, and its theme colour. A complete, current target usually has none."""
        if job := self._state.library.build_of(target.id):
            is_reading = job.progress and (job.cache == target.id or target.offset)
            return ("Reading", "link") if is_reading else ("Waiting", "quiet")
        if target.state is State.DAMAGED:
            return "Damaged", "danger"
        upkeep = self._state.library.upkeep_of(target.id)
        is_gone = target.id in self._state.sources.gone
        is_behind = target.is_unfinished or (self._state.sources.changes.get(target.id) and not is_gone)
        if upkeep and upkeep.is_updating and is_behind and not (upkeep.pause or upkeep.wait):
            return "Updating", "link"
        if target.state is State.PARTIAL:
            return ("Partial", "warning") if target.offset else ("Text only", "quiet")
        if target.problem:
            return "Not read", "danger"
        if upkeep and upkeep.pause and upkeep.id == target.id:
            return "Paused", "warning"
        if is_gone:
            return "File gone", "quiet"
        if is_behind:
            return "Changed", "warning"
        if target.cache and not target.cache.verified:
            return "Unverified", "quiet"
        return self.privacy(target) if self.is_nested(target) else "", "quiet"

    def privacy(self, target: Target) -> str:
        return "Private" if target.id in self._state.library.private else ""

    def share(self, target: Target) -> float | None:
        """Returns the fraction that has been read, or None if the row needs no progress bar."""
        if (job := self._state.jobs.build_of(target.id)) and job.progress:
            return job.progress.offset / job.progress.total_tokens
        is_partial = target.state is State.PARTIAL and target.offset and not self.is_nested(target)
        return target.offset / target.total_tokens if is_partial else None

    def summary(self, target: Target) -> str:
        if not target.is_saved:
            return "Not saved yet"
        if not target.cache:
            count = target.describe_count()
            return count if self.is_nested(target) else f"{count} · {phrases.size(target.bytes)}"
        tokens = f"{target.describe_tokens()} tokens · " if target.offset else ""
        return tokens + phrases.size(target.bytes)

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.targets)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        target = self.targets[index.row()]
        if role == Qt.ItemDataRole.DisplayRole:
            return target.name
        if role == Qt.ItemDataRole.AccessibleTextRole:
            expansion = (
                ("expanded" if self.is_expanded(index.row()) else "collapsed") if self.can_expand(target) else ""
            )
            facts = [target.name, self.badge(target)[0], self.summary(target), self.privacy(target)]
            return ", ".join(filter(None, [*facts, title(target.model_in_use), expansion]))
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip("\n".join(filter(None, [target.name, target.note[:300], target.problem])))
        return None
