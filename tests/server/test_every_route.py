"""The same question gets the same tokens and notices from Python, the command line, the window, HTTP and MCP."""

import asyncio
import json
from functools import partial

import pytest

from preheat import ReplyText
from preheat.answers.chat import Ask
from preheat.conversation import Approach, ReplyOptions
from preheat.jobs.request import Finished
from preheat.runtime.sequence import Sequence
from preheat.server import access
from preheat.server.async_job import AsyncJob
from preheat.server.mcp.inquiry import Arguments, Inquiry
from preheat.server.notes import note_of, without_note
from preheat.store.calibration import Calibration
from preheat.store.transcript import cited
from tests.cli.test_commands import value
from tests.support import tiny
from tests.support.documents import write
from tests.support.driving import ask, in_new_process, library_of
from tests.support.evidence import ALL_ABSENT, attending
from tests.support.formats import earlier_replies, script_by_document

QUESTION = "When is the rent due?"
LONG = "\n\n".join(f"Clause {number}. {tiny.prose(11, number).strip()}." for number in range(12))
ONLY_A_PART = "one part of a longer document"
# MCP has no field for an answer's ending, so it adds this notice.
CUT_OFF = "The reply was cut off at its greatest length."


@pytest.fixture
def brief(llama, tmp_path):
    """A model whose own defaults are greedy and short, since MCP takes no options."""
    model = tiny.copy_model(llama, tmp_path / "brief")
    (model / "generation_config.json").write_text(json.dumps({"do_sample": False, "max_new_tokens": 8}))
    return model


@pytest.fixture
def generated(monkeypatch):
    """The token ids of each reply that ends in this process."""
    ids, end = [], Sequence.end
    monkeypatch.setattr(Sequence, "end", lambda each, **how: end(each, **how) or ids.append(each.outcome.token_ids))
    return ids


def make(preheat, kind, model, folder):
    """Returns the id of a target, and words that one of its notices must have."""
    write(folder, {"long.txt": LONG, "short.txt": "Cats are allowed."})
    if kind == "cache":
        cache = preheat.create(folder / "short.txt", model=model)
        write(folder, {"short.txt": "Dogs are allowed too."})
        return cache.id, "have changed"
    if kind == "collection of one part":
        return preheat.collect(folder / "short.txt", model=model).id, None
    if kind == "collection":
        write(folder, {"bad.pdf": "%PDF-1.4 torn"})
    collection = preheat.collect(folder, model=model, part_tokens=200)
    document = next(each for each in collection.documents if each.name == "long.txt")
    assert len(document.caches) > 1
    return {
        "part": (document.caches[1].id, ONLY_A_PART),
        "document": (document.id, None),
        "collection": (collection.id, "bad.pdf: Not asked"),
    }[kind]


async def as_the_window(scheduler, target):
    with AsyncJob(scheduler, Ask(target, QUESTION, reply_options=ReplyOptions())) as job:
        while not isinstance(news := await job.next(), Finished):
            pass
    return news.result.answer


@pytest.mark.parametrize("kind", ["cache", "part", "document", "collection", "collection of one part"])
def test_the_same_question_gets_the_same_tokens_and_notices(
    served, preheat, brief, tmp_path, monkeypatch, generated, calibration, kind
):
    calibration.result = Calibration()  # As the command's own process finds it.
    target, words = make(preheat, kind, brief, tmp_path / "papers")

    def window():
        answer = asyncio.run(as_the_window(served.scheduler, target))
        return answer.reply, answer.notices

    def http():
        body = served.post(model=target, messages=[{"role": "user", "content": QUESTION}], max_tokens=None).json()
        return without_note(body["choices"][0]["message"]["content"]), body["notices"]

    def mcp_through_the_server():
        asyncio.run((inquiry := Inquiry(Arguments(target, QUESTION))).run(served.scheduler))
        return inquiry.reply, [notice for notice in inquiry.notices if notice != CUT_OFF]

    def mcp_by_itself():
        monkeypatch.setattr(access, "ports_in_use", lambda home: [])
        return mcp_through_the_server()

    expected, tokens = preheat.ask(target, QUESTION), generated[:]
    assert tokens and (not words or any(words in notice for notice in expected.notices))
    for route in (window, http, mcp_through_the_server, mcp_by_itself):
        generated.clear()
        reply, notices = route()
        assert (generated, reply, tuple(notices)) == (tokens, expected.reply, expected.notices), route.__name__
    printed = in_new_process("ask", target, QUESTION)
    assert (printed["reply"], tuple(printed["notices"])) == (expected.reply, expected.notices)
    assert tuple(printed["token_ids"]) == expected.token_ids


@pytest.mark.parametrize("approach", list(Approach))
def test_every_route_asks_together_in_the_way_that_is_named(served, preheat, brief, monkeypatch, approach):
    rent, pets = (preheat.create(text=f"The {each} is due in May.", model=brief).id for each in ("rent", "pet fee"))
    options = {"each": True} if approach == "each" else {"overview": approach == "overview"}
    expected = preheat.ask(rent, QUESTION, together_with=pets, **options)
    assert (expected.consulted.approach, expected.consulted.asked) == (approach, 2)
    for ports in (access.ports_in_use, lambda home: []):
        monkeypatch.setattr(access, "ports_in_use", ports)
        asyncio.run((inquiry := Inquiry(Arguments(rent, QUESTION, (pets,), approach))).run(served.scheduler))
        assert (inquiry.reply, inquiry.consulted) == (expected.reply, expected.consulted)
        assert (tuple(inquiry.marks), tuple(inquiry.passages)) == (expected.marks, expected.passages)
    printed = value("ask", rent, QUESTION, "--with", pets, f"--{approach}")
    assert (printed["reply"], printed["consulted"]["approach"]) == (expected.reply, approach)


@pytest.mark.parametrize("reply", ["On the first", "Not stated"])
def test_a_cell_about_one_part_says_that_it_is_only_a_part(preheat, llama, tmp_path, monkeypatch, reply):
    part, _ = make(preheat, "part", llama, tmp_path / "papers")
    prompts = script_by_document(monkeypatch, llama, {"": reply})
    (notice,) = ask(preheat, part, QUESTION, max_tokens=30).notices
    (cell,) = preheat.table(part, [QUESTION]).cells
    assert ONLY_A_PART in notice and notice in cell.notes and cell.answers[0].notices == (notice,)
    assert ["Answer briefly" in prompt for prompt in prompts] == [False, True]
    assert not any(ONLY_A_PART in note for cell in preheat.table("papers", [QUESTION]).cells for note in cell.notes)


def test_a_collection_of_one_part_streams(served, preheat, llama, monkeypatch):
    collection, pieces = preheat.collect(text="Cats are allowed.", model=llama, name="Pets"), []
    script_by_document(monkeypatch, llama, {"": "Cats are allowed in the flat, and so are dogs."})
    preheat.on_event = lambda event: isinstance(event, ReplyText) and pieces.append(event.text)
    answer = ask(preheat, collection, max_tokens=60, lookup=False)
    assert len(pieces) > 5 and "".join(pieces) == answer.reply
    chunks = [chunk.choices[0].delta.content for chunk in served.chat(model="Pets", max_tokens=60, stream=True)]
    assert len(list(filter(None, chunks))) > 2


@pytest.mark.parametrize("max_tokens", [2, 60])
def test_a_reply_about_a_whole_and_current_collection_has_no_note(
    served, preheat, llama, tmp_path, monkeypatch, max_tokens
):
    make(preheat, "document", llama, tmp_path / "papers")
    script_by_document(monkeypatch, llama, {"Clause 1.": "Clause 1 has it", "Clause 10.": "Somewhere else"})
    messages = [{"role": "user", "content": "Clause 1?"}]
    body = served.post(model="papers", messages=messages, max_tokens=max_tokens, approach="each").json()
    assert note_of(["x"])[:-1] not in body["choices"][0]["message"]["content"]
    assert any("Other parts say otherwise" in notice for notice in body["notices"]) or max_tokens == 2


@pytest.mark.parametrize("route", ["python", "http"])
def test_a_document_that_joins_a_chat_sees_no_reply_that_it_never_gave(
    served, preheat, llama, tmp_path, monkeypatch, route
):
    folder = write(tmp_path / "papers", {"a.txt": "Cats are allowed.", "b.txt": "Dogs are allowed."})
    preheat.collect(folder, model=llama)
    prompts = script_by_document(monkeypatch, llama, {"Cats are": "Cats", "Dogs are": "Dogs", "Fish are": "Fish"})
    in_python = partial(ask, preheat, "papers", each=True)
    by_http = partial(served.chat, model="papers", extra_body={"approach": "each"})
    first = (in_python if route == "python" else by_http)("Which pets?")
    write(folder, {"c.txt": "Fish are allowed."})
    preheat.update("papers")
    if route == "python":
        in_python("Why?", chat=first.chat)
    else:
        reply = {"role": "assistant", "content": first.choices[0].message.content}
        by_http("Which pets?", reply, "Why?")
    assert list(map(earlier_replies, prompts[2:])) == [["Cats"], ["Dogs"], []]
    assert "needs no answer now: Which pets?" in prompts[-1]


@pytest.mark.parametrize("kind", ["cache", "collection"])
def test_every_route_names_the_figures_that_the_text_lacks(served, preheat, llama, tmp_path, monkeypatch, kind):
    folder = write(tmp_path / "papers", {"a.txt": "The rent is $900.", "b.txt": "The rent is $900 too."})
    target = (preheat.create if kind == "cache" else preheat.collect)(folder, model=llama).id
    script_by_document(monkeypatch, llama, {"": "It is $900, up by 37%."})
    answer = ask(preheat, target, max_tokens=40)
    asyncio.run((inquiry := Inquiry(Arguments(target, QUESTION))).run(served.scheduler))
    body = served.post(model=target, max_tokens=40).json()
    assert list(answer.unsupported) == inquiry.unsupported == body["unsupported"] == ["37%"]
    assert "It is $900, up by 37%." in answer.reply
    assert "Not in the text: “37%”" in cited(library_of(preheat).chats.turns(answer.chat)[0])
    assert preheat.table(target, [QUESTION]).cells[0].state == "doubtful"


def test_every_route_says_that_the_text_seems_silent(served, preheat, lease, llama, calibration, monkeypatch):
    calibration.result = attending(ALL_ABSENT)
    script_by_document(monkeypatch, llama, {"": "It rose by 37%."})
    body = served.post(messages=[{"role": "user", "content": QUESTION}], max_tokens=30).json()
    found = [(body["seems_silent"], body["unsupported"], body["passages"][0]["text"])]
    for ports in (access.ports_in_use, lambda home: []):
        monkeypatch.setattr(access, "ports_in_use", ports)
        asyncio.run((inquiry := Inquiry(Arguments(lease.id, QUESTION))).run(served.scheduler))
        found.append((inquiry.seems_silent, inquiry.unsupported, inquiry.passages[0].text))
    assert found == [(True, ["37%"], ask(preheat, lease).passages[0].text)] * 3
