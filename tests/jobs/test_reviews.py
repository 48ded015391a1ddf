"""Ticks and corrections keep to their passages while documents and columns change."""

import subprocess
import zipfile

import pytest

from preheat import Notice, Preheat, PreheatError
from preheat.answers.fill import Fill
from preheat.store.reviews import undo_change
from preheat.tables.questions import AnswerType, Question
from tests.support import tiny
from tests.support.documents import write
from tests.support.driving import cli_command, greedy, library_of
from tests.support.formats import script_by_document
from tests.support.tables import change, shown, tick, views

TEXT = "The notice period is 60 days.\n\nInvoices are due in 45 days.\n\nThe warranty lasts forty-five days."
NOTICE, DUE = "What is the notice period? [number]", "When are invoices due? [number]"


@pytest.fixture
def prompts(monkeypatch, llama):
    return script_by_document(monkeypatch, llama, {"90 days": "90 days", "60 days": "60 days"})


@pytest.fixture
def folder(tmp_path):
    return write(tmp_path / "papers", {"a.txt": TEXT})


@pytest.fixture
def papers(preheat, llama, folder, prompts):
    return preheat.collect(folder, model=llama)


@pytest.fixture
def table(preheat, papers):
    table = preheat.table(papers, [NOTICE, DUE])
    change(preheat, table, 0, 0, tick)
    change(preheat, table, 0, 1, lambda cell, row: cell.corrected(row, "45 days"))
    return table


def fill(preheat, table):
    return len(preheat._run(Fill(table.id, reply_options=greedy(12), keeps_answers=True)).answers)


def edit(preheat, papers, folder, text):
    write(folder, {"a.txt": text})
    preheat.update(papers)


def test_a_correction_has_its_own_passage_and_never_the_wrong_answers(preheat, table):
    passages = [each.text for each in views(preheat)[1].passages]
    assert passages == ["Invoices are due in 45 days.", "The warranty lasts forty-five days."]
    change(preheat, table, 0, 1, lambda cell, row: cell.corrected(row, "12 days"))
    assert views(preheat)[1].passages == ()


def test_they_stay_while_their_passages_do(preheat, papers, folder, table):
    edit(preheat, papers, folder, f"A new first line.\n\n{TEXT}")
    assert not any(
        cell.is_due(row)
        for row in library_of(preheat).rows(library_of(preheat).tables.get(table.id))
        for cell in library_of(preheat).tables.cells_of(table.id)
    )
    assert shown(preheat) == [("checked", "60 days"), ("corrected", "45 days")]
    assert [view.passages[0].place for view in views(preheat)] == ["a.txt line 3", "a.txt line 5"]


@pytest.mark.parametrize("sentence", ["is 90 days.", "is 60 days, or 90 days by post."])
@pytest.mark.parametrize("keeps_old", [True, False])
def test_a_changed_passage_shows_both_values_until_one_is_kept(preheat, papers, folder, table, sentence, keeps_old):
    edit(preheat, papers, folder, TEXT.replace("is 60 days.", sentence))
    assert (fill(preheat, table), fill(preheat, table)) == (1, 0)
    view = views(preheat)[0]
    assert (view.state, view.text, view.newer.text) == ("out of date", "60 days", "90 days")
    assert view.passages[0].text.endswith("is 60 days.") and view.newer.passages[0].text.endswith(sentence)
    change(preheat, table, 0, 0, tick if keeps_old else lambda cell, row: tick(cell.unsettled, row))
    assert shown(preheat)[0] == ("checked", "60 days" if keeps_old else "90 days") and fill(preheat, table) == 0
    assert all(each.text in preheat.text(papers) for each in views(preheat)[0].passages)


def test_a_tick_has_a_passage_in_the_parts_of_another_model(preheat, models, llama, folder, prompts):
    write(folder, {"a.txt": f"{tiny.prose(600)}\n\n{TEXT}"})
    papers = preheat.collect(folder, model=models(max_position_embeddings=600))
    change(preheat, preheat.table(papers, [NOTICE]), 0, 0, tick)
    (cache,) = preheat.rebuild(papers, model=llama).caches
    (view,) = views(preheat)
    assert len(papers.caches) > 1 and view.state == "checked"
    assert [(each.cache, preheat.text(cache)[each.start : each.end]) for each in view.passages] == [
        (cache.id, TEXT[:29])
    ]


def test_an_archive_has_no_answer_from_text_that_was_removed(preheat, papers, folder, table, tmp_path):
    preheat.table(papers, [NOTICE])
    edit(preheat, papers, folder, "Nothing is left.")
    preheat.export(papers, path := tmp_path / "a.preheat", text_only=True)
    contents = zipfile.ZipFile(path).read("contents.json")
    assert b"period is" not in contents and b"Invoices are" not in contents and contents.count(b"60 days") == 1
    (receiver := Preheat(tmp_path / "receiver")).import_file(path)
    ticked = library_of(receiver).tables.all()[-1]
    assert shown(receiver, ticked) == [("out of date", "60 days"), ("out of date", "45 days")]


def test_only_a_reworded_column_is_asked_again_and_undo_brings_it_back(preheat, table, prompts):
    tables, before = library_of(preheat).tables, shown(preheat)
    old, _ = tables.get(table.id).questions
    tables.edit_column(table.id, old, old, "Notice")
    tables.add_questions(table.id, [Question("Mine", AnswerType.NOTES)])
    assert fill(preheat, table) == 0
    undo = tables.edit_column(table.id, old, Question("How much notice?"), "Notice")
    assert fill(preheat, table) == 1 and "How much notice?" in prompts[-1]
    assert shown(preheat)[:2] == [("out of date", "60 days"), before[1]] and views(preheat)[0].newer
    undo_change(library_of(preheat), undo)
    assert shown(preheat) == [*before, ("note", "")] and tables.get(table.id).titles == {old.id: "Notice"}
    assert len(tables.cells_of(table.id)) == 2


def test_a_new_file_has_a_row_and_a_notice(preheat, papers, folder):
    write(folder, {"new.txt": "New."})
    preheat.on_event = (events := []).append
    assert [(cell.document, cell.state) for cell in preheat.table(papers, [NOTICE]).cells][1:] == [
        ("new.txt", "failed")
    ]
    assert [each for each in events if isinstance(each, Notice) and "new.txt: It is new" in each.message]


def test_an_export_replaces_neither_its_questions_nor_a_document(preheat, llama, tmp_path):
    folder = write(tmp_path / "sheets", {"fees.csv": "Fee\n5", "questions.csv": "Why?"})
    papers, questions = preheat.collect(folder / "fees.csv", model=llama), folder / "questions.csv"
    (link := tmp_path / "link.csv").symlink_to(questions)
    for output, cause in (
        (questions, "list of questions"),
        (link, "list of questions"),
        (folder / "fees.csv", "documents"),
    ):
        with pytest.raises(PreheatError, match=cause):
            preheat.table(papers, questions, output=output)
    with questions.open() as given:
        command = cli_command("table", papers.id, "--questions", "-", "--output", questions)
        assert subprocess.run(command, stdin=given, capture_output=True).returncode == 1
    assert [path.read_text() for path in sorted(folder.iterdir())] == ["Fee\n5", "Why?"]


def test_neither_a_guessed_passage_nor_a_copy_of_it_keeps_a_cell_settled(preheat, llama, folder, prompts):
    write(folder, {"a.txt": (text := f"{TEXT}\n\nFor the buyer:\n\nThe notice period is 60 days.")})
    table = preheat.table(papers := preheat.collect(folder, model=llama), [NOTICE, "How much notice? [number]"])
    change(preheat, table, 0, 0, tick)
    change(preheat, table, 0, 1, lambda cell, row: cell.corrected(row, "45 days"))
    edit(preheat, papers, folder, text.replace("60", "90", 1))
    assert shown(preheat) == [("out of date", "60 days"), ("out of date", "45 days")]


def test_a_renamed_file_keeps_its_row_and_reads_nothing(preheat, papers, folder, table, spy):
    (folder / "a.txt").rename(folder / "b.txt")
    spy.reset()
    assert [each.name for each in preheat.update(papers).documents] == ["b.txt"] and spy.fed == 0
    assert shown(preheat) == [("checked", "60 days"), ("corrected", "45 days")]


def test_undo_brings_back_the_cells_of_a_deleted_document(preheat, papers, table):
    tables, before = library_of(preheat).tables, shown(preheat)
    preheat.delete(papers.caches[0])
    undo_change(library_of(preheat), tables.remove_column(table.id, tables.get(table.id).questions[0]))
    preheat.restore(papers.caches[0])
    assert shown(preheat) == before


def test_a_correction_of_another_type_says_so(preheat, table):
    change(preheat, table, 0, 0, lambda cell, row: cell.corrected(row, "soon"))
    assert "not one clear number" in views(preheat)[0].notes[-1]
