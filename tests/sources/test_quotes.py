import pytest

from preheat.sources.document import Selection, assemble
from preheat.sources.gather import pasted
from preheat.sources.quotes import find_quotes

TEXT = """The land-
lord may raise the rent once a year,  with sixty days’ written
notice. A well-
known fee is 1000 dollars, or 2,500 if unlawful entry occurs.
家賃は毎月一日に支払うものとする。
The very last line is here."""
DOCUMENT = assemble([pasted(TEXT, "lease.txt")], Selection())


def labels(reply, reach=None):
    return [quote.label for quote in find_quotes(reply, DOCUMENT, reach or len(TEXT))]


@pytest.mark.parametrize(
    ("reply", "line"),
    [
        ('It says "the landlord may raise the rent."', 1),
        ('Once a year, "with sixty days\' written notice".', 2),
        ("‘with sixty days’ written notice’", 2),
        ("“A well-known fee is **1000** dollars”", 3),
        ("> may raise the rent\n> once a year", 2),
        ("„may raise the rent … written notice“", 2),
        ("「毎月一日に支払う」とある", 5),
    ],
)
def test_a_quotation_is_found_despite_spacing_hyphens_and_marks(reply, line):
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
    ],
)
def test_other_words_are_not_found(words):
    assert labels(f'"{words}"') == ["not found in the source"]


def test_text_beyond_a_partial_caches_reach_is_not_found():
    assert labels('"The very last line"', reach=100) == ["not found in the source"]


def test_code_apostrophes_and_single_terms_are_not_quotations():
    assert labels('`say("a b c d")`\n```\nx = "e f g h"\n```\nThe "rent" isn\'t the tenant\'s, 5" by 7" wide.') == []


def test_a_quote_tells_where_it_is_in_both_texts():
    reply = 'So "once a year" it is.'
    (quote,) = find_quotes(reply, DOCUMENT, len(TEXT))
    assert (TEXT[quote.start : quote.end], reply[quote.reply_end :]) == ("once a year", " it is.")
