"""OpenDocument texts, spreadsheets and presentations."""

import re

from lxml import etree

from preheat.sources import notation
from preheat.sources.file import File, Reading
from preheat.sources.readers import colours
from preheat.sources.readers.colours import Colour
from preheat.sources.readers.office import cells, open_slides, sheets
from preheat.sources.readers.office.markdown import Additions, convert
from preheat.sources.readers.office.open_styles import (
    DRAW,
    OFFICE,
    PARAGRAPHS,
    STYLE,
    SVG,
    TABLE,
    TEXT,
    Styles,
    behind,
    points,
    text_of,
)
from preheat.sources.readers.office.pictures import Shown
from preheat.sources.readers.package import Element, Package, remove, replace_with_text
from preheat.sources.refusals import locked
from preheat.steps import Steps

_WHAT = "OpenDocument file"
_LINK = "{http://www.w3.org/1999/xlink}href"
# anydoc 0.2 ignores these wherever a paragraph could be.
_CONTAINERS = [TEXT + name for name in ("table-index", "user-index", "object-index", "numbered-paragraph")]


def read(file: File) -> Steps[Reading]:
    yield from ()
    package, additions = Package(file, _WHAT), Additions()
    if "META-INF/manifest.xml" in package and b":encryption-data" in package.data("META-INF/manifest.xml"):
        raise locked(file.name)
    content = package.xml("content.xml")
    roots = [package.xml("styles.xml"), content] if "styles.xml" in package else [content]
    styles, additions.pictures = Styles(roots), _picture_sizes(content)
    if content.find(f"{OFFICE}body/{OFFICE}presentation") is not None:
        _rewrite(content, additions)
        for number, page in enumerate(list(content.iter(f"{DRAW}page")), 1):
            open_slides.arrange(page, number, roots[0], styles, additions)
        return convert(file, _WHAT, package, "odp", additions)
    for root in roots:
        styles.mark_all(root, _page_colour(roots) if root is content else None)
    _rewrite(content, additions)
    if content.find(f"{OFFICE}body/{OFFICE}spreadsheet") is not None:
        if any(line.get(f"{TABLE}visibility", "visible") != "visible" for line in content.iter(f"{TABLE}*")):
            additions.notes.append("has hidden rows or columns, which were read like the others")
        _show_values_as_seen(content, additions)
        return sheets.named(convert(file, _WHAT, package, "ods", additions), _margins_by_sheet(roots))
    additions.before += _margins(roots[0], "header")
    additions.after += _margins(roots[0], "footer")
    return convert(file, _WHAT, package, "odt", additions)


def _rewrite(content: Element, additions: Additions) -> None:
    for section in list(content.iter(f"{TEXT}section")):
        if section.get(f"{TEXT}display") == "none":
            additions.notes.append(notation.HIDDEN_NOTE)
            remove(section)
    for container in content.iter(*_CONTAINERS):
        container.tag = f"{TEXT}section"
    if next(content.iter(f"{TEXT}deletion"), None) is not None:
        additions.notes.append(notation.DELETED_NOTE)
    if next(content.iter(f"{DRAW}control", f"{DRAW}object-ole"), None) is not None:
        additions.notes.append("has form controls or embedded objects, which were not read")
    if content.find(f".//{TEXT}list//{TEXT}list/{TEXT}list-header") is not None:
        additions.notes.append("has unnumbered entries in a sub-list, after which its numbers may be wrong")
    for note in list(content.iter("{*}annotation")):
        comment = notation.comment(note.findtext("{*}creator") or "", text_of(note))
        if next(note.iterancestors(*PARAGRAPHS), None) is None:
            additions.after.append(comment)
            remove(note)
        else:
            replace_with_text(note, additions.aside(comment))
    for drawing in content.findall(f"{OFFICE}body/{OFFICE}text/{DRAW}*"):
        drawing.addprevious(paragraph := etree.Element(f"{TEXT}p"))
        paragraph.append(drawing)


def _show_values_as_seen(content: Element, additions: Additions) -> None:
    """A cell stores both its value and its formatted text. Hide what the format hides, and keep a minus sign."""
    for cell in content.iter(f"{TABLE}table-cell"):
        if (paragraph := cell.find(f"{TEXT}p")) is None:
            if formula := cell.get(f"{TABLE}formula"):
                additions.notes.append("has formulas that were never calculated. Save it in LibreOffice first")
                cell.set(f"{OFFICE}value-type", "string")
                etree.SubElement(cell, f"{TEXT}p").text = cells.not_calculated(formula.partition("=")[2])
            continue
        shown, value = "".join(cell.itertext()), cell.get(f"{OFFICE}value") or cell.get(f"{OFFICE}string-value", "")
        if not shown.strip() and (value.strip() or cell.get(f"{OFFICE}date-value")):
            additions.notes.append(cells.BLANKED_NOTE)
            for name in [name for name in cell.attrib if str(name).startswith(OFFICE)]:
                del cell.attrib[name]
        elif value.startswith("-") and re.search("[1-9]", shown) and not re.search("[-−(]", shown):
            paragraph.text = f"-{paragraph.text or ''}"


def _page_colour(roots: list[Element]) -> Colour | None:
    """It is not known if a drawing could lie behind the text, or a conditional format could change a cell."""
    layouts = (layout for root in roots for layout in root.iter(f"{STYLE}page-layout-properties"))
    grounds = {behind(dict(layout.items()), colours.WHITE) for layout in layouts} or {colours.WHITE}
    has_more = any(
        next(root.iter(f"{DRAW}frame", f"{DRAW}custom-shape", f"{DRAW}rect", "{*}conditional-format"), None) is not None
        for root in roots
    )
    return None if has_more or len(grounds) > 1 else grounds.pop()


def _picture_sizes(content: Element) -> dict[str, Shown]:
    sizes: dict[str, Shown] = {}
    for frame in content.iter(f"{DRAW}frame"):
        width, height = (points(frame.get(SVG + side)) for side in ("width", "height"))
        for image in frame.iterfind(f"{DRAW}image"):
            sizes |= {image.get(_LINK, ""): Shown((width, height))} if width and height else {}
    return sizes


def _margins(holder: Element, kind: str) -> list[str]:
    for field in list(holder.iter(f"{TEXT}page-number", f"{TEXT}page-count", f"{TEXT}sheet-name")):
        replace_with_text(field, "" if field.tag == f"{TEXT}sheet-name" else "#")
    margins = holder.iter(*(f"{STYLE}{kind}{side}" for side in ("", "-left", "-first")))
    shown = (margin for margin in margins if margin.get(f"{STYLE}display") != "false")
    return list(dict.fromkeys(notation.margin(kind.capitalize(), text_of(margin)) for margin in shown))


def _margins_by_sheet(roots: list[Element]) -> dict[str, list[str]]:
    masters = {master.get(f"{STYLE}name"): master for master in roots[0].iter(f"{STYLE}master-page")}
    of_style = {
        style.get(f"{STYLE}name"): style.get(f"{STYLE}master-page-name") for style in roots[-1].iter(f"{STYLE}style")
    }
    margins = {}
    for table in roots[-1].iter(f"{TABLE}table"):
        master = masters.get(of_style.get(table.get(f"{TABLE}style-name")))
        own = [] if master is None else _margins(master, "header") + _margins(master, "footer")
        margins[table.get(f"{TABLE}name", "")] = own
    return margins
