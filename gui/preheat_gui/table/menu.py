"""The items of the Table menu."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtWidgets import QMenu

from preheat_gui.commands import Commands

if TYPE_CHECKING:
    from preheat.tables.questions import Question
    from preheat_gui.table.columns import ColumnCommands
    from preheat_gui.table.model import CellRef
    from preheat_gui.table.pane import TablePane

# It takes a menu, a title, an action on the pane, a condition on the pane and perhaps a key.
AddItem = Callable[..., object]


def fill_table_menu(menu: QMenu, add: AddItem, commands: Commands) -> QMenu:
    """Returns the submenu for a column."""
    item = partial(add, menu)
    item("Add Questions…", lambda pane: pane.add_questions(), bool, "Ctrl+T")
    item("Add a Column for Notes…", lambda pane: pane.columns.add_for_notes(), _has_columns)
    item("Answer Remaining Cells", lambda pane: pane.answer(), lambda pane: pane.can_answer, "Ctrl+Return")
    menu.addSeparator()
    item("Review Next Cell", lambda pane: pane.review_next(), _has_columns, "Ctrl+G")
    item("Review Previous Cell", lambda pane: pane.review_next(-1), _has_columns, "Ctrl+Shift+G")
    _fill_cell_menu(partial(add, menu.addMenu("Cell")))
    _fill_column_menu(partial(add, columns := menu.addMenu("Column")))
    row, edit = partial(add, menu.addMenu("Row")), commands.edit
    row(
        "Read Together With…",
        lambda pane: edit.read_together(_row(pane)),
        _when(lambda ref: edit.can_read_together(ref.row.id)),
    )
    row("Read Separately", lambda pane: edit.separate(_row(pane)), _when(lambda ref: ref.row.joined))
    menu.addSeparator()
    item("Sort by Document", lambda pane: pane.columns.sort(None), _has_columns)
    item("Clear Filters", lambda pane: pane.filters.clear(), lambda pane: pane.model.filter, "Ctrl+Alt+K")
    menu.addSeparator()
    item("Export for Excel or Numbers…", lambda pane: pane.export(".xlsx"), _has_columns, "Ctrl+Shift+E")
    item("Export as CSV…", lambda pane: pane.export(".csv"), _has_columns)
    menu.addSeparator()
    item("Delete Table", lambda pane: pane.delete_table(), lambda pane: pane.model.table)
    return columns


def _fill_cell_menu(item: AddItem) -> None:
    is_any, is_corrected = _when(bool), _when(lambda ref: ref.cell.correction is not None)
    item("Check or Uncheck Cell", lambda pane: pane.toggle_checked(), is_any)
    item("Correct Cell", lambda pane: pane.view.correct(), is_any)
    item("Remove Correction", lambda pane: pane.editor.correct(pane.view.current(), ""), is_corrected)
    item("Use the New Answer", lambda pane: pane.use_newer(), _when(lambda ref: ref.cell_view.newer))
    item("Find in Its Document", lambda pane: pane.panel.source.finder.begin(), is_any, "Ctrl+J")
    item(
        "Use as Passage", lambda pane: pane.panel.use_passage(), lambda pane: pane.panel.can_use_passage, "Ctrl+Shift+J"
    )
    item("Answer Again", lambda pane: pane.answer_again(), is_any)
    item("Ask in a Chat", lambda pane: pane.ask_in_chat(), is_any)


def _fill_column_menu(item: AddItem) -> None:
    def add(text: str, run: Callable[["ColumnCommands", "Question"], object], key: str = "") -> None:
        item(text, lambda pane: run(pane.columns, pane.view.current().question), _when(bool), key)

    add("Sort by This Column", lambda columns, question: columns.sort(question), "Ctrl+Alt+O")
    add("Filter…", lambda columns, question: columns.filter(question), "Ctrl+K")
    add("Edit Column…", lambda columns, question: columns.edit(question), "Ctrl+I")
    add("Move Left", lambda columns, question: columns.move(question, -1), "Ctrl+Alt+Left")
    add("Move Right", lambda columns, question: columns.move(question, 1), "Ctrl+Alt+Right")
    add("Wider", lambda columns, question: columns.widen(question, 1), "Ctrl+Alt+Up")
    add("Narrower", lambda columns, question: columns.widen(question, -1), "Ctrl+Alt+Down")
    add("Remove Column", lambda columns, question: columns.remove(question))


def _has_columns(pane: "TablePane") -> bool:
    return bool(pane.model.questions)


def _row(pane: "TablePane") -> str:
    return ref.row.id if (ref := pane.view.current()) else ""


def _when(condition: Callable[["CellRef"], object]) -> Callable[["TablePane"], object]:
    """Returns a condition on the selected cell."""
    return lambda pane: (ref := pane.view.current()) and condition(ref)
