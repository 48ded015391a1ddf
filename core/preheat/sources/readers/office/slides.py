"""PowerPoint files, slide by slide, with the speaker's notes."""

from collections.abc import Callable, Iterator
from functools import partial

from lxml import etree

from preheat.sources import notation
from preheat.sources.file import File, Reading
from preheat.sources.notation import TextStyle
from preheat.sources.readers import colours
from preheat.sources.readers.colours import Colour
from preheat.sources.readers.office import charts, slide_layout
from preheat.sources.readers.office.markdown import Additions, convert
from preheat.sources.readers.office.pictures import is_opaque, shown_pictures
from preheat.sources.readers.office.slide_layout import Shape
from preheat.sources.readers.office.slide_shapes import P, Slide, is_hidden, role, text_of
from preheat.sources.readers.office.theme import POINT, A, Theme
from preheat.sources.readers.package import RELATED, Element, Package, remove, whole_number
from preheat.sources.refusals import damaged
from preheat.steps import Steps

_WHAT = "PowerPoint file"
_NOT_NOTES = ("sldImg", "sldNum", "hdr", "ftr", "dt")


def read(file: File) -> Steps[Reading]:
    yield from ()
    package, additions = Package(file, _WHAT), Additions()
    main = package.related("", "officeDocument", "ppt/presentation.xml")
    root, targets = package.xml(main), package.targets(main)
    size = [whole_number(item.get(side)) / POINT for item in root.iter(f"{P}sldSz") for side in ("cx", "cy")] or [0, 0]
    slides = root.iterfind(f"{P}sldIdLst/{P}sldId")
    for number, item in enumerate(slides, whole_number(root.get("firstSlideNum"), 1)):
        name = targets.get(item.get(f"{RELATED}id", ""), "")
        if (tree := package.xml(name).find(f"{P}cSld/{P}spTree")) is None:
            raise damaged(file.name, _WHAT)
        slide = Slide(package, name)
        words = (text.replace("‹#›", "#") for text in _backdrop_texts(slide, size))
        additions.before += [notation.margin(slide_layout.BACKGROUND, text) for text in words]
        additions.pictures |= shown_pictures(package, name)
        charts.show_values(package, name)
        _rewrite(tree, additions)
        _leave_out_the_unseen(slide, tree, size, additions, partial(is_opaque, package, name))
        skipped = " (skipped in the show)" if package.xml(name).get("show") in ("0", "false") else ""
        tree[:] = [
            _shape(additions.aside(f"## Slide {number}{skipped}")),
            *(_element(item, additions) for item in slide_layout.in_reading_order(list(slide.shapes(tree)))),
            _shape(additions.aside(notation.paragraphs(*_remarks(package, name, additions)))),
        ]
    return convert(file, _WHAT, package, "pptx", additions)


def _element(item: Shape | slide_layout.Grid, additions: Additions) -> Element:
    if not isinstance(item, Shape):
        return _shape(additions.aside(slide_layout.as_table(item)))
    if role(item.element) in ("ftr", "dt"):  # anydoc drops these, though the slide shows them.
        remove(next(item.element.iter(f"{P}ph")))
    return item.element


def _rewrite(shapes: Element, additions: Additions) -> None:
    for shape in list(filter(is_hidden, shapes.iter(f"{P}sp", f"{P}grpSp", f"{P}graphicFrame", f"{P}pic"))):
        additions.notes += [notation.HIDDEN_NOTE] if text_of(shape).strip() else []
        remove(shape)
    for run in shapes.iter(f"{A}r"):
        style, text = run.find(f"{A}rPr"), run.find(f"{A}t")
        if style is not None and text is not None and (look := _look(style)):
            text.text = look.around(text.text or "")
    if next(shapes.iter(f"{P}oleObj", f"{A}videoFile", f"{A}audioFile"), None) is not None:
        additions.notes.append("has embedded objects, sound or video, which were not read")


def _leave_out_the_unseen(
    slide: Slide, tree: Element, size: list[float], additions: Additions, is_opaque_picture: Callable[[Element], bool]
) -> None:
    """A shape that is animated hides another only for a time, and may itself appear on any background."""
    shapes, animated = list(slide.shapes(tree)), {item.get("spid") for item in tree.getroottree().iter(f"{P}spTgt")}
    is_still = {shape: not any(own.get("id") in animated for own in _names(shape.element)) for shape in shapes}
    marks = {shape for shape in shapes if is_still[shape] and slide.theme.is_redaction(shape.element)}
    for at, shape in enumerate(shapes):
        above = [other for other in shapes[at + 1 :] if is_still[other]] if shape.text else []
        if slide_layout.is_beside(shape, *size) and is_still[shape]:
            additions.notes += [slide_layout.BESIDE_NOTE] if text_of(shape.element).strip() else []
            remove(shape.element)
        elif any(other in marks and slide_layout.lies_on(other, shape) for other in above):
            additions.notes.append(notation.BLACK_BOX_NOTE)
            _hide(list(shape.element.iter(f"{A}t")), TextStyle.BLACKED_OUT, additions)
        elif is_still[shape] and slide_layout.is_covered(shape, above, is_opaque_picture):
            _hide(list(shape.element.iter(f"{A}t")), TextStyle.HIDDEN, additions)
        elif shape.text:
            ground = slide_layout.ground_of(shape, slide.backdrop + shapes[:at], slide.colour)
            _hide_by_colour(shape.element, ground, slide.theme, additions)
        else:
            for cell in shape.element.iter(f"{A}tc"):
                _hide_by_colour(cell, slide.theme.colour(cell.find(f"{A}tcPr/{A}solidFill")), slide.theme, additions)


def _backdrop_texts(slide: Slide, size: list[float]) -> Iterator[str]:
    for at, shape in enumerate(slide.backdrop):
        ground = slide_layout.ground_of(shape, slide.backdrop[:at], slide.colour)
        inks = [slide.theme.colour(run.find(f"{A}rPr/{A}solidFill")) for run in shape.element.iter(f"{A}r")]
        if not (slide_layout.is_beside(shape, *size) or (inks and all(colours.hiding(ink, ground) for ink in inks))):
            yield shape.text


def _names(shape: Element) -> list[Element]:
    return [name for item in (shape, *shape.iterancestors(f"{P}grpSp")) for name in item.iterfind(f"./*/{P}cNvPr")]


def _hide_by_colour(holder: Element, ground: Colour | None, theme: Theme, additions: Additions) -> None:
    for run in holder.iter(f"{A}r"):
        highlight, ink = run.find(f"{A}rPr/{A}highlight"), theme.colour(run.find(f"{A}rPr/{A}solidFill"))
        stands_out = any(
            run.find(f"{A}rPr/{A}{path}") is not None for path in (f"ln/{A}solidFill", "effectLst/*", "hlinkClick")
        )
        if not stands_out and (look := colours.hiding(ink, ground if highlight is None else theme.colour(highlight))):
            _hide(run.findall(f"{A}t"), look, additions)


def _hide(texts: list[Element], look: TextStyle, additions: Additions) -> None:
    for text in texts:
        additions.notes += [notation.HIDDEN_NOTE] if (text.text or "").strip() else []
        text.text = look.around(notation.written_out(text.text or ""))


def _look(properties: Element) -> TextStyle | None:
    if properties.get("strike", "noStrike") != "noStrike":
        return TextStyle.STRUCK
    shift = whole_number(properties.get("baseline", "").removesuffix("%"))
    return TextStyle.RAISED if shift > 0 else TextStyle.LOWERED if shift < 0 else None


def _remarks(package: Package, slide: str, additions: Additions) -> list[str]:
    remarks = []
    if name := package.related(slide, "notesSlide"):
        for shape in [shape for shape in package.xml(name).iter(f"{P}sp") if role(shape) not in _NOT_NOTES]:
            _rewrite(shape, additions)
            remarks.append(notation.remark("Speaker’s notes", text_of(shape)))
            remove(shape)
    for name in package.targets(slide, "comments").values():
        for text in package.xml(name).iter(f"{P}text", "{*}txBody"):
            remarks.append(notation.comment("", text.text or text_of(text)))
    return remarks


def _shape(text: str) -> Element:
    shape = etree.Element(f"{P}sp")
    paragraph = etree.SubElement(etree.SubElement(shape, f"{P}txBody"), f"{A}p")
    etree.SubElement(etree.SubElement(paragraph, f"{A}pPr"), f"{A}buNone")
    etree.SubElement(etree.SubElement(paragraph, f"{A}r"), f"{A}t").text = text
    return shape
