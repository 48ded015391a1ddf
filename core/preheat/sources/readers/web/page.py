"""Web pages."""

import base64
import io
import re
import warnings
from collections.abc import Callable, Iterable
from functools import partial
from itertools import islice
from typing import Any

from bs4 import BeautifulSoup, Tag, UnusualUsageWarning
from bs4.element import NavigableString
from markdownify import MarkdownConverter

from preheat.sources import limits, notation
from preheat.sources.file import Embedded, File, Reading
from preheat.sources.readers.colours import WHITE, hiding
from preheat.sources.readers.package import whole_number
from preheat.sources.readers.text import decode
from preheat.sources.readers.web import mathml
from preheat.sources.readers.web.styles import Colours, Styles, is_hidden
from preheat.sources.refusals import too_much
from preheat.steps import Steps

warnings.filterwarnings("ignore", category=UnusualUsageWarning)  # Its advice is for programmers.

_NEVER_SHOWN = ["script", "style", "template", "noscript", "datalist", "rp", "rt", "desc"]
_NOT_READ = ["iframe", "frame", "object", "embed", "video", "audio", "canvas"]
_BLOCKS = ["address", "aside", "center", "details", "fieldset", "figure", "footer", "form", "header", "legend", "main"]
_LIST_STYLES = {"lower-alpha": "a", "lower-latin": "a", "upper-alpha": "A", "upper-latin": "A"}
_LIST_STYLES |= {"lower-roman": "i", "upper-roman": "I", "decimal": "1", "none": "none"}
_TABLE_PARTS = ("td", "th", "tr", "thead", "tbody", "tfoot", "table")
_WIDEST_SPAN = 1000
_POINTS_PER_PIXEL = 0.75
_ORNAMENT = re.compile(r"(?<![a-z])(logo|icon|avatar|spacer|badge|emoji)s?(?![a-z])", re.IGNORECASE)


def read(file: File) -> Steps[Reading]:
    yield from ()
    source = decode(file.data(), file.name, is_html=True)
    page = read_html(source.text, file)
    return Reading(page.text, source.notes + page.notes)


def read_html(
    html: str, file: File, sheets: Iterable[str] = (), load: Callable[[str], bytes] = lambda address: b""
) -> Reading:
    """`load` gives the bytes of a picture that the file holds beside the page."""
    soup = BeautifulSoup(io.BytesIO(html.encode()), "lxml", from_encoding="utf-8")
    level = soup.find_all(True, recursive=False)
    for _ in range(limits.MAX_MARKUP_DEPTH):
        level = [child for tag in level for child in tag.find_all(True, recursive=False)]  # type: ignore[assignment]
    if level:
        raise too_much(file.name, f"nests its markup more than {limits.MAX_MARKUP_DEPTH} levels deep")
    notes: list[str] = []
    styles = Styles(soup, sheets)
    _apply_styles(soup, styles, notes, (None, WHITE if styles.are_complete else None))
    if soup.find(_NOT_READ):
        notes.append("has frames or embedded media, which were not read")
    for formula in soup.find_all(re.compile(r"(^|:)math$")):
        formula.name, formula.string = "span", f"${mathml.linear(formula)}$"
    for items in soup.find_all("ol"):
        _number(items)
    text = _Converter(file, load).convert_soup(soup)
    return Reading(re.sub(r"\n{3,}", "\n\n", str(text)).strip(), tuple(notes))


def from_base64(text: str) -> bytes:
    try:
        return base64.b64decode(text + "==")
    except ValueError:
        return b""


def _apply_styles(parent: Tag, styles: Styles, notes: list[str], inherited: Colours) -> None:
    """Replace styles with equivalent plain tags. All siblings' styles are computed before any of them is changed."""
    judged = [(tag, styles.of(tag)) for tag in parent.find_all(True, recursive=False)]
    for tag, settings in judged:
        # A hidden html or body element is still read, since a script usually reveals it.
        if tag.name not in ("html", "body") and is_hidden(tag, settings):
            notes += [notation.HIDDEN_NOTE] if tag.get_text().strip() and tag.name != "nav" else []
            tag.clear()
            tag.name = "span"
        elif tag.name in _NEVER_SHOWN or "katex-html" in tag.get_attribute_list("class"):
            tag.clear()
        else:
            _apply_styles(tag, styles, notes, own := styles.colours(tag, settings, inherited))
            if look := hiding(*own):
                for text in [text for text in tag.children if type(text) is NavigableString and text.strip()]:
                    notes.append(notation.HIDDEN_NOTE)
                    text.replace_with(notation.written_out(look.around(text)) or " ")
    for tag, settings in judged:
        _add_generated_text(tag, settings, notes)
        display = settings.get("display", "")
        if display.endswith(("flex", "grid")):
            for inner in tag.find_all(True, recursive=False):
                inner.append(" ")
        if display in ("block", "flex", "grid") and tag.name in ("span", "a", "label", "b", "strong", "small"):
            tag.name = "div"
        if tag.name == "svg" and (label := tag.get("aria-label")):
            tag.string = notation.picture(str(label))
        if (shift := settings.get("vertical-align")) in ("super", "sub") and tag.name in ("span", "font", "a"):
            tag.name = "sup" if shift == "super" else "sub"
        if "line-through" in settings.get("text-decoration", ""):
            tag["data-struck"] = ""
        if style := _LIST_STYLES.get(settings.get("list-style-type", "").partition(" ")[0]):
            tag["type"] = style
        if tag.name in _BLOCKS or tag.name in ("nav", "summary", "title", "text"):
            tag.name = "div"


def _add_generated_text(tag: Tag, settings: dict[str, str], notes: list[str]) -> None:
    """Add ::before and ::after text, which may be a number's minus. Icons in the private use area are ignored."""
    for side, at in (("before", 0), ("after", len(tag) + 1)):
        content = settings.get(side, "")
        if "counter" in content:
            notes.append("has numbers that only its style sheet adds, which were left out")
        elif re.fullmatch(r'"[^"\\\ue000-\uf8ff]+"', content) and tag.name not in _NEVER_SHOWN:
            tag.insert(min(at, len(tag)), content[1:-1])


def _number(items: Tag) -> None:
    own = [item for item in items.find_all("li") if item.find_parent(["ol", "ul"]) is items]
    step = -1 if items.has_attr("reversed") else 1
    number = whole_number(str(items.get("start")), len(own) if step < 0 else 1)
    for item in own:
        number, style = whole_number(str(item.get("value")), number), str(item.get("type") or items.get("type"))
        item["data-label"] = "-" if style == "none" else f"{notation.counted(number, style)}."
        number += step


class _Converter(MarkdownConverter):
    """Emphasis and the targets of links are dropped: they cost tokens, and would stand inside quotations."""

    def __init__(self, file: File, load: Callable[[str], bytes]) -> None:
        super().__init__(
            heading_style="ATX",
            escape_asterisks=False,
            escape_underscores=False,
            strip=["a", "b", "strong", "i", "em", "video"],
        )
        self._file, self._load, self._cells = file, load, 0

    def process_tag(self, node: Tag, parent_tags: set[str] | None = None) -> Any:
        if node.name == "table":
            return f"\n\n{self._table(node)}\n\n"
        text = super().process_tag(node, parent_tags)  # type: ignore[misc]
        is_struck = node.has_attr("data-struck") and node.name not in ("s", "del", "strike")
        return self.convert_del(node, text, parent_tags) if is_struck else text

    def convert_del(self, tag: Tag, text: str, parent_tags: object) -> str:
        return "\n".join(notation.written_out(notation.TextStyle.STRUCK.around(line)) for line in text.split("\n"))

    convert_s = convert_strike = convert_del

    def convert_sup(self, tag: Tag, text: str, parent_tags: object) -> str:
        return notation.written_out(notation.TextStyle.RAISED.around(text))

    def convert_sub(self, tag: Tag, text: str, parent_tags: object) -> str:
        return notation.written_out(notation.TextStyle.LOWERED.around(text))

    def convert_br(self, tag: Tag, text: str, parent_tags: set[str]) -> str:
        return (" " if "_inline" in parent_tags else "\n") + text

    def convert_img(self, tag: Tag, text: str, parent_tags: object) -> str:
        address, width, height = (str(tag.get(name, "")).removesuffix("px") for name in ("src", "width", "height"))
        sides = [_POINTS_PER_PIXEL * whole_number(side) for side in (width or height, height or width)]
        if width in ("0", "1"):
            return ""
        if tag.get("role") == "presentation" or _ORNAMENT.search(f"{address[:200]} {tag.get('class')}"):
            sides = [1, 1]
        inline = re.match(r"data:image/[\w.+-]+;base64,", address)
        load = partial(from_base64, address[inline.end() :]) if inline else partial(self._load, address)
        return self._file.place(Embedded(load, str(tag.get("alt", "")), (sides[0], sides[1]) if all(sides) else None))

    def convert_li(self, tag: Tag, text: str, parent_tags: object) -> str:
        return f"{tag.get('data-label', '-')} " + text.strip().replace("\n", "\n  ") + "\n" if text.strip() else ""

    def convert_input(self, tag: Tag, text: str, parent_tags: object) -> str:
        kind = str(tag.get("type", "")).lower()
        if kind in ("checkbox", "radio"):
            return f"{notation.TICKED if tag.has_attr('checked') else notation.UNTICKED} "
        return "" if kind in ("hidden", "password") else str(tag.get("value", ""))

    def convert_select(self, tag: Tag, text: str, parent_tags: object) -> str:
        chosen = tag.select("option[selected]") or tag.select("option", limit=1)
        return ", ".join(option.get_text().strip() for option in chosen)

    def _table(self, table: Tag) -> str:
        rows = [row for row in table.find_all("tr") if row.find_parent("table") is table]
        rows.sort(key=lambda row: {"thead": 0, "tfoot": 2}.get(row.parent.name if row.parent else "", 1))
        cells = [[cell for cell in row(["td", "th"]) if cell.find_parent(["tr", "table"]) is row] for row in rows]
        texts = [[self._contents(cell) for cell in row] for row in cells]
        for cell in (cell for row in cells for cell in row):
            cell.extract()
        # What stands in a row but in no cell, such as another table, is shown too.
        strays = [self._contents(row.extract()) for row in rows]
        caption = self._contents(table)
        # Mails and old pages lay themselves out with tables.
        is_layout = table.get("role") == "presentation" or any("| --- |" in text for row in texts for text in row)
        if is_layout or all(len(row) < 2 for row in texts):
            return notation.paragraphs(caption, *(text for row in texts for text in row), *strays)
        return notation.paragraphs(caption, notation.table(self._grid(cells, texts)), *strays)

    def _contents(self, tag: Tag) -> str:
        """A cell is struck out with its row, its group of rows or its table."""
        holders = (tag, *islice(tag.parents, 3)) if tag.name != "table" else ()
        is_struck = any(part.has_attr("data-struck") and part.name in _TABLE_PARTS for part in holders)
        tag.name, tag.attrs = "div", tag.attrs | ({"data-struck": ""} if is_struck else {})
        return str(self.process_tag(tag, set())).strip()

    def _grid(self, cells: list[list[Tag]], texts: list[list[str]]) -> list[list[str]]:
        grid: list[dict[int, str]] = [{} for _ in cells]
        for at, row in enumerate(cells):
            column = 0
            for cell, text in zip(row, texts[at], strict=True):
                while column in grid[at]:
                    column += 1
                width = min(max(1, whole_number(str(cell.get("colspan")), 1)), _WIDEST_SPAN)
                height = max(0, whole_number(str(cell.get("rowspan")), 1)) or len(cells)
                for covered in grid[at : at + height]:
                    covered.update(
                        dict.fromkeys(range(column, column + width), notation.continued_across(text, column))
                    )
                    covered[column] = text if covered is grid[at] else notation.continued_below(text)
                    self._count(width)
        width = max((max(row) + 1 for row in grid if row), default=0)
        self._count(sum(width - len(row) for row in grid))
        return [[row.get(column, "") for column in range(width)] for row in grid]

    def _count(self, cells: int) -> None:
        self._cells += cells
        if self._cells > limits.MAX_TABLE_CELLS:
            raise too_much(self._file.name, f"has more than the limit of {limits.MAX_TABLE_CELLS:,} table cells")
