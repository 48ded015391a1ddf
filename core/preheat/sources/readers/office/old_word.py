"""Word files from before 2007. The structures are those of Microsoft's [MS-DOC].

anydoc 0.2 reads only bold, italic and struck-out styles. So deleted and hidden characters are blanked in the file
first, and raised ones are found by reading it again with a placeholder for each.
"""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, replace

import olefile

from preheat.sources import notation
from preheat.sources.file import File, Reading
from preheat.sources.notation import TextStyle
from preheat.sources.readers.office import symbols
from preheat.sources.readers.office.markdown import Additions, convert
from preheat.sources.refusals import UnreadableError, damaged, locked
from preheat.steps import Steps

_WHAT = "Word file"
_WORD_97 = 0xC1
_DELETED, _HIDDEN, _SHIFT, _HALF_POINTS_UP, _DOUBLY_STRUCK = 0x0800, 0x083C, 0x2A48, 0x4845, 0x2A53
_OPERAND_BYTES = (1, 1, 2, 4, 2, 2, None, 3)
_UNSEEN = 0x1F  # An optional hyphen.
_COLOUR_NUMBER, _WHITE = 0x2A42, 8
_FONT, _INSERTED_SYMBOL = 0x4A4F, 0x6A09
# The placeholder for each text style and each symbol font.
_STAND_INS = {TextStyle.RAISED: "@", TextStyle.LOWERED: "`", TextStyle.STRUCK: "~", "Symbol": "^", "Wingdings": "{"}
_STORIES = ("", "", "Header or footer", "", "Comment", "", "Text box", "Text box in a header")
# A shape's properties follow the record that identifies it.
_SHAPE_PROPERTIES = re.compile(rb"(?<=\x0a\xf0\x08\0\0\0.{8})..\x0b\xf0", re.DOTALL)
_WORD_ART, _SHAPE_NAME = 0x00C0, 0x0380
_FIELD_CODE = re.compile("\x13[^\x13-\x15]*[\x14\x15]")


@dataclass(frozen=True)
class _Piece:
    """A stretch of the text, at `start:end` in the stream."""

    start: int
    end: int
    width: int


def read(file: File) -> Steps[Reading]:
    yield from ()
    data, additions = file.data(), Additions()
    try:
        stream, table = _streams(file, data)
        pieces = _pieces(stream, table)
        plain, marked = _blanked_and_marked(stream, table, pieces, additions)
        additions.after += _side_stories(plain, pieces)
        versions = [_with_stream(data, version) for version in dict.fromkeys([plain, marked])]
        additions.before += _word_art(table)
    except (OSError, struct.error, IndexError, ValueError) as error:
        raise damaged(file.name, _WHAT) from error
    picture_count = len(file.pictures)
    reading = convert(file, _WHAT, versions[0], "doc", additions)
    if len(versions) == 1:
        return reading
    again = replace(file, pictures=file.pictures[:picture_count])
    with_stand_ins = convert(again, _WHAT, versions[1], "doc", additions).text
    if len(with_stand_ins) != len(reading.text):
        return replace(reading, notes=(*reading.notes, "has raised or struck-out text, which reads like the rest"))
    looks = {sign: look for look, sign in _STAND_INS.items()}
    pairs = zip(reading.text, with_stand_ins, strict=True)
    text = "".join(_in_look(sign, looks[other]) if other != sign and other in looks else sign for sign, other in pairs)
    unknown = (symbols.UNKNOWN_NOTE,) if symbols.UNKNOWN in text else ()
    return Reading(notation.written_out(text), reading.notes + unknown)


def _in_look(sign: str, look: str) -> str:
    return look.around(sign) if isinstance(look, TextStyle) else symbols.as_shown(sign, look)


def _word_art(table: bytes) -> list[str]:
    """Word stores a watermark as WordArt, whose text is a property of a shape in [MS-ODRAW]."""
    remarks = []
    for start in _SHAPE_PROPERTIES.finditer(table):
        count, first = struct.unpack_from("<H", table, start.start())[0] >> 4, start.end() + 4
        at, values = first + 6 * count, {}
        for code, size in struct.iter_unpack("<HI", table[first:at]) if at <= len(table) else ():
            if code & 0x8000:
                values[code & 0x3FFF], at = table[at : at + size].decode("utf-16-le", "replace"), at + size
        label = "Watermark" if "watermark" in values.get(_SHAPE_NAME, "").lower() else "WordArt"
        remarks.append(notation.remark(label, values.get(_WORD_ART, "").partition("\0")[0]))
    return remarks


def _font_names(stream: bytes, table: bytes) -> list[str]:
    start, size = struct.unpack_from("<II", stream, 0x112)
    names, at = [], start + 4
    while at < start + size:
        names.append(table[at + 40 : at + 1 + table[at]].decode("utf-16-le", "replace").partition("\0")[0])
        at += 1 + table[at]
    return names


def _streams(file: File, data: bytes) -> tuple[bytes, bytes]:
    container = olefile.OleFileIO(io.BytesIO(data))
    stream = container.openstream("WordDocument").read()
    version, flags = struct.unpack_from("<H6xH", stream, 2)
    if flags & 0x100:
        raise locked(file.name)
    if version < _WORD_97:
        raise UnreadableError(file.name, "is in the format of Word 95 or older", "Open it and save it as DOCX.")
    name = "1Table" if flags & 0x200 else "0Table"
    return stream, container.openstream(name).read() if container.exists(name) else b""


def _with_stream(data: bytes, stream: bytes) -> bytes:
    container = olefile.OleFileIO(copy := io.BytesIO(data), write_mode=True)
    if container.openstream("WordDocument").read() != stream:
        container.write_stream("WordDocument", stream)
    return copy.getvalue()


def _pieces(stream: bytes, table: bytes) -> list[_Piece]:
    at, size = struct.unpack_from("<II", stream, 0x1A2)
    if not size:
        start, end = struct.unpack_from("<II", stream, 0x18)
        return [_Piece(start, end, 1)]
    while table[at] == 1:
        at += 3 + struct.unpack_from("<H", table, at + 1)[0]
    count = (struct.unpack_from("<I", table, at + 1)[0] - 4) // 12
    positions, pieces = struct.unpack_from(f"<{count + 1}I", table, at + 5), []
    for number in range(count):
        (place,) = struct.unpack_from("<I", table, at + 5 + 4 * (count + 1) + 8 * number + 2)
        start, width = ((place & 0x3FFFFFFF) // 2, 1) if place & 0x40000000 else (place, 2)
        pieces.append(_Piece(start, start + width * (positions[number + 1] - positions[number]), width))
    return pieces


def _runs(stream: bytes, table: bytes) -> Iterator[tuple[int, int, dict[int, int]]]:
    """Where each run lies in the stream, and the first byte of each of its properties."""
    at, size = struct.unpack_from("<II", stream, 0xFA)
    count = max(0, (size - 4) // 8)
    for number in struct.unpack_from(f"<{count}I", table, at + 4 * (count + 1)) if count else ():
        page = stream[(number & 0x3FFFFF) * 512 :][:512]
        edges = struct.unpack_from(f"<{page[511] + 1}I", page)
        for run in range(page[511]):
            if offset := 2 * page[4 * len(edges) + run]:
                yield edges[run], edges[run + 1], _properties(page[offset + 1 : offset + 1 + page[offset]])


def _properties(data: bytes) -> dict[int, int]:
    found, at = {}, 0
    while at + 2 < len(data):
        code = data[at] | data[at + 1] << 8
        found[code] = data[at + 2]
        at += 2 + (_OPERAND_BYTES[code >> 13] or 1 + data[at + 2])
    return found


def _blanked_and_marked(stream: bytes, table: bytes, pieces: list[_Piece], additions: Additions) -> tuple[bytes, bytes]:
    plain, marked = bytearray(stream), bytearray(stream)
    fonts = {number: name for number, name in enumerate(_font_names(stream, table)) if name in _STAND_INS}
    for start, end, properties in _runs(stream, table):
        is_deleted, is_hidden = (properties.get(code) in (1, 0x81) for code in (_DELETED, _HIDDEN))
        shift = {1: TextStyle.RAISED, 2: TextStyle.LOWERED}.get(properties.get(_SHIFT, 0))
        shift = shift or notation.shifted(int.from_bytes([properties.get(_HALF_POINTS_UP, 0)], signed=True) / 2)
        look = TextStyle.STRUCK if properties.get(_DOUBLY_STRUCK) else fonts.get(properties.get(_FONT, -1), shift)
        if properties.get(_COLOUR_NUMBER) == _WHITE and not is_hidden and stream[start:end].strip(b"\0\r\x07 "):
            additions.notes.append("has white text, which was read even where a person would not see it")
        if _INSERTED_SYMBOL in properties:
            additions.notes.append("has inserted symbols, which read as “(”")
        for piece in pieces if is_deleted or is_hidden or look else ():
            for at in range(max(start, piece.start), min(end, piece.end, len(stream)), piece.width):
                here = slice(at, at + piece.width)
                if int.from_bytes(stream[here], "little") < 0x20:  # Paragraphs, cells and fields stay as they are.
                    continue
                if is_deleted or is_hidden:
                    plain[here] = marked[here] = _UNSEEN.to_bytes(piece.width, "little")
                elif look:
                    marked[here] = ord(_STAND_INS[look]).to_bytes(piece.width, "little")
        if is_deleted or is_hidden:
            additions.notes.append(notation.DELETED_NOTE if is_deleted else notation.HIDDEN_NOTE)
    return bytes(plain), bytes(marked)


def _side_stories(stream: bytes, pieces: list[_Piece]) -> list[str]:
    """Headers, comments and text boxes. These stories follow each other, and the file's header has their lengths."""
    parts = (
        stream[piece.start : piece.end].decode("cp1252" if piece.width == 1 else "utf-16-le", "replace")
        for piece in pieces
    )
    units, remarks, at = "".join(parts).encode("utf-16-le"), [], 0
    for label, length in zip(_STORIES, struct.unpack_from("<8I", stream, 0x4C), strict=True):
        story = _FIELD_CODE.sub("", units[2 * at : 2 * (at + length)].decode("utf-16-le", "replace")) if label else ""
        lines = [re.sub("[\x00-\x08\x0e-\x1f]", "", line.replace("\x07", " ")) for line in story.split("\r")]
        remarks += [(notation.margin if label.startswith("Header") else notation.remark)(label, line) for line in lines]
        at += length
    return remarks
