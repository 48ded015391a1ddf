"""The catalogue's index of the cache files. To stay current, it reads only the headers of files that changed."""

import os
import sqlite3
from array import array
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import xxhash

from preheat import phrases
from preheat.errors import PreheatError, reason
from preheat.sources.document import Document, Span
from preheat.store.atomic import TEMPORARY_SUFFIX
from preheat.store.cachefile import SUFFIX, open_cache
from preheat.store.catalogue.database import Catalogue
from preheat.store.deletions import is_not_deleted
from preheat.store.listing import Cache, State
from preheat.store.paths import DRAFT_SUFFIX, LibraryPaths
from preheat.store.record import FORMAT, Record

SHORTEST_SHARED_PREFIX = 32
_LISTING = f"""SELECT id, coalesce(edits.name, files.name), coalesce(edits.model, files.model), problem, offset,
    total_tokens, bytes, coalesce(edits.note, files.note), created, updated, max(coalesce(last_used, 0), updated),
    lineage != '', has_text, mlx_lm, EXISTS (SELECT 1 FROM items WHERE items.id = 'upkeep/' || files.id)
    FROM files LEFT JOIN edits USING (id) WHERE {is_not_deleted("files")}"""


@dataclass(frozen=True)
class _Entry:
    id: str
    file_row: tuple[object, ...]
    manifest_row: tuple[object, ...]


def stamp(status: os.stat_result) -> str:
    # The stamp includes the format, so that a file that was too new is read again after an upgrade.
    return f"{FORMAT}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def edition(manifest: Document, lineage: str, total_tokens: int, instructions: str) -> str:
    """A hash that changes whenever the model, or the text that it is given, changes."""
    spans = [(span.digest, span.start, span.end, span.excerpt and span.excerpt.start) for span in manifest.spans]
    return xxhash.xxh3_64_hexdigest(msgspec.json.encode((spans, lineage, total_tokens)) + instructions.encode())


def ladder(tokens: Sequence[int]) -> str:
    """Hashes of the first 32, 64, 128… tokens. The more hashes two caches share, the longer their common prefix."""
    data = array("q", tokens)
    lengths = [SHORTEST_SHARED_PREFIX << i for i in range((len(data) // SHORTEST_SHARED_PREFIX).bit_length())]
    return " ".join(xxhash.xxh32_hexdigest(data[:length].tobytes()) for length in lengths)


class FileIndex:
    def __init__(self, paths: LibraryPaths, catalogue: Catalogue) -> None:
        self._paths, self._catalogue = paths, catalogue

    def all(self) -> list[Cache]:
        """Every cache, the newest first. Only this method scans the folder."""
        # Query before scanning the folder, or a cache that is saved in between would seem to have gone.
        known = dict(self._catalogue.query("SELECT id, stamp FROM files"))
        names: set[str] = set()
        present: dict[str, os.stat_result] = {}
        for item in os.scandir(self._paths.folder):
            names.add(item.name)
            if _is_cache_name(item.name):
                with suppress(FileNotFoundError):
                    present[item.name.removesuffix(SUFFIX)] = item.stat()
        self._catch_up(present, known)
        rows = self._catalogue.query(f"{_LISTING} ORDER BY created DESC")
        return [self._listed(row, row[0] + DRAFT_SUFFIX in names) for row in rows]

    def get(self, id: str) -> Cache | None:
        known = dict(self._catalogue.query("SELECT id, stamp FROM files WHERE id = ?", id))
        try:
            present = {id: self._paths.cache(id).stat()}
        except FileNotFoundError:
            present = {}
        self._catch_up(present, known)
        rows = self._catalogue.query(f"{_LISTING} AND id = ?", id)
        return self._listed(rows[0], self._paths.draft(id).exists()) if rows else None

    def knows(self, id: str) -> bool:
        """Whether a cache had this id when the folder was last scanned."""
        return bool(self._catalogue.query("SELECT 1 FROM files WHERE id = ?", phrases.well_formed(id)))

    def manifest(self, id: str) -> Document:
        """A cache's document without its text: enough to look for changes."""
        rows = self._catalogue.query("SELECT manifest FROM manifests WHERE id = ?", id)
        if manifest := _decoded(rows[0][0]) if rows else Document():
            return manifest
        self.forget(id)
        return self.manifest(id) if self.get(id) else Document()

    def editions(self, ids: Sequence[str]) -> dict[str, str]:
        sql = """SELECT id, manifest, lineage, total_tokens, instructions FROM files JOIN manifests USING (id)
            WHERE id IN (SELECT value FROM json_each(?))"""
        rows = self._catalogue.query(sql, msgspec.json.encode(ids).decode())
        return {id: edition(_decoded(manifest) or self.manifest(id), *traits) for id, manifest, *traits in rows}

    def spans(self, ids: Sequence[str]) -> dict[str, tuple[Span, ...]]:
        sql = "SELECT id, manifest FROM manifests WHERE id IN (SELECT value FROM json_each(?))"
        rows = self._catalogue.query(sql, msgspec.json.encode(ids).decode())
        return {id: (_decoded(own) or self.manifest(id)).spans for id, own in rows}

    def instructions(self) -> list[str]:
        """The distinct instructions of all caches, the newest first."""
        sql = """SELECT instructions FROM files JOIN manifests USING (id) WHERE instructions != ''
            GROUP BY instructions ORDER BY max(updated) DESC"""
        return [text for (text,) in self._catalogue.query(sql)]

    def instructions_of(self, id: str) -> str:
        rows = self._catalogue.query("SELECT instructions FROM manifests WHERE id = ?", id)
        return str(rows[0][0]) if rows else ""

    def relatives(self, lineage: str, tokens: Sequence[int]) -> list[str]:
        """Ids of the undamaged caches that share a prefix with `tokens`, the longest prefix first."""
        rungs = set(ladder(tokens).split())
        sql = "SELECT id, ladder, offset FROM files WHERE lineage = ? AND problem = ''"
        rows = self._catalogue.query(sql, lineage)
        ranked = [(len(rungs.intersection(theirs.split())), offset, id) for id, theirs, offset in rows]
        return [id for shared, _, id in sorted(ranked, reverse=True) if shared]

    def note_damage(self, id: str, file_stamp: str, problem: str) -> None:
        sql = "UPDATE files SET problem = ? WHERE id = ? AND stamp = ?"
        self._catalogue.derive(lambda database: database.execute(sql, (problem, id, file_stamp)))

    def forget(self, id: str) -> None:
        """Drop the file's entry, so that its header is read again."""
        self._catalogue.derive(lambda database: database.execute("DELETE FROM files WHERE id = ?", [id]))

    def _catch_up(self, present: dict[str, os.stat_result], known: dict[str, str]) -> None:
        folder = self._paths.folder
        fresh = [_read(folder, id, status) for id, status in present.items() if known.get(id) != stamp(status)]
        gone = [(id,) for id in known if id not in present]

        def store(database: sqlite3.Connection) -> None:
            database.executemany("DELETE FROM files WHERE id = ?", gone)
            database.executemany("DELETE FROM manifests WHERE id = ?", gone)
            database.executemany(f"REPLACE INTO files VALUES ({', '.join('?' * 15)})", [e.file_row for e in fresh])
            database.executemany("REPLACE INTO manifests VALUES (?, ?, ?)", [entry.manifest_row for entry in fresh])

        if fresh or gone:
            self._catalogue.derive(store)

    def _listed(self, row: tuple[Any, ...], has_draft: bool) -> Cache:
        id, name, model, problem, offset, total, size, note, created, updated, used, lineage, text, mlx_lm, kept = row
        return Cache(
            id=id,
            name=name,
            model=model,
            path=f"{self._paths.folder}/{id}{SUFFIX}",
            state=State.DAMAGED if problem else State.PARTIAL if offset < total else State.COMPLETE,
            offset=offset,
            total_tokens=total,
            bytes=size,
            note=note,
            created=created,
            updated=updated,
            last_used=used,
            problem=problem,
            verified=bool(lineage),
            has_text=bool(text),
            update_paused=has_draft,
            mlx_lm=mlx_lm,
            kept_current=bool(kept),
        )


def _decoded(manifest: bytes) -> Document | None:
    try:
        return msgspec.json.decode(manifest, type=Document)
    except (ValueError, TypeError):
        return None


def _is_cache_name(name: str) -> bool:
    # Copies to FAT and network volumes get a hidden “._” twin on macOS.
    return name.endswith(SUFFIX) and not name.endswith(TEMPORARY_SUFFIX) and name[0] != "." and name.isprintable()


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
    return _Entry(id, file_row, (id, record.recipe.instructions, msgspec.json.encode(record.document.manifest())))
