"""Puts an accent that is drawn as a glyph of its own, as TeX draws it, onto its letter."""

import re
import unicodedata

import numpy as np
from numpy.typing import NDArray

# It keeps an accent's place in the text, whose offsets are PDFium's.
MOVED = "\ufdda"
_COMBINING = dict(
    zip("`´ˆ˜¯˘˙¨˚˝ˇ¸˛", "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327\u0328", strict=True)
)
_ACCENT = re.compile(f"[{''.join(_COMBINING)}]")


def with_accents_on_letters(text: str, inked: NDArray[np.intp], boxes: NDArray[np.float64]) -> str:
    """`boxes` are those of the glyphs at the offsets in `inked`. A moved accent is given its neighbour's box."""
    signs = list(text) if _ACCENT.search(text) else []
    for accent in _ACCENT.finditer(text):
        at = int(np.searchsorted(inked, accent.start()))
        x, y = (boxes[at, :2] + boxes[at, 2:]) / 2
        for near in (near for near in (at + 1, at - 1) if 0 <= near < len(inked)):
            left, top, right, bottom = boxes[near]
            letter = unicodedata.normalize("NFC", signs[inked[near]].replace("ı", "i") + _COMBINING[accent[0]])
            if left < x < right and top < y < bottom and len(letter) == 1:
                start, end = sorted((accent.start(), int(inked[near])))
                signs[start : end + 1], boxes[at] = [letter, *MOVED * (end - start)], boxes[near]
                break
    return "".join(signs) or text
