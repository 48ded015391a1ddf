"""All that the jobs of one scheduler share. Importing this module does not import MLX."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from preheat.runtime.locks import JobLocks
from preheat.runtime.submission import SubmissionQueue
from preheat.store.store import Store

if TYPE_CHECKING:
    from preheat.runtime.checkpoint import Unsaved
    from preheat.runtime.memory import Memory
    from preheat.runtime.models import Models

_IN_DEMAND_SECONDS = 20


class Runtime:
    """`start` starts a job, and `submit` one that runs wholly on the model thread.

    `wake` has waiting jobs check their conditions. `give_way` cancels the jobs of the lowest priority.
    """

    # These exist once the engine has started. Only the model thread may use `memory`, except for `is_idle`.
    models: "Models"
    memory: "Memory"

    def __init__(
        self,
        store: Store,
        on_bug: Callable[[BaseException], object],
        *,
        is_shared: bool,
        submit: Callable[[Any], Any],
        start: Callable[[Any], Any],
        wake: Callable[[], object],
        give_way: Callable[[], object],
    ) -> None:
        self.on_bug = on_bug
        self.store, self.is_shared, self.submit, self.wake = store, is_shared, submit, wake
        self.has_engine = False
        self.start, self.locks = start, JobLocks(wake, give_way)
        # The targets that are watched, have not changed, and are too slow to compare before every question.
        self.known_current: set[str] = set()
        self.reserved_names: set[str] = set()
        self.unsaved: dict[str, Unsaved] = {}
        # By cache, the questions that its generator is answering or has yet to admit. Only for the model thread.
        self.queues: dict[str, SubmissionQueue] = {}
        # How many caches have been read for collections, and the caches that such a job is to skip.
        self.parts_read = 0
        self.skipped_caches: set[str] = set()
        self._asked_at: float | None = None

    @property
    def is_in_demand(self) -> bool:
        """Whether a question may well come while a build reads."""
        return self.is_shared and self._asked_at is not None and time.monotonic() - self._asked_at < _IN_DEMAND_SECONDS

    def note_demand(self) -> None:
        self._asked_at = time.monotonic()

    def start_engine(self) -> None:
        """Import MLX. That must happen on the model thread, since mlx-lm creates a stream when it is imported."""
        from preheat.runtime.memory import Memory
        from preheat.runtime.models import Models

        if not self.has_engine:
            self.models, self.memory = Models(self.store), Memory(keeps_several=self.is_shared)
            self.has_engine = True
        self.enter_thread()

    def stop_engine(self) -> None:
        """Drop every array before the model thread ends."""
        if self.has_engine:
            self.has_engine = False
            self.unsaved.clear()
            del self.models, self.memory

    def enter_thread(self) -> None:
        if self.has_engine:
            from preheat.engine import backend

            backend.enter_thread()

    def on_idle(self) -> None:
        """The model thread has no work left. What the last job queued there must not fail the next one."""
        if self.has_engine:
            from preheat.engine import backend

            self.models.prune()
            backend.finish_work()
