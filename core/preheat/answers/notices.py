"""Words the cautions that come with an answer: that a cache is partial, or that its sources have changed."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from preheat import phrases
from preheat.errors import PreheatError
from preheat.sources.changes import Changes, find_changes
from preheat.sources.document import Document
from preheat.sources.versions import out_of_reach
from preheat.store.library import Library
from preheat.store.listing import Cache
from preheat.store.record import Record
from preheat.store.store import Store
from preheat.store.target import Target

# An answer does not wait for a large document to be read again.
_PATIENCE_SECONDS = 1.0
_KEPT = "The window or the server updates it when it can."


def unread_text(cache: Cache, record: Record) -> tuple[str, ...]:
    if record.offset < record.total_tokens:
        share, document = phrases.share(record.offset, record.total_tokens), record.document
        place = f", as far as {document.place(record.reach)}" if document.spans else ""
        return (
            f"“{cache.name}” is partial: {share} has been read{place}. The reply knows nothing of the rest. "
            "Resume the cache to read it.",
        )
    if cache.update_paused:
        return (f"An update or rebuild of “{cache.name}” is half done, so the reply is from the old version.",)
    return ()


def changed_sources(target: Target, document: Document, ocr_cache: Path) -> tuple[str, ...]:
    name = target.name
    try:
        changes = find_changes(document, ocr_cache, _PATIENCE_SECONDS)
    except PreheatError as error:
        return (_not_compared(name, error),)
    if not changes:
        return ()
    if not changes.are_in_the_files:
        return (f"{changes.describe()} The reply is from the old text of “{name}”. Update it to gain that.",)
    if gone := out_of_reach(document):
        return (f"“{gone}” is missing or empty, so the reply is from the text as “{name}” read it.",)
    return (
        f"The sources of “{name}” have changed since they were read, and the reply is from the old text. "
        f"{changes.describe()} {_KEPT if target.kept_current else 'Update the cache to follow them.'}",
    )


def changed_documents(store: Store, target: Target, ocr_cache: Path) -> tuple[str, ...]:
    try:
        return tuple(
            notice for each in target.members or [target] for notice in _changed_in(store.library(), each, ocr_cache)
        )
    except PreheatError as error:
        return (_not_compared(target.name, error),)


def _not_compared(name: str, error: PreheatError) -> str:
    return f"The sources of “{name}” could not be compared with it. {error.cause}"


def _changed_in(library: Library, target: Target, ocr_cache: Path) -> tuple[str, ...]:
    """New files are not named, since the asker may be shown only some of the collection."""
    notices = []
    found = _changes_of(library, {d.id: [c.id for c in d.caches] for d in target.documents}, ocr_cache)
    if changed := [each.name for each in target.documents if found[each.id].are_in_the_files]:
        names, what = phrases.listing(changed), Changes.of_all(list(found.values())).describe()
        notices.append(f"The sources of {names} have changed since they were read, and the reply is from the old text.")
        if len(target.documents) <= 1:
            notices.append(what)
    with suppress(PreheatError):
        if new := library.collections.newcomers(target.id, ocr_cache, _PATIENCE_SECONDS).appeared:
            notices.append(f"The reply knows nothing of {phrases.count(len(new), 'new file')} among the sources.")
    notices += [_KEPT if target.kept_current else f"Update “{target.name}” to follow them."] if notices else []
    if paused := [each.name for each in target.documents if each.update_paused]:
        notices.append(f"An update or rebuild of {phrases.listing(paused)} is half done, and may change the reply.")
    if gone := [each.name for each in target.documents if found[each.id].missing and not found[each.id]]:
        notices.append(f"The reply has {phrases.listing(gone)} as it was read, since its file has moved or gone.")
    return (" ".join(notices),) if notices else ()


def changed_among(library: Library, documents: Mapping[str, Sequence[str]], ocr_cache: Path) -> set[str]:
    """The documents whose files have changed. Each is given with its caches."""
    return {id for id, changes in _changes_of(library, documents, ocr_cache).items() if changes.are_in_the_files}


def _changes_of(library: Library, documents: Mapping[str, Sequence[str]], ocr_cache: Path) -> dict[str, Changes]:
    found, deadline = dict.fromkeys(documents, Changes()), time.monotonic() + _PATIENCE_SECONDS
    for id, caches in documents.items():
        with suppress(PreheatError):
            found[id] = library.collections.changes(caches, ocr_cache, deadline - time.monotonic())
    return found
