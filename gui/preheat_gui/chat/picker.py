"""Chooses among a cache's chats, and renames, exports and deletes them."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QMenu, QStyledItemDelegate, QWidget

from preheat import phrases
from preheat.store.chats import Chat, Chats
from preheat_gui.widgets import dialogs
from preheat_gui.widgets.buttons import IconButton
from preheat_gui.widgets.layout import named, row


class ChatPicker(QWidget):
    """`chosen` carries a chat's id, or an empty string for a new chat."""

    chosen = Signal(str)

    def __init__(self) -> None:
        super().__init__()
        self.about = ""
        self.listed: list[Chat] = []
        self._store: Chats | None = None
        self._shown: str | None = None
        self.box = named(QComboBox(), "Chat")
        self.box.setFixedWidth(360)
        self.box.setItemDelegate(QStyledItemDelegate(self.box))
        self.box.activated.connect(lambda: self.chosen.emit(self.box.currentData()))
        menu = QMenu(self)
        for text, action in (("Rename…", self.rename), ("Export as Markdown…", self.export), ("Delete…", self.delete)):
            menu.addAction(text, action)
        self.more = IconButton("more", "Chat actions", menu)
        self._new = IconButton("compose", "New Chat", lambda: self.chosen.emit(""), labelled=True)
        self.setLayout(row(self.box, self.more, None, self._new, spacing=4, margins=(24, 12, 18, 4)))

    @property
    def current(self) -> Chat | None:
        return next((chat for chat in self.listed if chat.id == self.box.currentData()), None)

    def show_chats(self, store: Chats, chats: list[Chat], current: str) -> None:
        self._store = store
        if (chats, current) != (self.listed, self._shown):
            self.listed, self._shown = chats, current
            self.box.clear()
            for id, title in [("", "New chat")] * (not current) + [(chat.id, chat.title) for chat in chats]:
                self.box.addItem(phrases.one_line(title, 52), id)
            self.box.setCurrentIndex(self.box.findData(current))
        self._new.setEnabled(bool(current))
        self.setVisible(bool(chats))

    def rename(self) -> None:
        if (chat := self.current) and (store := self._store):

            def rename(title: str) -> None:
                store.rename(chat.id, title)
                self.chosen.emit(chat.id)

            dialogs.ask_name(self, "Rename Chat", chat.title, rename)

    def export(self) -> None:
        if (chat := self.current) and (store := self._store):
            dialogs.choose_destination(self, "Export Chat", chat.title, ".md", partial(store.export, chat, self.about))

    def delete(self) -> None:
        if (chat := self.current) and (store := self._store):

            def delete() -> None:
                store.delete(chat.id)
                self.chosen.emit(next((other.id for other in self.listed if other != chat), ""))

            heading = f"Delete the chat “{phrases.one_line(chat.title, 60)}”?"
            dialogs.confirm(self, heading, "This cannot be undone. The cache stays.", "Delete", delete, risky=True)
