"""A page as paragraphs, tables and pictures, in reading order."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from preheat.sources.layout import cues, tables
from preheat.sources.layout.block import Block
from preheat.sources.layout.columns import regions
from preheat.sources.layout.hyphens import ends_in_hyphen, joint
from preheat.sources.layout.inserts import Picture, with_inserts
from preheat.sources.layout.pieces import Piece, Row
from preheat.sources.layout.ruled import Rules, panels_of, ruled_tables
from preheat.sources.layout.words import RIGHT_TO_LEFT
from preheat.sources.layout.wrapped import with_wrapped_pieces


def blocks_of(pieces: Sequence[Piece], rules: Rules, pictures: Sequence[Picture] = ()) -> list[Block]:
    ruled, rest = ruled_tables(pieces, rules)
    panels, rest = panels_of(rest, rules)
    ruled += [Block.of_panel(blocks_of(panel, Rules())) for panel in panels]
    columns = [list(_region(rows)) for rows in regions(rest)]
    flowing = [block for column in columns for block in column]
    in_the_flow, column_tops = set(map(id, flowing)), {id(column[0]) for column in columns}
    blocks: list[Block] = []
    last = -1  # Where the last block is that was not inserted.
    for block in with_inserts(flowing, ruled, pictures):
        is_resumed = id(block) in column_tops or (last < len(blocks) - 1 and block.text[0].islower())
        if last >= 0 and is_resumed and goes_on(before := blocks[last], block):
            text = before.text + joint(before.text, block.text) + block.text
            blocks[last] = Block(text, block.size, True, block.is_full, [*before.words, *block.words])
        else:
            last = len(blocks) if id(block) in in_the_flow else last
            blocks.append(block)
    return blocks


def goes_on(block: Block, following: Block) -> bool:
    """Whether a sentence runs from the end of one column or page into the next."""
    if not (block.is_unfinished and following.is_prose and abs(block.size - following.size) < 0.15 * block.size):
        return False
    return not cues.starts_item(following.text) and (following.text[0].islower() or block.is_full)


def _region(rows: list[Row]) -> Iterator[Block]:
    rows = with_wrapped_pieces(rows)
    loose: list[Row] = []
    at = 0
    margin = max(row[-1].right for row in rows)
    while at < len(rows):
        if length := tables.table_length(rows, at):
            yield from _paragraphs(_lines(loose), margin)
            yield tables.table_of(rows[at : at + length])
            loose = []
        else:
            loose.append(rows[at])
        at += length or 1
    yield from _paragraphs(_lines(loose), margin)


def _lines(rows: list[Row]) -> list[Row]:
    """The lines of rows that are no table. Wrapped text and all that stands beside it keep their drawing order."""
    groups: list[list[Row]] = []
    bottom = float("-inf")
    for row in rows:
        if row[0].base > bottom:
            groups.append([])
        groups[-1].append(row)
        bottom = max([bottom, *(piece.last_base for piece in row if piece.lines)])
    lines: list[Row] = []
    for group in groups:
        pieces = sorted((piece for row in group for piece in row), key=lambda piece: piece.order)
        is_a_tables_row = (
            len(group) == 1 and len(pieces) > 2 and sum(cues.is_figure(piece.text) for piece in pieces) > 1
        )
        is_wrapped = any(piece.lines for piece in pieces) and not is_a_tables_row
        lines += [[line] for piece in pieces for line in piece.lines or [piece]] if is_wrapped else group
    return lines


def _paragraphs(lines: list[Row], margin: float) -> Iterator[Block]:
    steps = [(below[0].base - above[0].base) / above[0].size for above, below in pairwise(lines)]
    usual = sorted(step for step in steps if step > 0)
    # The gap that ends a paragraph scales with the line spacing, since the text may be double-spaced.
    widest = 1.3 * min(max(usual[len(usual) // 4], 1.1), 2.4) if usual else 0
    start = 0
    for end, step in enumerate([*steps, 0] if lines else [], 1):
        if not 0 < step <= widest or not 0.87 < lines[end][0].size / lines[end - 1][0].size < 1.15:
            yield _paragraph(lines[start:end], margin)
            start = end


def _paragraph(lines: list[Row], margin: float) -> Block:
    texts = [_text(line) for line in lines]
    right = max(line[-1].right for line in lines)
    parts = texts[:1]
    for (above, line), (before, text) in zip(pairwise(lines), pairwise(texts), strict=True):
        is_long = right - above[0].left > 10 * above[0].size and _is_unbroken(above) and _is_unbroken(line)
        # The next word would not have fitted.
        first = line[0].words[0]
        is_full = above[-1].right + min(first.right - first.left, 8 * first.size) + 2 * first.size > right
        is_sentence = text[0].islower() or (right > margin - 3 * first.size and right - above[0].left > 20 * first.size)
        is_wrapped = (is_long and is_full and is_sentence) or (ends_in_hyphen(before) and text[0].islower())
        runs_on = is_wrapped and not cues.starts_item(text) and any(map(str.isalnum, text))
        parts += [joint(before, text) if runs_on else "\n", text]
    last = lines[-1][-1]
    is_full = len(texts[-1]) > 30 and last.right > margin - 5 * last.size
    words = [word for line in lines for piece in line for word in piece.words]
    return Block("".join(parts), last.size, True, is_full, words)


def _is_unbroken(line: Row) -> bool:
    return all(following.left - piece.right < 2 * piece.size for piece, following in pairwise(line))


def _text(line: Row) -> str:
    is_right_to_left = sum(bool(RIGHT_TO_LEFT.search(piece.text)) for piece in line) >= len(line) / 2
    return (" " if _is_unbroken(line) else "  ").join(piece.text for piece in line[:: -1 if is_right_to_left else 1])
