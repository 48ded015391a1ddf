"""Makes the manual's screenshots from the real window and the real model. It needs a display."""

import os
import tempfile
from pathlib import Path

os.environ["QT_SCALE_FACTOR"] = "2"

from preheat.conversation import Sampling
from preheat.store.settings import Home
from preheat_gui.app import Application, prepare
from preheat_gui.new_cache.sheet import NewCacheSheet
from preheat_gui.self_test import Driver
from preheat_gui.window import MainWindow

ROOT = Path(__file__).resolve().parents[1]
MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
QUESTION = 'Which sentence says when the landlord may raise the rent? Put it in "quotation marks".'


def save(widget, name):
    driver.pause(300)
    (ROOT / "docs" / "images").mkdir(exist_ok=True)
    widget.grab().save(str(ROOT / "docs" / "images" / f"{name}.png"))


def start_reading(sheet, chunks):
    driver.until("the forecast", lambda: sheet.estimate)
    sheet.primary.click()
    job = state.jobs.builds()[0]
    driver.until("the reading", lambda: not state.jobs.builds() or (job.progress and job.progress.chunk >= chunks))
    return job


with tempfile.TemporaryDirectory() as folder:
    app = Application()
    Home(folder).change(last_model=MODEL, appearance="light", sampling={MODEL: Sampling(temperature=0)})
    prepare("light")
    window = MainWindow(Home(folder))
    window.resize(1120, 640)
    window.show()
    driver = Driver(window)
    workspace = app.workspace = driver.workspace
    state = workspace.state

    sheet = driver.open_sheet([str(ROOT / "core" / "preheat" / "sources" / "ocr")], MODEL)
    driver.until("the forecast", lambda: sheet.estimate)
    save(sheet, "new-cache")
    sheet.name.setText("Scanner code")
    start_reading(sheet, 12).stop()
    driver.until("the stop", lambda: not state.jobs.builds())

    workspace.commands.try_sample()
    start_reading(driver.showing(NewCacheSheet), 1000)
    lease = driver.until("the lease", workspace.browser.chosen)
    driver.ask(QUESTION)

    sheet = driver.open_sheet([str(ROOT / "docs" / "app.md")], MODEL)
    sheet.name.setText("User manual")
    start_reading(sheet, 7)
    workspace.browser.sidebar.choose(lease.id)
    workspace.browser.sidebar.view.setFocus()
    driver.pause(1500)
    workspace.browser.cache_page().chat.transcript.views[-1].passages.rows[0].click()
    driver.until("the source", lambda: not state.viewing.pending)
    save(window, "chat")
    window.close()
