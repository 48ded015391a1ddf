"""The list of the library's targets, with its sort menu and its total size."""

from collections.abc import Callable

from PySide6.QtCore import QItemSelection, QItemSelectionModel, Qt, Signal
from PySide6.QtGui import QActionGroup, QKeyEvent, QMouseEvent
from PySide6.QtWidgets import QListView, QMenu, QWidget

from preheat import phrases
from preheat.store.target import Target
from preheat_gui.library.delegate import ARROW_WIDTH, TargetDelegate
from preheat_gui.library.model import ORDERS, LibraryModel
from preheat_gui.state.app import AppState
from preheat_gui.state.jobs import Job
from preheat_gui.widgets.buttons import IconButton
from preheat_gui.widgets.labels import LineLabel
from preheat_gui.widgets.layout import column, row
from preheat_gui.widgets.rows import set_up_list

_COMMAND_KEYS = Qt.KeyboardModifier.ControlModifier | Qt.KeyboardModifier.MetaModifier


class _List(QListView):
    """`expansion_requested` carries a row, and True to expand it, False to collapse it or None to toggle it.

    `typed` carries text for the question field. The text is empty for Return.
    """

    expansion_requested = Signal(int, object)
    typed = Signal(str)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        super().mousePressEvent(event)
        if (index := self.indexAt(event.position().toPoint())).isValid() and event.position().x() < ARROW_WIDTH:
            self.expansion_requested.emit(index.row(), None)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() in (Qt.Key.Key_Left, Qt.Key.Key_Right) and self.currentIndex().isValid():
            self.expansion_requested.emit(self.currentIndex().row(), event.key() == Qt.Key.Key_Right)
        elif event.key() in (Qt.Key.Key_Return, Qt.Key.Key_Enter):
            self.typed.emit("")
        elif event.text().strip() and event.text().isprintable() and not event.modifiers() & _COMMAND_KEYS:
            self.typed.emit(event.text())
        else:
            super().keyPressEvent(event)


class Sidebar(QWidget):
    selection_changed = Signal()

    def __init__(self, state: AppState, open_storage: Callable[[], object]) -> None:
        super().__init__()
        self._state = state
        self._order = order if (order := str(state.ui_state.value("order"))) in ORDERS else next(iter(ORDERS))
        self._wanted = [str(state.ui_state.value("selected", ""))]
        self._filling = False
        self.model = LibraryModel(state, self)
        self.model.expanded = set(str(state.ui_state.value("opened", "")).split())
        self.view = _List()
        self.view.setModel(self.model)
        set_up_list(self.view, "Caches", TargetDelegate(self.model))
        self.view.expansion_requested.connect(self._set_expanded)
        self.view.doubleClicked.connect(lambda index: self._set_expanded(index.row(), None))
        self.view.setSelectionMode(QListView.SelectionMode.ExtendedSelection)
        self.view.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.view.selectionModel().selectionChanged.connect(self._follow_user)
        self.total = LineLabel(quiet=True, scale=0.88)
        self.sort_menu = self._make_sort_menu()
        tools = (IconButton("storage", "Storage", open_storage), IconButton("sort", "Sort by", self.sort_menu))
        footer = row((self.total, 1), *tools, spacing=0, margins=(18, 0, 8, 6))
        self.setLayout(column((self.view, 1), footer, spacing=4, margins=(0, 8, 0, 0)))
        self.setMinimumWidth(216)
        state.library.changed.connect(self._fill)
        state.jobs.added.connect(self._follow_job)
        state.sources.found.connect(self._redraw)
        state.jobs.progressed.connect(self._redraw)

    def selected(self) -> list[Target]:
        return [self.model.targets[index.row()] for index in self.view.selectionModel().selectedIndexes()]

    def choose(self, id: str) -> None:
        self._wanted = [id]
        self.model.expanded.update(self._state.library.with_parents(id)[1:])
        self._fill()
        self.view.scrollTo(self.view.currentIndex())

    def _set_expanded(self, row: int, is_expanded: bool | None) -> None:
        target = self.model.targets[row]
        top = self._state.library.with_parents(target.id)[-1]
        if self.model.can_expand(target) or (top != target.id and is_expanded is False):
            will_expand = top not in self.model.expanded if is_expanded is None else is_expanded
            self.model.expanded = self.model.expanded | {top} if will_expand else self.model.expanded - {top}
            self._state.ui_state.setValue("opened", " ".join(self.model.expanded & self._state.library.targets.keys()))
            self._wanted = [top]
            self._fill()

    def _follow_job(self, job: Job) -> None:
        job.ended.connect(lambda: self._fill())
        self._redraw()

    def _redraw(self) -> None:
        self.view.viewport().update()

    def _fill(self, *, resort: bool = False) -> None:
        self._filling = True
        near, scrolled = max(0, self.view.currentIndex().row()), self.view.verticalScrollBar().value()
        self.model.fill(self._order, resort=resort)
        targets, wanted, flags = self.model.targets, set(self._wanted), QItemSelectionModel.SelectionFlag
        if wanted.isdisjoint(target.id for target in targets):  # The target may now be in a collection.
            wanted = {self._state.library.with_parents(id)[-1] for id in wanted}
        rows = [row for row, target in enumerate(targets) if target.id in wanted]
        if targets and not rows:
            rows = [min(near, len(targets) - 1)]
        if rows != sorted(index.row() for index in self.view.selectionModel().selectedIndexes()):
            selection = QItemSelection()
            for number in rows:
                selection.select(self.model.index(number), self.model.index(number))
            self.view.selectionModel().select(selection, flags.ClearAndSelect)
            self.view.selectionModel().setCurrentIndex(self.model.index(rows[0]), flags.NoUpdate)
            self.view.verticalScrollBar().setValue(scrolled)
        self._filling = False
        library = self._state.library
        count = phrases.count(len(library.caches), "cache")
        self.total.setText(f"{count} · {phrases.size(library.total_bytes)}" if library.caches else "")
        self._redraw()
        self._follow_user()

    def _follow_user(self) -> None:
        if not self._filling:
            if selected := [target.id for target in self.selected()]:
                self._wanted = selected
            self.selection_changed.emit()

    def _make_sort_menu(self) -> QMenu:
        menu, group = QMenu("Sort By", self), QActionGroup(self)
        for order in ORDERS:
            action = group.addAction(menu.addAction(order))
            action.setCheckable(True)
            action.setChecked(order == self._order)
        group.triggered.connect(lambda action: self._sort(action.text()))
        return menu

    def _sort(self, order: str) -> None:
        self._order = order
        self._state.ui_state.setValue("order", order)
        self._fill(resort=True)
