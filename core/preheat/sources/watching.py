"""Reports changes to files and folders through the system's file events: FSEvents on a Mac, and inotify on Linux."""

import logging
import os
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from preheat.sources.paths import outermost

_STEP_MILLISECONDS = 100


@dataclass(frozen=True)
class Folders:
    """The folders to watch with all below them, and those to watch alone. One that is replaced has a new inode."""

    deep: frozenset[tuple[str, int]]
    flat: frozenset[tuple[str, int]]

    @classmethod
    def covering(cls, places: Iterable[str]) -> "Folders":
        """A file is watched through its folder, since editors replace it. So is a place that may appear or vanish."""
        tops = set(places)
        above = (next(filter(os.path.isdir, map(str, Path(top).parents)), "/") for top in tops)
        return cls(_with_inodes(outermost(filter(os.path.isdir, tops))), _with_inodes(set(above)))


class FileWatch:
    """It reports every change from the moment that it has been made. `on_change` is called on its own threads."""

    def __init__(self, folders: Folders, on_change: Callable[[list[str]], object]) -> None:
        self.folders, self._on_change = folders, on_change
        self._closing, self._threads = threading.Event(), list[threading.Thread]()
        for own, is_deep in ((folders.deep, True), (folders.flat, False)):
            if own:
                arguments = ([path for path, _ in own], is_deep, ready := threading.Event())
                self._threads.append(
                    threading.Thread(target=self._run, args=arguments, name="preheat-watch", daemon=True)
                )
                self._threads[-1].start()
                ready.wait()

    def close(self) -> None:
        self._closing.set()
        for thread in self._threads:
            thread.join()

    def _run(self, paths: list[str], is_deep: bool, ready: threading.Event) -> None:
        import watchfiles

        try:
            for changes in watchfiles.watch(
                *paths,
                watch_filter=None,
                debounce=3 * _STEP_MILLISECONDS,
                step=_STEP_MILLISECONDS,
                stop_event=self._closing,
                rust_timeout=3 * _STEP_MILLISECONDS,
                yield_on_timeout=True,
                recursive=is_deep,
                ignore_permission_denied=True,
            ):
                ready.set()
                if changes:
                    self._on_change([path for _, path in changes])
        except (OSError, RuntimeError) as error:
            logging.getLogger(__name__).warning("Some folders cannot be watched: %s", type(error).__name__)
        finally:
            ready.set()


def _with_inodes(paths: Iterable[str]) -> frozenset[tuple[str, int]]:
    found = set()
    for path in paths:
        with suppress(OSError):
            found.add((path, os.stat(path).st_ino))
    return frozenset(found)
