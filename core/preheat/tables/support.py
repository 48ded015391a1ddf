"""Checks the figures and dates of a reply against the text that the model read."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from preheat.tables.amounts import Amount, Amounts
from preheat.tables.dates import WrittenDate, find_dates
from preheat.tables.vocabulary import key

# Digits in these state no fact: code, addresses, the numbers of a list's items, and names such as “H100” or “2nd”.
_NO_FIGURE = re.compile(
    r"(?ms)```.*?(?:```|\Z)|`[^`\n]+`|\bhttps?://\S+|^[ #>*]*\(?\d{1,3}[.)](?=[\s*])"
    r"|\b(?![A-Z]{3}\d)[A-Za-z_]+\d[\w.]*|\b\d+(?:st|nd|rd|th)\b"
)
# How many characters before a figure are searched for its unit: in its own line, and in its table.
_LABEL_REACH, _TABLE_REACH = 200, 4000


def unsupported(reply: str, text: str) -> tuple[str, ...]:
    """The figures and dates that the text does not have, each once and as the reply writes it."""
    missing, dates = list[tuple[int, str]](), find_dates(reply)
    skipped = [found.span() for found in _NO_FIGURE.finditer(reply)]

    def is_skipped(start: int, end: int) -> bool:
        return any(first <= start and end <= last for first, last in skipped)

    known = dates_of(text) if dates else []
    for said in dates:
        if not is_skipped(said.start, said.end) and not any(each.agrees_with(said) for each in known):
            missing.append((said.start, reply[said.start : said.end]))
    skipped += [(said.start, said.end) for said in dates]
    for amount in Amounts(reply).stated():
        is_figure = not any(first < amount.end and amount.start < last for first, last in skipped)
        if is_figure and not any(agrees(amount, span) for span in spans_for(amount, text)):
            missing.append((amount.start, reply[amount.start : amount.end]))
    return tuple(dict.fromkeys(wording for _, wording in sorted(missing)))


def places_of(figures: Sequence[str], reply: str) -> Iterator[re.Match[str]]:
    """Where these figures stand in a reply, and not as a part of a longer number."""
    options = "|".join(map(re.escape, sorted(figures, key=len, reverse=True))) or "(?!)"
    return re.finditer(rf"(?<![\w.,])(?:{options})(?![.,]?\d)", reply)


def spans_for(said: Amount, text: str) -> Iterator[Amount]:
    """The amounts of the text that a reply's amount can refer to, whatever their sign, scale and currency."""
    unit = key(said.after).removesuffix("s")
    for span in _amounts_of(text).like(said):
        if not (said.kind or unit) or (span.kind and span.kind == said.kind):
            yield span
        elif not span.kind and unit and unit == key(span.next_word).removesuffix("s"):
            yield span.with_next_word()
        elif not span.kind and _has_unit_in_heading(said, span, text):
            yield replace(span, before=said.before, after=said.after)


def agrees(said: Amount, span: Amount) -> bool:
    """The sign may be in the reply's words, as in “a loss of 4,200”, but a scale or a currency must be the text's."""
    has_scale = said.number is not None and abs(said.number) != said.bare
    is_same_size = not has_scale or span.number is None or abs(span.number) == abs(said.number or 0)
    signs = {each.before[-1] for each in (said, span) if each.before and not each.before.strip().isalpha()}
    return is_same_size and len(signs) < 2


def _has_unit_in_heading(said: Amount, span: Amount, text: str) -> bool:
    """A bare figure takes its unit from its table or its label, as in “Notice (days): 30”."""
    label = text[max(0, span.start - _LABEL_REACH) : span.start].rpartition("\n")[2]
    if not span.is_in_a_table and not label.rstrip().endswith(":"):
        return False
    heading = text[max(0, span.start - _TABLE_REACH) : span.start] if span.is_in_a_table else label
    return key(said.before or said.after).removesuffix("s") in heading.casefold()


@lru_cache(1)
def dates_of(text: str) -> Sequence[WrittenDate]:
    """A table or a chat asks many questions of one text, so the last result is kept."""
    return find_dates(text)


@lru_cache(1)
def _amounts_of(text: str) -> Amounts:
    return Amounts(text)
