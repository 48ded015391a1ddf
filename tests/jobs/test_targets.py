"""Verify, rebuild, export, free and delete take a cache, a document or a collection."""

import pytest

from preheat import Collection, Notice
from preheat.errors import DamagedError, NotFoundError, WrongModelError
from tests.support import tiny
from tests.support.documents import write
from tests.support.driving import ask, flip_byte, in_new_process, runtime_of, stop_after
from tests.support.oracle import check_greedy

LONG = "\n\n".join(f"Clause {number}. {tiny.prose(11, number).strip()}." for number in range(16))


@pytest.fixture
def files(tmp_path):
    return write(tmp_path / "papers", {"a.txt": tiny.prose(20, 50), "bad.pdf": "%PDF-1.4 torn", "long.txt": LONG})


@pytest.fixture
def papers(preheat, llama, files):
    return preheat.collect(files, model=llama, part_tokens=200, chunk=64)


def notices_of(preheat):
    preheat.on_event = lambda event: isinstance(event, Notice) and said.append(event.message)
    return (said := [])


def test_verify_names_every_damaged_part_and_rebuild_mends_them(preheat, papers):
    said = notices_of(preheat)
    assert isinstance(preheat.verify(papers), Collection) and "“bad.pdf” could not be checked" in said[0]
    for cache in papers.caches[1:3]:
        flip_byte(cache.path)
    assert preheat.verify(papers.documents[0].id).id == papers.documents[0].id
    with pytest.raises(DamagedError, match=r"part 1” and “long\.txt, part 2” are damaged"):
        preheat.verify(papers)
    assert [cache.state for cache in preheat.find(papers).caches[:3]] == ["complete", "damaged", "damaged"]
    assert in_new_process("rebuild", "long.txt")["id"] == papers.documents[1].id
    assert in_new_process("verify", papers.id)["id"] == papers.id


def test_verify_checks_a_collections_model(preheat, models, files, tmp_path):
    model = tiny.copy_model(models(), tmp_path / "model")
    papers = preheat.collect(files / "a.txt", model=model)
    flip_byte(model / "model.safetensors")
    with pytest.raises(WrongModelError):
        preheat.verify(papers)


def test_a_rebuild_reads_everything_again_without_the_files_and_can_be_asked_meanwhile(preheat, papers, files, spy):
    files.rename(files.with_name("gone"))
    spy.reset()
    stop_after(preheat, 4)
    assert preheat.rebuild(papers).documents[1].update_paused
    fed, total = spy.fed, sum(cache.total_tokens for cache in papers.caches)
    assert ask(preheat, papers, each=True).reused_tokens == total
    spy.reset()
    rebuilt = preheat.resume(papers)
    assert fed + spy.fed == total
    assert [(each.id, each.name) for each in rebuilt.caches] == [(each.id, each.name) for each in papers.caches]


def test_a_rebuild_cuts_parts_for_another_model_which_then_reads_new_files(preheat, models, files):
    papers, smaller = preheat.collect(files, model=models()), models(max_position_embeddings=512)
    rebuilt = preheat.rebuild(papers, model=smaller)
    assert len(rebuilt.caches) > len(papers.caches) == 2 and preheat.text("long.txt") == LONG
    write(files, {"new.txt": "New."})
    assert {cache.model for cache in preheat.update(papers).caches} == {str(smaller)}
    check_greedy(smaller, ask(preheat, rebuilt.caches[-1]))
    assert len(preheat.rebuild(papers, model=models()).caches) == 3


def test_a_document_with_a_missing_part_is_named_and_the_others_are_rebuilt(preheat, papers):
    preheat.delete(papers.caches[2], erase=True)
    said = notices_of(preheat)
    assert [cache.reused_tokens for cache in preheat.rebuild(papers).caches[:2]] == [0, None]
    assert "“long.txt” was not rebuilt" in said[0]


def test_a_document_of_one_part_is_exported_by_its_id(preheat, papers, tmp_path):
    assert preheat.export(papers.documents[0].id, tmp_path / "copy").id == papers.caches[0].id
    with pytest.raises(NotFoundError, match="holds only one cache"):
        preheat.export(papers.documents[1].id, tmp_path / "copy")


@pytest.mark.parametrize("how", ["free", "delete", "erase"])
def test_the_state_leaves_the_memory_with_its_file(preheat, papers, how):
    ask(preheat, cache := papers.caches[0])
    assert runtime_of(preheat).memory.idle(cache.id)
    preheat.stop()
    result = preheat.free(papers) if how == "free" else preheat.delete(papers, erase=how == "erase")
    assert result.id == papers.id and runtime_of(preheat).memory.idle(cache.id) is None
