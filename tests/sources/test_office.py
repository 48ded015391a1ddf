"""The Office formats other than DOCX."""

import gzip
import re
from pathlib import Path

import pytest
import xlsxwriter
from PIL import Image

from tests.support.documents import RELATED, make_zip, notes, png, read, relations, write

ROOT = Path(__file__).parents[2]
SHEET = f'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main" xmlns:r="{RELATED}"'
SLIDE = (
    'xmlns:p="http://schemas.openxmlformats.org/presentationml/2006/main" '
    f'xmlns:a="http://schemas.openxmlformats.org/drawingml/2006/main" xmlns:r="{RELATED}"'
)
COLOURS = r"{\colortbl;\red255\green255\blue255;\red0\green0\blue128;}"
OPEN = " ".join(
    f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{space}:1.0"'
    for name, space in {
        **{name: name for name in ("office", "text", "style", "table", "presentation")},
        "draw": "drawing",
        "fo": "xsl-fo-compatible",
        "svg": "svg-compatible",
    }.items()
)


def make_open_document(path, kind, body, looks="", styles=""):
    content = f"<office:automatic-styles>{looks}</office:automatic-styles>"
    content += f"<office:body><office:{kind}>{body}</office:{kind}></office:body>"
    parts = {
        "content.xml": f"<office:document-content {OPEN}>{content}</office:document-content>",
        "styles.xml": f"<office:document-styles {OPEN}>{styles}</office:document-styles>",
    }
    return make_zip(path, parts)


def make_xlsx(path, sheets, more=None, *, in_workbook="", in_sheet=""):
    """Styles 1 to 6 are a date, a percentage, a struck-out font, red for a minus, a month, and a white font."""
    states = {name: 'state="hidden"' if name == "Secret" else "" for name in sheets}
    listed = "".join(f'<sheet name="{name}" r:id="{name}" {state}/>' for name, state in states.items())
    looks = '<xf/><xf numFmtId="164"/><xf numFmtId="9"/><xf fontId="1"/><xf numFmtId="165"/>'
    looks += '<xf numFmtId="17"/><xf fontId="2"/>'
    parts = {
        "xl/workbook.xml": f"<workbook {SHEET}><sheets>{listed}</sheets>{in_workbook}</workbook>",
        "xl/_rels/workbook.xml.rels": relations(
            s="styles styles.xml", **{name: f"worksheet {name}.xml" for name in sheets}
        ),
        "xl/styles.xml": f'<styleSheet {SHEET}><numFmts><numFmt numFmtId="164" formatCode="yyyy-mm-dd"/>'
        '<numFmt numFmtId="165" formatCode="0.00;[Red]0.00"/></numFmts>'
        f"<fonts><font/><font><strike/></font><font><color rgb='FFFFFFFF'/></font></fonts>"
        f"<cellXfs>{looks}</cellXfs></styleSheet>",
    }
    parts |= {
        f"xl/{name}.xml": f"<worksheet {SHEET}><sheetData>{rows}</sheetData>{in_sheet}</worksheet>"
        for name, rows in sheets.items()
    }
    return make_zip(path, parts | (more or {}))


def words(place, text):
    return f'<c r="{place}" t="inlineStr"><is><t>{text}</t></is></c>'


def test_sheets_have_their_names_and_values_as_shown(tmp_path):
    row = f'<row r="1">{words("A1", "North")}<c r="C1" s="1"><v>46085</v></c><c r="D1" s="2"><v>0.25</v></c>'
    row += '<c r="E1" s="4"><v>-5</v></c></row>'
    document = read(make_xlsx(tmp_path / "a.xlsx", {"Rents": row, "Keys": f"<row>{words('A1', 'Spare')}</row>"}))
    assert (
        document.text.startswith("## Sheet: Rents\n\n| North | | 2026-03-04 | 25% | -5.00 |") and not document.notices()
    )
    assert document.place(document.text.index("Spare")) == "a.xlsx sheet Keys"


def test_what_a_sheet_does_not_show_is_said(tmp_path):
    rows = f'<row r="1">{words("A1", "Sum")}<c r="B1"><f>1+1</f></c><c r="C1" s="3"><v>700</v></c></row>'
    rows += f'<row r="2" hidden="1">{words("A2", "Folded")}</row>'
    comment = (
        f'<comments {SHEET}><commentList><comment ref="A1"><text><t>Ask</t></text></comment></commentList></comments>'
    )
    more = {"xl/_rels/Rents.xml.rels": relations(c="comments c.xml"), "xl/c.xml": comment}
    document = read(
        make_xlsx(tmp_path / "a.xlsx", {"Rents": rows, "Secret": f"<row>{words('A1', 'Margin')}</row>"}, more)
    )
    assert document.text.startswith("## Sheet: Rents\n\n| Sum | [formula not calculated: =1+1] | [struck out] |")
    assert document.text.endswith("[Comment on cell A1 of Rents: Ask]") and not re.search(
        "Folded|Margin", document.text
    )
    assert all(said in notes(document) for said in ("sheet “Secret”", "hidden rows", "never calculated", "(C1)"))


@pytest.mark.parametrize(
    ("calculation", "total"), [("", "0"), ('<calcPr fullCalcOnLoad="1"/>', "[formula not calculated: =A1]")]
)
def test_a_stored_zero_is_a_result_only_if_the_sheet_was_calculated(tmp_path, calculation, total):
    rows = '<row r="1"><c r="A1"><v>40</v></c><c r="B1"><f>A1</f><v>0</v></c></row>'
    document = read(make_xlsx(tmp_path / "a.xlsx", {"Sums": rows}, in_workbook=calculation))
    assert f"| 40 | {total} |" in document.text and ("never calculated" in notes(document)) == bool(calculation)


def test_a_sheet_has_its_footer_and_its_months_and_no_white_cells(tmp_path):
    cells = f'{words("A1", "Opens")}<c r="B1" s="5"><v>46447</v></c><c r="C1" s="6"><v>77</v></c><c r="D1"><v>5</v></c>'
    footer = "<headerFooter><oddFooter>&amp;C&amp;BAll figures in thousands</oddFooter></headerFooter>"
    new = make_xlsx(tmp_path / "a.xlsx", {"Plan": f'<row r="1">{cells}</row>'}, in_sheet=footer)
    for document in map(read, (new, ROOT / "tests/data/plan.xls")):
        assert "[Footer: All figures in thousands]\n\n| Opens | March 2027 | | 5 |" in document.text
        assert "hidden text" in notes(document)


@pytest.mark.parametrize(
    ("code", "number", "shown"),
    [("[Green][>=0.9]0%;[Red]0%", 0.5, "50%"), ("mmm-yy", 12345678, "12345678"), ("[$-404]e/m/d", 45000, "2023")],
)
def test_a_number_format_changes_no_value(tmp_path, code, number, shown):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as workbook:
        workbook.add_worksheet().write_row(0, 0, ["Value", number], workbook.add_format({"num_format": code}))
    assert f"| {shown}" in read(tmp_path / "a.xlsx").text


def make_slide(path, *shapes, more=None):
    slides = '<p:sldIdLst><p:sldId r:id="a"/></p:sldIdLst>'
    parts = {
        "ppt/presentation.xml": f"<p:presentation {SLIDE}>{slides}</p:presentation>",
        "ppt/_rels/presentation.xml.rels": relations(a="slide a.xml"),
        "ppt/a.xml": f"<p:sld {SLIDE}><p:cSld><p:spTree>{''.join(shapes)}</p:spTree></p:cSld></p:sld>",
    }
    return make_zip(path, parts | (more or {}))


def shape(x, y, width, height, text="", fill="", ink=""):
    """Its place is in points."""
    fill, ink = (colour and f'<a:solidFill><a:srgbClr val="{colour}"/></a:solidFill>' for colour in (fill, ink))
    x, y, width, height = (12700 * side for side in (x, y, width, height))
    place = f'<a:xfrm><a:off x="{x}" y="{y}"/><a:ext cx="{width}" cy="{height}"/></a:xfrm><a:prstGeom prst="rect"/>'
    body = f"<p:txBody><a:p><a:r><a:rPr>{ink}</a:rPr><a:t>{text}</a:t></a:r></a:p></p:txBody>"
    return f"<p:sp><p:spPr>{place}{fill}</p:spPr>{body}</p:sp>"


def test_boxes_side_by_side_are_read_column_by_column(tmp_path):
    basic, premium = shape(50, 50, 200, 40, "Basic"), shape(350, 50, 200, 200, "Premium costs $20")
    document = read(make_slide(tmp_path / "a.pptx", basic, premium, shape(50, 150, 200, 40, "$10")))
    assert document.text.split("\n\n")[1:] == ["Basic", "$10", "Premium costs $20"]


@pytest.mark.parametrize(
    ("shapes", "is_shown"),
    [
        ([shape(50, 200, 200, 30, "Margin", ink="FFFFFF")], False),
        ([shape(40, 190, 300, 90, fill="003366"), shape(50, 200, 200, 30, "Margin", ink="003366")], False),
        ([shape(40, 190, 300, 90, fill="003366"), shape(50, 200, 200, 30, "Margin", ink="FFFFFF")], True),
        ([shape(50, 200, 200, 30, "Margin"), shape(40, 190, 300, 90, fill="FFFFFF")], False),
        ([shape(50, 200, 200, 30, "Margin"), shape(60, 205, 80, 18, fill="000000")], False),
    ],
)
def test_a_slides_text_is_read_only_where_it_can_be_seen(tmp_path, shapes, is_shown):
    document = read(make_slide(tmp_path / "a.pptx", shape(50, 50, 200, 30, "Prices"), *shapes))
    assert ("Margin" in document.text) == is_shown == ("left out" not in notes(document))


@pytest.mark.parametrize("mode", ["RGB", "RGBA"])
def test_only_an_opaque_picture_covers_text(tmp_path, mode):
    picture = shape(40, 190, 300, 90).replace("p:sp>", "p:pic>").replace("<p:spPr>", '<a:blip r:embed="p"/><p:spPr>')
    more = {"ppt/_rels/a.xml.rels": relations(p="image p.png"), "ppt/p.png": png(Image.new(mode, (30, 9)))}
    shapes = shape(50, 50, 200, 30, "Prices"), shape(50, 200, 200, 30, "Margin"), picture
    assert ("Margin" in read(make_slide(tmp_path / "a.pptx", *shapes, more=more)).text) == (mode == "RGBA")


def test_a_layouts_white_text_is_left_out(tmp_path):
    shapes = shape(9, 9, 99, 30, "Draft") + shape(9, 99, 99, 30, "Margin", ink="FFFFFF")
    layout = f"<p:sldLayout {SLIDE}><p:cSld><p:spTree>{shapes}</p:spTree></p:cSld></p:sldLayout>"
    more = {"ppt/_rels/a.xml.rels": relations(l="slideLayout l.xml"), "ppt/l.xml": layout}
    text = read(make_slide(tmp_path / "a.pptx", shape(50, 50, 200, 30, "Prices"), more=more)).text
    assert "Draft" in text and "Margin" not in text


def test_comments_on_slides_and_wordart_in_other_formats(tmp_path):
    old = write(tmp_path, {"a.ppt": gzip.decompress((ROOT / "tests/data/comment.ppt.gz").read_bytes())}) / "a.ppt"
    assert read(old).text.endswith("[Comment by Legal: Not agreed yet]")
    note = '<annotation xmlns="http://openoffice.org/2009/office"><text:p>Sure?</text:p></annotation>'
    assert (
        "[Comment: Sure?]"
        in read(make_open_document(tmp_path / "a.odp", "presentation", f"<draw:page>{note}</draw:page>")).text
    )
    assert read(ROOT / "tests/data/watermark.doc").text == "[WordArt: SPECIMEN]\n\nThe rent is 900."


def test_slides_have_their_numbers_and_notes(tmp_path):
    def slide(runs, root="sld", keys=""):
        shape = f"<p:sp><p:txBody><a:p>{runs}</a:p></p:txBody></p:sp>"
        return f"<p:{root} {SLIDE} {keys}><p:cSld><p:spTree>{shape}</p:spTree></p:cSld></p:{root}>"

    def run(text, look=""):
        return f"<a:r><a:rPr {look}/><a:t>{text}</a:t></a:r>"

    order = "".join(f'<p:sldId r:id="{id}"/>' for id in "cab")
    parts = {
        "ppt/presentation.xml": f"<p:presentation {SLIDE}><p:sldIdLst>{order}</p:sldIdLst></p:presentation>",
        "ppt/_rels/presentation.xml.rels": relations(**{id: f"slide {id}.xml" for id in "abc"}),
        "ppt/c.xml": slide(run("80 m") + run("2", 'baseline="30000"')),
        "ppt/_rels/c.xml.rels": relations(n="notesSlide n.xml"),
        "ppt/n.xml": slide(run("Mention the yard."), "notes"),
        "ppt/a.xml": slide(""),
        "ppt/b.xml": slide(run("Spare"), keys='show="0"'),
    }
    document = read(make_zip(tmp_path / "a.pptx", parts))
    expected = ["## Slide 1", "80 m²", "[Speaker’s notes: Mention the yard.]", "## Slide 2"]
    assert document.text.split("\n\n") == [*expected, "## Slide 3 (skipped in the show)", "Spare"]
    assert document.place(document.text.index("Spare")) == "a.pptx slide 3"


def test_a_slide_is_read_as_the_eye_goes_with_its_charts_values_as_shown(tmp_path):
    def box(x, y, text):
        place = f'<a:xfrm><a:off x="{x}000000" y="{y}000000"/><a:ext cx="9" cy="9"/></a:xfrm>'
        return f"<p:sp><p:spPr>{place}</p:spPr><p:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p></p:txBody></p:sp>"

    def series(kind, style, number):
        numbers = f"<numCache><formatCode>{style}</formatCode><pt idx='0'><v>{number}</v></pt></numCache>"
        return f"<{kind}><numRef>{numbers}</numRef></{kind}>"

    charts = 'xmlns="http://schemas.openxmlformats.org/drawingml/2006/chart"'
    shapes = box(4, 2, "$20") + box(1, 2, "$5") + box(30, 1, "Old") + box(4, 1, "Pro") + box(1, 1, "Basic")
    shapes += f'<p:graphicFrame><a:graphic><chart {charts} r:id="c"/></a:graphic></p:graphicFrame>'
    slides = '<p:sldIdLst><p:sldId r:id="a"/></p:sldIdLst><p:sldSz cx="9000000" cy="6000000"/>'
    values = (
        series("cat", "yyyy-mm-dd", 45292)
        + series("val", "0%", 0.25)
        + "</ser><ser>"
        + series("val", "General", 4.199999999999999)
    )
    parts = {
        "ppt/presentation.xml": f"<p:presentation {SLIDE}>{slides}</p:presentation>",
        "ppt/_rels/presentation.xml.rels": relations(a="slide a.xml"),
        "ppt/a.xml": f"<p:sld {SLIDE}><p:cSld><p:spTree>{shapes}</p:spTree></p:cSld></p:sld>",
        "ppt/_rels/a.xml.rels": relations(c="chart c.xml"),
        "ppt/c.xml": f"<chartSpace {charts}><chart><barChart><ser>{values}</ser></barChart></chart></chartSpace>",
    }
    document = read(make_zip(tmp_path / "a.pptx", parts))
    assert document.text.endswith(
        "| 2024-01-01 | 25% | 4.2 |\n| --- | --- | --- |\n\n| Basic | Pro |\n| --- | --- |\n| $5 | $20 |"
    ) and "beside its" in notes(document)


def test_open_document_text(tmp_path):
    looks = {"up": 'style:text-position="super 58%"', "off": 'text:display="none"'}
    styles = "".join(
        f'<style:style style:name="{name}"><style:text-properties {look}/></style:style>'
        for name, look in looks.items()
    )
    body = (
        '<text:p>10<text:span text:style-name="up">6</text:span><text:span text:style-name="off"> or less</text:span>'
        "<office:annotation><text:p>Sure?</text:p></office:annotation> cycles.</text:p>"
        "<text:list><text:list-item><text:list><text:list-header/></text:list></text:list-item></text:list>"
    )
    header = "<style:header><text:p>DRAFT</text:p></style:header>"
    document = read(make_open_document(tmp_path / "a.odt", "text", body, styles, header))
    assert document.text == "[Header: DRAFT]\n\n10⁶ cycles.\n\n[Comment: Sure?]" and "hidden text" in notes(document)
    assert "numbers may be wrong" in notes(document)


def test_white_text_is_read_only_where_it_may_have_a_ground(tmp_path):
    looks = '<style:style style:name="white"><style:text-properties fo:color="#FFFFFF"/></style:style>'
    looks += '<style:style style:name="dark"><style:paragraph-properties fo:background-color="#000080"/></style:style>'
    white = '<text:span text:style-name="white">{}</text:span>'.format
    body = f'<text:p text:style-name="dark">{white("Title")}</text:p><text:p>is {white("not ")}due</text:p>'
    document = read(make_open_document(tmp_path / "a.odt", "text", body, looks))
    assert document.text == "Title\n\nis due" and "hidden text" in notes(document)
    assert "has white text" in notes(read(ROOT / "tests/data/white.doc"))


def test_what_only_a_number_format_shows_or_hides(tmp_path):
    cell = '<table:table-cell office:value-type="float" office:value="{}"><text:p>{}</text:p></table:table-cell>'.format
    row = f"<table:table-row>{cell(-5, '5.00')}{cell(777, '')}{cell(-2, '(2)')}</table:table-row>"
    sheet = read(make_open_document(tmp_path / "a.ods", "spreadsheet", f"<table:table>{row}</table:table>"))
    old = read(ROOT / "tests/data/rents.xls")
    assert "| -5.00 | | (2) |" in sheet.text and "| North | -5.00 | | |" in old.text
    assert all("hides a cell’s value" in notes(document) for document in (sheet, old))


def test_an_open_document_slide_has_its_masters_words_and_none_from_beside_it(tmp_path):
    def box(x, text, keys=""):
        place = f'svg:x="{x}" svg:y="1cm" svg:width="4cm" svg:height="1cm" {keys}'
        return f"<draw:frame {place}><draw:text-box><text:p>{text}</text:p></draw:text-box></draw:frame>"

    size = '<style:page-layout-properties fo:page-width="28cm" fo:page-height="16cm"/>'
    master = box("1cm", "Draft") + box("1cm", "Click to edit", 'presentation:class="title"')
    styles = f'<style:page-layout style:name="l">{size}</style:page-layout>'
    styles += f'<style:master-page style:name="m" style:page-layout-name="l">{master}</style:master-page>'
    page = f'<draw:page draw:master-page-name="m">{box("12in", "Old")}{box("12cm", "New")}</draw:page>'
    document = read(make_open_document(tmp_path / "a.odp", "presentation", page, styles=styles))
    assert document.text == "[In the background of slides: Draft]\n\n## Slide 1\n\nNew"
    assert "beside its" in notes(document)


@pytest.mark.parametrize(("keys", "is_shown"), [("", True), ('showMasterSp="0"', False)])
def test_a_slide_shows_its_masters_words(tmp_path, keys, is_shown):
    def part(root, shapes, keys=""):
        return f"<p:{root} {SLIDE} {keys}><p:cSld><p:spTree>{shapes}</p:spTree></p:cSld></p:{root}>"

    slides, words = '<p:sldIdLst><p:sldId r:id="a"/></p:sldIdLst>', "<a:p><a:r><a:t>{}</a:t></a:r></a:p>"
    shape = "<p:sp><p:nvSpPr><p:nvPr>{}</p:nvPr></p:nvSpPr><p:txBody>" + words + "</p:txBody></p:sp>"
    parts = {
        "ppt/presentation.xml": f"<p:presentation {SLIDE}>{slides}</p:presentation>",
        "ppt/_rels/presentation.xml.rels": relations(a="slide a.xml"),
        "ppt/a.xml": part("sld", shape.format("", "Prices")),
        "ppt/_rels/a.xml.rels": relations(l="slideLayout l.xml"),
        "ppt/l.xml": part("sldLayout", shape.format("<p:ph/>", "Click to edit"), keys),
        "ppt/_rels/l.xml.rels": relations(m="slideMaster m.xml"),
        "ppt/m.xml": part("sldMaster", shape.format("", "Draft")),
    }
    background = "[In the background of slides: Draft]\n\n" if is_shown else ""
    assert read(make_zip(tmp_path / "a.pptx", parts)).text == f"{background}## Slide 1\n\nPrices"


@pytest.mark.parametrize(
    ("body", "text", "note"),
    [
        (r"10\super 6\nosupersub  caf\'e9 \u8364? H{\sub 2}O", "10⁶ café € H₂O", ""),
        (r"is {\deleted not }due", "is due", "tracked deletions"),
        (r"is \v not \v0 due", "is due", "hidden text"),
        (r"is {\strike not} due", "is [struck out: not] due", ""),
        (
            r"{\header DRAFT\par}Pay{\*\annotation Sure?} now.\par",
            "[Header: DRAFT]\n\nPay now.\n\n[Comment: Sure?]",
            "",
        ),
        (r"{\fonttbl{\f0 Arial;}{\f1\fcharset2 Symbol;}}\f0 50 {\f1 m}g {\f1\'b3} 5", "50 μg ≥ 5", ""),
        (r"{\footer Page {\field{\*\fldinst PAGE}{\fldrslt 4}}}Body", "Body", ""),
        (COLOURS + r"is {\cf1 not }due", "is due", "hidden text"),
        (COLOURS + r"\cbpat2\cf1 Title\par\pard not {\highlight2 Due}", "Title\n\nDue", "hidden text"),
        ("One\\\ntwo", "One\n\ntwo", ""),
    ],
)
def test_rtf(tmp_path, body, text, note):
    document = read(write(tmp_path, {"a.rtf": f"{{\\rtf1\\ansi\\ansicpg1252 {body}}}"}) / "a.rtf")
    assert document.text == text and note in notes(document) and bool(note) == bool(document.notices())


def test_an_rtfd_package_is_its_text_and_its_attachments(tmp_path):
    text = rb"{\rtf1\ansi See {{\NeXTGraphic list.txt \width10 \height10}" + b"\xac}.}"
    document = read(write(tmp_path / "Note.rtfd", {"TXT.rtf": text, "list.txt": "Milk"}))
    assert [(source.name, source.text) for source in document.sources()] == [
        ("Note.rtfd", "See [Attachment: list.txt]."),
        ("Note.rtfd/list.txt", "Milk"),
    ]


def test_a_word_97_file():
    document = read(ROOT / "tests/data/lease.doc")
    assert document.text.split("\n\n") == [
        "1. Limits\n  1.1 At most 10⁶ cycles.",
        "Smoking is [struck out: not] allowed. The rent is 900.",
        "[Header or footer: DRAFT]",
        "[Comment: Too low?]",
    ]
    assert "hidden text" in notes(document) and "tracked deletions" in notes(document)


def test_nothing_calls_the_part_of_anydoc_that_can_upload_a_file():
    code = "".join(path.read_text() for folder in ("core", "gui") for path in (ROOT / folder).rglob("*.py"))
    assert set(re.findall(r"anydoc\.([a-z_]+)\(", code)) == {"to_document", "format_from_bytes"}
    assert not re.search(r"from anydoc|import anydoc as|ocr=", code)
