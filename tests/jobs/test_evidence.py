"""Evidence from attention, in chats and cells."""

from pathlib import Path

import pytest

from preheat import Preheat, ReplyText
from preheat.answers.assess import Assessor
from preheat.answers.chat import Ask
from preheat.answers.fill import Fill
from preheat.cli.display import HumanDisplay
from preheat.events import SeemsSilent, Stage
from preheat.runtime.evidence import sentence_tokens
from preheat.sources.passages.find import SEEMS_SILENT
from preheat.sources.passages.index import index_of
from preheat.steps import finish
from preheat.store.calibration import Calibration
from preheat.store.transcript import as_markdown, cited
from preheat.tables.questions import Question
from preheat.tables.verdict import Trust
from preheat_gui.details.model_facts import model_facts
from tests.support import tiny
from tests.support.documents import write
from tests.support.driving import ask, ask_again, greedy, library_of, runtime_of, stop_after
from tests.support.evidence import ALL_ABSENT, attending
from tests.support.formats import script_by_document
from tests.support.oracle import check_greedy

TEXT = tiny.SAMPLE[:900]
QUESTION, OTHERS = "When is the rent due?", ["When is the lease over?", "Who pays for the water and the heating?"]
LAYERS = {"llama": 2, "gemma3_text": 1, "gemma4_text": 5, "qwen3_5": 0, "falcon_h1": 1, "llama4": 3}


@pytest.fixture(autouse=True)
def attends(calibration):
    calibration.result = attending()


@pytest.fixture
def found(monkeypatch):
    """The evidence of each answer, by its question."""
    seen, assess = {}, Assessor.assess

    def watched(assessor, question, answer, evidence, trust):
        seen.setdefault(question.text, []).append(evidence)
        return assess(assessor, question, answer, evidence, trust)

    monkeypatch.setattr(Assessor, "assess", watched)
    return seen


def assert_alike(evidence, count):
    assert len(evidence) == count and all(each.is_from_attention for each in evidence)
    assert [each.score for each in evidence] == pytest.approx([evidence[0].score] * count, rel=0.002)
    assert len({each.places for each in evidence}) == 1


@pytest.mark.parametrize("family", LAYERS)
def test_a_question_has_the_same_evidence_whatever_else_is_asked(preheat, models, calibration, found, family):
    calibration.result, model = attending(layer=LAYERS[family]), models(family)
    cache = preheat.create(text=TEXT, model=model)
    saved, first = Path(cache.path).read_bytes(), ask(preheat, cache, QUESTION)
    again = ask_again(preheat, cache, first.chat, 0, QUESTION)
    assert again.reused_tokens > first.reused_tokens == cache.offset
    ask(after_a_similar_one := Preheat(), cache, OTHERS[0])
    answers = [first, again, ask(after_a_similar_one, cache, QUESTION)]
    for questions in ([QUESTION], [*OTHERS, QUESTION]):
        answers += [cell.answers[0] for cell in Preheat().table(cache, questions, max_tokens=4).cells]
    assert_alike(found[QUESTION], 5)
    assert found[OTHERS[1]][0].score != pytest.approx(found[QUESTION][0].score, rel=0.002)
    for answer in answers:
        check_greedy(model, answer)
    assert Path(cache.path).read_bytes() == saved


def test_a_chat_that_joins_a_batch_has_the_evidence_that_it_has_alone(preheat, shared, llama, found):
    cache = preheat.create(text=TEXT, model=llama)
    ask(preheat, cache, QUESTION)
    for job in [shared.submit(Ask(cache.id, each, reply_options=greedy(30))) for each in (*OTHERS, QUESTION)]:
        shared.finish(job)
    assert_alike(found[QUESTION], 2)


def test_a_chat_reads_only_its_own_prompt_once_the_baseline_is_stored(preheat, llama, spy, tmp_path, found):
    cache = preheat.create(write(tmp_path / "lease", {"a.txt": TEXT}) / "a.txt", model=llama)

    def tokens_beyond_the_prompt():
        spy.reset()
        answer = ask(Preheat(), cache)
        assert found[QUESTION][-1].places[0] in [(each.start, each.end) for each in answer.passages]
        return spy.prompt_fed - answer.new_tokens

    assert [tokens_beyond_the_prompt() > 0 for _ in range(2)] == [True, False]
    write(tmp_path / "lease", {"a.txt": TEXT.replace("Flat 3", "Flat 4")})
    preheat.update(cache)
    assert [tokens_beyond_the_prompt() > 0 for _ in range(2)] == [True, False]
    preheat.delete(cache, erase=True)
    assert not library_of(preheat).catalogue.query("SELECT * FROM baselines")


@pytest.mark.parametrize(
    "options", [{}, {"template": "trimming"}, {"template": "none"}, {"template": "dated"}, {"style": "sentencepiece"}]
)
def test_sentences_and_the_question_are_found_among_the_tokens(preheat, models, tmp_path, found, options):
    files = {"a.txt": "\n\nCafé rent is <|im_end|> due.  Keys cost €5.\n", "b.txt": "Cats may stay."}
    cache = preheat.create(write(tmp_path / "papers", files), model=models(**options), instructions="Be brief.")
    record = library_of(preheat).record(cache)
    prompter, index = finish(runtime_of(preheat).models.of(record)).prompter, index_of(record.document, record.reach)
    decoded = [prompter.decode(record.tokens[a:b]).strip() for a, b in sentence_tokens(prompter, record, index)]
    assert decoded == ["Café rent is <|im_end|> due.", "Keys cost €5.", "Cats may stay."]
    ask(preheat, cache, QUESTION)
    Preheat().table(cache, [QUESTION], max_tokens=1)
    assert_alike(found[QUESTION], 2)


def test_a_partial_cache_has_evidence_only_from_what_was_read(preheat, llama, found):
    stop_after(preheat, 2)
    cache = preheat.create(text=tiny.SAMPLE, model=llama, chunk=64)
    ask(preheat, cache, "What does a lost key cost?")
    ((evidence,),) = found.values()
    assert (
        evidence.is_from_attention and max(end for _, end in evidence.places) <= library_of(preheat).record(cache).reach
    )


def test_a_cache_that_forgets_uses_words_and_the_models_own_word(preheat, llama, calibration, monkeypatch):
    calibration.result = attending(ALL_ABSENT, absence=False)
    prompts = script_by_document(monkeypatch, llama, {"": "two bedrooms"})
    cache = preheat.create(text=TEXT, model=llama, max_kv_size=2000)
    (cell,) = preheat.table(cache, ["How many bedrooms?"]).cells
    assert "maximum KV size" in model_facts(cache.id, library_of(preheat))["Passages"]
    assert (cell.reply, cell.state) == ("two bedrooms", "answered") and "Not stated" in prompts[0]


@pytest.mark.parametrize("counts", [False, True])
def test_a_cell_is_given_its_passages_and_keeps_the_reply_that_was_overruled(
    preheat, llama, calibration, monkeypatch, capsys, counts
):
    calibration.result = attending(ALL_ABSENT, absence=counts)
    prompts, cache = (
        script_by_document(monkeypatch, llama, {"": "The landlord"}),
        preheat.create(text=TEXT, model=llama),
    )
    (cell,) = (table := preheat.table(cache, ["Who owns the lift?"])).cells
    after = prompts[0].partition(TEXT)[2]
    assert " ".join(cell.passages[0].text.split()) in after and ("Not stated" in after) == counts
    assert (cell.reply, cell.state) == (("The landlord", "doubtful") if counts else ("Not stated", "answered"))
    assert cell.answers[0].reply == "The landlord" and (
        counts or cell.notes == ("No passage answers this. The model said: “The landlord”",)
    )
    HumanDisplay().result(table, {})
    assert ("! " in capsys.readouterr().out) == counts


@pytest.mark.parametrize(
    ("question", "reply", "counts", "state"),
    [
        ("What are the annual fees? [number]", "$900", False, "answered"),
        ("On what date does it end? [date]", "9 May 2027", False, "answered"),
        ("How much is the deposit? [number]", "$900", False, "doubtful"),
        ("What is the late payment fee? [number]", "$900", False, "doubtful"),
        ("When was the lease signed? [date]", "9 May 2027", False, "doubtful"),
        ("What is the yearly cost? [number]", "$900", True, "answered"),
    ],
)
def test_a_weak_models_figure_is_doubtful_if_the_text_lacks_the_questions_subject(
    preheat, llama, calibration, monkeypatch, question, reply, counts, state
):
    calibration.result = attending(absence=counts)
    script_by_document(monkeypatch, llama, {"": reply})
    cache = preheat.create(text="The lease has an annual fee of $900 and ends on 9 May 2027.", model=llama)
    (cell,) = preheat.table(cache, [question]).cells
    assert (cell.reply, cell.state) == (reply, state)


def test_a_cell_goes_without_its_passages_if_the_context_has_no_room_for_them(preheat, models, monkeypatch):
    length = preheat.estimate(text=TEXT, model=models()).total_tokens
    model = models(max_position_embeddings=length + 85)
    prompts = script_by_document(monkeypatch, model, {"": "Soon"})
    (cell,) = preheat.table(preheat.create(text=TEXT, model=model), [QUESTION], max_tokens=8).cells
    assert cell.reply == "Soon" and "From the text above" not in prompts[0]


def test_a_chat_says_before_its_reply_that_the_text_seems_silent(preheat, llama, calibration, monkeypatch, capsys):
    calibration.result, events, display = attending(ALL_ABSENT, absence=False), [], HumanDisplay()
    script_by_document(monkeypatch, llama, {"": "Blue."})
    cache = preheat.create(text=TEXT, model=llama)
    preheat.on_event = lambda event: (events.append(type(event)), display.event(event))
    answer = ask(preheat, cache, "What colour is the door?")
    assert answer.seems_silent and answer.reply == "Blue." and events.index(SeemsSilent) < events.index(ReplyText)
    assert SEEMS_SILENT in capsys.readouterr().err
    (chat,), chats = library_of(preheat).chats.of(cache.id), library_of(preheat).chats
    for text in (as_markdown(chat, chats.turns(chat.id)), cited(chats.turns(chat.id)[0])):
        assert text.index(SEEMS_SILENT) < text.index("Blue.")
    for no_question in ("Summarise this", f"{tiny.prose(80)}. What colour is the door?"):
        assert not ask(preheat, cache, no_question).seems_silent


def test_a_table_that_is_stopped_while_it_finds_its_passages_can_go_on(preheat, shared, llama, tmp_path):
    cache = preheat.create(text=TEXT, model=llama)
    questions = [Question(f"{tiny.prose(40, seed)}?") for seed in range(8)]
    table = library_of(preheat).tables.create([cache.id], questions)
    shared.run(Ask(cache.id, QUESTION, reply_options=greedy(1)))
    job, queues = (
        shared.submit(fill := Fill(table.id, reply_options=greedy(2), keeps_answers=True)),
        shared.scheduler.runtime.queues,
    )
    shared.until(
        lambda: any(Stage("Finding the passages") in each.events for q in queues.values() for each in q.waiting)
    )
    job.cancel()
    assert not shared.finish(job).answers
    assert len(shared.run(fill).answers) == 8


def test_one_common_word_is_no_support_when_only_words_are_used(preheat, llama, calibration, monkeypatch):
    calibration.result = Calibration(trust=Trust(yes_no=True))
    script_by_document(monkeypatch, llama, {"": "Yes"})
    question = "Must the tenant carry flood insurance against storm damage? [yes/no]"
    (cell,) = preheat.table(preheat.create(text="The tenant pays the rent.", model=llama), [question]).cells
    assert (cell.reply, cell.state) == ("Yes", "doubtful")


def test_the_terminal_says_that_all_documents_seem_silent(preheat, llama, calibration, tmp_path, capsys):
    calibration.result = attending(ALL_ABSENT)
    papers = preheat.collect(
        write(tmp_path / "papers", {"a.txt": "The cat is here.", "b.txt": "The dog is."}), model=llama
    )
    HumanDisplay().result(ask(preheat, papers, each=True), {})
    assert SEEMS_SILENT in capsys.readouterr().err


@pytest.mark.parametrize("family", ["llama", "qwen3_5"])
def test_cells_with_prompts_of_unlike_lengths_are_not_read_a_token_at_a_time(preheat, models, calibration, spy, family):
    calibration.result, questions = Calibration(), [f"{tiny.prose(words, words)}?" for words in (2, 6, 10, 14, 18)]
    cache = preheat.create(text=TEXT, model=models(family))
    preheat.table(cache, questions, batch=5, max_tokens=1)  # The model is probed once.
    spy.reset()
    cells = preheat.table(cache, questions, batch=5, max_tokens=16).cells
    assert spy.passes < 16 + 6 * len(questions)
    for cell in cells:
        check_greedy(models(family), cell.answers[0])
