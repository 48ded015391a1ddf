"""What the menus and buttons do to caches: ask whatever needs asking, then submit a job."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, QUrl, Signal
from PySide6.QtGui import QDesktopServices, QGuiApplication
from PySide6.QtWidgets import QComboBox, QWidget

from preheat import macos, phrases
from preheat.errors import BusyError, Fix, PreheatError
from preheat.jobs import requests as r
from preheat.models.folder import title
from preheat.sources.document import Source
from preheat.sources.gather import absolute, pasted
from preheat.store.cachefile import SUFFIX, mlx_lm_command
from preheat.store.layouts import Layout
from preheat.store.library import Cache, Library
from preheat_gui.state import AppState
from preheat_gui.widgets import dialogs
from preheat_gui.widgets.buttons import Choice
from preheat_gui.widgets.labels import Label
from preheat_gui.widgets.layout import column, named
from preheat_resources import resource

SAMPLE = "Sample lease"
REVEAL = "Reveal in Finder" if macos.IS_MAC else "Show in Folder"


class Commands(QObject):
    chosen = Signal(str)

    def __init__(self, state: AppState, window: QWidget) -> None:
        super().__init__(window)
        self._state, self._window = state, window

    @property
    def _library(self) -> Library:
        if self._state.library is None:
            raise self._state.library_error or BusyError("The library is still opening.", "Try again in a moment.")
        return self._state.library

    def open_paths(self, paths: Sequence[str]) -> None:
        """Cache files are imported; anything else becomes a new cache."""
        sources = [path for path in paths if not path.lower().endswith(SUFFIX)]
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

    def import_files(self) -> None:
        def chosen(paths: list[str]) -> None:
            for path in paths:
                self._import(Path(path))

        dialogs.choose_files(self._window, "Import Caches", chosen, f"Caches (*{SUFFIX});;All files (*)")

    def resume(self, cache: Cache) -> None:
        self._state.submit(r.Resume(cache.id), f"Reading {cache.name}")

    def update(self, cache: Cache, add: Sequence[str] = ()) -> None:
        start = partial(self._state.submit, r.Update(cache.id, absolute(add)), f"Updating {cache.name}")
        changes = self._state.changes.get(cache.id)
        if changes and changes.vanished and not add:
            text = f"Gone: {phrases.listing(list(changes.vanished))}. The cache may hold the only copy of that text."
            dialogs.confirm(self._window, "Drop the sources that are gone?", text, "Update", start)
        else:
            start()

    def discard_update(self, cache: Cache) -> None:
        def discard() -> None:
            with self._library.lock(cache.id, f"“{cache.name}”"):
                self._library.discard_draft(cache.id)
            self._state.refresh()

        text = "What it has read and any sources that it added are dropped. The cache stays as it was."
        dialogs.confirm(self._window, "Discard the unfinished work?", text, "Discard", discard, risky=True)

    def add_files(self, cache: Cache) -> None:
        dialogs.choose_files(self._window, "Add Sources", partial(self.update, cache))

    def add_folder(self, cache: Cache) -> None:
        dialogs.choose_folder(self._window, "Add a Folder", lambda folder: self.update(cache, [folder]))

    def verify(self, cache: Cache) -> None:
        self._state.submit(r.Verify(cache.id), f"Verifying {cache.name}")

    def rebuild(self, cache: Cache) -> None:
        from preheat_gui.new_cache.model_picker import ModelPicker

        sheet, picker = dialogs.Sheet(self._window, "Rebuild Cache", "Rebuild"), ModelPicker(self._state, cache.model)
        about = Label(
            "The stored text is read again from the start. The name and the chats stay.", quiet=True, wrap=True
        )
        sheet.set_body(column(about, picker), 480)
        sheet.accepted.connect(
            lambda: self._state.submit(r.Rebuild(cache.id, picker.model), f"Rebuilding {cache.name}")
        )
        sheet.open()

    def rename(self, cache: Cache) -> None:
        dialogs.ask_name(
            self._window, "Rename Cache", cache.name, lambda name: self._edit(self._library.rename, cache.id, name)
        )

    def set_note(self, id: str, note: str) -> None:
        self._edit(self._library.set_note, id, note)

    def export(self, cache: Cache) -> None:
        sheet, formats = dialogs.Sheet(self._window, "Export Cache", "Export…"), named(QComboBox(), "Format")
        formats.addItems(["For Preheat, and mlx-lm 0.32 or later", "For mlx-lm 0.31 or earlier"])
        holds = (
            " It contains the full text of the sources, their paths and your note, but not the chats." * cache.has_text
        )
        sheet.set_body(
            column(Label(f"The file takes {phrases.size(cache.bytes)}.{holds}", quiet=True, wrap=True), formats), 440
        )

        def choose() -> None:
            layout = list(Layout)[formats.currentIndex()]
            submit = lambda path: self._state.submit(r.Export(cache.id, path, layout), f"Exporting {cache.name}")  # noqa: E731
            dialogs.choose_destination(self._window, "Export Cache", cache.name, SUFFIX, submit)

        sheet.accepted.connect(choose)
        sheet.open()

    def copy_command(self, cache: Cache) -> None:
        def command(library: Library = self._library) -> str:
            with library.reading(cache) as file:
                return mlx_lm_command(file, Path(cache.path))

        self._state.chores.run(command, self, QGuiApplication.clipboard().setText)

    def locate_model(self, cache: Cache) -> None:
        self._choose_model(cache.id, lambda request: self._state.submit(request, f"Checking the model of {cache.name}"))

    def delete(self, caches: Sequence[Cache]) -> None:
        what = f"“{phrases.one_line(caches[0].name, 60)}”" if len(caches) == 1 else f"{len(caches):,} caches"
        size = phrases.size(sum(cache.bytes for cache in caches))
        text = (
            f"This frees {size} once the Trash is emptied. Chats go too, unless you put it back within 30 days. "
            "Your source files are not touched."
        )

        def delete_all() -> None:
            for cache in caches:
                self._delete(cache)

        dialogs.confirm(self._window, f"Move {what} to the Trash?", text, "Move to Trash", delete_all)

    def remedies(self, error: PreheatError, cache: str, go: Callable[..., object]) -> list[Choice]:
        """Buttons for an error's fixes. They call `go` with the request to submit, or with none to try again."""

        def after(request: r.Request, job_title: str) -> None:
            self._state.submit(request, job_title).finished.connect(lambda _: go())

        def locate(request: r.Locate) -> None:
            after(request, f"Getting {title(request.model)}")

        def save_elsewhere() -> None:
            dialogs.choose_destination(
                self._window, "Save Cache", "Cache", SUFFIX, lambda path: go(r.SaveAgain(error.subject, path))
            )

        offers: dict[Fix, list[Choice]] = {
            Fix.RESUME: [("Resume", lambda: go(r.Resume(cache)))],
            Fix.SAVE_AGAIN: [("Retry", lambda: go(r.SaveAgain(error.subject))), ("Save Elsewhere…", save_elsewhere)],
            Fix.TRUST_CODE: [("Allow…", lambda: self._ask_to_trust(error, after))],
        }
        if known := self._state.caches.get(cache):
            offers[Fix.REBUILD] = [("Rebuild…", lambda: self.rebuild(known))]
            offers[Fix.LOCATE_MODEL] = [("Locate Model…", lambda: self._choose_model(cache, locate))]
            offers[Fix.DOWNLOAD_MODEL] = [
                ("Download…", lambda: self._ask_to_download(r.Locate(cache, error.subject), locate))
            ]
        return [choice for fix in error.fixes for choice in offers.get(fix, [])]

    def _create(self, request: r.Create) -> None:
        self._state.submit(request, f"Reading {request.name}")
        self.chosen.emit(request.cache)

    def _import(self, path: Path) -> None:
        job = self._state.submit(r.Import(path), f"Importing {path.name}")
        job.finished.connect(lambda cache: self.chosen.emit(cache.id))

    def _edit(self, change: Callable[[str, str], None], id: str, value: str) -> None:
        change(id, value)
        self._state.refresh()

    def _delete(self, cache: Cache) -> None:
        """Its jobs are stopped first."""
        jobs = [job for job in self._state.jobs.values() if job.cache == cache.id]
        for job in jobs:
            job.stop()
        if jobs:
            jobs[0].ended.connect(lambda _: self._delete(cache))
        else:
            self._state.chores.run(partial(self._library.delete, cache), self, lambda _: self._state.refresh())

    def _choose_model(self, cache: str, then: Callable[[r.Locate], object]) -> None:
        dialogs.choose_folder(self._window, "Locate the Model’s Folder", lambda folder: then(r.Locate(cache, folder)))

    def _ask_to_download(self, request: r.Locate, then: Callable[[r.Locate], object]) -> None:
        def size() -> int:
            from preheat.models.download import ask_hub

            return sum(ask_hub(request.model).weights.values())

        def ask(size: int) -> None:
            text = f"{request.model} takes {phrases.size(size)}, and comes from huggingface.co."
            dialogs.confirm(self._window, f"Download {title(request.model)}?", text, "Download", lambda: then(request))

        self._state.chores.run(size, self, ask)

    def _ask_to_trust(self, error: PreheatError, then: Callable[[r.Request, str], object]) -> None:
        allow = partial(then, r.TrustCode(error.subject), f"Allowing {title(error.subject)}")
        text = f"It can do anything that you can do on this computer. {error.remedy}"
        dialogs.confirm(
            self._window, f"Run the code that comes with {title(error.subject)}?", text, "Allow", allow, risky=True
        )


def reveal(path: Path) -> None:
    if macos.IS_MAC:
        macos.reveal_in_finder(path)
    else:
        QDesktopServices.openUrl(QUrl.fromLocalFile(path.parent))
