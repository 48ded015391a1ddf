"""Parses a list of questions, and names each line of it that is not asked."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from preheat import phrases
from preheat.errors import BadInputError
from preheat.tables.question_columns import QUESTION_TITLE, ListLine, Rows, csv_rows, has_questions, lines_of
from preheat.tables.question_lines import bare, parse_question, unknown_type
from preheat.tables.questions import MAX_QUESTIONS, AnswerType, Question, check_count

_MOST_LINES = 25 * MAX_QUESTIONS
_RULE = re.compile(r"[\W_]*")
_HEADING = re.compile(r"#{1,6} (?!of\b).*[^?？\]]")
# What a file reader writes for the parts of a page that are outside its text.
_REMARK = re.compile(r"\[(?:Header|Footer|Watermark|Picture|Comment|Speaker’s notes|In the background)\b.*\]")
_REQUEST = re.compile(
    r"(?i)(?:wh(?:at|o\w*|en|ere|ich|y)|how|is|are|do(?:es)?|did|can|may|must|will|ha(?:s|ve)|list|name|give|state|describe"
    r"|summari[sz]e|identify|explain|extract|provide|find|quote|tell|please)\b"
)
_TITLE = "it looks like a heading. To ask it, end it in a question mark"
_WORDS_IN_A_TITLE = 10
_WRAPPED_CHARACTERS = 50


@dataclass(frozen=True)
class QuestionList:
    questions: tuple[Question, ...]
    notices: tuple[str, ...] = ()


def parse_questions(text: str, *, may_have_a_title: bool = False) -> QuestionList:
    """Parse one question from each line. Lines with tabs, and those of a Markdown table, are rows of cells."""
    return _listed(_entries(_within_the_limit(text)), may_have_a_title)


def parse_csv(text: str) -> QuestionList:
    return parse_sheets([csv_rows(_within_the_limit(text))])


def parse_sheets(sheets: Sequence[Rows]) -> QuestionList:
    """Beside a sheet of questions there may be others, such as one of instructions."""
    entries, are_asked = [], list(map(has_questions, sheets))
    for number, (rows, is_asked) in enumerate(zip(sheets, are_asked, strict=True), 1):
        if is_asked or not any(are_asked):
            entries += [*lines_of(rows), ListLine()]
        else:
            entries.append(ListLine(left_out=f"Sheet {number} was left out, since it has no questions."))
    return _listed(entries, may_have_a_title=True)


def _within_the_limit(text: str) -> str:
    if len(text) > 1_000_000 or text.strip().count("\n") > _MOST_LINES:
        raise BadInputError(
            "That is too long for a list of questions.", f"Give up to {MAX_QUESTIONS}, one on each line."
        )
    return text


def _entries(text: str) -> Iterator[ListLine]:
    def kind(line: str) -> str:
        return (
            "|"
            if re.fullmatch(r"\|.*\|", line.strip())
            else "\t"
            if "\t" in re.sub(r"^\s*(?:\W|\w{1,3}[.)])\t", "", line).strip()
            else ""
        )

    for sign, lines in groupby(_unwrapped(text.splitlines()), kind):
        if sign == "|":
            rows = (re.split(r"(?<!\\)\|", line.strip())[1:-1] for line in lines if not _RULE.fullmatch(line))
            yield from lines_of([[cell.replace("\\|", "|").replace("<br>", "\n") for cell in row] for row in rows])
        elif sign:
            yield from lines_of(csv_rows("\n".join(lines)))
        else:
            yield from map(_entry, lines)


def _unwrapped(lines: list[str]) -> list[str]:
    """Join a question that a mail program or an editor has wrapped."""
    joined: list[str] = []
    for line in lines:
        is_open = bool(joined) and len(joined[-1]) > _WRAPPED_CHARACTERS and re.search(r"[\w,]$", joined[-1].rstrip())
        if (
            is_open
            and "?" not in joined[-1]
            and (re.search(r"[?？\]]\s*$", line) or len(line) > _WRAPPED_CHARACTERS)
            and re.match(r"\s*[a-z]{2}[^\t]*$|\s*a [a-z]", line)
            and not _REQUEST.match(line)
        ):
            joined[-1] += f" {line.strip()}"
        else:
            joined.append(line)
    return joined


def _entry(line: str) -> ListLine:
    if _RULE.fullmatch(line := line.strip()):
        return ListLine()
    if _REMARK.fullmatch(line) or _HEADING.fullmatch(line) or QUESTION_TITLE.fullmatch(bare(line)):
        return ListLine(line, "it is a heading" if line[0] != "[" else "it is outside the text")
    return ListLine(re.sub(r'^#+ (?!of\b)|^"([^"]*)"$', r"\1", line))


def _listed(lines: Iterable[ListLine], may_have_a_title: bool) -> QuestionList:
    entries, found, notices = list(lines), dict[Question, None](), []
    titles = _titles(entries, may_have_a_title)
    for number, entry in enumerate(entries):
        line, why = (
            "" if _RULE.fullmatch(entry.text) else bare(entry.text),
            _TITLE if number in titles else entry.left_out,
        )
        shown = f"“{phrases.one_line(line, 60)}”"
        if why or not line:
            notices += [f"{shown} was left out, since {why}." if line else why] if why else []
            continue
        question = parse_question(line, shown)
        if question in found:
            notices.append(f"{shown} is in the list twice, and is asked once.")
        elif question.form is AnswerType.TEXT and (name := unknown_type(question.text)):
            notices.append(
                f"“[{phrases.one_line(name, 30)}]” in {shown} is no type, so the reply is free text. "
                "The types are [yes/no], [number], [date] and [a | b | c]."
            )
        found[question] = None
        check_count(len(found))
    if not found:
        raise BadInputError("The list has no questions.", "Write one question on each line.")
    return QuestionList(tuple(found), tuple(notices))


def _titles(entries: list[ListLine], may_have_a_title: bool) -> set[int]:
    """The lines that head a list or a section of it. They can be told only in a list whose questions are marked."""
    texts = ["" if entry.left_out else bare(entry.text) for entry in entries]
    is_marked = [bool(re.search(r"[?？]", text)) for text in texts]
    if 2 * sum(is_marked) < sum(map(bool, texts)):
        return set()
    titles: set[int] = set()
    for at, (text, entry) in enumerate(zip(texts, entries, strict=True)):
        is_numbered = not entry.text.strip().lstrip("*").startswith(text[:3])
        if (
            not text
            or is_marked[at]
            or _REQUEST.match(text)
            or len(text.split()) > _WORDS_IN_A_TITLE
            or text[-1] in ".])"
        ):
            continue
        is_first = all(not texts[before] or before in titles for before in range(at))
        is_set_off = not texts[at - 1] and at + 1 < len(texts) and bool(texts[at + 1])
        is_styled = text.endswith(":") or text.isupper() or entry.text.strip().startswith("**")
        is_a_title = is_first and not is_numbered and (may_have_a_title or texts[at + 1 : at + 2] == [""])
        if any(texts[at + 1 :]) and (is_a_title or is_styled or (is_set_off and not is_first and not is_numbered)):
            titles.add(at)
    return titles
