"""What stays in memory between jobs, and who gives way when it runs short."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from preheat import phrases
from preheat.engine import backend
from preheat.engine.lookup import PairIndex
from preheat.engine.state import KVState
from preheat.errors import Fix, NoMemoryError, NotAllowedError, PreheatError, WrongModelError
from preheat.events import Notice, Stage, Steps
from preheat.jobs.kit import Kit, on_disk, stamp_of
from preheat.models.fingerprint import Fingerprint, code_digest, fingerprint
from preheat.models.folder import ModelFolder, title
from preheat.store.library import Library
from preheat.store.record import Record
from preheat.store.settings import Home

_KEPT_KITS = 3


@dataclass(eq=False)
class LiveCache:
    """A cache in memory, with whatever chat came last on top of it. `stamp` is that of its file."""

    record: Record
    stamp: str
    kit: Kit
    state: KVState

    @cached_property
    def index(self) -> PairIndex:
        return PairIndex(self.record.tokens[: self.record.offset])


class Parkable(Protocol):
    """A build, as far as the workbench needs to know it."""

    kit: Kit | None

    def park(self) -> None: ...


class Workbench:
    """Belongs to one thread, as MLX's arrays do."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self.live: LiveCache | None = None
        self.builds: list[Parkable] = []
        self._kits: list[Kit] = []
        self._library: Library | None = None
        self._library_place: str | None = None

    @property
    def library(self) -> Library:
        """Follows the setting, which another process may have changed."""
        place = self.home.settings().library
        if self._library is None or place != self._library_place:
            self._library, self._library_place = Library.open(self.home), place
        return self._library

    def take_notices(self) -> list[str]:
        return self._library.catalogue.take_notices() if self._library else []

    def loaded_models(self) -> tuple[str, ...]:
        return tuple(kit.folder.model for kit in self._kits if kit.is_loaded)

    def kit(self, folder: ModelFolder, adapter: str | None = None, eos_token: str | None = None) -> Kit:
        code = code_digest(folder)
        if code and code not in self.home.settings().trusted_code:
            raise NotAllowedError(
                f"{title(folder.model)} comes with Python code, which would run on this computer.",
                f"Allow that only if you trust its publisher. The code is in {folder.path}.",
                Fix.TRUST_CODE,
                subject=folder.model,
            )
        wanted = (folder, adapter, eos_token, bool(code), stamp_of(folder, adapter))
        for kit in self._kits:
            if (kit.folder, kit.adapter, kit.eos_token, kit.trust_code, kit.stamp) == wanted:
                return kit
        idle = [kit for kit in self._kits if not kit.is_loaded]
        self._kits = [kit for kit in self._kits if kit not in idle[:-_KEPT_KITS]] + [Kit(*wanted)]
        return self._kits[-1]

    def fingerprint(self, folder: ModelFolder, adapter: str | None) -> Steps[Fingerprint]:
        return fingerprint(folder, adapter, self.library.catalogue)

    def kit_for(self, record: Record) -> Steps[Kit]:
        """The very model that made a cache, or a refusal that says how the one on disk differs."""
        folder = on_disk(record.model, record.revision)
        kit = self.kit(folder, record.recipe.adapter, record.eos_token)
        if record.fingerprint:
            found = yield from self.fingerprint(folder, record.recipe.adapter)
            if changed := record.fingerprint.differences(found):
                raise WrongModelError(
                    f"{title(record.model)} is not the model that read “{record.name}”: "
                    f"its {phrases.listing(changed)} changed. Answers would be wrong.",
                    "Rebuild the cache, or locate the original model.",
                    *(Fix.REBUILD, Fix.LOCATE_MODEL),
                )
        return kit

    def load(self, kit: Kit, extra_bytes: int, asker: Parkable | None = None) -> Steps[None]:
        """Have the model's weights in memory, with room for `extra_bytes` more."""
        if not kit.is_loaded:
            yield Stage(f"Loading {title(kit.folder.model)}")
            self.unload(keep=kit)
        if kit not in self._kits:
            self._kits.append(kit)
        needed = extra_bytes + (0 if kit.is_loaded else kit.model.bytes)
        if not _fits(needed):
            self.unload(keep=kit)
            self.live = None
            backend.give_back()
        for build in self.builds:
            if build is not asker and not _fits(needed):
                yield Stage("Making room")
                build.park()
                self.unload(keep=kit)
                backend.give_back()
        if not _fits(needed):
            raise not_enough_memory(backend.used_bytes() + needed)
        if not kit.is_loaded:
            if warning := backend.warning():
                yield Notice(warning)
            yield from kit.model.load()
            kit.is_loaded = True

    def unload(self, keep: Kit | None = None) -> None:
        """Give back the memory of every model that no build is using."""
        busy = [keep, *(build.kit for build in self.builds)]
        if self.live and self.live.kit is not keep:
            self.live = None
        count = len(self._kits)
        # A kit that was stopped half-way through loading holds memory too.
        self._kits = [kit for kit in self._kits if kit in busy]
        if len(self._kits) < count or keep is None:
            backend.give_back()


def not_enough_memory(needed: int) -> PreheatError:
    return NoMemoryError(
        f"This needs about {phrases.size(needed)} of memory, and this computer can give "
        f"{phrases.size(backend.capacity_bytes())}.",
        "Use fewer sources, a smaller model or a more compact cache, or quit other apps.",
    )


def _fits(needed: int) -> bool:
    return backend.used_bytes() + needed <= backend.capacity_bytes()
