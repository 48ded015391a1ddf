"""Submits queries to their cache's `BatchGenerator`, and starts the job that runs it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from preheat.errors import BusyError, PreheatError, UnsupportedError
from preheat.events import Event, Stage
from preheat.jobs.request import Request
from preheat.jobs.task import failure_of
from preheat.runtime.generator import BatchGenerator
from preheat.runtime.lease import Lease, lease
from preheat.runtime.locks import Resource
from preheat.runtime.prepare_evidence import with_finder
from preheat.runtime.runtime import Runtime
from preheat.runtime.submission import Generated, Submission, SubmissionQueue
from preheat.steps import Steps, Stop, Wait, followed, in_background, on_model_thread

_GENERATING = Stage("Generating")


def generate(runtime: Runtime, submission: Submission, ahead: Sequence[Submission] = ()) -> Steps[Generated]:
    """It passes on the submission's events. After a stop it returns the replies so far, or raises if none had begun.

    The submissions `ahead` are queued too, so that their caches load meanwhile. Later, `generate` or `withdraw` each.
    """
    return on_model_thread(_follow(runtime, submission, ahead))


def withdraw(runtime: Runtime, submissions: Sequence[Submission]) -> Steps[None]:
    return on_model_thread(_withdraw(runtime, submissions))


def _enqueue(runtime: Runtime, submission: Submission) -> None:
    if (queue := runtime.queues.get(submission.cache)) is None:
        queue = runtime.queues[submission.cache] = SubmissionQueue()
        queue.job = runtime.submit(_RunGenerator(submission.cache, queue))
    queue.waiting.append(submission)
    submission.queue = queue


def _follow(runtime: Runtime, submission: Submission, ahead: Sequence[Submission]) -> Steps[Generated]:
    for each in (submission, *ahead):
        if each.queue is None:
            _enqueue(runtime, each)
    news = Wait("its reply", lambda: bool(submission.events or submission.result), is_sure_to_end=True)
    try:
        while submission.events or not submission.result:
            try:
                yield submission.events.pop(0) if submission.events else news
            except Stop:
                submission.is_stopped = True
                if submission.is_waiting:
                    yield from _withdraw(runtime, [submission])
                    raise
    finally:
        submission.is_stopped |= not submission.result
    if isinstance(submission.result, PreheatError):
        raise Stop if submission.is_stopped else submission.result
    return submission.result


def _withdraw(runtime: Runtime, submissions: Sequence[Submission]) -> Steps[None]:
    """If nobody else has asked, the loading of a cache is stopped too."""
    cancelled = []
    for submission in submissions:
        if (queue := submission.queue) and submission.is_waiting:
            queue.waiting.remove(submission)
            if not queue.waiting and not queue.admitted:
                del runtime.queues[submission.cache]
                queue.job.cancel()
                cancelled.append(queue.job)
    if cancelled:
        yield Wait("the cache", lambda: all(job.outcome for job in cancelled), is_sure_to_end=True)


@dataclass(frozen=True)
class _RunGenerator(Request[None]):
    """It is a job of its own, so that no reply depends on the job of another. It ends when its queue is empty."""

    cache: str
    queue: SubmissionQueue

    def run(self, runtime: Runtime) -> Steps[None]:
        queue = self.queue
        try:
            while queue.waiting:
                try:
                    yield from self._lease_and_generate(runtime)
                except Exception as error:
                    # A batch fails only its own members. With none, the cache itself could not be loaded.
                    _fail(queue.admitted or queue.waiting, failure_of(error, runtime.on_bug))
        finally:
            if runtime.queues.get(self.cache) is queue:
                del runtime.queues[self.cache]
            for submissions in (queue.admitted, queue.waiting):
                _fail(submissions, BusyError("Preheat is shutting down.", "Ask again when it is back."))

    def _lease_and_generate(self, runtime: Runtime) -> Steps[None]:
        """This frame ends with the lease, so nothing holds the cache in memory while the next lease is awaited."""
        is_chat = any(each.queries[0].is_chat for each in self.queue.waiting)
        with (yield from followed(lease(runtime, self.cache, for_chat=is_chat), self._report)) as leased:
            yield from self._generate(runtime, (yield from followed(with_finder(runtime, leased), self._report)))

    def _generate(self, runtime: Runtime, leased: Lease) -> Steps[None]:
        locks, prompter, is_stopping = runtime.locks, leased.loaded.handle.prompter, False
        if any(query.constraint for each in self.queue.waiting for query in each.queries):
            with suppress(UnsupportedError):  # Each reply that needs the vocabulary reports this.
                yield from in_background(lambda: prompter.vocabulary)

        def must_drain() -> bool:
            """Whether another job is waiting for the cache, or may be waiting for memory."""
            return is_stopping or locks.is_wanted(Resource.STATE, self.cache) or locks.is_taken(Resource.LOADING)

        for _ in BatchGenerator(leased, self.queue, must_drain).run():
            try:
                yield _GENERATING
            except Stop:
                is_stopping = True
                for submission in self.queue.admitted:
                    submission.is_stopped = True
        if is_stopping:
            raise Stop

    def _report(self, event: Event) -> Event:
        for submission in self.queue.waiting:
            submission.report(event)
        return event


def _fail(submissions: list[Submission], error: PreheatError) -> None:
    while submissions:
        submissions.pop().result = error
