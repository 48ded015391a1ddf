"""Splits a page at the gutters between its columns of prose, and leaves a table's columns together."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby, pairwise

from preheat.sources.layout import cues
from preheat.sources.layout.pieces import Piece, Row, rows_of
from preheat.sources.layout.words import RIGHT_TO_LEFT, UNSPACED
from preheat.sources.layout.wrapped import is_wrapped_into

_MOST_GUTTERS = 12
_NARROWEST_COLUMN_EMS = 7


def regions(pieces: Sequence[Piece]) -> list[list[Row]]:
    """The rows of each stretch of the page that is one column wide, in reading order."""
    rows = [_with_markers_joined(row) for row in rows_of(pieces)]
    splits = [(end - start, x, start, end) for x in _gutters(rows) for start, end in _columned(rows, x)]
    if not splits:
        return [rows] if rows else []
    _, x, start, end = max(splits)
    band = [piece for row in rows[start:end] for piece in row]
    sides = [[piece for piece in band if piece.left < x], [piece for piece in band if piece.left >= x]]
    if sum(bool(RIGHT_TO_LEFT.search(piece.text)) for piece in band) > len(band) / 2:
        sides.reverse()
    above, below = ([piece for row in part for piece in row] for part in (rows[:start], rows[end:]))
    parts = _with_sentences_whole([above, *sides, below])
    return [region for part in parts for region in regions(part)] if len(parts) > 1 else [rows]


def _with_sentences_whole(parts: list[list[Piece]]) -> list[list[Piece]]:
    """A line that is drawn right after the one that it continues goes into the same part. Empty parts are dropped."""
    number_of = {piece: number for number, part in enumerate(parts) for piece in part}
    for line, below in pairwise(sorted(number_of, key=lambda piece: piece.order)):
        if number_of[line] != number_of[below] and is_wrapped_into(line, below):
            number_of[below] = number_of[line]
    return [[piece for piece, own in number_of.items() if own == number] for number in sorted({*number_of.values()})]


def _with_markers_joined(row: Row) -> Row:
    """A list item's marker belongs to its text. In a wider row, anything but a bullet may be a table's cell."""
    joined = row[:1]
    for piece in row[1:]:
        marker = joined[-1]
        gap = (piece.left - marker.right) / piece.size
        is_item = gap < 8 if len(row) == 2 else gap < 3 and (marker.text in cues.BULLETS or marker.text[-1] in ".)")
        if is_item and cues.is_marker(marker.text) and not cues.is_figure(piece.text):
            joined[-1] = Piece.of(marker.words + piece.words, marker.order)
        else:
            joined.append(piece)
    return joined


def _gutters(rows: list[Row]) -> list[float]:
    """Candidate gutters: just left of where many pieces start, or just right of where many end."""
    pieces = [piece for row in rows for piece in row]
    if not pieces:
        return []
    first_end, last_start = min(piece.right for piece in pieces), max(piece.left for piece in pieces)
    wide = [piece for piece in pieces if piece.right - piece.left > 4 * piece.size]
    edges = Counter(round(piece.left) - 2 for piece in wide if piece.left > first_end)
    edges.update(round(piece.right) + 2 for piece in wide if piece.right < last_start)
    # Scanned lines do not start at exactly the same x, so an edge that occurs only once is a candidate too.
    return [x for x, _ in edges.most_common(_MOST_GUTTERS)]


def _columned(rows: list[Row], x: float) -> Iterator[tuple[int, int]]:
    """The runs of rows that have a column of prose on each side of `x`."""
    is_clear = [not any(piece.left < x < piece.right for piece in row) for row in rows]
    for clear, group in groupby(range(len(rows)), is_clear.__getitem__):
        for start, end in _close_runs(rows, list(group), x) if clear else ():
            start, end = _trimmed(rows, start, end, x)
            if _are_columns(rows[start:end], x):
                yield start, end


def _close_runs(rows: list[Row], numbers: list[int], x: float) -> Iterator[tuple[int, int]]:
    """A wide white band across the page ends the columns above it.

    So does a narrower one, if all above it was drawn first or if it borders on a table.
    """
    whites = {at: _white_between(rows[at - 1], rows[at]) for at in numbers[1:]}
    narrowest = max(2.3, 1.7 * min((white for white in whites.values() if white >= 1), default=0))
    edges = [numbers[0], *(at for at, white in whites.items() if white > min(narrowest, 3.5)), numbers[-1] + 1]
    bands = [rows[start:end] for start, end in pairwise(edges)]
    orders = [[piece.order for row in band for piece in row] for band in bands]
    last_above, first_below = accumulate(map(max, orders), max), list(accumulate(map(min, orders[::-1]), min))[-2::-1]
    breaks = [
        at
        for at, near, above, below in zip(edges[1:], pairwise(bands), last_above, first_below, strict=False)
        if whites[at] > 3.5 or above < below or any(_is_a_table_across(band, x) for band in near)
    ]
    return pairwise([edges[0], *breaks, edges[-1]])


def _is_a_table_across(rows: list[Row], x: float) -> bool:
    with_figures = [
        row
        for row in rows
        if len(row) > 2 and row[0].left < x and row[-1].left >= x and row[-1].text[-1] in "0123456789)%"
    ]
    left = [row[0] for row in rows if row[0].left < x]
    return len(with_figures) >= max(3, len(rows) / 2) and not _flows(left)


def _white_between(above: Row, below: Row) -> float:
    return (below[0].base - above[0].base) / above[0].size


def _trimmed(rows: list[Row], start: int, end: int, x: float) -> tuple[int, int]:
    """Drop the first row if it is the short last line of a paragraph above the columns."""
    if not (0 < start < end - 1 and rows[start][-1].right < x):
        return start, end
    above, below = _white_between(rows[start - 1], rows[start]), _white_between(rows[start], rows[start + 1])
    return (start + 1, end) if above < below - 0.2 else (start, end)


def _are_columns(rows: list[Row], x: float) -> bool:
    left = [side for row in rows if (side := [piece for piece in row if piece.left < x])]
    right = [side for row in rows if (side := [piece for piece in row if piece.left >= x])]
    if len(left) < 2 or not right or right[0][0].base > left[-1][0].base or left[0][0].base > right[-1][0].base:
        return False
    inner_left, inner_right = [side[-1] for side in left], [side[0] for side in right]
    flowing = [_flows(inner_left), _flows(inner_right)]
    if all(flows or _is_a_list(side) for flows, side in zip(flowing, (left, right), strict=True)):
        return not (_is_drawn_cell_by_cell(rows, x) or (not flowing[0] and _are_side_headings(inner_left)))
    # The column beside prose may be a figure, a table or a list. Labels and their values, though, share lines.
    is_drawn_apart = _crossings(rows, x) <= 2
    are_labels = sum(piece.text.endswith(":") for piece in inner_left) > len(left) / 2
    is_wide = len(right) > 1 and all(_width(side) > _NARROWEST_COLUMN_EMS for side in (left, right))
    is_long = max(len(left), len(right)) > 8 or _shared(rows, x) < min(len(left), len(right)) / 2
    has_prose = any(flowing) or all(map(_has_long_lines, (inner_left, inner_right)))
    return has_prose and is_drawn_apart and is_wide and is_long and not are_labels


def _are_side_headings(lines: list[Piece]) -> bool:
    """Each stands beside the start of its paragraph, and so far from the next."""
    return 2 * sum(below.base - line.base > 2.4 * line.size for line, below in pairwise(lines)) >= len(lines) - 1


def _has_long_lines(lines: list[Piece]) -> bool:
    """As in a list of references, few of whose lines begin with a small letter."""
    return sum(line.right - line.left > 18 * line.size for line in lines) > max(3, len(lines) / 2)


def _is_a_list(side: list[Row]) -> bool:
    items = sum(cues.starts_item(row[0].text) and not cues.is_figure(row[0].text) for row in side)
    return items >= max(2, len(side) / 3) and all(len(row) == 1 for row in side)


def _width(side: list[Row]) -> float:
    return (max(row[-1].right for row in side) - min(row[0].left for row in side)) / side[0][0].size


def _shared(rows: list[Row], x: float) -> int:
    """How many rows have text on both sides of the gutter."""
    return sum(row[0].left < x <= row[-1].left for row in rows)


def _crossings(rows: list[Row], x: float) -> int:
    """How often the drawing order crosses the gutter."""
    drawn = sorted((piece for row in rows for piece in row), key=lambda piece: piece.order)
    return sum((one.left < x) != (other.left < x) for one, other in pairwise(drawn))


def _is_drawn_cell_by_cell(rows: list[Row], x: float) -> bool:
    """A table of prose crosses the gutter once a cell, whereas columns cross it once in all or on every line."""
    left = [row[0].order for row in rows if row[0].left < x]
    return left == sorted(left) and 4 < _crossings(rows, x) < min(len(rows), 2 * _shared(rows, x) - 1)


def _flows(lines: list[Piece]) -> bool:
    """Whether many of the lines run on into the next."""
    if len(lines) < 2:
        return False
    width = sorted(line.right - line.left for line in lines)[len(lines) * 9 // 10]
    running = sum(_runs_on(line, following, width) for line, following in pairwise(lines))
    return width > _NARROWEST_COLUMN_EMS * lines[0].size and running >= 0.3 * (len(lines) - 1)


def _runs_on(line: Piece, following: Piece, width: float) -> bool:
    is_full = line.right - line.left > 0.7 * width and following.base - line.base < 2.4 * line.size
    start = following.text[0]
    has_words = len(line.words) > 2 or UNSPACED.match(start)
    return bool(is_full and has_words and line.text[-1] not in ".:;!?" and start.isalpha() and not start.isupper())
