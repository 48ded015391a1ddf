"""Makes a document's next version from its files."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import filterfalse
from pathlib import Path

from preheat.errors import NotFoundError
from preheat.sources.document import Document, Skipped, Source, assemble, is_received
from preheat.sources.gather import Gathering, gather, report
from preheat.sources.paths import with_folders
from preheat.steps import Steps

_PUT_IT_BACK = (
    "Connect the disk, or put the files back. If they have moved, use Locate Sources, or update --relink OLD NEW. "
    "The cache keeps its text meanwhile."
)


def refreshed(old: Document, ocr_cache: Path, *, reread: bool = True) -> Steps[Document]:
    """Read the files again. A deleted file is dropped. An unreachable one, as on an unplugged disk, is an error."""
    if gone := out_of_reach(old):
        raise NotFoundError(f"“{gone}” is missing or empty, so an update would drop its text.", _PUT_IT_BACK)
    gathering = yield from gather(old.selection, ocr_cache, old.sources(), reread=reread)
    if not gathering.sources and not any(item.is_failure for item in gathering.skipped):
        raise NotFoundError("All the sources are gone, so an update would leave no text.", _PUT_IT_BACK)
    holders = with_folders(span.path for span in old.spans)
    unreadable = {item.path for item in gathering.skipped if item.is_failure}
    # Files that a rule skips were already reported when the cache was made.
    news = tuple(item for item in gathering.skipped if item.path in unreadable | holders)
    yield from report(replace(gathering, skipped=news), required=unreadable & holders)
    new = assemble(gathering.sources, old.selection, old, gathering.skipped)
    # What another computer skipped is known only by its number.
    return replace(new, more_skipped=old.more_skipped) if any(map(is_received, old.selection.roots)) else new


def out_of_reach(old: Document) -> Path | None:
    """The first path that looks like an unplugged disk: a missing folder, an empty one, or a broken link."""
    files = {Path(span.path) for span in old.spans if span.has_file}
    folders = {folder for file in files for folder in file.parents}
    gone = [path for path in sorted({*files, *folders}) if os.path.islink(path) and not os.path.exists(path)]
    is_away = cache(is_missing_or_empty)  # Thousands of chosen files may share one folder.
    for root in map(Path, old.selection.roots):
        if (root in folders and is_away(root)) or (root in files and is_away(root.parent)):
            gone.append(root)
    return next(iter(gone), None)


def is_missing_or_empty(folder: str | Path) -> bool:
    try:
        return all(name.startswith(".") for name in os.listdir(folder))
    except PermissionError:  # The scan reports this itself.
        return False
    except OSError:
        return True


def extended(old: Document, inputs: Sequence[str | Source], ocr_cache: Path) -> Steps[Document]:
    """Add sources. The old text is kept, even if its files have changed or gone."""
    paths = tuple(item for item in inputs if isinstance(item, str))
    selection = replace(
        old.selection,
        roots=tuple(dict.fromkeys(old.selection.roots + paths)),
        excluded=tuple(path for path in old.selection.excluded if path not in paths),
    )
    sources = old.sources()
    # All the roots are gathered, so that the new ones get distinct names.
    gathering = yield from gather(selection, ocr_cache, sources)

    def is_added(item: Source | Skipped) -> bool:
        return any(Path(item.path).is_relative_to(path) for path in paths)

    added = [*filter(is_added, gathering.sources), *(item for item in inputs if isinstance(item, Source))]
    yield from report(Gathering(tuple(added), tuple(filter(is_added, gathering.skipped))), required=paths)
    known = {source.path for source in sources}
    skipped = [*filterfalse(is_added, old.skipped), *filter(is_added, gathering.skipped)]
    document = assemble(sources + [source for source in added if source.path not in known], selection, old, skipped)
    return replace(document, more_skipped=document.more_skipped + old.more_skipped)
