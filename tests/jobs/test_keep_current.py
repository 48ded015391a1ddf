"""What is kept up to date follows its files by itself, and never drops a source or holds up other work."""

import os
import shutil
import time
from contextlib import closing
from types import SimpleNamespace

import psutil
import pytest

from preheat import Preheat, PreheatError
from preheat.answers.ask_public import AskPublic
from preheat.conversation import Message, Role, Sampling
from preheat.events import Notice
from preheat.ingest import follow
from preheat.ingest.requests import Create, Update
from preheat.jobs.request import Cancelled
from preheat.manage import keeper
from preheat.manage.upkeep import BUSY_SECONDS, POWER_SECONDS, Follow
from preheat.sources.document import Selection, assemble
from preheat.sources.versions import out_of_reach
from preheat.store import upkeep
from tests.cli.test_commands import value
from tests.support import tiny
from tests.support.documents import read, write
from tests.support.driving import ask, library_of, stop_after
from tests.support.tables import reviewed_table, shown


@pytest.fixture(params=["create", "collect"])
def kept(request, preheat, llama, folder):
    return preheat.keep_current(getattr(preheat, request.param)(folder, model=llama))


@pytest.fixture
def cache(preheat, llama, folder):
    return preheat.keep_current(preheat.create(folder, model=llama, chunk=16))


def edit(folder, name="part4.txt", words="Keys cost 25."):
    with (folder / name).open("a") as file:
        file.write(f" {words}")


def state_of(preheat, target):
    return library_of(preheat).upkeep.for_target(target.id)


def until(shared, condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        shared.scheduler.runtime.wake()
        shared.until(iter([False, False, True]).__next__ if shared.scheduler._tasks else lambda: True)
        time.sleep(0.01)


def test_file_events_bring_edits_new_files_and_what_changed_meanwhile(preheat, kept, folder, shared, monkeypatch):
    monkeypatch.setattr(keeper, "SETTLING_SECONDS", 0.05)
    edit(folder, words="While it was closed.")
    with closing(keeper.Keeper(shared.scheduler)):
        until(shared, lambda: "While it was closed." in preheat.text(kept))
        write(folder, {".saving": "Saved as editors save."})
        (folder / ".saving").replace(folder / "part1.txt")
        write(folder, {"more/new.txt": "A new file."})
        until(shared, lambda: all(words in preheat.text(kept) for words in ("as editors save", "A new file.")))
        folder.rename(away := folder.with_name("away"))
        until(shared, lambda: state_of(preheat, kept).pause)
        edit(away, words="While it was away.")
        away.rename(folder)
        until(shared, lambda: "While it was away." in preheat.text(kept) and not state_of(preheat, kept).is_updating)
    until(shared, lambda: not shared.scheduler._tasks)
    assert not state_of(preheat, kept).pause


def test_a_running_keeper_sees_the_switch_of_another_process_and_a_linked_file(
    preheat, llama, folder, shared, tmp_path, monkeypatch
):
    monkeypatch.setattr(keeper, "SETTLING_SECONDS", 0.05)
    (folder / "link.txt").symlink_to(write(tmp_path / "elsewhere", {"real.txt": "Old."}) / "real.txt")
    cache, checks = preheat.create(folder, model=llama), []
    with closing(keeper.Keeper(shared.scheduler, lambda: checks.append(1))):
        assert value("keep-current", cache.id)["kept_current"]
        until(shared, lambda: checks and not shared.scheduler._tasks)
        edit(tmp_path / "elsewhere", "real.txt")
        until(shared, lambda: "Keys cost 25." in preheat.text(cache))
    until(shared, lambda: not shared.scheduler._tasks)
    assert not value("keep-current", cache.id, "--off")["kept_current"]


def test_it_reads_from_the_first_change_and_only_once(preheat, cache, folder, spy):
    edit(folder)
    spy.reset()
    assert preheat._run(Follow(cache.id)) is None and 0 < spy.fed < 30
    spy.reset()
    assert Preheat()._run(Follow(cache.id)) is None and spy.fed == 0


def test_another_process_that_is_updating_it_is_left_to_do_so(preheat, kept, folder, spy):
    edit(folder)
    spy.reset()
    with library_of(preheat).locks.cache(kept.id, "it"):
        assert preheat._run(Follow(kept.id)) == BUSY_SECONDS and spy.fed == 0


@pytest.mark.parametrize("is_ordered", [False, True])
def test_a_file_that_changes_often_moves_to_the_end_unless_the_user_set_the_order(
    preheat, llama, folder, spy, is_ordered
):
    document = assemble(read(folder).sources(), Selection((str(folder),), is_ordered=is_ordered))
    cache = preheat._run(Create(document, str(llama), keeps_current=True))
    for _ in range(3):
        edit(folder, "part1.txt")
        spy.reset()
        preheat._run(Follow(cache.id))
    last = library_of(preheat).index.manifest(cache.id).spans[-1].name
    assert (last, spy.fed < 30) == (("papers/part4.txt", False) if is_ordered else ("papers/part1.txt", True))


@pytest.mark.parametrize(
    ("gone", "why"),
    [(["part0.txt", "part1.txt", "part2.txt", "part3.txt"], "4 of its 6 files"), (["sub"], "sub” is missing")],
)
def test_it_pauses_where_it_would_drop_much(preheat, llama, folder, gone, why):
    cache = preheat.keep_current(preheat.create(write(folder, {"sub/a.txt": "Below."}), model=llama))
    text = preheat.text(cache)
    for name in gone:
        shutil.move(folder / name, folder.parent)
    preheat._run(Follow(cache.id))
    assert preheat.text(cache) == text and why in value("show", cache.id)["not_updated_because"]
    preheat.update(cache)
    (folder / "part4.txt").rename(folder / "renamed.txt") if gone == ["sub"] else edit(folder)
    preheat._run(Follow(cache.id))
    assert not state_of(preheat, cache).pause and preheat.text(cache) != text and not ask(preheat, cache).notices


def names_in(preheat, collection):
    return {document.name for document in preheat.find(collection).documents}


def change_branch(folder):
    """Returns where three of its five files now are."""
    (away := folder.with_name("away")).mkdir()
    for number in range(3):
        shutil.move(folder / f"part{number}.txt", away)
    write(folder, {"branch.txt": "Only on this branch."})
    return away


def pause_after_following(preheat, target):
    preheat._run(Follow(target.id))
    return value("show", target.id)["not_updated_because"]


@pytest.fixture
def collection(preheat, llama, folder):
    return preheat.keep_current(preheat.collect(folder, model=llama))


@pytest.mark.parametrize("is_intended", [False, True])
def test_a_collection_takes_no_files_from_another_branch_until_the_user_updates_it(
    preheat, collection, folder, is_intended
):
    before, away = names_in(preheat, collection), change_branch(folder)
    assert "3 of the 5 files" in pause_after_following(preheat, collection) and names_in(preheat, collection) == before
    if is_intended:
        preheat.update(collection)
        assert not state_of(preheat, collection).pause
    else:
        (folder / "branch.txt").unlink()
        shutil.copytree(away, folder, dirs_exist_ok=True)
    write(folder, {"later.txt": "Added later."})
    assert not pause_after_following(preheat, collection)
    assert names_in(preheat, collection) - before == ({"branch.txt", "later.txt"} if is_intended else {"later.txt"})


def test_a_branch_that_changes_after_the_files_were_compared_is_not_read(preheat, collection, folder, monkeypatch):
    before = names_in(preheat, collection)
    edit(folder)
    update = follow.Follower.update
    monkeypatch.setattr(follow.Follower, "update", lambda follower: change_branch(folder) and update(follower))
    assert "3 of the 5 files" in pause_after_following(preheat, collection) and names_in(preheat, collection) == before


def test_files_that_went_one_by_one_count_again_only_if_they_come_back(preheat, collection, folder):
    names = [f"part{number}.txt" for number in range(5)]

    def pause_after_moving(names, source, destination):
        for name in names:
            shutil.move(source / name, destination)
        return pause_after_following(preheat, collection)

    assert not any(pause_after_moving([name], folder, folder.parent) for name in names)
    assert not pause_after_moving(names, folder.parent, folder)
    assert "3 of the 5 files" in pause_after_moving(names[:3], folder, folder.parent)
    preheat.update(collection)
    for name in names[3:]:
        (folder / name).unlink()
    assert not pause_after_moving(names[:3], folder.parent, folder)


def test_files_that_had_gone_before_it_was_turned_on_do_not_pause_it(preheat, llama, folder):
    collection = preheat.collect(folder, model=llama)
    change_branch(folder)
    assert not pause_after_following(preheat, preheat.keep_current(collection))


def test_a_collection_whose_files_all_move_to_a_subfolder_keeps_its_documents(preheat, collection, folder):
    (folder / "signed").mkdir()
    for file in list(folder.glob("*.txt")):
        shutil.move(file, folder / "signed")
    assert not pause_after_following(preheat, collection)
    assert [each.id for each in preheat.find(collection).documents] == [each.id for each in collection.documents]
    assert not value("show", collection.id)["changes"]["appeared"]


@pytest.mark.parametrize("together", [False, True])
def test_an_update_ends_the_pause_for_a_missing_folder_only_if_the_documents_are_separate(
    preheat, llama, folder, together
):
    collection = preheat.keep_current(preheat.collect(folder, model=llama, together=together))
    folder.rename(folder.with_name("away"))
    assert "papers” is missing" in pause_after_following(preheat, collection)
    preheat.update(collection)
    assert bool(state_of(preheat, collection).pause) == bool(pause_after_following(preheat, collection)) == together


def test_a_collection_that_is_read_together_pauses_for_a_subfolder(preheat, llama, folder):
    collection = preheat.keep_current(preheat.collect(write(folder, {"sub/a.txt": "Low."}), model=llama, together=True))
    shutil.rmtree(folder / "sub")
    assert "sub” is missing or empty. If that is intended, update it yourself. Otherwise" in pause_after_following(
        preheat, collection
    )


def test_a_folder_is_listed_once_however_many_of_its_files_were_chosen(folder, monkeypatch):
    document, listed = read(*sorted(folder.iterdir())), []
    monkeypatch.setattr(os, "listdir", lambda path: listed.append(path) or ["part0.txt"])
    assert not out_of_reach(document) and listed == [folder]


def test_what_the_user_freed_is_not_read_again(preheat, kept, folder):
    preheat.free(kept)
    edit(folder)
    preheat._run(Follow(kept.id))
    assert "Resume it" in state_of(preheat, kept).pause and not any(cache.offset for cache in preheat.caches())


def test_an_update_that_was_cut_short_is_continued(preheat, cache, folder):
    edit(folder, "part0.txt")
    stop_after(preheat, 3)
    preheat._run(Follow(cache.id))
    assert preheat.find(cache).update_paused and "Keys cost" not in preheat.text(cache)
    Preheat()._run(Follow(cache.id))
    assert not preheat.find(cache).update_paused and "Keys cost" in preheat.text(cache)


@pytest.mark.parametrize(
    ("is_low_power", "percent", "is_plugged", "reason"),
    [(True, 90, True, "Low Power Mode"), (False, 20, False, "battery"), (False, 20, True, ""), (False, 30, False, "")],
)
def test_it_waits_while_power_is_to_be_saved(
    preheat, cache, folder, mac, monkeypatch, is_low_power, percent, is_plugged, reason
):
    mac.is_low_power = is_low_power
    monkeypatch.setattr(psutil, "sensors_battery", lambda: SimpleNamespace(percent=percent, power_plugged=is_plugged))
    edit(folder)
    assert (preheat._run(Follow(cache.id)) == POWER_SECONDS) == bool(reason)
    assert reason in state_of(preheat, cache).wait and ("Keys cost" in preheat.text(cache)) != bool(reason)


def test_the_writing_is_bounded(preheat, cache, folder, monkeypatch):
    monkeypatch.setattr(upkeep, "BYTES_PER_HOUR", 1.5 * cache.bytes)
    waits = []
    for number in range(4):
        edit(folder, words=f"Edit {number}.")
        waits.append(preheat._run(Follow(cache.id)))
    assert waits[0] is None and waits[-1] > 60 and "Edit 3." not in preheat.text(cache)
    assert "old text" in ask(preheat, cache).notices[0]


@pytest.mark.parametrize("other", ["create", "update"])
def test_it_gives_way_to_the_users_work(preheat, cache, folder, shared, llama, other):
    edit(folder, "part0.txt")
    shared.until_chunk(background := shared.submit(Follow(cache.id)), 1)
    job = shared.submit(Create(tuple(range(9, 40)), str(llama)) if other == "create" else Update(cache.id))
    shared.without_the_model_until(lambda: background.is_cancelled)
    assert shared.finish(job).state == "complete" and isinstance(background.outcome, Cancelled)
    shared.run(Follow(cache.id))
    assert "Keys cost" in preheat.text(cache)


@pytest.mark.parametrize("is_short", [True, False])
def test_a_question_gets_the_new_text_if_that_takes_only_seconds(preheat, kept, folder, monkeypatch, is_short):
    monkeypatch.setattr(follow, "MOST_SECONDS_FOR_A_QUESTION", 1000 * is_short)
    edit(folder)
    write(folder, {"new.txt": "A new file."})
    said = " ".join(ask(preheat, kept).notices)
    assert (
        ("Keys cost" in preheat.text(kept))
        == ("A new file." in preheat.text(kept))
        == is_short
        == ("old text" not in said)
    )


def test_a_client_learns_nothing_of_the_private_files_that_its_question_updates(preheat, llama, folder, shared):
    collection = preheat.keep_current(preheat.collect(folder, model=llama))
    preheat.set_private(collection.documents[4].id)
    (folder / "part4.txt").write_bytes("Café, saved in another encoding.".encode("cp1252"))
    shared.finish(job := shared.submit(AskPublic(collection.id, (Message(Role.USER, "Who?"),), Sampling(max_tokens=2))))
    assert "Café" in preheat.text(collection)
    assert not [event for event in job.events if "part4" in str(event) and isinstance(event, Notice)]


@pytest.mark.parametrize("tables", [False, True])
def test_outdated_cells_follow_if_that_is_asked_for(preheat, llama, folder, tables):
    collection = preheat.keep_current(preheat.collect(folder, model=llama), tables=tables)
    reviewed_table(preheat, collection)
    edit(folder, "part2.txt", tiny.prose(5, 9))
    Preheat()._run(Follow(collection.id))
    states = [state for state, _ in shown(preheat)]
    assert (states[0], states[-1], states.count("out of date")) == ("checked", "corrected", 0 if tables else 2)


def test_only_what_has_files_of_its_own_can_be_kept_and_an_erasure_ends_it(preheat, llama, folder):
    collection = preheat.keep_current(preheat.collect(folder, model=llama))
    for target, cause in (
        (collection.caches[0], "is in the collection"),
        (preheat.create(text="Hi", model=llama), "nothing to follow"),
    ):
        with pytest.raises(PreheatError, match=cause):
            preheat.keep_current(target)
    preheat.delete(collection, erase=True)
    assert not library_of(preheat).upkeep.all()


@pytest.mark.parametrize(
    "files", [{".gitignore": "part*"}, {f"part{number}.txt": "" for number in range(4)}, {}], ids=str
)
def test_it_pauses_when_files_are_ignored_or_emptied_or_a_folder_is_left_empty(preheat, llama, folder, files):
    cache = preheat.keep_current(preheat.create(write(folder, {"disk/a.txt": "Below."}), model=llama))
    text = preheat.text(cache)
    write(folder, files) if files else (folder / "disk" / "a.txt").unlink()
    preheat._run(Follow(cache.id))
    assert preheat.text(cache) == text and state_of(preheat, cache).pause


def test_a_document_that_cannot_be_read_is_named(preheat, llama, folder):
    collection = preheat.keep_current(preheat.collect(folder, model=llama))
    (folder / "part1.txt").write_bytes(b"%PDF-1.7 cut short")
    preheat._run(Follow(collection.id))
    assert "“part1.txt” stays as it was read" in value("show", collection.id)["not_updated_because"]


@pytest.mark.parametrize("then", ["free", "rebuild"])
def test_what_the_user_stops_after_an_interrupted_update_is_not_resumed(preheat, cache, folder, spy, then):
    edit(folder, "part0.txt")
    stop_after(preheat, 2)
    preheat._run(Follow(cache.id))
    stop_after(preheat, 1)
    getattr(preheat, then)(cache)
    spy.reset()
    Preheat()._run(Follow(cache.id))
    assert spy.fed == 0 and "Resume it" in state_of(preheat, cache).pause
