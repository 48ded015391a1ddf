"""The commands that remove, locate, join or separate sources, and change the instructions."""

import os
from collections.abc import Sequence
from functools import lru_cache

from PySide6.QtWidgets import QWidget

from preheat import phrases
from preheat.ingest.requests import Separate, Update
from preheat.sources.amendments import suggested_joins
from preheat.sources.document import Span, is_received
from preheat.sources.gather import absolute
from preheat.store.library import Library
from preheat.store.listing import CollectedDocument
from preheat.store.target import Target
from preheat_gui.state.app import AppState
from preheat_gui.widgets import dialogs


class EditCommands:
    def __init__(self, state: AppState, window: QWidget) -> None:
        self._state, self._window = state, window

    def missing(self, target: Target) -> str:
        """Returns the first of the target's files and folders that is missing, or an empty string."""
        changes = self._state.sources.changes.get(target.id)
        return changes.missing[0] if changes is not None and changes.missing else ""

    def locatable(self, target: Target) -> str:
        """As `missing`, but it may also be a source that was received from another computer."""
        changes = self._state.sources.changes.get(target.id)
        return next(iter(changes.missing + changes.received), "") if changes is not None else ""

    def locate_sources(self, target: Target) -> None:
        old, ids = self.locatable(target), [each.id for each in target.caches]

        def is_file(library: Library) -> bool:
            return any(span.path == old for id in ids for span in library.index.manifest(id).spans)

        def choose(is_file: bool) -> None:
            title = f"Locate “{os.path.basename(old)}”"
            if is_file:
                dialogs.choose_files(self._window, title, lambda paths: relink(paths[0]), within=os.path.dirname(old))
            else:
                dialogs.choose_folder(self._window, title, relink, within=os.path.dirname(old))

        def relink(new: str) -> None:
            update = Update(target.id, relink=((old, absolute([new])[0]),))
            before = f"Received as: {os.path.basename(old)}" if is_received(old) else f"Old location: {old}"
            self._open(target, update, "Locate Sources", f"{before}\nNew location: {new}", "Use This")

        self._state.library.run(is_file, self._window, choose)

    def remove_sources(self, target: Target, spans: Sequence[Span]) -> None:
        names = phrases.listing([f"“{phrases.one_line(span.name, 60)}”" for span in spans], 3)
        about = f"The text of {names} is removed from the cache and from search. Earlier replies may still quote it."
        update = Update(target.id, remove=tuple(span.path for span in spans))
        self._open(target, update, "Remove Sources", about, "Remove")

    def change_instructions(self, target: Target) -> None:
        def edit(present: str) -> None:
            about = "The model reads the instructions before the text, and they apply to every chat."
            self._open(target, Update(target.id, instructions=present), "Instructions", about, "Change")

        self._state.library.run(lambda library: library.instructions(target), self._window, edit)

    def document_of(self, id: str) -> tuple[Target, CollectedDocument] | None:
        """Returns the collection and the document that a document's id or a part's id stands for."""
        for collection in self._state.library.collections:
            for document in collection.documents:
                if document.caches and id in (document.id, *(cache.id for cache in document.caches)):
                    return collection, document
        return None

    def can_read_together(self, id: str) -> bool:
        return bool((found := self.document_of(id)) and len(found[0].documents) > 1)

    def can_separate(self, id: str) -> bool:
        return bool((found := self.document_of(id)) and found[1].joined)

    def read_together(self, id: str) -> None:
        from preheat_gui.editing.join_sheet import JoinSheet

        if found := self.document_of(id):
            collection, document = found
            # An amendment is added to its contract, and not the other way round.
            contracts = (id for id, own in _amendments(collection).items() if document.id in own)
            document = next((each for id in contracts for each in collection.documents if each.id == id), document)
            JoinSheet(
                self._window, self._state, collection, document, _amendments(collection).get(document.id, [])
            ).open()

    def separate(self, id: str) -> None:
        if found := self.document_of(id):
            self._state.jobs.submit(Separate(found[1].id), f"Separating {found[1].name}")

    def suggested_joins(self, collection: Target) -> dict[str, list[str]]:
        """Returns the ids of the amendments of each document, without those that the user has declined."""
        declined = str(self._state.ui_state.value("kept apart", "")).split()
        return {id: own for id, own in _amendments(collection).items() if not set(own).issubset(declined)}

    def decline_join(self, amendments: Sequence[str]) -> None:
        declined = str(self._state.ui_state.value("kept apart", "")).split()
        self._state.ui_state.setValue("kept apart", " ".join([*declined, *amendments]))
        self._state.library.refresh()

    def _open(self, target: Target, update: Update, heading: str, about: str, verb: str) -> None:
        from preheat_gui.editing.sheet import EditSheet

        EditSheet(self._window, self._state, target, update, (heading, about, verb)).open()


def _amendments(collection: Target) -> dict[str, list[str]]:
    return _amendments_among(tuple((each.id, each.name) for each in collection.documents if each.caches))


@lru_cache(1)
def _amendments_among(names: tuple[tuple[str, str], ...]) -> dict[str, list[str]]:
    """The page asks at every change of a job, and a collection can have thousands of names."""
    return suggested_joins(dict(names))
