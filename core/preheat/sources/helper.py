"""Reads large documents in a process of its own.

Their parsers are Python, and would hold the interpreter that replies and the window need. A process can also be
stopped at once, and takes nothing with it if a damaged file crashes it.
"""

import os
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from preheat.events import Stage
from preheat.sources.document import Source
from preheat.sources.readers import NoTextError, UnreadableError, read_file
from preheat.steps import Steps, finish

if TYPE_CHECKING:  # Imported late, to keep the window's start short.
    import subprocess
    from multiprocessing.connection import Connection

# A smaller one is read sooner than a process starts.
SMALL_BYTES = 50_000
_PARSED = (".pdf", ".docx", ".html", ".htm", ".xhtml")
_POLL_SECONDS = 0.1


@dataclass(frozen=True)
class _Refusal:
    why: str
    remedy: str
    has_no_text: bool


class Helper:
    """Use it in `closing`. The process starts when a file needs it."""

    def __init__(self) -> None:
        self._running: tuple[subprocess.Popen[bytes], Connection] | None = None

    def read(self, path: Path, name: str) -> Steps[Source]:
        if path.suffix.lower() not in _PARSED or _size(path) < SMALL_BYTES:
            return (yield from read_file(path, name))
        self._running = self._running or _start()
        connection, stage = self._running[1], Stage(f"Opening {name}")
        try:
            connection.send((path, name))
            while isinstance(message := connection.recv() if connection.poll(_POLL_SECONDS) else stage, Stage):
                yield (stage := message)
        except (EOFError, ConnectionError):
            self.close()
            raise UnreadableError(name, "crashed its reader, so it is probably damaged", "Export it again.") from None
        if isinstance(message, _Refusal):
            raise (NoTextError if message.has_no_text else UnreadableError)(name, message.why, message.remedy)
        assert isinstance(message, Source)
        return message

    def close(self) -> None:
        if self._running:
            (process, connection), self._running = self._running, None
            process.kill()
            process.wait()
            connection.close()


def serve(descriptor: int) -> None:
    """The helper's side. It ends when the other end is closed."""
    from multiprocessing.connection import Connection

    os.nice(10)
    connection = Connection(descriptor)
    with suppress(EOFError, ConnectionError):
        while True:
            path, name = connection.recv()
            try:
                connection.send(finish(read_file(path, name), connection.send))
            except UnreadableError as error:
                connection.send(_Refusal(error.why, error.remedy, isinstance(error, NoTextError)))


def _start() -> tuple["subprocess.Popen[bytes]", "Connection"]:
    import socket
    import subprocess
    from multiprocessing.connection import Connection

    ours, theirs = socket.socketpair()
    program = "import sys; from preheat.sources.helper import serve; serve(int(sys.argv[1]))"
    arguments = ["--read-documents"] if getattr(sys, "frozen", False) else ["-P", "-c", program]
    with theirs:
        process = subprocess.Popen(
            [sys.executable, *arguments, str(theirs.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[theirs.fileno()],
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
            start_new_session=True,  # Ctrl-C is for the parent to handle.
        )
    return process, Connection(ours.detach())


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except OSError:
        return 0
