"""The marks that tie a reply's claims to its passages."""

import pytest

from preheat.answers.marks import marks_of, without_marks
from preheat.attribution import with_marks

QUESTION = "Which study had more participants?"
PASSAGES = {
    1: ("oslo.txt", "The trial had 412 participants [17]."),
    2: ("lima.txt", "Our cohort counted 96 participants. Smokers were not admitted."),
}


@pytest.mark.parametrize(
    ("reply", "shown"),
    [
        ("Oslo had 412 [1]. Lima had 96 [2].", "Oslo had 412 [1]. Lima had 96 [2]."),
        ("Oslo had 412. Lima had 96.", "Oslo had 412. [1] Lima had 96. [2]"),
        ("Oslo had 412 and Lima 96.", "Oslo had 412 and Lima 96. [1][2]"),
        ("Oslo had 412 and Lima 96 [1, 2].", "Oslo had 412 and Lima 96 [1][2]."),
        ("Oslo had 412. [Passage 1]", "Oslo had 412. [1]"),
        ("[2] Lima had 96.", "[2] Lima had 96."),
        ("Oslo had 412 [2].", "Oslo had 412 [not in 2]. [1]"),
        ("Oslo had 412 [9].", "Oslo had 412 [no passage]. [1]"),
        ("Oslo had 500 [1].", "Oslo had 500 [not in 1]."),
        ("Dragons guard the castle.", "Dragons guard the castle. [no passage]"),
        ("Smokers were admitted [2].", "Smokers were admitted [not in 2]."),
        ("The trial had 412 participants [17].", "The trial had 412 participants [17]. [1]"),
        ("The counts are:\n\n1. Oslo: 412\n2. Lima: 96", "The counts are:\n\n1. Oslo: 412 [1]\n2. Lima: 96 [2]"),
        ("Oslo had 412.\n\n```\nrows[2]\n```", "Oslo had 412. [1]\n\n```\nrows[2]\n```"),
        ("| City | Count |\n| - | - |\n| Oslo | 412 |", "| City | Count |\n| - | - |\n| Oslo | 412 [1] |"),
        ("From oslo.txt: it counted 96.", "From oslo.txt: it counted 96. [no passage]"),
        ("The study is 96.", "The study is 96. [no passage]"),
        ("Based on the documents, Lima had participants.", "Based on the documents, Lima had participants. [2]"),
        ("", ""),
    ],
)
def test_marks_are_checked_and_added(reply, shown):
    assert with_marks(reply, marks_of(reply, QUESTION, PASSAGES)) == shown


def test_an_earlier_reply_loses_its_marks_but_not_its_links():
    assert (
        without_marks("It is 412 [1, 2]. See [3](https://example.com).") == "It is 412. See [3](https://example.com)."
    )
