"""Chooses which rows of a table are shown, and in what order."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum

from preheat.phrases import natural_order
from preheat.tables.questions import NOT_STATED, Question
from preheat.tables.ranges import Range, extents_of
from preheat.tables.shown import ShownRow
from preheat.tables.views import CellState, CellView


class StateFilter(Enum):
    ANY = "Any state"
    NEEDS_A_LOOK = "Needs a look"
    DOUBTFUL = "Doubtful"
    OUT_OF_DATE = "Out of date"
    NOT_CHECKED = "Not checked"
    SETTLED = "Checked or corrected"
    NOT_STATED = "Not stated"

    def holds(self, view: CellView) -> bool:
        is_settled = view.state in (CellState.CHECKED, CellState.CORRECTED)
        match self:
            case StateFilter.ANY:
                return True
            case StateFilter.NEEDS_A_LOOK:
                return view.needs_a_look
            case StateFilter.DOUBTFUL:
                return view.state is CellState.DOUBTFUL
            case StateFilter.OUT_OF_DATE:
                return view.state is CellState.OUT_OF_DATE
            case StateFilter.NOT_CHECKED:
                return not is_settled and view.state is not CellState.NOTE
            case StateFilter.SETTLED:
                return is_settled
            case StateFilter.NOT_STATED:
                return _is_not_stated(view)


@dataclass(frozen=True)
class ColumnFilter:
    """A cell must have the `words` and the `state`. It must also be in any `range`, or be one of any `answers`."""

    words: str = ""
    range: Range | None = None
    answers: tuple[str, ...] = ()
    state: StateFilter = StateFilter.ANY

    def __bool__(self) -> bool:
        return self != ColumnFilter()

    def holds(self, view: CellView, question: Question) -> bool | None:
        """None if that cannot be told, because the cell has no current answer or cannot be compared with the range."""
        if not self.state.holds(view):
            return False
        result = self._has_value(view, question)
        if result is False and view.state is CellState.OUT_OF_DATE:
            return False if view.newer and self._has_value(view.newer, question) is False else None
        return result

    def _has_value(self, view: CellView, question: Question) -> bool | None:
        if not view.text and not question.is_for_notes and (self.words or self.range or self.answers):
            return None
        if not _has_words(view.text.casefold(), self.words):
            return False
        answer = NOT_STATED if _is_not_stated(view) else view.text
        if answer.casefold() in map(str.casefold, self.answers) or not (self.range or self.answers):
            return True
        if not view.value:
            return False
        if self.range:
            return self.range.holds(extents_of(view.value, question))
        is_offered = answer.casefold() in map(str.casefold, question.answers)
        return False if is_offered or self.answers == (NOT_STATED,) else None

    def describe(self) -> str:
        answers = " or ".join([*([self.range.describe()] if self.range else []), *self.answers])
        state = "" if self.state is StateFilter.ANY else self.state.value.lower()
        return ", ".join(filter(None, [answers, self.words and f"“{self.words}”", state]))


@dataclass(frozen=True)
class RowFilter:
    """`words` may be anywhere in a row, and any of its cells may have the `state`.

    Rows for which the `columns` cannot tell are left out, unless it `keeps_undecided`.
    """

    words: str = ""
    state: StateFilter = StateFilter.ANY
    columns: Mapping[Question, ColumnFilter] = field(default_factory=dict)
    keeps_undecided: bool = False

    def __bool__(self) -> bool:
        return bool(self.words.strip() or self.columns) or self.state is not StateFilter.ANY

    def apply(self, rows: Sequence[ShownRow]) -> tuple[list[ShownRow], int]:
        """Returns the rows to show, and the number of those that are undecided."""
        kept, undecided = [], 0
        for row in rows:
            has_state = self.state is StateFilter.ANY or any(map(self.state.holds, row.views.values()))
            if has_state and _has_words(row.words, self.words):
                results = {own.holds(row.views[question.id], question) for question, own in self.columns.items()}
                undecided += False not in results and None in results
                if False not in results and (self.keeps_undecided or None not in results):
                    kept.append(row)
        return kept, undecided


@dataclass(frozen=True)
class Order:
    """Without a `question`, the rows are sorted by their documents' names."""

    question: Question | None = None
    is_descending: bool = False

    def apply(self, rows: Sequence[ShownRow]) -> list[ShownRow]:
        """Each currency is sorted by itself. In both directions, other wordings, “Not stated” and blanks come last."""
        if not (question := self.question):
            return sorted(rows, key=lambda each: natural_order(each.row.name), reverse=self.is_descending)
        views = {row: row.views[question.id] for row in rows}
        extents = {
            row: own[-1] for row, view in views.items() if view.value and (own := extents_of(view.value, question))
        }
        measured = sorted(extents, key=lambda row: extents[row].low, reverse=self.is_descending)
        worded = [row for row in rows if views[row].value and row not in extents]
        return [
            *sorted(measured, key=lambda row: extents[row].kind),
            *sorted(worded, key=lambda row: natural_order(views[row].text), reverse=self.is_descending),
            *sorted((row for row in rows if not views[row].value), key=lambda row: not views[row].text),
        ]


def _is_not_stated(view: CellView) -> bool:
    return bool(view.text) and view.value is None


def _has_words(text: str, words: str) -> bool:
    return all(word in text for word in words.casefold().split())
