"""Jupyter notebooks: their text, code and printed results, without image data."""

import re
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import msgspec

from preheat.sources import notation
from preheat.sources.file import Embedded, File, Reading
from preheat.sources.readers.text import COLOUR_CODE, decode
from preheat.sources.readers.web.page import from_base64, read_html
from preheat.sources.refusals import UnreadableError
from preheat.steps import Steps

_IMAGE_DATA = re.compile(r"data:image/[\w.+-]+;base64,[\w+/=]+")
_MARKDOWN_PICTURE = re.compile(
    r"!\[(?P<description>[^\[\]]*)\]\((?:attachment:(?P<name>[^()]+)|data:image/[\w.+-]+;base64,(?P<data>[\w+/=]+))\)"
)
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
    attachments: dict[str, dict[str, Any]] = field(default_factory=dict)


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
    blocks = []
    for number, cell in enumerate(notebook.cells, 1):
        source = "".join(cell.source).strip("\n")
        if cell.cell_type == "markdown":
            source = _MARKDOWN_PICTURE.sub(partial(_inline_picture, file, cell), source)
        source = _IMAGE_DATA.sub("", source)
        blocks.append(f"[Cell {number}]\n" + (f"```\n{source}\n```" if cell.cell_type == "code" else source))
        blocks += [f"[Output]\n{text}" for output in cell.outputs if (text := _printed(output, file))]
    return Reading(notation.paragraphs(*blocks))


def _inline_picture(file: File, cell: _Cell, found: re.Match[str]) -> str:
    forms = cell.attachments.get(found["name"], {}) if found["name"] else {"image/": found["data"]}
    return _picture(file, forms, found["description"])


def _picture(file: File, forms: dict[str, Any], description: str = "") -> str:
    data = next((data for kind, data in sorted(forms.items()) if kind.startswith("image/")), None)
    encoded = "".join(map(str, data)) if isinstance(data, list) else str(data)
    return "" if data is None else file.place(Embedded(partial(from_base64, encoded), description))


def _printed(output: _Output, file: File) -> str:
    if picture := _picture(file, output.data):
        return picture
    shown = {kind: "".join(map(str, lines)) for kind, lines in output.data.items() if isinstance(lines, str | list)}
    page = read_html(shown["text/html"], file).text if "text/html" in shown else ""
    error = f"{output.ename}: {output.evalue}" if output.ename else ""
    forms = (shown.get(f"text/{form}") for form in ("markdown", "plain", "latex"))
    data = msgspec.json.encode(output.data["application/json"]).decode() if "application/json" in output.data else ""
    text = page or data or next(filter(None, forms), "") or "".join(output.text) or error
    return COLOUR_CODE.sub("", text).strip("\n")
