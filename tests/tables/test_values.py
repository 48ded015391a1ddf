import re

import pytest

from preheat.tables.cells import Part, Row, StoredCell
from preheat.tables.findings import Finding
from preheat.tables.questions import AnswerType, Question
from preheat.tables.values import value_of
from preheat.tables.views import CellState, cell_view

NUMBER, DATE, TEXT = Question("How much?", AnswerType.NUMBER), Question("When?", AnswerType.DATE), Question("Who?")


@pytest.mark.parametrize(
    ("question", "reply", "text", "plain"),
    [
        (NUMBER, "60 days", "on sixty days' notice", 60),
        (NUMBER, "30 days", "thirty (30) business days", 30),
        (NUMBER, "30 days", "binnen 30 Tagen", 30),
        (NUMBER, "$12,000.50", "a cap of $12,000.50", 12000.5),
        (NUMBER, "12000", "a cap of 12,000", 12000),
        (NUMBER, "EUR 1.234,56", "1.234,56 EUR", 1234.56),
        (NUMBER, "-18 °C", "at -18 °C", -18),
        (NUMBER, "$1.5 million", "$1.5 million", 1_500_000),
        (NUMBER, "1,200 €", "1 200 € a month", 1200),
        (NUMBER, "0.125%", "0.125%", 0.125),
        (NUMBER, "1.500 €", "1.500 €", "1.500 €"),
        (NUMBER, "1500 €", "1.500 €", "1.500 €"),
        (NUMBER, "1.5 €", "1.500 €", "1.500 €"),
        (NUMBER, "1,500 kg", "1,500 kg at 2,50 each", "1,500 kg"),
        (NUMBER, "$2 m", "$2 m", "$2 m"),
        (NUMBER, "007", "agent 007", "007"),
        (DATE, "2026-03-04", "this 4th day of March, 2026", "2026-03-04"),
        (DATE, "March 4, 2026", "am 4. März 2026", "2026-03-04"),
        (DATE, "31/12/2026", "until 31/12/2026", "2026-12-31"),
        (DATE, "12/31/2026", "until 31.12.2026", "2026-12-31"),
        (DATE, "03/04/2026", "until 03/04/2026", "03/04/2026"),
        (DATE, "03/04/2026", "Printed 2026-03-04. It ends on 03/04/2026.", "03/04/2026"),
        (DATE, "March 4, 2026", "until 03/04/2026", "03/04/2026"),
        (DATE, "2026-12-31", "until 31/12/26", "31/12/26"),
        (DATE, "March 2026", "in March 2026", "March 2026"),
        (DATE, "February 30, 2026", "February 30, 2026", "February 30, 2026"),
    ],
)
def test_a_value_is_read_only_where_it_is_clear_and_otherwise_keeps_the_documents_wording(question, reply, text, plain):
    value = value_of(question, reply, text)
    assert re.fullmatch(question.pattern, reply) and (value.plain, value.is_in_the_text) == (plain, True)
    assert value.is_as_worded == (isinstance(plain, str) and not value.is_date)


@pytest.mark.parametrize(
    ("question", "reply"), [(NUMBER, "15 days"), (NUMBER, "90"), (NUMBER, "4 years"), (DATE, "April 4, 2026")]
)
def test_a_value_that_the_text_lacks_is_marked(question, reply):
    assert not value_of(question, reply, "1.5 days, 900 pounds, 4 March 2026").is_in_the_text


@pytest.mark.parametrize(
    ("reply", "is_silent"),
    [
        ("**Not stated.**", True),
        ("The text does not mention a fee. It may be 40.", False),
        ("Not stated.\n\nThe text does not say.", True),
        ("The fee is not stated, but the deposit is 900.", False),
        ("The notice period is not explicitly stated in the text.", True),
        ("Any work not specified in Schedule A is excluded.", False),
        ("The supplier pays shipping, and insurance is not mentioned.", False),
        ("Notice is not given by phone.", False),
        ("A date counts if it is not stated otherwise.", False),
    ],
)
def test_free_text_that_says_nothing(reply, is_silent):
    assert (value_of(TEXT, reply) is None) == is_silent


def shown(*replies, text="60 days or 30 days", closeness=(1, 1, 1), asked=3):
    findings = [
        Finding(
            cache=str(n), extent=f"p. {n}", reply=reply, value=value_of(NUMBER, reply, text), closeness=closeness[n]
        )
        for n, reply in enumerate(replies)
    ]
    row = Row("r", "lease", tuple(Part(str(n), "", "" if n < asked else "damaged") for n in range(3)))
    return cell_view(StoredCell("t", "r", "q", tuple(findings)), row, NUMBER)


def test_what_the_parts_of_a_document_come_to():
    assert shown("60 days", "Not stated", "60 Days").value.plain == 60
    silent, missed = (shown(*["Not stated"] * 3, closeness=(0, 0, best)) for best in (0.5, 1))
    assert (silent.text, silent.state, missed.state) == ("Not stated", CellState.ANSWERED, CellState.DOUBTFUL)
    torn = shown("60 days", "Not stated", "30 days")
    assert (torn.value.plain, torn.state) == ("60 days / 30 days", CellState.DOUBTFUL)
    assert torn.notes == ("The parts disagree: “60 days” (p. 0) and “30 days” (p. 2).",)


def test_a_reply_gives_way_to_a_better_supported_one():
    assert shown("45 days", "30 days", "Not stated").text == "30 days"
    close = shown("60 days", "30 days", "Not stated", closeness=(0.2, 0.8, 0))
    assert (close.text, close.state) == ("30 days", CellState.DOUBTFUL) and "“60 days” (p. 0)" in close.notes[0]
    assert "not found in the text" in shown("45 days", "Not stated", "Not stated").notes[0]


def test_nothing_is_called_not_stated_while_a_part_has_not_been_asked():
    silent, spoken = shown("Not stated", "Not stated", asked=2), shown("60 days", "Not stated", asked=2)
    assert (silent.text, spoken.text, spoken.state) == ("", "60 days", CellState.INCOMPLETE)
    assert silent.notes[:1] == spoken.notes == ("Not asked: part 3 (damaged).",)


@pytest.mark.parametrize("reply", ["The deposit is not stated. The rent is $900 a month.", "Ann\n\nNot stated."])
def test_a_reply_that_is_silent_in_part_is_kept_whole_and_marked(reply):
    finding = Finding(cache="0", reply=reply, value=value_of(TEXT, reply), closeness=1)
    view = cell_view(StoredCell("t", "r", "q", (finding,)), Row("r", "lease", (Part("0", ""),)), TEXT)
    assert (view.text, view.state) == (reply, CellState.DOUBTFUL)


@pytest.mark.parametrize(
    ("one", "other", "agree"),
    [
        ("$500", "£500", False),
        ("A+", "A-", False),
        ("1.5", "1,5", False),
        ("< 5", "> 5", False),
        ("5%", "5", False),
        ("**Ann Lee.**", "ann  lee", True),
        ("“$500”", "$500.", True),
    ],
)
def test_replies_agree_only_if_their_signs_and_symbols_do(one, other, agree):
    assert (value_of(TEXT, one).meaning == value_of(TEXT, other).meaning) == agree
