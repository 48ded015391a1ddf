"""Runs requests as generators of events that end in an outcome. Importing this imports MLX."""

import threading
from collections.abc import Generator
from typing import assert_never

from preheat.engine import backend
from preheat.errors import DiskError, NoMemoryError, NotFoundError, PreheatError, reason
from preheat.events import Event, Notice, Stage, Steps, Stop
from preheat.jobs import caching, forecast, reply, transfer
from preheat.jobs import requests as r
from preheat.jobs.build import Build, UnsavedError
from preheat.jobs.kit import fetch
from preheat.jobs.results import Cancelled, EngineReport, Failed, Finished, Outcome
from preheat.jobs.workbench import Workbench
from preheat.models.fingerprint import code_digest
from preheat.sources.gather import gather, read_document
from preheat.store.cachefile import with_suffix
from preheat.store.relocate import move_library
from preheat.store.settings import Home


class Runner:
    """Use it from one thread. Jobs may take turns at their yields."""

    def __init__(self, home: Home) -> None:
        self.bench = Workbench(home)
        self._unsaved: dict[str, Build] = {}

    def run(self, request: r.Request, cancel: threading.Event) -> Generator[Event, None, Outcome]:
        """Any exception that gets out of here is a bug."""
        backend.enter_thread()
        steps, stopped = self._steps(request), False
        try:
            while True:
                if cancel.is_set() and not stopped and not isinstance(request, r.SaveAgain):
                    stopped = True
                    yield steps.throw(Stop())
                else:
                    yield next(steps)
                yield from map(Notice, self.bench.take_notices())
        except StopIteration as end:
            return Cancelled(end.value) if stopped else Finished(end.value)
        except Stop:
            return Cancelled()
        except PreheatError as error:
            if isinstance(error, UnsavedError):
                self._unsaved[error.subject] = error.build
            return Failed(error.bare())
        except OSError as error:
            return Failed(DiskError(f"A file could not be used: {reason(error)}.", "Check the disk, and try again."))
        except (MemoryError, RuntimeError) as error:
            if not backend.is_out_of_memory(error):
                raise
            return Failed(NoMemoryError("The computer ran out of memory.", "Quit other apps, or use a smaller model."))
        finally:
            steps.close()

    def close(self) -> None:
        """Call this last on a thread that is about to end."""
        self._unsaved.clear()
        self.bench.unload()

    def _steps(self, request: r.Request) -> Steps[object]:
        bench = self.bench
        match request:
            case r.ReadSources():
                return (yield from gather(request.selection, request.known))
            case r.ReadDocument():
                return (yield from read_document(request.inputs, edited_last=request.edited_last))
            case r.Forecast():
                return (yield from forecast.estimate(bench, request))
            case r.Create():
                return (yield from caching.create(bench, request))
            case r.Resume():
                return (yield from caching.resume(bench, request.cache))
            case r.Update():
                return (yield from caching.update(bench, request))
            case r.PreviewUpdate():
                return (yield from caching.preview_update(bench, request.cache))
            case r.Rebuild():
                return (yield from caching.rebuild(bench, request))
            case r.SaveAgain():
                return (yield from self._save_again(request))
            case r.DiscardUnsaved():
                return self._unsaved.pop(request.cache, None) is not None
            case r.Prepare():
                return (yield from reply.prepare(bench, request.cache))
            case r.Ask():
                return (yield from reply.ask(bench, request))
            case r.ListTokens():
                return (yield from reply.list_tokens(bench, request))
            case r.Import():
                return (yield from transfer.import_file(bench, request))
            case r.Export():
                return (yield from transfer.export(bench, request))
            case r.Verify():
                return (yield from transfer.verify(bench, request.cache))
            case r.Locate():
                return (yield from transfer.locate(bench, request))
            case r.TrustCode():
                return (yield from self._trust(request.model))
            case r.MoveLibrary():
                return (yield from move_library(bench.home, bench.library, request.parent))
            case r.Unload():
                bench.unload()
                return self._report()
            case r.DescribeEngine():
                return self._report()
            case _:
                assert_never(request)

    def _save_again(self, request: r.SaveAgain) -> Steps[object]:
        if (build := self._unsaved.get(request.cache)) is None:
            raise NotFoundError("There is nothing left to save.")
        yield Stage("Saving")
        result = None
        try:
            if request.path:
                build.save_as(with_suffix(request.path))
            else:
                result = build.save_again()
        except PreheatError as error:
            raise UnsavedError(error, build) from error
        del self._unsaved[request.cache]
        return result

    def _trust(self, model: str) -> Steps[object]:
        home = self.bench.home
        if digest := code_digest((yield from fetch(model, weights=False))):
            home.change(trusted_code=tuple(dict.fromkeys([*home.settings().trusted_code, digest])))
        return None

    def _report(self) -> EngineReport:
        return EngineReport(backend.describe(), backend.warning(), self.bench.loaded_models(), backend.used_bytes())
