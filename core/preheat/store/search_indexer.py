"""Updates the search index from the library, in steps that each lock the index only briefly."""

import os
from collections.abc import Sequence
from itertools import islice

from preheat.errors import DamagedError, DiskError, NotFoundError, TooNewError
from preheat.events import Stage
from preheat.sources.document import Document
from preheat.sources.passages.stretches import Stretch, stretches
from preheat.steps import Steps
from preheat.store.library import Library
from preheat.store.listing import Cache
from preheat.store.search.file import SearchIndex
from preheat.store.search.hits import HitKind
from preheat.tables.cells import StoredCell
from preheat.tables.findings import best_supported, distinct
from preheat.tables.questions import Question

_LABEL = "Indexing for search"
_STRETCHES_IN_A_STEP = 200
_CHANGES_IN_A_STEP = 100


def stamp_of(cache: Cache) -> str:
    return f"{cache.updated!r} {cache.total_tokens} {cache.has_text}"


def update_index(library: Library, caches: Sequence[Cache]) -> Steps[None]:
    """This yields only if there is more to do. `caches` are all the library's caches."""
    yield from _index_catalogue(library)
    with library.search.open() as index:
        known = index.stamps(HitKind.TEXT)
    listed = {cache.id: cache for cache in caches}
    yield from index_texts(library, caches[::-1], [id for id in known if id not in listed])


def index_texts(library: Library, caches: Sequence[Cache], gone: Sequence[str] = ()) -> Steps[None]:
    """Bring the index up to these caches, and drop the texts of those that have `gone`."""
    with library.search.open() as index:
        known = index.stamps(HitKind.TEXT)
    due = [*gone, *(cache.id for cache in caches if known.get(cache.id) != stamp_of(cache))]
    for done, id in enumerate(due):
        yield (stage := Stage(_LABEL, done, len(due)))
        if cache := library.get(id):
            yield from _add_text(library, cache, stage)
        else:
            with library.search.open() as index:
                index.remove(id)


def _add_text(library: Library, cache: Cache, stage: Stage) -> Steps[None]:
    """Two jobs may index a cache at once, or one may continue a stopped one. They produce the same stretches."""
    try:
        document = library.record(cache).document
    except (DamagedError, TooNewError):
        document = Document()
    except (DiskError, NotFoundError):  # The next search tries again.
        return
    names = (Stretch(span.start, span.name, "", 0) for span in document.spans if not span.is_pasted)
    rest = enumerate(each for some in (names, stretches(document)) for each in some)
    unfinished = f"{stamp_of(cache)}, in part"
    while True:
        some = list(islice(rest, _STRETCHES_IN_A_STEP))
        with library.search.open() as index:
            owner = index.owner(cache.id)
            is_begun = owner is not None and owner.stamp == unfinished
            is_first = not some or some[0][0] == 0
            if (
                not os.path.exists(cache.path)
                or (owner and owner.stamp == stamp_of(cache))
                or not (is_begun or is_first)
            ):
                return
            number = owner.number if owner and is_begun else index.begin(HitKind.TEXT, cache.id)
            index.add(number, some)
            is_whole = len(some) < _STRETCHES_IN_A_STEP
            index.stamp(number, stamp_of(cache) if is_whole else unfinished)
        if is_whole:
            return
        yield stage


def _index_catalogue(library: Library) -> Steps[None]:
    """Index chats and cells from the catalogue's change log. A restored or moved catalogue is indexed again."""
    catalogue = library.catalogue
    while True:
        with library.search.open() as index:
            ((latest,),) = catalogue.query("SELECT coalesce(max(revision), 0) FROM changes")
            identity = str(catalogue.path.stat().st_ino if catalogue.path.exists() else 0)
            since = index.fact("revision")
            if not isinstance(since, int) or since > latest or index.fact("catalogue") != identity:
                for id in [*index.stamps(HitKind.CHAT), *index.stamps(HitKind.TABLE)]:
                    index.remove(id)
                index.set_fact("catalogue", identity)
                index.set_fact("revision", since := 0)
            sql = "SELECT revision, id FROM changes WHERE revision > ? ORDER BY revision LIMIT ?"
            changes = catalogue.query(sql, since, _CHANGES_IN_A_STEP)
            if changes:
                _index_changes(library, index, [id for _, id in changes])
                index.set_fact("revision", changes[-1][0])
        if len(changes) < _CHANGES_IN_A_STEP:
            return
        yield Stage(_LABEL, changes[-1][0], latest)


def _index_changes(library: Library, index: SearchIndex, ids: list[str]) -> None:
    chats, cells = library.chats.among(ids), library.tables.cells_among(ids)
    tables = library.tables.all(deleted_too=True) if cells else []
    questions = {each.id: each for table in tables for each in table.questions}
    for id in ids:
        # The log also names caches that were renamed or asked, and only their owners have stamps.
        if (owner := index.owner(id)) and not owner.stamp:
            index.remove(id)
    for chat in chats:
        turns = library.chats.turns(chat.id)
        asked = {id for turn in turns for version in turn.versions for id in (*version.caches, *version.together)}
        texts = [f"{turn.question}\n{turn.reply}" for turn in turns]
        # A title that is only the start of the first question would find that turn twice.
        titles = [] if turns and " ".join(texts[0].split()).startswith(chat.title.rstrip("…")) else [chat.title]
        numbered = [*((0, title) for title in titles), *enumerate(texts)]
        own = (Stretch(position, text, chat.title) for position, text in numbered)
        index.add(index.begin(HitKind.CHAT, chat.id, [chat.cache, *asked]), enumerate(own))
    for cell in cells:
        if (question := questions.get(cell.question)) and (text := _text_of(cell, question)):
            number = index.begin(HitKind.TABLE, cell.id, [finding.cache for finding in cell.findings])
            index.add(number, [(0, Stretch(0, text, question.text))])


def _text_of(cell: StoredCell, question: Question) -> str:
    reply = cell.correction or " / ".join(each.reply for each in distinct(best_supported(cell.findings)))
    return f"{question.text}\n{reply}" if reply else ""
