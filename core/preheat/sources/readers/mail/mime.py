"""Mail, one message or a mailbox, with its attachments."""

import email
import email.errors
import mimetypes
import re
from email.header import decode_header, make_header
from email.message import Message

from preheat.events import Stage
from preheat.sources import notation
from preheat.sources.file import File, Reading
from preheat.sources.readers.mail.parts import ATTACHED_MESSAGE, attachment, joined
from preheat.sources.readers.text import decode
from preheat.sources.readers.web.page import read_html
from preheat.sources.refusals import NoTextError
from preheat.steps import Steps

_HEADERS = ("From", "To", "Cc", "Bcc", "Date", "Subject")
_NEXT_MESSAGE = re.compile(rb"(?:\A|(?<=\n\n)|(?<=\n\r\n))From \S+ +\w{3} \w{3} .*\n")


def read(file: File) -> Steps[Reading]:
    data = file.data().removeprefix(b"\xef\xbb\xbf")
    if b"\0" in data[:4]:  # An editor or a shell has saved it again, as UTF-16.
        data = decode(data, file.name).text.encode()
    if length := re.match(rb"(\d{1,10}) *\n", data):  # Apple Mail puts the length first, and its metadata last.
        data = data[length.end() :][: int(length[1])]
    messages = _NEXT_MESSAGE.split(data)[1:] if _NEXT_MESSAGE.match(data) else [data]
    parts: list[Reading] = []
    for number, message in enumerate(messages):
        yield Stage(f"Opening {file.name}", number, len(messages))
        parts += yield from _message(file, email.message_from_bytes(message))
    return joined(parts)


def _message(file: File, message: Message) -> Steps[list[Reading]]:
    fields = {name: _header(message.get(name, "")) for name in _HEADERS}
    return [Reading(notation.fields(fields)), *(yield from _part(file, message, _pictures(message)))]


def _header(raw: object) -> str:
    """Headers come as encoded words, or as bare UTF-8."""
    try:
        words = decode_header(raw)  # type: ignore[arg-type]
        return str(make_header([(text, "utf-8" if code == "unknown-8bit" else code) for text, code in words]))
    except (ValueError, LookupError, email.errors.HeaderParseError):
        return str(raw)


def _part(file: File, part: Message, pictures: dict[str, Message]) -> Steps[list[Reading]]:
    kind, name = part.get_content_type(), _header(part.get_filename() or "")
    if kind in ("application/pkcs7-signature", "application/x-pkcs7-signature", "application/pgp-signature"):
        return []
    if kind in ("multipart/encrypted", "application/pkcs7-mime"):
        return [Reading("", ("is encrypted or sealed, so its body was not read",))]
    payload = part.get_payload()
    if isinstance(payload, list):
        inner = [item for item in payload if isinstance(item, Message)]
        if kind == "message/rfc822":
            return [ATTACHED_MESSAGE, *(yield from _message(file, inner[0]))] if inner else []
        readings: list[Reading] = []
        events: list[Reading] = []
        for item in _shown(kind, inner):
            # An invitation is an alternative to its mail, but the mail need not say when and where.
            if kind == "multipart/alternative" and item.get_content_type() == "text/calendar":
                events += yield from _part(file, item, pictures)
            elif kind != "multipart/alternative" or not any(reading.text.strip() for reading in readings):
                readings += yield from _part(file, item, pictures)
        return readings + events
    if kind in ("text/plain", "text/html") and not name and part.get_content_disposition() != "attachment":
        return [_body(file, part, pictures)]
    suffix = ".ics" if kind == "text/calendar" else mimetypes.guess_extension(kind) or ""
    return [(yield from attachment(file, name or f"unnamed{suffix}", _data(part)))]


def _shown(kind: str, parts: list[Message]) -> list[Message]:
    """The parts to read. Mail apps prefer the last alternative, and show a page's pictures in their places."""
    if kind == "multipart/alternative":
        return parts[::-1]
    if kind == "multipart/related":
        return parts[:1] + [part for part in parts[1:] if not _belongs_to_a_page(part)]
    return parts


def _pictures(message: Message) -> dict[str, Message]:
    """The pictures of a message, by the addresses with which its pages refer to them."""
    parts = [part for part in message.walk() if part.get_content_maintype() == "image"]
    by_id = {f"cid:{str(part['Content-ID']).strip('<> ')}": part for part in parts if part["Content-ID"]}
    return by_id | {str(part["Content-Location"]): part for part in parts if part["Content-Location"]}


def _data(part: Message | None) -> bytes:
    data = part.get_payload(decode=True) if part is not None else None
    return data if isinstance(data, bytes) else b""


def _belongs_to_a_page(part: Message) -> bool:
    is_asset = part.get_content_maintype() in ("font", "image") or part.get_content_type() == "text/css"
    return is_asset and part.get_content_disposition() != "attachment"


def _body(file: File, part: Message, pictures: dict[str, Message]) -> Reading:
    is_html = part.get_content_type() == "text/html"
    try:
        source = decode(_data(part), file.name, declared=part.get_content_charset(), is_html=is_html)
    except NoTextError:
        return Reading("", ("has a part that is not text, which was left out",))
    page = read_html(source.text, file, load=lambda at: _data(pictures.get(at))) if is_html else Reading(source.text)
    return Reading(page.text, source.notes + page.notes)
