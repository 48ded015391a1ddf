import time

from preheat import Notice, Preheat
from preheat.ingest.space import KeepWithinLimit
from preheat.store.settings import Home
from tests.support import tiny
from tests.support.driving import ask, library_of


def unread(preheat):
    return sorted(cache.name for cache in preheat.caches() if not cache.offset)


def test_the_least_recently_used_are_freed_and_named(preheat, llama, monkeypatch):
    caches = [preheat.create(text=tiny.prose(200, seed), model=llama, name=name) for seed, name in enumerate("ABC")]
    assert not unread(preheat)
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 3600)
    ask(preheat, caches[0], save=False)
    Home().change(space_limit_bytes=int(3.5 * caches[0].bytes))
    preheat.on_event = (events := []).append
    preheat.create(text=tiny.prose(200, 7), model=llama, name="D")
    assert unread(preheat) == ["B"] and preheat.text(caches[1]) == tiny.prose(200, 1)
    assert [
        event for event in events if isinstance(event, Notice) and "freed" in event.message and "“B”" in event.message
    ]


def test_what_is_kept_current_in_use_or_without_its_text_is_never_freed(preheat, llama, folder):
    preheat.keep_current(preheat.create(folder, model=llama, name="Kept"))
    preheat.create(token_ids=range(9, 99), model=llama, name="Bare")
    busy, _, _ = (preheat.create(text=f"About {name}.", model=llama, name=name) for name in ("Busy", "Old", "Last"))
    Home().change(space_limit_bytes=1)
    preheat.on_event = (events := []).append
    with library_of(preheat).locks.cache(busy.id, busy.name):
        preheat._run(KeepWithinLimit())
    assert unread(preheat) == ["Old"] and "over the limit" in events[-1].message


def test_what_was_just_imported_is_not_freed_for_its_old_dates(preheat, llama, tmp_path):
    sent = [preheat.create(text=f"About {name}.", model=llama, name=name) for name in ("Sent", "Also sent")]
    preheat.export(sent, path := tmp_path / "a.preheat")
    (receiver := Preheat(tmp_path / "receiver")).create(text="Its own.", model=llama, name="Own")
    Home(tmp_path / "receiver").change(space_limit_bytes=1)
    receiver.import_file(path)
    assert unread(receiver) == ["Own"]
