"""Moves the library to another folder. The old one stays in use until the new one is whole."""

import os
import shutil
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from preheat import phrases
from preheat.errors import BadInputError, DiskError, reason
from preheat.events import Stage
from preheat.steps import Steps
from preheat.store import atomic
from preheat.store.catalogue import schema
from preheat.store.catalogue.backup import backup_path
from preheat.store.catalogue.database import WAIT_SECONDS
from preheat.store.library import Library
from preheat.store.places import Places
from preheat.store.settings import Home

FOLDER_NAME = "Preheat Library"
_BLOCK_BYTES = 16 << 20


def existing_library(folder: Path) -> Path | None:
    """The library that is this folder or lies directly in it."""
    candidates = (Places(root) for root in (folder, folder / FOLDER_NAME))
    return next((found.root for found in candidates if found.folder.is_dir() and found.catalogue.is_file()), None)


def move_library(home: Home, library: Library, parent: Path) -> Steps[Path]:
    source, target = library.places, Places(parent.absolute() / FOLDER_NAME)
    if existing_library(parent) or target.catalogue.exists() or target.root.is_relative_to(source.root):
        raise BadInputError(f"There is already a library at “{parent}”.", "Choose another folder.")
    copies: list[Path] = [target.catalogue, backup_path(target.catalogue)]
    with library.locks.everything():
        try:
            for folder in (target.root, target.folder):
                folder.mkdir(mode=0o700, exist_ok=True)
            total = source.total_bytes()
            if total > target.free_bytes():
                cause = f"The library takes {phrases.size(total)}, and “{parent}” has less room than that."
                raise DiskError(cause, "Choose another disk.")
            originals = yield from _copy_files(source, target, copies, total)
            for damaged in library.catalogue.damaged_copies():
                with damaged.open("rb") as original, atomic.replacing(target.root / damaged.name) as copy:
                    shutil.copyfileobj(original, copy)
                copies.append(target.root / damaged.name)
                originals.append(damaged)
            _switch(home, library, target, originals)
        except BaseException as error:
            for path in copies:
                with suppress(OSError):
                    path.unlink()
            if isinstance(error, OSError | sqlite3.Error):
                cause = f"The library could not be moved to “{parent}”: {reason(error)}."
                raise DiskError(cause, "It is still in its old place.") from error
            raise
    return target.root


def _switch(home: Home, library: Library, target: Places, originals: list[Path]) -> None:
    """Nobody can write to the old catalogue from its copy to its removal, so no turn is left behind in it."""
    catalogue = library.catalogue
    catalogue.check()
    with closing(schema.connect(catalogue.path, WAIT_SECONDS)) as writer:
        try:
            writer.execute("BEGIN IMMEDIATE")
        except sqlite3.OperationalError as error:
            if schema.error_code(error) != sqlite3.SQLITE_READONLY:
                raise
        _copy_database(catalogue.path, target.catalogue)
        # It may have the only sound copy of a turn.
        if catalogue.backup_path.exists() and schema.is_sound(catalogue.backup_path, WAIT_SECONDS):
            _copy_database(catalogue.backup_path, backup_path(target.catalogue))
        home.change(library=str(target.root))
        with suppress(OSError):  # Whatever else someone put there stays.
            # The backup goes first, or a catalogue would be restored from it.
            for path in (*originals, catalogue.backup_path, *library.search.files):
                path.unlink(missing_ok=True)
            with suppress(OSError):
                library.places.folder.rmdir()
            catalogue.path.unlink()


def _copy_database(source: Path, target: Path) -> None:
    with closing(schema.connect(source, WAIT_SECONDS)) as original, closing(schema.connect(target)) as copy:
        original.backup(copy)


def _copy_files(library: Places, target: Places, copies: list[Path], total: int) -> Steps[list[Path]]:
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
