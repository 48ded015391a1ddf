"""Parses one question, with the type that may follow it."""

import re

from preheat import phrases
from preheat.errors import BadInputError
from preheat.tables.questions import MAX_CHARACTERS, MAX_CHOICES, AnswerType, Question

_TYPE_WORDS = {
    AnswerType.TEXT: "text|string|free ?(?:text|form)|open(?: ended)?|(?:short|long) (?:answer|text)|paragraph",
    AnswerType.YES_NO: r"y(es)? ?(/|or|-)? ?no?|bool(ean)?|true ?(/|or) ?false|check ?box|ja ?/ ?nein|oui ?/ ?non",
    AnswerType.NUMBER: "num(ber|eric)?|int(eger)?|decimal|float|amount|currency|money|percent(age)?|duration|zahl",
    AnswerType.DATE: r"date|datum|fecha|[dmy]{2,4}[/.-][dm]{2}[/.-][dmy]{2,4}",
    AnswerType.NOTES: "my notes",
}
_IN_BRACKETS = re.compile(r"(.*?)\s*[\[［]([^\[\]]*)[\]］][\s?.]*")
# These are taken for a type only if they name one, since a question may well end so.
_PERHAPS_A_TYPE = (
    re.compile(r"(.*?[\s?？])\s*[(（{<]([^(){}<>]*)[)）}>][\s.]*"),
    re.compile(r"(.*[?？])[\s,;:–—-]*([^?？]+)"),
    re.compile(r"(.*\S)[,;](\S[^,;]*)"),
)
_BULLET = re.compile(
    r"^(?:(?:[-*•–▪☐]|\[[ x]?\]|\(?(?:Q?\d{1,3}|[a-z])[.)]|Q\d{0,3}:|\d{1,2}(?:\.\d{1,2})+(?= [A-Z]))\s+)+"
)


def bare(text: str) -> str:
    """Strip what a numbered list or Markdown adds."""
    line = " ".join(phrases.well_formed(text).split())
    return re.sub(r"(?<!\S)\*\*(\S.*?)\*\*", r"\1", _BULLET.sub("", line))


def type_named(name: str) -> AnswerType | None:
    words = " ".join(re.sub(r"(?<=\w) \([^|]*\)$", "", name.casefold()).strip("[]() .").split())
    named = (kind for kind, pattern in _TYPE_WORDS.items() if re.fullmatch(pattern, words))
    return next(named, AnswerType.CHOICE if "|" in name else None)


def unknown_type(line: str) -> str:
    found = _IN_BRACKETS.fullmatch(line)
    return found[2] if found and not type_named(found[2]) else ""


def parse_question(line: str, where: str) -> Question:
    """`where` names the line in an error, as in “Line 3”."""
    if len(line) > MAX_CHARACTERS:
        cause = f"{where} is longer than the limit of {MAX_CHARACTERS:,} characters for a question."
        raise BadInputError(cause, "Write one question on each line.")
    endings = filter(None, (pattern.fullmatch(line) for pattern in (_IN_BRACKETS, *_PERHAPS_A_TYPE)))
    typed = next((ending for ending in endings if type_named(ending[2])), None)
    if typed is None or (answer_type := type_named(typed[2])) is None:
        return Question(line)
    if not (text := typed[1].rstrip(",; ")):
        raise BadInputError(f"{where} has a type and no question.", "Put the type after its question.")
    listed = typed[2].split("|") if answer_type is AnswerType.CHOICE else []
    choices = tuple(dict.fromkeys(filter(None, map(str.strip, listed))))
    if answer_type is AnswerType.CHOICE and not 2 <= len(choices) <= MAX_CHOICES:
        cause = f"{where} has {phrases.count(len(choices), 'choice')}."
        raise BadInputError(cause, f"Give from 2 to {MAX_CHOICES}, as in [monthly | yearly].")
    return Question(text, answer_type, choices)
