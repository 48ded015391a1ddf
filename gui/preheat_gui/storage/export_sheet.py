"""Chooses what an export holds: an archive for Preheat, or one cache's file for mlx-lm."""

from collections.abc import Sequence
from pathlib import Path

from PySide6.QtWidgets import QCheckBox, QComboBox, QWidget

from preheat import phrases
from preheat.manage.export_archive import ExportArchive
from preheat.manage.transfer import Export
from preheat.store.archive.file import ARCHIVE_SUFFIX
from preheat.store.cachefile import SUFFIX
from preheat.store.layouts import Layout
from preheat.store.target import Target
from preheat_gui.state.app import AppState
from preheat_gui.widgets import dialogs
from preheat_gui.widgets.labels import Label
from preheat_gui.widgets.layout import column, named

_FORMATS = {
    "Preheat archive": None,
    "File for mlx-lm 0.32 or later": Layout.CURRENT,
    "File for mlx-lm 0.31 or earlier": Layout.OLD,
}


class ExportSheet(dialogs.Sheet):
    def __init__(self, parent: QWidget, state: AppState, targets: Sequence[Target]) -> None:
        super().__init__(parent, "Export", "Export…")
        self._window, self._state, self._targets = parent, state, targets
        self.formats, self.about = named(QComboBox(), "Format"), Label(quiet=True, wrap=True)
        self.formats.addItems(list(_FORMATS))
        self.text_only, self.with_chats = QCheckBox("Text only"), QCheckBox("Include the chats")
        self.about.setMinimumHeight(5 * self.fontMetrics().lineSpacing())
        self.set_body(column(self.formats, self.text_only, self.with_chats, self.about), 460)
        self.formats.setVisible(len(targets) == 1 and targets[0].cache is not None)
        for signal in (self.formats.currentIndexChanged, self.text_only.toggled, self.with_chats.toggled):
            signal.connect(self._describe)
        self._describe()

    def accept(self) -> None:
        state, ids, layout = self._state, tuple(each.id for each in self._targets), _FORMATS[self.formats.currentText()]
        options, name = (self.text_only.isChecked(), self.with_chats.isChecked()), self._targets[0].name
        name += f" and {len(ids) - 1:,} more" if len(ids) > 1 else ""

        def export(path: Path) -> None:
            state.jobs.submit(
                Export(ids[0], path, layout) if layout else ExportArchive(ids, path, *options), f"Exporting {name}"
            )

        super().accept()
        dialogs.choose_destination(self._window, "Export", name, SUFFIX if layout else ARCHIVE_SUFFIX, export)

    def _describe(self) -> None:
        is_archive, size = not self.formats.currentIndex(), phrases.size(sum(each.bytes for each in self._targets))
        has_text = all(cache.has_text for each in self._targets for cache in each.caches)
        self.text_only.setEnabled(is_archive and has_text)
        self.with_chats.setEnabled(is_archive)
        if is_archive and self.text_only.isChecked():
            cost = "It is usually small enough to mail, and the receiver’s model has to read the text."
        else:
            cost = f"It takes {size}, and can be asked at once with the same model."
        holds = ["the full text of the sources"] * has_text + [
            "the tables with their ticks and corrections"
        ] * is_archive
        holds += ["the chats"] * (is_archive and self.with_chats.isChecked())
        caches = (cache for each in self._targets for cache in each.caches)
        if private := [f"“{cache.name}”" for cache in caches if cache.id in self._state.library.private]:
            cost += f" It includes what you marked as private: {phrases.listing(private, 3)}."
        self.about.setText(
            f"It contains {phrases.listing(holds)}, but not the note in Details. {cost}" if holds else cost
        )
