"""The window under real keys and clicks. Each key of the manual's table is pressed."""

import re
from pathlib import Path

import pytest
from PySide6.QtCore import Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QDialog, QMessageBox, QToolButton

from preheat.conversation import Ending
from preheat.ingest.requests import Update
from preheat.store.chats import Turn
from preheat.tables.questions import AnswerType, Question
from preheat_gui.jobs import row
from preheat_gui.jobs.row import JobRow, MessageRow
from preheat_gui.new_cache.sheet import NewCacheSheet
from tests.support import tiny
from tests.support.driving import questions_of, save_chat, stop_after

MANUAL = (Path(__file__).parents[2] / "docs" / "app.md").read_text()
_SIGNS = {"⇧": "Shift+", "⌘": "Ctrl+", "⌃": "Meta+", "⌫": "Backspace"}


@pytest.fixture
def cache(preheat, llama, folder):
    return preheat.create(folder, model=llama, name="Lease", instructions="Be brief.")


@pytest.fixture
def user(start, cache, llama):
    user = start()
    user.wants_short_replies(llama)
    return user


def send(user, question):
    user.types(question)
    user.press("Return")


def test_each_key_in_the_manual_does_what_it_says(start, preheat, cache, llama, folder):
    table = preheat.table(papers := preheat.collect(folder, model=llama), ["Rent?"], max_tokens=2)
    preheat._store.library().tables.add_questions(table.id, [Question("Pets?", AnswerType.YES_NO)])
    stop_after(preheat, 1)
    partial = preheat.create(text=tiny.prose(1500, 7), model=llama, chunk=4)
    (old := folder.with_name("old.txt")).write_text("Old.")
    moved = preheat.create(old, model=llama)
    old.unlink()
    for name in ("Earlier", "Later"):
        save_chat(preheat, cache, name, [Turn(f"{name}?", "Yes.")])
    user, pressed = start(), set()
    user.wants_short_replies(llama)
    browser, jobs = user.workspace.browser, []
    user.state.jobs.job_ended.connect(lambda job, _: jobs.append(type(job.request).__name__))

    def check(key, happened):
        pressed.add(key)
        user.press("".join(_SIGNS.get(sign, sign) for sign in key))
        user.until(key, happened)

    def opens(key, title):
        check(key, lambda: (dialog := user.showing(QDialog)) and title in dialog.windowTitle())
        user.showing(QDialog).reject()

    browser.sidebar.choose(cache.id)
    user.settles()
    for key, title in {"⌘N": "New Cache", "⌘O": "Open", "⌘E": "Export", "⌘,": "Settings", "⇧⌘S": "Storage"}.items():
        opens(key, title)
    opens("⇧⌘B", "Starred")
    check("⌃⌘S", lambda: not browser.has_sidebar)
    check("⌃⌘S", lambda: browser.has_sidebar)
    check("⌘3", user.page.details.isVisible)
    check("⌘1", user.chat.isVisible)
    check("⌘]", lambda: user.chat.controller.chat == "Earlier")
    check("⌘[", lambda: user.chat.controller.chat == "Later")
    check("⌘R", lambda: user.chat.turns[-1].earlier)
    check("⌘F", user.chat.finder.field.hasFocus)
    check("⌘L", user.chat.picker.chats.hasFocus)
    user.press("Ctrl+3")
    check("⇧⌘N", lambda: user.chat.isVisible() and not user.chat.turns)
    check("⌘U", lambda: "Update" in jobs)
    check("⇧⌘F", browser.search.hasFocus)
    check("⌘0", browser.sidebar.view.hasFocus)
    check("⌘⌫", lambda: user.showing(QMessageBox))
    user.press("Return")
    user.until("the deletion", lambda: user.state.undo.is_possible)
    check("⌘Z", lambda: browser.chosen_cache() and browser.chosen_cache().id == cache.id)
    browser.sidebar.choose(moved.id)
    user.sees("no longer where it was")
    opens("⇧⌘L", "Locate “old.txt”")
    browser.sidebar.choose(partial.id)
    check("⇧⌘R", user.state.jobs.builds)
    check("⌘.", lambda: not user.state.jobs.builds() and browser.chosen_cache().is_unfinished)
    browser.sidebar.choose(papers.id)
    user.press("Ctrl+1")
    check("⌘2", lambda: browser.ensure_page().table.can_answer)
    check("⌘Return", lambda: "Fill" in jobs)
    opens("⌘T", "Questions")
    assert pressed == set(re.findall(r"[⇧⌃]?⌘(?:Return|\S)", MANUAL.partition("## Keys")[2].partition("|")[2]))


def test_typing_after_choosing_a_cache_goes_to_its_chat_and_its_row_stays(start, preheat, cache, llama):
    preheat.create(text="Newer.", model=llama, name="Newer")
    user = start()
    user.wants_short_replies(llama)
    next(a for a in user.workspace.browser.sidebar.sort_menu.actions() if a.text() == "Last Used").trigger()
    user.press("Down")
    send(user, "Why not?")
    user.until("the reply", lambda: user.chat.turns)
    user.state.library.refresh()
    assert questions_of(preheat, cache) == [["Why not?"]] and user.names() == ["Newer", "Lease"]


def test_questions_wait_their_turn_and_come_back_after_a_stop_or_a_quit(user, start, preheat, cache, llama):
    user.press("Return")
    user.wants_short_replies(llama, 60)
    for question in ("One?", "Two?", "Three?"):
        user.types(question)
        QTest.keyClick(user.chat.composer.field, Qt.Key.Key_Return)
    user.until("the replies", lambda: len(user.chat.turns) == 3)
    assert questions_of(preheat, cache) == [["One?", "Two?", "Three?"]]
    user.wants_short_replies(llama, 3000)
    for question in ("Four?", "Five?"):
        send(user, question)
    user.until("the reply", lambda: user.chat.controller.pending.pieces and user.sees("to end: “Five?”"))
    user.press("Esc")
    user.until("the stop", lambda: user.chat.composer.field.toPlainText() == "Five?")
    assert user.chat.turns[-1].ending is Ending.STOPPED
    user.press("Return")
    send(user, "Six?")
    user.until("the reply", lambda: user.chat.controller.pending.pieces)
    user.quit()
    assert start().chat.composer.field.toPlainText() == "Six?"


def test_a_double_click_sends_and_a_cut_reply_can_be_continued(user, preheat, cache):
    user.until("the model", lambda: user.chat.traits)
    user.chat.composer.field.setPlainText("Why?")
    QTest.mouseClick(user.chat.composer.send, Qt.MouseButton.LeftButton)
    QTest.mouseDClick(user.chat.composer.send, Qt.MouseButton.LeftButton)
    QTest.mouseRelease(user.chat.composer.send, Qt.MouseButton.LeftButton)
    first = user.until("the reply", lambda: user.chat.turns)[0]
    assert first.ending is Ending.LENGTH
    user.click("Continue")
    user.until("the rest", lambda: user.chat.turns[0].earlier)
    assert user.chat.turns[0].reply.startswith(first.reply) and questions_of(preheat, cache) == [["Why?"]]


def test_good_news_goes_by_itself_below_the_jobs_and_a_mended_failure_goes(user, folder, tmp_path, monkeypatch):
    def messages():
        return [each for each in user.window.findChildren(MessageRow) if each.isVisible()]

    user.expects_failures()
    away = folder.rename(tmp_path / "away")
    user.state.jobs.submit(Update(user.workspace.browser.chosen_cache().id), "Updating Lease")
    user.sees("is missing or empty")
    away.rename(folder)
    for number in range(4):
        user.state.notice_posted.emit(f"Notice {number}")
    user.state.jobs.submit(Update(user.workspace.browser.chosen_cache().id), "Updating Lease")
    job_row = user.workspace.job_bar.findChildren(JobRow)[-1]
    job_row.show()
    job_row.parentWidget().layout().activate()
    assert job_row.y() < min(each.y() for each in messages())
    user.until("the failure to go", lambda: len(messages()) == 4)
    monkeypatch.setattr(row, "STATUS_MILLISECONDS", -1500)
    user.press("Ctrl+0")
    user.choose_menu("Verify")
    user.sees("“Lease” is undamaged")
    user.until("the news to go", lambda: len(messages()) == 4)


def test_only_the_chosen_tab_has_the_focus(user):
    tabs = user.page.tabs.findChildren(QToolButton)
    user.press("Ctrl+1")
    tabs[0].setFocus()
    for key in ("Ctrl+3", "Left"):
        user.press(key)
        assert [tab.hasFocus() for tab in tabs] == [tab.isChecked() for tab in tabs]
    assert user.chat.isVisible()


def test_open_takes_a_document_and_minus_only_the_one_file(user, folder):
    user.press("Ctrl+O")
    user.answer_file_dialog(folder / "part0.txt")
    user.until("the sheet", lambda: user.showing(NewCacheSheet)).reject()
    sources = user.drop(folder).sources
    user.until("the files", lambda: sources.model.sources)
    sources.view.setCurrentIndex(sources.model.index(1))
    user.click("Remove the source")
    user.until("the list", lambda: sources.model.skipped)
    assert [span.name[-5] for span in sources.model.document().spans] == ["0", "2", "3", "4"]
    user.showing(NewCacheSheet).reject()


def test_an_exported_chat_has_its_date_and_instructions_and_is_confirmed(user, tmp_path):
    user.ask("Why?")
    user.choose_menu("Export as Markdown…")
    user.answer_file_dialog(tmp_path / "chat.md")
    user.sees("Exported “chat.md”")
    assert re.search(
        r"Last reply: \d{4}-.*## Instructions\n\nBe brief\.", (tmp_path / "chat.md").read_text(), re.DOTALL
    )
