"""What a cell shows, given the model's reply, the evidence and how far the model is trusted."""

import pytest

from preheat.sources.passages.evidence import Presence
from preheat.tables.question_lists import parse_questions
from preheat.tables.values import value_of
from preheat.tables.verdict import Trust, verdict

PASSAGE = "The yearly fee is $900, paid monthly to Ardent Ltd from 4 March 2026. It does not\nrenew automatically."
TEXT = f"The deposit is $1,900, held by Borealis Bank until 9 May 2027.\n{PASSAGE}"
WEAK, STRONG = Trust(absence=False, yes_no=False), Trust(absence=True, yes_no=True)


def shown(line, reply, presence=Presence.PRESENT, trust=STRONG):
    """The cell's text, with a question mark if it is doubtful."""
    (question,) = parse_questions(line).questions
    judged = verdict(question, value_of(question, reply, TEXT), [PASSAGE], presence, trust)
    return (judged.value.wording if judged.value else "Not stated") + ("?" if judged.doubts else "")


@pytest.mark.parametrize(
    ("presence", "expected"),
    [
        (Presence.ABSENT, ["Not stated", "Not stated", "$900?", "Not stated"]),
        (Presence.PROBABLY_ABSENT, ["Not stated?", "Not stated?", "$900?", "Not stated"]),
        (Presence.WEAK, ["$900?", "Not stated?", "$900", "Not stated"]),
        (Presence.PRESENT, ["$900", "Not stated?", "$900", "Not stated?"]),
        (Presence.UNKNOWN, ["$900", "Not stated", "$900", "Not stated"]),
    ],
)
def test_the_evidence_overrules_only_a_model_whose_word_on_absence_does_not_count(presence, expected):
    replies = ("$900", "Not stated")
    assert [shown("Fee? [number]", reply, presence, trust) for trust in (WEAK, STRONG) for reply in replies] == expected


@pytest.mark.parametrize(
    ("line", "reply", "is_marked"),
    [
        ("Fee? [number]", "$1,900", True),
        ("Start? [date]", "4 March 2026", False),
        ("Start? [date]", "9 May 2027", True),
        ("Who gets the fee?", "The fee goes to Ardent Ltd, monthly, for a yearly $900.", False),
        ("Who gets the fee?", "Borealis Bank", True),
        ("Who gets the fee?", "The yearly fee paid monthly to Ardent Ltd is $1,900.", True),
        ("Who gets the fee?", "The fee gets the fee.", True),
        ("What happens at the end?", "It renews automatically.", True),
        ("What happens at the end?", "It does not renew automatically.", False),
        ("From when?", "No earlier than 4 March 2026, paid monthly", False),
        ("Is it Ardent or Borealis?", "Ardent", False),
        ("Paid how often? [monthly | weekly]", "monthly", False),
        ("Paid how often? [monthly | weekly]", "weekly", True),
    ],
)
def test_a_value_is_unmarked_only_if_it_stands_in_its_passages(line, reply, is_marked):
    assert shown(line, reply, trust=WEAK) == reply + "?" * is_marked


@pytest.mark.parametrize("line", ["Is there a fee? [yes/no]", "Is there a fee?", "Is there a fee? [Yes | No]"])
@pytest.mark.parametrize("reply", ["Yes", "No"])
def test_a_yes_or_no_is_unmarked_only_from_a_model_that_beats_chance(line, reply):
    assert (shown(line, reply, trust=WEAK), shown(line, reply)) == (f"{reply}?", reply)


@pytest.mark.parametrize("kind", ["", " [yes/no]", " [Yes | No]"])
def test_yes_beside_a_denial_is_doubtful_from_any_model(kind):
    assert [shown(f"Does it renew automatically?{kind}", reply) for reply in ("Yes", "No")] == ["Yes?", "No"]
    assert shown(f"Is it true that it does not renew?{kind}", "Yes") == "Yes"


def test_of_two_equal_figures_the_one_in_the_evidence_is_read():
    text, (question,) = (
        "Costs were (40) in all.\nThe sum was $40 million.",
        parse_questions("Costs? [number]").questions,
    )
    assert value_of(question, "40", text).wording != "$40 million"
    assert value_of(question, "40", text, [(24, len(text))]).wording == "$40 million"


@pytest.mark.parametrize("reply", ["$5 million", "£5"])
def test_a_better_passage_does_not_change_the_replys_scale_or_currency(reply):
    text, (question,) = "It is $5 a share.\nIt is $5 million, or £5.", parse_questions("Price? [number]").questions
    assert value_of(question, reply, text, [(0, 17), (18, len(text))]).wording == reply


def test_a_figure_stands_in_a_passage_that_has_no_spaces():
    text, (question,) = "每月租金为900元。", parse_questions("租金? [number]").questions
    assert not verdict(question, value_of(question, "900", text), [text], Presence.PRESENT, WEAK).doubts


def test_a_date_that_runs_over_a_line_is_in_its_passage():
    passage, (question,) = "It ends on 31\nDecember 2027.", parse_questions("When does it end? [date]").questions
    value = value_of(question, "31 December 2027", passage)
    assert verdict(question, value, [passage], Presence.PRESENT, WEAK).doubts == ()
