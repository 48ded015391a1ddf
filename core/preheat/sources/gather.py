"""Reads everything that the user chose."""

import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from preheat.errors import BadInputError
from preheat.events import Notice, Stage
from preheat.sources import limits
from preheat.sources.document import PASTED, Document, Selection, Source, assemble
from preheat.sources.helper import Helper
from preheat.sources.readers import NoTextError, UnreadableError, tidy
from preheat.sources.scan import Found, Skipped, scan
from preheat.steps import Steps


@dataclass(frozen=True)
class Gathering:
    sources: tuple[Source, ...] = ()
    skipped: tuple[Skipped, ...] = ()


def absolute(paths: Iterable[str | os.PathLike[str]]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(os.path.abspath(os.path.expanduser(path)) for path in paths))


def pasted(text: str, name: str = "Pasted text") -> Source:
    if not text.strip():
        raise BadInputError("The text is empty.", "Give Preheat something to read.")
    _check_length(len(text))
    return Source(PASTED + os.urandom(6).hex(), name, tidy(text))


def is_unchanged(path: str, size: int, modified_ns: int) -> bool:
    try:
        status = os.stat(path)
    except OSError:
        return False
    return (status.st_size, status.st_mtime_ns) == (size, modified_ns)


def gather(selection: Selection, known: Sequence[Source] = (), *, reread: bool = False) -> Steps[Gathering]:
    """Read the selection. `known` sources keep their order and come first, since text added at the end is cheapest.

    They are not read again while their size and date are the same, unless `reread` is set.
    """
    found: list[Found] = []
    skipped: list[Skipped] = []
    for number, item in enumerate(scan(selection)):
        if isinstance(item, Found):
            found.append(item)
        else:
            skipped.append(item)
        if number % 200 == 0:
            yield Stage("Looking for files")
    earlier = {source.path: source for source in known}
    sources = [source for source in known if source.is_pasted]
    characters = sum(len(source.text) for source in sources)
    with closing(Helper()) as helper:
        for number, item in enumerate(found):
            yield Stage(f"Opening {item.name}", number, len(found))
            source = earlier.get(item.path)
            try:
                if reread or source is None or not is_unchanged(item.path, source.size, source.modified_ns):
                    source = yield from helper.read(Path(item.path), item.name)
            except UnreadableError as error:
                is_failure = not isinstance(error, NoTextError)
                skipped.append(Skipped(item.path, item.name, error.why, error.remedy, is_failure=is_failure))
                continue
            sources.append(replace(source, name=item.name))
            characters += len(source.text)
            _check_length(characters)
    rank = {path: number for number, path in enumerate(earlier)}
    sources.sort(key=lambda source: rank.get(source.path, len(rank)))
    return Gathering(tuple(sources), tuple(skipped))


def often_edited_last(sources: Iterable[Source]) -> tuple[Source, ...]:
    return tuple(sorted(sources, key=lambda source: source.modified_ns))


def read_document(inputs: Sequence[str | Source], *, edited_last: bool = False) -> Steps[Document]:
    """Absolute paths and pasted texts as one document, for callers with no list to tick."""
    selection = Selection(tuple(item for item in inputs if isinstance(item, str)))
    gathering = yield from gather(selection, [item for item in inputs if isinstance(item, Source)])
    yield from report(gathering, required=selection.roots)
    rank = {item if isinstance(item, str) else item.path: number for number, item in enumerate(inputs)}

    def given_at(source: Source) -> int:
        return next(rank[path] for path in (source.path, *map(str, Path(source.path).parents)) if path in rank)

    ordered = sorted(gathering.sources, key=given_at)
    return assemble(often_edited_last(ordered) if edited_last else ordered, selection)


def report(gathering: Gathering, required: Iterable[str]) -> Steps[None]:
    """Refuse if a `required` path gave no text, and mention everything else that was left out."""
    needed = set(required)
    for item in gathering.skipped:
        if item.path in needed:
            raise BadInputError(f"“{item.name}” {item.why}.", item.remedy)
    for item in gathering.skipped:
        yield Notice(f"Skipped “{item.name}”: it {item.why}.")
    for source in gathering.sources:
        if source.warning:
            yield Notice(f"“{source.name}” {source.warning}.")
    if not gathering.sources:
        raise BadInputError("The sources hold no text.", "Choose text, code, PDF, DOCX or HTML files.")


def _check_length(characters: int) -> None:
    if characters > limits.MAX_CHARACTERS:
        raise BadInputError(
            f"The sources hold more than the limit of {limits.MAX_CHARACTERS:,} characters.", "Choose fewer of them."
        )
