"""The background job that brings one cache or collection up to date, and then its tables."""

from dataclasses import dataclass

from preheat import macos, phrases
from preheat.answers.fill import Fill
from preheat.errors import BusyError, PreheatError
from preheat.events import Event, Progress
from preheat.ingest.follow import Follower
from preheat.ingest.space import keep_within_limit
from preheat.jobs.request import Priority, Request
from preheat.runtime.locks import Resource
from preheat.runtime.runtime import Runtime
from preheat.steps import Steps, Stop, followed, on_model_thread
from preheat.store.upkeep import BYTES_PER_HOUR

BUSY_SECONDS = 2.0
POWER_SECONDS = 60.0


@dataclass(frozen=True)
class Follow(Request[float | None]):
    """The result is the number of seconds after which to try again, or None to wait for a change."""

    cache: str

    priority = Priority.BACKGROUND
    # Most runs only compare files.
    uses_model = False

    def run(self, runtime: Runtime) -> Steps[float | None]:
        follower, upkeeps = Follower(runtime, self.cache), runtime.store.library().upkeep
        if follower.is_blocked:
            return BUSY_SECONDS
        is_due, upkeep = (yield from follower.is_due()), follower.upkeep
        if not (is_due or (upkeep.fills_tables and upkeep.tables_are_due and not upkeep.pause)):
            return None
        if reason := macos.reason_to_save_power():
            upkeeps.edit(self.cache, pause="", wait=f"The update waits while {reason}.")
            return POWER_SECONDS
        if is_due and (seconds := upkeep.seconds_until_it_may_write):
            limit = f"its automatic updates are held to {phrases.size(BYTES_PER_HOUR)} of writing an hour"
            upkeeps.edit(self.cache, pause="", wait=f"The update waits for a while, since {limit}.")
            return seconds
        try:
            if is_due:
                with (yield from runtime.locks.take(Resource.FOLLOWING)):
                    yield from followed(follower.update(), _unless_power_is_low)
                yield from keep_within_limit(runtime, is_automatic=True)
            if upkeep.fills_tables and not follower.upkeep.pause:
                yield from self._fill_tables(runtime)
        except BusyError:
            return BUSY_SECONDS
        except PreheatError as error:
            upkeeps.edit(self.cache, pause=f"Its tables could not be answered. {error}")
        return None

    def _fill_tables(self, runtime: Runtime) -> Steps[None]:
        def unless_busy(event: Event) -> Event:
            if runtime.is_in_demand or runtime.locks.is_taken(Resource.READING) or macos.reason_to_save_power():
                raise Stop
            return event

        library = runtime.store.library()
        for table in library.tables_about(library.resolve(self.cache)):
            yield from on_model_thread(runtime.start_engine)
            yield from followed(Fill(table.id).run(runtime), unless_busy)
        library.upkeep.edit(self.cache, tables_are_due=False)


def _unless_power_is_low(event: Event) -> Event:
    if isinstance(event, Progress) and macos.reason_to_save_power():
        raise Stop
    return event
