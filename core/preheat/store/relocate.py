"""Moves the library to another folder. The old one stays in use until the new one is whole."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from preheat import phrases
from preheat.errors import BadInputError, DiskError, reason
from preheat.events import Stage, Steps
from preheat.store import atomic
from preheat.store.library import Library
from preheat.store.settings import Home

FOLDER_NAME = "Preheat Library"
_BLOCK_BYTES = 16 << 20


def existing_library(folder: Path) -> Path | None:
    """The library that is this folder or lies directly in it."""
    libraries = (Library(root) for root in (folder, folder / FOLDER_NAME))
    return next((lib.root for lib in libraries if lib.folder.is_dir() and lib.catalogue.path.is_file()), None)


def move_library(home: Home, library: Library, parent: Path) -> Steps[Path]:
    target = Library(parent.absolute() / FOLDER_NAME)
    if existing_library(parent) or target.root.is_relative_to(library.root):
        raise BadInputError(f"There is already a library at “{parent}”.", "Choose another folder.")
    copies: list[Path] = []
    with library.lock_all():
        try:
            for folder in (target.root, target.folder):
                folder.mkdir(mode=0o700, exist_ok=True)
            total = library.total_bytes()
            if total > target.free_bytes():
                cause = f"The library takes {phrases.size(total)}, and “{parent}” has less room than that."
                raise DiskError(cause, "Choose another disk.")
            originals = yield from _copy_files(library, target, copies, total)
            with closing(sqlite3.connect(target.catalogue.path)) as copy:
                copies.append(target.catalogue.path)
                library.catalogue.transact(lambda database: database.backup(copy))
            home.change(library=str(target.root))
        except BaseException as error:
            for path in copies:
                path.unlink(missing_ok=True)
            if isinstance(error, OSError | sqlite3.Error):
                cause = f"The library could not be moved to “{parent}”: {reason(error)}."
                raise DiskError(cause, "It is still in its old place.") from error
            raise
    with suppress(OSError):  # Whatever else someone put there stays.
        for path in (*originals, library.catalogue.path):
            path.unlink()
        library.folder.rmdir()
    return target.root


def _copy_files(library: Library, target: Library, copies: list[Path], total: int) -> Steps[list[Path]]:
    """Go round until nothing is left that another process has written meanwhile."""
    copied: dict[Path, int] = {}
    done = 0
    while True:
        files = [p for p in library.folder.iterdir() if p.is_file() and not p.name.endswith(atomic.TEMPORARY_SUFFIX)]
        pending = [path for path in files if copied.get(path) != path.stat().st_mtime_ns]
        if not pending:
            return files
        for path in pending:
            with path.open("rb") as source, atomic.replacing(target.folder / path.name) as copy:
                copied[path] = os.fstat(source.fileno()).st_mtime_ns
                while block := source.read(_BLOCK_BYTES):
                    done += copy.write(block)
                    yield Stage("Moving the library", min(done, total), total, in_bytes=True)
            copies.append(target.folder / path.name)
