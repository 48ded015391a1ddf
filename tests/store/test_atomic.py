import os
import signal
import subprocess
import sys

import pytest

from preheat.store import atomic

KILLED_WRITE = """
import os, signal, sys
from pathlib import Path
from preheat.store import atomic
remaining = int(sys.argv[2])
def trace(frame, event, argument):
    global remaining
    if frame.f_code.co_filename == atomic.__file__:
        remaining -= event == "line"
        if remaining < 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return trace
sys.settrace(trace)
with atomic.replacing(Path(sys.argv[1])) as file:
    file.write(b"new" * 100_000)
"""


def test_a_kill_at_any_line_leaves_the_old_file_or_the_new(tmp_path):
    path, seen, litter = tmp_path / "cache.safetensors", set(), 0
    for lines in range(100):
        path.write_bytes(b"old")
        status = subprocess.run([sys.executable, "-c", KILLED_WRITE, path, str(lines)]).returncode
        seen.add(path.read_bytes())
        litter += len(os.listdir(tmp_path)) - 1
        atomic.sweep(tmp_path)
        assert os.listdir(tmp_path) == [path.name]
        if status != -signal.SIGKILL:
            break
    assert status == 0 and seen == {b"old", b"new" * 100_000} and litter > 3


def test_a_live_writers_file_is_left_alone_and_permissions_are_kept(tmp_path):
    path = tmp_path / ("n" * 250)
    path.touch(0o640)
    with atomic.replacing(path) as file:
        atomic.sweep(tmp_path)
        file.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o640)


def test_a_file_older_than_the_process_with_its_id_is_swept(tmp_path):
    orphan = tmp_path / f"a.{os.getpid()}.0123abcd.tmp.safetensors"
    orphan.touch()
    os.utime(orphan, (5, 5))
    atomic.sweep(tmp_path)
    assert not orphan.exists()


def test_a_failure_removes_the_temporary_file(tmp_path):
    with pytest.raises(KeyboardInterrupt), atomic.replacing(tmp_path / "a"):
        raise KeyboardInterrupt
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize("folder", ["outbox", "waiting", "drafts"])
def test_typed_text_that_a_kill_left_in_the_home_folder_is_swept(preheat, home, folder):
    (home / folder).mkdir(parents=True)
    left = home / folder / f"a.json.999999999.0123abcd{atomic.TEMPORARY_SUFFIX}"
    left.write_text("Typed.")
    preheat.caches()
    assert not left.exists()
