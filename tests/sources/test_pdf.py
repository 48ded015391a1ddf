import random

import pytest

from tests.support.documents import lines, notes, stream, stroke, typed

LEFT = [
    "The tenant keeps the garden tidy and",
    "waters the lawn in each dry week of",
    "the summer, and then sweeps all the",
]
RIGHT = [
    "paths that lead to the door of the flat.",
    "The landlord mends the roof and also",
    "clears the gutters once in each year.",
]


def cells(y, *placed):
    return "".join(typed(x, y, text) for x, text in placed)


def font(letters):
    """A font, and its map from A, B, C and so on to these letters."""
    pairs = " ".join(f"<{65 + at:02x}> <{letter.encode('utf-16-be').hex()}>" for at, letter in enumerate(letters))
    ranges = f"1 begincodespacerange <00> <ff> endcodespacerange {len(letters)} beginbfchar {pairs} endbfchar"
    return [
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /ToUnicode 5 0 R >>",
        stream(f"begincmap {ranges} endcmap"),
    ]


def test_pages_are_named_and_empty_ones_are_said(pdf):
    document = pdf(["First page."], [], ["The land-", "lord may enter."], [])
    assert document.text == "First page.\n\nThe landlord may enter."
    assert document.place(document.text.index("enter")) == "a.pdf p. 3" and "no text on pages 2 and 4" in notes(
        document
    )


@pytest.mark.parametrize("order", ["left first", "right first", "line by line"])
def test_columns_are_read_in_order_however_they_were_drawn(pdf, order):
    left, right = lines(72, 200, LEFT), lines(320, 200, RIGHT)
    across = "".join(cells(200 + 14.4 * at, (72, LEFT[at]), (320, RIGHT[at])) for at in range(3))
    body = {"left first": left + right, "right first": right + left, "line by line": across}[order]
    text = pdf(typed(150, 150, "A title that runs across both of the columns", 16) + body).text
    assert text.split() == " ".join(["A title that runs across both of the columns", *LEFT, *RIGHT]).split()
    assert "sweeps all the paths" in text


@pytest.mark.parametrize("seed", range(3))
def test_a_table_without_lines_keeps_its_empty_cells(pdf, seed):
    placed = [(72, 200, "Item"), (200, 200, "Paid"), (330, 200, "Owed"), (72, 220, "Water"), (260, 220, "40")]
    placed += [(72, 240, "Power"), (384, 240, "140"), (72, 260, "Gas"), (260, 260, "15"), (390, 260, "25")]
    random.Random(seed).shuffle(placed)
    text = pdf("".join(typed(*item) for item in placed)).text
    assert text == "| Item | Paid | Owed |\n| --- | --- | --- |\n| Water | 40 | |\n| Power | | 140 |\n| Gas | 15 | 25 |"


def test_a_ruled_table_keeps_wrapped_and_merged_cells(pdf):
    grid = "".join(stroke(x, 180, x, 280) for x in (70, 170, 300, 400))
    grid += "".join(stroke(170 if y == 250 else 70, y, 400, y) for y in (180, 205, 250, 280))
    body = cells(198, (75, "Flat"), (175, "Terms"), (305, "Rent")) + typed(75, 245, "North") + typed(370, 270, "950")
    text = pdf(grid + body + lines(175, 222, ["Paid monthly", "In advance"]) + typed(72, 320, "After.")).text
    assert text.split("\n")[2:] == ["| North | Paid monthly In advance | |", "| North | | 950 |", "", "After."]


def test_columns_stay_whole_when_some_of_their_lines_are_drawn_first(pdf):
    placed = [(x, 200 + 14.4 * at, text) for x, own in ((72, LEFT), (320, RIGHT)) for at, text in enumerate(own * 5)]
    first = [placed[at] for at in (4, 19, 8, 23, 12, 27)]
    text = pdf("".join(typed(*item) for item in dict.fromkeys(first + placed))).text
    assert text.split() == " ".join(LEFT * 5 + RIGHT * 5).split()


def test_a_table_above_two_columns_keeps_its_rows(pdf):
    table = "".join(cells(130 + 15 * at, (72, f"Flat {at}"), (330, f"9{at}0"), (450, f"{at}.5")) for at in range(3))
    text = pdf(lines(72, 195, LEFT * 3) + table + lines(320, 195, RIGHT * 3)).text
    assert "| Flat 2 | 920 | 2.5 |" in text and " ".join(LEFT * 3 + RIGHT * 3) in " ".join(text.split())


def test_lettered_side_headings_stay_before_their_paragraphs(pdf):
    headings = ["A. War", "B. Theft", "C. Outage"]
    page = "".join(typed(72, 200 + 50 * at, text) + lines(200, 200 + 50 * at, LEFT) for at, text in enumerate(headings))
    words = [word for word in pdf(page).text.split() if word.strip("|-")]
    assert words == " ".join(f"{heading} {' '.join(LEFT)}" for heading in headings).split()


def test_two_columns_of_references_are_no_table(pdf):
    left, right = ([f"Lane A, Quill B, Marsh C. Report {side}{at}. Leeds 2009;" for at in range(10)] for side in "LR")
    assert pdf(lines(60, 200, left, 10) + lines(320, 200, right, 10)).text.split() == " ".join(left + right).split()


def test_two_columns_of_short_items_are_no_table(pdf):
    left = [
        "1. How is the flat heated in the",
        "coldest months of the year?",
        "a) By gas",
        "b) By oil",
        "c) Not at all",
    ]
    right = ["2. Who pays for the water that", "is used in the garden?", "a) The tenant", "b) The landlord", "c) Both"]
    assert pdf(lines(72, 200, left) + lines(320, 200, right)).text.split() == " ".join(left + right).split()


@pytest.mark.parametrize("is_repeated", [False, True])
def test_a_table_that_goes_on_over_a_page_keeps_its_header(pdf, is_repeated):
    def table(y, rows):
        return "".join(cells(y + 20 * at, (72, name), (260, paid)) for at, (name, paid) in enumerate(rows))

    header = [("Item", "Paid")]
    first, second = table(600, [*header, ("Water", "40"), ("Gas", "15")]), [("Power", "140"), ("Keys", "25")]
    rows = pdf(first, table(200, header * is_repeated + second)).text.split("\n")
    assert {rows[at - 1] for at, row in enumerate(rows) if "---" in row} == {"| Item | Paid |"}
    assert rows[-2:] == ["| Power | 140 |", "| Keys | 25 |"]


@pytest.mark.parametrize(
    ("end", "start", "word"),
    [("indem-", "nity", "indemnity"), ("long-", "term", "long-term"), ("UK-", "wide", "UK-wide")],
)
def test_a_hyphen_at_a_lines_end_stays_only_in_a_compound(pdf, end, start, word):
    assert pdf([f"The supplier gives the buyer one {end}", f"{start} cover."]).text.endswith(f"one {word} cover.")


def test_a_value_stays_with_its_label(pdf):
    rows = [("Soil:", "Heavy clay that is drained, with little humus"), ("Tillage:", "conventional"), ("Seed:", "Rye")]
    text = pdf("".join(cells(200 + 15 * at, (72, label), (200, value)) for at, (label, value) in enumerate(rows))).text
    assert text.split("\n") == [" ".join(row) for row in rows]


def test_an_accent_that_is_drawn_apart_is_on_its_letter(pdf):
    page = "BT /F 12 Tf 72 600 Td [(Yaound\\264) 445 (e, M\\250) 445 (uller, don\\264t)] TJ ET"
    assert pdf(page).text == "Yaoundé, Müller, don´t"


def test_a_ticked_field_replaces_the_box_that_is_printed_under_it(pdf):
    field = "/Subtype /Widget /FT /Btn /T (a) /V /Yes /AS /Yes /Rect [72 590 82 602] /AP << /N << /Yes 7 0 R >> >>"
    form = {"catalogue": "/AcroForm << /Fields [6 0 R] >>", "page_keys": "/Annots [6 0 R]"}
    page = typed(72, 200, "A", font="G") + typed(86, 200, "Pets")
    assert pdf(page, objects=[*font("☐"), f"<< {field} >>", stream("")], **form).text == "☒ Pets"


def test_a_number_stays_apart_from_the_text_in_the_next_cell(pdf):
    rows = [("Ann", "34", "Leeds"), ("Bob", "41", "York"), ("Cy", "29", "Hull")]
    page = "".join(cells(200 + 15 * at, *zip((72, 184, 200), row, strict=True)) for at, row in enumerate(rows))
    assert pdf(page).text.endswith("| Bob | 41 | York |\n| Cy | 29 | Hull |")


def test_a_drop_cap_begins_its_paragraph(pdf):
    page = typed(72, 214.4, "T", 30) + lines(91, 200, [LEFT[0][1:], LEFT[1]]) + typed(72, 228.8, LEFT[2])
    assert pdf(page).text.split() == " ".join(LEFT).split()


def test_a_transcripts_framed_pages_are_read_one_by_one(pdf):
    frame = (
        "".join(stroke(x, 100, x, 400) for x in (60, 300, 540)) + stroke(60, 100, 540, 100) + stroke(60, 400, 540, 400)
    )
    pages = [[(str(at + 1), "Q.", f"{side}{at}?") for at in range(12)] for side in ("Left", "Right")]
    placed = [(at, x, line) for x, page in zip((70, 310), pages, strict=True) for at, line in enumerate(page)]
    drawn = (cells(130 + 20 * at, *zip((x, x + 30, x + 70), line, strict=True)) for at, x, line in sorted(placed))
    words = [word for word in pdf(frame + "".join(drawn)).text.split() if word.endswith("?")]
    assert words == [line[2] for page in pages for line in page]


def test_a_frame_around_a_form_is_no_table(pdf):
    frame = "".join(stroke(x, 100, x, 400) for x in (60, 450, 550)) + "".join(
        stroke(60, y, 550, y) for y in (100, 130, 400)
    )
    form = (
        cells(120, (72, "Lease"), (460, "No. 4"))
        + lines(72, 200, ["Monthly rent:", "Late fee:"])
        + lines(200, 200, ["900", "25"])
    )
    assert pdf(frame + form).text.endswith("Monthly rent: 900\nLate fee: 25")


def test_raised_lowered_and_struck_out_text(pdf):
    line = (
        "BT /F 12 Tf 72 600 Td (10) Tj /F 8 Tf 4 Ts (6) Tj /F 12 Tf 0 Ts ( of H) Tj"
        " /F 8 Tf -2 Ts (2) Tj /F 12 Tf 0 Ts (O.) Tj ET "
    )
    marked = typed(72, 300, "It is not due now.") + stroke(94, 296.5, 111, 296.5) + stroke(114, 302, 134, 302)
    assert pdf(line + marked).text == "10⁶ of H₂O.\n\nIt is [struck out: not] due now."


def test_a_sentence_runs_on_over_headers_footnotes_and_page_numbers(pdf):
    def page(number, body):
        return typed(72, 50, "Garden lease") + lines(72, 200, body) + typed(280, 750, f"- {number} -")

    first = page(
        7, ["It is agreed by both of the parties to this lease that the", "tenant may not sublet the flat or any"]
    )
    document = pdf(
        first + typed(72, 650, "1 See the Act.", 8), page(8, ["part of it without consent."]), page(9, ["The end."])
    )
    assert document.text.startswith("[Header: Garden lease]\n\n") and document.text.count("Garden") == 1
    assert "flat or any part of it without consent.\n\n1 See the Act.\n\nThe end." in document.text
    assert [document.place(document.text.index(word)) for word in ("sublet", "part of")] == ["a.pdf p. 7", "a.pdf p. 8"]


def test_headings_and_totals_that_merely_count_or_repeat_are_kept(pdf):
    pages = [
        typed(72, 60, f"Article {n}") + lines(72, 200, ["Same.", "Words."]) + typed(72, 740, f"Total {n}00")
        for n in (1, 2, 3)
    ]
    assert pdf(*pages).text == "\n\n".join(f"Article {n}\n\nSame.\nWords.\n\nTotal {n}00" for n in (1, 2, 3))


def test_invoice_numbers_and_headers_that_come_back_are_kept(pdf):
    def pages(*headers):
        return pdf(
            *(typed(72, 50, words) + typed(400, 50, end) + lines(72, 200, ["Body.", "More."]) for words, end in headers)
        )

    invoices = pages(("Invoice no.", "1041"), ("Invoice no.", "1042"))
    assert "1041" in invoices.text and "1042" in invoices.text and invoices.place(0) == "a.pdf p. 1"
    tenants = pages(*(("Tenant:", name) for name in ("Ada", "Ada", "Bob", "Bob", "Ada", "Ada"))).text
    assert [word for word in tenants.split() if word in ("Ada]", "Bob]")] == ["Ada]", "Bob]", "Ada]"]


def test_years_and_amounts_are_never_taken_for_page_furniture(pdf):
    pages = [
        typed(72, 60, str(year)) + lines(72, 200, ["A.", "B."]) + typed(72, 740, "Due: $5") for year in (2022, 2023)
    ]
    assert pdf(*pages).text == "2022\n\nA.\nB.\n\nDue: $5\n\n2023\n\nA.\nB.\n\nDue: $5"


def test_drawn_check_boxes_and_the_symbol_font(pdf):
    boxes = "72 592 10 10 re S 130 592 10 10 re S " + stroke(131, 191, 139, 199) + cells(200, (86, "Yes"), (144, "No"))
    symbol = "<< /Type /Font /Subtype /Type1 /BaseFont /Symbol /ToUnicode 5 0 R >>"
    text = pdf(boxes + typed(72, 300, "A", font="G"), objects=[symbol, font("m")[1]]).text
    assert text.split() == ["☐", "Yes", "☒", "No", "μ"]


def test_line_numbers_in_the_margin_stay_out_of_sentences(pdf):
    document = pdf(lines(30, 120, [str(number) for number in range(1, 21)]) + lines(72, 120, [LEFT[1]] * 20))
    assert document.text == " ".join([LEFT[1]] * 20) and "line numbers" in notes(document)


def test_page_labels_name_the_pages(pdf):
    document = pdf(["Preface."], ["Boiler."], catalogue="/PageLabels << /Nums [0 << /S /r >> 1 << /S /D >>] >>")
    assert [document.place(at) for at in (0, len(document.text) - 1)] == ["a.pdf p. i", "a.pdf p. 1"]


def test_form_values_and_annotations_stand_where_they_are_seen(pdf):
    items = [
        "/Subtype /Widget /FT /Tx /T (rent) /V (1,275 euros) /Rect [160 586 300 604]",
        "/Subtype /Widget /FT /Btn /T (pets) /V /Yes /AS /Yes /Rect [160 570 172 584] /AP << /N << /Yes 10 0 R >> >>",
        "/Subtype /Widget /FT /Ch /Ff 131072 /T (term) /V (q) /Opt [[(m) (monthly)] [(q) (quarterly)]] "
        "/Rect [160 555 300 571]",
        "/Subtype /Widget /FT /Tx /T (secret) /V (unseen) /F 2 /Rect [160 400 300 420]",
        "/Subtype /Highlight /T (Legal) /Contents (Too high?) /Rect [70 588 110 604]",
        "/Subtype /FreeText /Contents (Now 45 days) /Rect [72 300 300 320]",
    ]
    options = {
        "objects": [*(f"<< /Type /Annot {item} >>" for item in items), stream("")],
        "catalogue": "/AcroForm << /Fields [4 0 R 5 0 R 6 0 R 7 0 R] >>",
        "page_keys": f"/Annots [{' '.join(f'{number} 0 R' for number in range(4, 10))}]",
    }
    assert pdf(lines(72, 200, ["Rent:", "Pets:", "Paid:"]), **options).text.split("\n\n") == [
        "Rent: 1,275 euros\nPets: ☒\nPaid: quarterly",
        "[Added: Now 45 days]",
        "[Comment on “Rent:” by Legal: Too high?]",
    ]


@pytest.mark.parametrize(
    ("letters", "drawn", "text"),
    [
        ("אבגדה", "ED 900 CBA", "אבג 900 דה"),
        ("אבגדה", "ED acme ltd CBA", "אבג acme ltd דה"),
        (["إ", "لا"], "BA", "إلا"),
    ],
)
def test_right_to_left_text_is_in_reading_order(pdf, letters, drawn, text):
    assert pdf(typed(300, 200, drawn, font="G"), objects=font(letters)).text == text


@pytest.mark.parametrize(
    ("turn", "matrix"), [(90, "0 1 -1 0 300 72"), (0, "0 -1 1 0 300 700"), (180, "-1 0 0 -1 500 300")]
)
def test_turned_pages_and_text(pdf, turn, matrix):
    page = f"BT /F 12 Tf 14 TL {matrix} Tm (The rent is 900.) Tj T* (It is due monthly.) Tj ET"
    assert pdf(page, page_keys=f"/Rotate {turn}").text == "The rent is 900.\nIt is due monthly."


def test_text_that_cannot_be_seen_is_left_out_and_said(pdf):
    page = typed(72, 100, "Shown.") + typed(700, 100, "Outside.") + "0 0 200 100 re f 1 g " + typed(72, 200, "White.")
    document = pdf(page + typed(72, 750, "On black.") + "0 g 3 Tr " + typed(72, 300, "Invisible."))
    assert document.text == "Shown.\n\nOn black." and "hidden text" in notes(document)


@pytest.mark.parametrize("seed", range(12))
def test_no_word_is_lost_whatever_the_layout(pdf, seed):
    chance = random.Random(seed)
    spots = chance.sample([(x, y) for x in range(40, 500, 115) for y in range(110, 680, 14)], chance.randint(5, 150))
    words = [[f"w{number}x{part}" for part in range(chance.randint(1, 2))] for number in range(len(spots))]
    rules = [stroke(35, y + 4, 590, y + 4) + stroke(x - 4, 100, x - 4, y) for x, y in chance.sample(spots, seed % 5)]
    text = pdf(
        "".join(rules) + "".join(typed(*spot, " ".join(own)) for spot, own in zip(spots, words, strict=True))
    ).text
    assert {word for own in words for word in own} <= set(text.split())


def test_words_after_a_symbol_fonts_bullet_stay_latin(pdf):
    symbol = "<< /Type /Font /Subtype /Type1 /BaseFont /Symbol /ToUnicode 5 0 R /FontDescriptor 6 0 R >>"
    times = "<< /Type /Font /Subtype /Type1 /BaseFont /Times-Roman /FontDescriptor 7 0 R >>"
    alike = "<< /Type /FontDescriptor /Flags 32 /Ascent 1100 /Descent -400 /FontBBox [0 -400 1000 1100] >>"
    page = typed(72, 300, "A", font="G") + typed(84, 300, "The rent is due.", font="H")
    assert pdf(page, objects=[symbol, font("•")[1], alike, alike, times]).text == "• The rent is due."


def test_a_single_letter_that_a_font_does_not_name_is_said(pdf):
    system = "/CIDSystemInfo << /Registry (Adobe) /Ordering (Identity) /Supplement 0 >>"
    glyphs = f"<< /Type /Font /Subtype /CIDFontType2 /BaseFont /Arial {system} /DW 500 >>"
    keys = "/Subtype /Type0 /BaseFont /Arial /Encoding /Identity-H /ToUnicode 5 0 R /DescendantFonts [6 0 R]"
    ranges = "1 begincodespacerange <0000> <ffff> endcodespacerange 1 beginbfrange <0041> <005a> <0061> endbfrange"
    objects = [f"<< /Type /Font {keys} >>", stream(f"begincmap {ranges} endcmap"), glyphs]
    document = pdf("BT /G 12 Tf 72 500 Td <004c004f0100004f> Tj ET ", objects=objects)
    assert "does not identify all its characters" in notes(document)


def test_borders_that_are_filled_as_one_path_divide_a_tables_cells(pdf):
    drawn = "".join(stroke(70, y, 400, y) for y in (185, 205, 240, 260)) + stroke(400, 185, 400, 260)
    drawn += "".join(stroke(x, 240, x, 260) for x in (70, 130, 330))
    drawn += "".join(f"{x} 552 0.5 55 re " for x in (70, 130, 330)) + "f "
    drawn += cells(200, (74, "Status"), (134, "Note"), (334, "For")) + typed(74, 220, "RC3")
    drawn += lines(134, 220, ["The tenant keeps the garden and", "waters it."]) + typed(334, 220, "All")
    text = pdf(drawn + cells(255, (74, "Final"), (134, "None"), (334, "All"))).text
    assert "| RC3 | The tenant keeps the garden and waters it. | All |" in text


def test_a_numbered_list_in_a_ruled_cell_stays_in_that_cell(pdf):
    rules = [stroke(70, y, 400, y) for y in (185, 205, 280)] + [stroke(x, 185, x, 280) for x in (70, 150, 400)]
    items = "".join(
        typed(154, y, f"{number}.") + lines(180, y, ["Keeps the garden and", "waters it"])
        for number, y in ((1, 220), (2, 250))
    )
    text = pdf("".join(rules) + cells(200, (74, "Who"), (154, "Duties")) + typed(74, 220, "Tenant") + items).text
    assert text.endswith("| Tenant | 1. Keeps the garden and waters it 2. Keeps the garden and waters it |")


def test_a_sentence_stays_whole_where_the_column_beside_it_ends(pdf):
    left = ["This year brought some changes that go on", *["and on over the lines of this short column"] * 4]
    left += ["until the last line runs under the other column and all the way across the page."]
    right = ["Another column stands beside it and", *["goes on for some more lines as well"] * 3, "as the first."]
    text = pdf(lines(72, 200, left) + lines(330, 200, right)).text
    assert text.split() == " ".join(left + right).split()


def test_a_signatures_unread_name_and_date_are_said(pdf):
    field = "<< /Subtype /Widget /FT /Sig /T (s) /V << /Type /Sig >> /Rect [72 400 200 430] >>"
    form = {"catalogue": "/AcroForm << /Fields [4 0 R] >>", "page_keys": "/Annots [4 0 R]", "objects": [field]}
    document = pdf(["Yours,"], **form)
    assert document.text.endswith("[Digital signature]") and "name and date were not read" in notes(document)


@pytest.mark.parametrize(
    "mark",
    [stroke(152, 222, 330, 222), stroke(249, 211, 249, 223) + stroke(249, 223, 500, 223)],
    ids=["an underline", "a comment's bracket"],
)
def test_marks_that_touch_a_ruled_table_lose_no_word_and_divide_no_cell(pdf, mark):
    rules = [stroke(70, y, 400, y) for y in (185, 205, 260)] + [stroke(x, 185, x, 260) for x in (70, 150, 400)]
    duties = ["The tenant keeps the garden and", "waters it in the summer."]
    drawn = cells(200, (74, "Who"), (154, "Duties")) + typed(74, 220, "Tenant") + lines(154, 220, duties)
    text = pdf("".join(rules) + mark + drawn).text
    assert text.endswith(f"| Tenant | {' '.join(duties)} |")


def test_a_large_bullet_does_not_part_its_items_lines(pdf):
    item = typed(72, 200, "\x95", 17) + lines(84, 200, ["It can be copied between threads like any", "other data"])
    assert pdf(item).text == "• It can be copied between threads like any other data"
