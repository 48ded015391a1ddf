"""Rectangles, as their left, top, right and bottom edges."""

from collections.abc import Sequence

Box = tuple[float, float, float, float]


def area(box: Box) -> float:
    return max(0, box[2] - box[0]) * max(0, box[3] - box[1])


def overlap(one: Box, other: Box) -> Box:
    return (max(one[0], other[0]), max(one[1], other[1]), min(one[2], other[2]), min(one[3], other[3]))


def around(boxes: Sequence[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return min(lefts), min(tops), max(rights), max(bottoms)


def gaps_between(one: Box, other: Box) -> tuple[float, float]:
    """The distances across and down. Each is 0 where the boxes overlap in that direction."""
    left, top, right, bottom = overlap(one, other)
    return max(0, left - right), max(0, top - bottom)


def holds_middle(box: Box, inner: Box) -> bool:
    return box[0] <= (inner[0] + inner[2]) / 2 <= box[2] and box[1] <= (inner[1] + inner[3]) / 2 <= box[3]
