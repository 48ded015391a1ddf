"""Rows are sorted and filtered by their values, and nothing is compared that cannot be."""

from collections import Counter
from dataclasses import replace

import pytest

from preheat.errors import BadInputError
from preheat.sources.amendments import suggested_joins
from preheat.tables.cells import Row
from preheat.tables.filters import ColumnFilter, Order, RowFilter, StateFilter
from preheat.tables.questions import AnswerType, Question
from preheat.tables.ranges import parse_range
from preheat.tables.shown import ShownRow
from preheat.tables.values import value_of
from preheat.tables.views import CellState, CellView

NUMBER, DATE, YES_NO = (Question("Q", form) for form in (AnswerType.NUMBER, AnswerType.DATE, AnswerType.YES_NO))
PERIODS = ["2 weeks", "30 days", "25 business days", "90 Tage", "3 months", "1 year", "13 months"]
DATES = ["31 December 2026", "2027-01-01", "March 2027", "03/04/2027", "31 décembre 2027", "1 January 2028"]


def rows_of(question, replies):
    def view(reply):
        return (
            CellView(CellState.ANSWERED, reply, value_of(question, reply)) if reply else CellView(CellState.UNANSWERED)
        )

    return [
        ShownRow(Row(each, each, ()), {}, {question.id: view(each)}, Counter(), 0, each.casefold()) for each in replies
    ]


def names(rows):
    return [each.row.name for each in rows]


def between(question, replies, low, high, **options):
    rows = rows_of(question, replies)
    bounds = parse_range(question, low, high, filter(None, (each.views[question.id].value for each in rows)))
    kept, undecided = RowFilter(columns={question: ColumnFilter(range=bounds, **options)}).apply(rows)
    return names(kept), undecided


@pytest.mark.parametrize(
    ("question", "ordered"),
    [
        (NUMBER, PERIODS),
        (DATE, DATES),
        (NUMBER, ["-5", "9", "10", "2 million"]),
        (Question("Q"), ["a 2", "A 10", "Éa", "f"]),
    ],
)
def test_values_are_sorted_and_blanks_stay_last(question, ordered):
    rows = rows_of(question, ["", "Not stated", *sorted(ordered)])
    assert names(Order(question).apply(rows)) == [*ordered, "Not stated", ""]
    assert names(Order(question, is_descending=True).apply(rows)) == [*ordered[::-1], "Not stated", ""]


def test_each_currency_is_sorted_and_filtered_by_itself():
    fees = ["€900", "$950", "EUR 1200", "£1000", "$20", "1100 euros"]
    assert names(Order(NUMBER).apply(rows_of(NUMBER, fees))) == [
        "$20",
        "$950",
        "€900",
        "1100 euros",
        "EUR 1200",
        "£1000",
    ]
    assert between(NUMBER, fees, "€925", "") == (["EUR 1200", "1100 euros"], 3)


def test_a_range_holds_across_units_and_spellings():
    assert between(NUMBER, PERIODS, "5 weeks", "12 months") == (PERIODS[2:6], 0)
    assert between(NUMBER, PERIODS, "30", "90 days") == (PERIODS[1:4], 0)
    assert between(NUMBER, ["$5", "$50", "40"], "10", "") == (["$50", "40"], 0)
    assert between(DATE, [*DATES, "Not stated", ""], "2027", "2027") == (DATES[1:5], 1)
    assert between(DATE, DATES, "15 March 2027", "") == (DATES[4:], 2)
    assert between(DATE, [*DATES, "Not stated"], "2028", "", answers=("Not stated",)) == ([DATES[5], "Not stated"], 0)


@pytest.mark.parametrize(
    ("question", "low", "high", "cause"),
    [
        (NUMBER, "30", "", "This column has"),
        (NUMBER, "€1", "$2", "cannot be compared"),
        (NUMBER, "1 year", "2 days", "comes after"),
        (NUMBER, "soon", "", "not a number"),
        (DATE, "03/04/2027", "", "two ways"),
        (DATE, "", "31 February 2027", "not a date"),
    ],
)
def test_an_unclear_bound_is_refused(question, low, high, cause):
    with pytest.raises(BadInputError, match=cause):
        between(question, PERIODS, low, high)


def test_answers_words_and_states_filter_rows():
    rows = rows_of(YES_NO, ["Yes", "No", "Not stated", "Yes / No", ""])
    kept, undecided = RowFilter(columns={YES_NO: ColumnFilter(answers=("No", "Not stated"))}).apply(rows)
    assert (names(kept), undecided) == (["No", "Not stated"], 2)
    assert len(RowFilter(columns={YES_NO: ColumnFilter(answers=("No",))}, keeps_undecided=True).apply(rows)[0]) == 3
    assert names(RowFilter("no YES").apply(rows)[0]) == ["Yes / No"]
    assert names(RowFilter(state=StateFilter.NEEDS_A_LOOK).apply(rows)[0]) == [""]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["Acme.pdf", "Acme Amendment 10.pdf", "acme_amendment_no_2.docx", "Bolt.pdf"], {0: [2, 1]}),
        (["Acme MSA.pdf", "First Amendment to Acme Agreement 2026-03-01.pdf", "AcmeScheduleB.pdf"], {0: [2, 1]}),
        (["Contract 0012.pdf", "Contract 0013.pdf", "Contract 0013 addendum.pdf"], {1: [2]}),
        (["mueller/Vertrag.pdf", "mueller/Nachtrag 1.pdf", "huber/Vertrag.pdf"], {0: [1]}),
        (["Acme hosting.pdf", "Acme cleaning.pdf", "Acme amendment.pdf"], {}),
        (["Acme.pdf", "Amendment.pdf", "Train schedule.pdf"], {}),
    ],
)
def test_file_names_suggest_amendments_only_where_one_document_fits(files, expected):
    assert suggested_joins(dict(enumerate(files))) == expected


def test_a_date_in_a_phrase_or_from_an_old_text_is_undecided():
    assert between(DATE, ["a year after 1 March 2026", "1 March 2026 / 2 March 2026"], "2027", "2027") == ([], 1)
    old, new = (row.views[DATE.id] for row in rows_of(DATE, ["1 March 2026", "1 March 2027"]))
    in_2027 = ColumnFilter(range=parse_range(DATE, "2027", "2027", []))
    outdated = (replace(old, state=CellState.OUT_OF_DATE, newer=newer) for newer in (None, new, old))
    assert [in_2027.holds(each, DATE) for each in outdated] == [None, None, False]
