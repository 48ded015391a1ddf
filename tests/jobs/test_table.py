"""Filling a table, and keeping it."""

import re
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import openpyxl
import pytest

from preheat import Notice, PreheatError
from preheat.answers.fill import ONE_BY_ONE, Fill
from preheat.answers.pending_cells import PendingCells
from preheat.answers.table_files import current_rows
from preheat.conversation import ReplyOptions, Sampling
from preheat.errors import BadInputError
from preheat.events import CellsSaved
from preheat.ingest.requests import Collect
from preheat.store.record import Recipe
from preheat.tables.question_lists import parse_questions
from tests.support import tiny
from tests.support.documents import read, write
from tests.support.driving import flip_byte, greedy, in_new_process, library_of
from tests.support.formats import PUBLISHED, ROOMY_VOCABULARY, script_by_document, with_template
from tests.support.oracle import check_greedy

TYPED = ["Pets? [yes/no]", "Rent? [number]", "End? [date]", "Paid? [by a.b* | (“später”) | 10/12]"]
FINAL = "<|end|><|start|>assistant<|channel|>final<|message|>"
FILES = {"a.txt": "The notice period is 60 days.\n\nIt ends on 4 March 2026.", "b.txt": "Pets are welcome."}


@pytest.fixture
def papers(preheat, tmp_path, llama):
    return preheat.collect(write(tmp_path / "papers", FILES), model=llama)


def shown(preheat, id):
    table, rows = current_rows(preheat._store, id)
    return [row.views[question.id] for row in rows for question in table.questions]


def fill(preheat, id):
    """The cells that it asked for."""
    return len(preheat._run(Fill(id, reply_options=greedy(), keeps_answers=True)).answers)


def change(preheat, id, row, how):
    table, rows = current_rows(preheat._store, id)
    (row,) = (each.row for each in rows if each.row.id == row.id)
    library_of(preheat).tables.change_cells(id, {(row.id, table.questions[0].id): lambda cell: how(cell, row)})


@pytest.mark.parametrize("style", ["bytes", "sentencepiece"])
def test_a_random_model_is_held_to_each_form_in_a_batch_as_alone(preheat, models, style):
    cache, questions = preheat.create(text=FILES["a.txt"], model=models(style=style)), parse_questions("\n".join(TYPED))
    for seed in range(3):
        alone, together = (preheat.table(cache, TYPED, batch=size, temperature=3, seed=seed).cells for size in (1, 4))
        assert [cell.answers[0].token_ids for cell in alone] == [cell.answers[0].token_ids for cell in together]
        for cell, question in zip(together, questions.questions, strict=True):
            reply = cell.answers[0].reply.strip()
            assert reply in (*question.choices, "Not stated") or re.fullmatch(question.pattern, reply)
            assert cell.answers[0].ending == "finished"


def test_free_text_has_no_grammar_and_no_document_is_read_again(preheat, papers, llama, spy):
    table = preheat.table(papers, ["Who?", "Why so?"], max_tokens=5, batch=2)
    for cell, cache in zip(table.cells[::2], papers.caches, strict=True):
        check_greedy(llama, cell.answers[0])
        assert cell.answers[0].reused_tokens >= cache.offset


@pytest.mark.parametrize("batch", [1, 2])
@pytest.mark.parametrize(
    ("template", "script"),
    [
        ("qwen3", "<think>\nMaybe 12, or not.\n</think>\n\nPerhaps"),
        ("qwen3", "Perhaps"),
        (
            "gptoss",
            f"<|channel|>analysis<|message|>Maybe 12, or not.{FINAL}Perhaps",
        ),
    ],
)
def test_a_form_holds_from_where_the_reasoning_ends(preheat, models, tmp_path, monkeypatch, template, script, batch):
    model = with_template(models(vocab_size=ROOMY_VOCABULARY), tmp_path / "model", PUBLISHED[template].read_text())
    cache = preheat.create(text="Pets are welcome.", model=model)
    script_by_document(monkeypatch, model, {"": script})
    for cell in preheat.table(cache, ["Pets? [yes/no]", "Cats? [yes/no]"], thinking=True, batch=batch).cells:
        assert cell.reply in ("Yes", "No", "Not stated")
        assert cell.answers[0].reasoning.strip() == ("Maybe 12, or not." if "Maybe" in script else "")


def test_cells_have_values_and_passages_and_reach_the_spreadsheet(preheat, papers, llama, tmp_path, monkeypatch):
    script_by_document(monkeypatch, llama, {"welcome": "Not stated", "period?": "60 days", "end?": "March 4, 2026"})
    table = preheat.table("papers", ["Notice period? [number]", "When does it end? [date]"], output=tmp_path / "t.xlsx")
    assert [(cell.document, cell.reply, cell.value) for cell in table.cells] == [
        ("a.txt", "60 days", 60),
        ("a.txt", "4 March 2026", "2026-03-04"),
        *[("b.txt", "Not stated", None)] * 2,
    ]
    assert [cell.passages[0].place for cell in table.cells[:2]] == ["a.txt line 1", "a.txt line 3"]
    row = [cell.value for cell in openpyxl.load_workbook(tmp_path / "t.xlsx")["Answers"][2]]
    assert row[:4] == ["a.txt", 60, "The notice period is 60 days.", "a.txt line 1"] and row[5].day == 4


def test_the_command_line(papers, tmp_path):
    write(tmp_path, {"q.txt": "Pets? [yes/no]\nWho?"})
    table = in_new_process(
        "table", "papers", "--questions", tmp_path / "q.txt", "--max-tokens", 9, "--output", tmp_path / "t.csv"
    )
    assert table["seconds"] > 0 and table["cells"][0]["value"] in (True, False, None)
    assert {"document", "question", "reply", "value", "passages", "answers"} <= table["cells"][3].keys()
    assert (tmp_path / "t.csv").read_text("utf-8-sig").startswith("Document,Pets?,Passage")
    assert [each["name"] for each in in_new_process("list", "--collections")[0]["documents"]] == list(FILES)


@pytest.mark.parametrize(
    ("options", "cause"), [({"output": "t.ods"}, "xlsx or .csv"), ({"batch": 0}, "fewer than one")]
)
def test_what_cannot_work_is_refused_before_any_answer(preheat, papers, options, cause):
    with pytest.raises(PreheatError, match=cause):
        preheat.table(papers, ["Who?"], **options)
    assert not library_of(preheat).tables.all()


def test_only_what_is_new_or_was_stopped_is_computed(preheat, papers, tmp_path):
    preheat.on_event = lambda event: isinstance(event, CellsSaved) and preheat.stop()
    table = preheat.table(papers, ["Who?", "Why?"], max_tokens=3, batch=1)
    preheat.on_event = None
    assert [bool(cell.reply) for cell in table.cells] == [True, False, False, False]
    assert fill(preheat, table.id) == 3 and fill(preheat, table.id) == 0
    library_of(preheat).tables.add_questions(table.id, parse_questions("Why?\nWhen?").questions)
    assert fill(preheat, table.id) == 2
    preheat.update(papers, add=write(tmp_path, {"c.txt": "More."}) / "c.txt")
    assert fill(preheat, table.id) == 3 and all(each.text for each in shown(preheat, table.id))


def test_a_changed_source_outdates_its_cells_and_no_run_overwrites_a_person(preheat, papers, tmp_path):
    table, (a, b) = preheat.table(papers, ["Who?", "Why?"], max_tokens=3), papers.documents
    change(preheat, table.id, a, lambda cell, row: cell.corrected(row, "Ann"))
    change(preheat, table.id, b, lambda cell, row: cell.checked(row, True))
    write(tmp_path / "papers", {"a.txt": "Other words."})
    assert [each.state == "out of date" for each in shown(preheat, table.id)] == [True, True, False, False]
    write(tmp_path / "papers", {"b.txt": "Other words too."})
    preheat.update(papers)
    assert {each.state for each in shown(preheat, table.id)} == {"out of date"} and fill(preheat, table.id) == 4
    after = shown(preheat, table.id)
    assert [each.state == "out of date" for each in after] == [True, False, True, False]
    assert (after[0].text, after[2].text) == ("Ann", table.cells[2].reply)
    change(preheat, table.id, a, lambda cell, row: cell.corrected(row, "Bob"))
    assert shown(preheat, table.id)[0].state == "corrected"


def test_after_an_edit_only_its_part_is_asked_and_places_follow(preheat, llama, tmp_path, monkeypatch):
    clauses = [f"{tiny.prose(30, number).replace(chr(10), ' ')}." for number in range(4)] + ["The notice is 60 days."]
    path = write(tmp_path, {"a.txt": "\n\n".join(clauses)}) / "a.txt"
    script_by_document(monkeypatch, llama, {"is 60 days": "60 days"})
    table = preheat.table(collection := preheat.collect(path, model=llama, part_tokens=90), ["The notice? [number]"])
    assert len(table.cells[0].answers) > 2 and table.cells[0].passages[0].place == "a.txt line 9"
    path.write_text("A\n" + path.read_text())
    preheat.update(collection)
    assert fill(preheat, table.id) == 1 and shown(preheat, table.id)[0].passages[0].place == "a.txt line 10"


def test_an_answer_goes_with_its_part(preheat, llama, tmp_path, monkeypatch):
    files = {f"{name}.txt": f"{tiny.prose(30, ord(name))} {name}: 60 days." for name in "abc"}
    script_by_document(monkeypatch, llama, {"b: 60": "60 days"})
    collection = preheat.collect(write(tmp_path / "all", files), model=llama, together=True, part_tokens=130)
    table = preheat.table(collection, ["How long? [number]"])
    (tmp_path / "all" / "b.txt").unlink()
    preheat.update(collection)
    assert table.cells[0].value == 60 and fill(preheat, table.id) == 0
    assert [(each.text, each.state) for each in shown(preheat, table.id)] == [("Not stated", "answered")]


def test_a_cell_that_is_emptied_during_a_run_is_asked_again_in_it(preheat, papers):
    id, once = library_of(preheat).tables.create([papers.id], parse_questions("Who?").questions).id, [1]

    def empty_the_first(event):
        if isinstance(event, CellsSaved) and once and once.pop():
            change(preheat, id, papers.documents[0], lambda cell, _: cell.emptied())

    preheat.on_event = empty_the_first
    assert fill(preheat, id) == 2 and all(each.text for each in shown(preheat, id))


def test_a_model_that_has_moved_fails_the_job_and_is_located_for_the_whole_collection(preheat, llama, tmp_path):
    papers = preheat.collect(write(tmp_path / "papers", FILES), model=tiny.copy_model(llama, tmp_path / "old"))
    (tmp_path / "old").rename(tmp_path / "new")
    with pytest.raises(PreheatError) as refusal:
        preheat.table(papers, ["Who?"])
    assert refusal.value.fixes and preheat.locate(papers, tmp_path / "new").model == str(tmp_path / "new")
    assert fill(preheat, library_of(preheat).tables.all()[0].id) == 2


def test_a_correction_made_while_its_cell_is_being_answered_stays(preheat, papers):
    id = library_of(preheat).tables.create([papers.id], parse_questions("Who?").questions).id

    def correct_once(event):
        preheat.on_event = None
        change(preheat, id, papers.documents[0], lambda cell, row: cell.corrected(row, "Ann"))

    preheat.on_event = correct_once
    assert fill(preheat, id) == 2 and shown(preheat, id)[0].text == "Ann"


def test_a_cell_that_failed_says_why_and_is_tried_again(preheat, papers):
    flip_byte(papers.caches[0].path)
    table = preheat.table(papers, ["Who?"], max_tokens=3)
    assert table.cells[0].state == "failed" and "is damaged" in table.cells[0].notes[0] and table.cells[1].reply
    preheat.rebuild(papers.caches[0])
    assert fill(preheat, table.id) == 1 and shown(preheat, table.id)[0].text
    assert "cut off" in preheat.table(papers, ["End? [date]"], max_tokens=1).cells[0].notes[0]
    change(preheat, table.id, papers.documents[1], lambda cell, _: cell.emptied())
    assert fill(preheat, table.id) == 1


@pytest.mark.parametrize("batch", [1, 2])
def test_a_form_that_fails_in_mid_reply_fails_only_its_own_cell(preheat, llama, monkeypatch, batch):
    def refuse(*_):
        raise BadInputError("The form is too hard.")

    monkeypatch.setattr("preheat.engine.grammar.GrammarSampler.pick", refuse)
    cache = preheat.create(text=tiny.prose(20), model=llama)
    table = preheat.table(
        cache, ["Due? [yes/no]", f"What is it that {'really ' * 20}is due?"], batch=batch, max_tokens=2
    )
    failed, answered = table.cells
    assert "too hard" in " ".join(failed.notes) and failed.state == "failed" and answered.reply


def test_it_fills_as_the_documents_are_read(preheat, folder, llama, shared):
    reading = shared.submit(Collect(read(folder), str(llama), recipe=Recipe(chunk=32)))
    shared.until_chunk(reading, 1)
    collection = preheat.find("papers")
    id = library_of(preheat).tables.create([collection.id], parse_questions("Who?").questions).id
    filling = shared.submit(Fill(id, collection.id, ReplyOptions(Sampling(max_tokens=2))))
    shared.until(lambda: filling.outcome or any(isinstance(event, CellsSaved) for event in filling.events))
    assert reading.outcome is None
    shared.finish(filling)
    assert all(each.text for each in shown(preheat, id))


def test_documents_that_are_read_while_it_looks_for_work_are_answered(preheat, folder, llama, shared, monkeypatch):
    reading = shared.submit(Collect(read(folder), str(llama), recipe=Recipe(chunk=1)))
    shared.until_chunk(reading, 1)
    collection, all_read = preheat.find("papers"), threading.Event()
    id = library_of(preheat).tables.create([collection.id], parse_questions("Who?").questions).id
    first_sight = [PendingCells(library_of(preheat), id).look()]

    def slow_look(backlog, look=PendingCells.look):
        all_read.wait()
        return first_sight.pop() if first_sight else look(backlog)

    monkeypatch.setattr(PendingCells, "look", slow_look)
    filling = shared.submit(Fill(id, collection.id, ReplyOptions(Sampling(max_tokens=2))))
    shared.finish(reading)
    all_read.set()
    shared.finish(filling)
    assert all(each.text for each in shown(preheat, id))


def test_a_model_that_goes_one_by_one_says_so(preheat, models):
    cache, notices = preheat.create(text=tiny.prose(20), model=models("llama", model_type="gemma2")), []
    preheat.on_event = lambda event: isinstance(event, Notice) and notices.append(event.message)
    preheat.table(cache, ["Who?", "Why?"], max_tokens=2)
    assert notices == [ONE_BY_ONE] and library_of(preheat).measurements.answers_one_by_one(cache.id)


@pytest.mark.parametrize("harm", ["lost", "garbled", "one cell"])
def test_collections_and_tables_outlive_damage_to_the_catalogue(preheat, papers, harm):
    table, path = preheat.table(papers, ["Who?"], max_tokens=3), library_of(preheat).paths.catalogue
    change(preheat, table.id, papers.documents[0], lambda cell, row: cell.corrected(row, "Ann"))
    before = shown(preheat, table.id)
    if harm == "one cell":
        with closing(sqlite3.connect(path)) as database, database:
            database.execute("UPDATE items SET body = CAST(replace(CAST(body AS TEXT), 'Ann', 'Bob') AS BLOB)")
    else:
        Path(path).write_bytes(b"" if harm == "lost" else b"x" * 9000)
    assert shown(preheat, table.id) == before and preheat.find("papers").id == papers.id
