"""The Chat tab: shows the controller's chat, and passes the user's actions to the controller."""

from dataclasses import replace
from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QToolButton, QWidget

from preheat import phrases
from preheat.answers.prepare import ChatTraits
from preheat.conversation import Approach, Ending, ReplyOptions, Sampling
from preheat.errors import Fix
from preheat.events import Event, Progress, ReplyText, SeemsSilent, Stage
from preheat.ingest.requests import Rebuild
from preheat.jobs.request import Request
from preheat.store.chats import Turn
from preheat.store.listing import Cache, State
from preheat.store.target import Target
from preheat_gui.chat.composer import Composer
from preheat_gui.chat.controller import ChatController
from preheat_gui.chat.draft_editor import DraftEditor
from preheat_gui.chat.finder import ChatFinder
from preheat_gui.chat.options_sheet import OptionsSheet
from preheat_gui.chat.picker import ChatPicker
from preheat_gui.chat.preloader import Preloader
from preheat_gui.chat.transcript import READING_WIDTH, Find, Transcript
from preheat_gui.commands import SAMPLE, Commands
from preheat_gui.state.app import AppState
from preheat_gui.state.drafts import Edit
from preheat_gui.widgets.buttons import flat_button
from preheat_gui.widgets.layout import centre, clear, column, panel, row, stack
from preheat_gui.widgets.messages import BannerArea, BannerSpec, Placeholder

_SUGGESTIONS = ("Summarise this in a few sentences.", "What are the main points?")
_SAMPLE_SUGGESTIONS = ("How often may the landlord raise the rent?", "How much is the deposit?")
_ABOUT_CACHE = "What the model has read is saved, so replies start at once."
_ABOUT_COLLECTION = "One answer is made from the passages that fit best, wherever they are."
_CONTINUE_PROMPT = "Go on from where you stopped."
_NO_TEMPLATE = "This model has no chat template. It continues your text, and does not answer questions."
_UNSAVED = "The last reply is not saved in the library, which is full, locked or cannot be written."
_THINKS_BY_DEFAULT = "This was read with thinking on, so replies think first and take longer. A rebuild turns that off."
_CONTEXT_FULL = "The model’s context is full. A new chat starts from the same cache at once."


class ChatPane(QWidget):
    changed = Signal()
    escaped = Signal()

    def __init__(self, state: AppState, commands: Commands) -> None:
        super().__init__()
        self._state, self._commands = state, commands
        self._target: Target | None = None
        self._awaits_reading = False
        self.controller, self._preloader = ChatController(state, self), Preloader(state, self)
        self.picker, self.transcript, self.composer = ChatPicker(self.controller), Transcript(), Composer()
        self.finder = ChatFinder(self.controller, self.transcript)
        self._to_reveal: tuple[str, int, Find] | None = None
        self._draft_editor = DraftEditor(self.composer.field, state.drafts)
        self.empty, self._banners, self._suggestions = Placeholder(48), BannerArea(), column()
        self._middle = stack(self.empty, self.transcript)
        self.empty.extras.addLayout(self._suggestions)
        below = centre(column(self._banners, self.composer), READING_WIDTH, margins=(24, 4, 24, 6))
        self.setLayout(column(self.picker, self.finder, (self._middle, 1), below, spacing=0))
        self._connect()

    @property
    def turns(self) -> list[Turn]:
        return self.controller.turns

    @property
    def traits(self) -> ChatTraits | None:
        return self._preloader.traits

    @property
    def is_replying(self) -> bool:
        return self.controller.is_busy

    def show_target(self, target: Target | None) -> None:
        before, self._target = self._target, target
        id = target.id if target else ""
        if not (target and before and (id, target.updated) == (before.id, before.updated)):
            self.transcript.set_document("")
            self.controller.error = None
        if id != self.controller.target:
            self._awaits_reading = False
            self._draft_editor.show_target(id)
            self._show_suggestions(target.name if target else "")
        self._preloader.show_cache(_cache_to_load(target) if target else None)
        self.controller.show_target(id)
        if target:
            self.picker.about = f"A chat about “{target.name}”, with {target.model_in_use}."
        if self._awaits_reading and target and target.state is State.COMPLETE:
            self._awaits_reading = False
            self._send()
        self._refresh()

    def new_chat(self) -> None:
        self._choose("")

    def ask_together(self, others: tuple[str, ...]) -> None:
        self.controller.choose("", others)
        self.composer.field.setFocus()

    def begin_with(self, question: str) -> None:
        """Opens a new chat, and adds the question to whatever is in the question field."""
        self.new_chat()
        typed = self.composer.field.toPlainText().strip()
        self.composer.field.setPlainText(f"{typed}\n{question}".strip())
        self.composer.field.moveCursor(QTextCursor.MoveOperation.End)

    def reveal(self, chat: str, position: int, find: Find) -> None:
        """Opens a chat, and scrolls to one of its turns."""
        self._to_reveal = (chat, position, find)
        self.controller.choose(chat)

    def regenerate(self, approach: Approach | None = None, asks_all: bool = False) -> None:
        """Asks the last question again, in the same way unless an `approach` is given."""
        if self.turns and not (turn := self.turns[-1]).is_lost:
            asks_all |= approach is None and self._asked_all()
            self.ask(turn.question, len(self.turns) - 1, approach=approach or self._last_approach(), asks_all=asks_all)

    def continue_reply(self) -> None:
        """Continues the last reply in place if the model can, and otherwise asks for the rest in a new turn."""
        approach, turn = self._last_approach(), self.turns[-1]
        # The whole of an answer from several caches is checked anew, so their text may have changed.
        can_go_on = approach is not Approach.EACH if approach else self.transcript.is_current
        if can_go_on and self.traits and self.traits.can_go_on:
            self.ask(turn.question, len(self.turns) - 1, goes_on=True, approach=approach, asks_all=self._asked_all())
        else:
            self.ask(_CONTINUE_PROMPT, approach=approach)

    def open_options(self) -> None:
        if self.traits:
            sheet = OptionsSheet(self, self._sampling(), self.traits)
            sheet.accepted.connect(lambda: self._set_sampling(sheet.sampling()))
            sheet.open()

    def ask(
        self,
        question: str,
        replacing: int | None = None,
        *,
        goes_on: bool = False,
        approach: Approach | None = None,
        asks_all: bool = False,
    ) -> None:
        if self._target and (replacing is None or not self.is_replying):
            reply_options = ReplyOptions(
                self._sampling(), self._state.settings.lookup, cautions=False, approach=approach, asks_all=asks_all
            )
            self._preloader.error = None
            self.controller.ask(question, reply_options, replacing, goes_on=goes_on)
            self.composer.field.setFocus()

    def _last_approach(self) -> Approach | None:
        return consulted.approach if (consulted := self.turns[-1].consulted) else None

    def _asked_all(self) -> bool:
        return bool((consulted := self.turns[-1].consulted) and not consulted.left)

    def _connect(self) -> None:
        field, controller, actions = self.composer.field, self.controller, self.transcript.turn_actions
        field.submitted.connect(self._send)
        field.escaped.connect(self._escape)
        # After a deletion, ⌘Z must undo the deletion and not earlier typing.
        self._state.undo.deleted.connect(lambda: field.document().clearUndoRedoStacks())
        field.textChanged.connect(self._show_send)
        field.textChanged.connect(self._state.jobs.scheduler.expect_question)
        self.composer.send.clicked.connect(lambda: self._escape() if controller.pending else self._send())
        self.composer.options.clicked.connect(self.open_options)
        self.composer.thinking.clicked.connect(self._set_thinking)
        self.picker.chosen.connect(self._choose)
        self.picker.left.connect(field.setFocus)
        self.finder.closed.connect(field.setFocus)
        actions.continue_clicked.connect(self.continue_reply)
        controller.queue_changed.connect(self._draft_editor.set_queued)
        actions.edit_clicked.connect(self._edit)
        actions.regenerate_clicked.connect(self.regenerate)
        actions.approach_chosen.connect(self.regenerate)
        actions.version_chosen.connect(controller.choose_version)
        actions.star_clicked.connect(controller.set_starred)
        controller.opened.connect(self._show_turns)
        controller.reply_started.connect(self._show_pending_reply)
        controller.reply_event.connect(self._show_event)
        controller.finished.connect(self.transcript.finish)
        controller.question_released.connect(self._draft_editor.release)
        controller.changed.connect(self._refresh)
        self._preloader.changed.connect(self._refresh)
        self._preloader.working.connect(self._show_preparing)

    def _choose(self, chat: str) -> None:
        self.controller.choose(chat)
        if not (chat and self.picker.chats.hasFocus()):
            self.composer.field.setFocus()

    def _sampling(self) -> Sampling:
        return self._state.settings.sampling.get(self._target.model_in_use if self._target else "", Sampling())

    def _set_sampling(self, sampling: Sampling) -> None:
        if self._target:
            by_model = self._state.settings.sampling | {self._target.model_in_use: sampling}
            self._state.preferences.change(sampling=by_model)
            self._refresh()

    def _set_thinking(self, is_on: bool) -> None:
        is_usual = self.traits is not None and is_on == self.traits.thinks(replace(self._sampling(), thinking=None))
        self._set_sampling(replace(self._sampling(), thinking=None if is_usual else is_on))

    def _send(self) -> None:
        question, edit = self.composer.field.toPlainText().strip(), self._draft_editor.edit
        if question and (target := self._target) and target.is_unread:
            self._read_first(target)
        elif question and (edit is None or (self.controller.is_open and not self.is_replying)):
            self._draft_editor.clear_for_sending()
            self.ask(question, edit.position if edit else None)

    def _read_first(self, target: Target) -> None:
        """Starts reading the target. The question stays in its field, and is sent when reading has finished."""
        if not self._state.library.build_of(target.id):
            self._commands.resume(target)
        self._awaits_reading = True
        self._refresh()

    def _escape(self) -> None:
        if pending := self.controller.pending:
            pending.job.stop(wants_result=True)
        elif self._draft_editor.edit:
            self._cancel_edit()
        elif self._awaits_reading:
            self._awaits_reading = False
            self._refresh()
        else:
            self.escaped.emit()

    def _edit(self, position: int) -> None:
        if not self.is_replying:
            self._leave_edit()
            self._draft_editor.begin_edit(Edit(self.controller.chat, position, self.turns[position].question))
            self.composer.field.setFocus()
            self._refresh()

    def _leave_edit(self) -> None:
        """Ends the edit. Changed wording moves to the draft, so that it is not lost."""
        if edit := self._draft_editor.edit:
            self._draft_editor.end_edit(keep=all(turn.question != edit.text for turn in self.turns))

    def _cancel_edit(self) -> None:
        self._draft_editor.end_edit(keep=False)
        self._refresh()

    def _show_turns(self) -> None:
        edit, controller = self._draft_editor.edit, self.controller
        if edit and controller.is_open and (edit.chat != controller.chat or edit.position >= len(self.turns)):
            self._leave_edit()
        self.transcript.show_turns(self.turns)
        if self._to_reveal and controller.is_open:
            (chat, position, find), self._to_reveal = self._to_reveal, None
            if chat == controller.chat:
                self.transcript.reveal(position, find)
        self._show_pending_reply()

    def _show_pending_reply(self) -> None:
        if pending := self.controller.pending:
            self.transcript.begin(pending.position, pending.request.question)
            self._show_event(Stage("Reading the question"))
            self.transcript.views[-1].show_silence(pending.seems_silent)
            for piece in pending.pieces:
                self._show_event(piece)

    def _show_event(self, event: Event) -> None:
        view = self.transcript.views[-1]
        if isinstance(event, ReplyText) and event.text:
            view.add(event)
        elif isinstance(event, SeemsSilent):
            view.show_silence(True)
        elif isinstance(event, Progress):
            view.figures.setText(f"Reading the chat · {event.total_tokens - event.offset:,} tokens to go")
        elif isinstance(event, Stage):
            count = f" {event.done + 1:,} of {event.total:,}" if event.total > 1 and not event.in_bytes else ""
            view.figures.setText(f"{event.label}…{count}")

    def _show_preparing(self, text: str) -> None:
        self.composer.status.setText(text)
        if text and self.controller.pending:
            self.transcript.views[-1].figures.setText(text)

    def _show_suggestions(self, name: str) -> None:
        clear(self._suggestions)
        questions, approach = (_SAMPLE_SUGGESTIONS, None) if name == SAMPLE else (_SUGGESTIONS, Approach.OVERVIEW)
        for question in questions:
            chip = flat_button(question, "chip")
            chip.clicked.connect(lambda _=False, question=question: self.ask(question, approach=approach))
            self._suggestions.addWidget(panel(row(None, chip, None)))

    def _show_send(self) -> None:
        self.composer.send.show_as(*(("stop", "Stop the reply") if self.is_replying else ("send", "Send")))
        self.composer.send.setEnabled(self.is_replying or bool(self.composer.field.toPlainText().strip()))

    def _refresh(self) -> None:
        if not (target := self._target):
            return
        controller, traits, is_usable = self.controller, self.traits, target.state is not State.DAMAGED
        is_one_cache = target.cache is not None and not controller.together
        subject = "them all" if controller.together else phrases.one_line(target.name, 28)
        self.composer.field.setPlaceholderText(f"Ask about {subject}")
        self.composer.field.viewport().update()  # Qt does not draw a new placeholder by itself.
        self._middle.setCurrentIndex(int(bool(self.turns or controller.pending or not controller.is_open)))
        if target.is_unread:
            self.empty.show_message("chat", "Nothing to ask yet", "The model has to read the text first.")
        elif is_usable:
            self.empty.show_message(
                "chat",
                f"Ask anything about {'them' if controller.together else 'it'}",
                _ABOUT_CACHE if is_one_cache else _ABOUT_COLLECTION,
            )
        else:
            self.empty.show_message(
                "warning", "This cache is damaged", "Questions are turned off, because the answers would be wrong."
            )
        can_answer = is_usable and not target.is_unread and not (controller.error or self._preloader.error)
        for chip in self.empty.findChildren(QToolButton):
            chip.setVisible(can_answer and (traits is None or traits.has_template))
        self.composer.setEnabled(is_usable)
        self.composer.options.setEnabled(traits is not None)
        self.composer.thinking.setVisible(bool(traits and traits.reasoning.can_switch))
        self.composer.thinking.setChecked(bool(traits and traits.thinks(self._sampling())))
        chat_tokens = next((turn.chat_tokens for turn in reversed(self.turns) if turn.new_tokens), 0)
        used = (target.offset or target.total_tokens) + chat_tokens if is_one_cache else 0
        self.composer.show_context(used, traits.context_tokens if traits and is_one_cache else None)
        self._show_send()
        self._banners.show_banners(*filter(None, [self._together_banner(target), self._banner_for(target)]))
        self.changed.emit()

    def _banner_for(self, target: Target) -> BannerSpec | None:
        """Returns the most urgent of the messages that belong above the question field."""
        controller, new_chat = self.controller, ("New Chat", self.new_chat)
        error, edit = controller.error or self._preloader.error, self._draft_editor.edit
        if error and target.state is not State.DAMAGED:
            remedies = self._commands.remedies(error, target.id, self._try_again)
            return BannerSpec("danger", str(error), [new_chat] if Fix.NEW_CHAT in error.fixes else remedies)
        if self._awaits_reading:
            return BannerSpec("info", "Your question is sent once the text has been read.", [("Cancel", self._escape)])
        if edit:
            kept = "Its current reply" if edit.position >= len(self.turns) - 1 else "The chat as it is now"
            return BannerSpec("info", f"Editing a question. {kept} will be kept too.", [("Cancel", self._cancel_edit)])
        if (pending := controller.pending) and pending.waiting:
            questions = [f"“{phrases.one_line(question, 60)}”" for question, _ in pending.waiting]
            text = f"Waiting for this reply to end: {phrases.listing(questions, 3)}"
            return BannerSpec("info", text, [("Cancel", controller.withdraw_queued)])
        if not controller.is_saved:
            return BannerSpec("warning", _UNSAVED, [("Save Again", controller.save_again)])
        if self.turns and self.turns[-1].ending is Ending.CONTEXT_FULL and not self.is_replying:
            return BannerSpec("warning", _CONTEXT_FULL, [new_chat])
        if self.traits and self.traits.thinks_unasked and not self._state.ui_state.contains(f"offered/{target.id}"):
            keep, rebuild = partial(self._close_offer, target), partial(self._rebuild_without_thinking, target)
            return BannerSpec("info", _THINKS_BY_DEFAULT, [("Keep Thinking", keep), ("Rebuild", rebuild)])
        return BannerSpec("info", _NO_TEMPLATE) if self.traits and not self.traits.has_template else None

    def _together_banner(self, target: Target) -> BannerSpec | None:
        targets = self._state.library.targets
        names = [
            f"“{each.name}”" for each in (target, *(targets[id] for id in self.controller.together if id in targets))
        ]
        return BannerSpec("info", f"This chat asks {phrases.listing(names, 4)} together.") if names[1:] else None

    def _rebuild_without_thinking(self, target: Target) -> None:
        self._state.jobs.submit(Rebuild(target.id), f"Rebuilding {target.name}")
        self._close_offer(target)

    def _close_offer(self, target: Target) -> None:
        self._state.ui_state.setValue(f"offered/{target.id}", True)
        self._refresh()

    def _try_again(self, first: Request[object] | None = None) -> None:
        if first and self._target:
            self._state.jobs.submit(first, f"Reading {self._target.name}")
        self.controller.error = None
        self._preloader.prepare()


def _cache_to_load(target: Target) -> Cache | None:
    """Returns the cache to preload. For a collection, any complete cache reveals the model's traits."""
    return target.cache or next((cache for cache in target.caches if cache.state is State.COMPLETE), None)
