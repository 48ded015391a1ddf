"""Edits a column's question, type and short title, or names a column for the user's own notes."""

from collections.abc import Callable, Sequence

from PySide6.QtWidgets import QComboBox, QLineEdit, QWidget

from preheat.errors import BadInputError
from preheat.tables.question_lines import parse_question
from preheat.tables.questions import MAX_CHARACTERS, AnswerType, Question
from preheat_gui.widgets.dialogs import Sheet
from preheat_gui.widgets.labels import Label
from preheat_gui.widgets.layout import column, form, named

TYPE_NAMES = {
    AnswerType.TEXT: "Text",
    AnswerType.YES_NO: "Yes or no",
    AnswerType.NUMBER: "Number",
    AnswerType.DATE: "Date",
    AnswerType.CHOICE: "One of some choices",
    AnswerType.NOTES: "My own notes",
}
_ASKED_AGAIN = (
    "This column is asked again. Its ticks and corrections are shown beside the new answers, for you to keep."
)
_FOR_NOTES = "The model is not asked about this column. Press Return in one of its cells to write a note."


class ColumnSheet(Sheet):
    """`then` is given the new question and title. `others` are the table's other columns."""

    def __init__(
        self,
        parent: QWidget,
        old: Question,
        title: str,
        others: Sequence[Question],
        then: Callable[[Question, str], object],
        *,
        is_new: bool = False,
    ) -> None:
        super().__init__(parent, *(("Add a Column for Notes", "Add") if is_new else ("Edit Column", "Save")))
        self._old = self._new = old
        self._others = {question.id for question in others}
        self.text = named(
            QLineEdit(old.text, maxLength=MAX_CHARACTERS - 20), "Name" if old.is_for_notes else "Question"
        )
        self.title = named(QLineEdit(title, placeholderText="Optional", maxLength=200), "Short title")
        self.choices = named(QLineEdit(" | ".join(old.choices), placeholderText="monthly | yearly"), "Choices")
        self.types, self.status = named(QComboBox(), "Answer"), Label(quiet=True, wrap=True)
        self._kinds = [kind for kind in AnswerType if (kind is AnswerType.NOTES) == old.is_for_notes]
        self.types.addItems([TYPE_NAMES[kind] for kind in self._kinds])
        self.types.setCurrentIndex(self._kinds.index(old.form))
        self._fields = fields = form()
        for field in (self.text, *(() if old.is_for_notes else (self.title, self.types, self.choices))):
            fields.addRow(field.accessibleName(), field)
        self.status.setMinimumHeight(2 * self.fontMetrics().lineSpacing())
        self.set_body(column(fields, self.status), 560)
        for signal in (self.text.textChanged, self.choices.textChanged, self.types.currentIndexChanged):
            signal.connect(self._check)
        self.accepted.connect(lambda: then(self._new, self.title.text()))
        self.text.selectAll()
        self.text.setFocus()
        self._check()

    def _check(self) -> None:
        kind = self._kinds[self.types.currentIndex()]
        if kind is not AnswerType.NOTES:
            self._fields.setRowVisible(self.choices, kind is AnswerType.CHOICE)
        try:
            self._new = self._parsed(kind)
        except BadInputError as error:
            self.status.setText(str(error))
            self.primary.setEnabled(False)
        else:
            self.status.setText(
                _FOR_NOTES if self._new.is_for_notes else _ASKED_AGAIN if self._new != self._old else ""
            )
            self.primary.setEnabled(True)

    def _parsed(self, kind: AnswerType) -> Question:
        text, choices = " ".join(self.text.text().split()), " ".join(self.choices.text().split())
        new = parse_question(f"{text} [{f'{choices} |' if kind is AnswerType.CHOICE else kind}]", "The column")
        if new.form is not kind:
            raise BadInputError("A choice cannot have square brackets.", "Leave them out.")
        if new.id in self._others:
            raise BadInputError("The table already has that column.", "Choose other words.")
        return new
