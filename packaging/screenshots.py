"""Makes the manual's screenshots from the real window and the real model. It needs a display."""

import os
import tempfile
from pathlib import Path

os.environ["QT_SCALE_FACTOR"] = "2"

from PySide6.QtGui import QFont, QGuiApplication, QPageSize, QPdfWriter, QTextDocument

from preheat.conversation import Sampling
from preheat.store.settings import Home
from preheat_gui.app import Application, prepare
from preheat_gui.self_test.driver import Driver
from preheat_gui.serving.sheet import ServingSheet
from preheat_gui.table.questions_sheet import QuestionsSheet
from preheat_gui.window import MainWindow

ROOT = Path(__file__).resolve().parents[1]
MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
QUESTION = "How long is the notice period?"
QUESTIONS = """Who is the supplier?
On what date does it end? [date]
How long is the notice period? [number]
Does English law govern it? [yes/no]"""
# Invented, like the sample lease.
CONTRACTS = [
    ("Catering", "Fenwick Kitchens", "30 June 2027", "30 days"),
    ("Cleaning", "Brightwell Services", "31 March 2028", "60 days"),
    ("Hosting", "Northgate Systems", "31 December 2027", "90 days"),
    ("Security", "Harlow Guarding", "30 September 2029", "45 days"),
    ("Transport", "Medway Freight", "31 January 2028", "14 days"),
]
CONTRACT = """## {0} Agreement

This agreement is between Alder Works Ltd (the Customer) and {1} Ltd (the Supplier).

**1. Services.** The Supplier provides the services with reasonable care and skill.

**2. Term.** This agreement ends on {2}.

**3. Notice.** Either party may end it sooner in writing. The notice period is {3}.

**4. Fees.** The Customer pays each invoice within the month after it is received.

**5. Law.** The law of England and Wales governs this agreement.
"""


def save(widget, name):
    driver.until("the source", lambda: not state.source_queue.pending)
    driver.pause(600)
    widget.grab().save(str(ROOT / "docs" / "images" / f"{name}.png"))


def read(sheet):
    driver.until("the forecast", lambda: sheet.estimate)
    sheet.primary.click()
    driver.until("the reading", lambda: not state.jobs.builds())


def write_contracts(folder):
    folder.mkdir()
    for facts in CONTRACTS:
        writer, text = QPdfWriter(str(folder / f"{facts[0]}.pdf")), QTextDocument()
        writer.setPageSize(QPageSize(QPageSize.PageSizeId.A5))
        text.setDefaultFont(QFont("DejaVu Serif", 12))
        text.setMarkdown(CONTRACT.format(*facts))
        text.print_(writer)
    return str(folder)


def reading(folder):
    folder.mkdir()
    for name in ("app", "contracts", "library"):
        (folder / f"{name}.md").write_text((ROOT / "docs" / f"{name}.md").read_text()[:2400])
    sheet = driver.open_sheet([str(folder)], MODEL)
    driver.until("the forecast", lambda: sheet.estimate)
    sheet.grouping.modes.choose(1)
    driver.until("the forecast", sheet.primary.isEnabled)
    sheet.primary.click()
    (job,) = driver.until("the job", state.jobs.builds)
    driver.until("half of it", lambda: job.progress and job.progress.offset > 0.45 * job.progress.total_tokens)
    save(window, "reading")
    driver.until("the reading", lambda: not state.jobs.builds())


def table(contracts):
    sheet = driver.open_sheet([contracts], MODEL)
    driver.until("the forecast", lambda: sheet.estimate)
    save(sheet, "new-cache")
    read(sheet)
    pane = driver.until("the collection", browser.page).table
    QGuiApplication.clipboard().setText(QUESTIONS)
    pane.view.paste()
    driver.click("Answer", driver.showing(QuestionsSheet))
    driver.until("the cells", lambda: pane.model.rowCount() and not pane.model.due and not state.jobs.running())
    pane.view.setCurrentIndex(pane.model.index(0, 1))
    pane.toggle_checked()
    pane.view.setCurrentIndex(pane.model.index(2, 1))
    pane.view.setFocus()
    driver.until("the passage", pane.panel.source.isVisible)
    save(window, "table")


def chat_and_search():
    driver.ask(QUESTION)
    browser.ensure_page().chat.transcript.views[-1].passages.rows[0].click()
    save(window, "chat")
    browser.focus_search()
    browser.search.setText("notice period")
    driver.until("the hits", lambda: browser.results.hits.rows)
    browser.results.hits.setCurrentRow(0)
    save(window, "search")


def serving():
    state.preferences.change(serving=True)
    driver.until("the server", lambda: state.serving.url)
    workspace.commands.open_serving()
    sheet = driver.showing(ServingSheet)
    driver.until("the settings", sheet.clients.count)
    sheet.clients.setCurrentText("Continue")
    save(sheet, "serving")
    sheet.accept()


with tempfile.TemporaryDirectory() as folder:
    app = Application()
    Home(folder).change(last_model=MODEL, appearance="light", sampling={MODEL: Sampling(temperature=0, max_tokens=60)})
    prepare("light")
    window = MainWindow(Home(folder))
    window.resize(1200, 780)
    window.show()
    driver = Driver(window)
    workspace = app.workspace = driver.workspace
    state, browser = workspace.state, workspace.browser
    driver.until("the library", lambda: state.library.is_open)
    reading(Path(folder, "Handbook"))
    table(write_contracts(Path(folder, "Suppliers")))
    browser.sidebar.choose(browser.chosen().caches[2].id)
    chat_and_search()
    serving()
    window.close()
