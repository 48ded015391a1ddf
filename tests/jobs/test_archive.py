"""An archive carries a collection to another library, whole or not at all, and grants nothing."""

import json
import shutil
import zipfile

import pytest

from preheat import Preheat, PreheatError
from preheat.events import Stage
from preheat.manage.import_archive import ImportArchive
from preheat.sources.changes import Changes
from preheat.store.archive import file
from preheat.store.cachefile import write_unread
from preheat.store.chats import Turn
from tests.cli.test_commands import value
from tests.support.driving import ask, flip_byte, library_of, questions_of, save_chat
from tests.support.tables import reviewed_table, shown


@pytest.fixture
def collection(preheat, llama, folder):
    return preheat.collect(folder, model=llama, name="Papers")


@pytest.fixture
def archive(preheat, collection, tmp_path):
    reviewed_table(preheat, collection)
    preheat.export(collection, path := tmp_path / "a.preheat")
    return path


@pytest.fixture
def receiver(tmp_path):
    return Preheat(tmp_path / "receiver")


def entries(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def repack(path, contents):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in contents.items():
            archive.writestr(name, data)


def flipped(data, at=-1000):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def changes_of(preheat, target):
    return library_of(preheat).changes(library_of(preheat).resolve(target.id), preheat._store.home.ocr_cache)


def is_empty(preheat):
    library = library_of(preheat)
    return not (
        preheat.collections() or library.tables.all() or list(library.paths.folder.iterdir()) or library.arrivals.all()
    )


def test_the_receiver_has_the_table_and_reads_nothing_again(
    preheat, collection, archive, receiver, folder, spy, tmp_path
):
    assert str(tmp_path).encode() not in b"".join(entries(archive).values())
    own = shutil.move(folder, tmp_path / "mine")
    received = receiver.import_file(archive)
    assert (
        received.name == "Papers"
        and receiver.text(received) == preheat.text(collection)
        and shown(receiver) == shown(preheat)
    )
    answer = ask(receiver, received.caches[0])
    assert answer.reused_tokens == received.caches[0].offset and not answer.notices
    assert changes_of(receiver, received) == Changes(received=("/Exported/papers",))
    spy.reset()
    receiver.update(received)
    receiver.update(received, relink=("/Exported/papers", own))
    assert spy.fed == 0 and changes_of(receiver, received) == Changes() and shown(receiver) == shown(preheat)
    (own / "part1.txt").write_text("Changed.")
    assert changes_of(receiver, received).changed == ("part1.txt",)


@pytest.mark.parametrize("has_other_model", [False, True])
def test_text_only_is_small_and_is_read_by_resume(
    preheat, collection, archive, receiver, models, tmp_path, has_other_model
):
    small = value("export", collection.id, tmp_path / "b.preheat", "--text-only")
    assert small["bytes"] < archive.stat().st_size / 10 and (small["documents"], small["tables"]) == (5, 1)
    model = str(models("gemma3_text")) if has_other_model else None
    received = receiver.import_file(small["path"], model=model)
    assert not any(cache.offset for cache in received.caches)
    read = receiver.resume(received)
    assert {(cache.state, cache.model) for cache in read.caches} == {("complete", model or collection.model)}
    assert [shown(receiver)[at] for at in (0, -1)] == [shown(preheat)[at] for at in (0, -1)] and read.model == (
        model or collection.model
    )


@pytest.mark.parametrize("with_chats", [False, True])
def test_chats_go_only_if_asked_for_and_never_with_other_documents_text(
    preheat, collection, llama, receiver, tmp_path, with_chats
):
    outside, sent = preheat.create(text="The secret.", model=llama), collection.caches[0]
    turns = [
        Turn("Own?", "Yes.", sources=(sent.id,)),
        Turn("Both?", "The secret.", sources=(outside.id,), together=(outside.id,)),
    ]
    save_chat(preheat, collection, "c", turns)
    library_of(preheat).collections.set_note(collection.id, "The secret note.")
    preheat.export(collection, path := tmp_path / "a.preheat", with_chats=with_chats)
    received = receiver.import_file(path)
    assert b"secret" not in b"".join(entries(path).values())
    assert bool(questions_of(receiver, received)) == with_chats
    for chat in library_of(receiver).chats.of(received.id):
        first, second = library_of(receiver).chats.turns(chat.id)
        assert (first.reply, first.sources, second.together) == ("Yes.", (received.caches[0].id,), ())


def test_a_selection_keeps_its_rows_and_its_privacy_beside_the_originals(preheat, collection, archive, llama, tmp_path):
    lone, before = preheat.set_private(preheat.create(text="Alone.", model=llama, name="Lone")), shown(preheat)
    preheat.export([collection.caches[0], lone], path := tmp_path / "b.preheat")
    request = ImportArchive(path)
    received, again = preheat._run(request), preheat._run(request)
    assert received.id == again.id and (received.name, len(received.documents)) == ("Papers (2)", 1)
    (table,) = (each for each in library_of(preheat).tables.all() if each.targets == (received.id,))
    assert shown(preheat, table) == before[:2] and len(preheat.caches()) == 8
    assert preheat.find("Lone (2)").id in library_of(preheat).privacy.hidden()


def with_contents(change):
    def spoil(path):
        own = entries(path)
        change(contents := json.loads(own["contents.json"]))
        repack(path, own | {"contents.json": json.dumps(contents)})

    return spoil


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-500]), "cut short"),
        (lambda path: flip_byte(path, -3000), "damaged"),
        (lambda path: repack(path, dict(list(entries(path).items())[:-1])), "damaged"),
        (
            lambda path: repack(
                path, entries(path) | {"caches/4.safetensors": flipped(entries(path)["caches/4.safetensors"])}
            ),
            "checksum",
        ),
        (lambda path: repack(path, entries(path) | {"more": bytes(250_000_000)}), "100 times its size"),
        (with_contents(lambda own: own.update(more=[{}] * 2_000_000)), "2,000,000 records"),
        (with_contents(lambda own: own.update(format=2)), "newer"),
        (with_contents(lambda own: own["cells"][0].update(table="another")), "does not fit together"),
        (
            with_contents(lambda own: own["collections"][0]["selection"].update(roots=["/etc"])),
            "files of this computer",
        ),
        (
            with_contents(lambda own: own["members"][0]["selection"].update(roots=["/Exported/../etc"])),
            "files of this computer",
        ),
    ],
)
def test_a_bad_archive_is_refused_and_leaves_nothing(archive, receiver, spoil, cause):
    spoil(archive)
    with pytest.raises(PreheatError, match=cause):
        receiver.import_file(archive)
    assert is_empty(receiver)


def test_a_cache_in_it_cannot_name_a_file_here_and_no_name_becomes_a_path(
    preheat, collection, archive, receiver, tmp_path
):
    own = entries(archive)
    named = own["contents.json"].replace(collection.caches[0].id.encode(), b"../../escaped")
    repack(archive, own | {"contents.json": named, "../escaped": b"x"})
    assert len(receiver.import_file(archive).caches) == 5 and not list(tmp_path.rglob("*escaped*"))
    write_unread(unsent := tmp_path / "b.safetensors", library_of(preheat).record(collection.caches[0]))
    repack(archive, own | {"caches/0.safetensors": unsent.read_bytes()})
    with pytest.raises(PreheatError, match="files of this computer"):
        receiver.import_file(archive)


def test_a_stopped_import_or_export_leaves_nothing(preheat, collection, archive, receiver, tmp_path):
    for each in (receiver, preheat):
        each.on_event = lambda event, each=each: isinstance(event, Stage) and event.done == 3 and each.stop()
    assert receiver.import_file(archive) is None and is_empty(receiver)
    before = archive.read_bytes()
    assert preheat.export(collection, archive, text_only=True) is None and archive.read_bytes() == before
    assert not list(tmp_path.glob("*.tmp.*"))


def test_an_export_replaces_no_other_file_and_keeps_to_the_limits(preheat, collection, tmp_path, monkeypatch):
    (path := tmp_path / "a.preheat").write_text("Mine.")
    with pytest.raises(PreheatError, match="not an archive"):
        preheat.export(collection, path)
    with pytest.raises(PreheatError, match=r"ends in \.preheat"):
        preheat.export(collection, tmp_path / "a.safetensors")
    monkeypatch.setattr(file, "MAX_CACHES", 4)
    with pytest.raises(PreheatError, match="at most 4 caches"):
        preheat.export(collection, tmp_path / "b.preheat")


def test_a_reply_for_each_document_names_none_that_is_not_sent(preheat, collection, tmp_path):
    ask(preheat, collection, each=True)
    preheat.export(collection.caches[0], path := tmp_path / "a.preheat", with_chats=True, text_only=True)
    assert b"When is the rent due?" in (sent := b"".join(entries(path).values())) and b"part1" not in sent


def test_the_sender_is_told_of_private_text_and_the_receiver_of_gaps(preheat, llama, folder, receiver, tmp_path):
    (folder / "unread.pdf").write_bytes(b"%PDF-1.7 cut short")
    reviewed_table(preheat, collection := preheat.collect(folder, model=llama))
    preheat.set_private(collection.documents[1].id)
    preheat.on_event = (events := []).append
    preheat.export(collection, path := tmp_path / "a.preheat")
    assert "“part1.txt”, which you marked as private" in events[-1].message
    received = receiver.update(receiver.import_file(path))
    assert "not read" in received.documents[-1].problem and shown(receiver)[-1] == ("corrected", "In May")
