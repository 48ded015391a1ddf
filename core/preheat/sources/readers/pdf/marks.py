"""Finds the lines on a PDF page that strike words out or form check boxes."""

from collections import defaultdict

from preheat.sources import notation
from preheat.sources.boxes import Box, area, holds_middle, overlap
from preheat.sources.layout.ruled import Line
from preheat.sources.layout.words import Word
from preheat.sources.readers.pdf.drawing import Drawing

_MOST_BOXES = 300
_LARGEST_TICK = 30


def check_boxes(drawing: Drawing, words: list[Word]) -> list[Word]:
    """Find small squares beside a word, with no text in them. A square is ticked if anything is drawn in it."""
    found = []
    for box in dict.fromkeys(drawing.squares) if len(drawing.squares) <= _MOST_BOXES else ():
        left, top, right, bottom = box
        level = [word for word in words if top < word.base - 0.3 * word.size < bottom]
        is_labelled = any(0 < max(word.left - right, left - word.right) < 2 * word.size for word in level)
        if is_labelled and not any(holds_middle(box, word.box) or holds_middle(word.box, box) for word in level):
            is_ticked = any(holds_middle(box, mark) for mark in drawing.small_marks)
            sign = notation.TICKED if is_ticked else notation.UNTICKED
            # The box extends to the next word, so that the two stay in one cell.
            right = min(
                (word.left - word.size / 4 for word in level if 0 < word.left - right < 2 * word.size), default=right
            )
            found.append(Word(sign, left, right, level[0].base, level[0].size, box))
    return found


def without_boxes_under(words: list[Word], values: list[Word]) -> list[Word]:
    """A form prints an empty box where it has a field for one. The field says whether it is ticked."""
    fields = [value.box for value in values if value.text in (notation.TICKED, notation.UNTICKED)]
    return [
        word
        for word in words
        if word.text != notation.UNTICKED or not any(area(overlap(word.box, box)) for box in fields)
    ]


def with_ticks(words: list[Word], strokes: list[Box]) -> list[Word]:
    """Tick the empty check boxes that a small stroke crosses."""
    ticks = [box for box in strokes if max(box[2] - box[0], box[3] - box[1]) < _LARGEST_TICK]

    def is_ticked(word: Word) -> bool:
        own = (*word.box[:2], word.box[0] + word.size, word.box[3])
        return word.text.startswith(notation.UNTICKED) and any(
            area(overlap(own, box)) > 0.3 * area(own) for box in ticks
        )

    return [
        word._replace(text=notation.TICKED + word.text[1:]) if ticks and is_ticked(word) else word for word in words
    ]


def with_struck(words: list[Word], lines: list[Line], boxes: list[Box]) -> list[Word]:
    """Mark the words with a line through their middle, unless it runs past the words, as a table's or chart's does."""
    at_height: defaultdict[int, list[Line]] = defaultdict(list)
    for line in lines:
        at_height[round(line[0])].append(line)
    if not at_height and not boxes:
        return words
    ends = {(round(word.base), round(edge / 4)) for word in words for edge in (word.left, word.right)}

    def stops_at_a_word(x: float, base: float) -> bool:
        return any((round(base), round(x / 4) + step) in ends for step in (-1, 0, 1))

    def is_struck(word: Word) -> bool:
        heights = range(round(word.base - 0.45 * word.size), round(word.base - 0.15 * word.size) + 1)
        return any(holds_middle(box, word.box) for box in boxes) or any(
            start < (word.left + word.right) / 2 < end and all(stops_at_a_word(x, word.base) for x in (start, end))
            for height in heights
            for _, start, end in at_height.get(height, ())
        )

    return [word._replace(is_struck=True) if is_struck(word) else word for word in words]
