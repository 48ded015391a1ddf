"""PDF files."""

from preheat import phrases
from preheat.events import Stage
from preheat.sources import limits, notation
from preheat.sources.file import File, Reading
from preheat.sources.layout.flow import Flow
from preheat.sources.readers.pdf.pages import opened
from preheat.sources.refusals import UnreadableError, too_much
from preheat.steps import Steps


def read(file: File) -> Steps[Reading]:
    flow = Flow()
    with opened(file) as pages:
        if pages.count > limits.MAX_PAGES:
            raise too_much(file.name, f"has over {limits.MAX_PAGES:,} pages")
        if pages.is_dynamic_form:
            why = "is a form that only Adobe Reader can show (XFA)"
            raise UnreadableError(file.name, why, "Print it to a PDF from Adobe Reader.")
        for index in range(pages.count):
            page = yield from pages.read(index)
            flow.add(page)
            if flow.characters > limits.MAX_CHARACTERS:
                raise too_much(file.name, f"has over {limits.MAX_CHARACTERS:,} characters")
            yield Stage(f"Opening {file.name}", index + 1, pages.count)
        notes = pages.notes()
    if names := [f"“{phrases.one_line(name, 60)}”" for name in pages.attachments]:
        notes.append(f"has attached files, which were not read: {phrases.listing(names)}")
    reading = flow.finish(notes)
    if not reading.text.replace(notation.BARE_PICTURE, "").strip():
        cause = notes[0] if notes else "has no pages"
        why = cause if cause.startswith("has no ") else f"gave no text: it {cause}"
        raise UnreadableError(file.name, why, "Export or scan it again.")
    return reading
