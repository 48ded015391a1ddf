"""Loads a cache and its model before the question comes."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from preheat.conversation import ReasoningOffer, Sampling
from preheat.jobs.request import EngineRequest
from preheat.steps import Steps, call_aside

if TYPE_CHECKING:
    from preheat.jobs.bench.bench import Bench


@dataclass(frozen=True)
class ChatTraits:
    """What a chat screen needs to know of a cache's model. `thinks` is what a reply does unless it is told.

    It `can_go_on` from the middle of a reply unless its format has headers, which a stored reply lacks.
    """

    context_tokens: int | None
    has_template: bool
    reasoning: ReasoningOffer
    thinks: bool
    defaults: Sampling
    can_go_on: bool


@dataclass(frozen=True)
class Prepare(EngineRequest[ChatTraits]):
    """It is only a guess that a question is coming, so it takes no memory from a running job."""

    cache: str

    def run(self, bench: "Bench") -> Steps[ChatTraits]:
        from preheat.jobs.bench.lease import lease

        cache = yield from call_aside(lambda: bench.store.find(self.cache))
        record = yield from bench.store.use_aside(lambda library: library.record(library.find(cache.id)))
        kit = yield from bench.kits.of(record)
        yield from kit.open_tokenizer()
        if not record.is_unread and bench.memory.fits_beside_work(cache.bytes + kit.bytes_to_load()):
            with (yield from lease(bench, cache.id)):
                pass
        offer, frozen = kit.reasoning, record.recipe.thinking
        thinks = offer.switch_is_frozen and (offer.thinks_by_default if frozen is None else frozen)
        has_template = kit.prompter.template is not None
        context, can_go_on = kit.model.anatomy.context_tokens, not kit.prompter.marks.headers
        return ChatTraits(context, has_template, offer, thinks, kit.default_sampling, can_go_on)
