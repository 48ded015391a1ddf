"""Finds the glyphs of a PDF page that cannot be seen, since they are covered or have the colour of their background.

Positions and colours tell which glyphs are in doubt. Rendering the page with and without them decides.
"""

import ctypes
import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pypdfium2 import raw

from preheat.sources.boxes import Box, area
from preheat.sources.readers.pdf.drawing import NO_COLOUR, Drawing, Fill, Text, set_active
from preheat.sources.readers.pdf.geometry import shown_matrix

_ALIKE = 40
_LEAST_VISIBLE_DIFFERENCE = 12
_DARK = 90
_PIXELS_PER_POINT = 2
_MOST_PIXELS = 16_000_000
_SEGMENTS_IN_AN_OUTLINED_GLYPH = 5


class Visibility(IntEnum):
    """`RECOGNISED` is a scanner's own OCR, which is invisible, but stands for the print that is seen."""

    SHOWN = 0
    HIDDEN = 1
    BLACKED_OUT = 2
    RECOGNISED = 3


@dataclass(frozen=True)
class Glyphs:
    """Each glyph's index in the text page, its loose box, and the index in `texts` of the object that draws it."""

    text_page: Any
    indices: NDArray[np.intp]
    boxes: NDArray[np.float64]
    owners: NDArray[np.intp]
    texts: Sequence[Text]


class _Spot(NamedTuple):
    """What is seen in the place of a glyph that does not show."""

    is_black: bool
    has_print: bool


def visibilities(page: Any, glyphs: Glyphs, drawing: Drawing, annotations: Sequence[Box]) -> NDArray[np.int8]:
    colours = np.array([text.colour for text in glyphs.texts])[glyphs.owners]
    orders = np.array([text.order for text in glyphs.texts])[glyphs.owners]
    xs, ys = glyphs.boxes[:, ::2].mean(axis=1), glyphs.boxes[:, 1::2].mean(axis=1)
    is_invisible, page_area = colours[:, 3] == 0, math.prod(page.get_size())
    blends_in = (colours[:, :3].min(axis=1) > 255 - _ALIKE) | (colours[:, 3] < _ALIKE)
    is_covered, is_under_a_scan, is_on_a_picture = np.zeros((3, len(xs)), bool)
    for order, (box, colour, is_plain) in enumerate(
        [*drawing.fills, *(Fill(box, (0, 0, 0, 0)) for box in annotations)]
    ):
        if not (within := (box[0] <= xs) & (xs <= box[2]) & (box[1] <= ys) & (ys <= box[3])).any():
            continue
        is_picture, under, over = colour == NO_COLOUR, within & (orders <= order), within & (orders > order)
        (is_under_a_scan if is_picture and area(box) > page_area / 2 else is_covered)[under] = True
        is_on_a_picture |= within & is_picture
        is_alike = abs(colours[over, :3] - colour[:3]).max(axis=1) < _ALIKE
        blends_in[over] = is_alike if is_plain or is_picture else blends_in[over] | is_alike
    is_outlined = 2 * is_invisible.sum() > len(xs) and drawing.segments > _SEGMENTS_IN_AN_OUTLINED_GLYPH * len(xs)
    found = np.zeros(len(xs), np.int8)
    found[is_invisible] = Visibility.HIDDEN
    found[is_invisible & (is_on_a_picture | is_outlined)] = Visibility.RECOGNISED
    doubtful = (found != Visibility.HIDDEN) & (is_covered | (~is_invisible & (blends_in | is_under_a_scan)))
    unseen = _unseen(page, glyphs, np.flatnonzero(doubtful), is_covered) if doubtful.any() else {}
    # Some scanners draw their text first, and the scan over it.
    under_scan = [at for at in unseen if is_under_a_scan[at]]
    if sum(unseen[at].has_print for at in under_scan) > 0.7 * len(under_scan):
        found[under_scan] = Visibility.RECOGNISED
    for at, spot in unseen.items():
        if found[at] != Visibility.RECOGNISED or (is_covered[at] and (spot.is_black or not spot.has_print)):
            found[at] = Visibility.BLACKED_OUT if spot.is_black else Visibility.HIDDEN
    return found


def _unseen(page: Any, glyphs: Glyphs, doubtful: NDArray[np.intp], is_covered: NDArray[np.bool_]) -> dict[int, _Spot]:
    """The doubtful glyphs without which the page looks the same."""
    region, matrix = _Region(page, glyphs.boxes[doubtful]), shown_matrix(page)
    shown = region.rendered()
    # PDFium's text omits an object that only repeats another, as a shadow does. It must vanish with its original.
    repeats = set(range(len(glyphs.texts))) - set(glyphs.owners.tolist())
    set_active([glyphs.texts[at] for at in repeats | set(glyphs.owners[doubtful].tolist())], False)
    changes = abs(shown - region.rendered())
    set_active(glyphs.texts, True)
    unseen = {}
    for at in doubtful.tolist():
        left, core, right = (
            region.pixels_of(matrix.on_rect(*box)) for box in _middle(glyphs.text_page, int(glyphs.indices[at]))
        )
        # A thin “O” or “C” has no ink in its core. One side is not enough where a box may have left it uncovered.
        sides = (min if is_covered[at] else max)(changes[side].max(initial=0) for side in (left, right))
        if changes[core].size and max(changes[core].max(), sides) < _LEAST_VISIBLE_DIFFERENCE:
            surroundings = shown[region.pixels_of(glyphs.boxes[at].tolist())].mean(axis=2)
            has_print = surroundings.size > 0 and np.ptp(surroundings) > _DARK
            unseen[at] = _Spot(bool(shown[core].max() < _DARK and np.ptp(shown[core]) < _ALIKE), bool(has_print))
    return unseen


class _Region:
    """The part of a page that holds some boxes."""

    def __init__(self, page: Any, boxes: NDArray[np.float64]) -> None:
        width, height = page.get_size()
        left, top = np.clip(boxes[:, :2].min(axis=0) - 2, 0, (width - 4, height - 4)).astype(int).tolist()
        right, bottom = np.clip(boxes[:, 2:].max(axis=0) + 2, (left + 4, top + 4), (width, height)).tolist()
        self._page, self._left, self._top, self._crop = page, left, top, (left, height - bottom, width - right, top)
        self._scale = min(_PIXELS_PER_POINT, math.sqrt(_MOST_PIXELS / (width * height)))

    def rendered(self) -> NDArray[np.int16]:
        bitmap = self._page.render(self._scale, crop=self._crop, may_draw_forms=False)
        return np.array(bitmap.to_numpy()[:, :, :3], np.int16)

    def pixels_of(self, box: Sequence[float]) -> tuple[slice, slice]:
        return self._span(box[1] - self._top, box[3] - self._top), self._span(box[0] - self._left, box[2] - self._left)

    def _span(self, start: float, end: float) -> slice:
        return slice(max(0, math.floor(start * self._scale)), max(0, math.floor(end * self._scale) + 1))


def _middle(text_page: Any, index: int) -> list[Box]:
    """A glyph's left side, core and right side in the page's own coordinates, without the tips that a box may leave."""
    left, right, bottom, top = edges = [ctypes.c_double() for _ in range(4)]
    raw.FPDFText_GetCharBox(text_page, index, *edges)
    sign = chr(min(raw.FPDFText_GetUnicode(text_page, index), 0x10FFFF))
    inset = 0.3 if sign.isascii() and sign.isalnum() else 0.1
    across, down = 0.15 * (right.value - left.value), inset * (top.value - bottom.value)
    xs = (left.value, left.value + across, right.value - across, right.value)
    return [(start, bottom.value + down, end, top.value - down) for start, end in pairwise(xs)]
