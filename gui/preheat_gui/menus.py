"""Builds the menu bar and the context menus, and enables each item when it can be used."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QPoint
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QApplication, QLineEdit, QMainWindow, QMenu, QPlainTextEdit

from preheat.store.listing import Cache, State
from preheat.store.target import Target
from preheat_gui import help
from preheat_gui.browser import LibraryBrowser
from preheat_gui.commands import Commands
from preheat_gui.state.app import AppState
from preheat_gui.state.jobs import Job
from preheat_gui.table.menu import fill_table_menu
from preheat_gui.triggers import bind_keys
from preheat_gui.widgets.reveal import REVEAL, reveal

if TYPE_CHECKING:
    from preheat_gui.chat.pane import ChatPane
    from preheat_gui.table.pane import TablePane

Key = QKeySequence.StandardKey
Role = QAction.MenuRole
Condition = Callable[[], object]
CacheAction = Callable[[Cache], object]
TargetAction = Callable[[Target], object]
ChatAction = Callable[["ChatPane"], object]
TableAction = Callable[["TablePane"], object]


class Menus(QObject):
    def __init__(self, window: QMainWindow, state: AppState, commands: Commands, browser: LibraryBrowser) -> None:
        super().__init__(browser)
        self._window, self._state, self._commands, self._browser = window, state, commands, browser
        self._conditions: dict[QAction, Condition] = {}
        self._switches: dict[QAction, Callable[[], bool]] = {}
        self._file_menu()
        self._edit_menu()
        self._view_menu()
        self.cache_menu = self._cache_menu()
        self._chat_menu()
        self._table_menu()
        self._window_and_help_menus()
        browser.changed.connect(self.refresh)
        browser.sidebar.view.customContextMenuRequested.connect(self._pop_up)
        state.jobs.changed.connect(self.refresh)
        state.sources.found.connect(self.refresh)
        self.refresh()

    def refresh(self) -> None:
        for action, condition in self._conditions.items():
            action.setEnabled(bool(condition()))
        for action, is_on in self._switches.items():
            action.setChecked(is_on())
        self._sidebar.setText("Hide Sidebar" if self._browser.has_sidebar else "Show Sidebar")

    def _has_library(self) -> bool:
        return self._state.library.is_open

    def _pop_up(self, position: QPoint) -> None:
        view = self._browser.sidebar.view
        if view.indexAt(position).isValid():
            self._show_context_menu(self.cache_menu, view.viewport().mapToGlobal(position))

    def _show_context_menu(self, full_menu: QMenu, position: QPoint) -> None:
        """Shows a context menu with only the enabled items of `full_menu`."""
        menu = _with_enabled_items(full_menu, QMenu(self._window))
        menu.aboutToHide.connect(menu.deleteLater)
        menu.popup(position)

    def _file_menu(self) -> None:
        commands, menu = self._commands, self._menu("File")
        self._add(menu, "New Cache…", commands.new_cache, Key.New, self._has_library)
        self._add(menu, "Open…", commands.open_files, Key.Open, self._has_library)
        self._add(menu, "Try the Sample", commands.try_sample, when=self._has_library)
        menu.addSeparator()
        self._add(menu, "Storage…", commands.open_storage, "Ctrl+Shift+S", self._has_library)
        self._add(menu, "Recently Deleted…", lambda: commands.open_storage("Recently Deleted"), when=self._has_library)
        self._add(menu, "Serve to Other Apps…", commands.open_serving, when=self._has_library)
        menu.addSeparator()
        self._add(menu, "Settings…", commands.open_settings, "Ctrl+,").setMenuRole(Role.PreferencesRole)
        self._add(menu, "Close Window", self._window.close, "Ctrl+W")
        self._add(menu, "Quit Preheat", self._window.close, "Ctrl+Q").setMenuRole(Role.QuitRole)

    def _edit_menu(self) -> None:
        menu = self._menu("Edit")
        undo = self._add(menu, "Undo", self._undo, Key.Undo)
        menu.aboutToShow.connect(
            lambda: undo.setText("Undo" if _undoable_field() else f"Undo {self._state.undo.title}".strip())
        )
        self._add(menu, "Redo", self._redo, Key.Redo)
        menu.addSeparator()
        for text, method, key in (
            ("Cut", "cut", Key.Cut),
            ("Copy", "copy", Key.Copy),
            ("Paste", "paste", Key.Paste),
            ("Select All", "selectAll", Key.SelectAll),
        ):
            # A Mac's Open and Save panels receive these commands only if they have this role.
            self._add(menu, text, partial(_call_on_focused, method), key).setMenuRole(Role.TextHeuristicRole)
        menu.addSeparator()
        self._add(menu, "Find", self._browser.begin_finding, Key.Find)
        self._add(menu, "Search the Library", self._browser.focus_search, "Ctrl+Shift+F")

    def _undo(self) -> None:
        """Undoes typing in the focused field, or else the last deletion or change to a table."""
        if field := _undoable_field():
            field.undo()
        elif not QApplication.activeModalWidget():
            self._state.undo.undo()

    def _redo(self) -> None:
        if isinstance(field := QApplication.focusWidget(), QPlainTextEdit | QLineEdit):
            field.redo()
        elif not QApplication.activeModalWidget():
            self._state.undo.redo()

    def _view_menu(self) -> None:
        browser, menu = self._browser, self._menu("View")

        def add(tab: str, key: str) -> None:
            show = lambda: page.show_tab(tab) if (page := browser.page()) else None  # noqa: E731
            self._add(menu, tab, show, key, lambda: (page := browser.page()) and page.has_tab(tab))

        self._add(menu, "Library", browser.focus_list, "Ctrl+0")
        add("Chat", "Ctrl+1")
        add("Table", "Ctrl+2")
        add("Details", "Ctrl+3")
        menu.addSeparator()
        self._sidebar = self._add(menu, "Hide Sidebar", browser.toggle_sidebar, "Ctrl+Meta+S")
        menu.addMenu(browser.sidebar.sort_menu)

    def _cache_menu(self) -> QMenu:
        browser, commands, library_state = self._browser, self._commands, self._state.library
        menu = self._menu("Cache")

        def can_build(target: Target) -> bool:
            return target.has_text and not library_state.build_of(target.id)

        def add_for_cache(menu: QMenu, text: str, run: CacheAction, when: CacheAction = bool) -> None:
            self._add_for_one(
                menu, text, lambda one: run(one.caches[0]), when=lambda one: one.cache and when(one.cache)
            )

        def is_undamaged(each: Target | Cache) -> bool:
            return each.state is not State.DAMAGED

        def unfinished(target: Target) -> bool:
            return target.is_unfinished and not library_state.build_of(target.id)

        def buildable() -> list[Target]:
            return [target for target in browser.saved() if target.caches and can_build(target)]

        def exportable() -> bool:
            return any(target.caches for target in browser.saved()) and all(map(is_undamaged, browser.saved()))

        self._add_for_each(menu, "Resume Reading", commands.resume, "Ctrl+Shift+R", unfinished)
        self._add(menu, "Stop", self._stop, "Ctrl+.", self._stoppable)
        menu.addSeparator()
        self._add_for_each(menu, "Update from Sources", commands.update, "Ctrl+U", can_build)
        self._add_switch(menu, "Keep Up to Date", commands.keep_current, library_state.upkeep_of)
        add = partial(self._add_for_one, menu.addMenu("Sources"))
        add("Add Sources…", commands.add_files, when=can_build)
        add("Add Folder…", commands.add_folder, when=can_build)
        add("Locate Sources…", commands.edit.locate_sources, "Ctrl+Shift+L", commands.edit.locatable)
        edit = commands.edit
        add(
            "Read Together With…",
            lambda one: edit.read_together(one.id),
            when=lambda one: edit.can_read_together(one.id),
        )
        add("Read Separately", lambda one: edit.separate(one.id), when=lambda one: edit.can_separate(one.id))
        add("Instructions…", commands.edit.change_instructions, when=can_build)
        self._add(menu, "Change Model…", lambda: commands.rebuild(buildable(), is_change=True), when=buildable)
        menu.addSeparator()
        organise = menu.addMenu("Organise")
        self._add_for_one(organise, "Rename…", commands.rename)
        self._add(
            organise, "Put in a Collection…", lambda: commands.put_in_collection(browser.saved()), when=browser.saved
        )
        add_for_cache(
            organise, "Take Out of Its Collection", commands.take_out, lambda c: c.id in library_state.parents
        )
        self._add_switch(organise, "Private", commands.set_private, lambda id: id in library_state.private)
        self._add(menu, "Export…", lambda: commands.export(browser.saved()), "Ctrl+E", exportable)
        advanced = menu.addMenu("Advanced")
        self._add(advanced, "Rebuild…", lambda: commands.rebuild(buildable()), when=buildable)
        self._add_for_each(advanced, "Verify", commands.verify, "", lambda target: target.caches)
        self._add_for_one(advanced, "Locate Model…", commands.locate_model, when=is_undamaged)
        add_for_cache(advanced, "Copy mlx-lm Command", commands.copy_command, is_undamaged)
        add_for_cache(advanced, REVEAL, lambda cache: reveal(Path(cache.path)))
        menu.addSeparator()
        self._add(menu, "Free Space…", lambda: commands.storage.free(browser.freeable()), when=browser.freeable)
        trash = self._add(menu, "Move to Trash…", lambda: commands.storage.delete(browser.saved()), when=browser.saved)
        # A Mac's menu item would take these keys even from a text field, so they are bound to the sidebar only.
        bind_keys(browser.sidebar.view, {"Ctrl+Backspace": trash.trigger, "Del": trash.trigger})
        return menu

    def _add_switch(
        self, menu: QMenu, text: str, change: Callable[[list[Target], bool], object], is_on: Callable[[str], object]
    ) -> None:
        def are_all_on() -> bool:
            return bool(saved()) and all(is_on(target.id) for target in saved())

        saved = self._browser.saved
        action = self._add(menu, text, lambda: change(saved(), not are_all_on()), when=saved)
        action.setCheckable(True)
        self._switches[action] = are_all_on

    def _add_for_one(self, menu: QMenu, text: str, run: TargetAction, key: str = "", when: TargetAction = bool) -> None:
        chosen = self._browser.chosen
        self._add(menu, text, lambda: (one := chosen()) and run(one), key, lambda: (one := chosen()) and when(one))

    def _add_for_each(self, menu: QMenu, text: str, run: TargetAction, key: str, when: TargetAction) -> None:
        def run_each() -> None:
            for target in filter(when, self._browser.saved()):
                run(target)

        self._add(menu, text, run_each, key, lambda: any(map(when, self._browser.saved())))

    def _stoppable(self) -> Job | None:
        found = self._state.jobs.stoppable([target.id for target in self._browser.sidebar.selected()])
        return found or (self._state.library.build_of(target.id) if (target := self._browser.chosen()) else None)

    def _stop(self) -> None:
        job, target = self._stoppable(), self._browser.chosen()
        if job and target and job.cache != target.id:
            self._commands.skip_document(target)
        elif job:
            job.stop(wants_result=True)

    def _chat_menu(self) -> None:
        browser, menu = self._browser, self._menu("Chat")

        def add(text: str, run: ChatAction, key: str, when: ChatAction) -> None:
            def show_and_run() -> None:
                if page := browser.page():
                    page.show_tab("Chat")
                    run(page.chat)

            self._add(menu, text, show_and_run, key, lambda: (page := browser.page()) and when(page.chat))

        def is_idle(pane: "ChatPane") -> bool:
            return bool(pane.controller.chat) and not pane.is_replying

        def can_continue(pane: "ChatPane") -> bool:
            return is_idle(pane) and bool(pane.turns) and pane.turns[-1].was_cut_short

        add("New Chat", lambda pane: pane.new_chat(), "Ctrl+Shift+N", lambda pane: pane.controller.chat)
        add("All Chats", lambda pane: pane.picker.list_button.toggle(), "Ctrl+L", lambda pane: pane.controller.chats)
        self._add(menu, "Ask Together", browser.ask_together, when=browser.can_ask_together)
        self._add(menu, "Starred Replies…", browser.open_starred, "Ctrl+Shift+B", self._has_library)
        add("Newer Chat", lambda pane: pane.picker.step(-1), "Ctrl+[", lambda pane: pane.controller.chats)
        add("Older Chat", lambda pane: pane.picker.step(1), "Ctrl+]", lambda pane: pane.controller.chats)
        menu.addSeparator()
        add("Continue Reply", lambda pane: pane.continue_reply(), "", can_continue)
        add("Regenerate Reply", lambda pane: pane.regenerate(), "Ctrl+R", is_idle)
        add("Reply Options…", lambda pane: pane.open_options(), "", lambda pane: pane.traits)
        menu.addSeparator()
        add("Rename Chat…", lambda pane: pane.picker.rename(), "", is_idle)
        add("Export as Markdown…", lambda pane: pane.picker.export(), "", is_idle)
        add("Delete Chat", lambda pane: pane.picker.delete(), "", is_idle)
        menu.addSeparator()
        self._add(menu, "Unload Model", self._commands.unload_model)

    def _table_menu(self) -> None:
        browser, menu = self._browser, self._menu("Table")

        def pane() -> "TablePane | None":
            return page.table if (page := browser.page()) and page.table.isVisible() else None

        def add(menu: QMenu, text: str, run: TableAction, when: TableAction, key: str = "") -> None:
            self._add(
                menu, text, lambda: (found := pane()) and run(found), key, lambda: (found := pane()) and when(found)
            )

        columns = fill_table_menu(menu, add, self._commands)
        browser.table_menu_wanted.connect(
            lambda position, is_header: self._show_context_menu(columns if is_header else menu, position)
        )

    def _window_and_help_menus(self) -> None:
        window, menu = self._window, self._menu("Window")
        self._add(menu, "Minimize", window.showMinimized, "Ctrl+M")
        self._add(menu, "Zoom", lambda: window.showNormal() if window.isMaximized() else window.showMaximized())
        menu = self._menu("Help")
        self._add(menu, "Preheat Manual", lambda: help.show_manual(window), Key.HelpContents)
        self._add(menu, "Show Log Folder", lambda: reveal(self._state.home.logs / help.LOG_NAME))
        self._add(menu, "Rebuild the Search Index", self._browser.results.rebuild, when=self._has_library)
        self._add(menu, "Copy Diagnostics", lambda: help.copy_diagnostics(self._state))
        self._add(menu, "About Preheat", lambda: help.show_about(window)).setMenuRole(Role.AboutRole)

    def _menu(self, title: str) -> QMenu:
        menu = QMenu(title, self._window)
        self._window.menuBar().addMenu(menu)
        return menu

    def _add(
        self, menu: QMenu, text: str, run: Callable[[], object], key: Key | str = "", when: Condition | None = None
    ) -> QAction:
        action = QAction(text, self)
        # Qt would otherwise guess a role from the title, and move “Reply Options…” to the application menu.
        action.setMenuRole(Role.NoRole)
        action.setShortcut(QKeySequence(key))
        action.triggered.connect(lambda: run())
        menu.addAction(action)
        if when:
            self._conditions[action] = when
        return action


def _with_enabled_items(full_menu: QMenu, menu: QMenu) -> QMenu:
    for action in filter(QAction.isEnabled, full_menu.actions()):
        if not isinstance(inner := action.menu(), QMenu):
            menu.addAction(action)
        elif any(own.isEnabled() for own in inner.actions()):
            _with_enabled_items(inner, menu.addMenu(inner.title()))
    return menu


def _call_on_focused(method: str) -> None:
    if call := getattr(QApplication.focusWidget(), method, None):
        call()


def _undoable_field() -> QPlainTextEdit | QLineEdit | None:
    """Returns the focused field, if it has something to undo."""
    field = QApplication.focusWidget()
    if isinstance(field, QPlainTextEdit) and field.document().isUndoAvailable():
        return field
    return field if isinstance(field, QLineEdit) and field.isUndoAvailable() else None
