"""Says what a build would take, from the model's config and tokenizer alone."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from preheat.errors import PreheatError
from preheat.jobs.request import EngineRequest
from preheat.jobs.results import Estimate, SourceTokens
from preheat.sources.document import Document
from preheat.steps import OnStop, Steps, aside, call_aside
from preheat.store.record import Recipe, Record

if TYPE_CHECKING:
    from preheat.jobs.bench.bench import Bench


@dataclass(frozen=True)
class Forecast(EngineRequest[Estimate]):
    document: Document
    model: str
    recipe: Recipe = field(default_factory=Recipe)

    def run(self, bench: "Bench") -> Steps[Estimate]:
        from preheat.engine import backend
        from preheat.jobs.bench.plan import plan
        from preheat.models.hub import ask_hub

        kit = yield from bench.kits.named(self.model, self.recipe.adapter, weights=False)
        record = Record(id="", name="", created=0, updated=0, model="", recipe=self.recipe, document=self.document)
        planned = yield from plan(bench, kit, record, None)
        problem, download_bytes = planned.problem, 0
        if not (yield from call_aside(kit.folder.weights)):
            try:
                download_bytes = (yield from aside(ask_hub(kit.folder.model), OnStop.ABANDON)).weight_bytes
            except PreheatError as error:
                problem = error.bare()
        anatomy, needs, reasoning = kit.model.anatomy, planned.needs, kit.reasoning
        counts = zip(self.document.spans, planned.source_tokens, strict=True)
        return Estimate(
            total_tokens=planned.total_tokens,
            bytes=needs.file_bytes,
            peak_memory_bytes=kit.model.bytes + needs.memory_bytes,
            seconds=planned.speed.seconds_for(0, planned.total_tokens),
            sources=tuple(SourceTokens(span.name, span.path, count) for span, count in counts),
            context_tokens=anatomy.context_tokens,
            memory_limit_bytes=backend.capacity_bytes(),
            rewind_bytes=needs.rewind_bytes,
            download_bytes=download_bytes,
            tokens_are_exact=planned.total_tokens == len(planned.record.tokens),
            seconds_are_rough=planned.speed.is_rough,
            can_quantise=anatomy.quantisation is not None,
            can_limit_size=anatomy.can_limit_size,
            problem=str(problem or ""),
            can_set_thinking=reasoning.switch_is_frozen,
            reasoning_efforts=reasoning.efforts if reasoning.effort_is_frozen else (),
            notices=tuple(notice.message for notice in planned.notices),
        )
