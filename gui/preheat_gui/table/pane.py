"""The Table tab: applies the user's actions to a table, and shows the selected cell beside it."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QComboBox, QWidget

from preheat import phrases
from preheat.answers.fill import Fill
from preheat.answers.table_files import ExportTable
from preheat.conversation import ReplyOptions
from preheat.store.target import Target
from preheat.tables.cells import StoredTable
from preheat.tables.questions import MAX_QUESTIONS, Question
from preheat_gui.commands import Commands
from preheat_gui.source.citation import citation_of
from preheat_gui.source.pane import SourcePane
from preheat_gui.state.app import AppState
from preheat_gui.table.card import CellCard
from preheat_gui.table.model import CellRef, TableModel
from preheat_gui.table.questions_sheet import QuestionsSheet
from preheat_gui.table.view import TableView
from preheat_gui.triggers import delayed
from preheat_gui.widgets import dialogs
from preheat_gui.widgets.buttons import IconButton, button
from preheat_gui.widgets.dates import format_time
from preheat_gui.widgets.labels import LineLabel
from preheat_gui.widgets.layout import column, named, panel, row, rule, splitter, stack
from preheat_gui.widgets.messages import Placeholder

_PURPOSE = "Each document gets a row and each question a column, with the passage behind every answer."
# The pause keeps the arrow keys from rendering the page of every cell that they pass.
_PAUSE_MILLISECONDS = 120


class TablePane(QWidget):
    changed = Signal()
    menu_wanted = Signal(QPoint)
    column_added = Signal()

    def __init__(self, state: AppState, commands: Commands) -> None:
        super().__init__()
        self._state, self._commands = state, commands
        self._target: Target | None = None
        self._tables: list[StoredTable] = []
        self._current: CellRef | None = None
        self._to_reveal: tuple[str, str, str] | None = None
        self.model = TableModel(state, self)
        self.view, self.card, self.source = TableView(self.model), CellCard(), SourcePane(state)
        self.picker, self.empty = named(QComboBox(), "Table"), Placeholder(48)
        self.status = LineLabel("Answers can be wrong. Check those that matter.", quiet=True, scale=0.88)
        self.answer_button = button("Answer", self.answer, primary=True)
        self._beside = splitter(self.card, self.source, Qt.Orientation.Vertical)
        self._split, self._stack = splitter(self.view, self._beside), stack(self.empty)
        self._timer = delayed(self, _PAUSE_MILLISECONDS, self._show_passage)
        self._lay_out()
        self._connect()

    @property
    def can_answer(self) -> bool:
        return bool(self.model.table and self.model.due and not self._state.jobs.fill_of(self.model.table.id))

    def show_target(self, target: Target | None) -> None:
        self._target, before = target, self._tables
        self._tables = self._state.library.tables_of(target.id) if target else []
        if self._tables != before:
            chosen = self.picker.currentData()
            self.picker.clear()
            for table in self._tables:
                self.picker.addItem(_title(table), table.id)
            is_same = {table.id for table in self._tables} <= {table.id for table in before}
            self.picker.setCurrentIndex(max(0, self.picker.findData(chosen)) if is_same else 0)
        self.picker.setVisible(len(self._tables) > 1)
        self._show_table()

    def add_questions(self, text: str = "") -> None:
        if target := self._target:
            table = next((each for each in self._tables if each.id == self.picker.currentData()), None)
            self._open_sheet(target, text, partial(self._add, target, (), table, lambda id: None))

    def add_column(self, target: Target, together: tuple[str, ...], question: str) -> None:
        """Offers a chat's question for rewording, and adds it to the table of the same targets."""
        targets = (target.id, *together)
        table = next((each for each in self._state.library.tables if each.targets == targets), None)

        def show(id: str) -> None:
            if self._target and self._target.id == target.id:
                self.column_added.emit()
                self.reveal(id)

        self._open_sheet(target, " ".join(question.split()), partial(self._add, target, together, table, show))

    def answer(self) -> None:
        if self._target and self.model.table:
            self._fill(self._target, self.model.table.id)

    def answer_again(self) -> None:
        self.model.change(self.view.selected(), lambda cell, _: cell.emptied())
        self._state.io_queue.run(lambda: None, self, lambda _: self.answer())

    def toggle_checked(self) -> None:
        refs = [ref for ref in self.view.selected() if ref.cell_view.text and ref.cell.correction is None]
        is_checked = not all(ref.cell.is_checked for ref in refs)
        self.model.change(refs, lambda cell, row: cell.checked(row, is_checked))

    def remove_correction(self) -> None:
        if ref := self.view.current():
            self.model.change([ref], lambda cell, row: cell.corrected(row, ""))

    def ask_in_chat(self) -> None:
        if (ref := self.view.current()) and ref.row.parts:
            self._commands.chat_wanted.emit(self.model.target_of(ref.row), ref.question.text)

    def export(self, suffix: str) -> None:
        if (table := self.model.table) and self._target:

            def save(path: Path) -> None:
                self._state.jobs.submit(ExportTable(table.id, path), f"Exporting {path.name}")

            dialogs.choose_destination(self, "Export Table", self._target.name, suffix, save)

    def remove_question(self) -> None:
        if (ref := self.view.current()) and (table := self.model.table):
            remove = partial(
                self._state.library.edit, lambda library: library.tables.remove_question(table.id, ref.question)
            )
            heading = f"Remove “{phrases.one_line(ref.question.text, 60)}”?"
            dialogs.confirm(
                self, heading, "Its answers and your corrections are deleted too.", "Remove", remove, risky=True
            )

    def delete_table(self) -> None:
        if table := self.model.table:
            if job := self._state.jobs.fill_of(table.id):
                job.stop()
            undo = self._state.undo
            self._state.library.edit(
                lambda library: library.tables.delete(table), lambda _: undo.push("the table", [table.id])
            )

    def reveal(self, table: str, row: str = "", question: str = "") -> None:
        """Selects a table, and then a cell once the table has loaded."""
        self._to_reveal = (table, row, question)
        self.picker.setCurrentIndex(max(0, self.picker.findData(table)))
        self._show_table()

    def showEvent(self, event: QShowEvent) -> None:
        self._show_table()

    def hideEvent(self, event: QHideEvent) -> None:
        self.changed.emit()

    def _lay_out(self) -> None:
        self._beside.setStretchFactor(1, 1)
        self._beside.setMinimumWidth(312)
        self._beside.hide()
        self.source.close_button.hide()
        add = IconButton("plus", "Add Questions", self.add_questions, labelled=True)
        export = button("Export…", partial(self.export, ".xlsx"))
        bottom = row(add, self.picker, (self.status, 1), export, self.answer_button, margins=(12, 8, 16, 8))
        self.empty.show_message(
            "table", "Ask every document the same questions", _PURPOSE, [("Add Questions…", self.add_questions)]
        )
        self._stack.addWidget(panel(column((self._split, 1), rule(), bottom, spacing=0)))
        self.setLayout(column(self._stack))

    def _connect(self) -> None:
        view, card = self.view, self.card
        self.picker.activated.connect(self._show_table)
        self.model.updated.connect(self._refresh)
        view.selectionModel().selectionChanged.connect(self._refresh)
        view.selectionModel().currentChanged.connect(self._refresh)
        view.pasted.connect(self.add_questions)
        view.ticked.connect(self.toggle_checked)
        view.escaped.connect(view.clearSelection)
        for widget in (view, view.horizontalHeader()):
            widget.customContextMenuRequested.connect(partial(self._pop_up, widget))
        card.cited.connect(self.source.show_citation)
        card.checked.clicked.connect(self.toggle_checked)
        card.correct.clicked.connect(view.correct)
        card.again.clicked.connect(self.answer_again)
        card.chat.clicked.connect(self.ask_in_chat)
        card.close_button.clicked.connect(view.clearSelection)
        self.source.opened.connect(lambda: self._beside.setSizes([self.height() // 4, 3 * self.height() // 4]))
        self._state.jobs.cells_saved.connect(self._reload_cells)
        self._state.jobs.changed.connect(self._refresh)

    def _reload_cells(self) -> None:
        if self.isVisible():
            self.model.refresh()

    def _show_table(self) -> None:
        if self.isVisible():
            self.model.show_table(next((t for t in self._tables if t.id == self.picker.currentData()), None))
            self._refresh()

    def _open_sheet(self, target: Target, text: str, add: Callable[..., object]) -> None:
        sheet = QuestionsSheet(self, self._state, target.id, add)
        sheet.append(text)
        sheet.open()

    def _add(
        self,
        target: Target,
        together: tuple[str, ...],
        table: StoredTable | None,
        when_listed: Callable[[str], object],
        questions: Sequence[Question],
        when_added: Callable[[], object],
    ) -> None:
        if table and len({*table.questions, *questions}) > MAX_QUESTIONS:
            self._state.status_posted.emit(f"A table holds {MAX_QUESTIONS} questions, so a new one was started.", None)
            table = None

        def fill(id: str) -> None:
            when_added()
            self._fill(target, id)
            self._state.io_queue.run(lambda: id, self, when_listed)

        table_id = table.id if table else None
        self._state.library.edit(
            lambda library: library.add_questions((target.id, *together), table_id, questions), fill
        )

    def _fill(self, target: Target, id: str) -> None:
        """Starts filling the table. If a fill is already running, it picks up the new questions by itself."""
        if not self._state.jobs.fill_of(id):
            options = ReplyOptions(lookup=self._state.settings.lookup)
            request = Fill(id, self._state.library.lineage(target.id)[-1], options)
            self._state.jobs.submit(request, f"Filling the table of {target.name}")

    def _refresh(self) -> None:
        if self._to_reveal and self.model.table and self.model.table.id == self._to_reveal[0]:
            (_, row, question), self._to_reveal = self._to_reveal, None
            self.view.go_to(row, question)
        self._stack.setCurrentIndex(int(any(table.questions for table in self._tables)))
        self.answer_button.setText(f"Answer {self.model.due:,} Left")
        self.answer_button.setVisible(self.can_answer)
        before, self._current = self._current, self.view.current()
        if self._current and self._beside.isHidden():
            self._beside.show()
            # The grid gets 55% of the width, or more if that lets it show all of its columns.
            needed, room = self.view.natural_width(), self.width() - self._beside.minimumWidth()
            width = max(self.width() * 11 // 20, needed if needed < room else 0)
            self._split.setSizes([width, self.width() - width - 1])
            QTimer.singleShot(0, self, lambda: self.view.scrollTo(self.view.currentIndex()))
        self._beside.setVisible(self._current is not None)
        if self._current and self._current != before:
            self.card.show_cell(self._current)
            if not before or before.cell_view.passages[:1] != self._current.cell_view.passages[:1]:
                self._timer.start()
        self.changed.emit()

    def _show_passage(self) -> None:
        if self._current and self._current.cell_view.passages:
            self.source.show_citation(citation_of(self._current.cell_view.passages[0]))
        else:
            self.source.dismiss()

    def _pop_up(self, widget: QWidget, position: QPoint) -> None:
        if widget is not self.view:
            self.view.selectColumn(self.view.horizontalHeader().logicalIndexAt(position))
        self.menu_wanted.emit((self.view.viewport() if widget is self.view else widget).mapToGlobal(position))


def _title(table: StoredTable) -> str:
    return format_time(table.created, "d MMM, {time}") + f" · {phrases.count(len(table.questions), 'question')}"
