"""Tables with what a person has entered in them."""

from preheat.answers.table_files import current_rows
from preheat.store.reviews import follow_reviews
from preheat.tables.cells import StoredCell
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


def views(preheat, table=None):
    """What each cell shows, row by row."""
    table, rows = current_rows(preheat._store, (table or library_of(preheat).tables.all()[0]).id)
    return [row.views[question.id] for row in rows for question in table.questions]


def shown(preheat, table=None):
    return [(str(view.state), view.text) for view in views(preheat, table)]


def change(preheat, table, row, column, how):
    """Changes one cell as the window does. `how` takes the cell and its row."""
    library, (table, rows) = library_of(preheat), current_rows(preheat._store, table.id)
    row = rows[row].row
    undo = library.tables.change_cells(table.id, {(row.id, table.questions[column].id): lambda cell: how(cell, row)})
    follow_reviews(library, table)
    return undo


def tick(cell, row):
    return cell.checked(row, True)
