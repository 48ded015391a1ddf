"""What someone who asks a cache should know of it: that it has not read everything, or that its sources changed."""

from pathlib import Path

from preheat import phrases
from preheat.errors import PreheatError
from preheat.sources.changes import find_changes
from preheat.sources.versions import out_of_reach
from preheat.store.listing import Cache
from preheat.store.record import Record

# An answer does not wait for a large document to be read again.
_PATIENCE_SECONDS = 1.0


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


def changed_sources(cache: Cache, record: Record, recognised: Path) -> tuple[str, ...]:
    try:
        changes = find_changes(record.document, recognised, _PATIENCE_SECONDS)
    except PreheatError as error:
        return (f"The sources of “{cache.name}” could not be compared with it. {error.cause}",)
    if not changes:
        return ()
    if not changes.are_in_the_files:
        return (f"{changes.describe()} The reply is from the old text of “{cache.name}”. Update it to gain that.",)
    if gone := out_of_reach(record.document):
        return (f"“{gone}” is missing or empty, so the reply is from the text as “{cache.name}” read it.",)
    return (
        f"The sources of “{cache.name}” have changed since they were read, and the reply is from the old text. "
        f"{changes.describe()} Update the cache to follow them.",
    )
