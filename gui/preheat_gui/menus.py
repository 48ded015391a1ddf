"""The menu bar and the library's context menu, and when each of their items is available."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from PySide6.QtCore import QObject, QPoint, Qt
from PySide6.QtGui import QAction, QKeySequence
from PySide6.QtWidgets import QApplication, QMenu

from preheat.store.library import Cache, State
from preheat_gui import help
from preheat_gui.commands import REVEAL, reveal

if TYPE_CHECKING:
    from preheat_gui.chat.pane import ChatPane
    from preheat_gui.workspace import Workspace

Key = QKeySequence.StandardKey
Role = QAction.MenuRole
Condition = Callable[[], object]


class Menus(QObject):
    def __init__(self, workspace: "Workspace") -> None:
        super().__init__(workspace)
        self._workspace = workspace
        self._conditions: dict[QAction, Condition] = {}
        self._file_menu()
        self._edit_menu()
        self._view_menu()
        self.cache_menu = self._cache_menu()
        self._chat_menu()
        self._window_and_help_menus()

    def refresh(self) -> None:
        for action, condition in self._conditions.items():
            action.setEnabled(bool(condition()))

    def pop_up(self, position: QPoint) -> None:
        """The context menu has only those items of the Cache menu that can be used."""
        menu = QMenu(self._workspace)
        menu.addActions([action for action in self.cache_menu.actions() if action.isEnabled()])
        menu.aboutToHide.connect(menu.deleteLater)
        menu.popup(position)

    def _file_menu(self) -> None:
        workspace, commands, menu = self._workspace, self._workspace.commands, self._menu("File")
        has_library = lambda: workspace.state.library  # noqa: E731
        self._add(menu, "New Cache…", commands.new_cache, Key.New, has_library)
        self._add(menu, "Import…", commands.import_files, Key.Open, has_library)
        self._add(menu, "Try the Sample", commands.try_sample, when=has_library)
        menu.addSeparator()
        self._add(menu, "Settings…", workspace.open_settings, "Ctrl+,").setMenuRole(Role.PreferencesRole)
        self._add(menu, "Close Window", workspace.frame.close, "Ctrl+W")
        self._add(menu, "Quit Preheat", workspace.frame.close, "Ctrl+Q").setMenuRole(Role.QuitRole)

    def _edit_menu(self) -> None:
        menu = self._menu("Edit")
        items = (("Undo", Key.Undo), ("Redo", Key.Redo), ("Cut", Key.Cut), ("Copy", Key.Copy), ("Paste", Key.Paste))
        for text, key in (*items, ("Select All", Key.SelectAll)):
            method = text[0].lower() + text[1:].replace(" ", "")
            self._add(menu, text, lambda name=method: getattr(QApplication.focusWidget(), name, lambda: None)(), key)  # type: ignore[misc]
            if text in ("Redo", "Select All"):
                menu.addSeparator()
        self._add(menu, "Find", self._workspace.focus_search, Key.Find)

    def _view_menu(self) -> None:
        workspace, menu = self._workspace, self._menu("View")
        self._add(menu, "Chat", lambda: workspace.cache_page().tabs.choose(0), "Ctrl+1", workspace.chosen)
        self._add(menu, "Details", lambda: workspace.cache_page().tabs.choose(1), "Ctrl+2", workspace.chosen)
        menu.addSeparator()
        menu.addMenu(workspace.sidebar.sort_menu)

    def _cache_menu(self) -> QMenu:
        workspace, commands, menu = self._workspace, self._workspace.commands, self._menu("Cache")

        def add(
            text: str, run: Callable[[Cache], object], key: str = "", when: Callable[[Cache], object] = bool
        ) -> None:
            self._add(
                menu,
                text,
                lambda: (c := workspace.chosen()) and run(c),
                key,
                lambda: (c := workspace.chosen()) and when(c),
            )

        def whole(cache: Cache) -> bool:
            return cache.state is not State.DAMAGED

        def can_build(cache: Cache) -> bool:
            return cache.has_text and not workspace.state.build_of(cache.id)

        def unfinished(cache: Cache) -> bool:
            return (cache.state is State.PARTIAL or cache.update_paused) and not workspace.state.build_of(cache.id)

        def saved() -> list[Cache]:
            return [cache for cache in workspace.sidebar.selected() if cache.path]

        add("Resume Reading", commands.resume, "Ctrl+Shift+R", unfinished)
        self._add(menu, "Stop", workspace.stop, "Ctrl+.", workspace.stoppable)
        add("Update from Sources", commands.update, "Ctrl+U", can_build)
        add("Add Sources…", commands.add_files, when=can_build)
        add("Add Folder…", commands.add_folder, when=can_build)
        add("Rebuild…", commands.rebuild, when=can_build)
        menu.addSeparator()
        add("Rename…", commands.rename)
        add("Verify", commands.verify)
        add("Locate Model…", commands.locate_model, when=whole)
        menu.addSeparator()
        add("Export…", commands.export, "Ctrl+E", whole)
        add("Copy mlx-lm Command", commands.copy_command, when=whole)
        add(REVEAL, lambda cache: reveal(Path(cache.path)))
        menu.addSeparator()
        trash = self._add(menu, "Move to Trash…", lambda: commands.delete(saved()), when=saved)
        # Only in the list: in a text field these keys delete text.
        trash.setShortcuts([QKeySequence("Ctrl+Backspace"), QKeySequence(Key.Delete)])
        trash.setShortcutContext(Qt.ShortcutContext.WidgetShortcut)
        workspace.sidebar.view.addAction(trash)
        return menu

    def _chat_menu(self) -> None:
        workspace, menu = self._workspace, self._menu("Chat")

        def add(text: str, run: Callable[["ChatPane"], object], key: str, when: Callable[["ChatPane"], object]) -> None:
            self._add(
                menu,
                text,
                lambda: run(workspace.cache_page().chat),
                key,
                lambda: workspace.chosen() and when(workspace.cache_page().chat),
            )

        def at_rest(pane: "ChatPane") -> bool:
            return bool(pane.chat) and not pane.is_replying

        add("New Chat", lambda pane: pane.new_chat(), "Ctrl+Shift+N", lambda pane: pane.chat)
        add("Regenerate Reply", lambda pane: pane.regenerate(), "Ctrl+R", at_rest)
        add("Reply Options…", lambda pane: pane.open_options(), "", lambda pane: pane.traits)
        menu.addSeparator()
        add("Rename Chat…", lambda pane: pane.picker.rename(), "", at_rest)
        add("Export as Markdown…", lambda pane: pane.picker.export(), "", at_rest)
        add("Delete Chat…", lambda pane: pane.picker.delete(), "", at_rest)
        menu.addSeparator()
        self._add(menu, "Unload Model", workspace.unload_model)

    def _window_and_help_menus(self) -> None:
        workspace, menu = self._workspace, self._menu("Window")
        self._add(menu, "Minimize", workspace.frame.showMinimized, "Ctrl+M")
        self._add(
            menu,
            "Zoom",
            lambda: workspace.frame.showNormal() if workspace.frame.isMaximized() else workspace.frame.showMaximized(),
        )
        menu = self._menu("Help")
        self._add(menu, "Preheat Manual", lambda: help.show_manual(workspace), Key.HelpContents)
        self._add(menu, "Show Log Folder", lambda: reveal(workspace.state.home.logs / help.LOG_NAME))
        self._add(menu, "Copy Diagnostics", lambda: help.copy_diagnostics(workspace.state))
        self._add(menu, "About Preheat", lambda: help.show_about(workspace)).setMenuRole(Role.AboutRole)

    def _menu(self, title: str) -> QMenu:
        menu = QMenu(title, self._workspace)
        self._workspace.frame.menuBar().addMenu(menu)
        return menu

    def _add(
        self, menu: QMenu, text: str, run: Callable[[], object], key: Key | str = "", when: Condition | None = None
    ) -> QAction:
        action = QAction(text, self)
        # Qt would otherwise guess from the words, and move “Reply Options…” to the application menu.
        action.setMenuRole(Role.NoRole)
        action.setShortcut(QKeySequence(key))
        action.triggered.connect(lambda: run())
        menu.addAction(action)
        if when:
            self._conditions[action] = when
        return action
