"""Verifies caches, lists their tokens, and lists what other programs may ask."""

from dataclasses import dataclass
from functools import partial

from preheat import phrases
from preheat.errors import DamagedError, PreheatError
from preheat.events import Notice, Stage, as_stage
from preheat.jobs.request import Request
from preheat.models.fetch import on_disk
from preheat.runtime.runtime import Runtime
from preheat.steps import Steps, followed
from preheat.store.library import Library
from preheat.store.listing import Cache, Collection
from preheat.store.public import PublicTarget, entries, find_public
from preheat.store.record import Record
from preheat.store.target import Target


@dataclass(frozen=True)
class ListPublic(Request[list[PublicTarget]]):
    uses_model = False

    def run(self, runtime: Runtime) -> Steps[list[PublicTarget]]:
        yield from ()
        return entries(runtime.store.library())


@dataclass(frozen=True)
class FindPublic(Request[Target]):
    references: tuple[str, ...]

    uses_model = False

    def run(self, runtime: Runtime) -> Steps[Target]:
        yield from ()
        return find_public(runtime.store.library(), *self.references)


@dataclass(frozen=True)
class ListTokens(Request[list[tuple[int, str]]]):
    cache: str
    start: int
    count: int

    def run(self, runtime: Runtime) -> Steps[list[tuple[int, str]]]:
        library = runtime.store.library()
        record = library.record(library.find(self.cache))
        handle = yield from runtime.models.of(record)
        yield from handle.open_tokenizer()
        return [(id, handle.prompter.table.decode(id)) for id in record.tokens[self.start : self.start + self.count]]


@dataclass(frozen=True)
class Verify(Request[Cache | Collection]):
    """Checks the files of a target's caches, and then their models, if those are on this computer.

    Every cache is checked even if one is damaged, so that the library lists all the damage afterwards.
    """

    cache: str

    def run(self, runtime: Runtime) -> Steps[Cache | Collection]:
        library = runtime.store.library()
        target = library.resolve(self.cache)
        caches, damaged, models = target.caches, dict[str, DamagedError](), dict[object, Record]()
        for number, cache in enumerate(caches):
            checking = _check_file(library, cache.id)
            if len(caches) > 1:
                yield (stage := Stage(f"Checking {cache.name}", number, len(caches)))
                checking = followed(checking, partial(as_stage, stage))
            try:
                record = yield from checking
            except DamagedError as error:
                damaged[cache.id] = error.bare()
            else:
                models.setdefault((record.model, record.revision, record.recipe.adapter, record.fingerprint), record)
        if len(damaged) > 1:
            names = phrases.listing([f"“{cache.name}”" for cache in caches if cache.id in damaged])
            raise DamagedError(f"{names} are damaged.", "Rebuild each of them.")
        if damaged:
            raise damaged.popitem()[1]
        for record in models.values():
            yield from _check_model(runtime, record)
        for document in target.documents:
            if document.problem:
                yield Notice(f"“{document.name}” could not be checked in full. {document.problem}")
        return library.resolve(target.id).as_result()


def _check_file(library: Library, id: str) -> Steps[Record]:
    cache = library.find(id)
    with library.reading(cache) as file:
        yield from file.verify()
        record = library.edits.applied(cache, file.record)
    if cache.problem:
        library.index.forget(cache.id)
    return record


def _check_model(runtime: Runtime, record: Record) -> Steps[None]:
    try:
        on_disk(record.model, record.revision)
    except PreheatError as error:
        yield Notice(f"The file is whole, but its model could not be checked. {error.cause}")
    else:
        yield from runtime.models.of(record)
