"""Checksummed values in the catalogue, each with an id and an owner. They are backed up, as chats are."""

import sqlite3
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, Generic, TypeVar

import msgspec

from preheat import phrases
from preheat.errors import PreheatError
from preheat.store.catalogue import backup
from preheat.store.catalogue.database import Catalogue
from preheat.store.catalogue.schema import seal_of

T = TypeVar("T")

_SELECT = "SELECT id, body, seal FROM items WHERE"
_PUT = """INSERT INTO items VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
    SET owner = excluded.owner, updated = excluded.updated, body = excluded.body, seal = excluded.seal"""


class Items(Generic[T]):
    """The values of one `kind`. `key` gives a value's id and its owner's id.

    If a value that `affects_privacy` is lost, everything is marked as private.
    """

    def __init__(
        self,
        catalogue: Catalogue,
        kind: str,
        type: type[T],
        key: Callable[[T], tuple[str, str]],
        *,
        affects_privacy: bool = False,
    ) -> None:
        self._catalogue, self._kind, self._key, self._affects_privacy = catalogue, kind, key, affects_privacy
        self._decoder = msgspec.json.Decoder(type)

    def get(self, id: str) -> T | None:
        return next(iter(self._select("id = ? AND +kind = ?", phrases.well_formed(id), self._kind)), None)

    def all(self) -> list[T]:
        return self._select("kind = ?", self._kind)

    def of(self, owner: str) -> list[T]:
        return self._select("kind = ? AND owner = ?", self._kind, owner)

    def among(self, ids: Sequence[str]) -> list[T]:
        wanted = msgspec.json.encode(ids).decode()
        return self._select("id IN (SELECT value FROM json_each(?)) AND +kind = ?", wanted, self._kind)

    def with_id_prefix(self, start: str) -> list[T]:
        return self._select("id >= ? AND id < ? AND +kind = ?", start, start + "\U0010ffff", self._kind)

    def mentioning(self, id: str) -> list[T]:
        return self._select("kind = ? AND instr(body, CAST(? AS BLOB))", self._kind, msgspec.json.encode(id))

    def containing(self, owner: str, *fragments: bytes) -> list[T]:
        """The owner's values whose JSON has any of these fragments. This saves decoding the others."""
        condition = " OR ".join(["instr(body, ?)"] * len(fragments)) or "0"
        return self._select(f"kind = ? AND owner = ? AND ({condition})", self._kind, owner, *fragments)

    def changed(self, owner: str, since: int) -> tuple[list[T], int]:
        """The values written after a revision of the catalogue, and the revision to ask for next."""
        ((latest,),) = self._catalogue.query("SELECT coalesce(max(revision), 0) FROM changes")
        if not 0 < since <= latest:  # A restored catalogue numbers its revisions from the start.
            return self.of(owner), latest
        recent = "id IN (SELECT id FROM changes WHERE revision > ?) AND +kind = ? AND +owner = ?"
        return self._select(recent, since, self._kind, owner), latest

    def put(self, *values: T) -> None:
        if values:
            self._catalogue.write(lambda database: self.put_into(database, values))

    def change(self, changes: Mapping[str, Callable[[T | None], T | None]]) -> None:
        """Apply each id's function in one transaction, so that no other change is lost. None changes nothing."""

        def work(database: sqlite3.Connection) -> None:
            database.execute("BEGIN IMMEDIATE")
            for id, change in changes.items():
                row = database.execute(f"{_SELECT} id = ? AND +kind = ?", (id, self._kind)).fetchone()
                if (changed := change(self._decoded(*row) if row else None)) is not None:
                    self.put_into(database, [changed])

        self._catalogue.write(work)

    def remove(self, values: Iterable[T]) -> None:
        if values := list(values):
            self._catalogue.write(lambda database: self.remove_from(database, values))

    def remove_from(self, database: sqlite3.Connection, values: Iterable[T]) -> None:
        """Remove the values within the caller's transaction."""
        database.executemany("DELETE FROM items WHERE id = ?", [self._key(value)[:1] for value in values])

    def discard(self, id: str) -> None:
        if (value := self.get(id)) is not None:
            self.remove([value])

    def put_into(self, database: sqlite3.Connection, values: Iterable[T]) -> None:
        """Write the values within the caller's transaction."""
        for value in values:
            (id, owner), body = self._key(value), msgspec.json.encode(value)
            database.execute(_PUT, (id, self._kind, owner, time.time(), body, seal_of(body)))

    def _select(self, condition: str, *values: object) -> list[T]:
        rows = self._catalogue.query(f"{_SELECT} {condition}", *values)
        if damaged := [(id, seal) for id, body, seal in rows if seal != seal_of(body)]:
            for id, seal in damaged:
                self._repair(id, seal)
            rows = self._catalogue.query(f"{_SELECT} {condition}", *values)
        return [value for row in rows if (value := self._decoded(*row)) is not None]

    def _decoded(self, id: str, body: Any, seal: object) -> T | None:
        sound = body if seal == seal_of(body) else backup.sound_item(self._catalogue.backup_path, id)
        return self._decoder.decode(sound) if sound else None

    def _repair(self, id: str, seal: object) -> None:
        sound = backup.sound_item(self._catalogue.backup_path, id)
        restore = ("UPDATE items SET body = ?, seal = ? WHERE id = ? AND seal IS ?", (sound, seal_of(sound), id, seal))
        sql, values = restore if sound else ("DELETE FROM items WHERE id = ? AND seal IS ?", (id, seal))
        hides_all = self._affects_privacy and not sound

        def repair(database: sqlite3.Connection) -> None:
            database.execute(sql, values)
            if hides_all:
                self._catalogue.after_loss(database)

        with suppress(PreheatError):
            self._catalogue.derive(repair)
        fate = "has been restored from the backup" if sound else "is lost"
        sequel = f" {backup.ALL_PRIVATE}" if hides_all else ""
        self._catalogue.tell(f"The record of a {self._kind} was damaged on disk, and {fate}.{sequel}")
