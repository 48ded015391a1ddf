"""What was deleted in the last 30 days, as the user deleted it: lists it, restores it and erases it."""

from dataclasses import replace

from preheat import phrases
from preheat.errors import BadInputError, NotFoundError
from preheat.store.deletions import KEEP_DAYS, Deletion, Kind
from preheat.store.library import Library
from preheat.store.listing import Cache, Collection
from preheat.store.store import Store


def listed(library: Library) -> list[Deletion]:
    """The latest first. A collection stands for the caches that went with it, and a document for its parts."""
    noted, caches = library.deletions.all(), _caches(library)
    entries = [each for each in noted if each.kind in (Kind.CHAT, Kind.TABLE)]
    shown = {collection.id for collection in library.all_collections()}
    for each in noted:
        if each.kind is Kind.COLLECTION and each.id not in shown:
            entries.append(replace(each, caches=tuple(id for id in each.caches if caches.pop(id, None))))
    for member in library.collections.members.all():
        if len(member.caches) > 1 and all(id in caches for id in member.caches):
            when = max(caches.pop(id).when for id in member.caches)
            entries.append(Deletion(member.id, Kind.DOCUMENT, member.name, when, member.collection, member.caches))
    return sorted([*entries, *caches.values()], key=lambda each: -each.when)


def find(library: Library, reference: str) -> Deletion:
    """By id, name or unique start of an id. A cache that went with others can be had by itself."""
    entries = [*_caches(library).values(), *(each for each in listed(library) if each.kind is not Kind.CACHE)]
    member = library.collections.members.get(reference)
    matches = (
        [each for each in entries if each.id == reference]
        or [each for each in entries if member and member.caches == (each.id,)]
        or [each for each in entries if each.name == phrases.one_line(reference)]
        or [each for each in entries if reference and each.id.startswith(reference)]
    )
    if not matches:
        cause = f"Nothing called “{reference}” was deleted in the last {KEEP_DAYS} days."
        raise NotFoundError(cause, "List what was deleted to see its ids and names.")
    if len(matches) > 1:
        cause = f"“{reference}” fits {len(matches)} deleted items: {phrases.listing([each.id for each in matches])}."
        raise BadInputError(cause, "Give one of these ids.")
    return matches[0]


def restore(library: Library, deletion: Deletion) -> Cache | Collection:
    """Returns it, or else what the chat or the table belongs to, which comes back too if need be."""
    if deletion.kind in (Kind.CHAT, Kind.TABLE):
        try:
            holder = library.target(deletion.holder)
        except NotFoundError:
            holder = restore(library, find(library, deletion.holder))
        if deletion.kind is Kind.CHAT:
            library.chats.restore(deletion.id)
        else:
            library.deletions.forget(deletion.id)
        return holder
    refusals = []
    for id in deletion.caches:
        try:
            library.trash.restore(id, deletion.name)
        except NotFoundError as error:
            refusals.append(error)
    if deletion.kind is Kind.COLLECTION:
        library.trash.reopen_collection(deletion.id)
    if refusals:
        raise refusals[0]
    return library.target(deletion.id)


def erase(store: Store, deletion: Deletion) -> None:
    if deletion.kind in (Kind.CHAT, Kind.TABLE):
        store.use(lambda library: library.trash.forget_chat_or_table(deletion))
        store.outbox.discard(deletion.id)
        store.library().catalogue.mention_damaged_copies()
        return
    for id in deletion.caches:
        store.delete(Cache(id, deletion.name, ""), erase=True)
    if deletion.kind is Kind.COLLECTION:
        store.close_collection(Collection(deletion.id, deletion.name, ""), erase=True)


def _caches(library: Library) -> dict[str, Deletion]:
    """Preheat 0.1 noted only the time."""
    present = {cache.id for cache in library.caches()}
    names = {each.id: each.name for each in library.deletions.all()}
    return {
        id: Deletion(id, Kind.CACHE, names.get(id, f"Cache {id}"), when, caches=(id,))
        for id, when in library.edits.deleted().items()
        if id not in present
    }
