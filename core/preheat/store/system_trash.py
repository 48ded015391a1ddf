"""The system's Trash: puts cache files into it, finds them there, and takes them out."""

import errno
import glob
import os
import re
import shutil
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from preheat import macos
from preheat.store import atomic
from preheat.store.cachefile import SUFFIX

_INFO_SUFFIX = ".trashinfo"
# The system adds a number or a time to a name that is already in the Trash.
_CACHE_FILE = re.compile(r"[^.]+\.(?P<id>[0-9a-f]{12})[ .].*safetensors")


def file_name(name: str, id: str) -> str:
    """A name that people can recognise in the Trash."""
    label = re.sub(r"[^\w ]+", " ", name)[:40].strip()
    return f"{label or 'Cache'}.{id}{SUFFIX}"


def put(path: Path) -> str:
    """Move a file to the Trash. Return its new path, or an empty string if that is not known."""
    if macos.IS_MAC:
        return macos.move_to_trash(path)
    from send2trash import send2trash

    send2trash(path)
    with suppress(OSError, ValueError):
        found = [file for folder in _folders(path.parent) for file in folder.glob(f"{glob.escape(path.stem)}*")]
        return str(max(found, key=lambda file: file.stat().st_ctime_ns))
    return ""


def take_out(trashed: Path, destination: Path) -> None:
    """Move a file out of the Trash atomically, even if the Trash is on another disk."""
    try:
        trashed.rename(destination)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        with trashed.open("rb") as original, atomic.replacing(destination) as copy:
            shutil.copyfileobj(original, copy)


def remove(trashed: Path) -> bool:
    """Returns whether the file is gone. macOS may refuse access to the Trash, and a disk may be unplugged."""
    volume = next((folder.parent for folder in trashed.parents if folder.name.startswith(".Trash")), None)
    try:
        trashed.unlink(missing_ok=True)
        if trashed.parent.name == "files":
            (trashed.parent.with_name("info") / f"{trashed.name}{_INFO_SUFFIX}").unlink(missing_ok=True)
    except OSError:
        return False
    return volume is None or os.path.isdir(volume)


class TrashListing:
    """The cache files in the Trash of a library's disk. They are listed once, when they are first needed."""

    def __init__(self, library: Path) -> None:
        self._library = library

    @property
    def is_readable(self) -> bool:
        return self._listing is not None

    def copies_of(self, id: str, known_path: str) -> list[Path]:
        """The known path comes first. The list includes files of which only the `.trashinfo` is left."""
        found = (self._listing or {}).get(id, [])
        return list(dict.fromkeys([Path(known_path), *found] if known_path else found))

    @cached_property
    def _listing(self) -> dict[str, list[Path]] | None:
        listing: dict[str, list[Path]] = {}
        try:
            for folder in _folders(self._library):
                described = _names(folder.with_name("info")) if folder.name == "files" else []
                for name in sorted({*_names(folder), *(name.removesuffix(_INFO_SUFFIX) for name in described)}):
                    if match := _CACHE_FILE.fullmatch(name):
                        listing.setdefault(match["id"], []).append(folder / name)
        except OSError:
            return None
        return listing


def _names(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except (FileNotFoundError, NotADirectoryError):
        return []


def _folders(library: Path) -> list[Path]:
    """Where macOS and freedesktop.org systems keep the files that were deleted from this folder's disk."""
    root, user = library.resolve(), os.getuid()
    mount = next(folder for folder in (root, *root.parents) if os.path.ismount(folder))
    own = Path(os.environ.get("XDG_DATA_HOME") or "~/.local/share", "Trash").expanduser()
    freedesktop = (own, mount / ".Trash" / str(user), mount / f".Trash-{user}")
    return [Path.home() / ".Trash", mount / ".Trashes" / str(user), *(folder / "files" for folder in freedesktop)]
