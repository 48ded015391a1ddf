"""Writes the cache files of this folder with whichever old mlx-lm is first on the path. See README.md."""

import json
import sys
from pathlib import Path

import mlx.core as mx
import mlx_lm
from mlx_lm.models import cache as stock
from mlx_lm.utils import load_model

TOKENS = list(range(10, 34))


def write(model, name, adapt=lambda layers: layers, chunks=(TOKENS[:-1], TOKENS[-1:])):
    network, _ = load_model(model)
    layers = adapt(stock.make_prompt_cache(network))
    for chunk in chunks:
        network(mx.array([chunk]), cache=layers)
    metadata = {"model": "example/tiny", "tokenizer_config": json.dumps({"trust_remote_code": None})}
    stock.save_prompt_cache(str(Path(__file__).parent / mlx_lm.__version__ / name), layers, metadata)


models = Path(sys.argv[1])
(Path(__file__).parent / mlx_lm.__version__).mkdir(exist_ok=True)
for family in ("llama", "gemma3_text", "mamba", "falcon_h1"):
    write(models / family, family)
write(models / "llama4", "llama4", chunks=[TOKENS])
# In a second pass these releases drop the front of a chunked layer's buffer, keys and all, and keep its padding.
write(models / "llama4", "llama4-spoilt")
write(models / "llama", "llama-8bit", lambda layers: [stock.QuantizedKVCache(64, 8) for _ in layers])
write(models / "llama", "llama-concatenate", lambda layers: [stock.ConcatenateKVCache() for _ in layers])
