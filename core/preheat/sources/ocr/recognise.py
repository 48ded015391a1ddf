"""Recognises the pages and the pictures of a file, places their words, and says how well that went."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from statistics import median

import xxhash
from PIL import Image

from preheat import phrases
from preheat.events import Stage
from preheat.sources.boxes import Box
from preheat.sources.file import File
from preheat.sources.layout.ruled import Rules, joined
from preheat.sources.layout.words import Word
from preheat.sources.ocr import engine
from preheat.sources.ocr.tesseract import UnavailableError
from preheat.sources.recognitions import Recognition, SeenWord
from preheat.steps import Steps

LONGEST_SIDE = 3600
LONGEST_SIDE_OF_A_FIGURE = 2000
_SURE, _HOPELESS = 0.8, 0.45
_SURE_LABEL, _SURE_SHORT_LABEL = 0.7, 0.88
_WORDS_IN_A_LINE_OF_PROSE = 5

_Draw = Callable[[], Image.Image]


@dataclass(frozen=True)
class Seen:
    """`height` is that of the picture when its text is upright."""

    words: list[Word]
    height: float
    rules: Rules = field(default_factory=Rules)
    is_prose: bool = False


@dataclass
class Recogniser:
    """Runs OCR on the pages of one file, and remembers which pages need a note."""

    file: File
    was_unavailable: bool = False
    _digest: str = ""
    _recognised: list[int] = field(default_factory=list)
    _unsure: list[int] = field(default_factory=list)
    _failed: dict[str, list[int]] = field(default_factory=dict)

    def page(self, index: int, count: int, draw: _Draw, size: tuple[float, float]) -> Steps[Seen]:
        """Recognise one page. `size` is the page's size, in the units that the words' positions will have."""
        recognition = yield from self._cached(index, count, "page", lambda stage: engine.recognise_page(draw(), stage))
        if recognition.lines and recognition.confidence < _HOPELESS:
            self._failed.setdefault("its print or its language could not be made out", []).append(index)
            return Seen([], size[1])
        if recognition.lines:
            doubtful = sum(word.confidence < 0.5 for word in recognition.words) / len(recognition.words)
            is_sure = recognition.confidence >= _SURE and doubtful < 0.02
            (self._recognised if is_sure else self._unsure).append(index)
        return _placed(recognition, size)

    def labels(self, index: int, count: int, draw: _Draw, size: tuple[float, float], box: Box) -> Steps[Seen]:
        """Recognise the words of the picture in `box`. One that shows prose is better read with `page`."""
        part = (box[0] / size[0], box[1] / size[1], box[2] / size[0], box[3] / size[1])
        name = " ".join(f"{edge:.3f}" for edge in part)
        recognition = yield from self._cached(index, count, name, lambda stage: engine.recognise_labels(draw(), stage))
        lines = [tuple(word.within(part) for word in line if _is_label(word)) for line in recognition.lines]
        seen = _placed(Recognition(tuple(filter(None, lines))), size)
        return replace(seen, is_prose=_is_prose(recognition, (box[2] - box[0], box[3] - box[1])))

    def forget_page(self, index: int) -> None:
        """Drop the notes for a page on which OCR found nothing beyond its typed text."""
        for pages in (self._recognised, self._unsure):
            if index in pages:
                pages.remove(index)

    def notes(self, count: int) -> list[str]:
        notes = []
        if pages := sorted(self._recognised + self._unsure):
            notes.append(
                f"has text{on_pages(pages, count)} that was recognised from a picture (OCR), and may hold mistakes"
            )
        if self._unsure:
            notes.append(f"was hard to recognise{on_pages(self._unsure, count)}, so compare it with the original")
        for why, failed in self._failed.items():
            notes.append(f"has a picture{on_pages(failed, count)} whose text was not recognised (OCR): {why}")
        return notes

    def _cached(
        self, index: int, count: int, part: str, recognise: Callable[[Stage], Steps[Recognition]]
    ) -> Steps[Recognition]:
        try:
            key = self._key(f"{index} {part}")
            if (recognition := self.file.recognitions.get(key, Recognition)) is None:
                yield (stage := Stage(f"Recognising text in {self.file.name}", index, count))
                recognition = yield from recognise(stage)
                self.file.recognitions.keep(key, recognition)
        except UnavailableError as error:
            self.was_unavailable = True
            self._failed.setdefault(str(error), []).append(index)
            return Recognition()
        return recognition

    def _key(self, part: str) -> str:
        if not self._digest:
            hasher = xxhash.xxh3_128()
            with self.file.open() as stream:
                while block := stream.read(1 << 20):
                    hasher.update(block)
            self._digest = hasher.hexdigest()
        return xxhash.xxh3_128_hexdigest(f"{self._digest} {part} {engine.name()}".encode())


def on_pages(indices: list[int], count: int) -> str:
    """As in “ on pages 1–3 and 7”, or nothing if there is only one page."""
    runs: list[list[int]] = []
    for number in sorted({index + 1 for index in indices}):
        if runs and runs[-1][-1] == number - 1:
            runs[-1].append(number)
        else:
            runs.append([number])
    names = [str(run[0]) if len(run) == 1 else f"{run[0]}–{run[-1]}" for run in runs]
    return f" on {'page' if len(indices) == 1 else 'pages'} {phrases.listing(names, 12)}" if count > 1 else ""


def _is_label(word: SeenWord) -> bool:
    """An engine finds short words in any texture."""
    signs = sum(map(str.isalnum, word.text))
    return signs > 0 and word.confidence >= (_SURE_LABEL if signs > 2 or word.text[0].isdigit() else _SURE_SHORT_LABEL)


def _is_prose(recognition: Recognition, size: tuple[float, float]) -> bool:
    in_prose = [word for line in recognition.lines if len(line) >= _WORDS_IN_A_LINE_OF_PROSE for word in line]
    is_sure = sum(map(_is_label, in_prose)) > max(2 * _WORDS_IN_A_LINE_OF_PROSE, 0.6 * len(recognition.words))
    return is_sure or (len(recognition.words) > 30 and engine.is_sideways(recognition, size))


def _placed(recognition: Recognition, size: tuple[float, float]) -> Seen:
    """Position the words on the page, and correct the skew, since a scan is seldom straight."""
    width, height = size[::-1] if recognition.turns % 2 else size
    lines = [[(word, _scaled(word.box, width, height)) for word in line] for line in recognition.lines]
    ends = [_scaled(rule, width, height) for rule in recognition.rules]
    level, upright = ([end for end in ends if (end[2] - end[0] > end[3] - end[1]) is side] for side in (True, False))
    slopes = [(y2 - y) / (x2 - x) for x, y, x2, y2 in level]
    slopes = slopes or [_slope([box for _, box in line]) for line in lines if len(line) > 3]
    slope = median(slopes) if slopes else 0.0
    heights = [max(box[3] - box[1] for _, box in line) for line in lines]
    usual = median(heights) if heights else 0.0
    words = []
    for line, own in zip(lines, heights, strict=True):
        # A line without tall letters is not in a smaller type.
        type_size = max(1.1 * (usual if 0.55 < own / max(usual, 1e-6) < 1.45 else own), 1.0)
        base = median(box[3] - slope * box[0] for _, box in line)
        for word, (left, top, right, _) in line:
            shown = _scaled(_turned_back(word.box, recognition.turns), *size)
            words.append(Word(word.text, left + slope * top, right + slope * top, base, type_size, shown))
    across = [((y + y2 - slope * (x + x2)) / 2, x + slope * y, x2 + slope * y) for x, y, x2, y2 in level]
    down = [((x + x2 + slope * (y + y2)) / 2, y - slope * x, y2 - slope * x) for x, y, x2, y2 in upright]
    return Seen(words, height, Rules(joined(across), joined(down)))


def _slope(boxes: list[Box]) -> float:
    pairs = zip(boxes, boxes[len(boxes) // 2 :], strict=False)
    return median([(other[3] - one[3]) / (other[0] - one[0]) for one, other in pairs if other[0] != one[0]] or [0.0])


def _scaled(box: Box, width: float, height: float) -> Box:
    return (box[0] * width, box[1] * height, box[2] * width, box[3] * height)


def _turned_back(box: Box, turns: int) -> Box:
    for _ in range(turns):
        box = (1 - box[3], box[0], 1 - box[1], box[2])
    return box
