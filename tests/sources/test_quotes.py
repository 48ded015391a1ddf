import pytest

from preheat.sources.document import Selection, assemble
from preheat.sources.gather import pasted
from preheat.sources.passages.find import find_citations

TEXT = """The land-
lord may raise the rent once a year,  with sixty days’ written
notice. A well-
known fee is 1000 dollars, or 2,500 if unlawful entry occurs.
家賃は毎月一日に支払うものとする。
The ﬁrst fee is not returned after May. Guests may use the yard. The cellar stays shut at -18 degrees all night.
It lasts 10–12 weeks — at most. Add 2*3 parts to 1 500 litres for 10⁶ cycles. Tenants can't keep dogs.
The key fee is non-
refundable in any case. Pay for water[^1] and the [house rules](rules.md) apply. Le dépôt est dû : cent euros.
押金应于签约当日支付，不得拖欠，并附收据。
温度是-18度以下的环境。 It is down ‑7 dollars or -¥50 today, at .5 percent a month. [struck out: Cats may stay in.]
3.1 250 dollars are due.
The very last line is here."""
DOCUMENT = assemble([pasted(TEXT, "lease.txt")], Selection())


def quotes(reply, reach=None):
    return find_citations("", DOCUMENT, reach or len(TEXT), "", reply).quotes


def labels(reply, reach=None):
    return [quote.label for quote in quotes(reply, reach)]


@pytest.mark.parametrize(
    ("reply", "line"),
    [
        ('It says "the landlord may raise the rent."', 1),
        ('Once a year, "with sixty days\' written notice".', 2),
        ("‘with sixty days’ written notice’", 2),
        ("“A well-known fee is **1000** dollars”", 3),
        ("> may raise the rent\n> once a year", 2),
        ("„may raise the rent … written notice“", 2),
        ('"may raise the rent . . . written notice"', 2),
        ('„may raise the rent"', 2),
        ('"may _raise the rent_ once a year"', 2),
        ('"may raise [it] once a year [sic]"', 2),
        ('"[t]he first fee is not returned"', 6),
        ("「毎月一日に支払う」とある", 5),
        ("Er sagt »may use the yard« dazu", 6),
        ("Han sa ”may use the yard” då", 6),
        ('> "Guests may use the yard." (Section 2)', 6),
        ('> **Section 2:** "Guests may use the yard"', 6),
        ("> Guests may use the yard.\n> — Lease, p. 2", 6),
        ('"shut at −18 degrees"', 6),
        ('"lasts 10-12 weeks—at most"', 7),
        ('"1500 litres for 10^6 cycles"', 7),
        ('"fee is non-refundable"', 8),
        ('"water and the house rules apply"', 9),
        ("« Le de\u0301po\u0302t est dû: cent »", 9),
        ("“押金应于签约当日支付,不得拖欠。”", 10),
        ('".5 percent a month"', 11),
        ('"250 dollars are due"', 12),
    ],
)
def test_a_faithful_quotation_is_found(reply, line):
    assert labels(reply) == [f"lease.txt line {line}"]


@pytest.mark.parametrize(
    "words",
    [
        "with thirty days' written notice",
        "fee is 100",
        "dollars, or 2",
        "lawful entry occurs",
        "500 if unlawful",
        "written notice ... may raise",
        "18 degrees all night",
        "shut at 18 degrees",
        "It lasts 10",
        "12 weeks — at most",
        "It lasts 1012 weeks",
        "Add 23 parts",
        "500 litres for",
        "3 parts to 1",
        "litres for 10",
        "for 106 cycles",
        "cycles. Tenants can",
        "refundable in any case",
        "The first fee is returned",
        "Guests may [not] use the yard",
        "[Tenants] may use the yard",
        "温度是18度以下的环境",
        "is down 7 dollars",
        "dollars or ¥50 today",
        "5 percent a month",
    ],
)
def test_other_words_are_not_found(words):
    assert labels(f'"{words}"') == ["not found in the source"]


@pytest.mark.parametrize(
    ("words", "omitted"),
    [
        ("The first fee is ... returned after May", "not"),
        ("Guests may use […] cellar", "the yard. The"),
        ("Tenants … keep dogs", "can't"),
        ("may use the yard … stays shut", ". The cellar"),
        ("Cats may stay in", "[struck out: …]"),
        ("押金应于签约当日支付……并附收据", "，不得拖欠，"),
    ],
)
def test_a_gap_that_changes_the_sense_is_marked_and_shown(words, omitted):
    (quote,) = quotes(f"“{words}”")
    assert (quote.shortened, quote.omitted) == (True, omitted) and omitted in quote.label


def test_text_beyond_a_partial_caches_reach_is_not_found():
    assert labels('"The very last line"', reach=100) == ["not found in the source"]


def test_code_apostrophes_and_single_terms_are_not_quotations():
    assert labels('`say("a b c d")`\n```\nx = "e f g h"\n```\nThe "rent" isn\'t the tenant\'s, 5" by 7" wide.') == []


def test_a_quote_tells_where_it_is_in_both_texts():
    reply = 'So "stays shut at" it is.'
    (quote,) = quotes(reply)
    assert (TEXT[quote.start : quote.end], reply[quote.reply_end :]) == ("stays shut at", " it is.")
