"""Runs this system's OCR engine on a picture."""

import io
from dataclasses import replace

from PIL import Image, ImageStat

from preheat import macos
from preheat.events import Stage
from preheat.sources.ocr import tesseract
from preheat.sources.ocr.rules import grids_in
from preheat.sources.ocr.tesseract import Content, UnavailableError
from preheat.sources.recognitions import Recognition, SeenWord
from preheat.steps import Steps

_Lines = list[list[SeenWord]]


def name() -> str:
    """It changes when the result for the same picture may, so that older results are not used."""
    return f"2 {'Vision' if macos.IS_MAC else tesseract.languages()}"


def recognise_page(image: Image.Image, stage: Stage) -> Steps[Recognition]:
    """Recognise a page, and rotate it if it is sideways."""
    tried = []
    for turns in (0, 3, 1, 2):
        turned = image.rotate(90 * turns, expand=True)
        recognition = replace((yield from _with_tables(turned, stage)), turns=turns)
        if not (is_sideways(recognition, turned.size) or _is_upside_down(recognition)):
            tried.append(recognition)
            if recognition.confidence > 0.7 or (not turns and len(recognition.words) < 3):
                break
    return max(tried, key=lambda recognition: recognition.confidence, default=Recognition())


def recognise_labels(image: Image.Image, stage: Stage) -> Steps[Recognition]:
    """Recognise the scattered words of a chart, a screenshot or a photo."""
    lines = yield from _lines(grids_in(image).image, Content.LABELS, stage)
    return Recognition(tuple(tuple(line) for line in lines if line))


def is_sideways(recognition: Recognition, size: tuple[float, float]) -> bool:
    boxes = [word.box for word in recognition.words if len(word.text) > 3]
    tall = sum((bottom - top) * size[1] > (right - left) * size[0] for left, top, right, bottom in boxes)
    return tall > len(boxes) / 2


def _is_upside_down(recognition: Recognition) -> bool:
    """An engine may read upside-down words correctly, but their positions would then reverse the page's order."""
    latin = [line for line in recognition.lines if len(line) > 1 and all(word.text.isascii() for word in line)]
    return sum(line[0].box[0] > line[-1].box[0] for line in latin) > len(latin) / 2


def _with_tables(image: Image.Image, stage: Stage) -> Steps[Recognition]:
    """Each ruled table is recognised by itself, without its lines."""
    grids, (width, height) = grids_in(image), image.size
    rest, in_tables = grids.image, _Lines()
    for box in grids.boxes:
        left, top, right, bottom = edges = (int(box[0]), int(box[1]), int(box[2]), int(box[3]))
        lines = yield from _lines(table := rest.crop(edges), Content.TABLE, stage)
        rest.paste(ImageStat.Stat(table).median[0], edges)
        share = (left / width, top / height, right / width, bottom / height)
        in_tables += [[word.within(share) for word in line] for line in lines]
    lines = yield from _lines(rest, Content.PAGE, stage)
    rules = tuple((x / width, y / height, to_x / width, to_y / height) for x, y, to_x, to_y in grids.rules)
    return Recognition(tuple(tuple(line) for line in lines + in_tables if line), rules=rules)


def _lines(image: Image.Image, content: Content, stage: Stage) -> Steps[_Lines]:
    image.save(png := io.BytesIO(), "PNG", compress_level=1)
    if not macos.IS_MAC:
        return (yield from tesseract.recognise(png.getvalue(), image.size, content, stage))
    if (lines := macos.recognise_text(png.getvalue())) is None:
        raise UnavailableError("macOS failed to recognise it")
    # Vision is reported to give 0.5 to many correct lines. The square root brings that onto Tesseract's scale.
    return [[SeenWord(word.text, word.box, word.confidence**0.5) for word in line] for line in lines]
