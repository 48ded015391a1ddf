"""Joins pages into one text, without putting a header or a note inside a sentence that continues on the next page."""

from collections import deque
from dataclasses import replace

from preheat.sources import notation
from preheat.sources.file import Reading
from preheat.sources.layout import hyphens, margins, tables
from preheat.sources.layout.block import Block
from preheat.sources.layout.blocks import blocks_of, goes_on
from preheat.sources.layout.margins import Page
from preheat.sources.layout.pieces import Piece, pieces_of
from preheat.sources.layout.ruled import Rules

_BREAK = "\n\n"


def page_blocks(page: Page, pieces: list[Piece]) -> tuple[list[Block], list[Block]]:
    """The blocks of the running text, and those of rotated text."""
    turned = [block for words in page.turned for block in blocks_of(pieces_of(words), Rules())]
    return blocks_of(pieces, page.rules, page.pictures), turned


class Flow:
    """Joins pages as they arrive, holding only the few that are needed to detect a running header."""

    def __init__(self) -> None:
        self.characters = 0
        self._behind: deque[Page] = deque(maxlen=margins.NEIGHBOURS)
        self._ahead: deque[Page] = deque()
        self._parts: list[str] = []
        self._starts: list[int] = []
        self._labels: list[str] = []
        self._printed: list[str] = []
        self._said: deque[list[str]] = deque(maxlen=margins.NEIGHBOURS)
        self._watermarks: set[str] = set()
        self._last = Block("")
        self._waiting: list[str] = []

    def add(self, page: Page) -> None:
        self._ahead.append(page)
        if len(self._ahead) > margins.NEIGHBOURS:
            self._write_page()

    def finish(self, notes: list[str]) -> Reading:
        while self._ahead:
            self._write_page()
        self._write_waiting()
        counted = [str(number) for number in range(1, len(self._starts) + 1)]
        has_labels = any(label not in ("", number) for label, number in zip(self._labels, counted, strict=True))
        shown = zip(self._labels if has_labels else self._printed, counted, strict=True)
        names = [name or number for name, number in shown]
        text, starts = hyphens.mended("".join(self._parts), self._starts)
        return Reading(text, tuple(notes), tuple(starts), () if names == counted else tuple(names))

    def _write_page(self) -> None:
        page = self._ahead.popleft()
        stripped = margins.strip(page, [*self._behind, *self._ahead])
        self._behind.append(page)
        self._labels.append(page.label)
        self._printed.append(stripped.number)
        blocks, turned = page_blocks(page, stripped.pieces)
        blocks, trailing = _up_to_an_open_sentence(blocks)
        running = [remark for remark in stripped.remarks if remark and not any(remark in said for said in self._said)]
        self._said.append(stripped.remarks)
        headers = [remark for remark in running if remark.startswith("[Header")]
        asides = [block.text for block in (*trailing, *turned)] + [*page.remarks, *running[len(headers) :]]
        blocks = self._begin_page(blocks)
        watermarks = [text for text in page.watermarks if text not in self._watermarks]
        self._watermarks.update(watermarks)
        self._waiting += [notation.remark("Watermark", text) for text in watermarks] + headers
        # If the last paragraph may continue on the next page, this page's asides come before it.
        is_open = len(blocks) > 1 and blocks[-1].is_unfinished and blocks[-1].is_full
        for block in blocks:
            if is_open and block is blocks[-1]:
                self._waiting, asides = self._waiting + asides, []
            self._write_waiting()
            self._write(_BREAK, block.text)
            self._last = replace(block, words=())
        self._waiting += asides

    def _begin_page(self, blocks: list[Block]) -> list[Block]:
        """Record where the page starts, and write the block that goes on from the last page. Return the others."""
        at = next((at for at, block in enumerate(blocks) if not notation.is_picture(block.text)), 0)
        if blocks and goes_on(self._last, blocks[at]):
            between, text = hyphens.joint(self._last.text, blocks[at].text), blocks[at].text
            self._last = blocks[at]
        elif blocks and (rows := tables.further_rows(self._last, blocks[at])):
            between, text = "\n", notation.table_rows(rows)
            self._last = replace(self._last, rows=[self._last.rows[0], *rows])
        else:
            self._write_waiting()
            self._starts.append(self.characters + (len(_BREAK) if self.characters else 0))
            return blocks
        self._write(between, "")
        self._starts.append(self.characters)
        self._write("", text)
        return blocks[:at] + blocks[at + 1 :]

    def _write_waiting(self) -> None:
        for text in filter(None, self._waiting):
            self._write(_BREAK, text)
        self._waiting, self._last = [], Block("")

    def _write(self, between: str, text: str) -> None:
        self._parts.append((between if self.characters else "") + text)
        self.characters += len(self._parts[-1])


def _up_to_an_open_sentence(blocks: list[Block]) -> tuple[list[Block], list[Block]]:
    """Split off the footnotes and pictures that follow an unfinished sentence."""
    size = max(blocks, key=lambda block: len(block.text) if block.is_prose else 0).size if blocks else 0
    end = len(blocks)
    while end and (notation.is_picture((last := blocks[end - 1]).text) or (last.is_prose and last.size < 0.9 * size)):
        end -= 1
    return (blocks[:end], blocks[end:]) if end and blocks[end - 1].is_unfinished else (blocks, [])
