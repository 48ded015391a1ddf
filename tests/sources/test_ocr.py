import os
import sys

import psutil
import pytest
from PIL import Image, ImageDraw

from preheat import PreheatError
from preheat.sources import helper, original
from preheat.sources.ocr import tesseract
from preheat.steps import Stop
from preheat.store.settings import Home
from tests.sources.test_pdf import font
from tests.support.documents import WHOLE_PAGE, lines, make_pdf, notes, printed, read, typed

LEASE = ["The rent is 900 a month.", "The deposit is 1800 euros.", "Keys are returned on the last day."]
of_tesseract = pytest.mark.skipif(sys.platform == "darwin" or "AS_MAC" in os.environ, reason="A Mac has Vision.")


@pytest.fixture
def scan(tmp_path):
    pages = [["A typed page."], WHOLE_PAGE + typed(72, 760, "Received by fax")]
    return make_pdf(tmp_path / "scan.pdf", pages, scan=printed(LEASE))


def test_a_scan_with_a_stamp_is_recognised_once_and_its_words_can_be_marked(scan, monkeypatch):
    stages = []
    document = read(scan, watch=stages.append)
    assert document.text.split() == " ".join(["A typed page.", *LEASE, "Received by fax"]).split()
    assert "on page 2 that was recognised" in notes(document)
    assert (1, 2) in {(s.done, s.total) for s in stages if getattr(s, "label", "").startswith("Recognising")}

    monkeypatch.setattr(tesseract, "recognise", None)
    assert read(scan) == document
    start = document.text.index("The deposit")
    picture = original.page_picture(
        document.spans[0], document.text, 1, (start, start + len(LEASE[1])), Home().ocr_cache
    )
    assert picture.marks == (pytest.approx((150 / 1275, 300 / 1650, 483 / 1275, 325 / 1650), abs=0.008),)


def test_a_changed_file_is_recognised_again(tmp_path):
    for rent in ("900", "950"):
        printed([f"The rent is {rent} a month."]).save(tmp_path / "a.png")
        assert read(tmp_path / "a.png").text == f"The rent is {rent} a month."


def test_a_scan_pasted_into_a_typed_page_is_recognised(tmp_path):
    page = (
        lines(72, 72, ["A line of the typed letter that comes with the scan."] * 9) + "q 408 0 0 288 72 100 cm /I Do Q"
    )
    document = read(make_pdf(tmp_path / "a.pdf", [page], scan=printed(LEASE, (850, 600))))
    assert document.text.count("typed letter") == 9 and document.text.endswith(LEASE[-1])


@pytest.mark.parametrize(("name", "degrees"), [("sideways.jpg", 90), ("upside down.tiff", 180), ("askew.png", 1.5)])
def test_a_picture_is_read_however_it_lies(tmp_path, name, degrees):
    printed(LEASE, (900, 600)).rotate(degrees, Image.Resampling.BICUBIC, expand=True, fillcolor=250).save(
        tmp_path / name
    )
    assert read(tmp_path / name).text.split() == " ".join(LEASE).split()


def test_a_font_without_a_usable_map_is_recognised_and_named(tmp_path):
    nonsense = font([chr(0xE000 + at) for at in range(58)])
    document = read(
        make_pdf(tmp_path / "a.pdf", [typed(72, 200, "The landlord mends the roof", font="G")], objects=nonsense)
    )
    assert document.text == "The landlord mends the roof" and "has a font" in notes(document)


def test_a_scan_with_its_own_text_layer_is_not_recognised_again(tmp_path, monkeypatch):
    monkeypatch.setattr(tesseract, "recognise", None)
    document = read(make_pdf(tmp_path / "a.pdf", [f"{WHOLE_PAGE} 3 Tr {lines(72, 130, LEASE)}"], scan=printed(LEASE)))
    assert document.text.split() == " ".join(LEASE).split() and "other software had recognised" in notes(document)


@of_tesseract
@pytest.mark.parametrize("small_bytes", [0, 10**9], ids=["in the helper", "in this process"])
def test_a_stop_ends_the_recognition(tmp_path, monkeypatch, small_bytes):
    monkeypatch.setattr(helper, "SMALL_BYTES", small_bytes)

    def engines():
        return [child for child in psutil.Process().children(recursive=True) if child.name() == "tesseract"]

    def stop_once_it_runs(event):
        if engines():
            raise Stop

    printed([" ".join(LEASE[:2])] * 30).save(tmp_path / "a.png")
    with pytest.raises(Stop):
        read(tmp_path / "a.png", watch=stop_once_it_runs)
    assert not engines() and not Home().ocr_cache.exists()


@of_tesseract
def test_without_the_engine_a_scan_is_named(scan, monkeypatch):
    monkeypatch.setenv("PATH", "")
    monkeypatch.setattr(tesseract, "languages", tesseract.languages.__wrapped__)
    assert "on page 2 whose text was not recognised (OCR): Tesseract is not installed" in notes(read(scan))
    printed(LEASE).save(scan.with_name("photo.png"))
    (skipped,) = read(scan.parent).skipped
    assert skipped.is_failure and not skipped.stamp, "it must be tried again once the engine is there"


def test_a_picture_without_text_is_refused(tmp_path):
    Image.linear_gradient("L").save(tmp_path / "sky.png")
    with pytest.raises(PreheatError, match="no text was found"):
        read(tmp_path / "sky.png")


def test_a_ruled_table_in_a_scan_keeps_its_rows(tmp_path):
    rows = [("Part", "Price"), ("Hinge", "41.50"), ("Latch", "27.90")]
    sheet = printed(LEASE)
    for at, row in enumerate(rows):
        for column, text in enumerate(row):
            left, top = 150 + 400 * column, 500 + 60 * at
            sheet.paste(printed([text]).crop((135, 245, 535, 305)), (left, top))
            ImageDraw.Draw(sheet).rectangle((left, top, left + 400, top + 60), outline=0, width=3)
    text = read(make_pdf(tmp_path / "a.pdf", [WHOLE_PAGE], scan=sheet)).text
    assert LEASE[0] in text and text.endswith("| Part | Price |\n| --- | --- |\n| Hinge | 41.50 |\n| Latch | 27.90 |")


def test_recognised_words_do_not_double_those_of_the_typed_text(tmp_path):
    layer = typed(72, 136, LEASE[0])
    text = read(make_pdf(tmp_path / "a.pdf", [WHOLE_PAGE + layer], scan=printed(["", *LEASE[1:]]))).text
    assert text.split() == " ".join(LEASE).split()
