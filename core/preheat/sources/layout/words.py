"""Positioned words, and how those of one line are joined into text."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

from preheat.sources import notation
from preheat.sources.boxes import Box
from preheat.sources.notation import TextStyle

RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
UNSPACED = re.compile("[\u0e00-\u0e7f\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]")
_SPACE_EMS = 0.15


class Word(NamedTuple):
    """`left`, `right` and `base` are measured with the text upright, and `base` grows downwards.

    `box` is where the word is on the page as it is shown: left, top, right and bottom.
    """

    text: str
    left: float
    right: float
    base: float
    size: float
    box: Box
    follows_space: bool = True
    is_struck: bool = False
    is_faint: bool = False
    # A space that the file holds, as opposed to one that is inferred from a gap.
    follows_typed_space: bool = True


def line_text(words: Sequence[Word]) -> str:
    """Join a line's words, which must be in order from left to right."""
    line = " ".join([word.text for word in words])
    looks = {(word.size, word.is_struck) for word in words}
    if line.isascii() and looks == {(words[0].size, False)} and all(word.follows_space for word in words[1:]):
        return line
    main = largest(words)
    gaps = [" " if _is_apart(before, word) else "" for before, word in pairwise(words)]
    texts = [_with_look(word, main) for word in words]
    if any(RIGHT_TO_LEFT.search(word.text) for word in words):
        order = _reading_order(words)
        gaps = [gaps[min(a, b)] if abs(a - b) == 1 else " " for a, b in pairwise(order)]
        texts = _with_brackets_righted([texts[number] for number in order])
    line = "".join(gap + text for gap, text in zip(["", *gaps], texts, strict=True))
    return notation.written_out(line.replace(f"{notation.END} {TextStyle.STRUCK}", " "))


def largest(words: Sequence[Word]) -> Word:
    return max(words, key=attrgetter("size"))


def _is_apart(before: Word, word: Word) -> bool:
    gap, size = word.left - before.right, max(word.size, before.size)
    if UNSPACED.match(before.text[-1]) and UNSPACED.match(word.text[0]):
        return gap > size
    is_stacked = word.size == before.size and abs(word.base - before.base) > 0.3 * size
    return gap > _SPACE_EMS * size or word.follows_space or is_stacked


def _with_look(word: Word, main: Word) -> str:
    if word.is_struck:
        return TextStyle.STRUCK.around(word.text)
    if word.size < 0.9 * main.size:
        rise = (main.base - word.base) / main.size
        if rise > 0.2 or rise < -0.08:
            return (TextStyle.RAISED if rise > 0 else TextStyle.LOWERED).around(word.text)
    return word.text


def _with_brackets_righted(texts: list[str]) -> list[str]:
    """Swap reversed brackets. PDF writers disagree on whether a mirrored bracket is stored by shape or meaning."""
    brackets = re.findall(r"[()]", "".join(texts))
    is_reversed = brackets[:1] == [")"] and brackets[-1] == "("
    return [text.translate(str.maketrans("()", ")(")) for text in texts] if is_reversed else texts


def _reading_order(words: Sequence[Word]) -> list[int]:
    """The logical order of a bidirectional line. Runs in the minority direction keep their own order."""
    kinds = [_direction(word.text) for word in words]
    weight = {kind: sum(len(word.text) for word, own in zip(words, kinds, strict=True) if own == kind) for kind in "LR"}
    is_right_to_left = weight["R"] >= weight["L"] or kinds[0] == kinds[-1] == "R"
    order = list(range(len(words)))[:: -1 if is_right_to_left else 1]
    lesser, main = ("L", "R") if is_right_to_left else ("R", "L")
    line = "".join(kinds[number] for number in order)
    for run in re.finditer(f"{lesser}(?:[^{main}]*{lesser})?", line):
        order[run.start() : run.end()] = order[run.start() : run.end()][::-1]
    return order


def _direction(text: str) -> str:
    if RIGHT_TO_LEFT.search(text):
        return "R"
    return "L" if any(unicodedata.bidirectional(sign) == "L" for sign in text) else "N"
