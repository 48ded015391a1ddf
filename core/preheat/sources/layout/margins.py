"""Takes running headers, footers and page numbers off a page."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

from preheat.sources import notation
from preheat.sources.layout.inserts import Picture
from preheat.sources.layout.pieces import Piece, Row, rows_of
from preheat.sources.layout.ruled import Rules
from preheat.sources.layout.words import Word

# A header may be on every other page.
NEIGHBOURS = 2
_MARGIN_SHARE = 0.13
_MOST_ROWS = 3
_ROMAN = {notation.roman(number): number for number in range(1, 40)}
_NUMBER = r"(\d{1,5}|[ivx]{1,6})"
_SPELLED_OUT = re.compile(
    rf"\b(?:page|seite|página|pagina|p\.)\s*{_NUMBER}\b(?:\s*(?:of|von|de|di|sur|/)\s*\d+)?", re.I
)
_BARE = re.compile(rf"[-–—\[( ]*{_NUMBER}(?:\s*(?:of|/)\s*\d+)?[-–—\]) ]*")
_AMOUNT = re.compile(r"[$€£¥] ?\d|\d ?[€%]|\d[.,]\d\d(?![.\d])")
_FEWEST_LINE_NUMBERS = 15
_AT_AN_END = re.compile(r"^(\d{1,5})\s*[|·•–—]|[|·•–—]\s*(\d{1,5})$")


@dataclass(frozen=True)
class _Margin:
    """A row near the top or bottom edge. `words` is its text without `number`, a possible page number."""

    row: Row
    is_top: bool
    words: str
    number: str
    is_spelled_out: bool = False


@dataclass(eq=False)
class Page:
    """`label` is the page's number in the file, `turned` its rotated text, and `remarks` its comments."""

    index: int
    height: float
    pieces: list[Piece]
    rules: Rules = field(default_factory=Rules)
    label: str = ""
    turned: Sequence[Sequence[Word]] = ()
    remarks: Sequence[str] = ()
    pictures: Sequence[Picture] = ()
    watermarks: Sequence[str] = ()

    @cached_property
    def margins(self) -> list[_Margin]:
        rows = rows_of(self.pieces)
        top = _set_apart([row for row in rows if row[0].base < _MARGIN_SHARE * self.height], rows)
        low = [row for row in rows[::-1] if row[0].base > (1 - _MARGIN_SHARE) * self.height]
        # A page number may stand well above the edge, under a short text block.
        low = low or [row for row in rows[-1:] if row[0].base > 0.75 * self.height and _BARE.fullmatch(row[0].text)]
        bottom = _set_apart(low, rows[::-1])
        return [_margin(row, is_top=True) for row in top] + [_margin(row, is_top=False) for row in bottom]


@dataclass(frozen=True)
class Stripped:
    pieces: list[Piece]
    remarks: list[str]
    number: str


def strip(page: Page, neighbours: Sequence[Page]) -> Stripped:
    """Turn repeated headers and footers into remarks, and drop the page number."""
    taken: set[Word] = set()
    remarks, printed = [], ""
    for margin in page.margins:
        others = [(other, near.index) for near in neighbours for other in near.margins if other.is_top == margin.is_top]
        counts = any(_counts_on(margin.number, other.number, index - page.index) for other, index in others)
        is_number = _is_the_pages_number(page, margin, counts=counts)
        whole = "  ".join(piece.text for piece in margin.row)
        repeats = any(_is_like(margin, other) for other, _ in others)
        if is_number or ((repeats or (counts and margin.words)) and not _AMOUNT.search(whole)):
            taken.update(word for piece in margin.row for word in piece.words)
            remarks.append(
                notation.remark("Header" if margin.is_top else "Footer", margin.words if is_number else whole)
            )
            printed = margin.number if is_number else printed
    body = [piece for piece in page.pieces if piece.words[0] not in taken]
    return Stripped(body, remarks, printed) if body else Stripped(page.pieces, [], "")


def without_line_numbers(pieces: list[Piece]) -> list[Piece]:
    """Drop a court paper's line numbers, which are evenly spaced beside prose. A table's rows have several cells."""
    numbers = sorted((piece for piece in pieces if piece.text.isdecimal()), key=lambda piece: piece.base)
    edge = min((piece.left for piece in pieces if not piece.text.isdecimal()), default=0)
    column = [piece for piece in numbers if piece.right < edge]
    if len(column) < _FEWEST_LINE_NUMBERS or [p.text for p in column] != [str(n + 1) for n in range(len(column))]:
        return pieces
    steps = [below.base - above.base for above, below in pairwise(column)]
    rest = [piece for piece in pieces if piece not in column]
    rows = rows_of(rest)
    runs_on = sum(len(row) == 1 and len(row[0].words) > 5 and row[0].text[-1] != "." for row in rows)
    return rest if max(steps) - min(steps) < 1 and runs_on >= len(rows) / 3 else pieces


def _is_the_pages_number(page: Page, margin: _Margin, *, counts: bool) -> bool:
    """Invoice numbers count up too, so a number beside other words must be one that this page could have."""
    if not margin.words:
        is_year = re.fullmatch(r"(19|20)\d\d", margin.number)
        return (counts and not is_year) or margin.is_spelled_out or margin.number in (page.label, str(page.index + 1))
    could_be = not margin.number.isdecimal() or margin.number == page.label or int(margin.number) <= page.index + 1
    return counts and (margin.is_spelled_out or could_be)


def _set_apart(outer: list[Row], rows: list[Row]) -> list[Row]:
    """The outermost rows that a gap separates from the rest."""
    for count in range(min(len(outer), _MOST_ROWS, len(rows) - 1), 0, -1):
        last, first = rows[count - 1][0], rows[count][0]
        inner = abs(rows[count + 1][0].base - first.base) if count + 1 < len(rows) else 0
        gap = abs(first.base - last.base)
        if gap > 1.7 * last.size and (gap > 1.25 * inner or gap > 2.6 * last.size):
            return outer[:count]
    return []


def _margin(row: Row, *, is_top: bool) -> _Margin:
    texts = [piece.text for piece in row]
    for at, text in enumerate(texts):
        spelled = _SPELLED_OUT.search(text) if len(text) < 100 else None
        if found := spelled or _BARE.fullmatch(text) or _AT_AN_END.search(text):
            texts[at] = (text[: found.start()] + text[found.end() :]).strip(" |·•–—-,")
            return _Margin(row, is_top, "  ".join(filter(None, texts)), found[found.lastindex or 1], bool(spelled))
    return _Margin(row, is_top, "  ".join(texts), "")


def _counts_on(number: str, other: str, pages: int) -> bool:
    if number.isdecimal() and other.isdecimal():
        return int(other) - int(number) == pages
    return number in _ROMAN and other in _ROMAN and _ROMAN[other] - _ROMAN[number] == pages


def _is_like(margin: _Margin, other: _Margin) -> bool:
    """Whether a margin repeats, apart from a zero-padded counter as in “ACME-000123”. “Article 2” stays a heading."""
    is_level = abs(margin.row[0].base - other.row[0].base) < margin.row[0].size
    return is_level and bool(margin.words) and len({re.sub(r"0\d{3,}", "", one.words) for one in (margin, other)}) == 1
