"""Finds the tables that are drawn with lines."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

from preheat.sources import notation
from preheat.sources.layout.block import Block, Column
from preheat.sources.layout.cues import is_figure, is_marker
from preheat.sources.layout.hyphens import joined_lines
from preheat.sources.layout.pieces import Piece, rows_of

# A horizontal line's y or a vertical line's x, and then its start and its end.
Line = tuple[float, float, float]
_NEAR = 3.0
_MOST_LINES = 3000
_ROWS_IN_A_PANEL = 10


@dataclass(frozen=True)
class Rules:
    level: Sequence[Line] = ()
    upright: Sequence[Line] = ()


def joined(lines: Sequence[Line]) -> list[Line]:
    """Merge line segments that touch, since the borders of neighbouring cells are drawn one by one."""
    whole: list[Line] = []
    for at, start, end in sorted((2 * round(at / 2), start, end) for at, start, end in lines):
        if whole and whole[-1][0] == at and start < whole[-1][2] + _NEAR:
            whole[-1] = (at, whole[-1][1], max(end, whole[-1][2]))
        else:
            whole.append((at, start, end))
    return whole if len(whole) < _MOST_LINES else []


def ruled_tables(pieces: Sequence[Piece], rules: Rules) -> tuple[list[Block], Sequence[Piece]]:
    """The ruled tables, and the pieces outside them."""
    found = []
    for grid in grids(rules):
        xs, ys = _edges(grid)
        inside = [piece for piece in pieces if xs[0] < _x(piece) < xs[-1] and ys[0] < _y(piece) < ys[-1]]
        rows, columns = _cells(inside, grid, xs, ys)
        if len(rows) > 1 and any(sum(map(bool, row)) > 1 for row in rows):
            words = [word for row in rows_of(inside) for piece in row for word in piece.words]
            found.append(Block.of_table(rows, columns, words))
            taken = set(inside)
            pieces = [piece for piece in pieces if piece not in taken]
    return found, pieces


def panels_of(pieces: Sequence[Piece], rules: Rules) -> tuple[list[list[Piece]], Sequence[Piece]]:
    """The contents of tall frames that stand side by side, as a transcript's reduced pages do, and the other pieces."""
    panels = []
    for xs, ys in map(_edges, grids(rules)):
        for top, bottom in pairwise(ys) if 2 < len(xs) < 5 else ():
            band = [piece for piece in pieces if top < _y(piece) < bottom]
            cells = [[piece for piece in band if left < _x(piece) < right] for left, right in pairwise(xs)]
            is_even = min(right - left for left, right in pairwise(xs)) > 0.8 * (xs[-1] - xs[0]) / len(cells)
            if is_even and all(len(rows_of(cell)) >= _ROWS_IN_A_PANEL for cell in cells):
                panels += cells
    taken = {piece for panel in panels for piece in panel}
    return panels, [piece for piece in pieces if piece not in taken]


def _edges(grid: Rules) -> tuple[list[float], list[float]]:
    xs = _distinct([x for x, _, _ in grid.upright] + _extent(grid.level))
    return xs, _distinct([y for y, _, _ in grid.level] + _extent(grid.upright))


def grids(rules: Rules) -> list[Rules]:
    """Group the lines that cross or meet."""
    groups: list[tuple[set[Line], list[Line]]] = []
    for line in rules.upright:
        x, top, bottom = line
        met = {other for other in rules.level if top - _NEAR < other[0] < bottom + _NEAR and _covers(other, x)}
        upright, apart = [line], []
        for grid in groups:
            if met & grid[0]:
                met, upright = met | grid[0], upright + grid[1]
            else:
                apart.append(grid)
        groups = [*apart, (met, upright)] if met else groups
    walled = ((sorted(level), _borders(upright, list(level))) for level, upright in groups)
    found = (Rules(_borders(level, upright), upright) for level, upright in walled if upright)
    return [grid for grid in found if len(grid.level) > 1]


def _borders(lines: list[Line], across: list[Line]) -> list[Line]:
    """Drop underlines and other marks that only touch a grid: they meet one line, and end inside a cell."""
    first, last = min(line[0] for line in across), max(line[0] for line in across)

    def is_a_mark(line: Line) -> bool:
        crossings = sum(_covers(line, other[0]) and _covers(other, line[0]) for other in across)
        ends = (end for end in line[1:] if first + _NEAR < end < last - _NEAR)
        return crossings < 2 and any(all(abs(end - other[0]) > _NEAR for other in across) for end in ends)

    return [line for line in lines if not is_a_mark(line)]


def _cells(pieces: list[Piece], grid: Rules, xs: list[float], ys: list[float]) -> tuple[list[list[str]], list[Column]]:
    def is_walled(lines: Sequence[Line], at: float, along: float) -> bool:
        return any(abs(line[0] - at) < 2 * _NEAR and _covers(line, along) for line in lines)

    def first_column(column: int, y: float) -> int:
        while column and not is_walled(grid.upright, xs[column], y):
            column -= 1
        return column

    def first_band(band: int, column: int) -> int:
        while band and not is_walled(grid.level, ys[band], (xs[column] + xs[column + 1]) / 2):
            band -= 1
        return band

    bands: list[list[list[Piece]]] = [[[] for _ in pairwise(xs)] for _ in pairwise(ys)]
    for piece in pieces:
        column = first_column(bisect_right(xs, _x(piece)) - 1, _y(piece))
        bands[first_band(bisect_right(ys, _y(piece)) - 1, column)][column].append(piece)
    if any(_has_a_layout_of_its_own(cell) for band in bands for cell in band):
        return [], []
    rows = []
    for number, band in enumerate(bands):
        for row in _rows_in(band, is_only_body=len(bands) <= 2) if any(band) else []:
            for column in (column for column, text in enumerate(row) if not text):
                if (first := first_band(number, column)) < number:
                    row[column] = notation.continued_below(_text(bands[first][column]))
                elif (start := first_column(column, (ys[number] + ys[number + 1]) / 2)) < column:
                    row[column] = notation.continued_across(row[start], start)
            rows.append(row)
    used = [column for column in range(len(xs) - 1) if any(band[column] for band in bands)]
    return [[row[column] for column in used] for row in rows], [(xs[column], xs[column + 1]) for column in used]


def _has_a_layout_of_its_own(cell: list[Piece]) -> bool:
    """If so, the lines are a frame around a form or a page, and not a table. A list's short markers do not count."""
    return len(cell) > 3 and sum(len(row) > 2 or (len(row) == 2 and len(row[0].text) > 5) for row in rows_of(cell)) > 1


def _rows_in(band: list[list[Piece]], *, is_only_body: bool) -> list[list[str]]:
    """Split a band into rows if need be, since financial statements have lines between columns but not rows."""
    cells = [rows_of(cell) for cell in band]
    figures = [sum(map(_is_an_amount, lines)) for lines in cells]
    is_wrapped = any(line[0].text[0].islower() for lines in cells for line in lines[1:])
    is_list = sum(len(lines) > 2 for lines in cells) > 1 and is_only_body and not is_wrapped
    if max(figures) < 2 and not is_list:
        return [[_text(cell) for cell in band]]
    bases = _distinct([line[0].base for lines in cells for line in lines])
    return [
        [_text([piece for line in lines if base <= line[0].base < following for piece in line]) for lines in cells]
        for base, following in pairwise([*bases, float("inf")])
    ]


def _is_an_amount(line: list[Piece]) -> bool:
    """Whether a line begins with a figure that is not the number of a list's item."""
    is_an_item = is_marker(line[0].text) and not is_figure(line[-1].text)
    return is_figure(line[0].text) and not is_an_item


def _text(cell: list[Piece]) -> str:
    return joined_lines(" ".join(piece.text for piece in row) for row in rows_of(cell))


def _covers(line: Line, along: float) -> bool:
    return line[1] - _NEAR < along < line[2] + _NEAR


def _extent(lines: Sequence[Line]) -> list[float]:
    return [min(line[1] for line in lines), max(line[2] for line in lines)]


def _distinct(values: list[float]) -> list[float]:
    kept: list[float] = []
    for value in sorted(values):
        if not kept or value - kept[-1] > 1.5 * _NEAR:
            kept.append(value)
    return kept


def _x(piece: Piece) -> float:
    return (piece.left + piece.right) / 2


def _y(piece: Piece) -> float:
    return piece.base - 0.3 * piece.size
