"""Sets the filter of one column: words, a range, some of its answers, or a state."""

from dataclasses import replace
from datetime import date
from functools import partial

from PySide6.QtWidgets import QCheckBox, QFormLayout, QLineEdit, QWidget

from preheat import phrases
from preheat.errors import BadInputError
from preheat.tables.filters import ColumnFilter, RowFilter
from preheat.tables.questions import NOT_STATED, AnswerType, Question
from preheat.tables.ranges import parse_range
from preheat_gui.table.filter_bar import states_box
from preheat_gui.table.model import TableModel
from preheat_gui.widgets.buttons import button
from preheat_gui.widgets.dialogs import Sheet
from preheat_gui.widgets.labels import Label, caption
from preheat_gui.widgets.layout import column, form, named, row, scrolling

_EXAMPLES = {AnswerType.DATE: ("2027 or 1 March 2027", "June 2028"), AnswerType.NUMBER: ("30 days or €500", "1 year")}
_MOST_UNSCROLLED = 8


class FilterSheet(Sheet):
    def __init__(self, parent: QWidget, model: TableModel, question: Question) -> None:
        super().__init__(parent, "Filter Column", "Filter")
        self._model, self._question = model, question
        old = self._new = model.filter.columns.get(question, ColumnFilter())
        low, high = old.range.texts if old.range else ("", "")
        self.low, self.high, self.words = QLineEdit(low), QLineEdit(high), QLineEdit(old.words)
        self.states, self.status = states_box("State"), Label(quiet=True, wrap=True)
        self.states.setCurrentIndex(self.states.findData(old.state))
        self.answers = {each: QCheckBox(each.replace("&", "&&")) for each in (*question.answers, NOT_STATED)}
        for answer, box in self.answers.items():
            box.setChecked(answer in old.answers)
            box.toggled.connect(self._check)
        for field in (self.low, self.high, self.words):
            field.textChanged.connect(self._check)
        self.states.currentIndexChanged.connect(self._check)
        self.status.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        self.set_body(column(caption(phrases.one_line(question.text), wrap=True), self._fields(), self.status), 480)
        first_choice = (self.answers[each] for each in question.answers)
        (self.low if question.form in _EXAMPLES else next(first_choice, self.words)).setFocus()
        self._check()

    def accept(self) -> None:
        columns = {**self._model.filter.columns, self._question: self._new}
        self._model.set_filter(replace(self._model.filter, columns={q: own for q, own in columns.items() if own}))
        super().accept()

    def _fields(self) -> QFormLayout:
        fields, question = form(), self._question
        if examples := _EXAMPLES.get(question.form):
            for name, field, example in zip(("From", "To"), (self.low, self.high), examples, strict=True):
                field.setPlaceholderText(example)
                fields.addRow(name, named(field, name))
        if question.form is AnswerType.DATE:
            year = date.today().year
            years = (
                button(name, partial(self._set_year, year + by)) for name, by in (("This Year", 0), ("Next Year", 1))
            )
            fields.addRow("", row(*years, None))
        if not question.is_for_notes:
            boxes = column(*self.answers.values())
            fields.addRow(
                "Or" if examples else "Answer",
                scrolling(boxes, "Answers") if boxes.count() > _MOST_UNSCROLLED else boxes,
            )
        fields.addRow("Words", named(self.words, "Words"))
        if not question.is_for_notes:
            fields.addRow("State", self.states)
        return fields

    def _set_year(self, year: int) -> None:
        for field in (self.low, self.high):
            field.setText(str(year))

    def _check(self) -> None:
        question, rows = self._question, self._model.all_rows
        values = filter(None, (each.views[question.id].value for each in rows if question.id in each.views))
        try:
            bounds = parse_range(question, self.low.text(), self.high.text(), values)
        except BadInputError as error:
            self.status.setText(str(error))
            self.primary.setEnabled(False)
            return
        answers = tuple(answer for answer, box in self.answers.items() if box.isChecked())
        self._new = ColumnFilter(self.words.text().strip(), bounds, answers, self.states.currentData())
        kept, undecided = RowFilter(columns={question: self._new}).apply(rows)
        others = f" {undecided:,} more cannot be compared." if undecided else ""
        self.status.setText(f"This matches {len(kept):,} of {phrases.count(len(rows), 'row')}.{others}")
        self.primary.setEnabled(True)
