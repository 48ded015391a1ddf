"""The Python API: each job as a plain call."""

import operator
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from preheat import phrases
from preheat.conversation import Sampling
from preheat.errors import BadInputError, PreheatError
from preheat.events import Event, Notice, Progress, ReplyText, finish
from preheat.jobs import requests as r
from preheat.jobs.results import Answer, Estimate, Failed, Finished
from preheat.sources.document import Document, Source
from preheat.sources.gather import absolute, pasted
from preheat.store.layouts import Layout
from preheat.store.library import Cache, Library
from preheat.store.record import Recipe
from preheat.store.settings import Home

if TYPE_CHECKING:
    from preheat.jobs.runner import Runner

__all__ = ["Answer", "Cache", "Estimate", "Notice", "Preheat", "PreheatError", "Progress", "ReplyText"]

PathLike = str | os.PathLike[str]
Sources = PathLike | Sequence[PathLike | Source]


class Preheat:
    """A library of caches, and the model that was used last. Call it from one thread; only `stop` is for any thread.

    `on_event` is called with a Progress after each chunk, a ReplyText for each piece of a reply and a Notice for each
    warning. It must ignore events of other types.
    """

    def __init__(self, home: PathLike | None = None, *, on_event: Callable[[Event], object] | None = None) -> None:
        self.on_event = on_event
        self._home = Home(home)
        self._runner: Runner | None = None
        self._cancel = threading.Event()

    def create(
        self,
        sources: Sources = (),
        *,
        model: PathLike,
        text: str | None = None,
        token_ids: Iterable[int] | None = None,
        name: str = "",
        instructions: str = "",
        adapter: PathLike | None = None,
        chunk: int | None = None,
        kv_bits: int | None = None,
        max_kv_size: int | None = None,
        edited_last: bool = False,
    ) -> Cache | None:
        """Read files, folders and `text`, or else `token_ids`. None if it was stopped before the first token."""
        if token_ids is not None and (sources or text is not None or instructions):
            raise BadInputError("Token ids cannot be combined with text.", "Give one or the other.")
        content = self._read(sources, text, edited_last) if token_ids is None else tuple(map(operator.index, token_ids))
        recipe = _recipe(instructions, adapter, chunk, kv_bits, max_kv_size)
        if content is None:
            return None
        return cast("Cache | None", self._run(r.Create(content, os.fspath(model), name, recipe)))

    def estimate(
        self,
        sources: Sources = (),
        *,
        model: PathLike,
        text: str | None = None,
        instructions: str = "",
        adapter: PathLike | None = None,
        chunk: int | None = None,
        kv_bits: int | None = None,
        max_kv_size: int | None = None,
        edited_last: bool = False,
    ) -> Estimate | None:
        """What `create` would take. It needs the model's config and tokenizer, and not its weights."""
        document = self._read(sources, text, edited_last)
        recipe = _recipe(instructions, adapter, chunk, kv_bits, max_kv_size)
        return cast("Estimate | None", document and self._run(r.Forecast(document, os.fspath(model), recipe)))

    def resume(self, cache: Cache | str) -> Cache | None:
        return cast("Cache | None", self._run(r.Resume(_reference(cache))))

    def update(self, cache: Cache | str, *, add: Sources = ()) -> Cache | None:
        return cast("Cache | None", self._run(r.Update(_reference(cache), _inputs(add, None))))

    def rebuild(self, cache: Cache | str, *, model: PathLike | None = None) -> Cache | None:
        return cast("Cache | None", self._run(r.Rebuild(_reference(cache), os.fspath(model) if model else None)))

    def ask(
        self,
        cache: Cache | str,
        question: str,
        *,
        chat: str | None = None,
        temperature: float | None = None,
        top_p: float | None = None,
        top_k: int | None = None,
        repetition_penalty: float | None = None,
        seed: int | None = None,
        max_tokens: int | None = None,
        thinking: bool | None = None,
        lookup: bool | None = None,
    ) -> Answer | None:
        """Options left as None take the model's defaults, and `lookup` the setting."""
        sampling = Sampling(temperature, top_p, top_k, repetition_penalty, seed, max_tokens, thinking)
        lookup = self._home.settings().lookup if lookup is None else lookup
        return cast("Answer | None", self._run(r.Ask(_reference(cache), question, chat, None, sampling, lookup)))

    def import_file(self, path: PathLike, *, model: PathLike | None = None) -> Cache | None:
        request = r.Import(Path(path).expanduser(), os.fspath(model) if model else None)
        return cast("Cache | None", self._run(request))

    def export(self, cache: Cache | str, path: PathLike, *, format: str = Layout.CURRENT) -> Cache | None:
        if format not in list(Layout):
            raise BadInputError(f"There is no format “{format}”.", f"Choose {' or '.join(Layout)}.")
        return cast("Cache | None", self._run(r.Export(_reference(cache), Path(path), Layout(format))))

    def verify(self, cache: Cache | str) -> Cache | None:
        return cast("Cache | None", self._run(r.Verify(_reference(cache))))

    def locate(self, cache: Cache | str, model: PathLike) -> Cache | None:
        return cast("Cache | None", self._run(r.Locate(_reference(cache), os.fspath(model))))

    def trust_code(self, model: PathLike) -> None:
        """Agree to run the Python code that comes with this model, until that code changes."""
        self._run(r.TrustCode(os.fspath(model)))

    def caches(self) -> list[Cache]:
        library = Library.open(self._home)
        caches = library.caches()
        self._report_notices(library)
        return caches

    def find(self, cache: Cache | str) -> Cache:
        library = Library.open(self._home)
        found = library.find(_reference(cache))
        self._report_notices(library)
        return found

    def text(self, cache: Cache | str) -> str:
        return Library.open(self._home).record(self.find(cache)).document.text

    def delete(self, cache: Cache | str) -> Cache:
        found = self.find(cache)
        Library.open(self._home).delete(found)
        return found

    def stop(self) -> None:
        """End the running call, or else the next, at its next chunk or token. It returns what it has, or None."""
        self._cancel.set()

    def unload(self) -> None:
        """Give back the memory of the model and the open cache."""
        self._run(r.Unload())

    def _read(self, sources: Sources, text: str | None, edited_last: bool) -> Document | None:
        inputs = _inputs(sources, text)
        if not inputs:
            raise BadInputError("There is nothing to read.", "Give Preheat a file, a folder or some text.")
        return cast("Document | None", self._run(r.ReadDocument(inputs, edited_last)))

    def _run(self, request: r.Request) -> Any:
        if self._runner is None:
            from preheat.jobs.runner import Runner

            self._runner = Runner(self._home)
        with self._saving_on_interrupt(), closing(self._runner.run(request, self._cancel)) as events:
            outcome = finish(events, self._report)
        # A stop that came too late for a call's first job, which reads the sources, still holds for its second.
        if not (isinstance(request, r.ReadDocument) and isinstance(outcome, Finished)):
            self._cancel.clear()
        if isinstance(outcome, Failed):
            raise outcome.error
        return outcome.result

    @contextmanager
    def _saving_on_interrupt(self) -> Iterator[None]:
        """Ctrl-C stops the job, lets it save, and is only then raised. A program's own handler is left alone."""
        if (
            threading.current_thread() is not threading.main_thread()
            or signal.getsignal(signal.SIGINT) is not signal.default_int_handler
        ):
            yield
            return
        interrupted = threading.Event()

        def interrupt(*_: object) -> None:
            interrupted.set()
            self.stop()

        signal.signal(signal.SIGINT, interrupt)
        try:
            yield
        finally:
            signal.signal(signal.SIGINT, signal.default_int_handler)
            if interrupted.is_set():
                self._cancel.clear()
                raise KeyboardInterrupt

    def _report(self, event: Event) -> None:
        if self.on_event:
            self.on_event(event)

    def _report_notices(self, library: Library) -> None:
        for notice in library.catalogue.take_notices():
            self._report(Notice(notice))


def _reference(cache: Cache | str) -> str:
    return cache.id if isinstance(cache, Cache) else cache


def _inputs(sources: Sources, text: str | None) -> tuple[str | Source, ...]:
    given = [sources] if isinstance(sources, str | os.PathLike) else sources
    inputs = [item if isinstance(item, Source) else absolute([item])[0] for item in given]
    return (*dict.fromkeys(inputs), *([] if text is None else [pasted(text)]))


def _recipe(
    instructions: str, adapter: PathLike | None, chunk: int | None, kv_bits: int | None, max_kv_size: int | None
) -> Recipe:
    folder = absolute([adapter])[0] if adapter else None
    return Recipe(
        phrases.well_formed(instructions).strip(),
        folder,
        chunk if chunk is None else max(1, chunk),
        kv_bits,
        max_kv_size,
    )
