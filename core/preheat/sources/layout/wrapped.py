"""Keeps the lines of a cell or a paragraph together where something else stands beside them.

Reading such a page row by row would interleave sentences. The page's drawing order and the wording tell which lines
belong together.
"""

from collections.abc import Iterator
from itertools import pairwise

from preheat.sources.layout import cues
from preheat.sources.layout.hyphens import ends_in_hyphen
from preheat.sources.layout.pieces import Piece, Row
from preheat.sources.layout.words import UNSPACED

_WORDS_IN_A_LONG_LINE = 5
# Staggered lines beside a cell can put this many rows between two of its own.
_MOST_ROWS_BETWEEN = 3


def with_wrapped_pieces(rows: list[Row]) -> list[Row]:
    """Make one piece of each wrapped text, and one row of the pieces that stand side by side."""
    is_staggered = any(below[0].base - above[0].base < 0.85 * below[0].size for above, below in pairwise(rows))
    if not is_staggered and all(len(row) == 1 for row in rows):
        return rows
    following = _Lines(rows).following()
    continuing, merged = set(following.values()), list[Row]()
    for row in rows:
        pieces = [_whole(piece, following) for piece in row if piece not in continuing]
        if pieces and merged and _stands_beside(pieces, merged[-1]):
            merged[-1] = sorted(merged[-1] + pieces, key=lambda piece: piece.left)
        elif pieces:
            merged.append(pieces)
    return merged


def runs_on(line: Piece, below: Piece) -> bool:
    """Whether the wording shows that a sentence goes on in the line below."""
    if cues.is_closed(line.text) or cues.starts_item(below.text):
        return False
    if UNSPACED.match(line.text[-1]):
        return len(line.text) > 10 and bool(UNSPACED.match(below.text[0]))
    return below.text[0].islower() and (len(line.words) > 1 or ends_in_hyphen(line.text) or len(below.words) > 1)


def is_wrapped_into(line: Piece, below: Piece) -> bool:
    """Whether a paragraph goes on from one line in another, judging by their places and their wording."""
    is_under = below.overlaps(line) and below.base - line.base > 0.5 * line.size and _is_next_line(line, below)
    return is_under and (runs_on(line, below) or _is_full(line, below))


class _Lines:
    def __init__(self, rows: list[Row]) -> None:
        self._rows = rows
        self._row_of = {piece: number for number, row in enumerate(rows) for piece in row}
        self._drawn_after = dict(pairwise(sorted(self._row_of, key=lambda piece: piece.order)))
        self._below = dict(self._pairs())

    def following(self) -> dict[Piece, Piece]:
        """The next line of each line that has one in the same cell or paragraph."""
        following: dict[Piece, Piece] = {}
        stacks = self._stacks()
        for stack in stacks.values():
            if len(stack) > 1 and stack[0] not in following:
                following.update(pairwise(self._as_one_cell(stack, stacks)))
        in_a_sentence = set()
        for line, below in self._below.items():
            is_in_a_sentence = line in in_a_sentence or line.text[0].isupper() or cues.starts_item(line.text)
            if self._is_continued(line, below, is_in_a_sentence=is_in_a_sentence):
                following[line] = below
                in_a_sentence.update([below] if is_in_a_sentence else [])
        return following

    def _pairs(self) -> Iterator[tuple[Piece, Piece]]:
        """Each line with the one right under it, from the top down."""
        taken = set()
        for number, row in enumerate(self._rows):
            for line in row:
                for lower in self._rows[number + 1 : number + 2 + _MOST_ROWS_BETWEEN]:
                    if under := [piece for piece in lower if piece.overlaps(line)]:
                        is_only = len(under) == 1 and sum(map(under[0].overlaps, row)) == 1
                        if is_only and under[0] not in taken and _is_next_line(line, under[0]):
                            taken.add(under[0])
                            yield line, under[0]
                        break

    def _is_continued(self, line: Piece, below: Piece, *, is_in_a_sentence: bool) -> bool:
        if self._both_have_figures(line, below) or (self._has_a_label(line) and self._has_a_label(below)):
            return False
        if not runs_on(line, below):
            return _is_full(line, below) and not self._starts_a_row(line, below)
        is_prose = is_in_a_sentence and len(line.words) >= _WORDS_IN_A_LONG_LINE
        return is_prose or self._drawn_after.get(line) is below or not self._starts_a_row(line, below)

    def _both_have_figures(self, line: Piece, below: Piece) -> bool:
        upper, lower = (
            [piece for piece in self._rows[self._row_of[own]] if piece.left > own.right and cues.is_figure(piece.text)]
            for own in (line, below)
        )
        return any(one.overlaps(other) for one in upper for other in lower)

    def _has_a_label(self, line: Piece) -> bool:
        row = self._rows[self._row_of[line]]
        return any(piece is line and label.text.endswith(":") for label, piece in pairwise(row))

    def _starts_a_row(self, line: Piece, below: Piece) -> bool:
        """Whether another column begins a new entry beside the lower line."""
        for piece in self._rows[self._row_of[below]]:
            above = [other for other in self._rows[self._row_of[line]] if other.overlaps(piece)]
            if piece is below or (above and (runs_on(above[0], piece) or _is_full(above[0], piece))):
                continue
            # Figures beside the last line of a wrapped label begin nothing, but those under a heading do.
            if above or not runs_on(line, below):
                return True
        return False

    def _stacks(self) -> dict[Piece, list[Piece]]:
        """For each line, the lines above and below it that were drawn in one go or have a staggered row between."""
        stacks = {piece: [piece] for piece in self._row_of}
        for line, below in self._below.items():
            is_close = below.base - line.base < 1.6 * line.size
            is_in_one_go = self._drawn_after.get(line) is below or self._row_of[below] > self._row_of[line] + 1
            if is_close and is_in_one_go and not line.text.endswith(":"):
                stacks[line].append(below)
                stacks[below] = stacks[line]
        return stacks

    def _as_one_cell(self, stack: list[Piece], stacks: dict[Piece, list[Piece]]) -> list[Piece]:
        """The lines of a stack that are one cell, since only one row of other cells stands beside them."""
        top, bottom, size = stack[0].base, stack[-1].base, stack[0].size
        near = self._rows[max(0, self._row_of[stack[0]] - 1) : self._row_of[stack[-1]] + 2]
        beside = [piece for row in near for piece in row if top - 0.7 * size < piece.base < bottom + 0.7 * size]
        firsts = dict.fromkeys(stacks[piece][0] for piece in beside)
        others = [stacks[first] for first in firsts if first is not stack[0]]
        cells = sorted(map(Piece.of_lines, others), key=lambda cell: cell.left)
        if not cells or any(one.overlaps(other) for one, other in pairwise(cells)):
            return []
        own_rows = {self._row_of[line] for line in stack}
        if not any(len(lines) == 1 or self._row_of[lines[0]] not in own_rows for lines in others):
            return []  # These may be the columns of a table that was drawn column by column.
        first, last = min(cell.base for cell in cells), max(cell.last_base for cell in cells)
        is_centred = abs(first + last - top - bottom) < 0.7 * size
        return stack if is_centred else [line for line in stack if line.base > first - 0.7 * size]


def _is_next_line(line: Piece, below: Piece) -> bool:
    step, size = below.base - line.base, line.size
    if not 0.75 < below.size / size < 1.15 or (cues.is_figure(line.text) and cues.is_figure(below.text)):
        return False
    if runs_on(line, below):
        return step < 2.4 * size
    at_left, at_right = line.left - below.left, line.right - below.right
    offsets = (at_left, at_right, (at_left + at_right) / 2)
    return step < 1.7 * size and min(map(abs, offsets)) < 3 * size


def _is_full(line: Piece, below: Piece) -> bool:
    """Whether a line looks like one of a paragraph that goes on, though the next begins with a capital or a digit."""
    is_long = len(line.words) >= _WORDS_IN_A_LONG_LINE and line.right - line.left > 0.8 * (below.right - below.left)
    return is_long and not cues.is_closed(line.text) and not cues.starts_item(below.text)


def _whole(first: Piece, following: dict[Piece, Piece]) -> Piece:
    lines = [first]
    while below := following.get(lines[-1]):
        lines.append(below)
    return Piece.of_lines(lines) if len(lines) > 1 else first


def _stands_beside(pieces: Row, row: Row) -> bool:
    is_within = any(other.lines and pieces[0].base < other.last_base + 0.7 * other.size for other in row)
    return is_within and not any(piece.overlaps(other) for piece in pieces for other in row)
