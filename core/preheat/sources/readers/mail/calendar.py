"""Invitations and calendars in the iCalendar format."""

from datetime import date, datetime, timedelta
from typing import Any

import icalendar

from preheat.sources import notation
from preheat.sources.file import File, Reading
from preheat.sources.readers.text import decode
from preheat.sources.refusals import damaged
from preheat.steps import Steps

_KINDS = {"VEVENT": "Event", "VTODO": "Task", "VJOURNAL": "Journal entry"}
_LABELS = {
    "DTSTART": "Starts",
    "DTEND": "Ends",
    "DURATION": "Lasts",
    "DUE": "Due",
    "RRULE": "Repeats",
    "RDATE": "Also on",
    "EXDATE": "Except on",
    "RECURRENCE-ID": "Instead of",
    "LOCATION": "Place",
    "ORGANIZER": "Organiser",
    "ATTENDEE": "Invited",
    "STATUS": "Status",
    "URL": "Link",
}


def read(file: File) -> Steps[Reading]:
    yield from ()
    source = decode(file.data(), file.name)
    try:
        calendars = icalendar.Calendar.from_ical(source.text.encode(), multiple=True)
    except ValueError as error:
        raise damaged(file.name, "calendar") from error
    blocks = []
    for calendar in calendars:
        for item in (item for item in calendar.walk() if item.name in _KINDS):
            values = {_KINDS[str(item.name)]: str(item.get("SUMMARY") or "(no title)")}
            values |= {label: _written(item[name]) for name, label in _LABELS.items() if name in item}
            end = getattr(item.get("DTEND"), "dt", None)
            if type(end) is date:  # It is the first day after the event.
                values["Ends"] = written_time(end - timedelta(1))
            values |= {"Status": "CANCELLED"} if calendar.get("METHOD") == "CANCEL" else {}
            blocks += [notation.fields(values), str(item.get("DESCRIPTION", "")).strip()]
    return Reading(notation.paragraphs(*blocks), source.notes)


def written_time(moment: date) -> str:
    if not isinstance(moment, datetime):
        return moment.isoformat()
    return f"{moment:%Y-%m-%d %H:%M} {getattr(moment.tzinfo, 'key', None) or moment.tzname() or ''}".strip()


def _written(value: Any) -> str:
    if isinstance(value, list | icalendar.vDDDLists):
        return ", ".join(map(_written, value if isinstance(value, list) else value.dts))
    if isinstance(value, icalendar.vCalAddress):
        person = f"{value.params['CN']} <{value.email}>" if "CN" in value.params else value.email
        reply = str(value.params.get("PARTSTAT", "")).lower()
        return f"{person} ({reply})" if reply in ("accepted", "declined", "tentative") else person
    if isinstance(value, icalendar.vDDDTypes):
        return written_time(value.dt) if isinstance(value.dt, date) else str(value.dt)
    return str(value) if isinstance(value, str) else str(value.to_ical().decode())
