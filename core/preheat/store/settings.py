"""Preheat's home folder, and the settings that the window and the command line share."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import msgspec
import platformdirs

from preheat.conversation import Sampling
from preheat.errors import DamagedError, DiskError, TooNewError, reason
from preheat.store import atomic

VERSION = 1


@dataclass(frozen=True)
class Settings:
    """`trusted_code` holds the digests of the models' code that the user agreed to run. `sampling` is by model.

    `abandoned` has the folders from which a move has yet to remove the old library or the unfinished new one, each
    with the time of that move.
    `rebuild_offered` has the ids of the caches for which a notice has offered to turn thinking off.
    """

    version: int = VERSION
    library: str | None = None
    last_model: str | None = None
    model_folders: tuple[str, ...] = ()
    trusted_code: tuple[str, ...] = ()
    lookup: bool = True
    idle_minutes: int = 15
    appearance: Literal["system", "light", "dark"] = "system"
    sampling: dict[str, Sampling] = field(default_factory=dict)
    serving: bool = False
    port: int = 8471
    allowed_origins: tuple[str, ...] = ()
    abandoned: dict[str, float] = field(default_factory=dict)
    rebuild_offered: tuple[str, ...] = ()
    space_limit_bytes: int | None = None


@dataclass(frozen=True)
class _Version:
    version: int = VERSION


class Home:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        chosen = path or os.environ.get("PREHEAT_HOME") or platformdirs.user_data_dir("Preheat", appauthor=False)
        self.path = Path(chosen).expanduser().absolute()
        self.default_library = self.path / "library"
        self.ocr_cache = self.path / "recognised"
        self.logs = self.path / "logs"
        self.outbox = self.path / "outbox"
        self.waiting = self.path / "waiting"
        self.drafts = self.path / "drafts"
        self.window_settings = self.path / "window.ini"
        self._file = self.path / "settings.json"

    def make(self, folder: Path) -> None:
        """Create a folder inside the home folder, accessible only to the user."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            for depth in range(len(self.path.parts), len(folder.parts)):
                Path(*folder.parts[: depth + 1]).mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            cause = f"The folder “{folder}” cannot be created: {reason(error)}."
            raise DiskError(cause, "Set PREHEAT_HOME to a folder that you may write to.") from error

    def library_root(self) -> Path:
        return Path(self.settings().library or self.default_library)

    def sweep(self) -> None:
        """Remove the temporary files that killed processes left, since they may hold what someone typed."""
        for folder in (self.path, self.outbox, self.waiting, self.drafts):
            with suppress(OSError):
                atomic.sweep(folder)

    def settings(self) -> Settings:
        try:
            data = self._file.read_bytes()
            if msgspec.json.decode(data, type=_Version).version > VERSION:
                raise TooNewError("The settings file")
            return msgspec.json.decode(data, type=Settings)
        except (FileNotFoundError, NotADirectoryError):
            return Settings()
        except (OSError, msgspec.DecodeError, UnicodeDecodeError) as error:
            # Falling back on the defaults would hide a library that was moved.
            cause = f"The settings in “{self._file}” cannot be read: {reason(error)}."
            raise DamagedError(cause, "Correct the file, or remove it to go back to the defaults.") from error

    def change(self, **changes: Any) -> None:
        self.make(self.path)
        try:
            with atomic.file_lock(self.path / "settings.lock"):
                before = self.settings()
                if (after := replace(before, **changes)) != before:
                    with atomic.replacing(self._file) as file:
                        file.write(msgspec.json.format(msgspec.json.encode(after)))
        except OSError as error:
            raise DiskError(f"The settings could not be saved: {reason(error)}.", "Free some disk space.") from error
