"""What a line's wording says about its place: whether it is a number, a list item, a caption or a sentence's end."""

import re

BULLETS = "•◦▪■●○·‣➢"
_MARKER = re.compile(
    rf"[{BULLETS}*–—☐☒☑\uf000-\uf0ff-]|\(?(\d{{1,3}}|[a-zA-Z]|[ivxIVX]{{1,5}})[.)]|\d{{1,3}}(\.\d{{1,3}})+\.?"
)
_CLOSED = re.compile(r"[.!?:;。！？\]][\"'”’»)⁰¹²³⁴-⁹]*$")
_FIGURE = re.compile(r"[^\w]{0,3}\d[\d\s.,'’/:-]*(?:[^\w]{0,3}|EUR|USD|GBP|CHF)")
_CAPTION = re.compile(
    r"(?i:fig(?:ure|ura|uur|ur|\.)?|chart|graph|diagram|photo|plate|map|abb(?:ildung|\.)|bild|gráfico|graphique"
    r"|illustration|рис(?:унок|\.)|[图圖図]|그림) ?(?:[A-Z]{1,2}[.-]?)?\d+(?:[.–-]\d+)*[a-z]?(?:[.:–—|]| [^a-z]|$)"
)
LONGEST_CAPTION = 600


def is_figure(text: str) -> bool:
    """Whether the text is a number, an amount or a date in digits."""
    return bool(_FIGURE.fullmatch(text))


def is_marker(text: str) -> bool:
    return bool(_MARKER.fullmatch(text))


def starts_item(text: str) -> bool:
    return is_marker(text.partition(" ")[0])


def is_closed(text: str) -> bool:
    return bool(_CLOSED.search(text[-8:]))


def is_caption(text: str) -> bool:
    """“Figure 2. Sales” is a caption, and “Figure 2 shows sales” is not."""
    return len(text) <= LONGEST_CAPTION and bool(_CAPTION.match(text))
