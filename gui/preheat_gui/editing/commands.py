"""The commands that remove a source, locate one that has moved, and change the instructions."""

import os
from collections.abc import Sequence

from PySide6.QtWidgets import QWidget

from preheat import phrases
from preheat.ingest.requests import Update
from preheat.sources.document import Span, is_received
from preheat.sources.gather import absolute
from preheat.store.library import Library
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

    def _open(self, target: Target, update: Update, heading: str, about: str, verb: str) -> None:
        from preheat_gui.editing.sheet import EditSheet

        EditSheet(self._window, self._state, target, update, (heading, about, verb)).open()
