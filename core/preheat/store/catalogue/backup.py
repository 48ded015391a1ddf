"""Backs up the data that only the catalogue holds, and recovers a damaged catalogue from that backup."""

import os
import shutil
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from preheat import phrases
from preheat.store import atomic
from preheat.store.catalogue import schema

ALL_PRIVATE = (
    "Preheat can no longer tell what was private, so it has marked everything as private. "
    "Turn Private off for what other apps may use."
)
_WAIT_SECONDS = 5.0
_UNREADABLE = (sqlite3.DatabaseError, UnicodeDecodeError)


def backup_path(catalogue: Path) -> Path:
    return catalogue.with_name("catalogue.backup.sqlite3")


def refresh(database: sqlite3.Connection, path: Path) -> None:
    """Copy the changes and erasures in the change log. Damage is not logged, so it does not reach the backup."""
    try:
        _copy_changes(database, path)
    except _UNREADABLE as error:
        if schema.is_out_of_reach(error) or schema.is_sound(path, _WAIT_SECONDS):
            raise
        path.unlink()
        _copy_changes(database, path)


def sound_turn(path: Path, chat: str, position: int, turn: object, seal: object) -> bytes | None:
    """The backup's copy of a turn, if either the turn's content or its seal, but not both, is damaged."""
    if path.exists():
        with suppress(*_UNREADABLE), closing(schema.connect(path, _WAIT_SECONDS)) as backup:
            sql = "SELECT turn, seal FROM turns WHERE chat = ? AND position = ? AND seal = seal_of(turn)"
            for kept, kept_seal in backup.execute(sql, (chat, position)):
                if kept == turn or kept_seal == seal:
                    return bytes(kept)
    return None


def sound_item(path: Path, id: str) -> bytes | None:
    if path.exists():
        with suppress(*_UNREADABLE), closing(schema.connect(path, _WAIT_SECONDS)) as backup:
            for (body,) in backup.execute("SELECT body FROM items WHERE id = ? AND seal = seal_of(body)", [id]):
                return bytes(body)
    return None


def recover(catalogue: Path, after_loss: Callable[[sqlite3.Connection], object]) -> str:
    """Replace a damaged or lost catalogue, keeping the damaged file. Return a notice for the user.

    If there is no sound backup, `after_loss` is run on the new catalogue before it is put in place.
    """
    backup, fresh = backup_path(catalogue), catalogue.with_name("catalogue.recovering.sqlite3")
    had_content = catalogue.exists() and catalogue.stat().st_size > 0
    has_backup = backup.exists() and schema.is_sound(backup, _WAIT_SECONDS)
    fresh.unlink(missing_ok=True)
    with closing(schema.connect(fresh)) as database:
        schema.migrate(database)
        for source in (backup, catalogue):
            _salvage(source, database)
        with database:
            for statement in schema.RECORD_DELETIONS:
                database.execute(statement)
            if not has_backup:
                after_loss(database)
        chats = phrases.count(database.execute("SELECT count(*) FROM chats").fetchone()[0], "chat")
    aside = catalogue.with_name(f"catalogue.damaged-{time.time_ns()}.sqlite3")
    if had_content:
        # It is copied rather than moved, so that there is always a catalogue.
        with catalogue.open("rb") as damaged, atomic.replacing(aside) as copy:
            shutil.copyfileobj(damaged, copy)
    with suppress(FileNotFoundError):
        os.rename(f"{catalogue}-journal", f"{aside}-journal")
    _start_over(backup, has_backup)
    os.replace(fresh, catalogue)
    kept = f" The damaged file is kept as {aside.name}." if had_content else ""
    what = "damaged" if had_content else "lost"
    if has_backup:
        return f"The library's catalogue was {what}, and has been restored from its backup, with {chats}.{kept}"
    return (
        f"The library's catalogue was {what}, and had no usable backup. Every cache is listed again from its file, "
        f"and {chats} could be rescued.{kept} {ALL_PRIVATE}"
    )


def _start_over(backup: Path, is_sound: bool) -> None:
    """Reset the backup, since a new catalogue numbers its changes from the start."""
    if is_sound:
        with closing(schema.connect(backup, _WAIT_SECONDS)) as database, database:
            database.execute("UPDATE mirrored SET revision = 0")
    else:
        backup.unlink(missing_ok=True)


def _copy_changes(database: sqlite3.Connection, path: Path) -> None:
    latest = database.execute("SELECT coalesce(max(revision), 0) FROM changes").fetchone()[0]
    if not latest:
        return
    with closing(schema.connect(path, _WAIT_SECONDS)) as backup:
        schema.migrate(backup)
        if _mirrored(backup) == latest:
            return
        with backup:
            backup.execute("BEGIN IMMEDIATE")
            with database:
                database.execute("BEGIN")
                changes = database.execute("SELECT max(revision) FROM changes").fetchone()
                # The backup is ahead if someone has put an older catalogue back.
                since = _mirrored(backup) if _mirrored(backup) <= changes[0] else 0
                for (id,) in database.execute("SELECT id FROM changes WHERE revision > ?", [since]).fetchall():
                    _copy(id, database, backup)
            backup.execute("UPDATE mirrored SET revision = ?", changes)


def _mirrored(backup: sqlite3.Connection) -> int:
    return int(backup.execute("SELECT coalesce(max(revision), 0) FROM mirrored").fetchone()[0])


def _copy(id: str, database: sqlite3.Connection, backup: sqlite3.Connection) -> None:
    rows = {table: _rows_of(database, table, id) for table in schema.KEPT}
    sound = {turn[1]: turn for turn in _rows_of(backup, "turns", id)}
    rows["turns"] = [turn if _is_sealed(turn) else sound.get(turn[1], turn) for turn in rows["turns"]]
    rows["items"] = rows["items"] if all(map(_is_sealed, rows["items"])) else _rows_of(backup, "items", id)
    for table, column in schema.KEPT.items():
        backup.execute(f"DELETE FROM {table} WHERE {column} = ?", [id])
        _insert(backup, table, rows[table])


def _salvage(path: Path, database: sqlite3.Connection) -> None:
    """Add whatever can still be read from a file and is newer than what `database` has."""
    if not path.exists():
        return
    with suppress(*_UNREADABLE), closing(schema.connect(path, _WAIT_SECONDS)) as source:
        source.execute("PRAGMA writable_schema = ON")  # So that one damaged table does not hide the others.
        with database:
            _insert(database, "edits", _readable(source, "SELECT * FROM edits"))
            known = dict(database.execute("SELECT id, updated FROM chats"))
            chats = _readable(source, "SELECT id, cache, title, updated FROM chats")
            newer = {chat[0]: chat for chat in chats if isinstance(chat[3], float) and chat[3] > known.get(chat[0], 0)}
            for turn in _readable(source, "SELECT * FROM turns"):
                if turn[0] in newer:
                    # Version 1 has no seals.
                    _salvage_turn(database, newer[turn[0]], (*turn, schema.seal_of(turn[2]))[:4])
            known = dict(database.execute("SELECT id, updated FROM items"))
            for item in filter(_is_sealed, _readable(source, "SELECT * FROM items")):
                if isinstance(item[3], float) and item[3] > known.get(item[0], 0):
                    database.execute("REPLACE INTO items VALUES (?, ?, ?, ?, ?, ?)", item)


def _salvage_turn(database: sqlite3.Connection, chat: tuple[Any, ...], turn: tuple[Any, ...]) -> None:
    database.execute("INSERT INTO chats VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET updated = excluded.updated", chat)
    database.execute(f"INSERT OR {'REPLACE' if _is_sealed(turn) else 'IGNORE'} INTO turns VALUES (?, ?, ?, ?)", turn)


def _readable(source: sqlite3.Connection, sql: str) -> Iterator[tuple[Any, ...]]:
    """Yield the rows up to the first damaged one."""
    with suppress(*_UNREADABLE):
        yield from source.execute(sql)


def _rows_of(database: sqlite3.Connection, table: str, id: str) -> list[Any]:
    return database.execute(f"SELECT * FROM {table} WHERE {schema.KEPT[table]} = ?", [id]).fetchall()


def _insert(database: sqlite3.Connection, table: str, rows: Iterable[tuple[Any, ...]]) -> None:
    for row in rows:
        database.execute(f"INSERT INTO {table} VALUES ({', '.join('?' * len(row))}) ON CONFLICT DO NOTHING", row)


def _is_sealed(row: tuple[Any, ...]) -> bool:
    """Whether a row matches its seal. A turn's row and an item's both end with the content and its seal."""
    return bool(row[-1] == schema.seal_of(row[-2]))
