"""Someone who comes back to a library: finding, freeing, undoing and editing."""

import shutil
from pathlib import Path

import pytest
from PySide6.QtWidgets import QApplication, QMessageBox

from preheat.manage.delete import Free
from preheat.store.chats import Turn
from preheat_gui.editing.sheet import EditSheet
from preheat_gui.new_cache.reuse import ReuseButton
from preheat_gui.new_cache.sheet import NewCacheSheet
from preheat_gui.storage.sheet import StorageSheet
from tests.support import tiny
from tests.support.documents import write
from tests.support.driving import ask, library_of, questions_of, save_chat
from tests.support.formats import script_by_document

RELEASED = Path(__file__).parents[1] / "data" / "03f0f09"


@pytest.fixture
def cache(preheat, llama, folder):
    (folder / "secret.txt").write_text("The vault’s code is walrus.")
    return preheat.create(folder, model=llama, name="Lease")


def search(user, words):
    """Returns the hits' kinds, having gone to the first."""
    results = user.workspace.browser.results
    user.press("Ctrl+Shift+F", "Esc", "Ctrl+Shift+F")
    results.field.insert(words)
    user.press("Return")
    user.until("the search", results.status.text)
    user.settles()
    return [row.value.kind for row in results.hits.rows]


def marked(user):
    """The highlighted words of the chat that are on screen."""
    blocks = [block for view in user.chat.transcript.views for block in (view._question, view.reply)]
    shown = (block for block in blocks if not block.visibleRegion().isEmpty())
    return [mark.cursor.selectedText() for block in shown for mark in block.extraSelections()]


def confirm_edit(user, cost):
    sheet = user.until("the sheet", lambda: user.showing(EditSheet))
    user.until("the cost", sheet.primary.isEnabled)
    assert cost in sheet.cost.text()
    sheet.primary.click()
    user.waits_for_jobs()
    user.settles()


def test_a_released_library_is_indexed_unasked_and_searched(start, home):
    shutil.copytree(RELEASED / "home", home)
    user = start()
    user.expects_failures()
    user.until("the index", (home / "library" / "search.sqlite3").exists)
    assert search(user, "日本語 kaution") == ["chat"]
    assert user.until("the turn", lambda: marked(user)) == ["Kaution", "日本語"]
    assert user.workspace.browser.chosen_cache().name == "Flat"


def test_hits_open_at_their_turn_cell_and_passage(start, preheat, cache, llama, monkeypatch):
    turns = [Turn(f"Question {n}?", "Two Walruses." if n == 3 else tiny.prose(30, n)) for n in range(30)]
    save_chat(preheat, cache, "old", turns)
    save_chat(preheat, cache, "new", [Turn("Later?", "Yes.")])
    script_by_document(monkeypatch, llama, {"Code?": "walrus"})
    preheat.table(cache, ["Rent?", "Code?"])
    preheat.create(text="Another.", model=llama, name="Other")
    user = start()
    assert search(user, "walrus") == ["chat", "table", "text"]
    assert user.until("the turn", lambda: marked(user)) == ["Walruses"]
    user.press("Down")
    assert user.until("the cell", user.page.table.view.current).question.text == "Code?"
    user.press("Down")
    user.until("the source", user.page.source.isVisible)
    assert user.page.source.name.text() == "papers/secret.txt"
    marks = user.page.source.text.box.extraSelections()
    assert marks[1].cursor.selectedText() == "walrus"
    user.press("Esc")
    assert user.workspace.browser.sidebar.view.hasFocus() and user.workspace.browser.chosen_cache().name == "Lease"


def test_find_keeps_to_the_chat_or_the_text_that_has_the_focus(start, preheat, cache):
    save_chat(preheat, cache, "talk", [Turn("Yak?", "No yak."), *[Turn("Rent?", tiny.prose(60))] * 20, Turn("YAK!")])
    user = start()
    user.press("Return", "Ctrl+F")
    user.types("yak")
    assert user.until("the first", lambda: marked(user)) == ["Yak"] and user.sees("1 of 3")
    user.press("Return", "Return")
    user.until("the last", lambda: marked(user) == ["YAK"])
    user.press("Esc", "Ctrl+3")
    user.page.details.sections.choose(1)
    user.page.details.text.box.setFocus()
    user.press("Ctrl+F")
    user.types("walrus")
    assert user.sees("1 of 1")
    user.press("Ctrl+0", "Ctrl+F")
    assert user.workspace.browser.search.hasFocus()


def test_chats_are_listed_walked_deleted_and_brought_back_by_keys(start, preheat, cache):
    for name in ("One", "Two", "Three"):
        save_chat(preheat, cache, name, [Turn(f"{name}?", f"{name} it is.\nMore.")])
    user = start()
    user.press("Ctrl+L")
    assert [(row.title, row.text) for row in user.chat.picker.chats.rows][-1] == ("One?", "One it is. More.")
    user.press("Down")
    assert user.chat.controller.chat == "Two" and user.chat.picker.chats.hasFocus()
    user.press("Backspace", "Esc")
    assert questions_of(preheat, cache) == [["Three?"], ["One?"]] and user.chat.composer.field.hasFocus()
    user.press("Ctrl+Z")
    user.until("the chat", lambda: user.chat.controller.chat == "Two")


def test_a_table_comes_back_with_undo(start, preheat, llama, folder):
    table = preheat.table(preheat.collect(folder, model=llama), ["Rent?"], max_tokens=2)
    user = start()
    user.choose_menu("Delete Table")
    user.until("its going", lambda: not user.state.library.tables)
    user.press("Ctrl+Z")
    assert user.until("the table", lambda: user.page.table.model.table).id == table.id


@pytest.mark.as_mac
@pytest.mark.parametrize("by_key", [False, True])
def test_free_resume_delete_undo_and_erase(start, preheat, cache, spy, by_key):
    save_chat(preheat, cache, "talk", [Turn("Rent?", "Due.")])
    user = start()
    user.press("Ctrl+Shift+S")
    sheet = user.showing(StorageSheet)
    user.until("the list", lambda: sheet.caches.values)
    sheet.caches.selectAll()
    user.click("Free Space…", sheet)
    user.click("Free Space")
    user.until("the space", lambda: sheet.caches.values[0].bytes < cache.bytes / 3)
    sheet.accept()
    user.sees("Only the text, chats and tables are saved")
    if by_key:
        user.press("Ctrl+Shift+R")
    else:
        user.click("Read Now")
    user.until("the reading", lambda: user.workspace.browser.chosen_cache().offset == cache.offset)

    spy.reset()
    for then in ("undo", "erase"):
        user.press("Ctrl+0", "Ctrl+Backspace")
        user.click("Move to Trash", user.showing(QMessageBox))
        user.sees("keeps the text for 30 days")
        if then == "undo":
            user.press("Ctrl+Z")
            user.until("its return", lambda: user.workspace.browser.chosen_cache() and user.chat.turns)
            assert user.workspace.browser.chosen_cache().offset == cache.offset and not spy.fed
    user.choose_menu("Recently Deleted…")
    sheet = user.showing(StorageSheet)
    user.until("the list", lambda: sheet.deleted.values)
    sheet.deleted.selectAll()
    user.click("Erase Now…", sheet)
    user.click("Erase")
    user.until("the erasure", lambda: not sheet.deleted.values)
    sheet.accept()
    assert not library_of(preheat).chats.of(cache.id) and not user.state.undo.is_possible


def test_a_failure_in_the_storage_sheet_goes_once_a_job_succeeds(start, cache):
    user = start()
    user.expects_failures()
    user.press("Ctrl+Shift+S")
    sheet = user.showing(StorageSheet)
    for id, is_failure in (("no-such-cache", True), (cache.id, False)):
        user.state.jobs.submit(Free(id), "Freeing")
        user.waits_for_jobs()
        assert sheet._problem.isVisible() is is_failure
    sheet.accept()


def test_a_renamed_folder_is_located_and_a_file_removed(start, preheat, cache, folder, spy):
    new = folder.rename(folder.with_name("renamed"))
    user = start()
    user.sees("“papers” is no longer where it was")
    spy.reset()
    user.press("Ctrl+U")
    user.click("Locate…", user.showing(QMessageBox))
    user.answer_file_dialog(new)
    confirm_edit(user, "Nothing has to be read again")
    assert not spy.fed and search(user, "walrus") == ["text"]

    user.press("Esc", "Ctrl+3")
    sources = user.page.details.overview.sources
    user.until("the sources", lambda: sources.view.values and str(new) in sources.view.values[0].span.path)
    user.press("Return", "End", "Backspace")
    confirm_edit(user, "The chats stay")
    assert search(user, "walrus") == [] and "walrus" not in preheat.text(cache)


def test_instructions_are_changed_at_a_known_cost_and_used_again(start, preheat, cache, folder):
    user = start()
    user.choose_menu("Instructions…")
    user.until("the sheet", lambda: user.showing(EditSheet)).field.setPlainText("Be brief & kind.")
    confirm_edit(user, "The model has to read")
    user.press("Ctrl+N")
    sheet = user.showing(NewCacheSheet)
    sheet.findChild(ReuseButton).menu().actions()[0].trigger()
    assert sheet.instructions.toPlainText() == "Be brief & kind."
    sheet.reject()


def test_every_one_of_many_sources_opens(start, preheat, llama, tmp_path):
    preheat.create(write(tmp_path / "many", {f"{n:02}.txt": f"Number {n}." for n in range(20)}), model=llama)
    user = start()
    user.press("Ctrl+3")
    user.until("the sources", lambda: user.page.details.overview.sources.view.values)
    user.press("Return", "End", "Return")
    user.until("the source", user.page.source.isVisible)
    assert user.page.source.text.box.toPlainText() == "Number 19." and user.window.width() == 900
    user.press("Esc")
    assert not user.page.source.isVisible() and QApplication.focusWidget()


def test_a_freed_cache_keeps_its_chat_as_it_was_and_is_read_for_a_question(start, preheat, cache, llama):
    ask(preheat, cache)
    preheat.free(cache)
    user = start()
    user.wants_short_replies(llama)
    user.until("the page", lambda: user.page._contents and user.chat.turns)
    assert not user.chat.transcript._note.isVisible()
    user.chat.composer.field.setPlainText("Why?")
    user.click("Send")
    user.until("the reply", lambda: user.chat.turns[1:])
    assert user.chat.turns[1].reused_tokens >= cache.offset and not user.chat.composer.field.toPlainText()


def test_every_chat_from_before_a_change_says_so_and_goes_on_in_a_new_turn(start, preheat, cache, llama, home):
    for question in ("One?", "Two?"):
        ask(preheat, cache, question)
    preheat.search("walrus")
    preheat.update(cache, remove="secret.txt")
    assert not any(b"walrus" in path.read_bytes() for path in home.rglob("*") if path.is_file())
    user = start()
    user.wants_short_replies(llama)
    user.sees("text changed here")
    user.press("Ctrl+Shift+N", "Ctrl+]", "Ctrl+]")
    assert user.chat.turns[0].question == "One?" and user.chat.transcript._note.isVisible()
    user.until("the model", lambda: user.chat.traits)
    user.click("Continue")
    user.until("a new turn", lambda: user.chat.turns[1:])


def test_escape_leaves_a_search_from_the_chat_and_undo_takes_the_deletion_first(start, preheat, cache):
    save_chat(preheat, cache, "talk", [Turn("Yak?", "No.")])
    user = start()
    assert search(user, "yak") == ["chat"]
    user.until("the mark", lambda: marked(user))
    user.press("Return", "Esc")
    assert not user.workspace.browser.results.words and not marked(user)
    user.types("Draft")
    user.choose_menu("Delete Chat")
    user.settles()
    user.press("Ctrl+Z")
    user.until("the chat", lambda: user.chat.turns)
    assert user.chat.composer.field.toPlainText() == "Draft"


@pytest.mark.parametrize("keeps_replies", [False, True])
def test_erasing_a_document_asks_about_its_replies(start, preheat, llama, folder, keeps_replies):
    papers = preheat.collect(folder, model=llama)
    save_chat(preheat, papers, "talk", [Turn("Who?", "A walrus.", parts=((papers.caches[0].id, "A walrus."),))])
    preheat.delete(papers.caches[0])
    user = start()
    user.choose_menu("Recently Deleted…")
    sheet = user.showing(StorageSheet)
    user.until("the list", lambda: sheet.deleted.values)
    sheet.deleted.selectAll()
    user.click("Erase Now…", sheet)
    user.until("the question", lambda: user.showing(QMessageBox)).checkBox().setChecked(keeps_replies)
    user.click("Erase")
    user.until("the erasure", lambda: not sheet.deleted.values and not user.state.jobs.running())
    sheet.accept()
    assert ("walrus" in library_of(preheat).chats.turns("talk")[0].reply) == keeps_replies
