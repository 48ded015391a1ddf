"""Puts the parts of a mail together, whatever its format."""

from preheat.sources import notation
from preheat.sources.file import File, Reading
from preheat.steps import Steps

ATTACHED_MESSAGE = Reading("[Attached message]")


def joined(parts: list[Reading]) -> Reading:
    text = notation.paragraphs(*(part.text.strip() for part in parts))
    return Reading(text, tuple(note for part in parts for note in part.notes))


def attachment(file: File, name: str, data: bytes) -> Steps[Reading]:
    reading = yield from file.inner("attachment", name, data)
    return Reading(notation.paragraphs(notation.remark("Attachment", name), reading.text), reading.notes)
