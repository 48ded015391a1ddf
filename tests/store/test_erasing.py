"""An erasure reaches every copy of a text, or names the one that it cannot reach."""

import os
import shutil
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import pytest

from preheat import Preheat, Progress
from preheat.answers import summaries
from preheat.errors import DiskError, NotFoundError
from preheat.events import Stage
from preheat.ingest.requests import Collect, Resume, Update
from preheat.sources.gather import pasted
from preheat.sources.passages.quotes import Quote
from preheat.sources.recognitions import Recognition, Recognitions, SeenWord
from preheat.steps import finish
from preheat.store import erasing, relocate, system_trash
from preheat.store.chats import Chat, Revision, Turn
from preheat.store.redaction import ERASED, without_replies
from preheat.store.settings import Home
from preheat.waiting import WaitingJob, WaitingList
from tests.support import tiny
from tests.support.documents import read, write
from tests.support.driving import ask, cli_command, library_of, save_chat
from tests.support.faults import files_with
from tests.support.formats import script_by_document
from tests.support.mac import trash_folder


@pytest.fixture
def marker(request):
    """A word of its own for each test, since all tests of a process share one Trash."""
    return f"xylo{sum(request.node.name.encode())}phone"


@pytest.fixture
def holders(home, marker):
    return lambda *more: files_with(marker, home, trash_folder().parent, *more)


@pytest.fixture
def cache(preheat, llama, marker):
    return preheat.create(text=f"The {marker} is loud.", model=llama, name=f"The {marker}")


@pytest.fixture
def papers(preheat, llama, tmp_path, marker):
    files = {"open.txt": "The rent is due in May.", "secret.txt": f"The {marker} salary is ninety pounds."}
    return preheat.collect(write(tmp_path / "two", files), model=llama)


@pytest.fixture
def book(preheat, llama, folder, marker):
    (folder / "part4.txt").write_text(f"The {marker} salary is ninety pounds. {tiny.prose(48, 4)}")
    return preheat.collect(folder, model=llama, together=True, part_tokens=200)


@pytest.fixture
def locked_trash(monkeypatch):
    """As macOS has it for an app without Full Disk Access. Call the result to give that access."""

    def guarded(call):
        def refuse_the_trash(path=".", *given, **options):
            if "/Trash/" in str(path):
                raise PermissionError(1, "Operation not permitted")
            return call(path, *given, **options)

        return refuse_the_trash

    def lock():
        for owner, name in ((os, "listdir"), (Path, "unlink"), (Path, "rename")):
            patch.setattr(owner, name, guarded(getattr(owner, name)))
        return patch.undo

    with pytest.MonkeyPatch.context() as patch:
        yield lock


@pytest.mark.parametrize("subject", ["collection", "document"])
def test_the_parts_that_an_update_dropped_go_with_their_document(preheat, book, holders, subject):
    preheat.update(book, remove="part4.txt")
    assert preheat.deleted() and holders()
    preheat.delete(book.id if subject == "collection" else book.documents[0].id, erase=True)
    assert holders() == [] == preheat.deleted()


def test_a_dropped_part_that_has_expired_leaves_the_trash_with_its_document(preheat, book, holders, monkeypatch):
    ask(preheat, book, "What is the salary in pounds?")
    preheat.update(book, remove="part4.txt")
    with monkeypatch.context() as patch:
        patch.setattr(erasing, "KEEP_DELETED_SECONDS", -1)
        assert Preheat().deleted() == [] != holders()
    preheat.delete(book.documents[0].id, erase=True)
    assert holders() == []


def test_a_dropped_part_that_was_restored_is_a_cache_of_its_own(preheat, book):
    preheat.update(book, remove="part4.txt")
    restored = preheat.restore(preheat.deleted()[0])
    preheat.delete(book, erase=True)
    assert [cache.id for cache in preheat.caches()] == [restored.id]


def test_every_copy_in_the_trash_and_the_library_goes(preheat, cache, holders):
    paths, name = library_of(preheat).paths, system_trash.file_name(cache.name, cache.id)
    write(trash_folder().parent, {f"info/{name}.trashinfo": f"Path={name}", "files/other.safetensors": "Not ours"})
    for copy in (trash_folder() / name.replace(".safe", " 2.safe"), paths.folder / f".{cache.id}.safetensors"):
        shutil.copy(cache.path, copy)
    shutil.copy(cache.path, paths.root / name)
    preheat.delete(cache, erase=True)
    assert holders() == [] and (trash_folder() / "other.safetensors").exists()


def test_recognised_pages_go_under_any_name_and_those_of_other_caches_stay(preheat, papers, holders, marker, tmp_path):
    def pages(name):
        return Recognitions(Home().ocr_cache, str(tmp_path / "two" / name))

    for name in ("secret.txt", "renamed.txt"):
        pages(name).keep("page", Recognition(((SeenWord(marker, (0, 0, 1, 1), 1),),)))
    pages("open.txt").keep("page", Recognition(turns=1))
    preheat.delete("secret.txt", erase=True)
    assert holders() == [] and pages("open.txt").get("page", Recognition)


def test_drafts_and_waiting_jobs_go_and_those_of_others_stay(preheat, papers, home, holders, marker, llama, tmp_path):
    other, secret = papers.caches
    drafts = f'{{"{secret.id}": {{"text": "{marker}"}}, "{other.id}": {{"text": "Kept"}}}}'
    write(home, {"drafts/drafts.json": drafts, "window.ini": f"[drafts]\n{secret.id}={marker}\n{other.id}=Kept\n"})
    making = Collect(read(tmp_path / "two"), str(llama), cache=papers.id)
    for request in (making, Update(secret.id, add=(pasted(marker),)), Resume(papers.id)):
        WaitingList(Home()).save(WaitingJob(request, "Job"))
    preheat.delete(secret, erase=True)
    assert holders() == [] and len(files_with("Kept", home)) == 2
    assert [job.request for job in WaitingList(Home()).load()] == [Resume(papers.id)]


@pytest.mark.parametrize("keep_replies", [False, True])
def test_a_collections_reply_keeps_what_other_documents_said(preheat, papers, llama, marker, monkeypatch, keep_replies):
    script_by_document(
        monkeypatch, llama, {"salary is": f" A {marker} salary.", "rent is": 'It says "rent is due in May".'}
    )
    chat = ask(preheat, papers, "What is due, and what salary?", max_tokens=40, each=True).chat
    save_chat(preheat, papers, "interrupted", [Turn("And?", f"Half a {marker}")])
    (before,) = library_of(preheat).chats.turns(chat)
    preheat.delete("secret.txt", erase=True, keep_replies=keep_replies)
    (turn,), (interrupted,) = (library_of(preheat).chats.turns(id) for id in (chat, "interrupted"))
    assert marker in before.reply and {each.cache for each in turn.passages} == {papers.caches[0].id}
    if keep_replies:
        assert (turn.reply, interrupted.reply) == (before.reply, f"Half a {marker}")
    else:
        assert turn.reply == f'**open.txt**\n\nIt says "rent is due in May".\n\n**secret.txt**\n\n{ERASED}'
        assert turn.reply[: turn.quotes[0].reply_end].endswith('May"') and files_with(marker, Home().path) == []


@pytest.mark.parametrize("asked", ["collection", "together"])
@pytest.mark.parametrize("keep_replies", [False, True])
def test_a_reply_that_mixes_documents_goes_whole_with_its_follow_ups(
    preheat, papers, llama, marker, monkeypatch, asked, keep_replies
):
    script_by_document(monkeypatch, llama, {"salary is": f"The {marker} salary is ninety.", "": "In May."})
    memo = preheat.create(text="The keys are due on Monday.", model=llama)
    target, others = (papers, ()) if asked == "collection" else (memo, papers.caches)
    unrelated = ask(preheat, target, "When is the rent due?", together_with=others, max_tokens=40).chat
    chat = ask(preheat, target, "What salary?", together_with=others, max_tokens=40).chat
    assert marker in ask(preheat, target, "Say the rent in May again.", chat=chat, max_tokens=40).reply
    preheat.delete("secret.txt", erase=True, keep_replies=keep_replies)
    turns = library_of(preheat).chats.turns(chat)
    assert [turn.reply for turn in turns] == [f"The {marker} salary is ninety." if keep_replies else ERASED] * 2
    assert not any(marker in each.text for turn in turns for each in turn.passages) and turns[0].marks == ()
    assert library_of(preheat).chats.turns(unrelated)[0].reply == "In May."
    assert bool(files_with(marker, Home().path)) == keep_replies


def test_summaries_go_with_their_document_and_the_others_stay(preheat, llama, tmp_path, marker, holders, monkeypatch):
    monkeypatch.setattr(summaries, "_MOST_IN_A_ROUND", 2)
    files = {f"{n}.txt": f"Text {n}." for n in range(4)} | {"0 secret.txt": f"The {marker} is loud."}
    papers = preheat.collect(write(tmp_path / "five", files), model=llama)
    prompts = script_by_document(monkeypatch, llama, {marker: f"A {marker}.", "": "Some text."})
    ask(preheat, papers, overview=True)
    preheat.delete("0 secret.txt", erase=True)
    prompts.clear()
    assert holders() == [] and ask(preheat, papers, overview=True) and len(prompts) == 1


@pytest.mark.parametrize("keep_replies", [False, True])
def test_a_cell_loses_the_reply_of_an_erased_part(preheat, book, llama, marker, monkeypatch, keep_replies):
    script_by_document(monkeypatch, llama, {"salary is": marker})
    assert marker in preheat.table(book, ["What salary?"], max_tokens=20).cells[0].reply
    (part,) = (cache for cache in book.caches if marker in preheat.text(cache))
    preheat.delete(part, erase=True, keep_replies=keep_replies)
    assert bool(files_with(marker, Home().path)) == keep_replies


@pytest.mark.parametrize("is_mixed", [False, True])
@pytest.mark.parametrize("arrives", ["before", "after"])
def test_a_reply_that_was_on_its_way_is_redacted_too(preheat, papers, holders, marker, arrives, is_mixed):
    secret = papers.caches[1].id
    turn = Turn("Pay?", marker, sources=(secret,)) if is_mixed else Turn("Pay?", marker, parts=((secret, marker),))
    revision, other = Revision(Chat("late", papers.id, "Pay?", 1), 0, (turn,)), Preheat()._store
    if arrives == "before":
        with other.outbox.writing("late"):
            other.outbox.hold(revision)
    preheat.delete("secret.txt", erase=True)
    if arrives == "after":
        other.save(revision)
    assert library_of(preheat).chats.turns("late")[0].question == "Pay?" and holders() == []


@pytest.mark.parametrize("story", ["deleted", "restored", "place unknown"])
def test_a_trash_that_is_out_of_reach_is_named_and_tried_again(preheat, cache, home, holders, locked_trash, story):
    preheat.delete(cache)
    deletions = library_of(preheat).deletions
    path = deletions.about(cache.id).path
    if story == "place unknown":
        deletions.put(replace(deletions.about(cache.id), path=""))
    unlock = locked_trash()
    if story == "restored":
        assert preheat.restore(cache).is_unread
    for _ in range(2):
        with pytest.raises(DiskError, match="Empty the Trash") as refusal:
            Preheat().delete(cache.id, erase=True)
        assert ("any file of" if story == "place unknown" else path) in refusal.value.cause
        assert preheat.caches() == [] == preheat.deleted() == list((home / "library" / "caches").iterdir())
    unlock()
    Preheat().caches()
    assert holders() == []
    with pytest.raises(NotFoundError):
        Preheat().delete(cache.id, erase=True)


def test_a_locked_trash_does_not_fail_the_erasure_of_what_was_never_in_it(preheat, cache, home, marker, locked_trash):
    locked_trash()
    preheat.delete(cache, erase=True)
    assert files_with(marker, home) == []


def test_an_old_folder_on_an_unplugged_disk_is_named_and_cleared_later(preheat, cache, holders, tmp_path, monkeypatch):
    first, second = (write(tmp_path / name, {"other.txt": "Not ours"}) for name in ("first", "second"))
    finish(relocate.move_library(Home(), library_of(preheat), first))
    with monkeypatch.context() as patch:
        patch.setattr(relocate, "_clear", lambda *_: False)
        finish(relocate.move_library(Home(), library_of(preheat), second))
    unplugged = first.rename(tmp_path / "unplugged")
    done = subprocess.run(cli_command("delete", cache.id, "--erase", "--json"), capture_output=True, text=True)
    assert done.returncode == 1 and str(first) in done.stdout + done.stderr and holders(second) == []
    unplugged.rename(first)
    Preheat().caches()
    assert holders(first) == [] and (first / "other.txt").exists() and not Home().settings().abandoned


def test_the_library_in_use_is_never_cleared_and_a_move_takes_no_folder_with_other_caches(preheat, cache, tmp_path):
    Home().change(abandoned={str(library_of(preheat).paths.root): time.time()})
    assert [each.id for each in Preheat().caches()] == [cache.id] and not Home().settings().abandoned
    theirs = write(tmp_path / relocate.FOLDER_NAME, {"caches/theirs.safetensors": "Theirs"})
    with pytest.raises(Exception, match="already a library"):
        finish(relocate.move_library(Home(), library_of(preheat), tmp_path))
    assert files_with("Theirs", theirs)


def test_a_collection_that_the_trash_refuses_half_way_stays_whole(preheat, papers, monkeypatch):
    put, calls = system_trash.put, []

    def refuse_the_second(path):
        calls.append(path)
        return put(path) if len(calls) == 1 else put(path / "missing")

    monkeypatch.setattr(system_trash, "put", refuse_the_second)
    with pytest.raises(DiskError, match="could not be moved"):
        preheat.delete(papers)
    assert [cache.offset for cache in preheat.find(papers).caches] == [cache.offset for cache in papers.caches]
    assert preheat.deleted() == []


def test_a_cache_that_another_job_is_reading_is_not_erased_in_part(preheat, llama, folder):
    def erase_meanwhile(event):
        if isinstance(event, Progress) and event.chunk and not refusals:
            with pytest.raises(Exception, match="Another job") as refusal:
                Preheat().delete("papers", erase=True)
            refusals.append(refusal)

    refusals, preheat.on_event = [], erase_meanwhile
    assert len(preheat.collect(folder, model=llama).caches) == 5 and refusals


def test_a_deleted_cache_is_listed_again_after_the_catalogue_was_lost(preheat, cache, home):
    preheat.delete(cache)
    for file in (home / "library").glob("catalogue*"):
        file.unlink()
    assert [each.name for each in Preheat().deleted()] == [cache.name]
    assert preheat.restore(cache).offset == cache.offset


def test_a_folder_that_has_become_another_library_is_not_cleared(preheat, cache, llama, tmp_path, monkeypatch):
    other = Preheat(tmp_path / "other home")
    theirs, disk = other.create(text="Theirs.", model=llama), write(tmp_path / "disk", {"x": ""})
    with monkeypatch.context() as patch:
        patch.setattr(relocate, "_clear", lambda *_: False)
        next(stopped := relocate.move_library(Home(), library_of(preheat), disk))
        stopped.close()
    assert Home().settings().abandoned
    finish(relocate.move_library(other._store.home, library_of(other), disk))
    Preheat().caches()
    assert other.text(theirs) == "Theirs." and not Home().settings().abandoned


def test_a_move_that_never_began_does_not_fail_an_erasure(preheat, cache, holders, tmp_path):
    with pytest.raises(DiskError, match="could not be moved"):
        finish(relocate.move_library(Home(), library_of(preheat), tmp_path / "absent"))
    preheat.delete(cache, erase=True)
    assert holders() == []


def test_dropped_parts_go_with_a_document_that_has_left_its_collection(preheat, book, holders):
    parts = preheat.update(book, remove="part4.txt").caches
    preheat._store.take_out_of_collection(parts[0])
    for part in parts:
        preheat.delete(part, erase=True)
    assert holders() == []


def test_a_deleted_part_of_another_collection_of_the_same_files_stays(preheat, book, llama, folder):
    part = preheat.collect(folder, model=llama, together=True, part_tokens=200).caches[0]
    preheat._store.take_out_of_collection(part)
    preheat.delete(part)
    preheat.delete(book, erase=True)
    assert preheat.restore(part).offset == part.offset


def test_a_document_that_is_erased_during_an_update_does_not_come_back(preheat, papers):
    def erase_meanwhile(event):
        if isinstance(event, Stage) and event.label == "Looking at secret.txt":
            Preheat().delete("secret.txt", erase=True)

    preheat.on_event = erase_meanwhile
    preheat.update(papers, instructions="Be brief.")
    preheat.on_event = None
    assert [document.name for document in preheat.update(papers).documents] == ["open.txt"]


@pytest.mark.parametrize("how", ["kept", "expired"])
def test_words_that_were_kept_outlast_later_saves_and_erasures(preheat, papers, monkeypatch, how):
    (first, second), store = papers.caches, preheat._store
    turn = Turn("Who?", "Ann.\n\nBob.", parts=((first.id, "Ann."), (second.id, "Bob.")))
    save_chat(preheat, papers, "talk", [turn])
    preheat.delete(first, erase=how == "kept", keep_replies=True)
    monkeypatch.setattr(erasing, "KEEP_DELETED_SECONDS", -1)
    assert Preheat().deleted() == []
    store.choose_version("talk", 0)
    preheat.delete(second, erase=True)
    assert store.library().chats.turns("talk")[0].reply == f"Ann.\n\n{ERASED}"


def test_of_two_equal_replies_only_the_erased_one_is_cut():
    text, parts = "**a**\n\nYes.\n\n**b**\n\nYes.", (("a", "Yes."), ("b", "Yes."))
    quote = Quote("Yes", len(text), True, cache="b")
    turn = without_replies(Turn("Pets?", text, parts=parts, quotes=(quote,), notices=("Not asked: c.",)), {"a"})
    assert turn.reply == f"**a**\n\n{ERASED}\n\n**b**\n\nYes." and turn.quotes[0].reply_end == len(turn.reply)
    assert turn.notices == ("Not asked: c.",)


def test_an_erasure_names_another_cache_of_the_same_text(preheat, cache, llama, marker):
    twin, events = preheat.create(text=f"The {marker} is loud.", model=llama), []
    preheat.on_event = events.append
    preheat.delete(cache, erase=True)
    assert twin.id in events[-1].message
