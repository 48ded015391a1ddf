"""The disk space that caches and models take, and when each was last used."""

import os
from dataclasses import dataclass
from pathlib import Path

from preheat.models import downloaded
from preheat.store.library import Library
from preheat.store.paths import rewind_path
from preheat.store.target import Target, top_level


@dataclass(frozen=True)
class CacheUse:
    """The disk use of a cache or a whole collection. `bytes` includes any stopped update."""

    id: str
    name: str
    bytes: int
    rewind_bytes: int
    last_used: float
    can_be_freed: bool


@dataclass(frozen=True)
class ModelUse:
    """`needed_by` names caches and collections. `last_used` is the last use by a cache of this library, or 0."""

    model: str
    bytes: int
    last_used: float
    needed_by: tuple[str, ...]


@dataclass(frozen=True)
class Usage:
    """Each list has the largest first."""

    caches: list[CacheUse]
    models: list[ModelUse]
    free_bytes: int


def usage(library: Library) -> Usage:
    caches = library.caches()
    targets = top_level(caches, library.collections.listed(caches))
    models = [
        ModelUse(
            model,
            size,
            max((cache.last_used for cache in caches if cache.model == model), default=0),
            tuple(each.name for each in targets if any(cache.model == model for cache in each.caches)),
        )
        for model, size in downloaded.sizes().items()
    ]
    uses = [_use(library, each) for each in targets if each.caches]
    return Usage(
        sorted(uses, key=lambda use: -use.bytes - use.rewind_bytes),
        sorted(models, key=lambda use: -use.bytes),
        library.paths.free_bytes(),
    )


def _use(library: Library, target: Target) -> CacheUse:
    files = [path for cache in target.caches for path in (Path(cache.path), library.paths.draft(cache.id))]
    return CacheUse(
        target.id,
        target.name,
        sum(map(_size, files)),
        sum(_size(rewind_path(path)) for path in files),
        max(cache.last_used for cache in target.caches),
        any(cache.has_text and cache.offset for cache in target.caches),
    )


def _size(path: Path) -> int:
    try:
        return os.path.getsize(path)
    except FileNotFoundError:
        return 0
