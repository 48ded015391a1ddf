"""Read a long document into a local language model once, and then ask about it without reading it again.

The names in `__all__` are the public API, which docs/scripting.md describes. Every submodule is private.
"""

import importlib
from typing import TYPE_CHECKING

from preheat.version import __version__

if TYPE_CHECKING:
    from preheat.api import (
        Answer,
        Archive,
        Cache,
        Collection,
        Deleted,
        Estimate,
        Hit,
        Notice,
        Preheat,
        PreheatError,
        Progress,
        ReplyText,
        Table,
    )
    from preheat.engine.text import TokenDecodeCache

__all__ = [
    "Answer",
    "Archive",
    "Cache",
    "Collection",
    "Deleted",
    "Estimate",
    "Hit",
    "Notice",
    "Preheat",
    "PreheatError",
    "Progress",
    "ReplyText",
    "Table",
    "TokenDecodeCache",
    "__version__",
]


def __getattr__(name: str) -> object:
    """Import on first use, so that the window and the command line start with only what they need."""
    if name not in __all__:
        raise AttributeError(f"module 'preheat' has no attribute {name!r}")
    return getattr(
        importlib.import_module("preheat.engine.text" if name == "TokenDecodeCache" else "preheat.api"), name
    )
