"""Makes one document of a contract and its amendments, and separates them again."""

import os
from collections.abc import Sequence
from dataclasses import replace

from preheat.errors import BadInputError
from preheat.events import Notice
from preheat.ingest.versions import NextVersion, stored_document
from preheat.jobs.writing import delete_caches
from preheat.runtime.runtime import Runtime
from preheat.sources.document import Source, Span, assemble, digest
from preheat.steps import Steps
from preheat.store import recently_deleted
from preheat.store.collections import StoredCollection
from preheat.store.deletions import KEEP_DAYS
from preheat.store.library import Library
from preheat.store.lookup import distinct_name
from preheat.store.members import Member, UpdatePhase


def document_named(library: Library, reference: str) -> Member:
    target, members = library.resolve(reference), library.collections.members
    if member := members.with_id_or_cache(target.id):
        return member
    cause = f"“{target.name}” is not a document of a collection."
    raise BadInputError(cause, "Name a document, or first put the cache into a collection.")


def joined(library: Library, collection: StoredCollection, member: Member, others: Sequence[Member]) -> NextVersion:
    """The others' stored text comes last, so the model reads only that. Text that the document has is not added."""
    version = stored_document(library, collection, member)
    old = version.record.document
    sources, selection = old.sources(), old.selection
    for other in others:
        if other.id == member.id or other.collection != member.collection:
            cause = f"“{other.name}” is not another document of the collection “{collection.name}”."
            raise BadInputError(cause, "Name two documents of one collection.")
        document = stored_document(library, collection, other).record.document
        if not {span.path for span in document.spans} >= set(document.selection.roots):
            raise BadInputError(f"“{other.name}” was read from a folder.", "Join documents that are single files.")
        for source in document.sources():
            if all(source.path != own.path for own in sources):
                name = distinct_name(source.name, {own.name for own in sources})
                sources.append(replace(source, name=name))
                labels = () if source.is_pasted else ((source.path, name),)
                selection = replace(
                    selection,
                    roots=(*selection.roots, *(path for path, _ in labels)),
                    labels=selection.labels + labels,
                    joined=(*selection.joined, name),
                    is_ordered=True,
                )
    return replace(version, record=replace(version.record, document=assemble(sources, selection, old, old.skipped)))


def finish(runtime: Runtime, collection: str) -> Steps[None]:
    """Delete the documents whose text another now has. If that join was discarded, they stay."""
    library = runtime.store.library()
    if not any(member.absorbs for member in library.collections.members.of(collection)):
        return
    # Listing the documents also brings the index up to the parts that have just been switched.
    for member in library.members(collection):
        if member.absorbs and member.phase in (None, UpdatePhase.SWITCHED):
            for other in library.collections.members.among(member.absorbs):
                if set() < _paths(library, other) <= _paths(library, member):
                    yield from delete_caches(runtime, other.caches)
                    yield Notice(
                        f"“{other.name}” is now part of “{member.name}”. Its own row and chats are in Recently "
                        f"Deleted for {KEEP_DAYS} days, and come back if you separate the two."
                    )
            library.collections.members.edit(member.id, absorbs=())


def joined_sources(library: Library, collection: StoredCollection, member: Member) -> list[Source]:
    document = stored_document(library, collection, member).record.document
    return [source for source in document.sources() if source.name in document.selection.joined]


def restore(library: Library, holder: Member, sources: Sequence[Source]) -> Steps[list[Source]]:
    """Bring back the deleted documents that these sources were. Returns the sources that are still no document.

    One with an older text comes back only if its file is there to update it from.
    """
    wanted, members = {source.path: source for source in sources}, library.members(holder.collection)
    for path in (path for member in members if member.id != holder.id for path in _paths(library, member)):
        wanted.pop(path, None)

    def is_wanted(span: Span) -> bool:
        return span.path in wanted and (span.digest == digest(wanted[span.path].text) or os.path.isfile(span.path))

    stored = {member.caches: member for member in library.collections.members.of(holder.collection) if member.caches}
    for deletion in recently_deleted.listed(library):
        spans = [span for id in deletion.caches for span in library.manifest(id).spans if deletion.caches in stored]
        if spans and all(map(is_wanted, spans)):
            if holder.id in (hidden := library.privacy.hidden()) and holder.collection not in hidden:
                library.privacy.set(stored[deletion.caches].id, True)
                yield Notice(f"“{deletion.name}” is private too, since it was part of “{holder.name}”.")
            recently_deleted.restore(library, deletion)
            for span in spans:
                wanted.pop(span.path, None)
    return list(wanted.values())


def _paths(library: Library, member: Member) -> set[str]:
    return {span.path for span in library.collections.manifest(member.caches).spans}
