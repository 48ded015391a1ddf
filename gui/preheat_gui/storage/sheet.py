"""Shows how much disk space caches and models use, and what was recently deleted."""

import math
import time
from collections.abc import Callable

from PySide6.QtWidgets import QPushButton, QStackedWidget, QTreeWidget, QWidget

from preheat import phrases
from preheat.errors import PreheatError
from preheat.jobs.request import Failed, Outcome
from preheat.models.folder import title
from preheat.store import recently_deleted
from preheat.store.deletions import KEEP_DAYS, Deletion
from preheat.store.library import Library
from preheat.store.target import Target
from preheat.store.usage import CacheUse, ModelUse, Usage, usage
from preheat_gui.state.app import AppState
from preheat_gui.state.jobs import Job
from preheat_gui.storage.commands import StorageCommands
from preheat_gui.storage.limit_sheet import LimitSheet
from preheat_gui.widgets.buttons import SegmentedControl, button
from preheat_gui.widgets.column_list import ColumnList
from preheat_gui.widgets.dates import day
from preheat_gui.widgets.dialogs import Sheet
from preheat_gui.widgets.labels import LineLabel, caption
from preheat_gui.widgets.layout import column, panel, row

TABS = ("Caches", "Models", "Recently Deleted")
_ABOUT = (
    "Free Space keeps the text, chats and tables. Rewind points make updates quick.",
    "These models are in the Hugging Face cache, which other apps may share.",
    f"The text of what you delete is kept here for {KEEP_DAYS} days, even after the Trash is emptied.",
)


class StorageSheet(Sheet):
    def __init__(self, parent: QWidget, state: AppState, tab: str) -> None:
        super().__init__(parent, "Storage")
        self._state, self._commands = state, StorageCommands(state, self)
        self._buttons: dict[QPushButton, Callable[[], object]] = {}
        self.summary, self._problem = LineLabel(quiet=True), caption(wrap=True)
        self.caches = ColumnList[CacheUse]("Caches", ["Name", "Size", "Rewind Points", "Last Used"])
        self.models = ColumnList[ModelUse]("Models", ["Model", "Size", "Needed By", "Last Used"])
        self.deleted = ColumnList[Deletion]("Recently deleted", ["Name", "Kind", "Deleted", "Kept For"])
        self.models.setSelectionMode(QTreeWidget.SelectionMode.SingleSelection)
        self.tabs, pages = SegmentedControl(TABS), QStackedWidget()
        views: list[QTreeWidget] = [self.caches, self.models, self.deleted]
        for view, about, buttons in zip(views, _ABOUT, self._make_buttons(), strict=True):
            pages.addWidget(panel(column((view, 1), row((caption(about, wrap=True), 1), *buttons))))
            view.itemSelectionChanged.connect(self._enable)
        self.tabs.changed.connect(pages.setCurrentIndex)
        self.tabs.choose(TABS.index(tab))
        self.limit = button("", self._choose_limit)
        self.set_body(
            column(
                row((self.summary, 1), self.limit), row(None, self.tabs, None), (pages, 1), self._problem, spacing=12
            ),
            720,
            500,
        )
        views[self.tabs.current].setFocus()
        self._problem.hide()
        state.library.changed.connect(self._reload)
        state.jobs.job_ended.connect(self._follow)
        self._enable()
        self._reload()

    def _make_buttons(self) -> list[list[QPushButton]]:
        commands = self._commands

        def action_button(text: str, run: Callable[[], object], when: Callable[[], object]) -> QPushButton:
            self._buttons[widget := button(text, run)] = when
            return widget

        def selected() -> list[Target]:
            return self._targets_of(self.caches.selected())

        def freeable() -> list[Target]:
            return self._targets_of([use for use in self.caches.selected() if use.can_be_freed])

        trash = action_button("Move to Trash…", lambda: commands.delete(selected()), selected)
        free = action_button("Free Space…", lambda: commands.free(freeable()), freeable)
        remove = action_button(
            "Remove…", lambda: commands.remove_model(self.models.selected()[0]), self.models.selected
        )
        erase = action_button("Erase Now…", self._erase, self.deleted.selected)
        restore = action_button("Restore", lambda: self._state.undo.restore(self._deleted_ids()), self.deleted.selected)
        return [[trash, free], [remove], [erase, restore]]

    def _targets_of(self, uses: list[CacheUse]) -> list[Target]:
        targets = self._state.library.targets
        return [targets[use.id] for use in uses if use.id in targets]

    def _choose_limit(self) -> None:
        LimitSheet(self, self._state).open()

    def _deleted_ids(self) -> list[str]:
        return [each.id for each in self.deleted.selected()]

    def _erase(self) -> None:
        first, *others = self.deleted.selected()
        what = f"these {len(others) + 1:,} items" if others else f"“{phrases.one_line(first.name, 60)}”"
        self._commands.erase(self._deleted_ids(), what)

    def _enable(self) -> None:
        for widget, when in self._buttons.items():
            widget.setEnabled(bool(when()))

    def _follow(self, job: Job, outcome: Outcome[object]) -> None:
        """Repeats a job's failure here, because this sheet covers the job bar."""
        if job.title and isinstance(outcome, Failed):
            self._fail(outcome.error)
        elif job.title:
            self._problem.hide()

    def _reload(self) -> None:
        def load(library: Library) -> tuple[Usage, list[Deletion]]:
            return usage(library), recently_deleted.listed(library)

        self._state.library.run(load, self, lambda found: self._show(*found), self._fail)

    def _fail(self, error: PreheatError) -> None:
        self._problem.setText(str(error))
        self._problem.show()

    def _show(self, used: Usage, deleted: list[Deletion]) -> None:
        size = phrases.size
        totals = {
            "Caches": sum(use.bytes for use in used.caches),
            "Rewind points": sum(use.rewind_bytes for use in used.caches),
            "Models": sum(use.bytes for use in used.models),
            "Free on the library’s disk": used.free_bytes,
        }
        self.summary.setText(" · ".join(f"{name} {size(total)}" for name, total in totals.items() if total))
        limit = self._state.settings.space_limit_bytes
        self.limit.setText(f"Limit: {size(limit)}…" if limit else "Set a Limit…")
        self.caches.show_rows((use, _of_cache(use)) for use in used.caches)
        self.models.show_rows((use, _of_model(use)) for use in used.models)
        self.deleted.show_rows((each, _of_deletion(each)) for each in deleted)
        self._enable()


def _of_cache(use: CacheUse) -> list[str]:
    rewind = phrases.size(use.rewind_bytes) if use.rewind_bytes else "–"
    return [use.name, phrases.size(use.bytes), rewind, day(use.last_used)]


def _of_model(use: ModelUse) -> list[str]:
    needed = phrases.one_line(phrases.listing(list(use.needed_by), 2), 32) or "–"
    return [title(use.model), phrases.size(use.bytes), needed, day(use.last_used) if use.last_used else "–"]


def _of_deletion(each: Deletion) -> list[str]:
    days_left = max(1, math.ceil(KEEP_DAYS - (time.time() - each.when) / 86_400))
    return [each.name, each.kind.capitalize(), day(each.when), phrases.count(days_left, "more day")]
