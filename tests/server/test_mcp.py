"""MCP through the official client, started as the Serving sheet says."""

import asyncio
import json
import shlex
import tomllib

import psutil
import pytest
from mcp import Client, StdioServerParameters

from preheat.server.clients import mcp_command, setups
from preheat.server.mcp.inquiry import Arguments
from preheat.server.mcp.tools import Tools
from preheat.store.settings import Home
from tests.server.test_completions import until
from tests.support import tiny
from tests.support.driving import ask


def talk(conversation, *options):
    command = mcp_command(Home())

    async def run():
        async with Client(StdioServerParameters(**command | {"args": [*command["args"], *options]})) as client:
            await conversation(client)

    asyncio.run(run())


def cache_with(preheat, llama, folder, name, tokens):
    """Its model is greedy by default."""
    model = tiny.copy_model(llama, folder / name)
    (model / "generation_config.json").write_text(json.dumps({"do_sample": False, "max_new_tokens": tokens}))
    return preheat.create(text=tiny.SAMPLE[:900], model=model, name=name)


def test_an_agent_lists_searches_and_asks_all_but_what_is_private(preheat, llama, tmp_path):
    lease = cache_with(preheat, llama, tmp_path, "Lease", 12)
    preheat.set_private(preheat.create(text="The rent is secret.", model=llama, name="Secret"))
    expected, reports = ask(preheat, lease, max_tokens=12, save=False), []

    async def report(progress, total, message):
        reports.append(progress)

    async def conversation(client):
        tools = (await client.list_tools()).tools
        assert {t.name: t.annotations.read_only_hint for t in tools} == {
            "list_caches": True,
            "ask": True,
            "search": True,
        }
        listing = (await client.call_tool("list_caches")).structured_content
        assert [(each["id"], each["state"]) for each in listing["caches"]] == [(lease.id, "complete")]
        hits = (await client.call_tool("search", {"words": "RENT"})).structured_content["hits"]
        assert [hit["text"] for hit in hits] == [h.text for h in preheat.search("rent") if h.cache == lease.id] != []
        question = {"cache": "Lease", "question": "When is the rent due?"}
        told = (await client.call_tool("ask", question, progress_callback=report)).structured_content
        assert told["reply"] == expected.reply and told["passages"][0]["place"] == expected.passages[0].place
        refused = await client.call_tool("ask", question | {"cache": "Secret"})
        assert refused.is_error and "no cache or collection" in refused.content[0].text

    talk(conversation)
    assert reports and reports == sorted(set(reports))


def test_it_asks_through_a_running_server_and_can_be_cancelled(served, preheat, llama, tmp_path):
    lease = cache_with(preheat, llama, tmp_path, "Lease", 12)
    cache_with(preheat, llama, tmp_path, "Long", 3500)
    expected = ask(preheat, lease, "Rent?", max_tokens=12, save=False)

    async def conversation(client):
        told = (await client.call_tool("ask", {"cache": "Lease", "question": "Rent?"})).structured_content
        assert told["reply"] == expected.reply and "cut off" in told["notices"][0]
        assert (await client.call_tool("ask", {"cache": "Nothing", "question": "Rent?"})).is_error
        (process,) = [child for child in psutil.Process().children() if "mcp" in child.cmdline()]
        assert not psutil.LINUX or not any("libmlx" in each.path for each in process.memory_maps())
        call = asyncio.create_task(client.call_tool("ask", {"cache": "Long", "question": "Rent?"}))
        await asyncio.to_thread(until, lambda: served.scheduler.runtime.queues)
        call.cancel()
        await asyncio.to_thread(until, lambda: len(served.visits) == 3)

    talk(conversation)
    assert (served.visits[2].client, served.visits[2].outcome) == ("MCP", "Stopped by the client")


def test_a_reply_that_takes_too_long_is_picked_up_by_the_next_call(preheat, llama, tmp_path):
    lease, calls = cache_with(preheat, llama, tmp_path, "Lease", 12), []

    async def conversation(client):
        while not (calls and calls[-1]["is_finished"]):
            calls.append((await client.call_tool("ask", {"cache": "Lease", "question": "Rent?"})).structured_content)
            await asyncio.sleep(0.2)
        result = await client.call_tool("ask", {"cache": "Lease", "question": "Pets?"})
        await asyncio.sleep(1)
        preheat.set_private(lease)
        while not (result.is_error or result.structured_content["is_finished"]):
            result = await client.call_tool("ask", {"cache": "Lease", "question": "Pets?"})
        assert result.is_error

    talk(conversation, "--patience", "0")
    assert "Call ask again" in calls[0]["notices"][0] and not any(call["reply"] for call in calls[:-1])
    assert calls[-1]["reply"] == ask(preheat, lease, "Rent?", max_tokens=12).reply


@pytest.mark.parametrize("name", ['It\'s "$(mine)"', "契約"])
def test_the_settings_to_copy_keep_a_name_as_text(served, preheat, llama, name, capsys, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    preheat.create(text="The rent is due.", model=tiny_talker(llama, Home().path), name=name)
    texts = {setup.client: setup.text for setup in setups(Home(), served.server.url, served.server.key, [name])}
    exec(texts["Python"], {})
    until(lambda: served.visits)
    assert served.visits[0].subject == name == json.loads(shlex.split(texts["curl"])[-1])["model"]
    assert (
        json.loads(texts["Zed"])["language_models"]["openai_compatible"]["Preheat"]["available_models"][0]["name"]
        == name
    )


def test_each_agents_settings_hold_the_command_in_its_own_format(tmp_path):
    home = Home(tmp_path / 'It\'s "$(mine)" 契約\\')
    texts, command = {setup.client: setup.text for setup in setups(home, "", "", [])}, mcp_command(home)
    *words, added = shlex.split(texts["Claude Code"])
    assert words == ["claude", "mcp", "add-json", "--scope", "user", "preheat"]
    assert json.loads(added) == (typed := command | {"type": "stdio"})
    assert json.loads(texts["Cursor"]) == {"mcpServers": {"preheat": typed}}
    assert json.loads(texts["VS Code"]) == {"servers": {"preheat": typed}}
    assert tomllib.loads(texts["Codex"]) == {"mcp_servers": {"preheat": command}}


def tiny_talker(llama, folder):
    model = tiny.copy_model(llama, folder / "talker")
    (model / "generation_config.json").write_text('{"max_new_tokens": 2}')
    return model


def test_a_kept_reply_outlasts_an_earlier_one_to_the_same_question(preheat, monkeypatch):
    tools, expiries = Tools(preheat._caller.scheduler, 0), []

    async def ask_twice():
        loop = asyncio.get_running_loop()
        monkeypatch.setattr(loop, "call_later", lambda _, drop: expiries.append(drop) or asyncio.Future())
        first, second = (tools._resume_or_start(Arguments("Lease", "Rent?")) for _ in range(2))
        tools._keep(first)
        tools._keep(second)
        expiries[0]()
        assert tools._resume_or_start(Arguments("Lease", "Rent?")) is second

    asyncio.run(ask_twice())
