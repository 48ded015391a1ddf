"""Finds a reply's quotations in the document, by string matching alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from preheat import phrases
from preheat.sources.document import Document
from preheat.sources.layout.words import UNSPACED
from preheat.sources.passages.folded import Folded

MIN_WORDS = 3
MIN_UNSPACED_CHARACTERS = 6
MAX_QUOTES = 50
MAX_OMITTED_CHARACTERS = 2000
_MOST_OCCURRENCES = 200

_IN_MARKS = (
    r"(?<![0-9A-Za-z])\"(?=\S)(?:[^\"\n]|\n(?!\n)){1,4000}\""
    r"|[“”](?<![0-9A-Za-z]”)[^“”]{1,4000}”|«[^«»]{1,4000}»|»(?=\S)[^«»]{1,4000}[«»]"
    r"|„(?:[^„“”\"]|(?<=\s)\"[^„“”\"]{1,200}\"){1,4000}[“”\"]"
    r"|「[^「」]{1,4000}」|『[^『』]{1,4000}』|‹[^‹›]{1,4000}›|‚(?=\w)[^‚‘]{1,4000}‘"
    r"|(?<!\w)['‘](?=\w)(?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,4000}['’](?!\w)"
)
_QUOTED = re.compile(
    rf"(?P<code>^ {{0,3}}```[\s\S]*?(?:^ {{0,3}}```|\Z)|`[^`\n]+`)"
    rf"|(?P<block>^ {{0,3}}>.*(?:\n {{0,3}}>.*)*)|{_IN_MARKS}",
    re.MULTILINE,
)
_ATTRIBUTION = re.compile(
    r"\A\s*\*\*[^*\n]{1,60}(?::\*\*|\*\*:)|(?:\n\s*[*_]*(?:[—–]|--?) ?.{1,80}|[*_]*\([^()]{1,60}\)[*_.]*)\s*\Z"
)
_LONGEST_ATTRIBUTION = 60
_ELLIPSIS = re.compile(r"[\[(]?(?:\.\.\.+|\. \. \.(?: \.)?|…+|⋯+)[\])]?")
_EDITORS_NOTE = re.compile(r"[\[(](?:sic!?|emphasis [\w ]+)[\])]", re.IGNORECASE)
# Any other word in brackets may be the model's invention.
_FITTING_WORD = re.compile(r"\[(?:it|its|they|them|their|he|she|the|an?|is|are|to|and|that|s|e?d|ing)\]", re.IGNORECASE)
_STRUCK = "[struck out: "
_TURNS_THE_SENSE = re.compile(
    r"n['’]t\b|\b(?:not|no|non|nor|never|neither|none|nothing|nobody|cannot|unless|except\w*|exclud\w+|without|only"
    r"|if|until|but|provided|subject to|other than|less|least|most|up to|prohibited|forbidden|struck out"
    r"|nicht|kein\w*|nie|niemals|ohne|außer|nur|sofern|wenn|ne|pas|jamais|aucun\w*|sauf|sans|si|nunca|sin|salvo|excepto"
    r"|não|sem|senza|niet|geen|inte|ikke|не|нет|без|кроме|если)\b"
    r"|[不没沒未无無非除勿禁仅僅]|ない|ません|せず|のみ|않|없|못|아니|제외",
    re.IGNORECASE,
)
_SPOT = re.compile(r"(?<= )(?:(?:p\.|line|clause|slide|cell) \S+|sheet .+|“.+”(?:, no\. \S+)?)$")
_LOOSE_ENDS = re.compile(r"^(?:[,;:!? ]|\.(?!\d))+|[.,;:!? ]{1,20}$")
_SENTENCE_END = re.compile(r"[.!?]\s+(?![a-z\d])|[。！？]|\n\n")


@dataclass(frozen=True)
class Quote:
    """Quoted words, which end at `reply_end` in the reply. If found, they lie at `start:end` in the document.

    A `shortened` quote has a gap that may change its meaning, and `omitted` is the text in that gap.
    """

    text: str
    reply_end: int
    found: bool
    place: str = ""
    start: int = 0
    end: int = 0
    shortened: bool = False
    omitted: str = ""
    cache: str = ""

    @property
    def spot(self) -> str:
        """The place without the source's name."""
        found = _SPOT.search(self.place)
        return found[0] if found else self.place

    @property
    def label(self) -> str:
        if self.shortened:
            return f"{self.place}, but shortened: it leaves out “{phrases.one_line(self.omitted, 120)}”"
        return self.place if self.found else "not found in the source"


@dataclass(frozen=True)
class Match:
    start: int
    end: int
    omitted: str = ""


def find_quotes(reply: str, document: Document, read: Folded) -> tuple[Quote, ...]:
    """`read` is the part of the document that the model has read."""
    quotes = []
    for text, reply_end in islice(_quotations(reply, read), MAX_QUOTES):
        if match := find_words(text, read):
            where = (document.place(match.start), match.start, match.end)
            quotes.append(Quote(text, reply_end, True, *where, bool(match.omitted), match.omitted))
        else:
            quotes.append(Quote(text, reply_end, found=False))
    return tuple(quotes)


def find_words(quote: str, read: Folded) -> Match | None:
    """Find a quotation verbatim, or else allowing for ellipses and editorial insertions."""
    if match := _find_pieces([quote], read):
        return match
    quote = _EDITORS_NOTE.sub(" ", quote)
    if match := _find_pieces(_ELLIPSIS.split(quote), read):
        return match
    return _find_pieces(_ELLIPSIS.split(_FITTING_WORD.sub("…", quote)), read) if _FITTING_WORD.search(quote) else None


def _quotations(reply: str, read: Folded) -> Iterator[tuple[str, int]]:
    for match in _QUOTED.finditer(reply):
        found = _in_block(match, read) if match["block"] else [] if match["code"] else [(match[0][1:-1], match.end())]
        for text, end in found:
            if len(text.split()) >= MIN_WORDS or len(UNSPACED.findall(text)) >= MIN_UNSPACED_CHARACTERS:
                yield text.strip(), end


def _in_block(block: re.Match[str], read: Folded) -> list[tuple[str, int]]:
    """The quotations in a block quote, which may have an attribution, or quotation marks of its own."""

    def bare(text: str) -> str:
        return re.sub(r"(?m)^ {0,3}> ?", "", text)

    whole = bare(block[0])
    if find_words(whole, read):
        return [(whole, block.end())]
    inner = list(re.finditer(_IN_MARKS, block[0]))
    quoted = sum(len(match[0]) for match in inner)
    if inner and len(whole) - quoted <= min(_LONGEST_ATTRIBUTION, 2 * quoted):
        return [(bare(match[0][1:-1]), block.start() + match.end()) for match in inner]
    return [(_ATTRIBUTION.sub("", whole), block.end())]


def _find_pieces(pieces: list[str], read: Folded) -> Match | None:
    """Find the pieces in order and close together. A match that keeps the meaning wins, then the shortest."""
    # Writers fit a quotation's closing punctuation to their own sentence.
    wanted = [folded for piece in pieces if (folded := _LOOSE_ENDS.sub("", Folded(piece).text))]
    matches = []
    for first in islice(read.occurrences(wanted[0]), _MOST_OCCURRENCES) if wanted else ():
        spans = [first]
        for piece in wanted[1:]:
            end = spans[-1][1]
            if following := next(read.occurrences(piece, end, end + MAX_OMITTED_CHARACTERS + 2 * len(piece)), None):
                spans.append(following)
        if len(spans) == len(wanted):
            gaps = [read.original[before[1] : after[0]] for before, after in pairwise(spans)]
            omitted = " … ".join(" ".join(gap.split()) for gap in gaps if _changes_the_sense(gap))
            matches.append(Match(first[0], spans[-1][1], omitted or _striking(read.original, first[0])))
            if len(wanted) <= 1 and not matches[-1].omitted:
                break
    return min(matches, key=lambda match: (bool(match.omitted), match.end - match.start), default=None)


def _striking(text: str, start: int) -> str:
    """A marker if the match is inside struck-out text, which a quotation of the words alone would hide."""
    opening = text.rfind(_STRUCK, max(0, start - MAX_OMITTED_CHARACTERS), start)
    is_inside = opening >= 0 and text.count("[", opening, start) > text.count("]", opening, start)
    return f"{_STRUCK}…]" if is_inside else ""


def _changes_the_sense(gap: str) -> bool:
    """Whether a gap hides a negation or a condition, or splices two sentences. Whole sentences may be omitted."""
    is_whole = gap.lstrip().startswith(tuple(".!?。！？")) and gap.rstrip().endswith(tuple(".!?。！？"))
    return bool((_SENTENCE_END.search(gap) and not is_whole) or _TURNS_THE_SENSE.search(gap))
