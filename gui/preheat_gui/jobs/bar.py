"""The rows of all jobs. It is hidden while there are none."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QApplication, QSystemTrayIcon, QWidget

from preheat import phrases
from preheat.errors import Fix, PreheatError
from preheat.events import Notice
from preheat.jobs import requests as r
from preheat.jobs.results import Cancelled, Failed, Finished, Outcome
from preheat_gui.commands import REVEAL, Commands, reveal
from preheat_gui.jobs.row import JobRow, MessageRow
from preheat_gui.state import AppState, Job
from preheat_gui.widgets.buttons import Choice
from preheat_gui.widgets.dialogs import confirm
from preheat_gui.widgets.layout import column, rule, scrolling

LONG_JOB_SECONDS = 30
_MOST_HEIGHT = 168
_MOST_NOTICES = 3


class JobBar(QWidget):
    def __init__(self, state: AppState, commands: Commands) -> None:
        super().__init__()
        self.unsaved: set[str] = set()
        self._state, self._commands = state, commands
        self._rows = column(spacing=0, margins=(0, 2, 0, 2))
        self._area = scrolling(self._rows, "Jobs")
        self._content = self._rows.parentWidget() or self
        self._content.installEventFilter(self)
        self.setLayout(column(rule(), self._area, spacing=0))
        self.hide()
        state.job_added.connect(self._follow)
        state.noticed.connect(lambda text: self.tell("", text))

    def tell(
        self,
        title: str,
        text: str,
        choices: Sequence[Choice] = (),
        *,
        failed: bool = False,
        on_close: Callable[[], object] | None = None,
    ) -> MessageRow:
        for earlier in self.findChildren(MessageRow):
            if not choices and earlier.message.text() == text:
                self._remove(earlier)
        message = MessageRow(title, text, choices, failed=failed, on_close=on_close)
        message.dismissed.connect(lambda: self._remove(message))
        self._add(message)
        return message

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.Resize):
            wrapped = self._rows.totalHeightForWidth(self._content.width())
            self._area.setFixedHeight(min(_MOST_HEIGHT, wrapped if wrapped > 0 else self._rows.sizeHint().height()))
        return False

    def _follow(self, job: Job) -> None:
        row = JobRow(job)
        self._add(row)
        # These are worth knowing before a long job has ended.
        if isinstance(job.request, r.Create | r.Resume):
            job.reported.connect(lambda event: isinstance(event, Notice) and self.tell("", row.notices.pop()))
        job.ended.connect(lambda outcome: self._end(job, row, outcome))

    def _end(self, job: Job, row: JobRow, outcome: Outcome) -> None:
        notices = row.notices
        if len(notices) > _MOST_NOTICES:
            notices = [*notices[:_MOST_NOTICES], f"And {phrases.count(len(notices) - _MOST_NOTICES, 'more note')}."]
        if isinstance(outcome, Failed):
            self._tell_failure(job.title, job.request, job.cache, outcome.error)
        elif isinstance(job.request, r.Verify) and not notices and not isinstance(outcome, Cancelled):
            self.tell(
                "", f"“{outcome.result.name}” is whole{', and its model is unchanged' * outcome.result.verified}."
            )
        elif isinstance(job.request, r.Export) and isinstance(outcome, Finished):
            path = Path(outcome.result.path)
            self.tell("", f"Exported “{path.name}”.", [(REVEAL, lambda: reveal(path))])
        elif notices:
            self.tell("", " ".join(notices))
        self._remove(row)
        if isinstance(job.request, r.SaveAgain) and not isinstance(outcome, Failed):
            self.unsaved.discard(job.cache)
        if time.monotonic() - job.submitted > LONG_JOB_SECONDS and not isinstance(outcome, Cancelled):
            self._notify(job.title, outcome.error.cause if isinstance(outcome, Failed) else "Finished.")

    def _tell_failure(self, title: str, request: r.Request, cache: str, error: PreheatError) -> None:
        def again(next_request: r.Request = request) -> None:
            if not dismissed:
                dismissed.append(True)
                message.dismissed.emit()
            self._state.submit(next_request, title)

        def discard() -> None:
            self.unsaved.discard(error.subject)
            self._state.submit(r.DiscardUnsaved(error.subject))
            message.dismissed.emit()

        def ask_to_discard() -> None:
            confirm(
                self,
                "Throw away the unsaved cache?",
                "It would have to be read again.",
                "Throw Away",
                discard,
                risky=True,
            )

        dismissed: list[bool] = []
        is_unsaved = Fix.SAVE_AGAIN in error.fixes
        if is_unsaved:
            self.unsaved.add(error.subject)
        choices = self._commands.remedies(error, cache, again)
        if not choices and not isinstance(request, r.Import):
            choices = [("Try Again", again)]
        message = self.tell(title, str(error), choices, failed=True, on_close=ask_to_discard if is_unsaved else None)

    def _add(self, row: QWidget) -> None:
        self._rows.addWidget(row)
        self.show()

    def _remove(self, row: QWidget) -> None:
        self._rows.removeWidget(row)
        row.hide()
        row.deleteLater()
        self.setVisible(self._rows.count() > 0)

    def _notify(self, title: str, text: str) -> None:
        if self.isActiveWindow():
            return
        QApplication.alert(self.window())
        if QSystemTrayIcon.isSystemTrayAvailable():
            # Qt sends notifications only through a status icon that is showing.
            tray = QSystemTrayIcon(QApplication.windowIcon(), self)
            tray.show()
            tray.showMessage(title, text)
            QTimer.singleShot(15_000, tray, tray.deleteLater)
