"""Writes a marker for each picture of a document without pages, with its caption and the words in it."""

import re
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, replace

import xxhash

from preheat import phrases
from preheat.events import Stage
from preheat.sources import limits, notation
from preheat.sources.file import PICTURE_PLACE, Embedded, File, Reading
from preheat.sources.layout import cues
from preheat.sources.layout.inserts import is_ornament, lines_in
from preheat.sources.layout.pieces import pieces_of
from preheat.sources.ocr.recognise import LONGEST_SIDE_OF_A_FIGURE, Recogniser
from preheat.sources.readers import picture
from preheat.sources.refusals import UnreadableError, too_much
from preheat.steps import Steps

_POINTS_PER_PIXEL = 0.75
_REPEATS_OF_AN_ORNAMENT = 3
_SMALLEST_SCAN_PIXELS = 500
# If a document has less text than this, its pictures are assumed to be scanned pages.
_HARDLY_ANY_TEXT = 200
_DRAWINGS_NOTE = "has pictures in a format such as EMF or SVG, whose words were not read"
_LOGO = re.compile(r"\blogos?\b", re.IGNORECASE)
# Office guesses descriptions, and other programs store the picture's file name as one.
_NO_DESCRIPTION = re.compile(
    r"automatically generated|AI-generated content|with solid fill$|^\S+\.(png|jpe?g|gif|[ew]mf|svg|tiff?)$"
    r"|^(picture|image|graphic)\s?\d*$|^[A-Z]:\\|^(https?|cid):",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class _Content:
    """`prose` is the text of a picture that is a scan."""

    lines: tuple[str, ...] = ()
    prose: str = ""


def with_markers(file: File, reading: Reading) -> Steps[Reading]:
    lines = reading.text.split("\n")
    own_text = re.sub(r"(?m)^## Slide .*", "", PICTURE_PLACE.sub("", reading.text))
    pictures = _Pictures(file, are_scans=len(own_text.strip()) < _HARDLY_ANY_TEXT)
    markers: dict[int, str] = {}
    for at, line in enumerate(lines):
        for number in map(int, PICTURE_PLACE.findall(line)):
            if number < len(file.pictures) and number not in markers:
                markers[number] = yield from pictures.marker(number, line, _taken_caption(lines, at))
    text = PICTURE_PLACE.sub(lambda place: place[0] if markers.get(int(place[1])) else "\0", "\n".join(lines))
    # An empty line remains of each caption and each ornament.
    text = re.sub(r"(?m)^(?:- |#+ )?\0[\0 ]*$\n{0,2}", "", text).replace("\0", "").strip()
    parts, placed, length = PICTURE_PLACE.split(text), [], 0
    for at, part in enumerate(parts):
        if at % 2:
            parts[at] = markers[int(part)]
            placed.append((length, length + len(parts[at]), file.pictures[int(part)]))
        length += len(parts[at])
    return replace(reading, text="".join(parts), notes=(*reading.notes, *pictures.notes), pictures=tuple(placed))


def _taken_caption(lines: list[str], at: int) -> str:
    """Remove and return the caption above or below a picture that has a line of its own."""
    for near in (at - 1, at - 2, at + 1, at + 2) if PICTURE_PLACE.fullmatch(lines[at].strip()) else ():
        is_next = 0 <= near < len(lines) and (abs(near - at) == 1 or not lines[(near + at) // 2].strip())
        if is_next and cues.is_caption(caption := lines[near]) and not PICTURE_PLACE.search(caption):
            lines[near] = "\0"
            return caption
    return ""


class _Pictures:
    def __init__(self, file: File, *, are_scans: bool) -> None:
        self.notes: list[str] = []
        self._file, self._are_scans = file, are_scans
        digests, total = {}, 0
        for load in dict.fromkeys(item.load for item in file.pictures):
            digests[load] = xxhash.xxh3_128_digest(data) if (data := load()) else b""
            if (total := total + len(data)) > limits.MAX_DOCUMENT_BYTES:
                raise too_much(file.name, f"shows more than {phrases.size(limits.MAX_DOCUMENT_BYTES)} of pictures")
        self._digests = [digests[item.load] for item in file.pictures]
        self._uses = Counter(filter(None, self._digests))

    def marker(self, number: int, line: str, caption: str) -> Steps[str]:
        """An ornament gets none, unless its description is part of a sentence or a table, as a tick's may be."""
        yield (stage := Stage(f"Recognising text in {self._file.name}", number, len(self._digests)))
        item = self._file.pictures[number]
        description = "" if _NO_DESCRIPTION.search(item.description.strip()) else item.description.strip()
        is_repeated = self._uses[self._digests[number]] >= _REPEATS_OF_AN_ORNAMENT
        inner = replace(self._file, content=b"" if is_repeated and not caption else item.load())
        is_in_a_table = line.lstrip().startswith("|")
        if not caption and (is_repeated or self._is_ornament(item, inner)):
            is_in_a_line = any(map(str.isalnum, PICTURE_PLACE.sub("", line)))
            if not (description and is_in_a_line) or _LOGO.search(description):
                self.notes.append(notation.ORNAMENTS_NOTE.format(""))
                return ""
            content = _Content()
        else:
            content = yield from _at_stage(self._content(inner, may_be_a_scan=not (caption or is_in_a_table)), stage)
        if content.prose:
            return content.prose
        self.notes.append(notation.PICTURES_NOTE.format(""))
        words = " ".join(dict.fromkeys(filter(None, (caption, description))))
        return notation.picture(words, content.lines).replace("|", "\\|" if is_in_a_table else "|")

    def _is_ornament(self, item: Embedded, inner: File) -> bool:
        if _LOGO.search(item.description[:60]):
            return True
        try:
            return is_ornament(*(item.size or (side * _POINTS_PER_PIXEL for side in picture.opened(inner).size)))
        except UnreadableError:
            return False

    def _content(self, inner: File, *, may_be_a_scan: bool) -> Steps[_Content]:
        try:
            image, recogniser = picture.drawn(inner, original := picture.opened(inner), 0), Recogniser(inner)
            size = picture.in_points(image)
            image.thumbnail((LONGEST_SIDE_OF_A_FIGURE, LONGEST_SIDE_OF_A_FIGURE))
            seen = yield from recogniser.labels(0, 1, lambda: image.convert("L"), size, (0, 0, *size))
            self.notes += recogniser.notes(1)
            is_a_page = self._are_scans and bool(seen.words) and min(original.size) >= _SMALLEST_SCAN_PIXELS
            if may_be_a_scan and (seen.is_prose or is_a_page):
                scan = yield from picture.read(inner)
                self.notes += scan.notes
                return _Content(prose=scan.text)
            return _Content(tuple(lines_in(pieces_of(seen.words))))
        except UnreadableError:  # It is not in the file, or is a drawing in a format such as EMF or SVG.
            self.notes += [_DRAWINGS_NOTE] if inner.content else []
            return _Content()


def _at_stage(steps: Steps[_Content], stage: Stage) -> Steps[_Content]:
    """Report the progress through the document, and not that through one picture."""
    with closing(steps):
        while True:
            try:
                next(steps)
            except StopIteration as end:
                content: _Content = end.value
                return content
            yield stage
