"""Rewrites the cells of a worksheet, so that each holds what a person sees in it."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from preheat import phrases
from preheat.sources import notation
from preheat.sources.notation import TextStyle
from preheat.sources.readers import colours
from preheat.sources.readers.colours import Colour
from preheat.sources.readers.office import number_formats
from preheat.sources.readers.office.theme import Theme
from preheat.sources.readers.package import Element, Package, whole_number

S = "{http://schemas.openxmlformats.org/spreadsheetml/2006/main}"
TRUE = ("1", "true")
BLANKED_NOTE = "has a number format that hides a cell’s value, and such values were left out"
_THEME_COLOURS = ("lt1", "dk1", "lt2", "dk2", *(f"accent{number}" for number in range(1, 7)))
_INDEXED = {0: colours.BLACK, 1: colours.WHITE, 8: colours.BLACK, 9: colours.WHITE}
_CELL = re.compile(r"\$?([A-Z]{1,3})?\$?(\d{1,7})?")
_LONGEST_FORMULA = 80
_ROWS_IN_A_SHORT_RANGE = 20

# The first column and row, and the last, counted from 1.
Range = tuple[int, int, int, int]


@dataclass(frozen=True)
class _Style:
    is_struck: bool
    hiding: TextStyle | None
    date_format: str


class Cells:
    def __init__(self, package: Package, main: str, notes: list[str]) -> None:
        self._package, self._notes, self.theme = package, notes, Theme(package, main)
        workbook, styles, strings = (
            package.xml(main),
            *(package.related(main, kind) for kind in ("styles", "sharedStrings")),
        )
        self._is_1904 = any(item.get("date1904") in TRUE for item in workbook.iter(f"{S}workbookPr"))
        self._is_to_be_calculated = any(item.get("fullCalcOnLoad") in TRUE for item in workbook.iter(f"{S}calcPr"))
        self._styles = dict(self._special_styles(package.xml(styles))) if styles else {}
        self._with_own_colours: set[str] = set()
        if strings:
            _mark_looks(root := package.xml(strings))
            items = enumerate(root.iterfind(f"{S}si"))
            self._with_own_colours = {str(at) for at, item in items if item.find(f"{S}r/{S}rPr/{S}color") is not None}

    def rewrite(self, part: str, name: str, blacked_out: list[Range]) -> None:
        _mark_looks(sheet := self._package.xml(part))
        restyled, covered, struck = _Ranges(self._restyled_ranges(part)), _Ranges(blacked_out), []
        if cells := self._uncalculated(sheet):
            self._notes.append(f"has formulas that were never calculated {_where(name, cells)}. Save it in Excel first")
            for cell in cells:
                _set_text(cell, not_calculated(cell.findtext(f"{S}f") or ""))
        for cell in filter(len, sheet.iter(f"{S}c")) if self._styles or blacked_out else ():
            style = self._styles.get(cell.get("s", "0"))
            if blacked_out and cell in covered:
                self._hide(cell, TextStyle.BLACKED_OUT)
            elif style and style.hiding and not (self._has_own_colours(cell) or cell in restyled):
                self._hide(cell, style.hiding)
            elif style and style.is_struck:
                struck.append(cell)
                _set_text(cell, "[struck out]")
            elif style and style.date_format and cell.get("t", "n") == "n":
                with suppress(ValueError):
                    number = float(cell.findtext(f"{S}v") or "")
                    shown = number_formats.shown_date(number, style.date_format, is_1904=self._is_1904)
                    _set_text(cell, shown or f"{number:.15g}")
        if struck:
            self._notes.append(f"has struck-out cells {_where(name, struck)}, which were left out")

    def _special_styles(self, styles: Element) -> Iterator[tuple[str, _Style]]:
        codes = dict(number_formats.BUILT_IN)
        for format in styles.iterfind(f"{S}numFmts/{S}numFmt"):
            codes[whole_number(format.get("numFmtId"))] = code = format.get("formatCode", "")
            self._notes += [BLANKED_NOTE] if number_formats.hides_values(code) else []
            format.set("formatCode", number_formats.with_minus(code))
        fonts = dict(enumerate(styles.iterfind(f"{S}fonts/{S}font")))
        grounds = dict(enumerate(map(self._ground, styles.iterfind(f"{S}fills/{S}fill"))))
        for number, look in enumerate(styles.iterfind(f"{S}cellXfs/{S}xf")):
            font, code = fonts.get(whole_number(look.get("fontId"))), codes.get(whole_number(look.get("numFmtId")), "")
            stated = None if font is None else font.find(f"{S}color")
            ink = colours.BLACK if stated is None or stated.get("auto") in TRUE else self._colour(stated)
            has_colour = re.search(r"(?i)\[(color|[a-z]{3,7}\])", code)
            hiding = (
                None
                if has_colour
                else colours.hiding(ink, grounds.get(whole_number(look.get("fillId")), colours.WHITE))
            )
            style = _Style(_is_struck(font), hiding, code if number_formats.is_unusual_date(code) else "")
            if style != _Style(False, None, ""):
                yield str(number), style

    def _ground(self, fill: Element) -> Colour | None:
        if (pattern := fill.find(f"{S}patternFill")) is None:
            return None
        kind = pattern.get("patternType", "none")
        return (
            colours.WHITE if kind == "none" else self._colour(pattern.find(f"{S}fgColor")) if kind == "solid" else None
        )

    def _colour(self, stated: Element | None) -> Colour | None:
        if stated is None:
            return None
        if (number := whole_number(stated.get("theme"), -1)) in range(len(_THEME_COLOURS)):
            colour = self.theme.named(_THEME_COLOURS[number])
        else:
            colour = colours.parsed(stated.get("rgb", "")[-6:]) or _INDEXED.get(whole_number(stated.get("indexed"), -1))
        with suppress(ValueError):
            tint = float(stated.get("tint", 0))
            return colour and colours.with_lightness(colour, 1 - abs(tint), max(tint, 0))
        return None

    def _restyled_ranges(self, part: str) -> Iterator[Range]:
        """Where a table's style, a conditional format or a background picture may change the colours."""
        package, sheet = self._package, self._package.xml(part)
        names = [*package.targets(part, "table").values(), *package.targets(part, "pivotTable").values()]
        places = [item.get("ref", "") for name in names for item in package.xml(name).iter(f"{S}table", f"{S}location")]
        for item in sheet.iter("{*}conditionalFormatting", f"{S}picture"):
            places += (item.get("sqref") or item.findtext("{*}sqref") or "A:XFD").split()
        for first, _, last in (place.partition(":") for place in places):
            yield *_position(first, 1), *_position(last or first, 10**7)

    def _has_own_colours(self, cell: Element) -> bool:
        is_shared = cell.get("t") == "s" and cell.findtext(f"{S}v") in self._with_own_colours
        return is_shared or cell.find(f"{S}is/{S}r/{S}rPr/{S}color") is not None

    def _hide(self, cell: Element, look: TextStyle) -> None:
        if any(text.strip() for text in cell.itertext()):
            self._notes.append(notation.HIDDEN_NOTE)
            _set_text(cell, notation.written_out(look.around("text")))

    def _uncalculated(self, sheet: Element) -> list[Element]:
        """Programs that write sheets store no results, or 0 for each, and leave the calculation to Excel."""
        cells = [
            cell for formula in sheet.iterfind(f"{S}sheetData/*/*/{S}f") if (cell := formula.getparent()) is not None
        ]
        results = {cell: cell.findtext(f"{S}v") for cell in cells}
        zeros = [cell for cell in cells if results[cell] == "0" and cell.get("t", "n") == "n"]
        missing = [cell for cell in cells if not results[cell] and cell.get("t") not in ("str", "inlineStr")]
        return missing + (zeros if self._is_to_be_calculated and 2 * len(zeros) >= len(cells) else [])


def not_calculated(formula: str) -> str:
    return f"[formula not calculated{f': ={phrases.one_line(formula, _LONGEST_FORMULA)}' if formula else ''}]"


def _where(sheet: str, cells: list[Element]) -> str:
    return f"on the sheet “{sheet}” ({phrases.listing([cell.get('r', '') for cell in cells], 10)})"


def _position(reference: str, otherwise: int) -> tuple[int, int]:
    found = _CELL.match(reference)
    assert found, "each part is optional"
    column = sum((ord(letter) - 64) * 26**at for at, letter in enumerate((found[1] or "")[::-1]))
    return column or otherwise, int(found[2] or otherwise)


class _Ranges:
    """A sheet may have a range for each of its rows, so short ranges are listed by row."""

    def __init__(self, ranges: Iterable[Range]) -> None:
        self._by_row: defaultdict[int | None, list[Range]] = defaultdict(list)
        for own in ranges:
            for row in range(own[1], own[3] + 1) if own[3] - own[1] < _ROWS_IN_A_SHORT_RANGE else [None]:
                self._by_row[row].append(own)

    def __contains__(self, cell: Element) -> bool:
        column, row = _position(cell.get("r", ""), 1)
        near = (*self._by_row.get(row, ()), *self._by_row[None])
        return any(left <= column <= right and top <= row <= bottom for left, top, right, bottom in near)


def _mark_looks(root: Element) -> None:
    for run in root.iter(f"{S}r"):
        text, shift = run.find(f"{S}t"), run.find(f"{S}rPr/{S}vertAlign")
        shifts = {"superscript": TextStyle.RAISED, "subscript": TextStyle.LOWERED}
        look = None if shift is None else shifts.get(shift.get("val", ""))
        look = TextStyle.STRUCK if _is_struck(run.find(f"{S}rPr")) else look
        if text is not None and look:
            text.text = look.around(text.text or "")


def _is_struck(font: Element | None) -> bool:
    return font is not None and any(strike.get("val", "1") in TRUE for strike in font.iter(f"{S}strike"))


def _set_text(cell: Element, text: str) -> None:
    cell[:] = [value := cell.makeelement(f"{S}v")]
    cell.attrib.update({"t": "str", "s": "0"})
    value.text = text
