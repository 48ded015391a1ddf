"""Lists the starred replies of the whole library, and shows one with its passages."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QWidget

from preheat import phrases
from preheat.store.chats import StarredReply
from preheat.store.library import Library
from preheat_gui.chat.passage_list import PassageList
from preheat_gui.chat.text_block import MarkdownBlock
from preheat_gui.source.citation import Citation
from preheat_gui.state.app import AppState
from preheat_gui.widgets.buttons import button
from preheat_gui.widgets.column_list import ColumnList
from preheat_gui.widgets.dates import day
from preheat_gui.widgets.dialogs import Sheet
from preheat_gui.widgets.labels import Label
from preheat_gui.widgets.layout import column, panel, row, scrolling, stack
from preheat_gui.widgets.messages import Placeholder


class StarredSheet(Sheet):
    """`show` opens a reply in its chat, and one of its passages if one is given."""

    def __init__(
        self, parent: QWidget, state: AppState, show: Callable[[StarredReply, Citation | None], object]
    ) -> None:
        super().__init__(parent, "Starred Replies")
        self._state, self._show = state, show
        self.replies = ColumnList[StarredReply]("Starred replies", ["Question", "About", "Date"])
        self.replies.setSelectionMode(ColumnList.SelectionMode.SingleSelection)
        self.replies.setTextElideMode(Qt.TextElideMode.ElideRight)
        self.question, self.reply = Label(bold=True, wrap=True), MarkdownBlock("Reply")
        self.passages, empty = PassageList(self._open), Placeholder(48)
        empty.show_message("star", "No starred replies", "Click the star under a reply to keep it here.")
        buttons = row(button("Show in Chat", self._open), button("Remove Star", self._remove_star), None)
        detail = scrolling(column(self.question, self.reply, self.passages, None), "The reply")
        self._pages = stack(panel(column((self.replies, 2), (detail, 3), buttons, spacing=12)), empty)
        self.set_body(self._pages, 720, 560)
        self.reply.cited.connect(self._open)
        self.replies.itemSelectionChanged.connect(self._show_selected)
        self.replies.itemDoubleClicked.connect(lambda: self._open())
        self._load()

    def _load(self) -> None:
        self._state.library.run(lambda library: library.chats.starred(), self, self._list)

    def _list(self, found: list[StarredReply]) -> None:
        targets = self._state.library.targets
        listed = [(each, targets[each.chat.cache].name) for each in found if each.chat.cache in targets]
        items = self.replies.show_rows(
            (each, [phrases.one_line(each.turn.question), phrases.one_line(name, 32), day(each.chat.updated)])
            for each, name in listed
        )
        self._pages.setCurrentIndex(0 if items else 1)
        if items:
            self.replies.setCurrentItem(items[0])
            self.replies.setFocus()

    def _show_selected(self) -> None:
        for each in self.replies.selected():
            self.question.setText(phrases.one_line(each.turn.question, 600))
            self.reply.set_markdown(each.turn.reply, each.turn)
            self.passages.show_turn(each.turn)

    def _open(self, citation: Citation | None = None) -> None:
        for each in self.replies.selected():
            self.accept()
            self._show(each, citation)

    def _remove_star(self) -> None:
        for each in self.replies.selected():
            self._state.library.edit(partial(_unstar, each))
            self._load()


def _unstar(reply: StarredReply, library: Library) -> None:
    library.chats.set_starred(reply.chat.id, reply.turn, False)
