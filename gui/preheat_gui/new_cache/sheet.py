"""The New Cache sheet: reads sources and keeps the forecast current as the choices change."""

from collections.abc import Callable, Sequence
from typing import Any

from PySide6.QtCore import QTimer, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QGuiApplication, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QCheckBox, QLineEdit, QWidget

from preheat import phrases
from preheat.errors import PreheatError
from preheat.events import Event, Stage
from preheat.ingest.read_sources import ReadSources
from preheat.ingest.requests import Collect, Create, Forecast
from preheat.jobs.request import Failed, Finished, Outcome
from preheat.results import Estimate
from preheat.sources.document import Source, suggested_name
from preheat.sources.each import collection_name
from preheat.sources.gather import absolute, pasted
from preheat_gui.new_cache.advanced import AdvancedOptions
from preheat_gui.new_cache.forecast_strip import ForecastStrip
from preheat_gui.new_cache.grouping import GroupingOptions
from preheat_gui.new_cache.model_picker import ModelPicker
from preheat_gui.new_cache.reasoning import ReasoningOptions
from preheat_gui.new_cache.reuse import ReuseButton
from preheat_gui.new_cache.source_list import SourceList
from preheat_gui.state.app import AppState
from preheat_gui.state.jobs import LatestJob
from preheat_gui.triggers import delayed
from preheat_gui.widgets.buttons import ButtonSpec, Disclosure
from preheat_gui.widgets.dialogs import Sheet
from preheat_gui.widgets.drops import accept_as_copy, dropped_paths
from preheat_gui.widgets.labels import Label
from preheat_gui.widgets.layout import column, named, row, scrolling
from preheat_gui.widgets.text_viewer import editing_box

Remedies = Callable[[PreheatError, str, Callable[..., object]], list[ButtonSpec]]

_PAUSE_MILLISECONDS = 150


class NewCacheSheet(Sheet):
    """The user may press Read at any time. The job starts as soon as a forecast finds no problem."""

    submitted = Signal(object)

    def __init__(self, parent: QWidget, state: AppState, remedies: Remedies) -> None:
        super().__init__(parent, "New Cache", "Read")
        self._state, self._remedies = state, remedies
        self.estimate: Estimate | None = None
        self._forecast: Forecast | None = None
        self._job = LatestJob(state.jobs)
        self._must_read = self._wants_to_start = False
        self.sources, self.picker = SourceList(), ModelPicker(state, state.settings.last_model)
        self.name = named(QLineEdit(maxLength=200), "Name")
        self.instructions = editing_box("Instructions", "Optional. For example: Answer briefly, and quote the clause.")
        self.reasoning, self.advanced, self.forecast = ReasoningOptions(), AdvancedOptions(), ForecastStrip()
        self.grouping, self.keep_current = GroupingOptions(), QCheckBox("Keep up to date as the files change")
        self.keep_current.hide()
        self._timer = delayed(self, _PAUSE_MILLISECONDS, self._submit_next)
        self._lay_out()
        self.sources.model.reselected.connect(self._reselect)
        option_signals = (each.changed for each in (self.picker, self.grouping, self.reasoning, self.advanced))
        for signal in (self.sources.model.edited, self.instructions.textChanged, *option_signals):
            signal.connect(self._invalidate)
        for signal in (self.sources.model.edited, self.picker.changed):
            signal.connect(self._reset_splitting)
        self.forecast.show_estimate(None)
        self._invalidate()

    def add(self, inputs: Sequence[str | Source], name: str = "") -> None:
        if inputs:
            self.sources.model.add(inputs)
        if name:
            self.name.setText(name)

    def accept(self) -> None:
        self.picker.commit()
        self.advanced.commit()
        if self.estimate and self._forecast:
            request = self._forecast
            given = (request.document, request.model, phrases.one_line(self.name.text()) or self.name.placeholderText())
            keeps = self.keep_current.isChecked() and not self.keep_current.isHidden()
            self.submitted.emit(
                Create(*given, request.recipe, keeps_current=keeps)
                if request.together is None
                else Collect(*given, request.recipe, request.together, keeps_current=keeps)
            )
            super().accept()
            self._state.preferences.change(last_model=request.model)
        else:
            self._wants_to_start = True
            self.primary.setText("Starting…")

    def done(self, result: int) -> None:
        self._timer.stop()
        self._job.abandon()
        super().done(result)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if dropped_paths(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        accept_as_copy(event)
        self.add(absolute(dropped_paths(event.mimeData())))

    def keyPressEvent(self, event: QKeyEvent) -> None:
        data = QGuiApplication.clipboard().mimeData() if event.matches(QKeySequence.StandardKey.Paste) else None
        if data and (dropped_paths(data) or data.text().strip()):
            self.add(absolute(dropped_paths(data)) or [pasted(data.text())])
        else:
            super().keyPressEvent(event)

    def _lay_out(self) -> None:
        self.setAcceptDrops(True)
        self.instructions.setFixedHeight(80)
        for field in (self.name, self.instructions, self.picker.box, self.picker.box.lineEdit(), self.advanced.adapter):
            if field:
                field.setAcceptDrops(False)
        disclosure = Disclosure("Advanced")
        disclosure.toggled.connect(self.advanced.setVisible)
        reuse = ReuseButton(self._state, self.instructions)
        fields = (
            column(Label("Model"), self.picker, spacing=4),
            column(Label("Name"), self.name, spacing=4),
            column(row(Label("Instructions"), None, reuse), self.instructions, spacing=4),
        )
        options = column(
            *fields, self.reasoning, row(disclosure, None), self.advanced, None, spacing=12, margins=(2, 0, 4, 2)
        )
        side = scrolling(options, "Choices")
        side.setFixedWidth(352)
        self.advanced.hide()
        bar = side.verticalScrollBar()
        disclosure.toggled.connect(lambda on: on and QTimer.singleShot(30, self, lambda: bar.setValue(disclosure.y())))
        top = row((column((self.sources, 1), self.grouping, self.keep_current), 1), side, spacing=20)
        self.set_body(column((top, 1), self.forecast, spacing=16), 840, 540)
        self.sources.setFocus()

    def _reselect(self) -> None:
        self._must_read = True
        self._invalidate()

    def _invalidate(self) -> None:
        self.estimate = None
        self._job.abandon()
        self.primary.setEnabled(self._must_read or bool(self.sources.model.sources))
        self._timer.start()

    def _submit_next(self) -> None:
        model = self.sources.model
        if self._must_read:
            job = self._job.submit(ReadSources(model.selection, tuple(model.sources)))
        else:
            document = model.document()
            self.grouping.suggest_for(document.sources())
            files = {span.path for span in document.spans}
            self.keep_current.setVisible(bool(files) and not files.issuperset(document.selection.roots))
            together = self.grouping.together
            self.name.setPlaceholderText(collection_name(document) if together is False else suggested_name(document))
            recipe = self.advanced.recipe(phrases.well_formed(self.instructions.toPlainText()).strip())
            self._forecast = Forecast(document, self.picker.model, self.reasoning.applied(recipe), together)
            job = self._job.submit(self._forecast)
        if model.rowCount() or self._must_read:
            self.forecast.show_waiting("Calculating the forecast…")
        job.reported.connect(self._show_event)
        job.ended.connect(self._end)

    def _read_in_parts(self) -> None:
        self.grouping.in_parts = True
        self._invalidate()
        self.accept()

    def _reset_splitting(self) -> None:
        self.grouping.in_parts = False

    def _show_event(self, event: Event) -> None:
        if isinstance(event, Stage):
            self.forecast.show_waiting(event.line("…"))

    def _end(self, outcome: Outcome[Any]) -> None:
        if isinstance(outcome, Finished) and self._must_read:
            self._must_read = False
            self.sources.model.set_gathered(outcome.result)
            return
        wanted, self._wants_to_start = self._wants_to_start, False
        self.primary.setText("Read")
        self.primary.setEnabled(False)
        if isinstance(outcome, Finished):
            self._show_estimate(outcome.result, start=wanted)
        elif isinstance(outcome, Failed):
            choices = self._remedies(outcome.error, "", self._invalidate) or [("Try Again", self._invalidate)]
            self.forecast.show_problem(str(outcome.error), choices)
            if self._must_read:  # The failed paths have no rows for the user to remove.
                self._must_read = False
                self.sources.model.revert_selection()

    def _show_estimate(self, estimate: Estimate, *, start: bool) -> None:
        model = self.sources.model
        model.tokens |= {source.path: source.tokens for source in estimate.sources}
        model.context_tokens = estimate.context_tokens if self.grouping.together is None else None
        self.sources.view.viewport().update()
        self.reasoning.show_supported(estimate)
        self.advanced.show_supported(estimate)
        together = self.grouping.together
        if together is None and _is_too_large(estimate):
            self.forecast.show_too_large(estimate, ("Read in Parts", self._read_in_parts))
        elif together is None:
            self.forecast.show_estimate(estimate)
        else:
            self.forecast.show_collection(estimate, 1 if together else len(estimate.sources))
        self.primary.setText("Download and Read" if estimate.download_bytes else "Read")
        if estimate.total_tokens and not estimate.problem:
            self.estimate = estimate
            self.primary.setEnabled(True)
            # The user must see a download or an unreadable file before the job starts.
            if start and not estimate.download_bytes and not any(item.is_failure for item in model.skipped):
                self.accept()


def _is_too_large(estimate: Estimate) -> bool:
    is_too_long = estimate.context_tokens and estimate.total_tokens >= estimate.context_tokens
    return bool(estimate.total_tokens and (is_too_long or estimate.peak_memory_bytes > estimate.memory_limit_bytes))
