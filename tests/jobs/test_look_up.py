"""One answer from the best passages of many documents."""

from dataclasses import replace

import pytest

from preheat import PreheatError, ReplyText
from preheat.answers import gather
from preheat.answers.chat import Ask
from preheat.engine import backend, persist
from preheat.events import Stage
from preheat.runtime import generator
from preheat.store.calibration import Calibration
from tests.support import tiny
from tests.support.documents import write
from tests.support.driving import ask, flip_byte, greedy, library_of, runtime_of
from tests.support.evidence import ALL_ABSENT, attending
from tests.support.formats import earlier_replies, script_by_document
from tests.support.oracle import check_greedy

STUDIES = {
    "oslo.txt": "Sleep was the subject in Oslo.\n\nThe trial had 412 participants.\n\nA charity paid for the work.",
    "lima.txt": "Diet was the subject in Lima.\n\nOur cohort counted 96 participants.\n\nA bakery paid for the work.",
    "notes.txt": "Bring the blue folder.\n\nWater the fern on Fridays.",
}
COLOURS = ["red", "green", "blue", "black", "white", "brown", "violet", "yellow"]
COMPARE = "Which study had more participants?"


@pytest.fixture
def collect(preheat, llama, tmp_path):
    return lambda files, name="papers", model=llama: preheat.collect(write(tmp_path / name, files), model=model)


@pytest.fixture
def studies(collect):
    return collect(STUDIES)


@pytest.fixture
def says(monkeypatch, llama):
    return lambda reply: script_by_document(monkeypatch, llama, {"": reply})


@pytest.fixture
def lockers(collect):
    return collect({f"flat-{n}.txt": f"The {word} locker is number {n}0." for n, word in enumerate(COLOURS)})


def sources_of(answer):
    return [passage.source for passage in answer.passages]


def at_stage(preheat, done, *actions):
    def watch(event):
        if isinstance(event, Stage) and event.label.startswith("Looking through") and event.done == done:
            preheat.on_event = None
            for action in actions:
                action()

    preheat.on_event = watch


def test_one_reply_is_generated_from_the_passages_of_both_documents(preheat, studies, says):
    prompts, pieces = says("Oslo had 412 participants. The cohort counted 96."), []
    preheat.on_event = lambda event: isinstance(event, ReplyText) and pieces.append(event.text)
    answer = ask(preheat, studies, COMPARE, max_tokens=60)
    (prompt,) = prompts
    assert answer.reply == "".join(pieces) == "Oslo had 412 participants. The cohort counted 96." and len(pieces) > 5
    assert sorted(sources_of(answer)) == ["lima.txt", "oslo.txt"] and "fern" not in prompt
    for passage in answer.passages:
        assert f"{passage.source}:\n{passage.text}\n" in prompt
        assert preheat.text(passage.cache)[passage.start : passage.end] == passage.text
    cited = [(mark.start, answer.passages[mark.number - 1].source, mark.is_supported) for mark in answer.marks]
    assert cited == [(26, "oslo.txt", True), (len(answer.reply), "lima.txt", True)]
    assert answer.consulted.describe() == "Looked up in 3 documents. lima.txt and oslo.txt had something to say."
    (turn,) = library_of(preheat).chats.turns(answer.chat)
    assert (turn.marks, turn.consulted, turn.passages) == (answer.marks, answer.consulted, answer.passages)


@pytest.mark.parametrize("family", ["llama", "qwen3_5"])
def test_the_reply_is_exact_and_no_document_is_read_again(preheat, collect, models, calibration, spy, family):
    model = models(family)
    calibration.result = attending(layer=0 if family == "llama" else 1)
    papers = collect({f"{n}.txt": tiny.prose(900, n) for n in range(3)}, model=model)
    first = ask(preheat, papers)
    spy.reset()
    second = ask(preheat, papers, "And the deposit?", chat=first.chat)
    assert spy.fed - len(second.token_ids) < min(cache.offset for cache in papers.caches) / 2
    assert (first.reply_tokens, first.ending) == (6, "length")
    for answer in (first, second, ask(preheat, papers.caches[0])):
        check_greedy(model, answer)


def test_a_follow_up_finds_its_evidence_with_the_chat_in_mind(preheat, studies, says):
    prompts = says("Oslo had 412 [1].")
    first = ask(preheat, studies, "How many participants had the trial?", max_tokens=40)
    second = ask(preheat, studies, "And the other one?", chat=first.chat, max_tokens=40)
    assert "96 participants" in "".join(passage.text for passage in second.passages)
    assert earlier_replies(prompts[1]) == ["Oslo had 412."] and prompts[1].count("412 participants") == 1


@pytest.mark.parametrize("question", ["How much is the deposit?", "How much is the deposit for the flat?"])
def test_a_new_subject_in_a_chat_finds_its_own_evidence_first(preheat, collect, monkeypatch, question):
    trials = {f"{n}.txt": f"The sleep trial had {n}1 adult participants." for n in range(8)}
    papers = collect(trials | {"lease.txt": "The deposit is 900 euros."})
    chat = ask(preheat, papers, "How many adult participants had the sleep trial?").chat
    monkeypatch.setattr(gather, "SECONDS", 0)
    answer = ask(preheat, papers, question, chat=chat)
    assert sources_of(answer)[0] == "lease.txt" and "participants" in answer.passages[1].text


def test_a_follow_up_with_words_of_its_own_keeps_the_topic_and_is_not_called_not_stated(preheat, studies, says):
    says("Yes.")
    chat = ask(preheat, studies, "How many participants?").chat
    for question in ("And the second study?", "And the third?"):
        answer = ask(preheat, studies, question, chat=chat)
        assert answer.reply == "Yes." and "96 participants" in "".join(each.text for each in answer.passages)
        assert answer.notices == ("No passage fits the question well, so the documents may not say this.",)


def test_a_follow_up_does_not_read_its_chat_again(shared, studies, llama, spy):
    chat, reused = None, []
    for question in ("Who paid?", "How many participants?", "What was the subject?", "Who paid?"):
        spy.reset()
        answer = shared.run(Ask(studies.id, question, chat, reply_options=replace(greedy(), lookup=False))).answer
        check_greedy(llama, answer)
        if chat:  # The first question also has the fresh context's opening read.
            spy.check(llama, answer)
        chat, reused = answer.chat, [*reused, answer.reused_tokens]
    assert reused[1] + 15 < reused[2] < reused[3] - 15


def test_pasted_texts_are_told_apart_by_their_caches_names(preheat, llama):
    first, second = (
        preheat.create(text=STUDIES[name], model=llama, name=name[:4]) for name in ("oslo.txt", "lima.txt")
    )
    assert sorted(each.place[:4] for each in ask(preheat, first, COMPARE, together_with=second).passages) == [
        "lima",
        "oslo",
    ]


def test_a_term_is_joined_with_its_definition(preheat, collect):
    files = {f"{n}.txt": f"Rule {n} covers the {colour} payment." for n, colour in enumerate(COLOURS)}
    files["lease.txt"] = "The tenant makes the payment on each Quarter Settlement Day."
    files["terms.txt"] = "For any payment, Quarter Settlement Day means 25 March."
    answer = ask(preheat, collect(files), "When is the payment of the tenant?")
    assert sources_of(answer)[:2] == ["lease.txt", "terms.txt"]


@pytest.mark.parametrize(
    ("other", "conflicts"),
    [
        ("The tenant gives notice 60 days ahead.", True),
        ("The tenant never gives notice ahead.", True),
        ("7. The tenant gives notice 30 days ahead.", False),
        ("A notice board hangs in 12 halls of the old house.", False),
    ],
)
def test_conflicting_passages_are_shown_as_that(preheat, collect, other, conflicts):
    papers = collect({"a.txt": "4. The tenant gives notice 30 days ahead.", "b.txt": other})
    answer = ask(preheat, papers, "When does the tenant give notice?")
    assert [each.differs_from for each in answer.passages] == ([(2,), (1,)] if conflicts else [(), ()])
    assert any("say different things" in notice for notice in answer.notices) == conflicts


@pytest.fixture
def contracts(collect):
    text = "{0} supplies the goods of {0}.\n\nThe fee is {1}0 euros.\n\nThe notice period is {1} days."
    files = {f"{name}.txt": text.format(name, days) for name, days in (("Acme", 30), ("Borealis", 60), ("Cobalt", 90))}
    table = "| Service | Notice period |\n| --- | --- |\n| Post | 7 days |\n| Express | 21 days |"
    return collect(files | {"Acme amendment.txt": "Acme agrees.\n\nThe notice period is 120 days.", "Gamma.md": table})


def test_a_document_that_is_named_gives_the_passage_on_the_subject(preheat, contracts, says, monkeypatch):
    says("I see.")
    monkeypatch.setattr(gather, "_KEPT_PARTS", 1)
    answer = ask(preheat, contracts, "Has Borealis or Cobalt the longer notice?")
    assert [each.text for each in answer.passages[:2]] == [f"The notice period is {days} days." for days in (60, 90)]
    assert not any(each.differs_from for each in answer.passages)
    chat = ask(preheat, contracts, "What is the fee of Cobalt?").chat
    for question, text in (("And its notice period?", "is 90 days."), ("And for Borealis?", "is 60 days.")):
        assert any(text in each.text for each in ask(preheat, contracts, question, chat=chat).passages)


def test_a_named_contract_conflicts_with_its_amendment_and_with_no_other(preheat, contracts):
    answer = ask(preheat, contracts, "What is the notice period for Acme?")
    assert {each.source for each in answer.passages if each.differs_from} == {"Acme.txt", "Acme amendment.txt"}
    assert len(answer.notices) == 1 and "Acme amendment.txt" in answer.notices[0]
    assert not ask(preheat, contracts, "What is the notice period of each?").notices


def test_a_tables_header_comes_with_its_rows_and_a_row_with_its_header(preheat, contracts, says):
    prompts = says("I see.")
    assert ask(preheat, contracts, "Which service has a notice period?").passages[0].text.endswith("| 21 days |")
    assert ask(preheat, contracts, "What about express?").passages[0].text == "| Express | 21 days |"
    assert "| Service | Notice period |\n| --- | --- |\n| Express" in prompts[-1]


@pytest.mark.parametrize("uses_attention", [True, False])
def test_if_no_document_says_anything_no_reply_is_made_up(preheat, studies, calibration, says, uses_attention):
    calibration.result = attending(ALL_ABSENT) if uses_attention else calibration.result
    prompts = says("It is 7.")
    answer = ask(preheat, studies, "Is the fern the subject?" if uses_attention else "How tall is Everest?")
    assert answer.reply.startswith("Not stated") and answer.seems_silent and not prompts
    assert (answer.consulted.asked, answer.consulted.with_evidence) == (3, ())


def test_a_request_without_a_subject_is_not_called_not_stated(preheat, studies):
    answer = ask(preheat, studies, "Summarise this.", overview=False)
    assert "nothing to look up" in answer.reply and "overview" in answer.reply and not answer.seems_silent


@pytest.mark.parametrize("is_capable", [True, False])
def test_only_a_model_that_passed_its_test_is_asked_for_marks(preheat, studies, calibration, says, is_capable):
    calibration.result = calibration.result if is_capable else Calibration()
    prompts = says("Oslo had 412.")
    answer = ask(preheat, studies, COMPARE, max_tokens=40)
    assert ("square brackets" in prompts[0]) == is_capable and [mark.is_supported for mark in answer.marks] == [True]


def test_documents_that_cannot_be_asked_are_named(preheat, collect):
    papers = collect({**STUDIES, "torn.pdf": "%PDF-1.4 torn"})
    flip_byte(preheat.find("oslo.txt").path)
    preheat.unload()
    answer = ask(preheat, papers, COMPARE)
    assert (answer.consulted.asked, answer.consulted.failed) == (2, ("oslo.txt", "torn.pdf"))
    assert sources_of(answer) == ["lima.txt"] and "oslo.txt" in answer.notices[0] and "torn.pdf" in answer.notices[1]


def test_past_the_time_limit_the_likeliest_have_been_asked(preheat, lockers, monkeypatch):
    monkeypatch.setattr(gather, "SECONDS", 0)
    answer = ask(preheat, lockers, "Which locker is yellow?")
    assert (answer.consulted.asked, answer.consulted.left, sources_of(answer)[0]) == (3, 5, "flat-7.txt")
    assert answer.consulted.describe().startswith("Looked up in 3 of 8 documents.") and "save time" in answer.notices[0]
    everything = ask(preheat, lockers, "Which locker is yellow?", ask_all=True)
    assert (everything.consulted.asked, everything.consulted.left) == (8, 0) and not runtime_of(preheat).queues


def test_a_stop_answers_from_what_was_gathered_and_a_second_one_ends_it(preheat, lockers):
    at_stage(preheat, 2, preheat.stop)
    answer = ask(preheat, lockers, "Which locker is yellow?")
    assert (answer.consulted.asked, answer.consulted.left, answer.reply_tokens) == (2, 6, 6)
    assert "the question was stopped" in answer.notices[0] and sources_of(answer)[0] == "flat-7.txt"
    at_stage(preheat, 2, preheat.stop, preheat.stop)
    assert ask(preheat, lockers, "Which locker is yellow?") is None and not runtime_of(preheat).queues
    assert ask(preheat, lockers, "Which locker is yellow?").consulted.asked == 8


def test_the_next_caches_are_loaded_ahead(preheat, lockers, monkeypatch):
    """The first cache's evidence is held back until a later one has been loaded."""
    loaded, load, find = [], persist.load_state, generator.find_evidence

    def find_later(cache, queries):
        while len(loaded) < 2:
            yield None
        return (yield from find(cache, queries))

    monkeypatch.setattr(
        persist, "load_state", lambda file, *a, **k: loaded.append(file.record.id) or load(file, *a, **k)
    )
    monkeypatch.setattr(generator, "find_evidence", find_later)
    preheat.unload()
    assert ask(preheat, lockers, "Which locker?").consulted.asked == 8
    assert sorted(loaded) == sorted(cache.id for cache in lockers.caches)


def test_with_memory_for_one_cache_all_are_asked(preheat, collect, monkeypatch):
    papers = collect({f"{n}.txt": tiny.prose(900, n) for n in range(6)})
    preheat.unload()
    ask(preheat, papers.caches[0])
    capacity = backend.used_bytes() + papers.caches[0].bytes // 2
    monkeypatch.setattr(backend, "capacity_bytes", lambda: capacity)
    assert ask(preheat, papers).consulted.asked == 6


@pytest.mark.parametrize(
    "question",
    ["What locker has each tenant?", "Which file has the highest locker?", "How many of the documents name a locker?"],
)
def test_a_question_about_all_documents_is_not_answered_from_a_few(preheat, lockers, says, question):
    prompts = says("A locker.")
    answer = ask(preheat, lockers, question)
    assert (answer.consulted.approach, answer.consulted.asked, len(prompts)) == ("each", 8, 8)
    forced = ask(preheat, lockers, question, overview=False)
    assert any("draws on only 6 documents" in notice and "one reply for each" in notice for notice in forced.notices)


@pytest.mark.parametrize("question", ["Locker number?", "How many suppliers still have a locker?"])
def test_a_question_that_fits_more_documents_than_one_answer_holds_says_so(preheat, lockers, question):
    (notice,) = (each for each in ask(preheat, lockers, question).notices if "draws on only" in each)
    assert "flat-6.txt and flat-7.txt" in notice


@pytest.mark.parametrize("when", ["each day", "every Monday", "for each parcel"])
def test_each_of_something_else_is_not_each_document(preheat, lockers, when):
    assert ask(preheat, lockers, f"Is the red locker opened {when}?").consulted.approach == "look-up"


def test_targets_are_asked_together_and_another_models_caches_by_words(preheat, collect, models, llama, spy):
    oslo = preheat.create(text=STUDIES["oslo.txt"], model=llama, name="Oslo")
    others = collect({name: STUDIES[name] for name in ("lima.txt", "notes.txt")}, model=models("mamba"))
    preheat.unload()
    answer = ask(preheat, oslo, COMPARE, together_with=[others, "lima.txt", oslo])
    assert {passage.cache for passage in answer.passages} == {oslo.id, others.caches[0].id}
    assert answer.consulted.total == answer.consulted.asked == 3
    assert len(runtime_of(preheat).memory.loaded_models()) == 1
    check_greedy(llama, answer)
    assert ask(preheat, oslo, "And who paid?", chat=answer.chat).consulted.total == 3
    preheat.delete(others)
    assert "since deleted" in ask(preheat, oslo, "And who paid?", chat=answer.chat).notices[0]


def test_the_passages_give_way_to_a_small_context(preheat, collect, models):
    model = models(max_position_embeddings=512)
    papers = collect({f"{n}.txt": f"The rent is {tiny.prose(60, n)}" for n in range(6)}, model=model)
    answer = ask(preheat, papers)
    assert 1 <= len(answer.passages) < 4 and len(answer.token_ids) <= 512
    with pytest.raises(PreheatError, match="context"):
        ask(preheat, papers, tiny.prose(900, 1))


def test_two_approaches_at_once_are_refused(preheat, studies):
    with pytest.raises(PreheatError, match="both an overview and a reply for each"):
        ask(preheat, studies, each=True, overview=True)
