"""The requests that read sources into caches and collections, or say what that would take.

The modules that do their work need MLX, so each `run` imports them itself.
"""

import os
import time
from abc import abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from preheat import phrases
from preheat.conversation import Sampling, check_effort
from preheat.errors import BadInputError, PreheatError, UnsupportedError
from preheat.ingest.space import keep_within_limit
from preheat.jobs.request import Priority, Request
from preheat.results import Estimate, UpdatePreview
from preheat.runtime.runtime import Runtime
from preheat.sources.document import Document, Source, suggested_name
from preheat.sources.each import collection_name, entries_of
from preheat.sources.gather import absolute
from preheat.sources.moves import Move
from preheat.sources.source_change import SourceChange
from preheat.steps import Steps
from preheat.store.collections import StoredCollection
from preheat.store.library import Library
from preheat.store.listing import Cache, Collection
from preheat.store.members import RebuildChoice
from preheat.store.paths import new_id
from preheat.store.record import FULL_PRECISION, Recipe, Record, installed_mlx_lm
from preheat.store.target import Target

T = TypeVar("T", covariant=True)

SMALLEST_PART = 32


class Building(Request[T | None]):
    """The result is None if the job was stopped with nothing to save. The same request continues a stopped job."""

    priority = Priority.BUILD
    cache: str

    def run(self, runtime: Runtime) -> Steps[T | None]:
        runtime.store.library().take_over_update(self.cache)
        result = yield from self.build(runtime)
        yield from keep_within_limit(runtime)
        return result

    @abstractmethod
    def build(self, runtime: Runtime) -> Steps[T | None]: ...


@dataclass(frozen=True)
class Create(Building[Cache]):
    """`content` is a document, or ready token ids."""

    content: Document | tuple[int, ...]
    model: str
    name: str = ""
    recipe: Recipe = field(default_factory=Recipe)
    cache: str = field(default_factory=new_id)
    keeps_current: bool = False

    @property
    def has_pasted_text(self) -> bool:
        return isinstance(self.content, Document) and self.content.has_pasted_text

    def build(self, runtime: Runtime) -> Steps[Cache | None]:
        from preheat.ingest.cache_job import create_cache

        content = self.content
        document, tokens = (content, ()) if isinstance(content, Document) else (Document(), content)
        if not (document.text.strip() or tokens):
            raise BadInputError("There is nothing to read.", "Give Preheat some text.")
        record = Record(
            id=self.cache,
            name=phrases.one_line(self.name) or suggested_name(document) or "Token ids",
            created=time.time(),
            updated=0,
            model=self.model,
            mlx_lm=installed_mlx_lm(),
            recipe=self.recipe,
            document=document,
            tokens=tokens,
        )
        with _kept_current(runtime.store.library(), self.cache, self.keeps_current):
            return (yield from create_cache(runtime, record))


@dataclass(frozen=True)
class Collect(Building[Collection]):
    """Each source in `content` is a document, unless they are read `together`. `cache` is the collection's id."""

    content: Document
    model: str
    name: str = ""
    recipe: Recipe = field(default_factory=Recipe)
    together: bool = False
    part_tokens: int | None = None
    cache: str = field(default_factory=new_id)
    keeps_current: bool = False

    @property
    def has_pasted_text(self) -> bool:
        return self.content.has_pasted_text

    def build(self, runtime: Runtime) -> Steps[Collection | None]:
        from preheat.ingest.collection_job import create_collection

        if self.part_tokens is not None and self.part_tokens < SMALLEST_PART:
            raise BadInputError(f"A part cannot have only {self.part_tokens} tokens.", f"Give {SMALLEST_PART} or more.")
        content = self.content
        stored = StoredCollection(
            id=self.cache,
            name=phrases.one_line(self.name) or (suggested_name if self.together else collection_name)(content),
            model=self.model,
            recipe=self.recipe,
            selection=content.selection,
            together=self.together,
            part_tokens=self.part_tokens,
            created=time.time(),
            notices=() if self.together else tuple(item.notice for item in content.skipped if item.can_include),
        )
        with _kept_current(runtime.store.library(), self.cache, self.keeps_current):
            return (yield from create_collection(runtime, stored, entries_of(content, together=self.together)))


@dataclass(frozen=True)
class Forecast(Request[Estimate]):
    """The estimate is for one cache if `together` is None, and otherwise for a collection."""

    document: Document
    model: str
    recipe: Recipe = field(default_factory=Recipe)
    together: bool | None = None

    def run(self, runtime: Runtime) -> Steps[Estimate]:
        from preheat.ingest.estimate import estimate

        return estimate(runtime, self.document, self.model, self.recipe, self.together)


@dataclass(frozen=True)
class Resume(Building[Cache | Collection]):
    cache: str

    def build(self, runtime: Runtime) -> Steps[Cache | Collection | None]:
        from preheat.ingest.cache_job import resume_cache, run_on_cache
        from preheat.ingest.collection_job import run_on_collection

        subject = _subject(runtime.store.library(), self.cache)
        if subject.target.cache:
            return (yield from run_on_cache(runtime, subject.target.cache, resume_cache))
        return subject.result((yield from run_on_collection(runtime, subject.target.id)))


@dataclass(frozen=True)
class Update(Building[Cache | Collection]):
    """With any field of a `SourceChange`, it makes only that change. It continues a stopped update or rebuild."""

    cache: str
    add: tuple[str | Source, ...] = ()
    remove: tuple[str, ...] = ()
    relink: tuple[Move, ...] = ()
    instructions: str | None = None
    tells_cost: bool = False

    @property
    def source_change(self) -> SourceChange:
        return SourceChange(self.add, self.remove, self.relink, self.instructions)

    def build(self, runtime: Runtime) -> Steps[Cache | Collection | None]:
        from preheat.ingest.cache_job import run_on_cache, update_cache
        from preheat.ingest.collection_job import run_on_collection

        subject, change = _subject_of_update(runtime.store.library(), self.cache), self.source_change
        if subject.target.cache:
            work = partial(update_cache, change=change, tells_cost=self.tells_cost)
            return (yield from run_on_cache(runtime, subject.target.cache, work))
        updated = yield from run_on_collection(
            runtime, subject.target.id, lambda job: job.update(change, tells_cost=self.tells_cost)
        )
        if self.remove:
            runtime.store.library().search.drop()
        return subject.result(updated)


@dataclass(frozen=True)
class Join(Building[Collection]):
    """Reads the `others` together with the document `cache`, after its own text. The result is that document."""

    cache: str
    others: tuple[str, ...]

    def build(self, runtime: Runtime) -> Steps[Collection | None]:
        from preheat.ingest.collection_job import run_on_collection
        from preheat.ingest.joining import document_named

        member, *others = (document_named(runtime.store.library(), each) for each in (self.cache, *self.others))
        return (yield from run_on_collection(runtime, member.id, lambda job: job.join(others)))


@dataclass(frozen=True)
class Separate(Building[Collection]):
    """Makes documents again of all that was joined to the document `cache`. The result is their collection."""

    cache: str

    def build(self, runtime: Runtime) -> Steps[Collection | None]:
        from preheat.ingest.collection_job import run_on_collection
        from preheat.ingest.joining import document_named

        member = document_named(runtime.store.library(), self.cache)
        if not (member.selection.joined or member.update):
            raise BadInputError(f"Nothing was joined to “{member.name}”.", "Name the document that holds the others.")
        return (yield from run_on_collection(runtime, member.collection, lambda job: job.separate(member)))


@dataclass(frozen=True)
class PreviewUpdate(Request[UpdatePreview]):
    update: Update

    def run(self, runtime: Runtime) -> Steps[UpdatePreview]:
        from preheat.ingest.estimate import preview_target

        subject = _subject_of_update(runtime.store.library(), self.update.cache)
        return (yield from preview_target(runtime, subject.target, self.update.source_change))


@dataclass(frozen=True)
class Rebuild(Building[Cache | Collection]):
    """An option that is None keeps its stored value, except that thinking which nobody asked for is turned off.

    If it `skips_same`, what already has these options is not read again.
    """

    cache: str
    model: str | None = None
    thinking: bool | None = None
    reasoning_effort: str | None = None
    kv_bits: int | None = None
    skips_same: bool = False

    def build(self, runtime: Runtime) -> Steps[Cache | Collection | None]:
        from preheat.ingest.cache_job import rebuild_cache, run_on_cache
        from preheat.ingest.collection_job import CollectionJob, run_on_collection
        from preheat.ingest.versions import RebuildOptions

        thinking = Sampling(thinking=self.thinking, reasoning_effort=self.reasoning_effort).wants_thinking
        if self.kv_bits not in (None, 4, 8, FULL_PRECISION):
            raise BadInputError(f"A cache cannot have {self.kv_bits} bits.", "Give 4, 8, or 16 for full precision.")
        options = RebuildOptions(runtime, RebuildChoice(self.model, self.kv_bits, thinking, self.reasoning_effort))
        subject = _subject(runtime.store.library(), self.cache)
        if subject.target.cache:
            work = partial(rebuild_cache, options=options, skips_same=self.skips_same)
            return (yield from run_on_cache(runtime, subject.target.cache, work))
        stage = partial(CollectionJob.rebuild, options=options, skips_same=self.skips_same)
        return subject.result((yield from run_on_collection(runtime, subject.target.id, stage)))


@dataclass(frozen=True)
class ForecastRebuild(Request[Estimate]):
    """One estimate for a `Rebuild` of each of the targets."""

    targets: tuple[str, ...]
    model: str
    kv_bits: int
    skips_same: bool

    def run(self, runtime: Runtime) -> Steps[Estimate]:
        from preheat.ingest.estimate import estimate_rebuild

        targets = list(map(runtime.store.resolve, self.targets))
        return estimate_rebuild(runtime, targets, self.model, self.kv_bits, skips_same=self.skips_same)


@dataclass(frozen=True)
class SkipReading(Request[None]):
    """Stops the reading of these caches. The job that is reading their collection continues with the others."""

    caches: tuple[str, ...]

    uses_model = uses_library = False

    def run(self, runtime: Runtime) -> Steps[None]:
        runtime.skipped_caches.update(self.caches)
        yield from ()


def recipe_from(
    instructions: str,
    adapter: str | os.PathLike[str] | None,
    chunk: int | None,
    kv_bits: int | None,
    max_kv_size: int | None,
    thinking: bool | None,
    reasoning_effort: str | None,
) -> Recipe:
    """Check the options that a program gives for a new cache."""
    check_effort(reasoning_effort)
    return Recipe(
        instructions=phrases.well_formed(instructions).strip(),
        adapter=absolute([adapter])[0] if adapter else None,
        chunk=chunk if chunk is None else max(1, chunk),
        kv_bits=kv_bits,
        max_kv_size=max_kv_size,
        thinking=thinking,
        reasoning_effort=reasoning_effort,
    )


@contextmanager
def _kept_current(library: Library, id: str, is_wanted: bool) -> Iterator[None]:
    """It is turned on first, so that it holds however the job ends, and off again if nothing was saved."""
    if is_wanted:
        library.upkeep.start(id)
    try:
        yield
    finally:
        with suppress(PreheatError):
            if is_wanted and not (library.get(id) or library.collections.stored.get(id)):
                library.upkeep.discard_of(id)


@dataclass(frozen=True)
class _Subject:
    """The `target` that a job works on, and the id of the one that the request `named`."""

    target: Target
    named: str

    def result(self, collection: Collection | None) -> Cache | Collection | None:
        """A request that named a part returns that part, if its document still has it."""
        return collection and next((cache for cache in collection.caches if cache.id == self.named), collection)


def _subject(library: Library, reference: str) -> _Subject:
    """While a document has a staged update, its parts can only change together, so each stands for the document."""
    named = library.resolve(reference)
    member = library.staging.document_of(named.id) if named.cache else None
    return _Subject(library.resolve(member.id) if member else named, named.id)


def _subject_of_update(library: Library, reference: str) -> _Subject:
    """A part of a longer document is updated with the other parts, and the result is the document."""
    subject = _subject(library, reference)
    if not library.index.manifest(subject.named).is_part:
        return subject
    if member := library.collections.members.with_cache(subject.named):
        return _Subject(library.resolve(member.id), member.id)
    cause = f"“{subject.target.name}” is one part of a longer document, whose other parts are not in this library."
    raise UnsupportedError(cause, "Collect the document again.")
