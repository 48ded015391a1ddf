"""Strips from what is exported whatever describes the sender's computer, or files that are not in the text."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from preheat.sources.document import RECEIVED, Document, Selection
from preheat.sources.moves import moved_document, moved_selection
from preheat.sources.paths import outermost, with_folders
from preheat.store.record import Recipe, Record


class Anonymiser:
    """It gives the sources of some documents their places under `RECEIVED`.

    `collection` is the selection of the documents' collection. Its files from one folder stay together, so that the
    receiver can locate them at once.
    """

    def __init__(self, documents: Sequence[Document], collection: Selection | None = None) -> None:
        files = {span.path for document in documents for span in document.spans if not span.is_pasted}
        self._holders = with_folders(files)
        selections = (*(document.selection for document in documents), collection or Selection())
        tops = outermost([*files, *(root for each in selections for root in each.roots if root in self._holders)])
        folders = Counter(map(os.path.dirname, tops) if collection else ())
        shared = (folder for folder, count in folders.items() if count > 1 and folder not in ("/", RECEIVED))
        places: dict[str, str] = {}
        for number, top in enumerate(outermost([*tops, *shared]), 1):
            # The name of a home folder is that of its user.
            name = "Home" if Path(top) == Path.home() else Path(top).name
            places[f"{RECEIVED}/{number} {name}" if f"{RECEIVED}/{name}" in places else f"{RECEIVED}/{name}"] = top
        self._moves = [(top, place) for place, top in places.items()]

    def record(self, record: Record, *, is_private: bool) -> Record:
        """The model stays as it is, since stock mlx-lm loads it by that name.

        Files that were chosen but could not be read are counted, so that the receiver knows of the gap.
        """
        old = record.document
        spans = tuple(replace(span, modified_ns=0, changed_ns=0) for span in old.spans)
        unread = sum(item.is_failure for item in old.skipped)
        bare = replace(old, spans=spans, selection=self._of_the_text(old.selection), skipped=(), more_skipped=unread)
        document = moved_document(bare, self._moves)
        return replace(record, note="", recipe=sent(record.recipe), document=document, is_private=is_private)

    def selection(self, selection: Selection) -> Selection:
        return moved_selection(self._of_the_text(selection), self._moves)

    def _of_the_text(self, old: Selection) -> Selection:
        roots, included = (tuple(path for path in own if path in self._holders) for own in (old.roots, old.included))
        labels = tuple(each for each in old.labels if each[0] in roots)
        return replace(old, roots=roots, included=included, excluded=(), labels=labels)


def sent(recipe: Recipe) -> Recipe:
    if recipe.adapter and Path(recipe.adapter).is_relative_to(Path.home()):
        return replace(recipe, adapter=str("~" / Path(recipe.adapter).relative_to(Path.home())))
    return recipe


def received(recipe: Recipe) -> Recipe:
    return replace(recipe, adapter=recipe.adapter and os.path.expanduser(recipe.adapter))
