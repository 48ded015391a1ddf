"""Runs Tesseract, which replaces Apple's Vision on other systems."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from enum import Enum
from functools import cache
from itertools import groupby

from preheat.events import Stage
from preheat.sources.recognitions import SeenWord
from preheat.steps import Steps

_POLL_SECONDS = 0.1
_MOST_LANGUAGES = 4
# A fine texture, as in a micrograph, can keep it busy for many minutes.
_MOST_SECONDS, _MOST_SECONDS_FOR_LABELS = 180, 20


class Content(Enum):
    """What a picture holds, with the options that tell Tesseract so."""

    PAGE = ("--psm", "3")
    TABLE = ("--psm", "6")
    LABELS = ("--psm", "11", "-c", "thresholding_method=2")


class UnavailableError(Exception):
    """The engine is missing, or gave up on a picture."""


@cache
def languages() -> str:
    """The languages to use. Each one slows Tesseract down, so only the first few that are installed are used."""
    try:
        listing = subprocess.run(["tesseract", "--list-langs"], capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        raise UnavailableError("Tesseract is not installed") from error
    names = [name for name in listing.splitlines()[1:] if name != "osd"]
    return "+".join(sorted(names, key=lambda name: name != "eng")[:_MOST_LANGUAGES])


def recognise(png: bytes, size: tuple[int, int], content: Content, stage: Stage) -> Steps[list[list[SeenWord]]]:
    command = ["tesseract", "stdin", "stdout", "-l", languages(), *content.value, "-c", "tessedit_create_tsv=1"]
    # Its own threads only slow it down, and would take the model's cores.
    environment = os.environ | {"OMP_THREAD_LIMIT": "1"}
    pipe, seconds = subprocess.PIPE, _MOST_SECONDS_FOR_LABELS if content is Content.LABELS else _MOST_SECONDS
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, env=environment)
    with process, ThreadPoolExecutor(1) as pool:
        exchange = pool.submit(process.communicate, png, seconds)
        try:
            while wait([exchange], _POLL_SECONDS).not_done:
                yield stage
        finally:
            process.kill()
    if isinstance(exchange.exception(), subprocess.TimeoutExpired):
        raise UnavailableError(f"Tesseract did not finish it within {seconds} seconds")
    output = exchange.result()[0]
    if process.returncode:
        raise UnavailableError("Tesseract failed")
    rows = [row for line in output.decode(errors="replace").splitlines()[1:] if (row := line.split("\t"))[-1].strip()]
    return [[_word(row, size) for row in line] for _, line in groupby(rows, lambda row: row[1:5])]


def _word(row: list[str], size: tuple[int, int]) -> SeenWord:
    left, top, width, height = map(int, row[6:10])
    box = (left / size[0], top / size[1], (left + width) / size[0], (top + height) / size[1])
    return SeenWord(row[11].strip(), box, float(row[10]) / 100)
