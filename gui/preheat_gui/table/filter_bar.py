"""The bar above a table, which filters its rows and says which filters apply."""

from dataclasses import replace
from typing import Any

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QCheckBox, QComboBox, QLineEdit, QWidget

from preheat import phrases
from preheat.tables.filters import RowFilter, StateFilter
from preheat_gui.table.model import TableModel
from preheat_gui.widgets.buttons import IconButton
from preheat_gui.widgets.labels import LineLabel, tooltip
from preheat_gui.widgets.layout import column, named, row

_CAUTION = "Answers can be wrong. Check those that matter."
_UNDECIDED = "These rows have no current answer, another currency or unit, or a value that can be read in two ways."


class FilterBar(QWidget):
    left = Signal()

    def __init__(self, model: TableModel) -> None:
        super().__init__()
        self._model = model
        self.words = named(QLineEdit(placeholderText="Filter", clearButtonEnabled=True, maxLength=200), "Filter rows")
        self.words.setFixedWidth(152)
        self.states = states_box("Show rows with a cell in this state")
        self.summary, self.undecided = LineLabel(quiet=True, scale=0.88), QCheckBox()
        self.undecided.setToolTip(tooltip(_UNDECIDED))
        self.clear_button = IconButton("close", "Clear Filters", self.clear)
        self.columns = LineLabel(scale=0.92)
        top = row(self.words, self.states, (self.summary, 1), self.clear_button)
        self.setLayout(column(top, row((self.columns, 1), self.undecided), spacing=4, margins=(24, 8, 16, 8)))
        self.words.textChanged.connect(lambda words: self._change(words=words))
        self.words.returnPressed.connect(self.left)
        self.states.activated.connect(lambda: self._change(state=self.states.currentData()))
        self.undecided.clicked.connect(lambda is_on: self._change(keeps_undecided=is_on))
        model.updated.connect(self._show)

    def begin(self) -> None:
        self.words.setFocus()
        self.words.selectAll()

    def clear(self) -> None:
        self._model.set_filter(RowFilter())

    def _change(self, **fields: Any) -> None:
        if (new := replace(self._model.filter, **fields)) != self._model.filter:
            self._model.set_filter(new)

    def _show(self) -> None:
        model, own = self._model, self._model.filter
        if self.words.text() != own.words:
            self.words.setText(own.words)
        self.states.setCurrentIndex(self.states.findData(own.state))
        columns = (
            f"{model.table.title_of(q).rstrip('?')}: {each.describe()}"
            for q, each in own.columns.items()
            if model.table
        )
        shown = f"{len(model.rows):,} of {phrases.count(len(model.all_rows), 'row')}"
        self.summary.setText((shown if model.rows else "No row matches") if own else _CAUTION)
        self.columns.setText(" · ".join(columns))
        self.columns.setVisible(bool(own.columns))
        self.undecided.setText(f"Show {model.undecided:,} that cannot be compared")
        self.undecided.setChecked(own.keeps_undecided)
        self.undecided.setVisible(model.undecided > 0)
        self.clear_button.setVisible(bool(own))


def states_box(name: str) -> QComboBox:
    box = named(QComboBox(), name)
    for state in StateFilter:
        box.addItem(state.value, state)
    return box
