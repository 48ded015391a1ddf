"""One file becomes text. Each format's library is imported when first needed, to keep start-up short."""

import io
import threading
import zipfile
from itertools import accumulate
from pathlib import Path

from preheat import phrases
from preheat.errors import BadInputError, reason
from preheat.events import Stage
from preheat.sources import limits
from preheat.sources.document import Source
from preheat.steps import Steps

_PDFIUM = threading.Lock()  # PDFium is not thread-safe, even across documents.
_PAGE_BREAK = "\n\n"
_CONVERT_FIRST = {".doc", ".rtf", ".odt", ".pages", ".xls", ".xlsx", ".ppt", ".pptx", ".epub"}


class UnreadableError(BadInputError):
    """A file gives no text. `why` completes the sentence “It …”."""

    def __init__(self, name: str, why: str, remedy: str) -> None:
        super().__init__(f"“{name}” {why}.", remedy)
        self.why = why


class NoTextError(UnreadableError):
    """An empty or binary file: no surprise inside a folder."""


def read_file(path: Path, name: str) -> Steps[Source]:
    suffix = path.suffix.lower()
    pages: tuple[int, ...] = ()
    warning = ""
    try:
        status = path.stat()
        most = limits.MAX_DOCUMENT_BYTES if suffix in (".pdf", ".docx") else limits.MAX_TEXT_FILE_BYTES
        if status.st_size > most:
            raise UnreadableError(name, f"is larger than the limit of {phrases.size(most)}", "Split it into parts.")
        if suffix in _CONVERT_FIRST:
            raise UnreadableError(name, "is in a format that Preheat does not read", "Save it as PDF, DOCX or text.")
        if suffix == ".pdf":
            text, pages, warning = yield from _read_pdf(path, name)
        elif suffix == ".docx":
            text = _read_docx(path, name)
        else:
            text = decode(path.read_bytes(), name)
            if suffix in (".html", ".htm", ".xhtml"):
                text = _html_to_markdown(text, name)
    except OSError as error:
        raise UnreadableError(
            name, f"cannot be read: {reason(error)}", "Check the file and its permissions."
        ) from error
    if not text.strip():
        raise NoTextError(name, "is empty", "Choose a file with text in it.")
    return Source(str(path), name, text, pages, status.st_size, status.st_mtime_ns, warning)


def decode(data: bytes, name: str) -> str:
    import chardet

    encoding = chardet.detect(data, max_bytes=max(1, len(data)))["encoding"]
    if encoding is None:
        raise NoTextError(name, "is a binary file", "Preheat reads text, code, PDF, DOCX and HTML.")
    try:
        return tidy(data.decode(encoding))
    except UnicodeError as error:
        raise UnreadableError(name, f"looks like {encoding} text, but is broken", "Save it again as UTF-8.") from error


def tidy(text: str) -> str:
    return phrases.well_formed(text).replace("\r\n", "\n").replace("\r", "\n")


def _read_pdf(path: Path, name: str) -> Steps[tuple[str, tuple[int, ...], str]]:
    import pypdfium2

    texts: list[str] = []
    characters = 0
    try:
        with _PDFIUM:
            pdf = pypdfium2.PdfDocument(path.open("rb"), autoclose=True)
            total = len(pdf)
        try:
            if total > limits.MAX_PDF_PAGES:
                raise UnreadableError(name, f"has over {limits.MAX_PDF_PAGES:,} pages", "Split it into parts.")
            for number in range(total):
                with _PDFIUM:
                    page = pdf[number]
                    # PDFium puts U+FFFE where a word was hyphenated at the end of a line.
                    texts.append(tidy(page.get_textpage().get_text_range()).replace("\ufffe", "-\n").strip())
                    page.close()
                characters += len(texts[-1])
                if characters > limits.MAX_CHARACTERS:
                    raise UnreadableError(
                        name, f"has over {limits.MAX_CHARACTERS:,} characters", "Split it into parts."
                    )
                yield Stage(f"Opening {name}", number + 1, total)
        finally:
            with _PDFIUM:
                pdf.close()
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise UnreadableError(name, "is protected by a password", "Save a copy without the password.") from error
        raise UnreadableError(name, "is a damaged PDF", "Export or download it again.") from error
    if not characters:
        raise UnreadableError(name, "has no text, so it is probably a scan", "Run text recognition (OCR) on it first.")
    empty = [str(number) for number, text in enumerate(texts, 1) if not text]
    warning = f"has no text on page{'s' * (len(empty) > 1)} {phrases.listing(empty, 20)}" if empty else ""
    starts = accumulate((len(text) + len(_PAGE_BREAK) for text in texts[:-1]), initial=0)
    return _PAGE_BREAK.join(texts), tuple(starts), warning


def _read_docx(path: Path, name: str) -> str:
    import mammoth

    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                unpacked = sum(item.file_size for item in archive.infolist() if "/media/" not in item.filename)
            if unpacked > limits.MAX_UNPACKED_XML_BYTES:
                most = phrases.size(limits.MAX_UNPACKED_XML_BYTES)
                raise UnreadableError(name, f"unpacks to more than the limit of {most}", "Split it into parts.")
            html = mammoth.convert_to_html(file, convert_image=lambda image: []).value
        except UnreadableError:
            raise
        except Exception as error:  # zipfile, expat and mammoth each fail in their own way.
            why = "is a damaged or password-protected Word file"
            raise UnreadableError(name, why, "Open it in Word and save a plain copy.") from error
    return _html_to_markdown(tidy(html), name)


def _html_to_markdown(html: str, name: str) -> str:
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    soup = BeautifulSoup(io.BytesIO(html.encode()), "lxml", from_encoding="utf-8")
    level = soup.find_all(True, recursive=False)
    for _ in range(limits.MAX_HTML_DEPTH):
        level = [child for tag in level for child in tag.find_all(True, recursive=False)]  # type: ignore[assignment]
    if level:
        why = f"nests its markup more than {limits.MAX_HTML_DEPTH} levels deep"
        raise UnreadableError(name, why, "Save it as text or PDF.")
    for tag in soup.find_all(["script", "style", "template", "svg", "img"]):
        tag.extract()
    converter = MarkdownConverter(
        heading_style="ATX", escape_asterisks=False, escape_underscores=False, table_infer_header=True
    )
    return str(converter.convert_soup(soup)).strip()
