"""A process is killed at random steps of its file work. Nothing is lost, and the work can be finished."""

import random

import pytest

from preheat import Preheat
from preheat.manage.upkeep import Follow
from tests.support.driving import library_of
from tests.support.killed import is_killed
from tests.support.tables import reviewed_table, shown


@pytest.fixture
def collection(preheat, llama, folder):
    reviewed_table(preheat, made := preheat.collect(folder, model=llama))
    return made


def kills(statement, most_steps, times=3):
    """Each kill comes in another stretch of the work. It yields the library as a new process finds it."""
    chance, size = random.Random(26), most_steps // times
    for number in range(times):
        assert is_killed(statement, chance.randint(1, size) + number * size) or number
        fresh = Preheat()
        for cache in fresh.caches():
            fresh.verify(cache)
        yield fresh


def entered(preheat):
    return shown(preheat)[0], shown(preheat)[-1]


def test_a_reading(preheat, llama, folder, collection):
    preheat.free(collection)
    for fresh in kills(f"preheat.resume({collection.id!r})", 30):
        assert fresh.text(collection) == preheat.text(collection) and entered(fresh)[1] == ("corrected", "In May")
    assert [cache.offset for cache in fresh.resume(collection).caches] == [cache.offset for cache in collection.caches]


def test_an_automatic_update(preheat, collection, folder):
    before, texts = entered(preheat), [preheat.text(cache) for cache in collection.caches]
    preheat.keep_current(collection)
    for number in (1, 2, 3):
        (folder / f"part{number}.txt").write_text(f"New text {number}.")
    for fresh in kills(f"preheat._run(Follow({collection.id!r}))", 36):
        assert all(fresh.text(cache) in (texts[at], f"New text {at}.") for at, cache in enumerate(collection.caches))
        assert entered(fresh) == before
    fresh._run(Follow(collection.id))
    assert fresh.text(collection).count("New text") == 3 and not library_of(fresh).resolve(collection.id).is_unfinished


def test_a_change_of_model(preheat, collection, models):
    before, other = entered(preheat), str(models("gemma3_text"))
    for fresh in kills(f"preheat.rebuild({collection.id!r}, model={other!r})", 75):
        assert [cache.state for cache in fresh.find(collection).caches] == ["complete"] * 5 and entered(fresh) == before
    assert {cache.model for cache in fresh.resume(collection).caches} == {other} and entered(fresh) == before


def test_an_export_and_an_import(preheat, collection, tmp_path):
    path = str(tmp_path / "a.preheat")
    preheat.export(collection, path, text_only=True)
    for _ in kills(f"preheat.export({collection.id!r}, {path!r})", 21):
        assert len(Preheat(tmp_path / "other").import_file(path).caches) == 5
    for fresh in kills(f"preheat.import_file({path!r})", 44, times=4):
        copies, library = len(fresh.collections()), library_of(fresh)
        assert len(fresh.caches()) == len(list(library.paths.folder.iterdir())) == 5 * copies
        assert [shown(fresh, table) for table in library.tables.all()] == [shown(preheat)] * copies
