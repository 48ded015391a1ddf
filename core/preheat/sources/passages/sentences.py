"""Cuts a text into the stretches that are shown as passages: a sentence, a row, or a few lines of code."""

import re
from collections.abc import Iterator

LONGEST = 500
_ABBREVIATIONS = ("Mr", "Ms", "Mrs", "Dr", "St", "No", "Nr", "Art", "Abs", "Sec", "Fig", "vs", "Co", "Inc", "Ltd", "p")
_NOT_AN_END = "".join(rf"(?<!\b{word}\.)" for word in _ABBREVIATIONS) + r"(?<!\b[A-Za-z]\.)"
_END = re.compile(
    rf"[.!?](?=[\"'”’»)\]⁰¹²³⁴-⁹]*(?:\[\^\d+\])?\s+[^\sa-z]){_NOT_AN_END}(?<!\n\d\.)(?<!\n\d\d\.)\S*"
    r"|[。！？][」』”）]?"
    r"|\n(?=[^\S\n]*\n| *(?:[-*•|#\[]|\(?\w{1,3}[.)] |\d+\.\d[\d.]* |[A-Z][\w -]{0,24}: ))"
)
_ONLY_A_LABEL = re.compile(r"[#\s]*(?:[A-Za-z]+ )?[\d.IVX]+\.")
_NO_WORDS = re.compile(r"[\W_]*")


def sentences(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for stop in (*(match.end() for match in _END.finditer(text, start, end)), end):
        if stop < end and stop - start < 20 and _ONLY_A_LABEL.fullmatch(text, start, stop):
            continue
        while stop - start > LONGEST:
            cut = _cut(text, start)
            yield from _trimmed(text, start, cut)
            start = cut
        yield from _trimmed(text, start, stop)
        start = stop


def is_title(sentence: str) -> bool:
    return sentence.startswith("#") or (
        len(sentence.split()) < 7 and sentence[-1].isalpha() and not sentence.islower() and ":" not in sentence
    )


def _cut(text: str, start: int) -> int:
    places = (text.rfind(sign, start + LONGEST // 4, start + LONGEST) for sign in ("; ", "\n", ", ", " "))
    return next((place + 1 for place in places if place > 0), start + LONGEST)


def _trimmed(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    piece = text[start:end]
    if not _NO_WORDS.fullmatch(piece):
        yield end - len(piece.lstrip()), start + len(piece.rstrip())
