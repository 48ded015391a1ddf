"""The library's SQLite database: its schema, and what happens when it is lost or corrupt."""

import logging
import os
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from preheat.errors import DiskError, TooNewError, reason
from preheat.store.atomic import file_lock

T = TypeVar("T")

VERSION = 1
_SCHEMA = (
    # These two index the files, and are rebuilt from them.
    """CREATE TABLE files (id TEXT PRIMARY KEY, stamp TEXT, bytes INTEGER, name TEXT, note TEXT, model TEXT,
       offset INTEGER, total_tokens INTEGER, created REAL, updated REAL, problem TEXT, mlx_lm TEXT, lineage TEXT,
       ladder TEXT, has_text INTEGER)""",
    "CREATE TABLE manifests (id TEXT PRIMARY KEY, names TEXT, manifest BLOB)",
    """CREATE TABLE edits (id TEXT PRIMARY KEY, name TEXT, note TEXT, model TEXT, adapter TEXT, last_used REAL,
       deleted REAL)""",
    "CREATE TABLE chats (id TEXT PRIMARY KEY, cache TEXT, title TEXT, updated REAL)",
    "CREATE INDEX chats_by_cache ON chats (cache)",
    """CREATE TABLE turns (chat TEXT REFERENCES chats ON DELETE CASCADE, position INTEGER, turn BLOB,
       PRIMARY KEY (chat, position))""",
    "CREATE TABLE digests (path BLOB PRIMARY KEY, stamp TEXT, digest TEXT)",
    "CREATE TABLE speeds (setup TEXT PRIMARY KEY, samples BLOB)",
)
_CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_log = logging.getLogger(__name__)


class Catalogue:
    """Each use has its own connection, so that any thread may call, and the file may be replaced in between."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._notices: list[str] = []

    def take_notices(self) -> list[str]:
        """What the user has not yet been told."""
        notices, self._notices = self._notices, []
        return notices

    def query(self, sql: str, *values: object) -> list[Any]:
        return self.transact(lambda database: database.execute(sql, values).fetchall())

    def transact(self, work: Callable[[sqlite3.Connection], T]) -> T:
        try:
            inode = self._inode()
            try:
                return self._attempt(work)
            except sqlite3.DatabaseError as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _CORRUPT and "no such" not in str(error):
                    raise
                self._set_aside(inode)
                return self._attempt(work)
        except (sqlite3.OperationalError, OSError) as error:
            cause = f"The library's catalogue in “{self.path.parent}” cannot be used: {reason(error)}."
            raise DiskError(cause, "Check that its disk is connected, writable and not full.") from error

    def digest(self, path: str, stamp: str) -> str | None:
        rows = self.query("SELECT digest FROM digests WHERE path = ? AND stamp = ?", os.fsencode(path), stamp)
        return str(rows[0][0]) if rows else None

    def remember_digest(self, path: str, stamp: str, digest: str) -> None:
        self.query("REPLACE INTO digests VALUES (?, ?, ?)", os.fsencode(path), stamp, digest)

    def speed_samples(self, setup: str) -> list[tuple[int, int, float]]:
        rows = self.query("SELECT samples FROM speeds WHERE setup = ?", setup)
        return msgspec.json.decode(rows[0][0], type=list[tuple[int, int, float]]) if rows else []

    def save_speed_samples(self, setup: str, samples: Sequence[tuple[int, int, float]]) -> None:
        self.query("REPLACE INTO speeds VALUES (?, ?)", setup, msgspec.json.encode(samples))

    def _attempt(self, work: Callable[[sqlite3.Connection], T]) -> T:
        with closing(sqlite3.connect(self.path, timeout=30)) as database:
            if _version(database) > VERSION:
                raise TooNewError("The library's catalogue")
            database.execute("PRAGMA foreign_keys = ON")
            database.execute("PRAGMA fullfsync = ON")
            database.execute("PRAGMA secure_delete = ON")
            if _version(database) == 0:
                _create(database, _SCHEMA)
            with database:
                return work(database)

    def _inode(self) -> int | None:
        return self.path.stat().st_ino if self.path.exists() else None

    def _set_aside(self, inode: int | None) -> None:
        with file_lock(self.path.with_suffix(".lock")):
            if self._inode() != inode:  # Another process got there first.
                return
            aside = self.path.with_name(f"catalogue.damaged-{time.time_ns()}.sqlite3")
            with suppress(FileNotFoundError):
                os.rename(f"{self.path}-journal", f"{aside}-journal")
            self.path.rename(aside)
        self._notices.append(
            f"The library's catalogue was damaged and was set aside as {aside.name}. Every cache is listed again from "
            "its file; chats and edited names remain in the file that was set aside."
        )
        _log.warning(self._notices[-1])


def _version(database: sqlite3.Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _create(database: sqlite3.Connection, schema: Sequence[str]) -> None:
    with database:
        database.execute("BEGIN IMMEDIATE")
        if _version(database) == 0:
            for statement in schema:
                database.execute(statement)
            database.execute(f"PRAGMA user_version = {VERSION}")
