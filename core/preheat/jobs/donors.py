"""Finds the saved state from which a build can start, so that it reads only what is new."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from preheat.engine import persist, rewind
from preheat.engine.model import Model
from preheat.engine.state import HEADROOM, KVState, common_prefix
from preheat.errors import PreheatError
from preheat.events import Steps
from preheat.store.cachefile import CacheFile, open_cache
from preheat.store.index import SHORTEST_SHARED_PREFIX
from preheat.store.layers import Kind, byte_count, leaves
from preheat.store.library import Library, rewind_path
from preheat.store.record import Record

_RELATIVES = 3
# Loading a token is hundreds of times quicker than reading it, but not free.
_LEAST_SHARE = 0.01


@dataclass(frozen=True)
class Donor:
    """One that `is_essential` is about to be overwritten, so reading again without it would lose work."""

    path: Path
    checksum: str
    reusable: int
    bytes: int = 0
    is_essential: bool = False


def find_donors(library: Library, target: Record, own: Sequence[Path], *, relatives: bool) -> list[Donor]:
    """The best first. Another cache counts only if it shares more than the template's opening."""
    least = dict.fromkeys(own, 1)
    if relatives:
        opening = target.token_starts[0] if target.token_starts else 0
        for id in library.relatives(target.lineage, target.tokens)[:_RELATIVES]:
            least.setdefault(library.path(id), opening + SHORTEST_SHARED_PREFIX)
    donors = []
    for path, tokens in least.items():
        try:
            with open_cache(path) as file:
                donor = Donor(path, file.record.checksum, _reusable(file, path, target), byte_count(file.layers))
                if donor.reusable >= max(tokens, file.record.offset * _LEAST_SHARE):
                    donors.append(donor)
        except PreheatError:
            continue
    return sorted(donors, key=lambda donor: -donor.reusable)


def start_from(file: CacheFile, path: Path, model: Model, target: Record) -> Steps[KVState]:
    """Load a file of the target's lineage and go back to the last token that the two have in common, or near it."""
    state = yield from persist.load_state(file, model, capacity=len(target.tokens) + HEADROOM)
    if state.needs_snapshots:
        state.adopt((yield from rewind.load(rewind_path(path), file.record.checksum, model, file.layers)))
    common = common_prefix(state.tokens, target.tokens)
    if not state.can_rewind(common):
        return model.fresh_state(target.recipe)
    state.rewind(common)
    return state


def _reusable(file: CacheFile, path: Path, target: Record) -> int:
    record = file.record
    if record.lineage != target.lineage:
        return 0
    common = common_prefix(record.tokens[: record.offset], target.tokens)
    if common == record.offset or all(leaf.kind in (Kind.PLAIN, Kind.QUANTISED) for leaf in leaves(file.layers)):
        return common
    return max((point for point in rewind.offsets(rewind_path(path), record.checksum) if point <= common), default=0)
