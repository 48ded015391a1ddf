"""Shows how far a target has been read, live while a job reads it, with Stop and Keep or Resume."""

from functools import partial

from PySide6.QtGui import QFont
from PySide6.QtWidgets import QWidget

from preheat import phrases
from preheat.events import Position, Progress
from preheat.store.listing import State
from preheat.store.position import saved_progress
from preheat.store.target import Target
from preheat_gui import theme
from preheat_gui.commands import Commands
from preheat_gui.reading.excerpt import Excerpt
from preheat_gui.reading.strip import ReadingStrip
from preheat_gui.state.app import AppState
from preheat_gui.state.jobs import Job
from preheat_gui.widgets.buttons import ButtonRow
from preheat_gui.widgets.labels import LineLabel, caption
from preheat_gui.widgets.layout import Margins, column, row

_ONCE = "The model reads this only once. You can stop at any time, keep what has been read, and resume later."
_OLD_VERSION = "Until it finishes, replies come from the old version."


class ReadingView(QWidget):
    """It is hidden while there is nothing to show. The large form fills the page of a target that is not saved yet."""

    def __init__(self, state: AppState, commands: Commands, *, is_large: bool, margins: Margins = 0) -> None:
        super().__init__()
        self._state, self._commands = state, commands
        self._target: Target | None = None
        self._saved: tuple[object, Progress | None] = (None, None)
        self.place, self.share = LineLabel(bold=True, middle=True), LineLabel(bold=True)
        self.share.setFont(theme.font(1.6 if is_large else 1, QFont.Weight.DemiBold))
        self.strip, self.excerpt = ReadingStrip(40 if is_large else 16), Excerpt(5 if is_large else 1)
        self.figures, self.saved = LineLabel(scale=1 if is_large else 0.92), LineLabel(quiet=True, scale=0.92)
        self.about, self._buttons = caption(wrap=True), ButtonRow()
        top, figures = row((self.place, 1), self.share), column(self.figures, self.saved, spacing=2)
        if is_large:
            bottom = row((self.about, 1), self._buttons, spacing=16)
            self.setLayout(column(top, self.strip, figures, 8, self.excerpt, 8, bottom, margins=margins))
        else:
            figures.addWidget(self.about)
            bottom = row((figures, 1), self._buttons, spacing=16)
            self.setLayout(column(top, self.strip, self.excerpt, 2, bottom, spacing=4, margins=margins))
        state.jobs.progressed.connect(self._refresh)
        state.jobs.changed.connect(self._refresh)
        self.hide()

    def show_target(self, target: Target | None) -> None:
        self._target = target
        self._refresh()

    def shows_progress(self, target: Target) -> bool:
        is_partial = target.state is State.PARTIAL and 0 < target.offset < target.total_tokens
        return bool(self._state.jobs.build_of(target.id)) or (
            is_partial and not self._state.library.build_of(target.id)
        )

    def _refresh(self) -> None:
        target = self._target
        self.setVisible(bool(target and self.shows_progress(target)))
        if not target or self.isHidden():
            return
        if job := self._state.jobs.build_of(target.id):
            self._show_running(target, job)
        else:
            self._show_stopped(target)

    def _show_running(self, target: Target, job: Job) -> None:
        progress = job.progress or self._saved_progress(target)
        self._show(progress, job)
        self.figures.setText(_figures(progress) if progress else "")
        if job.is_stopped:
            self.place.setText("Stopping, and saving what has been read…")
        elif job.stage or not progress:
            self.place.setText(job.stage.line("…") if job.stage else "Starting…")
        is_whole = bool(target.offset) and target.offset == target.total_tokens
        self.about.setText(_OLD_VERSION if is_whole else _of_partial(target) if target.offset else _ONCE)
        self._buttons.show_buttons([("Stop and Keep", job.stop)])

    def _show_stopped(self, target: Target) -> None:
        self._show(progress := self._saved_progress(target), None)
        self.figures.setText(_figures(progress) if progress else "")
        share = phrases.share(target.offset, target.total_tokens)
        self.about.setText(f"So far {share} has been read. Replies cannot use the rest.")
        self._buttons.show_buttons([("Resume", partial(self._commands.resume, target))])

    def _show(self, progress: Progress | None, job: Job | None) -> None:
        position = progress.position if progress else None
        self.strip.show_progress(progress, job.chunk_ends if job else ())
        self.share.setText(
            phrases.share(progress.offset, progress.total_tokens) if progress and progress.offset else ""
        )
        verb = "Reading" if job else "Stopped at"
        self.place.setText(
            f"{verb} {position.place}" if position and position.place else "Reading" if job else "Stopped"
        )
        self.saved.setText(_saved(position) if position else "")
        self.excerpt.show_text(position.text if position else "")

    def _saved_progress(self, target: Target) -> Progress | None:
        """What was last loaded for this target is shown until its current state has been."""
        if not 0 < target.offset < target.total_tokens:
            return None
        (before, progress), version = self._saved, (target.id, target.offset, target.total_tokens)
        if before != version:
            self._saved = version, progress if isinstance(before, tuple) and before[0] == target.id else None
            load = partial(saved_progress, target=target)
            self._state.library.run(load, self, partial(self._set_saved, version), lambda _: None)
        return self._saved[1]

    def _set_saved(self, version: object, progress: Progress) -> None:
        if version == self._saved[0]:
            self._saved = version, progress
            self._refresh()


def _figures(progress: Progress) -> str:
    speed = f"{progress.tokens_per_second:,.0f} tokens a second" if progress.tokens_per_second else ""
    left = f"{phrases.duration(progress.seconds_left)} left" if progress.seconds_left else ""
    return " · ".join(filter(None, [f"Offset {progress.offset:,} of {progress.total_tokens:,}", speed, left]))


def _saved(position: Position) -> str:
    saved = f"Saved up to {position.saved_offset:,}" if position.saved_offset else "Saves about once a minute"
    return f"{saved} · {phrases.size(position.bytes)} of about {phrases.size(position.total_bytes)}"


def _of_partial(target: Target) -> str:
    return f"Until it finishes, replies use only what is saved: {phrases.share(target.offset, target.total_tokens)}."
