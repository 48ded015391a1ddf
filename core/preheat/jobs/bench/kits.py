"""Gets from a model's name, or from a cache, to its kit. The files are looked at on the file lane."""

import threading

from preheat import phrases
from preheat.errors import Fix, NotAllowedError, WrongModelError
from preheat.jobs.bench.kit import Kit, stamp_of
from preheat.models.fetch import fetch, on_disk
from preheat.models.fingerprint import adapter_files, code_digest
from preheat.models.folder import ModelFolder, title
from preheat.steps import OnStop, Steps, aside
from preheat.store.record import Record
from preheat.store.store import Store

_KEPT_KITS = 4


class Kits:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._kits: list[Kit] = []
        self._lock = threading.Lock()

    def named(self, model: str, adapter: str | None = None, *, weights: bool = True) -> Steps[Kit]:
        """For a model that the user named, which is downloaded if need be."""

        def steps() -> Steps[Kit]:
            folder = yield from fetch(model, weights=weights)
            return self.at(folder, adapter)

        return aside(steps(), OnStop.ABANDON)

    def of(self, record: Record) -> Steps[Kit]:
        """The very model that made a cache, or a refusal that says how the one on disk differs."""

        def steps() -> Steps[Kit]:
            kit = self.at(on_disk(record.model, record.revision), record.recipe.adapter, record.eos_token)
            if record.fingerprint:
                found = yield from self._store.follow(lambda library: kit.identify(library.measurements))
                if changed := record.fingerprint.differences(found):
                    raise WrongModelError(
                        f"{title(record.model)} is not the model that read “{record.name}”: "
                        f"its {phrases.listing(changed)} changed. Answers would be wrong.",
                        "Rebuild the cache, or locate the original model.",
                        *(Fix.REBUILD, Fix.LOCATE_MODEL),
                    )
            return kit

        return aside(steps(), OnStop.ABANDON)

    def at(self, folder: ModelFolder, adapter: str | None = None, eos_token: str | None = None) -> Kit:
        if adapter:
            adapter_files(adapter)
        code = code_digest(folder)
        if code and code not in self._store.home.settings().trusted_code:
            raise NotAllowedError(
                f"{title(folder.model)} comes with Python code, which would run on this computer.",
                f"Allow that only if you trust its publisher. The code is in {folder.path}.",
                Fix.TRUST_CODE,
                subject=folder.model,
            )
        wanted = (folder, adapter, eos_token, bool(code), stamp_of(folder, adapter))
        with self._lock:
            same = (k for k in self._kits if (k.folder, k.adapter, k.eos_token, k.trust_code, k.stamp) == wanted)
            kit = next(same, None) or Kit(*wanted)
            self._kits = [*(other for other in self._kits if other is not kit), kit]
            return kit

    def prune(self) -> None:
        """Forget all but the latest few that are not loaded. On the MLX thread, since they hold arrays."""
        with self._lock:
            unloaded = [kit for kit in self._kits if not kit.is_loaded]
            self._kits = [kit for kit in self._kits if kit not in unloaded[:-_KEPT_KITS]]
