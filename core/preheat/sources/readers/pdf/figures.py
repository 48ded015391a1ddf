"""Tells a PDF page's figures from its logos, ornaments and backgrounds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from preheat.sources.boxes import Box, area, around, gaps_between, holds_middle
from preheat.sources.layout import cues
from preheat.sources.layout.inserts import FURTHEST_CAPTION_POINTS, is_caption_of, is_ornament
from preheat.sources.layout.pieces import Piece
from preheat.sources.readers.pdf.drawing import Drawing, Raster

_TOP_BAND, _BOTTOM_BAND = 0.2, 0.12
_MOST_PARTS = 2000
_SHAPES_APART_POINTS = 14
_LABELS_APART_POINTS = 22
_SMALLEST_CAPTIONED_POINTS = 30
_FEWEST_SHAPES = 4
_WORDS_IN_A_LINE_OF_PROSE = 8


@dataclass(frozen=True)
class Figure:
    """`labels` are the typed words in it. A figure that is not a raster is drawn with lines and shapes."""

    box: Box
    labels: Sequence[Piece]
    is_raster: bool
    has_caption: bool


def figures_of(
    drawing: Drawing, pieces: Sequence[Piece], size: tuple[float, float], recurs: Callable[[Raster], bool]
) -> list[Figure]:
    if not drawing.pictures and len(drawing.shapes) < _FEWEST_SHAPES:
        return []
    boxes = {piece: around([word.box for word in piece.words]) for piece in pieces}
    captions = [piece for piece in pieces if cues.is_caption(piece.text)]
    page, figures = (0.0, 0.0, *size), []
    parts = [picture for picture in drawing.pictures if not _is_background(picture.box, page, boxes)]
    for box in _merged([picture.box for picture in parts], 1):
        sides = _sides(box)
        has_caption = any(is_caption_of(piece.text, boxes[piece], box) for piece in captions)
        is_in_margin = box[3] < _TOP_BAND * size[1] or box[1] > (1 - _BOTTOM_BAND) * size[1]
        own = (picture for picture in parts if holds_middle(box, picture.box))
        is_captioned = has_caption and min(sides) > _SMALLEST_CAPTIONED_POINTS
        labels = [piece for piece in boxes if holds_middle(box, boxes[piece]) and piece not in captions]
        is_a_band = bool(labels) and _is_a_band(box)
        if is_captioned or not (is_in_margin or is_a_band or is_ornament(*sides) or all(map(recurs, own))):
            figures.append(Figure(box, labels, True, has_caption))
    for caption in captions:
        if not any(is_caption_of(caption.text, boxes[caption], figure.box) for figure in figures):
            free = {piece: box for piece, box in boxes.items() if not any(piece in own.labels for own in figures)}
            figures += _drawn_beside(boxes[caption], drawing, free, page)
    return figures


def _sides(box: Box) -> tuple[float, float]:
    return box[2] - box[0], box[3] - box[1]


def _is_a_band(box: Box) -> bool:
    """Typed words on something so flat are a heading or a table's rows."""
    return box[2] - box[0] > 5 * (box[3] - box[1])


def _is_background(box: Box, page: Box, pieces: dict[Piece, Box]) -> bool:
    inside = [piece for piece in pieces if holds_middle(box, pieces[piece])]
    is_written_on = sum(area(pieces[piece]) for piece in inside) > 0.1 * area(box)
    return is_written_on or (bool(inside) and area(box) > 0.7 * area(page)) or _has_prose(inside)


def _has_prose(pieces: Sequence[Piece]) -> bool:
    return sum(len(piece.words) >= _WORDS_IN_A_LINE_OF_PROSE for piece in pieces) > 2


def _drawn_beside(caption: Box, drawing: Drawing, pieces: dict[Piece, Box], page: Box) -> list[Figure]:
    """The chart or the diagram that a caption belongs to. Without a caption, it could not be told from a table."""
    shapes = [box for box in drawing.shapes if area(box) < 0.7 * area(page) and not holds_middle(box, caption)]
    near = [
        (gap[1], box)
        for box in _merged(shapes, _SHAPES_APART_POINTS)
        if not (gap := gaps_between(box, caption))[0] and gap[1] < FURTHEST_CAPTION_POINTS
        if not (is_ornament(*_sides(box)) or _is_a_band(box) or holds_middle(box, caption))
        if sum(holds_middle(box, shape) for shape in shapes) >= _FEWEST_SHAPES
    ]
    if not near:
        return []
    _, box = min(near)
    labels = [
        piece
        for piece, own in pieces.items()
        if not cues.is_caption(piece.text) and gaps_between(own, caption)[1] > 0.4 * piece.size
        if (own[1] < caption[1]) == (box[1] < caption[1])
        and (holds_middle(box, own) or _is_at_an_axis(piece, own, box))
    ]
    return [] if _has_prose(labels) else [Figure(around([box, *map(pieces.__getitem__, labels)]), labels, False, True)]


def _is_at_an_axis(piece: Piece, own: Box, chart: Box) -> bool:
    across, down = gaps_between(own, chart)
    is_near = across < _LABELS_APART_POINTS / 2 and down < _LABELS_APART_POINTS / (1 if own[1] > chart[1] else 4)
    return is_near and len(piece.words) < 3 and not cues.is_closed(piece.text)


def _merged(boxes: Sequence[Box], reach: float) -> list[Box]:
    """The bounds of the groups of boxes that lie near each other. One picture may be stored as many strips."""
    groups: list[Box] = []
    for box in boxes:
        while near := [group for group in groups if max(gaps_between(group, box)) <= reach]:
            groups, box = [group for group in groups if group not in near], around([box, *near])
        groups.append(box)
        if len(groups) > _MOST_PARTS:
            return []
    return groups
