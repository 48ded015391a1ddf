"""What a PDF page covers, clips or draws behind its text stays out of its sentences."""

import pytest

from tests.sources.test_pdf import LEFT, cells, font
from tests.support.documents import lines, notes, stream, stroke, typed

BODY = lines(72, 300, LEFT)


def clipped(x, y, width, height, content):
    return f"q {x} {792 - y - height} {width} {height} re W n {content} Q "


@pytest.mark.parametrize(
    ("drawn", "text"),
    [
        ("{text} 0 g 160 588 60 15 re f", "The guarantor is [blacked out]"),
        ("0 g 160 588 60 15 re f {text}", "The guarantor is [blacked out]"),
        ("{text} 1 g 160 588 60 15 re f", "The guarantor is"),
        ("1 1 0 rg 160 588 60 15 re f 0 g {text}", "The guarantor is Ada Quill"),
    ],
)
def test_text_under_a_box_is_left_out_and_said(pdf, drawn, text):
    document = pdf(drawn.format(text=typed(72, 200, "The guarantor is Ada Quill")))
    assert document.text == text and ("left out" in notes(document)) == ("Quill" not in text)


def test_text_in_the_colour_of_its_cell_is_left_out(pdf):
    document = pdf(typed(72, 100, "Shown.") + "0 0 1 rg 60 580 200 30 re f " + typed(72, 200, "Margin"))
    assert document.text == "Shown." and "hidden text" in notes(document)


@pytest.mark.parametrize(
    "watermark",
    [
        "0.85 g BT /F 60 Tf 0.7 0.7 -0.7 0.7 100 400 Tm (SAMPLE) Tj ET 0 g ",
        f"0.85 g {typed(80, 330, 'SAMPLE', 50)} 0 g ",
        f"0.85 g {''.join(typed(x, y, 'SAMPLE', 18) for x in (70, 170, 270) for y in (200, 302, 330))} 0 g ",
    ],
    ids=["slanted", "level", "tiled"],
)
def test_a_watermark_is_given_once(pdf, watermark):
    text = pdf(watermark + BODY, watermark + typed(72, 280, "Next.") + BODY).text
    assert text.startswith("[Watermark: SAMPLE]\n\n") and text.count("SAMPLE") == 1 and text.count(" ".join(LEFT)) == 2


def test_a_cells_clipped_overflow_stays_out_of_the_amounts(pdf):
    overflow = clipped(70, 208, 75, 16, typed(72, 220, "Rent for flat 14, 15 and 16 in March and April"))
    text = pdf(
        cells(200, (72, "Item"), (180, "Paid"), (260, "Left")) + overflow + cells(220, (180, "650"), (260, "3450"))
    ).text
    assert text.endswith("| 650 | 3450 |") and "Rent for flat" in text and "March" not in text


def test_text_that_is_drawn_in_clipped_strips_is_read_once_and_whole(pdf):
    upper = clipped(70, 190, 200, 3, typed(72, 200, "It is 7 6 percent"))
    lower = clipped(70, 193, 200, 12, typed(72, 200, "It is 7.6 percent"))
    document = pdf(upper + lower)
    assert (document.text, document.notices()) == ("It is 7.6 percent", ())


def test_a_line_that_is_clipped_away_strikes_nothing_out(pdf):
    page = typed(72, 300, "It is not due now.") + clipped(0, 0, 600, 200, stroke(94, 296.5, 111, 296.5))
    assert pdf(page).text == "It is not due now."


def test_a_charts_slanted_labels_are_no_watermark(pdf):
    labels = [f"Q{quarter} {year}" for year in (2024, 2025, 2026) for quarter in range(1, 5)]
    drawn = (f"BT /F 10 Tf 0.7 0.7 -0.7 0.7 {80 + 40 * at} 200 Tm ({label}) Tj ET " for at, label in enumerate(labels))
    assert pdf(BODY + "".join(drawn)).text.endswith(" ".join(labels))


def test_letters_without_ink_in_their_middle_are_seen(pdf):
    background = "0 0 0.4 rg 40 500 530 200 re f 1 G 60 510 m 560 690 l S "
    thin = "/Subtype /Type3 /FontBBox [0 0 600 700] /FontMatrix [0.001 0 0 0.001 0 0] /FirstChar 65 /LastChar 66"
    thin += " /Widths [650 650] /Encoding << /Differences [65 /U /L] >> /CharProcs << /U 5 0 R /L 6 0 R >>"
    letter = "650 0 0 0 600 700 d1 0 0 20 700 re 0 0 600 20 re {} f"
    objects = [f"<< /Type /Font {thin} /ToUnicode 7 0 R >>", stream(letter.format("580 0 20 700 re"))]
    objects += [stream(letter.format("")), font("UL")[1]]
    document = pdf(background + "1 g " + typed(80, 220, "BABA", 60, "G"), objects=objects)
    assert document.text == "LULU" and not document.notices()
