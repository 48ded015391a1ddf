"""Finds the files below the chosen paths, in a stable order, and says why it leaves any out."""

import os
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from preheat import phrases
from preheat.errors import BadInputError, reason
from preheat.sources import limits
from preheat.sources.document import Selection

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

_Rules = tuple[tuple[Path, "GitIgnoreSpec"], ...]


@dataclass(frozen=True)
class Found:
    path: str
    name: str


@dataclass(frozen=True)
class Skipped:
    """A file or folder that was left out. `why` completes the sentence “It …”."""

    path: str
    name: str
    why: str
    remedy: str = ""
    can_include: bool = False
    is_failure: bool = False


def scan(selection: Selection) -> Iterator[Found | Skipped]:
    walk = _Walk(selection)
    seen: set[str] = set()
    names: set[str] = set()
    files = 0
    for root in map(Path, selection.roots):
        # Two roots with one name are told apart by their folders.
        tails = ("/".join(root.parts[-length:]) for length in range(1, len(root.parts)))
        name = _label(next((tail for tail in tails if _label(tail) not in names), str(root)))
        names.add(name)
        for item in walk.visit(root, name, _inherited_rules(root), depth=0):
            if item.path in seen:
                continue
            seen.add(item.path)
            files += isinstance(item, Found)
            if files > limits.MAX_FILES or len(seen) > limits.MAX_FOLDER_ENTRIES:
                raise BadInputError(
                    f"“{name}” takes the sources past the limit of {limits.MAX_FILES:,} files.",
                    "Choose a smaller folder.",
                )
            yield item


class _Walk:
    def __init__(self, selection: Selection) -> None:
        self._included = set(selection.included)
        self._excluded = set(selection.excluded)
        self._visited: set[str] = set()

    def visit(self, path: Path, name: str, rules: _Rules, depth: int) -> Iterator[Found | Skipped]:
        key = str(path)
        if key != phrases.well_formed(key):
            yield Skipped(
                phrases.well_formed(key), name, "has a name that is not Unicode", "Rename it.", is_failure=True
            )
        elif key in self._excluded:
            yield Skipped(key, name, "was unticked", can_include=True)
        elif depth and key not in self._included and (why := _hidden_because(path, rules)):
            yield Skipped(key, name, why, can_include=True)
        elif os.path.isdir(path):
            # The rule that ignored a folder would otherwise ignore all that is in it, after it was ticked in.
            yield from self._folder(path, name, () if key in self._included else rules, depth)
        elif os.path.isfile(path):
            yield Found(key, name)
        elif os.path.exists(path):
            yield Skipped(key, name, "is not a regular file", "Choose a file or a folder.")
        elif os.path.islink(path):
            yield Skipped(key, name, "is a link that leads nowhere", "Choose the file itself.")
        else:
            yield Skipped(key, name, "does not exist", f"Check the path {key}.")

    def _folder(self, path: Path, name: str, rules: _Rules, depth: int) -> Iterator[Found | Skipped]:
        real = os.path.realpath(path)
        if real in self._visited:
            yield Skipped(str(path), name, "leads to a folder that is already included")
            return
        self._visited.add(real)
        if depth >= limits.MAX_FOLDER_DEPTH:
            why = f"lies more than {limits.MAX_FOLDER_DEPTH} folders deep"
            yield Skipped(str(path), name, why, "Add it as a source of its own.", is_failure=True)
            return
        try:
            # Links come last, so that a folder is found under its own name.
            children = sorted(os.scandir(path), key=lambda c: (c.is_symlink(), _label(c.name).casefold(), c.name))
            rules += _rules_in(path)
        except OSError as error:
            yield Skipped(
                str(path), name, f"cannot be read: {reason(error)}", "Check its permissions.", is_failure=True
            )
            return
        for child in children:
            yield from self.visit(path / child.name, f"{name}/{_label(child.name)}", rules, depth + 1)


def _label(name: str) -> str:
    """macOS may store “é” as two code points; a name must read the same everywhere, and fit on a header's line."""
    return phrases.one_line(unicodedata.normalize("NFC", name), most=1000)


def _hidden_because(path: Path, rules: _Rules) -> str:
    if path.name.startswith("."):
        return "is hidden"
    return "is ignored by .gitignore" if _is_ignored(path, rules) else ""


def _is_ignored(path: Path, rules: _Rules) -> bool:
    slash = "/" if rules and os.path.isdir(path) else ""
    for folder, spec in reversed(rules):
        verdict = spec.check_file(path.relative_to(folder).as_posix() + slash).include
        if verdict is not None:
            return verdict
    return False


def _rules_in(folder: Path) -> _Rules:
    file = folder / ".gitignore"
    if not os.path.isfile(file):
        return ()
    from pathspec import GitIgnoreSpec

    patterns: list[Any] = []
    for line in file.read_text("utf-8-sig", errors="replace").splitlines():
        try:
            patterns += GitIgnoreSpec.from_lines([line]).patterns
        except ValueError:  # Git passes over a malformed line too.
            continue
    return ((folder, GitIgnoreSpec(patterns)),)


def _inherited_rules(root: Path) -> _Rules:
    """The rules of the repository around a chosen folder, unless they ignore that very folder."""
    rules: _Rules = ()
    if os.path.isdir(root) and not os.path.exists(root / ".git"):
        for depth, parent in enumerate(root.parents):
            if os.path.exists(parent / ".git"):
                rules = sum((_rules_in(folder) for folder in reversed(root.parents[: depth + 1])), rules)
                break
    return () if _is_ignored(root, rules) else rules
