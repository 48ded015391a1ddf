"""The list model of the New Cache sheet: its sources, ticked or not, followed by the skipped files."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from PySide6.QtCore import QAbstractListModel, QModelIndex, QObject, Qt, Signal

from preheat.sources.document import Document, Selection, Skipped, Source, assemble
from preheat.sources.gather import Gathering, often_edited_last
from preheat.sources.paths import with_folders
from preheat.sources.scan import UNTICKED
from preheat.sources.source_change import SourceChange
from preheat_gui.widgets.labels import tooltip
from preheat_gui.widgets.rows import Index


class SourceModel(QAbstractListModel):
    """`reselected` is emitted when files must be read, and `edited` when the document changes without that."""

    reselected = Signal()
    edited = Signal()

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.selection = self._last_read = Selection()
        self.sources: list[Source] = []
        self.skipped: list[Skipped] = []
        self.unticked: set[str] = set()
        self.tokens: dict[str, int] = {}
        self.context_tokens: int | None = None

    def item(self, row: int) -> Source | Skipped:
        return self.sources[row] if row < len(self.sources) else self.skipped[row - len(self.sources)]

    def document(self) -> Document:
        files = {source.path for source in self.sources if not source.is_pasted}
        excluded = tuple(sorted({*self.selection.excluded, *(self.unticked & files)}))
        selection = replace(self.selection, excluded=excluded)
        unticked = [Skipped(s.path, s.name, UNTICKED, can_include=True) for s in self.sources if s.path in excluded]
        ticked = [source for source in self.sources if source.path not in self.unticked]
        return assemble(ticked, selection, skipped=[*self.skipped, *unticked])

    def add(self, inputs: Sequence[str | Source]) -> None:
        roots = (*self.selection.roots, *(item for item in inputs if isinstance(item, str)))
        excluded = tuple(path for path in self.selection.excluded if path not in roots)
        self.selection = replace(self.selection, roots=tuple(dict.fromkeys(roots)), excluded=excluded)
        self._reset([*self.sources, *(item for item in inputs if isinstance(item, Source))], self.skipped)
        self.reselected.emit()

    def remove(self, rows: Sequence[int]) -> None:
        """Removes the rows. A folder's file is excluded from it, and the folder is removed with its last file."""
        gone = {self.item(row).path for row in rows}
        kept = [source for source in self.sources if source.path not in gone]
        emptied = with_folders(gone) - with_folders(source.path for source in kept)
        roots = [root for root in self.selection.roots if root in emptied]
        self.selection = SourceChange(remove=(*gone, *roots)).reduced(self.selection)
        self._reset(kept, self.skipped)
        self.reselected.emit()

    def revert_selection(self) -> None:
        """Forgets the paths that were added since the last successful read."""
        self.selection = self._last_read

    def set_gathered(self, gathering: Gathering) -> None:
        self._last_read = self.selection
        self._reset(list(gathering.sources), sorted(gathering.skipped, key=lambda item: not item.is_failure))
        self.edited.emit()

    def put_often_edited_last(self) -> None:
        self._reset(list(often_edited_last(self.sources)), self.skipped)
        self.edited.emit()

    def tick(self, rows: Sequence[int], ticked: bool) -> None:
        items = [self.item(row) for row in rows]
        paths = {item.path for item in items if isinstance(item, Source)}
        self.unticked = self.unticked - paths if ticked else self.unticked | paths
        self.dataChanged.emit(self.index(0), self.index(self.rowCount() - 1))
        if ticked and (back_in := tuple(item.path for item in items if isinstance(item, Skipped) and item.can_include)):
            excluded = tuple(path for path in self.selection.excluded if path not in back_in)
            self.selection = replace(self.selection, included=self.selection.included + back_in, excluded=excluded)
            self.reselected.emit()
        else:
            self.edited.emit()

    def remark(self, item: Source | Skipped) -> str:
        reasons = [item.why] if isinstance(item, Skipped) else item.notes
        advice = isinstance(item, Skipped) and item.is_failure and item.remedy
        remedy = [advice.removesuffix(".")] if advice else []
        return ". ".join(
            [*(text[:1].upper() + text[1:] for why in reasons if (text := why.removeprefix("is "))), *remedy]
        )

    def rowCount(self, parent: Index = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.sources) + len(self.skipped)

    def data(self, index: Index, role: int = Qt.ItemDataRole.DisplayRole) -> Any:
        item = self.item(index.row())
        if role == Qt.ItemDataRole.DisplayRole:
            return item.name
        if role == Qt.ItemDataRole.CheckStateRole:
            is_ticked = isinstance(item, Source) and item.path not in self.unticked
            return Qt.CheckState.Checked if is_ticked else Qt.CheckState.Unchecked
        if role == Qt.ItemDataRole.AccessibleDescriptionRole:
            return self.remark(item)
        if role == Qt.ItemDataRole.ToolTipRole:
            return tooltip("\n".join(filter(None, [item.name, self.remark(item)])))
        return None

    def setData(self, index: Index, value: Any, role: int = Qt.ItemDataRole.EditRole) -> bool:
        self.tick([index.row()], Qt.CheckState(value) == Qt.CheckState.Checked)
        return True

    def flags(self, index: Index) -> Qt.ItemFlag:
        if not index.isValid():
            return Qt.ItemFlag.ItemIsDropEnabled
        flags, item = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable, self.item(index.row())
        if isinstance(item, Source):
            return flags | Qt.ItemFlag.ItemIsUserCheckable | Qt.ItemFlag.ItemIsDragEnabled
        return flags | Qt.ItemFlag.ItemIsUserCheckable if item.can_include else flags

    def supportedDropActions(self) -> Qt.DropAction:
        return Qt.DropAction.MoveAction

    def moveRows(self, parent: Index, row: int, count: int, destination_parent: Index, before: int) -> bool:
        before = min(before, len(self.sources))
        is_in_range = before >= 0 and row + count <= len(self.sources)
        if not is_in_range or not self.beginMoveRows(parent, row, row + count - 1, parent, before):
            return False
        moved, self.sources[row : row + count] = self.sources[row : row + count], []
        at = before - count if before > row else before
        self.sources[at:at] = moved
        self.selection = replace(self.selection, is_ordered=True)
        self.endMoveRows()
        self.edited.emit()
        return True

    def _reset(self, sources: list[Source], skipped: list[Skipped]) -> None:
        self.beginResetModel()
        self.sources, self.skipped = sources, skipped
        self.endResetModel()
