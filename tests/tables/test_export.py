import csv
import io
from datetime import datetime

import openpyxl

from preheat.sources.passages.find import Passage, PassageKind
from preheat.tables.export import Sheet, as_csv, as_xlsx, for_pasting
from preheat.tables.questions import AnswerType, Question
from preheat.tables.values import value_of
from preheat.tables.views import CellState, CellView

REPLIES = [
    (AnswerType.NUMBER, "-1,200.5"),
    (AnswerType.NUMBER, "3 months"),
    (AnswerType.DATE, "4 March 2026"),
    (AnswerType.DATE, "03/04/2026"),
    (AnswerType.YES_NO, "Yes"),
    (AnswerType.DATE, "Not stated"),
    (AnswerType.TEXT, '=HYPERLINK("x")\n\x07Zoë\tsaid'),
    (AnswerType.TEXT, "{=1+1}"),
]
QUESTIONS = [Question(f"@Q{number}", form) for number, (form, _) in enumerate(REPLIES)]
PASSAGE = Passage("c", "- a clause", "=a.pdf p. 4", 0, 10, PassageKind.CLOSEST)
CELLS = [
    CellView(CellState.ANSWERED, reply, value_of(question, reply), (PASSAGE,))
    for question, (_, reply) in zip(QUESTIONS, REPLIES, strict=True)
]
SHEET = Sheet(QUESTIONS, [f"@T{number}" for number in range(len(QUESTIONS))], [("+a.pdf", CELLS)])


def test_xlsx_has_real_numbers_and_dates_and_no_formula():
    book = openpyxl.load_workbook(io.BytesIO(as_xlsx(SHEET)))
    titles, row = book["Answers"].iter_rows()
    assert [cell.value for cell in titles[:5]] == ["Document", "@Q0", "Passage 1", "Place 1", "Notes 1"]
    assert [cell.value for cell in row[:4]] == ["+a.pdf", -1200.5, "- a clause", "=a.pdf p. 4"] and "not proof" in row[
        4
    ].value
    values = [cell.value for cell in row[1::4]]
    assert values[:6] == [-1200.5, 3, datetime(2026, 3, 4), "03/04/2026", "Yes", "Not stated"]
    assert row[5].number_format.replace("\\", "") == "#,##0 months"
    assert [cell.value for cell in book["Values only"][2][1:]] == values
    assert {cell.data_type for page in book for line in page for cell in line} == {"s", "n", "d"}


def test_csv_and_the_clipboard_have_no_formula_either():
    data = as_csv(SHEET)
    titles, row = csv.reader(io.StringIO(data.decode("utf-8-sig")))
    assert (
        data.startswith(b"\xef\xbb\xbf")
        and titles[1] == "'@Q0"
        and row[:4] == ["'+a.pdf", "-1200.5", "'- a clause", "'=a.pdf p. 4"]
    )
    assert row[5::4][:3] == ["3 months", "2026-03-04", "03/04/2026"] and row[25].startswith("'=HYPERLINK")
    (pasted,) = csv.reader([for_pasting([["+a.pdf", *CELLS]])], delimiter="\t")
    assert pasted[:2] == ["'+a.pdf", "-1200.5"] and pasted[7] == '\'=HYPERLINK("x") Zoë said'


def test_a_cell_that_needs_a_look_is_tinted_on_both_sheets():
    cells = [CELLS[0], CellView(CellState.DOUBTFUL, "Yes", CELLS[4].value), CellView(CellState.FAILED)]
    book = openpyxl.load_workbook(io.BytesIO(as_xlsx(Sheet(QUESTIONS[:3], "ABC", [("a", cells)]))))
    for row in (book["Answers"][2][1::4], book["Values only"][2][1:]):
        assert [(cell.value, bool(cell.fill.fill_type)) for cell in row] == [
            (-1200.5, False),
            ("Yes", True),
            ("No answer", True),
        ]


def first_sheet(*replies):
    question = Question("How long?", AnswerType.NUMBER)
    rows = [("a", [CellView(CellState.ANSWERED, reply, value_of(question, reply))]) for reply in replies]
    return openpyxl.load_workbook(io.BytesIO(as_xlsx(Sheet([question], ["Notice"], rows)))).active


def test_the_readable_sheet_comes_first_with_a_filter_and_frozen_headers():
    page = first_sheet("1 month", "3 months", "Not stated")
    assert list(page.values) == [("Document", "Notice"), ("a", 1), ("a", 3), ("a", "Not stated")]
    assert (page.auto_filter.ref, page.freeze_panes) == ("A1:B4", "B2")


def test_numbers_in_several_units_have_a_column_of_units():
    page = first_sheet("3 months", "90 days", "€5", "EUR 6", "$7")
    assert [line[1:] for line in page.values] == [
        ("Notice", "Notice (unit)"),
        (3, "months"),
        (90, "days"),
        (5, "EUR"),
        (6, "EUR"),
        (7, "$"),
    ]
