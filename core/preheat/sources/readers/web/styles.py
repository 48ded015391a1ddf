"""Works out the styles that hide an element of a page, or change what it says."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

import soupsieve
import tinycss2
from bs4 import BeautifulSoup, Tag

_LAST_NAME = re.compile(r"([.#]?[\w-]+)(?:\[[^\]]*\]|:[\w-]+(?:\([^)]*\))?)*$")
_WATCHED = ("display", "visibility", "opacity", "font-size", "vertical-align", "list-style-type", "text-decoration")
_ALIASES = {"text-decoration-line": "text-decoration", "list-style": "list-style-type"}


class Styles:
    """Rules inside @media are for other screens, and are passed over."""

    def __init__(self, soup: BeautifulSoup, sheets: Iterable[str]) -> None:
        self._rules: defaultdict[str, list[tuple[tuple[int, ...], soupsieve.SoupSieve, dict[str, str]]]]
        self._rules = defaultdict(list)
        own = [tag.get_text() for tag in soup.find_all("style") if tag.get("media", "all") in ("all", "screen")]
        for order, (selector, settings) in enumerate(rule for sheet in (*sheets, *own) for rule in _rules(sheet)):
            if name := _LAST_NAME.search(selector):
                weight = (selector.count("#"), len(re.findall(r"[.\[:]", selector)), order)
                with suppress(soupsieve.SelectorSyntaxError, NotImplementedError):
                    self._rules[name[1]].append((weight, soupsieve.compile(selector), settings))

    def of(self, tag: Tag) -> dict[str, str]:
        settings: dict[str, str] = {}
        if self._rules:
            names = [tag.name, f"#{tag.get('id')}", *(f".{name}" for name in tag.get_attribute_list("class"))]
            rules = [rule for name in names for rule in self._rules.get(name, ())]
            for _, selector, more in sorted(rules, key=lambda rule: rule[0]):
                settings |= more if selector.match(tag) else {}
        return settings | _settings(tag["style"]) if tag.has_attr("style") else settings


def is_hidden(tag: Tag, settings: dict[str, str]) -> bool:
    if tag.has_attr("hidden") and tag["hidden"] != "until-found":
        return True
    if tag.name == "dialog" and not tag.has_attr("open"):
        return True
    # Mails set a size of zero on boxes whose children have their own.
    is_tiny = re.fullmatch(r"0[a-z%]*", settings.get("font-size", "")) and tag.find(True) is None
    return bool(is_tiny) or any(
        settings.get(name) == value for name, value in (("display", "none"), ("visibility", "hidden"), ("opacity", "0"))
    )


def _rules(sheet: str) -> Iterator[tuple[str, dict[str, str]]]:
    for rule in tinycss2.parse_stylesheet(sheet, skip_comments=True, skip_whitespace=True):
        if rule.type == "qualified-rule" and (settings := _settings(rule.content)):
            # Scripts fade sections in, so a rule's opacity says nothing of what is seen in the end.
            settings.pop("opacity", None)
            yield from ((selector.strip(), settings) for selector in tinycss2.serialize(rule.prelude).split(","))


def _settings(declarations: Any) -> dict[str, str]:
    return {
        name: tinycss2.serialize(item.value).strip().lower()
        for item in tinycss2.parse_blocks_contents(declarations, skip_comments=True, skip_whitespace=True)
        if item.type == "declaration" and (name := _ALIASES.get(item.lower_name, item.lower_name)) in _WATCHED
    }
