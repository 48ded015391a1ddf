"""Places ruled tables and pictures among a page's paragraphs, so that none of them interrupts a sentence."""

from collections.abc import Sequence
from dataclasses import dataclass

from preheat.sources import notation
from preheat.sources.boxes import Box, around, gaps_between
from preheat.sources.layout import cues
from preheat.sources.layout.block import Block
from preheat.sources.layout.pieces import Piece, Row, rows_of
from preheat.sources.layout.words import Word

FURTHEST_CAPTION_POINTS = 45
_MOST_ROWS_OF_A_CHART = 60
_SHORTEST_LINE_POINTS, _LOWEST_LINE_POINTS = 250, 20
_SHORTEST_SIDE_POINTS = 54
_SMALLEST_SQUARE_POINTS = 110


@dataclass(frozen=True)
class Picture:
    """`lines` are the lines of text in it."""

    box: Box
    lines: Sequence[str] = ()


def with_inserts(blocks: list[Block], tables: Sequence[Block], pictures: Sequence[Picture]) -> list[Block]:
    """Put each table and each picture next to the block that is nearest to it. A picture takes its caption."""
    if not tables and not pictures:
        return blocks
    placed = [(block, block.extent) for block in blocks]
    markers = [_marker(picture, placed) for picture in pictures]
    inserts = [(block, block.extent) for block in (*tables, *markers)]
    for block, box in sorted(inserts, key=lambda insert: (round(insert[1][1] / 10), insert[1][0])):
        placed.insert(_place(box, placed), (block, box))
    return [block for block, _ in placed]


def is_ornament(width: float, height: float) -> bool:
    """Whether a picture of this size in points is a logo, an icon or a border."""
    short, long = sorted((width, height))
    is_a_strip = short < _SHORTEST_SIDE_POINTS or long > 8 * short
    may_be_a_line_of_text = width > _SHORTEST_LINE_POINTS and _LOWEST_LINE_POINTS < height < width / 5
    return not may_be_a_line_of_text and (is_a_strip or width * height < _SMALLEST_SQUARE_POINTS**2)


def lines_in(pieces: Sequence[Piece]) -> list[str]:
    """The text of a picture, row by row. A figure on top of a bar is given with the label under that bar."""
    rows = rows_of(pieces)
    figures = [piece for row in rows if all(cues.is_figure(piece.text) for piece in row) for piece in row]
    bars = max((_bars(row, figures) for row in rows[:_MOST_ROWS_OF_A_CHART]), key=len, default={})
    taken = {figure for own in bars.values() for figure in own}
    lines = []
    for row in rows:
        texts = [
            f"{piece.text}: {', '.join(figure.text for figure in bars[piece])}" if bars.get(piece) else piece.text
            for piece in row
            if piece not in taken
        ]
        lines += texts if row[0] in bars else [" ".join(texts)]
    return list(filter(None, lines))


def _bars(labels: Row, figures: list[Piece]) -> dict[Piece, list[Piece]]:
    """The figures above each label, if there are few and they stand at different heights, unlike a table's."""
    above = {label: [own for own in figures if own.overlaps(label) and own.base < label.base] for label in labels}
    tops = [round(own[0].base / own[0].size) for own in above.values() if own]
    found = [figure for own in above.values() for figure in own]
    is_chart = len(set(tops)) > 1 and 2 * len(tops) > len(labels) and max(map(len, above.values())) <= 3
    return above if is_chart and len(found) == len(set(found)) else {}


def is_caption_of(text: str, extent: Box, picture: Box) -> bool:
    across, down = gaps_between(extent, picture)
    return (not across or not down) and across + down < FURTHEST_CAPTION_POINTS and cues.is_caption(text)


def _marker(picture: Picture, placed: list[tuple[Block, Box]]) -> Block:
    """The marker is one word that covers the picture, so that a passage in it highlights the picture."""
    captions = [item for item in placed if item[0].is_prose and is_caption_of(item[0].text, item[1], picture.box)]
    box, caption = picture.box, ""
    if captions:
        placed.remove(nearest := min(captions, key=lambda item: sum(gaps_between(item[1], picture.box))))
        box, caption = around([box, nearest[1]]), nearest[0].text
    text = notation.picture(caption, picture.lines)
    return Block(text, words=[Word(text, box[0], box[2], box[3], box[3] - box[1], box)])


def _place(box: Box, placed: list[tuple[Block, Box]]) -> int:
    def distance(at: int) -> float:
        across, down = gaps_between(placed[at][1], box)
        return 3 * across + down

    if not placed:
        return 0
    at = min(range(len(placed)), key=distance)
    _, top, right, bottom = placed[at][1]
    if top >= box[3] or (bottom > box[1] and top > box[1] - 10 and right > box[2]):
        return at
    at += 1
    while at < len(placed) and not placed[at][0].is_prose and placed[at][1][1] < box[1] + 10:
        at += 1
    return at
