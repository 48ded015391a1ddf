"""What a PDF page draws, and in which order: text objects, pictures, filled shapes and lines."""

import ctypes
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple

import pypdfium2
from pypdfium2 import raw

from preheat.sources.boxes import Box, area, around, gaps_between, overlap
from preheat.sources.layout.ruled import Line
from preheat.sources.readers.pdf.geometry import shown_matrix
from preheat.sources.readers.pdf.strips import Placed, copies_of

_THIN = 2.5
_SHORTEST_LINE = 4
_LARGEST_CHECK_BOX = 17
_MOST_SEGMENTS_IN_A_PATH = 2000
_MOST_TRACED_SEGMENTS = 20_000
_DEEPEST_FORM = 16
_MOST_CORNERS = 16

# Red, green, blue and opacity, each from 0 to 255.
Colour = tuple[int, int, int, int]
NO_COLOUR = (-255, -255, -255, 255)
_INVISIBLE = (255, 255, 255, 0)


class Text(NamedTuple):
    """`order` is the number of fills that were drawn before it. Nothing shows outside `clip`.

    `font` is the address of its font, which tells two fonts apart.
    """

    handle: Any
    order: int
    colour: Colour
    clip: Box | None
    matrix: Any = None
    font: int = 0


class Fill(NamedTuple):
    """A picture or a filled shape. `is_plain` means an opaque rectangle."""

    box: Box
    colour: Colour = NO_COLOUR
    is_plain: bool = False


class Raster(NamedTuple):
    """A picture. One that recurs on other pages is equal to this."""

    box: Box
    byte_count: int


@dataclass
class Drawing:
    """`texts` is keyed by the objects' addresses, and `shapes` has the bounds of each path that can be seen.

    `copies` are the text objects that only repeat a strip of another.
    """

    texts: dict[int | None, Text] = field(default_factory=dict)
    copies: list[Text] = field(default_factory=list)
    fills: list[Fill] = field(default_factory=list)
    pictures: list[Raster] = field(default_factory=list)
    shapes: list[Box] = field(default_factory=list)
    level: list[Line] = field(default_factory=list)
    upright: list[Line] = field(default_factory=list)
    squares: list[Box] = field(default_factory=list)
    small_marks: list[Box] = field(default_factory=list)
    segments: int = 0


def drawing_of(page: Any) -> Drawing:
    drawing, matrix, (width, height) = Drawing(), shown_matrix(page), page.get_size()
    for number in range(raw.FPDFPage_CountObjects(page.raw)):
        _add(drawing, raw.FPDFPage_GetObject(page.raw, number), matrix, None, 0)
    if any(text.clip for text in drawing.texts.values()):
        places, texts = list(drawing.texts), list(drawing.texts.values())
        for copy, whole in copies_of(list(map(_placed, texts))).items():
            drawing.copies.append(texts[copy])
            drawing.texts[places[whole]] = texts[whole]._replace(clip=None)
    shown = (picture._replace(box=overlap(picture.box, (0, 0, width, height))) for picture in drawing.pictures)
    drawing.pictures = [picture for picture in shown if area(picture.box)]
    return drawing


def address(handle: Any) -> int | None:
    return ctypes.cast(handle, ctypes.c_void_p).value


def set_active(texts: Iterable[Text], is_active: bool) -> None:
    """PDFium neither renders nor extracts an object that is not active."""
    for text in texts:
        raw.FPDFPageObj_SetIsActive(text.handle, is_active)


def _placed(text: Text) -> Placed:
    box = _bounds(text.handle, text.matrix)
    return Placed(box, overlap(box, text.clip or box), _matrix(text.handle).multiply(text.matrix).f)


def _add(drawing: Drawing, item: Any, matrix: Any, clip: Box | None, depth: int) -> None:
    kind = raw.FPDFPageObj_GetType(item)
    if kind == raw.FPDF_PAGEOBJ_TEXT:
        clip = _clip(item, matrix, clip)
        font = address(raw.FPDFTextObj_GetFont(item)) or 0
        drawing.texts[address(item)] = Text(item, len(drawing.fills), _text_colour(item), clip, matrix, font)
    elif kind == raw.FPDF_PAGEOBJ_FORM and depth < _DEEPEST_FORM:
        inner, clip = _matrix(item).multiply(matrix), _clip(item, matrix, clip)
        for number in range(raw.FPDFFormObj_CountObjects(item)):
            _add(drawing, raw.FPDFFormObj_GetObject(item, number), inner, clip, depth + 1)
    elif kind == raw.FPDF_PAGEOBJ_PATH:
        _add_path(drawing, item, matrix, _clip(item, matrix, clip))
    else:
        box = _bounds(item, matrix)
        drawing.fills.append(Fill(box := overlap(box, _clip(item, matrix, clip) or box)))
        if kind == raw.FPDF_PAGEOBJ_IMAGE:
            drawing.pictures.append(Raster(box, raw.FPDFImageObj_GetImageDataRaw(item, None, 0)))


def _text_colour(item: Any) -> Colour:
    mode = raw.FPDFTextObj_GetTextRenderMode(item)
    if mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE:
        return _INVISIBLE
    return _colour(item) if mode == raw.FPDF_TEXTRENDERMODE_FILL else NO_COLOUR


def _clip(item: Any, matrix: Any, clip: Box | None) -> Box | None:
    """Narrow `clip` to the bounds of an object's own clipping paths. Paths with many corners are ignored."""
    paths, x, y = raw.FPDFPageObj_GetClipPath(item), ctypes.c_float(), ctypes.c_float()
    for path in range(raw.FPDFClipPath_CountPaths(paths)):
        if 0 < (count := raw.FPDFClipPath_CountPathSegments(paths, path)) <= _MOST_CORNERS:
            corners = []
            for number in range(count):
                raw.FPDFPathSegment_GetPoint(raw.FPDFClipPath_GetPathSegment(paths, path, number), x, y)
                corners.append((x.value, y.value, x.value, y.value))
            own = matrix.on_rect(*around(corners))
            clip = overlap(own, clip or own)
    return clip


def _add_path(drawing: Drawing, path: Any, matrix: Any, clip: Box | None) -> None:
    fill, stroke = ctypes.c_int(), ctypes.c_int()
    raw.FPDFPath_GetDrawMode(path, fill, stroke)
    count = raw.FPDFPath_CountSegments(path)
    if (box := _shown(_bounds(path, matrix), clip)) is None:
        return
    drawing.segments += count
    short, long = sorted((box[2] - box[0], box[3] - box[1]))
    colour = _colour(path) if fill.value else _INVISIBLE
    if short > _THIN and (colour[3] or (stroke.value and count == 2)):  # A line may be as thick as a marker pen's.
        drawing.fills.append(Fill(box, colour, count <= 5 and colour[3] == 255))
    is_inked = min(colour[:3]) <= 250 and colour[3] > 0
    if not (is_inked or stroke.value):
        return
    drawing.shapes.append(box)
    if short > _THIN and long < _LARGEST_CHECK_BOX:
        is_square = stroke.value and not is_inked and count == 5 and long - short < 1.5 and short > 5
        (drawing.squares if is_square else drawing.small_marks).append(box)
    elif short < _THIN:
        _add_line(drawing, box)
    elif count < _MOST_SEGMENTS_IN_A_PATH and drawing.segments < _MOST_TRACED_SEGMENTS and (stroke.value or count > 5):
        outlines = _outlines(path, count, _matrix(path).multiply(matrix))
        # Some programs fill many of a table's borders as one path.
        rectangles = (around(sides) for sides in outlines if len(sides) in (3, 4))
        for part in chain.from_iterable(outlines) if stroke.value else rectangles:
            if line := _shown(part, clip):
                _add_line(drawing, line)


def _shown(box: Box, clip: Box | None) -> Box | None:
    """A table's border often lies on the edge of its clip, so the clip is widened by a line's thickness."""
    if clip is None:
        return box
    wider = (clip[0] - _THIN, clip[1] - _THIN, clip[2] + _THIN, clip[3] + _THIN)
    return None if any(gaps_between(box, wider)) else overlap(box, wider)


def _outlines(path: Any, count: int, matrix: Any) -> list[list[Box]]:
    """The bounds of the straight sides of each of a path's subpaths. Those without any are left out."""
    x, y, last, outlines = ctypes.c_float(), ctypes.c_float(), (0.0, 0.0), [list[Box]()]
    for number in range(count):
        segment = raw.FPDFPath_GetPathSegment(path, number)
        raw.FPDFPathSegment_GetPoint(segment, x, y)
        point, kind = matrix.on_point(x.value, y.value), raw.FPDFPathSegment_GetType(segment)
        if kind == raw.FPDF_SEGMENT_MOVETO:
            outlines.append([])
        elif kind == raw.FPDF_SEGMENT_LINETO:
            outlines[-1].append(around([(*last, *last), (*point, *point)]))
        last = point
    return list(filter(None, outlines))


def _add_line(drawing: Drawing, box: Box) -> None:
    left, top, right, bottom = box
    if bottom - top < _THIN and right - left > _SHORTEST_LINE:
        drawing.level.append(((top + bottom) / 2, left, right))
    elif right - left < _THIN and bottom - top > _SHORTEST_LINE:
        drawing.upright.append(((left + right) / 2, top, bottom))


def _colour(item: Any) -> Colour:
    red, green, blue, alpha = ctypes.c_uint(), ctypes.c_uint(), ctypes.c_uint(), ctypes.c_uint()
    is_known = raw.FPDFPageObj_GetFillColor(item, red, green, blue, alpha)
    return (red.value, green.value, blue.value, alpha.value) if is_known else NO_COLOUR


def _matrix(item: Any) -> Any:
    raw.FPDFPageObj_GetMatrix(item, matrix := raw.FS_MATRIX())
    return pypdfium2.PdfMatrix.from_raw(matrix)


def _bounds(item: Any, matrix: Any) -> Box:
    raw.FPDFPageObj_GetBounds(item, *(edges := [ctypes.c_float() for _ in range(4)]))
    box: Box = matrix.on_rect(*(edge.value for edge in edges))
    return box
