"""Reads everything that the user chose."""

import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from preheat.errors import BadInputError
from preheat.events import Notice, Stage
from preheat.sources import limits
from preheat.sources.document import PASTED, Document, Selection, Skipped, Source, assemble, notices_of
from preheat.sources.helper import Helper
from preheat.sources.readers.text import tidy
from preheat.sources.refusals import UnreadableError
from preheat.sources.scan import ScannedFile, refused, scan
from preheat.sources.stamps import is_as_read, stamp_of
from preheat.steps import Steps


@dataclass(frozen=True)
class Gathering:
    sources: tuple[Source, ...] = ()
    skipped: tuple[Skipped, ...] = ()


def absolute(paths: Iterable[str | os.PathLike[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(os.path.abspath(os.path.expanduser(path)) for path in paths))


def pasted(text: str, name: str = "Pasted text", notes: tuple[str, ...] = ()) -> Source:
    if not text.strip():
        raise BadInputError("The text is empty.", "Give Preheat something to read.")
    _check_length(len(text))
    return Source(path=PASTED + os.urandom(6).hex(), name=name, text=tidy(text), notes=notes)


def gather(
    selection: Selection, ocr_cache: Path, known: Sequence[Source] = (), *, reread: bool = False
) -> Steps[Gathering]:
    """Read the selection. `known` sources keep their order and come first, since text added at the end is cheapest.

    They are not read again while their files are the same, unless `reread` is set.
    """
    found: list[ScannedFile] = []
    skipped: list[Skipped] = []
    for number, item in enumerate(scan(selection)):
        if isinstance(item, ScannedFile):
            found.append(item)
        else:
            skipped.append(item)
        if number % 200 == 0:
            yield Stage("Looking for files")
    earlier = {source.path: source for source in known}
    sources = [source for source in known if not source.has_file]
    characters = sum(len(source.text) for source in sources)
    with closing(Helper(ocr_cache)) as helper:
        for number, item in enumerate(found):
            yield Stage(f"Opening {item.name}", number, len(found))
            source, stamp = earlier.get(item.path), stamp_of(item.path)
            try:
                if reread or source is None or not is_as_read(source):
                    source = yield from helper.read(item)
            except UnreadableError as error:
                # A failure may clear although the file is unchanged, as when its download finishes.
                refusal = refused(item.path, item.name, error)
                skipped.append(refusal if refusal.is_failure else replace(refusal, stamp=stamp))
                continue
            sources.append(replace(source, name=item.name))
            characters += len(source.text)
            _check_length(characters)
    rank = {path: number for number, path in enumerate(earlier)}
    sources.sort(key=lambda source: rank.get(source.path, len(rank)))
    return Gathering(tuple(sources), tuple(skipped))


def often_edited_last(sources: Iterable[Source]) -> tuple[Source, ...]:
    return tuple(sorted(sources, key=lambda source: source.modified_ns))


def read_selection(selection: Selection, ocr_cache: Path) -> Steps[Document]:
    gathering = yield from gather(selection, ocr_cache)
    yield from report(gathering, required=selection.roots)
    return assemble(gathering.sources, selection, skipped=gathering.skipped)


def read_document(
    inputs: Sequence[str | Source], ocr_cache: Path, *, edited_last: bool = False, needs_all: bool = True
) -> Steps[Document]:
    """Read absolute paths and pasted texts. Without `needs_all`, a path with no text is skipped if another has some."""
    selection = Selection(tuple(item for item in inputs if isinstance(item, str)))
    gathering = yield from gather(selection, ocr_cache, [item for item in inputs if isinstance(item, Source)])
    yield from report(gathering, required=selection.roots if needs_all or not gathering.sources else ())
    rank = {item if isinstance(item, str) else item.path: number for number, item in enumerate(inputs)}

    def given_at(source: Source) -> int:
        return next(rank[path] for path in (source.path, *map(str, Path(source.path).parents)) if path in rank)

    ordered = sorted(gathering.sources, key=given_at)
    return assemble(often_edited_last(ordered) if edited_last else ordered, selection, skipped=gathering.skipped)


def report(gathering: Gathering, required: Iterable[str]) -> Steps[None]:
    """Refuse if a `required` path gave no text, and mention everything else that was left out."""
    needed = set(required)
    for item in gathering.skipped:
        if item.path in needed:
            raise BadInputError(f"“{item.name}” {item.why}.", item.remedy)
    for notice in (*(item.notice for item in gathering.skipped), *notices_of(gathering.sources)):
        yield Notice(notice)
    if not gathering.sources:
        raise BadInputError("The sources hold no text.", "Choose documents, pictures of text, or code.")


def _check_length(characters: int) -> None:
    if characters > limits.MAX_CHARACTERS:
        raise BadInputError(
            f"The sources hold more than the limit of {limits.MAX_CHARACTERS:,} characters.", "Choose fewer of them."
        )
