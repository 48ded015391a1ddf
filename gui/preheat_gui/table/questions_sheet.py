"""The Add Questions sheet. Questions can be typed, pasted, read from a file or copied from another table."""

from collections.abc import Callable, Sequence
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QTextCursor
from PySide6.QtWidgets import QMenu, QPushButton, QWidget

from preheat import phrases
from preheat.answers.read_questions import ReadQuestions
from preheat.errors import PreheatError
from preheat.tables.question_lists import QuestionList, parse_questions
from preheat.tables.questions import Question
from preheat_gui.state.app import AppState
from preheat_gui.state.drafts import Draft
from preheat_gui.table.column_sheet import TYPE_NAMES
from preheat_gui.widgets import dialogs
from preheat_gui.widgets.buttons import button
from preheat_gui.widgets.column_list import ColumnList
from preheat_gui.widgets.labels import caption
from preheat_gui.widgets.layout import column, row
from preheat_gui.widgets.text_viewer import editing_box

# A function that takes the questions, and a callback for when the library has saved them.
Add = Callable[[Sequence[Question], Callable[[], object]], object]

_HOW = "Type one question a line. End it in [yes/no], [number], [date] or [monthly | yearly] for that kind of answer."
_EXAMPLE = "Who are the parties?\nWhen does it end? [date]\nDoes it renew itself? [yes/no]"
_MOST_LISTS = 20


class QuestionsSheet(dialogs.Sheet):
    """Keeps the typed text as a draft of the `target` until the questions are added."""

    def __init__(self, parent: QWidget, state: AppState, target: str, then: Add) -> None:
        super().__init__(parent, "Add Questions", "Answer")
        self._state, self._key, self._then = state, f"questions/{target}", then
        self._questions: Sequence[Question] = ()
        self._file_notices: list[str] = []
        self.box = editing_box("Questions", _EXAMPLE)
        self.status, self.earlier = caption(wrap=True), QPushButton("Use Again")
        self.earlier.setAutoDefault(False)
        self.earlier.setMenu(menu := QMenu(self))
        names = state.library.listed()
        for table in [table for table in state.library.tables if table.questions][:_MOST_LISTS]:
            about = next((names[id].name for id in table.targets if id in names), table.questions[0].text)
            text = f"{phrases.one_line(about, 40)} ({phrases.count(len(table.questions), 'question')})"
            menu.addAction(text.replace("&", "&&"), partial(self._append_all, table.questions))
        self.earlier.setVisible(not menu.isEmpty())
        ways = row(button("Open File…", self._choose_file), self.earlier, None)
        self.parsed = ColumnList[int]("The questions as they will be asked", ["Question", "Answer"])
        self.parsed.setSelectionMode(ColumnList.SelectionMode.NoSelection)
        self.parsed.setTextElideMode(Qt.TextElideMode.ElideRight)
        body = column(caption(_HOW, wrap=True), (self.box, 2), ways, 4, self.status, (self.parsed, 3))
        self.set_body(body, 640, 560)
        self.box.textChanged.connect(self._check)
        self.append(state.drafts.of(self._key).text)
        self.box.setFocus()

    def append(self, text: str) -> None:
        self.box.setPlainText("\n".join(filter(None, [self.box.toPlainText().rstrip(), text.strip()])))
        self.box.moveCursor(QTextCursor.MoveOperation.End)

    def accept(self) -> None:
        self._then(self._questions, partial(self._state.drafts.set, self._key, Draft()))
        super().accept()

    def _append_all(self, questions: Sequence[Question]) -> None:
        self.append("\n".join(question.line for question in questions))

    def _choose_file(self) -> None:
        def read(paths: list[str]) -> None:
            for path in paths:
                job = self._state.jobs.submit(ReadQuestions(path))
                job.finished.connect(self._append_file)
                job.failed.connect(self._show_error)

        dialogs.choose_files(self, "Open a List of Questions", read)

    def _append_file(self, found: QuestionList) -> None:
        self._file_notices += found.notices
        self._append_all(found.questions)

    def _show_error(self, error: PreheatError) -> None:
        self.status.setText(str(error))

    def _check(self) -> None:
        text, self._questions = self.box.toPlainText(), ()
        self._state.drafts.set(self._key, Draft(text))
        self.parsed.clear()
        self._file_notices = self._file_notices if text.strip() else []
        try:
            found = parse_questions(text)
        except PreheatError as error:
            self.status.setText(str(error) if text.strip() else "")
        else:
            self._questions, notices = found.questions, [*self._file_notices, *found.notices]
            remarks = f" See the {phrases.count(len(notices), 'note')} at the top." if notices else ""
            self.status.setText(f"{phrases.count(len(found.questions), 'question')} will be asked.{remarks}")
            self._show_parsed(notices)
        self.primary.setEnabled(bool(self._questions))

    def _show_parsed(self, notices: Sequence[str]) -> None:
        rows = [
            (own.text, phrases.one_line(" or ".join(own.choices) or TYPE_NAMES[own.form], 36))
            for own in self._questions
        ]
        items = self.parsed.show_rows(enumerate([*((notice,) for notice in notices), *rows]))
        for item in items[: len(notices)]:
            item.setFirstColumnSpanned(True)
            item.setForeground(0, self.palette().placeholderText())
