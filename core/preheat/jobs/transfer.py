"""The jobs that copy and check cache files: import, export, verify and locate. None of them loads weights."""

import json
import os
import time
from dataclasses import replace
from pathlib import Path

from preheat import phrases
from preheat.errors import BadInputError, DamagedError, PreheatError
from preheat.events import Notice, Steps
from preheat.jobs.forecast import check_disk
from preheat.jobs.kit import fetch, on_disk
from preheat.jobs.requests import Export, Import, Locate
from preheat.jobs.workbench import Workbench
from preheat.store import atomic
from preheat.store.cachefile import CacheFile, open_cache, with_suffix, write_cache
from preheat.store.layers import Layer, byte_count, offset_of
from preheat.store.library import Cache, Library
from preheat.store.record import Record


def import_file(bench: Workbench, request: Import) -> Steps[Cache]:
    library = bench.library
    try:
        with open_cache(request.path) as file:
            layers = file.layers
            record = file.record if "preheat" in file.metadata else _foreign_record(file, request.path)
            record = replace(record, id=Library.new_id())
            if request.model:
                record = yield from _matched(bench, record, layers, request.model)
            else:
                yield from _check_named_model(bench, record, layers)
            if twin := next((cache for cache in library.caches() if cache.created == record.created), None):
                yield Notice(f"The library already had this cache, as “{twin.name}”. It now has both.")
            check_disk(library, byte_count(layers))
            with library.lock(record.id, f"“{record.name}”"):
                yield from write_cache(library.path(record.id), layers, record, expected=record.checksum)
    except DamagedError as error:
        cause = f"“{request.path.name}” cannot be imported. {error.cause}"
        raise DamagedError(cause, "Choose a whole cache file from Preheat or mlx_lm.cache_prompt.") from error
    return library.find(record.id)


def export(bench: Workbench, request: Export) -> Steps[Cache]:
    """The result is the cache with the path and size of the copy."""
    library = bench.library
    cache, path = library.find(request.cache), with_suffix(request.path)
    if Path(os.path.realpath(path)).parent == library.folder.resolve():
        raise BadInputError("A cache cannot be exported into the library's own folder.", "Choose another folder.")
    if path.parent.is_dir():
        atomic.sweep(path.parent)
    with library.reading(cache) as file:
        record = library.edited(cache, file.record)
        yield from write_cache(path, file.layers, record, request.layout, expected=record.checksum)
    if record.document.text:
        yield Notice("The exported file contains the full text of the sources, their paths and the note.")
    return replace(cache, path=str(path), bytes=path.stat().st_size)


def verify(bench: Workbench, reference: str) -> Steps[Cache]:
    """Check the file, and then its model, if that is on this computer."""
    library = bench.library
    cache = library.find(reference)
    with library.reading(cache) as file:
        yield from file.verify()
        record = library.edited(cache, file.record)
    if cache.problem:
        library.forget_damage(cache.id)
    try:
        on_disk(record.model, record.revision)
    except PreheatError as error:
        yield Notice(f"The file is whole, but its model could not be checked. {error.cause}")
    else:
        yield from bench.kit_for(record)
    return library.find(cache.id)


def locate(bench: Workbench, request: Locate) -> Steps[Cache]:
    library = bench.library
    cache = library.find(request.cache)
    with library.reading(cache) as file:
        record, model = library.edited(cache, file.record), request.model
        if os.path.isfile(os.path.join(model, "adapter_config.json")):
            record, model = replace(record, recipe=replace(record.recipe, adapter=os.path.abspath(model))), record.model
        record = yield from _matched(bench, record, file.layers, model)
    library.relocate_model(cache.id, record.model, record.recipe.adapter)
    return library.find(cache.id)


def _matched(bench: Workbench, record: Record, layers: list[Layer], model: str) -> Steps[Record]:
    """The record with the model that the user named, once that has passed every check that the file allows."""
    folder = yield from fetch(model, record.revision if model == record.model else None)
    record = replace(record, model=folder.model)
    (yield from bench.kit_for(record)).model.anatomy.check_fit(layers)
    return record


def _check_named_model(bench: Workbench, record: Record, layers: list[Layer]) -> Steps[None]:
    try:
        anatomy = (yield from bench.kit_for(record)).model.anatomy
    except PreheatError as error:
        yield Notice(f"The cache cannot answer yet. {error}")
    else:
        anatomy.check_fit(layers)


def _foreign_record(file: CacheFile, path: Path) -> Record:
    """Of all that the file says about loading its model, only the end-of-sequence token is taken."""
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
