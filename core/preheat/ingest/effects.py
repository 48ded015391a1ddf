"""Finds which documents of a collection a change of sources affects."""

from dataclasses import replace
from enum import Enum, auto

from preheat.ingest.versions import stored_parts
from preheat.runtime.runtime import Runtime
from preheat.sources.changes import find_changes
from preheat.sources.document import Document, Span
from preheat.sources.moves import moved
from preheat.sources.source_change import SourceChange
from preheat.steps import Steps, abandonable
from preheat.store.library import Library
from preheat.store.listing import State
from preheat.store.members import Member


class Effect(Enum):
    NONE = auto()
    UPDATE = auto()
    # The document would have no source left.
    DELETE = auto()
    # All its files have gone, so it stays as it was read.
    GONE = auto()


def resolve_change(runtime: Runtime, id: str, change: SourceChange) -> Steps[SourceChange]:
    """Resolve a change against a collection or a document. A document of one file can also be given by its name."""
    if not change:
        return change
    library = runtime.store.library()
    stored, spans, roots = library.collections.holding(id), list[Span](), list[str]()
    for member in library.members(id):
        manifest = _manifest(library, member)
        spans += manifest.spans
        if len(manifest.spans) == 1:
            spans.append(replace(manifest.spans[0], name=member.name))
        roots += manifest.selection.roots
    own = stored.selection.roots if stored.id == id else ()
    selection = replace(stored.selection, roots=(*own, *roots))
    return (yield from abandonable(change.resolve(selection, spans, runtime.store.home.ocr_cache)))


def effect_on(runtime: Runtime, member: Member, change: SourceChange) -> Steps[Effect]:
    """An empty change follows the files. Sources that a change adds become new documents, and affect no other."""
    if not change:
        return (yield from _effect_of_files(runtime, member))
    manifest = _manifest(runtime.store.library(), member)
    removed = [change.removes(span.path) for span in manifest.spans]
    if all(removed):
        return Effect.DELETE if removed else Effect.NONE
    roots = (*member.selection.roots, *manifest.selection.roots)
    has_moved = any(moved(root, change.relink) != root for root in roots)
    return Effect.UPDATE if has_moved or any(removed) or change.instructions is not None else Effect.NONE


def _effect_of_files(runtime: Runtime, member: Member) -> Steps[Effect]:
    library = runtime.store.library()
    caches = [library.get(id) for id in member.caches]
    if member.is_pending or not caches or not all(cache and cache.state is not State.DAMAGED for cache in caches):
        return Effect.UPDATE if member.selection.roots else Effect.NONE
    if member.update or any(cache and cache.update_paused for cache in caches):
        return Effect.UPDATE
    manifest, ocr_cache = library.collections.manifest(member.caches), runtime.store.home.ocr_cache
    changes = yield from abandonable(lambda: find_changes(manifest, ocr_cache, is_thorough=True))
    if changes.leave_nothing_of(manifest):
        return Effect.GONE
    return Effect.UPDATE if changes else Effect.NONE


def _manifest(library: Library, member: Member) -> Document:
    """The document's sources, with those that a staged update adds."""
    manifest = library.collections.manifest(member.caches)
    staged = [part.newest.document for part in stored_parts(library, member)] if member.update else []
    spans = {span.path: span for each in (manifest, *staged) for span in each.spans}
    roots = dict.fromkeys(root for each in (manifest, *staged) for root in each.selection.roots)
    return Document(spans=tuple(spans.values()), selection=replace(manifest.selection, roots=tuple(roots)))
