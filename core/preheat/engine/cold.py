"""Runs the model over some tokens in one pass, using a fresh mlx-lm cache and no saved state."""

from collections.abc import Sequence

import mlx.core as mx
import numpy as np
from mlx_lm.models.cache import make_prompt_cache
from numpy.typing import NDArray

from preheat.engine.model import Model


def next_logits(model: Model, tokens: Sequence[int]) -> NDArray[np.float32]:
    logits = model.network(mx.array([list(tokens)]), cache=make_prompt_cache(model.network))
    return np.array(logits[0, -1].astype(mx.float32))


def shortfall(model: Model, tokens: Sequence[int], reply_tokens: int) -> float:
    """How far the worst token of a greedy reply is below the likeliest, in standard deviations of the logits."""
    if not reply_tokens:
        return 0
    logits = model.network(mx.array([list(tokens[:-1])]), cache=make_prompt_cache(model.network))
    rows = logits[0, -reply_tokens:].astype(mx.float32)
    chosen = mx.take_along_axis(rows, mx.array(list(tokens[-reply_tokens:]))[:, None], axis=1)[:, 0]
    return float(((rows.max(axis=1) - chosen) / rows.std(axis=1)).max())
