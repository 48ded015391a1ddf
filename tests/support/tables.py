"""Tables with what a person has entered in them."""

from preheat.tables.cells import StoredCell, cell_view
from tests.support.driving import library_of


def reviewed_table(preheat, target):
    """Its first cell is checked, and its last corrected."""
    library = library_of(preheat)
    table = library.tables.get(preheat.table(target, ["Who pays?", "When?"], max_tokens=2).id)
    (first, *_), last = library.rows(table), library.rows(table)[-1]
    changes = {
        (first.id, table.questions[0].id): lambda cell: StoredCell.checked(cell, first, True),
        (last.id, table.questions[1].id): lambda cell: StoredCell.corrected(cell, last, "In May"),
    }
    library.tables.change_cells(table.id, changes)
    return table


def shown(preheat, table=None):
    """The state and the text of each cell, row by row."""
    library = library_of(preheat)
    table = table or library.tables.all()[0]
    grid = library.tables.grid(table, library.rows(table))
    views = (cell_view(grid.cell(row.id, q.id), row, q) for row in grid.rows for q in table.questions)
    return [(str(view.state), view.text) for view in views]
