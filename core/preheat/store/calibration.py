"""What Preheat has found out about a model from its own labelled text."""

from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from preheat.models.fingerprint import Fingerprint
from preheat.sources.document import digest
from preheat.sources.passages.evidence import Head, Thresholds
from preheat.store.record import Recipe
from preheat.tables.verdict import Trust
from preheat_resources import resource

TEXT, REQUESTS = resource("calibration.toml"), resource("requests.toml")
# Raise this when the scores or the cell's prompt change, so that every model is calibrated again.
_METHOD = 1


@dataclass(frozen=True)
class Calibration:
    """Without `heads`, passages are found by words alone, and `why_words` says why.

    `typical_share` is how much more attention than for the neutral questions the heads typically pay to an answer.
    """

    heads: tuple[Head, ...] = ()
    typical_share: float = 1
    thresholds: Thresholds | None = None
    trust: Trust = field(default_factory=Trust)
    why_words: str = ""

    def for_cache(self, recipe: Recipe) -> "Calibration":
        if not self.heads or not recipe.max_kv_size:
            return self
        return Calibration(trust=replace(self.trust, absence=True), why_words="this cache has a maximum KV size")

    def describe(self) -> dict[str, str]:
        """For Details."""
        absence = (
            "The model's own word"
            if self.trust.absence
            else "Decided by Preheat, since this model answers even if the text does not"
        )
        return {
            "Passages": "Found by attention and words" if self.heads else f"Found by words, since {self.why_words}",
            "“Not stated”": absence,
            "Yes or no": "Better than chance" if self.trust.yes_no else "Always marked as doubtful",
        }


@dataclass(frozen=True)
class OverviewProbe:
    """A linear classifier over the model's logits for these `tokens`. Without them, no request is an overview."""

    tokens: tuple[int, ...] = ()
    weights: tuple[float, ...] = ()
    threshold: float = 0


def key_of(fingerprint: Fingerprint, examples: Path = TEXT) -> str:
    return digest(f"{_METHOD} {_digest_of(examples)} {fingerprint}")


@cache
def _digest_of(examples: Path) -> str:
    return digest(examples.read_text("utf-8"))
