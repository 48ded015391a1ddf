"""The whole story, as a new user lives it."""

import os
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
from PySide6.QtCore import Qt
from PySide6.QtWidgets import QMessageBox

from preheat import Progress
from preheat.events import Stage
from preheat.manage.search import Search
from preheat_gui.jobs import bar
from preheat_gui.jobs.row import JobRow
from preheat_gui.new_cache.sheet import NewCacheSheet
from preheat_gui.self_test import driver
from preheat_gui.state.jobs import Job
from tests.support import tiny

APP = [sys.executable, "-m", "preheat_gui"]


@pytest.mark.parametrize("kind", ["qwen3_5", pytest.param("real", marks=pytest.mark.real_model)])
def test_drop_stop_quit_resume_ask_and_delete(start, qtbot, models, spy, tmp_path, kind):
    model = tiny.REAL_MODEL if kind == "real" else str(models(kind))
    (path := tmp_path / "Lease.txt").write_text(tiny.SAMPLE * (1 if kind == "real" else 2))
    user = start()
    user.sees("Drop a document")
    sheet = user.drop(path)
    sheet.picker.choose(model)
    if kind != "real":
        sheet.advanced.chunk.setValue(4)
    user.until("the forecast", lambda: sheet.estimate)
    qtbot.keyClick(sheet, Qt.Key.Key_Return)
    row = user.until("the job", lambda: user.showing(JobRow))
    job = user.state.jobs.builds()[0]
    user.until("a third", lambda: job.progress and job.progress.offset > job.progress.total_tokens / 3)
    assert all(words in row.figures.text() for words in ("chunk", " of ", "tok/s", "left"))
    row.stop.click()
    user.sees("Stopped at Lease.txt line")
    partial = user.workspace.browser.chosen_cache()
    assert (partial.name, partial.state, partial.offset) == ("Lease", "partial", spy.fed)
    user.quit()

    user = start()
    user.click("Resume")
    user.until("the rest", lambda: user.workspace.browser.chosen_cache().state == "complete")
    assert spy.fed == partial.total_tokens
    user.wants_short_replies(model, 12)
    for question in ("How much is the deposit?", "And the rent?"):
        spy.reset()
        user.ask(question)
        turn = user.chat.turns[-1]
        assert turn.reused_tokens >= partial.total_tokens and spy.prompt_fed == turn.new_tokens < 60
        assert (
            f"{turn.reused_tokens:,} tokens reused · {turn.new_tokens} new · first word in"
            in user.chat.transcript.views[-1].figures.text()
        )
    assert kind != "real" or "deposit" in user.chat.transcript.views[0].reply.toPlainText()

    user.choose_menu("Move to Trash…")
    assert "MB" in user.showing(QMessageBox).informativeText() or "KB" in user.showing(QMessageBox).informativeText()
    user.click("Move to Trash")
    user.sees("Drop a document")
    assert not Path(partial.path).exists()


def test_the_sample_is_three_clicks_from_an_answer(start, llama):
    user = start()
    user.state.preferences.change(last_model=str(llama))
    user.wants_short_replies(llama)
    user.click("Try the Sample")
    user.click("Read", user.showing(NewCacheSheet))
    user.click("How much is the deposit?")
    assert user.until("the reply", lambda: user.chat.turns)[0].reply_tokens == 6


def test_quitting_during_a_build_saves_the_partial(start, preheat, llama, folder):
    user = start()
    sheet = user.open_sheet([str(folder)], str(llama))
    sheet.advanced.chunk.setValue(1)
    sheet.accept()
    job = user.until("the job", user.state.jobs.builds)[0]
    user.until("a chunk", lambda: job.progress and job.progress.chunk)
    user.quit()
    assert [cache.state for cache in preheat.caches()] == ["partial"]


def test_a_question_does_not_wait_for_a_build(start, preheat, llama, tmp_path):
    cache = preheat.create(text=tiny.prose(30), model=llama)
    (path := tmp_path / "long.txt").write_text(tiny.prose(1500, 1))
    user = start()
    user.wants_short_replies(llama)
    sheet = user.open_sheet([str(path)], str(llama))
    sheet.advanced.chunk.setValue(1)
    sheet.accept()
    job, offsets = user.until("the job", user.state.jobs.builds)[0], []
    job.reported.connect(lambda event: isinstance(event, Progress) and offsets.append(event.offset))
    user.until("a chunk", lambda: offsets)
    user.workspace.browser.sidebar.choose(cache.id)
    user.ask("Why?")
    at_reply = offsets[-1]
    user.until("more chunks", lambda: offsets[-1] > at_reply)
    assert offsets == list(range(offsets[0], offsets[-1] + 1)) and user.state.jobs.builds()


QUIT_WHEN = """
import os, signal, sys, threading, time
from preheat import macos
from preheat.events import Progress, ReplyText, Stage
from preheat.answers.chat import Ask
from preheat.conversation import ReplyOptions
from preheat.ingest.requests import Create
from preheat.conversation import Sampling
from preheat_gui import app, window
moment, model = sys.argv[1:]
sys.argv[1:] = []
def begin(self, paths):
    assert not {"mlx", "transformers"} & sys.modules.keys()
    state, quit = self.workspace.state, lambda *_: os.kill(os.getpid(), signal.SIGTERM)
    def watch(event):
        now = {Progress: "reading", ReplyText: "replying"}.get(type(event), "")
        if now == moment and getattr(event, "chunk", 1):
            quit()
    # A save is held up until the window has begun to quit, and for long enough that it could have ended.
    sync, in_save = macos.sync, threading.Event()
    def slow_sync(descriptor):
        if moment == "in a save" and os.fstat(descriptor).st_size > 100_000 and not in_save.is_set():
            in_save.set()
            quit()
            while not self.workspace._is_closing:
                time.sleep(0.01)
            time.sleep(1)
        sync(descriptor)
    macos.sync = slow_sync
    def ask(cache):
        job = state.jobs.submit(Ask(cache.id, "Why?", reply_options=ReplyOptions(Sampling(0, max_tokens=50))))
        job.reported.connect(watch)
        job.ended.connect(quit)
    job = state.jobs.submit(Create(tuple(range(10, 400)), model, "Name"), "Reading")
    job.reported.connect(watch)
    job.finished.connect(ask)
app.Application.open_soon = begin
app.main()
"""


@pytest.mark.parametrize("moment", ["reading", "in a save", "replying", "idle"])
def test_the_app_exits_cleanly_at_any_moment(preheat, llama, home, moment):
    done = subprocess.run([sys.executable, "-c", QUIT_WHEN, moment, llama], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    assert "Traceback" not in done.stderr + (home / "logs" / "preheat.log").read_text()
    (cache,) = preheat.caches()
    assert cache.offset == 390 or (moment == "reading" and cache.offset > 0)
    assert not list(home.rglob("*.tmp.*"))


def test_a_second_launch_hands_its_files_to_the_first(preheat, llama, tmp_path, qtbot):
    copy = preheat.export(preheat.create(text="Text", model=llama), tmp_path / "copy").path
    with subprocess.Popen(APP) as first:
        try:
            qtbot.waitUntil(lambda: os.path.exists(tmp_path / "home" / "window.lock"), timeout=60_000)
            assert subprocess.run([*APP, copy], timeout=60).returncode == 0
            qtbot.waitUntil(lambda: len(preheat.caches()) == 2, timeout=120_000)
        finally:
            first.send_signal(signal.SIGINT)
    assert first.returncode == 0


def test_the_self_test_passes_and_can_fail(llama):
    good, bad = (
        subprocess.run([*APP, "--self-test", "--model", m], capture_output=True, text=True) for m in (llama, "/none")
    )
    assert (good.returncode, good.stdout.count("\nok  ")) == (0, 8) and str(llama) not in good.stdout
    assert bad.returncode == 1 and "no model at “MODEL”" in bad.stdout and "ok      Scans" in bad.stdout
    assert "/none" not in bad.stdout + bad.stderr


def test_a_long_job_calls_for_attention_when_it_ends(start, llama, folder, monkeypatch):
    told = []
    monkeypatch.setattr(bar, "LONG_JOB_SECONDS", 0)
    monkeypatch.setattr(bar.JobBar, "isActiveWindow", lambda _: False)
    monkeypatch.setattr(bar.QSystemTrayIcon, "isSystemTrayAvailable", lambda: True)
    monkeypatch.setattr(bar.QSystemTrayIcon, "showMessage", lambda _, *words: told.append(words))
    user = start()
    user.open_sheet([str(folder)], str(llama)).accept()
    assert user.until("the notification", lambda: told) == [("Reading papers", "Finished.")]


def test_the_self_test_waits_as_long_as_a_job_shows_life(start, monkeypatch):
    user, now = start(), [0]
    monkeypatch.setattr(driver, "time", SimpleNamespace(monotonic=lambda: now[0]))
    job = Job(Search("words"), "Downloading", user.state.jobs)
    user._follow(job)

    def an_hour(*, with_progress):
        now[0] += 60
        if with_progress:
            job.reported.emit(Stage("Downloading"))
        return now[0] % 3600 == 0

    user.until("the download", partial(an_hour, with_progress=True))
    with pytest.raises(driver.StepFailedError, match="Gave up waiting for the download"):
        user.until("the download", partial(an_hour, with_progress=False))
