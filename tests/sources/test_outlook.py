"""Invitations, contacts, and what Outlook packs into winmail.dat."""

import struct
from datetime import UTC, datetime

import pytest

from tests.sources.test_web_and_mail import message
from tests.support.documents import make_compound_file, read, write

EVENT = """BEGIN:VCALENDAR
METHOD:{}
BEGIN:VEVENT
SUMMARY:Inspection
DTSTART;TZID=Europe/London:20270312T093000
LOCATION:Boiler room\\, cellar
END:VEVENT
END:VCALENDAR
"""


def text_of(tmp_path, data):
    return read(write(tmp_path, {"a.eml": data}) / "a.eml").text


def strings(fields):
    return {f"__substg1.0_{code}001F": text.encode("utf-16-le") for code, text in fields.items()}


@pytest.mark.parametrize("method", ["REQUEST", "CANCEL"])
def test_an_invitation_has_its_time_and_place_beside_its_body(tmp_path, method):
    mail = message("Visit", "Please come.")
    mail.add_alternative(EVENT.format(method), subtype="calendar")
    text = text_of(tmp_path, mail.as_bytes())
    assert "Please come." in text and "Starts: 2027-03-12 09:30 Europe/London\nPlace: Boiler room, cellar" in text
    assert ("CANCELLED" in text) == (method == "CANCEL")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_mail_has_its_blind_copies_however_it_was_saved(tmp_path, encoding):
    (mail := message("Rent"))["Bcc"] = "lawyer@example.invalid"
    text = text_of(tmp_path, mail.as_string().encode(encoding))
    assert text == "From: Zoë <z@example.invalid>\nBcc: lawyer@example.invalid\nSubject: Rent\n\nIt rises to 950 €."


def test_winmail_dat_gives_its_body_and_its_attachments(tmp_path):
    def attribute(level, name, value):
        return struct.pack("<BHHI", level, name, 0, len(value)) + value + struct.pack("<H", sum(value) % 65536)

    packed = b"\x78\x9f\x3e\x22\0\0" + attribute(1, 0x800C, b"See the fee.\0") + attribute(2, 0x9002, bytes(14))
    packed += attribute(2, 0x8010, b"fee.txt\0") + attribute(2, 0x800F, b"It is 75.")
    (mail := message("Fee")).add_attachment(packed, "application", "ms-tnef", filename="winmail.dat")
    assert text_of(tmp_path, mail.as_bytes()).endswith("See the fee.\n\n[Attachment: fee.txt]\n\nIt is 75.")


def test_a_contact_has_its_details(tmp_path):
    fields = strings({"001A": "IPM.Contact", "3001": "Zoë Lane", "3A16": "Acme", "3A1C": "0700 900"})
    text = read(make_compound_file(tmp_path / "a.msg", fields)).text
    assert text == "Name: Zoë Lane\nCompany: Acme\nMobile phone: 0700 900"


def test_an_appointment_has_its_time(tmp_path):
    seconds = (datetime(2027, 3, 12, 9, 30, tzinfo=UTC) - datetime(1601, 1, 1, tzinfo=UTC)).total_seconds()
    start = {"__properties_version1.0": bytes(32) + struct.pack("<HHIQ", 0x40, 0x60, 0, int(seconds) * 10**7)}
    streams = strings({"001A": "IPM.Appointment", "0037": "Keys"}) | start
    assert read(make_compound_file(tmp_path / "a.msg", streams)).text == "Subject: Keys\nStarts: 2027-03-12 09:30 UTC"
