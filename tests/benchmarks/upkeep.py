"""What Keep Up to Date costs while nothing changes, and how soon an edit can be asked about. Both use `serve`."""

import json
import os
import subprocess
import time
from contextlib import contextmanager

import psutil
from openai import DefaultHttpxClient, OpenAI

from preheat import Preheat
from tests.support import tiny
from tests.support.documents import write
from tests.support.driving import cli_command

FILES, IDLE_SECONDS = 50_000, 30


def watching(benchmark):
    _idle(benchmark)
    _edit(benchmark)


def _idle(benchmark):
    """The files are one character each, and the model is tiny, so that they can be read in a moment."""
    model = tiny.make_model(benchmark.folder / "watch-model", num_hidden_layers=1, max_position_embeddings=2_000_000)
    folder = write(benchmark.folder / "w", {f"{number // 100}/{number % 100}": "a" for number in range(FILES)})
    preheat = Preheat(home := benchmark.folder / "watch-home")
    preheat.keep_current(preheat.create(folder, model=model, max_kv_size=16))
    with _serving(home) as (process, _):
        while process.cpu_percent(3) > 10:  # It compares every file once at its start.
            pass
        share = process.cpu_percent(IDLE_SECONDS)
    print(f"\nKeep Up to Date, idle with {FILES:,} files for {IDLE_SECONDS} s")
    benchmark.judge("Watching 50,000 files: percent of a core", share, at_most=1)


def _edit(benchmark):
    """From the save until a client has the first token of a reply without a notice of old text."""
    folder = write(benchmark.folder / "edited", {"a.txt": benchmark.text(1950), "z.txt": "A key costs 20 euros."})
    benchmark.preheat.unload()
    preheat = Preheat(home := benchmark.folder / "edited-home")
    cache = preheat.keep_current(preheat.create(folder, model=benchmark.options.model))
    preheat.ask(cache, "What does a key cost?", max_tokens=1)
    preheat.unload()
    prices = iter(range(21, 100))
    with _serving(home) as (_, client):

        def ask():
            messages = [{"role": "user", "content": "What does a key cost?"}]
            return client.chat.completions.create(model=cache.id, messages=messages, max_tokens=1)

        def edit():
            (folder / "z.txt").write_text(text := f"A key costs {next(prices)} euros.")
            started = time.perf_counter()
            while ask().notices:
                time.sleep(0.1)
            assert preheat.text(cache).endswith(text)
            return time.perf_counter() - started

        ask()
        title = f"An edit of the last file of {cache.total_tokens:,} tokens"
        (seconds,) = benchmark.race(title, "s", {"until it is answered from": edit}, 5).values()
    benchmark.judge("From an edit to its answer, seconds", seconds, at_most=10)


@contextmanager
def _serving(home):
    command, environment = cli_command("serve", "--port", 0, "--json"), os.environ | {"PREHEAT_HOME": str(home)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            address = json.loads(server.stdout.readline())
            direct = DefaultHttpxClient(trust_env=False)
            yield (
                psutil.Process(server.pid),
                OpenAI(base_url=address["url"], api_key=address["key"], http_client=direct),
            )
        finally:
            server.terminate()
