"""Renders a reply's Markdown as Qt's rich text. A reply cannot produce HTML, images or links to local files."""

import html
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.token import Token

from preheat import markdown, phrases
from preheat.attribution import Mark
from preheat.sources.passages.quotes import Quote
from preheat.tables.support import places_of
from preheat_gui import theme

QUOTE_SCHEME, PASSAGE_SCHEME = "quote", "passage"
_OPEN, _CLOSE = "\ufdd3", "\ufdd4"
_MARK = re.compile(f"{_OPEN}(\\d+){_CLOSE}")
_UNSUPPORTED = (
    '<span class="unsupported">{}</span>&nbsp;<span class="mark">&nbsp;not&nbsp;in&nbsp;the&nbsp;text&nbsp;</span>'
)
_MOST_HIGHLIGHTED = 20_000


def to_html(
    text: str,
    quotes: Sequence[Quote] = (),
    unsupported: Sequence[str] = (),
    marks: Sequence[Mark] = (),
    *,
    keeps_line_ends: bool = True,
) -> str:
    """Each label goes through the parser as a stand-in. A mark that the model wrote gives way to its label."""
    labels = [(each.reply_end, each.reply_end, _quote_label(number, each)) for number, each in enumerate(quotes)]
    labels = sorted(
        [*labels, *((each.start, each.end, _mark_label(each)) for each in marks)], key=lambda each: each[:2]
    )
    text, pieces, done = text.replace(_OPEN, "\ufffd"), [], 0
    for number, (start, end, _) in enumerate(labels):
        # Without a space, a stand-in would keep the asterisks before it from closing their emphasis.
        before = text[done:start] if text[done:start].endswith("\n") else text[done:start].rstrip(" ")
        pieces += [before, f" {_OPEN}{number}{_CLOSE}"]
        done = max(done, end)
    env = {"labels": [label for *_, label in labels], "unsupported": unsupported}
    return _MARK.sub("", _parser(keeps_line_ends).render("".join(pieces) + text[done:], env))


def stable_length(text: str) -> int:
    """Returns the length of a growing reply's leading blocks, which later text cannot change."""
    starts = [token.map[0] for token in _parser(True).parse(text) if token.level == 0 and token.map]
    lines = text.split("\n")
    # The first line of the last block must be whole, or it might still turn out to continue the one before.
    if len(starts) < 2 or starts[-1] >= len(lines) - 1:
        return 0
    return sum(len(line) + 1 for line in lines[: starts[-1]])


def style_sheet() -> str:
    colours = theme.colours()
    family = theme.code_font().family()
    return f"""
        p, ul, ol {{ margin-top: 0; margin-bottom: 10px; }}
        p, li {{ line-height: 120%; }}
        li {{ margin-left: 4px; }}
        h1 {{ font-size: x-large; }} h2 {{ font-size: large; }} h3, h4, h5, h6 {{ font-size: medium; }}
        h1, h2, h3, h4, h5, h6 {{ font-weight: 600; margin-top: 12px; margin-bottom: 6px; }}
        a {{ color: {colours.link.name()}; text-decoration: none; }}
        blockquote {{ color: {colours.quiet.name()}; margin-left: 16px; }}
        code, pre {{ font-family: "{family}", monospace; }}
        code {{ background-color: {colours.fill.name()}; }}
        pre {{ white-space: pre-wrap; margin: 0; }}
        table {{ border-collapse: collapse; margin-top: 8px; margin-bottom: 8px; }}
        th, td {{ padding: 5px 10px; border: 1px solid {colours.line.name()}; }}
        th {{ background-color: {colours.fill.name()}; font-weight: 600; text-align: left; }}
        td.code {{ background-color: {colours.fill.name()}; border: none; padding: 10px; }}
        .mark {{ font-size: small; background-color: {colours.fill.name()}; }}
        span.mark, span.unsupported, a.doubtful {{ color: {colours.warning.name()}; }}
    """


@lru_cache
def _parser(keeps_line_ends: bool) -> MarkdownIt:
    parser = markdown.parser()
    parser.options["breaks"] = keeps_line_ends
    for name, rule in (("text", _text), ("fence", _code), ("code_block", _code)):
        parser.add_render_rule(name, rule)
    return parser


def _quote_label(number: int, quote: Quote) -> str:
    words = "shortened" if quote.shortened else phrases.one_line(quote.spot, 24) if quote.found else quote.label
    return _label(words, f"{QUOTE_SCHEME}:{number}" if quote.found else "", is_doubtful=quote.shortened)


def _mark_label(mark: Mark) -> str:
    return _label(
        mark.label, f"{PASSAGE_SCHEME}:{mark.number}" if mark.number else "", is_doubtful=not mark.is_supported
    )


def _label(words: str, address: str, *, is_doubtful: bool) -> str:
    label = html.escape(f" {words} ").replace(" ", "&nbsp;")
    if not address:
        return f'<span class="mark">{label}</span>'
    return f'<a class="{"mark doubtful" if is_doubtful else "mark"}" href="{address}">{label}</a>'


def _text(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: dict[str, Any]) -> str:
    text, pieces, done = tokens[index].content, [], 0
    for figure in places_of(env["unsupported"], text):
        if not text[: figure.start()].endswith(_OPEN):  # That is the number of a label's stand-in.
            pieces += [html.escape(text[done : figure.start()]), _UNSUPPORTED.format(html.escape(figure[0]))]
            done = figure.end()
    return _MARK.sub(lambda found: env["labels"][int(found[1])], "".join(pieces) + html.escape(text[done:]))


def _code(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: dict[str, Any]) -> str:
    code, language = tokens[index].content.rstrip("\n"), tokens[index].info.strip().partition(" ")[0]
    return f'<table width="100%"><tr><td class="code"><pre>{_highlighted(code, language)}</pre></td></tr></table>'


def _highlighted(code: str, language: str) -> str:
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers import get_all_lexers, get_lexer_by_name

    known = any(language.lower() in aliases for _, aliases, *_ in get_all_lexers(plugins=False))
    if not known or len(code) > _MOST_HIGHLIGHTED:
        return html.escape(code)
    formatter = HtmlFormatter(nowrap=True, noclasses=True, style="github-dark" if theme.colours().is_dark else "xcode")
    return highlight(code, get_lexer_by_name(language), formatter).rstrip("\n")
