"""Converts an Excel file from before 2007 to XLSX, so that one reader decides what a sheet shows.

xlrd skips some records, which are read here as Microsoft's [MS-XLS] describes them.
"""

import io
import struct
from collections.abc import Iterator
from typing import Any

import olefile
import xlrd
import xlsxwriter

from preheat.sources import limits
from preheat.sources.file import File
from preheat.sources.refusals import damaged, locked, too_much

_WHAT = "Excel file"
_SHEET, _BEGIN, _END, _HEADER, _FOOTER, _CONDITIONAL_FORMAT, _DRAWING = 0x85, 0x809, 0x0A, 0x14, 0x15, 0x1B0, 0x5D
_COMMENT_SHAPE, _FILTER_BUTTON = 0x19, 0x14
_DRAWINGS_NOTE = "is in an old format, of which charts, pictures and text boxes are not read"


def as_xlsx(file: File) -> tuple[bytes, list[str]]:
    """The converted file, and notes on what it lacks."""
    try:
        book = xlrd.open_workbook(
            file_contents=file.data(),
            formatting_info=True,
            ragged_rows=True,
            logfile=io.StringIO(),
            ignore_workbook_corruption=True,
        )
        records = _records_by_sheet(file.data())
    except (xlrd.XLRDError, xlrd.compdoc.CompDocError, struct.error, OSError, IndexError, AssertionError) as error:
        raise (locked(file.name) if "encrypted" in str(error) else damaged(file.name, _WHAT)) from error
    if sum(sheet.row_len(row) for sheet in book.sheets() for row in range(sheet.nrows)) > limits.MAX_TABLE_CELLS:
        raise too_much(file.name, f"has more than the limit of {limits.MAX_TABLE_CELLS:,} table cells")
    notes = []
    with xlsxwriter.Workbook(packed := io.BytesIO(), {"in_memory": True, "date_1904": book.datemode}) as workbook:
        formats = [workbook.add_format(_style(book, style)) for style in book.xf_list]
        for number, old in enumerate(book.sheets()):
            _copy_cells(old, sheet := workbook.add_worksheet(old.name.strip("'")[:31] or None), formats)
            sheet.hidden, sheet.selected = old.visibility, 0
            for kind, data in records[number] if number < len(records) else ():
                if kind in (_HEADER, _FOOTER) and len(data) > 3:
                    text = data[3:].decode("utf-16-le" if data[2] & 1 else "latin-1", "replace").replace("&G", "")
                    (sheet.set_header if kind == _HEADER else sheet.set_footer)(text[:255])
                elif kind == _CONDITIONAL_FORMAT:
                    top, bottom, left, right = struct.unpack_from("<4H", data.ljust(12), 4)
                    sheet.conditional_format(top, left, bottom, right, {"type": "no_blanks"})
                elif kind == _DRAWING and data[4:5] not in (bytes([_COMMENT_SHAPE]), bytes([_FILTER_BUTTON])):
                    notes.append(_DRAWINGS_NOTE)
    return packed.getvalue(), notes


def _style(book: Any, style: Any) -> dict[str, object]:
    def colour(index: int) -> str | None:
        parts = book.colour_map.get(index)
        return parts and f"#{bytes(parts).hex()}"

    font, format = book.font_list[min(style.font_index, len(book.font_list) - 1)], book.format_map.get(style.format_key)
    settings = {
        "num_format": style.format_key if style.format_key < 164 else format and format.format_str,
        "font_strikeout": font.struck_out,
        "font_color": colour(font.colour_index),
        "pattern": style.background.fill_pattern,
        "fg_color": style.background.fill_pattern and colour(style.background.pattern_colour_index),
    }
    return {name: value for name, value in settings.items() if value}


def _copy_cells(old: Any, sheet: Any, formats: list[Any]) -> None:
    sheet.merge = [[top, left, bottom - 1, right - 1] for top, bottom, left, right in old.merged_cells]
    for row in range(old.nrows):
        for column, cell in enumerate(old.row(row)):
            format = formats[cell.xf_index] if cell.xf_index in range(len(formats)) else None
            if cell.ctype in (xlrd.XL_CELL_NUMBER, xlrd.XL_CELL_DATE):
                sheet.write_number(row, column, cell.value, format)
            elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
                sheet.write_boolean(row, column, cell.value, format)
            elif text := xlrd.error_text_from_code.get(cell.value) if cell.ctype == xlrd.XL_CELL_ERROR else cell.value:
                sheet.write_string(row, column, text, format)
    for row in (row for row, settings in old.rowinfo_map.items() if settings.hidden):
        sheet.set_row(row, options={"hidden": True})
    for column in (column for column, settings in old.colinfo_map.items() if settings.hidden and column < old.ncols):
        sheet.set_column(column, column, options={"hidden": True})
    for (row, column), note in old.cell_note_map.items():
        sheet.write_comment(row, column, note.text)


def _records_by_sheet(data: bytes) -> list[list[tuple[int, bytes]]]:
    container = olefile.OleFileIO(io.BytesIO(data))
    stream = container.openstream("Workbook").read() if container.exists("Workbook") else b""
    starts = [struct.unpack_from("<I", own)[0] for kind, own in _records(stream, 0) if kind == _SHEET and not own[5]]
    wanted = (_HEADER, _FOOTER, _CONDITIONAL_FORMAT, _DRAWING)
    return [[record for record in _records(stream, start) if record[0] in wanted] for start in starts]


def _records(stream: bytes, at: int) -> Iterator[tuple[int, bytes]]:
    """The records of the workbook or the sheet that begins here, without those of the charts in it."""
    depth = 0
    while at + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, at)
        if not (depth := depth + (kind == _BEGIN) - (kind == _END)):
            return
        if depth == 1:
            yield kind, stream[at + 4 : at + 4 + size]
        at += 4 + size
