"""Finds the text of a Word file that has the colour of its background."""

from preheat.sources.notation import TextStyle
from preheat.sources.readers import colours
from preheat.sources.readers.colours import Colour
from preheat.sources.readers.office.word_styles import Styles, W, child, value
from preheat.sources.readers.package import Element


class Backgrounds:
    def __init__(self, story: Element, styles: Styles) -> None:
        self._styles = styles
        # A shape could lie behind any text, and a header's text on any part of the page.
        has_shapes = next(story.iter(f"{W}pict", "{*}anchor"), None) is not None or story.tag != f"{W}document"
        page = story.find(f"{W}background")
        self._page = None if has_shapes else colours.WHITE if page is None else colours.parsed(page.get(f"{W}color"))

    def hiding(self, paragraph: Element, properties: dict[str, Element]) -> TextStyle | None:
        """Word turns automatic text white on dark shading, but not on a dark highlight."""
        stated, highlight = (
            properties[name].get(f"{W}val") if name in properties else None for name in ("color", "highlight")
        )
        if highlight not in (None, "none"):
            return colours.hiding(
                colours.BLACK if stated in (None, "auto") else colours.parsed(stated), colours.parsed(highlight)
            )
        ink = colours.parsed(stated) if stated not in (None, "auto") else None
        return colours.hiding(ink, self._behind(paragraph, properties.get("shd"))) if ink else None

    def _behind(self, paragraph: Element, own: Element | None) -> Colour | None:
        holders = (paragraph, *self._styles.chain(value(paragraph, "pPr", "pStyle")))
        shadings = (child(holder, "pPr", "shd") for holder in holders)
        for shading in (own, next((shading for shading in shadings if shading is not None), None)):
            if _is_shaded(shading):
                return _colour(shading)
        for holder in paragraph.iterancestors(f"{W}tc", f"{W}tbl", f"{W}txbxContent"):
            if _is_shaded(shading := child(holder, "tcPr", "shd")):
                return _colour(shading)
            styles = self._styles.chain(value(holder, "tblPr", "tblStyle"))
            shadings = (shading for style in styles for shading in style.iter(f"{W}shd"))
            if holder.tag == f"{W}txbxContent" or any(map(_is_shaded, (child(holder, "tblPr", "shd"), *shadings))):
                return None
        return self._page


def _is_shaded(shading: Element | None) -> bool:
    if shading is None or shading.get(f"{W}val") == "nil":
        return False
    return shading.get(f"{W}val", "clear") != "clear" or shading.get(f"{W}fill", "auto") != "auto"


def _colour(shading: Element | None) -> Colour | None:
    assert shading is not None
    name = {"clear": "fill", "solid": "color"}.get(shading.get(f"{W}val", "clear"))
    return colours.parsed(shading.get(W + name)) if name else None
