"""Thinking is off until it is asked for, by every route. Caches that were read with it on go on thinking."""

import asyncio
import json

import pytest
from mlx_lm.utils import load_tokenizer

from preheat import Notice, Preheat
from preheat.runtime.sequence import Sequence
from preheat.server.mcp.inquiry import Arguments, Inquiry
from preheat.store.settings import Home
from preheat.waiting import WaitingList
from tests.support.driving import ask, in_new_process, library_of
from tests.support.formats import PUBLISHED, ROOMY_VOCABULARY, as_released, script_by_document, with_template

TEXT = "The rent is due on the first."
OFFER = "Rebuild it"
# What a template writes only when it tells the model to think.
ON = {"qwen3_5_think": "<think>\n$", "gemma4_v5": "<|think|>"}


@pytest.fixture
def make(models, tmp_path):
    base = models(vocab_size=ROOMY_VOCABULARY, num_hidden_layers=1, max_position_embeddings=16384)
    return lambda name: with_template(base, tmp_path / name, PUBLISHED[name].read_text())


@pytest.fixture
def replies(monkeypatch):
    """Every reply that is begun in this process."""
    begun, begin = [], Sequence.__init__
    monkeypatch.setattr(Sequence, "__init__", lambda r, *given, **more: begin(r, *given, **more) or begun.append(r))
    return begun


def is_told_to_think(model, tokens):
    return ON[model.name] in load_tokenizer(model).decode(tokens) + "$"


@pytest.fixture
def old_gemma(make, monkeypatch):
    model = make("gemma4_v5")
    script_by_document(monkeypatch, model, {"": "<|channel>thought\nHm<channel|>Yes<turn|>"})
    return model


@pytest.mark.parametrize("template", ON)
def test_no_route_thinks_unasked(served, preheat, make, monkeypatch, replies, template):
    cache = preheat.create(text=TEXT, model=(model := make(template)), name="Lease")
    script_by_document(monkeypatch, model, {"": "Yes</s>"})
    preheat.ask(cache, "When?")
    served.post(max_tokens=None)
    asyncio.run(Inquiry(Arguments("Lease", "When?")).run(served.scheduler))
    preheat.table(cache, ["When?"])
    assert [reply.limit for reply in replies] == [1024, 1024, 1024, 128]
    printed = in_new_process("ask", "Lease", "When?", "--max-tokens", 1)
    for tokens in (*(reply.prompt for reply in replies), printed["token_ids"][: -printed["reply_tokens"] or None]):
        assert not is_told_to_think(model, tokens)


@pytest.mark.parametrize("options", [{"thinking": True}, {"reasoning_effort": "high"}])
def test_every_route_thinks_when_asked_and_allows_a_longer_reply(served, preheat, make, monkeypatch, replies, options):
    cache = preheat.create(text=TEXT, model=(model := make("qwen3_5_think")), name="Lease")
    script_by_document(monkeypatch, model, {"": "Hm</think>Yes</s>"})
    preheat.ask(cache, "When?", **options)
    preheat.table(cache, ["When?"], **options)
    switch = {"chat_template_kwargs": {"enable_thinking": True}}
    served.post(max_tokens=None, **(switch if "thinking" in options else options))
    assert [(is_told_to_think(model, reply.prompt), reply.limit) for reply in replies] == [(True, 8192)] * 3


@pytest.mark.parametrize("template", ["qwen3_thinking_2507", "gptoss", "lfm2_2_5"])
def test_a_model_that_cannot_stop_has_room_to_think(preheat, make, monkeypatch, replies, template):
    cache = preheat.create(text=TEXT, model=(model := make(template)))
    script_by_document(monkeypatch, model, {"": "Hm</s>"})
    assert not preheat.ask(cache, "When?").notices
    preheat.table(cache, ["When?"], thinking=False)
    assert [reply.limit for reply in replies] == [8192, 8192]


def test_an_effort_turns_on_a_switch_that_comes_before_the_document(served, preheat, make):
    cache = preheat.create(text=TEXT, model=make("qwen3_8"), name="Lease")
    assert not ask(preheat, cache).reasoning
    assert ask(preheat, preheat.rebuild(cache, reasoning_effort="low")).reasoning


@pytest.mark.parametrize("template", ["gemma4", "gemma4_v10", "qwen3_8", "glm5_2", "inkling", "mistral_medium_3_5"])
def test_a_released_cache_keeps_the_prompt_that_mlx_lm_renders_even_after_an_update(
    preheat, make, monkeypatch, tmp_path, template
):
    (file := tmp_path / "lease.txt").write_text("Rent is due.")
    with as_released(monkeypatch):
        cache = preheat.create(file, model=(model := make(template)))
    file.write_text(TEXT)
    answer, tokenizer = ask(preheat, preheat.update(cache), "When?"), load_tokenizer(model)
    question = [{"role": "user", "content": f"{library_of(preheat).record(cache).document.text}\n\nWhen?"}]
    expected = tokenizer.apply_chat_template(question, tokenize=False, add_generation_prompt=True)
    assert tokenizer.decode(answer.token_ids[: len(answer.token_ids) - answer.reply_tokens]) == expected
    assert library_of(preheat).record(cache).recipe.thinking is None


@pytest.mark.parametrize("route", ["ask", "collection", "table", "server"])
def test_a_released_cache_goes_on_thinking_and_offers_a_rebuild_once(
    served, preheat, old_gemma, monkeypatch, replies, route
):
    with as_released(monkeypatch):
        target = (preheat.collect if route == "collection" else preheat.create)(text=TEXT, model=old_gemma)

    def offers():
        if route == "server":
            return served.post(model=target.id, max_tokens=None).json()["notices"]
        again = Preheat(on_event=(events := []).append)
        again.table(target, ["When?"]) if route == "table" else again.ask(target, "When?")
        return [event.message for event in events if isinstance(event, Notice)]

    assert [sum(OFFER in text for text in offers()) for _ in range(2)] == [1, 0]
    preheat.rebuild(preheat.caches()[0])
    offers()
    seen = [(is_told_to_think(old_gemma, reply.prompt), reply.limit == 8192) for reply in replies]
    assert seen == [(True, True), (True, True), (False, False)]


def test_thinking_that_was_asked_for_outlives_a_rebuild_and_brings_no_offer(preheat, old_gemma):
    cache = preheat.rebuild(preheat.create(text=TEXT, model=old_gemma, thinking=True))
    answer = preheat.ask(cache, "When?")
    assert is_told_to_think(old_gemma, answer.token_ids) and answer.reasoning and not answer.notices


def test_a_table_job_that_862d295_left_waiting_still_loads(home):
    request = {"table": "t", "manner": {"lookup": False, "thinks_unasked": True, "cautions": True}}
    (home / "waiting").mkdir(parents=True)
    job = {"kind": "fill.Fill", "request": request, "title": "Table", "starts": 1, "failure": ""}
    (home / "waiting" / "1.json").write_text(json.dumps(job))
    assert [job.request.reply_options.lookup for job in WaitingList(Home()).load()] == [False]
