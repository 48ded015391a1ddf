"""A picture leaves a marker with its caption and its words, and an ornament leaves none."""

import base64

import pytest
from PIL import Image

from preheat.sources.ocr import tesseract
from tests.sources.test_ocr import of_tesseract
from tests.support.documents import (
    bar_chart,
    lines,
    make_docx,
    make_docx_with_picture,
    make_pdf,
    notes,
    paragraph,
    png,
    printed,
    read,
    stroke,
    typed,
    write,
)

CAPTION = "Figure 1. Flats that are let"
MARKER = f"[Picture: {CAPTION}. Text in it: Leeds: 82%; York: 58%]"
BEFORE = (
    "The share of flats that are let differs between the two towns, as the chart below shows for the last year. " * 2
)


def pdf(path, chart):
    page = lines(72, 90, [BEFORE[:80]] * 6) + "q 300 0 0 200 150 350 cm /I Do Q " + typed(150, 460, CAPTION)
    return make_pdf(path / "a.pdf", [page + typed(72, 520, "After.")], scan=chart)


def docx(path, chart):
    return make_docx_with_picture(path / "a.docx", chart, BEFORE, CAPTION, "After.")


def html(path, chart):
    picture = f'<img src="data:image/png;base64,{base64.b64encode(png(chart)).decode()}">'
    return write(path, {"a.html": f"<p>{BEFORE}<p>{picture}<p>{CAPTION}<p>After."}) / "a.html"


@pytest.mark.parametrize("make", [pdf, docx, html])
def test_a_chart_has_a_marker_in_its_place(tmp_path, make):
    document = read(make(tmp_path, bar_chart()))
    assert document.text.endswith(f"\n\n{MARKER}\n\nAfter.") and "only the captions and words" in notes(document)


def test_a_chart_of_shapes_has_its_typed_labels_in_its_marker(tmp_path):
    bars = "".join(f"{150 + 80 * at} 400 50 {height} re f " for at, height in enumerate((82, 58, 40, 90)))
    labels = "".join(typed(155 + 80 * at, 405, town) for at, town in enumerate(("Leeds", "York", "Hull", "Bath")))
    text = read(
        make_pdf(tmp_path / "a.pdf", [bars + stroke(140, 392, 460, 392) + labels + typed(150, 430, CAPTION)])
    ).text
    assert text.startswith(f"[Picture: {CAPTION}. Text in it: Leeds") and text.endswith("Bath]")


def test_logos_and_pictures_on_every_page_have_no_marker(tmp_path):
    logo, border = "q 90 0 0 40 450 730 cm /I Do Q ", "q 300 0 0 200 150 200 cm /I Do Q "
    pages = [logo + border + lines(72, 200, [f"Part {name} of the lease says the following."] * 9) for name in "ABCD"]
    document = read(make_pdf(tmp_path / "a.pdf", pages, scan=Image.linear_gradient("L")))
    small = read(make_docx_with_picture(tmp_path / "a.docx", Image.new("L", (40, 40)), BEFORE))
    assert all("[Picture" not in own.text and "logos" in notes(own) for own in (document, small))


def test_a_scan_that_is_pasted_into_a_word_file_is_its_text(tmp_path):
    document = read(make_docx_with_picture(tmp_path / "a.docx", printed(["The boiler is serviced each May."])))
    assert document.text == "The boiler is serviced each May." and "OCR" in notes(document)


@of_tesseract
def test_a_picture_that_takes_too_long_keeps_its_marker_and_is_said(tmp_path, monkeypatch):
    monkeypatch.setattr(tesseract, "_MOST_SECONDS_FOR_LABELS", 0)
    document = read(pdf(tmp_path, bar_chart()))
    assert f"[Picture: {CAPTION}]" in document.text and "did not finish" in notes(document)


def test_what_is_cropped_off_a_picture_is_not_read(tmp_path):
    drawing = 'xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main"'
    cropped = f'<a:pic {drawing}><a:blipFill><a:blip r:embed="p"/><a:srcRect r="50000"/></a:blipFill></a:pic>'
    parts = {"files": {"word/media/1.png": png(bar_chart())}, "related": {"p": "image media/1.png"}}
    text = read(
        make_docx(tmp_path / "a.docx", BEFORE, paragraph(f"<w:r><w:drawing>{cropped}</w:drawing></w:r>"), **parts)
    ).text
    assert "Leeds" in text and "York" not in text


def test_a_drawing_whose_words_cannot_be_read_is_said(tmp_path):
    drawing = base64.b64encode(b'<svg xmlns="http://www.w3.org/2000/svg"><text>82%</text></svg>').decode()
    page = f'<p>{BEFORE}<p><img src="data:image/svg+xml;base64,{drawing}"><p>{CAPTION}'
    assert "whose words were not read" in notes(read(write(tmp_path, {"a.html": page}) / "a.html"))
