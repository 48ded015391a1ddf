"""What a reader left out stays said, and a better reader is offered to older caches."""

from dataclasses import replace
from pathlib import Path

import pytest

from preheat import Preheat
from preheat.ingest.requests import Create
from preheat.sources.changes import Changes, find_changes
from preheat.sources.document import Selection, Source, assemble
from preheat.sources.gather import stamp_of
from preheat.sources.helper import Helper
from preheat.store.settings import Home
from tests.cli.test_commands import run, value
from tests.jobs.test_update import changes_of
from tests.support.documents import clause, make_docx, make_pdf, numbering, printed, read, write
from tests.support.driving import ask, library_of
from tests.support.formats import script_reply
from tests.support.oracle import stock_model


def as_released(path, root, text):
    """A source as 03f0f09 stored it: no kind, no notes and no reader's version."""
    size, modified_ns = stamp_of(path)
    return Source(
        path=str(path), name=str(path.relative_to(root.parent)), text=text, size=size, modified_ns=modified_ns
    )


def test_read_gives_the_text_and_notices_that_a_cache_then_keeps(preheat, llama, tmp_path):
    root = write(tmp_path / "papers", {"a.txt": "The café’s rent is £9.".encode("cp1252"), "yarn.lock": "x"})
    given = value("read", root)
    assert given["text"] == "The café’s rent is £9." and [
        "encoding" in n or "lock file" in n for n in given["notices"]
    ] == [True, True]
    printed_out = run("read", root)
    assert printed_out.stdout == "The café’s rent is £9.\n" and all(
        notice in printed_out.stderr for notice in given["notices"]
    )
    cache = preheat.create(root, model=llama)
    (root / "a.txt").unlink()
    library_of(preheat).index.forget(cache.id)
    assert value("show", cache.id)["notices"] == given["notices"] == list(Preheat().notices(cache))
    assert given["notices"][0] in run("show", cache.id).stdout
    assert list(preheat.notices(preheat.rebuild(cache))) == given["notices"]


def test_an_update_keeps_the_notices_true_though_the_text_is_the_same(preheat, llama, folder):
    cache = preheat.create(folder, model=llama)
    write(folder, {"id_rsa": "x"})
    updated = preheat.update(cache)
    assert updated.reused_tokens == cache.offset and "private key" in preheat.notices(cache)[0]


def test_a_released_cache_keeps_its_text_and_is_offered_todays_reading(preheat, llama, tmp_path):
    root = write(tmp_path / "papers", {"same.txt": "Unchanged.", "yarn.lock": "Pinned."})
    make_docx(root / "lease.docx", clause("Rent"), numbering=numbering(("decimal", "Clause %1")))
    old = {"lease.docx": "1. Rent", "same.txt": "Unchanged.", "yarn.lock": "Pinned."}
    document = assemble([as_released(root / name, root, text) for name, text in old.items()], Selection((str(root),)))
    cache = preheat._run(Create(document, str(llama)))
    changes = changes_of(preheat, cache)
    assert replace(changes, reasons=()) == Changes(reread=("papers/lease.docx", "papers/yarn.lock"))
    assert "clause numbers" in changes.describe() and "lock file" in changes.describe()
    assert "reads papers/lease.docx" in ask(preheat, cache).notices[0] and preheat.text(cache) == document.text
    preheat.update(cache)
    assert "Clause 1 Rent" in preheat.text(cache) and not changes_of(preheat, cache)


@pytest.mark.parametrize("padding", [0, 60_000], ids=["small", "large"])
def test_an_update_is_offered_only_where_a_newer_reader_gives_other_text(
    preheat, llama, tmp_path, monkeypatch, padding
):
    root = write(tmp_path / "papers", {"notes.txt": "Keys."})
    for name in ("same", "other"):
        make_pdf(root / f"{name}.pdf", [["Rent."]], objects=[f"({'x' * padding})"])
    texts = {"same.pdf": "Rent.", "other.pdf": "Re nt.", "notes.txt": "Keys, by a reader that has not changed."}
    sources = [replace(now, text=texts[Path(now.path).name], reader=1) for now in read(root).sources()]
    document = assemble(sources, Selection((str(root),)))
    cache = preheat._run(Create(document, str(llama)))
    assert changes_of(preheat, cache).reread == ("papers/other.pdf",)
    monkeypatch.setattr(Helper, "read", None)
    assert find_changes(document, Home().ocr_cache, patience_seconds=0).reread == ("papers/other.pdf",)


def test_a_released_cache_is_offered_the_photos_that_it_skipped(preheat, llama, tmp_path):
    root = write(tmp_path / "papers", {"photo.png": "x", "a.txt": "Rent."})
    document = assemble([as_released(root / "a.txt", root, "Rent.")], Selection((str(root),)))
    assert changes_of(preheat, preheat._run(Create(document, str(llama)))).reread == ("papers/photo.png",)


def test_a_file_without_text_is_not_opened_again_and_an_evicted_one_is_not_gone(preheat, llama, folder, monkeypatch):
    cache = preheat.create(write(folder, {"program": bytes(range(256))}), model=llama)
    (folder / "part0.txt").rename(folder / ".part0.txt.icloud")
    monkeypatch.setattr(Helper, "read", None)
    assert not changes_of(preheat, cache)


def test_erasing_a_cache_erases_what_was_recognised_for_it(preheat, llama, tmp_path, home):
    printed(["The rent is 900 a month."], (900, 600)).save(tmp_path / "a.png")
    cache = preheat.create(tmp_path / "a.png", model=llama)
    assert any((home / "recognised").iterdir())
    preheat.delete(cache, erase=True)
    assert not any((home / "recognised").iterdir())


def test_an_answers_passages_are_given_and_saved(preheat, llama, monkeypatch):
    cache = preheat.create(text="Keys are lent.\nThe deposit is 1800 euros.", model=llama)
    script_reply(monkeypatch, stock_model(llama)[1], "It is 1800.")
    answer = value("ask", cache.id, "How much is the deposit?", "--max-tokens", 12, "--no-lookup")
    expected = {"cache": cache.id, "text": "The deposit is 1800 euros.", "place": "Pasted text line 2"}
    expected |= {"number": 0, "differs_from": []}
    assert answer["passages"] == [expected | {"start": 15, "end": 41, "kind": "repeated", "source": "Pasted text"}]
    assert library_of(preheat).chats.turns(answer["chat"])[0].passages[0].text == expected["text"]
