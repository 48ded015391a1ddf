"""Excel and PowerPoint files from before 2007."""

import io
import re
import struct
from dataclasses import replace

import anydoc
import olefile

from preheat.sources import notation
from preheat.sources.file import File, Reading
from preheat.sources.readers.office import old_sheets, sheets
from preheat.sources.readers.office.markdown import Additions, convert
from preheat.steps import Steps

_OLD_SLIDES = "is in an old format, of which slide numbers, pictures, raised text and the master’s text are not read"
# The header of a comment's record in [MS-PPT], and those of its author and its text.
_COMMENT = re.compile(rb"\x0f\x00\xe0\x2e(.{4})", re.DOTALL)
_AUTHOR, _TEXT = b"\x00\x00\xba\x0f", b"\x10\x00\xba\x0f"


def read(file: File) -> Steps[Reading]:
    data, additions = file.data(), Additions()
    if anydoc.format_from_bytes(data) == "ppt":
        additions.notes.append(_OLD_SLIDES)
        additions.after += _comments(olefile.OleFileIO(io.BytesIO(data)).openstream("PowerPoint Document").read())
        return convert(file, "PowerPoint file", data, "ppt", additions)
    workbook, notes = old_sheets.as_xlsx(file)
    reading = yield from sheets.read(replace(file, content=workbook))
    return replace(reading, notes=(*reading.notes, *notes))


def _comments(stream: bytes) -> list[str]:
    comments = []
    for start in _COMMENT.finditer(stream):
        at, end, strings = start.end(), min(start.end() + int.from_bytes(start[1], "little"), len(stream)), {}
        while at + 8 <= end:
            kind, size = struct.unpack_from("<4sI", stream, at)
            strings[kind], at = stream[at + 8 : min(at + 8 + size, end)].decode("utf-16-le", "replace"), at + 8 + size
        comments.append(notation.comment(strings.get(_AUTHOR, ""), strings.get(_TEXT, "")))
    return comments
