"""The system's side of a Mac, for Linux. Results have the shapes that pyobjc's metadata gives them."""

import ctypes
import io
import os
import shutil
import sys
from collections import namedtuple
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import mlx.core as mx
import psutil
from PIL import Image

from preheat import macos
from preheat.engine import backend
from preheat.events import Stage
from preheat.sources.ocr import tesseract
from preheat.steps import finish

_Memory = namedtuple("_Memory", "total available wired")


def trash_folder():
    return Path(os.environ["XDG_DATA_HOME"], "Trash", "files")


def move_to_trash(path):
    """The tests' own Trash, which is where Send2Trash puts things on Linux."""
    trash_folder().mkdir(parents=True, exist_ok=True)
    place = trash_folder() / Path(path).name
    while place.exists():
        place = place.with_stem(f"{place.stem} 2")
    return str(shutil.move(path, place))


class Mac:
    """Tests set its attributes, and read `wired_limits` and `commands()`."""

    def __init__(self, monkeypatch, folder):
        self.pressure, self.usable_bytes, self.trash_refusal = 1, None, ""
        self.is_low_power = False
        self.working_set, self.wired_bytes, self.wired_limits = 16 << 30, 2 << 30, []
        self._log = folder / "commands"
        monkeypatch.setattr(macos, "IS_MAC", True)
        monkeypatch.setattr(backend, "ON_CPU", False)
        for constant, name, then in (("_CAFFEINATE", "caffeinate", "exec sleep 600"), ("_OPEN", "open", "")):
            (script := folder / name).write_text(f'#!/bin/sh\necho {name} $$ "$@" >> "{self._log}"\n{then}\n')
            script.chmod(0o700)
            monkeypatch.setattr(macos, constant, str(script))
        modules = {"objc": SimpleNamespace(autorelease_pool=nullcontext), "Foundation": self._foundation()}
        for name, module in (modules | {"Vision": _VISION}).items():
            monkeypatch.setitem(sys.modules, name, module)
        monkeypatch.setattr(ctypes.CDLL, "sysctlbyname", self._sysctl, raising=False)
        monkeypatch.setattr(psutil, "virtual_memory", lambda: _Memory(24 << 30, 12 << 30, self.wired_bytes))
        monkeypatch.setattr(mx, "device_info", lambda: {"max_recommended_working_set_size": self.working_set})
        monkeypatch.setattr(mx.metal, "is_available", lambda: True)
        monkeypatch.setattr(mx, "set_wired_limit", self.wired_limits.append)

    def commands(self):
        """For each, its name, its process id and its arguments."""
        return [line.split(maxsplit=2) for line in self._log.read_text().splitlines()] if self._log.exists() else []

    def _sysctl(self, name, value, size, new, new_size):
        assert (name, size.contents.value, new) == (b"kern.memorystatus_vm_pressure_level", 4, None)
        value.contents.value = self.pressure
        return 0

    def _foundation(self):
        key = "NSURLVolumeAvailableCapacityForImportantUsageKey"

        def url(path):
            def value(out, wanted, error):
                return True, {key: self.usable_bytes}[wanted], None

            return SimpleNamespace(path=lambda: path, getResourceValue_forKey_error_=value)

        def trash(item, out, error):
            if self.trash_refusal:
                return False, None, SimpleNamespace(localizedDescription=lambda: self.trash_refusal)
            return True, url(move_to_trash(item.path())), None

        process = SimpleNamespace(isLowPowerModeEnabled=lambda: self.is_low_power)
        manager = SimpleNamespace(trashItemAtURL_resultingItemURL_error_=trash)
        return SimpleNamespace(
            NSURL=SimpleNamespace(fileURLWithPath_=url),
            NSFileManager=SimpleNamespace(defaultManager=lambda: manager),
            NSProcessInfo=SimpleNamespace(processInfo=lambda: process),
            **{key: key},
        )


class _Allocated:
    @classmethod
    def alloc(cls):
        return cls()


class _Request(_Allocated):
    def init(self):
        self.lines, self.minimum_text_height = None, 1 / 32
        return self

    def setRecognitionLevel_(self, level):
        assert level == 0

    def setAutomaticallyDetectsLanguage_(self, detects):
        assert detects is True

    def setMinimumTextHeight_(self, share):
        self.minimum_text_height = share

    def results(self):
        return self.lines


class _Handler(_Allocated):
    """Tesseract does the recognising. Lines under the minimum height are ignored, as Apple documents."""

    def initWithData_options_(self, png, options):
        self._png = png
        return self

    def performRequests_error_(self, requests, error):
        lines = finish(
            tesseract.recognise(
                self._png, Image.open(io.BytesIO(self._png)).size, tesseract.Content.PAGE, Stage("Reading")
            )
        )
        least = requests[0].minimum_text_height
        lines = [line for line in lines if any(word.box[3] - word.box[1] >= least for word in line)]
        requests[0].lines = [SimpleNamespace(topCandidates_=lambda count, own=own: [_Line(own)]) for own in lines]
        return True, None


class _Line:
    """Its ranges count UTF-16 units, and its boxes start at the bottom left."""

    def __init__(self, words):
        self._words = words

    def string(self):
        return " ".join(word.text for word in self._words)

    def confidence(self):
        return (sum(word.confidence for word in self._words) / len(self._words)) ** 2

    def boundingBoxForRange_error_(self, units, error):
        before = self.string().encode("utf-16-le")[: 2 * units[0]].decode("utf-16-le")
        left, top, right, bottom = self._words[before.count(" ")].box
        return SimpleNamespace(boundingBox=lambda: ((left, 1 - bottom), (right - left, bottom - top))), None


_VISION = SimpleNamespace(
    VNRequestTextRecognitionLevelAccurate=0, VNRecognizeTextRequest=_Request, VNImageRequestHandler=_Handler
)
