"""Every test has its own home folder; the tiny models are shared."""

import os
import tempfile

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# Idle OpenBLAS threads would spin, and starve the other test process.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")
# Send2Trash reads this when it is imported. It keeps deleted test caches out of a Linux user's own Trash.
_TRASH = tempfile.TemporaryDirectory()
os.environ["XDG_DATA_HOME"] = _TRASH.name

import pytest  # noqa: E402

from tests.support import tiny  # noqa: E402

# isort: split
from preheat import Preheat  # noqa: E402
from tests.support.driving import Shared  # noqa: E402
from tests.support.hub import serving_hub  # noqa: E402
from tests.support.oracle import Spy  # noqa: E402


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("PREHEAT_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    made = {}

    def model(family="llama", **options):
        key = (family, *sorted(options.items()))
        if key not in made:
            made[key] = tiny.make_model(tmp_path_factory.mktemp("models") / family, family, **options)
        return made[key]

    return model


@pytest.fixture
def llama(models):
    return models()


@pytest.fixture(params=tiny.FAMILIES)
def model(request, models):
    return models(request.param)


@pytest.fixture
def preheat():
    return Preheat()


@pytest.fixture
def shared():
    return Shared()


@pytest.fixture
def spy(monkeypatch):
    return Spy(monkeypatch)


@pytest.fixture
def folder(tmp_path):
    """Five files of equal length."""
    folder = tmp_path / "papers"
    folder.mkdir()
    for number in range(5):
        (folder / f"part{number}.txt").write_text(tiny.prose(48, number))
    return folder


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with serving_hub(tmp_path / "hub cache", monkeypatch) as hub:
        yield hub
