"""Turns a reply into a value. A number or a date is the span of the text that the reply points at."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from preheat.tables.amounts import Amount, Amounts
from preheat.tables.dates import WrittenDate, find_dates
from preheat.tables.questions import NOT_STATED, AnswerType, Question
from preheat.tables.support import agrees, dates_of, spans_for, unsupported

_SOURCE = r"the (?:\w+ )?(?:text|document|agreement|contract|passage)(?: above)?"
_CLEARLY = "(?:explicitly |clearly |directly )?"
_SILENCE = re.compile(
    rf"(?:[\w' ]{{1,60}} (?:is|are|was) )?not {_CLEARLY}(?:stated|specified|mentioned)(?: in {_SOURCE})?"
    rf"|{_SOURCE} does(?: not|n[’']t) {_CLEARLY}(?:say|state|mention|specify|(?:provide|contain) (?:any )?information)"
    r"\b[^\d,;]*",
    re.IGNORECASE,
)
_MORE_TO_SAY = re.compile(r"(?i)\b(?:but|however|although|only|unless|if|and|any\w* \w+ (?:that|which))\b")
_PUNCTUATION = re.compile(r"[*_\"“”'’;!]|[.,:](?!\d)")
# How many characters around a span count as its surroundings.
_CONTEXT = 200
# A date's day or month is no number of its own, though its year can be.
_LAST_DAY = 31
_Places = Sequence[tuple[int, int]]


@dataclass(frozen=True)
class Value:
    """`plain` is for programs: a truth value, a number, a date as YYYY-MM-DD, or else the `wording`.

    `is_as_worded` means that a number or a date could not be parsed. `before` and `after` are a number's unit.
    A reply that `is_hedged` says that the text is silent, and also says something else.
    """

    wording: str
    plain: bool | int | float | str
    before: str = ""
    after: str = ""
    is_date: bool = False
    is_as_worded: bool = False
    is_in_the_text: bool = True
    is_hedged: bool = False

    @property
    def meaning(self) -> tuple[object, str]:
        """A key that is equal for values that agree. Case and punctuation do not count, but signs and symbols do."""
        plain = (
            " ".join(_PUNCTUATION.sub(" ", self.plain).casefold().split())
            if isinstance(self.plain, str)
            else self.plain
        )
        return plain, (self.before + self.after).strip().casefold().removesuffix("s")


def value_of(question: Question, reply: str, text: str | None = None, places: _Places = ()) -> Value | None:
    """Return None for “Not stated”. Without `text`, as for a person's correction, the value is not checked.

    `places` are the ranges of the question's evidence in the text, the best first.
    """
    wording = reply.strip()
    if question.form is AnswerType.CHOICE and wording in question.choices and wording != NOT_STATED:
        return Value(wording, wording)
    silences = [_says_nothing(sentence) for sentence in re.split(r"[.!]\s|\n", wording) if sentence.strip("*_. ")]
    if all(silences):
        return None
    if question.form is AnswerType.YES_NO and (word := wording.casefold().rstrip(".")) in ("yes", "no"):
        return Value(word.capitalize(), word == "yes")
    if question.form is AnswerType.NUMBER:
        return _number(question, wording, text, places)
    if question.form is AnswerType.DATE:
        return _date(question, wording, text, places)
    return Value(wording, wording, is_in_the_text=not (text and unsupported(wording, text)), is_hedged=any(silences))


def places_of_value(question: Question, wording: str, text: str) -> list[tuple[int, int]]:
    """Where the text has a person's answer, in any spelling. The place with most of the question's words is first."""
    dates, amounts = find_dates(wording), Amounts(wording).stated()
    places = [found.span() for found in re.finditer(_as_pattern(wording), text, re.IGNORECASE)]
    if len(dates) == 1:
        places = [(each.start, each.end) for each in dates_of(text) if each.agrees_with(dates[0])]
    elif len(amounts) == 1 and (question.form is AnswerType.NUMBER or not places):
        places = [(each.start, each.end) for each in spans_for(amounts[0], text) if agrees(amounts[0], each)]
    return sorted(places, key=lambda place: -nearness(question, text, *place))


def _as_pattern(wording: str) -> str:
    return r"(?<!\w)" + r"\s+".join(map(re.escape, wording.split())) + r"(?!\w)"


def _says_nothing(sentence: str) -> bool:
    return bool(_SILENCE.fullmatch(sentence.strip("*_\"“”'. "))) and not _MORE_TO_SAY.search(sentence)


def _number(question: Question, wording: str, text: str | None, places: _Places) -> Value:
    said = Amounts(wording).in_digits()
    if len(said) != 1 or said[0].start:
        return Value(wording, wording, is_as_worded=True, is_in_the_text=text is None)
    # Whatever follows the number in the reply is its unit.
    own = said[0] if said[0].kind else replace(said[0], after=wording[said[0].end :].rstrip(". "))
    own = replace(own, wording=wording)
    spans = list(spans_for(own, text)) if text is not None else []
    if text is None or not spans:
        return replace(_of_amount(own), is_in_the_text=text is None)

    dates = dates_of(text) if own.bare is not None and own.bare <= _LAST_DAY else []

    def date_of(span: Amount) -> WrittenDate | None:
        return next((each for each in dates if each.start <= span.start < each.end), None)

    def fit(span: Amount) -> tuple[int, ...]:
        is_same = (span.kind == own.kind, nearness(question, text, span.start, span.end), span.number == own.number)
        return not date_of(span), agrees(own, span), _rank(span, places), *is_same

    best = max(spans, key=fit)
    return Value(date.wording, date.wording, is_as_worded=True) if (date := date_of(best)) else _of_amount(best)


def _of_amount(amount: Amount) -> Value:
    if (number := amount.number) is None:
        return Value(amount.wording, amount.wording, is_as_worded=True)
    return Value(amount.wording, int(number) if number == int(number) else float(number), amount.before, amount.after)


def _date(question: Question, wording: str, text: str | None, places: _Places) -> Value:
    said = next((each for each in find_dates(wording) if (each.start, each.end) == (0, len(wording.rstrip(".")))), None)
    if said and text is not None:
        dates = dates_of(text)
        spans = [each for each in dates if each.agrees_with(said)]
        spans = spans or [each for each in dates if each.may_be_mistranslated_as(said)]
        if spans:
            return _of_date(
                max(
                    spans,
                    key=lambda each: (
                        _rank(each, places),
                        each.wording == wording,
                        nearness(question, text, each.start, each.end),
                        bool(each.day),
                    ),
                )
            )
    value = _of_date(replace(said, wording=wording)) if said else Value(wording, wording, is_as_worded=True)
    return replace(value, is_in_the_text=text is None)


def _of_date(written: WrittenDate) -> Value:
    if day := written.day:
        return Value(written.wording, day.isoformat(), is_date=True)
    return Value(written.wording, written.wording, is_as_worded=True)


def _rank(span: Amount | WrittenDate, places: _Places) -> int:
    """It is higher for a span in a better passage."""
    return -next((at for at, (start, end) in enumerate(places) if start <= span.start < end), len(places))


def nearness(question: Question, text: str, start: int, end: int) -> int:
    """How many of the question's longer words are in the span's sentence or table row."""
    before = re.split(r"\n|[.;] ", text[max(0, start - _CONTEXT) : start])[-1]
    around = (before + re.split(r"\n|[.;] ", text[start : end + _CONTEXT])[0]).casefold()
    return sum(word in around for word in set(re.findall(r"\w{4,}", question.text.casefold())))
