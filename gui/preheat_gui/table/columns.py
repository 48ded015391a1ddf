"""The commands on a table's columns. Each works on the column of the selected cell."""

from collections.abc import Callable
from functools import partial

from preheat import phrases
from preheat.tables.questions import AnswerType, Question
from preheat_gui.table.column_sheet import ColumnSheet
from preheat_gui.table.editor import TableEditor
from preheat_gui.table.filter_sheet import FilterSheet
from preheat_gui.table.headers import NARROWEST, WIDEST, sort_by
from preheat_gui.table.model import TableModel
from preheat_gui.table.view import TableView
from preheat_gui.widgets import dialogs

_WIDTH_STEP = 32


class ColumnCommands:
    """`answer` starts filling the table."""

    def __init__(self, model: TableModel, view: TableView, editor: TableEditor, answer: Callable[[], object]) -> None:
        self._model, self._view, self._editor, self._answer = model, view, editor, answer

    def sort(self, question: Question | None) -> None:
        sort_by(self._model, question)
        self._view.scrollTo(self._view.currentIndex())

    def filter(self, question: Question) -> None:
        FilterSheet(self._view, self._model, question).open()

    def edit(self, old: Question) -> None:
        def save(new: Question, title: str) -> None:
            self._editor.edit_column(old, new, title, lambda: new != old and not new.is_for_notes and self._answer())

        if table := self._model.table:
            others = [each for each in table.questions if each != old]
            ColumnSheet(self._view, old, table.titles.get(old.id, ""), others, save).open()

    def add_for_notes(self) -> None:
        if table := self._model.table:

            def add(new: Question, _: str) -> None:
                self._editor.add_columns(table.targets, table.id, [new], lambda _: self._select(new))

            ColumnSheet(self._view, Question("Notes", AnswerType.NOTES), "", table.questions, add, is_new=True).open()

    def _select(self, question: Question) -> None:
        if self._model.rows:
            self._view.go_to(self._model.rows[max(0, self._view.currentIndex().row())].row.id, question.id)
            self._view.setFocus()

    def move(self, question: Question, by: int) -> None:
        if 0 <= (position := self._model.questions.index(question) + by) < len(self._model.questions):
            self._editor.move_column(question, position)

    def widen(self, question: Question, steps: int) -> None:
        width = self._view.columnWidth(self._model.questions.index(question)) + steps * _WIDTH_STEP
        self._editor.resize_columns({question.id: min(max(width, NARROWEST), WIDEST)})

    def remove(self, question: Question) -> None:
        """It asks first if a person has entered anything, since Undo does not outlast the app."""
        remove = partial(self._editor.remove_column, question)
        if not any(each.cells[question.id].is_settled for each in self._model.all_rows):
            remove()
            return
        heading = f"Remove “{phrases.one_line(question.text, 60)}”?"
        text = "Your ticks, corrections and notes in this column are deleted too. You can undo this until you quit."
        dialogs.confirm(self._view, heading, text, "Remove", remove, risky=True)
