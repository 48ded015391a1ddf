"""Working in a table by keyboard and mouse: reviewing, sorting, filtering, changing columns, and undoing."""

import csv

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QMessageBox

from preheat_gui.editing.join_sheet import JoinSheet
from preheat_gui.table.column_sheet import ColumnSheet
from preheat_gui.table.filter_sheet import FilterSheet
from tests.gui.test_table import filled, table_of
from tests.support.documents import make_pdf
from tests.support.formats import script_by_document

PERIODS = {"a.pdf": "3 months", "b.pdf": "14 days", "c.pdf": "1 year"}
LEFT = Qt.MouseButton.LeftButton


def write_contract(path, period, *more):
    make_pdf(path, [[f"The notice period is {period}.", "Invoices are due in 45 days.", *more]])


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "papers").mkdir()
    for name, period in PERIODS.items():
        write_contract(folder / name, period)
    return folder


@pytest.fixture
def user(start, preheat, llama, folder, monkeypatch):
    replies = {"itself?": "Yes"} | {period: period for period in ("6 weeks", *PERIODS.values())}
    script_by_document(monkeypatch, llama, replies)
    preheat.table(
        preheat.collect(folder, model=llama), ["What is the notice period? [number]", "Does it renew itself? [yes/no]"]
    )
    filled(user := start((1240, 820)), 6)
    user.table = table_of(user)
    user.table.view.setCurrentIndex(user.table.model.index(0, 0))
    user.table.view.setFocus()
    return user


def column(user, at=0, field="text"):
    user.settles()
    model = user.table.model
    return [str(getattr(model.cell_at(row, at).cell_view, field)) for row in range(model.rowCount())]


def titles(user):
    user.settles()
    return [user.table.view.columns.title(at) for at in range(user.table.model.columnCount())]


def test_one_key_goes_through_the_doubtful_cells_and_undo_takes_each_step_back(user):
    assert user.table.status.text() == "0 of 6 checked · 3 doubtful"
    user.press("N", "Space", "N", "Return")
    user.types("No")
    user.press("Return", "N", "Space", "N")
    assert column(user, 1, "state") == ["checked", "corrected", "checked"]
    user.sees("No cell needs a look")
    assert user.table.status.text() == "3 of 6 checked"
    user.press("Ctrl+Z", "Ctrl+Z")
    assert (
        column(user, 1, "state") == ["checked", "doubtful", "doubtful"]
        and user.table.view.current().row.name == "b.pdf"
    )
    user.choose_menu("Redo")
    assert column(user, 1) == ["Yes", "No", "Yes"]


def test_a_table_that_is_still_opening_says_so_and_counts_nothing(user):
    table = user.table.model.table
    user.table.model.show_table(None)
    user.table.model.show_table(table)
    assert user.table.status.text() == "Opening the table…" and not user.table.answer_button.isVisible()
    user.sees("0 of 6 checked")


def test_an_open_cell_leaves_room_for_four_columns_and_a_page(user):
    user.until("the page", lambda: user.table.panel.source.page.sheet.marks)
    view, page = user.table.view, user.table.panel.source.page.viewport()
    assert view.viewport().width() >= 4 * view.columnWidth(0) and page.width() > 560 and page.height() > 250


def test_copy_and_export_follow_the_sorted_and_filtered_rows(user, tmp_path):
    user.press("Ctrl+Alt+O")
    assert column(user) == ["14 days", "3 months", "1 year"]
    QTest.mouseClick(user.table.view.columns.viewport(), LEFT, pos=QPoint(40, 10))
    user.press("Ctrl+K")
    user.types("30")
    user.sees("Add a unit")
    assert not user.showing(FilterSheet).primary.isEnabled()
    user.types(" days")
    user.press("Return", "Ctrl+A", "Ctrl+C")
    assert [line[:5] for line in QGuiApplication.clipboard().text().split("\n")[1:]] == ["c.pdf", "a.pdf"]
    user.choose_menu("Export as CSV…")
    user.answer_file_dialog(path := tmp_path / "out.csv")
    user.sees("Exported")
    assert [line[0] for line in csv.reader(path.read_text().splitlines())][1:] == ["c.pdf", "a.pdf"]
    user.press("Ctrl+F")
    user.types("year")
    assert column(user) == ["1 year"]
    user.press("Ctrl+Alt+K")
    assert len(column(user)) == 3 and not user.table.filters.words.text()


def test_columns_are_changed_kept_and_restored(user, start):
    before, width = titles(user), user.table.view.columnWidth(0)
    user.press("Space", "Ctrl+I", "Tab")
    user.types("Notice")
    user.press("Return", "Ctrl+Alt+Right", "Ctrl+Alt+Up")
    assert titles(user) == [before[1], "Notice"] and user.table.view.columnWidth(1) > width
    user.choose_menu("Remove Column")
    user.click("Remove", user.showing(QMessageBox))
    assert titles(user) == before[1:]
    user.press(*["Ctrl+Z"] * 4)
    assert (titles(user), user.table.view.columnWidth(0), column(user, 0, "state")[0]) == (before, width, "checked")
    user.choose_menu("Add a Column for Notes…")
    user.click("Add", user.showing(ColumnSheet))
    user.until("the column", lambda: user.table.view.current().question.is_for_notes)
    user.press("Down")
    user.types("Not Zoe")
    user.press("Return")
    user.quit()
    assert filled(start(), 7)[1][2] == "Not Zoe"


def test_a_column_is_resized_and_moved_by_its_header(user):
    header, before, edge = user.table.view.columns.viewport(), titles(user), user.table.view.columnWidth(0) - 1
    for start, end in ((edge, edge + 40), (40, edge + 170)):
        QTest.mousePress(header, LEFT, pos=QPoint(start, 10))
        for x in (start + 20, end):
            QTest.mouseMove(header, QPoint(x, 10))
        QTest.mouseRelease(header, LEFT, pos=QPoint(end, 10))
        user.settles()
    assert titles(user) == before[::-1] and user.table.view.columnWidth(1) == edge + 41 and not user.table.model.order


@pytest.mark.parametrize("way", ["mouse", "keyboard"])
def test_a_passage_is_chosen_on_the_page(user, way):
    sheet = user.table.panel.source.page.sheet
    user.until("the page", lambda: sheet.words)
    if way == "mouse":
        QTest.mouseClick(sheet, LEFT, pos=sheet.placed(sheet.words[-3][0]).center().toPoint())
        user.click("Use as Passage")
    else:
        user.press("Ctrl+J")
        user.types("are due")
        user.press("Ctrl+Shift+J", "Esc")
    user.settles()
    view = user.table.view.current().cell_view
    assert (view.state, view.passages[0].text) == ("checked", "Invoices are due in 45 days.")


def test_one_click_brings_the_table_up_to_date_and_one_keeps_a_value(user, folder):
    user.press("Space", "Down", "Space")
    write_contract(folder / "a.pdf", "3 months", "A new clause.")
    write_contract(folder / "b.pdf", "6 weeks")
    write_contract(folder / "d.pdf", "1 year")
    user.until("the new row", lambda: len(column(user)) == 4)
    user.click("Update and Answer")
    user.until("the answers", lambda: column(user)[3] and not user.state.jobs.running())
    assert column(user, 0, "state")[:2] == ["checked", "out of date"]
    assert user.sees("Yours: 14 days") and user.sees("New: 6 weeks") and user.sees("“The notice period is 14 days.”")
    user.until("the new page", lambda: user.table.panel.source.page.sheet.marks)
    user.click("Use New")
    assert (column(user)[1], column(user, 0, "state")[1]) == ("6 weeks", "checked")


@pytest.mark.parametrize("is_taken_in", [False, True])
def test_a_new_file_keeps_its_row_while_an_update_runs(user, preheat, folder, is_taken_in):
    model, counts = user.table.model, []
    write_contract(folder / "d.pdf", "1 year")
    user.until("the new row", lambda: len(column(user)) == 4)
    model.updated.connect(lambda: counts.append(model.rowCount()))
    if is_taken_in:
        preheat.update("papers")
    user.state.library.rewritten.emit(list(user.state.library.caches))
    model.refresh()
    user.settles()
    preheat.update("papers")
    user.until("its document", lambda: not model.has_changed_files)
    assert set(counts) == {4}


def test_an_amendment_is_suggested_joined_and_separated(user, folder):
    write_contract(folder / "b amendment.pdf", "6 weeks")
    user.click("Update and Answer")
    user.click("Read Together…")
    user.click("Read Together", user.showing(JoinSheet))
    user.until(
        "one row",
        lambda: [each.row.title for each in user.table.model.rows][1:] == ["b.pdf + b amendment.pdf", "c.pdf"],
    )
    user.waits_for_jobs()
    user.table.view.setCurrentIndex(user.table.model.index(1, 0))
    user.table.view.setFocus()
    user.choose_menu("Read Separately")
    user.click("Keep Apart")
    user.until("no banner", lambda: not user.page._banners.isVisible())
    assert len(column(user)) == 4
