"""Tells whether a document's files have changed since they were read, and makes its next version."""

import math
import os
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from preheat import phrases
from preheat.errors import NotFoundError
from preheat.sources.document import Document, Selection, Source, Span, assemble, digest
from preheat.sources.gather import Gathering, gather, is_unchanged, report
from preheat.sources.helper import Helper
from preheat.sources.readers import UnreadableError
from preheat.sources.scan import Found, Skipped, scan
from preheat.steps import Steps, Stop, finish

_PUT_IT_BACK = "Connect the disk, or put the files back. The cache keeps its text meanwhile."
_UNREAD = "unread"
_MOST_DIGESTS = 65_536
_digests: dict[tuple[str, int, int], str] = {}


@dataclass(frozen=True)
class Changes:
    changed: tuple[str, ...] = ()
    appeared: tuple[str, ...] = ()
    vanished: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.changed or self.appeared or self.vanished)

    def describe(self, most: int = 3) -> str:
        groups = (("Changed", self.changed), ("New", self.appeared), ("Gone", self.vanished))
        return " ".join(f"{word}: {phrases.listing(list(names), most)}." for word, names in groups if names)


def find_changes(selection: Selection, spans: Sequence[Span], patience_seconds: float = math.inf) -> Changes:
    """Only files with a new size or date are opened, and one that was merely touched does not count.

    Those that there is no time left to read do count.
    """
    deadline = time.monotonic() + patience_seconds
    before = {span.path: span for span in spans if not span.is_pasted}
    changed, appeared = [], []
    for item in scan(selection):
        if not isinstance(item, Found):
            continue
        span = before.pop(item.path, None)
        if span is None:
            if _digest_now(item.path, deadline):
                appeared.append(item.name)
        elif is_unchanged(span.path, span.size, span.modified_ns):
            continue
        elif _digest_now(span.path, deadline) != span.digest:
            changed.append(span.name)
    return Changes(tuple(changed), tuple(appeared), tuple(span.name for span in before.values()))


def refreshed(old: Document) -> Steps[Document]:
    """A file that was deleted drops out. One that is merely out of reach, as on an unplugged disk, is a refusal."""
    if gone := out_of_reach(old):
        raise NotFoundError(f"“{gone}” is missing or empty, so an update would drop its text.", _PUT_IT_BACK)
    gathering = yield from gather(old.selection, old.sources(), reread=True)
    if not gathering.sources and not any(item.is_failure for item in gathering.skipped):
        raise NotFoundError("All the sources are gone, so an update would leave no text.", _PUT_IT_BACK)
    holders = {str(path) for span in old.spans for path in (Path(span.path), *Path(span.path).parents)}
    unreadable = {item.path for item in gathering.skipped if item.is_failure}
    # What is skipped by rule was mentioned when the cache was made.
    news = tuple(item for item in gathering.skipped if item.path in unreadable | holders)
    yield from report(replace(gathering, skipped=news), required=unreadable & holders)
    return assemble(gathering.sources, old.selection, old)


def out_of_reach(old: Document) -> Path | None:
    """A disk that is unplugged leaves a missing folder, an empty one, or a link that leads nowhere."""
    files = [Path(span.path) for span in old.spans if not span.is_pasted]
    folders = {folder for file in files for folder in file.parents}
    gone = [path for path in sorted({*files, *folders}) if os.path.islink(path) and not os.path.exists(path)]
    for root in map(Path, old.selection.roots):
        if (root in folders and _is_missing_or_empty(root)) or (root in files and _is_missing_or_empty(root.parent)):
            gone.append(root)
    return next(iter(gone), None)


def _is_missing_or_empty(folder: Path) -> bool:
    try:
        return all(name.startswith(".") for name in os.listdir(folder))
    except PermissionError:  # The scan says so in its own words.
        return False
    except OSError:
        return True


def extended(old: Document, inputs: Sequence[str | Source]) -> Steps[Document]:
    """The old text stays as it is, whatever has become of its files."""
    paths = tuple(item for item in inputs if isinstance(item, str))
    selection = replace(
        old.selection,
        roots=tuple(dict.fromkeys(old.selection.roots + paths)),
        excluded=tuple(path for path in old.selection.excluded if path not in paths),
    )
    sources = old.sources()
    # All the roots are gathered, so that the new ones get names of their own.
    gathering = yield from gather(selection, sources)

    def is_added(item: Source | Skipped) -> bool:
        return any(Path(item.path).is_relative_to(path) for path in paths)

    added = [*filter(is_added, gathering.sources), *(item for item in inputs if isinstance(item, Source))]
    yield from report(Gathering(tuple(added), tuple(filter(is_added, gathering.skipped))), required=paths)
    known = {source.path for source in sources}
    return assemble(sources + [source for source in added if source.path not in known], selection, old)


def _digest_now(path: str, deadline: float) -> str:
    """The digest of a file's text, or nothing if it has none."""

    def watch(event: object = None) -> None:
        if time.monotonic() > deadline:
            raise Stop

    try:
        status = os.stat(path)
    except OSError:
        return ""
    key = (path, status.st_size, status.st_ctime_ns)
    if (found := _digests.get(key)) is None:
        try:
            watch()
            with closing(Helper()) as helper:
                found = digest(finish(helper.read(Path(path), path), watch).text)
        except UnreadableError:
            found = ""
        except Stop:
            return _UNREAD
        if len(_digests) >= _MOST_DIGESTS:
            _digests.clear()
        _digests[key] = found
    return found
