"""The search index's file. Everything in it can be rebuilt, so it is dropped whenever it is damaged or outdated."""

import sqlite3
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from preheat.errors import BusyError, DiskError, reason
from preheat.sources.passages.stretches import Stretch
from preheat.store import atomic
from preheat.store.catalogue import schema
from preheat.store.search import words
from preheat.store.search.hits import HitKind

_WAIT_SECONDS = 10.0
# A stretch's rowid is its owner's number and then its own, and an owner's number begins with its kind.
_STRETCH_BITS, _OWNER_BITS = 24, 36
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value);
    CREATE TABLE IF NOT EXISTS owners (number INTEGER PRIMARY KEY, id TEXT UNIQUE, stamp TEXT, holders TEXT);
    CREATE TABLE IF NOT EXISTS stretches (id INTEGER PRIMARY KEY, start INTEGER, text TEXT, place TEXT, line INTEGER);
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (tokens, content='', columnsize=0, tokenize=ascii);
"""


class IndexDroppedError(Exception):
    """The file was damaged or of another version, and has been dropped."""


@dataclass(frozen=True)
class Owner:
    """An indexed cache text, chat or cell. A text has its cache's `stamp`. The others come from their `holders`."""

    number: int
    id: str
    stamp: str
    holders: list[str]


class SearchFile:
    def __init__(self, root: Path) -> None:
        self.path = root / "search.sqlite3"
        self.files = (self.path, Path(f"{self.path}-journal"))
        self._lock = root / "locks" / "search"

    @contextmanager
    def open(self) -> Iterator["SearchIndex"]:
        """Open the index under an exclusive lock, in one transaction."""
        with self._locked():
            try:
                with closing(schema.connect(self.path, _WAIT_SECONDS)) as database:
                    # Truncate the journal rather than delete it: the window reloads when a file comes or goes here.
                    database.executescript(f"PRAGMA synchronous = NORMAL; PRAGMA journal_mode = TRUNCATE; {_SCHEMA}")
                    with database:
                        contents = SearchIndex(database)
                        if contents.fact("version") is None:
                            contents.set_fact("version", words.VERSION)
                        if contents.fact("version") != words.VERSION:
                            raise sqlite3.DatabaseError("it is of another version")
                        yield contents
            except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
                if schema.is_out_of_reach(error):
                    raise
                self._unlink()
                raise IndexDroppedError from error

    def drop(self) -> None:
        """Delete the file. Erasing must do this, since FTS5 keeps deleted words until it merges."""
        with suppress(DiskError), self._locked():
            self._unlink()
            return
        self._unlink()  # A full disk has no room for the lock.

    def _unlink(self) -> None:
        for path in self.files:
            path.unlink(missing_ok=True)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        try:
            with atomic.file_lock(self._lock, _WAIT_SECONDS):
                yield
        except TimeoutError:
            raise BusyError("Another job is using the search index.", "Try again.") from None
        except (sqlite3.Error, OSError) as error:
            cause = f"The search index cannot be used: {reason(error)}."
            raise DiskError(cause, "Check that the library's disk is writable and not full.") from error


class SearchIndex:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def fact(self, name: str) -> object:
        return next((value for (value,) in self._run("SELECT value FROM facts WHERE name = ?", name)), None)

    def set_fact(self, name: str, value: object) -> None:
        self._run("REPLACE INTO facts VALUES (?, ?)", name, value)

    def stamps(self, kind: HitKind) -> dict[str, str]:
        return dict(self._run("SELECT id, stamp FROM owners WHERE number BETWEEN ? AND ?", *_numbers(kind)))

    def owner(self, id: str) -> Owner | None:
        return self._owner("id", id)

    def begin(self, kind: HitKind, id: str, holders: Iterable[str] = ()) -> int:
        """Add an owner, replacing any with that id, and return its number."""
        first, last = _numbers(kind)
        (highest,) = self._run("SELECT max(number) FROM owners WHERE number BETWEEN ? AND ?", first, last).fetchone()
        number = int(highest or first) + 1
        self.remove(id)
        self._run("INSERT INTO owners VALUES (?, ?, '', ?)", number, id, " ".join(holders))
        return number

    def add(self, number: int, stretches: Iterable[tuple[int, Stretch]]) -> None:
        """Index numbered stretches. One whose number is already indexed is left unchanged."""
        for own, each in stretches:
            id = (number << _STRETCH_BITS) + own
            row = (id, each.start, each.text, each.place, each.line)
            if self._run("INSERT OR IGNORE INTO stretches VALUES (?, ?, ?, ?, ?)", *row).rowcount:
                self._run("INSERT INTO words (rowid, tokens) VALUES (?, ?)", id, words.searchable(each.text))

    def stamp(self, number: int, stamp: str) -> None:
        self._run("UPDATE owners SET stamp = ? WHERE number = ?", stamp, number)

    def remove(self, id: str) -> None:
        if owner := self.owner(id):
            ids = _rowids(owner.number, owner.number)
            for rowid, text in self._run("SELECT id, text FROM stretches WHERE id BETWEEN ? AND ?", *ids).fetchall():
                self._run(
                    "INSERT INTO words (words, rowid, tokens) VALUES ('delete', ?, ?)", rowid, words.searchable(text)
                )
            self._run("DELETE FROM stretches WHERE id BETWEEN ? AND ?", *ids)
            self._run("DELETE FROM owners WHERE number = ?", owner.number)

    def matches(self, kind: HitKind, query: words.SearchQuery) -> Generator[tuple[Owner, list[int]], None, None]:
        """The latest owner first, each with the rowids of its stretches in order."""
        sql = "SELECT rowid FROM words WHERE words MATCH ? AND rowid BETWEEN ? AND ? ORDER BY rowid DESC"
        with closing(self._run(sql, query.expression, *_rowids(*_numbers(kind)))) as rows:
            for number, own in groupby(rows, lambda row: row[0] >> _STRETCH_BITS):
                if owner := self._owner("number", number):
                    yield owner, [rowid for (rowid,) in own][::-1]

    def counts(self, expression: str) -> dict[str, int]:
        """By cache, the number of stretches of its text that match."""
        sql = f"""SELECT id, found FROM owners JOIN (SELECT rowid >> {_STRETCH_BITS} AS number, count(*) AS found
            FROM words WHERE words MATCH ? AND rowid BETWEEN ? AND ? GROUP BY 1) USING (number)"""
        return dict(self._run(sql, expression, *_rowids(*_numbers(HitKind.TEXT))))

    def stretch(self, rowid: int) -> Stretch:
        if row := self._run("SELECT start, text, place, line FROM stretches WHERE id = ?", rowid).fetchone():
            return Stretch(*row)
        raise sqlite3.DatabaseError("a stretch is missing")

    def _owner(self, column: str, value: object) -> Owner | None:
        row = self._run(f"SELECT number, id, stamp, holders FROM owners WHERE {column} = ?", value).fetchone()
        return Owner(row[0], row[1], row[2], row[3].split()) if row else None

    def _run(self, sql: str, *values: object) -> sqlite3.Cursor:
        return self._database.execute(sql, values)


def _numbers(kind: HitKind) -> tuple[int, int]:
    first = list(HitKind).index(kind) << _OWNER_BITS
    return first, first + (1 << _OWNER_BITS) - 1


def _rowids(first: int, last: int) -> tuple[int, int]:
    return first << _STRETCH_BITS, ((last + 1) << _STRETCH_BITS) - 1
