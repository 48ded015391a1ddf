"""Kills an operation, or fills its disk, at each of its steps in turn, and checks the library afterwards.

It runs as a program of its own, since it forks, which a process that has loaded MLX must not do:
    python -m tests.support.faults PLACE OPERATION FAULT ID MARKER
PLACE holds the home folder and the Trash. ID is what the operation is about, and the only thing to hold the MARKER.
"""

import os
import random
import resource
import shutil
import signal
import sqlite3
import sys
import traceback
from itertools import count
from pathlib import Path

from preheat import Preheat, PreheatError, macos
from preheat.steps import finish
from preheat.store.relocate import move_library
from tests.support.mac import move_to_trash

SUCCEEDED, REFUSED, KILLED, UNHARMED, CRASHED = range(5)
FILE_EVENTS = {"os.rename", "os.remove", "os.mkdir", "os.rmdir", "sqlite3.connect", "open"}


def files_with(marker, *folders):
    files = (path for folder in folders for path in Path(folder).rglob("*") if path.is_file())
    return [path for path in files if marker in path.name or marker.encode() in path.read_bytes()]


def is_step(event, arguments):
    """A step creates, renames or removes a file, or opens one for writing. Lock files hold nothing."""
    if event not in FILE_EVENTS or isinstance(arguments[0], int) or "lock" in os.path.basename(str(arguments[0])):
        return False
    if event == "open":
        return bool(arguments[2] & (os.O_WRONLY | os.O_RDWR)) and "locks" not in str(arguments[0])
    if event in ("os.mkdir", "sqlite3.connect"):
        return arguments[0] != ":memory:" and not os.path.exists(arguments[0])
    return os.path.lexists(arguments[0])


def run_with_fault(work, fault, at):
    """Run the work in a child process, which meets the fault just before its step number `at`."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    steps, connect = 0, sqlite3.connect

    def step():
        nonlocal steps
        if (steps := steps + 1) == at:
            if fault == "kill":
                os._exit(KILLED)
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))

    def watched_connection(path, **options):
        database = connect(path, **options)
        database.set_trace_callback(lambda sql: sql == "COMMIT" and database.total_changes and step())
        return database

    outcome = CRASHED
    try:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        sqlite3.connect = watched_connection
        sys.addaudithook(lambda event, arguments: is_step(event, arguments) and step())
        work()
        outcome = SUCCEEDED if steps >= at else UNHARMED
    except PreheatError:
        outcome = REFUSED
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(outcome)


def contents():
    """All that a user can see of the library after a fresh start."""
    preheat = Preheat()
    library, caches, collections = preheat._store.library(), preheat.caches(), preheat.collections()
    for cache in caches:
        with library.reading(cache) as file:
            finish(file.verify())
    chats = [chat for each in (*caches, *collections) for chat in library.chats.of(each.id)]
    return (
        [(cache.id, cache.name, cache.state, cache.offset) for cache in caches],
        [(each.id, [(d.id, len(d.caches), d.problem) for d in each.documents]) for each in collections],
        [(chat.id, library.chats.turns(chat.id)) for chat in chats],
        [
            (table, library.rows(table), sorted(library.tables.cells_of(table.id), key=lambda cell: cell.id))
            for table in library.tables.all()
        ],
        sorted((each.id, each.name) for each in preheat.deleted()),
    )


def main(place, operation, fault, id, marker):
    place, seeded = Path(place), random.Random(21)
    template = shutil.copytree(place, place.with_name("template"))
    if macos.IS_MAC:
        macos.move_to_trash = move_to_trash

    def move():
        store = Preheat()._store
        finish(move_library(store.home, store.library(), place / "disk"))

    work = {
        "delete": lambda: Preheat().delete(id),
        "restore": lambda: Preheat().restore(id),
        "erase": lambda: Preheat().delete(id, erase=True),
        "move": move,
    }[operation]
    before = contents()
    work()
    after = contents()
    assert (before == after) == (operation == "move") and files_with(marker, template)
    for at in count(1):
        shutil.rmtree(place)
        shutil.copytree(template, place)
        outcome = run_with_fault(work, fault, at)
        assert outcome != CRASHED, f"step {at}"
        if outcome == UNHARMED:
            break
        # The opening that should finish the work meets a fault too.
        assert run_with_fault(lambda: Preheat().caches(), fault, seeded.randint(1, 30)) != CRASHED, f"step {at}"
        found = contents()
        assert found == after or (found == before and outcome != SUCCEEDED), f"step {at}: {found}"
        if operation == "delete" and found == after:
            Preheat().restore(id)
            assert contents() == before, f"step {at}"
        if operation != "erase" or found == before:
            Preheat().delete(id, erase=True)
        assert not (left := files_with(marker, place)), f"step {at}: {left}"
    return at - 1


if __name__ == "__main__":
    print(main(*sys.argv[1:]))
