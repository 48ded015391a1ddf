import pytest
import xlsxwriter

from preheat import PreheatError
from preheat.answers.read_questions import ReadQuestions
from preheat.tables.question_lists import parse_csv, parse_questions
from preheat.tables.questions import MAX_QUESTIONS, AnswerType, Question
from tests.support.documents import clause, make_docx, numbering

LINES = ["Who signs, and for whom?", "Café included? [yes/no]", "Paid how? [cash | card]"]
PLAIN = "\n".join(LINES)
WANTED = (
    Question("Who signs, and for whom?"),
    Question("Café included?", AnswerType.YES_NO),
    Question("Paid how?", AnswerType.CHOICE, ("cash", "card")),
)
SAVED = {
    "plain.txt": PLAIN.encode(),
    "windows.txt": f"\ufeff{PLAIN}\n\n".replace("\n", " \r\n").encode(),
    "unicode.txt": PLAIN.encode("utf-16"),
    "numbered.md": "\n".join(f"{n}. {line}" for n, line in enumerate(LINES, 1)).encode(),
    "spaced.txt": PLAIN.replace("[yes/no]", "[ Yes / No ]").replace(" | ", "|").replace(" [", "\u00a0[").encode(),
    "column.csv": f'"{LINES[0]}",\r\n{LINES[1]},\r\n{LINES[2]},\r\n'.encode(),
    "columns.csv": f'"{LINES[0]}",\nCafé included?,yes/no\nPaid how?,[cash | card]'.encode(),
    "columns.tsv": f"{LINES[0]}\t\nCafé included?\tyes/no\nPaid how?\t[cash | card]".encode(),
    "sheet.csv": f'Question,Type\n"{LINES[0]}",text\nCafé included?,Y/N\nPaid how?,cash | card'.encode(),
    "counted.tsv": "\n".join(f"{n}\t{line}" for n, line in enumerate(["Questions", *LINES])).encode(),
    "tasks.md": f"# To ask\n\n- [ ] {LINES[0].replace('Who', '**Who**')}\na. {LINES[1]}\n* {LINES[2]}".encode(),
    "textedit.rtf": ("{\\rtf1\\ansi\\ansicpg1252 " + PLAIN.replace("é", "\\'e9").replace("\n", "\\\n") + "}").encode(),
}


@pytest.mark.parametrize("name", [*SAVED, "list.docx", "table.docx"])
def test_a_list_as_people_save_it(preheat, tmp_path, name):
    path = tmp_path / name
    if name in SAVED:
        path.write_bytes(SAVED[name])
    else:
        blocks = map(clause, LINES) if name == "list.docx" else [[[line, ""] for line in LINES]]
        make_docx(path, *blocks, numbering=numbering(("decimal", "%1.")))
    assert preheat._run(ReadQuestions(str(path))).questions == WANTED


def test_a_question_is_written_as_it_is_read():
    assert parse_questions("\n".join(question.line for question in WANTED)).questions == WANTED


def test_a_repeat_and_an_unknown_type_are_said():
    found = parse_questions("Which hue? [colour]\nWhen? [date]\nWhen? [DATE]")
    assert [question.form for question in found.questions] == [AnswerType.TEXT, AnswerType.DATE]
    assert "“[colour]” in “Which hue? [colour]” is no type" in found.notices[0] and "twice" in found.notices[1]


@pytest.mark.parametrize(
    ("typed", "line"),
    [
        ("# of employees [number]", "# of employees [number]"),
        ("Are pets allowed? (yes/no)", "Are pets allowed? [yes/no]"),
        ("What is the rent?, Currency", "What is the rent? [number]"),
        ("What is P(A|B)?", "What is P(A|B)?"),
        ("What is the late fee (percentage)?", "What is the late fee (percentage)?"),
        ("Ends\tDate (DD/MM/YYYY)", "Ends [date]"),
        ("Question\tType\nBilling\tDropdown", "Billing"),
        ("Question\tOptions\nFee\tUnder £1,000, Over £1,000", "Fee [Under £1,000 | Over £1,000]"),
        ("Field\tNotes\nRent\tmonthly or yearly?", "Rent"),
        ("Who pays (tenant or landlord)?", "Who pays (tenant or landlord)?"),
    ],
)
def test_a_type_as_people_write_it(typed, line):
    assert [question.line for question in parse_questions(typed).questions] == [line]


def test_lines_are_neither_joined_nor_split_without_a_reason():
    lines = ["What is the name of the party that pays the rent each month", "governing law"]
    assert [question.text for question in parse_questions("\n".join(lines)).questions] == lines
    lines = ["Who is the landlord, Acme or Beta?", "What is the rent, in EUR?"]
    assert [question.text for question in parse_csv("\n".join(lines)).questions] == lines


@pytest.mark.parametrize("suffix", ["xlsx", "csv"])
@pytest.mark.parametrize(
    ("rows", "left_out"),
    [
        (
            [["Lease review"], [], ["Question", "Type"], ["Rent", "number"], ["End", "date"]],
            ["Lease review", "Question"],
        ),
        (
            [["ID", "Question", "Notes", "Type"], ["Q1", "Rent", "Why so high?", "number"], ["Q2", "End", "", "date"]],
            ["ID", "“Notes”"],
        ),
        ([["```"], ["Rent", "number"], ["End", "date"], ["```"]], []),
        ([["Rent", " number"], ["End", " date"]], []),
        ([["number", "Rent"], ["date", "End"]], []),
    ],
)
def test_a_sheet_is_read_by_its_columns_and_names_what_it_leaves_out(preheat, tmp_path, suffix, rows, left_out):
    path = tmp_path / f"a.{suffix}"
    if suffix == "csv":
        path.write_text("\n".join(map(",".join, rows)))
    else:
        with xlsxwriter.Workbook(path) as workbook:
            sheet = workbook.add_worksheet()
            for at, row in enumerate(rows):
                sheet.write_row(at, 0, row)
    found = preheat._run(ReadQuestions(str(path)))
    assert [question.line for question in found.questions] == ["Rent [number]", "End [date]"]
    assert all(words in notice for words, notice in zip(left_out, found.notices, strict=True))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (" \n", "no questions"),
        ("Why?\n[date]", "has a type and no question"),
        ("Which? [a | ]", "1 choice"),
        ("Why " * 600, "longer than the limit"),
        ("\n".join(f"Why {n}?" for n in range(MAX_QUESTIONS + 1)), "more than 200"),
    ],
)
def test_a_list_that_cannot_be_used_is_refused(text, cause):
    with pytest.raises(PreheatError, match=cause):
        parse_questions(text)
