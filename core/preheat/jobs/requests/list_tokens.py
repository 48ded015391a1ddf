"""Gives some of a cache's tokens, each with its text."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from preheat.jobs.request import EngineRequest
from preheat.steps import Steps

if TYPE_CHECKING:
    from preheat.jobs.bench.bench import Bench


@dataclass(frozen=True)
class ListTokens(EngineRequest[list[tuple[int, str]]]):
    cache: str
    start: int
    count: int

    def run(self, bench: "Bench") -> Steps[list[tuple[int, str]]]:
        record = yield from bench.store.use_aside(lambda library: library.record(library.find(self.cache)))
        kit = yield from bench.kits.of(record)
        yield from kit.open_tokenizer()
        return [(id, kit.prompter.table.decode(id)) for id in record.tokens[self.start : self.start + self.count]]
