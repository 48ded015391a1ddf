"""Finds a reply's quotations in the document, by string matching alone."""

import re
from dataclasses import dataclass

from preheat.sources.document import Document

MIN_WORDS = 3
MIN_UNSPACED_CHARACTERS = 6
MAX_QUOTES = 50
MAX_OMITTED_CHARACTERS = 2000

_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]")
_QUOTED = re.compile(
    r"(?P<code>^ {0,3}```[\s\S]*?(?:^ {0,3}```|\Z)|`[^`\n]+`)"
    r"|(?P<block>^ {0,3}>.*(?:\n {0,3}>.*)*)"
    r"|(?<![0-9A-Za-z])\"(?=\S)(?:[^\"\n]|\n(?!\n)){1,4000}\""
    r"|“[^“”]{1,4000}”|„[^„“”]{1,4000}[“”]|«[^«»]{1,4000}»|「[^「」]{1,4000}」"
    r"|(?<!\w)['‘](?=\w)(?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,4000}['’](?!\w)",
    re.MULTILINE,
)
_IGNORED = r"\s\"'‘’“”„«»「」*`\u00ad"
_LINE_END_HYPHEN = r"-(?=[ \t]*\n)"
_GAP = rf"(?:[{_IGNORED}]|{_LINE_END_HYPHEN})*"
_ELLIPSIS = re.compile(r"\[?(?:\.\.\.|…)\]?")


@dataclass(frozen=True)
class Quote:
    """Quoted words, which end at `reply_end` in the reply. If found, they lie at `start:end` in the document."""

    text: str
    reply_end: int
    found: bool
    place: str = ""
    start: int = 0
    end: int = 0

    @property
    def label(self) -> str:
        return self.place if self.found else "not found in the source"


def find_quotes(reply: str, document: Document, reach: int) -> tuple[Quote, ...]:
    """Look up each quotation in the first `reach` characters, the part that the model has read."""
    quotes: list[Quote] = []
    for match in _QUOTED.finditer(reply):
        if match["code"] or len(quotes) == MAX_QUOTES:
            continue
        text = re.sub(r"(?m)^ {0,3}> ?", "", match[0]) if match["block"] else match[0][1:-1]
        if len(text.split()) < MIN_WORDS and len(_UNSPACED.findall(text)) < MIN_UNSPACED_CHARACTERS:
            continue
        passage = find_passage(text, document.text, reach)
        where = (document.place(passage[0]), *passage) if passage else ("", 0, 0)
        quotes.append(Quote(text.strip(), match.end(), passage is not None, *where))
    return tuple(quotes)


def find_passage(quote: str, text: str, reach: int) -> tuple[int, int] | None:
    """The pieces on either side of an ellipsis must follow each other closely."""
    patterns = [pattern for piece in _ELLIPSIS.split(quote) if (pattern := _pattern(piece))]
    if not patterns:
        return None
    for first in patterns[0].finditer(text, 0, reach):
        end = first.end()
        for pattern in patterns[1:]:
            following = pattern.search(text, end, min(reach, end + MAX_OMITTED_CHARACTERS + len(quote)))
            if following is None:
                break
            end = following.end()
        else:
            return first.start(), end
    return None


def _pattern(piece: str) -> re.Pattern[str] | None:
    # Writers fit a quotation's first letter and closing punctuation to their own sentence.
    letters = re.sub(rf"[{_IGNORED}]|{_LINE_END_HYPHEN}", "", piece).strip(".,;:!?。、")
    if not letters:
        return None
    first = f"(?:{re.escape(letters[0].lower())}|{re.escape(letters[0].upper())})"
    # “pay 100” is not in “pay 1000” or “pay 100,000”, nor “lawful” in “unlawful”.
    opening = r"(?<!\w.)(?<!\d[.,]\d)" if _is_spaced_word(letters[0]) else ""
    closing = r"(?!\w|(?<=\d)[.,]\d)" if _is_spaced_word(letters[-1]) else ""
    return re.compile(_GAP.join([first + opening, *map(re.escape, letters[1:])]) + closing)


def _is_spaced_word(character: str) -> bool:
    return character.isalnum() and not _UNSPACED.match(character)
