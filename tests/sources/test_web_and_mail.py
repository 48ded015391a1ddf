import json
from email.message import EmailMessage

import pytest

from preheat import PreheatError
from preheat.sources import limits
from tests.support.documents import make_compound_file, make_docx, make_zip, notes, read, write

HIDING = "@media screen { p > .x, #y, [data-z] { display: none !important } }"


@pytest.fixture
def saved(tmp_path):
    return lambda name, content: read(write(tmp_path, {name: content}) / name)


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<style>p{}</style><script>alert(1)</script><h1>Café</h1><p>A &amp; <b>b</b><p>c", "# Café\n\nA & b\n\nc"),
        ('<ol type="A" start="2"><li>x<ol type="i"><li>y<li value="9">z</ol><li>w</ol>', "B. x\n  i. y\n  ix. z\nC. w"),
        ("<style>.n{list-style:lower-alpha}</style><ol class=n reversed><li>x<li>y</ol>", "b. x\na. y"),
        ('10<sup>-3</sup> CO<sub>2</sub> m<span style="vertical-align: super">2</span>', "10⁻³ CO₂ m²"),
        (
            'is <del>not</del> <span style="text-decoration:line-through">ever</span>',
            "is [struck out: not] [struck out: ever]",
        ),
        (
            "<math><mn>1</mn><mfrac><mn>1</mn><mn>2</mn></mfrac><mo>+</mo><msup><mi>x</mi><mn>2</mn></msup></math>",
            "$1 1/2+x^2$",
        ),
        ('the <a href="r.html" title="T">house rules</a> apply', "the house rules apply"),
        (
            "<input type=checkbox checked>Pets <select><option>a<option selected>b</select> <input value=9>",
            "☒ Pets b 9",
        ),
        (
            "<style>@media print{p{display:none}} .t{display:none} .t.on{display:block}</style><p class='t on'>Shown",
            "Shown",
        ),
        ("<table style='text-decoration:line-through'><tr><td>a</table>", "[struck out: a]"),
        ("<p style='display:flex'><span>Qty 2</span><span>15.00</span></p>", "Qty 2 15.00"),
        ("<style>.n::before{content:'-'}</style><b class=n>40</b> <svg aria-label=Yes></svg>", "-40 [Picture: Yes]"),
        ("<style>p{display:none} @media (min-width:600px){p{display:block}}</style><p>Wide", "Wide"),
        ("<table><tr><td><table><tr><td>a<td>b</table></table>", "| a | b |\n| --- | --- |"),
        (
            (
                "<table><tr><th>a<th>b<th>c<tr><td rowspan=2>N<td colspan=2>x<tr><td><td>1<br>2<tr>"
                "<td colspan=2>Sum<td>3</table>"
            ),
            "| a | b | c |\n| --- | --- | --- |\n| N | x | x |\n| N | | 1<br>2 |\n| Sum | | 3 |",
        ),
    ],
)
def test_a_page_reads_as_it_looks(saved, html, text):
    document = saved("a.HTML", html)
    assert (document.text, document.notices()) == (text, ())


@pytest.mark.parametrize(
    "hiding",
    ["hidden", 'style="DISPLAY: none"', 'style="visibility:hidden"', "class=x", "id=y style=display:inline", "data-z"],
)
def test_what_a_page_hides_is_left_out_and_said(saved, hiding):
    document = saved(
        "a.html",
        f"<style>{HIDING}</style><p>900<b {hiding}> or 700</b>.",
    )
    assert document.text == "900." and "hidden text" in notes(document)


def test_a_page_is_read_in_the_encoding_that_it_declares_and_cited_by_heading(saved):
    document = saved("a.html", '<meta charset="iso-8859-15"><h2>Fees</h2><p>900 €'.encode("iso-8859-15"))
    assert (document.text, document.place(10)) == ("## Fees\n\n900 €", "a.html “Fees”")


def test_spans_cannot_make_a_table_of_any_size(saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_TABLE_CELLS", 5000)
    with pytest.raises(PreheatError, match="5,000 table cells"):
        saved("a.html", "<table>" + "<tr><td colspan=999 rowspan=0>a<td>b" * 10)


def test_a_book_is_read_in_the_order_of_its_spine(tmp_path):
    items = '<item id="a" href="a%20b.xhtml"/><item id="z" href="z.xhtml"/>'
    parts = {
        "META-INF/container.xml": '<container><rootfile full-path="b/c.opf"/></container>',
        "b/c.opf": f'<package>{items}<itemref idref="z"/><itemref idref="a"/></package>',
        "b/z.xhtml": '<html><head><title/><link href="s.css"/></head><body><p>One<span class="n"/>.</p></body></html>',
        "b/a b.xhtml": '<html><head><link href="s.css"/></head><body><p>10<span class="n">6</span></p></body></html>',
        "b/s.css": ".n { vertical-align: super }",
    }
    assert read(make_zip(tmp_path / "a.epub", parts)).text == "One.\n\n10⁶"
    parts["META-INF/encryption.xml"] = '<encryption><CipherReference URI="b/z.xhtml"/></encryption>'
    with pytest.raises(PreheatError, match="DRM"):
        read(make_zip(tmp_path / "a.epub", parts))


def message(subject, body="It rises to 950 €."):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "Zoë <z@example.invalid>", subject
    mail.set_content(body, charset="iso-8859-15", cte="base64")
    return mail


def test_mail_is_decoded_and_its_attachments_are_read_or_named(saved, tmp_path):
    mail = message("Loyer révisé", "Plain twin.")
    mail.add_alternative("<p>It rises to <b>950 €</b>.</p>", subtype="html", cte="quoted-printable")
    lease = make_docx(tmp_path / "x.docx", "No pets.").read_bytes()
    mail.add_attachment(lease, maintype="application", subtype="octet-stream", filename="bail signé.docx")
    mail.add_attachment(bytes(range(256)), maintype="application", subtype="zip", filename="photos.zip")
    mail.add_attachment(message("Earlier"))
    document = saved("a.eml", mail.as_bytes())
    assert document.text.split("\n\n") == [
        "From: Zoë <z@example.invalid>\nSubject: Loyer révisé",
        "It rises to 950 €.",
        "[Attachment: bail signé.docx]",
        "No pets.",
        "[Attachment: photos.zip]",
        "[Attached message]",
        "From: Zoë <z@example.invalid>\nSubject: Earlier",
        "It rises to 950 €.",
    ]
    assert document.notices() == ("“a.eml” has the attachment “photos.zip”, which was not read: it is a binary file.",)


@pytest.mark.parametrize(
    ("charset", "codec", "body"), [("iso-2022-jp",) * 2 + ("家賃は毎月",), ("iso-8859-1", "cp1252", "€ 5")]
)
def test_a_body_is_read_in_the_charset_that_it_means(saved, charset, codec, body):
    document = saved("a.eml", f"Content-Type: text/plain; charset={charset}\n\n{body}".encode(codec))
    assert (document.text, document.notices()) == (body, ())


def test_an_empty_alternative_hides_no_body_and_a_related_attachment_is_read(saved):
    mail = message("Fee")
    mail.add_alternative("", subtype="html")
    assert saved("a.eml", mail.as_bytes()).text.endswith("It rises to 950 €.")
    mail = message("Fee")
    mail.add_related("No pets.", disposition="attachment", filename="terms.txt")
    assert saved("a.eml", mail.as_bytes()).text.endswith("No pets.")


def test_a_mailbox_and_apple_mails_own_files(saved):
    one, two = message("One").as_bytes(), message("Two").as_bytes()
    box = b"".join(b"From z@example.invalid Mon Jan  5 10:00:00 2026\n" + mail + b"\n" for mail in (one, two))
    assert saved("mbox", box).text == f"{saved('1.eml', one).text}\n\n{saved('2.eml', two).text}"
    assert saved("1.emlx", b"%d   \n%s<plist/>" % (len(one), one)).text == saved("1.eml", one).text


def test_attachments_are_followed_only_so_deep(saved):
    data = b"The core."
    for depth in range(limits.MAX_ATTACHMENT_DEPTH + 1):
        mail = message("Fwd")
        mail.add_attachment(
            data, maintype="application", subtype="octet-stream", filename="a.eml" if depth else "a.txt"
        )
        data = mail.as_bytes()
    document = saved("a.eml", data)
    assert "The core" not in document.text and "more than 8 files deep" in notes(document)


def test_an_outlook_message(tmp_path):
    fields = {"0C1A": "Zoë", "0037": "Rent", "1000": "It rises."}
    streams = {f"__substg1.0_{code}001F": text.encode("utf-16-le") for code, text in fields.items()}
    assert read(make_compound_file(tmp_path / "a.msg", streams)).text == "From: Zoë\nSubject: Rent\n\nIt rises."


def test_a_notebook_has_markers_in_place_of_its_image_data(saved):
    outputs = [{"text": ["900\n"]}, {"data": {"image/png": "iVBORw0KGgo", "text/plain": "A chart"}}]
    cells = [
        {"cell_type": "markdown", "source": ["# Rents\n", "![map](data:image/png;base64,iVBORw0KGgo=)"]},
        {"cell_type": "code", "source": "plot(rents)", "outputs": outputs},
    ]
    document = saved("a.ipynb", json.dumps({"cells": cells}))
    assert "iVBOR" not in document.text and document.text.count("[Picture") == 2
    assert "# Rents" in document.text and "```\nplot(rents)\n```\n\n[Output]\n900" in document.text
    assert "has pictures" in notes(document) and document.place(len(document.text) - 1) == "a.ipynb cell 2"


def test_a_table_directly_inside_a_row_is_read(saved):
    html = "<table><tr><td>Rent</td><table><tr><td>Keys cost 15.</td></tr></table></tr>Loose words.</table>"
    assert all(words in saved("a.html", html).text for words in ("Rent", "Keys cost 15.", "Loose words."))


def test_text_in_the_colour_of_its_background_is_left_out(saved):
    cells = '<td bgcolor="yellow" style="color:#ff0">Margin</td><td bgcolor="navy" style="color:white">Rent</td>'
    document = saved("a.html", f"<table><tr>{cells}</tr></table>")
    assert "Rent" in document.text and "Margin" not in document.text and "hidden text" in notes(document)


@pytest.mark.parametrize(
    "style",
    ["footer{background:#000} footer p{color:#fff} p{color:#000}", "@layer a {footer{background:#000}} p{color:#fff}"],
)
def test_light_text_on_a_dark_ground_is_read(saved, style):
    assert saved("a.html", f"<style>{style}</style><footer><p>Keys</p></footer>").text == "Keys"
