"""An item saved from Outlook. The structures are those of Microsoft's [MS-OXMSG]."""

import io
import re
import struct
from collections import defaultdict
from typing import Any

import olefile

from preheat.sources.file import File, Reading
from preheat.sources.readers.mail.mapi import FIRST_NAMED, NAMED, Item, read_message
from preheat.sources.refusals import damaged
from preheat.steps import Steps

_VALUE = re.compile(r"__substg1\.0_([0-9A-F]{4})([0-9A-F]{4})")
_FIXED_VALUES, _ATTACHED_MESSAGE = "__properties_version1.0", "__substg1.0_3701000D"
_NAMES = ("__nameid_version1.0", "__substg1.0_00030102")
_FIXED_KINDS = (0x0002, 0x0003, 0x000B, 0x0040)

_Streams = dict[tuple[str, ...], bytes]


def read(file: File) -> Steps[Reading]:
    try:
        container = olefile.OleFileIO(io.BytesIO(file.data()))
        streams: _Streams = {tuple(path): container.openstream(path).read() for path in container.listdir()}
    except (OSError, ValueError, IndexError) as error:
        raise damaged(file.name, "Outlook mail") from error
    entries = _records("<IHH", streams.get(_NAMES, b""))
    named = {FIRST_NAMED + index: NAMED + number for number, kind, index in entries if not kind & 1}
    return (yield from read_message(file, _item(streams, named, 32)))


def _item(streams: _Streams, named: dict[int, int], header_bytes: int) -> Item:
    item, folders = Item(), defaultdict[str, _Streams](dict)
    for kind, number, _, value in _records("<HHI8s", streams.get((_FIXED_VALUES,), b"")[header_bytes:]):
        if kind in _FIXED_KINDS:
            item.properties[named.get(number, number)] = (kind, value)
    for (name, *inner), data in streams.items():
        if inner:
            folders[name][tuple(inner)] = data
        elif found := _VALUE.fullmatch(name):
            item.properties[named.get(number := int(found[1], 16), number)] = (int(found[2], 16), data)
    for name, own in sorted(folders.items()):
        if name.startswith(("__recip", "__attach")):
            (item.recipients if name.startswith("__recip") else item.attachments).append(_item(own, named, 8))
        elif name == _ATTACHED_MESSAGE and (_FIXED_VALUES,) in own:
            item.message = _item(own, named, 24)
    return item


def _records(layout: str, data: bytes) -> list[tuple[Any, ...]]:
    return list(struct.iter_unpack(layout, data[: len(data) - len(data) % struct.calcsize(layout)]))
