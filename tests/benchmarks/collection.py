"""One question of many documents: beside the last release, as they grow in number, and where the time goes."""

import os
import time
from contextlib import ExitStack, contextmanager
from statistics import median
from unittest.mock import patch

import psutil

from preheat.answers import look_up
from preheat.engine import persist
from preheat.runtime import scoring
from tests.benchmarks.harness import timed
from tests.benchmarks.release import RELEASE, ROOT, Version, unpacked_release
from tests.support.documents import write

REPLY_TOKENS = 64
QUESTIONS = ("How much is the deposit?", "When is the rent due?", "Who repairs the heating?", "Are pets allowed?")


def _documents(benchmark, count, tokens):
    """They differ only at their end, so that they are quick to read. Asking costs the same as for any others."""
    text = benchmark.text(tokens)
    files = {
        f"lease-{n:03}.txt": f"{text}\n\nThe locker of flat {n} has the code {7919 * n % 9973}." for n in range(count)
    }
    return write(benchmark.folder / f"leases-{count}", files)


def against_the_release(benchmark):
    folder, figures = _documents(benchmark, 20, 1000), {"now": [], RELEASE: []}
    benchmark.preheat.unload()
    with ExitStack() as stack:
        roots = {"now": ROOT, RELEASE: unpacked_release(benchmark)}
        versions = {name: Version(stack, root, benchmark.folder / f"many-{name}") for name, root in roots.items()}
        ids = {name: each.call("collect", benchmark.options.model, str(folder)) for name, each in versions.items()}
        for name, version in versions.items():
            seconds, *_ = version.call("last_token", ids[name], "Who is the tenant?", 1)
            print(f"{name}, the very first question: {seconds:.1f} s")
        for question in QUESTIONS:
            for name, version in versions.items():
                seconds, tokens, left_some_out = version.call("last_token", ids[name], question, REPLY_TOKENS)
                print(f"{name}, “{question}”: {seconds:.1f} s, {tokens} tokens{', NOT ALL ASKED' * left_some_out}")
                figures[name].append(seconds)
    benchmark.report("One question of 20 documents, to the last token", "s", figures)
    ratio = median(before / now for now, before in zip(*figures.values(), strict=True))
    benchmark.judge(f"20 documents, times as fast as {RELEASE}", ratio, at_least=3)


def growth(benchmark):
    preheat = benchmark.preheat
    for count in (5, 50, 500):
        collection = preheat.collect(_documents(benchmark, count, 400), model=benchmark.options.model)
        question = f"What is the code of the locker of flat {count - 2}?"
        print(f"\n{count} documents")
        for title, asks_all in (
            ("The first question", False),
            ("Ask All, first", True),
            ("Again", False),
            ("Ask All", True),
        ):
            _forget_files(collection)
            with _profile() as spans:
                started = time.perf_counter()
                answer = preheat.ask(collection, question, temperature=0, max_tokens=REPLY_TOKENS, ask_all=asks_all)
            disk, model = _covered(spans["disk"]), _covered(spans["model"])
            both = disk + model - _covered(spans["disk"] + spans["model"])
            print(
                f"  {title:<20}{time.perf_counter() - started:6.1f} s, {answer.consulted.asked} asked."
                f" Gathering {_covered(spans['gathering']):.1f} s: disk {disk:.1f}, model {model:.1f}, both {both:.1f}."
                f" Right document first: {f'flat {count - 2} ' in answer.passages[0].text}."
                f" Memory {psutil.Process().memory_info().rss / 1e9:.2f} GB",
                flush=True,
            )
        print(f"  Erasing took {timed(lambda done=collection: preheat.delete(done, erase=True)):.1f} s")


def _forget_files(collection):
    """On Linux, the files are then read from the disk. Elsewhere they may come from the system's memory."""
    for cache in collection.caches if hasattr(os, "posix_fadvise") else ():
        with open(cache.path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextmanager
def _profile():
    """Notes when a cache's tensors are being read and checked, and when the model runs a question."""
    spans = {"disk": [], "model": [], "gathering": []}

    def noting(name, function):
        def call(*given, **more):
            started = time.perf_counter()
            result = function(*given, **more)
            spans[name].append((started, time.perf_counter()))
            return result

        return call

    def gather(*given, original=look_up.gather, **more):
        started = time.perf_counter()
        result = yield from original(*given, **more)
        for own in spans.values():
            own[:] = [span for span in own if span[0] >= started]
        spans["gathering"].append((started, time.perf_counter()))
        timers.close()
        return result

    with ExitStack() as timers, patch.object(look_up, "gather", gather):
        timers.enter_context(patch.object(persist.Tensor, "read_into", noting("disk", persist.Tensor.read_into)))
        for owner, name in (
            (persist.KVState, "feed"),
            (scoring.batch, "tap_together"),
            (scoring.AttentionTap, "shares"),
        ):
            timers.enter_context(patch.object(owner, name, noting("model", getattr(owner, name))))
        yield spans


def _covered(spans):
    """The time in which at least one of them ran."""
    total = reached = 0
    for start, end in sorted(spans):
        total, reached = total + max(0, end - max(start, reached)), max(end, reached)
    return total
