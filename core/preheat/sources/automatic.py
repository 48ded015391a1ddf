"""Makes a document's next version when nobody is there to confirm it."""

import os
from collections.abc import Set
from pathlib import Path

from preheat.errors import NotFoundError
from preheat.sources.document import Document, assemble
from preheat.sources.paths import is_under
from preheat.sources.versions import is_missing_or_empty, out_of_reach, refreshed
from preheat.steps import Steps


def followed_by_itself(old: Document, often_edited: Set[str], ocr_cache: Path) -> Steps[Document]:
    """The files are checked after they have been read, since a disk can go at any moment."""
    new = yield from refreshed(old, ocr_cache, reread=False)
    if reason := reason_to_pause(old, new):
        raise NotFoundError(reason, "Update it yourself if that is intended.")
    return _with_edited_last(old, new, often_edited)


def reason_to_pause(old: Document, new: Document | None = None) -> str:
    """Why it looks like an accident, an unplugged disk or a change of branch that some of the files have gone.

    A file that the `new` version lacks has gone too, as when it was emptied or is now ignored.
    """
    files = [span.path for span in old.spans if span.has_file]
    kept = {span.path for span in (new or old).spans}
    gone = [path for path in files if path not in kept or not os.path.lexists(path)]
    folders = (folder for folder in sorted(set(map(os.path.dirname, gone))) if is_missing_or_empty(folder))
    if place := (out_of_reach(old) or next(folders, None)) if gone else None:
        return f"“{place}” is missing or empty."
    if 2 * len(gone) > len(files):
        return f"{len(gone):,} of its {len(files):,} files have gone." if len(files) > 1 else f"“{gone[0]}” has gone."
    return ""


def _with_edited_last(old: Document, new: Document, often_edited: Set[str]) -> Document:
    """Move files that were edited again to the end of their folder's, where the next edit costs least.

    Everything after an edit is read again anyway. A file moves only if more text follows it than precedes its edit.
    """
    if new.selection.is_ordered or not often_edited:
        return new
    before, sources = {source.path: source.text for source in old.sources()}, new.sources()
    for source in [each for each in sources if each.path in often_edited and before.get(each.path) != each.text]:
        root = next(root for root in new.selection.roots if is_under(source.path, root))
        at = end = sources.index(source)
        while end + 1 < len(sources) and is_under(sources[end + 1].path, root):
            end += 1
        unchanged = len(os.path.commonprefix([before.get(source.path, ""), source.text]))  # noqa: RUF071
        if unchanged < sum(len(each.text) for each in sources[at + 1 : end + 1]):
            sources.insert(end, sources.pop(at))
    return assemble(sources, new.selection, old, new.skipped)
