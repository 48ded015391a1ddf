import pytest

from tests.support.documents import W, clause, make_docx, notes, numbering, paragraph, read, run

RAISED = '<w:vertAlign w:val="superscript"/>'


@pytest.fixture
def word(tmp_path):
    return lambda *blocks, **parts: read(make_docx(tmp_path / "a.docx", *blocks, **parts))


def field(data, instruction, result=""):
    begin = (
        f'<w:r><w:fldChar w:fldCharType="begin">{data}</w:fldChar></w:r><w:r>'
        f"<w:instrText>{instruction}</w:instrText></w:r>"
    )
    shown = f'<w:r><w:fldChar w:fldCharType="separate"/></w:r>{run(result)}' if result else ""
    return f'{begin}{shown}<w:r><w:fldChar w:fldCharType="end"/></w:r>'


def test_clauses_have_the_numbers_that_word_shows_and_are_cited_by_them(word):
    levels = numbering(("decimal", "%1."), ("decimalZero", "%1.%2"), ("lowerLetter", "(%3)"), ("lowerRoman", "(%4)"))
    depths = {"Term": 0, "Start": 1, "Fees": 0, "Rent": 1, "Late": 1, "cards": 2, "cheques": 2, "foreign": 3}
    document = word(
        *(clause(*item) for item in depths.items()),
        "It is due monthly.",
        "Schedule 1 - Prices",
        "Keys",
        numbering=levels,
    )
    labels = ["1.", "1.01", "2.", "2.01", "2.02", "(a)", "(b)", "(i)"]
    assert document.text.split("\n\n")[:-3] == [f"{label} {text}" for label, text in zip(labels, depths, strict=True)]
    places = [document.place(document.text.index(words)) for words in ("Fees", "cheques", "foreign", "monthly")]
    assert places == [f"a.docx clause {number}" for number in ("2", "2.02(b)", "2.02(b)(i)", "2.02")]

    assert document.place(len(document.text) - 1) == "a.docx “Schedule 1 - Prices”"


def test_a_second_list_of_one_definition_counts_on_unless_it_restarts(word):
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="1"/></w:lvlOverride>'
    lists = "".join(
        f'<w:num w:numId="{id}"><w:abstractNumId w:val="0"/>{more}</w:num>'
        for id, more in enumerate(["", "", restart], 1)
    )
    blocks = [clause("x", instance=instance) for instance in (1, 2, 1, 3, 3)]
    assert word(*blocks, numbering=numbering(("decimal", "%1."), instances=lists)).text.split()[::2] == [
        "1.",
        "2.",
        "3.",
        "1.",
        "2.",
    ]


@pytest.mark.parametrize(
    ("style", "twelfth", "last"),
    [
        ("upperRoman", "XII", "XXVIII"),
        ("lowerLetter", "l", "bb"),
        ("ordinal", "12th", "28th"),
        ("ordinalText", "Twelfth", "Twenty-eighth"),
        ("chineseCounting", "十二", "二十八"),
        ("thaiLetters", "12", "28"),
    ],
)
def test_number_styles(word, style, twelfth, last):
    document = word(*[clause("x")] * 28, numbering=numbering((style, "%1")))
    labels = document.text.split()[::2]
    assert (labels[11], labels[-1], "in a style" in notes(document)) == (twelfth, last, style == "thaiLetters")


def test_a_heading_takes_its_number_from_its_style_and_a_deleted_clause_takes_none(word):
    style = (
        '<w:style w:styleId="H"><w:name w:val="heading 1"/><w:pPr><w:numPr><w:numId w:val="1"/>'
        "</w:numPr></w:pPr></w:style>"
    )
    heading = '<w:pStyle w:val="H"/>'
    deleted = paragraph(
        "<w:del><w:r><w:delText>Pets</w:delText></w:r></w:del>", look=f"{heading}<w:rPr><w:del/></w:rPr>"
    )
    blocks = (paragraph("Rent", look=heading), deleted, paragraph(f"<w:ins>{run('Keys')}</w:ins>", look=heading))
    document = word(*blocks, styles=style, numbering=numbering(("upperRoman", "Article %1")))
    assert document.text == "# Article I Rent\n\n# Article II Keys" and "tracked deletions" in notes(document)


@pytest.mark.parametrize(
    ("parts", "text"),
    [
        (
            ["10", run("1", RAISED), run("2", RAISED), " H", run("2", '<w:vertAlign w:val="subscript"/>'), "O"],
            "10¹² H₂O",
        ),
        (["2", run("n", '<w:rStyle w:val="Up"/>'), " on the 1", run("st", RAISED)], "2^(n) on the 1st"),
        (["10", run("6", '<w:position w:val="8"/>')], "10⁶"),
        (["is ", run("not ", "<w:strike/>"), run("ever", "<w:dstrike/>"), " due"], "is [struck out: not ever] due"),
        (["non", "<w:r><w:noBreakHyphen/></w:r>", "refundable"], "non-refundable"),
        (
            [
                "5 ",
                run("m", '<w:rFonts w:ascii="Symbol"/>'),
                "g ",
                '<w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>',
            ],
            "5 μg ☑",
        ),
        (
            [field("<w:ffData><w:checkBox><w:default w:val='0'/><w:checked/></w:checkBox></w:ffData>", "FORMCHECKBOX")],
            "☒",
        ),
        (
            [
                field(
                    (
                        "<w:ffData><w:ddList><w:result w:val='1'/><w:listEntry w:val='a'/>"
                        "<w:listEntry w:val='b'/></w:ddList></w:ffData>"
                    ),
                    "FORMDROPDOWN",
                )
            ],
            "b",
        ),
        (["See ", field("", "REF _Ref1 \\r", "4.2")], "See 4.2"),
        (
            ["Pay ", f"<w:r><w:pict><w:txbxContent>{paragraph('Boxed')}</w:txbxContent></w:pict></w:r>", "now."],
            "Pay now.\n\nBoxed",
        ),
        (["<w:r><w:tab/></w:r>", "For Acme", "<w:r><w:tab/></w:r>", "For Birch"], "\tFor Acme\tFor Birch"),
        (["a_b *c* <d> 1."], None),
    ],
)
def test_a_paragraph_reads_as_it_looks(word, parts, text):
    styles = (
        f'<w:style w:styleId="Base"><w:rPr>{RAISED}</w:rPr></w:style><w:style w:styleId="Up">'
        f'<w:basedOn w:val="Base"/></w:style>'
    )
    document = word(paragraph(*(part.replace("<d>", "&lt;d>") for part in parts)), styles=styles)
    assert (document.text, document.notices()) == (text or parts[0], ())


def test_a_deleted_paragraph_end_joins_two_clauses(word):
    joined = clause("First ").replace("</w:pPr>", "<w:rPr><w:del/></w:rPr></w:pPr>")
    document = word(joined, clause("goes on"), clause("Second"), numbering=numbering(("decimal", "%1.")))
    assert document.text == "1. First goes on\n\n2. Second" and "tracked deletions" in notes(document)


def test_hidden_text_is_left_out_and_said(word):
    styles = '<w:style w:styleId="Secret"><w:rPr><w:vanish/></w:rPr></w:style>'
    aside = paragraph("Go lower.", run("Shown.", '<w:vanish w:val="0"/>'), look='<w:pStyle w:val="Secret"/>')
    document = word(paragraph("It costs ", run("700 or ", "<w:vanish/>"), "900."), aside, styles=styles)
    assert document.text == "It costs 900.\n\nShown." and "hidden text" in notes(document)


def test_white_text_is_hidden_unless_it_has_a_ground(word):
    white = run("White.", '<w:color w:val="FFFFFF"/>')
    document = word(paragraph("Shown.", white), paragraph(white, look='<w:shd w:val="clear" w:fill="000080"/>'))
    assert document.text == "Shown.\n\nWhite." and "hidden text" in notes(document)


def test_merged_and_missing_cells_keep_their_columns(word):
    def cell(text, look=""):
        return f"<w:tc><w:tcPr>{look}</w:tcPr>{paragraph(text)}</w:tc>"

    rows = [
        cell("Flat") + cell("Rent") + cell("Deposit"),
        cell("North", '<w:vMerge w:val="restart"/>') + cell("None", '<w:gridSpan w:val="2"/>'),
        cell("", "<w:vMerge/>") + cell("9|5") + cell("19"),
        '<w:trPr><w:gridBefore w:val="2"/></w:trPr>' + cell("20"),
        "<w:trPr><w:del/></w:trPr>" + cell("Gone"),
    ]
    in_a_control = f"<w:sdt><w:sdtContent><w:tr>{cell('South') + cell('') + cell('7')}</w:tr></w:sdtContent></w:sdt>"
    text = word(f"<w:tbl>{''.join(f'<w:tr>{row}</w:tr>' for row in rows)}{in_a_control}</w:tbl>").text
    assert text.split("\n")[2:] == [
        "| North | None | None |",
        "| North | 9\\|5 | 19 |",
        "| | | 20 |",
        "| South | | 7 |",
    ]


def test_footnotes_comments_and_margins_are_marked_and_break_no_sentence(word):
    sentence = paragraph(
        "Pay for ",
        '<w:commentRangeStart w:id="1"/>',
        "water",
        (
            '<w:commentRangeEnd w:id="1"/><w:r><w:commentReference w:id="1"/></w:r><w:r>'
            '<w:footnoteReference w:id="2"/></w:r>'
        ),
        " and heat.",
    )
    margins = "".join(
        f'<w:{kind}Reference w:type="{type}" r:id="{id}"/>'
        for kind, type, id in (("header", "default", "a"), ("header", "first", "b"), ("footer", "default", "c"))
    )
    stories = {"a": ["DRAFT"], "b": ["Never shown"], "c": ["K-44, page ", field("", " PAGE ", "7")]}
    document = word(
        sentence,
        "Next.",
        f"<w:sectPr>{margins}</w:sectPr>",
        footnotes=f'<w:footnote w:id="2">{paragraph("Metered.")}</w:footnote>',
        comments=f'<w:comment w:id="1" w:author="Legal">{paragraph("And gas?")}</w:comment>',
        files={f"word/{id}.xml": f"<w:hdr {W}>{paragraph(*parts)}</w:hdr>" for id, parts in stories.items()},
        related={id: f"header {id}.xml" for id in stories},
    )
    assert document.text.split("\n\n") == [
        "[Header: DRAFT]",
        "Pay for water[^1] and heat.",
        "[Comment on “water” by Legal: And gas?]",
        "[^1]: Metered.",
        "Next.",
        "[Footer: K-44, page #]",
    ]


def test_embedded_parts_are_read_or_named(word, tmp_path):
    inner = make_docx(tmp_path / "inner.docx", "Serviced in May.").read_bytes()
    embedded = (
        "<w:r><w:object>"
        '<o:OLEObject xmlns:o="urn:schemas-microsoft-com:office:office" ProgID="Visio" r:id="b"/></w:object></w:r>'
    )
    files = {"word/part.docx": inner, "word/embeddings/b.bin": bytes(range(256))}
    related = {"a": "aFChunk part.docx", "b": "oleObject embeddings/b.bin"}
    document = word("First.", '<w:altChunk r:id="a"/>', paragraph(embedded), files=files, related=related)
    assert document.text == "First.\n\nServiced in May.\n\n[Embedded part: Visio]"
    assert "“Visio”, which was not read: it is a binary file" in notes(document)


@pytest.mark.parametrize(
    ("ground", "ink", "shown"),
    [("FFEE00", "FFEE00", "Rent"), ("000000", "000000", "Rent [blacked out]"), ("000080", "FFFFFF", "Rent 900")],
)
def test_text_in_the_colour_of_its_cell_is_left_out(word, ground, ink, shown):
    cell = f'<w:tcPr><w:shd w:val="clear" w:fill="{ground}"/></w:tcPr>' + paragraph(
        run("900", f'<w:color w:val="{ink}"/>')
    )
    document = word([["Rent", cell], ["Keys", "2"]])
    assert document.text.split("\n")[0].replace("|", "").split() == shown.split()
    assert bool(document.notices()) == ("900" not in shown)


def test_a_bullet_that_is_a_check_box_is_kept(word):
    levels = numbering(("bullet", "☒"), ("bullet", "☐"), ("bullet", "•"))
    document = word(clause("Paid", 0), clause("Signed", 1), clause("Other", 2), numbering=levels)
    assert document.text.split() == ["☒", "Paid", "☐", "Signed", "-", "Other"]


def test_a_drop_cap_is_not_a_lowered_letter(word):
    initial = '<w:p><w:pPr><w:framePr w:dropCap="drop"/></w:pPr>' + run("R", '<w:position w:val="-12"/>') + "</w:p>"
    assert word(initial, "ent is due.").text == "Rent is due."
