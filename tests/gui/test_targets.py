"""The commands that work the same on a cache, a document in parts and a collection."""

import pytest
from PySide6.QtCore import QDateTime, QLocale, QTime

from preheat_gui.new_cache.model_picker import ModelPicker
from preheat_gui.widgets.dates import day, format_time
from tests.support import tiny
from tests.support.documents import write
from tests.support.driving import flip_byte, stop_after


@pytest.fixture
def collection(preheat, llama, tmp_path):
    folder = write(tmp_path / "papers", {"long.txt": tiny.prose(400, 1), "short.txt": tiny.prose(48, 2)})
    found = preheat.collect(folder, model=llama, part_tokens=300)
    assert len(found.documents[0].caches) > 1
    return found


def chosen(user):
    return user.workspace.browser.chosen()


@pytest.mark.parametrize("kind", ["collection", "document"])
def test_verify_finds_a_damaged_part_and_its_banner_rebuilds_it(start, collection, kind):
    flip_byte(collection.caches[1].path)
    user = start()
    user.expects_failures()
    user.workspace.browser.sidebar.choose(collection.id if kind == "collection" else collection.documents[0].id)
    assert chosen(user).kind == kind
    user.choose_menu("Verify")
    user.click("Rebuild…", user.label_with("is damaged, so questions skip it").parent())
    user.click("Rebuild")
    user.until("the rebuild", lambda: all(cache.state == "complete" for cache in chosen(user).caches))
    user.choose_menu("Verify")
    user.sees(f"“{chosen(user).name}” is undamaged, and its model has not changed.")


def test_a_collection_is_rebuilt_with_another_model(start, collection, models):
    user, other = start(), str(models("mamba"))
    user.choose_menu("Rebuild…")
    user.showing(ModelPicker).choose(other)
    user.click("Rebuild")
    user.until("the new model", lambda: {cache.model for cache in chosen(user).caches} == {other})
    user.waits_for_jobs()
    assert chosen(user).id == collection.id


def test_the_stopped_rebuild_of_a_collection_is_discarded(start, preheat, collection):
    stop_after(preheat, 1)
    preheat.rebuild(collection)
    user = start()
    user.click("Discard…", user.label_with("An update or rebuild is unfinished").parent())
    user.click("Discard")
    user.until("the discard", lambda: not chosen(user).is_unfinished)
    assert [cache.updated for cache in chosen(user).caches] == [cache.updated for cache in collection.caches]


def test_a_question_to_a_freed_collection_waits_until_it_has_been_read(start, preheat, collection, llama):
    preheat.free(collection)
    user = start()
    user.wants_short_replies(llama)
    user.page.show_tab("Chat")
    user.ask("Why?")
    assert user.chat.turns[0].consulted.asked == len(collection.documents)


@pytest.mark.parametrize(("locale", "expected"), [("en_US", "3:05 PM"), ("en_GB", "15:05")])
def test_times_follow_the_locale_and_yesterday_is_named(locale, expected):
    before, moment = QLocale(), QDateTime.currentDateTime()
    moment.setTime(QTime(15, 5))
    QLocale.setDefault(QLocale(locale))
    try:
        assert format_time(moment.toSecsSinceEpoch(), "{time}").split() == expected.split()
    finally:
        QLocale.setDefault(before)
    assert [day(moment.addDays(days).toSecsSinceEpoch()) for days in (0, -1)] == ["Today", "Yesterday"]
