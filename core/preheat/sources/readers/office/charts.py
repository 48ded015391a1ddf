"""Formats a chart's values as its axes show them, and without the rounding errors of binary fractions."""

from contextlib import suppress

from preheat.sources.readers.office import number_formats
from preheat.sources.readers.package import Package

_C = "{http://schemas.openxmlformats.org/drawingml/2006/chart}"


def show_values(package: Package, part: str) -> None:
    for name in package.targets(part, "chart").values():
        chart = package.xml(name)
        is_1904 = any(setting.get("val") in ("1", "true") for setting in chart.iter(f"{_C}date1904"))
        for numbers in chart.iter(f"{_C}numCache"):
            code = numbers.findtext(f"{_C}formatCode") or ""
            for value in numbers.iter(f"{_C}v"):
                with suppress(ValueError):
                    number = float(value.text or "")
                    if "%" in number_formats.without_literals(code):
                        value.text = f"{100 * number:.6g}%"
                    else:
                        value.text = number_formats.shown_date(number, code, is_1904=is_1904) or f"{number:.14g}"
