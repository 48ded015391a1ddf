"""This checkout beside the last release, through the Python API and the server, which both have."""

import json
import os
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from statistics import median

from tests.benchmarks.batch import QUESTIONS, REPLY_TOKENS, TOPICS
from tests.benchmarks.serving import CLIENTS, Client, running
from tests.support.driving import cli_command

ROOT = Path(__file__).parents[2]
RELEASE = "862d295"
_YES_OR_NO = [f"Does the lease have a rule on {topic}? [yes/no]" for topic in TOPICS]
# It answers each line, which names a function and its arguments, with that function's figure.
_WORKER = """
import dataclasses, json, sys, time
from preheat import Preheat, Progress, ReplyText
events = []
preheat = Preheat(on_event=lambda event: events.append((type(event), time.perf_counter())))

def read(model, text):
    cache = preheat.create(text=text, model=model)
    moments = [moment for kind, moment in events if kind is Progress]
    read.id = cache.id
    return cache.offset / (moments[-1] - moments[0])

def first_token(question):
    started = time.perf_counter()
    preheat.ask(read.id, question, temperature=0, max_tokens=1)
    return next(moment for kind, moment in events if kind is ReplyText) - started

def table(questions, reply_tokens):
    return preheat.table(read.id, questions, max_tokens=reply_tokens).seconds

def cells(model, cache, text, questions, reply_tokens):
    # On a CPU, the automatic chunk keeps Stop quick at the cost of speed.
    cache = cache or preheat.create(text=text, model=model, chunk=256).id
    filled = preheat.table(cache, questions, max_tokens=reply_tokens)
    return {"cache": cache, **dataclasses.asdict(filled)}

def collect(model, folder):
    return preheat.collect(folder, model=model).id

def last_token(target, question, reply_tokens):
    started = time.perf_counter()
    answer = preheat.ask(target, question, temperature=0, max_tokens=reply_tokens)
    return time.perf_counter() - started, answer.reply_tokens, any("Not asked" in each for each in answer.notices)

def last_cache():
    return read.id

for line in sys.stdin:
    events.clear()
    name, *arguments = json.loads(line)
    print(json.dumps(globals()[name](*arguments)), flush=True)
"""


class Version:
    """A process of one version that stays alive, so that two versions can take turns within seconds."""

    def __init__(self, stack, root, home):
        paths = os.pathsep.join(str(root / folder) for folder in ("core", "resources"))
        self._stack, self._environment = stack, os.environ | {"PYTHONPATH": paths, "PREHEAT_HOME": str(home)}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self._worker = stack.enter_context(
            subprocess.Popen([sys.executable, "-c", _WORKER], env=self._environment, **pipes)
        )

    def call(self, *line):
        print(json.dumps(line), file=self._worker.stdin, flush=True)
        return json.loads(self._worker.stdout.readline())

    def serve(self):
        server = self._stack.enter_context(running(cli_command("serve", "--port", "0"), self._environment))
        self.client = Client(**json.loads(server.stdout.readline()), model=self.call("last_cache"))


def unpacked_release(benchmark):
    (released := benchmark.folder / RELEASE).mkdir(exist_ok=True)
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=True).stdout
    subprocess.run(["tar", "-x", "-C", released], input=archive, check=True)
    return released


def against_the_release(benchmark):
    model, text, rounds = benchmark.options.model, benchmark.text(1000), benchmark.options.rounds
    benchmark.preheat.unload()
    with ExitStack() as stack:
        roots = {"now": ROOT, RELEASE: unpacked_release(benchmark)}
        versions = {name: Version(stack, root, benchmark.folder / f"home-{name}") for name, root in roots.items()}

        def compare(title, unit, measure, count=rounds, **target):
            """The first round is a warm-up. The figure is the median of the rounds' ratios, which cancels drift."""
            figures = {name: [] for name in versions}
            for number in range(count + 1):
                for name in sorted(versions, reverse=bool(number % 2)):
                    figures[name].append(measure(versions[name], number))
            figures = {name: own[1:] for name, own in figures.items()}
            benchmark.report(title, unit, figures)
            ratio = median(now / before for now, before in zip(*figures.values(), strict=True))
            benchmark.judge(f"{title} / {RELEASE}", ratio, **target or {"at_least": 0.95})

        def table(questions, version, number):
            """The questions differ in each round, since a loaded cache remembers their evidence."""
            return version.call("table", [f"Round {number}: {question}" for question in questions], REPLY_TOKENS)

        def clients(version, number):
            questions = [f"{number}. {question}" for question in QUESTIONS[:CLIENTS]]
            return version.client.tokens_per_second(questions, CLIENTS)

        compare("Reading 1,000 tokens", "tok/s", lambda version, n: version.call("read", model, f"{n}. {text}"))
        compare(
            "First token",
            "s",
            lambda version, n: version.call("first_token", f"{n}. The deposit?"),
            7 * rounds,
            at_most=1.15,
        )
        for title, questions in (("16 long cells", QUESTIONS[:16]), ("16 yes or no cells", _YES_OR_NO)):
            compare(title, "s", partial(table, questions), at_most=2)
        for version in versions.values():
            version.serve()
        compare(f"{CLIENTS} clients", "tok/s", clients)
