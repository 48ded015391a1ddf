"""Shows the open chat's title and actions, and the list of the target's chats."""

from functools import partial

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QMenu, QWidget

from preheat import phrases
from preheat_gui.chat.controller import ChatController
from preheat_gui.triggers import bind_keys
from preheat_gui.widgets import dialogs
from preheat_gui.widgets.buttons import IconButton
from preheat_gui.widgets.dates import day
from preheat_gui.widgets.labels import LineLabel
from preheat_gui.widgets.layout import column, panel, row, rule
from preheat_gui.widgets.rows import Row, RowList

_MOST_ROWS = 3.5


class ChatPicker(QWidget):
    """`chosen` carries a chat's id, or an empty string for a new chat. `left` follows Return or Esc in the list."""

    chosen = Signal(str)
    left = Signal()

    def __init__(self, controller: ChatController) -> None:
        super().__init__()
        self.about = ""
        self._controller = controller
        self.chats, self.title = RowList[str]("Chats", lines=1), LineLabel(quiet=True)
        self.title.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.list_button = IconButton("list", "Chats", labelled=True)
        self.list_button.setCheckable(True)
        menu = QMenu(self)
        for text, action in (("Rename…", self.rename), ("Export as Markdown…", self.export), ("Delete", self.delete)):
            menu.addAction(text, action)
        self.more = IconButton("more", "Chat actions", menu)
        self._new = IconButton("compose", "New Chat", lambda: self.chosen.emit(""), labelled=True)
        self._list = panel(row(self.chats, margins=(8, 0, 8, 4)))
        top = row(self.list_button, (self.title, 1), self.more, self._new, spacing=4, margins=(18, 4, 18, 4))
        self.setLayout(column(top, self._list, rule(), spacing=0))
        self._list.hide()
        self.hide()
        self.list_button.toggled.connect(self._show_list)
        self.chats.chosen.connect(self.chosen.emit)
        close = self.list_button.toggle
        bind_keys(self.chats, {"Return": close, "Esc": close, "Backspace": self.delete, "Del": self.delete})
        controller.changed.connect(self._show)

    def step(self, by: int) -> None:
        """Opens a neighbouring chat in the list. A new chat counts as being above the first."""
        ids = [chat.id for chat in self._controller.chats]
        at = ids.index(self._controller.chat) if self._controller.chat in ids else -1
        if 0 <= at + by < len(ids):
            self.chosen.emit(ids[at + by])

    def rename(self) -> None:
        if chat := self._controller.current:
            dialogs.ask_name(self, "Rename Chat", chat.title, partial(self._controller.rename, chat))

    def export(self) -> None:
        if chat := self._controller.current:
            export = partial(self._controller.export, chat, self.about)
            dialogs.choose_destination(self, "Export Chat", chat.title, ".md", export)

    def delete(self) -> None:
        if (chat := self._controller.current) and not self._controller.is_busy:
            self._controller.delete(chat)

    def _show_list(self, is_open: bool) -> None:
        self._list.setVisible(is_open)
        if is_open:
            self._show()
            self.chats.setFocus()
        else:
            self.left.emit()

    def _show(self) -> None:
        controller, lines = self._controller, self._controller.first_lines
        chats, current = controller.chats, controller.current
        rows = [
            Row(each.id, each.title, day(each.updated, with_time=True), lines.get(each.id) or " ") for each in chats
        ]
        self.chats.show_rows(rows, controller.chat)
        self.chats.setFixedHeight(int(min(len(rows), _MOST_ROWS) * self.chats.sizeHintForRow(0)) + 2)
        self.list_button.show_as("list", phrases.count(len(chats), "Chat"))
        self.title.setText(current.title if current else "New chat")
        self.more.setEnabled(bool(current) and not controller.is_busy)
        self._new.setEnabled(bool(controller.chat or controller.together))
        self.setHidden(not chats)
