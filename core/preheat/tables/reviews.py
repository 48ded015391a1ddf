"""Keeps a person's ticks and corrections tied to their passages when a document or a question changes."""

from collections.abc import Iterable, Set
from dataclasses import replace

from preheat.sources.passages.find import Passage, PassageKind
from preheat.tables.cells import REWORDED, Row, StoredCell
from preheat.tables.findings import Finding, best_supported, distinct
from preheat.tables.questions import Question
from preheat.tables.support import unsupported
from preheat.tables.views import cell_view
from preheat.tables.whole_document import WholeDocument

# The `settled_text` of a cell from catalogue 4 whose document had already changed.
_UNKNOWN = "unknown"


def is_behind(cell: StoredCell, row: Row) -> bool:
    """Whether a settled cell has yet to be compared with its row's present parts."""
    return cell.settled_on != row.editions or not cell.settled_text


def followed(cell: StoredCell, row: Row, question: Question, document: WholeDocument) -> StoredCell:
    """Find a settled cell's passage again. If the text has changed but that passage has not, the cell stays settled.

    It does not if a file was added or removed or an amendment changed, since an amendment replaces a clause and leaves
    it standing.
    """
    shown = cell_view(cell, row, question)
    own = document.unchanged(shown.passages[0]) if shown.passages else None
    still_holds = own and shown.value and cell.settled_files == row.files and _is_proof(own, cell, shown.text, document)
    if not (cell.was_settled_on(row) or still_holds):
        return replace(cell, settled_on=row.editions, settled_text=cell.settled_text or _UNKNOWN)
    if own:
        passages = (own, *filter(None, map(document.unchanged, cell.passages[1:])))
    else:
        passages = document.with_value(question, shown.text) if shown.value else ()
    cell = replace(cell.kept(row), settled_on=row.editions, passages=passages)
    cell = replace(cell, occurrences=document.text.count(passages[0].text) if passages else 0)
    current = {(part.cache, part.edition) for part in row.parts}
    if all((each.cache, each.edition) in current for each in cell.findings):
        return cell
    # Of an answer for other parts, only the value that was checked is kept.
    cache = passages[0].cache if passages else row.parts[0].cache
    deciding = distinct(best_supported(cell.findings)) if cell.is_checked else []
    findings = (replace(each, cache=cache, edition="", basis="", passages=()) for each in deciding)
    return replace(cell, findings=tuple(findings), closest=())


def _is_proof(own: Passage, cell: StoredCell, wording: str, document: WholeDocument) -> bool:
    """If the text has its words less often than before, the passage that counted may be the one that has changed."""
    is_a_guess = own.kind is PassageKind.CLOSEST and cell.correction is not None
    has_value = own.kind is PassageKind.CHOSEN or not unsupported(wording, own.text)
    return has_value and not is_a_guess and document.text.count(own.text) >= cell.occurrences


def reworded(cell: StoredCell, old: Question, new: Question) -> StoredCell | None:
    """Notes stay. A tick or a correction is out of date until a person keeps it. Any other cell is asked again."""
    if old.is_for_notes or not cell.is_settled:
        return replace(cell, question=new.id) if cell.is_settled else None
    if cell.is_checked and (old.form, old.choices) != (new.form, new.choices):
        # As a correction, its wording is parsed as the new type.
        shown = cell_view(cell, Row(cell.row, "", ()), old)
        cell = replace(cell.blank, correction=shown.text, passages=shown.passages[:1])
    # The findings answer the old question, so they must not count for any edition.
    findings = tuple(replace(each, edition="", basis="") for each in cell.findings)
    return replace(cell, question=new.id, findings=findings, settled_text=REWORDED, settled_files="", newer=None)


def without_other_text(cell: StoredCell, row: Row, question: Question, text: str) -> StoredCell:
    """The cell without any reply or passage that its document's `text` no longer has, for an export.

    A value that a person checked stays, as a correction would.
    """

    def is_in_the_text(finding: Finding) -> bool:
        passages = finding.passages or cell.passages
        return bool(passages) and all(each.text in text for each in passages) and not unsupported(finding.reply, text)

    current = {(part.cache, part.edition) for part in row.parts}
    is_confirmed = cell.is_checked and cell.was_settled_on(row)
    kept = [f for f in cell.findings if is_confirmed or (f.cache, f.edition) in current or is_in_the_text(f)]
    if cell.is_checked and len(kept) < len(cell.findings):
        cell = replace(cell, is_checked=False, correction=cell_view(cell, row, question).text)
    return replace(
        cell,
        findings=tuple(kept),
        closest=tuple(each for each in cell.closest if each.text in text),
        passages=tuple(each for each in cell.passages if each.text in text),
        newer=cell.newer and without_other_text(cell.newer, row, question, text),
    )


def without_sources(cell: StoredCell, names: Set[str]) -> StoredCell:
    """The cell without what came from these sources. They are leaving its document, and may be erased elsewhere."""

    def others(passages: Iterable[Passage]) -> tuple[Passage, ...]:
        return tuple(each for each in passages if each.source not in names)

    findings = [f for f in cell.findings if not names & {each.source for each in (f.passages or cell.passages)[:1]}]
    return replace(
        cell,
        findings=tuple(replace(each, passages=others(each.passages)) for each in findings),
        closest=others(cell.closest),
        passages=others(cell.passages),
        is_checked=cell.is_checked and len(findings) == len(cell.findings),
        newer=None,
    )
