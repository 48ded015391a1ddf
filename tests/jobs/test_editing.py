"""Removing a source, following one that has moved, and changing the instructions."""

import re
import shutil
import time
from dataclasses import replace

import pytest

from preheat import Notice
from preheat.answers.chat import Ask
from preheat.errors import BadInputError, NotFoundError
from preheat.ingest.requests import PreviewUpdate, Update
from preheat.sources.gather import pasted
from preheat.sources.recognitions import Recognition, Recognitions
from tests.support import tiny
from tests.support.documents import write
from tests.support.driving import ask, greedy, in_new_process, library_of, questions_of, stop_after
from tests.support.oracle import check_greedy


def changes(preheat, target):
    library = library_of(preheat)
    return library.changes(library.resolve(preheat.find(target).id), preheat._store.home.ocr_cache)


def notices_of(preheat):
    preheat.on_event = lambda event: isinstance(event, Notice) and said.append(event.message)
    return (said := [])


@pytest.mark.parametrize("family", ["llama", "mamba"])
def test_a_removed_file_stays_out_and_only_what_followed_it_is_read(preheat, models, folder, spy, family):
    cache = preheat.create(folder, model=models(family))
    ask(preheat, cache)
    said = notices_of(preheat)
    spy.reset()
    smaller = preheat.update(cache, remove="part4.txt")
    assert spy.fed == smaller.offset - smaller.reused_tokens < cache.offset / 4
    assert said[0] in (f"The model has to read {spy.fed} of {smaller.offset} tokens.", "Nothing has to be read again.")
    assert tiny.prose(48, 4) not in preheat.text(cache) and tiny.prose(48, 3) in preheat.text(cache)
    assert not changes(preheat, cache) and preheat.update(cache).updated == smaller.updated
    assert len(questions_of(preheat, cache)) == 1
    spy.reset()
    spy.check(models(family), ask(preheat, cache))


def test_what_cannot_be_removed_is_refused(preheat, llama, folder):
    cache = preheat.create([folder, pasted("One."), pasted("Two.")], model=llama)
    for given, kind, words in (
        ("nothing.txt", NotFoundError, "They are papers/part0.txt"),
        ("", NotFoundError, "not one of the sources"),
        ("Pasted text", BadInputError, "fits pasted:"),
    ):
        with pytest.raises(kind, match=words):
            preheat.update(cache, remove=given)
    assert "part0" not in preheat.text(preheat.update(cache, remove=folder)) and not changes(preheat, cache)
    with pytest.raises(BadInputError, match="no text"):
        preheat.update(preheat.create(folder, model=llama), remove=folder)


@pytest.mark.parametrize(
    ("family", "how"), [("mamba", "renamed"), ("gemma3_text", "copied"), ("llama", "parent"), ("llama", "added")]
)
def test_a_moved_folder_is_followed_with_nothing_read_again(preheat, models, folder, tmp_path, spy, family, how):
    (old := tmp_path / "old").mkdir()
    folder = folder.rename(old / "papers")
    cache, new = preheat.create(folder, model=models(family)), tmp_path / "new"
    moved = old if how == "parent" else folder
    if how == "copied":
        shutil.copytree(folder, new, copy_function=shutil.copy)
        shutil.rmtree(folder)
    else:
        moved.rename(new)
    assert changes(preheat, cache).missing == (str(moved),)
    spy.reset()
    linked = preheat.update(cache, add=new) if how == "added" else preheat.update(cache, relink=(moved, new))
    assert (spy.fed, linked.offset, linked.reused_tokens) == (0, cache.offset, cache.offset)
    assert not changes(preheat, cache) and not changes(preheat, cache).missing
    next(new.rglob("part4.txt")).write_text("Changed.")
    assert changes(preheat, cache).changed == ("papers/part4.txt",)
    assert preheat.update(cache).reused_tokens > cache.offset / 2


def test_a_wrong_place_is_refused_and_two_moves_are_mended_one_by_one(preheat, llama, folder, tmp_path):
    (notes := tmp_path / "notes").mkdir()
    (notes / "note.txt").write_text("A note.")
    cache = preheat.create([folder, notes], model=llama)
    new, new_notes = folder.rename(tmp_path / "new"), notes.rename(tmp_path / "new notes")
    for move, words in (((folder, new_notes), "has none of the files"), ((tmp_path / "other", new), "was chosen")):
        with pytest.raises(NotFoundError, match=words):
            preheat.update(cache, relink=move)
    assert in_new_process("update", cache.id, "--relink", folder, new)["reused_tokens"] == cache.offset
    assert preheat.update(cache, relink=(notes, new_notes)).reused_tokens == cache.offset and not changes(
        preheat, cache
    )


def test_new_instructions_are_read_outlast_a_stop_and_outdate_the_cells(preheat, llama, folder):
    cache = preheat.create(folder, model=llama, instructions="Say 1.", chunk=32)
    table, library = preheat.table(cache, ["Rent?"], max_tokens=2), library_of(preheat)
    stop_after(preheat, 2)
    assert preheat.update(cache, instructions="Say 2.").update_paused and library.index.instructions() == ["Say 1."]
    assert preheat.resume(cache).offset == cache.offset and library.index.instructions() == ["Say 2."]
    fresh = preheat.create(folder, model=llama, instructions="Say 2.")
    assert ask(preheat, cache).token_ids == ask(preheat, fresh).token_ids
    (row,), ((cell,), _) = library.rows(library.tables.get(table.id)), library.tables.changed_cells(table.id, 0)
    assert cell.is_due(row)
    assert preheat.update(cache, instructions="").offset < cache.offset


def test_a_rebuild_keeps_the_instructions_of_a_stopped_update(preheat, llama, folder):
    cache = preheat.create(folder, model=llama, instructions="Say 1.", chunk=32)
    stop_after(preheat, 2)
    assert preheat.update(cache, instructions="Say 2.").update_paused
    preheat.rebuild(cache)
    assert library_of(preheat).index.instructions() == ["Say 2."]


@pytest.mark.parametrize("options", [{}, {"together": True, "part_tokens": 200}], ids=["each", "together"])
def test_a_collection_is_relinked_reduced_and_instructed(preheat, llama, folder, tmp_path, spy, options):
    papers = preheat.collect(folder, model=llama, **options)
    new = folder.rename(tmp_path / "new")
    assert changes(preheat, papers).missing == (str(folder),)
    said = notices_of(preheat)
    spy.reset()
    linked = preheat.update(papers, relink=(folder, new))
    assert (spy.fed, said, len(linked.caches)) == (0, ["Nothing has to be read again."], len(papers.caches))
    assert not changes(preheat, papers).missing and not changes(preheat, papers)
    preheat.update(papers, remove=new / "part1.txt")
    assert tiny.prose(48, 1) not in preheat.text(preheat.update(papers)) and tiny.prose(48, 2) in preheat.text(papers)
    preview = preheat._run(PreviewUpdate(Update(papers.id, instructions="Be brief.")))
    spy.reset()
    preheat.update(papers, instructions="Be brief.")
    assert preview.total_tokens - preview.reused_tokens == spy.fed > 0.9 * preview.total_tokens
    (new / "part9.txt").write_text("A newcomer.")
    caches, index = preheat.update(papers).caches, library_of(preheat).index
    assert {(index.instructions_of(cache.id), cache.is_unfinished) for cache in caches} == {("Be brief.", False)}
    assert "A newcomer." in preheat.text(papers)


@pytest.mark.parametrize("template", ["plain", "thinking"])
def test_a_reply_that_was_cut_goes_on_in_its_own_turn(preheat, models, template):
    model = models(template=template) if template == "thinking" else models()
    cache = preheat.create(text=tiny.prose(40), model=model)
    first = preheat._run(Ask(cache.id, "Rent?", reply_options=greedy(4)))
    longer = preheat._run(Ask(cache.id, "Rent?", first.chat.id, 0, greedy(5), goes_on=True))
    (turn,), begun = longer.turns, first.answer.reasoning + first.answer.reply
    assert (turn.reasoning + turn.reply).startswith(begun) and len(turn.reasoning + turn.reply) > len(begun)
    assert longer.answer.reply_tokens > 5, "a new reply would have no more"
    assert bool(turn.reply) == bool(first.answer.reply) and turn.was_cut_short
    check_greedy(model, replace(longer.answer, reply_tokens=5))


def test_another_file_of_a_missing_ones_size_is_only_added(preheat, llama, tmp_path):
    write(tmp_path, {"jan.txt": "Total: 1200", "feb.txt": "Total: 9900", "mar.txt": "Total: 5500"})
    cache = preheat.create(tmp_path / "jan.txt", model=llama)
    (tmp_path / "jan.txt").unlink()
    preheat.update(cache, add=[tmp_path / "feb.txt", tmp_path / "mar.txt"])
    assert re.findall(r"\d{4}", preheat.text(cache)) == ["1200", "9900", "5500"]


def test_a_folder_that_lacks_files_is_refused_or_names_them(preheat, llama, folder, tmp_path):
    cache, new = preheat.create(folder, model=llama), folder.rename(tmp_path / "new")
    (new / "part4.txt").unlink()
    preview = preheat._run(PreviewUpdate(Update(cache.id, relink=((str(folder), str(new)),))))
    assert preview.describe().endswith("left out: papers/part4.txt.")
    with pytest.raises(NotFoundError, match="has only 1 of the 5 files"):
        preheat.update(cache, relink=(folder, write(tmp_path / "other", {"part0.txt": "Another project."})))


@pytest.mark.parametrize("make", ["create", "collect"])
def test_what_was_freed_stays_so_and_its_recognised_pages_follow(preheat, llama, folder, tmp_path, spy, make):
    target, ocr_cache = getattr(preheat, make)(folder, model=llama), preheat._store.home.ocr_cache
    preheat.free(target)
    Recognitions(ocr_cache, str(folder / "part0.txt")).keep("page", Recognition(turns=1))
    said, new = notices_of(preheat), folder.rename(tmp_path / "new")
    spy.reset()
    preheat.update(target, relink=(folder, new))
    preheat.update(target, remove=new / "part1.txt")
    assert (spy.fed, said[0]) == (0, "Nothing has to be read again.") and tiny.prose(48, 1) not in preheat.text(target)
    assert (
        Recognitions(ocr_cache, str(new / "part0.txt")).get("page", Recognition) and len(list(ocr_cache.iterdir())) == 1
    )
    preheat.resume(target)
    check_greedy(llama, ask(preheat, preheat.caches()[0]))


@pytest.mark.parametrize("removed", ["chosen", "inner"])
def test_a_folder_that_was_removed_from_a_collection_is_no_longer_followed(preheat, llama, tmp_path, removed):
    kept = write(tmp_path / "kept", {"a.txt": "One.", "inner/b.txt": "Two."})
    chosen = write(tmp_path / "chosen", {"c.txt": "Three."})
    gone = chosen if removed == "chosen" else kept / "inner"
    papers = preheat.update(preheat.collect([kept, chosen], model=llama), remove=gone)
    write(gone, {"later.txt": "A walrus."})
    write(kept, {"wanted.txt": "An okapi."})
    text = preheat.text(preheat.update(papers))
    assert "okapi" in text and "walrus" not in text


@pytest.mark.parametrize("make", ["create", "collect"])
@pytest.mark.parametrize("has_hashes", [True, False])
def test_a_replaced_file_of_the_same_size_and_date_is_read_again(
    preheat, llama, tmp_path, make, has_hashes, monkeypatch
):
    folder = write(tmp_path / "rents", {"a.txt": "The rent is 900.", "b.txt": "No pets."})
    with monkeypatch.context() as patch:
        if not has_hashes:  # As earlier releases stored their sources.
            patch.setattr("preheat.sources.opening.file_hash", lambda *_: "")
        target = getattr(preheat, make)(folder, model=llama)
    time.sleep(0.02)  # A file's times move in steps of up to 10 ms.
    (folder / "b.txt").chmod(0o600)
    assert not changes(preheat, target)
    other = write(tmp_path / "other", {"a.txt": "The rent is 950."}) / "a.txt"
    shutil.copystat(folder / "a.txt", other)
    other.replace(folder / "a.txt")
    assert bool(changes(preheat, target).changed) == has_hashes
    assert "950" in preheat.text(preheat.update(target))
