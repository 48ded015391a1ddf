"""A path is under a folder only by whole names."""

from preheat.sources.document import Selection
from preheat.sources.moves import missing
from preheat.sources.paths import with_folders


def test_paths_come_with_every_folder_above_them():
    assert with_folders(iter(["/a/bc/d.txt", "/a/e.txt"])) == {"/a/bc/d.txt", "/a/e.txt", "/a/bc", "/a", "/"}


def test_only_roots_that_gave_a_file_are_missing(tmp_path):
    roots = [str(tmp_path / name) for name in ("lease.txt", "paper", "papers", "disk/scans")]
    files = [str(tmp_path / name) for name in ("lease.txt", "papers/2026/one.txt", "disk/scans/two.txt")]
    assert missing(Selection(tuple(roots)), files) == (roots[0], roots[2], str(tmp_path / "disk"))
