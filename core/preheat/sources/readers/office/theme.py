"""The colours and fills of Office's drawings, which may refer to the file's theme."""

from preheat.sources.readers import colours
from preheat.sources.readers.colours import Colour
from preheat.sources.readers.package import Element, Package, whole_number

A = "{http://schemas.openxmlformats.org/drawingml/2006/main}"
FILLS = tuple(A + name for name in ("noFill", "solidFill", "gradFill", "blipFill", "pattFill", "grpFill"))
POINT = 12_700
_USUAL_NAMES = {"bg1": "lt1", "tx1": "dk1", "bg2": "lt2", "tx2": "dk2"}
_WHOLE = 100_000
# The heights in points of a box that covers a line or two of text.
REDACTION_HEIGHTS = (7, 45)


class Theme:
    def __init__(self, package: Package, part: str, names: dict[str, str] | None = None) -> None:
        """`part` is the one that has the theme, and `names` maps the roles of colours to their names in it."""
        theme = package.related(part, "theme") if part else ""
        scheme = package.xml(theme).find(f"{A}themeElements/{A}clrScheme") if theme else None
        self._names = names or _USUAL_NAMES
        self._colours: dict[str, Colour | None] = {"lt1": colours.WHITE, "dk1": colours.BLACK}
        for item in () if scheme is None else scheme:
            self._colours[str(item.tag).removeprefix(A)] = self.colour(item)

    def named(self, name: str) -> Colour | None:
        return self._colours.get(self._names.get(name, name))

    def colour(self, holder: Element | None) -> Colour | None:
        """The opaque colour that an element such as a solid fill holds."""
        if holder is None or not len(holder):
            return None
        item = holder[0]
        name = item.get("lastClr") or item.get("val", "")
        colour = self.named(name) if item.tag == f"{A}schemeClr" else colours.parsed(name)
        changes = {str(change.tag).removeprefix(A): whole_number(change.get("val")) / _WHOLE for change in item}
        if colour is None or changes.pop("alpha", 1) < 1 or changes.keys() - {"lumMod", "lumOff"}:
            return None
        return colours.with_lightness(colour, changes.get("lumMod", 1), changes.get("lumOff", 0))

    def is_redaction(self, shape: Element) -> bool:
        """Whether a shape is an empty black rectangle of the height of a line or two."""
        properties = shape.find("{*}spPr")
        if properties is None or any((text.text or "").strip() for text in shape.iter("{*}t")):
            return False
        heights = [whole_number(extent.get("cy")) / POINT for extent in properties.iterfind(f"{A}xfrm/{A}ext")]
        is_a_line_high = any(REDACTION_HEIGHTS[0] < height < REDACTION_HEIGHTS[1] for height in heights)
        return (
            is_a_line_high and is_rectangle(shape) and colours.is_black(self.colour(properties.find(f"{A}solidFill")))
        )


def is_rectangle(shape: Element) -> bool:
    is_turned = any(place.get("rot", "0") != "0" for place in shape.iterfind(f"{{*}}spPr/{A}xfrm"))
    outlines = [outline.get("prst") for outline in shape.iterfind(f"{{*}}spPr/{A}prstGeom")]
    return not is_turned and outlines in (["rect"], ["roundRect"])
