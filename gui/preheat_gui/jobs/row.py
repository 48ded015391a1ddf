"""The job bar's rows: a running job with its progress and Stop button, and a message."""

from collections.abc import Callable, Sequence

from PySide6.QtCore import QTimer, Signal, SignalInstance
from PySide6.QtWidgets import QWidget

from preheat.events import Event, Notice, Progress, Stage
from preheat_gui.state.jobs import Job
from preheat_gui.widgets.bars import ChunkBar
from preheat_gui.widgets.buttons import ButtonSpec, IconButton, button
from preheat_gui.widgets.icons import Icon
from preheat_gui.widgets.labels import Label, LineLabel
from preheat_gui.widgets.layout import column, row

STATUS_MILLISECONDS = 5000
_MILLISECONDS_A_CHARACTER = 60
_MARGINS = (16, 6, 12, 6)


class JobRow(QWidget):
    def __init__(self, job: Job) -> None:
        super().__init__()
        self.notices: list[str] = []
        self.title = LineLabel(job.title, middle=True)
        self.figures = LineLabel("Waiting", quiet=True, scale=0.88)
        self.bar = ChunkBar()
        self.stop = button("Stop", job.stop)
        self.stop.setAccessibleName(f"Stop: {job.title}")
        self.title.setFixedWidth(232)
        self.bar.setFixedWidth(168)
        self.setLayout(row(self.title, self.bar, (self.figures, 1), self.stop, spacing=16, margins=_MARGINS))
        job.reported.connect(self._show)
        job.stopping.connect(self._show_stopping)

    def _show(self, event: Event) -> None:
        if isinstance(event, Notice):
            self.notices.append(event.message)
        elif not self.stop.isEnabled():
            return
        elif isinstance(event, Progress):
            self.bar.add_chunk(event.offset, event.total_tokens)
            self.figures.setText(event.describe())
        elif isinstance(event, Stage):
            self.figures.setText(event.line())
            if event.total:
                self.bar.set_fraction(event.done, event.total)

    def _show_stopping(self) -> None:
        self.stop.setEnabled(False)
        self.figures.setText("Stopping, and saving what has been read…" if self.bar.has_chunks else "Stopping…")


class MessageRow(QWidget):
    """A message that stays until it is dismissed, unless `dismiss_later` or `dismiss_unless` is called."""

    dismissed = Signal()

    def __init__(
        self,
        title: str,
        text: str,
        buttons: Sequence[ButtonSpec],
        *,
        failed: bool,
        on_close: Callable[[], object] | None,
    ) -> None:
        super().__init__()
        self.message = Label(text, wrap=True, quiet=bool(title), scale=0.94 if title else 1)
        words = column(*([LineLabel(title)] if title else []), self.message, spacing=2)
        icon = Icon("warning", 18, "danger") if failed else Icon("info", 18)
        close = IconButton("close", "Dismiss", on_close or self.dismissed.emit)
        self.setLayout(row(icon, (words, 1), *(button(*spec) for spec in buttons), close, margins=_MARGINS))

    def dismiss_later(self) -> None:
        """Dismisses the row after time to read it, but not under the pointer or while another app is in front."""
        timer = QTimer(self, interval=STATUS_MILLISECONDS + _MILLISECONDS_A_CHARACTER * len(self.message.text()))
        timer.timeout.connect(self._dismiss_if_seen)
        timer.start()

    def dismiss_unless(self, condition: Callable[[], bool], changed: SignalInstance) -> None:
        self._condition = condition
        changed.connect(self._check_condition)

    def _dismiss_if_seen(self) -> None:
        if self.isActiveWindow() and not self.underMouse():
            self.dismissed.emit()

    def _check_condition(self) -> None:
        if not self._condition():
            self.dismissed.emit()
