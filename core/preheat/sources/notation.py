"""The notation that all readers use for what plain text lacks: superscripts, struck-out words, tables and remarks."""

import re
from collections.abc import Mapping, Sequence
from enum import StrEnum

from preheat import phrases

HIDDEN_NOTE = "has hidden text, which was left out"
BLACK_BOX_NOTE = "has a black box drawn over text, so all of that paragraph or text box was left out"
DELETED_NOTE = "has tracked deletions, which were left out"
# A PDF names the pages in place of the braces.
PICTURES_NOTE = "has pictures{}, of which only the captions and words were read, and OCR may have got some wrong"
ORNAMENTS_NOTE = "has logos, backgrounds or small pictures{}, which were not read"
TICKED, UNTICKED = "☒", "☐"
CELL_BREAK = "<br>"
BARE_PICTURE, BLACKED_OUT = "[Picture]", "[blacked out]"
END = "\ufdd5"
_SIGNS = "0123456789+-−=()"
_ABOVE = str.maketrans(_SIGNS, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾")
_BELOW = str.maketrans(_SIGNS, "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎")
_CLEAR_AS_IT_IS = re.compile(r"st|nd|rd|th|e|er|re|ème|[®™©°*†‡′″ºª⁰¹²³⁴-⁹]+|\[.*\]")
_ONLY_A_PAGE_NUMBER = re.compile(
    r"[\s#–—-]*(?:page|p\.)?[\s#–—-]*(?:\d{1,3}\s*)?(?:(?:of|/)[\s#\d]*)?[–—-]?\s*", re.IGNORECASE
)
_PICTURE = re.compile(r"\[Picture(?:: [^\[\]\n]*)?\]")
_ROUNDED = str.maketrans("[]", "()")
_LONGEST_REPEATED_CELL = 100
_LONGEST_SHIFTED = 40
_ROMAN = tuple(
    zip(
        (1000, 900, 500, 400, 100, 90, 50, 40, 10, 9, 5, 4, 1),
        ("m", "cm", "d", "cd", "c", "xc", "l", "xl", "x", "ix", "v", "iv", "i"),
        strict=True,
    )
)


class TextStyle(StrEnum):
    """Noncharacters that carry a text style through a parser that would drop it. `END` closes each."""

    RAISED = "\ufdd0"
    LOWERED = "\ufdd1"
    STRUCK = "\ufdd2"
    HIDDEN = "\ufdd3"
    BLACKED_OUT = "\ufdd4"

    def around(self, text: str) -> str:
        return f"{self}{text}{END}"


UNSEEN = (TextStyle.HIDDEN, TextStyle.BLACKED_OUT)
_MARKED = re.compile(f"([\ufdd0-\ufdd4])([^\ufdd0-{END}]*){END}")
_MARKED_RUN = re.compile(f"([\ufdd0-\ufdd4])[^\ufdd0-{END}]*{END}(?:\\1[^\ufdd0-{END}]*{END})*")
_MARKS = re.compile(f"[\ufdd0-{END}]")


def written_out(text: str) -> str:
    """Replace the style markers with their notation. Adjacent runs of one style are merged."""
    if END in text:
        text = _MARKED_RUN.sub(lambda run: _in_look(TextStyle(run[1]), _MARKS.sub("", run[0])), text)
    return _MARKS.sub("", text)


def has_hidden_words(text: str) -> bool:
    return any(look in UNSEEN and words.strip() for look, words in _MARKED.findall(text))


def _in_look(look: TextStyle, text: str) -> str:
    if look is TextStyle.HIDDEN:
        return ""
    if look is TextStyle.BLACKED_OUT:
        return text.replace(text.strip(), BLACKED_OUT, 1) if text.strip() else text
    # A long run that is raised or lowered is layout, and not a superscript or a subscript.
    if not (words := text.strip()) or (look is not TextStyle.STRUCK and len(words) > _LONGEST_SHIFTED):
        return text
    write = {TextStyle.RAISED: raised, TextStyle.LOWERED: lowered, TextStyle.STRUCK: struck}[look]
    return text.replace(words, write(words), 1)


def shifted(points: float) -> TextStyle | None:
    """The style for a baseline shift. A smaller shift is only an adjustment of the line."""
    return TextStyle.RAISED if points >= 2.5 else TextStyle.LOWERED if points <= -1 else None


def raised(text: str) -> str:
    if _CLEAR_AS_IT_IS.fullmatch(text):
        return text
    return text.translate(_ABOVE) if set(text) <= set(_SIGNS) else f"^({text})"


def lowered(text: str) -> str:
    return text.translate(_BELOW) if set(text) <= set(_SIGNS) else f"_({text})"


def struck(text: str) -> str:
    """Say so in words, since a small model overlooks Markdown's tildes."""
    return f"[struck out: {text}]"


def remark(label: str, text: str) -> str:
    """Format text that is outside the running text, such as a header."""
    words = " ".join(text.split())
    return f"[{label}: {words}]" if words else ""


def margin(label: str, text: str) -> str:
    """A header or a footer, unless it is only a page number."""
    return "" if _ONLY_A_PAGE_NUMBER.fullmatch(text) else remark(label, text)


def comment(author: str, text: str, about: str = "") -> str:
    on = f" on “{phrases.one_line(about, 60)}”" if about.strip() else ""
    return remark(f"Comment{on} by {phrases.one_line(author)}" if author.strip() else f"Comment{on}", text)


def picture(description: str = "", lines: Sequence[str] = ()) -> str:
    """What stands in a picture's place: its caption or description, and the lines of text in it."""
    text = "; ".join(lines)
    if text and description.strip():
        description = f"{description.strip().removesuffix('.')}. "
    return remark("Picture", (description + (text and f"Text in it: {text}")).translate(_ROUNDED)) or BARE_PICTURE


def picture_at(text: str, start: int, end: int) -> re.Match[str] | None:
    """The first picture's marker that overlaps a range of the text."""
    markers = _PICTURE.finditer(text, text.rfind("\n", 0, start) + 1, text.find("\n", end) % (len(text) + 1))
    return next((marker for marker in markers if marker.start() < end and start < marker.end()), None)


def is_picture(text: str) -> bool:
    return text.startswith(("[Picture: ", BARE_PICTURE))


def fields(values: Mapping[str, str]) -> str:
    """The headers of a mail, or the details of an event or a contact."""
    return "\n".join(f"{name}: {' '.join(text.split())}" for name, text in values.items() if text.strip())


def paragraphs(*blocks: str) -> str:
    return "\n\n".join(block for block in blocks if block.strip())


def table(rows: Sequence[Sequence[str]]) -> str:
    if not (text := table_rows(rows)):
        return ""
    header, line_end, body = text.partition("\n")
    return f"{header}\n|{' --- |' * max(map(len, rows))}{line_end}{body}"


def table_rows(rows: Sequence[Sequence[str]]) -> str:
    """The rows of a table, without the rule under its header."""
    width = max(map(len, rows), default=0)
    filled = [[*map(_cell, row), *[""] * (width - len(row))] for row in rows if any(text.strip() for text in row)]
    return "\n".join("|" + "".join(f" {text} |" if text else " |" for text in row) for row in filled)


def continued_below(text: str) -> str:
    """What a cell that spans rows shows in the later ones, so that each row can be read by itself."""
    return text if len(text) <= _LONGEST_REPEATED_CELL else "(as above)"


def continued_across(text: str, first_column: int) -> str:
    """The same for a cell that spans columns. One that starts a row is a title or a label, and is not repeated."""
    return text if first_column and len(text) <= _LONGEST_REPEATED_CELL else ""


def _cell(text: str) -> str:
    return CELL_BREAK.join(filter(None, map(str.strip, text.split("\n")))).replace("|", "\\|")


def letters(number: int) -> str:
    """a to z, then aa, ab and so on."""
    return letters((number - 1) // 26) + chr(ord("a") + (number - 1) % 26) if number > 0 else ""


def roman(number: int) -> str:
    if not 0 < number < 4000:
        return str(number)
    text = ""
    for value, numeral in _ROMAN:
        count, number = divmod(number, value)
        text += numeral * count
    return text


def counted(number: int, style: str) -> str:
    """`style` shows how the first item would be written: 1, a, A, i or I."""
    if style not in ("a", "A", "i", "I") or number < 1:
        return str(number)
    text = letters(number) if style in "aA" else roman(number)
    return text.upper() if style.isupper() else text
