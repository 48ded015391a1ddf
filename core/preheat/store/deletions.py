"""The notes of what was deleted, and can still be brought back."""

from dataclasses import dataclass
from enum import StrEnum

from preheat.store.catalogue.database import Catalogue
from preheat.store.items import Items

KEEP_DAYS = 30
_MARK = "deleted/"
# For a query of the table `chats`.
CHAT_IS_THERE = f"NOT EXISTS (SELECT 1 FROM items WHERE items.id = '{_MARK}' || chats.id)"


class Kind(StrEnum):
    CACHE = "cache"
    DOCUMENT = "document"
    COLLECTION = "collection"
    CHAT = "chat"
    TABLE = "table"


@dataclass(frozen=True)
class Deletion:
    """A chat or a table belongs to its `holder`. `caches` went with a collection. `path` is a file's in the Trash."""

    id: str
    kind: Kind
    name: str
    when: float
    holder: str = ""
    caches: tuple[str, ...] = ()
    path: str = ""


class Deletions(Items[Deletion]):
    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__(catalogue, "deletion", Deletion, lambda deletion: (_MARK + deletion.id, deletion.holder))

    def about(self, id: str) -> Deletion | None:
        return self.get(_MARK + id)

    def among_ids(self, ids: list[str]) -> set[str]:
        return {deletion.id for deletion in self.among([_MARK + id for id in ids])}

    def forget(self, id: str) -> None:
        self.discard(_MARK + id)
