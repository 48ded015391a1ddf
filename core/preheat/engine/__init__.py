"""The only code that imports MLX: prompt tokens, KV state, prefill and decode."""

import os

from preheat.engine import blas

# transformers would otherwise tell every user that PyTorch is missing.
os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")
blas.load()
