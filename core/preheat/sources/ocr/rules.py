"""Finds the lines of the ruled tables in a scan. OCR engines take such a table for a drawing, and skip its text."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from preheat.sources.boxes import Box, around, gaps_between

# Lengths are shares of the picture's longest side.
_SHORTEST_RUN = 1 / 70
_THICKEST = 1 / 400
_SHORTEST_RUN_PIXELS = 40
_DARKER_THAN_PAPER = 50
_MOST_RUNS = 50_000
_MOST_LINES = 1000


@dataclass
class _Line:
    """`runs` are the stretches of dark pixels that it consists of: each one's row, start and end."""

    start: int
    end: int
    runs: list[tuple[int, int, int]] = field(default_factory=list)

    @property
    def ends(self) -> Box:
        """The x and y of one end, and those of the other."""
        first, last = min(self.runs, key=lambda run: run[1]), max(self.runs, key=lambda run: run[2])
        return self.start, first[0], self.end, last[0]


@dataclass(frozen=True)
class Grids:
    """`image` is the picture with the tables' lines erased, and `rules` has the two ends of each line, in pixels."""

    image: Image.Image
    boxes: list[Box]
    rules: list[Box]


def grids_in(image: Image.Image) -> Grids:
    pixels = np.array(image)
    paper = int(np.median(pixels[::8, ::8]))
    dark, reach = pixels < paper - _DARKER_THAN_PAPER, max(4, round(_THICKEST * max(image.size)))
    lines = [(line, line.ends, pixels) for line in _lines(dark, reach)]
    lines += [(line, _transposed(line.ends), pixels.T) for line in _lines(dark.T, reach)]
    boxes, rules = [], []
    for box, members in _touching([ends for _, ends, _ in lines], 2 * reach) if len(lines) < _MOST_LINES else ():
        level = sum(lines[at][2] is pixels for at in members)
        if min(level, len(members) - level) >= 2 and len(members) > 4:
            boxes.append(box)
            for line, ends, rows in (lines[at] for at in members):
                rules.append(ends)
                for row, start, end in line.runs:
                    rows[max(0, row - 2) : row + 3, max(0, start - reach) : end + reach] = paper
    return Grids(Image.fromarray(pixels), boxes, rules)


def _lines(dark: NDArray[np.bool_], reach: int) -> list[_Line]:
    """The thin lines that run along the rows. A scan is seldom straight, so one line may pass through many rows."""
    shortest = max(_SHORTEST_RUN_PIXELS, _SHORTEST_RUN * max(dark.shape))
    rows, columns = np.nonzero(np.diff(dark, axis=1, prepend=False, append=False))
    runs = np.column_stack([rows[::2], columns[::2], columns[1::2]])
    runs = runs[(runs[:, 2] - runs[:, 1] >= shortest) & (runs[:, 0] >= reach) & (runs[:, 0] < len(dark) - reach)]
    lines: list[_Line] = []
    recent: list[_Line] = []
    for row, start, end in runs.tolist() if len(runs) < _MOST_RUNS else ():
        if (dark[row - reach, start:end] | dark[row + reach, start:end]).mean() > 0.5:
            continue
        recent = [line for line in recent if line.runs[-1][0] >= row - 2]
        line = next((line for line in recent if start < line.end + reach and line.start < end + reach), None)
        if line is None:
            lines.append(line := _Line(start, end))
            recent.append(line)
        line.start, line.end = min(line.start, start), max(line.end, end)
        line.runs.append((row, start, end))
    return [line for line in lines if line.end - line.start > 1.5 * shortest]


def _transposed(ends: Box) -> Box:
    return ends[1], ends[0], ends[3], ends[2]


def _touching(lines: list[Box], reach: int) -> list[tuple[Box, list[int]]]:
    """Group the lines that meet. Return each group's bounds, and the numbers of its lines."""
    bounds = [around([(x, y, x, y), (to_x, to_y, to_x, to_y)]) for x, y, to_x, to_y in lines]
    groups: list[list[int]] = []
    for at, box in enumerate(bounds):
        met = [group for group in groups if any(max(gaps_between(box, bounds[other])) <= reach for other in group)]
        groups = [group for group in groups if group not in met] + [[at, *(n for group in met for n in group)]]
    return [(around([bounds[at] for at in group]), group) for group in groups]
