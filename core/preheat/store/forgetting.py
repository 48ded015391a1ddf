"""Removes a set of caches, documents, collections, chats and tables from a library's files and catalogue."""

import sqlite3
from collections.abc import Sequence
from functools import partial

from preheat.store import atomic
from preheat.store.deletions import Deletion, DeletionKind
from preheat.store.library import Library
from preheat.store.redaction import without_passages, without_replies


class Forgetting:
    """Every step can be repeated. The deletion records are removed last, so that interrupted work is found again."""

    def __init__(self, library: Library, deletions: Sequence[Deletion]) -> None:
        self._library, self._deletions = library, deletions
        self.caches = [each for each in deletions if each.kind is DeletionKind.CACHE]
        own = {each.id for each in deletions}
        members = library.collections.members.all()
        self._members = [member for member in members if member.id in own or member.collection in own]
        self.ids = own | {member.id for member in self._members}
        # The documents that lose text, whether or not they are removed themselves.
        self.affected = [member for member in members if member.id in own or not own.isdisjoint(member.all_caches)]

    def remove_files(self) -> None:
        paths = self._library.paths
        for deletion in self.caches:
            with self._library.locks.cache(deletion.id, deletion.name):
                for path in paths.files_of(deletion.id):
                    path.unlink(missing_ok=True)
        # The drafts of a staged update can hold the text of any of the document's parts.
        for member in self.affected:
            loses_parts = not self.ids.isdisjoint([member.id, *member.caches])
            if loses_parts and self._library.staging.discard(member) and member.id not in self.ids:
                self._library.catalogue.tell(f"The unfinished update of “{member.name}” was discarded.")
        for id, path in paths.named_files():
            if id in self.ids:
                path.unlink(missing_ok=True)
        for folder in (paths.folder, paths.root):
            atomic.sweep(folder)

    def remove_rows(self, *, spared: frozenset[str] = frozenset()) -> None:
        """The passages of the `spared` caches stay in other chats and in tables."""
        library = self._library
        library.catalogue.write(self._delete_rows)
        library.tables.forget(self.ids)
        library.summaries.forget(self.ids)
        library.upkeep.remove(each for each in library.upkeep.all() if each.id in self.ids)
        for keeps_replies in (True, False):
            caches = {each.id for each in self.caches if each.keeps_replies == keeps_replies} - spared
            if caches:
                self._redact(caches, keeps_replies=keeps_replies)
        self._remove_collections()
        library.search.drop()
        held = [d for d in library.deletions.all() if d.holder in self.ids and d.kind is not DeletionKind.CACHE]
        library.deletions.remove([*held, *self._deletions])

    def _delete_rows(self, database: sqlite3.Connection) -> None:
        by_id = ((table, "id") for table in ("chats", "edits", "files", "manifests", "baselines"))
        for table, column in (("chats", "cache"), *by_id):
            database.executemany(f"DELETE FROM {table} WHERE {column} = ?", [(id,) for id in self.ids])

    def _redact(self, caches: set[str], *, keeps_replies: bool) -> None:
        """Redact the remaining chats and cells, which may have text from these caches."""
        library = self._library
        asked = {id for m in self.affected if not caches.isdisjoint(m.all_caches) for id in (m.id, m.collection)}
        if not keeps_replies:  # Replies that are still being generated are redacted when they are saved.
            library.erased_parts.put(*caches)
        for chat in library.chats.with_several_caches():
            if keeps_replies:
                library.chats.rewrite(chat.id, partial(without_passages, caches=caches))
            else:
                redact = partial(without_replies, caches=caches, is_their_collection=chat.cache in asked)
                library.chats.rewrite(chat.id, redact)
        for id in caches.difference(*(member.all_caches for member in self._members)):
            library.tables.redact(id, keeps_replies=keeps_replies)

    def _remove_collections(self) -> None:
        collections = self._library.collections
        collections.privacy.keep_hidden([id for member in self._members for id in member.all_caches])
        collections.leave_out([member for member in self._members if member.collection not in self.ids])
        collections.members.remove(self._members)
        collections.stored.remove(collections.stored.among(list(self.ids)))
