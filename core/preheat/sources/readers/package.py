"""A ZIP file of XML parts, opened within the limits, whose parts can be rewritten."""

import io
import posixpath
import re
import zipfile
import zlib
from urllib.parse import unquote

from lxml import etree

from preheat.sources import limits
from preheat.sources.file import File
from preheat.sources.refusals import damaged, locked, too_much

Element = etree._Element
RELATED = "{http://schemas.openxmlformats.org/officeDocument/2006/relationships}"
_STRICT_NAMESPACE = re.compile(rb"http://purl\.oclc\.org/ooxml/(\w+)/")
_MEDIA = re.compile(r"(^|/)(media|Pictures|Thumbnails|fonts|embeddings)/|\.(png|jpe?g|gif|tiff?|[ot]tf|mp[34])$", re.I)


class Package:
    def __init__(self, file: File, what: str) -> None:
        self._file, self._what = file, what
        self._trees: dict[str, Element] = {}
        try:
            self._archive = zipfile.ZipFile(io.BytesIO(file.data()))
        except (zipfile.BadZipFile, ValueError, NotImplementedError) as error:
            raise damaged(file.name, what) from error
        self._entries = {entry.filename: entry for entry in self._archive.infolist() if not entry.is_dir()}
        if len(self._entries) > limits.MAX_PACKED_FILES:
            raise too_much(file.name, f"packs more than the limit of {limits.MAX_PACKED_FILES:,} files")
        file.unpack(sum(entry.file_size for name, entry in self._entries.items() if not _MEDIA.search(name)))

    def __contains__(self, name: str) -> bool:
        return name in self._entries

    def data(self, name: str) -> bytes:
        if name in self and _MEDIA.search(name):
            self._file.unpack(self._entries[name].file_size)
        return self._unpacked(name)

    def picture(self, name: str) -> bytes:
        """Pictures are looked at one by one, so they do not count as unpacked. One that is too large is empty."""
        return (
            self._unpacked(name) if name in self and self._entries[name].file_size <= limits.MAX_PICTURE_BYTES else b""
        )

    def _unpacked(self, name: str) -> bytes:
        try:
            return self._archive.read(name)
        except (KeyError, zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError) as error:
            raise damaged(self._file.name, self._what) from error
        except RuntimeError as error:
            raise locked(self._file.name) from error

    def xml(self, name: str) -> Element:
        """Parse a part. Changes to the tree are included in `repacked`."""
        if name not in self._trees:
            data = _STRICT_NAMESPACE.sub(rb"http://schemas.openxmlformats.org/\1/2006/", self.data(name))
            try:
                self._trees[name] = etree.fromstring(
                    data, etree.XMLParser(resolve_entities=False, remove_comments=True)
                )
            except etree.XMLSyntaxError as error:
                if "depth" in str(error):
                    raise too_much(self._file.name, "nests its markup more than 256 levels deep") from error
                raise damaged(self._file.name, self._what) from error
        return self._trees[name]

    def targets(self, part: str, kind: str = "") -> dict[str, str]:
        """The parts that an Office part refers to, by the id of the reference. The package itself is part ""."""
        folder, name = posixpath.split(part)
        relations = posixpath.join(folder, "_rels", f"{name}.rels")
        found = {
            relation.get("Id", ""): beside(part, relation.get("Target", ""))
            for relation in (self.xml(relations) if relations in self else ())
            if relation.get("Type", "").endswith(f"/{kind}" if kind else "")
        }
        return {id: target for id, target in found.items() if target in self}

    def related(self, part: str, kind: str, usual: str = "") -> str:
        """The first related part of a kind, or else the one with the `usual` name, or else an empty string."""
        return next(iter(self.targets(part, kind).values()), usual if usual in self else "")

    def repacked(self) -> bytes:
        """The ZIP file with the rewritten parts. Media files are left empty, since no parser needs them."""
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            for name in self._entries:
                if name in self._trees:
                    archive.writestr(name, etree.tostring(self._trees[name], encoding="utf-8"))
                else:
                    archive.writestr(name, b"" if _MEDIA.search(name) else self.data(name))
        return packed.getvalue()


def beside(part: str, reference: str) -> str:
    path = unquote(reference.partition("#")[0])
    return posixpath.normpath(posixpath.join("/", posixpath.dirname(part), path)).lstrip("/")


def remove(element: Element) -> None:
    """Remove an element, and keep the text that follows it."""
    replace_with_text(element, "")


def replace_with_text(element: Element, text: str) -> None:
    parent, before = element.getparent(), element.getprevious()
    if parent is None:
        return
    text += element.tail or ""
    if before is None:
        parent.text = (parent.text or "") + text
    else:
        before.tail = (before.tail or "") + text
    parent.remove(element)


def whole_number(text: str | None, otherwise: int = 0) -> int:
    return int(text) if text and re.fullmatch(r"-?[0-9]{1,9}", text) else otherwise
