"""Works out which of a slide's shapes can be seen, and in which order they are read."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from preheat.sources import notation
from preheat.sources.boxes import Box, area, holds_middle, overlap
from preheat.sources.layout.inserts import is_ornament
from preheat.sources.readers.colours import Colour
from preheat.sources.readers.package import Element

BACKGROUND = "In the background of slides"
BESIDE_NOTE = "has text beside its slides, which was left out"
# Neighbouring boxes often overlap by their inner margins.
_MARGIN_POINTS = 9
_MOST_SHAPES = 400


@dataclass(frozen=True, eq=False)
class Shape:
    """`box` is in points. A shape that `is_filled` has no `colour` if it shows a picture, a gradient or a table.

    `text` is that of a plain text box, and `has_content` also holds for a picture, a table or a chart.
    """

    element: Element
    box: Box | None
    text: str = ""
    has_content: bool = False
    is_filled: bool = False
    colour: Colour | None = None
    is_rectangle: bool = False
    is_title: bool = False


Grid = list[list[list[Shape]]]


def is_beside(shape: Shape, width: float, height: float) -> bool:
    box = shape.box
    return bool(box and width and height and (box[0] >= width or box[1] >= height or box[2] < 0 or box[3] < 0))


def ground_of(shape: Shape, below: Sequence[Shape], page: Colour | None) -> Colour | None:
    """The one colour behind a shape's text, if there is one."""
    if shape.is_filled or not shape.box:
        return shape.colour
    for other in reversed(below):
        if other.is_filled and (not other.box or area(overlap(shape.box, other.box))):
            return other.colour if _covers(other, shape.box) else None
    return page


def is_covered(
    shape: Shape, above: Sequence[Shape], is_opaque_picture: Callable[[Element], bool] = lambda _: False
) -> bool:
    over = (other for other in above[-_MOST_SHAPES:] if shape.box and _covers(other, shape.box))
    return any(other.colour or is_opaque_picture(other.element) for other in over)


def lies_on(mark: Shape, shape: Shape) -> bool:
    return bool(mark.box and shape.box and holds_middle(shape.box, mark.box))


def _covers(shape: Shape, box: Box) -> bool:
    return bool(shape.is_rectangle and shape.box and area(overlap(shape.box, box)) > 0.95 * area(box))


def in_reading_order(shapes: Sequence[Shape]) -> list[Shape | Grid]:
    """Boxes side by side are read column by column. Where they form rows too, they are a table."""
    first = [shape for shape in shapes if shape.is_title] + [s for s in shapes if not (s.box or s.is_title)]
    placed = {
        shape: _inset(box)
        for shape in shapes
        if (box := shape.box) and shape.has_content and not shape.is_title
        if shape.text or not is_ornament(box[2] - box[0], box[3] - box[1])
    }
    rest = [shape for shape in shapes if shape.box and not shape.is_title and shape not in placed]
    return [*first, *(_arranged(placed) if len(placed) <= _MOST_SHAPES else _by_corner(placed)), *rest]


def as_table(grid: Grid) -> str:
    return notation.table([["\n".join(shape.text for shape in cell) for cell in row] for row in grid])


def _inset(box: Box) -> Box:
    across, down = (min(_MARGIN_POINTS, (box[at + 2] - box[at]) / 4) for at in (0, 1))
    return box[0] + across, box[1] + down, box[2] - across, box[3] - down


def _arranged(boxes: dict[Shape, Box]) -> Iterator[Shape | Grid]:
    columns, bands = _split(boxes, 0), _split(boxes, 1)
    if len(columns) > 1:
        grid = [
            [_by_corner({shape: band[shape] for shape in band if shape in own}) for own in columns] for band in bands
        ]
        if all(shape.text for shape in boxes) and sum(sum(map(bool, row)) > 1 for row in grid) > 1:
            yield grid
            return
    groups = columns if len(columns) > 1 else _with_columns_whole(bands)
    if len(groups) < 2:
        yield from _by_corner(boxes)
    for group in groups if len(groups) > 1 else ():
        yield from _arranged(group)


def _with_columns_whole(bands: list[dict[Shape, Box]]) -> list[dict[Shape, Box]]:
    groups: list[dict[Shape, Box]] = []
    for band in bands:
        if groups and 1 < len(_split(groups[-1], 0)) <= len(_split(groups[-1] | band, 0)):
            groups[-1] = groups[-1] | band
        else:
            groups.append(band)
    return groups


def _split(boxes: dict[Shape, Box], axis: int) -> list[dict[Shape, Box]]:
    """The groups of shapes between the gaps that run right across the slide: columns for axis 0, and bands for 1."""
    groups: list[dict[Shape, Box]] = []
    end = float("-inf")
    for shape, box in sorted(boxes.items(), key=lambda item: item[1][axis]):
        if box[axis] > end:
            groups.append({})
        groups[-1][shape], end = box, max(end, box[axis + 2])
    return groups


def _by_corner(boxes: dict[Shape, Box]) -> list[Shape]:
    return sorted(boxes, key=lambda shape: (round(boxes[shape][1] / (2 * _MARGIN_POINTS)), boxes[shape][0]))
