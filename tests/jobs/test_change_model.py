"""A change of model keeps what people have entered, and can be stopped at any point."""

from dataclasses import replace
from pathlib import Path

import pytest

from preheat import Preheat, PreheatError
from preheat.events import Progress, Stage
from preheat.ingest.requests import ForecastRebuild
from tests.cli.test_commands import value
from tests.support.documents import write
from tests.support.driving import ask, library_of, questions_of, stop_after
from tests.support.tables import reviewed_table, shown


@pytest.fixture
def other(models):
    return str(models("gemma3_text"))


@pytest.fixture
def collection(preheat, llama, folder):
    return preheat.collect(folder, model=llama)


def models_of(preheat, target):
    return [cache.model for cache in preheat.find(target).caches]


@pytest.mark.parametrize("is_from_a_release", [False, True])
def test_chats_ticks_and_corrections_stay_and_new_files_get_the_new_model(
    preheat, collection, folder, other, is_from_a_release
):
    library, table = library_of(preheat), reviewed_table(preheat, collection)
    if is_from_a_release:
        rows = {row.id: row for row in library.rows(table)}
        cells = [(cell.row, cell.question) for cell in library.tables.cells_of(table.id)]
        library.tables.change_cells(
            table.id, dict.fromkeys(cells, lambda c: replace(c, settled_text="", settled_on=rows[c.row].editions))
        )
    ask(preheat, collection, "Who?")
    before = shown(preheat)
    preheat.rebuild(collection, model=other)
    after = shown(preheat)
    assert (after[0], after[-1], after[1][0]) == (before[0], ("corrected", "In May"), "out of date") and after[0][
        0
    ] == "checked"
    assert questions_of(preheat, collection)
    preheat.update(collection, add=write(folder, {"new.txt": "New."}) / "new.txt")
    assert models_of(preheat, collection) == [other] * 6
    (folder / "part0.txt").write_text("Another text.")
    preheat.update(collection)
    assert shown(preheat)[0][0] == "out of date"


@pytest.mark.parametrize("again", ["resume", "rebuild"])
@pytest.mark.parametrize("moment", ["Preparing part2", "Reading part2"])
def test_a_stopped_change_goes_on_where_it_was(preheat, collection, llama, other, spy, moment, again):
    preheat.on_event = lambda event: isinstance(event, Stage) and event.label.startswith(moment) and preheat.stop()
    preheat.rebuild(collection, model=other)
    done = models_of(preheat, collection).count(other)
    assert done == (2 if moment.startswith("Reading") else 0) and all(c.state == "complete" for c in preheat.caches())
    spy.reset()
    fresh = Preheat()
    result = fresh.resume(collection) if again == "resume" else fresh.rebuild(collection, model=other)
    assert models_of(fresh, collection) == [other] * 5 and not any(each.update_paused for each in result.documents)
    assert spy.fed == sum(cache.total_tokens for cache in result.caches[done:])


def test_a_discarded_or_refused_change_leaves_the_old_model_for_new_files(
    preheat, collection, llama, other, monkeypatch
):
    stop_after(preheat, 1, Progress)
    preheat.rebuild(collection, model=other)
    (library := library_of(preheat)).discard_updates(library.resolve(collection.id))
    assert preheat.find(collection) == replace(collection, documents=preheat.find(collection).documents)
    monkeypatch.setattr(type(library.paths), "free_bytes", lambda _: 0)
    with pytest.raises(PreheatError, match="disk space"):
        Preheat().rebuild(collection, model=other)
    assert preheat.find(collection).model == str(llama) and not library.resolve(collection.id).is_unfinished


def test_a_selection_has_one_forecast_and_changes_its_precision(preheat, collection, llama, spy):
    cache, library = preheat.create(text="The rent is due on Monday. " * 20, model=llama), library_of(preheat)
    ids = (collection.id, cache.id)
    estimate = preheat._run(ForecastRebuild(ids, str(llama), 8, skips_same=True))
    results = value("rebuild", *ids, "--kv-bits", 8)
    assert [each["id"] for each in results] == list(ids)
    assert {library.record(each).recipe.kv_bits for each in preheat.caches()} == {8}
    assert estimate.bytes == pytest.approx(sum(each.bytes for each in preheat.caches()), rel=0.2)
    assert estimate.total_tokens == pytest.approx(sum(each.offset for each in preheat.caches()), rel=0.05)
    spy.reset()
    preheat.rebuild(list(ids), kv_bits=8)
    assert spy.fed == preheat._run(ForecastRebuild(ids, str(llama), 8, skips_same=True)).total_tokens == 0
    assert library.record(preheat.rebuild(cache, kv_bits=16)).recipe.kv_bits is None


def test_a_change_to_a_relative_path_is_resumed_from_another_folder(preheat, collection, other, monkeypatch):
    monkeypatch.chdir(Path(other).parent)
    preheat.on_event = lambda event: isinstance(event, Stage) and "Preparing part2" in event.label and preheat.stop()
    preheat.rebuild(collection, model=f"./{Path(other).name}")
    monkeypatch.chdir("/")
    assert {cache.model for cache in Preheat().resume(collection).caches} == {other}


def test_a_discarded_precision_does_not_hold_for_new_files(preheat, collection):
    stop_after(preheat, 1, Progress)
    preheat.rebuild(collection, kv_bits=4)
    (library := library_of(preheat)).discard_updates(library.resolve(collection.id))
    assert library.collections.holding(collection.id).recipe.kv_bits is None


def test_the_forecast_leaves_out_a_document_without_text(preheat, collection, llama, other):
    preheat.update(collection, add_caches=[preheat.create(token_ids=range(9, 60), model=llama)])
    assert preheat._run(ForecastRebuild((collection.id,), other, 16, skips_same=True)).caches == 5
