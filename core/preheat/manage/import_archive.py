"""Puts all that an archive holds into the library, or nothing."""

import sqlite3
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from preheat import phrases
from preheat.errors import ContextFullError, DamagedError, PreheatError
from preheat.events import Notice, Stage, as_stage
from preheat.ingest.space import keep_within_limit
from preheat.jobs.request import Request
from preheat.jobs.writing import new_name, writing
from preheat.manage.models import with_model
from preheat.manage.transfer import check_named_model
from preheat.runtime.runtime import Runtime
from preheat.steps import Steps, Stop, followed, on_model_thread
from preheat.store import atomic
from preheat.store.archive.contents import Contents, checked_record
from preheat.store.archive.file import ArchiveReader, reading_archive
from preheat.store.arrivals import Arrival
from preheat.store.cachefile import open_cache, write_cache
from preheat.store.layers import Layer
from preheat.store.listing import Cache, Collection
from preheat.store.lookup import distinct_name
from preheat.store.members import RebuildChoice
from preheat.store.paths import check_room, new_id
from preheat.store.private_texts import PrivateTexts
from preheat.store.record import Record


@dataclass(frozen=True)
class ImportArchive(Request[Cache | Collection]):
    """The result is the archive's first target. All ids are made from `seed`, so a restarted job imports only once.

    `model` says where the model is. What came as text only is to be read with it, even if it is another.
    """

    path: Path
    model: str | None = None
    seed: str = field(default_factory=new_id)

    def run(self, runtime: Runtime) -> Steps[Cache | Collection]:
        library = runtime.store.library()
        try:
            with (
                (yield from writing(runtime, self.seed, self.path.name)),
                reading_archive(self.path, self.seed) as archive,
            ):
                library.arrivals.end(self.seed)
                if not library.get(archive.contents.caches[0]):
                    yield from _Import(runtime, archive, self).run()
        except DamagedError as error:
            raise DamagedError(f"“{self.path.name}” cannot be imported. {error.cause}", "Ask for it again.") from error
        yield from keep_within_limit(runtime, arrived=archive.contents.caches)
        return library.resolve(archive.contents.targets[0]).as_result()


class _Import:
    def __init__(self, runtime: Runtime, archive: ArchiveReader, request: ImportArchive) -> None:
        self._runtime, self._library, self._archive, self._request = runtime, runtime.store.library(), archive, request
        self._contents, self._reservations = archive.contents, ExitStack()
        self._private = PrivateTexts(self._library)
        self._names = self._library.names() | set(runtime.reserved_names)
        self._records: dict[str, tuple[str, str]] = {}
        self._checked: set[tuple[str, str]] = set()
        self._has_unread = False

    def run(self) -> Steps[None]:
        library, contents = self._library, self._contents
        check_room(library.paths.free_bytes(), sum(self._archive.sizes) + max(self._archive.sizes))
        library.arrivals.put(arrival := Arrival(self._request.seed, contents.caches))
        with self._reservations:
            try:
                for number in range(len(contents.caches)):
                    stage = Stage("Unpacking", number, len(contents.caches))
                    yield from followed(self._add_cache(number), partial(as_stage, stage))
                library.arrivals.complete(arrival, partial(self._add_rows, (yield from self._named())))
            finally:
                # If this fails too, as on a full disk, the next opening of the library does it.
                with suppress(PreheatError):
                    library.arrivals.end(arrival.id)
        with suppress(Stop):
            yield from map(Notice, self._notices())

    def _add_cache(self, number: int) -> Steps[None]:
        id = self._contents.caches[number]
        with atomic.scratch_beside(draft := self._library.paths.draft(id)) as scratch:
            yield from self._archive.unpack(number, scratch)
            with open_cache(scratch) as file:
                layers = [] if file.record.is_unread else file.layers
                record = yield from self._with_model(replace(checked_record(file.record), id=id), layers)
                name = distinct_name(record.name, self._names)
                if id in self._contents.targets:
                    name = yield from self._reserved(record.name)
                self._names.add(name)
                for notice in self._private.follow(id, name, record.document):
                    yield Notice(notice)
                yield from write_cache(draft, layers, replace(record, name=name), expected=record.checksum)
        self._records[id], self._has_unread = (name, record.model), self._has_unread or not layers

    def _with_model(self, record: Record, layers: list[Layer]) -> Steps[Record]:
        from preheat.ingest.versions import NextVersion, RebuildOptions
        from preheat.runtime.plan import plan_prefill
        from preheat.runtime.reuse import Reuse

        runtime, model = self._runtime, self._request.model
        if model and layers:
            return (yield from with_model(runtime, record, layers, model))
        if model and record.document.text:
            version = yield from RebuildOptions(runtime, RebuildChoice(model)).apply(NextVersion(record))
            assert version.handle
            plan = yield from plan_prefill(runtime, version.handle, version.record, Reuse())
            if isinstance(plan.problem, ContextFullError):
                raise ContextFullError(plan.problem.cause, "Import it without a model, and then change its model.")
            return plan.record
        if layers and (record.model, record.lineage) not in self._checked:
            self._checked.add((record.model, record.lineage))
            yield from on_model_thread(check_named_model(runtime, record, layers))
        return record

    def _reserved(self, wanted: str) -> Steps[str]:
        reservation, name = yield from new_name(self._runtime, wanted)
        self._reservations.enter_context(reservation)
        return name

    def _named(self) -> Steps[Contents]:
        """A collection gets a name of its own, and the model that the user gave for its caches."""
        contents, collections = self._contents, []
        for stored in contents.collections:
            own = (
                self._records[id][1] for each in contents.members if each.collection == stored.id for id in each.caches
            )
            model = next(own, stored.model) if self._request.model else stored.model
            collections.append(replace(stored, name=(yield from self._reserved(stored.name)), model=model))
        return replace(contents, collections=tuple(collections))

    def _add_rows(self, contents: Contents, database: sqlite3.Connection) -> None:
        library = self._library
        library.privacy.mark_in(database, contents.private)
        library.collections.stored.put_into(database, contents.collections)
        library.collections.members.put_into(database, contents.members)
        library.tables.put_into(database, contents.tables, contents.cells)
        for revision in contents.chats:
            library.chats.save_into(database, revision)

    def _notices(self) -> list[str]:
        targets, notices = self._contents.targets, []
        if len(targets) > 1:
            notices.append(
                f"Imported {phrases.listing([f'“{self._library.resolve(id).name}”' for id in targets], 10)}."
            )
        if self._contents.private:
            notices.append("What was private where it came from is private here too.")
        if self._has_unread:
            notices.append("It came as text only. Resume to have the model read it.")
        return notices
