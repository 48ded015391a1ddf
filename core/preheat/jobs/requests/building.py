"""What the requests that read a document into a cache have in common."""

from preheat.jobs.request import EngineRequest, Priority
from preheat.store.listing import Cache


class Building(EngineRequest[Cache | None]):
    """The result is None if it was stopped with nothing to save. Asked for again, it goes on where it was stopped."""

    priority = Priority.BUILD
    outlives_quit = True
    cache: str
