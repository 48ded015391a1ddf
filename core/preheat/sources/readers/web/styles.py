"""Works out the styles that hide an element of a page, or change what it says."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import soupsieve
import tinycss2
from bs4 import BeautifulSoup, Tag

from preheat.sources.readers.colours import Colour, parsed

_LAST_NAME = re.compile(r"([.#]?[\w-]+)(?:\[[^\]]*\]|:[\w-]+(?:\([^)]*\))?)*$")
_WATCHED = (
    "display",
    "visibility",
    "opacity",
    "font-size",
    "vertical-align",
    "list-style-type",
    "text-decoration",
    "content",
    "color",
    "background",
    "background-image",
    "position",
    "text-shadow",
)
_HIDING = (("display", "none"), ("visibility", "hidden"), ("opacity", "0"))
_ON_A_DESKTOP = re.compile(r"(?:(?:only )?screen|all)?(?:(?: and )? ?\( ?min-width ?: ?(?:\d{1,3}|1[0-2]\d\d)px ?\))?")
_TYPES = re.compile(r"(?:^|[\s>+~])[a-zA-Z]")
_NOT_FOLLOWED = re.compile(r"@(?:import|layer|supports|container|scope)\b")
_PSEUDO = re.compile(r"::?(before|after)$")
_ALIASES = {
    "text-decoration-line": "text-decoration",
    "list-style": "list-style-type",
    "background-color": "background",
}

# The colours of text and of its background.
Colours = tuple[Colour | None, Colour | None]


class Styles:
    """Rules for print or for other screen sizes are ignored. A script or an unread rule makes them incomplete."""

    def __init__(self, soup: BeautifulSoup, sheets: Iterable[str]) -> None:
        self._rules: defaultdict[str, list[tuple[tuple[int, ...], soupsieve.SoupSieve, dict[str, str]]]]
        self._rules, sheets = defaultdict(list), list(sheets)
        self.are_complete = len(soup.select("link[rel~=stylesheet i]")) <= len(sheets) and not soup.find("script")
        own = [tag.get_text() for tag in soup.find_all("style") if tag.get("media", "all") in ("all", "screen")]
        self.are_complete &= not any(map(_NOT_FOLLOWED.search, (*sheets, *own)))
        for order, (selector, settings) in enumerate(rule for sheet in (*sheets, *own) for rule in _rules(sheet)):
            if pseudo := _PSEUDO.search(selector):
                selector = selector[: pseudo.start()] or "*"
                settings = {pseudo[1]: settings["content"]} if "content" in settings else {}
            # Matching :nth- selectors is slow with many siblings, so they are kept only if they hide something.
            if ":nth-" in selector and not is_hidden_by(settings):
                self.are_complete &= not {"color", "background"} & settings.keys()
            else:
                name = _LAST_NAME.search(selector)
                weight = (
                    selector.count("#"),
                    len(re.findall(r"[.\[:]", selector)),
                    len(_TYPES.findall(selector)),
                    order,
                )
                with suppress(soupsieve.SelectorSyntaxError, NotImplementedError):
                    self._rules[name[1] if name else "*"].append((weight, soupsieve.compile(selector), settings))

    def of(self, tag: Tag) -> dict[str, str]:
        settings: dict[str, str] = {}
        if self._rules:
            names = ["*", tag.name, f"#{tag.get('id')}", *(f".{name}" for name in tag.get_attribute_list("class"))]
            rules = [rule for name in names for rule in self._rules.get(name, ())]
            for _, selector, more in sorted(rules, key=lambda rule: rule[0]):
                settings |= more if selector.match(tag) else {}
        settings |= _settings(tag["style"]) if tag.has_attr("style") else {}
        return settings | {name.removeprefix("!"): value for name, value in settings.items() if name[0] == "!"}

    def colours(self, tag: Tag, settings: dict[str, str], inherited: Colours) -> Colours:
        """Colours are inherited only if no rule can be missing that would change them."""
        ink, ground = inherited if self.are_complete else (None, None)
        if stated := settings.get("color") or tag.get("color") or (tag.name == "body" and tag.get("text")):
            ink = parsed(str(stated))
        elif tag.name in ("a", "button", "input", "select", "textarea", "mark", "svg", "table"):
            ink = None
        if (stated := settings.get("background") or tag.get("bgcolor")) and stated not in ("none", "transparent"):
            ground = parsed(str(stated))
        is_moved = settings.get("position", "static") != "static"
        if is_moved or tag.has_attr("background") or {"background-image", "text-shadow"} & settings.keys():
            ground = None
        return ink, ground


def is_hidden(tag: Tag, settings: dict[str, str]) -> bool:
    if tag.has_attr("hidden") and tag["hidden"] != "until-found":
        return True
    if tag.name == "dialog" and not tag.has_attr("open"):
        return True
    # Mails set a size of zero on boxes whose children have their own.
    is_tiny = re.fullmatch(r"0[a-z%]*", settings.get("font-size", "")) and tag.find(True) is None
    return bool(is_tiny) or is_hidden_by(settings)


def is_hidden_by(settings: dict[str, str]) -> bool:
    return any((name.removeprefix("!"), value) in _HIDING for name, value in settings.items())


def _rules(sheet: Any) -> Iterator[tuple[str, dict[str, str]]]:
    for rule in tinycss2.parse_stylesheet(sheet, skip_comments=True, skip_whitespace=True):
        if rule.type == "at-rule" and rule.lower_at_keyword == "media" and rule.content:
            if _ON_A_DESKTOP.fullmatch(tinycss2.serialize(rule.prelude).strip().lower()):
                yield from _rules(rule.content)
        elif rule.type == "qualified-rule" and (settings := _settings(rule.content)):
            # Scripts fade sections in, so a rule's opacity does not tell whether they end up visible.
            settings.pop("opacity", None)
            yield from ((selector.strip(), settings) for selector in tinycss2.serialize(rule.prelude).split(","))


def _settings(declarations: Any) -> dict[str, str]:
    """The watched declarations, by name. An important declaration's name starts with “!”."""
    return {
        f"!{name}" if item.important else name: _value(name, tinycss2.serialize(item.value).strip())
        for item in tinycss2.parse_blocks_contents(declarations, skip_comments=True, skip_whitespace=True)
        if item.type == "declaration" and (name := _ALIASES.get(item.lower_name, item.lower_name)) in _WATCHED
    }


def _value(name: str, text: str) -> str:
    return text if name == "content" else text.lower()
