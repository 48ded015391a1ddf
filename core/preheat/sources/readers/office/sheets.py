"""Excel files: each sheet by name, with its values as they are shown."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from preheat import phrases
from preheat.sources import notation
from preheat.sources.file import File, Reading
from preheat.sources.readers.office.cells import TRUE, Cells, Range, S
from preheat.sources.readers.office.markdown import Additions, convert
from preheat.sources.readers.office.pictures import shown_pictures
from preheat.sources.readers.office.theme import A, Theme
from preheat.sources.readers.package import RELATED, Element, Package, whole_number
from preheat.steps import Steps

_WHAT = "Excel file"
_ONLY_CELLS = "is in a format of which only the visible cells are read, without comments, charts or strikethrough"
_MARGIN_CODE = re.compile(r'&(?:"[^"]*"|K\w{2}[\w+-]\w{3}|\d+|P[+-]\d+|.)', re.DOTALL)


def read(file: File) -> Steps[Reading]:
    yield from ()
    package, additions = Package(file, _WHAT), Additions()
    main = package.related("", "officeDocument", "xl/workbook.xml")
    if main.endswith(".bin"):
        additions.notes.append(_ONLY_CELLS)
        return named(convert(file, _WHAT, package, "xlsx", additions), {})
    targets, cells, margins = package.targets(main), Cells(package, main, additions.notes), {}
    for item in package.xml(main).iter(f"{S}sheet"):
        name, part = phrases.one_line(item.get("name", "")), targets.get(item.get(f"{RELATED}id", ""), "")
        if item.get("state") in ("hidden", "veryHidden"):
            additions.notes.append(f"has the hidden sheet “{name}”, which was left out")
            continue
        sheet, drawings = package.xml(part), list(package.targets(part, "drawing").values())
        cells.rewrite(part, name, [box for drawing in drawings for box in _redacted(package.xml(drawing), cells.theme)])
        margins[name] = list(dict.fromkeys(_margins(sheet, name)))
        if any(line.get("hidden") in TRUE for line in sheet.iter(f"{S}row", f"{S}col")):
            additions.notes.append(f"has hidden rows or columns on the sheet “{name}”, which were left out")
        if any(package.targets(drawing, "chart") for drawing in drawings):
            additions.notes.append(f"has charts on the sheet “{name}”, of which only the titles were read")
        additions.after += _comments(package, part, name)
        additions.after += [remark for drawing in drawings for remark in _drawn(file, package, drawing, name)]
    return named(convert(file, _WHAT, package, "xlsx", additions), margins)


def named(reading: Reading, margins: Mapping[str, Sequence[str]]) -> Reading:
    """Head each sheet with its name and its headers and footers. anydoc 0.2 names sheets only if there are several."""

    def heading(found: re.Match[str]) -> str:
        return notation.paragraphs(f"## Sheet: {found[1]}", *margins.get(found[1], ()))

    text = f"## {next(iter(margins))}\n\n{reading.text}" if len(margins) == 1 and reading.text else reading.text
    return replace(reading, text=re.sub(r"(?m)^## (.*)", heading, text))


def _margins(sheet: Element, name: str) -> Iterator[str]:
    meanings = {"&&": "&", "&L": " ", "&C": " ", "&R": " ", "&P": "#", "&N": "#"}
    for holder in sheet.iterfind(f"{S}headerFooter"):
        is_used = {
            "odd": True,
            "even": holder.get("differentOddEven") in TRUE,
            "first": holder.get("differentFirst") in TRUE,
        }
        for pages in filter(is_used.get, is_used):
            for kind in ("Header", "Footer"):
                text = _MARGIN_CODE.sub(lambda code: meanings.get(code[0], ""), holder.findtext(S + pages + kind) or "")
                yield "" if text.strip() == name else notation.margin(kind, text.replace("_x000D_", " "))


def _redacted(drawing: Element, theme: Theme) -> Iterator[Range]:
    """The cells that lie under black boxes, or that one touches."""
    for anchor in drawing.iterfind("{*}twoCellAnchor"):
        if (shape := anchor.find("{*}sp")) is not None and theme.is_redaction(shape):
            left, top, right, bottom = (
                whole_number(anchor.findtext(f"{{*}}{end}/{{*}}{axis}"))
                for end in ("from", "to")
                for axis in ("col", "row")
            )
            beyond = [whole_number(anchor.findtext(f"{{*}}to/{{*}}{axis}Off")) > 0 for axis in ("col", "row")]
            yield left + 1, top + 1, right + beyond[0], bottom + beyond[1]


def _comments(package: Package, part: str, sheet: str) -> Iterator[str]:
    for name in package.targets(part, "comments").values():
        for comment in package.xml(name).iter(f"{S}comment"):
            text = "".join(text.text or "" for text in comment.iter(f"{S}t"))
            yield notation.remark(f"Comment on cell {comment.get('ref')} of {sheet}", text)


def _drawn(file: File, package: Package, drawing: str, sheet: str) -> Iterator[str]:
    for box in package.xml(drawing).iter("{*}txBody"):
        yield notation.remark(f"Text box on {sheet}", _text(box))
    for name in package.targets(drawing, "chart").values():
        titles = [_text(title).strip() for title in package.xml(name).iterfind("{*}chart/{*}title")]
        yield notation.picture(": ".join(filter(None, [f"Chart on {sheet}", *titles])))
    for name, shown in shown_pictures(package, drawing).items():
        yield file.place(shown.embedded(partial(package.picture, name), f"On {sheet}"))


def _text(holder: Element) -> str:
    return "".join(item.text or " " for item in holder.iter(f"{A}t", f"{A}p", "{*}v"))
