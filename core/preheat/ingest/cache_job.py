"""Creates, updates, rebuilds or resumes a cache by itself."""

import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from preheat.errors import BusyError, PreheatError
from preheat.events import Notice
from preheat.ingest.estimate import preview_version
from preheat.ingest.plan import plan_update
from preheat.ingest.versions import NextVersion, RebuildOptions, changed_cache, stored_cache
from preheat.jobs.writing import new_name, writing
from preheat.runtime.build import build
from preheat.runtime.checkpoint import SaveMode
from preheat.runtime.plan import PrefillPlan, plan_prefill
from preheat.runtime.reuse import Reuse
from preheat.runtime.runtime import Runtime
from preheat.sources import recognitions
from preheat.sources.document import Document
from preheat.sources.source_change import SourceChange
from preheat.steps import Steps
from preheat.store.cachefile import write_unread
from preheat.store.library import Library
from preheat.store.listing import Cache, State
from preheat.store.private_texts import PrivateTexts
from preheat.store.record import Record, installed_mlx_lm
from preheat.store.reviews import following_reviews

_Work = Callable[[Runtime, Cache], Steps[Cache | None]]


def create_cache(runtime: Runtime, record: Record) -> Steps[Cache | None]:
    """Take the cache's lock and read the record. If a stopped job has begun the cache, this continues it."""
    library, adapter = runtime.store.library(), record.recipe.adapter
    with (yield from writing(runtime, record.id, record.name)):
        if begun := library.get(record.id):
            return (yield from resume_cache(runtime, begun))
        reservation, name = yield from new_name(runtime, record.name)
        with reservation:
            handle = yield from runtime.models.named(record.model, adapter, weights=False)
            version = NextVersion(replace(record, name=name), handle=handle)
            if not handle.folder.weights():
                # A text that is too long, or a model that cannot load, is refused before the download.
                (yield from plan_update(runtime, version, has_weights=False)).check()
                version = replace(version, handle=(yield from runtime.models.named(record.model, adapter)))
            for notice in PrivateTexts(library).follow(record.id, name, record.document, version.old_text):
                yield Notice(notice)
            return (yield from build(runtime, _plan(runtime, version), SaveMode.IN_PLACE))


def run_on_cache(runtime: Runtime, cache: Cache, work: _Work, *, for_collection: bool = False) -> Steps[Cache | None]:
    """Take the cache's lock, and run `work` on the cache as it is then.

    An update of its whole document may have begun in the meantime. Then only work `for_collection` is allowed.
    """
    library = runtime.store.library()
    with (yield from writing(runtime, cache.id, cache.name)):
        cache = library.find(cache.id)
        if not for_collection and library.staging.document_of(cache.id):
            raise BusyError(f"Another job is updating “{cache.name}”.", "Wait for it, or stop it.")
        before = library.index.manifest(cache.id)
        with nullcontext() if for_collection else following_reviews(library, cache.id):
            result = yield from work(runtime, cache)
        forget_old_text(library, [cache.id], before, library.index.manifest(cache.id))
        return result


def rebuild_cache(runtime: Runtime, cache: Cache, *, options: RebuildOptions, skips_same: bool) -> Steps[Cache | None]:
    stored = stored_cache(runtime.store.library(), cache)
    if skips_same and (yield from options.are_met_by(stored.parts)):
        return (yield from resume_cache(runtime, cache))
    version = yield from options.apply(stored)
    return (yield from build(runtime, _plan(runtime, version), SaveMode.REPLACE))


def update_cache(runtime: Runtime, cache: Cache, *, change: SourceChange, tells_cost: bool) -> Steps[Cache | None]:
    library = runtime.store.library()
    version = yield from changed_cache(runtime, cache, change)
    new, stopped = version.record, version.parts[0].newest
    old = version.parts[0].current or stopped
    if cache.state is State.COMPLETE and _is_unchanged(new, old):
        if (stopped.document.text, stopped.recipe) != (new.document.text, new.recipe):
            library.paths.discard_draft(cache.id)
        elif cache.update_paused:
            library.draft(cache)  # This discards a draft that a kill left behind.
        return replace(library.find(cache.id), reused_tokens=cache.offset)
    if tells_cost:
        yield Notice((yield from preview_version(runtime, version)).describe())
    # If the new text is private, the cache is marked before any of that text is saved.
    for notice in PrivateTexts(library).follow(cache.id, cache.name, new.document, version.old_text):
        yield Notice(notice)
    if version.stays_freed:
        record = (yield from _plan(runtime, version)).record
        write_unread(library.paths.cache(cache.id), replace(record, updated=time.time()))
        library.paths.discard_draft(cache.id)
        updated = library.get(cache.id)
    else:
        updated = yield from build(runtime, _plan(runtime, version), SaveMode.REPLACE)
    recognitions.follow(runtime.store.home.ocr_cache, old.document, new.document)
    return updated


def resume_cache(runtime: Runtime, cache: Cache) -> Steps[Cache | None]:
    """If the cache has a stopped update or rebuild, that is finished instead of the cache's own text."""
    library = runtime.store.library()
    if draft := library.draft(cache):
        handle = yield from runtime.models.of(draft)
        reuse = Reuse(own=(Path(cache.path) if draft.is_unread else library.paths.draft(cache.id),), relatives=True)
        return (yield from build(runtime, plan_prefill(runtime, handle, draft, reuse), SaveMode.REPLACE))
    if cache.state is State.COMPLETE:
        return replace(cache, reused_tokens=cache.offset, update_paused=False)
    record = library.record(cache)
    handle = yield from runtime.models.of(record)
    reuse = Reuse(essential=Path(cache.path))
    if record.is_unread:
        reuse, record = Reuse(relatives=True), replace(record, mlx_lm=installed_mlx_lm())
    with library.noting_damage(cache):
        return (yield from build(runtime, plan_prefill(runtime, handle, record, reuse), SaveMode.IN_PLACE))


def forget_old_text(library: Library, caches: Sequence[str], before: Document, after: Document) -> None:
    """Drop outdated summaries, and the search index if a source has left, since FTS5 keeps words until it merges."""
    for id in caches:
        with suppress(PreheatError):
            library.summaries.forget_outdated(id, partial(_record_of, library, id))
    if {span.name for span in before.spans} - {span.name for span in after.spans}:
        library.search.drop()


def _record_of(library: Library, id: str) -> Record:
    return library.record(library.find(id))


def _plan(runtime: Runtime, version: NextVersion) -> Steps[PrefillPlan]:
    plan = yield from plan_update(runtime, version)
    plan.check()
    return plan.write[0]


def _is_unchanged(new: Record, old: Record) -> bool:
    def traits(record: Record) -> tuple[object, ...]:
        document = record.document
        return record.lineage, record.recipe.instructions, document.text, document.selection, set(document.notices())

    return traits(new) == traits(old)
