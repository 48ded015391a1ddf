"""A table's rows with what each cell shows. A row is worked out again only when it has changed."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from preheat.tables.cells import Row, StoredCell, StoredTable
from preheat.tables.views import CellState, CellView, cell_view

_NEW = "It is new, and has not been read. Update the collection."


@dataclass(frozen=True, eq=False)
class ShownRow:
    """`cells` and `views` are by the ids of the questions. `due` counts the cells that could be answered now.

    `words` has its name and its answers in lower case, for filtering.
    """

    row: Row
    cells: Mapping[str, StoredCell]
    views: Mapping[str, CellView]
    states: Counter[CellState]
    due: int
    words: str


def shown_rows(
    table: StoredTable, rows: Iterable[Row], cells: Iterable[StoredCell], before: Sequence[ShownRow] = ()
) -> list[ShownRow]:
    """With the rows from `before`, `cells` need only have those that have changed since."""
    changed: dict[str, dict[str, StoredCell]] = {}
    for cell in cells:
        changed.setdefault(cell.row, {})[cell.question] = cell
    earlier, columns = {each.row.id: each for each in before}, {question.id for question in table.questions}
    shown = []
    for row in rows:
        old = earlier.get(row.id)
        if old and old.row == row and row.id not in changed and old.views.keys() == columns:
            shown.append(old)
        else:
            shown.append(_shown(table, row, changed.get(row.id, {}), old))
    return shown


def new_rows(names: Iterable[str]) -> list[Row]:
    """Rows for a collection's new files, which are given by their names with their folder's."""
    return [Row(f"new {name}", name.partition("/")[2] or name, (), _NEW, is_new=True) for name in names]


def _shown(table: StoredTable, row: Row, changed: Mapping[str, StoredCell], old: ShownRow | None) -> ShownRow:
    cells, views = dict[str, StoredCell](), dict[str, CellView]()
    for question in table.questions:
        id = question.id
        cells[id] = changed.get(id) or (old and old.cells.get(id)) or StoredCell(table.id, row.id, id)
        known = old.views.get(id) if old and old.row == row and id not in changed else None
        views[id] = known or cell_view(cells[id], row, question)
    due = sum(views[each.id].needs_a_look and cells[each.id].is_due(row) for each in table.asked)
    words = "\n".join([row.title, *(view.text for view in views.values())]).casefold()
    states = Counter(view.state for view in views.values() if not row.is_new)
    return ShownRow(row, cells, views, states, due, words)
