"""The input and the result of a file reader."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

from preheat import phrases
from preheat.sources import limits
from preheat.sources.recognitions import Recognitions
from preheat.sources.refusals import UnreadableError, too_much
from preheat.steps import Steps

PICTURE_PLACE = re.compile("\ufdd8([0-9]+)\ufdd9")


@dataclass(frozen=True)
class Embedded:
    """A picture in a document. `load` gives its bytes if the file has them, and `size` is as shown, in points."""

    load: Callable[[], bytes]
    description: str = ""
    size: tuple[float, float] | None = None


@dataclass(frozen=True)
class Reading:
    """Each of the `notes` completes the sentence “It …”, and says what was left out or recognised.

    `pages` are the offsets at which pages begin, and `page_names` their printed numbers, if those differ.
    `pictures` are those of a file without pages, with the range of the text that stands for each.
    `sheets` are the rows of cells of a spreadsheet.
    """

    text: str
    notes: tuple[str, ...] = ()
    pages: tuple[int, ...] = ()
    page_names: tuple[str, ...] = ()
    pictures: tuple[tuple[int, int, Embedded], ...] = ()
    sheets: tuple[Sequence[Sequence[str]], ...] = ()


@dataclass
class Allowance:
    """Counts the bytes unpacked from a file and from all the files inside it."""

    unpacked_bytes: int = 0


@dataclass(frozen=True)
class File:
    """A file on disk, or the bytes of one that was inside another."""

    name: str
    content: Path | bytes = field(repr=False)
    recognitions: Recognitions
    read_any: Callable[["File"], Steps[Reading]]
    depth: int = 0
    allowance: Allowance = field(default_factory=Allowance)
    pictures: list[Embedded] = field(default_factory=list, repr=False)

    @property
    def suffix(self) -> str:
        return (self.content if isinstance(self.content, Path) else Path(self.name)).suffix.lower()

    def size(self) -> int:
        return self.content.stat().st_size if isinstance(self.content, Path) else len(self.content)

    def open(self) -> BinaryIO:
        return self.content.open("rb") if isinstance(self.content, Path) else io.BytesIO(self.content)

    def data(self) -> bytes:
        return self.content.read_bytes() if isinstance(self.content, Path) else self.content

    def unpack(self, byte_count: int) -> None:
        self.allowance.unpacked_bytes += byte_count
        if self.allowance.unpacked_bytes > limits.MAX_UNPACKED_BYTES:
            raise too_much(self.name, f"unpacks to more than the limit of {phrases.size(limits.MAX_UNPACKED_BYTES)}")

    def place(self, picture: Embedded) -> str:
        """Return what stands for a picture in the text, until the whole file has been read."""
        self.pictures.append(picture)
        return f"\ufdd8{len(self.pictures) - 1}\ufdd9"

    def inner(self, what: str, name: str, data: bytes) -> Steps[Reading]:
        """Read an attachment or an embedded part. If it gives no text, it is only named in the notes."""
        name = phrases.one_line(name, 120)
        holds = f"has the {what} “{name}”, which"
        if self.depth >= limits.MAX_ATTACHMENT_DEPTH:
            return Reading("", (f"{holds} was not read: it lies more than {self.depth} files deep",))
        try:
            reading = yield from self.read_any(replace(self, name=name, content=data, depth=self.depth + 1))
        except UnreadableError as error:
            return Reading("", (f"{holds} was not read: it {error.why}",))
        return Reading(reading.text.strip(), tuple(f"{holds} {note}" for note in reading.notes))
