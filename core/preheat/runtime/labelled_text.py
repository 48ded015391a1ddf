"""The labelled text on which models are calibrated."""

import tomllib
from dataclasses import dataclass
from functools import cache

from preheat.sources.document import Document, Selection, Source, assemble
from preheat.store.calibration import TEXT
from preheat.tables.question_lists import parse_questions
from preheat.tables.questions import AnswerType, Question


@dataclass(frozen=True)
class Labelled:
    """The question is asked of the text's first `reach` characters. `place` lies in the sentence that answers it."""

    question: Question
    reach: int
    place: int | None = None
    is_yes: bool | None = None


@dataclass(frozen=True)
class LabelledText:
    document: Document
    neutral: tuple[str, ...]
    questions: tuple[Labelled, ...]


@cache
def labelled_text() -> LabelledText:
    data, text, questions = tomllib.loads(TEXT.read_text("utf-8")), "", list[Labelled]()
    for section in data["sections"]:
        start, text = len(text), f"{text}\n\n{section['text']}".strip()
        for line, words, *answer in section["stated"]:
            question = Question(line, AnswerType.YES_NO if answer else AnswerType.TEXT)
            questions.append(
                Labelled(question, len(text), text.index(words, start), answer == ["Yes"] if answer else None)
            )
        questions += [Labelled(each, len(text)) for each in parse_questions("\n".join(section["absent"])).questions]
    document = assemble([Source(path="", name="Calibration", text=text)], Selection())
    return LabelledText(document, tuple(data["neutral"]), tuple(questions))
