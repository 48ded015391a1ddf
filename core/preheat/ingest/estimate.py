"""Says what a new cache or collection would take, and how much an update would read."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from preheat.engine import backend
from preheat.errors import BadInputError, NotFoundError, PreheatError
from preheat.events import Stage, as_stage
from preheat.ingest.effects import Effect, effect_on, resolve_change
from preheat.ingest.plan import UpdatePlan, plan_update, tokens_by_source
from preheat.ingest.split import token_limits, tokens_of
from preheat.ingest.versions import NextVersion, adapted, changed_cache, changed_document
from preheat.models.hub import ask_hub
from preheat.results import Estimate, UpdatePreview
from preheat.runtime import needs
from preheat.runtime.model_handle import ModelHandle
from preheat.runtime.plan import PrefillPlan, count_tokens
from preheat.runtime.runtime import Runtime
from preheat.sources.document import Document
from preheat.sources.each import Entry, entries_of, separately
from preheat.sources.gather import gather
from preheat.sources.parts.cutting import no_room
from preheat.sources.parts.excerpts import Rejoined
from preheat.sources.source_change import SourceChange
from preheat.steps import Steps, abandonable, followed, on_model_thread
from preheat.store.record import Recipe, Record
from preheat.store.target import Target

_LEAST_TEXT_TOKENS = 8
_SAVED_BYTES_PER_SECOND = 500e6


def estimate(
    runtime: Runtime, document: Document, model: str, recipe: Recipe, together: bool | None
) -> Steps[Estimate]:
    """This needs the model's config and tokenizer, but not its weights."""
    handle = yield from runtime.models.named(model, recipe.adapter, weights=False)
    if together is None:
        version = NextVersion(replace(Record.blank(recipe), document=document), handle=handle)
        plan = yield from plan_update(runtime, version, has_weights=False)
    else:
        plan = yield from plan_roughly(runtime, handle, entries_of(document, together=together), recipe, None)
    return (yield from _with_download(handle, plan))


def estimate_rebuild(
    runtime: Runtime, targets: Sequence[Target], model: str, kv_bits: int, *, skips_same: bool
) -> Steps[Estimate]:
    library, plans, replaced = runtime.store.library(), list[UpdatePlan](), 0
    handle = yield from runtime.models.named(model, None, weights=False)
    for target in targets:
        entries, recipe = list[Entry](), Recipe()
        for number, document in enumerate(target.documents):
            yield Stage(f"Looking at {document.name}", number, len(target.documents))
            if not (target.cache or all(cache.has_text for cache in document.caches)):
                continue  # The rebuild leaves it as it is.
            records = [library.record_with_text(cache) for cache in document.caches]
            is_same = all(
                (r.model, r.recipe) == (handle.folder.model, r.recipe.with_precision(kv_bits)) for r in records
            )
            if records and not (is_same and skips_same):
                whole, recipe = Rejoined([record.document for record in records]).document, records[0].recipe
                entries += entries_of(whole, together=True)
                replaced += sum(cache.bytes for cache in document.caches)
        recipe = (yield from on_model_thread(adapted(handle, recipe))).with_precision(kv_bits)
        if entries and target.cache:
            version = NextVersion(replace(Record.blank(recipe), document=whole), handle=handle)
            plans.append((yield from plan_update(runtime, version, has_weights=False)))
        elif entries:
            part_tokens = library.collections.holding(target.id).part_tokens
            plans.append(
                replace((yield from plan_roughly(runtime, handle, entries, recipe, part_tokens)), problem=None)
            )
    plan = UpdatePlan(write=tuple(part for each in plans for part in each.write))
    # Each document's old parts make room for the next one's.
    largest = max((part.needs.file_bytes for part in plan.write), default=0)
    too_large = needs.disk_problem(
        library.paths.free_bytes(), max(0, plan.bytes + plan.rewind_bytes - replaced) + largest
    )
    problem = next((each.problem for each in plans if each.problem), too_large)
    return (yield from _with_download(handle, replace(plan, problem=problem)))


def seconds_to_update(runtime: Runtime, target: Target, change: SourceChange) -> Steps[float]:
    """How long the model would read to follow the files, including those that are new to a collection."""
    seconds, collections = (
        (yield from preview_target(runtime, target, change)).seconds,
        runtime.store.library().collections,
    )
    if (stored := collections.stored.get(target.id)) and not stored.together:
        found = yield from abandonable(gather(collections.unclaimed(stored), runtime.store.home.ocr_cache))
        if entries := separately(found.sources, []):
            handle = yield from runtime.models.named(stored.model, stored.recipe.adapter, weights=False)
            seconds += _seconds((yield from plan_roughly(runtime, handle, entries, stored.recipe, stored.part_tokens)))
    return seconds


def _seconds(plan: UpdatePlan) -> float:
    return plan.seconds + (plan.bytes + plan.rewind_bytes) / _SAVED_BYTES_PER_SECOND


def _with_download(handle: ModelHandle, plan: UpdatePlan) -> Steps[Estimate]:
    result = yield from on_model_thread(lambda: _as_estimate(handle, plan))
    if handle.folder.weights():
        return result
    try:
        found = yield from abandonable(ask_hub(handle.folder.model))
    except PreheatError as error:
        return replace(result, problem=str(error))
    return replace(result, download_bytes=found.weight_bytes)


def plan_roughly(
    runtime: Runtime, handle: ModelHandle, entries: Sequence[Entry], recipe: Recipe, part_tokens: int | None
) -> Steps[UpdatePlan]:
    """Plan a new collection as if each document had equal parts. Cutting them would tokenize the text several times."""
    yield from handle.open_tokenizer()
    limits = yield from on_model_thread(lambda: token_limits(handle, recipe, part_tokens))
    blank = Record.blank(recipe)
    opening = yield from abandonable(lambda: tokens_of(handle, blank, Document(".")))
    if limits.part <= opening + _LEAST_TEXT_TOKENS:
        raise no_room(limits.part)
    documents = [entry.document for entry in entries if entry.document]
    counted = yield from abandonable(_count_all(handle, documents))
    lengths: list[int] = []
    for tokens in map(sum, counted):
        number = 1 if opening + tokens <= limits.whole else math.ceil(tokens / (limits.part - opening))
        lengths += [opening + tokens // number] * number
    library = runtime.store.library()
    speed = yield from on_model_thread(needs.speed_of(library, handle, recipe))
    parts = yield from on_model_thread(
        lambda: {n: PrefillPlan(handle, blank, n, needs.needs_of(handle, blank, n), speed) for n in {*lengths}}
    )
    sources = (each for pair in zip(documents, counted, strict=True) for each in tokens_by_source(*pair))
    plan = UpdatePlan(write=tuple(parts[length] for length in lengths), sources=tuple(sources))
    return replace(plan, problem=needs.disk_problem(library.paths.free_bytes(), plan.bytes + plan.rewind_bytes))


def preview_version(runtime: Runtime, version: NextVersion) -> Steps[UpdatePreview]:
    plan = yield from plan_update(runtime, version)
    plan.check()
    reused = plan.total_tokens if version.stays_freed else plan.reused_tokens
    return UpdatePreview(plan.total_tokens, reused, dropped=version.lost_sources, seconds=_seconds(plan))


def preview_target(runtime: Runtime, target: Target, change: SourceChange) -> Steps[UpdatePreview]:
    """The preview of a collection is not exact: it leaves out the files that would become new documents."""
    if target.cache:
        return (yield from preview_version(runtime, (yield from changed_cache(runtime, target.cache, change))))
    library = runtime.store.library()
    change = yield from resolve_change(runtime, target.id, change)
    stored = library.collections.holding(target.id)
    members = {member.id: member for member in library.members(target.id)}
    previews: list[UpdatePreview] = []
    for document in (each for each in target.documents if each.id in members):
        member, effect, own = members[document.id], Effect.UPDATE, change
        if not (change and stored.is_one_document(target.id)):
            effect = yield from effect_on(runtime, member, change)
            own = replace(change, add=())
        total = sum(cache.total_tokens for cache in document.caches)
        stays_freed = change.leaves_freed and all(cache.is_unread for cache in document.caches)
        preview = UpdatePreview(total, total if stays_freed else sum(cache.offset for cache in document.caches))
        if effect is Effect.UPDATE:
            with suppress(BadInputError, NotFoundError):  # The update itself says why the document stays as it is.
                version = yield from changed_document(runtime, stored, member, own)
                preview = yield from preview_version(runtime, version)
        previews += [] if effect is Effect.DELETE else [preview]
    return UpdatePreview(
        sum(each.total_tokens for each in previews),
        sum(each.reused_tokens for each in previews),
        is_exact=False,
        dropped=tuple(name for each in previews for name in each.dropped),
        seconds=sum(each.seconds for each in previews),
    )


def _as_estimate(handle: ModelHandle, plan: UpdatePlan) -> Estimate:
    info, reasoning = handle.model.info, handle.reasoning
    return Estimate(
        total_tokens=plan.total_tokens,
        bytes=plan.bytes,
        peak_memory_bytes=handle.model.bytes + max((part.needs.memory_bytes for part in plan.write), default=0),
        seconds=plan.seconds,
        sources=plan.sources,
        context_tokens=info.context_tokens,
        memory_limit_bytes=backend.capacity_bytes(),
        rewind_bytes=plan.rewind_bytes,
        download_bytes=0,
        tokens_are_exact=all(part.total_tokens == len(part.record.tokens) for part in plan.write),
        seconds_are_rough=any(part.speed.is_rough for part in plan.write),
        can_quantise=info.quantisation is not None,
        can_limit_size=info.can_limit_size,
        problem=str(plan.problem or ""),
        can_set_thinking=reasoning.switch_is_frozen,
        reasoning_efforts=reasoning.efforts if reasoning.effort_is_frozen else (),
        notices=tuple(notice.message for part in plan.write for notice in part.notices),
        caches=len(plan.write),
    )


def _count_all(handle: ModelHandle, documents: Sequence[Document]) -> Steps[list[list[int]]]:
    counted = []
    for number, document in enumerate(documents):
        progress = partial(as_stage, Stage("Counting tokens", number, len(documents)))
        counted.append((yield from followed(count_tokens(handle, document), progress)))
    return counted
