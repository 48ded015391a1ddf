"""The field for a cache's or a collection's note, which saves itself."""

from PySide6.QtGui import QHideEvent
from PySide6.QtWidgets import QWidget

from preheat.store.target import Target
from preheat_gui.state.app import AppState
from preheat_gui.triggers import delayed
from preheat_gui.widgets.labels import Label
from preheat_gui.widgets.layout import column
from preheat_gui.widgets.text_viewer import editing_box


class NoteField(QWidget):
    def __init__(self, state: AppState, height: int) -> None:
        super().__init__()
        self._state, self._saved = state, ""
        self._target: Target | None = None
        self.box = editing_box("Note", "Add a note")
        self.box.setFixedHeight(height)
        self.box.setAcceptDrops(False)
        self._save_soon = delayed(self, 800, self.save)
        self.box.textChanged.connect(self._save_soon.start)
        self.setLayout(column(Label("Note", bold=True), self.box))

    def show_target(self, target: Target) -> None:
        if is_other := not self._target or target.id != self._target.id:
            self.save()
        # The note that is being typed is newer than the one in the library's listing.
        if is_other or (self._target and target.note not in (self._target.note, self._saved)):
            self.box.setPlainText(target.note)
            self.box.document().setModified(False)
        self._target = target

    def save(self) -> None:
        if (target := self._target) and self._state.library.is_open and self.box.document().isModified():
            self.box.document().setModified(False)
            note = self._saved = self.box.toPlainText()
            self._state.library.edit(lambda library: library.collections.set_note(target.id, note))

    def hideEvent(self, event: QHideEvent) -> None:
        self.save()
