"""A move of the library and the jobs that use it wait for each other, and nothing is left behind."""

import errno
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from preheat import Preheat, ReplyText
from preheat.answers.chat import Ask
from preheat.errors import BusyError, DiskError
from preheat.events import Notice
from preheat.ingest.requests import Create
from preheat.manage.transfer import MoveLibrary
from preheat.steps import finish
from preheat.store import relocate
from preheat.store.move_lock import MoveLock
from preheat.store.record import Recipe
from preheat.store.relocate import move_library
from preheat.store.settings import Home
from tests.support import tiny
from tests.support.documents import write
from tests.support.driving import ask, cli_command, greedy, library_of, questions_of, stored_files


@pytest.fixture
def papers(preheat, llama, tmp_path):
    folder = write(tmp_path / "papers", {"a.txt": "The walrus pays.", "b.txt": "The walrus leaves."})
    return preheat.collect(folder, model=llama)


@pytest.fixture
def disk(tmp_path):
    return write(tmp_path / "disk", {"x": ""})


def is_waiting(job):
    return any(getattr(event, "label", "").startswith("Waiting for") for event in job.events)


@pytest.mark.parametrize("kind", ["reply", "build"])
def test_a_move_waits_for_running_jobs_and_takes_their_work_along(preheat, shared, llama, disk, home, kind):
    cache = preheat.create(text=tiny.prose(40), model=llama)
    build = Create(tuple(range(10, 40)), str(llama), recipe=Recipe(chunk=1))
    job = shared.submit(Ask(cache.id, "Why?", reply_options=greedy(30)) if kind == "reply" else build)
    shared.until(lambda: any(isinstance(event, ReplyText) or getattr(event, "chunk", 0) for event in job.events))
    # The job needs the model thread, which this test holds until the move has begun to wait.
    move = shared.submit(MoveLibrary(disk))
    shared.without_the_model_until(lambda: is_waiting(move) or move.outcome)
    assert not move.outcome and not job.outcome
    moved = shared.finish(move)
    assert job.is_finished and os.listdir(home / "library") == ["locks"]
    assert all(Path(each.path).is_relative_to(moved) and each.state == "complete" for each in preheat.caches())
    assert (len(preheat.caches()), questions_of(preheat, cache)) == ((1, [["Why?"]]) if kind == "reply" else (2, []))


def test_jobs_of_every_process_wait_for_the_switch(preheat, shared, papers):
    with finish(MoveLock(Home()).exclusive()):
        job = shared.submit(Ask(papers.id, "Why?", reply_options=greedy()))
        other = subprocess.Popen(cli_command("search", "walrus"), stdout=subprocess.PIPE)
        shared.until(lambda: is_waiting(job) or job.outcome)
        with pytest.raises(subprocess.TimeoutExpired):
            other.wait(5)
        assert not job.outcome
    assert shared.finish(job).answer.chat and b"walrus" in other.communicate()[0]


def test_what_changes_while_the_files_are_copied_arrives_as_changed(preheat, llama, disk, monkeypatch):
    monkeypatch.setattr(relocate, "_BLOCK_BYTES", 1 << 30)
    caches = [preheat.create(text=tiny.prose(20, seed), model=llama) for seed in range(3)]
    moving = move_library(Home(), library_of(preheat), disk)
    for _ in caches:
        next(moving)
    copied = [cache for cache in caches if any(disk.rglob(Path(cache.path).name))]
    with pytest.raises(BusyError, match="already being moved"):
        finish(move_library(Home(), library_of(preheat), write(disk.with_name("other"), {"x": ""})))
    preheat.delete(copied[0])
    freed, added = preheat.free(copied[1]), preheat.create(text="Added.", model=llama)
    expected = stored_files(preheat)
    finish(moving)
    assert stored_files(after := Preheat()) == expected and after.find(added.id).path.startswith(str(disk))
    assert after.find(freed.id).offset == 0 and len(after.caches()) == 3


@pytest.mark.parametrize("was_left_there", [False, True])
def test_what_is_erased_during_a_move_does_not_arrive(preheat, llama, disk, monkeypatch, was_left_there):
    """It has either been copied, or is still to be copied over the file that an earlier move left there."""
    monkeypatch.setattr(relocate, "_BLOCK_BYTES", 1 << 30)
    caches = [preheat.create(text=tiny.prose(20, seed), model=llama) for seed in range(2)]
    library, folder = library_of(preheat), disk / relocate.FOLDER_NAME / "caches"
    if was_left_there:
        shutil.copytree(library.paths.folder, folder)
    moving = move_library(Home(), library, disk)
    for _ in range(1 if was_left_there else 2):
        next(moving)
    for cache in caches:
        with pytest.raises(DiskError, match="cannot reach the copy of the library"):
            preheat.delete(cache, erase=True)
    finish(moving)
    assert os.listdir(folder) == [] and Preheat().caches() == []


def test_a_move_gives_up_if_another_library_has_been_opened(preheat, papers, llama, disk, tmp_path):
    other = Preheat(tmp_path / "other home")
    theirs, library = other.create(text="Theirs.", model=llama), library_of(preheat)
    next(moving := move_library(Home(), library, disk))
    Home().change(library=str(library_of(other).paths.root))
    with pytest.raises(BusyError, match="Another library"):
        finish(moving)
    assert [cache.id for cache in preheat.caches()] == [theirs.id] and not any(disk.rglob("*.safetensors"))
    assert len(library.caches()) == 2


def test_a_catalogue_that_is_damaged_during_a_move_is_kept_and_reported(preheat, papers, disk):
    library, events = library_of(preheat), []
    next(moving := move_library(Home(), library, disk))
    library.paths.catalogue.write_bytes(b"Not a database" * 100)
    moved = finish(moving, events.append)
    assert any(moved.glob("catalogue.damaged-*")) and preheat.find("papers").id == papers.id
    assert any(isinstance(event, Notice) and "was damaged" in event.message for event in events)


def test_a_disk_that_times_out_is_not_taken_for_another_move(preheat, papers, disk):
    next(moving := move_library(Home(), library_of(preheat), disk))
    with pytest.raises(DiskError, match="could not be moved"):
        moving.throw(OSError(errno.ETIMEDOUT, "Operation timed out"))


@pytest.mark.parametrize("has_lock_file", [True, False])
def test_a_library_in_a_read_only_home_can_be_asked(preheat, papers, home, monkeypatch, has_lock_file):
    def refuse_to_write(path, flags, *more, real=os.open, **options):
        if str(path).startswith(str(home)) and (flags & os.O_ACCMODE or not os.path.exists(path)):
            raise OSError(errno.EROFS, "Read-only file system")
        return real(path, flags, *more, **options)

    expected = ask(preheat, papers)
    if not has_lock_file:
        (home / "library.lock").unlink()
    monkeypatch.setattr(os, "open", refuse_to_write)
    assert ask(preheat, papers).reply == expected.reply and len(preheat.caches()) == 2


@pytest.mark.parametrize("approach", [{"each": True}, {"overview": False}, {"overview": True}], ids=str)
def test_a_reply_outlives_the_librarys_disk(preheat, papers, disk, tmp_path, approach):
    def unplug(event):
        if isinstance(event, ReplyText) and ("b.txt" in event.text or "each" not in approach) and disk.exists():
            disk.rename(tmp_path / "unplugged")

    expected = ask(preheat, papers, **approach)
    finish(move_library(Home(), library_of(preheat), disk))
    preheat.on_event = unplug
    answer = ask(preheat, papers, **approach)
    assert answer.reply == expected.reply
    assert "could not be compared with it. The library at" in answer.notices[-1]
