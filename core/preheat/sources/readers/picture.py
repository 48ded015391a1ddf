"""Pictures of text: photos, screenshots and scans of one page or many."""

import io
import warnings
from functools import partial

import pi_heif
from PIL import Image, ImageOps

from preheat.sources import limits
from preheat.sources.file import File, Reading
from preheat.sources.layout.flow import Flow
from preheat.sources.layout.margins import Page
from preheat.sources.layout.pieces import pieces_of
from preheat.sources.ocr.recognise import LONGEST_SIDE, Recogniser
from preheat.sources.refusals import NoTextError, UnreadableError, damaged, too_much
from preheat.steps import Steps

pi_heif.register_heif_opener()
_KINDS = ["PNG", "JPEG", "TIFF", "HEIF", "WEBP", "BMP", "GIF"]
# Layout's tolerances are in points, so a picture is measured as if it were a sheet of paper.
_POINTS = 842
_SMALLEST_SIDE = 200


def read(file: File) -> Steps[Reading]:
    image, recogniser, flow = opened(file), Recogniser(file), Flow()
    count = page_count(file, image)
    for index in range(count if max(image.size) >= _SMALLEST_SIDE else 0):
        seen = yield from page(file, image, index, recogniser)
        flow.add(seen)
    reading = flow.finish(recogniser.notes(count))
    if not reading.text and recogniser.was_unavailable:
        raise UnreadableError(file.name, reading.notes[-1], "Install Tesseract if it is missing, and try again.")
    if not reading.text and not reading.notes:
        raise NoTextError(file.name, "is a picture in which no text was found", "Choose a sharper or larger one.")
    return reading


def opened(file: File) -> Image.Image:
    too_large = too_much(file.name, f"has more than the limit of {limits.MAX_PIXELS:,} pixels")
    try:
        with warnings.catch_warnings(action="ignore"):
            image = Image.open(io.BytesIO(file.data()), formats=_KINDS)
    except Image.DecompressionBombError as error:
        raise too_large from error
    except (OSError, ValueError) as error:
        raise damaged(file.name, "picture") from error
    if image.width * image.height > limits.MAX_PIXELS:
        raise too_large
    return image


def page_count(file: File, image: Image.Image) -> int:
    """Only a TIFF has pages. In other formats, further frames are an animation."""
    try:
        count: int = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
    except (OSError, ValueError, TypeError, SyntaxError) as error:
        raise damaged(file.name, "picture") from error
    if count > limits.MAX_PAGES:
        raise too_much(file.name, f"has over {limits.MAX_PAGES:,} pages")
    return count


def page(file: File, image: Image.Image, index: int, recogniser: Recogniser) -> Steps[Page]:
    shown = drawn(file, image, index)
    seen = yield from recogniser.page(index, page_count(file, image), partial(shown.convert, "L"), in_points(shown))
    return Page(index, seen.height, pieces_of(seen.words, seen.rules.upright), seen.rules)


def in_points(image: Image.Image) -> tuple[float, float]:
    return image.width * _POINTS / max(image.size), image.height * _POINTS / max(image.size)


def drawn(file: File, image: Image.Image, index: int) -> Image.Image:
    """One page, rotated as the camera recorded, on a white background, and no larger than OCR needs."""
    try:
        image.seek(index)
        frame = ImageOps.exif_transpose(image)
        if frame.mode.startswith("I;16"):
            frame = frame.point(lambda level: level / 256)
        frame = frame.convert("RGBA" if frame.has_transparency_data else "RGB")
    except (OSError, ValueError, EOFError, SyntaxError, Image.DecompressionBombError) as error:
        raise damaged(file.name, "picture") from error
    frame.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    if frame.mode == "RGBA":
        frame = Image.alpha_composite(Image.new("RGBA", frame.size, "white"), frame).convert("RGB")
    # The type in a screenshot is too small for Tesseract as it is.
    return frame.resize((2 * frame.width, 2 * frame.height)) if max(frame.size) < LONGEST_SIDE / 3 else frame
