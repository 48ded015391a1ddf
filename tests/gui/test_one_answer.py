"""One answer from several documents, in the window."""

import pytest
from PySide6.QtCore import QUrl
from PySide6.QtWidgets import QPushButton

from preheat.answers import gather
from preheat_gui.widgets.messages import Placeholder
from tests.jobs.test_look_up import COMPARE, STUDIES
from tests.support.documents import write
from tests.support.driving import ask
from tests.support.formats import script_by_document

REPLY = "Oslo had 412 participants. The cohort counted 96 [9]."


@pytest.fixture
def user(start, preheat, llama, tmp_path, monkeypatch):
    preheat.collect(write(tmp_path / "papers", STUDIES | {"more.txt": "Nothing else."}), model=llama)
    script_by_document(
        monkeypatch, llama, {"Question: ": REPLY, "about all of these": "Sleep and diet.", "": "Some of it."}
    )
    user = start()
    user.wants_short_replies(llama, 60)
    user.page.show_tab("Chat")
    return user


def switch(user, button):
    versions = len(user.chat.turns[-1].earlier)
    user.click(button)
    user.until("the reply", lambda: len(user.chat.turns[-1].earlier) > versions and not user.chat.is_replying)
    return user.chat.turns[-1]


def test_each_mark_opens_its_passage(user):
    user.ask(COMPARE)
    user.sees("Looked up in 4 documents. lima.txt and oslo.txt had something to say.")
    (turn,), block = user.chat.turns, user.chat.transcript.views[-1].reply
    numbers = {passage.source: passage.number for passage in turn.passages}
    shown = f"Oslo had 412 participants. {numbers['oslo.txt']} The cohort counted 96 no passage . {numbers['lima.txt']}"
    assert " ".join(block.toPlainText().split()) == shown and turn.reply == REPLY
    for name, number in numbers.items():
        assert f'href="passage:{number}"' in block.toHtml()
        block.anchorClicked.emit(QUrl(f"passage:{number}"))
        user.until(name, lambda name=name: user.page.source.text.box.toPlainText() == STUDIES[name])


def test_the_user_switches_the_approach_and_asks_all(user, monkeypatch):
    monkeypatch.setattr(gather, "SECONDS", 0)
    user.ask(COMPARE)
    user.sees("Looked up in 3 of 4 documents.")
    assert switch(user, "Ask All").consulted.asked == switch(user, "Regenerate").consulted.asked == 4
    assert switch(user, "Overview").reply == "Sleep and diet."
    assert switch(user, "Regenerate").consulted.approach == "overview"
    assert switch(user, "One Reply for Each").reply.count("Some of it.") == 4


def test_a_reply_that_was_cut_short_goes_on_in_place(start, preheat, llama, tmp_path):
    papers = preheat.collect(write(tmp_path / "papers", STUDIES), model=llama)
    user = start()
    user.wants_short_replies(llama, 4)
    user.page.show_tab("Chat")
    user.until("the model", lambda: user.chat.traits)
    user.ask(COMPARE)
    user.click("Continue")
    user.until("the rest", lambda: user.chat.turns[0].reply_tokens > 4 and not user.chat.is_replying)
    assert [turn.reply for turn in user.chat.turns] == [ask(preheat, papers, COMPARE, max_tokens=8).reply]


def test_the_windows_own_suggestion_is_an_overview(user):
    user.click("Summarise this in a few sentences.")
    user.sees("An overview, from summaries of 4 documents.")


def test_caches_are_asked_together_and_the_question_becomes_a_column(start, preheat, llama):
    caches = [preheat.create(text=STUDIES[name], model=llama, name=name) for name in ("oslo.txt", "lima.txt")]
    user = start()
    user.wants_short_replies(llama)
    user.workspace.browser.sidebar.view.selectAll()
    user.sees("2 selected")
    user.pause(50)
    buttons = [each for each in user.showing(Placeholder).findChildren(QPushButton) if each.isVisible()]
    assert len(buttons) == 5 and all(each.width() >= each.sizeHint().width() for each in buttons)
    user.click("Ask Together")
    user.sees("together.")
    for question in (COMPARE, "And who paid?"):
        user.ask(question)
        assert {each.cache for each in user.chat.turns[-1].passages} == {cache.id for cache in caches}
    user.click("Add as a Column")
    user.click("Answer")
    user.until("the table", lambda: user.page.table.isVisible() and user.page.table.model.rowCount() == 2)
    user.waits_for_jobs()
    assert [each.text for each in user.page.table.model.table.questions] == ["And who paid?"]
