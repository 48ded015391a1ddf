"""The Overview section of Details: a cache's properties, sources and note."""

from functools import partial

from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QWidget

from preheat import phrases
from preheat.ingest.requests import PreviewUpdate, Update
from preheat.results import UpdatePreview
from preheat.store.listing import Cache
from preheat.store.record import Record
from preheat.store.target import Target
from preheat.tables.findings import extent_of
from preheat_gui.commands import Commands
from preheat_gui.details.contents import CacheContents
from preheat_gui.details.model_facts import model_facts
from preheat_gui.details.note import NoteField
from preheat_gui.details.sources import NoticeBox, SourceRow, SourceTable, sources_heading
from preheat_gui.details.token_map import TokenMap
from preheat_gui.details.upkeep import UpkeepSwitches
from preheat_gui.state.app import AppState
from preheat_gui.state.jobs import LatestJob
from preheat_gui.widgets.dates import format_time
from preheat_gui.widgets.labels import Label, LineLabel
from preheat_gui.widgets.layout import column, form, panel, scrolling


class Overview(QWidget):
    def __init__(self, state: AppState, commands: Commands) -> None:
        super().__init__()
        self._state = state
        self._target: Target | None = None
        self._record: Record | None = None
        self._contents: CacheContents | None = None
        self._facts: dict[str, str] = {}
        self._model_facts: dict[str, str] = {}
        self._job = LatestJob(state.jobs)
        self._previewed: object = None
        self._form, self._map = form(), TokenMap()
        self.changes, self.update_cost = Label(wrap=True), Label(wrap=True, quiet=True)
        self.note, self.upkeep = NoteField(state, 72), UpkeepSwitches(state, commands)
        self.sources, self.notices = SourceTable(commands), NoticeBox()
        heading = sources_heading("Sources", commands, lambda: self._target)
        self._sources = panel(column(heading, self._map, self.sources, self.changes, self.update_cost, self.upkeep))
        body = column(self._sources, self.notices, self._form, self.note, None, spacing=24, margins=(24, 8, 24, 16))
        self.setLayout(column(scrolling(body, "Overview")))
        state.sources.found.connect(self._show_changes)

    @property
    def _cache(self) -> Cache | None:
        return self._target.cache if self._target else None

    def show_target(self, target: Target, contents: CacheContents | None) -> None:
        cache, record = target.caches[0], contents.record if contents else None
        is_other = not self._cache or cache.id != self._cache.id
        self.note.show_target(target)
        self.upkeep.show_target(target)
        is_new = record is not self._record
        self._target, self._record = target, record
        self._sources.setVisible(bool(record and record.document.spans))
        if is_new and record and record.document.spans:
            shares = self._map.show_sources(record.token_starts, record.offset, record.total_tokens)
            pairs = zip(record.document.spans, shares, strict=True)
            listed = [SourceRow(span, cache.id, phrases.count(size, "token"), colour) for span, (size, colour) in pairs]
            self.sources.show_sources(target, listed)
        if is_new:
            self.notices.show_notices(record.document.notices() if record else ())
        self._contents = contents
        self._show_facts(cache.id, {} if is_other else self._model_facts)
        self._state.library.run(partial(model_facts, cache.id), self, partial(self._show_facts, cache.id))
        self._show_changes()

    def showEvent(self, event: QShowEvent) -> None:
        self._show_changes()

    def _show_facts(self, id: str, of_model: dict[str, str]) -> None:
        if not self._cache or self._cache.id != id:
            return
        self._model_facts = of_model
        if (facts := _facts(self._cache, self._contents, of_model)) != self._facts:
            self._facts = facts
            while self._form.rowCount():
                self._form.removeRow(0)
            for name, value in facts.items():
                is_path = name in ("File", "Model", "Adapter")
                self._form.addRow(Label(name, quiet=True), LineLabel(value, middle=is_path))

    def _show_changes(self) -> None:
        cache = self._cache
        changes = cache and self._state.sources.changes.get(cache.id)
        for label in (self.changes, self.update_cost):
            label.setVisible(bool(changes))
        if not cache or not changes:
            return
        self.changes.setText(changes.describe(12))
        situation = (cache.id, cache.updated, cache.update_paused, changes)
        if self.isVisible() and self._record and not self._record.document.is_part and situation != self._previewed:
            self._previewed = situation
            self.update_cost.setText("Calculating what an update would read…")
            job = self._job.submit(PreviewUpdate(Update(cache.id)))
            job.finished.connect(self._show_cost)
            job.failed.connect(lambda error: self.update_cost.setText(str(error)))

    def _show_cost(self, preview: UpdatePreview) -> None:
        to_read = preview.total_tokens - preview.reused_tokens
        self.update_cost.setText(f"An update would read {to_read:,} of {preview.total_tokens:,} tokens.")


def _facts(cache: Cache, contents: CacheContents | None, of_model: dict[str, str]) -> dict[str, str]:
    facts = {
        "State": cache.state.capitalize() + ("" if cache.verified or cache.problem else ", unverified"),
        "Offset": f"{cache.offset:,} of {cache.total_tokens:,} tokens" if cache.total_tokens else "",
        "Size": phrases.size(cache.bytes),
        "Model": cache.model,
    }
    if contents:
        record, recipe, limit = contents.record, contents.record.recipe, contents.record.recipe.max_kv_size
        facts |= {
            "Part": extent_of(record.document),
            "Revision": record.revision or "",
            "Adapter": recipe.adapter or "",
            "Instructions": phrases.one_line(recipe.instructions, 1000),
            "Thinks first": {True: "Yes", False: "No", None: ""}[recipe.thinking],
            "Reasoning effort": (recipe.reasoning_effort or "").capitalize(),
            "KV precision": f"{recipe.kv_bits}-bit" if recipe.kv_bits else "",
            "Maximum KV size": f"{limit:,} tokens; earlier text is forgotten" if limit else "",
        }
    dates = {"Created": cache.created, "Saved": cache.updated, "Last used": cache.last_used}
    facts |= of_model | {name: format_time(at, "d MMMM yyyy, {time}") for name, at in dates.items()}
    return {name: value for name, value in (facts | {"File": cache.path}).items() if value}
