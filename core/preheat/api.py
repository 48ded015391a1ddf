"""The Python API, which runs each job as an ordinary call."""

import logging
import operator
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, TypeVar, Unpack, overload

from preheat import phrases
from preheat.answers.chat import Ask
from preheat.answers.new_table import NewTable
from preheat.answers.read_questions import ReadQuestions
from preheat.answers.table_files import check_not_questions
from preheat.conversation import ReplyOptions, Sampling, approach_of, check_effort
from preheat.errors import BadInputError, PreheatError
from preheat.events import Event, Notice, Progress, ReplyText
from preheat.ingest.read_sources import ReadDocument
from preheat.ingest.requests import Collect, Create, Forecast, Join, Rebuild, Resume, Separate, Update, recipe_from
from preheat.jobs.caller import Caller
from preheat.jobs.request import Request
from preheat.manage.delete import Delete, Free, Restore
from preheat.manage.export_archive import ExportArchive
from preheat.manage.import_archive import ImportArchive
from preheat.manage.inspection import Verify
from preheat.manage.models import Locate, TrustCode, Unload
from preheat.manage.search import KeepIndex, Search
from preheat.manage.transfer import Export, Import
from preheat.results import Answer, Archive, Deleted, Estimate, Table, Text
from preheat.sources.document import Document, Source
from preheat.sources.gather import absolute, pasted
from preheat.store import recently_deleted
from preheat.store.archive.file import ARCHIVE_SUFFIX, is_archive
from preheat.store.layouts import Layout
from preheat.store.library import Library
from preheat.store.listing import Cache, Collection
from preheat.store.search.hits import Hit
from preheat.store.settings import Home
from preheat.store.store import Store

__all__ = [
    "Answer",
    "Archive",
    "Cache",
    "Collection",
    "Deleted",
    "Estimate",
    "Hit",
    "Notice",
    "Preheat",
    "PreheatError",
    "Progress",
    "ReplyText",
    "Table",
]

# A program gets warnings as notices. Without a handler, Python would also print the log.
logging.getLogger("preheat").addHandler(logging.NullHandler())

T = TypeVar("T")
PathLike = str | os.PathLike[str]
Target = Cache | Collection | str
Sources = PathLike | Sequence[PathLike | Source]


class RebuildArguments(TypedDict, total=False):
    model: PathLike | None
    kv_bits: int | None
    thinking: bool | None
    reasoning_effort: str | None


class Preheat:
    """A library of caches, and the model that was used last. Call it from one thread; only `stop` is for any thread.

    `on_event` is called with a Progress after each chunk, a ReplyText for each piece of a reply and a Notice for each
    warning. It must ignore events of other types.
    """

    def __init__(self, home: PathLike | None = None, *, on_event: Callable[[Event], object] | None = None) -> None:
        self.on_event = on_event
        self._store = Store(Home(home))
        self._caller = Caller(self._store)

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
        thinking: bool | None = None,
        reasoning_effort: str | None = None,
    ) -> Cache | None:
        """Read files, folders and `text`, or else `token_ids`. Returns None if stopped before the first token."""
        if token_ids is not None and (sources or text is not None or instructions):
            raise BadInputError("Token ids cannot be combined with text.", "Give one or the other.")
        content = self._read(sources, text, edited_last) if token_ids is None else tuple(map(operator.index, token_ids))
        recipe = recipe_from(instructions, adapter, chunk, kv_bits, max_kv_size, thinking, reasoning_effort)
        if content is None:
            return None
        return self._run(Create(content, os.fspath(model), name, recipe))

    def collect(
        self,
        sources: Sources = (),
        *,
        model: PathLike,
        text: str | None = None,
        name: str = "",
        together: bool = False,
        part_tokens: int | None = None,
        instructions: str = "",
        adapter: PathLike | None = None,
        chunk: int | None = None,
        kv_bits: int | None = None,
        max_kv_size: int | None = None,
        edited_last: bool = False,
        thinking: bool | None = None,
        reasoning_effort: str | None = None,
    ) -> Collection | None:
        """Read each file as a document, or all `together` as one. A document that is too long is held in parts."""
        recipe = recipe_from(instructions, adapter, chunk, kv_bits, max_kv_size, thinking, reasoning_effort)
        content = self._read(sources, text, edited_last, needs_all=together)
        return self._run(Collect(content, os.fspath(model), name, recipe, together, part_tokens)) if content else None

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
        thinking: bool | None = None,
        reasoning_effort: str | None = None,
    ) -> Estimate | None:
        """Say what `create` would take. This needs the model's config and tokenizer, but not its weights."""
        document = self._read(sources, text, edited_last)
        recipe = recipe_from(instructions, adapter, chunk, kv_bits, max_kv_size, thinking, reasoning_effort)
        return self._run(Forecast(document, os.fspath(model), recipe)) if document else None

    def read(self, sources: Sources) -> Text | None:
        """Return the text that `create` would read, with notices of what was left out or recognised from pictures."""
        document = self._read(sources, None, edited_last=False, is_last=True)
        return Text(document.text, document.notices()) if document else None

    def resume(self, cache: Target) -> Cache | Collection | None:
        return self._run(Resume(_reference(cache)))

    def update(
        self,
        cache: Target,
        *,
        add: Sources = (),
        add_caches: Iterable[Cache | str] = (),
        remove: PathLike | Iterable[PathLike] = (),
        relink: tuple[PathLike, PathLike] | None = None,
        instructions: str | None = None,
        join: Target | Iterable[Target] = (),
        separate: bool = False,
    ) -> Cache | Collection | None:
        """`add_caches` puts caches that exist into a collection. `relink` is an old path and the new one.

        `join` reads other documents of its collection together with this one, and `separate` undoes that.
        """
        reference, others = _reference(cache), _references(join)
        if others or separate:
            if (others and separate) or add or add_caches or remove or relink or instructions is not None:
                raise BadInputError("Joining or separating cannot be combined with other changes.", "Do one at a time.")
            return self._run(Join(reference, others) if others else Separate(reference))
        removed = tuple(os.fspath(each) for each in ([remove] if isinstance(remove, str | os.PathLike) else remove))
        moves = ((absolute(relink[:1])[0], absolute(relink[1:])[0]),) if relink else ()
        instructions = instructions and phrases.well_formed(instructions).strip()
        is_edit = bool(removed or moves) or instructions is not None
        request = Update(reference, _inputs(add, None), removed, moves, instructions, tells_cost=is_edit)
        if caches := [_reference(each) for each in add_caches]:
            collection = self._with_library(lambda library: library.put_into(reference, caches))
            if not request.source_change:
                return collection
        return self._run(request)

    @overload
    def rebuild(self, cache: Target, **options: Unpack[RebuildArguments]) -> Cache | Collection | None: ...

    @overload
    def rebuild(self, cache: list[Target], **options: Unpack[RebuildArguments]) -> list[Cache | Collection]: ...

    def rebuild(
        self,
        cache: Target | list[Target],
        *,
        model: PathLike | None = None,
        kv_bits: int | None = None,
        thinking: bool | None = None,
        reasoning_effort: str | None = None,
    ) -> Cache | Collection | list[Cache | Collection] | None:
        """Of a list, those that already have the given options are not read again, and a stop ends the result."""
        check_effort(reasoning_effort)
        options = (os.fspath(model) if model else None, thinking, reasoning_effort, kv_bits)
        if not isinstance(cache, list):
            return self._run(Rebuild(_reference(cache), *options))
        skips_same, results = any(option is not None for option in options), []
        for id in [self.find(each).id for each in cache]:
            if result := self._run(Rebuild(id, *options, skips_same), is_last=False):
                results.append(result)
            if not self._caller.has_finished:
                break
        return results

    def keep_current(self, cache: Target, on: bool = True, *, tables: bool = False) -> Cache | Collection:
        """Have the window and the server follow its files. With `tables`, its tables' cells are answered again too."""
        id = self.find(cache).id
        self._with_library(lambda library: library.keep_current(library.resolve(id), on, fills_tables=tables))
        return self.find(id)

    def ask(
        self,
        cache: Target,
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
        reasoning_effort: str | None = None,
        min_p: float | None = None,
        presence_penalty: float | None = None,
        frequency_penalty: float | None = None,
        stop: str | Iterable[str] | None = None,
        save: bool = True,
        together_with: Target | Iterable[Target] = (),
        each: bool = False,
        overview: bool | None = None,
        ask_all: bool = False,
    ) -> Answer | None:
        """Options left as None take the model's defaults, `lookup` the setting, and `overview` what is asked."""
        sampling = Sampling(
            temperature=temperature,
            top_p=top_p,
            top_k=top_k,
            repetition_penalty=repetition_penalty,
            seed=seed,
            max_tokens=max_tokens,
            thinking=thinking,
            reasoning_effort=reasoning_effort,
            min_p=min_p,
            presence_penalty=presence_penalty,
            frequency_penalty=frequency_penalty,
            stop=_stops(stop),
        )
        options = replace(self._reply_options(sampling, lookup), approach=approach_of(each, overview), asks_all=ask_all)
        asked = self._run(
            Ask(_reference(cache), question, chat, None, options, save, together=_references(together_with))
        )
        return asked.answer if asked else None

    def table(
        self,
        targets: Target | Iterable[Target],
        questions: PathLike | Source | Iterable[str],
        *,
        output: PathLike | None = None,
        batch: int | None = None,
        lookup: bool | None = None,
        stop: str | Iterable[str] | None = None,
        **options: Any,
    ) -> Table | None:
        """`questions` is a file, or its lines. The `options` are those of `ask`."""
        reply_options = self._reply_options(Sampling(stop=_stops(stop), **options), lookup)
        if isinstance(questions, str | os.PathLike | Source):
            (source,) = _inputs([questions], None)
        else:
            source = pasted("\n".join(" ".join(line.split()) for line in questions), "The questions")
        path = Path(absolute([output])[0]) if output else None
        if path and isinstance(source, str):
            check_not_questions(path, source)
        found = self._run(ReadQuestions(source), is_last=False)
        return self._run(NewTable(_references(targets), found.questions, reply_options, batch, path)) if found else None

    def import_file(self, path: PathLike, *, model: PathLike | None = None) -> Cache | Collection | None:
        """Import a cache's file, or an archive. Of an archive with several targets, it returns the first."""
        given = Path(path).expanduser(), os.fspath(model) if model else None
        return self._run(ImportArchive(*given)) if is_archive(given[0]) else self._run(Import(*given))

    def export(
        self,
        cache: Target | Iterable[Target],
        path: PathLike,
        *,
        format: str = Layout.CURRENT,
        text_only: bool = False,
        with_chats: bool = False,
    ) -> Cache | Archive | None:
        """A `path` that ends in .preheat gives an archive, with tables. Any other gives one cache's file."""
        if format not in list(Layout):
            raise BadInputError(f"There is no format “{format}”.", f"Choose {' or '.join(Layout)}.")
        references = _references(cache)
        if is_archive(Path(path)) and format == Layout.CURRENT:
            return self._run(ExportArchive(references, Path(path), text_only, with_chats))
        if is_archive(Path(path)):
            raise BadInputError("An archive has only the current format.", "Give a name that ends in .safetensors.")
        if len(references) != 1 or text_only or with_chats:
            cause = "Only an archive can hold several caches, chats, or text alone."
            raise BadInputError(cause, f"Give a name that ends in {ARCHIVE_SUFFIX}.")
        return self._run(Export(references[0], Path(path), Layout(format)))

    def verify(self, cache: Target) -> Cache | Collection | None:
        return self._run(Verify(_reference(cache)))

    def locate(self, cache: Target, model: PathLike) -> Cache | Collection | None:
        return self._run(Locate(_reference(cache), os.fspath(model)))

    def trust_code(self, model: PathLike) -> None:
        """Agree to run the Python code that comes with this model, until that code changes."""
        self._run(TrustCode(os.fspath(model)))

    def caches(self) -> list[Cache]:
        return self._with_library(Library.caches)

    def collections(self) -> list[Collection]:
        return self._with_library(Library.all_collections)

    def find(self, cache: Target) -> Cache | Collection:
        return self._with_library(lambda library: library.resolve(_reference(cache)).as_result())

    def text(self, cache: Target) -> str:
        return self._with_library(lambda library: library.text(library.resolve(_reference(cache))))

    def notices(self, cache: Target) -> tuple[str, ...]:
        """Say what was left out of its text, or recognised from pictures."""
        return self._with_library(lambda library: library.notices(library.resolve(_reference(cache))))

    def delete(self, cache: Target, *, erase: bool = False, keep_replies: bool = False) -> Cache | Collection:
        """Move it to the Trash, or `erase` it for good, with its chats. An erasure also takes a deleted id.

        An erasure also removes what the model said of it in a collection's chats and tables, unless `keep_replies`.
        """
        return self._remove(Delete(_reference(cache), erase, keep_replies))

    def deleted(self) -> list[Deleted]:
        """List what `restore` can bring back, the latest first."""
        return [
            Deleted(each.id, each.kind, each.name, each.when) for each in self._with_library(recently_deleted.listed)
        ]

    def restore(self, cache: Target | Deleted) -> Cache | Collection | None:
        """For a chat or a table, it returns what that belongs to."""
        return self._run(Restore(cache.id if isinstance(cache, Deleted) else _reference(cache)))

    def free(self, cache: Target) -> Cache | Collection:
        """Drop what the model has computed, and keep the text, chats and tables. `resume` reads it again."""
        return self._remove(Free(_reference(cache)))

    def search(self, words: str, *, rebuild: bool = False) -> list[Hit] | None:
        """Find the places that have all the words. `rebuild` makes the index again first."""
        if rebuild:
            self._run(KeepIndex(anew=True), is_last=False)
        found = self._run(Search(words))
        for notice in found.notices if found else ():
            self._report(Notice(notice))
        return list(found.hits) if found else None

    def set_private(self, cache: Target, private: bool = True) -> Cache | Collection:
        """Hide it from the server and from MCP, or show it again."""
        found = self.find(cache)
        self._with_library(lambda library: library.privacy.set(found.id, private))
        return found

    def stop(self) -> None:
        """End the running call, or else the next, at its next chunk or token. It returns what it has, or None.

        A look-up in several caches first answers from those that it has consulted, unless it is stopped again.
        """
        self._caller.stop()

    def unload(self) -> None:
        """Unload the model and the open cache."""
        self._run(Unload())

    def _read(
        self, sources: Sources, text: str | None, edited_last: bool, *, is_last: bool = False, needs_all: bool = True
    ) -> Document | None:
        inputs = _inputs(sources, text)
        if not inputs:
            raise BadInputError("There is nothing to read.", "Give Preheat a file, a folder or some text.")
        return self._run(ReadDocument(inputs, edited_last, needs_all), is_last=is_last)

    def _reply_options(self, sampling: Sampling, lookup: bool | None) -> ReplyOptions:
        return ReplyOptions(sampling, self._store.home.settings().lookup if lookup is None else lookup)

    def _run(self, request: Request[T], *, is_last: bool = True) -> T | None:
        return self._caller.run(request, self._report, is_last=is_last)

    def _remove(self, request: Delete | Free) -> Cache | Collection:
        """A stop does not cancel a removal."""
        while (result := self._run(request)) is None:
            pass
        return result

    def _with_library(self, work: Callable[[Library], T]) -> T:
        try:
            return self._store.use(work)
        finally:
            for notice in self._store.take_notices():
                self._report(Notice(notice))

    def _report(self, event: Event) -> None:
        if self.on_event:
            self.on_event(event)


def _reference(cache: Target) -> str:
    return cache if isinstance(cache, str) else cache.id


def _references(targets: Target | Iterable[Target]) -> tuple[str, ...]:
    return tuple(map(_reference, [targets] if isinstance(targets, Target) else targets))


def _stops(stop: str | Iterable[str] | None) -> tuple[str, ...]:
    return (stop,) if isinstance(stop, str) else tuple(stop or ())


def _inputs(sources: Sources, text: str | None) -> tuple[str | Source, ...]:
    given = [sources] if isinstance(sources, str | os.PathLike) else sources
    inputs = [item if isinstance(item, Source) else absolute([item])[0] for item in given]
    return (*dict.fromkeys(inputs), *([] if text is None else [pasted(text)]))
