"""What a person typed or asked for outlives Quit, a crash, a switch and a library that fails."""

import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest

from preheat.ingest.requests import Create, Update
from preheat.manage.transfer import MoveLibrary
from preheat.sources.document import Selection, assemble
from preheat.sources.gather import pasted
from preheat.store.catalogue import database, schema
from preheat.store.record import Recipe
from preheat.store.settings import Home
from preheat.waiting import WaitingJob, WaitingList
from preheat_gui.jobs.row import MessageRow
from tests.support import tiny
from tests.support.driving import library_of, questions_of


@pytest.fixture
def cache(preheat, llama):
    return preheat.create(text=tiny.prose(30), model=llama, name="Lease")


@pytest.fixture
def user(start, cache, llama):
    user = start()
    user.wants_short_replies(llama)
    return user


def creating(text, model, name, **recipe):
    return Create(assemble([pasted(text)], Selection()), str(model), name, Recipe(**recipe))


def typed(user):
    user.settles()
    return user.chat.composer.field.toPlainText()


def test_jobs_that_quit_ended_carry_on_and_one_that_was_stopped_waits(start, preheat, llama, hub, spy):
    hub.publish("someone/tiny", llama)
    hub.flowing.clear()
    user, texts = start(), {"Long": tiny.prose(250), "Pasted": "Only here.", "Stopped": "No.", "Fetching": "Later."}
    reading = user.state.jobs.submit(creating(texts["Long"], llama, "Long", chunk=1), "Reading")
    user.until("a chunk", lambda: reading.progress and reading.progress.chunk)
    user.state.jobs.submit(creating(texts["Pasted"], llama, "Pasted"), "Reading")
    user.state.jobs.submit(creating(texts.pop("Stopped"), llama, "Stopped"), "Reading").stop()
    user.state.jobs.submit(creating(texts["Fetching"], "someone/tiny", "Fetching"), "Reading")
    user.sees("Downloading tiny")
    user.quit()
    assert [(cache.name, cache.state) for cache in preheat.caches()] == [("Long", "partial")]

    hub.flowing.set()
    user = start()
    assert "pasted text is kept" in user.sees("stopped before it saved")
    user.click("Dismiss", user.label_with("stopped before it saved").parent())
    user.until("the caches", lambda: [cache.state for cache in user.state.library.caches.values()] == ["complete"] * 3)
    user.quit()
    assert {cache.name: preheat.text(cache) for cache in preheat.caches()} == texts
    assert [cache.name for cache in sorted(preheat.caches(), key=lambda c: c.updated)] == list(texts)
    assert spy.fed == sum(cache.total_tokens for cache in preheat.caches())
    assert WaitingList(Home()).load() == []


def test_a_job_that_failed_keeps_its_text_until_it_is_dismissed(start, preheat, llama, tmp_path):
    user = start()
    user.expects_failures()
    user.state.jobs.submit(creating("Only here.", tmp_path / "later", "Pasted"), "Reading Pasted")
    user.sees("no model at")
    user.quit()
    tiny.copy_model(llama, tmp_path / "later")
    user = start()
    user.click("Try Again")
    assert preheat.text(user.until("the cache", user.workspace.browser.chosen_cache)) == "Only here."
    user.quit()
    assert WaitingList(Home()).load() == []


def test_a_job_that_fails_again_replaces_its_own_message_and_no_other(start, cache, tmp_path):
    user = start()
    user.expects_failures()
    for name in ("gone.txt", "lost.txt", "gone.txt"):
        user.state.jobs.submit(Update(cache.id, (str(tmp_path / name),)), "Updating Lease")
        user.waits_for_jobs()
    user.until("the last message", user.window.findChildren(MessageRow)[-1].isVisible)
    shown = [row.message.text() for row in user.window.findChildren(MessageRow) if row.isVisible()]
    assert len(shown) == 2 and "lost.txt" in shown[0] and "gone.txt" in shown[1]
    user.quit()
    assert len(WaitingList(Home()).load()) == 2


def test_a_job_that_may_have_crashed_the_app_twice_waits_to_be_asked(start, llama):
    WaitingList(Home()).save(WaitingJob(creating("Words.", llama, "Pasted"), "Reading Pasted", starts=2))
    user = start()
    user.sees("quit unexpectedly")
    assert not user.state.jobs.builds()
    user.click("Dismiss")
    user.quit()
    assert WaitingList(Home()).load() == []


KILLED_WINDOW = """
import os, signal
from PySide6.QtWidgets import QApplication
from preheat.store.settings import Home
from preheat_gui.self_test.driver import Driver
from preheat_gui.window import MainWindow
app, home = QApplication([]), Home()
driver = Driver(MainWindow(home))
driver.window.show()
chat = driver.until("the page", lambda: driver.workspace.browser._page).chat
driver.workspace.state.jobs.worker.start = lambda: None  # The engine never gets to the question.
chat.composer.field.setPlainText("A sent question")
driver.click("Send")
chat.composer.field.setPlainText("A draft")
file = home.path / "drafts" / "drafts.json"
driver.until("the draft", lambda: file.exists() and "A draft" in file.read_text())
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_crash_keeps_the_draft_and_a_question_on_its_way(start, cache):
    assert subprocess.run([sys.executable, "-c", KILLED_WINDOW], timeout=120).returncode == -signal.SIGKILL
    assert typed(start()) == "A sent question\nA draft"


def test_a_draft_of_the_first_release_is_still_there(start, preheat, home):
    shutil.copytree(Path(__file__).parents[1] / "data" / "03f0f09" / "home", home)
    user = start()
    user.expects_failures()
    user.workspace.browser.sidebar.choose(preheat.find("Flat").id)
    assert typed(user) == "An unsent question"


def test_an_edit_in_progress_outlives_a_switch_of_cache_and_of_chat(user, start, preheat, cache, llama):
    other = preheat.create(text="Other text", model=llama)
    user.ask("One?")
    user.chat.composer.field.setPlainText("A draft")
    user.click("Edit the question")
    user.chat.composer.field.setPlainText("A better one?")
    user.until("the other cache", lambda: len(user.names()) == 2)
    user.workspace.browser.sidebar.choose(other.id)
    assert typed(user) == ""
    user.workspace.browser.sidebar.choose(cache.id)
    assert typed(user) == "A better one?" and user.sees("Editing a question")
    user.choose_menu("New Chat")
    assert typed(user) == "A better one?\nA draft"


def test_an_earlier_reply_can_be_seen_and_taken_up_again(user, preheat, cache):
    user.ask("One?")
    first = user.chat.turns[0]
    user.click("Edit the question")
    user.chat.composer.field.setPlainText("Uno?")
    user.click("Send")
    user.sees("2 of 2")
    user.click("Earlier version")
    assert user.chat.transcript.views[0].reply.markdown == first.reply != user.chat.turns[0].reply
    user.click("Use This Version")
    user.until("the version", lambda: user.chat.turns[0].question == "One?")
    assert questions_of(preheat, cache) == [["One?"]] and len(user.chat.turns[0].versions) == 2


def test_a_reply_that_cannot_be_saved_stays_and_is_saved_again(user, preheat, cache, monkeypatch):
    monkeypatch.setattr(database, "WAIT_SECONDS", 0.3)
    with closing(sqlite3.connect(library_of(preheat).paths.catalogue)) as other:
        other.execute("BEGIN IMMEDIATE")
        user.ask("One?")
        user.ask("Two?")
        user.sees("is not saved")
        user.settles()
        assert [turn.reply_tokens for turn in user.chat.turns] == [6, 6]
    user.click("Save Again")
    user.until("the save", lambda: user.chat.controller.is_saved)
    assert questions_of(preheat, cache) == [["One?", "Two?"]]


def test_the_open_chat_stays_open_while_the_library_moves(user, preheat, cache, tmp_path, llama):
    user.ask("One?")
    view = user.chat.transcript.views[0]
    user.state.jobs.submit(MoveLibrary(tmp_path), "Moving")
    user.until("the move", lambda: "Preheat Library" in user.workspace.browser.chosen_cache().path)
    user.ask("Two?")
    assert user.chat.transcript.views[0] is view and questions_of(preheat, cache) == [["One?", "Two?"]]


def test_neither_the_window_nor_the_engine_ever_opens_the_catalogue(start, cache, llama, folder, monkeypatch):
    threads, connect = set(), schema.connect
    monkeypatch.setattr(schema, "connect", lambda *a: threads.add(threading.current_thread().name) or connect(*a))
    user = start()
    user.wants_short_replies(llama)
    user.ask("Why?")
    user.workspace.browser.search.setText("lease")
    user.choose_menu("Details")
    user.page.details.overview.note.box.insertPlainText("A note")
    user.choose_menu("Delete Chat")
    user.until("the hits", user.workspace.browser.results.hits.count)
    user.open_sheet([str(folder)], str(llama)).accept()
    user.until("the cache", lambda: len(user.state.library.caches) == 2)
    user.quit()
    assert threads - {"preheat-background"} == {"preheat-io", "preheat-job"}
