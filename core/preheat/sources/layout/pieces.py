"""Groups words into pieces of lines, and pieces into rows. Words that the page draws apart are never interleaved."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from statistics import median

from preheat.sources.layout.cues import BULLETS
from preheat.sources.layout.hyphens import joined_lines
from preheat.sources.layout.words import RIGHT_TO_LEFT, Word, largest, line_text

_GAP_EMS = 0.75
_WIDEST_STRETCHED_EMS = 2.5
_LONGEST_SCRIPT = 3
_FEWEST_ROWS = 3
_BLANK_TO_FILL_IN = re.compile(r"__|\.\.|…")


@dataclass(eq=False)
class Piece:
    """Words of one line with no wide gap between them, or the `lines` of a wrapped cell. `order` is as drawn."""

    words: list[Word] = field(repr=False)
    left: float
    right: float
    base: float
    size: float
    order: int
    lines: Sequence["Piece"] = ()

    @classmethod
    def of(cls, words: list[Word], order: int) -> "Piece":
        main = largest([word for word in words if word.text not in BULLETS] or words)
        return cls(words, words[0].left, max(word.right for word in words), main.base, main.size, order)

    @classmethod
    def of_lines(cls, lines: Sequence["Piece"]) -> "Piece":
        first, words = lines[0], [word for line in lines for word in line.words]
        left, right = min(line.left for line in lines), max(line.right for line in lines)
        return cls(words, left, right, first.base, first.size, first.order, lines)

    @cached_property
    def text(self) -> str:
        return joined_lines(line.text for line in self.lines) if self.lines else line_text(self.words)

    @property
    def last_base(self) -> float:
        return self.lines[-1].base if self.lines else self.base

    def overlaps(self, other: "Piece") -> bool:
        """Whether one would stand over the other, if they were on different lines."""
        return self.left < other.right and other.left < self.right


Row = list[Piece]


def pieces_of(words: Sequence[Word], dividers: Sequence[tuple[float, float, float]] = ()) -> list[Piece]:
    """`words` are in drawing order. A divider is a vertical line: its x, top and bottom."""
    pieces: list[Piece] = []
    lines = [sorted(line, key=lambda word: word.left) for line in _drawn_lines(_with_drop_caps_raised(words))]
    for line in _with_touching_cells_apart(lines):
        middle = line[0].base - 0.3 * line[0].size
        walls = sorted(x for x, top, bottom in dividers if top < middle < bottom)
        start = 0
        for end in [*_breaks(line, walls), len(line)]:
            pieces.append(Piece.of(line[start:end], len(pieces)))
            start = end
    return pieces


def evened(words: Sequence[Word]) -> list[Word]:
    """A scanner's text layer only guesses each word's size, baseline and width. Give a line one size and baseline."""
    even = []
    for line in _drawn_lines(words):
        size, base = median(word.size for word in line), median(word.base for word in line)
        for word, following in zip(line, [*line[1:], line[-1]], strict=True):
            gap, width = following.left - word.right, word.right - word.left
            is_short = word.text[-1].isalpha() and following.text[0].islower() and 0 < gap < 1.2 * size + 0.6 * width
            even.append(
                word._replace(size=size, base=base, right=following.left - size / 3 if is_short else word.right)
            )
    return even


def rows_of(pieces: Iterable[Piece]) -> list[Row]:
    """Rows from the top down, each from left to right. Pieces that touch are merged, whatever their drawing order."""
    rows: list[Row] = []
    anchor: Piece | None = None
    for piece in sorted(pieces, key=lambda piece: piece.base):
        if anchor and _share_a_line(anchor, piece) and not _starts_next_line(piece, rows[-1]):
            rows[-1].append(piece)
            anchor = max(anchor, piece, key=lambda piece: piece.size)
        else:
            rows.append([anchor := piece])
    return [_joined(sorted(row, key=lambda piece: piece.left)) for row in rows]


def _share_a_line(one: Piece | Word, other: Piece | Word) -> bool:
    """A drop cap is far larger than its neighbours, and must not join their lines."""
    small, large = sorted((one.size, other.size))
    return abs(one.base - other.base) < min(0.55 * large, 0.9 * small)


def _starts_next_line(piece: Piece, row: Row) -> bool:
    """Larger type may stand beside two lines, which still are two. Only a superscript or a subscript is as short."""
    if _share_a_line(row[0], piece) and row[0].size <= piece.size:
        return False
    return any(
        not _share_a_line(other, piece) and max(len(other.text), len(piece.text)) > _LONGEST_SCRIPT for other in row
    )


def _with_drop_caps_raised(words: Sequence[Word]) -> list[Word]:
    """Put a paragraph's large initial on the first line, as a letter of that line's size."""
    raised = list(words)
    for at, (initial, word) in enumerate(pairwise(words)):
        if initial.size > 1.8 * word.size and len(initial.text) == 1 and initial.text.isupper():
            is_beside = -word.size < word.left - initial.right < word.size
            if is_beside and 0.7 * word.size < initial.base - word.base < initial.size:
                is_a_word = word.follows_space and initial.text in "AI"
                raised[at] = initial._replace(size=word.size, base=word.base, right=word.left)
                raised[at + 1] = word._replace(follows_space=is_a_word)
    return raised


def _with_touching_cells_apart(lines: list[list[Word]]) -> list[list[Word]]:
    """In a sheet, a right-aligned number nearly touches the next cell's text, in the same place in each row."""

    def edges(line: list[Word]) -> list[tuple[int, tuple[int, int]]]:
        pairs = list(enumerate(pairwise(line), 1))
        is_a_row = any(word.left - before.right > 1.5 * word.size for _, (before, word) in pairs)
        return [
            (at, (round(before.right), round(word.left)))
            for at, (before, word) in (pairs if is_a_row else ())
            if before.text[-1].isdigit() and word.text[0].isupper() and word.right - word.left > word.size
            if 0.1 < (word.left - before.right) / word.size < _GAP_EMS and not word.follows_typed_space
        ]

    found = [edges(line) if any(word.text[-1].isdigit() for word in line) else [] for line in lines]
    counts = Counter(edge for own in found for _, edge in own)
    for line, own in zip(lines, found, strict=True):
        for at in (at for at, edge in own if counts[edge] >= _FEWEST_ROWS):
            line[at] = line[at]._replace(left=line[at].left + _GAP_EMS * line[at].size)
    return lines


def _drawn_lines(words: Sequence[Word]) -> list[list[Word]]:
    lines: list[list[Word]] = []
    anchor: Word | None = None
    for word in words:
        if anchor and _is_drawn_on(word, lines[-1][-1], anchor):
            lines[-1].append(word)
            anchor = word if word.size > anchor.size else anchor
        else:
            lines.append([anchor := word])
    return lines


def _is_drawn_on(word: Word, before: Word, anchor: Word) -> bool:
    """Whether a word continues the line of the word that was drawn before it. `anchor` is that line's largest."""
    if word.left < before.left - word.size:
        return _share_a_line(anchor, word) and bool(RIGHT_TO_LEFT.search(word.text + before.text + anchor.text))
    if word.base == anchor.base:
        return True
    is_level = abs(word.base - anchor.base) < 0.2 * min(word.size, anchor.size)
    return is_level or (word.left - before.right < 1.5 * word.size and _share_a_line(anchor, word))


def _breaks(line: list[Word], walls: list[float]) -> list[int]:
    size = max(word.size for word in line)
    gaps = [(word.left - before.right) / size for before, word in pairwise(line)]
    widest = _GAP_EMS
    if max(gaps, default=0) > widest and sum(word.text[0].islower() for word in line) > len(line) / 2:
        # The spaces of a justified line are all wide.
        spaces = [gap for gap in gaps if gap > 0.15]
        widest = max(widest, min(2 * min(spaces), _WIDEST_STRETCHED_EMS)) if len(spaces) > 1 else widest
    cells = [bisect_left(walls, (word.left + word.right) / 2) for word in line] if walls else [0] * len(line)
    return [at for at, gap in enumerate(gaps, 1) if gap > widest or cells[at] != cells[at - 1]]


def _joined(row: Row) -> Row:
    joined = row[:1]
    for piece in row[1:]:
        last = joined[-1]
        if piece.left - last.right < 0.4 * max(last.size, piece.size) and not _is_overprinted(last, piece):
            words = sorted(last.words + piece.words, key=lambda word: word.left)
            joined[-1] = Piece.of(words, min(last.order, piece.order))
        else:
            joined.append(piece)
    return joined


def _is_overprinted(one: Piece, other: Piece) -> bool:
    """Whether the words of two pieces lie on each other. Words that fill a gap or a blank in the line do not."""
    if other.left > one.right - other.size:
        return False
    under = [word for word in one.words if word.right > other.left and not _BLANK_TO_FILL_IN.search(word.text)]
    over = [word for word in other.words if len(word.text) > 1 and not _BLANK_TO_FILL_IN.search(word.text)]
    return any(word.left < (top.left + top.right) / 2 < word.right for word in under for top in over)
