"""Freeing space, and bringing back what was deleted."""

import shutil
from pathlib import Path

import pytest

from preheat import Preheat
from preheat.errors import BadInputError, DiskError, Fix, NotFoundError, UnsupportedError
from preheat.manage.models import RemoveModel
from preheat.manage.search import Search
from preheat.models.folder import repository_folder
from preheat.sources.gather import pasted
from preheat.sources.passages.quotes import Quote
from preheat.store import erasing, trash
from preheat.store.chats import Chat, Revision, Turn
from preheat.store.library import Library
from preheat.store.usage import usage
from tests.support import tiny
from tests.support.documents import write
from tests.support.driving import ask, in_new_process, library_of, questions_of, save_chat, stop_after, stored_files

SECRET = "xylophone"


@pytest.fixture
def cache(preheat, llama):
    cache = preheat.create(text=f"The {SECRET} is loud. {tiny.prose(60)}", model=llama, name="Lease")
    save_chat(preheat, cache, "talk", [Turn(f"Whose {SECRET}?", "Ann's.")])
    return cache


def trashed_file(preheat, cache):
    return Path(library_of(preheat).deletions.about(cache.id).path)


def files_with_the_secret(home):
    return [path.name for path in home.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


def test_a_freed_cache_keeps_all_but_its_reading_and_resumes_exactly(preheat, model, spy):
    cache = preheat.create(text=tiny.prose(80), model=model)
    before, table = ask(preheat, cache), preheat.table(cache, ["Rent? [yes/no]"])
    freed = preheat.free(cache)
    assert (freed.state, freed.offset, freed.total_tokens) == ("partial", 0, cache.total_tokens)
    assert freed.bytes < cache.bytes / 3 and stored_files(preheat) == [Path(cache.path).name]
    assert preheat.text(cache) == tiny.prose(80) and questions_of(preheat, cache) == [["When is the rent due?"]]
    with pytest.raises(UnsupportedError) as refusal:
        ask(preheat, cache)
    assert refusal.value.fixes == (Fix.RESUME,)
    assert preheat.resume(cache).offset == cache.offset
    spy.reset()
    spy.check(model, answer := ask(preheat, cache))
    assert answer.token_ids == before.token_ids
    library = library_of(preheat)
    (row,), ((cell,), _) = library.rows(library.tables.get(table.id)), library.tables.changed_cells(table.id, 0)
    assert not cell.is_due(row)


def test_freeing_keeps_the_text_of_a_stopped_update_and_refuses_what_has_none(preheat, cache, llama):
    stop_after(preheat, 1)
    assert preheat.update(cache, add=[pasted("Only here. " + tiny.prose(300, 2))]).update_paused
    assert "Only here." in preheat.text(preheat.free(cache)) and preheat.resume(cache).state == "complete"
    foreign = preheat.import_file(next(Path(__file__).parents[1].glob("data/0.31.3/llama*")), model=llama)
    with pytest.raises(UnsupportedError, match="could not be read again"):
        preheat.free(foreign)
    assert preheat.find(foreign) == foreign


def test_a_collection_is_freed_deleted_and_restored_as_one(preheat, llama, folder, spy):
    papers = preheat.collect(folder, model=llama)
    table = preheat.table(papers, ["Rent?"], max_tokens=2)
    preheat.delete(papers.caches[0])
    preheat.delete(papers)
    assert [(each.kind, each.name) for each in preheat.deleted()] == [("collection", "papers"), ("cache", "part0.txt")]
    spy.reset()
    assert [cache.state for cache in preheat.restore("papers").caches] == ["complete"] * 4 and not spy.fed
    assert preheat.restore("part0.txt").offset and preheat.deleted() == []
    assert len(library_of(preheat).tables.changed_cells(table.id, 0)[0]) == 5
    assert [each["caches"][0]["offset"] for each in in_new_process("free", "papers")["documents"]] == [0] * 5
    assert [cache.offset for cache in preheat.resume(papers).caches] == [cache.offset for cache in papers.caches]


def test_a_document_in_parts_is_one_deleted_item(preheat, llama, folder):
    document = preheat.collect(folder, model=llama, together=True, part_tokens=200).documents[0]
    preheat.delete(document.id)
    assert [(each.kind, each.id) for each in preheat.deleted()] == [("document", document.id)]
    assert len(preheat.restore(document.id).caches) == len(document.caches) > 1


def test_undoing_a_delete_reads_nothing_and_can_be_repeated(preheat, cache, spy):
    spy.reset()
    for _ in range(2):
        preheat.delete(cache)
        in_trash = trashed_file(preheat, cache)
        assert preheat.restore("Lease").offset == cache.offset and not in_trash.exists()
    assert not spy.fed and stored_files(preheat) == [Path(cache.path).name]
    assert questions_of(preheat, cache) == [[f"Whose {SECRET}?"]] and preheat.verify(cache)


def test_after_the_trash_was_emptied_it_comes_back_freed_with_its_stopped_update(preheat, cache):
    stop_after(preheat, 1)
    preheat.update(cache, add=[pasted("Only here. " + tiny.prose(300, 2))])
    preheat.delete(cache)
    trashed_file(preheat, cache).unlink()
    back = in_new_process("restore", cache.id[:6])
    assert (back["id"], back["offset"], back["update_paused"]) == (cache.id, 0, True) and questions_of(preheat, cache)
    assert "Only here." in preheat.text(preheat.resume(cache)) and ask(preheat, cache).reply_tokens


def test_opening_the_trashed_file_restores_it_and_an_older_export_does_not(preheat, cache, tmp_path):
    older = preheat.export(cache, tmp_path / "older").path
    cache = preheat.update(cache, add=[pasted("More.")])
    preheat.delete(cache)
    assert preheat.import_file(older).id != cache.id
    back = preheat.import_file(shutil.move(trashed_file(preheat, cache), tmp_path))
    assert (back.id, back.offset, preheat.deleted()) == (cache.id, cache.offset, []) and questions_of(preheat, cache)


def test_a_deleted_chat_brings_its_deleted_cache_back_with_it(preheat, cache):
    preheat._store.delete_chat(library_of(preheat).chats.get("talk"))
    with pytest.raises(NotFoundError):
        ask(preheat, cache, chat="talk")
    preheat.delete(cache)
    assert preheat.restore("talk").id == cache.id and ask(preheat, cache, chat="talk").chat == "talk"


@pytest.mark.parametrize("how", ["erased", "expired"])
def test_in_the_end_nothing_of_it_is_left(preheat, cache, home, monkeypatch, how):
    table = preheat.table(cache, [f"Which {SECRET}?"], max_tokens=2)
    assert len(preheat.search(SECRET)) == 3
    library = library_of(preheat)
    library.tables.delete(library.tables.get(table.id))
    preheat.delete(cache)
    in_trash = trashed_file(preheat, cache)
    assert len(files_with_the_secret(home)) == 4
    if how == "erased":
        preheat.delete(cache.id, erase=True)
    else:
        monkeypatch.setattr(erasing, "KEEP_DELETED_SECONDS", -1)
        Preheat().caches()
    assert files_with_the_secret(home) == [] and preheat.deleted() == [] and in_trash.exists() == (how == "expired")
    with pytest.raises(NotFoundError, match="last 30 days"):
        preheat.restore(cache)


def test_a_name_never_erases_what_was_deleted_and_may_be_ambiguous(preheat, cache, llama):
    preheat.delete(cache)
    preheat.delete(preheat.create(text="Other.", model=llama, name="Lease"))
    with pytest.raises(NotFoundError, match=cache.id):
        preheat.delete("Lease", erase=True)
    with pytest.raises(BadInputError, match=cache.id):
        preheat.restore("Lease")


def test_a_downloaded_model_is_listed_with_who_needs_it_and_removed(preheat, models, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    for name in ("acme/one", "acme/two"):
        shutil.copytree(models("mamba"), repository_folder(name) / "snapshots" / ("a" * 40))
        write(repository_folder(name), {"refs/main": "a" * 40})
    cache = preheat.create(text=tiny.prose(80), model="acme/one", name="Lease")
    used = usage(library_of(preheat))
    assert {use.model: use.needed_by for use in used.models} == {"acme/one": ("Lease",), "acme/two": ()}
    assert used.caches[0].bytes == cache.bytes and used.caches[0].rewind_bytes > 0
    preheat._run(RemoveModel("acme/one"))
    assert [use.model for use in usage(library_of(preheat)).models] == ["acme/two"]
    with pytest.raises(NotFoundError) as refusal:
        ask(preheat, cache)
    assert Fix.DOWNLOAD_MODEL in refusal.value.fixes


@pytest.fixture
def papers(preheat, llama, tmp_path):
    files = {"open.txt": "The rent is due.", "secret.txt": f"The {SECRET} salary is ninety pounds."}
    return preheat.collect(write(tmp_path / "two", files), model=llama)


def shown_to_programs(preheat, words):
    return preheat._run(Search(words, False)).hits


def test_an_erased_document_leaves_its_collections_chats_which_stay_private(preheat, papers, home):
    preheat.set_private("secret.txt")
    save_chat(preheat, papers, "interrupted", [Turn("Zebra?", "Half a")])
    assert not shown_to_programs(preheat, "zebra") and preheat.search("zebra")
    assert SECRET in ask(preheat, papers, "What is the salary in pounds, yak?").passages[0].text
    preheat.delete("secret.txt", erase=True)
    assert files_with_the_secret(home) == [] and not shown_to_programs(preheat, "yak") and preheat.search("yak")


@pytest.mark.parametrize("private", ["secret.txt", "two"])
def test_a_chat_that_asks_something_private_too_is_private(preheat, papers, llama, private):
    memo = preheat.create(text="The walrus is loud.", model=llama)
    ask(preheat, memo, "Is the walrus a yak?", together_with=papers)
    assert shown_to_programs(preheat, "yak")
    preheat.set_private(private)
    assert not shown_to_programs(preheat, "yak") and preheat.search("yak")


@pytest.mark.parametrize("each", [False, True])
def test_a_chat_goes_on_after_one_of_its_documents_was_erased(preheat, papers, llama, each):
    memo = preheat.create(text="The walrus is loud.", model=llama)
    chat = ask(preheat, memo, "What is the salary in pounds?", together_with=papers, each=each).chat
    preheat.delete("secret.txt", erase=True)
    answer = ask(preheat, memo, "Is the walrus loud?", chat=chat)
    assert library_of(preheat).chats.turns(chat)[1].reply == answer.reply


@pytest.mark.parametrize("leaves_by", ["taking out", "moving"])
def test_an_erased_document_leaves_the_chats_of_a_collection_that_it_was_in(preheat, papers, llama, home, leaves_by):
    assert SECRET in ask(preheat, papers, "What is the salary in pounds?").passages[0].text
    secret = preheat.find("secret.txt")
    if leaves_by == "moving":
        preheat.update(preheat.collect(text="Other.", model=llama), add_caches=[secret])
    else:
        preheat._store.take_out_of_collection(secret)
    preheat.delete(secret, erase=True)
    assert files_with_the_secret(home) == [] and questions_of(preheat, papers) == [["What is the salary in pounds?"]]


def test_what_a_quotation_left_out_is_erased_with_its_document(preheat, papers, home):
    quote = Quote("The … salary", 12, True, shortened=True, omitted=SECRET, cache=preheat.find("secret.txt").id)
    save_chat(preheat, papers, "talk", [Turn("Pay?", "The … salary", quotes=(quote,))])
    preheat.delete("secret.txt", erase=True)
    assert files_with_the_secret(home) == []


@pytest.fixture
def in_parts(preheat, llama, folder):
    (folder / "part4.txt").write_text(f"The {SECRET} salary is ninety pounds. {tiny.prose(48, 4)}")
    return preheat.collect(folder, model=llama, together=True, part_tokens=200)


@pytest.mark.parametrize("is_dropped_first", [False, True])
def test_an_erased_part_leaves_the_cells_of_its_document(preheat, in_parts, home, is_dropped_first):
    table = preheat.table(in_parts, ["What is the salary in pounds?"], max_tokens=2)
    assert SECRET in table.cells[0].passages[0].text
    (part,) = (cache for cache in in_parts.caches if SECRET in preheat.text(cache))
    if is_dropped_first:
        preheat.update(in_parts, remove="part4.txt")
    preheat.delete(part.id, erase=True)
    assert files_with_the_secret(home) == []


def test_a_source_that_is_removed_from_a_collection_leaves_the_search_index(preheat, in_parts, home):
    assert preheat.search(SECRET) and "search.sqlite3" in files_with_the_secret(home)
    preheat.update(in_parts, remove="part4.txt")
    assert "search.sqlite3" not in files_with_the_secret(home)


@pytest.mark.parametrize("ends_by", ["resume", "update", "rebuild"])
def test_a_source_leaves_the_search_index_when_its_stopped_removal_ends(preheat, llama, folder, home, ends_by):
    (folder / "part0.txt").write_text(f"The {SECRET} is loud.")
    cache = preheat.create(folder, model=llama, chunk=32)
    stop_after(preheat, 2)
    assert preheat.update(cache, remove="part0.txt").update_paused and preheat.search(SECRET)
    getattr(preheat, ends_by)(cache)
    assert files_with_the_secret(home) == []


def test_a_turn_that_another_process_left_behind_is_erased_too(preheat, cache, home):
    outbox = Preheat()._store.outbox
    with outbox.writing("left"):
        outbox.hold(Revision(Chat("left", cache.id, "Title", 1), 0, (Turn(f"Which {SECRET}?"),)))
    assert not outbox.would_be_lost
    preheat.delete(cache, erase=True)
    assert files_with_the_secret(home) == []


def test_a_cache_whose_text_could_not_be_kept_does_not_count_as_deleted(preheat, cache, monkeypatch):
    def refuse(*_):
        raise DiskError("The disk is full.")

    monkeypatch.setattr(trash, "write_unread", refuse)
    with pytest.raises(DiskError, match="could not be moved"):
        preheat.delete(cache)
    assert preheat.caches()[0].id == cache.id and preheat.deleted() == []


def test_an_erased_collection_takes_along_what_was_deleted_from_it(preheat, papers, home):
    preheat.delete("secret.txt")
    preheat.delete(papers)
    preheat.delete(papers.id, erase=True)
    assert preheat.deleted() == [] == files_with_the_secret(home)


def test_a_dropped_part_of_a_private_document_comes_back_private(preheat, llama, folder):
    (folder / "part4.txt").write_text(f"{SECRET}. {tiny.prose(48, 4)}")
    whole = preheat.collect(folder, model=llama, together=True, part_tokens=200)
    preheat.set_private(whole)
    preheat.update(whole, remove="part4.txt")
    preheat.restore(preheat.deleted()[0])
    assert preheat.search(SECRET) and not shown_to_programs(preheat, SECRET)


def test_an_import_leaves_no_copy_in_the_trash_and_an_old_one_replaces_nothing(preheat, cache, tmp_path):
    preheat.delete(cache)
    old = shutil.copy(in_trash := trashed_file(preheat, cache), tmp_path)
    assert preheat.import_file(in_trash).id == cache.id and not in_trash.exists()
    preheat.update(cache, add=[pasted("Newer.")])
    preheat.delete(cache)
    shutil.move(old, library_of(preheat).paths.root)
    assert library_of(preheat).caches() == [] and "Newer." in preheat.text(preheat.restore(cache.id))


def test_one_unreadable_file_does_not_stop_the_search(preheat, cache, llama, monkeypatch):
    other, record = preheat.create(text="A walrus.", model=llama, name="Other"), Library.record

    def refusing(library, wanted):
        if wanted.id == cache.id:
            raise DiskError("Permission denied.")
        return record(library, wanted)

    monkeypatch.setattr(Library, "record", refusing)
    assert {hit.cache for hit in preheat.search("walrus")} == {other.id}
