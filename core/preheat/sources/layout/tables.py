"""Finds the tables that have no lines, by their alignment, and those that go on from one page to the next."""

from collections.abc import Sequence

from preheat.sources.layout.block import Block, Column
from preheat.sources.layout.cues import is_figure
from preheat.sources.layout.pieces import Piece, Row
from preheat.sources.layout.words import RIGHT_TO_LEFT

_FURTHEST_ROW_EMS = 3.5


def table_length(rows: Sequence[Row], start: int) -> int:
    """How many rows from `start` on keep to the same columns, if they are a table."""
    if len(rows[start]) < 2:
        return 0
    columns, length = [(piece.left, piece.right) for piece in rows[start]], 1
    for at in range(start + 1, len(rows)):
        row, above = rows[at], rows[at - 1]
        distance = (min(piece.base for piece in row) - max(piece.last_base for piece in above)) / above[0].size
        if distance > _FURTHEST_ROW_EMS:
            break
        grown = _with_row(columns, row)
        is_wider = grown is None or len(grown) > len(columns)
        if is_wider and len(row) == 1 and _is_a_full_row(columns, rows[at + 1 : at + 2]) and at - start > 1:
            continue  # A remark between two rows.
        is_new_heading = at - start > 1 and not any(is_figure(piece.text) for piece in row)
        if grown is None or (is_wider and (len(row) == 1 or is_new_heading)):
            break
        columns = grown
        # A lone piece counts if more rows follow, or if it continues a cell.
        if len(row) > 1 or (length == at - start and distance < 1.6 and row[0].left > columns[0][1]):
            length = at - start + 1
    is_table = sum(len(row) > 1 for row in rows[start : start + length]) > 1
    return length if is_table else 0


def table_of(rows: Sequence[Row]) -> Block:
    words = [word for row in rows for piece in row for word in piece.words]
    columns: list[Column] = []
    for row in rows:
        columns = (_with_row(columns, row) if len(row) > 1 else None) or columns
    grid = [[""] * len(columns) for _ in rows]
    for cells, row in zip(grid, rows, strict=True):
        for piece in row:
            cells[next((at for at, (_, right) in enumerate(columns) if piece.left <= right), -1)] = piece.text
    grid, columns = _with_headings_over_values(grid, columns)
    if sum(bool(RIGHT_TO_LEFT.search(text)) for text in grid[0]) > len(grid[0]) / 2:
        grid, columns = [cells[::-1] for cells in grid], columns[::-1]
    if all(not text or text.endswith(":") for cells in grid for text in cells[::2]):
        return Block("\n".join(" ".join(filter(None, cells)) for cells in grid), words=words)
    return Block.of_table(grid, columns, words)


def further_rows(table: Block, following: Block) -> list[list[str]]:
    """The rows with which the next page goes on with a table, in its columns. None if it has a header of its own."""
    if not (table.rows and following.rows):
        return []
    places = [
        [at for at, (start, end) in enumerate(table.columns) if left + 2 < end and start < right - 2]
        for left, right in following.columns
    ]
    order = [place[0] for place in places if len(place) == 1]
    if len(set(order)) < len(places) or 2 * len(order) <= len(table.columns):
        return []
    cells = [dict(zip(order, row, strict=True)) for row in following.rows]
    rows = [[row.get(at, "") for at in range(len(table.columns))] for row in cells]
    repeats = sum(text == title for text, title in zip(rows[0], table.rows[0], strict=True) if text)
    is_header = repeats > len(order) / 2 or any(map(_heads_figures, rows[0], table.rows[-1], rows[-1]))
    return [] if is_header else rows


def _heads_figures(text: str, above: str, below: str) -> bool:
    return bool(text) and not any(map(str.isdigit, text)) and is_figure(above) and is_figure(below)


def _is_a_full_row(columns: list[Column], rows: Sequence[Row]) -> bool:
    return any(
        len(row) > max(2, len(columns) / 2) and len(_with_row(columns, row) or ()) == len(columns) for row in rows
    )


def _overlapped(columns: list[Column], piece: Piece) -> list[int]:
    return [at for at, (left, right) in enumerate(columns) if piece.left <= right and left <= piece.right]


def _with_row(columns: list[Column], row: Row) -> list[Column] | None:
    """The columns, widened to fit a row. None if a piece would join two columns, or two pieces would share one."""
    hits = [_overlapped(columns, piece) for piece in row]
    taken = [at for hit in hits for at in hit]
    if any(len(hit) > 1 for hit in hits) or len(set(taken)) < len(taken):
        return None
    grown = list(columns)
    for piece, hit in zip(row, hits, strict=True):
        if hit:
            grown[hit[0]] = (min(piece.left, columns[hit[0]][0]), max(piece.right, columns[hit[0]][1]))
        else:
            grown.append((piece.left, piece.right))
    return sorted(grown)


def _with_headings_over_values(grid: list[list[str]], columns: list[Column]) -> tuple[list[list[str]], list[Column]]:
    """Merge a left-aligned heading and its right-aligned figures, which look like two columns."""
    for at in range(len(columns) - 1, 0, -1):
        is_bare_heading = grid[0][at - 1] and not any(cells[at - 1] for cells in grid[1:])
        if is_bare_heading and not grid[0][at]:
            grid = [[*cells[: at - 1], cells[at - 1] or cells[at], *cells[at + 1 :]] for cells in grid]
            columns = [*columns[: at - 1], (columns[at - 1][0], columns[at][1]), *columns[at + 1 :]]
    return grid, columns
