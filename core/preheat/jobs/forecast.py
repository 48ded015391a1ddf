"""What a build will take, worked out before it starts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import msgspec

from preheat import phrases
from preheat.engine import backend, prefill, rewind, speed
from preheat.engine.state import HEADROOM
from preheat.errors import ContextFullError, DiskError, PreheatError
from preheat.events import Stage, Steps
from preheat.jobs.kit import Kit, fetch
from preheat.jobs.requests import Forecast
from preheat.jobs.results import Estimate, SourceTokens
from preheat.jobs.workbench import Workbench, not_enough_memory
from preheat.models.download import ask_hub
from preheat.models.folder import title
from preheat.sources.document import Document
from preheat.store import record as records
from preheat.store.library import Library
from preheat.store.record import Recipe, Record

# Longer texts are first counted in slices, which can be stopped and need little memory.
_WHOLE_TEXT_CHARACTERS = 4_000_000
_SLICE_CHARACTERS = 200_000
_HEADER_BYTES_PER_LAYER = 400
_SPARE_DISK_BYTES = 20_000_000


@dataclass(frozen=True)
class Needs:
    """`memory_bytes` is on top of the model's weights."""

    file_bytes: int
    rewind_offsets: list[int]
    rewind_bytes: int
    memory_bytes: int


def needs_of(kit: Kit, record: Record, total: int) -> Needs:
    anatomy, recipe = kit.model.anatomy, record.recipe
    header = len(msgspec.json.encode(records.encode(record))) + _HEADER_BYTES_PER_LAYER * len(anatomy.native)
    file_bytes, snapshot_bytes = anatomy.cache_bytes(recipe, total) + header, anatomy.snapshot_bytes(recipe, total)
    offsets = rewind.plan(total, record.token_starts, file_bytes, snapshot_bytes)
    rewind_bytes = len(offsets) * snapshot_bytes
    work = anatomy.work_bytes(recipe, min(total, recipe.chunk or prefill.USUAL_CHUNK), total)
    work = work if recipe.chunk else min(work, prefill.WORK_BYTES)
    return Needs(file_bytes, offsets, rewind_bytes, anatomy.cache_bytes(recipe, total + HEADROOM) + rewind_bytes + work)


def check_needs(library: Library, kit: Kit, total: int, needs: Needs) -> None:
    check_length(kit, total)
    if (memory := kit.model.bytes + needs.memory_bytes) > backend.capacity_bytes():
        raise not_enough_memory(memory)
    check_disk(library, needs.file_bytes + needs.rewind_bytes)


def check_disk(library: Library, needed: int) -> None:
    if needed + _SPARE_DISK_BYTES > (free := library.free_bytes()):
        cause = f"The cache needs {phrases.size(needed)} of disk space, and only {phrases.size(free)} is free."
        raise DiskError(cause, "Free some space, or move the library to another disk in Settings.")


def check_length(kit: Kit, total: int, amount: str = "") -> None:
    context = kit.model.anatomy.context_tokens
    if context and total >= context:
        raise ContextFullError(
            f"The text is too long: it has {amount}{total:,} tokens, and the context of "
            f"{title(kit.folder.model)} holds {context:,}, questions and replies included.",
            "Leave out some sources, or choose a model with a longer context.",
        )


def tokenized(kit: Kit, record: Record) -> Steps[Record]:
    """The record with its document's tokens. A text far past the context is refused without tokenising it all."""
    text, counted = record.document.text, 0
    if len(text) > _WHOLE_TEXT_CHARACTERS:
        for start in range(0, len(text), _SLICE_CHARACTERS):
            yield Stage("Counting tokens", start, len(text))
            counted += kit.prompter.count(text[start : start + _SLICE_CHARACTERS])
            check_length(kit, int(counted * 0.99), "over ")
    yield Stage("Counting tokens")
    result = kit.prompter.document_tokens(record.document, record.recipe.instructions, opening=record.opening)
    return replace(record, tokens=result.tokens, token_starts=result.starts, opening=result.opening, offset=0, reach=0)


def speed_of(library: Library, kit: Kit, recipe: Recipe) -> speed.Speed:
    catalogue = library.catalogue
    own = catalogue.speed_samples(_setup(kit, recipe))
    fitted = speed.fit(kit.model.anatomy, own or catalogue.speed_samples(_setup(kit, Recipe())))
    return replace(fitted, is_rough=not own)


def remember_speed(library: Library, kit: Kit, recipe: Recipe, samples: Sequence[speed.Sample]) -> None:
    kept = library.catalogue.speed_samples(_setup(kit, recipe)) + speed.condensed(samples)
    library.catalogue.save_speed_samples(_setup(kit, recipe), kept[-speed.KEPT_SAMPLES :])


def estimate(bench: Workbench, request: Forecast) -> Steps[Estimate]:
    folder = yield from fetch(request.model, weights=False)
    recipe, document = request.recipe, request.document
    kit = bench.kit(folder, recipe.adapter)
    yield Stage(f"Looking at {title(folder.model)}")
    anatomy = kit.model.anatomy
    anatomy.check(recipe)
    record = Record(id="", name="", created=0, updated=0, model=folder.model, recipe=recipe, document=document)
    counts = (yield from _counts_in_slices(kit, document)) if len(document.text) > _WHOLE_TEXT_CHARACTERS else []
    exact = sum(counts) * 0.99 < (anatomy.context_tokens or float("inf"))
    if exact and document.text:
        record = yield from tokenized(kit, record)
        ends = [*record.token_starts[1:], len(record.tokens)]
        counts = [end - start for start, end in zip(record.token_starts, ends, strict=True)]
    total = len(record.tokens) or sum(counts)
    needs, problem, download_bytes = needs_of(kit, record, total), "", 0
    try:
        if not folder.weights():
            download_bytes = sum(ask_hub(folder.model).weights.values())
        check_needs(bench.library, kit, total, needs)
    except PreheatError as error:
        problem = str(error)
    pace = speed_of(bench.library, kit, recipe)
    return Estimate(
        total_tokens=total,
        bytes=needs.file_bytes,
        peak_memory_bytes=kit.model.bytes + needs.memory_bytes,
        seconds=pace.seconds_for(0, total),
        sources=tuple(SourceTokens(s.name, s.path, n) for s, n in zip(document.spans, counts, strict=True)),
        context_tokens=anatomy.context_tokens,
        memory_limit_bytes=backend.capacity_bytes(),
        rewind_bytes=needs.rewind_bytes,
        download_bytes=download_bytes,
        tokens_are_exact=exact,
        seconds_are_rough=pace.is_rough,
        can_quantise=anatomy.quantisation is not None,
        can_limit_size=anatomy.can_limit_size,
        problem=problem,
    )


def _counts_in_slices(kit: Kit, document: Document) -> Steps[list[int]]:
    """Remembered for each source, so that unticking one does not count all the others again."""
    counts, begin = [], 0
    for span in document.spans:
        key = (span.digest, document.text[begin : span.start])
        if key not in kit.token_counts:
            count = 0
            for start in range(begin, span.end, _SLICE_CHARACTERS):
                yield Stage("Counting tokens", start, len(document.text))
                count += kit.prompter.count(document.text[start : min(span.end, start + _SLICE_CHARACTERS)])
            kit.token_counts[key] = count
        counts.append(kit.token_counts[key])
        begin = span.end
    return counts


def _setup(kit: Kit, recipe: Recipe) -> str:
    """All that decides how fast a build goes."""
    return repr((kit.folder.model, backend.describe(), recipe.kv_bits, recipe.max_kv_size, recipe.chunk))
