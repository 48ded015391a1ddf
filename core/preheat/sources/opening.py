"""Reads one file that a scan has found."""

from pathlib import Path

from preheat import macos
from preheat.errors import reason
from preheat.sources import clutter
from preheat.sources.document import Source
from preheat.sources.file import File
from preheat.sources.readers import formats
from preheat.sources.recognitions import Recognitions
from preheat.sources.refusals import UnreadableError, WithheldError, not_downloaded
from preheat.sources.scan import ScannedFile
from preheat.sources.stamps import file_hash
from preheat.steps import Steps


def file_at(path: str, name: str, ocr_cache: Path) -> File:
    """`ocr_cache` is the folder in which the results of OCR are kept."""
    return File(name, Path(path), Recognitions(ocr_cache, path), formats.read)


def format_of(found: ScannedFile, file: File) -> formats.Format:
    if macos.is_only_in_the_cloud(Path(found.path).stat()):
        raise not_downloaded(found.name)
    format = formats.format_of(file)
    return formats.TEXT if format is formats.HTML and found.is_in_code else format


def read_file(found: ScannedFile, ocr_cache: Path) -> Steps[Source]:
    path, file = Path(found.path), file_at(found.path, found.name, ocr_cache)
    try:
        status, format = path.stat(), format_of(found, file)
        reading = yield from formats.read(file, format)
    except OSError as error:
        why = f"cannot be read: {reason(error)}"
        raise UnreadableError(found.name, why, "Check the file and its permissions.") from error
    if format.kind in ("text", "notebook") and not found.is_wanted and (why := clutter.by_text(path, reading.text)):
        raise WithheldError(found.name, why, "Add it as a source of its own.")
    # Hash after reading, which refuses a file that is too large. A file that changed meanwhile has a later date too.
    hashed = file_hash(found.path, status.st_ctime_ns)
    return Source(
        path=found.path,
        name=found.name,
        text=reading.text,
        pages=reading.pages,
        size=status.st_size,
        modified_ns=status.st_mtime_ns,
        page_names=reading.page_names,
        notes=reading.notes,
        kind=format.kind,
        reader=formats.version_of(format),
        changed_ns=status.st_ctime_ns,
        file_hash=hashed,
    )
