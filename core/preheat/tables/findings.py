"""Each part's reply to a question, and how the replies of a document's parts are ranked."""

from collections.abc import Sequence
from dataclasses import dataclass

from preheat.sources.document import Document
from preheat.sources.passages.evidence import Presence
from preheat.sources.passages.find import Passage
from preheat.tables.values import Value

# A part with less than this share of the best part's closeness is assumed to be about something else.
_LEAST_CLOSENESS = 0.7


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One part's reply. `edition` is that of its cache, and `extent` says which range of the source it holds.

    `basis` is a hash of the model and the tokens, which stays if the part only moves within its source. `closeness` is
    the score of its evidence, or else the share of the question's words that its best passage has. The evidence may
    have overruled the `reply`, so that there is no `value`. With a `problem`, there is no reply.
    """

    cache: str
    edition: str = ""
    basis: str = ""
    extent: str = ""
    reply: str = ""
    value: Value | None = None
    passages: tuple[Passage, ...] = ()
    closeness: float = 0
    notices: tuple[str, ...] = ()
    problem: str = ""
    presence: Presence = Presence.UNKNOWN
    doubts: tuple[str, ...] = ()


def best_supported(findings: Sequence[Finding]) -> list[Finding]:
    """The findings that have a value and enough support, the best first.

    A model often answers even when its part does not have the answer. So a reply is dropped in favour of another whose
    value is in the text, or whose passage is much closer to the question.
    """
    supported = [finding for finding in findings if finding.value]
    supported = [finding for finding in supported if finding.value and not finding.value.is_hedged] or supported
    supported = [finding for finding in supported if finding.value and finding.value.is_in_the_text] or supported
    best = max((finding.closeness for finding in supported), default=0)
    close = [finding for finding in supported if finding.closeness >= _LEAST_CLOSENESS * best]
    return sorted(close, key=lambda finding: -finding.closeness)


def distinct(findings: Sequence[Finding]) -> list[Finding]:
    """The first finding for each distinct value."""
    firsts: dict[object, Finding] = {}
    for finding in findings:
        firsts.setdefault(finding.value and finding.value.meaning, finding)
    return list(firsts.values())


def passages_of(findings: Sequence[Finding], closest: Sequence[Passage]) -> tuple[Passage, ...]:
    """The passages without repeats, ordered so that each part's first comes before any part's second."""
    ranked = [(rank, passage) for finding in findings for rank, passage in enumerate(finding.passages)]
    ranked += [(rank + 1, passage) for rank, passage in enumerate(closest)]
    places: dict[tuple[str, int], Passage] = {}
    for _, passage in sorted(ranked, key=lambda item: item[0]):
        places.setdefault((passage.cache, passage.start), passage)
    return tuple(places.values())


def extent_of(part: Document) -> str:
    """The range of the source that a part holds, such as “p. 3–5”. Empty for a document in one piece."""
    if not part.is_part:
        return ""
    name = part.place if part.spans[0].start and part.text.startswith("=== ") else part.spot
    first, last = name(part.spans[0].start), name(max(0, len(part.text.rstrip()) - 1))
    start, _, number = last.rpartition(" ")
    return (
        first if first == last else f"{first}–{number}" if first.rpartition(" ")[0] == start else f"{first} to {last}"
    )
