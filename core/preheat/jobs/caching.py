"""The jobs that build: create, resume, update and rebuild. Each decides what to read, and hands it to a Build."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from preheat import phrases
from preheat.errors import BadInputError, PreheatError, UnsupportedError
from preheat.events import Notice, Steps
from preheat.jobs import forecast
from preheat.jobs.build import Build
from preheat.jobs.donors import Donor, find_donors
from preheat.jobs.kit import Kit, fetch, on_disk
from preheat.jobs.requests import Create, Rebuild, Update
from preheat.jobs.results import UpdatePreview
from preheat.jobs.workbench import Workbench
from preheat.models.folder import ModelFolder, title
from preheat.sources.changes import extended, refreshed
from preheat.sources.document import Document, suggested_name
from preheat.store.library import Cache, Library, State
from preheat.store.record import Recipe, Record, installed_mlx_lm

_SMALL_ROOM_TOKENS = 256


def create(bench: Workbench, request: Create) -> Steps[Cache | None]:
    content, library = request.content, bench.library
    document = content if isinstance(content, Document) else Document()
    if not (content.text.strip() if isinstance(content, Document) else content):
        raise BadInputError("There is nothing to read.", "Give Preheat some text.")
    name = phrases.one_line(request.name) or suggested_name(document) or "Token ids"
    record = Record(id=request.cache, name=name, created=time.time(), updated=0, model="", recipe=request.recipe)
    record = replace(record, document=document, tokens=() if isinstance(content, Document) else content)
    with library.lock(record.id, f"“{name}”"):
        # A text that is too long, or a model that cannot load, is refused before gigabytes are downloaded.
        described = yield from fetch(request.model, weights=False)
        if not described.weights():
            yield from _planned(bench, described, record)
        record = yield from _planned(bench, (yield from fetch(request.model)), record)
        donors = find_donors(library, record, [], relatives=True)
        return (yield from Build(bench, (yield from bench.kit_for(record)), record, replaces=False).run(donors))


def resume(bench: Workbench, reference: str) -> Steps[Cache | None]:
    """An unfinished update or rebuild comes before the cache's own rest."""
    library = bench.library
    with _locked(library, reference) as cache:
        if draft := library.draft(cache):
            donors = find_donors(library, draft, [library.draft_path(cache.id)], relatives=True)
            return (yield from Build(bench, (yield from bench.kit_for(draft)), draft, replaces=True).run(donors))
        if cache.state is State.COMPLETE:
            return replace(cache, reused_tokens=cache.offset, update_paused=False)
        with library.reading(cache) as file:
            record = library.edited(cache, file.record)
            donor = Donor(Path(cache.path), record.checksum, record.offset, is_essential=True)
            return (yield from Build(bench, (yield from bench.kit_for(record)), record, replaces=False).run([donor]))


def update(bench: Workbench, request: Update) -> Steps[Cache | None]:
    """It goes on from a stopped update or rebuild, with whatever sources and model that had."""
    library = bench.library
    with _locked(library, request.cache) as cache:
        old = _with_text(library, cache)
        base = library.draft(cache) or old
        document = yield from (extended(base.document, request.add) if request.add else refreshed(base.document))
        is_same = document.text == old.document.text and document.selection == old.document.selection
        if is_same and base.lineage == old.lineage and cache.state is State.COMPLETE:
            if base.document.text != document.text:
                library.discard_draft(cache.id)
            return replace(library.find(cache.id), reused_tokens=cache.offset)
        record, donors = yield from _planned_update(bench, base, document)
        return (yield from Build(bench, (yield from bench.kit_for(record)), record, replaces=True).run(donors))


def preview_update(bench: Workbench, reference: str) -> Steps[UpdatePreview]:
    old = _with_text(bench.library, bench.library.find(reference))
    record, donors = yield from _planned_update(bench, old, (yield from refreshed(old.document)))
    return UpdatePreview(len(record.tokens), donors[0].reusable if donors else 0)


def rebuild(bench: Workbench, request: Rebuild) -> Steps[Cache | None]:
    library = bench.library
    with _locked(library, request.cache) as cache:
        old = _with_text(library, cache)
        folder = (yield from fetch(request.model)) if request.model else on_disk(old.model, old.revision)
        recipe = old.recipe
        if folder.model != old.model:
            recipe = yield from _for_another_model(bench.kit(folder), recipe)
        # Text that a stopped update brought in is not dropped.
        document = (library.draft(cache) or old).document
        record = yield from _planned(bench, folder, replace(old, recipe=recipe, document=document, opening=""))
        # Only its own unfinished work is reused: the point of a rebuild is to compute afresh.
        donors = find_donors(library, record, [library.draft_path(cache.id)], relatives=False)
        return (yield from Build(bench, (yield from bench.kit_for(record)), record, replaces=True).run(donors))


@contextmanager
def _locked(library: Library, reference: str) -> Iterator[Cache]:
    """The cache as it is once nothing else can change it."""
    cache = library.find(reference)
    with library.lock(cache.id, f"“{cache.name}”"):
        yield library.find(cache.id)


def _planned(bench: Workbench, folder: ModelFolder, record: Record) -> Steps[Record]:
    """The record with its tokens, and with its model's identity if the weights are here."""
    kit = bench.kit(folder, record.recipe.adapter)
    identity = (yield from bench.fingerprint(folder, record.recipe.adapter)) if folder.weights() else None
    anatomy = kit.model.anatomy
    anatomy.check(record.recipe)
    if record.document.text:
        record = yield from forecast.tokenized(kit, record)
    if not 0 <= min(record.tokens) <= max(record.tokens) < anatomy.vocabulary_size:
        cause = f"Some token ids are outside the vocabulary of {title(folder.model)}."
        raise BadInputError(cause, f"They must be from 0 to {anatomy.vocabulary_size - 1:,}.")
    total = len(record.tokens)
    forecast.check_needs(bench.library, kit, total, forecast.needs_of(kit, record, total))
    if identity and anatomy.context_tokens and (room := anatomy.context_tokens - total) < _SMALL_ROOM_TOKENS:
        yield Notice(f"The text leaves only {phrases.count(room, 'token')} of the model's context for chat.")
    if identity and (kept := record.recipe.max_kv_size) and total > kept:
        yield Notice(f"With a maximum KV size of {kept:,}, the model forgets the first {total - kept:,} tokens.")
    return replace(
        record, model=folder.model, revision=folder.revision, fingerprint=identity, mlx_lm=installed_mlx_lm()
    )


def _planned_update(bench: Workbench, old: Record, document: Document) -> Steps[tuple[Record, list[Donor]]]:
    library, kit = bench.library, (yield from bench.kit_for(old))
    record = yield from forecast.tokenized(kit, replace(old, document=document, mlx_lm=installed_mlx_lm()))
    return record, find_donors(library, record, [library.draft_path(old.id), library.path(old.id)], relatives=True)


def _for_another_model(kit: Kit, recipe: Recipe) -> Steps[Recipe]:
    if recipe.adapter:
        yield Notice("The adapter belongs to the old model, and is left out.")
    try:
        kit.model.anatomy.check(recipe)
    except PreheatError as error:
        yield Notice(f"{error.cause} The new cache is made at full size.")
        recipe = replace(recipe, kv_bits=None, max_kv_size=None)
    return replace(recipe, adapter=None)


def _with_text(library: Library, cache: Cache) -> Record:
    record = library.record(cache)
    if not record.document.text:
        raise UnsupportedError(f"“{cache.name}” does not hold its text.", "Make a new cache from the sources.")
    return record
