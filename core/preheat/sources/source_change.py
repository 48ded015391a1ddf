"""Makes a document's next version as the user asks: with more sources, with fewer, or from where they have moved."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from preheat import phrases
from preheat.errors import BadInputError, NotFoundError
from preheat.events import Notice
from preheat.sources import moves
from preheat.sources.automatic import followed_by_itself
from preheat.sources.document import Document, Selection, Skipped, Source, Span, assemble
from preheat.sources.moves import Move
from preheat.sources.paths import is_under
from preheat.sources.scan import UNTICKED
from preheat.sources.versions import extended, out_of_reach, refreshed
from preheat.steps import Steps


@dataclass(frozen=True)
class SourceChange:
    """An empty change follows the files. `remove` has paths or names. If `instructions` is None, the old ones stay.

    If nobody asked for it, it `is_automatic`, and may move the files that are `often_edited` to the end.
    """

    add: tuple[str | Source, ...] = ()
    remove: tuple[str, ...] = ()
    relink: tuple[Move, ...] = ()
    instructions: str | None = None
    is_automatic: bool = field(default=False, compare=False)
    often_edited: frozenset[str] = field(default=frozenset(), compare=False)

    def __bool__(self) -> bool:
        return self != SourceChange()

    def resolve(self, selection: Selection, spans: Sequence[Span], ocr_cache: Path) -> Steps["SourceChange"]:
        """Check the change against these sources. Names become paths, and adding a moved source becomes a relink."""
        files = list({span.path: span for span in spans if not span.is_pasted}.values())
        for move in self.relink:
            moves.check(move, selection, [span.path for span in files])
        added = [item for item in self.add if isinstance(item, str)]
        found = yield from moves.found_among(added, selection, files, ocr_cache)
        for old, new in found:
            yield Notice(f"“{new}” has the files that were in “{old}”, so it takes that one’s place.")
        return replace(
            self,
            add=tuple(item for item in self.add if item not in [new for _, new in found]),
            remove=tuple(_path_of(item, spans) for item in self.remove),
            relink=(*self.relink, *found),
        )

    @property
    def leaves_freed(self) -> bool:
        """Whether a freed cache stays freed. It is read again only to add sources or to follow the files."""
        return bool(self) and not self.add

    def removes(self, path: str) -> bool:
        return any(is_under(path, top) for top in self.remove)

    def reduced(self, selection: Selection) -> Selection:
        """A removed file or folder inside a chosen folder is excluded, so that no update brings it back."""
        roots = tuple(root for root in selection.roots if not self.removes(root))
        inside = (path for path in self.remove if any(is_under(path, root) for root in roots))
        return replace(
            selection,
            roots=roots,
            included=tuple(path for path in selection.included if not self.removes(path)),
            excluded=tuple(dict.fromkeys([*selection.excluded, *inside])),
            labels=tuple((root, label) for root, label in selection.labels if root in roots),
        )


def apply_change(old: Document, change: SourceChange, ocr_cache: Path) -> Steps[Document]:
    """Apply a resolved change. Only a relink or an empty change opens the files that were read before."""
    if change.is_automatic:
        return (yield from followed_by_itself(old, change.often_edited, ocr_cache))
    if not change:
        return (yield from refreshed(old, ocr_cache))
    document = _without(old, change) if change.remove else old
    if change.relink:
        document = moves.moved_document(document, change.relink)
        if not out_of_reach(document):  # Otherwise the user has another source to locate first.
            document = yield from refreshed(document, ocr_cache, reread=False)
    if change.add:
        document = yield from extended(document, change.add, ocr_cache)
    if not document.spans:
        raise BadInputError("That would leave no text.", "Delete it instead.")
    return document


def _without(old: Document, change: SourceChange) -> Document:
    selection = change.reduced(old.selection)
    kept = [source for source in old.sources() if not change.removes(source.path)]
    skipped = [item for item in old.skipped if not change.removes(item.path)]
    for path in set(selection.excluded).intersection(change.remove):
        if span := next((span for span in old.spans if is_under(span.path, path)), None):
            skipped.append(Skipped(path, span.name_of(path), UNTICKED, can_include=True))
    return replace(assemble(kept, selection, old, skipped), more_skipped=old.more_skipped)


def _path_of(given: str, spans: Sequence[Span]) -> str:
    """The user may give a path, the name under which a source is listed, or the end of that name."""
    path = os.path.abspath(os.path.expanduser(given))
    if given and any(is_under(span.path, path) for span in spans):
        return path
    exact = {span.path for span in spans if given in (span.path, span.name)}
    named = exact or {span.path for span in spans if span.name.endswith(f"/{given}")}
    if len(named) > 1:
        raise BadInputError(f"“{given}” fits {phrases.listing(sorted(named), 4)}.", "Give one of these.")
    if not named:
        names = phrases.listing(list(dict.fromkeys(span.name for span in spans)))
        raise NotFoundError(f"“{given}” is not one of the sources.", f"They are {names}.")
    return named.pop()
