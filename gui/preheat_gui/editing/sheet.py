"""Previews a change by showing how much the model would have to read again."""

from dataclasses import replace

from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QWidget

from preheat import phrases
from preheat.ingest.requests import PreviewUpdate, Update
from preheat.results import UpdatePreview
from preheat.store.target import Target
from preheat_gui.new_cache.reuse import ReuseButton
from preheat_gui.state.app import AppState
from preheat_gui.state.jobs import LatestJob
from preheat_gui.triggers import delayed
from preheat_gui.widgets.dialogs import Sheet
from preheat_gui.widgets.labels import Label
from preheat_gui.widgets.layout import column, panel, row
from preheat_gui.widgets.text_viewer import editing_box

_PAUSE_MILLISECONDS = 400


class EditSheet(Sheet):
    """If the `update` has instructions, the sheet has a field to edit them."""

    def __init__(
        self, parent: QWidget, state: AppState, target: Target, update: Update, words: tuple[str, str, str]
    ) -> None:
        heading, about, verb = words
        super().__init__(parent, heading, verb)
        self._update = update
        self._job = LatestJob(state.jobs)
        self.cost = Label(wrap=True)
        self.cost.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        self._timer = delayed(self, _PAUSE_MILLISECONDS, self._preview)
        body = column(Label(about, quiet=True, wrap=True), spacing=12)
        if update.instructions is not None:
            example = "For example: Answer briefly, and quote the clause."
            self.field = editing_box("Instructions", example, update.instructions)
            self.field.moveCursor(QTextCursor.MoveOperation.End)
            self.field.textChanged.connect(self._on_typed)
            body.addWidget(self.field, 1)
            body.addLayout(row(ReuseButton(state, self.field), None))
        body.addWidget(panel(row(self.cost, margins=(12, 8, 12, 8)), "info"))
        self.set_body(body, 520, 380 if update.instructions is not None else 0)
        self.accepted.connect(lambda: state.jobs.submit(self._update, f"Updating {target.name}"))
        self._invalidate()
        self._preview()

    def done(self, result: int) -> None:
        self._abandon()
        super().done(result)

    def _on_typed(self) -> None:
        self._update = replace(self._update, instructions=phrases.well_formed(self.field.toPlainText()).strip())
        self._invalidate()
        self._timer.start()

    def _abandon(self) -> None:
        self._timer.stop()
        self._job.abandon()

    def _invalidate(self) -> None:
        self._abandon()
        self.cost.setText("Calculating how much has to be read again…")
        self.primary.setEnabled(False)

    def _preview(self) -> None:
        job = self._job.submit(PreviewUpdate(self._update))
        job.finished.connect(self._show)
        job.failed.connect(lambda error: self.cost.setText(str(error)))

    def _show(self, preview: UpdatePreview) -> None:
        self.cost.setText(f"{preview.describe()} The chats stay.")
        self.primary.setEnabled(True)
