"""Atomic writes: whenever the process dies, either the old file or the new one is left whole."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from preheat import macos

TEMPORARY_SUFFIX = ".tmp.safetensors"
_TEMPORARY = re.compile(r".*\.(\d{1,9})\.[0-9a-f]{8}\.tmp\.safetensors", re.DOTALL)


@contextmanager
def replacing(destination: Path, *, is_durable: bool = True) -> Iterator[BinaryIO]:
    """Yield a file that replaces the destination if the block succeeds. A new file is private to the user.

    Without `is_durable`, the file survives a crash of the process, but perhaps not a power cut.
    """
    destination = Path(os.path.realpath(destination))
    temporary = _temporary_beside(destination)
    descriptor = os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        with open(descriptor, "wb") as file:
            yield file
            file.flush()
            with suppress(FileNotFoundError, PermissionError):  # FAT volumes have no permissions to restore.
                os.fchmod(descriptor, stat.S_IMODE(destination.stat().st_mode))
            if is_durable:
                macos.sync(descriptor)
        os.replace(temporary, destination)
    except BaseException:
        temporary.unlink(missing_ok=True)
        raise
    if is_durable:
        sync_folder(destination.parent)


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """A name for a file that is removed after the block, or by `sweep` after a crash."""
    temporary = _temporary_beside(path)
    try:
        yield temporary
    finally:
        temporary.unlink(missing_ok=True)


def _temporary_beside(path: Path) -> Path:
    return path.with_name(f"{path.name[:50]}.{os.getpid()}.{os.urandom(4).hex()}{TEMPORARY_SUFFIX}")


def sync_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        macos.sync(folder)
    finally:
        os.close(folder)


def file_lock(path: Path, seconds: float = -1) -> AbstractContextManager[object]:
    """A lock that raises TimeoutError after `seconds`. One thread may take it and another release it."""
    from filelock import FileLock  # Imported late, like psutil below, since they would slow the window's start.

    return FileLock(path, timeout=seconds, thread_local=False)


def sweep(folder: Path) -> None:
    """Remove the temporary files of processes that are gone."""
    for name in os.listdir(folder):
        if name.endswith(TEMPORARY_SUFFIX) and (match := _TEMPORARY.fullmatch(name)):
            with suppress(OSError):
                if not _could_have_written(int(match[1]), (folder / name).stat().st_mtime):
                    (folder / name).unlink()


def _could_have_written(pid: int, modified: float) -> bool:
    """Process ids are reused, so a live process that is younger than the file does not own it."""
    import psutil

    try:
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE and process.create_time() < modified + 60
    except psutil.NoSuchProcess:
        return False
    except psutil.AccessDenied:
        return True
