"""Works out the text, model and recipe that a cache or a collection's document is to have next."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from preheat.errors import BadInputError, DamagedError, NotFoundError, PreheatError
from preheat.events import Notice
from preheat.models.fetch import fetch, on_disk
from preheat.models.folder import ModelFolder
from preheat.runtime.model_handle import ModelHandle
from preheat.runtime.runtime import Runtime
from preheat.sources.document import Document
from preheat.sources.gather import read_selection
from preheat.sources.moves import moved, moved_document, moved_selection
from preheat.sources.parts.excerpts import Rejoined
from preheat.sources.source_change import SourceChange, apply_change
from preheat.sources.versions import refreshed
from preheat.steps import Steps, abandonable, on_model_thread
from preheat.store.cachefile import readable_again
from preheat.store.collections import StoredCollection
from preheat.store.library import Library
from preheat.store.listing import Cache
from preheat.store.members import Member, RebuildChoice, UpdatePhase
from preheat.store.record import Recipe, Record, installed_mlx_lm


@dataclass(frozen=True)
class StoredPart:
    """`current` is in the cache's file, which a new part does not have yet. `newest` is in its draft, if it has one."""

    current: Record | None
    newest: Record


@dataclass(frozen=True)
class NextVersion:
    """`record` has the whole text, and `parts` are the caches that hold the document now.

    Only a document of a `collection` is split into parts. Without a `handle`, the model is the one in the record.
    """

    record: Record
    parts: tuple[StoredPart, ...] = ()
    collection: StoredCollection | None = None
    handle: ModelHandle | None = None
    change: SourceChange = SourceChange()  # noqa: RUF009
    is_rebuild: bool = False

    @property
    def stays_freed(self) -> bool:
        current = [part.current for part in self.parts if part.current]
        return self.change.leaves_freed and bool(current) and all(record.is_unread for record in current)

    @property
    def old_text(self) -> Document:
        """The text and sources of the current parts. The positions in its spans are not valid."""
        old = [(part.current or part.newest).document for part in self.parts]
        return Document("\n".join(each.text for each in old), tuple(span for each in old for span in each.spans))

    @property
    def lost_sources(self) -> tuple[str, ...]:
        """The names of the sources that a relink did not find in their new place."""
        present = {span.path for span in self.record.document.spans}
        places = ((span, moved(span.path, self.change.relink)) for span in self.old_text.spans)
        return tuple({span.name: None for span, place in places if place != span.path and place not in present})


class RebuildOptions:
    """Applies a choice to stored versions. Each notice is given once, however many documents it is about."""

    def __init__(self, runtime: Runtime, choice: RebuildChoice) -> None:
        self.choice, self._runtime = choice, runtime
        self._folder: ModelFolder | None = None
        self._for_new_model: dict[Recipe, Recipe] = {}

    def are_met_by(self, parts: Sequence[StoredPart]) -> Steps[bool]:
        """Whether these parts already have the chosen model and options, and no unfinished update."""
        for part in parts:
            old = part.newest
            handle, recipe = yield from self.choose(old.model, old.revision, old.recipe)
            if old is not part.current or (handle.folder.model, recipe) != (old.model, old.recipe):
                return False
        return bool(parts)

    def apply(self, version: NextVersion) -> Steps[NextVersion]:
        """The text and the instructions of a stopped update are kept, but not the model of a stopped rebuild."""
        newest = version.record
        old = next((part.current for part in version.parts if part.current), newest)
        handle, recipe = yield from self.choose(old.model, old.revision, old.recipe)
        record = replace(
            old,
            model=handle.folder.model,
            recipe=replace(recipe, instructions=newest.recipe.instructions),
            document=newest.document,
            opening="",
            tokens=(),
            fingerprint=None,
        )
        return replace(version, record=record, handle=handle, is_rebuild=True)

    def choose(self, model: str, revision: str | None, recipe: Recipe) -> Steps[tuple[ModelHandle, Recipe]]:
        """The model and the recipe that replace these."""
        choice = self.choice
        if choice.model and not self._folder:
            self._folder = yield from abandonable(fetch(choice.model))
            self.choice = replace(choice, model=self._folder.model)  # It may be stored, so no path stays relative.
        folder = self._folder or on_disk(model, revision)
        if folder.model != model:
            if recipe not in self._for_new_model:
                self._for_new_model[recipe] = yield from on_model_thread(
                    adapted(self._runtime.models.at(folder), recipe)
                )
            recipe = self._for_new_model[recipe]
        thinking = recipe.thinking if choice.thinking is None else choice.thinking
        effort = choice.reasoning_effort or recipe.reasoning_effort
        recipe = replace(recipe, thinking=thinking, reasoning_effort=effort).with_precision(choice.kv_bits)
        return self._runtime.models.at(folder, recipe.adapter), recipe


def stored_cache(library: Library, cache: Cache) -> NextVersion:
    """The newest stored version of a cache, which is that of a stopped update if there is one."""
    current = library.record_with_text(cache)
    part = StoredPart(current, library.peek_draft(cache) or current)
    return NextVersion(part.newest, (part,))


def changed_cache(runtime: Runtime, cache: Cache, change: SourceChange) -> Steps[NextVersion]:
    """A stopped run of this same change may have removed a source, so the change is checked against both versions."""
    version = stored_cache(runtime.store.library(), cache)
    newest, ocr_cache = version.record.document, runtime.store.home.ocr_cache
    old = (version.parts[0].current or version.record).document
    selection = replace(newest.selection, roots=(*old.selection.roots, *newest.selection.roots))
    change = yield from abandonable(change.resolve(selection, old.spans + newest.spans, ocr_cache))
    document = yield from abandonable(apply_change(newest, change, ocr_cache))
    record = replace(version.record, document=document).with_instructions(change.instructions)
    return replace(version, record=record, change=change)


def stored_parts(library: Library, member: Member) -> tuple[StoredPart, ...]:
    """The parts of a document's newest version. Those that cannot be opened are left out."""
    return tuple(filter(None, (stored_part(library, member, id) for id in member.newest_caches)))


def stored_part(library: Library, member: Member, id: str) -> StoredPart | None:
    with suppress(DamagedError, NotFoundError):
        if cache := library.get(id):
            current = library.record(cache)
            draft = None if member.phase is UpdatePhase.WRITING else library.peek_draft(cache)
            return StoredPart(current, draft or current)
    if id in member.caches or not (draft := readable_again(library.paths.draft(id))):
        return None
    # If the model has moved, the user could locate it only for the parts that are listed.
    listed = next(filter(None, (stored_part(library, member, other) for other in member.caches)), None)
    if listed and listed.current and listed.current.fingerprint == draft.fingerprint:
        recipe = replace(draft.recipe, adapter=listed.current.recipe.adapter)
        draft = replace(draft, model=listed.current.model, recipe=recipe)
    return StoredPart(None, draft)


def new_document(runtime: Runtime, collection: StoredCollection, document: Document) -> Steps[NextVersion]:
    handle = yield from runtime.models.named(collection.model, collection.recipe.adapter)
    blank = replace(Record.blank(collection.recipe), model=collection.model, mlx_lm=installed_mlx_lm())
    return NextVersion(replace(blank, document=document), (), collection, handle)


def changed_document(
    runtime: Runtime, collection: StoredCollection, member: Member, change: SourceChange
) -> Steps[NextVersion]:
    """The change has already been resolved against the collection's sources."""
    parts = stored_parts(runtime.store.library(), member)
    text = _changed_text(member, [part.newest.document for part in parts], change, runtime.store.home.ocr_cache)
    document = yield from abandonable(text)
    if parts:
        version = NextVersion(replace(parts[0].newest, document=document), parts, collection)
    else:
        version = yield from new_document(runtime, collection, document)
    return replace(version, record=version.record.with_instructions(change.instructions), change=change)


def stored_document(library: Library, collection: StoredCollection, member: Member) -> NextVersion:
    """The newest stored version of a document. This opens none of its source files."""
    parts = stored_parts(library, member)
    documents = [part.newest.document for part in parts]
    _check_has_text(documents)
    if not parts or _has_gaps(member, documents, whole := Rejoined(documents).document):
        raise BadInputError("Some of its text is missing from the library.", "Update it first.")
    return NextVersion(replace(parts[0].newest, document=whole), parts, collection)


def _changed_text(member: Member, parts: Sequence[Document], change: SourceChange, ocr_cache: Path) -> Steps[Document]:
    """If a part is missing, the document is first read again from its files."""
    _check_has_text(parts)
    if not parts and member.has_pasted_text:
        raise BadInputError("Its pasted text was not kept.", "Delete this document, and paste the text again.")
    if not parts:
        return (yield from read_selection(moved_selection(member.selection, change.relink), ocr_cache))
    old = Rejoined(parts).document
    if _has_gaps(member, parts, old):
        if old.has_pasted_text:
            raise BadInputError("A part of its pasted text is missing.", "Restore that part from Recently Deleted.")
        if change:
            old = yield from refreshed(moved_document(old, change.relink), ocr_cache)
    return (yield from apply_change(old, change, ocr_cache))


def _has_gaps(member: Member, parts: Sequence[Document], whole: Document) -> bool:
    return len(parts) != len(member.newest_caches) or any(span.excerpt for span in whole.spans)


def _check_has_text(parts: Sequence[Document]) -> None:
    if parts and not parts[0].text:
        raise BadInputError("It does not hold its text.", "Make a new cache from the sources.")


def adapted(handle: ModelHandle, recipe: Recipe) -> Steps[Recipe]:
    if recipe.adapter:
        yield Notice("The adapter belongs to the old model, and is left out.")
    info = handle.model.info
    try:
        info.check(recipe)
    except PreheatError as error:
        yield Notice(f"{error.cause} The new cache is made at full size.")
        recipe = replace(recipe, kv_bits=None, max_kv_size=None)
    return replace(recipe, adapter=None)
