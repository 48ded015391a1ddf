"""Creates, updates, rebuilds or resumes a collection, or one of its documents."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from preheat import phrases
from preheat.errors import BadInputError, NotFoundError, PreheatError
from preheat.events import Notice, Stage, as_stage
from preheat.ingest import joining
from preheat.ingest.effects import Effect, effect_on, resolve_change
from preheat.ingest.estimate import plan_roughly, preview_target
from preheat.ingest.part_reader import PartReader
from preheat.ingest.part_writer import PartWriter
from preheat.ingest.versions import RebuildOptions, changed_document, new_document, stored_document, stored_parts
from preheat.jobs.writing import delete_caches, files_locked, new_name, writing
from preheat.runtime.locks import Resource
from preheat.runtime.runtime import Runtime
from preheat.sources.document import Selection, Source
from preheat.sources.each import Entry, separately, short_name
from preheat.sources.gather import gather
from preheat.sources.moves import moved_selection
from preheat.sources.source_change import SourceChange
from preheat.steps import Steps, Stop, abandonable, followed
from preheat.store.collections import StoredCollection, check_size
from preheat.store.library import Library
from preheat.store.listing import Collection
from preheat.store.members import Member, RebuildChoice
from preheat.store.missing_files import MissingFiles
from preheat.store.private_texts import mark_renamed, remember_renamed
from preheat.store.reviews import following_reviews, forget_sources


def create_collection(runtime: Runtime, stored: StoredCollection, entries: Sequence[Entry]) -> Steps[Collection | None]:
    """If a stopped job has begun the collection, this continues it."""
    check_size(len(entries))
    if runtime.store.library().collections.stored.get(stored.id):
        return (yield from run_on_collection(runtime, stored.id, lambda job: job.create(entries)))
    # A collection that cannot be read is refused before the download, and before anything is listed.
    handle = yield from runtime.models.named(stored.model, stored.recipe.adapter, weights=False)
    (yield from plan_roughly(runtime, handle, entries, stored.recipe, stored.part_tokens)).check()
    handle = yield from runtime.models.named(stored.model, stored.recipe.adapter)
    reservation, name = yield from new_name(runtime, stored.name)
    with reservation:
        new = replace(stored, name=name, model=handle.folder.model)
        return (yield from run_on_collection(runtime, new.id, lambda job: job.create(entries), new))


def run_on_collection(
    runtime: Runtime,
    id: str,
    stage: Callable[["CollectionJob"], Steps[None]] | None = None,
    new: StoredCollection | None = None,
) -> Steps[Collection | None]:
    """Take the collection's lock, run `stage`, and read every unfinished part.

    Returns None if the job was stopped before all pasted text was saved.
    """
    library, reader = runtime.store.library(), PartReader(runtime)
    stored = new or library.collections.holding(id)
    with (yield from writing(runtime, stored.id, stored.name, Resource.COLLECTION)):
        with following_reviews(library, stored.id), suppress(Stop):
            # The job that held the lock may have changed the collection.
            job = CollectionJob(runtime, library.collections.stored.get(stored.id) or stored, id)
            yield from job.recover()
            if stage:
                yield from stage(job)
            yield from job.stage_interrupted()
            yield from reader.run(id, job.stay_freed)
            yield from joining.finish(runtime, stored.id)
        return _result(library, stored, id, reader.reused)


def _result(library: Library, stored: StoredCollection, id: str, reused: dict[str, int]) -> Collection | None:
    members = library.collections.members.of(stored.id)
    if any(member.has_pasted_text and member.is_pending and not member.caches for member in members):
        return None
    try:
        collection = library.collection(id)
    except NotFoundError:
        return None
    documents = (
        replace(document, caches=tuple(replace(c, reused_tokens=reused.get(c.id)) for c in document.caches))
        for document in collection.documents
    )
    return replace(collection, documents=tuple(documents))


class CollectionJob:
    """Chooses the documents that change, and has their next versions staged. The model reads nothing here.

    `id` is that of the collection or of one of its documents. `stay_freed` has the caches that are not to be read.
    `unreadable` has a notice for each document that stays as it was, since its files could not be read.
    """

    def __init__(self, runtime: Runtime, stored: StoredCollection, id: str) -> None:
        self.stay_freed: set[str] = set()
        self.unreadable: list[str] = []
        self._runtime, self._library, self._stored, self._id = runtime, runtime.store.library(), stored, id
        self._writer = PartWriter(runtime, stored)

    def recover(self) -> Steps[None]:
        """Repair the updates that earlier jobs left, and read again the parts that the user stopped in those jobs."""
        members = self._library.collections.members.of(self._stored.id)
        self._runtime.skipped_caches.difference_update([cache for member in members for cache in member.caches])
        for member in members:
            if member.update:
                with (yield from files_locked(self._runtime, (*member.caches, *member.spare))):
                    self._library.staging.recover(member.id)

    def create(self, entries: Sequence[Entry]) -> Steps[None]:
        """After a quit or a crash, this continues with the documents that have no parts yet."""
        collections = self._library.collections
        if not (members := collections.members.of(self._id)):
            collections.stored.put(self._stored)
            members = yield from self._add_members(entries)
        by_position = dict(enumerate(entries, 1))
        yield from self._stage_new([(m, by_position[m.position]) for m in members if m.position in by_position])

    def update(self, change: SourceChange, *, tells_cost: bool) -> Steps[None]:
        library = self._library
        if tells_cost:
            target = library.resolve(self._id)
            stage = Stage(f"Looking at {target.name}")  # The update gives the preview's notices again.
            preview = yield from followed(preview_target(self._runtime, target, change), lambda _: stage)
            yield Notice(preview.describe())
        change = yield from resolve_change(self._runtime, self._id, change)
        members = self._members()
        if not change:
            yield from self._follow_new_files(members, is_automatic=change.is_automatic)
            members = self._members()
        elif change.leaves_freed:
            collection = library.collection(self._id)
            self.stay_freed |= {cache.id for cache in collection.caches if cache.is_unread}
        if is_one := bool(change and members and self._stored.is_one_document(self._id)):
            yield from self._stage_change(members[0], change)
        else:
            yield from self._update_each(members, change)
        if change and self._id == self._stored.id:
            self._update_collection(change)
            if change.add and not is_one:
                yield from self._add(change.add)

    def join(self, others: Sequence[Member]) -> Steps[None]:
        """Add the text of other documents to this one. They are deleted once it has been read."""
        (member,) = self._members()
        version = joining.joined(self._library, self._stored, member, others)
        self._library.collections.members.edit(member.id, absorbs=tuple(other.id for other in others))
        yield from self._writer.stage(member, version)

    def separate(self, member: Member) -> Steps[None]:
        """The sources are documents again before they leave this one, so that a crash loses none."""
        self.stay_freed |= {cache.id for cache in self._library.collection(self._id).caches if cache.is_unread}
        member = self._library.collections.members.get(member.id) or member
        if sources := joining.joined_sources(self._library, self._stored, member):
            yield from self._add_documents(separately((yield from joining.restore(self._library, member, sources)), []))
            yield from self._stage_change(member, SourceChange(remove=tuple(source.path for source in sources)))
            forget_sources(self._library, member.id, {source.name for source in sources})

    def rebuild(self, options: RebuildOptions, *, skips_same: bool) -> Steps[None]:
        """The choice is recorded first, so that Resume finishes it. It also holds for a collection's new documents.

        Documents that already have what was chosen are left out, unless all have it and it is a plain rebuild.
        """
        library, members = self._library, [member for member in self._members() if member.caches]
        due = []
        for number, member in enumerate(members):
            yield Stage(f"Looking at {member.name}", number, len(members))
            due += [] if (yield from options.are_met_by(stored_parts(library, member))) else [member]
        is_a_change = options.choice != RebuildChoice()
        due = due if is_a_change and (due or skips_same) else members
        before = self._stored
        if self._id == before.id and is_a_change:
            handle, recipe = yield from options.choose(before.model, None, before.recipe)
            self._change_stored(lambda old: replace(old, model=handle.folder.model, recipe=recipe))
        library.collections.members.edit_all([member.id for member in due], rebuild=options.choice)
        try:
            yield from self._stage_rebuilds({options.choice: options})
        except PreheatError:
            if sum(bool(member.rebuild) for member in self._members()) == len(due):  # Nothing has been staged.
                library.collections.members.edit_all([member.id for member in due], rebuild=None)
                self._change_stored(lambda old: replace(old, model=before.model, recipe=before.recipe))
            raise

    def stage_interrupted(self) -> Steps[None]:
        """Stage the rebuilds that are due. Plan again each document whose parts were not all saved, or are lost."""
        yield from self._stage_rebuilds({})
        for member in self._members():
            if member.needs_plan:
                yield from self._try_stage_change(member, SourceChange())

    def _stage_rebuilds(self, options: dict[RebuildChoice, RebuildOptions]) -> Steps[None]:
        due = [(member, member.rebuild) for member in self._members() if member.rebuild]
        for number, (member, choice) in enumerate(due):
            yield Stage(f"Preparing {member.name}", number, len(due))
            try:
                version = stored_document(self._library, self._stored, member)
            except BadInputError as error:
                yield Notice(f"“{member.name}” was not rebuilt. {error}")
            else:
                own = options.setdefault(choice, RebuildOptions(self._runtime, choice))
                yield from self._writer.stage(member, (yield from own.apply(version)))
            self._library.collections.members.edit(member.id, rebuild=None)

    def _update_each(self, members: Sequence[Member], change: SourceChange) -> Steps[None]:
        emptied, gone = list[str](), list[str]()
        for number, member in enumerate(members):
            yield Stage(f"Looking at {member.name}", number, len(members))
            if (effect := (yield from effect_on(self._runtime, member, change))) is Effect.DELETE:
                emptied += member.caches
            elif effect is Effect.GONE:
                gone.append(f"“{member.name}”")
            elif effect is Effect.UPDATE:
                yield from self._try_stage_change(member, replace(change, add=()))
        if gone and not change.is_automatic:
            yield Notice(_about_gone(gone))
        if emptied:
            yield from delete_caches(self._runtime, emptied)

    def _update_collection(self, change: SourceChange) -> None:
        """Record the change for future documents, and for those that are unreadable or deleted."""

        def with_moves(member: Member | None) -> Member | None:
            return member and replace(member, selection=moved_selection(member.selection, change.relink))

        def changed(old: StoredCollection) -> StoredCollection:
            instructions = old.recipe.instructions if change.instructions is None else change.instructions
            selection = moved_selection(change.reduced(old.selection), change.relink)
            return replace(old, recipe=replace(old.recipe, instructions=instructions), selection=selection)

        members = self._library.collections.members
        if change.relink:
            members.change({member.id: with_moves for member in members.of(self._id)})
        self._change_stored(changed)

    def _change_stored(self, change: Callable[[StoredCollection], StoredCollection]) -> None:
        """Change the collection as it is stored now, since an erasure may have excluded a file in the meantime."""
        self._library.collections.stored.change({self._id: lambda stored: stored and change(stored)})
        self._stored = self._library.collections.holding(self._id)

    def _add(self, inputs: Sequence[str | Source]) -> Steps[None]:
        """Make a document of each file and each pasted text."""
        members = self._members()
        paths = tuple(item for item in inputs if isinstance(item, str))
        if missing := next((path for path in paths if not os.path.lexists(path)), None):
            raise BadInputError(f"“{os.path.basename(missing)}” does not exist.", f"Check the path {missing}.")

        def extended(stored: StoredCollection) -> StoredCollection:
            old = stored.selection
            excluded = tuple(path for path in old.excluded if path not in paths)
            roots = tuple(dict.fromkeys(old.roots + paths))
            return replace(stored, selection=replace(old, roots=roots, excluded=excluded))

        self._change_stored(extended)
        for member in members:
            if set(paths).intersection(member.selection.roots) and member.problem:
                yield from self._try_stage_change(member, SourceChange())
        # A document that is in the Trash may be added again.
        known = [root for member in members for root in member.selection.roots]
        selection = replace(self._stored.selection, roots=paths, excluded=(*self._stored.selection.excluded, *known))
        entries = yield from self._gather(selection, [item for item in inputs if isinstance(item, Source)])
        yield from self._add_documents(entries)

    def _follow_new_files(self, members: Sequence[Member], *, is_automatic: bool) -> Steps[None]:
        """This comes before the other documents change, since new files are compared with the old private texts."""
        is_whole, library, collections = self._id == self._stored.id, self._library, self._library.collections
        if not self._stored.together and (is_whole or self._id in library.privacy.hidden()):
            unclaimed = collections.unclaimed(collections.holding(self._id))
            entries = yield from self._gather(unclaimed)
            if is_whole:
                yield from self._check_missing_files(is_automatic=is_automatic)
                yield from self._add_documents((yield from self._follow_renames(members, entries)))
            else:
                files = [entry.document for entry in entries if entry.document]
                remember_renamed(library, members[0], files)

    def _check_missing_files(self, *, is_automatic: bool) -> Steps[None]:
        """The branch may have changed while new files were read. If the user asked for the update, that is intended."""
        library = self._library
        if not (upkeep := library.upkeep.for_target(self._id)):
            return
        missing = yield from abandonable(partial(MissingFiles, library.collections, self._stored))
        if not is_automatic:
            library.upkeep.edit(self._id, pause="", known_missing=missing.documents)
        elif reason := (yield from abandonable(partial(missing.reason_to_pause, upkeep.known_missing))):
            raise NotFoundError(reason, "Update it yourself if that is intended.")

    def _follow_renames(self, members: Sequence[Member], entries: Sequence[Entry]) -> Steps[list[Entry]]:
        """A new file with the text of one that has gone takes its place, and so keeps its row. Returns the others."""
        collections, others = self._library.collections, []
        spans = ((each, span) for each in members if entries for span in collections.manifest(each.caches).spans)
        gone = {
            span.digest: (member, span.path)
            for member, span in spans
            if span.has_file and span.path in member.selection.roots and not os.path.lexists(span.path)
        }
        for entry in entries:
            if not (entry.document and (found := gone.pop(entry.document.spans[0].digest, None))):
                others.append(entry)
                continue
            member, move = collections.members.get(found[0].id) or found[0], (found[1], entry.document.spans[0].path)
            yield Notice(f"“{entry.name}” has the text of “{os.path.basename(move[0])}”, and takes its place.")
            yield from self._try_stage_change(member, SourceChange(relink=(move,)))
            if os.path.basename(member.name) == os.path.basename(move[0]):
                collections.rename(member.id, short_name(entry, self._stored.selection))
        return others

    def _members(self) -> list[Member]:
        return self._library.members(self._id)

    def _gather(self, selection: Selection, pasted: Sequence[Source] = ()) -> Steps[list[Entry]]:
        found = yield from abandonable(gather(selection, self._runtime.store.home.ocr_cache, pasted))
        return separately(found.sources, [item for item in found.skipped if os.path.lexists(item.path)])

    def _add_documents(self, entries: Sequence[Entry]) -> Steps[None]:
        members = yield from self._add_members(entries)
        yield from self._stage_new(list(zip(members, entries, strict=True)))

    def _add_members(self, entries: Sequence[Entry]) -> Steps[list[Member]]:
        """Record all the documents at once, so that none is forgotten if the job ends early."""
        stored, items = self._stored, self._library.collections.members
        others = items.of(stored.id)
        check_size(len(others) + len(entries))
        members = [
            Member(
                collection=stored.id,
                name=stored.name if stored.together else short_name(entry, stored.selection),
                position=position,
                selection=entry.selection,
                problem=entry.problem,
                is_pending=not entry.problem,
                has_pasted_text=bool(entry.document and entry.document.has_pasted_text),
            )
            for position, entry in enumerate(entries, max((other.position for other in others), default=0) + 1)
        ]
        for notice in mark_renamed(self._library, others, members):
            yield Notice(notice)
        items.put(*members)
        return members

    def _stage_new(self, pairs: Sequence[tuple[Member, Entry]]) -> Steps[None]:
        """Pasted text is saved first, since there is no file to read it from again."""
        for number, (member, entry) in enumerate(sorted(pairs, key=lambda pair: not pair[0].has_pasted_text)):
            if entry.document and member.is_pending and not member.caches:
                progress = partial(as_stage, Stage(f"Preparing {member.name}", number, len(pairs)))
                version = yield from followed(new_document(self._runtime, self._stored, entry.document), progress)
                yield from followed(self._writer.stage(member, version), progress)

    def _stage_change(self, member: Member, change: SourceChange) -> Steps[None]:
        version = yield from changed_document(self._runtime, self._stored, member, change)
        plan = yield from self._writer.stage(member, version)
        if version.stays_freed:
            self.stay_freed.update(plan.caches)

    def _try_stage_change(self, member: Member, change: SourceChange) -> Steps[None]:
        """A document whose files cannot be read does not fail the rest of the collection."""
        try:
            yield from self._stage_change(member, change)
        except (BadInputError, NotFoundError) as error:
            if error.fixes:
                raise
            library = self._library
            if member.needs_plan:
                library.staging.discard(member)
            if member.caches and not member.is_pending:
                self.unreadable.append(f"“{member.name}” stays as it was read. {error}")
                yield Notice(self.unreadable[-1])
            else:
                problem = str(error).replace(f"“{os.path.basename(member.name)}”", "It", 1)
                library.collections.members.edit(member.id, problem=problem, is_pending=bool(member.caches))


def _about_gone(names: list[str]) -> str:
    stay = "stays as it was read, since its file" if len(names) == 1 else "stay as they were read, since their files"
    return f"{phrases.listing(names, 3)} {stay} cannot be found. Locate what has moved, or delete it."
