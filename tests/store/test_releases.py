"""What commit 862d295 stored opens whole, and what the releases deleted can be restored and erased."""

import math
import shutil
from pathlib import Path

import pytest

from preheat import Preheat
from preheat.store import erasing
from preheat.store.catalogue import schema
from preheat.store.public import entries
from preheat.store.settings import Home
from preheat.waiting import WaitingList
from tests.support.driving import ask, questions_of
from tests.support.faults import files_with
from tests.support.mac import trash_folder
from tests.support.oracle import check_greedy
from tests.support.tables import views

DATA = Path(__file__).parents[1] / "data"
MODEL = DATA / "03f0f09" / "model"


@pytest.fixture
def opened(home, tmp_path, monkeypatch):
    """The dates in the data grow older, so nothing may expire."""
    monkeypatch.setattr(erasing, "KEEP_DELETED_SECONDS", math.inf)

    def open_copy(name):
        monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
        shutil.copytree(DATA / name / "home", home)
        shutil.copytree(DATA / name / "Trash", trash_folder().parent)
        return Preheat(on_event=heard.append)

    open_copy.heard = heard = []
    return open_copy


def test_all_that_862d295_stored_is_there(opened, home):
    preheat = opened("862d295")
    library = preheat._store.library()
    book, papers = preheat.collections()
    assert [[document.name for document in each.documents] for each in (book, papers)] == [
        ["Book"],
        ["lease.txt", "pay.txt"],
    ]
    assert sorted((each.kind, each.name) for each in preheat.deleted()) == [
        ("cache", "Book, part 2"),
        ("cache", "Memo"),
        ("cache", "old.txt"),
        ("chat", "A deleted chat?"),
        ("collection", "mail"),
        ("table", "A deleted table?"),
    ]
    assert "pay.txt" not in {each.target.name for each in entries(library)}
    assert questions_of(preheat, papers) == [["Who left, the walrus?"]]
    assert questions_of(preheat, preheat.find("Manual")) == [["Unsaved?"]]
    (table,) = library.tables.all()
    cells = views(preheat, table)[: len(table.questions)]
    assert [cell.state for cell in cells] == ["corrected", "checked"] and cells[0].text == "900"
    assert schema.is_sound(library.catalogue.path, 0) and not opened.heard

    preheat.locate(papers, MODEL)
    check_greedy(MODEL, ask(preheat, papers.caches[0]))


def test_a_chat_that_862d295_had_with_a_collection_goes_on(opened):
    preheat = opened("862d295")
    papers, chats = preheat.locate(preheat.collections()[1], MODEL), preheat._store.library().chats
    (chat,) = chats.of(papers.id)
    (old,) = chats.turns(chat.id)
    answer = ask(preheat, papers, "When is the rent due?", chat=chat.id)
    check_greedy(MODEL, answer)
    assert answer.consulted.asked == 2 and old.parts and old.reply.startswith("**")
    assert chats.turns(chat.id)[0] == old and chats.turns(chat.id)[1].reply == answer.reply


def test_every_job_that_862d295_left_waiting_is_taken_up(opened):
    preheat = opened("862d295")
    jobs = WaitingList(Home()).load()
    assert [job.title for job in jobs] == [
        "Create",
        "Collect",
        "Resume",
        "Update",
        "Rebuild",
        "Fill",
        "Export",
        "Import",
    ]
    assert jobs[0].request.content.text == "Pasted, and not yet read."
    for target in ("Papers", "Book", "Manual"):
        preheat.locate(target, MODEL)
    manual, book, lease, _ = (preheat._run(job.request) for job in jobs[2:6])
    assert manual.state == lease.state == "complete" and "An added chapter." in preheat.text(book)


def test_all_that_862d295_deleted_is_restored_whole(opened):
    preheat = opened("862d295")
    for deleted in preheat.deleted():
        preheat.restore(deleted)
    assert preheat.deleted() == [] == list(trash_folder().iterdir()) and len(preheat.collections()) == 3
    assert [cache.name for cache in preheat.caches() if cache.state != "complete"] == ["Manual"]
    assert questions_of(preheat, preheat.find("Memo")) == [["Which memo?"]]


@pytest.mark.parametrize(("name", "word"), [("Memo", "narwhal"), ("old.txt", "walrus left"), ("Book", "okapi")])
def test_what_862d295_deleted_or_dropped_is_erased(opened, tmp_path, name, word):
    preheat = opened("862d295")
    assert len(files_with(word, tmp_path)) >= 2
    preheat.delete(next((each.id for each in preheat.deleted() if each.name == name), name), erase=True)
    assert files_with(word, tmp_path) == []


@pytest.mark.parametrize("then", ["restore", "erase"])
def test_a_cache_that_03f0f09_deleted(opened, tmp_path, then):
    preheat = opened("03f0f09-deleted")
    (deleted,) = preheat.deleted()
    if then == "restore":
        assert len(questions_of(preheat, preheat.restore("Flat"))) == 2
    else:
        preheat.delete(deleted.id, erase=True)
        assert [files_with(words, tmp_path) for words in ("Flat", "Be brief.", "keep a dog", "An unsent")] == [[]] * 4
