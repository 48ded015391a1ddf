"""Every test has its own home folder; the tiny models are shared.

With AS_MAC=float32 or AS_MAC=bfloat16, tests run with the GPU's settings, a Mac's code and tiny models of that type.
"""

import gc
import os
import sys
import tempfile
import threading
from contextlib import suppress
from types import SimpleNamespace

os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
# Two test processes share the cores. A test that wants more threads sets them.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# An M5 would otherwise multiply float32 at reduced precision.
os.environ.setdefault("MLX_ENABLE_TF32", "0")
# The tests start many processes, each of which would compile Preheat again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# Waiting for a real disk would take a fifth of their time.
with suppress(OSError):
    memory = os.statvfs("/dev/shm")
    if memory.f_bavail * memory.f_frsize > 8 << 30 and not memory.f_flag & os.ST_NOEXEC:
        os.environ.setdefault("TMPDIR", "/dev/shm")
        tempfile.tempdir = None
# Send2Trash reads this when it is imported. It keeps deleted test caches out of a Linux user's own Trash.
_TRASH = tempfile.TemporaryDirectory()
os.environ["XDG_DATA_HOME"] = _TRASH.name
# It uses that only for files on the home folder's volume, which the temporary folder may not be.
if sys.platform == "linux":
    os.environ.setdefault("HF_HOME", os.path.expanduser("~/.cache/huggingface"))
    os.environ["HOME"] = _TRASH.name

import pytest  # noqa: E402

from tests.support import tiny  # noqa: E402

# isort: split
import mlx.core as mx  # noqa: E402

from preheat.engine import backend  # noqa: E402

# Before the modules that choose their sizes by it.
if AS_MAC := os.environ.get("AS_MAC"):
    backend.ON_CPU = False

from preheat import Preheat, macos  # noqa: E402
from preheat.runtime.memory import Memory  # noqa: E402
from preheat.runtime.model_handle import ModelHandle  # noqa: E402
from preheat.store.calibration import Calibration, OverviewProbe  # noqa: E402
from preheat.store.measurements import Measurements  # noqa: E402
from preheat.tables.verdict import Trust  # noqa: E402
from tests.support.driving import Shared  # noqa: E402
from tests.support.hub import serving_hub  # noqa: E402
from tests.support.mac import Mac, move_to_trash  # noqa: E402
from tests.support.oracle import Spy  # noqa: E402


def pytest_collection_finish():
    """Each model that is unloaded starts a collection, which need not go through every module."""
    gc.collect()
    gc.freeze()


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("PREHEAT_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(autouse=True)
def only_the_model_thread_has_the_model(monkeypatch):
    def checked(function):
        def check(*given, **more):
            assert threading.current_thread().name not in ("preheat-job", "preheat-background")
            return function(*given, **more)

        return check

    monkeypatch.setattr(ModelHandle, "model", property(checked(ModelHandle.model.fget)))
    for name in ("take", "forget", "keep", "holding", "unload"):
        monkeypatch.setattr(Memory, name, checked(getattr(Memory, name)))


@pytest.fixture(autouse=True)
def calibration(monkeypatch):
    """Every model counts as calibrated to `calibration.result`, unless a test sets that to None. So does `probe`.

    Calibrating would add a second to each test, and a model with random weights never gets to use its attention.
    """
    preset = SimpleNamespace(result=Calibration(trust=Trust(yes_no=True), why_words="a test says so"))
    stored = Measurements.calibration
    monkeypatch.setattr(Measurements, "calibration", lambda *given: preset.result or stored(*given))
    preset.probe, stored_probe = OverviewProbe(), Measurements.overview_probe
    monkeypatch.setattr(Measurements, "overview_probe", lambda *given: preset.probe or stored_probe(*given))
    return preset


@pytest.fixture
def mac(monkeypatch, tmp_path_factory):
    return Mac(monkeypatch, tmp_path_factory.mktemp("mac"))


@pytest.fixture(autouse=True)
def system(request, monkeypatch):
    """A real Mac's Trash and Finder are left alone, and its other apps do not decide what stays loaded."""
    if AS_MAC or "mac" in request.fixturenames:
        request.getfixturevalue("mac")
    elif sys.platform == "darwin":
        monkeypatch.setattr(macos, "move_to_trash", move_to_trash)
        monkeypatch.setattr(macos, "_OPEN", "/usr/bin/true")
        monkeypatch.setattr(macos, "memory_pressure", lambda: macos.Pressure.NORMAL)


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    made = {}

    def model(family="llama", **options):
        options = {"dtype": getattr(mx, AS_MAC or "float32")} | options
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
