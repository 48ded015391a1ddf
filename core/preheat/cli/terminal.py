"""Ties a command to its process: signals, standard input, the display and the exit status."""

import signal
import sys
from collections.abc import Callable

import typer

from preheat.api import Preheat
from preheat.cli.display import HumanDisplay, JsonDisplay, Result
from preheat.errors import BadInputError, PreheatError
from preheat.sources import limits
from preheat.sources.document import Source
from preheat.sources.file import Reading
from preheat.sources.gather import pasted
from preheat.sources.readers.text import decode

INTERRUPTED = 130
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run(as_json: bool, call: Callable[[Preheat], Result], extra: dict[str, object] | None = None) -> None:
    display = JsonDisplay() if as_json else HumanDisplay()
    preheat = Preheat(on_event=display.event)
    interrupted = False

    def interrupt(number: int, _: object) -> None:
        nonlocal interrupted
        interrupted = True
        preheat.stop()
        if number != signal.SIGINT:  # Nobody waits for an answer from the documents that were consulted so far.
            preheat.stop()

    previous = {number: signal.signal(number, interrupt) for number in STOP_SIGNALS}
    try:
        display.result(call(preheat), {} if extra is None else extra)
    except PreheatError as error:
        display.error(error)
        raise typer.Exit(1) from None
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
    if interrupted:
        raise typer.Exit(INTERRUPTED)


def inputs(sources: list[str]) -> list[str | Source]:
    return [_piped() if source == "-" else source for source in dict.fromkeys(sources)]


def _piped() -> Source:
    reading = standard_input()
    return pasted(reading.text, "Standard input", reading.notes)


def standard_input() -> Reading:
    # Ctrl-C must end this wait, though there is no job to stop yet.
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    data = sys.stdin.buffer.read(limits.MAX_TEXT_FILE_BYTES + 1)
    signal.signal(signal.SIGINT, handler)
    if len(data) > limits.MAX_TEXT_FILE_BYTES:
        raise BadInputError(
            f"The input is larger than the limit of {limits.MAX_TEXT_FILE_BYTES:,} bytes.", "Shorten it."
        )
    return decode(data, "Standard input")
