"""A user in front of the real window, with its real worker."""

import pytest
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeySequence
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QDialog, QFileDialog, QLabel, QLineEdit

from preheat.conversation import Sampling
from preheat.store.settings import Home
from preheat_gui.app import prepare
from preheat_gui.new_cache.sheet import NewCacheSheet
from preheat_gui.self_test.driver import Driver
from preheat_gui.window import MainWindow


class User(Driver):
    def __init__(self, size):
        super().__init__(MainWindow(Home()), timeout_seconds=240)
        self.state, self.crashes = self.workspace.state, []
        self.state.jobs.crashed.connect(self.crashes.append)
        if size:
            self.window.resize(*size)
        self.window.show()
        self.until("the library", lambda: self.state.library.is_listed)
        if self.state.library.caches:
            self.until("the page", lambda: self.workspace.browser._page)
        self.settles()

    @property
    def page(self):
        return self.workspace.browser.ensure_page()

    @property
    def chat(self):
        return self.page.chat

    def chosen_collection(self):
        """Returns the chosen target if it is a collection, or a document in parts."""
        target = self.workspace.browser.chosen()
        return None if target is None or target.cache else target

    def expects_failures(self):
        self.problems = list

    def drop(self, *paths):
        data, at = QMimeData(), QPointF(400, 300)
        data.setUrls([QUrl.fromLocalFile(path) for path in paths])
        how = (Qt.DropAction.CopyAction, data, Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
        for event in (QDragEnterEvent(at, *how), QDropEvent(at, *how)):
            QApplication.sendEvent(self.workspace, event)
        return self.showing(NewCacheSheet)

    def open_sheet(self, paths, model):
        """For one cache, however many the files."""
        sheet = super().open_sheet(paths, model)
        sheet.grouping.modes.choose(1)
        return sheet

    def choose_menu(self, text):
        action = self.until(
            text, lambda: next((a for a in self.workspace.menus.children() if a.text() == text and a.isEnabled()), None)
        )
        action.trigger()

    def press(self, *keys):
        """As a keyboard would: to whatever has the focus, in the window that is in front."""
        for key in keys:
            QTest.keySequence(self._focused(), QKeySequence(key))
            self.pause(0)  # Qt closes a cell's editor by a queued call.
            self.settles()

    def types(self, text):
        for letter in text:
            QTest.keyClicks(self._focused(), letter)

    def _focused(self):
        front = QApplication.activeModalWidget() or self.window
        front.activateWindow()
        self.until("the front window", front.isActiveWindow)
        return QApplication.focusWidget() or front

    def answer_file_dialog(self, path):
        dialog = self.until("the file dialog", lambda: self.showing(QFileDialog))
        dialog.findChild(QLineEdit, "fileNameEdit").setText(str(path))
        dialog.accept()

    def sees(self, words):
        return self.label_with(words).text()

    def label_with(self, words):
        def find():
            return next((w for w in self.window.findChildren(QLabel) if w.isVisible() and words in w.text()), None)

        return self.until(f"the words “{words}”", find)

    def settles(self):
        """Until all that the window has asked of the disk is done."""
        self.until("the I/O queue", lambda: not self.state.io_queue.pending)

    def names(self):
        self.settles()
        return [target.name for target in self.workspace.browser.sidebar.model.targets]

    def wants_short_replies(self, model, tokens=6):
        self.state.preferences.change(sampling={str(model): Sampling(temperature=0, max_tokens=tokens)})

    def waits_for_jobs(self):
        self.until("the jobs", lambda: not self.state.jobs.running())

    def quit(self):
        assert self.window.close() and not self.state.jobs.worker.isRunning()


@pytest.fixture
def start(qtbot):
    """Starts the app, as often as the test likes. A dialog left open, a bug or a leaked thread fails the test."""
    prepare()
    users = []

    def start(size=(900, 600)):
        users.append(User(size))
        return users[-1]

    yield start
    left_open = [user.showing(QDialog).windowTitle() for user in users if user.showing(QDialog)]
    for user in users:
        user.workspace.job_bar.unsaved.clear()
        user.quit()
        user.window.deleteLater()
    qtbot.wait(1)
    assert not left_open and not any(user.crashes for user in users)
