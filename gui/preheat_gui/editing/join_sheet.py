"""Chooses the documents of a collection that are to be read together with one of them."""

from collections.abc import Sequence

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QListWidget, QListWidgetItem, QWidget

from preheat import phrases
from preheat.ingest.requests import Join
from preheat.store.deletions import KEEP_DAYS
from preheat.store.listing import CollectedDocument
from preheat.store.target import Target
from preheat_gui.state.app import AppState
from preheat_gui.widgets.dialogs import Sheet
from preheat_gui.widgets.labels import Label
from preheat_gui.widgets.layout import column, named, styled

_AFTERWARDS = (
    "The model reads only the added text. Each added document’s own row and chats go to Recently Deleted, "
    f"and Read Separately brings them back within {KEEP_DAYS} days."
)


class JoinSheet(Sheet):
    """The `suggested` documents are listed first, and are ticked."""

    def __init__(
        self,
        parent: QWidget,
        state: AppState,
        collection: Target,
        document: CollectedDocument,
        suggested: Sequence[str],
    ) -> None:
        super().__init__(parent, "Read Together With", "Read Together")
        others = {each.id: each for each in collection.documents if each.caches and each.id != document.id}
        self._ids = [*suggested, *(id for id in others if id not in suggested)]
        self.documents = named(styled(QListWidget(), "card"), "Documents")
        self.documents.setStyleSheet("QListWidget { padding: 4px; } QListWidget::item { padding: 4px; }")
        for id in self._ids:
            item = QListWidgetItem(others[id].name, self.documents)
            item.setCheckState(Qt.CheckState.Checked if id in suggested else Qt.CheckState.Unchecked)
        name = phrases.one_line(document.name, 60)
        about = Label(f"Tick the amendments or schedules of “{name}”. They become one document with it.", wrap=True)
        self.set_body(column(about, (self.documents, 1), Label(_AFTERWARDS, quiet=True, wrap=True)), 520, 440)
        self.documents.setCurrentRow(0)
        self.documents.setFocus()
        self.documents.itemChanged.connect(lambda: self.primary.setEnabled(bool(self._ticked())))
        self.primary.setEnabled(bool(suggested))
        self.accepted.connect(lambda: state.jobs.submit(Join(document.id, self._ticked()), f"Reading {document.name}"))

    def _ticked(self) -> tuple[str, ...]:
        items = map(self.documents.item, range(len(self._ids)))
        return tuple(
            id for id, item in zip(self._ids, items, strict=True) if item.checkState() == Qt.CheckState.Checked
        )
