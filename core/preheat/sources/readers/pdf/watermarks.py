"""Tells a page's watermarks from its text, so that they stay out of its sentences."""

from collections import defaultdict
from itertools import pairwise
from statistics import median

from preheat.sources.boxes import holds_middle
from preheat.sources.layout.words import Word
from preheat.sources.readers.pdf.glyphs import SLANTED

_LARGER = 1.8
_SMALLEST_STAMP_POINTS = 20
_MOST_WORDS_COMPARED = 100


def without_watermarks(directions: dict[int, list[Word]]) -> tuple[dict[int, list[Word]], list[str]]:
    """A watermark is type of one size that is faint or large, and slants or lies across other words."""
    everything = [word for words in directions.values() for word in words]
    usual = median(word.size for word in everything) if everything else 0
    groups: defaultdict[tuple[int, int, bool], list[Word]] = defaultdict(list)
    for turns, words in directions.items():
        for word in words:
            if turns == SLANTED or word.is_faint or word.size > _LARGER * usual:
                groups[turns, round(word.size), word.is_faint].append(word)
    marks = [words for (turns, _, _), words in groups.items() if _is_watermark(words, turns, everything)]
    if not marks:
        return directions, []
    taken = {word for words in marks for word in words}
    rest = {turns: [word for word in words if word not in taken] for turns, words in directions.items()}
    return rest, list(dict.fromkeys(map(_text, marks)))


def _is_watermark(words: list[Word], turns: int, everything: list[Word]) -> bool:
    if sum(len(word.text) for word in words) < 3:
        return False
    if turns == SLANTED:
        return words[0].is_faint or words[0].size >= _SMALLEST_STAMP_POINTS or _is_tiled(words)
    own, sample = set(words), words[:_MOST_WORDS_COMPARED]
    others = [word.box for word in everything if word not in own]
    crossed = []
    for word in sample:
        core = word.box if turns else (word.left, word.base - 0.7 * word.size, word.right, word.base)
        crossed.append(sum(holds_middle(core, box) for box in others))
    return sum(crossed) >= 2 and (_is_tiled(words) or sum(map(bool, crossed)) >= len(sample) / 4)


def _is_tiled(words: list[Word]) -> bool:
    different = {word.text for word in words}
    is_one_phrase = len({(word.text, following.text) for word, following in pairwise(words)}) <= 1.5 * len(different)
    return is_one_phrase and 3 * len(different) <= len(words) and sum(map(len, different)) > 2 * len(different)


def _text(words: list[Word]) -> str:
    whole = "".join(" " * word.follows_space + word.text if len(word.text) == 1 else f" {word.text}" for word in words)
    parts = whole.split()
    return " ".join(dict.fromkeys(parts) if 2 * len(set(parts)) <= len(parts) else parts)
