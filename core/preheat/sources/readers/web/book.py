"""EPUB books, chapter by chapter."""

import re
from functools import partial

from preheat.events import Stage
from preheat.sources import notation
from preheat.sources.file import File, Reading
from preheat.sources.readers.package import Package, beside
from preheat.sources.readers.text import decode
from preheat.sources.readers.web.page import read_html
from preheat.sources.refusals import UnreadableError, damaged
from preheat.steps import Steps

_WHAT = "EPUB book"
_LOCKS = "META-INF/encryption.xml"
# Chapters are XML, with self-closing tags. An HTML parser would take all that follows one as its content.
_EMPTY_ELEMENT = re.compile(r"<(?!br\b)([a-zA-Z][\w:]*)((?:\s[^<>]*)?)/>")
_SHEET = re.compile(r"""<link\b[^>]*\bhref=["']([^"']+\.css)["']""")


def read(file: File) -> Steps[Reading]:
    package = Package(file, _WHAT)
    root = next(package.xml("META-INF/container.xml").iter("{*}rootfile"), None)
    if root is None:
        raise damaged(file.name, _WHAT)
    contents = package.xml(main := root.get("full-path", ""))
    items = {item.get("id"): beside(main, item.get("href", "")) for item in contents.iter("{*}item")}
    chapters = list(dict.fromkeys(items.get(item.get("idref"), "") for item in contents.iter("{*}itemref")))
    locks = package.xml(_LOCKS).iter("{*}CipherReference") if _LOCKS in package else ()
    if any(beside("", lock.get("URI", "")) in chapters for lock in locks):
        raise UnreadableError(file.name, "is locked by its shop (DRM)", "Use a copy without that lock.")
    texts: list[str] = []
    notes: list[str] = []
    for number, name in enumerate(chapters):
        yield Stage(f"Opening {file.name}", number, len(chapters))
        if name not in package or re.search(r"\.(png|jpe?g|gif)$", name):
            notes.append("has chapters that are missing or are pictures, which were not read")
            continue
        html = _EMPTY_ELEMENT.sub(r"<\1\2></\1>", decode(package.data(name), file.name, is_html=True).text)
        sheets = [sheet for link in _SHEET.findall(html) if (sheet := beside(name, link)) in package]
        styles = [package.data(sheet).decode(errors="replace") for sheet in sheets]
        html = re.sub(r"<title>[^<]*</title>", "", html, count=1)
        chapter = read_html(html, file, styles, partial(_picture, package, name))
        texts.append(chapter.text)
        notes += chapter.notes
    return Reading(notation.paragraphs(*texts), tuple(notes))


def _picture(package: Package, chapter: str, address: str) -> bytes:
    return package.picture(beside(chapter, address))
