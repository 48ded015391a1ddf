"""Follows files and folders that have been moved or renamed."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from preheat.errors import NotFoundError, PreheatError
from preheat.sources.document import Document, Selection, Span
from preheat.sources.gather import read_selection
from preheat.sources.paths import is_under, with_folders
from preheat.steps import Steps

# An old path and the new one.
Move = tuple[str, str]
_FILES_COMPARED = 3


def missing(selection: Selection, files: Sequence[str]) -> tuple[str, ...]:
    """The outermost missing paths among the roots that these files were read from."""
    holders = with_folders(files)
    gone = (root for root in selection.roots if root in holders and not os.path.lexists(root))
    tops = (next(top for top in (*Path(root).parents[::-1], Path(root)) if not os.path.lexists(top)) for root in gone)
    return tuple(dict.fromkeys(map(str, tops)))


def check(move: Move, selection: Selection, files: Sequence[str]) -> None:
    """Refuse a move to a wrong folder, which would make the update drop every file."""
    old, new = move
    if not any(is_under(root, old) for root in selection.roots):
        cause = f"“{old}” is not a file or a folder that was chosen as a source, and holds none."
        raise NotFoundError(cause, f"Give the old path as it was, such as {next(iter(selection.roots), 'none')}.")
    own = [moved(file, [move]) for file in files if is_under(file, old)]
    there = sum(map(os.path.isfile, own))
    if not os.path.exists(new) or 2 * there < len(own):
        share = f"only {there:,} of the {len(own):,}" if there else "none of the"
        cause = f"“{new}” has {share} files that were in “{old}”."
        raise NotFoundError(cause, f"Choose what used to be “{os.path.basename(old)}”.")


def found_among(
    paths: Iterable[str], selection: Selection, spans: Sequence[Span], ocr_cache: Path
) -> Steps[list[Move]]:
    """Find which of the paths are missing sources under a new name."""
    moves: list[Move] = []
    gone = missing(selection, [span.path for span in spans])
    candidates = [*gone, *(root for root in selection.roots if any(is_under(root, top) for top in gone))]
    for new in paths:
        for old in candidates:
            is_taken = any(is_under(old, taken) or is_under(taken, old) for taken, _ in moves)
            if not is_taken and (yield from _has_moved((old, new), spans, ocr_cache)):
                moves.append((old, new))
                break
    return moves


def _has_moved(move: Move, spans: Sequence[Span], ocr_cache: Path) -> Steps[bool]:
    """Whether most files are at the new path with their old sizes, and the first few of those have their old text."""
    own = {moved(span.path, [move]): span for span in spans if is_under(span.path, move[0])}
    alike = [file for file, span in own.items() if os.path.isfile(file) and os.path.getsize(file) == span.size]
    if 2 * len(alike) <= len(own):
        return False
    for file in alike[:_FILES_COMPARED]:
        try:
            now = yield from read_selection(Selection((file,)), ocr_cache)
        except PreheatError:
            return False
        if [span.digest for span in now.spans] != [own[file].digest]:
            return False
    return True


def moved(path: str, moves: Sequence[Move]) -> str:
    return next((str(Path(new, os.path.relpath(path, old))) for old, new in moves if is_under(path, old)), path)


def moved_selection(selection: Selection, moves: Sequence[Move]) -> Selection:
    def each(paths: Sequence[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(moved(path, moves) for path in paths))

    labels = tuple((moved(root, moves), label) for root, label in selection.labels)
    roots, included, excluded = map(each, (selection.roots, selection.included, selection.excluded))
    return replace(selection, roots=roots, included=included, excluded=excluded, labels=labels)


def moved_document(old: Document, moves: Sequence[Move]) -> Document:
    """Update the paths but not the text. Sources that it names keep their names, or it would all be read again."""
    labels = dict(old.selection.labels)
    if any(span.start for span in old.spans):
        for root in (root for root in old.selection.roots if moved(root, moves) != root):
            if span := next((span for span in old.spans if is_under(span.path, root)), None):
                labels[root] = span.name_of(root)
    return replace(
        old,
        selection=moved_selection(replace(old.selection, labels=tuple(labels.items())), moves),
        spans=tuple(replace(span, path=moved(span.path, moves)) for span in old.spans),
        skipped=tuple(replace(item, path=moved(item.path, moves)) for item in old.skipped),
    )
