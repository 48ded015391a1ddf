"""Finds the files below the chosen paths, in a stable order, and says why it leaves any out."""

import os
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import filterfalse
from pathlib import Path

from preheat import phrases
from preheat.errors import BadInputError, reason
from preheat.sources import clutter, gitignore, limits
from preheat.sources.document import Selection, Skipped, is_received
from preheat.sources.readers import formats
from preheat.sources.refusals import NoTextError, UnreadableError, WithheldError, not_downloaded

UNTICKED = "was unticked"
_RTFD_TEXT = "TXT.rtf"


@dataclass(frozen=True)
class ScannedFile:
    """A file to read. If it `is_wanted`, the user named or ticked it, so no rule leaves it out."""

    path: str
    name: str
    is_wanted: bool = True
    is_in_code: bool = False


@dataclass(frozen=True)
class _FolderContext:
    """The context that a path inherits from the folders above it."""

    rules: gitignore.Rules
    is_code: bool
    depth: int = 0


def scan(selection: Selection) -> Iterator[ScannedFile | Skipped]:
    walk = _Walk(selection)
    seen: set[str] = set()
    labels = dict(selection.labels)
    names = set(labels.values())
    files = 0
    for root in map(Path, filterfalse(is_received, selection.roots)):
        # Two roots with one name are told apart by their folders.
        tails = ("/".join(root.parts[-length:]) for length in range(1, len(root.parts)))
        name = labels.get(str(root)) or _label(next((tail for tail in tails if _label(tail) not in names), str(root)))
        names.add(name)
        for item in walk.visit(root, name, _FolderContext(gitignore.inherited(root), _is_in_a_project(root))):
            if item.path in seen:
                continue
            seen.add(item.path)
            files += isinstance(item, ScannedFile)
            if files > limits.MAX_FILES or len(seen) > limits.MAX_FOLDER_ENTRIES:
                raise BadInputError(
                    f"“{name}” takes the sources past the limit of {limits.MAX_FILES:,} files.",
                    "Choose a smaller folder.",
                )
            yield item


class _Walk:
    def __init__(self, selection: Selection) -> None:
        self._included = set(selection.included)
        self._wanted = self._included | set(selection.roots)
        self._excluded = set(selection.excluded)
        self._visited: set[str] = set()

    def visit(self, path: Path, name: str, context: _FolderContext) -> Iterator[ScannedFile | Skipped]:
        key = str(path)
        if key != phrases.well_formed(key):
            yield Skipped(
                phrases.well_formed(key), name, "has a name that is not Unicode", "Rename it.", is_failure=True
            )
        elif key in self._excluded:
            yield Skipped(key, name, UNTICKED, can_include=True)
        elif key not in self._wanted and (why := _left_out_because(path, context)):
            yield Skipped(key, name, why, can_include=True)
        elif os.path.isdir(path) and _is_iwork_package(path):
            yield refused(key, name, formats.made_by_iwork(name, path.suffix.lower()))
        elif os.path.isdir(path):
            # Reset the rules inside a folder that was ticked in, or the rule that ignored it would ignore its files.
            yield from self._folder(path, name, replace(context, rules=()) if key in self._included else context)
        elif os.path.isfile(path):
            yield ScannedFile(key, name, key in self._wanted, context.is_code)
        elif os.path.exists(path):
            yield Skipped(key, name, "is not a regular file", "Choose a file or a folder.")
        elif os.path.islink(path):
            yield Skipped(key, name, "is a link that leads nowhere", "Choose the file itself.")
        elif os.path.exists(path.with_name(f".{path.name}.icloud")):
            yield refused(key, name, not_downloaded(name))
        else:
            yield Skipped(key, name, "does not exist", f"Check the path {key}.")

    def _folder(self, path: Path, name: str, context: _FolderContext) -> Iterator[ScannedFile | Skipped]:
        real = os.path.realpath(path)
        if real in self._visited:
            yield Skipped(str(path), name, "leads to a folder that is already included")
            return
        self._visited.add(real)
        if context.depth >= limits.MAX_FOLDER_DEPTH:
            why = f"lies more than {limits.MAX_FOLDER_DEPTH} folders deep"
            yield Skipped(str(path), name, why, "Add it as a source of its own.", is_failure=True)
            return
        try:
            # Links come last, so that a folder is found under its own name.
            entries = sorted(os.scandir(path), key=lambda c: (c.is_symlink(), _label(c.name).casefold(), c.name))
        except OSError as error:
            yield Skipped(
                str(path), name, f"cannot be read: {reason(error)}", "Check its permissions.", is_failure=True
            )
            return
        # Before macOS 14, a file that is only in iCloud has a hidden placeholder.
        children = dict.fromkeys(re.sub(r"^\.(.+)\.icloud$", r"\1", entry.name) for entry in entries)
        is_code = clutter.is_code_folder(path, children, is_inside_one=context.is_code)
        inside = _FolderContext(gitignore.entering(path, context.rules), is_code, context.depth + 1)
        if path.suffix.lower() == ".rtfd" and _RTFD_TEXT in children:
            del children[_RTFD_TEXT]
            yield from self.visit(path / _RTFD_TEXT, name, inside)
        for child in children:
            yield from self.visit(path / child, f"{name}/{_label(child)}", inside)


def refused(path: str, name: str, error: UnreadableError) -> Skipped:
    is_failure, can_include = not isinstance(error, NoTextError), isinstance(error, WithheldError)
    return Skipped(path, name, error.why, error.remedy, can_include, is_failure)


def _label(name: str) -> str:
    """macOS may store “é” as two code points; a name must read the same everywhere, and fit on a header's line."""
    return phrases.one_line(unicodedata.normalize("NFC", name), most=1000)


def _left_out_because(path: Path, context: _FolderContext) -> str:
    if path.name.startswith("."):
        return "is hidden"
    if file := gitignore.ignored_by(path, context.rules):
        return f"is ignored by {file}"
    return clutter.by_name(path, is_in_code=context.is_code)


def _is_iwork_package(folder: Path) -> bool:
    return formats.is_iwork(folder.suffix.lower()) and any(
        name.lower().startswith("index") for name in clutter.names_in(folder)
    )


def _is_in_a_project(root: Path) -> bool:
    """Some people keep their whole home folder in git, so a repository above must hold code too."""
    top = gitignore.repository_around(root) if os.path.isdir(root) else None
    names = [name for name in clutter.names_in(top) if name != ".git"] if top else []
    return top is not None and clutter.is_code_folder(top, names, is_inside_one=False)
