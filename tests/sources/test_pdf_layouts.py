"""Lays out random pages, and expects every sentence and every row back whole."""

import random
import re
from pathlib import Path

import pytest
from matplotlib import get_data_path

from tests.support.documents import make_pdf, read, stroke, typed

WORDS = [
    "the",
    "tenant",
    "landlord",
    "pays",
    "keeps",
    "returns",
    "a",
    "deposit",
    "within",
    "thirty",
    "days",
    "of",
    "notice",
    "garden",
    "roof",
    "boiler",
    "and",
    "for",
    "each",
    "month",
    "supplier",
    "is",
    "not",
    "liable",
    "damage",
    "to",
    "goods",
    "unless",
    "agreed",
    "in",
    "writing",
    "by",
    "both",
    "parties",
    "insurance",
    "covers",
    "repairs",
]
LEFT, RIGHT, BOTTOM = 60, 552, 740

METRICS = Path(get_data_path(), "fonts/pdfcorefonts/Helvetica.afm").read_text()
WIDTHS = {chr(int(code)): int(width) for code, width in re.findall(r"C (\d+) ; WX (\d+)", METRICS)}


def width_of(text, size):
    return sum(WIDTHS[sign] for sign in text) * size / 1000


class Page:
    """Each block returns its parts. A part is a list of placed texts, which a program would draw one after another."""

    def __init__(self, seed):
        self.chance, self.expected, self.rules = random.Random(seed), [], ""
        self.size = self.chance.choice([9, 10, 11, 12])
        self.leading = self.size * self.chance.uniform(1.15, 1.45)

    def words(self, least, most):
        return " ".join(self.chance.choices(WORDS, k=self.chance.randint(least, most))).capitalize()

    def wrapped(self, text, x, y, width):
        rows = [""]
        for word in text.split():
            longer = f"{rows[-1]} {word}".strip()
            rows[-1:] = [longer] if width_of(longer, self.size) <= width else [rows[-1], word]
        return [(x, y + at * self.leading, row, self.size) for at, row in enumerate(rows)]

    def prose(self, x, y, width, sentences=(2, 3)):
        own = [f"{self.words(7, 16)}." for _ in range(self.chance.randint(*sentences))]
        self.expected += own
        return self.wrapped(" ".join(own), x, y, width)

    def paragraph(self, y):
        return [self.prose(LEFT, y, RIGHT - LEFT)]

    def columns(self, y):
        count, gutter = self.chance.choice([2, 2, 3]), self.chance.uniform(18, 36)
        step = (RIGHT - LEFT + gutter) / count
        return [self.prose(LEFT + at * step, y, step - gutter) for at in range(count)]

    def side_heading(self, y):
        heading, size = self.words(1, 1), self.size * self.chance.uniform(1, 2.4)
        self.expected.append(heading)
        placed = [(LEFT, y + self.chance.uniform(0, self.leading), heading, size)]
        if self.chance.random() < 0.5:
            return [placed, self.prose(LEFT + 160, y, RIGHT - LEFT - 160)]
        return [self.prose(LEFT, y, RIGHT - LEFT - 170), [(RIGHT - 140, *placed[0][1:])]]

    def table(self, y):
        is_ruled, is_centred = (self.chance.random() < 0.5 for _ in range(2))
        edges, tops = [LEFT, 300, 380, 460], [y - self.size - 3]
        cells = [[(x + 5, y, title, self.size)] for x, title in zip(edges, ["Item", "Count", "Price"], strict=False)]
        y += self.leading + 8
        for _ in range(self.chance.randint(2, 4)):
            tops.append(y - self.size - 3)
            row = [self.words(2, 14), str(self.chance.randint(1, 40)), f"{self.chance.uniform(1, 900):.2f}"]
            self.expected.append(" | ".join(row))
            lines = self.wrapped(row[0], LEFT + 5, y, 225)
            level = (y + lines[-1][1]) / 2 if is_centred else y
            cells += [lines, *([(x + 5, level, text, self.size)] for x, text in zip(edges[1:], row[1:], strict=False))]
            y = lines[-1][1] + self.leading + 8
        tops.append(y - self.size - 3)
        if is_ruled:
            self.rules += "".join(stroke(x, tops[0], x, tops[-1]) for x in edges)
            self.rules += "".join(stroke(LEFT, top, edges[-1], top) for top in tops)
        return cells

    def drawn(self):
        y, content = 90, ""
        while y < BOTTOM - 260:
            block = self.chance.choice([self.paragraph, self.columns, self.side_heading, self.table])
            placed = [item for part in block(y) for item in part]
            if self.chance.random() < 0.3:
                placed.sort(key=lambda item: (item[1], item[0]))
            content += "".join(typed(*item) for item in placed)
            y = max(item[1] for item in placed) + self.leading * self.chance.uniform(2.4, 3.5)
        return self.rules + content


@pytest.mark.parametrize("seed", [*range(60), 63, 139, 146, 208, 420, 1079])
def test_every_sentence_and_row_comes_back_whole(tmp_path, seed):
    page = Page(seed)
    text = " ".join(read(make_pdf(tmp_path / "a.pdf", [page.drawn()])).text.split())
    assert [sentence for sentence in page.expected if sentence not in text] == []
