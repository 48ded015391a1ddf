"""Joins lines, and decides whether a hyphen at a line's end belongs to its word."""

import re
from bisect import bisect_left
from collections.abc import Container, Iterable, Sequence
from functools import cache
from itertools import pairwise

from preheat.sources.layout.words import UNSPACED

# This follows a hyphen at a line's end, until the whole text is known.
_BREAK = "\xad"
_BROKEN = re.compile(rf"\b(\w+)-{_BREAK}(?=(\w*))")
_CONJUNCTIONS = ("and", "or", "und", "oder", "bzw")


def joint(line: str, following: str) -> str:
    """The text between two lines of a paragraph."""
    if ends_in_hyphen(line):
        return _BREAK
    return "" if UNSPACED.match(line[-1]) and UNSPACED.match(following[0]) else " "


def ends_in_hyphen(line: str) -> bool:
    return line.endswith("-") and line[-2:-1].isalnum()


def joined_lines(lines: Iterable[str]) -> str:
    texts = list(lines)
    return "".join(texts[:1] + [joint(before, text) + text for before, text in pairwise(texts)])


def mended(text: str, offsets: Sequence[int]) -> tuple[str, list[int]]:
    """Join the words that `joint` left broken. Return the text, and where each of the offsets now lies in it."""
    if _BREAK not in text:
        return text, list(offsets)
    whole = re.sub(rf"\b\w+(?:-{_BREAK}\w*)+", " ", text).casefold()
    spellings = set(re.findall(r"\w+", whole)) | {"-".join(pair) for pair in re.findall(r"\b(\w+)-(?=(\w+))", whole)}
    english = _english()
    is_english = 2 * sum(word in english for word in spellings) > sum(map(str.isalpha, spellings))
    places, removed = [], [0]

    def mend(match: re.Match[str]) -> str:
        written = match[1] + _between(match[1], match[2], spellings, english if is_english else ())
        places.append(match.end() - 1)
        removed.append(removed[-1] + len(match[0]) - len(written))
        return written

    return _BROKEN.sub(mend, text), [offset - removed[bisect_left(places, offset)] for offset in offsets]


def _between(head: str, tail: str, spellings: Container[str], dictionary: Container[str]) -> str:
    """The text's own spelling decides, then the dictionary. Most hyphens at a line's end only divide a word."""
    if not (head.isalpha() and tail.isalpha()) or (tail[0].isupper() and not (head + tail).isupper()):
        return "-"
    if len(head) > 1 and head.isupper() and tail.islower():
        return "-"
    head, tail = head.casefold(), tail.casefold()
    if f"{head}-{tail}" in spellings:
        return "-"
    if head + tail in spellings or (head + tail in dictionary and head != "non"):
        return ""
    if tail in _CONJUNCTIONS:
        return "- "
    return "-" if head in dictionary and tail in dictionary and len(tail) > 2 and tail != "ing" else ""


@cache
def _english() -> Container[str]:
    from spellchecker import SpellChecker

    return frozenset(SpellChecker().word_frequency.dictionary)
