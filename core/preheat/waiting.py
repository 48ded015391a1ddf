"""Saves unfinished jobs, with any pasted text, so that they survive Quit and a crash."""

import logging
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from preheat.answers.fill import Fill
from preheat.errors import DiskError, reason
from preheat.ingest.requests import Collect, Create, Join, Rebuild, Resume, Separate, Update
from preheat.jobs.request import Request
from preheat.manage.export_archive import ExportArchive
from preheat.manage.import_archive import ImportArchive
from preheat.manage.transfer import Export, Import
from preheat.store import atomic
from preheat.store.settings import Home

# A job that was running during this many crashes may be their cause, and is no longer restarted automatically.
MOST_CRASHES = 2
# The requests that the window restarts after Quit or a crash. Their tags and field names are stored: keep them.
_REQUESTS: dict[str, type[Request[Any]]] = {
    "create.Create": Create,
    "collect.Collect": Collect,
    "resume.Resume": Resume,
    "update.Update": Update,
    "rebuild.Rebuild": Rebuild,
    "fill.Fill": Fill,
    "export.Export": Export,
    "import_file.Import": Import,
    "Join": Join,
    "Separate": Separate,
    "ExportArchive": ExportArchive,
    "ImportArchive": ImportArchive,
}
_TAGS = {request: tag for tag, request in _REQUESTS.items()}
# Fields that are stored under another name.
_STORED_AS = {"reply_options": "manner"}


@dataclass(frozen=True)
class WaitingJob:
    """`starts` counts its starts since the last orderly Quit. A job with a `failure` waits for the user."""

    request: Request[Any]
    title: str
    key: str = field(default_factory=lambda: f"{time.time_ns():020}")
    starts: int = 1
    failure: str = ""


@dataclass(frozen=True)
class _Stored:
    kind: str
    request: dict[str, msgspec.Raw]
    title: str
    starts: int
    failure: str


class WaitingList:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._folder = home.waiting

    def load(self) -> list[WaitingJob]:
        """Return the jobs, the oldest first. A file that this release cannot read is left unchanged."""
        jobs = []
        for file in sorted(self._folder.glob("*.json")):
            try:
                stored = msgspec.json.decode(file.read_bytes(), type=_Stored)
                fields = _renamed(stored.request, {old: new for new, old in _STORED_AS.items()})
                request = msgspec.json.decode(
                    msgspec.json.encode(fields), type=_REQUESTS[stored.kind], dec_hook=_as_path
                )
            except (OSError, ValueError, KeyError) as error:
                logging.getLogger(__name__).warning("A waiting job could not be read: %s", reason(error))
            else:
                jobs.append(WaitingJob(request, stored.title, file.stem, stored.starts, stored.failure))
        return jobs

    def save(self, job: WaitingJob) -> None:
        fields = msgspec.json.decode(msgspec.json.encode(job.request, enc_hook=str), type=dict[str, msgspec.Raw])
        stored = _Stored(_TAGS[type(job.request)], _renamed(fields, _STORED_AS), job.title, job.starts, job.failure)
        self._home.make(self._folder)
        try:
            with atomic.replacing(self._folder / f"{job.key}.json") as file:
                file.write(msgspec.json.encode(stored))
        except OSError as error:
            cause = f"“{job.title}” could not be saved, so it will not restart after Quit: {reason(error)}."
            raise DiskError(cause, "Free some disk space.") from error

    def remove(self, key: str) -> None:
        (self._folder / f"{key}.json").unlink(missing_ok=True)


def outlives_quit(request: Request[Any]) -> bool:
    return type(request) in _TAGS


def _renamed(fields: dict[str, msgspec.Raw], names: dict[str, str]) -> dict[str, msgspec.Raw]:
    return {names.get(name, name): value for name, value in fields.items()}


def _as_path(kind: type, value: str) -> Path:
    return Path(value)
