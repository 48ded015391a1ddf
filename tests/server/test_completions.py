"""What an OpenAI client gets."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Literal

import httpx2
import openai
import pydantic
import pytest
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from preheat.engine import persist
from preheat.errors import NoMemoryError
from preheat.server import exchange, routes
from tests.support import tiny
from tests.support.documents import write
from tests.support.driving import ask, library_of, questions_of, stop_after
from tests.support.formats import PUBLISHED, ROOMY_VOCABULARY, script_by_document, with_template


def text_of(completion):
    return completion.choices[0].message.content


def said(text):
    return {"role": "assistant", "content": text}


def until(condition):
    while not condition():
        time.sleep(0.01)


@pytest.fixture
def stalled(monkeypatch):
    """No cache is loaded until the event is set."""
    go_on, load = threading.Event(), persist.load_state

    def slow(*given, **options):
        from preheat.steps import in_background

        yield from in_background(go_on.wait)
        return (yield from load(*given, **options))

    monkeypatch.setattr(persist, "load_state", slow)
    monkeypatch.setattr(exchange, "HEARTBEAT_SECONDS", 0.05)
    yield go_on
    go_on.set()


def test_each_cache_and_collection_is_listed_once_under_an_id_that_leads_to_it(served, preheat, lease, llama, folder):
    twins = [preheat.create(text=text, model=llama, name="Twin") for text in ("One", "Two, and more")]
    library_of(preheat).edits.rename(twins[1].id, "Twin")
    papers = preheat.collect(folder, model=llama)
    models = {model.preheat_id: model.id for model in served.client.models.list()}
    assert len(models) == len(list(served.client.models.list())) == 9
    assert [models[each.id] for each in (lease, papers, *twins)] == ["Lease", "papers", twins[0].id, twins[1].id]
    assert served.client.models.retrieve("Lease").preheat_id == lease.id
    assert served.chat(model=twins[1].id).usage.prompt_tokens_details.cached_tokens == twins[1].offset
    with pytest.raises(openai.BadRequestError, match=twins[0].id):
        served.chat(model="Twin")


def test_a_greedy_reply_is_that_of_ask_whole_or_streamed_and_is_not_saved(served, preheat, lease):
    expected = ask(preheat, lease, "When is the rent due?", max_tokens=8, save=False)
    whole = ChatCompletion.model_validate(served.chat("When is the rent due?").model_dump())
    assert (text_of(whole), whole.choices[0].finish_reason) == (expected.reply, "length")
    assert [passage["place"] for passage in whole.passages] == [passage.place for passage in expected.passages] != []
    usage = whole.usage
    assert (usage.prompt_tokens_details.cached_tokens, usage.total_tokens) == (lease.offset, len(expected.token_ids))

    chunks = list(served.chat("When is the rent due?", stream=True, stream_options={"include_usage": True}))
    *body, last = [ChatCompletionChunk.model_validate(chunk.model_dump()) for chunk in chunks]
    assert "".join(chunk.choices[0].delta.content or "" for chunk in body) == expected.reply
    assert [chunk.choices[0].finish_reason for chunk in body if chunk.choices[0].finish_reason] == ["length"]
    assert body[0].choices[0].delta.role == "assistant" and not any(chunk.usage for chunk in body)
    assert last.choices == [] and last.usage.total_tokens == usage.total_tokens and body[-1].passages == whole.passages
    assert served.post(stream=True).text.endswith("data: [DONE]\n\n") and questions_of(preheat, lease) == []


@pytest.mark.parametrize(
    "options",
    [{"temperature": 1.5}, {"temperature": 3, "top_p": 0.3}, {"presence_penalty": -2}, {"frequency_penalty": -2}],
)
def test_the_options_are_those_of_ask(served, preheat, lease, options):
    reply = text_of(served.chat(seed=5, max_tokens=99, max_completion_tokens=12, **options))
    assert reply == ask(preheat, lease, "Rent?", seed=5, max_tokens=12, **options).reply
    assert reply != text_of(served.chat(max_tokens=12))


def test_a_stop_string_ends_the_reply(served, lease, llama, monkeypatch):
    script_by_document(monkeypatch, llama, {"Rent?": "On the first. Always."})
    choice = served.chat(stop=".", max_tokens=50).choices[0]
    assert (choice.message.content, choice.finish_reason) == ("On the first", "stop")


def test_system_text_anywhere_and_parts_reach_a_template_that_refuses_them(served, preheat, models, monkeypatch):
    model = models(template="no_system")
    preheat.create(text="The rent is due.", model=model, name="Lease")
    order = "due.\n\nBe brief.\n\nOne\nTwo\nassistant\nHm\nuser\nIn French.\n\nWhy?"
    script_by_document(monkeypatch, model, {order: "In order"})
    parts = [{"type": "text", "text": text} for text in ("One", "Two")]
    messages = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": parts}, said("Hm")]
    tools = [{"type": "function", "function": {"name": "look", "parameters": {}}}]
    completion = served.chat(*messages, {"role": "developer", "content": "In French."}, "Why?", tools=tools)
    assert text_of(completion) == "In order"


def test_reasoning_has_its_own_field_and_follows_the_effort(served, preheat, models, monkeypatch):
    model = models(template="thinking")
    preheat.create(text="The rent is due.", model=model, name="Lease")
    script_by_document(monkeypatch, model, {"</think>": "Quick", "<think>": "Hm</think>Slow"})
    message = served.chat(reasoning_effort="high", max_tokens=30).choices[0].message
    assert (message.reasoning_content, message.content) == ("Hm", "Slow")
    assert text_of(served.chat(reasoning_effort="none", max_tokens=30)) == "Quick"
    deltas = [chunk.choices[0].delta for chunk in served.chat(stream=True, max_tokens=30, reasoning_effort="low")]
    assert "".join(getattr(delta, "reasoning_content", "") for delta in deltas) == "Hm"


def test_an_effort_that_is_frozen_into_the_cache_is_honoured_or_refused(served, preheat, models, tmp_path):
    model = with_template(models(vocab_size=ROOMY_VOCABULARY), tmp_path / "oss", PUBLISHED["gptoss"].read_text())
    preheat.create(text="The rent is due.", model=model, name="Lease")
    assert served.chat(reasoning_effort="medium").notices == []
    for effort in ("high", "none", "max"):
        assert served.post(reasoning_effort=effort).json()["error"]["param"] == "reasoning_effort"


class Facts(pydantic.BaseModel):
    pets: bool
    period: Literal["monthly", "yearly"]


def test_a_schema_holds_a_random_model_and_a_note_does_not_spoil_it(served, preheat, llama, folder):
    preheat.create(folder, model=llama, name="Lease")
    (folder / "part0.txt").write_text("Changed.")
    messages = [{"role": "user", "content": "Facts?"}]
    parsed = served.client.chat.completions.parse(model="Lease", messages=messages, response_format=Facts, seed=1)
    message = parsed.choices[0].message
    assert isinstance(message.parsed, Facts) and "have changed" in message.reasoning_content + parsed.notices[0]
    assert text_of(served.chat(response_format={"type": "json_object"})).startswith("{")


def test_the_user_reads_that_a_cache_is_old_or_partial_and_the_model_does_not(
    served, preheat, llama, folder, monkeypatch
):
    cache = preheat.create(folder, model=llama, name="Lease")
    script_by_document(monkeypatch, llama, {"Preheat": "Echo", "JSON": '{"a": 1}', "Rent?": "On the first"})
    (folder / "part0.txt").write_text("Changed.")
    first = served.chat()
    assert text_of(first).startswith("On the first\n\n---") and "have changed" in text_of(first)
    assert "have changed" in "".join(chunk.choices[0].delta.content or "" for chunk in served.chat(stream=True))
    second = served.chat("Rent?", said(text_of(first)), "Why?")
    assert text_of(second).startswith("On the first")
    assert second.usage.prompt_tokens_details.cached_tokens >= first.usage.total_tokens - 1
    assert json.loads(text_of(served.chat("In JSON?", max_tokens=30))) == {"a": 1}
    preheat.update(cache)
    assert text_of(served.chat()) == "On the first"
    stop_after(preheat, 1)
    preheat.create(text=tiny.prose(200), model=llama, name="Half")
    assert "is partial" in text_of(served.chat(model="Half"))


def test_one_reply_for_each_is_that_of_ask_and_each_part_goes_on_from_its_own_reply(
    served, preheat, llama, tmp_path, monkeypatch
):
    folder = write(tmp_path / "both", {"a.txt": "Cats are allowed.", "b.txt": "Dogs are allowed."})
    collection = preheat.collect(folder, model=llama)
    script_by_document(monkeypatch, llama, {"Cats": "Cats", "Dogs": "Dogs"})
    first = served.chat("What is allowed?", model="both", extra_body={"approach": "each"})
    assert text_of(first) == ask(preheat, collection, "What is allowed?", save=False, each=True).reply
    second = served.chat(
        "What is allowed?", said(text_of(first)), "Why?", model="both", extra_body={"approach": "each"}
    )
    assert text_of(second) == text_of(first)
    assert second.usage.prompt_tokens_details.cached_tokens >= first.usage.total_tokens - 2
    refusal = served.post(model="both", response_format={"type": "json_object"}, approach="each").json()
    assert refusal["error"]["param"] == "response_format"
    part = preheat.collect(text=tiny.prose(200), model=llama, part_tokens=150).caches[0]
    assert "one part of a longer document" in text_of(served.chat(model=part.id))


@pytest.mark.parametrize("approach", ["look-up", "overview"])
def test_a_collection_gives_one_answer_to_a_schema_and_within_the_limit(served, preheat, llama, tmp_path, approach):
    preheat.collect(write(tmp_path / "both", {"a.txt": "Cats are allowed.", "b.txt": "Dogs are allowed."}), model=llama)
    options = {"model": "both", "extra_body": {"approach": approach}}
    reply = served.chat("What is allowed?", max_tokens=60, **schema({"enum": ["cat", "dog"]}), **options)
    assert json.loads(text_of(reply)) in ("cat", "dog") and reply.consulted["approach"] == approach
    cut = served.chat("What is allowed?", max_tokens=3, **options)
    assert (cut.usage.completion_tokens, cut.choices[0].finish_reason) == (3, "length")


def test_targets_are_asked_together_but_never_a_private_one(served, preheat, lease, llama, monkeypatch):
    memo = preheat.create(text="The walrus costs 7 pounds.", model=llama, name="Memo")
    script_by_document(monkeypatch, llama, {"walrus costs": "It is 7 pounds."})
    question = {"messages": [{"role": "user", "content": "What is the cost of the walrus?"}], "max_tokens": 40}
    body = served.post(together_with=["Memo"], **question).json()
    assert body["passages"][body["marks"][0]["number"] - 1]["cache"] == memo.id and body["consulted"]["total"] == 2
    preheat.set_private(memo)
    assert served.post(together_with=["Memo"], **question).status_code == 404
    assert served.post(together_with=["Lease"] * 201).status_code == served.post(approach="all").status_code == 400


def nested(depth):
    return {"type": "array", "items": nested(depth - 1)} if depth else {}


def schema(schema):
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "x", "schema": schema}}}


def user(content):
    return {"messages": [{"role": "user", "content": content}]}


REFUSALS = [
    ({"model": "Nothing"}, 404, "model_not_found"),
    ({"model": "../../etc/passwd"}, 404, "model_not_found"),
    (user("word " * 5000), 400, "context_length_exceeded"),
    (user("word " * 5000) | {"stream": True}, 400, "context_length_exceeded"),
    (user("a" * 4_000_000), 413, "4,000,000"),
    (user([{"type": "image_url", "image_url": {"url": "data:,"}}]), 400, "read only text"),
    (user(" "), 400, "empty"),
    ({"messages": [said("Hm")]}, 400, "do not end with a question"),
    ({"messages": [said("Hm")] * 2001}, 400, "2,000"),
    ({"messages": [{"role": "tool", "content": "4"}]}, 400, "messages[0]"),
    ({"messages": "Rent?"}, 400, "messages"),
    ({"tool_choice": "required"}, 400, "tool_choice"),
    ({"tool_choice": {"type": "function", "function": {"name": "look"}}}, 400, "tool_choice"),
    ({"n": 2}, 400, '"param":"n"'),
    ({"logprobs": True}, 400, "logprobs"),
    ({"temperature": -1}, 400, "temperature"),
    ({"max_tokens": 0}, 400, "reply length"),
    (schema(nested(41)), 400, "40 levels"),
    (schema({"description": "a" * 50_000}), 400, "50,000"),
    (schema({"type": "array", "uniqueItems": True}), 400, "uniqueItems"),
    (schema({"$ref": "#/nowhere"}), 400, "response_format"),
]


def test_what_cannot_be_honoured_is_refused_by_name_and_marked_as_final(served, lease):
    for fields, status, words in REFUSALS:
        response = served.post(**fields)
        assert (response.status_code, response.headers["x-should-retry"]) == (status, "false"), response.text
        assert words in response.text and set(response.json()["error"]) == {"message", "type", "param", "code"}
    for body in (b"{", b"[" * 100_000, b"\xff", b"[]"):
        assert served.http.post("/chat/completions", content=body).status_code == 400
    assert served.http.post("/chat/completions", content=iter([b" " * 1_000_000] * 5)).status_code == 413
    assert "/v1/chat/completions" in served.http.post("/embeddings").json()["error"]["message"]
    assert "mirostat" in served.post(mirostat=2, n=1, store=False, tool_choice="auto").json()["notices"][0]
    half_an_emoji = json.dumps({"model": "Lease", "max_tokens": 1} | user("Rent \ud83d"))
    assert served.http.post("/chat/completions", content=half_an_emoji).status_code == 200


def test_an_unknown_template_option_is_named_and_the_switch_beside_it_still_works(served, preheat, models):
    preheat.create(text="The rent is due.", model=models(template="thinking"), name="Lease")
    body = served.post(chat_template_kwargs={"preserve_thinking": True, "enable_thinking": True}).json()
    assert "chat_template_kwargs.preserve_thinking" in body["notices"][0] and "enable_" not in body["notices"][0]
    assert body["choices"][0]["message"]["reasoning_content"]


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("target", ["papers", "Lease"])
def test_a_question_that_is_too_long_gets_400_however_soon_a_wait_is_filled(
    served, preheat, lease, llama, folder, monkeypatch, target, stream
):
    preheat.collect(folder, model=llama)
    served.chat()
    monkeypatch.setattr(exchange, "HEARTBEAT_SECONDS", 0)
    response = served.post(model=target, stream=stream, **user("word " * 3000))
    assert (response.status_code, response.json()["error"]["code"]) == (400, "context_length_exceeded")


def test_a_question_that_only_a_short_part_has_room_for_is_answered(served, preheat, models, tmp_path):
    folder = write(tmp_path / "both", {"long.txt": tiny.prose(100), "short.txt": "Cats."})
    long = preheat.collect(folder, model=models(max_position_embeddings=512)).caches[0]
    question = "a" + " a" * (512 - long.offset)
    notices = served.chat(question, model="both", max_tokens=1, extra_body={"approach": "each"}).notices
    assert "context is full" in notices[0] and "long.txt" in notices[0] and "short.txt" not in notices[0]


def test_a_client_that_hangs_up_stops_its_work(served, lease, spy):
    stream = served.chat(stream=True, max_tokens=3500, presence_penalty=-2)
    next(iter(stream))
    stream.close()
    until(lambda: served.visits and not served.scheduler.runtime.queues)
    assert served.visits[0].outcome == "Stopped by the client" and spy.fed < 2000


def test_a_long_wait_is_filled_and_requests_past_the_limit_are_told_to_retry(served, lease, stalled, monkeypatch):
    monkeypatch.setattr(routes, "MAX_REQUESTS", 2)
    body = {"model": "Lease", "max_tokens": 2} | user("Rent?")
    with served.http.stream("POST", "/chat/completions", json=body) as whole:
        chunks, data = iter(served.chat(stream=True)), whole.iter_bytes()
        assert [next(chunks).choices[0].delta.content for _ in range(3)] == [""] * 3 and next(data).isspace()
        refused = served.post()
        assert (refused.status_code, refused.headers["x-should-retry"]) == (429, "true")
        stalled.set()
        assert json.loads(b"".join(data))["choices"] and list(chunks)[-1].choices[0].finish_reason == "length"


def test_a_failure_after_a_long_wait_never_looks_like_a_reply(served, lease, stalled, monkeypatch):
    def fail(*given, **options):
        raise NoMemoryError("There is no room.")

    monkeypatch.setattr(persist, "read_layers", fail)
    with served.http.stream("POST", "/chat/completions", json={"model": "Lease"} | user("Rent?")) as whole:
        stream = served.chat(stream=True)
        stalled.set()
        with pytest.raises(openai.APIError, match="no room"):
            list(stream)
        with pytest.raises(httpx2.RemoteProtocolError):
            whole.read()


def test_many_clients_each_get_their_own_reply(served, preheat, lease):
    questions = [tiny.prose(3 + number, number) for number in range(12)]
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda question: text_of(served.chat(question)), questions))
    assert replies == [ask(preheat, lease, question, max_tokens=8).reply for question in questions]
    assert len(set(replies)) > 6 and not any(word in repr(served.visits) for word in questions)


def test_a_collection_tells_of_files_that_are_new_or_gone(served, preheat, llama, folder):
    preheat.collect(folder, model=llama)
    assert not any("file" in notice for notice in served.chat(model="papers", max_tokens=1).notices)
    (folder / "part0.txt").rename(folder / "new.txt")
    said = text_of(served.chat(model="papers", max_tokens=1))
    assert "nothing of 1 new file" in said and "part0.txt as it was read" in said


def test_half_an_emoji_in_earlier_reasoning_is_no_failure(served, preheat, models, tmp_path):
    model = with_template(models(vocab_size=ROOMY_VOCABULARY), tmp_path / "m", PUBLISHED["qwen3_8"].read_text())
    preheat.create(text="The rent is due.", model=model, name="Lease")
    messages = [{"role": "user", "content": "A?"}, said("B") | {"reasoning_content": "x\ud83d"}]
    body = {"model": "Lease", "messages": [*messages, {"role": "user", "content": "C?"}], "max_tokens": 1}
    assert served.http.post("/chat/completions", content=json.dumps(body)).status_code == 200
