"""The documents of collections, as they are stored."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from preheat.sources.document import Selection
from preheat.store.catalogue.database import Catalogue
from preheat.store.items import Items
from preheat.store.paths import new_id


class UpdatePhase(StrEnum):
    """The phases of a staged update, in order."""

    # Some drafts may be missing or out of date, so the update has to be planned again, unless it has `copies`.
    WRITING = "writing"
    READING = "reading"
    # The drafts are being renamed. If that is interrupted, the next opening of the library completes it.
    SWITCHING = "switching"
    # Dropped parts remain to be deleted, and parts that only moved remain to be saved with their new line numbers.
    SWITCHED = "switched"


@dataclass(frozen=True)
class StagedUpdate:
    """The next version of a document, which is held in drafts.

    `caches` and `names` describe its parts in order. The model has to read the drafts in `to_read` before the switch.
    While it overwrites the drafts of a stopped update, `copies` has the ids of spare drafts with all that it writes.
    """

    caches: tuple[str, ...]
    names: tuple[str, ...]
    selection: Selection
    to_read: tuple[str, ...] = ()
    is_rebuild: bool = False
    phase: UpdatePhase = UpdatePhase.WRITING
    copies: tuple[str, ...] = ()


@dataclass(frozen=True)
class RebuildChoice:
    """What a rebuild changes. None keeps the stored value, and `kv_bits` is `FULL_PRECISION` to end quantisation."""

    model: str | None = None
    kv_bits: int | None = None
    thinking: bool | None = None
    reasoning_effort: str | None = None


@dataclass(frozen=True, kw_only=True)
class Member:
    """The stored record of a document in a collection. `caches` are the ids of its parts, in order.

    It `is_pending`, and cannot be asked, until a job has saved all its parts. `spare` has the parts that an unfinished
    update is adding or has yet to delete, and `dropped` has all the parts that updates have taken out.
    `rebuild` is one that has yet to be staged. It `absorbs` the documents that are being joined to it.
    """

    id: str = field(default_factory=new_id)
    collection: str
    name: str
    position: int
    selection: Selection = field(default_factory=Selection)
    caches: tuple[str, ...] = ()
    problem: str = ""
    is_pending: bool = False
    spare: tuple[str, ...] = ()
    has_pasted_text: bool = False
    dropped: tuple[str, ...] = ()
    update: StagedUpdate | None = None
    rebuild: RebuildChoice | None = None
    absorbs: tuple[str, ...] = ()

    @property
    def all_caches(self) -> tuple[str, ...]:
        """Every cache that holds its text or once held it."""
        return (*self.caches, *self.spare, *self.dropped)

    @property
    def phase(self) -> UpdatePhase | None:
        return self.update.phase if self.update else None

    @property
    def needs_plan(self) -> bool:
        """Whether a job ended before it had saved all the document's parts."""
        return self.phase is UpdatePhase.WRITING if self.update else self.is_pending

    @property
    def newest_caches(self) -> tuple[str, ...]:
        """The parts of its newest version that was saved in full."""
        return self.update.caches if self.update and self.phase is not UpdatePhase.WRITING else self.caches


class Members(Items[Member]):
    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__(
            catalogue, "document", Member, lambda member: (member.id, member.collection), affects_privacy=True
        )

    def with_cache(self, cache: str) -> Member | None:
        return next((member for member in self.mentioning(cache) if cache in member.caches), None)

    def with_id_or_cache(self, id: str) -> Member | None:
        return self.get(id) or self.with_cache(id)

    def edit(self, id: str, **fields: Any) -> None:
        """Set only these fields, since another job may have renamed or erased the document."""
        self.edit_all([id], **fields)

    def edit_all(self, ids: Sequence[str], **fields: Any) -> None:
        self.change(dict.fromkeys(ids, lambda stored: stored and replace(stored, **fields)))
