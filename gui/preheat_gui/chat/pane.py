"""The chat screen: sends questions to the worker, and draws what comes back."""

from dataclasses import dataclass, field, replace

from PySide6.QtCore import QTimer, Signal
from PySide6.QtWidgets import QStackedWidget, QToolButton, QWidget

from preheat import phrases
from preheat.conversation import Ending, Sampling
from preheat.errors import Fix, PreheatError
from preheat.events import Event, Notice, Progress, ReplyText, Stage
from preheat.jobs import requests as r
from preheat.jobs.results import ChatTraits, Failed, Finished, Outcome
from preheat.store.chats import Turn
from preheat.store.library import Cache, State
from preheat_gui.chat.composer import Composer
from preheat_gui.chat.options_sheet import OptionsSheet
from preheat_gui.chat.picker import ChatPicker
from preheat_gui.chat.transcript import READING_WIDTH, Transcript
from preheat_gui.chat.turn_view import TurnView
from preheat_gui.commands import SAMPLE, Commands
from preheat_gui.state import AppState, Job
from preheat_gui.widgets.buttons import Choice, flat_button
from preheat_gui.widgets.layout import clear, column, panel, row
from preheat_gui.widgets.messages import Banner, Placeholder

_SUGGESTIONS = ("Summarise this in a few sentences.", "What are the main points?")
_SAMPLE_SUGGESTIONS = ("How often may the landlord raise the rent?", "How much is the deposit?")
# Long enough that arrowing through the library does not load every model on the way.
_PREPARE_MILLISECONDS = 400
_NO_TEMPLATE = "This model has no chat template. It continues your text, and does not answer questions."


@dataclass
class _Asking:
    """The one reply in progress. It goes on if another chat is looked at, and has a `view` only while its own is."""

    job: Job
    request: r.Ask
    position: int
    pieces: list[ReplyText] = field(default_factory=list)
    view: TurnView | None = None


class ChatPane(QWidget):
    changed = Signal()
    quote_clicked = Signal(str)

    def __init__(self, state: AppState, commands: Commands) -> None:
        super().__init__()
        self._state, self._commands = state, commands
        self.chat = ""
        self.turns: list[Turn] = []
        self.traits: ChatTraits | None = None
        self._cache: Cache | None = None
        self._document = ""
        self._editing: tuple[int, str] | None = None
        self._error: PreheatError | None = None
        self._asking: _Asking | None = None
        self._preparing: Job | None = None
        self.picker, self.transcript, self.composer = ChatPicker(), Transcript(), Composer()
        self.empty, self._middle, self._banners = Placeholder(48), QStackedWidget(), column()
        self._middle.addWidget(self.empty)
        self._middle.addWidget(self.transcript)
        self._suggestions = column()
        self.empty.extras.addLayout(self._suggestions)
        bottom = panel(column(self._banners, self.composer))
        bottom.setMaximumWidth(READING_WIDTH)
        below = row(None, (bottom, 1000), None, spacing=0, margins=(24, 4, 24, 6))
        self.setLayout(column(self.picker, (self._middle, 1), below, spacing=0))
        self._prepare_soon = QTimer(self, singleShot=True, interval=_PREPARE_MILLISECONDS)
        self._connect()

    @property
    def is_replying(self) -> bool:
        return self._asking is not None

    def show_cache(self, cache: Cache | None) -> None:
        before = self._cache
        is_other = (cache and cache.id) != (before and before.id)
        if is_other:
            self.remember()
        self._cache = cache
        if is_other or (
            cache
            and before
            and (cache.updated, cache.model, cache.state) != (before.updated, before.model, before.state)
        ):
            self.traits = self._error = None
            self._document = ""
            self._stop_preparing()
            self._prepare_soon.start()
        if cache is None or not self._state.library:
            return
        self.picker.about = f"A chat about “{cache.name}”, with {cache.model}."
        self.composer.field.setPlaceholderText(f"Ask about {phrases.one_line(cache.name, 40)}")
        if is_other:
            self._editing = None
            self.composer.field.setPlainText(str(self._state.memory.value(f"drafts/{cache.id}", "")))
            self._show_suggestions(cache)
            latest = next((chat.id for chat in self._state.library.chats.of(cache.id)), "")
            self.open_chat(str(self._state.memory.value(f"chats/{cache.id}", latest)))
        elif self._state.library.chats.of(cache.id) != self.picker.listed and not self._asking:
            self.open_chat(self.chat)
        else:
            self._refresh()

    def set_document(self, digest: str) -> None:
        self._document = digest
        self._refresh()

    def remember(self) -> None:
        if self._cache:
            draft = self._editing[1] if self._editing else self.composer.field.toPlainText()
            key, memory = f"drafts/{self._cache.id}", self._state.memory
            memory.setValue(key, draft) if draft else memory.remove(key)

    def open_chat(self, chat: str) -> None:
        """An empty id, or one that is gone, opens a new chat."""
        if not (self._cache and self._state.library):
            return
        store, asking = self._state.library.chats, self._asking
        chats = store.of(self._cache.id)
        self.chat = chat if any(known.id == chat for known in chats) else ""
        self.turns = store.turns(self.chat)
        self._end_edit()
        self.picker.show_chats(store, chats, self.chat)
        self.transcript.show_turns(self.turns)
        if asking:
            asking.view = None
            if (asking.request.cache, asking.request.chat or "") == (self._cache.id, self.chat):
                asking.view = self.transcript.begin(asking.position, asking.request.question)
                for piece in asking.pieces:
                    asking.view.add(piece)
        self._refresh()

    def new_chat(self) -> None:
        self._choose("")

    def regenerate(self) -> None:
        if self.turns:
            self.ask(self.turns[-1].question, len(self.turns) - 1)

    def open_options(self) -> None:
        if self.traits:
            sheet = OptionsSheet(self, self._sampling(), self.traits.defaults)
            sheet.accepted.connect(lambda: self._set_sampling(sheet.sampling()))
            sheet.open()

    def ask(self, question: str, replacing: int | None = None) -> None:
        if self._asking or not self._cache:
            return
        request = r.Ask(
            self._cache.id, question, self.chat or None, replacing, self._sampling(), self._state.settings.lookup
        )
        position = len(self.turns) if replacing is None else replacing
        self._error = None
        self._asking = _Asking(
            self._state.submit(request), request, position, view=self.transcript.begin(position, question)
        )
        self._asking.job.reported.connect(self._show_event)
        self._asking.job.ended.connect(self._end)
        self._show_event(Stage("Reading the question"))
        self.composer.field.setFocus()
        self._refresh()

    def _connect(self) -> None:
        field = self.composer.field
        field.submitted.connect(self._send)
        field.escaped.connect(lambda: self._asking.job.stop() if self._asking else self._cancel_edit())
        field.textChanged.connect(self._show_send)
        self.composer.send.clicked.connect(lambda: self._asking.job.stop() if self._asking else self._send())
        self.composer.options.clicked.connect(self.open_options)
        self.composer.thinking.clicked.connect(lambda on: self._set_sampling(replace(self._sampling(), thinking=on)))
        self.picker.chosen.connect(self._choose)
        self.transcript.edit_clicked.connect(self._edit)
        self.transcript.regenerate_clicked.connect(self.regenerate)
        self.transcript.quote_clicked.connect(self.quote_clicked)
        self._prepare_soon.timeout.connect(self._prepare)

    def _choose(self, chat: str) -> None:
        if self._error and Fix.NEW_CHAT in self._error.fixes:
            self._error = None
        self.open_chat(chat)
        self.composer.field.setFocus()
        self._remember_chat()

    def _remember_chat(self) -> None:
        if self._cache:
            self._state.memory.setValue(f"chats/{self._cache.id}", self.chat)

    def _sampling(self) -> Sampling:
        return self._state.settings.sampling.get(self._cache.model if self._cache else "", Sampling())

    def _set_sampling(self, sampling: Sampling) -> None:
        if self._cache:
            self._state.change_settings(sampling=self._state.settings.sampling | {self._cache.model: sampling})

    def _send(self) -> None:
        question, editing = self.composer.field.toPlainText().strip(), self._editing
        if question and not self._asking:
            self.composer.field.clear()
            self._end_edit()
            self.ask(question, editing[0] if editing else None)

    def _edit(self, position: int) -> None:
        if not self._asking:
            self._end_edit()
            self._editing = (position, self.composer.field.toPlainText())
            self.composer.field.setPlainText(self.turns[position].question)
            self.composer.field.selectAll()
            self.composer.field.setFocus()
            self._refresh()

    def _end_edit(self) -> None:
        if self._editing:
            self.composer.field.setPlainText(self._editing[1])
            self._editing = None

    def _cancel_edit(self) -> None:
        self._end_edit()
        self._refresh()

    def _prepare(self) -> None:
        self._stop_preparing()
        self._error = None
        if self._cache and self._cache.state is not State.DAMAGED and not self._state.chores.is_closed:
            job = self._preparing = self._state.submit(r.Prepare(self._cache.id))
            job.reported.connect(self._show_preparing)
            job.ended.connect(self._prepared)
        self._refresh()

    def _stop_preparing(self) -> None:
        if self._preparing:
            self._preparing.abandon()
        self._preparing = None
        self.composer.status.clear()

    def _show_preparing(self, event: Event) -> None:
        if isinstance(event, Notice):
            self._state.noticed.emit(event.message)
        elif isinstance(event, Stage):
            self.composer.status.setText(f"{event.label}…")
            if self._asking and self._asking.view:
                self._asking.view.figures.setText(f"{event.label}…")

    def _prepared(self, outcome: Outcome) -> None:
        self._preparing = None
        self.composer.status.clear()
        if isinstance(outcome, Finished):
            self.traits = outcome.result
        elif isinstance(outcome, Failed):
            self._error = outcome.error
        self._refresh()

    def _show_event(self, event: Event) -> None:
        assert self._asking
        view = self._asking.view
        if isinstance(event, ReplyText):
            self._asking.pieces.append(event)
            if view and event.text:
                view.add(event)
        elif isinstance(event, Notice):
            self._state.noticed.emit(event.message)
        elif view and isinstance(event, Progress):
            view.figures.setText(f"Reading the chat · {event.total_tokens - event.offset:,} tokens to go")
        elif view and isinstance(event, Stage):
            view.figures.setText(f"{event.label}…")

    def _end(self, outcome: Outcome) -> None:
        asking, self._asking = self._asking, None
        assert asking
        request, answer = asking.request, None if isinstance(outcome, Failed) else outcome.result
        is_showing = self._cache is not None and self._cache.id == request.cache
        is_regenerated = any(turn.question == request.question for turn in self.turns[asking.position :])
        is_kept = answer is not None and (answer.reply_tokens or request.replacing is None)
        if not is_kept and not is_regenerated:
            self._give_back(request, is_showing)
        if isinstance(outcome, Failed) and is_showing:
            self._error = outcome.error
        elif isinstance(outcome, Failed):
            self._state.noticed.emit(str(outcome.error))
        if not (asking.view and is_showing and answer and self._state.library):
            self.open_chat(self.chat)
            return
        store = self._state.library.chats
        self.chat, self.turns = answer.chat, store.turns(answer.chat)
        self._remember_chat()
        if len(self.turns) == asking.position + 1 and self.turns[-1].question == request.question:
            self.transcript.finish(self.turns[-1])
            self.picker.show_chats(store, store.of(request.cache), self.chat)
            self._refresh()
        else:
            self.open_chat(self.chat)

    def _give_back(self, request: r.Ask, is_showing: bool) -> None:
        """A question that got no turn goes back to where it was typed."""
        key, field = f"drafts/{request.cache}", self.composer.field
        typed = field.toPlainText() if is_showing else str(self._state.memory.value(key, ""))
        draft = f"{request.question}\n{typed}".strip()
        if is_showing:
            field.setPlainText(draft)
        else:
            self._state.memory.setValue(key, draft)

    def _show_suggestions(self, cache: Cache) -> None:
        clear(self._suggestions)
        for question in _SAMPLE_SUGGESTIONS if cache.name == SAMPLE else _SUGGESTIONS:
            chip = flat_button(question, "chip")
            chip.clicked.connect(lambda _=False, question=question: self.ask(question))
            self._suggestions.addWidget(panel(row(None, chip, None)))

    def _show_send(self) -> None:
        self.composer.send.show_as(*(("stop", "Stop the reply") if self._asking else ("send", "Send")))
        self.composer.send.setEnabled(bool(self._asking or self.composer.field.toPlainText().strip()))

    def _refresh(self) -> None:
        if not (cache := self._cache):
            return
        is_usable, traits = cache.state is not State.DAMAGED, self.traits
        self._middle.setCurrentIndex(int(bool(self.turns or (self._asking and self._asking.view))))
        if is_usable:
            self.empty.say(
                "chat", "Ask anything about it", "What the model has read is saved, so replies start at once."
            )
        else:
            self.empty.say("warning", "No questions for now", "A damaged cache would give wrong answers.")
        for chip in self.empty.findChildren(QToolButton):
            chip.setVisible(is_usable and not self._error and (traits is None or traits.has_template))
        self.transcript.set_document(self._document)
        self.composer.setEnabled(is_usable)
        self.composer.options.setEnabled(traits is not None)
        self.composer.thinking.setVisible(bool(traits and traits.has_thinking_switch))
        self.composer.thinking.setChecked(self._sampling().thinking is not False)
        used = cache.offset + (self.turns[-1].chat_tokens if self.turns else 0)
        self.composer.show_context(used, traits.context_tokens if traits else None)
        self.picker.more.setEnabled(bool(self.chat) and not self._asking)
        self._show_send()
        self._show_banner(cache)
        self.changed.emit()

    def _show_banner(self, cache: Cache) -> None:
        new_chat: Choice = ("New Chat", self.new_chat)
        clear(self._banners)
        if self._error and cache.state is not State.DAMAGED:
            choices = self._commands.remedies(self._error, cache.id, self._prepare)
            banner = Banner("danger", str(self._error), [new_chat] if Fix.NEW_CHAT in self._error.fixes else choices)
        elif self._editing:
            later = " The chat as it is now will be kept as a copy." * (self._editing[0] < len(self.turns) - 1)
            banner = Banner("info", f"Editing an earlier question.{later}", [("Cancel", self._cancel_edit)])
        elif self.turns and self.turns[-1].ending is Ending.CONTEXT_FULL and not self._asking:
            banner = Banner(
                "warning", "The model’s context is full. A new chat starts from the same cache at once.", [new_chat]
            )
        elif self.traits and not self.traits.has_template:
            banner = Banner("info", _NO_TEMPLATE)
        else:
            return
        self._banners.addWidget(banner)
