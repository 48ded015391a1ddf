"""Compares absolute paths by their text, without reading the disk."""

import os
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
    folders = set(map(os.path.dirname, own))
    return own | folders | {str(above) for folder in folders for above in Path(folder).parents}
