"""The archive's file: a ZIP with the list of contents and each cache's file. No name in it is ever used as a path."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import msgspec

from preheat import phrases
from preheat.errors import BadInputError, DiskError, NotFoundError, reason
from preheat.events import Stage
from preheat.steps import Steps
from preheat.store import atomic
from preheat.store.archive.contents import Contents, damaged, decoded

ARCHIVE_SUFFIX = ".preheat"
MAX_CACHES = 20_000
MAX_TABLES = 1_000
MAX_CONTENTS_BYTES = 500_000_000
# Unpacked, an archive may have this many times its own size, or the allowance if that is more.
MAX_RATIO, _ALLOWANCE_BYTES = 100, 200_000_000
# The list of contents is decoded in memory, where a record takes about a kilobyte however few its bytes.
_CONTENTS_ALLOWANCE_BYTES, MAX_RECORDS = 1_000_000, 2_000_000
_CONTENTS = "contents.json"
_BLOCK_BYTES = 16 << 20


def is_archive(path: str | Path) -> bool:
    return str(path).lower().endswith(ARCHIVE_SUFFIX)


class ArchiveWriter:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive, self._count = archive, 0

    def add_cache(self, file: Path, *, is_text: bool) -> Steps[None]:
        """Add the caches in the order of the contents. KV state hardly shrinks, so only text is compressed."""
        entry = zipfile.ZipInfo(_cache_name(self._count))
        entry.compress_type, self._count = zipfile.ZIP_DEFLATED if is_text else zipfile.ZIP_STORED, self._count + 1
        with file.open("rb") as source, self._archive.open(entry, "w", force_zip64=True) as target:
            yield from _copy(source, target, file.stat().st_size)


@contextmanager
def writing_archive(path: Path, contents: Contents) -> Iterator[ArchiveWriter]:
    """It replaces an earlier archive, and only once the block has succeeded."""
    data = msgspec.json.encode(contents)
    _check_limits(len(data), len(contents.caches), len(contents.tables), data.count(b"{"))
    is_too_regular = len(data) > max(_CONTENTS_ALLOWANCE_BYTES, MAX_RATIO * len(zlib.compress(data)) // 2)
    try:
        if path.is_file() and path.stat().st_size and not _has_contents(path):
            raise BadInputError(f"“{path}” exists, and is not an archive of Preheat.", "Choose another name.")
        with atomic.replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
            archive.writestr(
                zipfile.ZipInfo(_CONTENTS), data, zipfile.ZIP_STORED if is_too_regular else zipfile.ZIP_DEFLATED
            )
            yield ArchiveWriter(archive)
    except OSError as error:
        cause = f"The archive could not be saved in “{path.parent}”: {reason(error)}."
        raise DiskError(cause, "Choose a folder that you may write to, and that has enough space.") from error


class ArchiveReader:
    """`sizes` are those of the caches' files, in the order of the contents."""

    def __init__(self, archive: zipfile.ZipFile, size: int, seed: str) -> None:
        self._archive, entries = archive, archive.infolist()
        _check_limits(listed := archive.getinfo(_CONTENTS).file_size, len(entries) - 1)
        unpacked = sum(entry.file_size for entry in entries)
        if unpacked > max(_ALLOWANCE_BYTES, MAX_RATIO * size) or listed > max(
            _CONTENTS_ALLOWANCE_BYTES, MAX_RATIO * size
        ):
            raise damaged(f"It unpacks to more than {MAX_RATIO} times its size.")
        if any(entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for entry in entries):
            raise damaged("It is compressed in another way.")
        with archive.open(_CONTENTS) as file:
            data = file.read(listed)
        _check_limits(records=data.count(b"{"))
        self.contents = decoded(data, seed)
        _check_limits(caches=len(self.contents.caches), tables=len(self.contents.tables))
        self.sizes = [archive.getinfo(_cache_name(at)).file_size for at in range(len(self.contents.caches))]

    def unpack(self, number: int, path: Path) -> Steps[None]:
        with (
            _as_damage(),
            self._archive.open(_cache_name(number)) as source,
            atomic.replacing(path, is_durable=False) as target,
        ):
            yield from _copy(source, target, self.sizes[number])


@contextmanager
def reading_archive(path: Path, seed: str) -> Iterator[ArchiveReader]:
    if not path.is_file():
        raise NotFoundError(f"There is no file at “{path}”.", "Check the path.")
    with path.open("rb") as file:
        with _as_damage():
            reader = ArchiveReader(zipfile.ZipFile(file), path.stat().st_size, seed)
        yield reader


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, zlib.error, KeyError, EOFError, RuntimeError, ValueError) as error:
        raise damaged("It is cut short or damaged, or is not an archive of Preheat.") from error


def _check_limits(contents_bytes: int = 0, caches: int = 0, tables: int = 0, records: int = 0) -> None:
    if contents_bytes > MAX_CONTENTS_BYTES or caches > MAX_CACHES or tables > MAX_TABLES or records > MAX_RECORDS:
        cause = (
            f"An archive holds at most {MAX_CACHES:,} caches and {MAX_TABLES:,} tables. Its cells and chats may have "
            f"{phrases.size(MAX_CONTENTS_BYTES)}, in {MAX_RECORDS:,} records."
        )
        raise BadInputError(cause, "Export fewer things at a time.")


def _has_contents(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return _CONTENTS in archive.namelist()
    except zipfile.BadZipFile:
        return False


def _cache_name(number: int) -> str:
    return f"caches/{number}.safetensors"


def _copy(source: IO[bytes], target: IO[bytes], size: int) -> Steps[None]:
    done = 0
    while block := source.read(_BLOCK_BYTES):
        yield Stage("Copying", done, size, in_bytes=True)
        done += target.write(block)
