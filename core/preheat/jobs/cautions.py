"""What someone who asks a cache should know of it: that it has not read everything, or that its sources changed."""

from preheat.errors import PreheatError
from preheat.sources.changes import find_changes
from preheat.store.listing import Cache
from preheat.store.record import Record


def unread_text(cache: Cache, record: Record) -> tuple[str, ...]:
    if record.offset < record.total_tokens:
        share, document = 100 * record.offset // record.total_tokens, record.document
        place = f", as far as {document.place(record.reach)}" if document.spans else ""
        return (
            f"“{cache.name}” is partial: only {share}% has been read{place}. The reply knows nothing of the rest. "
            "Resume the cache to read it.",
        )
    if cache.update_paused:
        return (f"An update or rebuild of “{cache.name}” is half done, so the reply is from the old version.",)
    return ()


def changed_sources(cache: Cache, record: Record) -> tuple[str, ...]:
    try:
        changes = find_changes(record.document.selection, record.document.spans)
    except PreheatError as error:
        return (f"The sources of “{cache.name}” could not be compared with it. {error.cause}",)
    if not changes:
        return ()
    return (
        f"The sources of “{cache.name}” have changed since they were read, and the reply is from the old text. "
        f"{changes.describe()} Update the cache to follow them.",
    )
