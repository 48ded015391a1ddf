"""Rewrites one story of a Word file, such as its body or a header, so that its runs hold just what is seen."""

import re

from lxml import etree

from preheat.sources import notation
from preheat.sources.notation import TextStyle
from preheat.sources.readers.office import symbols
from preheat.sources.readers.office.theme import Theme
from preheat.sources.readers.office.word_colours import Backgrounds
from preheat.sources.readers.office.word_numbers import Numbering
from preheat.sources.readers.office.word_styles import Styles, W, child, is_on, value
from preheat.sources.readers.package import Element, remove, whole_number

_CHOICE = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Choice"
_MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
_PAGE_FIELD = re.compile(r"\s*(PAGE|NUMPAGES|SECTIONPAGES)\b")


def text_run(text: str) -> Element:
    run = etree.Element(f"{W}r")
    etree.SubElement(run, f"{W}t").text = text
    return run


def plain_text(story: Element) -> str:
    """The text of a story that is read without its structure. Call it after `rewrite`."""
    parts = story.iter(f"{W}t", f"{_MATH}t", f"{W}p", f"{W}tab", f"{W}ptab", f"{W}br")
    return notation.written_out("".join(part.text or " " for part in parts))


def drop_page_numbers(story: Element) -> None:
    """Replace page numbers with “#”, since the number stored in a header is right for one page only."""
    for field in list(story.iter(f"{W}fldSimple")):
        if _PAGE_FIELD.match(field.get(f"{W}instr", "")):
            field[:] = [text_run("#")]
    is_page_number = False
    for part in story.iter(f"{W}instrText", f"{W}fldChar", f"{W}t"):
        if part.tag == f"{W}instrText":
            is_page_number |= bool(_PAGE_FIELD.match(part.text or ""))
        elif part.get(f"{W}fldCharType") == "end":
            is_page_number = False
        elif part.tag == f"{W}t" and is_page_number:
            part.text = "#"


class Rewriter:
    def __init__(self, styles: Styles, numbering: Numbering, theme: Theme) -> None:
        self.notes: list[str] = []
        self._styles, self._numbering, self._theme = styles, numbering, theme
        # The runs of a paragraph whose end was deleted, and the paragraph that they join.
        self._carried: tuple[Element, list[Element]] | None = None

    def rewrite(self, story: Element) -> None:
        _drop_second_copies(story)
        self._accept_changes(story)
        _unwrap_rows(story)
        for field in list(story.iter(f"{W}ffData")):
            _show_form_field(field)
        _keep_sentences_whole(story)
        backgrounds = Backgrounds(story, self._styles)
        boxes = (shape for shape in story.iter("{*}wsp") if self._theme.is_redaction(shape))
        anchors = (
            anchor for box in boxes for anchor in box.iterancestors("{*}anchor") if not is_on(anchor.get("behindDoc"))
        )
        redacted = {next(anchor.iterancestors(f"{W}p"), None) for anchor in anchors}
        for paragraph in list(story.iter(f"{W}p")):
            self._paragraph(paragraph, backgrounds, is_redacted=paragraph in redacted)
        self.notes += [notation.BLACK_BOX_NOTE] if redacted else []

    def _accept_changes(self, story: Element) -> None:
        for change in list(story.iter(f"{W}del", f"{W}moveFrom", f"{W}cellDel")):
            parent = change.getparent()
            if parent is not None and parent.tag != f"{W}rPr":
                self.notes.append(notation.DELETED_NOTE)
                is_whole = parent.tag in (f"{W}trPr", f"{W}tcPr")
                remove(next(parent.iterancestors()) if is_whole else change)

    def _paragraph(self, paragraph: Element, backgrounds: Backgrounds, *, is_redacted: bool) -> None:
        style = value(paragraph, "pPr", "pStyle")
        for run in [run for run in paragraph.iter(f"{W}r") if next(run.iterancestors(f"{W}p"), None) is paragraph]:
            properties = self._styles.of_run(child(run, "rPr"), style)
            self._run(
                run, properties, TextStyle.BLACKED_OUT if is_redacted else backgrounds.hiding(paragraph, properties)
            )
        if self._carried and self._carried[0] is paragraph:
            _put_first(paragraph, self._carried[1])
        mark = self._styles.of_run(child(paragraph, "pPr", "rPr"), style)
        is_gone = _is_deleted(mark) or is_on(_setting(mark, "vanish"))
        if is_gone and next(paragraph.iter(f"{W}t", f"{W}drawing", f"{W}fldChar", f"{_MATH}t"), None) is None:
            paragraph[:] = []
        elif _is_deleted(mark) and (following := paragraph.getnext()) is not None and following.tag == paragraph.tag:
            self.notes.append(notation.DELETED_NOTE)
            self._carried = (following, [part for part in paragraph if part.tag != f"{W}pPr"])
            paragraph[:] = []
        elif (label := self._numbering.next_label(paragraph)) is not None:
            _put_label(paragraph, label)

    def _run(self, run: Element, properties: dict[str, Element], hiding: TextStyle | None) -> None:
        if is_on(_setting(properties, "vanish")):
            for part in [part for part in run if part.tag not in (f"{W}fldChar", f"{W}instrText")]:
                if any((text.text or "").strip() for text in part.iter(f"{W}t")):
                    self.notes.append(notation.HIDDEN_NOTE)
                remove(part)
            return
        if hiding and any((text.text or "").strip() for text in run.iterfind(f"{W}t")):
            self.notes.append(notation.HIDDEN_NOTE)
        font = properties["rFonts"].get(f"{W}ascii", "") if "rFonts" in properties else ""
        look = hiding or _look(properties)
        for part in run:
            if part.tag == f"{W}sym":
                code = part.get(f"{W}char", "")
                sign = chr(int(code, 16)) if re.fullmatch("[0-9A-CE-Fa-ce-f][0-9A-Fa-f]{3}", code) else symbols.UNKNOWN
                _become_text(part, _symbols(sign, part.get(f"{W}font", "")))
            elif part.tag in (f"{W}noBreakHyphen", f"{W}tab"):
                _become_text(part, "\t" if part.tag == f"{W}tab" else "-")
            elif part.tag == f"{W}ruby":
                _become_text(part, "".join(text.text or "" for text in part.iterfind(f"{W}rubyBase//{W}t")))
            elif part.tag == f"{W}t" and symbols.is_symbol_font(font):
                part.text = _symbols(part.text or "", font)
            if part.tag == f"{W}t" and part.text:
                text = part.text.upper() if is_on(_setting(properties, "caps")) else part.text
                part.text = look.around(text) if look else text


def _symbols(text: str, font: str) -> str:
    return "".join(sign if sign.isprintable() else " " for sign in symbols.as_shown(text, font))


def _setting(properties: dict[str, Element], name: str) -> str | None:
    return properties[name].get(f"{W}val", "") if name in properties else None


def _is_deleted(mark: dict[str, Element]) -> bool:
    return "del" in mark or "moveFrom" in mark


def _put_first(paragraph: Element, parts: list[Element]) -> None:
    at = int(child(paragraph, "pPr") is not None)
    paragraph[at:at] = parts


def _look(properties: dict[str, Element]) -> TextStyle | None:
    if is_on(_setting(properties, "strike")) or is_on(_setting(properties, "dstrike")):
        return TextStyle.STRUCK
    shifts = {"superscript": TextStyle.RAISED, "subscript": TextStyle.LOWERED}
    named = shifts.get(_setting(properties, "vertAlign") or "")
    return named or notation.shifted(whole_number(_setting(properties, "position")) / 2)


def _become_text(part: Element, text: str) -> None:
    part.clear()
    part.tag, part.text = f"{W}t", text


def _put_label(paragraph: Element, label: str) -> None:
    properties = child(paragraph, "pPr")
    assert properties is not None, "only its properties put a paragraph into a list"
    if (old := child(properties, "numPr")) is not None:
        remove(old)
    etree.SubElement(etree.SubElement(properties, f"{W}numPr"), f"{W}numId").set(f"{W}val", "0")
    if label:
        properties.addnext(text_run(f"{label} "))


def _drop_second_copies(story: Element) -> None:
    """A text box is stored twice, for new and old versions of Word. Its clauses must be counted once."""
    for choice in list(story.iter(_CHOICE)):
        holder = choice.getparent()
        if holder is not None and next(choice.iter(f"{W}txbxContent"), None) is not None:
            for part in list(choice):
                holder.addprevious(part)
            remove(holder)


def _keep_sentences_whole(story: Element) -> None:
    """A drop cap is stored as a paragraph of its own, and a text box wherever its anchor happens to be."""
    for frame in list(story.iter(f"{W}framePr")):
        paragraph = next(frame.iterancestors(f"{W}p"), None)
        if frame.get(f"{W}dropCap") in ("drop", "margin") and paragraph is not None:
            for lowering in list(paragraph.iter(f"{W}position")):
                remove(lowering)
            _put_first(next(paragraph.itersiblings(f"{W}p"), paragraph), paragraph.findall(f"{W}r"))
    for box in list(story.iter(f"{W}txbxContent")):
        holder, paragraph = (next(box.iterancestors(tags), None) for tags in ([f"{W}drawing", f"{W}pict"], f"{W}p"))
        if holder is not None and paragraph is not None:
            etree.SubElement(paragraph, f"{W}r").append(holder)


def _unwrap_rows(story: Element) -> None:
    """anydoc 0.2 ignores the rows that are inside a content control."""
    for row in list(story.iter(f"{W}tr")):
        while (parent := row.getparent()) is not None and parent.tag in (f"{W}sdtContent", f"{W}sdt", f"{W}customXml"):
            parent.addprevious(row)


def _show_form_field(field: Element) -> None:
    """The state of an old-style check box or drop-down is in the field's data, and not in its result."""
    if (box := child(field, "checkBox")) is not None:
        state = value(box, "checked")
        text = notation.TICKED if is_on(value(box, "default") if state is None else state) else notation.UNTICKED
    elif (menu := child(field, "ddList")) is not None:
        entries = [entry.get(f"{W}val", "") for entry in menu.findall(f"{W}listEntry")]
        chosen = whole_number(value(menu, "result") or value(menu, "default"))
        text = entries[chosen] if 0 <= chosen < len(entries) else ""
    else:
        return
    if (run := next(field.iterancestors(f"{W}r"), None)) is not None:
        run.addprevious(text_run(text))
