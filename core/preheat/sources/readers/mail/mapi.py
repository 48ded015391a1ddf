"""Outlook's mails, appointments, tasks and contacts. Their properties are those of Microsoft's [MS-OXPROPS]."""

import codecs
import struct
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import compressed_rtf
from icalendar.timezone.windows_to_olson import WINDOWS_TO_OLSON

from preheat.sources import limits, notation
from preheat.sources.file import File, Reading
from preheat.sources.readers.mail import parts
from preheat.sources.readers.mail.calendar import written_time
from preheat.sources.readers.text import decode
from preheat.sources.readers.web.page import read_html
from preheat.steps import Steps

# This is added to the number of a named property, which would otherwise collide with the others.
NAMED = 0x10000
FIRST_NAMED = 0x8000
UNICODE, TIME = 0x001F, 0x0040
SUBJECT, BODY, CONTENT, SHORT_NAME, CODE_PAGE = 0x0037, 0x1000, 0x3701, 0x3704, 0x3FFD
CLASS, _HEADERS, _HTML, _RTF, _INTERNET_CODE_PAGE = 0x001A, 0x007D, 0x1013, 0x1009, 0x3FDE
_FILE_NAME, _NAME, _CONTENT_ID, _SENT, _RECEIVED, _RECIPIENT_KIND = 0x3707, 0x3001, 0x3712, 0x0039, 0x0E06, 0x0C15
_SENDER, _SENDER_ADDRESSES, _ADDRESSES = (0x0042, 0x0C1A), (0x5D02, 0x0065, 0x5D01, 0x0C1F), (0x39FE, 0x3003)
_RECIPIENTS = {"To": 0x0E04, "Cc": 0x0E03, "Bcc": 0x0E02}
_STARTS, _ENDS, _IS_ALL_DAY, _ZONE = (NAMED + 0x820D, 0x0060), (NAMED + 0x820E, 0x0061), NAMED + 0x8215, NAMED + 0x825E
_EVENT = {"Place": NAMED + 0x8208, "Repeats": NAMED + 0x8232}
_DAYS = {"Begins": NAMED + 0x8104, "Due": NAMED + 0x8105, "Birthday": 0x3A42, "Anniversary": 0x3A41}
_CONTACT = {
    "Name": _NAME,
    "Job title": 0x3A17,
    "Company": 0x3A16,
    "Department": 0x3A18,
    "Office": 0x3A19,
    "Manager": 0x3A4E,
    "Assistant": 0x3A30,
    "Partner": 0x3A48,
    "Email": NAMED + 0x8083,
    "Second email": NAMED + 0x8093,
    "Third email": NAMED + 0x80A3,
    "Work phone": 0x3A08,
    "Second work phone": 0x3A1B,
    "Home phone": 0x3A09,
    "Second home phone": 0x3A2F,
    "Mobile phone": 0x3A1C,
    "Other phone": 0x3A1F,
    "Work fax": 0x3A24,
    "Home fax": 0x3A25,
    "Work address": NAMED + 0x801B,
    "Home address": NAMED + 0x801A,
    "Other address": NAMED + 0x801C,
    "Web page": 0x3A51,
}


@dataclass
class Item:
    """A message, a recipient or an attachment. `properties` has each one's type and bytes, by its number."""

    properties: dict[int, tuple[int, bytes]] = field(default_factory=dict)
    recipients: list["Item"] = field(default_factory=list)
    attachments: list["Item"] = field(default_factory=list)
    message: "Item | None" = None

    def data(self, number: int) -> bytes:
        return self.properties.get(number, (0, b""))[1]

    def number(self, number: int) -> int:
        return int.from_bytes(self.data(number)[:4], "little")

    def time(self, *numbers: int) -> datetime | None:
        """Outlook writes the year 4501 where there is no date."""
        for kind, data in filter(None, map(self.properties.get, numbers)):
            seconds = int.from_bytes(data[:8], "little") // 10**7
            if kind == TIME and 0 < seconds < 2800 * 365 * 86400:
                return datetime(1601, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)
        return None


def read_message(file: File, item: Item) -> Steps[Reading]:
    return (yield from _Message(file, item).read())


class _Message:
    def __init__(self, file: File, item: Item) -> None:
        self._file, self._item = file, item
        self._encoding = _encoding(item.number(CODE_PAGE)) or _encoding(item.number(_INTERNET_CODE_PAGE))

    def read(self) -> Steps[Reading]:
        html = self._text(self._item, _HTML)
        shown = {f"cid:{self._text(own, _CONTENT_ID)}": own for own in self._item.attachments}
        shown = {address: own for address, own in shown.items() if address in html and address != "cid:"}
        readings = [Reading(notation.fields(self._headers() | self._details()))]
        readings.append(read_html(html, self._file, load=lambda at: shown.get(at, Item()).data(CONTENT)))
        if not readings[-1].text.strip():
            readings.append((yield from self._rich_or_plain_body()))
        for own in (own for own in self._item.attachments if own not in shown.values()):
            name = self._text(own, _FILE_NAME, SHORT_NAME, _NAME) or "unnamed"
            if own.message:
                readings += [parts.ATTACHED_MESSAGE, (yield from read_message(self._file, own.message))]
            elif data := own.data(CONTENT):
                readings.append((yield from parts.attachment(self._file, name, data)))
            else:
                readings.append(Reading("", (f"has the attachment “{name}”, which was not read",)))
        return parts.joined(readings)

    def _text(self, item: Item, *numbers: int) -> str:
        """The first of these properties that has a value."""
        for number in (number for number in numbers if item.data(number).strip(b"\0")):
            kind, data = item.properties[number]
            if kind == UNICODE:
                return data.decode("utf-16-le", "replace").rstrip("\0")
            declared = _encoding(item.number(_INTERNET_CODE_PAGE)) if number == _HTML else self._encoding
            return decode(data.rstrip(b"\0"), self._file.name, declared=declared, is_html=number == _HTML).text
        return ""

    def _person(self, item: Item, names: tuple[int, ...], addresses: tuple[int, ...]) -> str:
        name = self._text(item, *names)
        address = next((text for number in addresses if "@" in (text := self._text(item, number))), "")
        return f"{name} <{address}>" if name and address and address not in name else name or address

    def _headers(self) -> dict[str, str]:
        item, headers = self._item, {"From": self._person(self._item, _SENDER, _SENDER_ADDRESSES)}
        for kind, (label, number) in enumerate(_RECIPIENTS.items(), 1):
            own = (one for one in item.recipients if one.number(_RECIPIENT_KIND) & 0xF == kind)
            headers[label] = ", ".join(self._person(one, (_NAME,), _ADDRESSES) for one in own) or self._text(
                item, number
            )
        stated = next((line[5:] for line in self._text(item, _HEADERS).splitlines() if line.startswith("Date:")), "")
        sent = item.time(_SENT, _RECEIVED)
        return headers | {"Date": stated or (written_time(sent) if sent else ""), "Subject": self._text(item, SUBJECT)}

    def _details(self) -> dict[str, str]:
        item, kind, details = self._item, self._text(self._item, CLASS), {}
        if kind.startswith(("IPM.Appointment", "IPM.Schedule", "IPM.Microsoft Schedule", "IPM.OLE")):
            for label, numbers, days_after in (("Starts", _STARTS, 0), ("Ends", _ENDS, 1)):
                if moment := item.time(*numbers):
                    is_all_day = item.number(_IS_ALL_DAY) & 0xFF
                    details[label] = _day(moment - timedelta(days_after)) if is_all_day else self._local(moment)
            details |= {label: self._text(item, number) for label, number in _EVENT.items()}
            details |= {"Status": "CANCELLED"} if kind.endswith("Canceled") else {}
        if kind.startswith("IPM.Contact"):
            details |= {label: self._text(item, number) for label, number in _CONTACT.items()}
        if kind.startswith(("IPM.Contact", "IPM.Task")):
            details |= {label: _day(moment) for label, number in _DAYS.items() if (moment := item.time(number))}
        return details

    def _local(self, moment: datetime) -> str:
        """An appointment names its time zone as Windows does, after a header of eight bytes."""
        definition = self._item.data(_ZONE)
        name = definition[8 : 8 + 2 * int.from_bytes(definition[6:8], "little")].decode("utf-16-le", "replace")
        return written_time(moment.astimezone(ZoneInfo(WINDOWS_TO_OLSON.get(name, "UTC"))))

    def _rich_or_plain_body(self) -> Steps[Reading]:
        """RTF that Outlook only derived from plain text or HTML has no more in it than the plain body."""
        plain, packed, rich = self._text(self._item, BODY), self._item.data(_RTF), b""
        if 16 < len(packed) <= limits.MAX_TEXT_FILE_BYTES / 8:
            with suppress(Exception):  # The library raises bare exceptions.
                rich = compressed_rtf.decompress(packed[: 4 + struct.unpack_from("<I", packed)[0]])
        if rich and not (plain.strip() and (b"\\fromtext" in rich[:200] or b"\\fromhtml" in rich[:200])):
            reading = yield from self._file.inner("body", "body.rtf", rich.rstrip(b"\0"))
            if reading.text:
                return reading
        return Reading(
            plain, ("has a body that could not be read",) if len(packed) > 16 and not (plain or rich) else ()
        )


def _day(midnight: datetime) -> str:
    """A day is stored as its local midnight, which is within half a day of midnight in UTC."""
    return (midnight + timedelta(hours=12)).date().isoformat()


def _encoding(code_page: int) -> str | None:
    names = {65001: "utf-8", 20127: "ascii", 20866: "koi8-r", 50220: "iso-2022-jp", 51932: "euc-jp"}
    name = f"iso-8859-{code_page - 28590}" if 28590 < code_page < 28606 else names.get(code_page, f"cp{code_page}")
    try:
        codecs.lookup(name)
    except LookupError:
        return None
    return name
