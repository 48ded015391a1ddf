"""Excel's number formats, where they show something other than the number that is stored."""

import re
from datetime import date, timedelta

_MONTHS = "January February March April May June July August September October November December"
_WEEKDAYS = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday"
_LITERALS = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].')
_WHOLE_DATE = {"year", "month", "day"}
_LAST_DAY = 2_950_000
BUILT_IN = {16: "d-mmm", 17: "mmm-yy"}


def without_literals(code: str) -> str:
    return _LITERALS.sub("", code).lower()


def hides_values(code: str) -> bool:
    return ";" in code and not code.partition(";")[0].strip('"')


def with_minus(code: str) -> str:
    """Where only a colour marks a negative number, put a minus in its place."""
    parts = code.split(";")
    has_conditions = re.search(r"\[[<>=]", code)
    if (
        len(parts) > 1
        and not has_conditions
        and (colour := re.match(r"(\[\w+\])[^-(]*$", re.sub(r"\[\$[^\]]*\]", "", parts[1])))
    ):
        parts[1] = parts[1].replace(colour[1], "-", 1)
    return ";".join(parts)


def date_parts(code: str) -> set[str]:
    """Which of “year”, “month”, “day” and “weekday” a format without a time of day shows."""
    signs = without_literals(code).partition(";")[0]
    if re.search(r"[hs0#?]|general", signs) or re.search(r"(?i)\[[hms]+\]", code):
        return set()
    names = {"year": "[yeb]", "month": "m", "day": "(?<!d)dd?(?!d)", "weekday": "ddd"}
    return {name for name, pattern in names.items() if re.search(pattern, signs)}


def is_unusual_date(code: str) -> bool:
    """Whether a format shows only a part of a date, or counts the year in an era. anydoc misreads both."""
    return bool(parts := date_parts(code)) and not (parts >= _WHOLE_DATE and "y" in without_literals(code))


def shown_date(number: float, code: str, *, is_1904: bool) -> str:
    """A date with only the parts that its format shows, such as “March 2027”. Empty if it is no date."""
    if not (parts := date_parts(code)) or not 0 <= number < _LAST_DAY:
        return ""
    # Excel counts a 29 February 1900.
    day = (date(1904, 1, 1) if is_1904 else date(1899, 12, 30 if number > 60 else 31)) + timedelta(int(number))
    if parts >= _WHOLE_DATE:
        return day.isoformat()
    names = {
        "weekday": _WEEKDAYS.split()[day.weekday()],
        "day": str(day.day),
        "month": _MONTHS.split()[day.month - 1],
        "year": str(day.year),
    }
    return " ".join(text for part, text in names.items() if part in parts)
