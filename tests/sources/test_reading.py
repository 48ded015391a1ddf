import os

import pytest

from preheat import PreheatError
from preheat.sources import limits
from preheat.sources.document import Selection
from preheat.sources.gather import gather, pasted, read_document
from preheat.steps import finish
from tests.support.documents import make_docx, make_pdf

FRENCH = (
    "Le locataire règle le loyer à l’échéance, soit 1 450 € par mois.\nLe dépôt est restitué après l’état des lieux.\n"
)


def read(*inputs, **options):
    return finish(read_document([item if hasattr(item, "text") else str(item) for item in inputs], **options))


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_every_encoding_and_line_end_gives_the_same_text(tmp_path, encoding, line_end):
    path = tmp_path / "契約 Bail.TXT"
    path.write_bytes(FRENCH.replace("\n", line_end).encode(encoding))
    assert read(path).text == FRENCH


def test_a_pdf_is_read_by_page_and_names_its_empty_pages(tmp_path):
    path = make_pdf(tmp_path / "Lease.PDF", [["First page."], [], ["The land-", "lord may enter."], []])
    document = read(path)
    assert document.text.startswith("First page.") and "land-\nlord may enter." in document.text
    assert document.place(document.text.index("enter")) == "Lease.PDF p. 3"
    assert finish(gather(Selection((str(path),)))).sources[0].warning == "has no text on pages 2 and 4"


def test_a_word_file_keeps_its_tables_in_place(tmp_path):
    path = make_docx(tmp_path / "a.docx", "Before my_name", [["Item", "Cost"], ["Key", "25"]], "After")
    assert read(path).text == "Before my_name\n\n| Item | Cost |\n| --- | --- |\n| Key | 25 |\n\nAfter"


def test_html_loses_its_scripts_and_styles(tmp_path):
    page = "<meta charset=latin1><style>p{}</style><script>alert(1)</script><h1>Café</h1>" + "<p>Line &amp; more" * 500
    text = read(write(tmp_path, {"a.HTML": page}) / "a.HTML").text
    assert text == "# Café" + "\n\nLine & more" * 500


@pytest.mark.parametrize(
    ("name", "make", "message"),
    [
        ("scan.pdf", lambda path: make_pdf(path, [[], []]), "probably a scan"),
        ("locked.pdf", lambda path: make_pdf(path, [["Secret"]], encrypted=True), "password"),
        ("broken.pdf", lambda path: path.write_text("%PDF-1.4 nonsense"), "damaged PDF"),
        ("broken.docx", lambda path: path.write_text("nonsense"), "damaged or password-protected Word file"),
        ("old.doc", lambda path: path.write_text("{}"), "does not read"),
        ("deep.html", lambda path: path.write_text("<div>" * 5000 + "x"), "levels deep"),
        ("blank.txt", lambda path: path.write_text(" \n"), "is empty"),
        ("program", lambda path: path.write_bytes(bytes(range(256)) * 8), "binary"),
        ("huge.txt", lambda path: (path.touch(), os.truncate(path, 10**9)), "larger than the limit"),
        ("pipe", os.mkfifo, "not a regular file"),
        ("loop", lambda path: path.symlink_to(path), "leads nowhere"),
    ],
)
def test_a_bad_file_is_named_with_its_cause_and_does_not_sink_its_folder(tmp_path, name, make, message):
    make(tmp_path / name)
    with pytest.raises(PreheatError, match=f"{name}.*{message}"):
        read(tmp_path / name)
    gathering = finish(gather(Selection((str(write(tmp_path, {"good.txt": "Good."})),))))
    assert [source.text for source in gathering.sources] == ["Good."]
    assert [message in skipped.why for skipped in gathering.skipped] == [True]


def test_a_folder_is_read_in_order_and_says_what_it_skips(tmp_path):
    files = {
        "b.py": "b",
        "A.md": "a",
        "src/z.py": "z",
        "src/keep.log": "k",
        "src/other.log": "o",
        "build/x.txt": "x",
        ".gitignore": "*.log\nbuild/\n[\\\n",
        "src/.gitignore": "!keep.log\n",
        ".env": "KEY=1",
        ".git/HEAD": "ref",
    }
    root = write(tmp_path / "app", files)
    (root / "src" / "up").symlink_to(root)
    gathering = finish(gather(Selection((str(root),))))
    assert [source.name for source in gathering.sources] == ["app/A.md", "app/b.py", "app/src/keep.log", "app/src/z.py"]
    whys = {skipped.name: skipped.why for skipped in gathering.skipped}
    assert whys["app/.env"] == whys["app/.git"] == "is hidden" and "already included" in whys["app/src/up"]
    assert whys["app/build"] == whys["app/src/other.log"] == "is ignored by .gitignore"
    assert read(root).text.startswith("=== app/A.md ===\na\n\n=== app/b.py ===\nb")
    assert "other.log" not in read(root / "src").text and read(root / "build").text == "x"

    ticked = Selection((str(root),), included=(str(root / "build"),), excluded=(str(root / "b.py"),))
    assert [source.text for source in finish(gather(ticked)).sources] == ["a", "x", "k", "z"]


def test_sources_keep_the_given_order_and_equal_names_are_told_apart(tmp_path):
    write(tmp_path, {"one/a.txt": "1", "two/a.txt": "2"})
    inputs = (tmp_path / "two/a.txt", pasted("p"), tmp_path / "one/a.txt", tmp_path / "two/a.txt")
    assert [span.name for span in read(*inputs[:3]).spans] == ["a.txt", "Pasted text", "one/a.txt"]
    os.utime(tmp_path / "one/a.txt", (5, 5))
    assert [source.text for source in read(*inputs, edited_last=True).sources()] == ["p", "1", "2"]


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("MAX_FILES", "limit of 3 files"),
        ("MAX_CHARACTERS", "limit of 3 characters"),
        ("MAX_UNPACKED_XML_BYTES", "unpacks to more"),
        ("MAX_PDF_PAGES", "over 3 pages"),
    ],
)
def test_limits_are_named_when_they_are_passed(tmp_path, folder, monkeypatch, limit, message):
    inputs = (folder, make_docx(tmp_path / "a.docx", "Text"), make_pdf(tmp_path / "a.pdf", [["Text"]] * 4))
    monkeypatch.setattr(limits, limit, 3)
    with pytest.raises(PreheatError, match=message):
        read(*inputs)
