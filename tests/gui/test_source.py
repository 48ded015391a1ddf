"""Passages under a reply, and their source beside the chat."""

import pytest
from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices, QFontDatabase, QGuiApplication
from PySide6.QtTest import QTest

from preheat.conversation import Ending
from preheat.sources.passages.find import find_citations
from preheat.store.chats import Turn
from tests.support.documents import bar_chart, make_docx, make_docx_with_picture, make_pdf, paragraph, run, write
from tests.support.driving import library_of, save_chat

PAGES = [["The flat is on the second floor."], ["The deposit is not returned before May.", "Keys cost 25 euros."]]


@pytest.fixture
def chatted(start, preheat, llama):
    def chatted(path, question, reply):
        cache = preheat.create(path, model=llama)
        record = library_of(preheat).record(cache)
        found = find_citations(cache.id, record.document, record.reach, question, reply)
        save_chat(
            preheat, cache, "c", [Turn(question, reply, "", Ending.FINISHED, "", found.quotes, passages=found.passages)]
        )
        user = start()
        user.sees("1 source")
        return user, user.chat.transcript.views[0], user.page.source

    return chatted


def looks(user):
    user.until("the source", lambda: not user.state.source_queue.pending)


def highlighted(source):
    _, mark = source.text.box.extraSelections()
    return mark.cursor.selectedText()


def test_a_highlight_stays_readable_when_the_appearance_changes(chatted, tmp_path):
    user, turn, source = chatted(write(tmp_path / "a", {"a.txt": PAGES[1][1]}) / "a.txt", "What do keys cost?", "25.")
    turn.passages.rows[0].click()
    looks(user)
    for appearance in ("dark", "light"):
        user.state.preferences.change(appearance=appearance)
        _, mark = source.text.box.extraSelections()
        style = mark.format
        text = style.foreground() if style.foreground().style() != Qt.BrushStyle.NoBrush else source.palette().text()
        assert abs(text.color().lightness() - style.background().color().lightness()) > 128


def test_one_click_opens_the_real_page_beside_the_chat(chatted, tmp_path, monkeypatch):
    user, turn, source = chatted(make_pdf(tmp_path / "lease.pdf", PAGES), "What do keys cost?", "25.")
    user.press("Ctrl+0", "Return")
    turn.passages.rows[0].click()
    looks(user)
    assert source.page.isVisible() and turn.isVisible() and user.window.width() == 900
    assert source.place.text() == "p. 2 · Repeated in the reply"
    (mark,) = source.page.sheet.marks
    assert mark.top() < 86 / 792 < mark.bottom()

    user.choose_menu("Find")
    QTest.keyClicks(user.window.focusWidget(), "SECOND floor")
    looks(user)
    assert (source.place.text(), source.finder.count.text(), len(source.page.sheet.marks)) == ("p. 1", "1 of 1", 1)
    opened = []
    monkeypatch.setattr(QDesktopServices, "openUrl", opened.append)
    user.click("Open Original")
    assert opened == [QUrl.fromLocalFile(tmp_path / "lease.pdf")]
    QTest.keyClick(source.finder.field, Qt.Key.Key_Escape)
    assert not source.isVisible()
    user.click("Copy the reply")
    assert "lease.pdf p. 2 (repeated): “Keys cost 25 euros.”" in QGuiApplication.clipboard().text()


@pytest.mark.parametrize(
    ("fate", "words"),
    [(lambda path: make_pdf(path, [["Other."]]), "has changed"), (lambda path: path.unlink(), "no longer there")],
)
def test_a_changed_or_missing_file_shows_the_stored_text_and_says_so(chatted, tmp_path, fate, words):
    user, turn, source = chatted(
        make_pdf(tmp_path / "lease.pdf", PAGES), "Deposit?", '"The deposit is … returned before May"'
    )
    assert "shortened" in turn.reply.toPlainText() and "“not”" in user.sees("A quotation is shortened")
    fate(tmp_path / "lease.pdf")
    turn.reply.anchorClicked.emit(QUrl("quote:0"))
    looks(user)
    assert "as it was stored" in user.sees(f"The file {'is ' * ('no' in words)}{words}") and not source.page.isVisible()
    assert highlighted(source) == "The deposit is not returned before May"


def test_code_has_its_line_numbers_and_closest_is_not_called_proof(chatted, tmp_path):
    path = write(tmp_path, {"fees.py": "import math\n\ndef late_fee(days):\n    return days\n"}) / "fees.py"
    user, _, source = chatted(path, "Where is the late fee?", "Somewhere.")
    user.click("fees.py line 3 (closest, not proof): def late_fee(days): return days")
    looks(user)
    fixed = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont).family()
    assert (source.text.box.first_line, source.text.box.font().family()) == (1, fixed)
    user.state.preferences.change(appearance="dark")
    assert {box.font().family() for box in (source.text.box, user.page.details.metadata)} == {fixed}
    assert highlighted(source).startswith("def late_fee") and source.open_original.text() != "Open Original"


def test_a_reply_without_a_passage_says_so_and_details_keep_the_notices(chatted, tmp_path):
    path = make_docx(tmp_path / "a.docx", paragraph("It costs 900.", run("Or less.", "<w:vanish/>")))
    user, turn, _ = chatted(path, "Capital of France?", "Paris.")
    assert user.sees("No passage in the sources is close") and not turn.passages.rows
    user.page.show_tab("Details")
    assert user.page.details.overview.notices.box.toPlainText() == "“a.docx” has hidden text, which was left out."


def test_the_sheet_says_what_it_leaves_out_and_takes_a_file_back(start, llama, tmp_path):
    root = write(tmp_path / "app", {"main.py": "caf\xe9 = 1".encode("cp1252"), "keys.py": f"KEY = 'AKIA{'Q' * 16}'"})
    user = start()
    sheet = user.open_sheet([str(root)], str(llama))
    model = sheet.sources.model
    user.until("the sources", lambda: model.skipped)
    assert ["encoding" in model.remark(model.item(0)), "credentials" in model.remark(model.item(1))] == [True, True]
    assert len(model.document().notices()) == 2
    model.tick([1], True)
    user.until("the second source", lambda: "AKIA" in model.document().text)
    sheet.reject()


def test_the_passage_of_a_chart_shows_its_picture(chatted, tmp_path):
    path = make_docx_with_picture(tmp_path / "a.docx", bar_chart(), "Flats are let. " * 20, "Figure 1. Share let")
    user, turn, source = chatted(path, "What is the share in Leeds?", "82%.")
    turn.passages.rows[0].click()
    looks(user)
    assert source.page.isVisible() and not source.pager.isVisible()
    user.click("Text", source)
    assert "82%" in highlighted(source)
