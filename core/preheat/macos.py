"""Every call that Preheat makes to macOS, with its fallback on Linux."""

import fcntl
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

IS_MAC = sys.platform == "darwin"
_CAFFEINATE, _OPEN = "/usr/bin/caffeinate", "/usr/bin/open"
_LOW_BATTERY_PERCENT = 25
# From Apple's headers.
_F_FULLFSYNC = 51
_SF_DATALESS = 0x40000000
_PRESSURE_LEVEL = b"kern.memorystatus_vm_pressure_level"


class Pressure(IntEnum):
    NORMAL = 1
    WARNING = 2
    CRITICAL = 4


class VisionWord(NamedTuple):
    """`box` is left, top, right and bottom, as fractions of the picture's size."""

    text: str
    box: tuple[float, float, float, float]
    confidence: float


def sync(descriptor: int) -> None:
    """Wait until written bytes would survive a power cut. On macOS, fsync stops at the drive's cache."""
    if IS_MAC:
        with suppress(OSError):  # Network and FAT volumes do not support it.
            fcntl.fcntl(descriptor, _F_FULLFSYNC)
            return
    os.fsync(descriptor)


@contextmanager
def stay_awake() -> Iterator[None]:
    """Hold off idle sleep. With -w, caffeinate also ends if this process is killed."""
    if not IS_MAC:
        yield
        return
    import subprocess  # Imported late, so that the window starts quickly.

    with subprocess.Popen([_CAFFEINATE, "-i", "-w", str(os.getpid())]) as caffeinate:
        try:
            yield
        finally:
            caffeinate.terminate()


def memory_pressure() -> Pressure:
    """macOS compresses and swaps long before the memory that it calls available is low."""
    if not IS_MAC:
        return Pressure.NORMAL
    import ctypes

    level = ctypes.c_int(0)
    size = ctypes.c_size_t(ctypes.sizeof(level))
    read = ctypes.CDLL(None).sysctlbyname
    read(_PRESSURE_LEVEL, ctypes.pointer(level), ctypes.pointer(size), None, ctypes.c_size_t(0))
    return max((known for known in Pressure if known <= level.value), default=Pressure.NORMAL)


def reason_to_save_power() -> str:
    """Says why work that nobody is waiting for should wait, if it should."""
    import psutil

    if IS_MAC:
        from Foundation import NSProcessInfo

        if NSProcessInfo.processInfo().isLowPowerModeEnabled():
            return "Low Power Mode is on"
    battery = psutil.sensors_battery()
    is_low = battery and not battery.power_plugged and battery.percent < _LOW_BATTERY_PERCENT
    return "the battery is low" if is_low else ""


def free_disk_bytes(folder: Path) -> int:
    """Free space as Finder counts it, including purgeable space on the volumes that report it."""
    free = shutil.disk_usage(folder).free
    if not IS_MAC:
        return free
    import objc
    from Foundation import NSURL, NSURLVolumeAvailableCapacityForImportantUsageKey

    with objc.autorelease_pool():
        url = NSURL.fileURLWithPath_(str(folder))
        _, usable, _ = url.getResourceValue_forKey_error_(None, NSURLVolumeAvailableCapacityForImportantUsageKey, None)
        return max(free, int(usable or 0))


def is_only_in_the_cloud(status: os.stat_result) -> bool:
    """Such a file has its name and size, and reading it would wait for a download."""
    return bool(getattr(status, "st_flags", 0) & _SF_DATALESS)


def recognise_text(png: bytes) -> list[list[VisionWord]] | None:
    """Run Apple's Vision OCR, locally. Return the words of each line, or None if it fails."""
    import objc
    import Vision

    with objc.autorelease_pool():
        request = Vision.VNRecognizeTextRequest.alloc().init()
        request.setRecognitionLevel_(Vision.VNRequestTextRecognitionLevelAccurate)
        request.setAutomaticallyDetectsLanguage_(True)
        # Apple documents a default of 1/32 of the picture's height, which is 25-point type on a letter page.
        request.setMinimumTextHeight_(0.0)
        handler = Vision.VNImageRequestHandler.alloc().initWithData_options_(png, None)
        if not handler.performRequests_error_([request], None)[0]:
            return None
        lines = []
        for observation in request.results() or ():
            for line in observation.topCandidates_(1):
                text, words = str(line.string()), []
                for word in re.finditer(r"\S+", text):
                    units = [len(part.encode("utf-16-le")) // 2 for part in (text[: word.start()], word[0])]
                    found = line.boundingBoxForRange_error_(tuple(units), None)[0] or observation
                    # Vision measures from the bottom left.
                    (left, bottom), (width, height) = found.boundingBox()
                    box = (left, 1 - bottom - height, left + width, 1 - bottom)
                    words.append(VisionWord(word[0], box, line.confidence()))
                lines.append(words)
        return lines


def reveal_in_finder(path: Path) -> None:
    import subprocess

    subprocess.run([_OPEN, "-R", str(path.absolute())], check=False)


def move_to_trash(path: Path) -> str:
    """Return the file's new path, which Send2Trash does not report."""
    from Foundation import NSURL, NSFileManager

    url = NSURL.fileURLWithPath_(str(path))
    is_moved, now, error = NSFileManager.defaultManager().trashItemAtURL_resultingItemURL_error_(url, None, None)
    if not is_moved:
        raise OSError(str(error.localizedDescription()))
    return str(now.path()) if now else ""
