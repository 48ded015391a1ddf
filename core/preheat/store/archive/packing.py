"""Collects from a library what an archive of some targets holds, without anything of other documents."""

from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

from preheat.conversation import Ending
from preheat.errors import BadInputError
from preheat.store.archive.contents import Contents, as_sent
from preheat.store.chats import Revision, Turn
from preheat.store.exporting import Anonymiser, sent
from preheat.store.library import Library
from preheat.store.listing import NOT_OPENED, Cache, State
from preheat.store.members import Member
from preheat.store.reviews import follow_reviews, whole_document
from preheat.store.target import Target
from preheat.tables.cells import StoredCell, StoredTable
from preheat.tables.reviews import without_other_text

_SOME_SKIPPED = "Some files of its folders were skipped where it was read."
_NOT_SENT = "*This reply drew on documents that were not sent.*"


class Packing:
    """A document of a collection is sent in a collection of the same name, so that it keeps its row in the tables.

    `left_out` has the names of the documents that could not be read, and so are sent without any text.
    """

    def __init__(self, library: Library, targets: Sequence[Target], *, with_chats: bool) -> None:
        self._library = library
        members, caches = library.collections.members.all(), {cache.id: cache for cache in library.caches()}
        chosen = {id for target in targets for id in target.ids}
        wanted = [member for member in members if not chosen.isdisjoint([member.id, *member.caches])]
        self.left_out = [member.name for member in wanted if not member.caches]
        self._members = sorted(wanted, key=lambda member: member.position)
        held = [id for member in self._members for id in member.caches]
        lone = list(dict.fromkeys(target.id for target in targets if target.cache and target.id not in set(held)))
        for member in self._members:
            if (member.is_pending and member.caches) or not caches.keys() >= set(member.caches):
                why = NOT_OPENED if member.is_pending else "Update it, which reads it again."
                raise BadInputError(f"Some of the text of “{member.name}” is not in the library.", why)
        self.caches = [_exportable(caches[id]) for id in (*lone, *held)]
        if not self.caches:
            raise BadInputError("There is nothing to export.", "Choose something that has been read.")
        self.anonymisers = {id: Anonymiser([library.index.manifest(id)]) for id in lone}
        stored = library.collections.stored.among(list({member.collection for member in self._members}))
        collections, documents = [], []
        for collection in stored:
            own = [member for member in self._members if member.collection == collection.id]
            ids = [id for member in own for id in member.caches]
            anonymiser = Anonymiser(list(map(library.index.manifest, ids)), collection.selection)
            self.anonymisers |= dict.fromkeys(ids, anonymiser)
            selection, recipe = anonymiser.selection(collection.selection), sent(collection.recipe)
            notices = (_SOME_SKIPPED,) if collection.notices else ()
            collections.append(replace(collection, selection=selection, recipe=recipe, notices=notices, note=""))
            documents += [as_sent(member, anonymiser.selection) for member in own]
        contents = Contents(
            targets=(*(each.id for each in collections), *lone),
            caches=tuple(cache.id for cache in self.caches),
            collections=tuple(collections),
            members=tuple(documents),
        )
        self._ids = set(contents.askable)
        tables, cells = self._tables()
        self.contents = replace(
            contents,
            tables=tuple(tables),
            cells=tuple(cells),
            chats=tuple(self._chats(members)) if with_chats else (),
            private=tuple(sorted(library.privacy.hidden() & self._ids)),
        )

    def _tables(self) -> tuple[list[StoredTable], list[StoredCell]]:
        library, tables, cells = self._library, [], list[StoredCell]()
        for table in library.tables.all():
            if targets := tuple(id for id in table.targets if id in self._ids):
                follow_reviews(library, table, rows := [row for row in library.rows(table) if row.id in self._ids])
                tables.append(replace(table, targets=targets))
                questions = {question.id: question for question in table.questions}
                for row in rows:
                    own, document = library.tables.cells_in(table.id, row.id), whole_document(library, row)
                    text = document.text if document else ""
                    cells += (
                        without_other_text(c, row, questions[c.question], text) for c in own if c.question in questions
                    )
        return tables, cells

    def _chats(self, members: Sequence[Member]) -> Iterator[Revision]:
        own = self._ids.union(*(member.all_caches for member in self._members))
        incomplete = {member.collection for member in members if member.id not in self._ids}
        for id in sorted(self._ids):
            for chat in self._library.chats.of(id):
                turns = self._library.chats.turns(chat.id)
                yield Revision(chat, 0, tuple(_as_sent(turn, own, id in incomplete) for turn in turns))


def _exportable(cache: Cache) -> Cache:
    if cache.state is State.DAMAGED:
        raise BadInputError(f"“{cache.name}” is damaged. {cache.problem}", "Rebuild it first.")
    return cache


def _cited(turn: Turn) -> set[str]:
    return {*turn.caches, *(passage.cache for passage in turn.passages or ()), *(q.cache for q in turn.quotes)} - {""}


def _as_sent(turn: Turn, own: Set[str], is_incomplete: bool) -> Turn:
    """Leave out a reply that may repeat or name a document which is not sent. A notice can name the sender's files."""
    earlier = tuple(_as_sent(each, own, is_incomplete) for each in turn.earlier)
    has_asked_others = is_incomplete or not own >= set(turn.together)
    if not own >= _cited(turn) or (has_asked_others and (turn.parts or not turn.sources)):
        return Turn(turn.question, _NOT_SENT, ending=Ending.FINISHED, earlier=earlier)
    consulted = turn.consulted.unnamed() if turn.consulted and has_asked_others else turn.consulted
    return replace(turn, notices=(), consulted=consulted, earlier=earlier)
