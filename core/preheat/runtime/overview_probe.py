"""Tells a request for an overview from a look-up, by what the model expects to follow the request.

A linear discriminant over the next token's logits is fitted once for each model, on the examples in requests.toml.
"""

import tomllib
from functools import cache

import numpy as np
from numpy.typing import NDArray

from preheat.engine.cold import next_logits
from preheat.events import Stage
from preheat.models.fingerprint import Fingerprint
from preheat.models.folder import title
from preheat.runtime.lease import hold_model
from preheat.runtime.locks import Resource
from preheat.runtime.model_handle import ModelHandle
from preheat.runtime.runtime import Runtime
from preheat.steps import Steps, in_background
from preheat.store.calibration import REQUESTS, OverviewProbe, key_of

Numbers = NDArray[np.float32]

_FRAME = "The reader’s request “{}” asks for a"
_LONGEST_REQUEST = 160
_TOKENS = 256
# There are fewer examples than tokens, so the covariance needs this many times its mean variance on its diagonal.
_SHRINKAGE = 3
# The typical look-up scores 0 and the typical overview 1. A request in between is looked up.
_THRESHOLD = 0.6
# The share of the examples that a probe must get right when they are left out of its fitting.
_LEAST_RIGHT = 0.8


def wants_overview(runtime: Runtime, handle: ModelHandle, probe: OverviewProbe, request: str) -> Steps[bool]:
    """Run this on the model thread."""
    if not probe.tokens or len(request) > _LONGEST_REQUEST:
        return False
    with (yield from hold_model(runtime, handle)):
        return _is_overview(probe, _logits(handle, request))


def probe_of(runtime: Runtime, handle: ModelHandle, fingerprint: Fingerprint) -> Steps[OverviewProbe]:
    """Run this on the model thread."""
    key, store = key_of(fingerprint, REQUESTS), runtime.store
    with (yield from runtime.locks.take(Resource.CALIBRATION, key)):
        if known := (yield from in_background(lambda: store.library().measurements.overview_probe(key))):
            return known
        examples, rows = (yield from in_background(_examples)), list[Numbers]()
        label = f"Testing {title(handle.folder.model)}, only this once"
        with (yield from hold_model(runtime, handle)):
            for request in examples:
                yield Stage(label, len(rows), len(examples), is_calibration=True)
                rows.append(_logits(handle, request))
        probe = yield from in_background(lambda: checked_probe(np.array(rows), np.array(list(examples.values()))))
        yield from in_background(lambda: store.library().measurements.remember_calibration(key, probe))
        return probe


def checked_probe(logits: Numbers, are_overviews: NDArray[np.bool_]) -> OverviewProbe:
    """An empty probe if the model cannot tell the examples apart."""
    if not np.isfinite(logits).all():
        return OverviewProbe()
    chances = np.exp(logits - logits.max(axis=1, keepdims=True))
    tokens = np.argsort(-(chances / chances.sum(axis=1, keepdims=True)).mean(axis=0), kind="stable")[:_TOKENS]
    features, right = _centred(logits[:, tokens]), 0
    for at, wanted in enumerate(are_overviews):
        others = np.arange(len(logits)) != at
        right += _is_overview(_fitted(tokens, features[others], are_overviews[others]), logits[at]) == wanted
    return _fitted(tokens, features, are_overviews) if right >= _LEAST_RIGHT * len(logits) else OverviewProbe()


def _fitted(tokens: NDArray[np.intp], features: Numbers, are_overviews: NDArray[np.bool_]) -> OverviewProbe:
    overview, look_up = features[are_overviews].mean(axis=0), features[~are_overviews].mean(axis=0)
    spread = features - np.where(are_overviews[:, None], overview, look_up)
    covariance = spread.T @ spread / len(spread)
    ridge = _SHRINKAGE * np.trace(covariance) / len(tokens) + 1e-9
    weights = np.linalg.solve(covariance + ridge * np.eye(len(tokens)), overview - look_up)
    threshold = (look_up + _THRESHOLD * (overview - look_up)) @ weights
    return OverviewProbe(tuple(tokens.tolist()), tuple(weights.tolist()), float(threshold))


def _is_overview(probe: OverviewProbe, logits: Numbers) -> bool:
    return bool(_centred(logits[list(probe.tokens)]) @ np.array(probe.weights) > probe.threshold)


def _centred(logits: Numbers) -> Numbers:
    centred: Numbers = logits - logits.mean(axis=-1, keepdims=True)
    return centred


def _logits(handle: ModelHandle, request: str) -> Numbers:
    return next_logits(handle.model, handle.prompter.without_template(_FRAME.format(" ".join(request.split()))))


@cache
def _examples() -> dict[str, bool]:
    data = tomllib.loads(REQUESTS.read_text("utf-8"))
    return dict.fromkeys(data["overview"], True) | dict.fromkeys(data["look_up"], False)
