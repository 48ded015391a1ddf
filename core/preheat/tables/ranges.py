"""Places a cell's number or date on a line, and compares it with a range that a person typed."""

import calendar
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from fractions import Fraction

from preheat import phrases
from preheat.errors import BadInputError
from preheat.tables.amounts import Amounts
from preheat.tables.dates import find_dates
from preheat.tables.questions import AnswerType, Question
from preheat.tables.units import Unit, has_number, unit_of
from preheat.tables.values import Value, value_of

_DATE = "date"


@dataclass(frozen=True, order=True)
class Extent:
    """A number, a day or a month. Only those of one `kind` can be compared."""

    kind: str
    low: Fraction
    high: Fraction


def extents_of(value: Value, question: Question) -> list[Extent]:
    """All that the value can mean. That is nothing if it is no number or date, and two days for “03/04/2027”."""
    if value.is_date:
        day = Fraction(date.fromisoformat(str(value.plain)).toordinal())
        return [Extent(_DATE, day, day)]
    if has_number(value):
        number = Fraction(str(value.plain)) * (unit := unit_of(value)).size
        return [Extent(unit.kind, number, number)]
    extents, dates = [], find_dates(value.wording) if question.form is AnswerType.DATE else []
    # “A year after 1 March 2026” is not that day. Parts that disagree are joined by slashes.
    is_only_dates = " / ".join(each.wording for each in dates) == " ".join(value.wording.rstrip(".").split())
    for written in dates if is_only_dates else ():
        for year, month, day_of_month in written.readings:
            with suppress(ValueError):
                days = (day_of_month or 1, day_of_month or calendar.monthrange(year, month)[1])
                extents.append(Extent(_DATE, *(Fraction(date(year, month, each).toordinal()) for each in days)))
    return sorted(extents)


@dataclass(frozen=True)
class Range:
    """`texts` are the bounds as they were typed, and `kinds` are those of the values that it can be compared with."""

    texts: tuple[str, str]
    kinds: frozenset[str]
    low: Fraction | None
    high: Fraction | None

    def holds(self, extents: list[Extent]) -> bool | None:
        """None if that cannot be told, as for another currency, or a date with a reading on each side of a bound."""
        if not extents or any(each.kind not in self.kinds for each in extents):
            return None
        if all(self._has(each.low) and self._has(each.high) for each in extents):
            return True
        is_outside = (
            (self.low is not None and each.high < self.low) or (self.high is not None and each.low > self.high)
            for each in extents
        )
        return False if all(is_outside) else None

    def describe(self) -> str:
        low, high = self.texts
        return low if low == high else f"{low} to {high}" if low and high else f"from {low}" if low else f"up to {high}"

    def _has(self, point: Fraction) -> bool:
        return (self.low is None or self.low <= point) and (self.high is None or point <= self.high)


def parse_range(question: Question, low: str, high: str, values: Iterable[Value]) -> Range | None:
    """Both bounds count as inside. A bare number takes the other bound's unit, or else the only one of the `values`."""
    texts = (phrases.one_line(low, 80), phrases.one_line(high, 80))
    if not any(texts):
        return None
    if question.form is AnswerType.DATE:
        first, last = (_date_bound(text, question) if text else None for text in texts)
        found = Range(texts, frozenset([_DATE]), first.low if first else None, last.high if last else None)
    else:
        found = _number_range(texts, question, values)
    if found.low is not None and found.high is not None and found.low > found.high:
        raise BadInputError(f"“{texts[0]}” comes after “{texts[1]}”.", "Swap them.")
    return found


def _date_bound(text: str, question: Question) -> Extent:
    if re.fullmatch(r"[12][0-9]{3}", text):
        return Extent(_DATE, *(Fraction(date(int(text), *day).toordinal()) for day in ((1, 1), (12, 31))))
    if len(extents := extents_of(Value(text, text), question)) != 1:
        cause = f"“{text}” can be read in two ways." if extents else f"“{text}” is not a date."
        raise BadInputError(cause, "Write it as 2027, March 2027 or 31 March 2027.")
    return extents[0]


def _number_range(texts: tuple[str, str], question: Question, values: Iterable[Value]) -> Range:
    bounds = [_number_bound(text, question) if text else None for text in texts]
    typed = {unit for bound in bounds if bound and (unit := unit_of(bound)).name}
    units = typed or {unit for value in values if has_number(value) and (unit := unit_of(value)).name}
    if len({unit.kind for unit in typed}) > 1:
        raise BadInputError(f"“{texts[0]}” cannot be compared with “{texts[1]}”.", "Give both in one unit or currency.")
    if not typed and len({(unit.kind, unit.size) for unit in units}) > 1:
        names, number = sorted({unit.name for unit in units}), texts[0] or texts[1]
        example = f"{names[-1]} {number}" if names[-1].isupper() else f"{number} {names[-1]}"
        raise BadInputError(f"This column has {phrases.listing(names)}.", f"Add a unit, as in “{example}”.")
    unit = next(iter(units), Unit("", ""))
    low, high = (
        Fraction(str(each.plain)) * (own if (own := unit_of(each)).name else unit).size if each else None
        for each in bounds
    )
    return Range(texts, frozenset([unit.kind] if typed else [unit.kind, ""]), low, high)


def _number_bound(text: str, question: Question) -> Value:
    if not (value := value_of(question, text)) or not has_number(value):
        cause = f"“{text}” can be read in two ways." if Amounts(text).in_digits() else f"“{text}” is not a number."
        raise BadInputError(cause, "Write it in digits, as in 1500, €1500 or 3 months.")
    return value
