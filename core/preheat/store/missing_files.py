"""Finds the files that a collection's separate documents lack, and tells when that looks like a change of branch."""

import os
from collections.abc import Set

from preheat.sources import moves
from preheat.sources.scan import ScannedFile, scan
from preheat.sources.stamps import stamp_of
from preheat.store.collections import Collections, StoredCollection


class MissingFiles:
    """`documents` has the ids of those that lack a file. No update deletes them, so they may lack it for good."""

    def __init__(self, collections: Collections, stored: StoredCollection) -> None:
        self._collections, self._stored = collections, stored
        members = collections.members.of(stored.id)
        spans = ((member.id, span) for member in members for span in collections.manifest(member.caches).spans)
        self._files = [(id, span) for id, span in spans if span.has_file]
        self._gone = [(id, span) for id, span in self._files if not os.path.lexists(span.path)]
        self.documents = frozenset(id for id, _ in self._gone)

    def reason_to_pause(self, known: Set[str]) -> str:
        """The documents that were `known` to lack a file, and still do, are not counted."""
        ignored = self.documents & known
        files = {span.path for id, span in self._files if id not in ignored}
        gone = [span for id, span in self._gone if id not in ignored]
        if not gone:
            return ""
        places = moves.missing(self._stored.selection, [span.path for span in gone])
        if folder := next((place for place in places if place not in files), None):
            return f"“{folder}” is missing."
        # A file that is renamed or moved keeps its size and date.
        new = scan(self._collections.unclaimed(self._stored))
        renamed = {stamp_of(item.path) for item in new if isinstance(item, ScannedFile)}
        lost = sum((span.size, span.modified_ns) not in renamed for span in gone)
        share = "All" if lost == len(files) else f"{lost:,} of the"
        is_most = lost > 1 and 2 * lost > len(files)
        return f"{share} {len(files):,} files that it was following have gone." if is_most else ""
