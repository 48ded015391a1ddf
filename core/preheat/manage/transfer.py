"""Copies cache files out of the library and into it, and moves the library itself."""

import json
import os
import time
from dataclasses import dataclass, replace
from pathlib import Path

from preheat import phrases
from preheat.errors import BadInputError, DamagedError, NotFoundError, PreheatError
from preheat.events import Notice
from preheat.ingest.space import keep_within_limit
from preheat.jobs.request import Request
from preheat.jobs.writing import new_name, writing
from preheat.manage.models import with_model
from preheat.runtime.runtime import Runtime
from preheat.steps import Steps, on_model_thread
from preheat.store import atomic
from preheat.store.archive.file import ARCHIVE_SUFFIX
from preheat.store.cachefile import CacheFile, open_cache, with_suffix, write_cache
from preheat.store.exporting import Anonymiser, received
from preheat.store.layers import Layer, byte_count, offset_of
from preheat.store.layouts import Layout, layout_of
from preheat.store.library import Library
from preheat.store.listing import Cache
from preheat.store.paths import check_room, new_id
from preheat.store.private_texts import PrivateTexts
from preheat.store.record import Record
from preheat.store.relocate import move_library
from preheat.store.target import TargetKind


@dataclass(frozen=True)
class Export(Request[Cache]):
    """The result is the cache, but with the path and the size of the copy."""

    cache: str
    path: Path
    layout: Layout = Layout.CURRENT

    uses_model = False

    def run(self, runtime: Runtime) -> Steps[Cache]:
        library = runtime.store.library()
        target, path = library.resolve(self.cache), checked_destination(library, with_suffix(self.path))
        if len(target.caches) > 1 or target.kind is TargetKind.COLLECTION:
            cause = f"“{target.name}” is a {target.kind}, and a cache's file holds only one cache."
            raise NotFoundError(cause, f"Give a name that ends in {ARCHIVE_SUFFIX}.")
        cache = library.find(target.id)
        _check_replaceable(path)
        with library.reading(cache) as file:
            record, is_private = library.edits.applied(cache, file.record), cache.id in library.privacy.hidden()
            record = Anonymiser([record.document]).record(record, is_private=is_private)
            yield from write_cache(path, file.layers, record, self.layout, expected=record.checksum)
        yield from map(Notice, notices_of_export({record.model}, has_text=bool(record.document.text)))
        return replace(cache, path=str(path), bytes=path.stat().st_size)


@dataclass(frozen=True)
class Import(Request[Cache]):
    path: Path
    model: str | None = None

    def run(self, runtime: Runtime) -> Steps[Cache]:
        library = runtime.store.library()
        try:
            with open_cache(self.path) as file:
                record, layers = self._contents(library, file)
                if layers and self.model:
                    record = yield from with_model(runtime, record, layers, self.model)
                elif layers:
                    yield from on_model_thread(check_named_model(runtime, record, layers))
                reservation, name = yield from new_name(runtime, record.name)
                with reservation, (yield from writing(runtime, record.id, name)):
                    yield from _copy(library, replace(record, name=name), layers)
            if library.deletions.about(record.id):
                library.trash.restore([record.id])
            yield from keep_within_limit(runtime, arrived=[record.id])
            return library.find(record.id)
        except DamagedError as error:
            cause = f"“{self.path.name}” cannot be imported. {error.cause}"
            raise DamagedError(cause, "Choose a whole cache file from Preheat or mlx_lm.cache_prompt.") from error

    def _contents(self, library: Library, file: CacheFile) -> tuple[Record, list[Layer]]:
        """The file of a deleted cache keeps its id, so the cache is restored with its chats."""
        if "preheat" in file.metadata and library.trash.is_deleted_version(file.record):
            # An export lacks the sources' paths and the note, which the library has kept.
            own, kept = file.record, library.trash.kept_record(file.record.id) or file.record
            record = replace(own, document=kept.document, note=kept.note, recipe=kept.recipe)
            return record, [] if own.is_unread else file.layers
        layers = file.layers
        record = (
            replace(file.record, recipe=received(file.record.recipe))
            if "preheat" in file.metadata
            else _mlx_lm_record(file, self.path)
        )
        return replace(record, id=new_id()), layers


@dataclass(frozen=True)
class MoveLibrary(Request[Path]):
    parent: Path

    uses_model = False
    # It takes the move lock itself, exclusively.
    uses_library = False

    def run(self, runtime: Runtime) -> Steps[Path]:
        return move_library(runtime.store.home, runtime.store.use(lambda library: library), self.parent)


def checked_destination(library: Library, path: Path) -> Path:
    path = Path(os.path.abspath(path.expanduser()))
    if Path(os.path.realpath(path)).parent == library.paths.folder.resolve():
        raise BadInputError("A cache cannot be exported into the library's own folder.", "Choose another folder.")
    if path.parent.is_dir():
        atomic.sweep(path.parent)
    return path


def notices_of_export(models: set[str], *, has_text: bool) -> list[str]:
    text = ["The exported file contains the full text of the sources, and their names."] if has_text else []
    folders = sorted(filter(os.path.isabs, models))
    return text + [f"It names the model by its folder, “{each}”, since mlx-lm looks for it there." for each in folders]


def _check_replaceable(path: Path) -> None:
    """An export replaces an earlier export, but not a model's weights or any other file with the same suffix."""
    if path.is_file() and path.stat().st_size:
        try:
            with open_cache(path) as file:
                layout_of(file.header)
        except DamagedError as error:
            raise BadInputError(f"“{path}” exists, and is not a prompt cache.", "Choose another name.") from error


def _copy(library: Library, record: Record, layers: list[Layer]) -> Steps[None]:
    if duplicate := next((cache for cache in library.caches() if cache.created == record.created), None):
        yield Notice(f"The library already had this cache, as “{duplicate.name}”. It now has both.")
    check_room(library.paths.free_bytes(), byte_count(layers))
    if not library.deletions.about(record.id):
        if record.is_private:
            library.privacy.set(record.id, True)
            yield Notice(f"“{record.name}” was private where it came from, and is private here too.")
        for notice in PrivateTexts(library).follow(record.id, record.name, record.document):
            yield Notice(notice)
    stored = replace(record, is_private=False)
    yield from write_cache(library.paths.cache(record.id), layers, stored, expected=record.checksum)


def check_named_model(runtime: Runtime, record: Record, layers: list[Layer]) -> Steps[None]:
    try:
        info = (yield from runtime.models.of(record)).model.info
    except PreheatError as error:
        yield Notice(f"The cache cannot answer yet. {error}")
    else:
        info.check_fit(layers)


def _mlx_lm_record(file: CacheFile, path: Path) -> Record:
    """The file's tokenizer settings are not trusted, so only the end-of-sequence token is taken from them."""
    try:
        eos_token = json.loads(file.metadata.get("tokenizer_config", ""))["eos_token"]
    except (ValueError, KeyError, TypeError, RecursionError):
        eos_token = None
    return Record(
        id="",
        name=phrases.one_line(path.stem),
        created=time.time(),
        updated=time.time(),
        model=file.metadata.get("model", "")[:1000].replace("\0", ""),
        eos_token=phrases.one_line(eos_token) if isinstance(eos_token, str) else None,
        offset=offset_of(file.layers) or 0,
    )
