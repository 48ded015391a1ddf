"""RTF, and the text of an RTFD package."""

import re
from dataclasses import dataclass, replace

from preheat.sources import limits, notation
from preheat.sources.file import PICTURE_PLACE, File, Reading
from preheat.sources.notation import END, TextStyle
from preheat.sources.readers import colours
from preheat.sources.readers.colours import Colour
from preheat.sources.readers.office import symbols
from preheat.sources.readers.office.markdown import Additions, convert
from preheat.sources.refusals import damaged, too_much
from preheat.steps import Steps

_WHAT = "RTF file"
_UNKNOWN = -1
_TOKEN = re.compile(
    rb"(?P<text>(?:[^\\{}]+|\\'[0-9a-fA-F]{2}|\\[\\{}~_-]|\\(?:uc?-?\d+|(?:e[mn]dash|[lr](?:dbl)?quote)(?![a-z])) ?)+)"
    rb"|(?P<brace>[{}])|\\(?P<word>[a-zA-Z]+)(?P<number>-?\d{1,10})? ?|\\.?",
    re.DOTALL,
)
_ATTACHMENT = re.compile(rb"\{\{\\NeXTGraphic ([^\\{}]*[^\\{} ])[^{}]*\}[^{}]*\}")
_MARGINS = {b"%s%s" % (kind, side): kind for kind in (b"header", b"footer") for side in (b"", b"l", b"r", b"f")}
_MOVED = {name: kind.decode().capitalize() for name, kind in _MARGINS.items()} | {b"annotation": "Comment"}
_NOT_TEXT = (b"pict", b"objdata", b"fldinst", b"fonttbl", b"stylesheet", b"listtable", b"bkmkstart", b"bkmkend")
_SYMBOL_FONT = re.compile(rb"\\f(\d+)(?:\\[a-z]+\d* ?|\{[^{}]*\}| )*(Symbol|Wingdings(?: \d)?|Webdings)[;{]")
_CODE = re.compile(rb"\\u(-?\d+) ?(?:\\'..|\?)?|\\'(..)|\\[a-z]+\d* ?|\\?([^\r\n])")
_PAGE_NUMBER = re.compile(
    rb"(\\fldinst\b(?:[^{}]|\{)*?\b(?:NUM)?PAGES?\b.{0,400}?\\fldrslt\b.{0,400}?[ }])\d+(?=\})", re.S
)


@dataclass(frozen=True)
class _Group:
    """The state of an RTF group. A header or a comment is cut out from `start` on, and read as its own document."""

    shift: TextStyle | None = None
    is_hidden: bool = False
    is_deleted: bool = False
    is_text: bool = True
    font: int = -1
    colour: int = 0
    highlight: int = 0
    shading: int = 0
    is_in_a_table: bool = False
    label: str = ""
    start: int = 0


def read(file: File) -> Steps[Reading]:
    yield from ()
    data, additions = file.data().removeprefix(b"\xef\xbb\xbf"), Additions()
    if not data.startswith(b"{\\rtf"):
        raise damaged(file.name, _WHAT)
    pieces, moved = _marked(file, _ATTACHMENT.sub(rb"[Attachment: \1]", data), additions)
    opening = b"{\\rtf1" + b"".join(re.findall(rb"\\ansicpg\d+", data[:200])) + _font_table(data)
    for label, body, at in moved:
        story = opening + _PAGE_NUMBER.sub(rb"\1#", body) + b"}"
        write = notation.remark if label == "Comment" else notation.margin
        inner = convert(file, _WHAT, story, "rtf", Additions())
        text = write(label, PICTURE_PLACE.sub("", inner.text))
        if label == "Comment":
            pieces[at] = _escaped(additions.aside(text))
        else:
            (additions.before if label == "Header" else additions.after).append(text)
    if b"\\objdata" in data:
        additions.notes.append("has embedded objects, of which only what they show was read")
    return convert(file, _WHAT, b"".join(pieces), "rtf", additions)


def _marked(file: File, data: bytes, additions: Additions) -> tuple[list[bytes], list[tuple[str, bytes, int]]]:
    """The file in pieces with its text styles marked, and the stories that were cut out, with their positions."""
    pieces: list[bytes] = []
    moved: list[tuple[str, bytes, int]] = []
    groups, at = [_Group()], 0
    fonts = {int(number): name.decode() for number, name in _SYMBOL_FONT.findall(_font_table(data))}
    palette, cell_shadings, cell = _palette(data), [0], 0
    while token := _TOKEN.match(data, at):
        piece, at, group = token[0], token.end(), groups[-1]
        if token["brace"] == b"{":
            groups.append(replace(group, label="", start=len(pieces)))
            if len(groups) > limits.MAX_MARKUP_DEPTH:
                raise too_much(file.name, f"nests its markup more than {limits.MAX_MARKUP_DEPTH} levels deep")
        elif token["brace"] and len(groups) > 1:
            if groups.pop().label:
                body = b"".join(pieces[group.start + 1 :]).lstrip(b"\r\n").removeprefix(b"\\*")
                moved = [story for story in moved if story[2] < group.start] + [(group.label, body, group.start)]
                pieces[group.start :], piece = [], b""
        elif token["word"] == b"bin":
            end = at + max(0, int(token["number"] or 0))
            piece, at = piece + data[at:end], end
        elif token["word"]:
            if token["word"] in (b"trowd", b"row", b"cell"):
                cell = cell + 1 if token["word"] == b"cell" else 0 if token["word"] == b"row" else cell
                cell_shadings = [0] if token["word"] == b"trowd" else cell_shadings
            elif token["word"] == b"cellx":
                cell_shadings.append(0)
            elif token["word"] in (b"clcbpat", b"clshdng"):
                cell_shadings[-1] = int(token["number"] or 0) if token["word"] == b"clcbpat" else _UNKNOWN
            groups[-1] = _after(token["word"], int(token["number"] or 6), group)
            piece = b"" if token["word"] in _MOVED else piece
        elif token["text"] and group.is_text and piece.strip(b"\r\n"):
            if group.font in fonts:
                piece = _escaped(symbols.as_shown(_codes(piece), fonts[group.font]))
            if group.is_deleted:
                additions.notes.append(notation.DELETED_NOTE)
                piece = b"{}"
            elif look := _hiding(group, palette, cell_shadings[cell : cell + 1]) or group.shift:
                piece = _escaped(look) + piece + _escaped(END)
        pieces.append(piece)
    if len(groups) > 1:
        additions.notes.append("ends too soon, so some of its text may be missing")
    return pieces, moved


def _after(word: bytes, number: int, group: _Group) -> _Group:
    """Apply a control word. One without a number gets 6: the usual shift in half points, and “on” for a switch."""
    is_on = number != 0
    if word in (b"super", b"sub", b"nosupersub"):
        shifts = {b"super": TextStyle.RAISED, b"sub": TextStyle.LOWERED}
        return replace(group, shift=shifts.get(word) if is_on else None)
    if word in (b"up", b"dn"):
        return replace(group, shift=notation.shifted(number / (2 if word == b"up" else -2)))
    if word == b"f":
        return replace(group, font=number)
    if word == b"v":
        return replace(group, is_hidden=is_on)
    if word == b"deleted":
        return replace(group, is_deleted=is_on)
    if word == b"cf":
        return replace(group, colour=number)
    if word in (b"highlight", b"chcbpat", b"cb"):
        return replace(group, highlight=number)
    if word in (b"cbpat", b"shading"):
        return replace(group, shading=number if word == b"cbpat" else _UNKNOWN if is_on else group.shading)
    if word in (b"intbl", b"pard"):
        return replace(group, is_in_a_table=word == b"intbl", shading=group.shading if word == b"intbl" else 0)
    if word == b"plain":
        return replace(group, shift=None, is_hidden=False, is_deleted=False, font=-1, colour=0, highlight=0)
    if word in _MOVED:
        return replace(group, label=_MOVED[word], shift=None, is_hidden=False)
    return replace(group, is_text=False) if word in _NOT_TEXT else group


def _palette(data: bytes) -> dict[int, Colour]:
    """The colours by number. 0 is the page's, which is missing if a shape could lie behind the text."""
    table = re.search(rb"\{\\colortbl([^{}]*)\}", data)
    entries = (
        (re.search(rb"\\red(\d+) ?\\green(\d+) ?\\blue(\d+)", entry) for entry in table[1].split(b";")) if table else ()
    )
    palette = {number: (int(own[1]), int(own[2]), int(own[3])) for number, own in enumerate(entries) if own and number}
    return palette if re.search(rb"\\shpinst|\\do\b", data) else palette | {0: colours.WHITE}


def _hiding(group: _Group, palette: dict[int, Colour], cell_shading: list[int]) -> TextStyle | None:
    if group.is_hidden:
        return TextStyle.HIDDEN
    in_the_cell = (cell_shading or [_UNKNOWN])[0] if group.is_in_a_table else 0
    ink = palette.get(group.colour) if group.colour else None
    return colours.hiding(ink, palette.get(group.highlight or group.shading or in_the_cell))


def _font_table(data: bytes) -> bytes:
    found = re.search(rb"\{\\fonttbl(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*\}", data)
    return found[0] if found else b""


def _codes(piece: bytes) -> str:
    """In a symbol font, each byte is a character's number, whatever the code page."""
    found = (code for code in _CODE.findall(piece) if any(code))
    return "".join(
        chr(int(wide) % 65536 if wide else int(byte, 16) if byte else plain[0]) for wide, byte, plain in found
    )


def _escaped(text: str) -> bytes:
    return b"{\\uc0" + b"".join(b"\\u%d " % ord(sign) for sign in text) + b"}"
