"""Tells which numbers can be compared: periods in any unit, and money only in one currency."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from preheat.tables import vocabulary
from preheat.tables.values import Value

PERIOD = "period"
_DAYS = {"hour": Fraction(1, 24), "day": Fraction(1), "week": Fraction(7), "month": Fraction(365, 12)}
_DAYS |= {"year": Fraction(365), "business day": Fraction(7, 5)}
# “$”, “¥” and “kr” each stand for several currencies, so they are never taken for a code.
_CURRENCIES = {"€": "EUR", "euro": "EUR", "£": "GBP", "us$": "USD", "₹": "INR", "dollar": "$"}


@dataclass(frozen=True)
class Unit:
    """Numbers of one `kind` can be compared, once each is multiplied by its `size`. A bare number has an empty name."""

    name: str
    kind: str
    size: Fraction = Fraction(1)


def unit_of(value: Value) -> Unit:
    return _unit(vocabulary.key(f"{value.before} {value.after}"))


def has_number(value: Value | None) -> bool:
    return value is not None and not isinstance(value.plain, bool | str)


@lru_cache(1024)
def _unit(words: str) -> Unit:
    if not words:
        return Unit("", "")
    if words.upper() in vocabulary.currency_codes():
        return Unit(words.upper(), words.upper())
    if code := _CURRENCIES.get(words.removesuffix("s")):
        return Unit(code, code)
    known = vocabulary.unit_named(words, is_english=False) or vocabulary.unit_named(words.split()[-1], is_english=False)
    if not known:
        return Unit(words, words.removesuffix("s"))
    name = "business day" if known[0] == "day" and words.split()[0] in ("business", "working") else known[0]
    return Unit(f"{name}s", PERIOD, _DAYS[name]) if name in _DAYS else Unit(name, name)
