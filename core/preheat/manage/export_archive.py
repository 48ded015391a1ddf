"""Writes caches and collections, with their tables, to one archive."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from preheat import phrases
from preheat.errors import BadInputError
from preheat.events import Notice, Stage, as_stage
from preheat.jobs.request import Request
from preheat.jobs.writing import writing
from preheat.manage.transfer import checked_destination, notices_of_export
from preheat.results import Archive
from preheat.runtime.locks import Resource
from preheat.runtime.runtime import Runtime
from preheat.steps import Steps, followed
from preheat.store import atomic
from preheat.store.archive.file import ArchiveWriter, writing_archive
from preheat.store.archive.packing import Packing
from preheat.store.cachefile import write_cache
from preheat.store.library import Library
from preheat.store.listing import Cache
from preheat.store.target import Target


@dataclass(frozen=True)
class ExportArchive(Request[Archive]):
    targets: tuple[str, ...]
    path: Path
    text_only: bool = False
    with_chats: bool = False

    uses_model = False

    def run(self, runtime: Runtime) -> Steps[Archive]:
        library = runtime.store.library()
        path, ids = checked_destination(library, self.path), [library.resolve(each).id for each in self.targets]
        with ExitStack() as held:
            # No update may switch a document's parts while they are copied.
            for lock, id, name in sorted({_lock_of(library, library.resolve(id)) for id in ids}, key=_in_order):
                held.enter_context((yield from writing(runtime, id, name, lock)))
            packing = Packing(library, list(map(library.resolve, ids)), with_chats=self.with_chats)
            if self.text_only and (bare := next((cache for cache in packing.caches if not cache.has_text), None)):
                raise BadInputError(f"“{bare.name}” does not hold its text.", "Export it with all that the model read.")
            with writing_archive(path, packing.contents) as archive:
                for number, cache in enumerate(packing.caches):
                    yield (stage := Stage(f"Packing {cache.name}", number, len(packing.caches)))
                    yield from followed(self._add(library, archive, packing, cache, path), partial(as_stage, stage))
        contents, models = packing.contents, {cache.model for cache in packing.caches}
        yield from map(Notice, notices_of_export(models, has_text=True))
        if private := [f"“{cache.name}”" for cache in packing.caches if cache.id in contents.private]:
            yield Notice(f"The archive has the text of {phrases.listing(private, 5)}, which you marked as private.")
        documents = len(contents.targets) - len(contents.collections) + len(contents.members)
        counts = documents, len(contents.tables), len(contents.chats)
        return Archive(str(path), path.stat().st_size, *counts, tuple(packing.left_out))

    def _add(self, library: Library, archive: ArchiveWriter, packing: Packing, cache: Cache, path: Path) -> Steps[None]:
        with library.reading(cache) as file, atomic.scratch_beside(path) as scratch:
            record = packing.anonymisers[cache.id].record(library.edits.applied(cache, file.record), is_private=False)
            if is_text := self.text_only or record.is_unread:
                yield from write_cache(scratch, [], replace(record, offset=0, reach=0))
            else:
                yield from write_cache(scratch, file.layers, record, expected=record.checksum)
            yield from archive.add_cache(scratch, is_text=is_text)


def _lock_of(library: Library, target: Target) -> tuple[Resource, str, str]:
    members = library.collections.members
    if target.cache and not members.with_cache(target.id):
        return Resource.FILE, target.id, target.name
    member = members.with_cache(target.id)
    stored = library.collections.holding(member.id if member else target.id)
    return Resource.COLLECTION, stored.id, stored.name


def _in_order(lock: tuple[Resource, str, str]) -> tuple[bool, str]:
    return lock[0] is Resource.FILE, lock[1]
