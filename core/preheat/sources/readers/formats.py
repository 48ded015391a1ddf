"""The formats that Preheat reads, and how to tell which one a file is in."""

import importlib
import logging
import re
import zipfile
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from preheat import phrases
from preheat.errors import PreheatError
from preheat.sources import limits, notation
from preheat.sources.file import File, Reading
from preheat.sources.readers.text import tidy
from preheat.sources.refusals import NoTextError, UnreadableError, damaged, locked, too_much
from preheat.steps import Steps

_HEAD_BYTES = 2048
_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"
_IWORK = {".pages": "Pages", ".numbers": "Numbers", ".key": "Keynote"}
_WEB_PAGE = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype html|html|table|meta|head|body)", re.IGNORECASE)


@dataclass(frozen=True)
class Format:
    """`module` has the reader, and is imported when first needed.

    A file is recognised by the `signature` that it starts with, or by one of the `members` of its container.

    When a reader's text for the same file changes, give it a `version` above all others, and say in `gains` what older
    caches lack. They are then compared with their files, and offered an update where the text differs.
    """

    kind: str
    what: str
    module: str
    suffixes: str = ""
    signature: bytes = b""
    members: tuple[str, ...] = ()
    is_text: bool = False
    holds_files: bool = False
    version: int = 2
    gains: str = "pictures, and text that cannot be seen"


TEXT = Format("text", "text file", "text", is_text=True, version=1, gains="text encodings, and HTML as source code")
HTML = Format(
    "html", "web page", "web.page", ".html .htm .xhtml", is_text=True, gains="tables, pictures and hidden text"
)
PDF = Format("pdf", "PDF", "pdf.reader", ".pdf", rb"\s*%PDF-\d", gains="tables, columns, figures and hidden text")
PICTURE = Format(
    "picture",
    "picture",
    "picture",
    ".png .jpg .jpeg .tif .tiff .heic .heif .webp .bmp .gif",
    rb"\x89PNG\r\n|\xff\xd8\xff|II\*\x00|MM\x00\*|GIF8[79]a.{0,800}\x00|RIFF....WEBP|....ftyphei[cx]",
    gains="text and tables in pictures",
)
_mail_format = partial(Format, holds_files=True, gains="invitations, contacts and attachments")
MAIL = _mail_format(
    "mail", "mail", "mail.mime", ".eml .emlx .mbox .mht .mhtml", rb"From \S+ +\w{3} \w{3} +\d+ \d\d:|MIME-Version:"
)
FORMATS = (
    HTML,
    PDF,
    PICTURE,
    MAIL,
    _mail_format("outlook", "Outlook mail", "mail.msg", ".msg", members=("__substg1.0_",)),
    _mail_format("tnef", "Outlook attachment", "mail.tnef", ".tnef", rb"\x78\x9f\x3e\x22"),
    Format("calendar", "calendar", "mail.calendar", ".ics", is_text=True, gains="events, with their times and places"),
    Format(
        "word",
        "Word file",
        "office.word",
        ".docx .docm .dotx",
        members=("word/document",),
        holds_files=True,
        gains="clause numbers, comments, pictures and hidden text",
    ),
    Format(
        "sheets",
        "Excel file",
        "office.sheets",
        ".xlsx .xlsm .xltx .xlsb",
        members=("xl/workbook",),
        gains="formulas, dates, headers and hidden text",
    ),
    Format(
        "slides",
        "PowerPoint file",
        "office.slides",
        ".pptx .pptm .ppsx .potx",
        members=("ppt/presentation",),
        gains="boxes side by side, pictures and hidden text",
    ),
    Format("open-document", "OpenDocument file", "office.open_document", ".odt .ods .odp", members=("content.xml",)),
    Format("epub", "EPUB book", "web.book", ".epub", members=("META-INF/container.xml",)),
    Format("rtf", "RTF file", "office.rtf", ".rtf", rb"(\xef\xbb\xbf)?\{\\rtf"),
    Format("old-word", "Word file", "office.old_word", ".doc", members=("WordDocument",)),
    Format(
        "old-office",
        "Office file",
        "office.old_office",
        ".xls .ppt",
        members=("Workbook", "PowerPoint Document"),
        gains="dates, headers, comments and hidden text",
    ),
    Format("notebook", "notebook", "notebook", ".ipynb", gains="notebooks and their pictures"),
)


def version_of(format: Format) -> int:
    """A file that holds others changes with each of their readers."""
    return max(other.version for other in (TEXT, *FORMATS)) if format.holds_files else format.version


def by_kind(kind: str) -> Format:
    return next((format for format in FORMATS if format.kind == kind), TEXT)


def by_suffix(suffix: str) -> Format:
    return next((format for format in FORMATS if suffix in format.suffixes.split()), TEXT)


def format_of(file: File) -> Format:
    """Detect a file's format. Its content takes precedence over its suffix."""
    with file.open() as stream:
        head = stream.read(_HEAD_BYTES)
    named, members = by_suffix(file.suffix), _members(file, head)
    if (file.suffix in _IWORK and head.startswith(_ZIP)) or any(name.endswith(".iwa") for name in members):
        raise made_by_iwork(file.name, file.suffix)
    if "EncryptedPackage" in members:
        raise locked(file.name)
    for format in FORMATS:
        # A patch or a note may start as a mail does.
        if format is MAIL and file.suffix not in ("", ".doc", ".xls"):
            continue
        if format.signature and re.match(format.signature, head, re.DOTALL):
            return format
        if format.members and any(name.startswith(format.members) for name in members):
            return format
    # Web apps export pages and tab-separated text under the suffixes of old Office formats.
    if file.suffix in (".doc", ".xls") and _WEB_PAGE.match(head):
        return HTML
    if file.suffix in (".xls", ".msg") and not head.startswith(_OLE):
        return TEXT
    if named.members and head and "_rels/.rels" not in members:
        raise damaged(file.name, named.what)
    return named


def read(file: File, format: Format | None = None) -> Steps[Reading]:
    format = format or format_of(file)
    size, most = file.size(), limits.MAX_TEXT_FILE_BYTES if format.is_text else limits.MAX_DOCUMENT_BYTES
    if size > most:
        raise too_much(file.name, f"is larger than the limit of {phrases.size(most)}")
    reader = importlib.import_module(f"preheat.sources.readers.{format.module}")
    try:
        reading: Reading = (yield from reader.read(file)) if size else Reading("")
        reading = replace(reading, text=tidy(reading.text))
        if file.pictures and not file.depth:
            from preheat.sources.readers import embedded

            reading = yield from embedded.with_markers(file, reading)
    except RecursionError as error:
        raise too_much(file.name, "nests its parts more deeply than Preheat follows") from error
    except (PreheatError, OSError):
        raise
    except Exception as error:  # Parsers raise anything on a damaged file, and one file must not fail a folder.
        logging.getLogger(__name__).exception("The reader for %s failed", format.kind)
        why = f"could not be read ({format.what}, {type(error).__name__})"
        raise UnreadableError(file.name, why, "Save it again, or in another format.") from error
    if len(reading.text) > limits.MAX_CHARACTERS:
        raise too_much(file.name, f"has over {limits.MAX_CHARACTERS:,} characters")
    if not reading.text.replace(notation.BARE_PICTURE, "").strip():
        why = f"gave no text: it {reading.notes[0]}" if reading.notes else "is empty"
        raise NoTextError(file.name, why, "Choose a file with text in it.")
    return replace(reading, notes=tuple(map(phrases.well_formed, dict.fromkeys(reading.notes))))


def is_iwork(suffix: str) -> bool:
    return suffix in _IWORK


def made_by_iwork(name: str, suffix: str) -> UnreadableError:
    app = _IWORK.get(suffix, "Pages, Numbers or Keynote")
    target = {".pages": "Word", ".numbers": "Excel", ".key": "PowerPoint"}.get(suffix, "an Office format")
    remedy = f"Open it in {app}, choose File > Export To, and pick {target} or PDF."
    return UnreadableError(name, f"is in the format of {app}, which Preheat does not read", remedy)


def _members(file: File, head: bytes) -> list[str]:
    if head.startswith((_ZIP, _OLE)):
        import olefile

        # Both libraries fail in many ways on a damaged container, which then has no members.
        with file.open() as stream, suppress(Exception):
            if head.startswith(_ZIP):
                return zipfile.ZipFile(stream).namelist()
            return [path[0] for path in olefile.OleFileIO(stream).listdir()]
    return []
