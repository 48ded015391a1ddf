"""Word files."""

import posixpath

from lxml import etree

from preheat.sources import notation
from preheat.sources.file import File, Reading
from preheat.sources.readers.office import charts
from preheat.sources.readers.office.markdown import Additions, convert
from preheat.sources.readers.office.pictures import shown_pictures
from preheat.sources.readers.office.theme import Theme
from preheat.sources.readers.office.word_numbers import Numbering
from preheat.sources.readers.office.word_story import Rewriter, drop_page_numbers, plain_text, text_run
from preheat.sources.readers.office.word_styles import Styles, W, is_on, value
from preheat.sources.readers.package import RELATED, Element, Package, remove
from preheat.steps import Steps

_WHAT = "Word file"


def read(file: File) -> Steps[Reading]:
    word = _Word(file)
    yield from word.rewrite()
    return convert(file, _WHAT, word.package, "docx", word.additions)


class _Word:
    def __init__(self, file: File) -> None:
        self.package, self.additions = Package(file, _WHAT), Additions()
        self._file = file
        self._main = self.package.related("", "officeDocument", "word/document.xml")
        self._body, self._targets = self.package.xml(self._main), self.package.targets(self._main)
        styles = Styles(self._part("styles"))
        self._numbering = Numbering(self._part("numbering"), styles)
        self._rewriter = Rewriter(styles, self._numbering, Theme(self.package, self._main))

    def rewrite(self) -> Steps[None]:
        stories = [
            story for story in (self._body, self._part("footnotes"), self._part("endnotes")) if story is not None
        ]
        for story in stories:
            self._rewriter.rewrite(story)
        self._add_comments(stories)
        self.additions.pictures |= shown_pictures(self.package, self._main)
        charts.show_values(self.package, self._main)
        self.additions.before += self._margins("header")
        self.additions.after += self._margins("footer")
        yield from self._add_embedded_parts()
        self.additions.notes += self._rewriter.notes
        if self._numbering.has_unknown_style:
            self.additions.notes.append("numbers some items in a style that Preheat writes as 1, 2, 3")

    def _part(self, kind: str) -> Element | None:
        name = self.package.related(self._main, kind, f"word/{kind}.xml")
        return self.package.xml(name) if name else None

    def _add_comments(self, stories: list[Element]) -> None:
        if (root := self._part("comments")) is None:
            return
        self._rewriter.rewrite(root)
        comments = {comment.get(f"{W}id"): comment for comment in root.findall(f"{W}comment")}
        about: dict[str | None, list[str]] = {}
        open_ranges: set[str | None] = set()
        tags = [W + name for name in ("commentRangeStart", "commentRangeEnd", "commentReference", "t")]
        for part in [part for story in stories for part in story.iter(tags)]:
            id = part.get(f"{W}id")
            if part.tag == f"{W}t":
                for open_id in open_ranges:
                    about.setdefault(open_id, []).append(part.text or "")
            elif part.tag == f"{W}commentRangeStart":
                open_ranges.add(id)
            else:
                open_ranges.discard(id)
                if part.tag == f"{W}commentReference" and (comment := comments.pop(id, None)) is not None:
                    text = _comment(comment, notation.written_out("".join(about.get(id, []))))
                    part.tag, part.text = f"{W}t", self.additions.aside(text)
        self.additions.after += [_comment(comment, "") for comment in comments.values()]

    def _margins(self, kind: str) -> list[str]:
        """The headers or footers that some page shows."""
        has_even = is_on(value(self._part("settings"), "evenAndOddHeaders"))
        has_first = any(is_on(value(section, "titlePg")) for section in self._body.iter(f"{W}sectPr"))
        is_shown = {"even": has_even, "first": has_first}
        references = [
            item for item in self._body.iter(f"{W}{kind}Reference") if is_shown.get(item.get(f"{W}type", ""), True)
        ]
        remarks = []
        for name in dict.fromkeys(
            filter(None, (self._targets.get(item.get(f"{RELATED}id", "")) for item in references))
        ):
            story = self.package.xml(name)
            self._rewriter.rewrite(story)
            drop_page_numbers(story)
            remarks.append(notation.margin(kind.capitalize(), plain_text(story)))
            remarks += [notation.remark("Watermark", path.get("string", "")) for path in story.iter("{*}textpath")]
            if next(story.iter("{*}blip", "{*}imagedata"), None) is not None:
                self.additions.notes.append(notation.ORNAMENTS_NOTE.format(""))
        return remarks

    def _add_embedded_parts(self) -> Steps[None]:
        for art in list(self._body.iter("{*}textpath")):
            if (run := next(art.iterancestors(f"{W}r"), None)) is not None:
                run.addprevious(text_run(art.get("string", "")))
        for part in list(self._body.iter(f"{W}altChunk", "{*}OLEObject", f"{W}subDoc")):
            name = self._targets.get(part.get(f"{RELATED}id", ""))
            if name is None:
                self.additions.notes.append("links to a part outside the file, which was not read")
                continue
            label = part.get("ProgID") or posixpath.basename(name)
            reading = yield from self._file.inner("embedded part", label, self.package.data(name))
            self.additions.notes += reading.notes
            if part.tag == f"{W}altChunk":
                part.clear()
                part.tag = f"{W}p"
                part.append(text_run(self.additions.aside(reading.text)))
            elif (holder := next(part.iterancestors(f"{W}object", f"{W}pict"), None)) is not None:
                shown = notation.paragraphs(f"[Embedded part: {label}]", reading.text)
                holder.addprevious(mark := etree.Element(f"{W}t"))
                mark.text = self.additions.aside(shown)
                remove(holder)


def _comment(comment: Element, about: str) -> str:
    return notation.comment(comment.get(f"{W}author", ""), plain_text(comment), about)
