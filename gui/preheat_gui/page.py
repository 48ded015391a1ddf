"""The page of the selected target: a heading, banners, and the tabs Chat, Table and Details."""

from dataclasses import replace
from functools import partial

from PySide6.QtWidgets import QApplication, QFrame, QTreeWidget

from preheat import phrases
from preheat.errors import PreheatError
from preheat.models.folder import title
from preheat.store.listing import NOT_OPENED
from preheat.store.record import Record
from preheat.store.target import Target
from preheat_gui.chat.pane import ChatPane
from preheat_gui.commands import Commands
from preheat_gui.details.collection import CollectionDetails
from preheat_gui.details.contents import CacheContents, read_contents
from preheat_gui.details.pane import DetailsPane
from preheat_gui.page_banners import PageBanners
from preheat_gui.reading.view import ReadingView
from preheat_gui.source.citation import Citation
from preheat_gui.source.pane import SourcePane
from preheat_gui.state.app import AppState
from preheat_gui.table.filter_bar import FilterBar
from preheat_gui.table.pane import TablePane
from preheat_gui.widgets.buttons import SegmentedControl
from preheat_gui.widgets.find_bar import FindBar
from preheat_gui.widgets.labels import LineLabel
from preheat_gui.widgets.layout import column, row, rule, splitter, stack
from preheat_gui.widgets.messages import BannerArea

TABS = ("Chat", "Table", "Details")
_CHAT, _TABLE, _DETAILS = range(len(TABS))


class TargetPage(QFrame):
    """Shows any saved target. A cache has a Table tab only once it is in a table."""

    def __init__(self, state: AppState, commands: Commands) -> None:
        super().__init__()
        self.setProperty("look", "page")
        self._state, self._commands = state, commands
        self._target: Target | None = None
        self._contents: CacheContents | None = None
        # Each collection or document remembers its own tab. All caches share one, under the empty key.
        self._chosen_tabs = {"": _DETAILS if state.ui_state.value("tab") in (1, "1") else _CHAT}
        self.heading, self.subtitle = LineLabel(scale=1.3, bold=True, middle=True), LineLabel(quiet=True, scale=0.92)
        self.tabs, self._banners = SegmentedControl(TABS), BannerArea(margins=(24, 12, 24, 8))
        self.chat, self.table, self.source = ChatPane(state, commands), TablePane(state, commands), SourcePane(state)
        self.details, self.collection_details = DetailsPane(state, commands), CollectionDetails(state, commands)
        self.reading = ReadingView(state, commands, is_large=False, margins=(24, 12, 24, 8))
        self._panes = stack(self.chat, self.table, self.details, self.collection_details)
        # Otherwise the widest pane would set the minimum, even while it is hidden.
        self._panes.setMinimumWidth(280)
        body = splitter(self._panes, self.source)
        top = row((column(self.heading, self.subtitle, spacing=2), 1), 8, self.tabs, margins=(24, 12, 24, 12))
        self.setLayout(column(top, rule(), self.reading, self._banners, (body, 1), spacing=0))
        self.tabs.changed.connect(self._show_pane)
        self.tabs.changed.connect(self.source.dismiss)
        self.chat.transcript.turn_actions.cited.connect(self.show_citation)
        self.chat.transcript.turn_actions.column_wanted.connect(self._add_column)
        self.table.column_added.connect(lambda: self.show_tab("Table"))
        for sources in (self.details.overview.sources, self.collection_details.sources):
            sources.opened.connect(self.show_citation)
        self.source.opened.connect(lambda: body.setSizes([self.width() // 2] * 2))
        self.source.shown.connect(self._focus_source)
        self.source.closed.connect(self._return_to_chat)
        state.sources.found.connect(self._show_heading)
        state.jobs.changed.connect(self._show_heading)

    def show_target(self, target: Target | None) -> None:
        self._remember_tab()
        before, self._target = self._target, target
        cache = target.cache if target else None
        if (version := _version(target)) != _version(before):
            self._contents = None
            self.source.dismiss()
            if cache:
                show, fail = partial(self._show_contents, version), partial(self._show_failure, version)
                self._state.library.run(partial(read_contents, cache.id), self, show, fail)
        has_table = not cache or bool(self._state.library.tables_of(cache.id))
        self.reading.show_target(target)
        self.chat.show_target(target)
        self.table.show_target(target if has_table else None)
        self.details.show_target(target if cache else None, self._contents)
        self.collection_details.show_target(None if cache else target)
        if target:
            self.tabs.choose(self._chosen_tabs.get("" if cache else target.id, _default_tab(target)))
            self.tabs.show_segment(_TABLE, has_table)
            self._show_pane()
            self._show_heading()

    def remember(self) -> None:
        """Saves the chosen tab and whatever is being typed, before the window closes."""
        self._remember_tab()
        self._state.ui_state.setValue("tab", int(self._chosen_tabs[""] == _DETAILS))
        self.details.overview.note.save()
        self.collection_details.note.save()
        self.table.view.commit_editor()

    def has_tab(self, name: str) -> bool:
        return self.tabs.has_segment(TABS.index(name))

    def show_tab(self, name: str) -> None:
        self.tabs.choose(TABS.index(name))

    def focus_question(self, typed: str = "") -> None:
        self.show_tab("Chat")
        self.chat.composer.field.setFocus()
        self.chat.composer.field.insertPlainText(typed)

    def take_focus(self) -> None:
        """Gives the focus to the open source, or else to the main control of the current tab."""
        if self.source.isVisible():
            self.source.setFocus()
        elif self.tabs.current == _CHAT:
            self.chat.composer.field.setFocus()
        elif self.tabs.current == _TABLE:
            self.table.view.setFocus()
        elif view := next((view for view in self.findChildren(QTreeWidget) if view.isVisible()), None):
            view.setFocus()
            view.setCurrentIndex(view.currentIndex())

    def finder(self) -> FindBar | FilterBar | None:
        """Returns the find bar of the source or chat that has the focus, or the filter of its table."""
        if not self._has_focus():
            return None
        if self.table.filters.isVisible() and not self.table.panel.isAncestorOf(QApplication.focusWidget() or self):
            return self.table.filters
        finders = [bar for bar in self.findChildren(FindBar) if bar.isVisible() and bar is not self.chat.finder]
        is_in_chat = self.chat.isAncestorOf(QApplication.focusWidget() or self) and self.chat.turns
        return self.chat.finder if is_in_chat else next(iter(finders), None)

    def _focus_source(self) -> None:
        """Focuses the source, so that it receives ⌘F and Esc, unless the user is stepping through search hits."""
        if self._has_focus():
            self.source.setFocus()

    def _return_to_chat(self) -> None:
        if self.chat.isVisible() and self._has_focus():
            self.chat.composer.field.setFocus()

    def _has_focus(self) -> bool:
        return self.isAncestorOf(QApplication.focusWidget() or self.window())

    def _remember_tab(self) -> None:
        # The default tab of a collection that has no caches yet was not the user's choice.
        if (target := self._target) and (target.caches or self.tabs.current != _default_tab(target)):
            self._chosen_tabs["" if target.cache else target.id] = self.tabs.current

    def _show_pane(self) -> None:
        if self.tabs.current == _DETAILS and self._target and not self._target.cache:
            self._panes.setCurrentWidget(self.collection_details)
        else:
            self._panes.setCurrentIndex(self.tabs.current)

    def _show_contents(self, version: object, contents: CacheContents) -> None:
        if version == _version(self._target):
            self._contents = contents
            self.chat.transcript.set_document(contents.digest)
            self.details.show_target(self._target, contents)
            self._show_heading()

    def _show_failure(self, version: object, error: PreheatError) -> None:
        if version == _version(self._target):
            self.details.show_failure(error)

    def _show_heading(self) -> None:
        if target := self._target:
            record = self._contents.record if self._contents else None
            tokens = f"{target.describe_tokens()} tokens" if target.offset else ""
            self.heading.setText(target.name)
            upkeep = self._state.library.upkeep.get(target.id)
            kept = "Kept up to date" if upkeep and not upkeep.pause else ""
            facts = [title(target.model_in_use), _count(target, record), tokens, kept]
            self.subtitle.setText(" · ".join(filter(None, facts)))
            banners = PageBanners(
                target, self._state, self._commands, shows_progress=self.reading.shows_progress(target)
            )
            self._banners.show_banners(*banners.all())

    def _add_column(self, question: str) -> None:
        if self._target:
            self.table.add_column(self._target, self.chat.controller.together, question)

    def show_citation(self, citation: Citation) -> None:
        cache = self._target.cache if self._target else None
        self.source.show_citation(replace(citation, cache=cache.id) if cache and not citation.cache else citation)


def _version(target: Target | None) -> object:
    """Returns a value that changes when another target is shown, or a cache's file has been replaced."""
    if target and (cache := target.cache):
        return (cache.id, cache.path, cache.updated, cache.model, cache.state, cache.offset)
    return target and target.id


def _default_tab(target: Target) -> int:
    return _TABLE if len(target.documents) > 1 else _CHAT if target.caches else _DETAILS


def _count(target: Target, record: Record | None) -> str:
    """Says how many sources, parts or documents the target has."""
    if record:
        return phrases.count(len(record.document.spans), "source") if record.document.spans else ""
    failed = sum(document.problem not in ("", NOT_OPENED) for document in target.documents)
    return "" if target.cache else target.describe_count() + (f", {failed:,} not read" if failed else "")
