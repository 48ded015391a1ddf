"""The names and the styles of OpenDocument files, and the text that those styles hide or shift."""

import re

from preheat.sources import notation
from preheat.sources.notation import TextStyle
from preheat.sources.readers import colours
from preheat.sources.readers.colours import Colour
from preheat.sources.readers.office import symbols
from preheat.sources.readers.package import Element

TEXT, STYLE, OFFICE, DRAW, TABLE, SVG, FO, PRESENTATION = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("text", "style", "office", "drawing", "table", "svg-compatible", "xsl-fo-compatible", "presentation")
)
PARAGRAPHS = (f"{TEXT}p", f"{TEXT}h")
_POINTS = {"cm": 72 / 2.54, "mm": 7.2 / 2.54, "in": 72, "pt": 1}
_LONGEST_CHAIN = 32


class Styles:
    def __init__(self, roots: list[Element]) -> None:
        self._styles = {style.get(f"{STYLE}name"): style for root in roots for style in root.iter(f"{STYLE}style")}
        self._settings: dict[str | None, dict[str, str]] = {}

    def of(self, element: Element) -> dict[str, str]:
        """All the properties of an element's style, with those that it inherits."""
        own = next(
            filter(None, (element.get(f"{space}style-name") for space in (TEXT, TABLE, DRAW, PRESENTATION))), None
        )
        if own not in self._settings:
            settings, name = dict[str, str](), own
            for _ in range(_LONGEST_CHAIN):
                if name is None or (style := self._styles.get(name)) is None:
                    break
                for properties in style.iterchildren(f"{STYLE}*"):
                    settings = dict(properties.items()) | settings
                    pictures = properties.iterfind(f"{STYLE}background-image")
                    if properties.tag == f"{STYLE}map" or any(picture.attrib for picture in pictures):
                        settings[f"{FO}background-color"] = "unknown"
                name = style.get(f"{STYLE}parent-style-name")
            self._settings[own] = settings
        return self._settings[own]

    def mark_all(self, holder: Element, ground: Colour | None, around: dict[str, str] | None = None) -> None:
        """Mark the text of all the paragraphs in an element. `ground` is the colour behind it."""
        for inner in holder:
            settings = self.of(inner)
            if inner.tag in PARAGRAPHS:
                self._mark(inner, around or {}, ground)
            is_floating = str(inner.tag).startswith(DRAW) and inner.tag != f"{DRAW}text-box"
            own = behind(settings, None if is_floating or inner.tag == f"{OFFICE}annotation" else ground)
            has_ink = inner.tag == f"{TABLE}table-cell" and f"{FO}color" in settings
            self.mark_all(inner, own, {f"{FO}color": settings[f"{FO}color"]} if has_ink else None)

    def _mark(self, element: Element, around: dict[str, str], ground: Colour | None) -> None:
        ground = behind(self.of(element), ground)
        settings = around | self.of(element)
        element.text = _as_seen(element.text, settings, ground)
        for inner in element:
            if inner.tag in (f"{TEXT}span", f"{TEXT}a"):
                self._mark(inner, settings, ground)
            inner.tail = _as_seen(inner.tail, settings, ground)


def behind(settings: dict[str, str], ground: Colour | None) -> Colour | None:
    """The colour behind an element's text, where `ground` is the one behind the element."""
    if (fill := settings.get(f"{DRAW}fill", "none")) != "none":
        is_plain = fill == "solid" and settings.get(f"{DRAW}opacity", "100%") == "100%"
        return colours.parsed(settings.get(f"{DRAW}fill-color")) if is_plain else None
    stated = settings.get(f"{FO}background-color", "transparent")
    return ground if stated == "transparent" else colours.parsed(stated)


def _as_seen(text: str | None, settings: dict[str, str], ground: Colour | None) -> str | None:
    if not text:
        return text
    if symbols.is_symbol_font(font := settings.get(f"{STYLE}font-name", "").rstrip("0123456789")):
        text = symbols.as_shown(text, font)
    is_automatic = settings.get(f"{STYLE}use-window-font-color") == "true"
    hiding = colours.hiding(None if is_automatic else colours.parsed(settings.get(f"{FO}color")), ground)
    if look := TextStyle.HIDDEN if settings.get(f"{TEXT}display") == "none" else hiding:
        return look.around(text)
    position = settings.get(f"{STYLE}text-position", "0")
    if position.startswith(("sub", "-")):
        return TextStyle.LOWERED.around(text)
    return TextStyle.RAISED.around(text) if re.match("super|[1-9]", position) else text


def points(length: str | None) -> float | None:
    found = re.fullmatch(r"(-?\d*\.?\d+)(cm|mm|in|pt)", length or "")
    return float(found[1]) * _POINTS[found[2]] if found else None


def text_of(holder: Element) -> str:
    parts = []
    for paragraph in holder.iter(*PARAGRAPHS):
        for gap in paragraph.iter(f"{TEXT}s", f"{TEXT}tab", f"{TEXT}line-break"):
            gap.text = " "
        parts.append("".join(paragraph.itertext()))
    return notation.written_out("\n".join(parts))
