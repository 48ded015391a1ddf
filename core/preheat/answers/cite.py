"""Checks a reply that draws on several caches against their texts."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from preheat.answers.marks import blanked
from preheat.results import Answer
from preheat.sources.document import Document
from preheat.sources.passages.find import Passage, PassageKind
from preheat.sources.passages.index import index_of
from preheat.sources.passages.quotes import Quote, find_quotes
from preheat.tables.support import unsupported


def with_citations(
    answer: Answer, passages: Sequence[Passage], texts: Iterable[tuple[str, Document]], names: Iterable[str]
) -> Answer:
    """`texts` has caches' ids with their documents, and is read only as far as something is still to be found.

    `names` are those of the documents, which a reply may repeat with their figures.
    """
    reply, quotes = blanked(answer.reply), list[Quote]()
    figures = unsupported(reply, "\n".join(names))
    for cache, document in texts:
        found = find_quotes(answer.reply, document, index_of(document, len(document.text)).read)
        found = tuple(replace(each, cache=cache) if each.found else each for each in found)
        quotes = [*(each for each in quotes if each.found), *found]
        quotes = list({each.reply_end: each for each in reversed(quotes)}.values())
        lacking = unsupported(reply, document.text) if figures else ()
        figures = tuple(figure for figure in figures if figure in lacking)
        if not figures and all(each.found for each in quotes):
            break
    quotes.sort(key=lambda each: each.reply_end)
    passages = [replace(each, kind=PassageKind.QUOTED) if _is_quoted(each, quotes) else each for each in passages]
    return replace(answer, quotes=tuple(quotes), passages=tuple(passages), unsupported=figures)


def _is_quoted(passage: Passage, quotes: Sequence[Quote]) -> bool:
    return any(each.cache == passage.cache and each.start < passage.end and passage.start < each.end for each in quotes)
