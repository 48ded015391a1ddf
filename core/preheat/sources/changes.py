"""Tells whether a document's files have changed since they were read."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from preheat import phrases
from preheat.events import finish
from preheat.sources.document import Selection, Span, digest
from preheat.sources.gather import is_unchanged
from preheat.sources.readers import UnreadableError, read_file
from preheat.sources.scan import Found, scan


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


def find_changes(selection: Selection, spans: Sequence[Span]) -> Changes:
    """Only files with a new size or date are opened, and one that was merely touched does not count."""
    before = {span.path: span for span in spans if not span.is_pasted}
    changed, appeared = [], []
    for item in scan(selection):
        if not isinstance(item, Found):
            continue
        span = before.pop(item.path, None)
        if span is None:
            if _digest_now(item.path):
                appeared.append(item.name)
        elif not is_unchanged(span.path, span.size, span.modified_ns) and _digest_now(span.path) != span.digest:
            changed.append(span.name)
    return Changes(tuple(changed), tuple(appeared), tuple(span.name for span in before.values()))


def _digest_now(path: str) -> str:
    """The digest of a file's text, or nothing if it has none."""
    try:
        status = os.stat(path)
    except OSError:
        return ""
    return _digest_of(path, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=65_536)
def _digest_of(path: str, size: int, changed_ns: int) -> str:
    try:
        return digest(finish(read_file(Path(path), path)).text)
    except UnreadableError:
        return ""
