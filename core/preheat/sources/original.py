"""Opens a source's file again, to show a passage on its real page."""

import os
import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import SequenceMatcher
from enum import Enum, auto
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING

from preheat import macos
from preheat.errors import reason
from preheat.sources import notation
from preheat.sources.boxes import Box, around
from preheat.sources.changes import has_changed
from preheat.sources.document import Span
from preheat.sources.layout.words import Word
from preheat.sources.opening import file_at
from preheat.sources.readers import formats
from preheat.sources.refusals import UnreadableError
from preheat.steps import finish

if TYPE_CHECKING:
    from PIL import Image

    from preheat.sources.layout.margins import Page

_PATIENCE_SECONDS = 5.0
_LONGEST_SIDE = 2200
_PLAIN_SUFFIXES = (".txt", ".md", ".markdown", ".csv", ".tsv", ".log", ".rst")


class FileState(Enum):
    SAME = auto()
    CHANGED = auto()
    GONE = auto()
    PASTED = auto()
    RECEIVED = auto()


@dataclass(frozen=True)
class PagePicture:
    """`pixels` are rows of RGB bytes. The boxes are fractions of the page, and `written` bounds all its text.

    `words` has each word's box, with its range in the source's text.
    """

    width: int
    height: int
    pixels: bytes = field(repr=False)
    marks: tuple[Box, ...]
    written: Box
    words: tuple[tuple[Box, int, int], ...] = field(default=(), repr=False)


def file_state_of(span: Span, ocr_cache: Path) -> FileState:
    if span.is_pasted:
        return FileState.PASTED
    if not span.has_file:
        return FileState.RECEIVED
    if not os.path.isfile(span.path) or macos.is_only_in_the_cloud(os.stat(span.path)):
        return FileState.GONE
    return FileState.CHANGED if has_changed(span, ocr_cache, _PATIENCE_SECONDS) else FileState.SAME


def is_prose(span: Span) -> bool:
    """Whether the source is prose rather than code. Older caches recorded no kind, so the suffix decides for them."""
    suffix = Path(span.path).suffix.lower()
    is_text = span.kind == formats.TEXT.kind if span.kind else formats.by_suffix(suffix) is formats.TEXT
    return span.is_pasted or not is_text or suffix in _PLAIN_SUFFIXES


def is_safe_to_open(span: Span) -> bool:
    """Opening a script could run it, and an imported cache may name any path."""
    suffix = Path(os.path.realpath(span.path)).suffix.lower()
    return is_prose(span) and (suffix in _PLAIN_SUFFIXES or formats.by_suffix(suffix) is not formats.TEXT)


def page_at(span: Span, position: int) -> int:
    return max(0, bisect_right(span.pages, position) - 1)


def page_picture(span: Span, text: str, index: int, marked: tuple[int, int], ocr_cache: Path) -> PagePicture:
    """Render a page. `text` is the source's text, and `marked` the range of it to highlight."""
    from preheat.sources.layout.flow import page_blocks

    try:
        page, image, size = _drawn(span, index, ocr_cache)
    except OSError as error:
        raise UnreadableError(span.name, f"cannot be read: {reason(error)}", "Check its permissions.") from error
    words = [word for blocks in page_blocks(page, page.pieces) for block in blocks for word in block.words]
    first, last = span.pages[index], [*span.pages, len(text)][index + 1]
    start, end = max(marked[0], first), min(marked[1], last)
    marks = _in_lines(_words_of(text[start:end], text[first:start], words)) if start < end else []
    written = around([word.box for word in words]) if words else (0.0, 0.0, *size)

    def share(box: Box) -> Box:
        return (box[0] / size[0], box[1] / size[1], box[2] / size[0], box[3] / size[1])

    placed = tuple((share(word.box), *place) for word, place in _in_the_text(words, text, first, last))
    return PagePicture(image.width, image.height, image.tobytes(), tuple(map(share, marks)), share(written), placed)


def embedded_picture(span: Span, text: str, marked: tuple[int, int], ocr_cache: Path) -> PagePicture | None:
    """The picture whose marker is in the `marked` range of a source without pages, if its file holds one."""
    from preheat.sources.readers import picture

    if not (marker := notation.picture_at(text, *marked)):
        return None
    file = file_at(span.path, span.name, ocr_cache)
    with suppress(OSError, UnreadableError):
        reading = finish(formats.read(file))
        alike = {start: own for start, end, own in reading.pictures if reading.text[start:end] == marker[0]}
        # An excerpt, or the text of an older reader, has other offsets.
        found = alike.get(marker.start()) if reading.text == text or len(alike) != 1 else alike.popitem()[1]
        if found:
            inner = replace(file, content=found.load())
            image = picture.drawn(inner, picture.opened(inner), 0)
            return PagePicture(image.width, image.height, image.tobytes(), (), (0, 0, 1, 1))
    return None


def _drawn(span: Span, index: int, ocr_cache: Path) -> tuple["Page", "Image.Image", tuple[float, float]]:
    from preheat.sources.ocr.recognise import Recogniser
    from preheat.sources.readers import picture
    from preheat.sources.readers.pdf.pages import opened

    file = file_at(span.path, span.name, ocr_cache)
    if span.kind == formats.PICTURE.kind:
        image = picture.opened(file)
        page, shown = finish(picture.page(file, image, index, Recogniser(file))), picture.drawn(file, image, index)
        return page, shown, picture.in_points(shown)
    with opened(file) as pages:
        return finish(pages.read(index)), *pages.drawn(index, _LONGEST_SIDE)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))


def _in_the_text(words: Sequence[Word], text: str, start: int, end: int) -> list[tuple[Word, tuple[int, int]]]:
    """Pair the page's words with their ranges in its text, where the two agree."""
    found = list(re.compile(r"\S+").finditer(text, start, end))
    matcher = SequenceMatcher(None, [_letters(word.text) for word in words], [_letters(each[0]) for each in found])
    blocks = matcher.get_matching_blocks()
    return [(words[own + at], found[other + at].span()) for own, other, length in blocks for at in range(length)]


def _words_of(passage: str, before: str, words: Sequence[Word]) -> Sequence[Word]:
    """The page's words that spell the passage. If it occurs twice, the text `before` it tells which is meant."""
    spellings, wanted = [_letters(word.text) for word in words], _letters(passage)
    places = [match.start() for match in re.finditer(re.escape(wanted), "".join(spellings))] if wanted else []
    if not places:
        return _densest(Counter(filter(None, map(_letters, re.split(r"[\s|]+|<br>", passage)))), spellings, words)
    at, ends = places[min(_letters(before).count(wanted), len(places) - 1)], list(accumulate(map(len, spellings)))
    return words[bisect_right(ends, at) : bisect_right(ends, at + len(wanted) - 1) + 1]


def _densest(wanted: Counter[str], spellings: list[str], words: Sequence[Word]) -> list[Word]:
    """The best match in any order, since table cells and right-to-left words are not drawn in the text's order."""
    length = wanted.total() + 2
    starts = [at for at, spelling in enumerate(spellings) if spelling in wanted]
    shared = {at: (Counter(spellings[at : at + length]) & wanted).total() for at in starts}
    best = max(shared, key=shared.__getitem__, default=None)
    if best is None or shared[best] < 0.6 * wanted.total():
        return []
    found = []
    for word, spelling in zip(words[best : best + length], spellings[best:], strict=False):
        if wanted[spelling] > 0:
            wanted[spelling] -= 1
            found.append(word)
    return found


def _in_lines(words: Sequence[Word]) -> list[Box]:
    lines: list[list[Word]] = []
    for word in words:
        if lines and abs(lines[-1][-1].base - word.base) < word.size / 2:
            lines[-1].append(word)
        else:
            lines.append([word])
    return [around([word.box for word in line]) for line in lines]
