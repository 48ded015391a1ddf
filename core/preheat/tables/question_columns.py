"""Finds the questions and their types among the rows and columns of a sheet or a CSV file."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

from preheat import phrases
from preheat.sources import notation
from preheat.tables.question_lines import bare, type_named

QUESTION_TITLE = re.compile(
    r"(?i)(?:(?:our|the|review|list of) )?(?:questions?(?: text)?|quer(?:y|ies)|prompts?|fragen?|preguntas?)\W*"
)
_FIELD_TITLE = re.compile(r"(?i)(?:field|item|term|data point|column|attribute)s?(?: name)?\W*")
_NOTES_TITLE = re.compile(r"(?i)^(?:notes?|comments?|remarks?|guidance|hints?|examples?)\b")
_TYPE_TITLE = re.compile(
    r"(?i)(?:(?:answer|question|response|data|field|expected)[ _])?(?:type?|kind|format)(?: of answer)?\W*"
)
_CHOICES_TITLE = re.compile(r"(?i)(?:(?:answer|allowed|possible)[ _])?(?:choices|options|values|answers)\W*")
_CHOICE_WORD = re.compile(r"(?i)^(?:(?:(?:single|multiple)[ -])?(?:choice|select)|list|drop.?down|enum)(?:$| ?[:(] ?)")
_ROWS_ABOVE_A_HEADER = 10

Rows = Sequence[Sequence[str]]


@dataclass(frozen=True)
class ListLine:
    """A line of a list. One that is not asked says why in `left_out`, and an empty one only separates others."""

    text: str = ""
    left_out: str = ""


def csv_rows(text: str) -> Rows:
    """A list in one column may have commas that no quotation marks protect, so its lines stay whole."""
    text = re.sub(r"\Asep=.\n", "", text)
    readings = {sign: list(csv.reader(io.StringIO(text), delimiter=sign, skipinitialspace=True)) for sign in "\t;,"}
    sign, rows = max(readings.items(), key=lambda item: sum(len(row) > 1 for row in item[1]))
    filled = [row for row in rows if re.search(r"\w", "".join(row))]
    header = _header(filled)
    width = len(filled[header]) if header is not None else max(map(len, filled), default=0)
    are_sentences = all(len(row) < 2 or _goes_on(row) for row in filled)
    if (
        header is None
        and sign != "\t"
        and (are_sentences or 2 * sum(len(row) == width for row in filled) <= len(filled))
    ):
        width = 1
    at = _titled(filled[header], QUESTION_TITLE) or 0 if header is not None else 0
    return [_narrowed(row, at, len(row) - width, sign) for row in rows]


def _goes_on(row: list[str]) -> bool:
    """Whether the second cell continues a sentence that the first begins."""
    is_one_question = len(row[0].split()) > 2 and not row[0].endswith("?") and row[-1].endswith("?")
    return (row[1][:1].islower() or is_one_question) and not type_named(row[1])


def _narrowed(row: list[str], at: int, extra: int, sign: str) -> list[str]:
    """Join the cells into which a question was split at its own commas."""
    if extra <= 0 or not any(row[-extra:]):
        return row
    return [*row[:at], f"{sign} ".join(filter(None, row[at : at + extra + 1])), *row[at + extra + 1 :]]


def lines_of(table: Rows) -> Iterator[ListLine]:
    rows = [[" ".join(cell.split()) if "\n" not in cell.strip() else cell.strip() for cell in row] for row in table]
    width = max(map(len, rows), default=0)
    rows = [row + [""] * (width - len(row)) for row in rows]
    header = _header(rows)
    titles, body = ([""] * width, rows) if header is None else (rows[header], rows[header + 1 :])
    columns = [[cell for cell in column if cell] for column in zip_longest(titles, *body)]
    columns = [column[bool(title) :] for column, title in zip(columns, titles, strict=True)]
    if not any(columns):
        return
    asked = _titled(titles, QUESTION_TITLE)
    if asked is None or not columns[asked]:
        asked = max(
            range(width),
            key=lambda at: (not _NOTES_TITLE.search(titles[at]) and any(columns[at]), _likeness(columns[at])),
        )
    typed = (
        at for at, own in enumerate(columns) if at != asked and 2 * sum(map(bool, map(type_named, own))) >= len(own) > 0
    )
    kind, choices = _titled(titles, _TYPE_TITLE), _titled(titles, _CHOICES_TITLE)
    kind = next((at for at in typed if at != choices), None) if kind is None else kind
    for row in filter(any, rows[: header or 0]):
        yield ListLine(_shown(row), "it stands above the header")
    if header is not None:
        yield ListLine(_shown(titles), "it is the header")
    for at, own in enumerate(columns):
        if at not in (asked, kind, choices) and not all(map(_is_a_number, own)):
            name = f"“{phrases.one_line(titles[at], 40)}”" if titles[at] else notation.letters(at + 1).upper()
            yield ListLine(
                left_out=f"The column {name} was left out, since it holds neither the questions nor their types."
            )
    for row in body:
        if not row[asked]:
            yield ListLine(_shown(row), "it has no question" if any(row) else "")
        else:
            named, listed = ("" if at is None else row[at] for at in (kind, choices))
            yield ListLine(" ".join(filter(None, [row[asked], _in_brackets(named, listed)])))


def has_questions(table: Rows) -> bool:
    return _header(table) is not None or any(cell.rstrip().endswith(("?", "？", "]")) for row in table for cell in row)


def _header(rows: Rows) -> int | None:
    def is_header(row: Sequence[str]) -> bool:
        return any(_titled(row, title) is not None for title in (QUESTION_TITLE, _TYPE_TITLE, _FIELD_TITLE))

    found = []
    for at, row in enumerate(rows[:_ROWS_ABOVE_A_HEADER]):
        if any(cell.rstrip().endswith(("?", "？")) and len(cell.split()) > 2 for cell in row):
            break
        is_alone = sum(map(bool, row)) == 1
        if (
            is_header(row)
            and not any(map(type_named, row))
            and (not is_alone or _titled(row, QUESTION_TITLE) is not None)
        ):
            found.append(at)
    return max(found, key=lambda at: sum(map(bool, rows[at])), default=None)


def _titled(titles: Sequence[str], pattern: re.Pattern[str]) -> int | None:
    return next((at for at, title in enumerate(titles) if pattern.fullmatch(bare(title))), None)


def _likeness(column: list[str]) -> tuple[int, int]:
    """How much a column looks like questions. Of two that look alike, the first is taken."""
    worded = [cell for cell in column if not (type_named(cell) and len(cell) < 20) and not _is_a_number(cell)]
    return sum(bool(re.search(r"[?？\]]$", cell)) for cell in worded), len(worded)


def _is_a_number(cell: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z#]{0,3}[ -]?\d[\d.]*[a-z]?\)?", cell))


def _in_brackets(named: str, listed: str) -> str:
    named = re.sub(r"^[\[(](.*)[\])]$", r"\1", named)
    if _CHOICE_WORD.match(named) or not named:
        named = _CHOICE_WORD.sub("", named).removesuffix(")") or listed
    # A comma between digits is part of a number.
    signs = ("\n", ";", r"(?<!\d),|,(?!\d{3})", "/") if not type_named(named) else ()
    choices = next((parts for sign in signs if len(parts := re.split(sign, named)) > 1), [named])
    return f"[{' | '.join(choices)}]" if named else ""


def _shown(row: Sequence[str]) -> str:
    return ", ".join(filter(None, row))
