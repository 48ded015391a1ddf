"""Jupyter notebooks: their text, code and printed results, without image data."""

import re
from dataclasses import dataclass, field
from typing import Any

import msgspec

from preheat.sources import notation
from preheat.sources.file import File, Reading
from preheat.sources.readers.text import COLOUR_CODE, decode
from preheat.sources.readers.web.page import read_html
from preheat.sources.refusals import UnreadableError
from preheat.steps import Steps

_INLINE_PICTURE = re.compile(r"data:image/[\w.+-]+;base64,[\w+/=]+|(?<=\()attachment:[^)]*")
_Lines = str | list[str]


@dataclass(frozen=True)
class _Output:
    text: _Lines = ""
    data: dict[str, Any] = field(default_factory=dict)
    ename: str = ""
    evalue: str = ""


@dataclass(frozen=True)
class _Cell:
    cell_type: str
    source: _Lines = ""
    outputs: tuple[_Output, ...] = ()


@dataclass(frozen=True)
class _Notebook:
    cells: tuple[_Cell, ...]


def read(file: File) -> Steps[Reading]:
    yield from ()
    try:
        notebook = msgspec.json.decode(decode(file.data(), file.name).text, type=_Notebook)
    except msgspec.DecodeError as error:
        why = "is a damaged notebook, or one from before 2015"
        raise UnreadableError(file.name, why, "Open it in Jupyter and save it again.") from error
    blocks, pictures = [], 0
    for number, cell in enumerate(notebook.cells, 1):
        source, inline_pictures = _INLINE_PICTURE.subn("", "".join(cell.source).strip("\n"))
        blocks.append(f"[Cell {number}]\n" + (f"```\n{source}\n```" if cell.cell_type == "code" else source))
        pictures += inline_pictures + sum(any(kind.startswith("image/") for kind in o.data) for o in cell.outputs)
        blocks += [f"[Output]\n{text}" for output in cell.outputs if (text := _printed(output, file.name))]
    return Reading(notation.paragraphs(*blocks), notation.pictures_note(pictures))


def _printed(output: _Output, name: str) -> str:
    shown = {kind: "".join(map(str, lines)) for kind, lines in output.data.items() if isinstance(lines, str | list)}
    page = read_html(shown["text/html"], name).text if "text/html" in shown else ""
    error = f"{output.ename}: {output.evalue}" if output.ename else ""
    forms = (shown.get(f"text/{form}") for form in ("markdown", "plain", "latex"))
    data = msgspec.json.encode(output.data["application/json"]).decode() if "application/json" in output.data else ""
    text = page or data or next(filter(None, forms), "") or "".join(output.text) or error
    return COLOUR_CODE.sub("", text).strip("\n")
