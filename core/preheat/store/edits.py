"""What the user has changed about a cache since its file was written."""

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from preheat import phrases
from preheat.errors import BadInputError, PreheatError
from preheat.store.catalogue.database import Catalogue
from preheat.store.listing import Cache
from preheat.store.record import Record

_USE_NOTED_EVERY_SECONDS = 600


class Edits:
    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue

    def applied(self, cache: Cache, record: Record) -> Record:
        moved = self._catalogue.query("SELECT adapter FROM edits WHERE id = ? AND adapter NOT NULL", cache.id)
        recipe = replace(record.recipe, adapter=moved[0][0]) if moved else record.recipe
        return replace(record, id=cache.id, name=cache.name, note=cache.note, model=cache.model, recipe=recipe)

    def rename(self, id: str, name: str) -> None:
        self._set(id, name=checked_name(name))

    def set_note(self, id: str, note: str) -> None:
        self._set(id, note=phrases.well_formed(note))

    def note_use(self, cache: Cache) -> None:
        """This only decides which caches are freed first, so it is written seldom, and may fail."""
        if (now := time.time()) - cache.last_used > _USE_NOTED_EVERY_SECONDS:
            with suppress(PreheatError):
                self._set(cache.id, last_used=now)

    def note_arrival(self, ids: Sequence[str]) -> None:
        """An imported file has the dates of the library that it came from."""
        sql = "INSERT INTO edits (id, last_used) VALUES (?, ?) ON CONFLICT DO UPDATE SET last_used = excluded.last_used"
        if ids:
            self._catalogue.write(lambda database: database.executemany(sql, [(id, time.time()) for id in ids]))

    def relocate_model(self, id: str, model: str, adapter: str | None) -> None:
        self._set(id, model=model, adapter=adapter)

    def forget_relocation(self, id: str) -> None:
        if self._catalogue.query("SELECT 1 FROM edits WHERE id = ? AND coalesce(model, adapter) NOT NULL", id):
            self._set(id, model=None, adapter=None)

    def _set(self, id: str, **values: object) -> None:
        columns, marks = ", ".join(values), ", ".join("?" * len(values))
        changes = ", ".join(f"{column} = excluded.{column}" for column in values)
        sql = f"INSERT INTO edits (id, {columns}) VALUES (?, {marks}) ON CONFLICT DO UPDATE SET {changes}"
        self._catalogue.execute(sql, id, *values.values())


def checked_name(name: str) -> str:
    if not (name := phrases.one_line(name)):
        raise BadInputError("The name is empty.", "Type a name.")
    return name
