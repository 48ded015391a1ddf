"""Excel and PowerPoint files from before 2007."""

import anydoc

from preheat.sources.file import File, Reading
from preheat.sources.readers.office import sheets
from preheat.sources.readers.office.markdown import Additions, convert
from preheat.steps import Steps


def read(file: File) -> Steps[Reading]:
    data, additions = file.data(), Additions()
    if anydoc.format_from_bytes(data) == "ppt":
        additions.notes.append("is in an old format, of which slide numbers, pictures and raised text are not read")
        return (yield from convert(file, "PowerPoint file", data, "ppt", additions))
    additions.notes.append(sheets.ONLY_CELLS)
    return sheets.named((yield from convert(file, "Excel file", data, "xlsx", additions)))
