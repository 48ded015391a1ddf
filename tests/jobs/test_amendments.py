"""A contract and its amendments are read as one document, and can be separated again."""

import pytest

from preheat import Notice, Preheat, PreheatError
from preheat.answers.fill import Fill
from tests.cli.test_commands import value
from tests.support import tiny
from tests.support.documents import write
from tests.support.driving import ask, greedy, library_of, questions_of, stop_after
from tests.support.formats import script_by_document
from tests.support.oracle import check_greedy
from tests.support.tables import change, shown, tick, views

AMENDMENT = "Notice is now 90 days."
FILES = {"acme.txt": f"The notice period is 60 days.\n\n{tiny.prose(300)}", "acme amendment.txt": AMENDMENT}


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "papers", FILES | {"bolt.txt": "Another."})


@pytest.fixture
def papers(preheat, llama, folder):
    return preheat.collect(folder, model=llama, chunk=4)


def documents(preheat, papers):
    return {each.name: each.joined for each in preheat.find(papers).documents}


APART = {"acme amendment.txt": (), "acme.txt": (), "bolt.txt": ()}
TOGETHER = {"acme.txt": ("acme amendment.txt",), "bolt.txt": ()}


def test_joining_reads_only_what_is_added_and_is_exact(preheat, papers, llama, spy):
    spy.reset()
    (document,) = preheat.update("acme.txt", join="acme amendment.txt").documents
    assert 0 < spy.fed < 50 and preheat.text(document.id).endswith(f"=== acme amendment.txt ===\n{AMENDMENT}")
    assert documents(preheat, papers) == TOGETHER
    check_greedy(llama, ask(preheat, document.id))


@pytest.mark.parametrize("part_tokens", [None, 200])
def test_updates_keep_them_together_until_they_are_separated(preheat, llama, folder, part_tokens):
    papers = preheat.collect(folder, model=llama, part_tokens=part_tokens)
    ask(preheat, amendment := papers.documents[0].caches[0], "Its own chat?")
    assert value("update", "acme.txt", "--join", amendment.id)["documents"][0]["joined"] == ["acme amendment.txt"]
    write(folder, {"acme.txt": FILES["acme.txt"] + " More.", "acme amendment.txt": "Changed."})
    preheat.update(papers)
    preheat.update(papers, relink=(folder, moved := folder.rename(folder.with_name("moved"))))
    preheat.update(papers, relink=(moved, moved.rename(folder)))
    assert documents(preheat, papers) == TOGETHER and preheat.text("acme.txt").endswith("===\nChanged.")
    value("update", "acme.txt", "--separate")
    assert documents(preheat, papers) == APART and preheat.text("acme.txt").endswith(" More.")
    assert questions_of(preheat, amendment) == [["Its own chat?"]]
    preheat.update(papers)
    assert documents(preheat, papers) == APART and preheat.text(amendment) == "Changed."


def test_an_erased_amendment_is_made_again_from_the_stored_text(preheat, papers, folder):
    preheat.update("acme.txt", join="acme amendment.txt")
    preheat.delete(papers.caches[0].id, erase=True)
    (folder / "acme amendment.txt").unlink()
    separated = preheat.update("acme.txt", separate=True)
    assert documents(preheat, papers) == APART and preheat.text("acme amendment.txt") == AMENDMENT
    assert {cache.state for cache in separated.caches} == {"complete"}


@pytest.mark.parametrize("is_discarded", [False, True])
def test_a_stopped_join_keeps_both_documents_until_it_is_finished(preheat, papers, is_discarded):
    stop_after(preheat, 1)
    preheat.update("acme.txt", join="acme amendment.txt")
    assert documents(preheat, papers) == APART
    if is_discarded:
        library_of(preheat).discard_updates(library_of(preheat).resolve(papers.id))
    Preheat().resume(papers)
    assert documents(preheat, papers) == (APART if is_discarded else TOGETHER)


def test_no_answer_from_before_an_amendment_stays_unmarked(preheat, papers, llama, monkeypatch):
    script_by_document(monkeypatch, llama, {"60 days": "60 days"})
    preheat.on_event = (events := []).append
    table = preheat.table(papers, ["What is the notice period? [number]", "How long is the notice period? [number]"])
    assert [each for each in events if isinstance(each, Notice) and "seems to amend “acme.txt”" in each.message]
    change(preheat, table, 1, 0, tick)
    preheat.update("acme.txt", join="acme amendment.txt")
    preheat._run(Fill(table.id, reply_options=greedy(12)))
    assert shown(preheat)[:2] == [("out of date", "60 days"), ("doubtful", "60 days")]
    view = views(preheat)[1]
    assert "before “acme amendment.txt”" in view.notes[-1] and AMENDMENT in [each.text for each in view.passages]


def test_a_private_amendment_makes_the_document_private(preheat, papers):
    preheat.set_private("acme amendment.txt")
    preheat.update("acme.txt", join="acme amendment.txt")
    assert value("show", "acme.txt")["private"]


def test_only_documents_of_one_collection_are_joined(preheat, papers, llama):
    lone, other = preheat.create(text="Alone.", model=llama), preheat.collect(text="Elsewhere.", model=llama)
    for options, cause in (
        ({"join": lone}, "not a document of a collection"),
        ({"join": other.caches[0]}, "not another document"),
        ({"join": "acme.txt"}, "not another document"),
        ({"separate": True}, "Nothing was joined"),
        ({"join": "bolt.txt", "instructions": ""}, "cannot be combined"),
    ):
        with pytest.raises(PreheatError, match=cause):
            preheat.update("acme.txt", **options)
    assert documents(preheat, papers) == APART


def test_a_tick_does_not_outlast_an_edit_of_an_amendment(preheat, papers, llama, folder, monkeypatch):
    script_by_document(monkeypatch, llama, {"60 days": "60 days"})
    preheat.update("acme.txt", join="acme amendment.txt")
    change(preheat, preheat.table(papers, ["What is the notice period? [number]"]), 0, 0, tick)
    write(folder, {"acme amendment.txt": "Notice is now 10 days."})
    preheat.update(papers)
    assert shown(preheat)[0] == ("out of date", "60 days")


def test_separating_keeps_the_newest_text_and_the_privacy_and_leaves_no_passage(preheat, papers, folder):
    preheat.update("acme.txt", join=["acme amendment.txt", "bolt.txt"])
    write(folder, {"acme amendment.txt": "Notice is now 10 days."})
    preheat.set_private(preheat.update(papers).documents[0].id)
    table = preheat.table(papers, ["How much notice?"], max_tokens=2)
    change(preheat, table, 0, 0, lambda cell, row: cell.corrected(row, "10 days"))
    (folder / "acme amendment.txt").unlink()
    preheat.update("acme.txt", separate=True)
    assert preheat.text("acme amendment.txt") == "Notice is now 10 days."
    assert value("show", "bolt.txt")["private"] and value("show", "acme amendment.txt")["private"]
    assert "is now" not in str(library_of(preheat).tables.cells_of(table.id))
