"""What a run has yet to ask of a table, whose questions, documents and cells may all change meanwhile."""

from collections.abc import Iterable, Mapping

from preheat.store.library import Library
from preheat.store.tables import check_size
from preheat.tables.cells import Part, Row, StoredTable
from preheat.tables.findings import Finding
from preheat.tables.questions import Question

# For each part of a row, the questions that it has yet to answer.
Due = dict[Part, list[Question]]


class PendingCells:
    def __init__(self, library: Library, table: str) -> None:
        self._library, self._id = library, table
        self._table: StoredTable | None = None
        self._due: dict[Row, Due] = {}
        self._revision = 0
        self._given_up: dict[Part, set[Question]] = {}

    def look(self) -> dict[Row, Due]:
        """It reads the library. Only the rows that have changed are looked at again."""
        table = self._library.tables.get(self._id)
        rows = self._library.rows(table)
        check_size(len(rows), len(table.questions))
        cells, self._revision = self._library.tables.changed_cells(table.id, self._revision)
        touched, known = {cell.row for cell in cells}, self._due if table == self._table else {}
        self._table = table
        self._due = {
            row: known[row] if row in known and row.id not in touched else self._in(row, table) for row in rows
        }
        return {row: left for row, due in self._due.items() if (left := self._without_given_up(due))}

    def note(self, part: Part, findings: Mapping[Question, Finding]) -> None:
        """Give up on cells whose answer failed or is already outdated, so that the run ends."""
        self.give_up(part, (q for q, finding in findings.items() if finding.problem or finding.edition != part.edition))

    def give_up(self, part: Part, questions: Iterable[Question]) -> None:
        self._given_up.setdefault(part, set()).update(questions)

    def is_given_up(self, part: Part, question: Question) -> bool:
        return question in self._given_up.get(part, ())

    def _in(self, row: Row, table: StoredTable) -> Due:
        cells = {cell.question: cell for cell in self._library.tables.cells_in(table.id, row.id)}
        return {
            part: [q for q in table.asked if q.id not in cells or cells[q.id].lacks(part, row)] for part in row.parts
        }

    def _without_given_up(self, due: Due) -> Due:
        left = {
            part: [q for q in own if not self.is_given_up(part, q)] if self._given_up.get(part) else own
            for part, own in due.items()
        }
        return {part: own for part, own in left.items() if own}
