"""Finds text that a page draws several times, each time clipped to one strip, as a file for print often does."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from preheat.sources.boxes import Box, area, overlap

_NEAR = 1.0
_MOST_IN_A_LINE = 500


class Placed(NamedTuple):
    """A text object's bounds, the part of them that its clip shows, and its baseline."""

    box: Box
    shown: Box
    base: float


def copies_of(texts: Sequence[Placed]) -> dict[int, int]:
    """For each clipped copy, the text that stands for it. A copy may lack the glyphs that its strip does not touch."""
    lines: defaultdict[float, list[int]] = defaultdict(list)
    copies = {}
    for at, text in sorted(enumerate(texts), key=lambda item: _fullness(item[1]), reverse=True):
        line = lines[round(text.base, 1)]
        is_cut = _is_cut(text) and len(line) < _MOST_IN_A_LINE
        whole = next((other for other in line if _is_copy(text, texts[other])), None) if is_cut else None
        if whole is None:
            line.append(at)
        else:
            copies[at] = whole
    return copies


def _is_cut(text: Placed) -> bool:
    return area(text.shown) < 0.9 * area(text.box)


def _fullness(text: Placed) -> tuple[int, bool, float]:
    """Of several strips, the one nearest to the baseline has the most glyphs, such as decimal points."""
    above_base = text.base - _NEAR / 2
    return round(area(text.box)), not _is_cut(text), -max(text.shown[1] - above_base, above_base - text.shown[3])


def _is_copy(text: Placed, whole: Placed) -> bool:
    """A cell's text may lie within the clipped overflow of its neighbour, which does not show there."""
    is_within = max(abs(own - cut) for own, cut in zip(text.box, overlap(text.box, whole.box), strict=True)) < _NEAR
    return is_within and area(overlap(text.box, whole.shown)) > 0
