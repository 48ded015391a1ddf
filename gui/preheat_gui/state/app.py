"""Creates the objects that all screens share, and shuts them down in order."""

from PySide6.QtCore import QObject, QSettings, Signal

from preheat.manage.keeper import Keeper
from preheat.store.settings import Home, Settings
from preheat.store.store import Store
from preheat_gui.state.drafts import Drafts
from preheat_gui.state.io_queue import IoQueue
from preheat_gui.state.jobs import JobTracker
from preheat_gui.state.library_state import LibraryState
from preheat_gui.state.preferences import Preferences
from preheat_gui.state.serving import ServerController
from preheat_gui.state.source_watcher import SourceWatcher
from preheat_gui.state.undo import UndoStack


class AppState(QObject):
    """Use `store` only on an I/O queue. `ui_state` holds the window's size, selection and similar choices.

    A `notice_posted` message stays until it is dismissed. A `status_posted` message, which can name a file to reveal,
    disappears by itself. So does a `hint_posted` message, which is about the page, and also goes at `page_left`.
    """

    notice_posted = Signal(str)
    status_posted = Signal(str, object)
    hint_posted = Signal(str)
    page_left = Signal()

    def __init__(self, home: Home, ui_state: QSettings, parent: QObject) -> None:
        super().__init__(parent)
        self.home, self.ui_state, self.store = home, ui_state, Store(home)
        self.io_queue = IoQueue(self)
        # Drafts and waiting jobs have their own queue, so that a slow or locked library does not delay them.
        self._input_queue = IoQueue(self)
        # Rendering a source's page is slow, so it has its own queue too.
        self.source_queue = IoQueue(self)
        self.preferences = Preferences(home, self.io_queue, self)
        self.jobs = JobTracker(self.store, self._input_queue, self)
        self.serving = ServerController(self.preferences, self.jobs, self)
        self.library = LibraryState(self.store, self.io_queue, self.jobs, self)
        self.undo = UndoStack(self.jobs, self.library, self.io_queue, self)
        self.sources = SourceWatcher(self.store, self.library, self)
        self.drafts = Drafts(home, ui_state, self._input_queue, self)
        self.library.notice_posted.connect(self.notice_posted)
        self.library.settings_read.connect(self.preferences.set_loaded)
        self.library.first_listed.connect(self.jobs.resume_waiting)
        self.preferences.written.connect(self.library.refresh)
        self.preferences.changed.connect(self._set_idle_time)
        self._keeper: Keeper | None = None
        self._is_closed = False
        self.library.changed.connect(self._start_keeper)
        self._set_idle_time()

    @property
    def settings(self) -> Settings:
        return self.preferences.settings

    def shut_down(self) -> None:
        self._is_closed = True
        if self._keeper:
            self._keeper.close()
        self.serving.shut_down()
        self.jobs.shut_down()
        self.drafts.save()
        self.sources.shut_down()
        self.source_queue.shut_down(wait=False)
        self.io_queue.shut_down()
        self._input_queue.shut_down()

    def _start_keeper(self) -> None:
        if self.library.upkeep and not (self._keeper or self._is_closed):
            self._keeper = Keeper(self.jobs.scheduler, self.jobs.worker.start)

    def _set_idle_time(self) -> None:
        self.jobs.scheduler.unload_after(self.settings.idle_minutes * 60 or None)
