"""Refuses a query that cannot be answered, before any wait for the model's weights."""

from preheat.answers.answer import only_part
from preheat.answers.approach import plain_approach
from preheat.answers.fresh import FreshContext
from preheat.answers.prompts import query_for_part
from preheat.answers.tally import Tally
from preheat.conversation import Approach, Query
from preheat.errors import BadInputError, ContextFullError, PreheatError
from preheat.runtime.runtime import Runtime
from preheat.steps import Steps, abandonable
from preheat.store.listing import Cache
from preheat.store.target import Target


def preflight(runtime: Runtime, target: Target, query: Query) -> Steps[bool]:
    """Whether the query will be taken. A query for each part is refused if each model's shortest part refuses it."""
    if part := only_part(target):
        yield from _check(runtime, part, query_for_part(query, target, part))
        return True
    if plain_approach(target, query) is not Approach.EACH:
        context = yield from FreshContext.open(runtime, Tally(target))
        yield from context.room_for_reply(query)
        if query.constraint:
            yield from abandonable(lambda: context.handle.prompter.vocabulary)
        return True
    refusal: PreheatError | None = None
    for part in _shortest_parts(target):
        try:
            yield from _check(runtime, part, query_for_part(query, target, part))
        except (BadInputError, ContextFullError) as error:
            refusal = refusal or error.bare()
        except PreheatError:  # This part cannot be asked at all, which says nothing of the others.
            return False
        else:
            return True
    if refusal:
        raise refusal
    return False


def _shortest_parts(target: Target) -> list[Cache]:
    """For each model, the part that can be asked and leaves the most room for a question."""
    parts = Tally(target).parts
    return list({part.model: part for part in sorted(parts, key=lambda part: -part.offset)}.values())


def _check(runtime: Runtime, part: Cache, query: Query) -> Steps[None]:
    from preheat.runtime.prompt import make_prompt, room_for_reply

    library = runtime.store.library()
    with library.reading(cache := library.find(part.id)) as file:
        _ = file.layers  # This raises for a file that has no layers, or damaged ones.
        record = library.edits.applied(cache, file.record)
    handle = yield from runtime.models.of(record)
    yield from handle.open_tokenizer()
    prompt = yield from abandonable(lambda: make_prompt(handle, record, query))
    room_for_reply(handle, record, prompt, query)
    if query.constraint:
        yield from abandonable(lambda: handle.prompter.vocabulary)
