"""Shows one question and its reply, which may still be streaming."""

from collections.abc import Callable
from math import ceil

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QGuiApplication, QResizeEvent
from PySide6.QtWidgets import QWidget

from preheat import phrases
from preheat.conversation import Ending
from preheat.events import ReplyText
from preheat.sources.passages.find import SEEMS_SILENT
from preheat.store.chats import LOST_TURN, Turn
from preheat.store.transcript import cited
from preheat_gui.chat import markdown
from preheat_gui.chat.approach_bar import ApproachBar
from preheat_gui.chat.passage_list import PassageList
from preheat_gui.chat.text_block import MarkdownBlock, TextBlock
from preheat_gui.chat.versions import VersionStepper
from preheat_gui.source.citation import Citation
from preheat_gui.triggers import delayed
from preheat_gui.widgets.buttons import Disclosure, IconButton
from preheat_gui.widgets.labels import LineLabel
from preheat_gui.widgets.layout import clear, column, row
from preheat_gui.widgets.messages import BannerArea

_ENDINGS = {
    Ending.STOPPED: "Stopped",
    Ending.LENGTH: "Stopped at the reply length limit",
    Ending.CONTEXT_FULL: "Stopped because the context is full",
}
_BUBBLE_PADDING = 10
_FRAME_MILLISECONDS = 33
_SHOWN_QUESTION = 4000


class TurnActions(QObject):
    """The signals that all turns of a transcript share. `edit_clicked` carries the turn's position."""

    edit_clicked = Signal(int)
    regenerate_clicked = Signal()
    continue_clicked = Signal()
    version_chosen = Signal(int)
    approach_chosen = Signal(object, bool)
    column_wanted = Signal(str)
    star_clicked = Signal(object, bool)
    cited = Signal(Citation)


class TurnView(QWidget):
    def __init__(self, position: int, question: str, actions: TurnActions) -> None:
        super().__init__()
        self.reply = MarkdownBlock("Reply")
        self.figures = LineLabel(quiet=True, scale=0.86)
        self.regenerate = IconButton("again", "Regenerate", actions.regenerate_clicked.emit)
        self.edit = IconButton("edit", "Edit the question", lambda: actions.edit_clicked.emit(position))
        self._copy = IconButton("copy", "Copy the reply", lambda: QGuiApplication.clipboard().setText(self._copied))
        self.continue_button = IconButton("right", "Continue", actions.continue_clicked.emit, labelled=True)
        self.star = IconButton("star", "Star the reply", self._toggle_star)
        self._actions, self._version = actions, 0
        self._copied, self.passages = "", PassageList(actions.cited.emit)
        self._question = TextBlock("Question", "bubble", _BUBBLE_PADDING)
        self._show_question(question)
        self._notices, self.versions = BannerArea(margins=(0, 8, 0, 0)), VersionStepper()
        self._silence = BannerArea(margins=(0, 0, 0, 8))
        self.approach = ApproachBar(actions.approach_chosen.emit, lambda: actions.column_wanted.emit(question))
        self._turn: Turn | None = None
        self.versions.stepped.connect(self._show_version)
        self.versions.chosen.connect(actions.version_chosen)
        self._disclosure, self._reasoning = Disclosure("Reasoning"), TextBlock("Reasoning", "info", 10)
        self._disclosure.toggled.connect(self._reasoning.setVisible)
        self._stable_blocks = column(spacing=0)
        self._growing = ""
        self._frame = delayed(self, _FRAME_MILLISECONDS, self._draw_growing_end)
        self.reply.cited.connect(actions.cited)
        footer = row(
            (self.figures, 1),
            self.continue_button,
            self.versions,
            self.star,
            self._copy,
            self.edit,
            self.regenerate,
            spacing=0,
        )
        footer.addStrut(28)
        reasoning = (row(self._disclosure, None), self._reasoning)
        reply = (self._silence, self._stable_blocks, self.reply, self.passages, self._notices, self.approach)
        self.setLayout(column(row(None, self._question), 12, *reasoning, *reply, footer, spacing=2))
        for widget in (
            self._disclosure,
            self._reasoning,
            self.reply,
            self._copy,
            self.star,
            self.edit,
            self.regenerate,
            self.continue_button,
        ):
            widget.hide()

    def add(self, piece: ReplyText) -> None:
        if piece.is_reasoning:
            self._reasoning.add_text(piece.text if self._disclosure.isVisibleTo(self) else piece.text.lstrip())
            self._disclosure.show()
        else:
            self._growing += piece.text
            if not self._frame.isActive():
                self._frame.start()
        self.figures.setText("Thinking…" if piece.is_reasoning else "")

    def show_silence(self, seems_silent: bool) -> None:
        self._silence.show_warnings(*([SEEMS_SILENT] if seems_silent else []))

    def set_last(self, is_last: bool) -> None:
        """Shows the controls that only the last turn has: Regenerate, Continue, and the other versions and ways."""
        self.regenerate.setVisible(is_last and not (self._turn and self._turn.is_lost))
        self.continue_button.setVisible(is_last and self._turn is not None and self._turn.was_cut_short)
        self.versions.allow_choice(is_last)
        self.approach.allow_choice(is_last)

    def mark(self, find: Callable[[str], list[tuple[int, int]]], only: int | None = None) -> int:
        """Highlights all matches in the turn, or `only` the one with that index. Returns the first one's y."""
        blocks = (self._question, self.reply)
        found = [(block, place) for block in blocks for place in find(block.toPlainText())]
        found = found if only is None else found[: only + 1][-1:]
        for block in blocks:
            block.mark([place for own, place in found if own is block])
        if not found:
            return 0
        block, (start, _) = found[0]
        return block.y() + block.top_of(start)

    def finish(self, turn: Turn) -> None:
        self._frame.stop()
        clear(self._stable_blocks)
        self._turn = turn
        if turn.is_lost:
            self._question.hide()
            self._notices.show_warnings(LOST_TURN)
        else:
            self.versions.start(len(turn.versions))

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit_question()

    def _show_version(self, number: int) -> None:
        assert self._turn
        turn, self._version = self._turn.versions[number], number
        self._show_star(turn.is_starred)
        self._show_question(turn.question)
        self._fit_question()
        self._notices.show_warnings(*turn.notices)
        self.show_silence(turn.warns_of_silence)
        self.approach.show_consulted(turn.consulted)
        self._reasoning.setPlainText(turn.reasoning.strip())
        self._disclosure.setVisible(bool(turn.reasoning.strip()))
        self.reply.set_markdown(turn.reply, turn)
        self.passages.show_turn(turn)
        self._copied = cited(turn)
        for widget in (self.reply, self._copy, self.star):
            widget.setVisible(bool(turn.reply.strip()))
        self.edit.show()
        figures = phrases.reply_figures(
            turn.reused_tokens, turn.new_tokens, turn.first_token_seconds, turn.tokens_per_second
        )
        ending = _ENDINGS.get(turn.ending, "" if turn.reply.strip() else "The model gave no reply")
        self.figures.setText(" · ".join(filter(None, [ending, figures if turn.new_tokens else ""])))

    def _toggle_star(self) -> None:
        assert self._turn
        turn = self._turn.versions[self._version]
        self._turn = self._turn.with_star(turn, not turn.is_starred)
        self._show_star(not turn.is_starred)
        self._actions.star_clicked.emit(turn, not turn.is_starred)

    def _show_star(self, is_starred: bool) -> None:
        self.star.show_as(*(("starred", "Remove the star") if is_starred else ("star", "Star the reply")))

    def _show_question(self, question: str) -> None:
        shown = question if len(question) <= _SHOWN_QUESTION else question[:_SHOWN_QUESTION] + "…"
        self._question.setPlainText(shown)
        self._ideal_width = max(map(self.fontMetrics().horizontalAdvance, shown.split("\n"))) + 2 * _BUBBLE_PADDING + 4

    def _fit_question(self) -> None:
        self._question.setMaximumWidth(width := min(self._ideal_width, ceil(self.width() * 0.8)))
        self._question.setMinimumWidth(min(width, 480))

    def _draw_growing_end(self) -> None:
        """Draws each finished block only once, so that a frame of a long reply costs no more than a short one."""
        if length := markdown.stable_length(self._growing):
            block = MarkdownBlock("Reply")
            block.set_markdown(self._growing[:length])
            self._stable_blocks.addWidget(block)
            self._stable_blocks.addSpacing(10)
            self._growing = self._growing[length:]
        self.reply.set_markdown(self._growing)
        self.reply.setVisible(bool(self._growing.strip()))
