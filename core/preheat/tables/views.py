"""Works out what a cell shows: its state, its value, its passages and its notes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from preheat import phrases
from preheat.sources.passages.evidence import Presence
from preheat.sources.passages.find import Passage
from preheat.tables.cells import REWORDED, Row, StoredCell
from preheat.tables.findings import Finding, best_supported, distinct, passages_of
from preheat.tables.questions import NOT_STATED, AnswerType, Question
from preheat.tables.values import Value, value_of

_MOST_LISTED = 8
_FILE_CHANGED = "Out of date: the file has changed since it was read, and this is from the old text. Update it."
_CACHE_CHANGED = "Out of date: the document or its model has changed since this was answered."
_TEXT_CHANGED = "Out of date: the document has changed since this was {}."
_QUESTION_CHANGED = "Out of date: the question has changed since this was {}."


class CellState(StrEnum):
    """In order of precedence: a cell has the first state that applies."""

    NOTE = "note"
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
    """What a cell shows. `value` is None for “Not stated”, and when there is no `text` yet.

    A checked or corrected cell that is out of date has the model's answer for the present text as `newer`.
    """

    state: CellState
    text: str = ""
    value: Value | None = None
    passages: tuple[Passage, ...] = ()
    notes: tuple[str, ...] = ()
    newer: "CellView | None" = None

    @property
    def needs_a_look(self) -> bool:
        return self.state not in (CellState.ANSWERED, CellState.CHECKED, CellState.CORRECTED, CellState.NOTE)


def cell_view(cell: StoredCell, row: Row, question: Question) -> CellView:
    if question.is_for_notes:
        note = cell.correction or ""
        return CellView(CellState.NOTE, note, Value(note, note) if note else None)
    return _settled_view(cell, row, question) if cell.is_settled else _answer_view(cell, row, question)


def _settled_view(cell: StoredCell, row: Row, question: Question) -> CellView:
    """A correction never shows the passages of the answer that it replaced."""
    if cell.correction is not None:
        value = value_of(question, cell.correction)
        shown = CellView(
            CellState.CORRECTED,
            cell.correction,
            value,
            cell.passages,
            ("Corrected by hand.", *_misfit(value, question)),
        )
    else:
        supported = best_supported(cell.findings)
        own = {(each.cache, each.start) for each in cell.passages}
        others = (each for each in _passages(cell, supported) if (each.cache, each.start) not in own)
        value, passages = _value(distinct(supported)), (*cell.passages, *others)
        shown = CellView(CellState.CHECKED, value.wording if value else NOT_STATED, value, passages, ("Checked.",))
    if row.has_changed:
        return _outdated(shown, _FILE_CHANGED)
    if cell.was_settled_on(row):
        return shown
    newer = _answer_view(cell.newer, row, question) if cell.newer else None
    newer = newer if newer and newer.state in (CellState.ANSWERED, CellState.DOUBTFUL) else None
    note = (_QUESTION_CHANGED if cell.settled_text == REWORDED else _TEXT_CHANGED).format(shown.state)
    notes = (note, f"The model now says “{phrases.one_line(newer.text)}”.") if newer else (note,)
    return replace(shown, state=CellState.OUT_OF_DATE, notes=notes, newer=newer)


def _answer_view(cell: StoredCell, row: Row, question: Question) -> CellView:
    if not any(cell.lacks(part, row) for part in row.parts):
        cell = _without_departed_parts(cell, row)
    supported = best_supported(cell.findings)
    differing, outvoted = distinct(supported), _outvoted(cell.findings, supported)
    value, passages, gaps = _value(differing), _passages(cell, supported), _gaps(cell, row)
    doubts, asides = _doubts(differing, question), _asides(cell.findings, supported, outvoted)
    if not supported and any(each.closeness == 1 and each.presence is Presence.UNKNOWN for each in cell.findings):
        doubts = ("A passage has all the words of the question, so the document may say this after all.",)
    deciding = differing or cell.findings
    doubts += tuple(dict.fromkeys(doubt for each in deciding for doubt in (*each.doubts, *each.notices)))
    doubts += _amendments(row, passages) if value else ()
    if gaps:
        has_failed = any(finding.problem for finding in cell.findings) or not row.parts
        state = CellState.FAILED if has_failed else CellState.INCOMPLETE if value else CellState.UNANSWERED
        shown = CellView(state, value.wording if value else "", value, passages, (*gaps, *doubts, *asides))
    else:
        is_contested = any(each.closeness and each.value and each.value.is_in_the_text for each in outvoted)
        state = CellState.DOUBTFUL if doubts or is_contested else CellState.ANSWERED
        shown = CellView(state, value.wording if value else NOT_STATED, value, passages, (*doubts, *asides))
    answered = {(finding.cache, finding.edition) for finding in cell.findings if not finding.problem}
    if answered and row.has_changed:
        return _outdated(shown, _FILE_CHANGED)
    is_current = answered <= {(part.cache, part.edition) for part in row.parts}
    return shown if is_current else _outdated(shown, _CACHE_CHANGED)


def _misfit(value: Value | None, question: Question) -> tuple[str, ...]:
    """A note on a correction that is not of its column's type."""
    if value and value.is_as_worded:
        return (f"This is not one clear {question.form}, so it is kept as text.",)
    if value and question.answers and value.wording.casefold() not in map(str.casefold, question.answers):
        return ("This is not one of the column’s answers, so it is kept as text.",)
    return ()


def _outdated(shown: CellView, why: str) -> CellView:
    return replace(shown, state=CellState.OUT_OF_DATE, notes=(why, *shown.notes))


def _passages(cell: StoredCell, supported: Sequence[Finding]) -> tuple[Passage, ...]:
    weighed = sorted((f for f in cell.findings if f.presence is not Presence.UNKNOWN), key=lambda f: -f.closeness)
    return passages_of(supported or weighed[:1] or (() if cell.closest else cell.findings), cell.closest)


def _amendments(row: Row, passages: Sequence[Passage]) -> tuple[str, ...]:
    """A model often gives a contract's own term although an amendment has replaced it, in any words."""
    source = passages[0].source if passages else ""
    later = row.joined[row.joined.index(source) + 1 :] if source in row.joined else row.joined
    names = phrases.listing([f"“{name}”" for name in later], 3)
    return (f"This is from before {names}, which may replace it.",) if later else ()


def _without_departed_parts(cell: StoredCell, row: Row) -> StoredCell:
    caches = {part.cache for part in row.parts}
    if caches >= {finding.cache for finding in cell.findings} | {passage.cache for passage in cell.closest}:
        return cell
    findings = tuple(finding for finding in cell.findings if finding.cache in caches)
    return replace(
        cell, findings=findings, closest=tuple(passage for passage in cell.closest if passage.cache in caches)
    )


def _outvoted(findings: Sequence[Finding], supported: list[Finding]) -> list[Finding]:
    """The findings that disagree with the best supported ones, and were overruled."""
    others = [finding for finding in findings if finding.value and finding not in supported]
    return distinct([*supported, *others])[len(distinct(supported)) :] if others else []


def _asides(findings: Sequence[Finding], supported: list[Finding], outvoted: list[Finding]) -> tuple[str, ...]:
    """Notes on what the model said and the cell does not show."""
    if outvoted:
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
