"""Lists a collection's documents and their parts, and what was left out of them."""

from dataclasses import dataclass
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import QTreeWidgetItem, QWidget

from preheat import phrases
from preheat.models.folder import title
from preheat.store.library import Library
from preheat.store.listing import Cache, State, describe_tokens
from preheat.store.target import Target, TargetKind
from preheat_gui.commands import Commands
from preheat_gui.details.model_facts import model_facts
from preheat_gui.details.note import NoteField
from preheat_gui.details.sources import NoticeBox, SourceRow, SourceTable, sources_heading
from preheat_gui.details.upkeep import UpkeepSwitches
from preheat_gui.state.app import AppState
from preheat_gui.widgets.column_list import ColumnList
from preheat_gui.widgets.labels import Label, caption, tooltip
from preheat_gui.widgets.layout import column, panel


@dataclass(frozen=True)
class _Facts:
    notices: tuple[str, ...]
    of_models: str
    sources: tuple[SourceRow, ...] = ()


class CollectionDetails(QWidget):
    def __init__(self, state: AppState, commands: Commands) -> None:
        super().__init__()
        self._state = state
        self._target: Target | None = None
        self._shown: Target | None = None
        self.documents = ColumnList[str]("Documents", ["Document", "Tokens", "Size", "State"])
        self.documents.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.sources, self.notices, self.models = SourceTable(commands), NoticeBox(), caption("", wrap=True)
        self._sources = panel(column(Label("Sources", bold=True), self.sources))
        self._models = panel(column(Label("Model", bold=True), self.models))
        heading = sources_heading("Documents", commands, lambda: self._target)
        self.note, self.upkeep = NoteField(state, 52), UpkeepSwitches(state, commands)
        below = (self.upkeep, self._sources, self._models, self.notices, self.note)
        self.setLayout(column(heading, (self.documents, 1), *below, margins=(24, 12, 24, 16)))

    def show_target(self, target: Target | None) -> None:
        self._target = target
        self.note.setVisible(target is not None and target.kind is TargetKind.COLLECTION)
        if target:
            self.note.show_target(target)
            self.upkeep.show_target(target)
        if target and target != self._shown and self.isVisible():
            self._fill(target)

    def showEvent(self, event: QShowEvent) -> None:
        if self._target:
            self._fill(self._target)

    def _fill(self, target: Target) -> None:
        if not self._shown or self._shown.id != target.id:
            self._show_facts(target, _Facts((), ""))
        self._shown = target
        self.documents.clear()
        self.documents.setRootIsDecorated(any(len(document.caches) > 1 for document in target.documents))
        self.documents.set_wide_column(3 if any(document.problem for document in target.documents) else 0)
        for document in target.documents:
            item = _item(document.name, document.caches, document.problem)
            item.addChildren([_item(cache.name, (cache,)) for cache in document.caches if len(document.caches) > 1])
            self.documents.addTopLevelItem(item)
        self.documents.expandAll()
        self._state.library.run(partial(_load_facts, target), self, partial(self._show_facts, target))

    def _show_facts(self, target: Target, facts: _Facts) -> None:
        if self._target and target.id == self._target.id:
            self._sources.setVisible(bool(facts.sources))
            self.sources.show_sources(self._target, facts.sources)
            self.models.setText(facts.of_models)
            self._models.setVisible(bool(facts.of_models))
            self.notices.show_notices(facts.notices)


def _load_facts(target: Target, library: Library) -> _Facts:
    one_of_each = {cache.model: cache.id for cache in target.caches}
    lines = [
        f"{f'{title(model)} · ' if len(one_of_each) > 1 else ''}{name}: {fact}"
        for model, id in one_of_each.items()
        for name, fact in model_facts(id, library).items()
    ]
    # In a collection of several documents, each document lists its sources on its own page.
    parts = [] if len(target.documents) > 1 else target.caches
    spans = (SourceRow(span, part.id) for part in parts for span in library.index.manifest(part.id).spans)
    sources = tuple(each for each in spans if not (each.span.excerpt and each.span.excerpt.start))
    return _Facts(library.notices(target), "\n".join(lines), sources)


def _item(name: str, caches: tuple[Cache, ...], problem: str = "") -> QTreeWidgetItem:
    read, total = sum(cache.offset for cache in caches), sum(cache.total_tokens for cache in caches)
    state = "Partial" if any(cache.is_unfinished for cache in caches) else "Saved"
    state = problem or ("Damaged" if any(cache.state is State.DAMAGED for cache in caches) else state)
    figures = [describe_tokens(read, total), phrases.size(sum(cache.bytes for cache in caches))] if caches else ["", ""]
    item = QTreeWidgetItem([phrases.one_line(name, 48), *figures, state])
    item.setToolTip(0, tooltip(name))
    item.setToolTip(3, tooltip(problem))
    return item
