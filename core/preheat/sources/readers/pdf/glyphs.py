"""A PDF page's glyphs as words. Each call into PDFium costs as much as a line of Python, so most work is on arrays."""

import ctypes
import math
import re
import unicodedata
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pypdfium2 import raw

from preheat.sources import notation
from preheat.sources.boxes import Box, around, overlap
from preheat.sources.layout.words import RIGHT_TO_LEFT, Word
from preheat.sources.readers.office import symbols
from preheat.sources.readers.pdf.accents import MOVED, with_accents_on_letters
from preheat.sources.readers.pdf.drawing import NO_COLOUR, Drawing, Text, address, set_active
from preheat.sources.readers.pdf.geometry import shown_matrix
from preheat.sources.readers.pdf.visibility import Glyphs, Visibility, visibilities

SLANTED = 4
_FAINT = 140
# The same functions with plain addresses, which are several times as fast. They hold the GIL.
_TEXT_OBJECT = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int)(
    address(raw.FPDFText_GetTextObject) or 0
)
_LOOSE_BOX = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(
    address(raw.FPDFText_GetLooseCharBox) or 0
)
_LAM_ALEF = re.compile("ل[اأإآ]")
_UNMAPPED = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\ue000-\uf8ff\ufffd\uffff]")
_SHAPED = re.compile("[\ufb00-\ufdff\ufe70-\ufefc]")
# A symbol font has none of these characters, so they are its raw codes, reported as if they were letters.
_MISNAMED = re.compile("[\uf020-\uf0ffA-Za-z£¥³¹»¨ýþü]")
_BLANKS = [ord(sign) for sign in " \t\r\n\xa0\u2002\u2003\u2009\u200b\u202f\u3000\ufeff"]


@dataclass
class Typed:
    """`words` is keyed by rotation in quarter turns, or `SLANTED`. `unmapped` are glyphs with no known character."""

    words: dict[int, list[Word]] = field(default_factory=lambda: defaultdict(list))
    unmapped: list[Box] = field(default_factory=list)
    has_hidden_text: bool = False
    has_blacked_out_text: bool = False
    has_recognised_text: bool = False

    @property
    def all_words(self) -> list[Word]:
        return [word for words in self.words.values() for word in words]


@dataclass(frozen=True)
class _Run:
    """The properties of a run of glyphs in one font and line. `origin` is in display coordinates."""

    turns: int
    size: float
    origin: tuple[float, float]
    symbol_font: str
    lacks_map: bool


def typed_on(page: Any, drawing: Drawing, annotations: Sequence[Box]) -> Typed:
    """`annotations` are the bounds of those that could cover text."""
    set_active(drawing.copies, False)
    text_page = page.get_textpage()
    set_active(drawing.copies, True)
    try:
        return _Glyphs(page, text_page, drawing).typed(annotations)
    finally:
        text_page.close()


class _Glyphs:
    def __init__(self, page: Any, text_page: Any, drawing: Drawing) -> None:
        self._handle, self._drawing, self._matrix = text_page.raw, drawing, shown_matrix(page)
        self._page, self._size, count = page, page.get_size(), text_page.count_chars()
        text = text_page.get_text_range(errors="replace") if count else ""
        if len(text) != count:
            text = "".join(chr(min(raw.FPDFText_GetUnicode(self._handle, at), 0x10FFFF)) for at in range(count))
        # PDFium gives one code both for a hyphen at a line's end and for a glyph without a character.
        text = re.sub(
            "[\ufffe\x02]", lambda at: "-" if raw.FPDFText_IsHyphen(self._handle, at.start()) else "\ufffd", text
        )
        self._text = text.replace("\xad", "-")
        codes = np.frombuffer(self._text.encode("utf-32-le", "surrogatepass"), np.uint32)
        self._inked = np.flatnonzero(~np.isin(codes, _BLANKS))
        self._boxes = self._shown_boxes()
        self._text = with_accents_on_letters(self._text, self._inked, self._boxes)
        self._is_space = np.frombuffer(self._text.encode("utf-32-le", "surrogatepass"), np.uint32) == ord(" ")

    def typed(self, annotations: Sequence[Box]) -> Typed:
        typed = Typed()
        if not len(self._inked):
            return typed
        glyphs = self._with_objects()
        run_starts = self._run_starts(glyphs)
        runs = [self._run(int(self._inked[at])) for at in run_starts]
        run_of = np.searchsorted(run_starts, np.arange(len(self._inked)), "right") - 1
        turns, sizes = np.array([run.turns for run in runs])[run_of], np.array([run.size for run in runs])[run_of]
        bases = np.array([_upright(*run.origin, run.turns)[1] for run in runs])[run_of]
        left, top, right, bottom = self._boxes.T
        lefts = np.choose(turns, [left, top, -right, -bottom, left])
        rights = np.choose(turns, [right, bottom, -left, -top, right])
        gaps = np.maximum(lefts[1:] - rights[:-1], lefts[:-1] - rights[1:])
        is_other = (abs(np.diff(bases)) > 0.05 * sizes[1:]) | (abs(np.diff(sizes)) > 0.05 * sizes[1:])
        is_apart = ((gaps > 0.15 * sizes[1:]) | is_other) & (turns[1:] != SLANTED)
        seen = visibilities(self._page, glyphs, self._drawing, annotations)
        numbers: dict[Box | None, int] = {}
        clips = np.array([numbers.setdefault(text.clip, len(numbers)) for text in glyphs.texts])[glyphs.owners]
        breaks = (np.diff(self._inked) > 1) | is_apart | np.diff([turns, seen, clips]).any(axis=0)
        starts = np.flatnonzero(np.concatenate([[True], breaks]))
        firsts, ends = self._inked[starts], self._inked[np.append(starts[1:], len(self._inked)) - 1] + 1
        lows = [np.minimum.reduceat(edge, starts).tolist() for edge in (lefts, left, top)]
        highs = [np.maximum.reduceat(edge, starts).tolist() for edge in (rights, right, bottom)]
        texts = [
            self._text[first:end].replace(MOVED, "") for first, end in zip(firsts.tolist(), ends.tolist(), strict=True)
        ]
        boxes = zip(*lows[1:], *highs[1:], strict=True)
        measures = (lows[0], highs[0], bases[starts].tolist(), sizes[starts].tolist())
        owners = glyphs.owners[starts]
        is_faint = np.array([_is_faint(text) for text in glyphs.texts])[owners].tolist()
        is_typed = (
            not self._text[first - 2 : first - 1].isdigit() or not raw.FPDFText_IsGenerated(self._handle, first - 1)
            for first in firsts.tolist()
        )
        words = map(
            Word, texts, *measures, boxes, self._is_space[firsts - 1].tolist(), repeat(False), is_faint, is_typed
        )
        columns = (firsts.tolist(), run_of[starts].tolist(), seen[starts].tolist(), owners.tolist())
        for whole, first, number, visibility, owner in zip(words, *columns, strict=True):
            if not (whole.text.strip("_") if visibility else whole.text):  # A field may cover its blank.
                continue
            run = runs[number]
            word = self._clipped(whole, glyphs.texts[owner].clip, run.turns)
            if word is None or visibility == Visibility.HIDDEN:
                typed.has_hidden_text = True
            elif visibility == Visibility.BLACKED_OUT:
                typed.has_blacked_out_text = True
                _add_blacked_out(typed.words[run.turns], word)
            else:
                typed.has_recognised_text |= visibility == Visibility.RECOGNISED
                is_plain = word.text.isascii() and word.text.isprintable() and not (run.lacks_map or run.symbol_font)
                typed.words[run.turns].append(word if is_plain else self._spelled(word, first, run, typed))
        return typed

    def _shown_boxes(self) -> NDArray[np.float64]:
        edges = np.zeros((len(self._inked), 4), np.float32)
        places = range(edges.ctypes.data, edges.ctypes.data + edges.nbytes, 16)
        deque(map(_LOOSE_BOX, repeat(address(self._handle)), self._inked.tolist(), places), 0)
        edges = np.nan_to_num(edges, posinf=0, neginf=0)
        a, b, c, d, e, f = self._matrix.get()
        xs, ys = a * edges[:, ::2] + c * edges[:, 1::2] + e, b * edges[:, ::2] + d * edges[:, 1::2] + f
        return np.column_stack([pick(*ends.T) for pick in (np.minimum, np.maximum) for ends in (xs, ys)]).astype(float)

    def _run_starts(self, glyphs: Glyphs) -> NDArray[np.intp]:
        """A loose box is as high as its font, so glyphs of one size on one line share two of its edges."""
        is_upright = self._run(int(self._inked[len(self._inked) // 2])).turns % 2 == 0
        across = self._boxes[:, 1::2] if is_upright else self._boxes[:, ::2]
        fonts = np.array([text.font for text in glyphs.texts])[glyphs.owners]
        is_new = (abs(np.diff(across, axis=0)) > 0.01).any(axis=1) | (np.diff(fonts) != 0)
        return np.flatnonzero(np.concatenate([[True], is_new]))

    def _run(self, at: int) -> _Run:
        x, y, own, name = ctypes.c_double(), ctypes.c_double(), raw.FS_MATRIX(), ctypes.create_string_buffer(128)
        raw.FPDFText_GetCharOrigin(self._handle, at, x, y)
        raw.FPDFText_GetMatrix(self._handle, at, own)
        raw.FPDFText_GetFontInfo(self._handle, at, name, len(name), None)
        size, page = raw.FPDFText_GetFontSize(self._handle, at), self._matrix
        along = (size * (own.a * page.a + own.b * page.c), size * (own.a * page.b + own.b * page.d))
        quarters = math.atan2(along[1], along[0]) / (math.pi / 2)
        turns = round(quarters) % 4 if abs(quarters - round(quarters)) < 0.06 else SLANTED
        size = abs(size) * math.hypot(own.c, own.d)
        if not 2 < size < 1000:  # A bitmap font's size is in its glyphs.
            box = self._boxes[np.searchsorted(self._inked, at)]
            size = max(1.0, float(box[2] - box[0] if turns % 2 else box[3] - box[1]))
        lacks_map = raw.FPDFText_HasUnicodeMapError(self._handle, at) == 1
        return _Run(turns, size, page.on_point(x.value, y.value), _symbol_font(name.value), lacks_map)

    def _with_objects(self) -> Glyphs:
        numbers = {place: number for number, place in enumerate(self._drawing.texts)}
        places = map(_TEXT_OBJECT, repeat(address(self._handle)), self._inked.tolist())
        owners = np.fromiter(map(numbers.get, places, repeat(len(numbers))), np.intp)
        unknown = Text(None, len(self._drawing.fills), NO_COLOUR, None)
        return Glyphs(self._handle, self._inked, self._boxes, owners, [*self._drawing.texts.values(), unknown])

    def _clipped(self, word: Word, clip: Box | None, turns: int) -> Word | None:
        """A word that shows only in part keeps all its letters, since part of a number would be another number."""
        left, top, right, bottom = word.box
        if right < 0 or bottom < 0 or left > self._size[0] or top > self._size[1]:
            return None
        if clip is None or (box := overlap(word.box, clip)) == word.box:
            return word
        if box[2] - box[0] < 0.3 * min(right - left, word.size) or box[3] - box[1] < 0.3 * min(bottom - top, word.size):
            return None
        # The next cell's text begins right after a cut. A gap keeps the two apart.
        end = box[2] if box[2] > right - 1 else max(box[0] + 1, box[2] - word.size)
        return word._replace(box=box) if turns else word._replace(left=box[0], right=end, box=box)

    def _right_to_left(self, text: str, first: int) -> str:
        """Undo PDFium's reversal of the letters within one glyph, such as lam and alef, when it reverses a word."""
        start = int(np.searchsorted(self._inked, first))
        signs = zip(text, self._boxes[start : start + len(text), 0].tolist(), strict=True)
        glyphs = ("".join(sign for sign, _ in glyph) for _, glyph in groupby(signs, lambda sign: sign[1]))
        return "".join(glyph[::-1] if _is_reversed(glyph) else glyph for glyph in glyphs)

    def _has_a_raw_code(self, text: str, first: int) -> bool:
        """A font's map may lack single glyphs. PDFium then gives a glyph's number as if it were a letter."""
        letters = (at for at, sign in enumerate(text, first) if sign.isalpha() and not sign.isascii())
        return any(raw.FPDFText_HasUnicodeMapError(self._handle, at) == 1 for at in letters)

    def _spelled(self, word: Word, first: int, run: _Run, typed: Typed) -> Word:
        text, is_right_to_left = word.text, RIGHT_TO_LEFT.search(word.text)
        if not text.isascii():
            text = self._right_to_left(text, first) if is_right_to_left else text
            text = text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
            text = _SHAPED.sub(lambda sign: unicodedata.normalize("NFKC", sign[0]), text)
        if run.symbol_font:
            text = _MISNAMED.sub(lambda sign: symbols.as_shown(sign[0], run.symbol_font), text)
        if run.lacks_map or _UNMAPPED.search(text) or self._has_a_raw_code(word.text, first):
            typed.unmapped.append(word.box)
        return word._replace(
            text=_UNMAPPED.sub("\ufffd", text), follows_space=word.follows_space and not is_right_to_left
        )


def _is_reversed(glyph: str) -> bool:
    """A ligature that has a character of its own is expanded after the reversal, and so is in order."""
    return bool(glyph.isalpha() and RIGHT_TO_LEFT.match(glyph) and not _LAM_ALEF.fullmatch(glyph))


def _is_faint(text: Text) -> bool:
    red, green, blue, alpha = text.colour
    return alpha > 0 and 255 - (255 - max(0, red + green + blue) / 3) * alpha / 255 > _FAINT


def _add_blacked_out(words: list[Word], word: Word) -> None:
    """One marker stands for all the words that follow each other in a line."""
    last = words[-1] if words else word
    if last.text == notation.BLACKED_OUT and last.base == word.base and abs(word.left - last.right) < word.size:
        words[-1] = last._replace(right=word.right, box=around([last.box, word.box]))
    else:
        words.append(word._replace(text=notation.BLACKED_OUT, is_faint=False))


def _symbol_font(name: bytes) -> str:
    if re.search(rb"(^|\+)(Symbol(MT)?|StandardSym\w+)$", name):
        return "Symbol"
    return "Wingdings" if re.search(rb"(^|\+)Wingdings(-Regular)?$", name) else ""


def _upright(x: float, y: float, turns: int) -> tuple[float, float]:
    return [(x, y), (y, -x), (-x, -y), (-y, x), (x, y)][turns]
