"""Holds the chats of the target on screen, submits its questions and follows their replies. It draws nothing."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal

from preheat import phrases
from preheat.answers.chat import Ask, Asked
from preheat.conversation import ReplyOptions
from preheat.errors import PreheatError
from preheat.events import Event, Notice, ReplyText, SeemsSilent
from preheat.jobs.request import Failed, Finished, Outcome
from preheat.store.chats import Chat, Turn
from preheat.store.library import Library
from preheat.store.outbox import OpenChat
from preheat.store.transcript import export_chat
from preheat_gui.state.app import AppState
from preheat_gui.state.jobs import Job

_Loaded = tuple[list[Chat], OpenChat | None, dict[str, str], list[str]]


@dataclass(eq=False)
class PendingReply:
    """A reply in progress, which continues while another chat is shown. `waiting` has the questions queued next."""

    job: Job
    request: Ask
    position: int
    is_regeneration: bool
    pieces: list[ReplyText] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    seems_silent: bool = False
    waiting: list[tuple[str, ReplyOptions]] = field(default_factory=list)


class ChatController(QObject):
    """`opened` asks the pane to redraw all turns, and `finished` to redraw only the turn that was pending.

    `question_released` carries a target's id, and its question if no chat has saved it. `queue_changed` carries a
    target's id and its queued questions.
    """

    opened = Signal()
    reply_started = Signal()
    reply_event = Signal(object)
    finished = Signal(object)
    question_released = Signal(str, str)
    queue_changed = Signal(str, list)
    changed = Signal()

    def __init__(self, state: AppState, parent: QObject) -> None:
        super().__init__(parent)
        self._state = state
        self.target = self.chat = ""
        self.chats: list[Chat] = []
        self.first_lines: dict[str, str] = {}
        self.turns: list[Turn] = []
        self._pending_replies: list[PendingReply] = []
        self.error: PreheatError | None = None
        self.is_saved = self.is_open = True
        self._together: tuple[str, ...] = ()
        self._load_count = 0
        self._deferred: list[Callable[[], object]] = []

    @property
    def current(self) -> Chat | None:
        return next((chat for chat in self.chats if chat.id == self.chat), None)

    @property
    def pending(self) -> PendingReply | None:
        """The reply that is being generated in the open chat, if there is one."""
        here = (each for each in self._pending_for(self.target) if (each.request.chat or "") == self.chat)
        return next(here, None) if self.is_open else None

    @property
    def together(self) -> tuple[str, ...]:
        """The other targets that the open chat asks."""
        if self.turns:
            return self.turns[-1].together
        return pending.request.together if (pending := self.pending) else self._together

    @property
    def is_busy(self) -> bool:
        return bool(self.pending or self._deferred)

    def show_target(self, target: str) -> None:
        if target == self.target:
            self.reload()
            return
        self.target, self.chats, self.error = target, [], None
        remembered = self._state.ui_state.value(f"chats/{target}")
        if pending := self._pending_for(target):
            remembered = pending[-1].request.chat or ""
        self._open(None if remembered is None else str(remembered))

    def choose(self, chat: str, together: tuple[str, ...] = ()) -> None:
        """Opens a chat. An empty id opens a new one, which also asks the targets in `together`."""
        self.error = None
        self._state.ui_state.setValue(f"chats/{self.target}", chat)
        self._open(chat, together)

    def reload(self) -> None:
        if self.is_open:
            self._load(self.chat)

    def ask(
        self, question: str, reply_options: ReplyOptions, replacing: int | None = None, *, goes_on: bool = False
    ) -> None:
        """Submits the question, or queues it if a reply is in progress."""
        if not self.is_open:
            self._deferred.append(partial(self._ask_if_still_open, self.target, question, reply_options))
        elif pending := self.pending:
            pending.waiting.append((question, reply_options))
            self._emit_queue(self.target)
        else:
            request = Ask(self.target, question, self.chat or None, replacing, reply_options, goes_on=goes_on)
            request = request if self.chat else replace(request, together=self._together)
            position, self.error = len(self.turns[:replacing]), None
            self._start(request, position, replacing is not None and self.turns[position].question == question)
        self.changed.emit()

    def withdraw_queued(self) -> None:
        if pending := self.pending:
            self._return_queued(pending)
            self.changed.emit()

    def rename(self, chat: Chat, title: str) -> None:
        self._change(lambda library: library.chats.rename(chat.id, title))

    def export(self, chat: Chat, about: str, path: Path) -> None:
        turns, target = tuple(self.turns), self._state.library.targets.get(chat.cache)

        def export(library: Library) -> None:
            export_chat(chat, turns, about, library.instructions(target) if target else "", path)

        self._state.library.run(
            export, self, lambda _: self._state.status_posted.emit(f"Exported “{path.name}”.", path)
        )

    def delete(self, chat: Chat) -> None:
        def move_on(_: None) -> None:
            self._state.undo.push(f"the chat “{phrases.one_line(chat.title, 40)}”", [chat.id])
            if self.chat == chat.id:
                self.choose(next((other.id for other in self.chats if other != chat), ""))

        self._state.io_queue.run(partial(self._state.store.delete_chat, chat), self, move_on)

    def choose_version(self, number: int) -> None:
        self._state.io_queue.run(partial(self._state.store.choose_version, self.chat, number), self)
        self.reload()

    def set_starred(self, turn: Turn, is_starred: bool) -> None:
        """The turns on screen are changed too, so that loading them again does not draw them again."""
        self.turns, chat, outbox = (
            [each.with_star(turn, is_starred) for each in self.turns],
            self.chat,
            self._state.store.outbox,
        )

        def star(library: Library) -> None:
            outbox.send(library)
            library.chats.set_starred(chat, turn, is_starred)

        self._change(star)

    def save_again(self) -> None:
        self._change(self._state.store.outbox.send)

    def _start(self, request: Ask, position: int, is_regeneration: bool = False) -> PendingReply:
        pending = PendingReply(self._state.jobs.submit(request), request, position, is_regeneration)
        self._pending_replies.append(pending)
        pending.job.reported.connect(partial(self._report, pending))
        pending.job.ended.connect(partial(self._end, pending))
        if pending is self.pending:
            self.reply_started.emit()
        return pending

    def _ask_next(self, ended: PendingReply, outcome: Outcome[Asked]) -> None:
        """Submits the next queued question. After a stop or a failure, the queue returns to the question field."""
        if ended.waiting and isinstance(outcome, Finished):
            (question, reply_options), *rest = ended.waiting
            request = Ask(ended.request.cache, question, outcome.result.chat.id, None, reply_options)
            self._start(request, len(outcome.result.turns)).waiting = rest
            self._emit_queue(request.cache)
        elif ended.waiting:
            self._return_queued(ended)

    def _return_queued(self, pending: PendingReply) -> None:
        questions, pending.waiting = [question for question, _ in pending.waiting], []
        self._emit_queue(pending.request.cache)
        self.question_released.emit(pending.request.cache, "\n".join(questions))

    def _pending_for(self, target: str) -> list[PendingReply]:
        return [each for each in self._pending_replies if each.request.cache == target]

    def _emit_queue(self, target: str) -> None:
        self.queue_changed.emit(
            target, [question for each in self._pending_for(target) for question, _ in each.waiting]
        )

    def _change(self, work: Callable[[Library], object]) -> None:
        self._state.library.run(work, self)
        self.reload()

    def _ask_if_still_open(self, target: str, question: str, reply_options: ReplyOptions) -> None:
        if target == self.target and self.is_open:
            self.ask(question, reply_options)
        else:
            self.question_released.emit(target, question)

    def _open(self, chat: str | None, together: tuple[str, ...] = ()) -> None:
        """Opens a chat, or the latest one if `chat` is None."""
        self._together = together
        self.chat, self.turns, self.is_saved, self.is_open = chat or "", [], True, chat == "" or not self.target
        self.opened.emit()
        self._load(chat)
        self.changed.emit()

    def _load(self, wanted: str | None) -> None:
        self._load_count += 1
        store, target = self._state.store, self.target

        def read(library: Library) -> _Loaded:
            chats = store.outbox.chats_of(library, target)
            chosen = next((chat for chat in chats if wanted in (None, chat.id)), None)
            chat = store.outbox.open(library, chosen.id) if chosen else None
            return chats, chat, library.chats.first_lines(target), list(store.take_notices())

        then, otherwise = partial(self._apply, self._load_count), partial(self._fail, self._load_count)
        self._state.library.run(read, self, then, otherwise)

    def _apply(self, load_number: int, found: _Loaded) -> None:
        chats, chat, lines, notices = found
        self.first_lines |= lines
        for notice in notices:
            self._state.notice_posted.emit(notice)
        # A chat that was loaded during a reply may or may not include that reply, so it is ignored.
        if load_number != self._load_count or self.pending:
            return
        before = (self.chat, self.turns, self.is_open)
        self.chats, self.chat, self.turns = chats, chat.chat.id if chat else "", list(chat.turns) if chat else []
        self.is_saved, self.is_open = chat is None or chat.is_saved, True
        if (self.chat, self.turns, self.is_open) != before:
            self.opened.emit()
        self._run_deferred()

    def _fail(self, load_number: int, error: PreheatError) -> None:
        if load_number == self._load_count and not self.is_open:
            self.error = error
            self._run_deferred()
            self.chat, self.is_open = "", True

    def _run_deferred(self) -> None:
        waiting, self._deferred = self._deferred, []
        for call in waiting:
            call()
        self.changed.emit()

    def _report(self, pending: PendingReply, event: Event) -> None:
        if isinstance(event, Notice):
            pending.notices.append(event.message)
            return
        pending.seems_silent |= isinstance(event, SeemsSilent)
        if isinstance(event, ReplyText):
            if not pending.pieces:
                self.question_released.emit(pending.request.cache, "")
            pending.pieces.append(event)
        if pending is self.pending:
            self.reply_event.emit(event)

    def _end(self, pending: PendingReply, outcome: Outcome[Asked]) -> None:
        is_on_screen = pending is self.pending
        self._pending_replies.remove(pending)
        request, asked = pending.request, None if isinstance(outcome, Failed) else outcome.result
        is_new = request.replacing is None
        if asked:
            is_kept = is_new or asked.turns[pending.position].question == request.question
        else:
            is_kept = is_new and bool(pending.pieces)
        self.question_released.emit(request.cache, "" if is_kept or pending.is_regeneration else request.question)
        # The answer's own notices are shown under the reply, so they are not posted.
        to_post = [notice for notice in pending.notices if not (asked and notice in asked.answer.notices)]
        if isinstance(outcome, Failed) and request.cache == self.target:
            self.error = outcome.error
        elif isinstance(outcome, Failed):
            to_post.append(str(outcome.error))
        elif asked and asked.problem and not is_on_screen:
            to_post.append(str(asked.problem))
        for notice in to_post:
            self._state.notice_posted.emit(notice)
        if is_on_screen:
            self._show_end(pending, asked)
        elif asked and request.cache != self.target:
            self._state.ui_state.setValue(f"chats/{request.cache}", asked.chat.id)
        self._ask_next(pending, outcome)
        self.reload()
        self.changed.emit()

    def _show_end(self, pending: PendingReply, asked: Asked | None) -> None:
        if asked is None:
            self.opened.emit()
            return
        is_as_drawn = list(asked.turns[:-1]) == self.turns[: pending.position]
        self.chat, self.turns, self.is_saved = asked.chat.id, list(asked.turns), asked.problem is None
        self.chats = [asked.chat, *(chat for chat in self.chats if chat.id != self.chat)]
        self._state.ui_state.setValue(f"chats/{self.target}", self.chat)
        if is_as_drawn and self.turns[-1].question == pending.request.question:
            self.finished.emit(self.turns[-1])
        else:
            self.opened.emit()
