"""Keeps the catalogue's index in step with the cache files, reading only the headers of those that changed."""

import os
import sqlite3
from array import array
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import xxhash

from preheat import phrases
from preheat.errors import PreheatError, reason
from preheat.sources.document import Document
from preheat.store.atomic import TEMPORARY_SUFFIX
from preheat.store.cachefile import SUFFIX, open_cache
from preheat.store.catalogue import Catalogue
from preheat.store.record import FORMAT, Record

SHORTEST_SHARED_PREFIX = 32


@dataclass(frozen=True)
class _Entry:
    id: str
    file_row: tuple[object, ...]
    manifest_row: tuple[object, ...]


def stamp(status: os.stat_result) -> str:
    # With the format in it, a file that was too new is looked at again after an upgrade.
    return f"{FORMAT}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def ladder(tokens: Sequence[int]) -> str:
    """Hashes of the first 32, 64, 128… tokens. The more rungs two ladders share, the longer their common prefix."""
    data = array("q", tokens)
    lengths = [SHORTEST_SHARED_PREFIX << i for i in range((len(data) // SHORTEST_SHARED_PREFIX).bit_length())]
    return " ".join(xxhash.xxh32_hexdigest(data[:length].tobytes()) for length in lengths)


def refresh(catalogue: Catalogue, folder: Path) -> set[str]:
    """Return the names of all files in the folder."""
    names: set[str] = set()
    present: dict[str, os.stat_result] = {}
    for item in os.scandir(folder):
        names.add(name := item.name)
        # Copies to FAT and network volumes get a hidden “._” twin on macOS.
        if name.endswith(SUFFIX) and not name.endswith(TEMPORARY_SUFFIX) and name[0] != "." and name.isprintable():
            try:
                present[name.removesuffix(SUFFIX)] = item.stat()
            except FileNotFoundError:
                continue
    known = dict(catalogue.query("SELECT id, stamp FROM files"))
    fresh = [_read(folder, id, status) for id, status in present.items() if known.get(id) != stamp(status)]
    gone = [(id,) for id in known if id not in present]

    def store(database: sqlite3.Connection) -> None:
        database.executemany("DELETE FROM files WHERE id = ?", gone)
        database.executemany("DELETE FROM manifests WHERE id = ?", gone)
        database.executemany(f"REPLACE INTO files VALUES ({', '.join('?' * 15)})", [e.file_row for e in fresh])
        database.executemany("REPLACE INTO manifests VALUES (?, ?, ?)", [entry.manifest_row for entry in fresh])
        database.executemany("UPDATE edits SET deleted = NULL WHERE id = ?", [(entry.id,) for entry in fresh])

    if fresh or gone:
        catalogue.transact(store)
    return names


def _read(folder: Path, id: str, status: os.stat_result) -> _Entry:
    record = Record(id=id, name=id, model="", created=status.st_mtime, updated=status.st_mtime)
    problem = ""
    try:
        with open_cache(folder / f"{id}{SUFFIX}") as file:
            record = file.record
            file.check_length()
    except PreheatError as error:
        problem = error.cause
    except OSError as error:
        problem = f"The file cannot be read: {reason(error)}."
    file_row = (
        *(id, stamp(status), status.st_size, phrases.one_line(record.name), record.note, record.model),
        *(record.offset, record.total_tokens, record.created, record.updated, problem, record.mlx_lm),
        *(record.lineage, ladder(record.tokens[: record.offset]), bool(record.document.text)),
    )
    names = "\n".join(span.name for span in record.document.spans).casefold()
    spans = tuple(replace(span, pages=()) for span in record.document.spans)
    return _Entry(id, file_row, (id, names, msgspec.json.encode(Document("", spans, record.document.selection))))
