"""A table's questions: the prompt and constraint for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

from preheat.errors import BadInputError
from preheat.sources.document import digest
from preheat.tables import amounts, dates

NOT_STATED = "Not stated"
# The reply is made to start with this. Otherwise a small model begins a sentence, which a constraint then garbles.
LEAD = "Answer:"
MAX_QUESTIONS = 200
MAX_CHARACTERS = 2000
MAX_CHOICES = 100


class AnswerType(StrEnum):
    TEXT = "text"
    YES_NO = "yes/no"
    NUMBER = "number"
    DATE = "date"
    CHOICE = "choice"
    # A column that a person fills in, and that the model is never asked.
    NOTES = "my notes"


@dataclass(frozen=True)
class Question:
    text: str
    form: AnswerType = AnswerType.TEXT
    choices: tuple[str, ...] = ()

    @cached_property
    def id(self) -> str:
        return digest(self.line)

    @property
    def is_for_notes(self) -> bool:
        return self.form is AnswerType.NOTES

    @property
    def answers(self) -> tuple[str, ...]:
        """All that it can be answered with apart from “Not stated”, if that is a closed list."""
        return ("Yes", "No") if self.form is AnswerType.YES_NO else self.choices

    @property
    def line(self) -> str:
        """The question as it is written in a list."""
        return self.text if self.form is AnswerType.TEXT else f"{self.text} [{' | '.join(self.choices) or self.form}]"

    @property
    def prompt(self) -> str:
        hints = {
            AnswerType.TEXT: "",
            AnswerType.YES_NO: " Yes or no?",
            AnswerType.NUMBER: " Give only the number and its unit.",
            AnswerType.DATE: " Give only the date, as it is written.",
            AnswerType.CHOICE: f" Choose one: {'; '.join(self.choices)}.",
        }
        return self.text + hints[self.form]

    @property
    def pattern(self) -> str:
        """A regular expression for the allowed replies. It is empty for free text."""
        if self.form is AnswerType.TEXT:
            return ""
        patterns = {AnswerType.YES_NO: "Yes|No", AnswerType.NUMBER: amounts.PATTERN, AnswerType.DATE: dates.PATTERN}
        return f" ?({patterns.get(self.form) or '|'.join(map(_literal, self.choices))}|{NOT_STATED})"


def with_passages(prompt: str, passages: Sequence[str], offers_not_stated: bool) -> str:
    """What follows the document for a cell. A weak model takes an offer of “Not stated” at random, so it gets none."""
    unwrapped = (each if each.startswith("|") else " ".join(each.split()) for each in passages)
    lines = ["From the text above:", *unwrapped, "", ""] if passages else []
    offer = f" If it does not say, answer “{NOT_STATED}”." if offers_not_stated else ""
    return "\n".join(lines) + f"Answer briefly.{offer} {prompt}"


def check_count(questions: int) -> None:
    if questions > MAX_QUESTIONS:
        raise BadInputError(f"A table cannot have more than {MAX_QUESTIONS} questions.", "Put the rest in another.")


def _literal(text: str) -> str:
    return "".join(sign if sign.isalnum() else f"\\x{{{ord(sign):x}}}" for sign in text)
