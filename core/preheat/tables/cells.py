"""A table, its rows and its cells, and what each cell shows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from preheat import phrases
from preheat.sources.passages.evidence import Presence
from preheat.sources.passages.find import Passage
from preheat.tables.findings import Finding, best_supported, distinct, passages_of
from preheat.tables.questions import NOT_STATED, AnswerType, Question
from preheat.tables.values import Value, value_of

MAX_CELLS = 250_000
_MOST_LISTED = 8
_FILE_CHANGED = "Out of date: the file has changed since it was read, and this is from the old text. Update it."
_CACHE_CHANGED = "Out of date: the document or its model has changed since this was answered."


@dataclass(frozen=True)
class StoredTable:
    """`targets` are the ids of the collections, documents and caches that give its rows."""

    id: str
    targets: tuple[str, ...]
    questions: tuple[Question, ...]
    created: float


@dataclass(frozen=True)
class Part:
    """A part with a `skip_reason`, such as “damaged”, cannot be asked."""

    cache: str
    edition: str
    skip_reason: str = ""


@dataclass(frozen=True)
class Row:
    """A document in its current state. `has_changed` means that its file has changed since it was read.

    `text` is a digest of its sources, which neither a change of model nor other cuts between its parts change.
    """

    id: str
    name: str
    parts: tuple[Part, ...]
    problem: str = ""
    has_changed: bool = False
    text: str = ""

    @property
    def editions(self) -> tuple[str, ...]:
        return tuple(part.edition for part in self.parts)


@dataclass(frozen=True)
class StoredCell:
    """`closest` has the passages closest to the question, over all parts together.

    No run changes a settled cell, one that a person corrected or checked. `settled_text` is its row's text then.
    A cell from catalogue 4 has only its parts' editions, in `settled_on`.
    """

    table: str
    row: str
    question: str
    findings: tuple[Finding, ...] = ()
    closest: tuple[Passage, ...] = ()
    correction: str | None = None
    is_checked: bool = False
    settled_on: tuple[str, ...] = ()
    settled_text: str = ""

    @property
    def id(self) -> str:
        return f"{self.row}/{self.table}/{self.question}"

    @property
    def is_settled(self) -> bool:
        return self.is_checked or self.correction is not None

    def was_settled_on(self, row: Row) -> bool:
        return self.settled_text == row.text if self.settled_text else self.settled_on == row.editions

    def lacks(self, part: Part) -> bool:
        answered = (finding for finding in self.findings if not finding.problem)
        return not self.is_settled and (part.cache, part.edition) not in [(f.cache, f.edition) for f in answered]

    def is_due(self, row: Row) -> bool:
        return any(self.lacks(part) for part in row.parts if not part.skip_reason)

    def corrected(self, row: Row, text: str) -> "StoredCell":
        """An empty text brings the model's answer back."""
        return replace(
            self, correction=phrases.well_formed(text).strip() or None, is_checked=False, settled_text=row.text
        )

    def checked(self, row: Row, is_checked: bool) -> "StoredCell":
        return replace(self, is_checked=is_checked, settled_text=row.text)

    def emptied(self) -> "StoredCell":
        """Drop the findings so that the cell is asked again, unless it is settled."""
        return self if self.is_settled else StoredCell(self.table, self.row, self.question)

    def without_passages_of(self, cache: str) -> "StoredCell":
        findings = tuple(replace(each, passages=()) if each.cache == cache else each for each in self.findings)
        return replace(self, findings=findings, closest=tuple(each for each in self.closest if each.cache != cache))

    def without_reply_of(self, cache: str) -> "StoredCell":
        """Drop a part's finding. If it had a value, the answer that a person checked has changed, so uncheck it."""
        findings = tuple(each for each in self.findings if each.cache != cache)
        has_answered = any(each.value for each in self.findings if each.cache == cache)
        return replace(
            self.without_passages_of(cache), findings=findings, is_checked=self.is_checked and not has_answered
        )

    def with_finding(self, finding: Finding, row: Row, closest: tuple[Passage, ...]) -> "StoredCell":
        if self.is_settled:
            return self
        findings = {each.cache: each for each in (*self.findings, finding)}
        kept = tuple(findings[part.cache] for part in row.parts if part.cache in findings)
        return replace(self, findings=kept, closest=closest)


class CellState(StrEnum):
    """In order of precedence: a cell has the first state that applies."""

    OUT_OF_DATE = "out of date"
    CORRECTED = "corrected"
    CHECKED = "checked"
    FAILED = "failed"
    UNANSWERED = "unanswered"
    INCOMPLETE = "incomplete"
    DOUBTFUL = "doubtful"
    ANSWERED = "answered"


@dataclass(frozen=True)
class CellView:
    """What a cell shows. `value` is None for “Not stated”, and when there is no `text` yet."""

    state: CellState
    text: str = ""
    value: Value | None = None
    passages: tuple[Passage, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def needs_a_look(self) -> bool:
        return self.state not in (CellState.ANSWERED, CellState.CHECKED, CellState.CORRECTED)


def cell_view(cell: StoredCell, row: Row, question: Question) -> CellView:
    if not cell.is_checked and not any(map(cell.lacks, row.parts)):
        cell = _without_departed_parts(cell, row)
    supported = best_supported(cell.findings)
    weighed = sorted((f for f in cell.findings if f.presence is not Presence.UNKNOWN), key=lambda f: -f.closeness)
    passages = passages_of(supported or weighed[:1] or (() if cell.closest else cell.findings), cell.closest)
    value, gaps = _value(distinct(supported)), _gaps(cell, row)
    doubts, asides = _doubts(distinct(supported), question), _asides(cell.findings, supported)
    if not supported and any(each.closeness == 1 and each.presence is Presence.UNKNOWN for each in cell.findings):
        doubts = ("A passage has all the words of the question, so the document may say this after all.",)
    deciding = distinct(supported) or cell.findings
    doubts += tuple(dict.fromkeys(doubt for each in deciding for doubt in (*each.doubts, *each.notices)))
    is_contested = any(
        each.closeness and each.value and each.value.is_in_the_text for each in _outvoted(cell.findings, supported)
    )
    if cell.correction is not None:
        value = value_of(question, cell.correction)
        shown = CellView(CellState.CORRECTED, cell.correction, value, passages, ("Corrected by hand.",))
    elif cell.is_checked:
        shown = CellView(CellState.CHECKED, value.wording if value else NOT_STATED, value, passages, ("Checked.",))
    elif not gaps:
        state = CellState.DOUBTFUL if doubts or is_contested else CellState.ANSWERED
        shown = CellView(state, value.wording if value else NOT_STATED, value, passages, (*doubts, *asides))
    else:
        has_failed = any(finding.problem for finding in cell.findings) or not row.parts
        state = CellState.FAILED if has_failed else CellState.INCOMPLETE if value else CellState.UNANSWERED
        shown = CellView(state, value.wording if value else "", value, passages, (*gaps, *doubts, *asides))
    if _is_out_of_date(cell, row):
        note = _FILE_CHANGED if row.has_changed else _CACHE_CHANGED
        return replace(shown, state=CellState.OUT_OF_DATE, notes=(note, *shown.notes))
    return shown


def _without_departed_parts(cell: StoredCell, row: Row) -> StoredCell:
    caches = {part.cache for part in row.parts}
    findings = tuple(finding for finding in cell.findings if finding.cache in caches)
    return replace(
        cell, findings=findings, closest=tuple(passage for passage in cell.closest if passage.cache in caches)
    )


def _outvoted(findings: Sequence[Finding], supported: list[Finding]) -> list[Finding]:
    """The findings that disagree with the best supported ones, and were overruled."""
    return distinct([*supported, *(finding for finding in findings if finding.value)])[len(distinct(supported)) :]


def _asides(findings: Sequence[Finding], supported: list[Finding]) -> tuple[str, ...]:
    """Notes on what the model said and the cell does not show."""
    if outvoted := _outvoted(findings, supported):
        return (f"Other parts say otherwise, with less support: {_listed(outvoted)}.",)
    wordy = [each for each in findings if each.reply.rstrip(". ") not in ("", NOT_STATED)]
    if supported or not wordy:
        return ()
    reason = "No passage answers this. " if wordy[0].presence is Presence.ABSENT else ""
    return (f"{reason}The model said: {_listed(wordy[:1])}",)


def _listed(findings: list[Finding]) -> str:
    said = [
        f"“{phrases.one_line(each.reply, 120)}”" + (f" ({each.extent})" if each.extent else "") for each in findings
    ]
    return phrases.listing(said, _MOST_LISTED)


def _value(differing: list[Finding]) -> Value | None:
    values = [finding.value for finding in differing if finding.value]
    wording = " / ".join(value.wording for value in values)
    return Value(wording, wording) if len(values) > 1 else next(iter(values), None)


def _is_out_of_date(cell: StoredCell, row: Row) -> bool:
    if cell.is_settled:
        return row.has_changed or not cell.was_settled_on(row)
    current = {(part.cache, part.edition) for part in row.parts}
    answered = [(finding.cache, finding.edition) for finding in cell.findings if not finding.problem]
    return bool(answered) and (row.has_changed or not current.issuperset(answered))


def _gaps(cell: StoredCell, row: Row) -> tuple[str, ...]:
    """Notes on the parts that were not asked or that failed."""
    findings, gaps = {finding.cache: finding for finding in cell.findings}, [row.problem]
    unasked: dict[str, list[str]] = {}
    for number, part in enumerate(row.parts, 1):
        if part.cache not in findings:
            unasked.setdefault(part.skip_reason, []).append(str(number))
        elif problem := findings[part.cache].problem:
            gaps.append(f"Part {number}: {problem}" if len(row.parts) > 1 else problem)
    for skip_reason, numbers in unasked.items():
        which = f"Not asked: part {phrases.listing(numbers, 8)}" if len(row.parts) > 1 else "Not asked"
        gaps.append(f"{which} ({skip_reason or 'still to come'}).")
    return tuple(filter(None, gaps))


def _doubts(differing: list[Finding], question: Question) -> tuple[str, ...]:
    values, doubts = [finding.value for finding in differing if finding.value], []
    if len(differing) > 1:
        doubts.append(f"The parts disagree: {_listed(differing)}.")
    what = "date" if question.form is AnswerType.DATE else "number"
    if any(value.is_as_worded for value in values):
        doubts.append(f"Kept as it is worded, since it is not one clear {what}.")
    if any(value.is_hedged for value in values):
        doubts.append("The model said that the text does not state this, and also said something else.")
    if not all(value.is_in_the_text for value in values):
        subject = "A figure or date in this" if question.form is AnswerType.TEXT else f"This {what}"
        doubts.append(f"{subject} was not found in the text. The model may have worked it out, or made it up.")
    if differing and not any(finding.closeness for finding in differing):
        doubts.append("No passage is close to the question, so the document may not say this.")
    return tuple(doubts)
