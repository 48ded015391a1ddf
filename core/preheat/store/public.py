"""The library as other programs see it. Private items are left out, and no error message reveals them."""

from collections import Counter
from dataclasses import dataclass

from preheat import phrases
from preheat.errors import BadInputError, NotFoundError
from preheat.store.library import Library
from preheat.store.listing import Cache, State
from preheat.store.lookup import everything_named, look_up
from preheat.store.privacy import public_caches, public_collections
from preheat.store.target import Target

MODEL = "model"


@dataclass(frozen=True)
class PublicTarget:
    """`handle` is the target's name, or its id if the name is ambiguous."""

    handle: str
    target: Target

    @property
    def state(self) -> State:
        """A collection is partial unless all of it can be asked."""
        if cache := self.target.cache:
            return cache.state
        has_gaps = any(document.problem for document in self.target.documents)
        is_whole = not has_gaps and all(cache.state is State.COMPLETE for cache in self.target.caches)
        return State.COMPLETE if is_whole else State.PARTIAL


def entries(library: Library) -> list[PublicTarget]:
    caches, collections = _public(library)
    uses = Counter(text for each in everything_named(caches, collections) for text in {each.target.id, *each.names})
    targets = [*collections, *map(Target.of_cache, caches)]
    return [
        PublicTarget(target.name if target.name and uses[target.name] == 1 else target.id, target) for target in targets
    ]


def find_public(library: Library, reference: str, *together: str) -> Target:
    """Find a target, and any to ask with it, by their whole ids or names. An id prefix does not match."""
    caches, collections = _public(library)
    first, *others = (_find(each, caches, collections) for each in (reference, *together))
    return first.together_with(others)


def _find(reference: str, caches: list[Cache], collections: list[Target]) -> Target:
    try:
        found = look_up(reference, caches, collections, by_start=False)
    except BadInputError as error:
        raise BadInputError(error.cause, error.remedy, subject=MODEL) from error
    if found is None:
        cause = f"There is no cache or collection “{phrases.one_line(reference, 80)}”."
        raise NotFoundError(cause, "List them to see their names. Those marked Private are not served.", subject=MODEL)
    return found


def _public(library: Library) -> tuple[list[Cache], list[Target]]:
    caches = library.caches()
    collections, hidden = library.collections.listed(caches), library.privacy.hidden()
    return public_caches(caches, hidden), public_collections(collections, hidden)
