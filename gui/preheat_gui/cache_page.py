"""The chosen cache: its heading, whatever needs attention, and its chat or its details."""

from functools import partial

from PySide6.QtWidgets import QFrame, QSplitter, QStackedWidget

from preheat import phrases
from preheat.errors import PreheatError
from preheat.models.folder import title
from preheat.store.listing import Cache, State
from preheat.store.record import made_by_another_mlx_lm
from preheat_gui.chat.pane import ChatPane
from preheat_gui.commands import Commands
from preheat_gui.details.contents import Contents, read_contents
from preheat_gui.details.pane import DetailsPane
from preheat_gui.source.citation import Citation
from preheat_gui.source.pane import SourcePane
from preheat_gui.state.app import AppState
from preheat_gui.widgets.buttons import Choice, Segments
from preheat_gui.widgets.labels import LineLabel
from preheat_gui.widgets.layout import clear, column, row, rule
from preheat_gui.widgets.messages import Banner


class CachePage(QFrame):
    def __init__(self, state: AppState, commands: Commands) -> None:
        super().__init__()
        self.setProperty("look", "page")
        self._state, self._commands = state, commands
        self._cache: Cache | None = None
        self._contents: Contents | None = None
        self._said: list[tuple[str, str, list[str]]] = []
        self.heading, self.facts = LineLabel(scale=1.3, bold=True), LineLabel(quiet=True, scale=0.92)
        self.tabs = Segments(["Chat", "Details"])
        self.chat, self.details = ChatPane(state, commands), DetailsPane(state, commands)
        self._banners = column()
        panes = QStackedWidget()
        self.source, self._beside = SourcePane(state), QSplitter(childrenCollapsible=False, handleWidth=1)
        self._beside.addWidget(self.chat)
        self._beside.addWidget(self.source)
        panes.addWidget(self._beside)
        panes.addWidget(self.details)
        top = row((column(self.heading, self.facts, spacing=2), 1), 8, self.tabs, margins=(24, 12, 24, 12))
        self.setLayout(column(top, rule(), self._banners, (panes, 1), spacing=0))
        self.tabs.changed.connect(panes.setCurrentIndex)
        self.tabs.choose(int(state.memory.value("tab") in (1, "1")))
        self.chat.cited.connect(self._show_citation)
        self.source.opened.connect(lambda: self._beside.setSizes([self.width() // 2] * 2))
        self.source.closed.connect(self.chat.composer.field.setFocus)
        state.sources.found.connect(self._show_banners)
        state.jobs.changed.connect(self._show_banners)

    def show_cache(self, cache: Cache | None) -> None:
        before, self._cache = self._cache, cache
        if not cache or not before or _version(cache) != _version(before):
            self._contents = None
            self.source.dismiss()
            if cache:
                work = partial(self._state.store.use, partial(read_contents, cache.id))
                self._state.chores.run(work, self, partial(self._take, cache), partial(self._fail, cache))
        self.chat.show_cache(cache)
        self._show()

    def invite_question(self) -> None:
        self.tabs.choose(0)
        self.chat.composer.field.setFocus()

    def remember(self) -> None:
        self._state.memory.setValue("tab", self.tabs.current)
        self.details.overview.save_note()

    def _take(self, cache: Cache, contents: Contents) -> None:
        if self._cache and _version(self._cache) == _version(cache):
            self._contents = contents
            self.chat.transcript.set_document(contents.digest)
            self._show()

    def _fail(self, cache: Cache, error: PreheatError) -> None:
        if self._cache and _version(self._cache) == _version(cache):
            self.details.show_failure(error)

    def _show(self) -> None:
        self.details.show_cache(self._cache, self._contents)
        if cache := self._cache:
            facts = [title(cache.model), f"{cache.describe_tokens()} tokens" if cache.total_tokens else ""]
            if self._contents and (spans := self._contents.record.document.spans):
                facts.append(phrases.count(len(spans), "source"))
            self.heading.setText(cache.name)
            self.facts.setText(" · ".join(filter(None, facts)))
            self._show_banners()

    def _show_banners(self) -> None:
        banners = self._needs_attention(self._cache) if self._cache else []
        said = [
            (tone, text, [self._cache.id if self._cache else "", *dict(choices)]) for tone, text, choices in banners
        ]
        if said != self._said:
            self._said = said
            clear(self._banners)
            for banner in banners:
                self._banners.addWidget(Banner(*banner))
            self._banners.setContentsMargins(24, 12 if banners else 0, 24, 0)

    def _needs_attention(self, cache: Cache) -> list[tuple[str, str, list[Choice]]]:
        commands, is_busy = self._commands, self._state.jobs.build_of(cache.id)
        banners: list[tuple[str, str, list[Choice]]] = []

        def say(tone: str, text: str, *choices: Choice) -> None:
            banners.append((tone, text, [] if is_busy else list(choices)))

        resume, rebuild = ("Resume", lambda: commands.resume(cache)), ("Rebuild…", lambda: commands.rebuild(cache))
        if cache.state is State.DAMAGED:
            trash = ("Move to Trash…", lambda: commands.delete([cache]))
            say("danger", f"This cache cannot be used. {cache.problem}", *([rebuild] * cache.has_text), trash)
            return banners
        if cache.state is State.PARTIAL:
            record = self._contents and self._contents.record
            place = f", as far as {record.document.place(record.reach)}" if record and record.document.spans else ""
            share = phrases.share(cache.offset, cache.total_tokens)
            if is_busy:
                say("info", f"Reading goes on. Until it ends, replies know only what is saved: {share}{place}.")
            else:
                say("warning", f"So far {share} has been read{place}. Replies know nothing of the rest.", resume)
        if cache.update_paused and not is_busy:
            discard = ("Discard…", lambda: commands.discard_update(cache))
            say(
                "warning",
                "An update or rebuild is half done. Replies still come from the old version.",
                discard,
                resume,
            )
        elif (changes := self._state.sources.changes.get(cache.id)) and not is_busy:
            text = phrases.one_line(changes.describe(2), 200)
            opening = "The sources have changed since they were read. " if changes.are_in_the_files else ""
            say("warning", opening + text, ("Update", lambda: commands.update(cache)))
        if not cache.verified:
            say(
                "info",
                "Unverified: this imported cache does not record its weights. Others would give nonsense.",
            )
        elif cache.has_text and made_by_another_mlx_lm(cache.mlx_lm):
            say(
                "info",
                f"This was read with mlx-lm {cache.mlx_lm}. Rebuild it to gain any corrections made since.",
                rebuild,
            )
        return banners

    def _show_citation(self, citation: Citation) -> None:
        if self._contents:
            self.source.show_citation(citation, self._contents.record)


def _version(cache: Cache) -> object:
    return (cache.id, cache.path, cache.updated, cache.model, cache.state)
