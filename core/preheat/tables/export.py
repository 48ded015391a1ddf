"""Exports a table for a spreadsheet. No text from a question, a file or a model ever becomes a formula."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from preheat import phrases
from preheat.sources.passages.find import PassageKind
from preheat.tables.questions import Question
from preheat.tables.units import has_number, unit_of
from preheat.tables.values import Value
from preheat.tables.views import CellState, CellView

SUFFIXES = (".xlsx", ".csv")
# The titles and the widths of the columns beside a value.
_BESIDE = (("Passage", 48), ("Place", 20), ("Notes", 28))
_TINT = "#FFE9C7"
_LONGEST_CELL = 32_000
# Excel's calendar is a day out before this.
_FIRST_DAY = "1900-03-01"
_FORMULA = re.compile(r"[\s\ufeff]*[=+\-@＝＋－＠]")
_CONTROLS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


@dataclass(frozen=True)
class Sheet:
    """Each row is a document's name and its cells. `titles` are the columns' short ones, where they have them."""

    questions: Sequence[Question]
    titles: Sequence[str]
    rows: Sequence[tuple[str, Sequence[CellView]]]


@dataclass(frozen=True)
class _Column:
    title: str
    width: int
    items: Sequence[str | CellView]


def as_xlsx(sheet: Sheet) -> bytes:
    """The first sheet has the values alone, and the second their passages too. Doubtful ones are tinted."""
    import xlsxwriter

    file = io.BytesIO()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        looks: dict[tuple[str, bool], Any] = {}
        bold = book.add_format({"bold": True, "text_wrap": True, "valign": "top", "bottom": 1})
        for name, has_evidence in (("Values only", False), ("Answers", True)):
            page, columns = book.add_worksheet(name), list(_columns(sheet, has_evidence=has_evidence, has_units=True))
            for at, column in enumerate(columns):
                page.set_column(at, at, column.width)
                page.write_string(0, at, _clean(column.title), bold)
                for row, item in enumerate(column.items, 1):
                    content, code = _typed(_content(item))
                    key = (code, isinstance(item, CellView) and item.needs_a_look)
                    if key not in looks:
                        tint = {"bg_color": _TINT} if key[1] else {}
                        looks[key] = book.add_format({"num_format": code, "text_wrap": True, "valign": "top"} | tint)
                    (page.write_string if isinstance(content, str) else page.write)(row, at, content, looks[key])
            page.freeze_panes(1, 1)
            page.autofilter(0, 0, len(sheet.rows), len(columns) - 1)
    return file.getvalue()


def as_csv(sheet: Sheet) -> bytes:
    """The CSV starts with a byte order mark, or Excel would not read it as UTF-8."""
    columns = ([each.title, *each.items] for each in _columns(sheet, has_evidence=True, has_units=False))
    csv.writer(file := io.StringIO()).writerows(map(_plain, map(_content, line)) for line in zip(*columns, strict=True))
    return file.getvalue().encode("utf-8-sig")


def for_pasting(lines: Sequence[Sequence[str | CellView]]) -> str:
    """Tab-separated text. A cell stays on one line, since not every spreadsheet honours quotes in pasted text."""
    rows = ([" ".join(_plain(_content(item)).split()) for item in line] for line in lines)
    csv.writer(file := io.StringIO(), delimiter="\t", lineterminator="\n").writerows(rows)
    return file.getvalue().removesuffix("\n")


def _columns(sheet: Sheet, *, has_evidence: bool, has_units: bool) -> Iterator[_Column]:
    """With `has_units`, a column whose numbers have different units gets a column of those beside it."""
    yield _Column("Document", 28, [name for name, _ in sheet.rows])
    for at, (question, title) in enumerate(zip(sheet.questions, sheet.titles, strict=True)):
        cells = [own[at] for _, own in sheet.rows]
        yield _Column(question.text if has_evidence else title, 24, cells)
        units = [unit_of(cell.value) if cell.value and has_number(cell.value) else None for cell in cells]
        if has_units and len({(unit.kind, unit.size) for unit in units if unit}) > 1:
            yield _Column(f"{title} (unit)", 14, [unit.name if unit else "" for unit in units])
        if has_evidence and not question.is_for_notes:
            evidence = list(map(_evidence, cells))
            for number, (name, width) in enumerate(_BESIDE):
                yield _Column(f"{name} {at + 1}", width, [each[number] for each in evidence])


def _content(item: str | CellView) -> str | Value:
    if isinstance(item, str):
        return item
    return item.value or item.text or ("" if item.state is CellState.NOTE else "No answer")


def _evidence(cell: CellView) -> tuple[str, str, str]:
    if not cell.passages:
        return "", "", " ".join(cell.notes)
    first = cell.passages[0]
    notes = (
        *cell.notes,
        *(["This is only the closest passage, not proof."] if first.kind is PassageKind.CLOSEST else []),
    )
    return " ".join(first.text.split()), first.place, " ".join(notes)


def _typed(item: str | Value) -> tuple[str | float | date, str]:
    """A cell's content and its number format, which shows an amount's unit."""
    if isinstance(item, Value) and item.is_date and str(item.plain) >= _FIRST_DAY:
        return date.fromisoformat(str(item.plain)), "yyyy-mm-dd"
    if isinstance(item, Value) and not isinstance(item.plain, bool | str):
        decimals = len(_figure(item.plain).partition(".")[2])
        # A year has no separator.
        code = ("0" if re.fullmatch(r"\d{4}", item.wording) else "#,##0") + ("." + "0" * decimals if decimals else "")
        before, after = ("".join(f"\\{sign}" for sign in unit[:40]) for unit in (item.before, item.after))
        return item.plain, before + code + after
    return _clean(item if isinstance(item, str) else item.wording), "General"


def _plain(item: str | Value) -> str:
    """An amount with a unit keeps its wording, since the number alone would mislead."""
    if isinstance(item, Value) and item.is_date:
        return str(item.plain)
    if isinstance(item, Value) and not isinstance(item.plain, bool | str) and not (item.before or item.after):
        return _figure(item.plain)
    text = _clean(item if isinstance(item, str) else item.wording)
    return f"'{text}" if _FORMULA.match(text) else text


def _figure(number: float) -> str:
    return format(Decimal(repr(number)), "f")


def _clean(text: str) -> str:
    text = _CONTROLS.sub(" ", phrases.well_formed(text))
    return text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…"
