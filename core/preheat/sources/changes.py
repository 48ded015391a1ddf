"""Tells whether a document's files have changed since they were read."""

import math
import os
import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, fields
from itertools import chain
from pathlib import Path

from preheat import phrases
from preheat.sources import moves
from preheat.sources.document import Document, Skipped, Span, digest, is_received
from preheat.sources.helper import SMALL_BYTES, Helper
from preheat.sources.paths import with_folders
from preheat.sources.readers import formats
from preheat.sources.recognitions import Recognitions
from preheat.sources.refusals import UnreadableError
from preheat.sources.scan import ScannedFile, refused, scan
from preheat.sources.stamps import is_as_read, stamp_of
from preheat.steps import Stop, finish

_MOST_OUTCOMES = 65_536


@dataclass(frozen=True)
class Changes:
    """`reread` are files that have not changed, but that this version reads differently, for the `reasons` given.

    `missing` has the chosen files and folders that are gone, and may have moved. It does not count as a change itself.
    Neither do those that were `received` from another computer.
    """

    changed: tuple[str, ...] = ()
    appeared: tuple[str, ...] = ()
    vanished: tuple[str, ...] = ()
    reread: tuple[str, ...] = ()
    reasons: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    received: tuple[str, ...] = ()

    @classmethod
    def of_all(cls, several: Sequence["Changes"]) -> "Changes":
        lists = (chain.from_iterable(getattr(each, field.name) for each in several) for field in fields(cls))
        return cls(*(tuple(dict.fromkeys(names)) for names in lists))

    def __bool__(self) -> bool:
        return self.are_in_the_files or bool(self.reread)

    @property
    def are_in_the_files(self) -> bool:
        return bool(self.changed or self.appeared or self.vanished)

    def leave_nothing_of(self, document: Document) -> bool:
        return bool(self.vanished) and len(self.vanished) == len(document.spans) and not self.appeared

    def describe(self, most: int = 3) -> str:
        groups = (("Changed", self.changed), ("New", self.appeared), ("Gone", self.vanished))
        parts = [f"{word}: {phrases.listing(list(names), most)}." for word, names in groups if names]
        if self.reread:
            names = phrases.listing(list(self.reread), most)
            parts.append(f"This version of Preheat reads {names} differently: it {'; it '.join(self.reasons[:most])}.")
        return " ".join(parts)


@dataclass(frozen=True)
class _Outcome:
    """The result of reading a file now. `reason` is why it may differ from an older reader's result."""

    digest: str
    reason: str
    is_failure: bool = False


_outcomes: dict[tuple[ScannedFile, int, int], _Outcome] = {}


def find_changes(
    document: Document, ocr_cache: Path, patience_seconds: float = math.inf, *, is_thorough: bool = False
) -> Changes:
    """Compare a document with its files, opening only those that look changed or were read by an older reader.

    A file that was only touched is unchanged, and one that there is no time left to read counts as changed. With
    `is_thorough`, files of the same size and date that have no stored hash are opened too.
    """
    before = {span.path: span for span in document.spans if span.has_file}
    # The first release, whose sources have no reader's version, chose a folder's files by other rules.
    is_old = any(not span.reader for span in before.values())
    may_differ = is_old or is_thorough or any(map(_has_a_newer_reader, before.values()))
    gave_no_text = {} if may_differ else {item.path: item.stamp for item in document.skipped if item.stamp}
    holders = with_folders(before if is_old else ())
    changed, appeared, reread = [], [], {}
    with closing(_TimedReader(ocr_cache, patience_seconds)) as timed_reader:
        for item in scan(document.selection):
            if isinstance(item, Skipped):
                if item.is_failure:  # Such as a file that is now only in iCloud.
                    before.pop(item.path, None)
                elif is_old and item.can_include and item.path in holders:
                    before = {path: span for path, span in before.items() if not Path(path).is_relative_to(item.path)}
                    reread[item.name] = _now_left_out(item)
            elif (span := before.pop(item.path, None)) is None:
                if document.is_part:  # The file may be in another part.
                    continue
                is_known = item.path in gave_no_text and gave_no_text[item.path] == stamp_of(item.path)
                if is_old and formats.by_suffix(Path(item.path).suffix.lower()) is formats.PICTURE:
                    reread[item.name] = f"now handles {formats.PICTURE.gains}"
                elif not is_known and ((now := timed_reader.read(item)) is None or now.digest):
                    appeared.append(item.name)
            elif not is_as_read(span, without_hash=not is_thorough):
                if (now := timed_reader.read(item)) is None or now.digest != span.digest:
                    changed.append(span.name)
            elif _has_a_newer_reader(span) and (reason := timed_reader.gain(span, item)):
                reread[span.name] = reason
    vanished = tuple(span.name for span in before.values())
    reasons, missing = tuple(dict.fromkeys(reread.values())), moves.missing(document.selection, list(before))
    received = tuple(
        dict.fromkeys("/".join(root.split("/")[:3]) for root in document.selection.roots if is_received(root))
    )
    return Changes(tuple(changed), tuple(appeared), vanished, tuple(reread), reasons, missing, received)


def has_changed(span: Span, ocr_cache: Path, patience_seconds: float) -> bool:
    if is_as_read(span):
        return False
    with closing(_TimedReader(ocr_cache, patience_seconds)) as timed_reader:
        now = timed_reader.read(ScannedFile(span.path, span.name, is_in_code=span.kind == formats.TEXT.kind))
    return now is None or now.digest != span.digest


class _TimedReader:
    """Reads files in order to compare them, until a deadline."""

    def __init__(self, ocr_cache: Path, patience_seconds: float) -> None:
        self._ocr_cache = ocr_cache
        self._helper, self._deadline = Helper(ocr_cache), time.monotonic() + patience_seconds

    def read(self, found: ScannedFile) -> _Outcome | None:
        """Return None if the deadline has passed."""
        try:
            status = os.stat(found.path)
        except OSError:
            return _Outcome("", "", is_failure=True)
        key = (found, status.st_size, status.st_ctime_ns)
        if (outcome := _outcomes.get(key)) is None:
            try:
                self._watch()
                source = finish(self._helper.read(found), self._watch)
                outcome = _Outcome(digest(source.text), f"now handles {formats.by_kind(source.kind).gains}")
            except UnreadableError as error:
                refusal = refused(found.path, found.name, error)
                outcome = _Outcome("", _now_left_out(refusal), refusal.is_failure)
            except Stop:
                return None
            if len(_outcomes) >= _MOST_OUTCOMES:
                _outcomes.clear()
            _outcomes[key] = outcome
        return outcome

    def gain(self, span: Span, found: ScannedFile) -> str:
        """Why the current reader gives a different text, if it does.

        A large file is compared only when there is no deadline, and the outcome is stored for those who have one.
        """
        stored, is_large = Recognitions(self._ocr_cache, span.path), span.size >= SMALL_BYTES
        key = f"{span.digest}-{span.size}-{span.modified_ns}-{formats.version_of(_format_now(span))}"
        now = stored.get(key, _Outcome) if is_large else None
        if now is None and (not is_large or self._deadline == math.inf):
            now = self.read(found)
            if is_large and now and not now.is_failure:
                stored.keep(key, now)
        return now.reason if now and now.digest != span.digest and not now.is_failure else ""

    def close(self) -> None:
        self._helper.close()

    def _watch(self, event: object = None) -> None:
        if time.monotonic() > self._deadline:
            raise Stop


def _format_now(span: Span) -> formats.Format:
    """A file that was read as plain text may since have got a reader of its own. HTML in a code folder has not."""
    stored, named = formats.by_kind(span.kind), formats.by_suffix(Path(span.path).suffix.lower())
    return named if stored is formats.TEXT and not (span.kind and named is formats.HTML) else stored


def _has_a_newer_reader(span: Span) -> bool:
    return span.reader < formats.version_of(_format_now(span))


def _now_left_out(item: Skipped) -> str:
    return f"now leaves out what {item.why}"
