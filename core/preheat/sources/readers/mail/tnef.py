"""The winmail.dat in which Outlook packs a mail's rich text and attachments, as in Microsoft's [MS-OXTNEF]."""

import io
import struct

from preheat.sources.file import File, Reading
from preheat.sources.readers.mail import mapi
from preheat.sources.readers.mail.mapi import Item
from preheat.sources.refusals import damaged
from preheat.steps import Steps

_SIGNATURE = b"\x78\x9f\x3e\x22"
_NEXT_ATTACHMENT, _PROPERTIES = 0x9002, (0x9003, 0x9005)
_ATTRIBUTES = {
    0x8004: mapi.SUBJECT,
    0x800C: mapi.BODY,
    0x8010: mapi.SHORT_NAME,
    0x800F: mapi.CONTENT,
    0x9007: mapi.CODE_PAGE,
    0x8008: mapi.CLASS,
}
_STRING, _OBJECT, _SEVERAL = 0x001E, 0x000D, 0x1000
_FIXED_BYTES = {1: 4, 2: 4, 3: 4, 4: 4, 5: 8, 6: 8, 7: 8, 0x0A: 4, 0x0B: 4, 0x14: 8, 0x40: 8, 0x48: 16}
_GUID_BYTES = 16
_LEAST_ATTRIBUTE_BYTES = 11


def read(file: File) -> Steps[Reading]:
    try:
        message = _message(file.data())
    except struct.error as error:
        raise damaged(file.name, "Outlook attachment") from error
    return (yield from mapi.read_message(file, message))


def _message(data: bytes) -> Item:
    message, at = Item(), len(_SIGNATURE) + 2
    while at + _LEAST_ATTRIBUTE_BYTES <= len(data):
        level, name, size = struct.unpack_from("<BH2xI", data, at)
        (value,) = struct.unpack_from(f"{size}s", data, at + 9)
        at += _LEAST_ATTRIBUTE_BYTES + size
        if name == _NEXT_ATTACHMENT:
            message.attachments.append(Item())
        item = message.attachments[-1] if level == 2 and message.attachments else message
        if name in _PROPERTIES:
            _add_properties(item, io.BytesIO(value))
        elif name in _ATTRIBUTES:
            item.properties.setdefault(_ATTRIBUTES[name], (_STRING, value))
    return message


def _add_properties(item: Item, stream: io.BytesIO) -> None:
    def count() -> int:
        return int(struct.unpack("<I", stream.read(4))[0])

    def padded(size: int) -> bytes:
        return bytes(struct.unpack(f"{size}s{-size % 4}x", stream.read(size + -size % 4))[0])

    for _ in range(count()):
        kind, number = struct.unpack("<HH", stream.read(4))
        if number >= mapi.FIRST_NAMED:
            padded(_GUID_BYTES)
            has_a_name, number = count(), mapi.NAMED + count()
            if has_a_name:
                padded(number - mapi.NAMED)
        size = _FIXED_BYTES.get(kind & ~_SEVERAL)
        values = [padded(size or count()) for _ in range(count() if kind & _SEVERAL or not size else 1)]
        if values and kind == _OBJECT:
            data = values[0][_GUID_BYTES:]
            item.message = _message(data) if data.startswith(_SIGNATURE) else None
            item.properties[number] = (kind, data)
        elif values:
            item.properties[number] = (kind, values[0])
