"""Compares absolute paths by their text, without reading the disk."""

from collections.abc import Iterable
from pathlib import Path


def is_under(path: str, top: str) -> bool:
    return path == top or path.startswith(top.rstrip("/") + "/")


def outermost(paths: Iterable[str]) -> list[str]:
    tops: list[str] = []
    for path in sorted(set(paths), key=lambda path: path.split("/")):
        tops += [] if tops and is_under(path, tops[-1]) else [path]
    return tops


def with_folders(paths: Iterable[str]) -> set[str]:
    """The paths and every folder above them."""
    own = set(paths)
    return own | {str(folder) for path in own for folder in Path(path).parents}
