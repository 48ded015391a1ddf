"""Puts the shapes of an OpenDocument presentation in reading order, and leaves out those that cannot be seen."""

from collections.abc import Iterator

from lxml import etree

from preheat.sources import notation
from preheat.sources.notation import TextStyle
from preheat.sources.readers import colours
from preheat.sources.readers.office import slide_layout
from preheat.sources.readers.office.markdown import Additions
from preheat.sources.readers.office.open_styles import (
    DRAW,
    FO,
    PARAGRAPHS,
    PRESENTATION,
    STYLE,
    SVG,
    TEXT,
    Styles,
    behind,
    points,
    text_of,
)
from preheat.sources.readers.office.slide_layout import Shape
from preheat.sources.readers.office.theme import REDACTION_HEIGHTS
from preheat.sources.readers.package import Element

_ROLE = f"{PRESENTATION}class"


def arrange(page: Element, number: int, styles_part: Element, styles: Styles, additions: Additions) -> None:
    master = _named(styles_part, "master-page", page.get(f"{DRAW}master-page-name"))
    layout = _named(styles_part, "page-layout", master.get(f"{STYLE}page-layout-name"))
    width, height = (
        points(layout[0].get(f"{FO}page-{side}")) or 0 if len(layout) else 0 for side in ("width", "height")
    )
    backdrop = [shape for shape in _shapes(master, styles) if not shape.element.get(_ROLE)]
    additions.before += [notation.remark(slide_layout.BACKGROUND, shape.text) for shape in backdrop]
    colour, shapes = behind(styles.of(page), behind(styles.of(master), colours.WHITE)), list(_shapes(page, styles))
    notes, is_animated = page.findall(f"{PRESENTATION}notes"), page.find("{*}par/{*}seq") is not None
    for at, shape in enumerate(shapes):
        above = [] if is_animated or not shape.text else shapes[at + 1 :]
        if slide_layout.is_beside(shape, width, height):
            additions.notes += [slide_layout.BESIDE_NOTE] if shape.text else []
            shape.element.clear()
        elif any(_is_redaction(other) and slide_layout.lies_on(other, shape) for other in above):
            additions.notes.append(notation.BLACK_BOX_NOTE)
            _hide(shape.element, TextStyle.BLACKED_OUT)
        elif slide_layout.is_covered(shape, above):
            _hide(shape.element, TextStyle.HIDDEN)
        else:
            styles.mark_all(shape.element, slide_layout.ground_of(shape, backdrop + shapes[:at], colour))
        if notation.has_hidden_words("".join(shape.element.itertext())):
            additions.notes.append(notation.HIDDEN_NOTE)
    for holder in notes:
        styles.mark_all(holder, None)
    items = slide_layout.in_reading_order(list(_shapes(page, styles)))
    elements = [
        item.element if isinstance(item, Shape) else _frame(additions.aside(slide_layout.as_table(item)))
        for item in items
    ]
    for element in elements:
        if element.get(_ROLE) == "title":  # anydoc would put it before the slide's number.
            del element.attrib[_ROLE]
    page[:] = [_frame(additions.aside(f"## Slide {number}")), *elements, *notes]


def _named(root: Element, tag: str, name: str | None) -> Element:
    return next((item for item in root.iter(STYLE + tag) if item.get(f"{STYLE}name") == name), etree.Element("none"))


def _shapes(group: Element, styles: Styles) -> Iterator[Shape]:
    for element in group.iterchildren(f"{DRAW}*"):
        if element.tag == f"{DRAW}g":
            yield from _shapes(element, styles)
            continue
        x, y, width, height = (points(element.get(SVG + name)) for name in ("x", "y", "width", "height"))
        box = None if x is None or y is None else (x, y, x + (width or 0), y + (height or 0))
        if any(element.find(f"{{*}}{name}") is not None for name in ("image", "object", "table")):
            yield Shape(element, box, has_content=True, is_filled=True)
            continue
        settings, text = styles.of(element), text_of(element).strip()
        outline = next((item.get(f"{DRAW}type") for item in element.iterfind(f"{DRAW}enhanced-geometry")), None)
        is_rectangle = element.tag in (f"{DRAW}rect", f"{DRAW}frame") or outline in ("rectangle", "ooxml-rect")
        is_filled = settings.get(f"{DRAW}fill", "none" if element.tag == f"{DRAW}frame" else "solid") != "none"
        colour = behind(settings, None) if is_filled else None
        yield Shape(element, box, text, bool(text), is_filled, colour, is_rectangle, element.get(_ROLE) == "title")


def _is_redaction(shape: Shape) -> bool:
    is_a_line_high = shape.box is not None and REDACTION_HEIGHTS[0] < shape.box[3] - shape.box[1] < REDACTION_HEIGHTS[1]
    return is_a_line_high and shape.is_rectangle and colours.is_black(shape.colour) and not shape.text


def _hide(shape: Element, look: TextStyle) -> None:
    for paragraph in shape.iter(*PARAGRAPHS):
        paragraph.text, paragraph[:] = look.around("".join(paragraph.itertext())), []


def _frame(text: str) -> Element:
    frame = etree.Element(f"{DRAW}frame")
    etree.SubElement(etree.SubElement(frame, f"{DRAW}text-box"), f"{TEXT}p").text = text
    return frame
