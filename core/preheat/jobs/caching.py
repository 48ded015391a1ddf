"""The jobs that build: create, resume, update and rebuild. Each decides what to read, and hands it to a Build."""

import time
from dataclasses import replace
from pathlib import Path

from preheat import phrases
from preheat.errors import DamagedError, PreheatError
from preheat.events import Notice, Steps
from preheat.jobs import forecast
from preheat.jobs.build import Build
from preheat.jobs.donors import Donor, find_donors
from preheat.jobs.kit import Kit, fetch, on_disk
from preheat.jobs.requests import Create, Rebuild, Update
from preheat.jobs.results import UpdatePreview
from preheat.jobs.workbench import Workbench
from preheat.models.folder import ModelFolder, title
from preheat.sources.document import Document, Source, assemble, suggested_name
from preheat.sources.gather import gather, report
from preheat.store.cachefile import open_cache
from preheat.store.library import Cache, Library, State
from preheat.store.record import Recipe, Record, installed_mlx_lm

_SMALL_ROOM_TOKENS = 256


def create(bench: Workbench, request: Create) -> Steps[Cache | None]:
    content, library = request.content, bench.library
    document = content if isinstance(content, Document) else Document()
    if not (content.text.strip() if isinstance(content, Document) else content):
        raise PreheatError("There is nothing to read.", "Give Preheat some text.")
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
    id, name = (cache := library.find(reference)).id, cache.name
    with library.lock(id, f"“{name}”"):
        cache = library.find(id)
        if cache.update_paused and (draft := _draft(library, cache)):
            donors = find_donors(library, draft, [library.draft_path(id)], relatives=True)
            return (yield from Build(bench, (yield from bench.kit_for(draft)), draft, replaces=True).run(donors))
        if cache.state is State.COMPLETE:
            return replace(cache, reused_tokens=cache.offset, update_paused=False)
        with library.reading(cache) as file:
            record = library.edited(cache, file.record)
            donor = Donor(Path(cache.path), record.checksum, record.offset, 0)
            build = Build(bench, (yield from bench.kit_for(record)), record, replaces=False)
            return (yield from build.run([donor], on_damage=_refuse))


def update(bench: Workbench, request: Update) -> Steps[Cache | None]:
    library = bench.library
    id, name = (cache := library.find(request.cache)).id, cache.name
    with library.lock(id, f"“{name}”"):
        cache = library.find(id)
        old = _with_text(library, cache)
        # Sources that a stopped update added are still wanted.
        base = (_draft(library, cache) if cache.update_paused else None) or old
        document = yield from _current_document(base.document, request.add)
        if cache.state is State.COMPLETE and (document.text, document.selection) == (
            old.document.text,
            old.document.selection,
        ):
            library.discard_draft(id)
            return replace(cache, reused_tokens=cache.offset, update_paused=False)
        record = yield from _updated(bench, old, document)
        donors = find_donors(library, record, [library.draft_path(id), library.path(id)], relatives=True)
        return (yield from Build(bench, (yield from bench.kit_for(record)), record, replaces=True).run(donors))


def preview_update(bench: Workbench, reference: str) -> Steps[UpdatePreview]:
    library = bench.library
    old = _with_text(library, library.find(reference))
    record = yield from _updated(bench, old, (yield from _current_document(old.document, ())))
    donors = find_donors(library, record, [library.draft_path(old.id), library.path(old.id)], relatives=True)
    return UpdatePreview(len(record.tokens), donors[0].reusable if donors else 0)


def rebuild(bench: Workbench, request: Rebuild) -> Steps[Cache | None]:
    library = bench.library
    id, name = (cache := library.find(request.cache)).id, cache.name
    with library.lock(id, f"“{name}”"):
        old = _with_text(library, library.find(id))
        folder = (yield from fetch(request.model)) if request.model else on_disk(old.model, old.revision)
        recipe = old.recipe
        if folder.model != old.model:
            recipe = yield from _for_another_model(bench.kit(folder), recipe)
        record = yield from _planned(bench, folder, replace(old, recipe=recipe, opening=""))
        # Only its own unfinished work is reused: the point of a rebuild is to compute afresh.
        donors = find_donors(library, record, [library.draft_path(id)], relatives=False)
        return (yield from Build(bench, (yield from bench.kit_for(record)), record, replaces=True).run(donors))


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
        raise PreheatError(cause, f"They must be from 0 to {anatomy.vocabulary_size - 1:,}.")
    total = len(record.tokens)
    forecast.check_needs(bench.library, kit, total, forecast.needs_of(kit, record, total))
    if identity and anatomy.context_tokens and (room := anatomy.context_tokens - total) < _SMALL_ROOM_TOKENS:
        yield Notice(f"The text leaves only {phrases.count(room, 'token')} of the model's context for chat.")
    if identity and (kept := record.recipe.max_kv_size) and total > kept:
        yield Notice(f"With a maximum KV size of {kept:,}, the model forgets the first {total - kept:,} tokens.")
    return replace(
        record, model=folder.model, revision=folder.revision, fingerprint=identity, mlx_lm=installed_mlx_lm()
    )


def _updated(bench: Workbench, old: Record, document: Document) -> Steps[Record]:
    kit = yield from bench.kit_for(old)
    return (yield from forecast.tokenized(kit, replace(old, document=document, mlx_lm=installed_mlx_lm())))


def _current_document(old: Document, add: tuple[str | Source, ...]) -> Steps[Document]:
    paths = tuple(item for item in add if isinstance(item, str))
    selection = replace(
        old.selection,
        roots=tuple(dict.fromkeys(old.selection.roots + paths)),
        excluded=tuple(path for path in old.selection.excluded if path not in paths),
    )
    known = [*old.sources(), *(item for item in add if isinstance(item, Source))]
    gathering = yield from gather(selection, known, reread=True)
    # A file that has become unreadable must not drop out of the cache unnoticed.
    broken = {item.path for item in gathering.skipped if item.is_failure} & {span.path for span in old.spans}
    yield from report(gathering, required={*paths, *broken})
    return assemble(gathering.sources, selection, old)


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
        raise PreheatError(f"“{cache.name}” does not hold its text.", "Make a new cache from the sources.")
    return record


def _draft(library: Library, cache: Cache) -> Record | None:
    try:
        with open_cache(library.draft_path(cache.id)) as file:
            return replace(file.record, id=cache.id, name=cache.name, note=cache.note)
    except DamagedError:
        library.discard_draft(cache.id)
        return None


def _refuse(error: DamagedError) -> None:
    raise error
