"""What the window holds: the library on the left, the chosen cache on the right, and jobs along the bottom."""

import logging
import traceback
from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QEventLoop, Qt, QTimer
from PySide6.QtGui import QDragEnterEvent, QDragLeaveEvent, QDropEvent, QShortcut
from PySide6.QtWidgets import QFrame, QLineEdit, QSplitter, QStackedWidget, QToolBar, QWidget

from preheat import phrases
from preheat.errors import PreheatError
from preheat.jobs import requests as r
from preheat.sources.gather import pasted
from preheat.store.library import Cache
from preheat_gui import help, theme
from preheat_gui.commands import Commands
from preheat_gui.jobs.bar import JobBar
from preheat_gui.library.sidebar import Sidebar
from preheat_gui.menus import Menus
from preheat_gui.state import AppState, Job
from preheat_gui.widgets.buttons import IconButton
from preheat_gui.widgets.dialogs import question_box
from preheat_gui.widgets.drops import dropped_paths
from preheat_gui.widgets.layout import column, named, panel, row, styled
from preheat_gui.widgets.messages import Placeholder
from preheat_gui.window import MainWindow

if TYPE_CHECKING:
    from preheat_gui.cache_page import CachePage

_PURPOSE = (
    "Preheat has a local language model read a long document once, and saves that reading as a cache, "
    "so that your questions are answered at once, today or next month."
)


class Workspace(QWidget):
    def __init__(self, window: MainWindow) -> None:
        super().__init__(window)
        theme.restyle()
        self.frame = window
        self.state = AppState(window.home, window.memory, self)
        self.commands = Commands(self.state, self)
        self.sidebar = Sidebar(self.state)
        self.job_bar = JobBar(self.state, self.commands)
        self.search = named(QLineEdit(placeholderText="Search", clearButtonEnabled=True), "Search the library")
        self.welcome = styled(Placeholder(112), "drop")
        self.placeholder = styled(Placeholder(), "page")
        self._cache_page: CachePage | None = None
        self._pages, self._screens, self._splitter = QStackedWidget(), QStackedWidget(), QSplitter()
        self._drop_target = styled(QFrame(self), "target")
        self._said: object = None
        self._awaited = ""
        self._is_closing = False
        self._lay_out()
        self.menus = Menus(self)
        self._connect()
        self._restore()
        self.state.refresh()

    def chosen(self) -> Cache | None:
        """The one selected cache, if it has been saved."""
        selected = self.sidebar.selected()
        return selected[0] if len(selected) == 1 and selected[0].path else None

    def cache_page(self) -> "CachePage":
        """Made on first use, after the window is on screen."""
        if self._cache_page is None:
            from preheat_gui.cache_page import CachePage

            self._cache_page = CachePage(self.state, self.commands)
            self._cache_page.chat.changed.connect(self.menus.refresh)
            self._pages.addWidget(self._cache_page)
        return self._cache_page

    def stoppable(self) -> Job | None:
        """A reply if one is coming, otherwise the oldest job with a row."""
        jobs = [job for job in self.state.jobs.values() if job.title or isinstance(job.request, r.Ask)]
        return min(jobs, key=lambda job: bool(job.title), default=None)

    def stop(self) -> None:
        if job := self.stoppable():
            job.stop()

    def focus_search(self) -> None:
        self.search.setFocus()
        self.search.selectAll()

    def open_settings(self) -> None:
        from preheat_gui.settings_sheet import SettingsSheet

        SettingsSheet(self, self.state).open()

    def unload_model(self) -> None:
        def report(engine: object) -> None:
            busy = self.state.builds()
            self.job_bar.tell(
                "", "A model that is reading stays loaded." if busy else "The model’s memory is free again."
            )

        self.state.submit(r.Unload()).finished.connect(report)

    def report(self, error: BaseException) -> None:
        """Whatever a slot raises ends up here: a refusal gets a row, and only a bug gets a dialog."""
        if isinstance(error, PreheatError):
            self.job_bar.tell("", str(error), failed=True)
        else:
            logging.getLogger(__name__).error("A bug in the window", exc_info=error)
            self._show_bug("".join(traceback.format_exception(error)))

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if (
            self.state.library
            and event.source() is None
            and (dropped_paths(event.mimeData()) or event.mimeData().text().strip())
        ):
            event.acceptProposedAction()
            self._drop_target.setGeometry(self.rect().adjusted(8, 8, -8, -8))
            self._drop_target.show()
            self._drop_target.raise_()

    def dragLeaveEvent(self, event: QDragLeaveEvent) -> None:
        self._drop_target.hide()

    def dropEvent(self, event: QDropEvent) -> None:
        self._drop_target.hide()
        # Anything but a copy would let the other app remove what was dragged.
        event.setDropAction(Qt.DropAction.CopyAction)
        event.accept()
        if paths := dropped_paths(event.mimeData()):
            self.commands.open_paths(paths)
        else:
            self.commands.new_cache([pasted(event.mimeData().text())])

    def shut_down(self) -> bool:
        """Stop all jobs and let them save, drawing meanwhile, since that can take seconds. False to stay open."""
        if self._is_closing:
            return False
        self._is_closing = True
        while self.state.jobs:
            for job in list(self.state.jobs.values()):
                job.stop()
            loop = QEventLoop(self)
            self.state.jobs_changed.connect(loop.quit)
            loop.exec()
        if self.job_bar.unsaved and not self._may_lose_unsaved():
            self._is_closing = False
            return False
        self._remember()
        self.state.shut_down()
        self._is_closing = False
        return True

    def _may_lose_unsaved(self) -> bool:
        box, yes = question_box(
            self, "A cache could not be saved.", "If you quit, it has to be read again.", "Quit Anyway"
        )
        clicked: list[bool] = []
        yes.clicked.connect(lambda: clicked.append(True))
        box.exec()
        return bool(clicked)

    def _lay_out(self) -> None:
        self.setAcceptDrops(True)
        self.search.setFixedWidth(224)
        new = IconButton("plus", "New Cache", self.commands.new_cache, labelled=True)
        import_ = IconButton("import", "Import", self.commands.import_files, labelled=True)
        self._tools = QToolBar("Toolbar", movable=False)
        self._tools.addWidget(panel(row(new, import_, None, self.search)))
        self.frame.addToolBar(self._tools)
        self._pages.addWidget(self.placeholder)
        self._splitter.addWidget(self.sidebar)
        self._splitter.addWidget(self._pages)
        self._splitter.setHandleWidth(1)
        self._splitter.setChildrenCollapsible(False)
        self._splitter.setStretchFactor(1, 1)
        self._screens.addWidget(self._splitter)
        self._screens.addWidget(panel(column(self.welcome, margins=24), "page"))
        self.setLayout(column((self._screens, 1), self.job_bar, spacing=0))
        self.frame.setCentralWidget(self)
        self._drop_target.hide()
        self._drop_target.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.sidebar.view.setFocus()

    def _connect(self) -> None:
        view = self.sidebar.view
        view.customContextMenuRequested.connect(
            lambda at: self.menus.pop_up(view.viewport().mapToGlobal(at)) if view.indexAt(at).isValid() else None
        )
        self.search.returnPressed.connect(view.setFocus)
        for key, action in ((Qt.Key.Key_Escape, self.search.clear), (Qt.Key.Key_Down, view.setFocus)):
            QShortcut(key, self.search, action, context=Qt.ShortcutContext.WidgetShortcut)
        self.sidebar.selection_changed.connect(self._show_selection)
        self.search.textChanged.connect(self.sidebar.search)
        self.frame.activated.connect(self._catch_up)
        self.commands.chosen.connect(self._choose)
        self.state.jobs_changed.connect(self.menus.refresh)
        self.state.settings_changed.connect(self._follow_settings)
        self.state.worker.crashed.connect(self._show_bug)

    def _show_bug(self, details: str) -> None:
        help.show_bug(self, details)

    def _follow_settings(self) -> None:
        theme.set_appearance(self.state.settings.appearance)
        theme.restyle()

    def _catch_up(self) -> None:
        if self.state.is_listed:
            self.state.refresh()
            self.state.look_for_changes()

    def _restore(self) -> None:
        self._splitter.setSizes([272, 808])
        if isinstance(split := self.state.memory.value("splitter"), QByteArray):
            self._splitter.restoreState(split)
        self.placeholder.say("app", "", "Opening the library…")
        self.menus.refresh()

    def _remember(self) -> None:
        self.state.memory.setValue("splitter", self._splitter.saveState())
        if cache := self.chosen():
            self.state.memory.setValue("selected", cache.id)
        if self._cache_page:
            self._cache_page.remember()

    def _choose(self, id: str) -> None:
        self._awaited = id
        self.search.clear()
        self.sidebar.choose(id)

    def _show_selection(self) -> None:
        if not self.state.is_listed:
            return
        selected, chosen = self.sidebar.selected(), self.chosen()
        self._tools.setEnabled(self.state.library is not None)
        self._screens.setCurrentIndex(0 if self.state.listed() else 1)
        if chosen and self._cache_page is None:
            # Let the list be drawn first.
            QTimer.singleShot(20, self, self._make_page_and_show)
            return
        if chosen:
            self._pages.setCurrentWidget(self.cache_page())
            if chosen.id == self._awaited:
                self._awaited = ""
                self.cache_page().invite_question()
        else:
            self._pages.setCurrentWidget(self.placeholder)
        if self._cache_page:
            self._cache_page.show_cache(chosen)
        self.state.keep_an_eye_on(chosen.id if chosen else "")
        # Saying the same again would take the buttons away from under the pointer.
        situation = (
            [cache.id for cache in selected],
            self.search.text(),
            str(self.state.library_error),
            self._screens.currentIndex(),
        )
        if not chosen and situation != self._said:
            self._said = situation
            self._explain(selected)
        self.menus.refresh()

    def _make_page_and_show(self) -> None:
        self.cache_page()
        self._show_selection()

    def _explain(self, selected: list[Cache]) -> None:
        commands = self.commands
        if error := self.state.library_error:
            choices = [("Try Again", self.state.refresh), ("Choose Library…", self._choose_library)]
            self.welcome.say("warning", "The library cannot be opened", str(error), choices)
        elif not self.state.listed():
            choices = [("Try the Sample", commands.try_sample), ("New Cache…", commands.new_cache)]
            self.welcome.say("app", "Drop a document or a folder here", _PURPOSE, choices)
        elif len(selected) > 1:
            size = phrases.size(sum(cache.bytes for cache in selected))
            trash = (
                "Move to Trash…",
                lambda: commands.delete([cache for cache in self.sidebar.selected() if cache.path]),
            )
            self.placeholder.say("document", f"{len(selected):,} caches", f"They take {size} on disk.", [trash])
        elif selected:
            sentence = (
                "The model reads this only once. You can stop at any time, keep what has been read, and resume later."
            )
            self.placeholder.say("app", f"Reading {phrases.one_line(selected[0].name, 48)}", sentence)
        elif not self.sidebar.model.caches:
            self.placeholder.say(
                "document", "No caches match", "Search looks at names, notes, models and source files."
            )
        else:
            self.placeholder.say("document", "No cache selected", "Choose one on the left to ask about it.")

    def _choose_library(self) -> None:
        from preheat_gui.settings_sheet import choose_library

        choose_library(self, self.state)
