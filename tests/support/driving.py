"""Drives jobs as a user would: stopping them, editing files, and using other processes."""

import json
import os
import subprocess
import sys
from pathlib import Path

from preheat import Progress, ReplyText
from preheat.conversation import Sampling
from preheat.jobs import requests
from preheat.store.library import Library


def stop_after(preheat, count, kind=Progress):
    """Stop the next call at its `count`th chunk, or piece of a reply."""
    seen = 0

    def watch(event):
        nonlocal seen
        seen += isinstance(event, kind) and (kind is ReplyText or event.chunk > 0)
        if isinstance(event, kind) and seen == count:
            preheat.on_event = None
            preheat.stop()

    preheat.on_event = watch


def ask(preheat, cache, question="When is the rent due?", **options):
    return preheat.ask(cache, question, **{"temperature": 0, "max_tokens": 6, **options})


def ask_again(preheat, cache, chat, position, question, **sampling):
    """Regenerate or edit, which only the window offers."""
    options = Sampling(**{"temperature": 0, "max_tokens": 6, **sampling})
    return preheat._run(requests.Ask(cache.id, question, chat, position, options))


def library_of(preheat):
    return Library.open(preheat._home)


def stored_files(preheat):
    return sorted(path.name for path in library_of(preheat).folder.iterdir())


def flip_byte(path, position=-1000):
    with Path(path).open("r+b") as file:
        file.seek(position, os.SEEK_END if position < 0 else os.SEEK_SET)
        byte = file.read(1)[0]
        file.seek(-1, os.SEEK_CUR)
        file.write(bytes([byte ^ 1]))


def cli_command(*arguments):
    return [sys.executable, "-m", "preheat.cli", *map(str, arguments)]


def in_new_process(*arguments):
    done = subprocess.run(cli_command(*arguments, "--json"), capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
