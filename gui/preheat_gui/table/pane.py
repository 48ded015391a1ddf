"""The Table tab: chooses a table, fills and exports it, and shows the selected cell under it."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QPoint, Qt, QTimer, Signal
from PySide6.QtGui import QHideEvent, QShowEvent
from PySide6.QtWidgets import QApplication, QComboBox, QWidget

from preheat import phrases
from preheat.answers.fill import Fill
from preheat.answers.table_files import ExportTable
from preheat.conversation import ReplyOptions
from preheat.store.target import Target
from preheat.tables.cells import StoredTable
from preheat.tables.questions import MAX_QUESTIONS, Question
from preheat.tables.views import CellState
from preheat_gui.commands import Commands
from preheat_gui.state.app import AppState
from preheat_gui.table.card import can_be_asked_again
from preheat_gui.table.cell_panel import CellPanel
from preheat_gui.table.columns import ColumnCommands
from preheat_gui.table.editor import TableEditor
from preheat_gui.table.filter_bar import FilterBar
from preheat_gui.table.model import TableModel
from preheat_gui.table.questions_sheet import QuestionsSheet
from preheat_gui.table.view import TableView
from preheat_gui.triggers import bind_keys, delayed
from preheat_gui.widgets import dialogs
from preheat_gui.widgets.buttons import IconButton, button
from preheat_gui.widgets.dates import format_time
from preheat_gui.widgets.labels import LineLabel
from preheat_gui.widgets.layout import column, named, panel, row, rule, splitter, stack
from preheat_gui.widgets.messages import Placeholder

_PURPOSE = "Each document gets a row and each question a column, with the passage behind every answer."
_TO_REVIEW = (CellState.DOUBTFUL, CellState.OUT_OF_DATE, CellState.INCOMPLETE, CellState.FAILED)


class TablePane(QWidget):
    """`menu_wanted` carries a position, and whether it is on a column's header."""

    changed = Signal()
    menu_wanted = Signal(QPoint, bool)
    column_added = Signal()

    def __init__(self, state: AppState, commands: Commands) -> None:
        super().__init__()
        self._state, self._commands = state, commands
        self._target: Target | None = None
        self._tables: list[StoredTable] = []
        self._to_reveal: tuple[str, str, str] | None = None
        self.model = TableModel(state, self)
        self.view, self.filters, self.editor = (
            TableView(self.model),
            FilterBar(self.model),
            TableEditor(state, self.model),
        )
        self.columns = ColumnCommands(self.model, self.view, self.editor, self._fill_shown)
        self.panel = CellPanel(state, self.editor)
        self.picker, self.empty = named(QComboBox(), "Table"), Placeholder(48)
        self.status, self.review_button = LineLabel(quiet=True, scale=0.88), button("Review Next", self.review_next)
        self.review_button.setToolTip(
            "N goes to the next cell that needs a look. Space ticks it, and Return corrects it."
        )
        self.export_button = button("Export…", partial(self.export, ".xlsx"))
        self.answer_button = button("Answer", self.answer, primary=True)
        self._split, self._stack = splitter(self.view, self.panel, Qt.Orientation.Vertical), stack(self.empty)
        self.always_button = button("Always Answer", self._answer_always)
        self.always_button.setToolTip("Answer outdated cells again after every automatic update.")
        self._has_split, self._double_click = False, delayed(self, QApplication.doubleClickInterval(), self._refresh)
        self._lay_out()
        self._connect()

    @property
    def can_answer(self) -> bool:
        table, target = self.model.table, self._target
        if not table or not target or self._state.jobs.fill_of(table.id):
            return False
        return bool(self.model.due) or (self.model.has_changed_files and not self._state.library.build_of(target.id))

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
        """Changed and new files are read first."""
        if (target := self._target) and (table := self.model.table):
            if self.model.has_changed_files and not self._state.library.build_of(target.id):
                self._commands.update(target, then=partial(self._fill, target, table.id))
            else:
                self._fill(target, table.id)

    def answer_again(self) -> None:
        self.editor.empty(list(filter(can_be_asked_again, self.view.selected())), self.answer)

    def toggle_checked(self) -> None:
        self.editor.toggle_checked(self.view.selected())

    def use_newer(self) -> None:
        self.editor.use_newer(self.view.selected())

    def review_next(self, step: int = 1) -> None:
        if not self.view.review_next(step):
            self._state.hint_posted.emit(f"No cell {'in these rows ' if self.model.filter else ''}needs a look.")

    def ask_in_chat(self) -> None:
        if (ref := self.view.current()) and ref.row.parts:
            self._commands.chat_wanted.emit(self.model.target_of(ref.row), ref.question.text)

    def export(self, suffix: str) -> None:
        """Exports the rows that are shown, in their order."""
        if (table := self.model.table) and self._target:
            rows = tuple(each.row.id for each in self.model.rows) if self.model.filter or self.model.order else None

            def save(path: Path) -> None:
                self._state.jobs.submit(ExportTable(table.id, path, rows), f"Exporting {path.name}")

            dialogs.choose_destination(self, "Export Table", self._target.name, suffix, save)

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
        add = IconButton("plus", "Add Questions", self.add_questions, labelled=True)
        buttons = (self.review_button, self.export_button, self.always_button, self.answer_button)
        bottom = row(add, self.picker, (self.status, 1), *buttons, margins=(16, 8, 16, 8))
        self.empty.show_message(
            "table", "Ask every document the same questions", _PURPOSE, [("Add Questions…", self.add_questions)]
        )
        self._stack.addWidget(panel(column(self.filters, rule(), (self._split, 1), rule(), bottom, spacing=0)))
        self.setLayout(column(self._stack))

    def _connect(self) -> None:
        view, card = self.view, self.panel.card
        self.picker.activated.connect(self._show_table)
        self.model.updated.connect(self._refresh)
        self.model.typed.connect(self.editor.correct)
        self.filters.left.connect(view.setFocus)
        self.panel.changed.connect(self.changed)
        for neighbour in (self.panel, self.filters):
            bind_keys(neighbour, {"Esc": view.setFocus})
        view.selectionModel().selectionChanged.connect(self._refresh)
        view.selectionModel().currentChanged.connect(self._refresh)
        view.pasted.connect(self.add_questions)
        view.review_wanted.connect(self.review_next)
        view.columns.moved.connect(self.editor.move_column)
        view.columns.resized.connect(self.editor.resize_columns)
        for widget in (view, view.columns):
            widget.customContextMenuRequested.connect(partial(self._pop_up, widget))
        for signal in (view.ticked, card.checked.clicked, card.old_wanted):
            signal.connect(self.toggle_checked)
        for signal in (view.newer_wanted, card.new_wanted):
            signal.connect(self.use_newer)
        for signal in (view.escaped, card.close_button.clicked):
            signal.connect(view.clearSelection)
        card.correct.clicked.connect(view.correct)
        card.again.clicked.connect(self.answer_again)
        card.chat.clicked.connect(self.ask_in_chat)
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
            when_listed(id)

        self.editor.add_columns((target.id, *together), table.id if table else "", questions, fill)

    def _fill_shown(self) -> None:
        if self._target and self.model.table:
            self._fill(self._target, self.model.table.id)

    def _fill(self, target: Target, id: str) -> None:
        """Starts filling the table. If a fill is already running, it picks up the new questions by itself."""
        if not self._state.jobs.fill_of(id):
            options = ReplyOptions(lookup=self._state.settings.lookup)
            request = Fill(id, self._state.library.with_parents(target.id)[-1], options)
            self._state.jobs.submit(request, f"Filling the table of {target.name}")

    def _refresh(self) -> None:
        if self._to_reveal and self.model.table and self.model.table.id == self._to_reveal[0]:
            (_, row, question), self._to_reveal = self._to_reveal, None
            self.view.go_to(row, question)
        self._stack.setCurrentIndex(int(any(table.questions for table in self._tables)))
        model, states = self.model, self.model.states
        self.answer_button.setText("Update and Answer" if model.has_changed_files else f"Answer {model.due:,} Left")
        self.answer_button.setVisible(self.can_answer)
        self.export_button.setText(f"Export {phrases.count(len(model.rows), 'Row')}…" if model.filter else "Export…")
        self.review_button.setEnabled(any(states[each] for each in _TO_REVIEW))
        new_files = sum(each.row.is_new for each in model.all_rows)
        self.status.setText(_progress(states, new_files) if model.table else "Opening the table…")
        upkeep = self._state.library.upkeep_of(self._target.id) if self._target else None
        self.always_button.setVisible(self.can_answer and upkeep is not None and not upkeep.fills_tables)
        self.export_button.setEnabled(bool(model.rows))
        if self.panel.isHidden() and QApplication.mouseButtons() & Qt.MouseButton.LeftButton:
            self._double_click.start()  # The panel would open under the pointer, and take the second click.
        elif not self._double_click.isActive():
            self._show_panel()
        self.changed.emit()

    def _answer_always(self) -> None:
        if self._target:
            self._commands.keep_current([self._target], True, fills_tables=True)
            self.answer()

    def _show_panel(self) -> None:
        was_hidden = self.panel.isHidden()
        self.panel.show_cell(self.view.current())
        if was_hidden and not self.panel.isHidden():
            if not self._has_split:
                self._has_split, height = True, self._split.height()
                self._split.setSizes([height * 2 // 5, height * 3 // 5])
            QTimer.singleShot(0, self, lambda: self.view.scrollTo(self.view.currentIndex()))

    def _pop_up(self, widget: QWidget, position: QPoint) -> None:
        if is_header := widget is not self.view:
            self.view.selectColumn(self.view.columns.logicalIndexAt(position))
        self.menu_wanted.emit((widget if is_header else self.view.viewport()).mapToGlobal(position), is_header)


def _progress(states: Counter[CellState], new_files: int) -> str:
    settled, total = states[CellState.CHECKED] + states[CellState.CORRECTED], states.total() - states[CellState.NOTE]
    others = (f"{states[each]:,} {each}" for each in _TO_REVIEW if states[each])
    return " · ".join(
        [f"{settled:,} of {total:,} checked", *others, *([phrases.count(new_files, "new file")] if new_files else [])]
    )


def _title(table: StoredTable) -> str:
    return format_time(table.created, "d MMM, {time}") + f" · {phrases.count(len(table.questions), 'question')}"
