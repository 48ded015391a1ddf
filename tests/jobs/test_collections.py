"""Collections and their parts: making, stopping, updating, asking and deleting them."""

import pytest

from preheat import Collection, Notice, PreheatError, Progress
from preheat.engine import backend
from preheat.events import Stage
from preheat.ingest import split
from preheat.ingest.requests import Collect, Create, SkipReading, Update
from preheat.manage.delete import Delete
from preheat.manage.transfer import MoveLibrary
from preheat.runtime.locks import Resource
from preheat.steps import finish
from preheat.store import staging
from preheat.store.record import Recipe
from tests.support import tiny
from tests.support.documents import read, write
from tests.support.driving import ask, in_new_process, library_of, runtime_of, stop_after
from tests.support.formats import earlier_replies, script_by_document
from tests.support.oracle import check_greedy

LONG = [f"Clause {number}. {tiny.prose(11, number).strip()}." for number in range(24)]


@pytest.fixture
def papers(tmp_path):
    files = {"a.txt": tiny.prose(20, 50), "bad.pdf": "%PDF-1.4 torn", "long.txt": "\n\n".join(LONG), ".hidden": "x"}
    return write(tmp_path / "papers", files)


@pytest.fixture
def collect(preheat, papers, llama):
    return lambda **options: preheat.collect(papers, **{"model": llama, "part_tokens": 200, **options})


def parts(collection):
    return next(document for document in collection.documents if document.name == "long.txt").caches


def tokens_read(collection):
    return sum(cache.offset - cache.reused_tokens for cache in collection.caches if cache.reused_tokens is not None)


def test_each_file_is_a_document_and_a_bad_one_stays_listed(preheat, collect, spy, llama):
    taken = preheat.create(text="Other", model=llama, name="a.txt")
    spy.reset()
    collection = collect()
    assert spy.fed == tokens_read(collection) == sum(cache.total_tokens for cache in collection.caches)
    assert (collection.name, [each.name for each in collection.documents]) == (
        "papers",
        ["a.txt", "long.txt", "bad.pdf"],
    )
    assert "damaged" in preheat.find("papers").documents[2].problem and ".hidden" in preheat.notices("papers")[0]
    assert len(parts(collection)) > 3 and max(cache.total_tokens for cache in collection.caches) <= 200
    assert "".join(map(preheat.text, parts(collection))) == "\n\n".join(LONG)
    assert preheat.find(taken.id).name == "a.txt" and len(preheat.caches()) == len(collection.caches) + 1
    spy.reset()
    spy.check(llama, ask(preheat, parts(collection)[2]))


def test_no_part_takes_its_collections_name_and_a_name_wins_over_the_start_of_an_id(preheat, collect):
    collection = collect(together=True, part_tokens=None, name="All")
    assert len(collection.caches) == 1 and isinstance(preheat.find("All"), Collection)
    assert preheat.find(collection.id[:8]).id == collection.id
    library_of(preheat).collections.rename(collection.id, start := collection.caches[0].id[:4])
    assert preheat.find(start).id == collection.id


def test_what_create_refuses_is_held_in_parts_with_room_for_a_chat(preheat, models, papers):
    model = models(max_position_embeddings=512)
    with pytest.raises(PreheatError, match="in parts with collect"):
        preheat.create(papers / "long.txt", model=model)
    collection = preheat.collect(papers / "long.txt", model=model, part_tokens=9999)
    assert 256 < max(cache.total_tokens for cache in collection.caches) <= 384


def test_parts_are_as_small_as_the_memory_needs(preheat, collect, llama, monkeypatch):
    other = preheat.create(text="Other", model=llama)
    handle = runtime_of(preheat).memory.idle(other.id).handle
    monkeypatch.setattr(
        split, "_SHARE_OF_MEMORY", split._memory_bytes(handle, Recipe(), 300) / backend.capacity_bytes()
    )
    assert 200 < max(cache.total_tokens for cache in collect(part_tokens=None).caches) <= 300


def test_a_stop_keeps_every_part_and_resume_needs_no_file(preheat, collect, papers, spy, model):
    stop_after(preheat, 5)
    stopped = collect(model=model, chunk=40)
    assert {cache.state for cache in stopped.caches} == {"complete", "partial"} and not stopped.caches[-1].offset
    with pytest.raises(PreheatError, match="has not been read yet"):
        ask(preheat, stopped.caches[-1])
    assert f"Not asked (not read to its end yet): {parts(stopped)[0].name}" in ask(preheat, stopped).notices[0]
    papers.rename(papers.with_name("gone"))
    spy.reset()
    resumed = preheat.resume("papers")
    assert spy.fed == tokens_read(resumed) == sum(cache.total_tokens - cache.offset for cache in stopped.caches)
    assert resumed.caches[0].reused_tokens is None and not any(cache.is_unfinished for cache in resumed.caches)
    check_greedy(model, ask(preheat, resumed.caches[-1]))


def test_a_stop_while_it_is_laid_out_forgets_no_document(preheat, collect):
    preheat.on_event = lambda event: getattr(event, "label", "") == "Preparing long.txt" and preheat.stop()
    assert [bool(each.caches) for each in collect().documents] == [True, False, False]
    preheat.on_event = None
    assert "".join(map(preheat.text, parts(preheat.resume("papers")))) == "\n\n".join(LONG)


def test_an_edit_in_the_middle_reads_about_one_part_and_new_files_join(preheat, collect, papers, spy, model):
    before = collect(model=model)
    edited = [*LONG[:11], "Clause 11.\nA new line.\nAnd another.", *LONG[12:]]
    write(papers, {"long.txt": "\n\n".join(edited), "bad.pdf": "%PDF", "new.txt": "New."})
    spy.reset()
    after = preheat.update(before)
    assert [each.name for each in after.documents] == ["a.txt", "long.txt", "bad.pdf", "new.txt"]
    assert spy.fed == tokens_read(after) <= 200 + after.caches[-1].offset
    assert sum(cache.reused_tokens is not None for cache in parts(after)) == 1
    assert [cache.id for cache in parts(after)] == [cache.id for cache in parts(before)]
    assert "".join(map(preheat.text, parts(after))) == "\n\n".join(edited)
    last = library_of(preheat).record(parts(after)[-1]).document
    assert last.place(last.text.index("Clause 23")) == "long.txt line 49"
    check_greedy(model, ask(preheat, parts(after)[-1]))
    spy.reset()
    assert not tokens_read(preheat.update(after)) and not spy.fed


@pytest.mark.parametrize("kept", [LONG[:10], LONG[:8] + LONG[18:], [*LONG[:9], tiny.prose(150, 77), *LONG[9:]]])
def test_parts_come_and_go_with_the_text_even_if_an_update_is_cut_short(preheat, collect, papers, monkeypatch, kept):
    before = collect()
    write(papers, {"long.txt": "\n\n".join(kept)})
    written, write_cache = [], staging.write_unread

    def fail_at_the_second(*given):
        written.append(given)
        if written[1:]:
            raise PreheatError("The power went.")
        return write_cache(*given)

    with monkeypatch.context() as patch, pytest.raises(PreheatError, match="power"):
        patch.setattr(staging, "write_unread", fail_at_the_second)
        preheat.update(parts(before)[0])
    assert preheat.text("long.txt") == "\n\n".join(LONG) and "Not asked (" not in str(ask(preheat, before).notices)
    after = preheat.resume(before)
    assert "".join(map(preheat.text, parts(after))) == "\n\n".join(kept)
    assert [cache.name for cache in parts(after)] == [f"long.txt, part {n + 1}" for n in range(len(parts(after)))]
    assert {cache.id for cache in preheat.caches()} == {cache.id for cache in after.caches}


def test_a_document_whose_file_has_gone_stays(preheat, collect, papers):
    before, notices = collect(), []
    (papers / "a.txt").unlink()
    preheat.on_event = lambda event: isinstance(event, Notice) and notices.append(event.message)
    assert preheat.update(before).caches[0].id == before.caches[0].id and "“a.txt” stays as it was read" in notices[0]
    assert preheat.table(before, ["Who?"], max_tokens=1).cells[0].state != "out of date"


def test_every_part_is_asked_and_a_follow_up_shows_each_only_its_own_replies(preheat, collect, llama, monkeypatch):
    collection = collect()
    prompts = script_by_document(
        monkeypatch, llama, {"Clause 1.": 'It says "Clause 1. " here', "Clause 22.": "Clause 22 has it"}
    )
    answer = ask(preheat, "papers", "Which clause?", max_tokens=40, each=True)
    assert len(prompts) == len(collection.caches)
    first, *_, last = parts(collection)
    assert answer.reply.startswith("**long.txt**\n\nThe parts answer differently.\n\n*line ")
    assert "Clause 22 has it" in answer.reply and answer.reply.endswith("Not stated in a.txt.")
    assert {first.id, last.id} <= {passage.cache for passage in answer.passages}
    assert all(preheat.text(each.cache)[each.start : each.end] == each.text for each in answer.passages)
    assert "bad.pdf: Not asked. It is a damaged PDF" in answer.notices[0]
    ask(preheat, "papers", "And then?", chat=answer.chat, max_tokens=40, each=True)
    assert [earlier_replies(prompt) for prompt in prompts[-2:]] == [["Not stated"], ["Clause 22 has it"]]


def test_a_stopped_question_names_the_parts_that_it_did_not_reach(preheat, collect):
    collection = collect()
    preheat.on_event = lambda event: isinstance(event, Stage) and event.done == 2 and preheat.stop()
    answer = ask(preheat, collection, each=True)
    assert (
        answer.ending == "stopped" and answer.chat and f"was stopped): {parts(collection)[1].name}" in answer.notices[0]
    )


def test_what_is_deleted_comes_back_from_the_trash_and_not_from_an_update(preheat, collect, tmp_path, monkeypatch):
    collection, trash = collect(), write(tmp_path / "trash", {"x": ""})
    monkeypatch.setattr("preheat.store.system_trash.put", lambda path: str(path.rename(trash / path.name)))
    chat = ask(preheat, collection).chat
    preheat.delete("long.txt")
    assert [each.name for each in preheat.update(collection).documents] == ["a.txt", "bad.pdf"]
    assert isinstance(preheat.delete("papers"), Collection) and preheat.collections() == preheat.caches() == []
    for path in trash.glob("*.safetensors"):
        path.rename(library_of(preheat).paths.root / path.name)
    assert [cache.id for cache in preheat.find("papers").caches] == [cache.id for cache in collection.caches]
    assert ask(preheat, collection, chat=chat).chat == chat


def test_erasing_leaves_no_word_of_it(preheat, collect):
    collection = collect()
    ask(preheat, collection, "Is the zebra there?")
    preheat.table(collection, ["Where is the zebra?"], max_tokens=2)
    preheat.delete(collection, erase=True)
    stored = b"".join(path.read_bytes() for path in preheat._store.home.path.rglob("*") if path.is_file())
    assert b"zebra" not in stored and b"long.txt" not in stored and not preheat.collections()


def test_a_missing_part_is_said_and_read_again(preheat, collect):
    collection = collect()
    preheat.delete(parts(collection)[1], erase=True)
    assert "missing from the library" in " ".join(ask(preheat, collection).notices)
    after = preheat.update(collection)
    assert "".join(map(preheat.text, parts(after))) == "\n\n".join(LONG) and tokens_read(after) <= 200


def test_existing_caches_and_pasted_text_join(preheat, collect, llama):
    collection, cache = collect(), preheat.create(text="Other", model=llama, name="Mine")
    assert in_new_process("update", "papers", "--add-cache", "Mine")["documents"][-1]["caches"][0]["id"] == cache.id
    long = preheat.collect(text="\n\n".join(LONG), model=llama, part_tokens=200)
    joined = preheat.update(collection, add_caches=long.caches[:1])
    assert (
        joined.documents[-1].caches == preheat.update(joined).documents[-1].caches and not preheat.find(long).documents
    )
    assert preheat.text(joined.documents[-1].id) == "\n\n".join(LONG)


def test_one_document_is_stopped_or_deleted_while_the_rest_is_read(preheat, papers, llama, shared):
    write(papers, {"z.txt": tiny.prose(60, 8), "zz.txt": tiny.prose(60, 9)})
    job = shared.submit(Collect(read(papers), str(llama), recipe=Recipe(chunk=16), part_tokens=200))
    shared.until_chunk(job, 6)
    _, long, z, *_ = preheat.find("papers").documents
    shared.run(SkipReading(tuple(cache.id for cache in long.caches)))
    shared.run(Delete(z.id))
    collection = shared.finish(job)
    assert [each.name for each in collection.documents] == ["a.txt", "long.txt", "zz.txt", "bad.pdf"]
    assert 0 < parts(collection)[0].offset < 100 and collection.caches[-1].state == "complete"
    offsets = [event.offset for event in job.events if isinstance(event, Progress)]
    assert offsets == sorted(offsets) and offsets[-1] > sum(cache.total_tokens for cache in long.caches)


def test_a_document_that_is_erased_before_it_is_laid_out_leaves_no_cache(preheat, folder, llama, shared):
    job = shared.submit(Collect(read(folder), str(llama)))
    shared.until(lambda: any(getattr(event, "label", "") == "Preparing part0.txt" for event in job.events))
    preheat.delete(preheat.find("papers").documents[3].id, erase=True)
    assert len(shared.finish(job).caches) == len(preheat.caches()) == 4


def test_the_library_moves_once_a_collection_is_read(preheat, folder, llama, shared, tmp_path):
    job = shared.submit(Collect(read(folder), str(llama)))
    shared.until_chunk(job, 1)
    moved = shared.run(MoveLibrary(write(tmp_path / "disk", {"x": ""})))
    assert job.is_finished and all(cache.path.startswith(str(moved)) for cache in preheat.find("papers").caches)


def test_a_part_does_not_take_the_name_of_a_cache_that_is_still_being_read(preheat, papers, llama, shared):
    creating = shared.submit(Create(read(papers / "long.txt"), str(llama), "a.txt"))
    shared.until(lambda: shared.scheduler.runtime.reserved_names)
    with finish(shared.scheduler.runtime.locks.take(Resource.READING)):
        collecting = shared.submit(Collect(read(papers / "a.txt"), str(llama), "Papers"))
        shared.until(lambda: any(getattr(event, "label", "").startswith("Reading") for event in collecting.events))
    assert shared.finish(creating).name != shared.finish(collecting).caches[0].name


def test_an_update_that_waited_for_the_collection_follows_its_new_instructions(preheat, collect, papers, shared):
    collection, locks = collect(), shared.scheduler.runtime.locks
    with finish(locks.take(Resource.COLLECTION, collection.id)):
        job = shared.submit(Update(collection.id))
        shared.until(lambda: locks.is_wanted(Resource.COLLECTION, collection.id))
        preheat.update(collection, instructions="Be brief.")
        write(papers, {"new.txt": tiny.prose(20, 51)})
    new = shared.finish(job).documents[-1]
    assert (new.name, library_of(preheat).record(new.caches[0]).recipe.instructions) == ("new.txt", "Be brief.")
