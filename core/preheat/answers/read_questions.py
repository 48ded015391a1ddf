"""Reads a list of questions from a file or from pasted text."""

import os
from dataclasses import dataclass
from pathlib import Path

from preheat.errors import BadInputError
from preheat.events import Notice
from preheat.jobs.request import Request
from preheat.runtime.runtime import Runtime
from preheat.sources.document import Source
from preheat.sources.gather import read_document
from preheat.sources.opening import file_at
from preheat.sources.readers import formats
from preheat.steps import Steps, abandonable
from preheat.tables.question_lists import QuestionList, parse_csv, parse_questions, parse_sheets


@dataclass(frozen=True)
class ReadQuestions(Request[QuestionList]):
    """From an absolute path, in any format that a source may have, or from pasted text."""

    source: str | Source

    uses_model = uses_library = False

    def run(self, runtime: Runtime) -> Steps[QuestionList]:
        if isinstance(self.source, str) and os.path.isdir(self.source) and not self.source.endswith(".rtfd"):
            raise BadInputError(
                f"“{Path(self.source).name}” is a folder.", "Choose a file with a question on each line."
            )
        if isinstance(self.source, Source):
            found = parse_questions(self.source.text)
        else:
            found = yield from abandonable(_questions_in(self.source, runtime.store.home.ocr_cache))
        for notice in found.notices:
            yield Notice(notice)
        return found


def _questions_in(path: str, ocr_cache: Path) -> Steps[QuestionList]:
    (source, *_) = (yield from read_document([path], ocr_cache)).sources()
    if source.text.startswith("## Sheet: ") and source.kind != formats.TEXT.kind:
        return parse_sheets((yield from formats.read(file_at(source.path, source.name, ocr_cache))).sheets)
    if path.lower().endswith((".csv", ".tsv")):
        return parse_csv(source.text)
    return parse_questions(source.text, may_have_a_title=True)
