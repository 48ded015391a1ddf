"""The list of an archive's contents, and the checks that make it safe to put into a library."""

import os
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import xxhash

from preheat import phrases
from preheat.errors import DamagedError, TooNewError
from preheat.sources.document import Selection, is_received
from preheat.store import collections, tables
from preheat.store.chats import Revision, Turn
from preheat.store.collections import StoredCollection
from preheat.store.exporting import received
from preheat.store.members import Member
from preheat.store.record import Record
from preheat.tables.cells import StoredCell, StoredTable
from preheat.tables.questions import check_count

FORMAT = 1


@dataclass(frozen=True)
class Contents:
    """`targets` are the ids of the collections and of the caches that are in none. `private` has ids of any kind."""

    format: int = FORMAT
    targets: tuple[str, ...] = ()
    caches: tuple[str, ...] = ()
    collections: tuple[StoredCollection, ...] = ()
    members: tuple[Member, ...] = ()
    tables: tuple[StoredTable, ...] = ()
    cells: tuple[StoredCell, ...] = ()
    chats: tuple[Revision, ...] = ()
    private: tuple[str, ...] = ()

    @property
    def askable(self) -> list[str]:
        return [*self.caches, *(each.id for each in self.collections), *(each.id for each in self.members)]


@dataclass(frozen=True)
class _Version:
    format: int


def decoded(data: bytes, seed: str) -> Contents:
    """Everything gets a new id, made from the `seed`, so that nothing in the library can be named or replaced."""
    try:
        if msgspec.json.decode(data, type=_Version).format > FORMAT:
            raise TooNewError("The archive")
        contents = msgspec.json.decode(data, type=Contents)
        old = [*contents.askable, *(each.id for each in contents.tables), *(each.chat.id for each in contents.chats)]
        if len(set(old)) < len(old) or not _refers_only_to_itself(contents):
            raise damaged("Its list of contents does not fit together.")
        ids = {id: xxhash.xxh3_64_hexdigest(f"{seed} {id}".encode())[:12] for id in old}
        return _checked(msgspec.convert(_renamed(msgspec.to_builtins(contents), ids), Contents))
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise damaged("Its list of contents cannot be read.") from error


def checked_record(record: Record) -> Record:
    """Its sources must not name files of this computer, which an update would then read."""
    document = record.document
    if not all(span.is_pasted or _is_elsewhere(span.path) for span in document.spans):
        raise damaged("It names files of this computer as its sources.")
    document = replace(document, selection=_checked_selection(document.selection), skipped=())
    return replace(record, name=_name(record.name), recipe=received(record.recipe), document=document, is_private=False)


def damaged(cause: str) -> DamagedError:
    return DamagedError(cause, "Ask for the archive again.")


def _refers_only_to_itself(contents: Contents) -> bool:
    askable, held = set(contents.askable), [cache for member in contents.members for cache in member.caches]
    own_collections, own_tables = ({each.id for each in own} for own in (contents.collections, contents.tables))
    return (
        len(set(held)) == len(held)
        and set(held) <= set(contents.caches)
        and sorted(contents.targets) == sorted(own_collections | set(contents.caches).difference(held))
        and all(member.collection in own_collections for member in contents.members)
        and all(table.targets and askable.issuperset(table.targets) for table in contents.tables)
        and all(cell.table in own_tables and cell.row in askable for cell in contents.cells)
        and askable.issuperset([*contents.private, *(each.chat.cache for each in contents.chats)])
        and bool(contents.caches)
    )


def _renamed(value: Any, ids: Mapping[str, str]) -> Any:
    if isinstance(value, dict):
        return {name: _renamed(item, ids) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_renamed(item, ids) for item in value]
    return ids.get(value, value) if isinstance(value, str) else value


def _checked(contents: Contents) -> Contents:
    askable = set(contents.askable)

    def own(turn: Turn) -> Turn:
        together = tuple(id for id in turn.together if id in askable)
        return replace(turn, together=together, earlier=tuple(map(own, turn.earlier)))

    collections.check_size(max(Counter(member.collection for member in contents.members).values(), default=0))
    tables.check_size(max(Counter(cell.table for cell in contents.cells).values(), default=0), 1)
    check_count(max((len(table.questions) for table in contents.tables), default=0))
    return replace(
        contents,
        collections=tuple(
            replace(
                each, name=_name(each.name), recipe=received(each.recipe), selection=_checked_selection(each.selection)
            )
            for each in contents.collections
        ),
        members=tuple(as_sent(each, _checked_selection) for each in contents.members),
        chats=tuple(
            Revision(replace(each.chat, title=_name(each.chat.title)), 0, tuple(map(own, each.turns)))
            for each in contents.chats
        ),
    )


def as_sent(member: Member, convert: Callable[[Selection], Selection]) -> Member:
    """A document without the state of any unfinished work. The cause of a problem could name the sender's files."""
    return Member(
        id=member.id,
        collection=member.collection,
        name=_name(member.name),
        position=member.position,
        selection=convert(member.selection) if member.caches else Selection(),
        caches=member.caches,
        problem="" if member.caches else "It was not read on the computer that it came from.",
        has_pasted_text=member.has_pasted_text,
    )


def _checked_selection(selection: Selection) -> Selection:
    if not all(map(_is_elsewhere, (*selection.roots, *selection.included, *selection.excluded))):
        raise damaged("It names files of this computer as its sources.")
    return selection


def _is_elsewhere(path: str) -> bool:
    return is_received(path) and os.path.normpath(path) == path and "\0" not in path


def _name(text: str) -> str:
    return phrases.one_line(text) or "Untitled"
