"""Large documents are read in a process of their own."""

import psutil
import pytest

from preheat import PreheatError
from preheat.sources import helper
from preheat.steps import Stop
from tests.support.documents import make_docx, make_pdf, read


def helpers():
    return [child for child in psutil.Process().children() if "sources.helper" in " ".join(child.cmdline())]


@pytest.fixture
def page(tmp_path):
    (path := tmp_path / "page.html").write_text("<p>Some <b>words</b> é.</p>" * 20_000)
    return path


def test_the_helper_gives_the_same_texts_and_refusals(tmp_path, monkeypatch):
    paths = [make_pdf(tmp_path / "a.pdf", [["One"], ["Two"]]), make_docx(tmp_path / "b.docx", "Three")]
    expected = read(*paths)
    monkeypatch.setattr(helper, "SMALL_BYTES", 0)
    monkeypatch.setattr(helper, "read_file", None)
    assert read(*paths) == expected
    with pytest.raises(PreheatError, match="has no text"):
        read(make_pdf(tmp_path / "c.pdf", [[]]))
    assert helpers() == []


def test_a_stop_ends_the_helper(page):
    def stop_once_it_runs(event):
        if helpers():
            raise Stop

    with pytest.raises(Stop):
        read(page, watch=stop_once_it_runs)
    assert helpers() == []


def test_a_reader_that_crashes_costs_only_its_file(page, tmp_path):
    (tmp_path / "second.html").write_text("<p>Other words.</p>" * 3000)
    notices, killed = [], []

    def kill_the_first(event):
        notices.append(getattr(event, "message", ""))
        if not killed:
            killed.extend(child.kill() for child in helpers())

    document = read(tmp_path, watch=kill_the_first)
    assert document.text.startswith("Other words.") and "page.html”: it crashed its reader" in "".join(notices)
