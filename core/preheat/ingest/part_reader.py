"""Reads the unfinished parts of a collection, and switches each updated document once its new parts are read."""

from dataclasses import dataclass, replace

from preheat.errors import DamagedError, Fix, NotFiniteError, NotFoundError, PreheatError
from preheat.events import Event, Notice, Progress, Stage
from preheat.ingest.cache_job import forget_old_text, resume_cache, run_on_cache
from preheat.ingest.versions import stored_part
from preheat.jobs.writing import delete_caches, files_locked, writing
from preheat.runtime.build import build
from preheat.runtime.checkpoint import SaveMode
from preheat.runtime.plan import plan_prefill
from preheat.runtime.reuse import Reuse
from preheat.runtime.runtime import Runtime
from preheat.steps import Steps, Stop, followed
from preheat.store.listing import Cache
from preheat.store.members import Member, UpdatePhase
from preheat.store.position import one_after_another


@dataclass(frozen=True)
class _Work:
    """A document's `drafts` are read before its switch, and the unfinished ones of its `others` after that."""

    member: Member
    drafts: list[Cache]
    others: list[Cache]


class PartReader:
    """It reports one progress for the whole collection.

    `reused` has the number of reused tokens of each cache in which the model read anything.
    """

    def __init__(self, runtime: Runtime) -> None:
        self.reused: dict[str, int] = {}
        self._runtime, self._library = runtime, runtime.store.library()
        self._done = self._total = self._chunks = self._bytes = 0
        self._sources: tuple[tuple[str, int], ...] = ()

    def run(self, id: str, stay_freed: set[str]) -> Steps[None]:
        """Read the parts of a collection or a document, except the caches that are to `stay_freed`."""
        works = self._find_work(id)
        self._total = sum(cache.total_tokens for work in works for cache in (*work.drafts, *work.others))
        self._done = sum(cache.total_tokens for work in works for cache in work.others if not cache.is_unfinished)
        self._bytes = sum(cache.bytes for work in works for cache in work.others if not cache.is_unfinished)
        self._sources = _sources_of(works)
        for work in works:
            member = work.member
            for draft in work.drafts:
                yield from self._read(draft, self._read_draft(member, draft), member.caches)
            is_in_place = (yield from self._switch(member)) if member.update else not member.is_pending
            for cache in work.others:
                if cache.is_unfinished and is_in_place and cache.id not in stay_freed:
                    resuming = run_on_cache(self._runtime, cache, resume_cache, for_collection=True)
                    yield from self._read(cache, resuming, (cache.id,))
                elif cache.is_unfinished:
                    self._done += cache.total_tokens
            if member.update:
                self._library.staging.end(member.id)

    def _find_work(self, id: str) -> list[_Work]:
        caches, works = {cache.id: cache for cache in self._library.caches()}, []
        for member in self._library.members(id):
            to_read = member.update.to_read if member.update and member.phase is UpdatePhase.READING else ()
            records = (part.newest for each in to_read if (part := stored_part(self._library, member, each)))
            drafts = [Cache(each.id, each.name, each.model, total_tokens=each.total_tokens) for each in records]
            others = [caches[each] for each in member.newest_caches if each in caches and each not in to_read]
            works.append(_Work(member, drafts, others))
        return works

    def _read_draft(self, member: Member, draft: Cache) -> Steps[object]:
        runtime, library = self._runtime, self._library
        with (yield from writing(runtime, draft.id, draft.name)):
            part = stored_part(library, member, draft.id)
            if not part or part.newest is part.current or not part.newest.offset < part.newest.total_tokens:
                return None
            handle = yield from runtime.models.of(part.newest)
            is_rebuild = bool(member.update and member.update.is_rebuild)
            reuse = Reuse.for_update(library.paths, draft.id, is_rebuild=is_rebuild)
            try:
                return (yield from build(runtime, plan_prefill(runtime, handle, part.newest, reuse), SaveMode.DRAFT))
            except PreheatError as error:
                if Fix.RESUME in error.fixes:  # A new part is not listed, so only its document can be resumed.
                    error.subject = member.id
                raise

    def _switch(self, member: Member) -> Steps[bool]:
        """Returns whether the document has its new parts. The parts that it no longer has are deleted."""
        runtime, library = self._runtime, self._library
        before = library.collections.manifest(member.caches)
        with (yield from files_locked(runtime, (*member.caches, *member.spare))):
            if not library.staging.switch(member.id):
                return False
        runtime.parts_read += 1
        member = library.collections.members.get(member.id) or member
        for id in member.spare:
            try:
                yield from delete_caches(runtime, [id], erase=id not in member.dropped)
            except PreheatError as error:
                yield Notice(f"A part that is no longer needed stays in the library. {error.cause}")
        forget_old_text(library, member.caches, before, library.collections.manifest(member.caches))
        return True

    def _read(self, cache: Cache, steps: Steps[object], stopped_by: tuple[str, ...]) -> Steps[None]:
        """Run the steps that read a part, until the user stops the reading of a cache in `stopped_by`.

        A problem with the disk, the memory or the model would affect every part, so it ends the job.
        """
        skipped_caches, was_stopped = self._runtime.skipped_caches, False

        def watch(event: Event) -> Event:
            nonlocal was_stopped
            if isinstance(event, Progress) and not was_stopped and not skipped_caches.isdisjoint(stopped_by):
                was_stopped = True
                raise Stop
            return self._overall(cache, event) if isinstance(event, Progress) else event

        try:
            if skipped_caches.isdisjoint(stopped_by):
                yield Stage(f"Reading {cache.name}")
                yield from followed(steps, watch)
        except Stop:
            if not was_stopped:
                raise
        except (DamagedError, NotFiniteError) as error:
            yield Notice(f"“{cache.name}” was not read. {error}")
        except NotFoundError as error:
            if error.fixes:  # The model is missing. Without fixes, the cache was deleted.
                raise
        self._done += cache.total_tokens
        self._runtime.parts_read += 1

    def _overall(self, cache: Cache, event: Progress) -> Progress:
        if not event.chunk and event.offset < event.total_tokens:
            self.reused[cache.id] = event.offset
        self._chunks += bool(event.chunk)
        offset = self._done + event.offset * cache.total_tokens // event.total_tokens
        later = self._total - self._done - cache.total_tokens
        seconds = (event.seconds_left or 0) + later / event.tokens_per_second if event.tokens_per_second else None
        chunk, position = self._chunks if event.chunk else 0, event.position
        if position:
            so_far, each = self._bytes + position.bytes, position.total_bytes // event.total_tokens
            self._bytes += position.total_bytes if event.offset == event.total_tokens else 0
            saved, total_bytes = self._done + position.saved_offset, so_far + each * (self._total - offset)
            position = replace(
                position, sources=self._sources, saved_offset=saved, bytes=so_far, total_bytes=total_bytes
            )
        return Progress(offset, self._total, chunk, event.tokens_per_second, seconds, position)


def _sources_of(works: list[_Work]) -> tuple[tuple[str, int], ...]:
    """What has been read comes first, so that the overall offset is a place among these."""
    read = ((w.member.name, sum(c.total_tokens for c in w.others if not c.is_unfinished)) for w in works)
    due = ((w.member.name, sum(c.total_tokens for c in (*w.drafts, *w.others) if c.is_unfinished)) for w in works)
    return one_after_another([*read, *due])
