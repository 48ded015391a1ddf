"""Shows a row for each running job, followed by the messages. The bar is hidden while it is empty."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QEvent, QObject, QTimer
from PySide6.QtWidgets import QApplication, QSystemTrayIcon, QWidget

from preheat import phrases
from preheat.answers.table_files import ExportTable
from preheat.errors import Fix, PreheatError
from preheat.events import Notice
from preheat.ingest.requests import Building, Create, Resume
from preheat.ingest.save_again import DiscardUnsaved, SaveAgain
from preheat.jobs.request import Cancelled, Failed, Finished, Outcome, Request
from preheat.manage.delete import Delete
from preheat.manage.export_archive import ExportArchive
from preheat.manage.import_archive import ImportArchive
from preheat.manage.inspection import Verify
from preheat.manage.transfer import Export, Import
from preheat.results import Archive
from preheat.store.deletions import KEEP_DAYS
from preheat.waiting import WaitingJob
from preheat_gui.commands import Commands
from preheat_gui.jobs.row import JobRow, MessageRow
from preheat_gui.state.app import AppState
from preheat_gui.state.jobs import Job
from preheat_gui.widgets.buttons import ButtonSpec
from preheat_gui.widgets.dialogs import confirm
from preheat_gui.widgets.layout import column, rule, scrolling
from preheat_gui.widgets.reveal import REVEAL, reveal

LONG_JOB_SECONDS = 30
_MOST_HEIGHT = 168
_MOST_NOTICES = 3


class JobBar(QWidget):
    def __init__(self, state: AppState, commands: Commands) -> None:
        super().__init__()
        self.unsaved: set[str] = set()
        self._offered: set[str] = set()
        self._state, self._commands = state, commands
        self._shown: set[QWidget] = set()
        self._failures: dict[MessageRow, tuple[str, Request[object]]] = {}
        self._jobs, self._messages = column(spacing=0), column(spacing=0)
        self._area = scrolling(column(self._jobs, self._messages, spacing=0, margins=(0, 2, 0, 2)), "Jobs")
        self._content = self._area.widget() or self
        self._content.installEventFilter(self)
        self.setLayout(column(rule(), self._area, spacing=0))
        self.hide()
        state.jobs.added.connect(self._follow)
        state.jobs.needs_retry.connect(self._offer_retry)
        state.jobs.job_ended.connect(self._dismiss_fixed)
        state.notice_posted.connect(lambda text: self.show_message("", text))
        state.status_posted.connect(self._show_status)
        state.hint_posted.connect(self._show_hint)
        state.undo.deleted.connect(self._offer_undo)

    def show_message(
        self,
        title: str,
        text: str,
        buttons: Sequence[ButtonSpec] = (),
        *,
        failed: bool = False,
        on_close: Callable[[], object] | None = None,
    ) -> MessageRow:
        for earlier in [row for row in self._shown if isinstance(row, MessageRow)]:
            if not buttons and earlier.message.text() == text:
                earlier.dismissed.emit()
        message = MessageRow(title, text, buttons, failed=failed, on_close=on_close)
        message.dismissed.connect(lambda: self._remove(message))
        self._add(message)
        return message

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        if event.type() in (QEvent.Type.LayoutRequest, QEvent.Type.Resize):
            QTimer.singleShot(0, self, self._fit)
        return False

    def _fit(self) -> None:
        wrapped = self._content.heightForWidth(self._content.width())
        self._area.setFixedHeight(min(_MOST_HEIGHT, wrapped if wrapped > 0 else self._content.sizeHint().height()))

    def _show_status(self, text: str, path: Path | None = None) -> None:
        self.show_message("", text, [(REVEAL, partial(reveal, path))] if path else ()).dismiss_later()

    def _show_hint(self, text: str) -> None:
        message = self.show_message("", text)
        message.dismiss_later()
        message.dismiss_unless(lambda: False, self._state.page_left)

    def _offer_undo(self, what: str, ids: list[str]) -> None:
        undo = self._state.undo
        buttons = [
            ("Erase Now…", partial(self._commands.storage.erase, ids, what)),
            ("Undo", partial(undo.restore, ids)),
        ]
        message = self.show_message(
            "", f"Deleted {what}. Recently Deleted keeps the text for {KEEP_DAYS} days.", buttons
        )
        message.dismiss_later()
        message.dismiss_unless(lambda: undo.has(ids), undo.changed)

    def _dismiss_fixed(self, job: Job, outcome: Outcome[Any]) -> None:
        """Dismisses a target's failure once the same kind of job succeeds on it, or it is read or deleted."""
        if job.title and isinstance(outcome, Finished):
            for message, (cache, request) in list(self._failures.items()):
                if cache == job.cache and isinstance(job.request, type(request) | Building | Delete):
                    message.dismissed.emit()

    def _follow(self, job: Job) -> None:
        row = JobRow(job)
        self._add(row)
        # The user should see these notices before a long job ends.
        if isinstance(job.request, Create | Resume):
            job.reported.connect(
                lambda event: self._show_status(row.notices.pop()) if isinstance(event, Notice) else None
            )
        job.ended.connect(lambda outcome: self._end(job, row, outcome))

    def _end(self, job: Job, row: JobRow, outcome: Outcome[Any]) -> None:
        notices = row.notices
        if len(notices) > _MOST_NOTICES:
            notices = [*notices[:_MOST_NOTICES], f"And {phrases.count(len(notices) - _MOST_NOTICES, 'more note')}."]
        if isinstance(outcome, Failed):
            self._show_failure(job.title, job.request, job.cache, outcome.error, job.waiting)
        elif isinstance(job.request, Verify) and not notices and not isinstance(outcome, Cancelled):
            target = self._state.library.targets.get(job.cache)
            model = ", and its model has not changed" if target and all(c.verified for c in target.caches) else ""
            self._show_status(f"“{outcome.result.name}” is undamaged{model}.")
        elif isinstance(job.request, Export | ExportArchive) and isinstance(outcome, Finished):
            path = Path(outcome.result.path)
            self._show_status(f"Exported “{path.name}”.{_gaps(outcome.result)}", path)
        elif isinstance(job.request, ExportTable) and isinstance(outcome, Finished):
            self._show_status(f"Exported “{job.request.path.name}”.", job.request.path)
        elif notices:
            self._show_status(" ".join(notices))
        self._remove(row)
        if isinstance(job.request, SaveAgain) and not isinstance(outcome, Failed):
            self.unsaved.discard(job.cache)
        if time.monotonic() - job.submitted > LONG_JOB_SECONDS and not isinstance(outcome, Cancelled):
            self._notify(job.title, outcome.error.cause if isinstance(outcome, Failed) else "Finished.")

    def _offer_retry(self, waiting: WaitingJob) -> None:
        if waiting.key not in self._offered:
            self._show_failure(waiting.title, waiting.request, "", PreheatError(waiting.failure), waiting)

    def _show_failure(
        self, title: str, request: Request[object], cache: str, error: PreheatError, waiting: WaitingJob | None
    ) -> None:
        """Shows a failed job with its remedies. A `waiting` job returns at every launch until its row is dismissed."""

        def retry(next_request: Request[object] = request) -> None:
            if message in self._shown:
                message.dismissed.emit()
            self._state.jobs.submit(next_request, title, waiting)

        def discard() -> None:
            self.unsaved.discard(error.subject)
            self._state.jobs.submit(DiscardUnsaved(error.subject))
            message.dismissed.emit()

        def ask_to_discard() -> None:
            heading, text = "Discard the unsaved cache?", "The model would have to read its text again."
            confirm(self, heading, text, "Discard", discard, risky=True)

        is_unsaved = Fix.SAVE_AGAIN in error.fixes
        if is_unsaved:
            self.unsaved.add(error.subject)
        buttons = self._commands.remedies(error, cache, retry)
        if not buttons and not isinstance(request, Import | ImportArchive):
            buttons = [("Try Again", retry)]
        message = self.show_message(
            title, str(error), buttons, failed=True, on_close=ask_to_discard if is_unsaved else None
        )
        if cache and not is_unsaved and not request.has_pasted_text:
            for earlier in [row for row, failure in self._failures.items() if failure == (cache, request)]:
                earlier.dismissed.emit()
            self._failures[message] = (cache, request)
            message.dismissed.connect(lambda: self._failures.pop(message, None))
        if waiting:
            self._offered.add(waiting.key)
            message.dismissed.connect(lambda: self._state.jobs.forget(waiting))

    def _add(self, row: QWidget) -> None:
        (self._jobs if isinstance(row, JobRow) else self._messages).addWidget(row)
        self._shown.add(row)
        self._area.verticalScrollBar().setValue(0)
        self.show()

    def _remove(self, row: QWidget) -> None:
        self._shown.discard(row)
        row.hide()
        row.deleteLater()
        self.setVisible(bool(self._shown))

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


def _gaps(exported: object) -> str:
    names = exported.left_out if isinstance(exported, Archive) else ()
    return f" It lacks what could not be read: {phrases.listing(list(names))}." if names else ""
