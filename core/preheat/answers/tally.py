"""Keeps count of which parts of a target were asked, and why the others were not."""

from collections.abc import Iterable, Set

from preheat import phrases
from preheat.attribution import Consulted
from preheat.conversation import Approach
from preheat.errors import Fix, NotFoundError, PreheatError, UnsupportedError
from preheat.steps import Stop
from preheat.store.listing import Cache, CollectedDocument, skip_reason
from preheat.store.target import Target

STOPPED = "the question was stopped"
OUT_OF_TIME = "to save time, since their words fit the question least"
MOST_NAMED = 20


class Tally:
    """`parts` are those that can be asked, and `documents` has each one's document."""

    def __init__(self, target: Target) -> None:
        self.target = target
        self.documents = {cache.id: document for document in target.documents for cache in document.caches}
        self.asked: set[str] = set()
        self._unasked: dict[str, list[Cache]] = {}
        self._error: PreheatError | None = None
        self.parts: list[Cache] = []
        for cache in target.caches:
            if why := skip_reason(cache, self.documents[cache.id]):
                self.skip([cache], why)
            else:
                self.parts.append(cache)

    @property
    def unit(self) -> str:
        return "document" if len(self.target.documents) > 1 else "part"

    @property
    def is_complete(self) -> bool:
        return not self._unasked and not any(document.problem for document in self.target.documents)

    @property
    def was_stopped(self) -> bool:
        return STOPPED in self._unasked

    def name_of(self, cache: Cache) -> str:
        """The name of the document or the part that it counts as."""
        return self.documents[cache.id].name if self.unit == "document" else cache.name

    def skip(self, caches: Iterable[Cache], why: str) -> None:
        for cache in caches:
            self._unasked.setdefault(why, []).append(cache)

    def fail(self, cache: Cache, error: PreheatError) -> None:
        self._error = self._error or error.bare()
        self.skip([cache], error.cause.rstrip("."))

    def nothing_asked(self) -> BaseException:
        """What to raise if no part has answered."""
        target = self.target
        if self.was_stopped or self._error:
            return self._error if self._error and not self.was_stopped else Stop()
        if any(cache.is_unfinished for cache in target.caches):
            cause = f"No part of “{target.name}” has been read to its end."
            return UnsupportedError(cause, "Resume it first.", Fix.RESUME, subject=target.id)
        cause = f"“{target.name}” has nothing that can be asked. {' '.join(self.notices())}"
        return NotFoundError(cause, "Add a document.")

    def notices(self) -> tuple[str, ...]:
        notices, incomplete = [], dict[str, list[str]]()
        for why, caches in self._unasked.items():
            names = phrases.listing([cache.name for cache in caches], 5 if why == OUT_OF_TIME else MOST_NAMED)
            notices.append(f"Not asked ({why}): {names}.")
        for document in self.target.documents:
            if document.problem:
                was_asked = any(cache.id in self.asked for cache in document.caches)
                incomplete.setdefault(incomplete_document(document, was_asked=was_asked), []).append(document.name)
        return (*notices, *(f"{phrases.listing(names)}: {text}" for text, names in incomplete.items()))

    def consulted(self, approach: Approach, with_evidence: Set[str] = frozenset()) -> Consulted:
        """`with_evidence` has the ids of the caches that had something to say."""
        units = [(each.name, each.caches, each.problem) for each in self.target.documents]
        if self.unit == "part":
            units = [(cache.name, (cache,), "") for cache in self.target.caches]
        later = {cache.id for why in (STOPPED, OUT_OF_TIME) for cache in self._unasked.get(why, ())}
        asked, left, failed, telling = 0, 0, [], []
        for name, caches, problem in units:
            ids = {cache.id for cache in caches}
            if not ids.isdisjoint(later):
                left += 1
            elif problem or not ids <= self.asked:
                failed.append(name)
            else:
                asked += 1
            telling += [] if ids.isdisjoint(with_evidence) else [name]
        return Consulted(approach, self.unit, len(units), asked, left, tuple(failed), tuple(telling))


def incomplete_document(document: CollectedDocument, *, was_asked: bool = True) -> str:
    return f"Not asked{' in full' if was_asked else ''}. {document.problem}"
