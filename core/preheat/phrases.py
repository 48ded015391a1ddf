"""Sizes, counts and times as people read them."""

import re
import unicodedata
from collections.abc import Sequence

# Inline markup, then an underscore that is not inside a word, an entity, and the hashes that would close a heading.
_MARKUP = re.compile(r"[\\`*\[\]~$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|#(?=\s*$)")
_BLOCK_MARKER = re.compile(r"^(\s*)([#>+=|:-])|^(\s*\d+)([.)](?!\S))")
_SURROGATES = re.compile("[\ud800-\udfff]")


def size(byte_count: float) -> str:
    """Format a size in powers of 1,000, as Finder does."""
    if byte_count < 1000:
        return count(int(byte_count), "byte")
    for unit in ("KB", "MB", "GB", "TB"):  # noqa: B007
        byte_count /= 1000
        if byte_count < 999.5:
            break
    return f"{byte_count:.1f} {unit}" if byte_count < 9.95 else f"{byte_count:,.0f} {unit}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def share(part: int, whole: int) -> str:
    """A percentage, rounded down so that only the whole reads as 100%."""
    percent = 100 * part // whole
    return f"{percent}%" if percent else "under 1%"


def duration(seconds: float) -> str:
    if seconds < 59.5:
        return f"{max(1, round(seconds))} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def reply_figures(reused: int, new: int, first_token_seconds: float, tokens_per_second: float) -> str:
    parts = [f"{reused:,} tokens reused", f"{new:,} new"]
    if first_token_seconds:
        parts.append(f"first word in {first_token_seconds:.{2 if first_token_seconds < 0.1 else 1}f} s")
    if tokens_per_second:
        parts.append(f"{tokens_per_second:,.0f} tok/s")
    return " · ".join(parts)


def listing(names: list[str], most: int = 5) -> str:
    """A few names in running text: “a, b and 3 more”."""
    shown = names if len(names) <= most else [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def one_line(text: str, most: int = 200) -> str:
    """The text on one line, cut to `most` characters."""
    line = " ".join(well_formed(text[: most * 8]).split())
    return line if len(line) <= most else line[: most - 1].rstrip() + "…"


def as_markdown(text: str, *, starts_line: bool = True) -> str:
    """Escape the text so that a Markdown viewer shows it literally, on one line."""
    line = _MARKUP.sub(r"\\\g<0>", re.sub(r"\s+", " ", text))
    # A backslash would not do for "<", since GitHub takes one after a bare address for part of the address.
    line = re.sub("<(?! )", "&lt;", line)
    return _BLOCK_MARKER.sub(r"\1\3\\\2\4", line) if starts_line else line


def well_formed(text: str) -> str:
    """Replace lone surrogates, which a shell argument or a PDF can hold and UTF-8 cannot."""
    return _SURROGATES.sub("\ufffd", text)


def not_in_the_text(figures: Sequence[str]) -> str:
    names = listing([f"“{figure}”" for figure in figures], 8)
    return f"Not in the text: {names}. The model may have worked that out, or made it up."


def natural_order(text: str) -> tuple[str | int, ...]:
    """A key that sorts “file 2” before “File 10”, and an accented letter beside its plain one."""
    pieces = re.split(r"([0-9]{1,18})", unicodedata.normalize("NFKD", text).casefold())
    return tuple(int(piece) if at % 2 else piece for at, piece in enumerate(pieces))
