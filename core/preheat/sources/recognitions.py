"""Caches OCR results, so that an unchanged page is recognised only once."""

import os
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec
import xxhash

from preheat.sources.boxes import Box
from preheat.sources.document import Document

_Result = TypeVar("_Result")
_KEEP_UNUSED_SECONDS = 365 * 24 * 3600


@dataclass(frozen=True)
class SeenWord:
    """`box` is left, top, right and bottom, as fractions of the picture's size. `confidence` is from 0 to 1."""

    text: str
    box: Box
    confidence: float

    def within(self, part: Box) -> "SeenWord":
        """The word as measured on a larger picture, of which its own is this part."""
        (left, top, right, bottom), width, height = self.box, part[2] - part[0], part[3] - part[1]
        box = (part[0] + left * width, part[1] + top * height, part[0] + right * width, part[1] + bottom * height)
        return SeenWord(self.text, box, self.confidence)


@dataclass(frozen=True)
class Recognition:
    """The boxes are measured after the picture was rotated anticlockwise by `turns` quarter turns.

    `rules` are the lines of its tables, each as the x and y of one end and those of the other.
    """

    lines: tuple[tuple[SeenWord, ...], ...] = ()
    turns: int = 0
    rules: tuple[Box, ...] = ()

    @property
    def words(self) -> list[SeenWord]:
        return [word for line in self.lines for word in line]

    @property
    def confidence(self) -> float:
        letters = sum(len(word.text) for word in self.words)
        return sum(word.confidence * len(word.text) for word in self.words) / letters if letters else 0


@dataclass(frozen=True)
class Recognitions:
    """What was slow to find out about the source at `path`. It can be recomputed, so a failed write is ignored."""

    folder: Path
    path: str

    def get(self, key: str, kind: type[_Result]) -> _Result | None:
        with suppress(OSError, msgspec.DecodeError, UnicodeDecodeError):
            found = msgspec.json.decode((self._own / key).read_bytes(), type=kind)
            with suppress(OSError):
                os.utime(self._own)
            return found
        return None

    def keep(self, key: str, result: object) -> None:
        with suppress(OSError):
            if not self._own.exists():
                for folder in (self.folder.parent, self.folder, self._own):
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                _forget_unused(self.folder)
            (self._own / key).write_bytes(msgspec.json.encode(result))

    @property
    def _own(self) -> Path:
        return self.folder / xxhash.xxh3_128_hexdigest(self.path.encode())


def keep_only(folder: Path, paths: Iterable[str]) -> None:
    """Remove the OCR results of all other paths. A renamed scan may have some under a path that no cache knows."""
    kept = {Recognitions(folder, path)._own for path in paths}
    for own in folder.iterdir():
        if own.is_dir() and own not in kept:
            shutil.rmtree(own)


def follow(folder: Path, old: Document, new: Document) -> None:
    """Move the OCR results of a source that has moved, and remove those of a source that was removed."""
    present, by_digest = {span.path for span in new.spans}, {span.digest: span.path for span in new.spans}
    for span in (span for span in old.spans if span.path not in present):
        if path := by_digest.get(span.digest):
            with suppress(OSError):
                Recognitions(folder, span.path)._own.rename(Recognitions(folder, path)._own)
        shutil.rmtree(Recognitions(folder, span.path)._own, ignore_errors=True)


def _forget_unused(folder: Path) -> None:
    for item in os.scandir(folder):
        if item.stat().st_mtime < time.time() - _KEEP_UNUSED_SECONDS:
            shutil.rmtree(item.path, ignore_errors=True)
