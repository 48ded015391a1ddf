"""Chooses the model and the KV precision with which some targets are read again, with one forecast for all."""

from collections.abc import Sequence

from PySide6.QtWidgets import QComboBox, QWidget

from preheat import phrases
from preheat.errors import PreheatError
from preheat.ingest.requests import ForecastRebuild, Rebuild
from preheat.results import Estimate
from preheat.store.library import Library
from preheat.store.record import FULL_PRECISION
from preheat.store.target import Target
from preheat_gui.new_cache.advanced import FEWER_BITS, PRECISIONS
from preheat_gui.new_cache.model_picker import ModelPicker
from preheat_gui.state.app import AppState
from preheat_gui.state.jobs import LatestJob
from preheat_gui.widgets.dialogs import Sheet
from preheat_gui.widgets.labels import Label, caption
from preheat_gui.widgets.layout import column, named, panel, row
from preheat_gui.widgets.messages import BannerArea, BannerSpec

_STAYS = "Names, chats, tables, ticks and corrections stay, and the old version answers until the new one is whole."


class RebuildSheet(Sheet):
    """If it `is_change`, what already has the chosen model and precision is not read again."""

    def __init__(self, parent: QWidget, state: AppState, targets: Sequence[Target], *, is_change: bool) -> None:
        super().__init__(parent, *(("Change Model", "Change") if is_change else ("Rebuild", "Rebuild")))
        self._state, self._targets, self._is_change = state, targets, is_change
        self._job, self._verb = LatestJob(state.jobs), self.primary.text()
        self._request: ForecastRebuild | None = None
        self.picker, self.precision = ModelPicker(state, targets[0].model_in_use), named(QComboBox(), "KV precision")
        self.precision.addItems(list(PRECISIONS))
        self._precision_part = panel(
            column(row(Label("KV precision"), None, self.precision), caption(FEWER_BITS, wrap=True), spacing=4)
        )
        self.forecast, self._banners = Label(wrap=True), BannerArea()
        self.forecast.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        names = phrases.listing([f"“{phrases.one_line(each.name, 40)}”" for each in targets], 3)
        about = Label(f"The model reads the stored text of {names} again. {_STAYS}", quiet=True, wrap=True)
        self.set_body(column(about, self.picker, self._precision_part, self.forecast, self._banners, spacing=12), 520)
        self.primary.setEnabled(False)
        self.picker.changed.connect(self._estimate)
        self.precision.activated.connect(self._estimate)
        state.library.run(self._stored_bits, self, self._begin, lambda _: self._estimate())

    def accept(self) -> None:
        self.picker.commit()
        if (request := self._request) and self.primary.isEnabled():
            verb = "Changing the model of" if self._is_change else "Rebuilding"
            for target in self._targets:
                rebuild = Rebuild(target.id, request.model, kv_bits=request.kv_bits, skips_same=self._is_change)
                self._state.jobs.submit(rebuild, f"{verb} {target.name}")
            super().accept()

    def done(self, result: int) -> None:
        self._job.abandon()
        super().done(result)

    def _stored_bits(self, library: Library) -> int | None:
        return library.record(self._targets[0].caches[0]).recipe.kv_bits

    def _begin(self, bits: int | None) -> None:
        self.precision.setCurrentIndex(next((at for at, own in enumerate(PRECISIONS.values()) if own == bits), 0))
        self._estimate()

    def _estimate(self) -> None:
        ids, bits = tuple(each.id for each in self._targets), PRECISIONS[self.precision.currentText()]
        self._request = ForecastRebuild(ids, self.picker.model, bits or FULL_PRECISION, self._is_change)
        self.primary.setEnabled(False)
        self.forecast.setText("Calculating the forecast…")
        job = self._job.submit(self._request)
        job.finished.connect(self._show)
        job.failed.connect(self._show_failure)

    def _show(self, estimate: Estimate) -> None:
        self._precision_part.setVisible(estimate.can_quantise or self.precision.currentIndex() > 0)
        self.forecast.setText(_describe(estimate))
        self._show_problem(estimate.problem)
        self.primary.setText(f"Download and {self._verb}" if estimate.download_bytes else self._verb)
        self.primary.setEnabled(bool(estimate.total_tokens) and not estimate.problem)

    def _show_failure(self, error: PreheatError) -> None:
        self.forecast.clear()
        self._show_problem(str(error))

    def _show_problem(self, text: str) -> None:
        self._banners.show_banners(*([BannerSpec("warning", text)] if text else []))


def _describe(estimate: Estimate) -> str:
    if not estimate.total_tokens:
        return "That is the model and the precision in use. Choose another."
    about = "Very roughly" if estimate.seconds_are_rough else "About"
    reading = f"{about} {phrases.duration(estimate.seconds)} to read {phrases.count(estimate.total_tokens, 'token')}."
    download = (
        f" The model is a download of {phrases.size(estimate.download_bytes)}." if estimate.download_bytes else ""
    )
    return f"{reading} The result takes {phrases.size(estimate.bytes + estimate.rewind_bytes)} on disk.{download}"
