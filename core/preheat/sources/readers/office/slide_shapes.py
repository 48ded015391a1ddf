"""The positions and fills of a PowerPoint slide's shapes, with what they inherit from its layout and its master."""

from collections.abc import Iterator

from preheat.sources import notation
from preheat.sources.boxes import Box
from preheat.sources.readers import colours
from preheat.sources.readers.colours import Colour
from preheat.sources.readers.office.slide_layout import Shape
from preheat.sources.readers.office.theme import FILLS, POINT, A, Theme, is_rectangle
from preheat.sources.readers.package import Element, Package

P = "{http://schemas.openxmlformats.org/presentationml/2006/main}"
_TREE = f"{P}cSld/{P}spTree"
_NO_SHAPES = (f"{P}nvGrpSpPr", f"{P}grpSpPr", f"{P}extLst")
_TITLES = ("title", "ctrTitle")

# The factors across and down, and then the offsets.
_Transform = tuple[float, float, float, float]


class Slide:
    """`backdrop` has the shapes that the slide shows from its master and its layout, and `colour` is its background."""

    def __init__(self, package: Package, part: str) -> None:
        layout = package.related(part, "slideLayout")
        master = layout and package.related(layout, "slideMaster")
        self._roots = [package.xml(name) for name in (part, layout, master) if name]
        maps = (item for root in self._roots for item in root.iter(f"{A}overrideClrMapping", f"{P}clrMap"))
        self.theme = Theme(package, master, next((dict(item.items()) for item in maps), None))
        self.colour, self.backdrop = self._background(), list[Shape]()
        for root, inherited in zip(self._roots, self._roots[1:], strict=False):
            if root.get("showMasterSp") in ("0", "false"):
                break
            shapes = (shape for tree in inherited.iterfind(_TREE) for shape in self.shapes(tree))
            self.backdrop[:0] = [shape for shape in shapes if role(shape.element) is None]

    def shapes(self, group: Element, transform: _Transform = (1 / POINT, 1 / POINT, 0, 0)) -> Iterator[Shape]:
        """The shapes in drawing order, with those of groups in their places."""
        for element in group:
            if element.tag == f"{P}grpSp":
                yield from () if is_hidden(element) else self.shapes(element, _within(element, transform))
            elif element.tag not in _NO_SHAPES and not is_hidden(element):
                yield self._shape(element, transform)

    def _shape(self, element: Element, transform: _Transform) -> Shape:
        models = [element, *self._models(element)]
        box = next(
            filter(None, (_box(place, "off", "ext") for model in models for place in model.iter("{*}xfrm"))), None
        )
        if box:
            across, down, left, top = transform
            box = (left + across * box[0], top + down * box[1], left + across * box[2], top + down * box[3])
        if element.tag not in (f"{P}sp", f"{P}cxnSp"):
            return Shape(element, box, has_content=True, is_filled=True, is_rectangle=is_rectangle(element))
        fills = [fill for model in models for fill in model.iterfind(f"{P}spPr/*") if fill.tag in FILLS]
        is_styled = any(item.get("idx", "0") != "0" for item in element.iterfind(f"{P}style/{A}fillRef"))
        is_filled = fills[0].tag != f"{A}noFill" if fills else is_styled
        colour = self.theme.colour(fills[0]) if fills and fills[0].tag == f"{A}solidFill" else None
        text = text_of(element).strip()
        return Shape(element, box, text, bool(text), is_filled, colour, is_rectangle(element), role(element) in _TITLES)

    def _models(self, element: Element) -> Iterator[Element]:
        """The placeholders from which one inherits: the layout's of the same index, and the master's of its kind."""
        if (own := element.find(f"./*/{P}nvPr/{P}ph")) is None:
            return
        for root in self._roots[1:]:
            for other in root.iterfind(f"{_TREE}/*/*/{P}nvPr/{P}ph"):
                is_in_layout = root is self._roots[1]
                if other.get("idx", "0") == own.get("idx", "0") if is_in_layout else _kind(other) == _kind(own):
                    yield next(other.iterancestors(f"{P}sp", f"{P}pic", f"{P}graphicFrame"), element)
                    break

    def _background(self) -> Colour | None:
        stated = next((item for root in self._roots for item in root.iterfind(f"{P}cSld/{P}bg/*")), None)
        if stated is None:
            return colours.WHITE
        is_plain = stated.tag == f"{P}bgRef" and stated.get("idx") == "1001"
        return self.theme.colour(stated if is_plain else stated.find(f"{A}solidFill"))


def role(shape: Element) -> str | None:
    return next((placeholder.get("type", "body") for placeholder in shape.iter(f"{P}ph")), None)


def is_hidden(shape: Element) -> bool:
    return any(properties.get("hidden") in ("1", "true") for properties in shape.iterfind(f"./*/{P}cNvPr"))


def text_of(shape: Element) -> str:
    return notation.written_out("".join(part.text or "\n" for part in shape.iter(f"{A}t", f"{A}p", f"{A}br")))


def _kind(placeholder: Element) -> str:
    kind = placeholder.get("type", "body")
    return "title" if kind in _TITLES else kind if kind in ("dt", "ftr", "sldNum") else "body"


def _box(place: Element, corner_name: str, extent_name: str) -> Box | None:
    corner, extent = place.find(A + corner_name), place.find(A + extent_name)
    if corner is None or extent is None:
        return None
    try:
        x, y, width, height = map(
            int, (corner.get("x", 0), corner.get("y", 0), extent.get("cx", 0), extent.get("cy", 0))
        )
    except ValueError:
        return None
    return x, y, x + width, y + height


def _within(group: Element, outer: _Transform) -> _Transform:
    for place in group.iterfind(f"{P}grpSpPr/{A}xfrm"):
        if (own := _box(place, "off", "ext")) and (inner := _box(place, "chOff", "chExt")):
            across, down = ((own[at + 2] - own[at]) / (inner[at + 2] - inner[at] or 1) for at in (0, 1))
            left, top = own[0] - across * inner[0], own[1] - down * inner[1]
            return outer[0] * across, outer[1] * down, outer[2] + outer[0] * left, outer[3] + outer[1] * top
    return outer
