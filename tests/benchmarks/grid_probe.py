"""Opens the real window on a large table, and times each frame of a scroll from corner to corner."""

import json
import sys
import time

from preheat.store.settings import Home
from preheat.tables.filters import RowFilter, StateFilter
from preheat_gui.app import Application, prepare
from preheat_gui.self_test.driver import Driver
from preheat_gui.window import MainWindow

FRAMES = 300

app = Application()
prepare()
window = MainWindow(Home(sys.argv[1]))
window.resize(1440, 900)
window.show()
started, driver = time.perf_counter(), Driver(window)
app.workspace = driver.workspace
driver.until("the collection", driver.workspace.browser.chosen)
table = driver.workspace.browser.ensure_page().table
driver.until("the cells", table.model.rowCount)
opened, frames = time.perf_counter() - started, []
driver.until("the model", lambda: driver.workspace.browser.ensure_page().chat.traits)
for frame in range(FRAMES):
    started = time.perf_counter()
    for bar in (table.view.verticalScrollBar(), table.view.horizontalScrollBar()):
        bar.setValue(bar.maximum() * frame // FRAMES)
    app.processEvents()
    frames.append(1000 * (time.perf_counter() - started))
model, actions = table.model, {}


def measure(name, action):
    """Until its result is saved, read again and drawn."""
    started = time.perf_counter()
    action()
    driver.until(name, lambda: not driver.workspace.state.io_queue.pending)
    app.processEvents()
    actions[name] = 1000 * (time.perf_counter() - started)


measure("Sort", lambda: table.columns.sort(model.questions[0]))
measure("Filter by words", lambda: table.filters.words.setText("contract 0"))
measure("Filter by state", lambda: model.set_filter(RowFilter(state=StateFilter.SETTLED)))
measure("Clear the filter", table.filters.clear)
measure("Next cell", table.review_next)
table.view.setCurrentIndex(model.index(500, 25))
measure("Correct a cell", lambda: table.editor.correct(table.view.current(), "The tenant"))
measure("Undo", driver.workspace.state.undo.undo)
measure("Move a column", lambda: table.columns.move(model.questions[0], 1))
window.close()
print(json.dumps({"opened": opened, "frames": frames, "actions": actions}))
