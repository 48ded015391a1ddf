"""The oracle, one cold pass through stock mlx-lm, and the counter of the tokens that Preheat really feeds."""

from functools import cache

import mlx.core as mx
import mlx_lm
import numpy as np
from mlx.utils import tree_flatten
from mlx_lm.models import cache as stock

from preheat.engine import backend
from preheat.engine.branches import Branches
from preheat.engine.state import KVState
from preheat.models.folder import find_on_disk

TOLERANCE = 2e-3
# A rounding difference can tip a value into the next quantisation step.
QUANTISED_TOLERANCE = 0.15
# With 16-bit numbers, in standard deviations of the logits.
HALVED_DEVIATIONS = 0.2


@cache
def stock_model(model, adapter=None):
    network, tokenizer = mlx_lm.load(str(find_on_disk(str(model)).path), adapter_path=adapter and str(adapter))
    if dtype := backend.compute_type():
        network.set_dtype(dtype)
    return network, tokenizer


def tolerance_for(model, cold, kv_bits=None):
    is_halved = tree_flatten(stock_model(model)[0].parameters())[0][1].dtype.size == 2
    return max(QUANTISED_TOLERANCE if kv_bits else TOLERANCE, HALVED_DEVIATIONS * cold[-1].std() if is_halved else 0)


def cold_logits(model, tokens, *, kv_bits=None, adapter=None):
    network, _ = stock_model(model, adapter)

    def quantised(layer):
        if type(layer) is stock.CacheList:
            return stock.CacheList(*map(quantised, layer.caches))
        return layer.to_quantized(64, kv_bits) if kv_bits and type(layer) is stock.KVCache else layer

    layers = [quantised(layer) for layer in stock.make_prompt_cache(network)]
    return np.array(network(mx.array([list(tokens)]), cache=layers)[0].astype(mx.float32))


def check_greedy(model, answer):
    """Each token of the reply is the one that a cold pass would choose. It needs no spy, so replies may overlap."""
    cold = cold_logits(model, answer.token_ids)
    tolerance = tolerance_for(model, cold)
    for position in range(len(answer.token_ids) - answer.reply_tokens, len(answer.token_ids)):
        assert cold[position - 1].max() - cold[position - 1, answer.token_ids[position]] < tolerance


class Spy:
    """Watches the two places where Preheat runs a model. `row_logits` are by the tokens that a batch's row had read."""

    def __init__(self, monkeypatch):
        self.fed = 0
        self.passes = 0
        self.prompt_fed = None
        self.logits = None
        self.row_logits = {}
        run, predict, run_rows, predict_rows = KVState._run, KVState.predict, Branches._run, Branches.predict

        def counted_rows(branches, ids):
            self.fed += sum(map(len, ids))
            self.passes += 1
            return run_rows(branches, ids)

        def watched_rows(branches, ids):
            logits = predict_rows(branches, ids)
            self.row_logits.update(zip(map(tuple, branches.tokens), np.array(logits.astype(mx.float32)), strict=True))
            return logits

        def counted(state, ids):
            self.fed += ids.size
            self.passes += 1
            return run(state, ids)

        def watched(state, ids):
            logits = predict(state, ids)
            self.logits, self.prompt_fed = np.array(logits.astype(mx.float32)), self.fed
            return logits

        monkeypatch.setattr(KVState, "_run", counted)
        monkeypatch.setattr(KVState, "predict", watched)
        monkeypatch.setattr(Branches, "_run", counted_rows)
        monkeypatch.setattr(Branches, "predict", watched_rows)

    def reset(self):
        self.fed, self.passes, self.prompt_fed, self.logits = 0, 0, None, None

    def check(self, model, answer, *, greedy=True, **options):
        """The logits after the prompt are those of a cold pass, and a greedy reply is the model's own."""
        cold = cold_logits(model, answer.token_ids, **options)
        tolerance = tolerance_for(model, cold, options.get("kv_bits"))
        prompt = len(answer.token_ids) - answer.reply_tokens
        assert np.abs(cold[prompt - 1] - self.logits).max() < tolerance, "the logits are not those of a cold pass"
        for position in range(prompt, len(answer.token_ids)) if greedy else ():
            assert cold[position - 1].max() - cold[position - 1, answer.token_ids[position]] < tolerance
        assert self.prompt_fed == answer.new_tokens, "the counter must agree with what is reported"
