"""Everything that Preheat does differently on a Mac, with what stands in for it on Linux."""

import fcntl
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

IS_MAC = sys.platform == "darwin"


def sync(descriptor: int) -> None:
    """Wait until written bytes would survive a power cut. On macOS, fsync stops at the drive's cache."""
    if sys.platform == "darwin":
        with suppress(OSError):  # Network and FAT volumes do not support it.
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


@contextmanager
def stay_awake() -> Iterator[None]:
    """Hold off idle sleep. With -w, caffeinate also ends if this process is killed."""
    if not IS_MAC:
        yield
        return
    import subprocess  # Late, to keep the window's start short.

    with subprocess.Popen(["/usr/bin/caffeinate", "-i", "-w", str(os.getpid())]) as caffeinate:
        try:
            yield
        finally:
            caffeinate.terminate()


def reveal_in_finder(path: Path) -> None:
    import subprocess

    subprocess.run(["/usr/bin/open", "-R", str(path.absolute())], check=False)
