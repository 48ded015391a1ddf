"""OpenDocument texts, spreadsheets and presentations."""

import re

from lxml import etree

from preheat.sources import notation
from preheat.sources.file import File, Reading
from preheat.sources.notation import Look
from preheat.sources.readers.office import sheets, symbols
from preheat.sources.readers.office.markdown import Additions, convert
from preheat.sources.readers.package import Element, Package, remove, replace_with_text
from preheat.sources.refusals import locked
from preheat.steps import Steps

_WHAT = "OpenDocument file"
_TEXT, _STYLE, _OFFICE, _DRAW, _TABLE = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("text", "style", "office", "drawing", "table")
)
_ROLE = "{urn:oasis:names:tc:opendocument:xmlns:presentation:1.0}class"
_SVG = "{urn:oasis:names:tc:opendocument:xmlns:svg-compatible:1.0}"
_PARAGRAPHS = (f"{_TEXT}p", f"{_TEXT}h")
# anydoc 0.2 passes over these wherever a paragraph could stand.
_CONTAINERS = [_TEXT + name for name in ("table-index", "user-index", "object-index", "numbered-paragraph")]
_LONGEST_CHAIN = 32


def read(file: File) -> Steps[Reading]:
    package, additions = Package(file, _WHAT), Additions()
    if "META-INF/manifest.xml" in package and b":encryption-data" in package.data("META-INF/manifest.xml"):
        raise locked(file.name)
    content = package.xml("content.xml")
    roots = [package.xml("styles.xml"), content] if "styles.xml" in package else [content]
    looks = _Looks(roots)
    for root in roots:
        for paragraph in root.iter(*_PARAGRAPHS):
            looks.mark(paragraph, {})
    _rewrite(content, additions)
    if content.find(f"{_OFFICE}body/{_OFFICE}spreadsheet") is not None:
        if any(line.get(f"{_TABLE}visibility", "visible") != "visible" for line in content.iter(f"{_TABLE}*")):
            additions.notes.append("has hidden rows or columns, which were read like the others")
        names = [table.get(f"{_TABLE}name", "") for table in content.iter(f"{_TABLE}table")]
        return sheets.named((yield from convert(file, _WHAT, package, "ods", additions)), names)
    if content.find(f"{_OFFICE}body/{_OFFICE}presentation") is not None:
        for number, page in enumerate(content.iter(f"{_DRAW}page"), 1):
            page[:] = sorted(page, key=_corner)
            for shape in page:
                # anydoc would put a title before all else.
                if shape.get(_ROLE) == "title":
                    del shape.attrib[_ROLE]
            page.insert(0, frame := etree.Element(f"{_DRAW}frame"))
            box = etree.SubElement(frame, f"{_DRAW}text-box")
            etree.SubElement(box, f"{_TEXT}p").text = additions.aside(f"## Slide {number}")
        return (yield from convert(file, _WHAT, package, "odp", additions))
    _add_margins(roots[0], additions)
    return (yield from convert(file, _WHAT, package, "odt", additions))


class _Looks:
    def __init__(self, roots: list[Element]) -> None:
        self._styles = {style.get(f"{_STYLE}name"): style for root in roots for style in root.iter(f"{_STYLE}style")}

    def mark(self, element: Element, around: dict[str, str]) -> None:
        settings = around | self._settings(element.get(f"{_TEXT}style-name"))
        element.text = _as_seen(element.text, settings)
        for inner in element:
            if inner.tag in (f"{_TEXT}span", f"{_TEXT}a"):
                self.mark(inner, settings)
            inner.tail = _as_seen(inner.tail, settings)

    def _settings(self, name: str | None) -> dict[str, str]:
        settings: dict[str, str] = {}
        for _ in range(_LONGEST_CHAIN):
            if name is None or (style := self._styles.get(name)) is None:
                break
            for properties in style.iterchildren(f"{_STYLE}text-properties"):
                settings = dict(properties.items()) | settings
            name = style.get(f"{_STYLE}parent-style-name")
        return settings


def _as_seen(text: str | None, settings: dict[str, str]) -> str | None:
    if not text:
        return text
    if symbols.is_symbol_font(font := settings.get(f"{_STYLE}font-name", "").rstrip("0123456789")):
        text = symbols.as_shown(text, font)
    position = settings.get(f"{_STYLE}text-position", "0")
    if settings.get(f"{_TEXT}display") == "none":
        return Look.HIDDEN.around(text)
    if position.startswith(("sub", "-")):
        return Look.LOWERED.around(text)
    return Look.RAISED.around(text) if re.match("super|[1-9]", position) else text


def _rewrite(content: Element, additions: Additions) -> None:
    for section in list(content.iter(f"{_TEXT}section")):
        if section.get(f"{_TEXT}display") == "none":
            additions.notes.append(notation.HIDDEN_NOTE)
            remove(section)
    for container in content.iter(*_CONTAINERS):
        container.tag = f"{_TEXT}section"
    if next(content.iter(f"{_TEXT}deletion"), None) is not None:
        additions.notes.append(notation.DELETED_NOTE)
    if next(content.iter(f"{_DRAW}control", f"{_DRAW}object-ole"), None) is not None:
        additions.notes.append("has form controls or embedded objects, which were not read")
    if content.find(f".//{_TEXT}list//{_TEXT}list/{_TEXT}list-header") is not None:
        additions.notes.append("has unnumbered entries in a sub-list, after which its numbers may be wrong")
    for note in list(content.iter(f"{_OFFICE}annotation")):
        comment = notation.comment(note.findtext("{*}creator") or "", _text(note))
        if next(note.iterancestors(*_PARAGRAPHS), None) is None:
            additions.after.append(comment)
            remove(note)
        else:
            replace_with_text(note, additions.aside(comment))
    for drawing in content.findall(f"{_OFFICE}body/{_OFFICE}text/{_DRAW}*"):
        drawing.addprevious(paragraph := etree.Element(f"{_TEXT}p"))
        paragraph.append(drawing)


def _corner(shape: Element) -> tuple[float, float]:
    """For reading as the eye goes. Rows are whole centimetres or inches, and what has no place comes last."""
    y, x = (re.match(r"-?\d+(\.\d+)?", shape.get(_SVG + axis, "")) for axis in "yx")
    return (round(float(y[0])), float(x[0])) if x and y else (float("inf"), 0)


def _add_margins(styles: Element, additions: Additions) -> None:
    for field in list(styles.iter(f"{_TEXT}page-number", f"{_TEXT}page-count")):
        replace_with_text(field, "#")
    for kind, remarks in (("header", additions.before), ("footer", additions.after)):
        for margin in styles.iter(*(f"{_STYLE}{kind}{side}" for side in ("", "-left", "-first"))):
            if margin.get(f"{_STYLE}display") != "false":
                remarks.append(notation.margin(kind.capitalize(), _text(margin)))


def _text(holder: Element) -> str:
    for gap in holder.iter(f"{_TEXT}s", f"{_TEXT}tab", f"{_TEXT}line-break"):
        gap.text = " "
    return notation.written_out(" ".join("".join(item.itertext()) for item in holder.iter(*_PARAGRAPHS)))
