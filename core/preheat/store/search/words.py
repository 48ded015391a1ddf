"""Normalises words for search, and finds a query's words in a text."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from itertools import accumulate

from preheat import phrases
from preheat.errors import BadInputError

MAX_WORDS = 32
MAX_CHARACTERS = 1000
# Raise this when `searchable` changes, so that every index is rebuilt.
VERSION = f"1 {unicodedata.unidata_version}"

_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7a3\U00020000-\U0003ffff"
_TOKEN = re.compile(f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]+")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u00ad\u200b-\u200d\ufe00-\ufe0f]")
_LETTERS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
_WITH_ITS_MARKS = re.compile(".[\u0300-\u036f\u1160-\u11ff\u3099\u309a\uff9e\uff9f]*", re.DOTALL)
_SHORTEST_START = 3
_CONTEXT = 60

Place = tuple[int, int]


def folded(text: str) -> str:
    if text.isascii():
        return text.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold()))
    return unicodedata.normalize("NFC", bare).translate(_LETTERS)


def searchable(text: str) -> str:
    """The text as FTS5 tokens. In a script without spaces each character is a token, so that any run can be found."""
    return " ".join(_TOKEN.findall(folded(text)))


class SearchQuery:
    """A typed word matches its tokens in sequence, and longer words that begin with it. No character is an operator."""

    def __init__(self, typed: str) -> None:
        if len(typed) > MAX_CHARACTERS or len(typed.split()) > MAX_WORDS:
            cause = f"A search takes at most {MAX_WORDS} words and {MAX_CHARACTERS:,} characters."
            raise BadInputError(cause, "Keep the few that matter.")
        self._words = list(dict.fromkeys(filter(None, map(searchable, phrases.well_formed(typed).split()))))
        self._patterns = list(map(_pattern, self._words))

    def __bool__(self) -> bool:
        return bool(self._words)

    @property
    def expression(self) -> str:
        """The query as an FTS5 expression."""
        return " ".join(f'"{word}"*' if _matches_as_prefix(word) else f'"{word}"' for word in self._words)

    def is_in(self, text: str) -> bool:
        plain = folded(text)
        return all(pattern.search(plain) for pattern in self._patterns)

    def all_places(self, text: str) -> list[Place]:
        """Every occurrence of each word, whether or not the other words occur."""
        plain = folded(text)
        found = sorted(match.span() for pattern in self._patterns for match in pattern.finditer(plain))
        return found if text.isascii() else _in_original(text, found)

    def places(self, text: str) -> list[Place]:
        """One occurrence of each word, as close together as possible. Empty if any word is missing."""
        plain = folded(text)
        found = [[match.span() for match in pattern.finditer(plain)] for pattern in self._patterns]
        if not all(found):
            return []
        choices = ([_nearest(own, anchor) for own in found] for anchor in min(found, key=len)[:20])
        chosen = sorted(min(choices, key=lambda each: max(each)[1] - min(each)[0]))
        return chosen if text.isascii() else _in_original(text, chosen)


def in_context(text: str, places: list[Place]) -> str:
    """One line that has all these places, with a little of what is around each."""
    windows: list[Place] = []
    for first, last in places:
        start, end = max(0, first - _CONTEXT), min(len(text), last + 2 * _CONTEXT)
        if start and " " in text[start:first]:
            start = text.index(" ", start, first) + 1
        if end < len(text) and " " in text[last:end]:
            end = text.rindex(" ", last, end)
        if windows and start <= windows[-1][1]:
            start, earlier_end = windows.pop()
            end = max(end, earlier_end)
        windows.append((start, end))
    line = " … ".join(" ".join(text[start:end].split()) for start, end in windows)
    return ("…" if windows[0][0] else "") + line + ("…" if windows[-1][1] < len(text.rstrip()) else "")


def _matches_as_prefix(word: str) -> bool:
    last = word.rpartition(" ")[2]
    return len(last) >= _SHORTEST_START and not last[-1].isdigit()


def _pattern(word: str) -> re.Pattern[str]:
    tokens, letter = word.split(), f"[^\\W_{_UNSPACED}]"

    def whole(token: str, is_last: bool) -> str:
        if not re.match(letter, token):
            return token
        # The first letter comes before the lookbehind, which lets the search skip ahead.
        start = f"{token[0]}(?<!{letter}.){token[1:]}"
        return f"{start}{letter}*" if is_last and _matches_as_prefix(word) else f"{start}(?!{letter})"

    return re.compile(r"[\W_]*?".join(whole(token, at == len(tokens)) for at, token in enumerate(tokens, 1)))


def _nearest(places: list[Place], anchor: Place) -> Place:
    at = bisect_left(places, anchor)
    return min(places[max(0, at - 1) : at + 1], key=lambda place: abs(place[0] - anchor[0]))


def _in_original(text: str, places: list[Place]) -> list[Place]:
    signs = _WITH_ITS_MARKS.findall(text)
    starts = [0, *accumulate(map(len, signs))]
    lengths = {sign: len(folded(sign)) for sign in set(signs)}
    ends = list(accumulate(map(lengths.__getitem__, signs)))
    last = len(signs)
    return [(starts[min(last, bisect_right(ends, a))], starts[min(last, bisect_left(ends, b) + 1)]) for a, b in places]
