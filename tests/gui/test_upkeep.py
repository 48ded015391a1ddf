"""The window shows reading as it happens, and looks after the library."""

import zipfile

import pytest
from PySide6.QtWidgets import QMessageBox

from preheat import Preheat
from preheat.runtime import checkpoint
from preheat.store.settings import Home
from preheat_gui.chat.starred_sheet import StarredSheet
from preheat_gui.editing.rebuild_sheet import RebuildSheet
from preheat_gui.source.citation import Citation
from preheat_gui.storage.export_sheet import ExportSheet
from preheat_gui.storage.limit_sheet import LimitSheet
from tests.support import tiny
from tests.support.documents import write
from tests.support.driving import library_of
from tests.support.tables import reviewed_table, shown


@pytest.mark.parametrize("mode", [0, 1], ids=["a collection", "a cache"])
def test_a_page_shows_the_reading_and_where_it_stopped(start, llama, tmp_path, mode):
    root = write(tmp_path / "papers", {f"{name}.txt": tiny.prose(300, seed) for seed, name in enumerate("abc")})
    user = start()
    sheet = user.open_sheet([str(root)], str(llama))
    user.until("the forecast", lambda: sheet.estimate)
    sheet.grouping.modes.choose(mode)
    sheet.advanced.chunk.setValue(2)
    user.click("Read", sheet)
    (job,) = user.until("the job", user.state.jobs.builds)
    user.until("some chunks", lambda: len(job.chunk_ends) > 40 and not job.stage)
    view = user.showing(type(user.page.reading))
    assert [name[-5:] for name, _ in view.strip.progress.position.sources] == ["a.txt", "b.txt", "c.txt"]
    assert view.excerpt.text[2:20] in " ".join(" ".join(path.read_text() for path in root.iterdir()).split())
    assert "tokens a second" in view.figures.text() and ".txt line" in view.place.text()
    user.click("Stop and Keep")
    user.sees("Stopped at")
    saved = user.workspace.browser.chosen().offset
    assert f"Saved up to {saved:,} ·" in user.page.reading.saved.text()
    user.click("Resume")
    user.until("the end", lambda: not user.state.jobs.builds() and not user.page.reading.isVisible())


def test_the_saved_offset_follows_the_checkpoints(preheat, llama, folder, monkeypatch):
    preheat.on_event = (events := []).append
    monkeypatch.setattr(checkpoint.Saver, "is_due", lambda *_: len([e for e in events if getattr(e, "chunk", 0)]) == 2)
    cache = preheat.create(folder, model=llama, chunk=32)
    positions = [(event.offset, event.position) for event in events if getattr(event, "chunk", 0)]
    assert [position.saved_offset for _, position in positions[:4]] == [0, 0, 64, 64]
    assert positions[-1][1].bytes == positions[-1][1].total_bytes == pytest.approx(cache.bytes, rel=0.2)


def test_keep_up_to_date_is_offered_beside_a_change_and_then_needs_no_click(start, preheat, llama, folder):
    cache = preheat.create(folder, model=llama)
    (folder / "part4.txt").write_text("First edit.")
    user = start()
    user.click("Keep Up to Date")
    user.until("the update", lambda: "First edit." in preheat.text(cache))
    (folder / "part4.txt").write_text("Second edit.")
    user.until("the next update", lambda: "Second edit." in preheat.text(cache))
    folder.rename(folder.with_name("away"))
    assert "is missing" in user.sees("Keep Up to Date is paused")
    user.choose_menu("Keep Up to Date")
    user.until("the switch", lambda: not preheat.find(cache).kept_current)


def test_a_change_of_branch_is_accepted_and_the_old_documents_are_deleted(start, preheat, llama, folder):
    collection = preheat.keep_current(preheat.collect(folder, model=llama))
    for number in range(4):
        (folder / f"part{number}.txt").unlink()
    write(folder, {"branch.txt": "Only on this branch."})
    user = start()
    assert "4 of the 5 files" in user.sees("Keep Up to Date is paused")
    assert "Kept up to date" not in user.page.subtitle.text()
    sidebar = user.workspace.browser.sidebar
    sidebar.choose(collection.caches[0].id)
    user.click("Update")
    user.sees("“part0.txt”, “part1.txt” and 2 more stay as they were read")
    user.sees("“part0.txt” is no longer where it was")
    assert sidebar.model.badge(user.workspace.browser.chosen())[0] == "File gone"
    sidebar.choose(collection.id)
    user.sees("The files of “part0.txt”, “part1.txt” and 2 more have gone")
    user.click("Move to Trash…")
    user.click("Move to Trash", user.showing(QMessageBox))
    user.until("the deletion", lambda: len(preheat.caches()) == 2)
    assert [each.name for each in preheat.find(collection).documents] == ["part4.txt", "branch.txt"]


def test_new_cache_offers_it_for_a_folder(start, llama, folder, preheat):
    user = start()
    sheet = user.open_sheet([str(folder / "part0.txt")], str(llama))
    user.until("the forecast", lambda: sheet.estimate)
    assert not sheet.keep_current.isVisible()
    sheet.add([str(folder)])
    user.click("Keep up to date as the files change")
    user.click("Read", sheet)
    assert user.until("the cache", preheat.caches)[0].kept_current


def test_change_model_then_export_and_open(start, preheat, llama, models, folder, tmp_path):
    reviewed_table(preheat, collection := preheat.collect(folder, model=llama))
    user, other = start(), str(models("gemma3_text"))
    user.choose_menu("Change Model…")
    user.sees("That is the model and the precision in use")
    user.showing(RebuildSheet).picker.choose(other)
    user.sees("on disk")
    user.click("Change")
    user.until("the change", lambda: {cache.model for cache in preheat.caches()} == {other})
    user.waits_for_jobs()
    user.choose_menu("Export…")
    user.click("Text only")
    user.click("Export…", user.showing(ExportSheet))
    user.answer_file_dialog(path := tmp_path / "sent.preheat")
    user.sees("Exported “sent.preheat”")
    assert zipfile.is_zipfile(path) and path.stat().st_size < collection.caches[0].bytes
    user.drop(str(path))
    user.until("the copy", lambda: (chosen := user.chosen_collection()) and chosen.name == "papers (2)")
    assert shown(Preheat())[-1] == ("corrected", "In May")


def test_a_limit_frees_at_once_and_says_what(start, preheat, llama):
    for name in ("Old", "New"):
        preheat.create(text=f"About {name}.", model=llama, name=name)
    with (library_of(preheat).paths.folder / "ballast").open("wb") as ballast:
        ballast.truncate(200_000_000)
    user = start()
    user.choose_menu("Storage…")
    user.click("Set a Limit…")
    user.showing(LimitSheet).gigabytes.setValue(0.1)
    user.click("Set")
    user.click("Done")
    assert "“Old”" in user.sees("Preheat freed") and Home().settings().space_limit_bytes == 100_000_000


def test_a_starred_reply_is_found_again_after_a_regeneration(start, preheat, llama):
    first, second = (preheat.create(text=f"The rent is {rent}.", model=llama, name=str(rent)) for rent in (900, 950))
    user = start()
    user.wants_short_replies(llama)
    user.workspace.browser.sidebar.choose(first.id)
    user.ask("What is the rent?")
    user.click("Star the reply")
    user.settles()
    user.chat.regenerate()
    user.waits_for_jobs()
    user.workspace.browser.sidebar.choose(second.id)
    user.choose_menu("Starred Replies…")
    sheet = user.showing(StarredSheet)
    user.until("the passages", lambda: sheet.passages.rows)[0].click()
    user.until("the source", user.page.source.isVisible)
    assert user.workspace.browser.chosen().id == first.id
    user.choose_menu("Starred Replies…")
    user.until("the list", user.showing(StarredSheet).replies.selected)
    user.click("Remove Star")
    user.sees("No starred replies")
    user.click("Done")
    user.until("the open chat", lambda: not any(version.is_starred for version in user.chat.turns[0].versions))


def test_a_collections_note_is_saved_and_found(start, preheat, llama, folder):
    collection = preheat.collect(folder, model=llama)
    user = start()
    user.until("the collection", user.chosen_collection)
    user.press("Ctrl+3")
    user.page.collection_details.note.box.insertPlainText("Ask Zoë")
    user.press("Ctrl+2")
    assert preheat.find(collection).note == "Ask Zoë" and [hit.place for hit in preheat.search("Zoë")] == ["Note"]


def test_the_sidebar_stays_hidden_except_for_a_search(start, preheat, llama):
    preheat.create(text="The rent.", model=llama)
    (user := start()).click("Hide Sidebar")
    user.quit()
    browser = (user := start()).workspace.browser
    assert not browser.sidebar.isVisible()
    browser.search.setText("rent")
    assert browser.results.isVisible()
    browser.search.clear()
    user.choose_menu("Show Sidebar")
    assert browser.sidebar.isVisible()


def test_a_word_about_a_missing_passage_goes_with_its_page(start, preheat, llama):
    caches = [preheat.create(text=text, model=llama) for text in ("The rent.", "The keys.")]
    user = start()
    user.page.show_citation(Citation("Not in there at all", 0))
    label = user.label_with("no longer in the sources")
    user.workspace.browser.sidebar.choose(caches[0].id)
    assert not label.isVisible()
