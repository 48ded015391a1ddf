"""Chooses among a cache's chats, and renames, exports and deletes them."""

from functools import partial

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QComboBox, QMenu, QStyledItemDelegate, QWidget

from preheat import phrases
from preheat_gui.chat.conversation import Conversation
from preheat_gui.widgets import dialogs
from preheat_gui.widgets.buttons import IconButton
from preheat_gui.widgets.layout import named, row


class ChatPicker(QWidget):
    """`chosen` carries a chat's id, or an empty string for a new chat."""

    chosen = Signal(str)

    def __init__(self, conversation: Conversation) -> None:
        super().__init__()
        self.about = ""
        self._conversation = conversation
        self._shown: object = None
        self.box = named(QComboBox(), "Chat")
        self.box.setMinimumWidth(120)
        self.box.setMaximumWidth(360)
        self.box.setItemDelegate(QStyledItemDelegate(self.box))
        self.box.activated.connect(lambda: self.chosen.emit(self.box.currentData()))
        menu = QMenu(self)
        for text, action in (("Rename…", self.rename), ("Export as Markdown…", self.export), ("Delete…", self.delete)):
            menu.addAction(text, action)
        self.more = IconButton("more", "Chat actions", menu)
        self._new = IconButton("compose", "New Chat", lambda: self.chosen.emit(""), labelled=True)
        self.setLayout(row((self.box, 1000), self.more, None, self._new, spacing=4, margins=(24, 12, 18, 4)))
        self.hide()
        conversation.changed.connect(self._show)

    def rename(self) -> None:
        if chat := self._conversation.current:
            dialogs.ask_name(self, "Rename Chat", chat.title, partial(self._conversation.rename, chat))

    def export(self) -> None:
        if chat := self._conversation.current:
            export = partial(self._conversation.export, chat, self.about)
            dialogs.choose_destination(self, "Export Chat", chat.title, ".md", export)

    def delete(self) -> None:
        if chat := self._conversation.current:
            heading = f"Delete the chat “{phrases.one_line(chat.title, 60)}”?"
            delete = partial(self._conversation.delete, chat)
            dialogs.confirm(self, heading, "This cannot be undone. The cache stays.", "Delete", delete, risky=True)

    def _show(self) -> None:
        chats, current = self._conversation.chats, self._conversation.chat
        items = [(chat.id, chat.title) for chat in chats]
        if (items, current) != self._shown:
            self._shown = (items, current)
            self.box.clear()
            for id, title in items if current else [("", "New chat"), *items]:
                self.box.addItem(phrases.one_line(title, 52), id)
            self.box.setCurrentIndex(self.box.findData(current))
        self.more.setEnabled(bool(current) and not self._conversation.is_busy)
        self._new.setEnabled(bool(current))
        self.setHidden(not chats)
