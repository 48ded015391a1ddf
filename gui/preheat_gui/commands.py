"""The commands behind menus and buttons. Each asks the user for what it needs, then submits a job."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QGuiApplication
from PySide6.QtWidgets import QWidget

from preheat import phrases
from preheat.errors import Fix, PreheatError
from preheat.ingest.requests import Collect, Create, Resume, SkipReading, Update
from preheat.ingest.save_again import SaveAgain
from preheat.jobs.request import Request
from preheat.manage.import_archive import ImportArchive
from preheat.manage.inspection import Verify
from preheat.manage.models import DownloadSize, EngineReport, Locate, TrustCode, Unload
from preheat.manage.transfer import Import
from preheat.models.folder import title
from preheat.sources.document import Source
from preheat.sources.gather import absolute, pasted
from preheat.store.archive.file import ARCHIVE_SUFFIX, is_archive
from preheat.store.cachefile import SUFFIX, mlx_lm_command
from preheat.store.library import Library
from preheat.store.listing import Cache
from preheat.store.target import Target
from preheat_gui.editing.commands import EditCommands
from preheat_gui.state.app import AppState
from preheat_gui.storage.commands import StorageCommands
from preheat_gui.widgets import dialogs
from preheat_gui.widgets.buttons import ButtonSpec
from preheat_resources import resource

SAMPLE = "Sample lease"


class Commands(QObject):
    chosen = Signal(str)
    chat_wanted = Signal(str, str)

    def __init__(self, state: AppState, window: QWidget) -> None:
        super().__init__(window)
        self._state, self._window = state, window
        self.storage, self.edit = StorageCommands(state, window), EditCommands(state, window)

    def open_paths(self, paths: Sequence[str]) -> None:
        """Imports the archives and cache files among the paths, and opens the New Cache sheet for the others."""
        sources = [path for path in paths if not path.lower().endswith((SUFFIX, ARCHIVE_SUFFIX))]
        for path in paths:
            if path not in sources:
                self._import(Path(path))
        if sources:
            self.new_cache(absolute(sources))

    def new_cache(self, inputs: Sequence[str | Source] = (), name: str = "") -> None:
        from preheat_gui.new_cache.sheet import NewCacheSheet

        sheet = next((sheet for sheet in self._window.findChildren(NewCacheSheet) if sheet.isVisible()), None)
        if sheet is None:
            sheet = NewCacheSheet(self._window, self._state, self.remedies)
            sheet.submitted.connect(self._create)
            sheet.open()
        sheet.add(inputs, name)

    def try_sample(self) -> None:
        self.new_cache([pasted(resource(f"{SAMPLE}.md").read_text("utf-8"), SAMPLE)], SAMPLE)

    def open_files(self) -> None:
        dialogs.choose_files(self._window, "Open Documents or Caches", self.open_paths)

    def resume(self, target: Target) -> None:
        self._state.jobs.submit(Resume(target.id), f"Reading {target.name}")

    def update(self, target: Target, add: Sequence[str] = (), then: Callable[[], object] = lambda: None) -> None:
        def start() -> None:
            job = self._state.jobs.submit(Update(target.id, absolute(add)), f"Updating {target.name}")
            job.finished.connect(lambda _: then())

        changes = self._state.sources.changes.get(target.id)
        if changes and changes.vanished and not add:
            text = (
                f"Not found: {phrases.listing(list(changes.vanished))}. The cache may hold the only copy of the text."
            )
            heading, locate = "Remove the missing sources?", partial(self.edit.locate_sources, target)
            if changes.missing:
                heading = f"The source “{Path(changes.missing[0]).name}” is no longer where it was."
                text = "If it was moved or renamed, locate it. Otherwise the update removes its text."
                dialogs.confirm(self._window, heading, text, "Locate…", locate, otherwise=("Update Without It", start))
            else:
                dialogs.confirm(self._window, heading, text, "Update", start)
        else:
            start()

    def discard_update(self, target: Target) -> None:
        discard = partial(self._state.library.edit, lambda library: library.discard_updates(target))
        text = "The update’s progress and any sources that it added are discarded. The old version stays."
        dialogs.confirm(self._window, "Discard the unfinished update?", text, "Discard", discard, risky=True)

    def add_files(self, target: Target) -> None:
        dialogs.choose_files(self._window, "Add Sources", partial(self.update, target))

    def add_folder(self, target: Target) -> None:
        dialogs.choose_folder(self._window, "Add a Folder", lambda folder: self.update(target, [folder]))

    def verify(self, target: Target) -> None:
        self._state.jobs.submit(Verify(target.id), f"Verifying {target.name}")

    def rebuild(self, targets: Sequence[Target], *, is_change: bool = False) -> None:
        from preheat_gui.editing.rebuild_sheet import RebuildSheet

        RebuildSheet(self._window, self._state, targets, is_change=is_change).open()

    def keep_current(self, targets: Sequence[Target], is_on: bool, *, fills_tables: bool = False) -> None:
        """A document is kept up to date with its collection."""
        library_state = self._state.library
        upkeeps = ((library_state.upkeep_of(each.id), library_state.with_parents(each.id)[-1]) for each in targets)
        ids = dict.fromkeys(upkeep.id if upkeep else top for upkeep, top in upkeeps)

        def change(library: Library) -> None:
            for id in ids:
                library.keep_current(library.resolve(id), is_on, fills_tables=fills_tables)

        library_state.edit(change)

    def rename(self, target: Target) -> None:
        def rename(name: str) -> None:
            self._state.library.edit(lambda library: library.collections.rename(target.id, name))

        dialogs.ask_name(self._window, f"Rename {target.kind.capitalize()}", target.name, rename)

    def put_in_collection(self, targets: Sequence[Target]) -> None:
        from preheat_gui.library.collection_sheet import AddToCollectionSheet

        if caches := [cache for target in targets for cache in target.caches]:
            AddToCollectionSheet(self._window, self._state, caches, self.chosen.emit).open()

    def take_out(self, cache: Cache) -> None:
        """Takes a cache out of its collection. If the cache is a part, its whole document is taken out."""
        library_state = self._state.library
        take_out = partial(library_state.edit, lambda _: self._state.store.take_out_of_collection(cache))
        parent = library_state.targets[library_state.parents[cache.id]]
        if parent.id in library_state.parents:
            heading = f"Take all of “{phrases.one_line(parent.name, 60)}” out of its collection?"
            text = "Its chats, table rows and corrections are deleted. Each part stays as a separate cache."
        elif library_state.tables_of(parent.id):
            heading = f"Take “{phrases.one_line(cache.name, 60)}” out of its collection?"
            text = "Its table row and your corrections are deleted. The cache stays in the library."
        else:
            take_out()
            return
        dialogs.confirm(self._window, heading, text, "Take Out", take_out, risky=True)

    def skip_document(self, target: Target) -> None:
        """Stops reading one document of a collection. The collection's job continues with the others."""
        self._state.jobs.submit(SkipReading(tuple(cache.id for cache in target.caches)))

    def open_settings(self) -> None:
        from preheat_gui.settings_sheet import SettingsSheet

        SettingsSheet(self._window, self._state).open()

    def open_storage(self, tab: str = "Caches") -> None:
        from preheat_gui.storage.sheet import StorageSheet

        StorageSheet(self._window, self._state, tab).open()

    def open_serving(self) -> None:
        from preheat_gui.serving.sheet import ServingSheet

        ServingSheet(self._window, self._state).open()

    def set_private(self, targets: Sequence[Target], is_private: bool) -> None:
        self._state.library.edit(lambda library: library.set_private([each.id for each in targets], is_private))

    def unload_model(self) -> None:
        def report(engine: EngineReport) -> None:
            text = "A model that is in use stays loaded." if engine.loaded_models else "The model has been unloaded."
            self._state.status_posted.emit(text, None)

        self._state.jobs.submit(Unload()).finished.connect(report)

    def export(self, targets: Sequence[Target]) -> None:
        from preheat_gui.storage.export_sheet import ExportSheet

        ExportSheet(self._window, self._state, targets).open()

    def copy_command(self, cache: Cache) -> None:
        def command(library: Library) -> str:
            with library.reading(cache) as file:
                return mlx_lm_command(file, Path(cache.path))

        self._state.library.run(command, self, QGuiApplication.clipboard().setText)

    def locate_model(self, target: Target) -> None:
        heading = f"Checking the model of {target.name}"
        self._choose_model(target.id, lambda request: self._state.jobs.submit(request, heading))

    def remedies(self, error: PreheatError, cache: str, retry: Callable[..., object]) -> list[ButtonSpec]:
        """Returns buttons for an error's fixes. Each calls `retry`, with a request to submit or with no argument."""

        def after(request: Request[object], job_title: str) -> None:
            self._state.jobs.submit(request, job_title).finished.connect(lambda _: retry())

        def locate(request: Locate) -> None:
            after(request, f"Getting {title(request.model)}")

        def save_to(path: Path) -> None:
            retry(SaveAgain(error.subject, path))

        save_elsewhere = partial(dialogs.choose_destination, self._window, "Save Cache", "Cache", SUFFIX, save_to)
        by_fix: dict[Fix, list[ButtonSpec]] = {
            Fix.RESUME: [("Resume", partial(retry, Resume(cache)))],
            Fix.SAVE_AGAIN: [("Retry", lambda: retry(SaveAgain(error.subject))), ("Save Elsewhere…", save_elsewhere)],
            Fix.TRUST_CODE: [("Allow…", lambda: self._ask_to_trust(error, after))],
        }
        targets = self._state.library.targets
        if cache in targets and not targets[cache].cache and error.subject in self._state.library.caches:
            cache = error.subject
        if known := targets.get(cache):
            by_fix[Fix.ERASE] = [("Erase…", lambda: self.storage.erase_now(known, retry))]
            by_fix[Fix.REBUILD] = [("Rebuild…", lambda: self.rebuild([known]))]
            by_fix[Fix.LOCATE_MODEL] = [("Locate Model…", lambda: self._choose_model(cache, locate))]
            download = partial(self._ask_to_download, Locate(cache, error.subject), locate)
            by_fix[Fix.DOWNLOAD_MODEL] = [("Download…", download)]
        return [choice for fix in error.fixes for choice in by_fix.get(fix, [])]

    def _create(self, request: Create | Collect) -> None:
        self._state.jobs.submit(request, f"Reading {request.name}")
        self.chosen.emit(request.cache)

    def _import(self, path: Path) -> None:
        job = self._state.jobs.submit(
            ImportArchive(path) if is_archive(path) else Import(path), f"Importing {path.name}"
        )
        job.finished.connect(lambda new: self._state.library.when_listed(self, partial(self.chosen.emit, new.id)))

    def _choose_model(self, cache: str, then: Callable[[Locate], object]) -> None:
        dialogs.choose_folder(self._window, "Locate the Model’s Folder", lambda folder: then(Locate(cache, folder)))

    def _ask_to_download(self, request: Locate, then: Callable[[Locate], object]) -> None:
        def ask(size: int) -> None:
            text = f"{request.model} takes {phrases.size(size)}, and comes from huggingface.co."
            dialogs.confirm(self._window, f"Download {title(request.model)}?", text, "Download", lambda: then(request))

        job = self._state.jobs.submit(DownloadSize(request.model), f"Looking for {title(request.model)}")
        job.finished.connect(ask)

    def _ask_to_trust(self, error: PreheatError, then: Callable[[Request[object], str], object]) -> None:
        allow = partial(then, TrustCode(error.subject), f"Allowing {title(error.subject)}")
        text = f"This code can do anything that you can do on this computer. {error.remedy}"
        heading = f"Run the code that comes with {title(error.subject)}?"
        dialogs.confirm(self._window, heading, text, "Allow", allow, risky=True)
