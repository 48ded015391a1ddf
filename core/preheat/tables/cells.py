"""A table, its rows and its cells, as they are stored."""

from dataclasses import dataclass, field, replace

from preheat import phrases
from preheat.sources.passages.find import Passage
from preheat.tables.findings import Finding
from preheat.tables.questions import Question

MAX_CELLS = 250_000
# The `settled_text` of a cell whose question has changed. No row has this text.
REWORDED = "reworded"


@dataclass(frozen=True)
class StoredTable:
    """`targets` are the ids of the collections, documents and caches that give its rows.

    `titles` and `widths` are by the ids of the questions, for those columns that the user has given one.
    """

    id: str
    targets: tuple[str, ...]
    questions: tuple[Question, ...]
    created: float
    titles: dict[str, str] = field(default_factory=dict)
    widths: dict[str, int] = field(default_factory=dict)

    @property
    def asked(self) -> list[Question]:
        return [question for question in self.questions if not question.is_for_notes]

    def title_of(self, question: Question) -> str:
        return self.titles.get(question.id) or question.text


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
    `joined` names the sources that were joined to it. `files` is a digest of their text and the others' names.
    A row that `is_new` stands for a file that its collection has yet to take in, and has no cells.
    """

    id: str
    name: str
    parts: tuple[Part, ...]
    problem: str = ""
    has_changed: bool = False
    text: str = ""
    files: str = ""
    joined: tuple[str, ...] = ()
    is_new: bool = False

    @property
    def title(self) -> str:
        return " + ".join([self.name, *self.joined])

    @property
    def editions(self) -> tuple[str, ...]:
        return tuple(part.edition for part in self.parts)


@dataclass(frozen=True)
class StoredCell:
    """`closest` has the passages closest to the question, over all parts together.

    A cell is settled once a person has corrected or checked it, and no run changes its answer. `settled_text` and
    `settled_files` are those of its row then. The first of its `passages` is its own, and the others also have its
    value. They were last looked for in the editions `settled_on`, which is all that a cell from catalogue 4 has.
    The text then had the words of its own passage `occurrences` times.
    While its document has another text, the model's answer for that text is kept in `newer`.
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
    settled_files: str = ""
    passages: tuple[Passage, ...] = ()
    occurrences: int = 0
    newer: "StoredCell | None" = None

    @property
    def id(self) -> str:
        return f"{self.row}/{self.table}/{self.question}"

    @property
    def is_settled(self) -> bool:
        return self.is_checked or self.correction is not None

    @property
    def blank(self) -> "StoredCell":
        return StoredCell(self.table, self.row, self.question)

    @property
    def unsettled(self) -> "StoredCell":
        """The model's latest answer, without what a person has entered."""
        return self.newer or replace(self.blank, findings=self.findings, closest=self.closest)

    def was_settled_on(self, row: Row) -> bool:
        return self.settled_text == row.text if self.settled_text else self.settled_on == row.editions

    def lacks(self, part: Part, row: Row) -> bool:
        if self.is_settled:
            return not self.was_settled_on(row) and (not self.newer or self.newer.lacks(part, row))
        return (part.cache, part.edition) not in [(f.cache, f.edition) for f in self.findings if not f.problem]

    def is_due(self, row: Row) -> bool:
        return any(self.lacks(part, row) for part in row.parts if not part.skip_reason)

    def corrected(self, row: Row, text: str) -> "StoredCell":
        """An empty text brings the model's answer back."""
        text = phrases.well_formed(text).strip()
        return replace(self.unsettled, correction=text).kept(row) if text else self.unsettled

    def checked(self, row: Row, is_checked: bool) -> "StoredCell":
        return replace(self, is_checked=self.correction is None).kept(row) if is_checked else self.unsettled

    def kept(self, row: Row) -> "StoredCell":
        """Settle it on the row's present text. Its passages have yet to be looked for there."""
        return replace(self, settled_text=row.text, settled_files=row.files, settled_on=(), newer=None)

    def with_passage(self, row: Row, passage: Passage) -> "StoredCell":
        """Choosing a passage for an answer also checks it."""
        others = (each for each in self.passages if (each.cache, each.start) != (passage.cache, passage.start))
        return replace(self.checked(row, True), passages=(passage, *others))

    def emptied(self) -> "StoredCell":
        """Drop the model's latest answer, so that the cell is asked again. What a person has entered stays."""
        return replace(self, newer=None) if self.is_settled else self.blank

    def without_passages_of(self, cache: str) -> "StoredCell":
        return replace(
            self,
            findings=tuple(replace(each, passages=()) if each.cache == cache else each for each in self.findings),
            closest=tuple(each for each in self.closest if each.cache != cache),
            passages=tuple(each for each in self.passages if each.cache != cache),
            newer=self.newer and self.newer.without_passages_of(cache),
        )

    def without_reply_of(self, cache: str) -> "StoredCell":
        """Drop a part's finding. If it had a value, the answer that a person checked has changed, so uncheck it."""
        findings = tuple(each for each in self.findings if each.cache != cache)
        newer = self.newer and self.newer.without_reply_of(cache)
        cell = replace(self.without_passages_of(cache), findings=findings, newer=newer)
        has_answered = any(each.value for each in self.findings if each.cache == cache)
        return cell.unsettled if self.is_checked and has_answered else cell

    def with_finding(self, finding: Finding, row: Row, closest: tuple[Passage, ...]) -> "StoredCell":
        if self.is_settled and self.was_settled_on(row):
            return self
        if self.is_settled:
            return replace(self, newer=(self.newer or self.blank).with_finding(finding, row, closest))
        findings = {each.cache: each for each in (*self.findings, finding)}
        kept = tuple(findings[part.cache] for part in row.parts if part.cache in findings)
        return replace(self, findings=kept, closest=closest)
