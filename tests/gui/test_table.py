"""Collections and their tables, as a user meets them."""

from dataclasses import replace

import openpyxl
import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtGui import QGuiApplication
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QLineEdit, QMessageBox

from preheat.errors import BusyError
from preheat.events import CellsSaved
from preheat.ingest.requests import Create
from preheat.store.tables import Tables
from preheat_gui import theme
from preheat_gui.library.collection_sheet import AddToCollectionSheet
from preheat_gui.source.citation import Citation
from preheat_gui.state import source_watcher
from preheat_gui.table.questions_sheet import QuestionsSheet
from preheat_gui.widgets.dialogs import Sheet
from tests.support import tiny
from tests.support.documents import make_docx, make_pdf, write
from tests.support.driving import library_of
from tests.support.formats import script_by_document

Key = Qt.Key
LONG = [[*tiny.prose(72, page).split("\n")] for page in range(6)]
QUESTIONS = "What is the notice period? [number]\nDoes it renew itself? [yes/no]"


@pytest.fixture
def contracts(tmp_path):
    folder = write(tmp_path / "contracts", {"bad.pdf": "%PDF-1.4 torn", "plain.txt": "Pets are welcome."})
    make_docx(folder / "hosting.docx", "The notice period is 30 days.")
    make_pdf(folder / "master.pdf", [*LONG[:4], ["The notice period is 60 days.", *LONG[4]], LONG[5]])
    return folder


@pytest.fixture
def short(models, monkeypatch):
    model = models(max_position_embeddings=600)
    script_by_document(monkeypatch, model, {"itself?": "Yes", "60 days": "60 days", "30 days": "30 days"})
    return model


def table_of(user):
    user.until("the collection", lambda: user.chosen_collection() and user.page.isVisible())
    return user.page.table


def paste_questions(user, text):
    QGuiApplication.clipboard().setText(text)
    table_of(user).view.paste()
    user.click("Answer", user.showing(QuestionsSheet))


def filled(user, cells):
    table = table_of(user)

    def texts():
        rows = range(table.model.rowCount())
        return [[table.model.index(row, at).data() for at in range(table.model.columnCount())] for row in rows]

    user.until("the cells", lambda: sum(map(bool, (text for row in texts() for text in row))) >= cells)
    user.waits_for_jobs()
    user.settles()
    return texts()


def press(table, row, column, *keys):
    table.view.setCurrentIndex(table.model.index(row, column))
    for key in keys:
        QTest.keyClick(table.view, key)


@pytest.mark.as_mac
def test_from_a_drop_to_a_spreadsheet_with_a_quit_half_way(start, contracts, short, tmp_path, spy):
    user = start()
    sheet = user.drop(contracts)
    sheet.picker.choose(str(short))
    user.sees("3 documents in ")
    user.click("Read")
    user.state.jobs.added.connect(lambda job: job.reported.connect(lambda e: isinstance(e, CellsSaved) and job.pause()))
    paste_questions(user, QUESTIONS)
    user.until("the first cell", lambda: any(table_of(user).model.index(0, at).data() for at in range(2)))
    user.quit()

    user = start()
    user.expects_failures()
    assert filled(user, 6) == [["30 days", "Yes"], ["60 days", "Yes"], ["Not stated", "Yes"], ["", ""]]
    assert user.names() == ["contracts"] and user.sees("4 documents, 1 not read")
    press(table := table_of(user), 3, 0)
    assert user.sees("damaged PDF")
    press(table, 1, 0, Key.Key_Space)
    user.until("the page", lambda: table.panel.source.isVisible() and not user.state.source_queue.pending)
    assert table.panel.source.place.text().startswith("p. 5") and table.panel.source.pager.caption.text() == "5 of 6"
    user.until("the tick", table.panel.card.checked.isChecked)

    spy.reset()
    paste_questions(user, "Why?")
    filled(user, 9)
    assert spy.fed < 100 * len(user.state.library.caches)
    user.click("Export…")
    user.answer_file_dialog(tmp_path / "out.xlsx")
    user.sees("Exported “out.xlsx”")
    row = [cell.value for cell in openpyxl.load_workbook(tmp_path / "out.xlsx")["Answers"][3]]
    assert (row[:2], row[3:5]) == (["master.pdf", 60], ["master.pdf p. 5", "Checked."])


def test_a_cell_is_corrected_copied_outdated_and_taken_to_a_chat(start, preheat, contracts, short):
    preheat.table(preheat.collect(contracts, model=short), QUESTIONS.split("\n"))
    user = start()
    filled(user, 6)
    press(table := table_of(user), 0, 0, Key.Key_Return)
    QTest.keyClicks(editor := table.view.findChild(QLineEdit), "45 days")
    table.model._arrange()
    assert editor.text() == "45 days"
    user.quit()

    user = start()
    assert filled(user, 6)[0][0] == "45 days"
    (table := table_of(user)).view.selectAll()
    table.view.copy()
    assert QGuiApplication.clipboard().text().split("\n")[:2] == [
        "Document\tWhat is the notice period?\tDoes it renew itself?",
        "hosting.docx\t45 days\tYes",
    ]
    make_docx(contracts / "hosting.docx", "The notice period is 60 days.")
    user.until("the mark", lambda: table.model.cell(table.model.index(0, 1)).cell_view.state == "out of date")
    user.click("Update and Answer")
    user.until("the update", lambda: table.model.due)
    user.until("the answer", lambda: not table.model.due)
    assert filled(user, 6)[0] == ["45 days", "Yes"]

    press(table, 1, 0)
    user.click("Ask in a Chat")
    page = user.page
    assert (
        page.heading.text() == "master.pdf" and page.chat.composer.field.toPlainText() == "What is the notice period?"
    )
    user.click("Send")
    user.until("the reply", lambda: page.chat.turns and not page.chat.is_replying)
    assert page.chat.turns[0].reply == "60 days"
    page.chat.transcript.views[-1].passages.rows[0].click()
    user.until("the source", lambda: page.source.isVisible() and page.source.place.text().startswith("p. 5"))


def test_one_files_page_never_stands_under_anothers_name(start, preheat, short, tmp_path):
    paths = [make_pdf(tmp_path / f"{days}.pdf", [[f"The notice period is {days} days."]]) for days in (30, 60)]
    preheat.table(preheat.collect(paths, model=short), QUESTIONS.split("\n")[:1])
    user, was_blank = start(), []
    filled(user, 2)
    press(table := table_of(user), 0, 0)
    sheet = table.panel.source.page.sheet
    user.until("the first page", lambda: sheet.marks)
    table.panel.source.shown.connect(lambda: was_blank.append(sheet.image.isNull()))
    press(table, 1, 0)
    user.until("the second page", lambda: was_blank and sheet.marks)
    assert was_blank[0] and table.panel.source.name.text() == "60.pdf"


def test_a_text_that_is_too_long_is_read_in_parts_with_one_click(start, contracts, short):
    user = start()
    user.expects_failures()
    sheet = user.drop(contracts / "master.pdf")
    sheet.picker.choose(str(short))
    user.click("Read in Parts")
    user.until("the parts", lambda: (collection := user.chosen_collection()) and len(collection.caches) > 1)
    user.waits_for_jobs()
    assert user.names() == ["master"] and not any(cache.is_unfinished for cache in user.state.library.caches.values())


def test_code_goes_together_unless_the_user_says_otherwise(start, llama, tmp_path):
    user, submitted = start(), []
    sheet = user.drop(write(tmp_path / "app", {"a.py": "a = 1", "b.py": "b = 2", "README.md": "Hello"}))
    sheet.picker.choose(str(llama))
    sheet.submitted.connect(submitted.append)
    user.until("the forecast", lambda: sheet.estimate)
    assert sheet.grouping.together is None
    user.click("One cache for each document")
    user.sees("3 documents")
    user.click("All together")
    user.click("Read")
    assert isinstance(user.until("the job", lambda: submitted)[0], Create)


def test_caches_are_put_in_a_collection_which_opens_renames_and_goes_as_one(start, preheat, llama):
    for name in ("One", "Two"):
        preheat.create(text=name, model=llama, name=name)
    user = start()
    (view := user.workspace.browser.sidebar.view).selectAll()
    user.click("Put in a Collection…")
    user.click("Add", user.showing(AddToCollectionSheet))
    user.until("the collection", lambda: user.names() == ["My documents"])
    QTest.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=QPoint(20, 20))
    assert user.names() == ["My documents", "Two", "One"]
    QTest.keyClick(view, Key.Key_Down)
    user.choose_menu("Take Out of Its Collection")
    user.until("the cache", lambda: len(user.state.library.parents) == 1)
    user.workspace.browser.sidebar.choose(user.state.library.collections[0].id)
    QTest.keyClick(view, Key.Key_Left)
    user.choose_menu("Rename…")
    QTest.keyClicks(field := user.showing(Sheet).findChild(QLineEdit), "Ours")
    QTest.keyClick(field, Key.Key_Return)
    user.until("the name", lambda: sorted(user.names()) == ["Ours", "Two"])
    user.choose_menu("Move to Trash…")
    user.click("Move to Trash", user.showing(QMessageBox))
    user.until("the deletion", lambda: user.names() == ["Two"] and len(user.state.library.caches) == 1)


def test_a_list_is_used_again_and_what_was_typed_is_kept(start, preheat, contracts, short):
    preheat.table(preheat.collect(contracts / "plain.txt", model=short), QUESTIONS.split("\n"))
    preheat.collect([contracts / "plain.txt", contracts / "hosting.docx"], model=short, name="Other")
    user = start()
    user.click("Add Questions…")
    QTest.keyClicks(user.showing(QuestionsSheet).box, "Why?")
    user.click("Cancel")
    user.click("Add Questions…")
    (sheet := user.showing(QuestionsSheet)).earlier.menu().actions()[0].trigger()
    assert sheet.box.toPlainText() == f"Why?\n{QUESTIONS}"
    user.click("Answer", sheet)
    assert filled(user, 6)[1][1:] == ["30 days", "Yes"]


def test_each_cell_is_drawn_in_its_place(start, preheat, contracts, short):
    questions = [f"What does clause {number} say?" for number in range(12)]
    preheat.table(preheat.collect(contracts, model=short), questions, max_tokens=2)
    user = start()
    filled(user, 36)
    view, model = table_of(user).view, table_of(user).model

    def tinted():
        """The cells whose corners do not have the page's colour."""
        picture, row = view.viewport().grab().toImage(), view.rowViewportPosition(1) + 2
        corners = {at: view.columnViewportPosition(at) + 2 for at in range(12)}
        on_screen = {at: x for at, x in corners.items() if 0 <= x < picture.width()}
        return [at for at, x in on_screen.items() if picture.pixelColor(x, row) != theme.colours().base]

    view.setCurrentIndex(model.index(1, 11))
    view.horizontalScrollBar().setValue(view.horizontalScrollBar().maximum())
    assert tinted() == [11] and view.columnAt(0) > 0


def test_many_changed_sources_are_announced_together(start, preheat, llama, tmp_path, monkeypatch):
    monkeypatch.setattr(source_watcher, "_SECONDS_AT_A_TIME", 60)
    folder = write(tmp_path / "notes", {f"{number}.txt": f"Note {number}." for number in range(8)})
    collection = preheat.collect(folder, model=llama)
    user, announcements = start(), []
    sources = user.workspace.state.sources
    user.until("the first look", lambda: sources._timer.isActive() and not sources._due)
    sources.found.connect(lambda: announcements.append(len(sources.changes)))
    write(folder, {f"{number}.txt": "Quite another note." for number in range(8)})
    sources.check_all()
    user.until("the changes", lambda: len(sources.changes) == 9)
    assert len(announcements) <= 2 and len(sources.changes[collection.id].changed) == 8


def test_a_collection_that_was_first_shown_empty_opens_on_its_table(start, preheat, llama, contracts):
    preheat.collect([contracts / "plain.txt", contracts / "hosting.docx"], model=llama)
    table_of(user := start())
    page, collection = user.page, user.chosen_collection()
    page.show_target(replace(collection, id="new", documents=()))
    assert page.collection_details.isVisible()
    page.show_target(replace(collection, id="new"))
    assert page.table.isVisible()


def test_a_part_leaves_its_collection_only_after_a_warning(start, preheat, contracts, short):
    collection = preheat.collect([contracts / "master.pdf", contracts / "plain.txt"], model=short)
    user = start()
    user.workspace.commands.take_out(collection.documents[0].caches[0])
    box = user.showing(QMessageBox)
    assert "all of “master.pdf”" in box.text() and "Its chats, table rows" in box.informativeText()
    user.click("Take Out", box)
    user.until("its leaving", lambda: len(user.state.library.parents) == 1)


@pytest.mark.parametrize(("gone", "is_dropped"), [(["a.txt"], True), (["a.txt", "b.txt"], False)])
def test_a_document_that_lost_some_of_its_files_is_outdated_and_an_update_asks(
    start, preheat, llama, tmp_path, gone, is_dropped
):
    folder = write(tmp_path / "pair", {"a.txt": "Rent is due.", "b.txt": "Pets are welcome."})
    pair = preheat.create(folder, model=llama)
    collection = preheat.update(preheat.collect(text="Other.", model=llama), add_caches=[pair])
    preheat.table(collection, ["What is due?"], max_tokens=2)
    for name in gone:
        (folder / name).unlink()
    user = start()
    filled(user, 2)
    sources, model = user.state.sources, table_of(user).model
    sources.check_all()
    user.until("the comparison", lambda: sources.changes.get(pair.id) and not sources._due)
    user.settles()
    assert (model.cell_at(1, 0).cell_view.state == "out of date") is is_dropped
    user.workspace.commands.update(user.state.library.listed()[collection.id])
    assert bool(user.showing(QMessageBox)) is is_dropped
    user.recover()
    user.waits_for_jobs()


def test_questions_that_the_library_refuses_stay_typed(start, preheat, llama, contracts, monkeypatch):
    def refuse(*_):
        raise BusyError("The library is busy.", "Try again.")

    preheat.collect([contracts / "plain.txt", contracts / "hosting.docx"], model=llama)
    user = start()
    user.expects_failures()
    with monkeypatch.context() as patch:
        patch.setattr(Tables, "create", refuse)
        patch.setattr("sys.excepthook", lambda kind, error, trace: user.workspace.report(error))
        paste_questions(user, "Why?")
        user.sees("The library is busy")
    user.click("Add Questions…")
    sheet = user.showing(QuestionsSheet)
    assert sheet.box.toPlainText() == "Why?"
    user.click("Answer", sheet)
    table = user.until("the table", lambda: user.state.library.tables)[0]
    user.until("a first answer", lambda: library_of(preheat).tables.changed_cells(table.id, 0)[0])
    for job in user.state.jobs.running():
        job.stop()
    table_of(user).add_questions()
    assert user.showing(QuestionsSheet).box.toPlainText() == ""
    user.recover()


def test_questions_that_do_not_fit_start_another_table(start, preheat, contracts, short, monkeypatch):
    preheat.table(preheat.collect([contracts / "plain.txt", contracts / "hosting.docx"], model=short), ["A?", "B?"])
    monkeypatch.setattr("preheat_gui.table.pane.MAX_QUESTIONS", 3, raising=False)
    filled(user := start(), 4)
    paste_questions(user, QUESTIONS)
    user.until("the questions", lambda: sum(len(table.questions) for table in user.state.library.tables) == 4)
    assert len(user.state.library.tables) == 2 and filled(user, 4)[1] == ["30 days", "Yes"]


def test_a_passage_that_is_gone_leaves_no_other_in_its_place(start, preheat, contracts, short):
    preheat.table(preheat.collect([contracts / "hosting.docx", contracts / "plain.txt"], model=short), ["Notice?"])
    filled(user := start(), 2)
    press(table := table_of(user), 0, 0)
    user.until("the passage", table.panel.source.isVisible)
    table.panel.source.show_citation(
        Citation("Words that it never had.", 0, cache=table.model.rows[1].row.parts[0].cache)
    )
    user.sees("no longer in the sources")
    assert not table.panel.source.isVisible()


def test_read_in_parts_holds_only_for_the_model_that_needed_it(start, contracts, short, llama, hub):
    hub.publish("someone/short", short)
    user = start()
    user.expects_failures()
    sheet = user.open_sheet([str(contracts / "master.pdf")], "someone/short")
    user.click("Read in Parts")
    user.until("the forecast", lambda: sheet.estimate)
    assert sheet.grouping.together
    sheet.picker.choose(str(llama))
    assert sheet.grouping.together is None
    sheet.reject()


def test_the_sheet_shows_the_parsed_list_and_what_it_leaves_out(start, preheat, contracts, short):
    preheat.collect(contracts, model=short)
    user = start()
    user.click("Add Questions…")
    (sheet := user.showing(QuestionsSheet)).append("Question\tType\nRent\tamount\nPaid how?\tcash | card")
    items = map(sheet.parsed.topLevelItem, range(sheet.parsed.topLevelItemCount()))
    assert [(item.text(0), item.text(1)) for item in items] == [
        ("“Question, Type” was left out, since it is the header.", ""),
        ("Rent", "Number"),
        ("Paid how?", "cash or card"),
    ]
    user.click("Cancel")
