"""Normalises a text by dropping what a faithful quotation may alter, and maps matches back to the original."""

import re
import unicodedata
from collections.abc import Iterator
from functools import cache

from preheat.sources.layout.words import UNSPACED

_GONE, _MINUS, _BETWEEN_DIGITS, _TIMES = "\ufdd7", "\ufdd8", "\ufdd9", "\ufdda"
_DASHES = "-‐‑‒–—―−"
_MINUSES, _MONEY = "-‐‑‒–−－", "$€£¥￥₹₩₽₪₺"
_SPACED_LETTER = r"[^\W\d\u0e00-\u0e7f\u3040-\u9fff\uac00-\ud7a3]"
_RAISED = "⁰¹²³⁴⁵⁶⁷⁸⁹⁻"
_DROPPED = f"\"'‘’‚“”„«»‹›「」『』*`\\[]|#{_DASHES}{_GONE}"
_SAME = {"。": ".", "、": ",", "،": ",", "؟": "?", _MINUS: "-", _BETWEEN_DIGITS: " ", _TIMES: "*", "×": "*"}
_TO_RAISED = str.maketrans("0123456789-^", _RAISED + _GONE)
# Each match is replaced by the same number of characters, so that positions do not shift.
_IN_CONTEXT = re.compile(
    r"(?P<gone>\[\^\w{1,8}\]|<br>|_(?:(?<![^\W_].)|(?!_{0,2}[^\W_]))|\]\([^()\s]{1,500}(?: \"[^\"\n]*\")?\)"
    rf"|[{_RAISED}](?:(?<=[^\W\d]{{3}}.)|(?<=[.,;:”\"].))[{_RAISED}]*)"
    rf"|(?P<minus>[{_DASHES}](?:(?<=\d.)|(?<=\d .))(?=\s*\d)|[{_MINUSES}](?<!{_SPACED_LETTER}.)(?=[{_MONEY}.]?\d))"
    r"|(?P<apart>[\s|](?<=\d.)(?!\d{3}\b)[\s|]*(?=\d)|[ |](?<=\d.)[ |]+(?=\d))"
    r"|(?P<times>\*(?:(?<=\w.)|(?<=\w .))(?= ?\d)(?<!\*\*))|(?P<raised>\^-?\d+)"
    # A scan holds the GIL until it finds a match. These stay as they are, and let the window draw during a long text.
    r"|(?P<kept>[.。\n])"
)
_JOINED_BEFORE = re.compile(r"[^\W_](?:_|[-‐‑]\n?|['’])?$")
_NUMBER_BEFORE = re.compile(rf"(?:[{_MINUSES}][{_MONEY}.]?|\d[.,/*:]|(?<![\w.])\.|\d ?[{_DASHES}] ?)$")
_JOINED_AFTER = re.compile(r"_?[^\W_]|[-‐‑]\n?\w|['’]t\b")
_NUMBER_AFTER = re.compile(rf"[.,/*:^]\d| ?[{_DASHES}] ?\d|[ \xa0\u202f]\d{{3}}\b")


class Folded:
    def __init__(self, text: str) -> None:
        import numpy as np  # Imported late, since every command loads this module at start-up.

        self.original = text
        marked = _IN_CONTEXT.sub(_in_context, text)
        codes = np.frombuffer(marked.encode("utf-32-le", "surrogatepass"), np.uint32)
        used = np.flatnonzero(np.bincount(codes)).tolist()
        table = {code: _folded(chr(code)) for code in used}
        lengths = np.zeros(max(used, default=0) + 1, np.uint8)
        lengths[used] = [len(table[code]) for code in used]
        self.text = marked.translate(table)
        self._ends = np.cumsum(lengths[codes], dtype=np.int32)

    def occurrences(self, piece: str, start: int = 0, end: int | None = None) -> Iterator[tuple[int, int]]:
        """Where a folded piece occurs as whole words and whole numbers. All positions are in the original text."""
        import numpy as np

        at, stop = self._before(start), len(self.text) if end is None else self._before(end)
        while (at := self.text.find(piece, at, stop)) >= 0:
            first, last = self._ends.searchsorted(np.array([at, at + len(piece) - 1], np.int32), "right").tolist()
            if self._is_whole(first, last + 1):
                yield first, last + 1
            at += 1

    def _before(self, position: int) -> int:
        return int(self._ends[min(position, len(self._ends)) - 1]) if position and len(self._ends) else 0

    def _is_whole(self, start: int, end: int) -> bool:
        """“pay 100” is not in “pay 1000”, “18” in “-18”, nor “refundable” in “non-refundable”."""
        text, first, last = self.original, self.original[start], self.original[end - 1]
        before = text[max(0, start - 4) : start]
        if _is_spaced(first) and _JOINED_BEFORE.search(before) and not _is_elision(before):
            return False
        is_group = re.match(r"\d{3}\b", text[start : start + 4]) and re.search(
            r"(?<![\d.])\d{1,3}[ \xa0\u202f]$", before
        )
        if (first.isdigit() or first in f"{_MONEY}.") and (_NUMBER_BEFORE.search(before) or is_group):
            return False
        if last.isdigit() and _NUMBER_AFTER.match(text, end):
            return False
        following = text[end : end + 1]
        is_mark = following in _RAISED and text[max(0, end - 3) : end].isalpha()
        return not (_is_spaced(last) and _JOINED_AFTER.match(text, end)) or is_mark or bool(UNSPACED.match(following))


def _is_spaced(sign: str) -> bool:
    """Whether spaces delimit this character's words. Korean has spaces, but attaches particles to its words."""
    return sign.isalnum() and not UNSPACED.match(sign) and not "\uac00" <= sign <= "\ud7a3"


def _is_elision(before: str) -> bool:
    """French “d’avance” is two words, and so is a Latin word after a Chinese one."""
    return bool(re.search(r"\b(?:[cdjlmnst]|qu)['’]$", before, re.IGNORECASE) or UNSPACED.match(before[-1]))


def _in_context(match: re.Match[str]) -> str:
    if match.lastgroup == "kept":
        return match[0]
    if match.lastgroup == "raised":
        return match[0].translate(_TO_RAISED)
    first = {"minus": _MINUS, "apart": _BETWEEN_DIGITS, "times": _TIMES}.get(match.lastgroup or "", _GONE)
    return first + _GONE * (len(match[0]) - 1)


@cache
def _folded(sign: str) -> str:
    if sign in _SAME or sign in _RAISED:
        return _SAME.get(sign, sign)
    # Decomposed, so that an accent matches however it is stored.
    plain = unicodedata.normalize("NFKD", sign).casefold()
    return "".join(
        part for part in plain if not (part in _DROPPED or part.isspace() or unicodedata.category(part) == "Cf")
    )
