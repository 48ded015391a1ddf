"""Shows the library's list on the left, and on the right the selected target's page or a placeholder."""

from typing import TYPE_CHECKING

from PySide6.QtCore import QByteArray, QPoint, QTimer, Signal
from PySide6.QtWidgets import QStackedWidget, QToolBar

from preheat import phrases
from preheat.store.chats import StarredReply
from preheat.store.listing import Cache
from preheat.store.search.hits import Hit
from preheat.store.search.words import SearchQuery
from preheat.store.tables import TableUndo
from preheat.store.target import Target
from preheat_gui.commands import Commands
from preheat_gui.library.sidebar import Sidebar
from preheat_gui.reading.page import ReadingPage
from preheat_gui.search.results import SearchResults
from preheat_gui.serving.indicator import ServingIndicator
from preheat_gui.state.app import AppState
from preheat_gui.widgets.buttons import ButtonSpec, IconButton
from preheat_gui.widgets.layout import column, panel, row, splitter, stack, styled
from preheat_gui.widgets.messages import Placeholder

if TYPE_CHECKING:
    from preheat_gui.page import TargetPage
    from preheat_gui.source.citation import Citation

_PURPOSE = (
    "A language model on this computer reads your document once, and Preheat saves the result as a cache. "
    "Your questions are then answered at once, today or next month."
)


class LibraryBrowser(QStackedWidget):
    """`changed` is emitted when the set of available commands may have changed."""

    changed = Signal()
    table_menu_wanted = Signal(QPoint, bool)

    def __init__(self, state: AppState, commands: Commands) -> None:
        super().__init__()
        self._state, self._commands = state, commands
        self.sidebar, self.results = Sidebar(state, commands.open_storage), SearchResults(state)
        self.search, self._left_stack = self.results.field, stack(self.sidebar, self.results)
        self.toolbar = QToolBar("Toolbar", movable=False)
        self.welcome = styled(Placeholder(112), "drop")
        self.placeholder = styled(Placeholder(), "page")
        self._page: TargetPage | None = None
        self.reading_page = ReadingPage(state, commands)
        self._pages = stack(self.placeholder, self.reading_page)
        self._splitter = splitter(self._left_stack, self._pages)
        self._new_target, self._shown_ids = "", list[str]()
        self._lay_out()
        self._connect()
        self._restore()

    def chosen(self) -> Target | None:
        """Returns the selected target, if only one is selected and it has been saved."""
        selected = self.sidebar.selected()
        return selected[0] if len(selected) == 1 and selected[0].is_saved else None

    def chosen_cache(self) -> Cache | None:
        return target.cache if (target := self.chosen()) else None

    def saved(self) -> list[Target]:
        """Returns the selected targets that are saved, except those inside another selected target."""
        with_parents, selected = (
            self._state.library.with_parents,
            {target.id: target for target in self.sidebar.selected()},
        )
        return [
            each for id, each in selected.items() if each.is_saved and selected.keys().isdisjoint(with_parents(id)[1:])
        ]

    def freeable(self) -> list[Target]:
        return [target for target in self.saved() if target.offset and target.has_text]

    def page(self) -> "TargetPage | None":
        """Returns the page if a target is chosen."""
        return self.ensure_page() if self.chosen() else None

    def ensure_page(self) -> "TargetPage":
        """Creates the page on first use, so that the window is on screen before its modules are imported."""
        if self._page is None:
            from preheat_gui.page import TargetPage

            self._page = page = TargetPage(self._state, self._commands)
            page.chat.changed.connect(self.changed)
            page.chat.escaped.connect(lambda: self.results.leave() if self.results.words else None)
            page.table.changed.connect(self.changed)
            page.table.menu_wanted.connect(self.table_menu_wanted)
            self._pages.addWidget(page)
        return self._page

    def can_ask_together(self) -> bool:
        return len(self.saved()) > 1

    def ask_together(self) -> None:
        """Opens a new chat on the first of the selected targets, which asks the others too."""
        first, *others = self.saved()
        self._choose(first.id)
        if page := self.page():
            page.show_tab("Chat")
            page.chat.ask_together(tuple(each.id for each in others))

    def begin_finding(self) -> None:
        """Starts a search in the source or chat that has the focus, or else in the library."""
        if (page := self.page()) and (finder := page.finder()):
            finder.begin()
        else:
            self.focus_search()

    def focus_search(self) -> None:
        self.search.setFocus()
        self.search.selectAll()

    @property
    def has_sidebar(self) -> bool:
        return str(self._state.ui_state.value("sidebar")) != "hidden"

    def toggle_sidebar(self) -> None:
        self._state.ui_state.setValue("sidebar", "hidden" if self.has_sidebar else "shown")
        self._show_sidebar()
        if not self.has_sidebar:
            self._enter_page()

    def open_starred(self) -> None:
        from preheat_gui.chat.starred_sheet import StarredSheet

        StarredSheet(self, self._state, self._show_starred).open()

    def focus_list(self) -> None:
        if self._left_stack.isHidden():
            self.toggle_sidebar()
        (self.results.hits if self.results.words else self.sidebar.view).setFocus()

    def remember(self) -> None:
        self._state.ui_state.setValue("splitter", self._splitter.saveState())
        if target := self.chosen():
            self._state.ui_state.setValue("selected", target.id)
        if self._page:
            self._page.remember()

    def _lay_out(self) -> None:
        self.search.setFixedWidth(224)
        new = IconButton("plus", "New Cache", self._commands.new_cache, labelled=True)
        self._sidebar_button = IconButton("sidebar", "Hide Sidebar", self.toggle_sidebar)
        serving = ServingIndicator(self._state, self._commands.open_serving)
        self.toolbar.addWidget(panel(row(self._sidebar_button, new, None, serving, self.search)))
        self._splitter.setStretchFactor(1, 1)
        self.addWidget(self._splitter)
        self.addWidget(panel(column(self.welcome, margins=24), "page"))

    def _connect(self) -> None:
        self.sidebar.view.typed.connect(self._forward_typing)
        self.results.hits.chosen.connect(self._open_hit)
        self.results.entered.connect(self._enter_page)
        self.results.left.connect(self.sidebar.view.setFocus)
        self._state.undo.restored.connect(self._show_restored)
        self._state.undo.table_changed.connect(self._show_undone)
        self.sidebar.selection_changed.connect(self._show_selection)
        self.search.textChanged.connect(self._follow_search)
        self._commands.chosen.connect(self._choose)
        self._commands.chat_wanted.connect(self._open_chat)

    def _restore(self) -> None:
        self._splitter.setSizes([272, 808])
        if isinstance(split := self._state.ui_state.value("splitter"), QByteArray):
            self._splitter.restoreState(split)
        self._show_sidebar()
        self.placeholder.show_message("app", "", "Opening the library…")

    def _show_sidebar(self) -> None:
        """A search shows its hits there, even while the sidebar is hidden."""
        self._left_stack.setVisible(self.has_sidebar or bool(self.results.words))
        self._sidebar_button.show_as("sidebar", "Hide Sidebar" if self.has_sidebar else "Show Sidebar")
        self.changed.emit()

    def _show_starred(self, reply: StarredReply, citation: "Citation | None") -> None:
        if page := self._go_to(reply.chat.cache):
            page.show_tab("Chat")
            page.chat.reveal(reply.chat.id, reply.position, lambda _: [])
            if citation:
                page.show_citation(citation)

    def _follow_search(self) -> None:
        self._show_sidebar()
        self._left_stack.setCurrentWidget(self.results if self.results.words else self.sidebar)
        if not self.results.words and (page := self.page()):
            page.chat.transcript.unmark()

    def _choose(self, id: str) -> None:
        self._new_target = id
        self.search.clear()
        self.sidebar.choose(id)

    def _go_to(self, id: str) -> "TargetPage | None":
        """Selects the target's row, or its document's row if it is a part. The focus stays where it is."""
        library_state = self._state.library
        parent = library_state.parents.get(id, "")
        is_part = parent in library_state.parents
        self.ensure_page()
        self.sidebar.choose(parent if is_part else id)
        return self.page()

    def _open_hit(self, hit: Hit) -> None:
        from preheat_gui.source.citation import Citation

        table = next((table for table in self._state.library.tables if table.id == hit.table), None)
        targets = [id for id in table.targets if id in self._state.library.listed()] if table else []
        if not (page := self._go_to(next(iter(targets), hit.cache))):
            return
        if hit.chat:
            page.show_tab("Chat")
            page.chat.reveal(hit.chat, hit.turn or 0, SearchQuery(self.results.words).all_places)
        elif hit.table:
            page.show_tab("Table")
            page.table.reveal(hit.table, hit.row or "", hit.question or "")
        elif hit.start is not None:
            page.show_tab("Chat")
            page.source.show_citation(Citation("", hit.start, cache=hit.cache, end=hit.end or 0))
        elif hit.place == "Note":
            page.show_tab("Details")
        if hit.start is None:
            page.source.dismiss()

    def _show_restored(self, id: str, parent: str) -> None:
        def show() -> None:
            if (page := self._go_to(parent)) and any(table.id == id for table in self._state.library.tables):
                page.show_tab("Table")
                page.table.reveal(id)
            elif page and id != parent and parent not in self._state.library.with_parents(id):
                page.chat.controller.choose(id)

        self._state.library.when_listed(self, show)

    def _show_undone(self, undo: TableUndo) -> None:
        """Shows the table in which a change was undone, and its first cell if the columns did not change."""
        table, chosen = (
            next((each for each in self._state.library.tables if each.id == undo.table), None),
            self.chosen(),
        )
        if table and (page := self.page() if chosen and chosen.id in table.targets else self._go_to(table.targets[0])):
            page.show_tab("Table")
            cell = next(iter(() if undo.columns else undo.cells), None)
            page.table.reveal(table.id, *((cell.row, cell.question) if cell else ()))

    def _enter_page(self) -> None:
        if page := self.page():
            page.take_focus()

    def _forward_typing(self, text: str) -> None:
        if (page := self.page()) and text:
            page.focus_question(text)
        else:
            self._enter_page()

    def _open_chat(self, id: str, question: str) -> None:
        self._choose(id)
        if page := self.page():
            page.show_tab("Chat")
            page.chat.begin_with(question)

    def _show_selection(self) -> None:
        if not self._state.library.is_listed:
            return
        target = self.chosen()
        self.toolbar.setEnabled(self._state.library.is_open)
        self.setCurrentIndex(0 if self._state.library.listed() else 1)
        if target and self._page is None:
            # The list is drawn first, since creating the page takes a moment.
            QTimer.singleShot(20, self, self._make_page_and_show)
            return
        if self._page:
            self._page.show_target(target)
        selected = self.sidebar.selected()
        unsaved = selected[0] if len(selected) == 1 and not target else None
        self.reading_page.show_target(unsaved)
        self._pages.setCurrentWidget(self.page() or (self.reading_page if unsaved else self.placeholder))
        if (ids := [each.id for each in selected]) != self._shown_ids:
            self._shown_ids = ids
            self._state.page_left.emit()
        if target and target.cache and target.id == self._new_target:
            self._new_target = ""
            self.ensure_page().focus_question()
        self._state.sources.watch(target.id if target else "")
        if not (target or unsaved):
            self._show_placeholder(selected)
        self.changed.emit()

    def _make_page_and_show(self) -> None:
        self.ensure_page()
        self._show_selection()

    def _show_placeholder(self, selected: list[Target]) -> None:
        commands = self._commands
        choices: list[ButtonSpec]
        if error := self._state.library.error:
            choices = [("Try Again", self._state.library.refresh), ("Choose Library…", self._choose_library)]
            self.welcome.show_message("warning", "The library cannot be opened", str(error), choices)
        elif not self._state.library.listed():
            choices = [("Try the Sample", commands.try_sample), ("New Cache…", commands.new_cache)]
            self.welcome.show_message("app", "Drop a document or a folder here", _PURPOSE, choices)
        elif len(selected) > 1:
            size = phrases.size(sum(target.bytes for target in selected))
            choices = [("Ask Together", self.ask_together)] if self.can_ask_together() else []
            choices.append(("Put in a Collection…", lambda: commands.put_in_collection(self.saved())))
            if self.freeable():
                choices.append(("Free Space…", lambda: commands.storage.free(self.freeable())))
            elif any(target.is_unfinished for target in selected):
                choices.append(("Resume", self._resume_selected))
            choices.append(("Export…", lambda: commands.export(self.saved())))
            choices.append(("Move to Trash…", lambda: commands.storage.delete(self.saved())))
            self.placeholder.show_message("document", f"{len(selected):,} selected", f"They use {size}.", choices)
        else:
            self.placeholder.show_message("document", "No cache selected", "Select one in the list to ask about it.")

    def _resume_selected(self) -> None:
        for target in self.saved():
            if target.is_unfinished and not self._state.library.build_of(target.id):
                self._commands.resume(target)

    def _choose_library(self) -> None:
        from preheat_gui.settings_sheet import choose_library

        choose_library(self, self._state)
