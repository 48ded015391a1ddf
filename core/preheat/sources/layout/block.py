"""A paragraph, a table or a picture of a page."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from preheat.sources import notation
from preheat.sources.boxes import Box
from preheat.sources.layout import cues
from preheat.sources.layout.words import Word

# A column's left and right edges.
Column = tuple[float, float]


@dataclass(frozen=True)
class Block:
    """`is_full` means that its last line reaches the margin. Only a table has `rows` and `columns`."""

    text: str
    size: float = 0
    is_prose: bool = False
    is_full: bool = False
    words: Sequence[Word] = field(default=(), repr=False)
    rows: Sequence[Sequence[str]] = ()
    columns: Sequence[Column] = ()

    @classmethod
    def of_table(cls, rows: Sequence[Sequence[str]], columns: Sequence[Column], words: Sequence[Word]) -> "Block":
        return cls(notation.table(rows), words=words, rows=rows, columns=columns)

    @classmethod
    def of_panel(cls, blocks: Sequence["Block"]) -> "Block":
        words = [word for block in blocks for word in block.words]
        return cls(notation.paragraphs(*(block.text for block in blocks)), words=words)

    @property
    def is_unfinished(self) -> bool:
        return self.is_prose and not cues.is_closed(self.text)

    @property
    def extent(self) -> Box:
        """Its edges, measured with the text upright."""
        left, right = min(word.left for word in self.words), max(word.right for word in self.words)
        return left, min(word.base - word.size for word in self.words), right, max(word.base for word in self.words)
