"""Notices when a text negates what a statement says."""

import re

from preheat.sources.passages.terms import stems

# A negation, and the words that it is taken to govern.
_NEGATION = re.compile(
    r"(?i)(?:n['’]t|\b(?:not|no|never|neither|nor|cannot|nicht|kein\w*|ne|pas|non|não|niet|geen|ikke|inte))\b"
    r"(?=((?:[\s'’-]+\w+){0,3}))"
)


def denies(text: str, statement: str) -> bool:
    denied = " ".join(_NEGATION.findall(text))
    return not _NEGATION.search(statement) and not stems(denied).isdisjoint(stems(statement))
