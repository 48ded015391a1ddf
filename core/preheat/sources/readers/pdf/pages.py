"""An open PDF. A page is read from its text, or with OCR if it has too little."""

import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import pypdfium2
from PIL import Image

from preheat.sources import notation
from preheat.sources.boxes import Box, area, gaps_between, holds_middle, overlap
from preheat.sources.file import File
from preheat.sources.layout.inserts import Picture, lines_in
from preheat.sources.layout.margins import Page, without_line_numbers
from preheat.sources.layout.pieces import evened, pieces_of
from preheat.sources.layout.ruled import Rules, joined
from preheat.sources.layout.words import UNSPACED, Word
from preheat.sources.ocr.recognise import LONGEST_SIDE, LONGEST_SIDE_OF_A_FIGURE, Recogniser, on_pages
from preheat.sources.readers.pdf.annotations import Annotations, annotations_of, covers_on
from preheat.sources.readers.pdf.drawing import Drawing, Raster, drawing_of
from preheat.sources.readers.pdf.figures import figures_of
from preheat.sources.readers.pdf.glyphs import SLANTED, Typed, typed_on
from preheat.sources.readers.pdf.marks import check_boxes, with_struck, with_ticks, without_boxes_under
from preheat.sources.readers.pdf.watermarks import without_watermarks
from preheat.sources.refusals import damaged, locked
from preheat.steps import Steps

_PDFIUM = threading.Lock()  # PDFium is not thread-safe, even across documents.
_DOTS_PER_POINT = 300 / 72
_FEW_LETTERS = 300
_WORDS_IN_A_STAMP = 8
_OUTLINED_SEGMENTS = 1500


@dataclass(frozen=True)
class _Content:
    size: tuple[float, float]
    label: str
    drawing: Drawing
    typed: Typed
    annotations: Annotations


@contextmanager
def opened(file: File) -> Iterator["Pages"]:
    try:
        with file.open() as stream:
            with _PDFIUM:
                pdf = pypdfium2.PdfDocument(stream)
                pdf.init_forms()
                pages = Pages(file, pdf)
            try:
                yield pages
            finally:
                with _PDFIUM:
                    pdf.close()
    except pypdfium2.PdfiumError as error:
        if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
            raise locked(file.name) from error
        raise damaged(file.name, "PDF") from error


class Pages:
    def __init__(self, file: File, pdf: Any) -> None:
        self.count = len(pdf)
        self.attachments = [pdf.get_attachment(at).get_name() for at in range(pdf.count_attachments())]
        self.is_dynamic_form = pdf.get_formtype() == pypdfium2.raw.FORMTYPE_XFA_FULL
        self._pdf, self._recogniser = pdf, Recogniser(file)
        self._noted: defaultdict[str, list[int]] = defaultdict(list)
        self._rasters: dict[int, set[Raster]] = {}

    def read(self, index: int) -> Steps[Page]:
        content = self._content(index)
        typed = content.typed
        if is_garbled := _is_garbled(typed):
            self._note("has a font{} that does not say which letters it shows, so that text was not copied", index)
            unmapped, typed.unmapped = set(typed.unmapped), []
            typed.words = {turns: [w for w in words if w.box not in unmapped] for turns, words in typed.words.items()}
        page, is_upright = _typed_page(index, content)
        is_scan = is_garbled or self._is_scan(index, content)
        has_pasted_scan = not is_scan and (yield from self._add_figures(page, content, is_upright))
        is_recognised = (is_scan or has_pasted_scan) and (yield from self._add_recognised(page, content, is_upright))
        if is_scan and not is_recognised:
            yield from self._add_figures(page, content, is_upright)
        self._take_notes(page, content, is_recognised=is_recognised)
        if len(prose := without_line_numbers(page.pieces)) < len(page.pieces):
            self._note("has line numbers in the margin{}, which were left out", index)
            page.pieces = prose
        return page

    def drawn(self, index: int, longest_side: int) -> tuple[Image.Image, tuple[float, float]]:
        """The page as it is shown, and its size in points."""
        with self._page(index) as page:
            return page.render(longest_side / max(page.get_size())).to_pil().convert("RGB"), page.get_size()

    def notes(self) -> list[str]:
        own = [note.format(on_pages(pages, self.count)) for note, pages in self._noted.items()]
        fonts = [note for note in own if note.startswith("has a font")]
        return list(dict.fromkeys(fonts + self._recogniser.notes(self.count) + own))

    @contextmanager
    def _page(self, index: int) -> Iterator[Any]:
        with _PDFIUM:
            page = self._pdf[index]
            try:
                yield page
            finally:
                page.close()

    def _content(self, index: int) -> _Content:
        with self._page(index) as page:
            typed = typed_on(page, drawing := drawing_of(page), covers_on(page))
            self._rasters[index] = set(drawing.pictures)
            annotations = annotations_of(page, self._pdf.formenv, typed.all_words)
            return _Content(page.get_size(), self._pdf.get_page_label(index), drawing, typed, annotations)

    def _for_ocr(self, index: int, box: Box, longest_side: int) -> Image.Image:
        with self._page(index) as page:
            scale = min(_DOTS_PER_POINT, longest_side / max(box[2] - box[0], box[3] - box[1]))
            crop = (box[0], page.get_height() - box[3], page.get_width() - box[2], box[1])
            image: Image.Image = page.render(scale, crop=crop, may_draw_forms=False, grayscale=True).to_pil().copy()
            return image

    def _recurs(self, index: int, picture: Raster) -> bool:
        """Whether a neighbouring page has the same picture in the same place, as it would a logo or a background."""
        for other in (index - 1, index - 2, index + 1, index + 2):
            if other not in self._rasters and 0 <= other < self.count:
                with self._page(other) as page:
                    self._rasters[other] = set(drawing_of(page).pictures)
            if picture in self._rasters.get(other, ()):
                return True
        return False

    def _is_scan(self, index: int, content: _Content) -> bool:
        """Whether the page's text is a picture or outlines. A scan may have a typed stamp, fax line or page number."""
        words, drawing = content.typed.all_words, content.drawing
        if content.typed.has_recognised_text:
            return False
        letters = sum(len(word.text) for word in words)
        if letters < _FEW_LETTERS and drawing.segments > (_OUTLINED_SEGMENTS if words else 50):
            return True
        covered = sum(area(picture.box) for picture in drawing.pictures)
        if not words or covered < 0.6 * content.size[0] * content.size[1]:
            return not words and covered > 0
        largest = max(drawing.pictures, key=lambda picture: area(picture.box))
        is_background = len(words) > _WORDS_IN_A_STAMP and self._recurs(index, largest)
        return sum(area(word.box) for word in words) < 0.05 * covered and not is_background

    def _add_recognised(self, page: Page, content: _Content, is_upright: bool) -> Steps[bool]:
        """Add the words that only OCR finds, apart from those in figures. Return whether there are any."""
        draw = partial(self._for_ocr, page.index, (0, 0, *content.size), LONGEST_SIDE)
        seen = yield from self._recogniser.page(page.index, self.count, draw, content.size)
        words = _unknown(seen.words, content.typed.all_words + content.annotations.values)
        words = [word for word in words if not any(holds_middle(picture.box, word.box) for picture in page.pictures)]
        if not words:
            self._recogniser.forget_page(page.index)
            return False
        typed = [word for piece in page.pieces for word in piece.words]
        if not is_upright or seen.height != page.height:
            page.turned, typed, page.height = [typed, *page.turned], [], seen.height
        page.rules = seen.rules if seen.rules.level and len(words) > len(typed) else page.rules
        page.pieces = pieces_of(typed + words, page.rules.upright)
        return True

    def _add_figures(self, page: Page, content: _Content, is_upright: bool) -> Steps[bool]:
        """Put a page's figures in place of their labels. Return whether a picture turned out to be a scan of prose."""
        pictures, has_scan = [], False
        for figure in figures_of(content.drawing, page.pieces, content.size, partial(self._recurs, page.index)):
            labels = list(figure.labels) if is_upright else []
            if figure.is_raster:
                draw = partial(self._for_ocr, page.index, figure.box, LONGEST_SIDE_OF_A_FIGURE)
                seen = yield from self._recogniser.labels(page.index, self.count, draw, content.size, figure.box)
                if seen.is_prose and not figure.has_caption:
                    has_scan = True
                    continue
                labels += pieces_of(_unknown(seen.words, content.typed.all_words))
            page.pieces = [piece for piece in page.pieces if piece not in labels]
            pictures.append(Picture(figure.box, lines_in(labels)))
        page.pictures = pictures
        return has_scan

    def _take_notes(self, page: Page, content: _Content, *, is_recognised: bool) -> None:
        typed, page_area = content.typed, content.size[0] * content.size[1]
        has_ornaments = any(
            area(box) > 0.002 * page_area and not any(holds_middle(picture.box, box) for picture in page.pictures)
            for box, _ in content.drawing.pictures
        )
        is_read = is_recognised or typed.has_recognised_text
        conditions = {
            "has no text{}": not (typed.all_words or is_read or content.annotations.values),
            notation.PICTURES_NOTE: bool(page.pictures),
            notation.ORNAMENTS_NOTE: has_ornaments and not is_read,
            "has a scan{} whose text other software had recognised, and may hold mistakes": typed.has_recognised_text,
            "has hidden text{}, which was left out": typed.has_hidden_text,
            "has text under a black box{}, which was left out": typed.has_blacked_out_text,
            "has a font{} that does not identify all its characters, so some may be wrong": bool(typed.unmapped),
            "has drawn annotations, stamps or attached files{}, which were not read": content.annotations.has_unread,
            "has a digital signature{}, whose name and date were not read": content.annotations.has_signature,
        }
        for note in filter(conditions.get, conditions):
            self._note(note, page.index)

    def _note(self, note: str, index: int) -> None:
        self._noted[note].append(index)


def _typed_page(index: int, content: _Content) -> tuple[Page, bool]:
    """The page with only its typed words, and whether most of them are upright."""
    drawing, annotations = content.drawing, content.annotations
    directions, watermarks = without_watermarks(content.typed.words)
    slanted = " ".join(word.text for word in directions.get(SLANTED, ()))
    directions = {turns: _in_lines(words) for turns, words in directions.items() if words and turns != SLANTED}
    turns = max(directions, key=lambda turns: len(directions[turns]), default=0)
    rules = Rules() if turns else Rules(joined(drawing.level), joined(drawing.upright))
    words = with_struck(directions.pop(turns, []), [] if turns else drawing.level, annotations.struck)
    words = evened(words) if content.typed.has_recognised_text else words
    words = without_boxes_under(words, annotations.values) + annotations.values
    words = with_ticks(words if turns else words + check_boxes(drawing, words), annotations.strokes)
    pieces = pieces_of(words, rules.upright)
    remarks, turned = [slanted, *annotations.remarks], list(directions.values())
    return Page(index, content.size[1], pieces, rules, content.label, turned, remarks, (), watermarks), not turns


def _is_garbled(typed: Typed) -> bool:
    """Whether unmapped glyphs are nonsense. Old TeX fonts have no map but use ASCII, so their words look normal."""
    boxes = set(typed.unmapped)
    text = "".join(word.text for word in typed.all_words if word.box in boxes) if boxes else ""
    if len(text) < 12 or len(text) < 0.05 * sum(len(word.text) for word in typed.all_words):
        return False
    small_letters, vowels = len(re.findall("[a-z]", text)), len(re.findall("[aeiou]", text))
    return not (small_letters > 0.5 * len(text) and 0.3 < vowels / small_letters < 0.5)


def _in_lines(words: list[Word]) -> list[Word]:
    """Turn vertical Japanese or Chinese, which has a “line” for each character, into lines in drawing order."""
    steps = [(one, other) for one, other in pairwise(words) if len(one.text) == 1 and UNSPACED.match(one.text)]
    if (
        sum(abs(one.left - other.left) < one.size / 2 and other.base > one.base for one, other in steps)
        <= len(words) / 2
    ):
        return words
    return [
        word._replace(left=word.box[1], right=word.box[3], base=-round(word.box[2] / word.size) * word.size)
        for word in words
    ]


def _unknown(recognised: list[Word], known: list[Word]) -> list[Word]:
    """Drop the recognised words that the page has as text too, though their bounds may differ by half a line."""

    def is_same(word: Word, other: Word) -> bool:
        if word.text.casefold() == other.text.casefold():
            shift = abs(word.box[1] + word.box[3] - other.box[1] - other.box[3]) / 2
            return max(gaps_between(word.box, other.box)) < word.size / 2 and shift < 0.8 * word.size
        return area(overlap(word.box, other.box)) > 0.4 * area(word.box)

    return [word for word in recognised if not any(is_same(word, other) for other in known)]
