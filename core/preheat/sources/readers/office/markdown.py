"""Writes anydoc's model of a document as Markdown.

Only `anydoc.to_document` is ever called: the other entry points have an option that uploads the file.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import anydoc

from preheat.sources import notation
from preheat.sources.file import Embedded, File, Reading
from preheat.sources.notation import TextStyle
from preheat.sources.readers.office import symbols
from preheat.sources.readers.office.pictures import Shown
from preheat.sources.readers.package import Package
from preheat.sources.refusals import damaged, locked, too_much

_ASIDE = re.compile("\ufdd6([0-9]+)\ufdd7")
_STYLES = {"lower_alpha": "a", "upper_alpha": "A", "lower_roman": "i", "upper_roman": "I"}


class Additions:
    """The text and notes that a reader found and anydoc would miss. `pictures` are by their parts."""

    def __init__(self) -> None:
        self.notes: list[str] = []
        self.before: list[str] = []
        self.after: list[str] = []
        self.asides: list[str] = []
        self.pictures: dict[str, Shown] = {}

    def aside(self, text: str) -> str:
        """Return a marker to put into a paragraph. The text follows that paragraph, so that it breaks no sentence."""
        self.asides.append(text)
        return f"\ufdd6{len(self.asides) - 1}\ufdd7"


def convert(file: File, what: str, content: Package | bytes, format: anydoc.Format, additions: Additions) -> Reading:
    try:
        document = anydoc.to_document(content if isinstance(content, bytes) else content.repacked(), format)
    except anydoc.EncryptedError as error:
        raise locked(file.name) from error
    except anydoc.ResourceLimitError as error:
        raise too_much(file.name, f"is past a limit of size or nesting ({error.limit})") from error
    except anydoc.ConvertError as error:
        raise damaged(file.name, what) from error
    writer = _Writer(file, content, document, additions)
    text, notes = writer.text(), [*additions.notes]
    if writer.has_hidden_text:
        notes.append(notation.HIDDEN_NOTE)
    if symbols.UNKNOWN in text:
        notes.append(symbols.UNKNOWN_NOTE)
    text = notation.paragraphs(*dict.fromkeys(additions.before), text, *dict.fromkeys(additions.after))
    return Reading(text, tuple(notes), sheets=tuple(writer.tables) if format in ("xlsx", "ods") else ())


class _Writer:
    def __init__(self, file: File, content: Package | bytes, document: anydoc.Document, additions: Additions) -> None:
        self.has_hidden_text, self.tables = False, list[list[list[str]]]()
        self._file, self._content, self._document, self._additions = file, content, document, additions
        self._assets = document.assets
        self._footnotes = {note.id: note for note in document.notes}
        self._pictures: dict[int, Embedded] = {}
        self._numbers: dict[str, int] = {}

    def text(self) -> str:
        written = []
        for block in self._document.blocks:
            text = self._block(block)
            written.append(_ASIDE.sub("", text).rstrip())
            written += self._asides_of(text)
        return notation.paragraphs(*written)

    def _asides_of(self, text: str) -> list[str]:
        """The asides that the text refers to. Each is returned once, so a repeated cell repeats no footnote."""
        found, asides = [], self._additions.asides
        for number in map(int, _ASIDE.findall(text)):
            if number < len(asides):
                aside, asides[number] = asides[number], ""
                found += [_ASIDE.sub("", aside), *self._asides_of(aside)]
        return found

    def _blocks(self, blocks: Sequence[anydoc.Block] | None, between: str = "\n\n") -> str:
        return between.join(filter(None, map(self._block, blocks or ())))

    def _block(self, block: anydoc.Block) -> str:
        if block.list:
            return self._list(block.list)
        if block.table:
            return self._table(block.table)
        if block.kind == "heading":
            words = " ".join(self._line(block.content).split())
            return f"{'#' * min(block.level or 1, 6)} {words}" if _ASIDE.sub("", words) else words
        if block.kind == "code_block":
            return f"```\n{self._written_out(block.text or '')}\n```"
        if block.kind == "math":
            return f"$${block.text}$$"
        return self._blocks(block.blocks) if block.kind == "block_quote" else self._line(block.content)

    def _list(self, items: anydoc.List) -> str:
        lines = []
        for number, item in enumerate(items.items, items.start):
            label = "-" if items.marker == "bullet" else notation.counted(number, _STYLES.get(items.marker, "1")) + "."
            label, text = item.marker_label or label, self._blocks(item.blocks, "\n")
            if text:
                lines.append(f"{label} " + text.replace("\n", "\n  "))
        return "\n".join(lines)

    def _table(self, table: anydoc.Table) -> str:
        grid = table.grid
        rows: list[list[str]] = []
        for slots in grid:
            row: list[str] = []
            for slot in slots:
                if cell := slot.cell:
                    row.append(self._blocks(cell.blocks))
                elif (first := slot.origin_col or 0) < len(row):
                    row.append(notation.continued_across(row[first], first))
                else:
                    row.append(notation.continued_below(rows[slot.origin_row or 0][first]))
            rows.append(row)
        self.tables.append([[_ASIDE.sub("", text) for text in row] for row in rows])
        return rows[0][0] if len(rows) == 1 and len(rows[0]) == 1 else notation.table(rows)

    def _line(self, inlines: Sequence[anydoc.Inline] | None) -> str:
        return self._written_out("".join(map(self._inline, inlines or ()))).rstrip().lstrip(" \n")

    def _written_out(self, text: str) -> str:
        self.has_hidden_text |= notation.has_hidden_words(text)
        return notation.written_out(text)

    def _inline(self, inline: anydoc.Inline) -> str:
        match inline.kind:
            case "text":
                text = inline.text or ""
                is_marked = any(look in text for look in (*notation.UNSEEN, TextStyle.STRUCK))
                is_struck = inline.style and inline.style.strike and not is_marked
                return TextStyle.STRUCK.around(notation.written_out(text)) if is_struck else text
            case "link":
                return "".join(map(self._inline, inline.content or ()))
            case "image":
                return self._picture(inline.source.asset_id if inline.source else None, inline.alt or "")
            case "note_ref":
                return self._footnote(inline.note_id or "")
            case "line_break":
                return "\n"
            case "math":
                return f"${inline.text}$"
            case "checkbox":
                return f"{notation.TICKED if inline.checked else notation.UNTICKED} "
        return ""

    def _picture(self, id: int | None, description: str) -> str:
        if id is None:
            return self._file.place(Embedded(bytes, description))
        if id not in self._pictures:
            asset, content = self._assets[id], self._content
            load = (lambda: asset.data) if isinstance(content, bytes) else partial(content.picture, asset.origin_part)
            self._pictures[id] = self._additions.pictures.get(asset.origin_part, Shown()).embedded(load)
        return self._file.place(replace(self._pictures[id], description=description))

    def _footnote(self, id: str) -> str:
        mark = f"[^{self._numbers.setdefault(id, len(self._numbers) + 1)}]"
        note = self._footnotes.pop(id, None)
        return mark + (self._additions.aside(f"{mark}: {self._blocks(note.blocks, ' ')}") if note else "")
