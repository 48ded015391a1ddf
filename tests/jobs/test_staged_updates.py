"""A document in parts keeps its old text until all its new parts are read."""

import errno
import os
import shutil
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import pytest

from preheat import Cache, Preheat
from preheat.answers.chat import Ask
from preheat.errors import DiskError
from preheat.ingest.requests import PreviewUpdate, SkipReading, Update
from preheat.jobs.writing import writing
from preheat.manage.delete import Delete, Free
from preheat.runtime.locks import Resource
from preheat.sources.gather import pasted
from preheat.steps import finish
from preheat.store import erasing, paths, staging
from preheat.store.cachefile import write_unread
from preheat.store.members import Members, UpdatePhase
from preheat.store.public import entries
from tests.support import tiny
from tests.support.documents import write
from tests.support.driving import ask, flip_byte, greedy, library_of, stop_after, stored_files
from tests.support.faults import files_with
from tests.support.oracle import check_greedy

CLAUSES = [f"Clause {number}. {tiny.prose(11, number).strip()}." for number in range(16)]
OLD = "\n\n".join(CLAUSES)
NEW = "\n\n".join(["A walrus.", *CLAUSES[1:], *(f"A walrus. {tiny.prose(30, 70 + n).strip()}" for n in range(5))])


@pytest.fixture
def file(tmp_path):
    return write(tmp_path / "papers", {"long.txt": OLD}) / "long.txt"


@pytest.fixture
def book(preheat, llama, file):
    return preheat.collect(file, model=llama, name="Book", part_tokens=200, chunk=64)


@pytest.fixture
def stopped(preheat, book, file):
    """The update has read its first part, and some of a part that the document does not have yet."""
    file.write_text(NEW)
    folder, known = library_of(preheat).paths.folder, {cache.id for cache in book.caches}

    def stop_in_a_new_part(event):
        new = [path for path in folder.glob("*.draft") if path.stem not in known]
        if getattr(event, "chunk", 0) and any(staging.readable_again(path).offset for path in new):
            preheat.on_event = None
            preheat.stop()

    preheat.on_event = stop_in_a_new_part
    stopped = preheat.update(book)
    assert stopped.documents[0].update_paused
    return stopped


def check_finished(preheat, text=NEW):
    (document,) = preheat.find("Book").documents
    assert preheat.text("Book") == text and not document.problem and not document.update_paused
    assert [cache.name for cache in document.caches] == [f"long.txt, part {n + 1}" for n in range(len(document.caches))]
    assert not any(cache.is_unfinished for cache in document.caches)
    assert stored_files(preheat) == sorted(Path(cache.path).name for cache in document.caches)


def test_the_old_text_answers_until_the_update_is_finished(preheat, book, stopped, llama):
    assert preheat.text(book) == OLD and [cache.id for cache in stopped.caches] == [cache.id for cache in book.caches]
    assert {each.target.id for each in entries(library_of(preheat))} == {book.id, *(each.id for each in book.caches)}
    answer = ask(preheat, book, each=True)
    assert answer.reused_tokens == sum(cache.offset for cache in book.caches) and "half done" in str(answer.notices)
    assert len(preheat.table(book, ["Who?"], max_tokens=1).cells[0].answers) == len(book.caches)
    assert not preheat.search("walrus")

    resumed = Preheat().resume(book)
    check_finished(preheat)
    assert [cache.id for cache in resumed.caches[: len(book.caches)]] == [cache.id for cache in book.caches]
    assert resumed.caches[0].reused_tokens is None and preheat.search("walrus")
    for cache in resumed.caches:
        check_greedy(llama, ask(preheat, cache))


def test_a_question_is_answered_while_the_update_reads(preheat, book, file, shared):
    file.write_text(NEW)
    job = shared.submit(Update(book.id))
    shared.until_chunk(job, 4)
    answer = shared.run(Ask(book.id, "Who?", reply_options=greedy(1))).answer
    assert "Not asked" not in str(answer.notices)
    shared.finish(job)
    check_finished(preheat)


def test_the_preview_counts_what_the_update_reads(preheat, book, file, spy):
    file.write_text(NEW)
    preview = preheat._run(PreviewUpdate(Update(book.id)))
    spy.reset()
    updated = preheat.update(book)
    assert preview.total_tokens == sum(cache.total_tokens for cache in updated.caches)
    assert preview.total_tokens - preview.reused_tokens == spy.fed


def test_another_edit_keeps_what_the_stopped_update_has_read(preheat, book, stopped, file, llama):
    file.write_text(f"{NEW} The end.")
    updated = preheat.update(book)
    check_finished(preheat, f"{NEW} The end.")
    assert updated.caches[0].reused_tokens is None
    check_greedy(llama, ask(preheat, updated.caches[0]))


def test_an_edit_that_is_taken_back_leaves_no_new_part(preheat, book, stopped, file):
    file.write_text(OLD)
    preheat.update(book)
    check_finished(preheat, OLD)


def test_pasted_text_outlasts_two_stopped_updates_and_can_be_removed(preheat, book):
    for name in ("First", "Second", "Third"):
        stop_after(preheat, 1)
        preheat.update(book.documents[0].id, add=[pasted(f"{name}. {tiny.prose(60, 5)}", name)])
        assert preheat.text(book) == OLD
    text = preheat.text(preheat.update(book, remove="Second"))
    assert ("First." in text, "Second." in text, "Third." in text) == (True, False, True)


def fill_disk_in_a_second_update(preheat, book, monkeypatch, fails):
    """The first update adds a pasted text and is stopped. The second finds the disk full where `fails` says so."""
    stop_after(preheat, 1)
    preheat.update(book.documents[0].id, add=[pasted(f"A walrus. {tiny.prose(90, 5)}", "First")])

    def write_until_full(path, record):
        if fails(path.stem, record):
            raise OSError(errno.ENOSPC, "No space left on device")
        write_unread(path, record)

    with monkeypatch.context() as patch, pytest.raises(DiskError):
        patch.setattr(staging, "write_unread", write_until_full)
        preheat.update(book.documents[0].id, add=[pasted("A narwhal.", "Second")], instructions="Be brief.")
    assert preheat.text(book) == OLD


@pytest.mark.parametrize("is_rewriting", [False, True])
def test_a_stopped_update_outlasts_a_second_one_that_is_cut_short(preheat, book, monkeypatch, llama, is_rewriting):
    def fails(id, record):
        return "narwhal" in record.document.text and (id == record.id or not is_rewriting)

    fill_disk_in_a_second_update(preheat, book, monkeypatch, fails)
    text = preheat.text(resumed := Preheat().resume(book))
    assert text.count("walrus") == 1 and text.count("narwhal") == is_rewriting
    check_finished(preheat, text)
    check_greedy(llama, ask(preheat, resumed.caches[-1]))


def test_a_stopped_update_outlasts_a_second_one_that_writes_no_draft(preheat, book, monkeypatch):
    stop_after(preheat, 1)
    preheat.update(book.documents[0].id, add=[pasted(f"A walrus. {tiny.prose(90, 5)}", "First")])
    edit = Members.edit

    def fail_to_record_reading(self, id, **fields):
        if getattr(fields.get("update"), "phase", None) is UpdatePhase.READING:
            raise OSError(errno.ENOSPC, "No space left on device")
        edit(self, id, **fields)

    with monkeypatch.context() as patch, pytest.raises(DiskError):
        patch.setattr(Members, "edit", fail_to_record_reading)
        preheat.update(book)
    assert "walrus" in preheat.text(preheat.resume(book))


@pytest.mark.parametrize("how", ["erase", "discard", "remove"])
def test_the_text_of_an_update_that_was_cut_short_can_be_taken_out(preheat, book, monkeypatch, home, how):
    fill_disk_in_a_second_update(preheat, book, monkeypatch, lambda id, record: id == record.id)
    assert files_with("narwhal", home)
    if how == "erase":
        preheat.delete(book, erase=True)
    elif how == "discard":
        library_of(preheat).discard_update(book.caches[0])
    else:
        assert "walrus" in preheat.text(preheat.update(book, remove="Second"))
    assert files_with("narwhal", home) == []


@pytest.mark.parametrize("request_", ["resume", "rebuild"])
def test_a_part_stands_for_its_document_while_an_update_is_staged(preheat, book, stopped, request_):
    assert isinstance(getattr(preheat, request_)(book.caches[0]), Cache)
    check_finished(preheat)


@pytest.mark.parametrize(
    "harm", [Path.unlink, lambda path: path.write_bytes(b"junk"), lambda path: flip_byte(path, -9)]
)
def test_a_lost_draft_is_read_again(preheat, book, stopped, harm, llama):
    drafts = library_of(preheat).paths.folder.glob("*.draft")
    harm(next(path for path in drafts if 0 < (each := staging.readable_again(path)).offset < each.total_tokens))
    preheat.verify(preheat.resume(book))
    check_finished(preheat)


@pytest.mark.parametrize("renamed", [0, 1, 2])
def test_a_switch_that_is_cut_short_is_finished_at_the_next_opening(preheat, book, stopped, monkeypatch, renamed):
    rename, calls = os.replace, []

    def fail(source, destination):
        if str(source).endswith(".draft"):
            calls.append(source)
            if len(calls) > renamed:
                raise OSError(5, "Input/output error")
        rename(source, destination)

    with monkeypatch.context() as patch, pytest.raises(DiskError):
        patch.setattr(os, "replace", fail)
        preheat.resume(book)
    assert preheat.find(book).documents[0].problem
    reopened = Preheat()
    assert "".join(map(reopened.text, reopened.find(book).caches)) == NEW
    assert "Not asked" not in str(ask(reopened, book).notices)
    reopened.resume(book)
    check_finished(preheat)


@pytest.mark.parametrize("how", ["collection", "document", "part", "expiry", "take out", "discard"])
def test_drafts_go_with_their_document(preheat, book, stopped, file, home, monkeypatch, how):
    assert files_with("walrus", home)
    if how == "expiry":
        preheat.delete(book.documents[0].id)
        monkeypatch.setattr(erasing, "KEEP_DELETED_SECONDS", -1)
        Preheat().caches()
    elif how == "take out":
        preheat._store.take_out_of_collection(book.caches[0])
    elif how == "discard":
        library_of(preheat).discard_update(book.caches[0])
        check_finished(preheat, OLD)
    else:
        subjects = {"collection": book, "document": book.documents[0], "part": book.caches[1]}
        preheat.delete(subjects[how].id, erase=True)
    assert files_with("walrus", home) == []


@pytest.mark.parametrize("how", ["erase", "pass over", "free"])
def test_a_document_is_erased_stopped_or_freed_while_a_new_part_is_read(preheat, book, file, home, shared, how):
    file.write_text(f"{OLD}\n\nA walrus. {tiny.prose(300, 7)}")
    job = shared.submit(Update(book.id))
    shared.until_chunk(job, 4)
    document = book.documents[0].id
    requests = {
        "erase": Delete(document, erase=True),
        "pass over": SkipReading((book.caches[0].id,)),
        "free": Free(document),
    }
    shared.run(requests[how])
    shared.finish(job)
    if how == "erase":
        assert files_with("walrus", home) == [] == preheat.caches()
    else:
        assert how == "free" or preheat.text(book) == OLD
        preheat.resume(book)
        check_finished(preheat, file.read_text())


def test_a_job_that_waited_for_a_part_also_waits_for_the_parts_staged_meanwhile(preheat, book, file, shared):
    locks, part = shared.scheduler.runtime.locks, book.caches[0].id
    with ExitStack() as reading:
        with finish(locks.take(Resource.FILE, part)):
            job = shared.submit(Free(part))
            shared.until(lambda: locks.is_wanted(Resource.FILE, part))
            file.write_text(NEW)
            stop_after(preheat, 1)
            preheat.update(book)
            new = library_of(preheat).members(book.id)[0].spare[0]
            reading.enter_context(finish(writing(shared.scheduler.runtime, new, "A new part")))
        shared.until(lambda: job.outcome or locks.is_wanted(Resource.FILE, new))
    assert shared.finish(job).is_unread


@pytest.mark.parametrize("how", ["free", "restore", "locate"])
def test_a_stopped_update_outlasts(preheat, book, stopped, llama, tmp_path, how):
    if how == "free":
        preheat.free(book)
        assert not any(staging.readable_again(path).offset for path in library_of(preheat).paths.folder.iterdir())
    elif how == "restore":
        preheat.restore(preheat.delete(book).id)
    else:
        preheat.locate(book, shutil.copytree(llama, tmp_path / "moved"))
    assert preheat.text(book) == OLD
    resumed = preheat.resume(book)
    check_finished(preheat)
    assert how != "locate" or resumed.caches[-1].model == str(tmp_path / "moved")


def test_an_update_is_refused_unless_all_its_new_parts_fit_on_the_disk(preheat, book, monkeypatch):
    room = paths._SPARE_BYTES + 2 * max(cache.bytes for cache in book.caches)
    monkeypatch.setattr(paths.LibraryPaths, "free_bytes", lambda _: room)
    with pytest.raises(DiskError, match="disk space"):
        preheat.update(book, instructions="Be brief.")
    check_finished(preheat, OLD)


def test_a_mark_made_during_an_update_covers_the_new_parts(preheat, book, stopped):
    preheat.set_private(book.caches[0])
    preheat.resume(book)
    assert entries(library_of(preheat)) == []


def test_a_file_that_a_private_document_is_still_adding_is_private_elsewhere_too(preheat, book, llama, tmp_path):
    added = write(tmp_path / "more", {"pay.txt": tiny.prose(90, 3)})
    stop_after(preheat, 1)
    assert preheat.update(preheat.set_private(book.documents[0].id), add=added).documents[0].update_paused
    preheat.create(added, model=llama)
    assert entries(library_of(preheat)) == []


def test_a_part_is_dropped_only_at_the_switch(preheat, book, file):
    file.write_text(short := "\n\n".join([f"A walrus. {tiny.prose(40, 9).strip()}", *CLAUSES[:2]]))
    stop_after(preheat, 1)
    preheat.update(book)
    assert preheat.deleted() == [] and preheat.text(book) == OLD
    dropped = {cache.id for cache in book.caches} - {cache.id for cache in preheat.resume(book).caches}
    (member,) = library_of(preheat).members(book.id)
    assert preheat.text(book) == short and set() != dropped == {each.id for each in preheat.deleted()}
    assert set(member.dropped) == dropped and not member.spare and not member.update


@pytest.mark.parametrize("is_pending", [True, False])
def test_an_update_that_862d295_left_half_done_resumes(preheat, book, file, llama, tmp_path, is_pending):
    """That release wrote drafts for the parts that existed, listed the new ones at once, and only then read them."""
    shutil.copytree(preheat._store.home.path, tmp_path / "copy")
    file.write_text(NEW)
    other, library = Preheat(tmp_path / "copy"), library_of(preheat)
    records = [library_of(other).record(cache) for cache in other.update(book).caches]
    old, ids = [cache.id for cache in book.caches], tuple(record.id for record in records)
    for record in records[::2] if is_pending else records:
        write_unread((library.paths.draft if record.id in old else library.paths.cache)(record.id), record)
    (member,) = library.members(book.id)
    pending = replace(member, is_pending=True, spare=ids[len(old) :])
    library.collections.members.put(pending if is_pending else replace(member, caches=ids))
    check_greedy(llama, ask(preheat, preheat.resume(book).caches[0]))
    check_finished(preheat)
