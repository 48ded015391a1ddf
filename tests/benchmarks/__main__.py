"""Measures Preheat beside its peers. docs/performance.md has the method; run it on an idle machine."""

import argparse
import os
import tempfile
from pathlib import Path

from tests.support import tiny

# isort: split
from tests.benchmarks import (
    batch,
    collection,
    decode,
    files,
    grid,
    load,
    overviews,
    prefill,
    quality,
    reading,
    release,
    search,
    serving,
    sharing,
    two_hops,
    upkeep,
    window,
)
from tests.benchmarks.harness import Benchmark

PARTS = {
    "prefill": prefill.short_document,
    "long": prefill.long_document,
    "growth": prefill.growth,
    "files": files.load_and_save,
    "library": files.listing,
    "search": search.large_library,
    "pdf": reading.long_pdf,
    "passages": reading.passages,
    "decode": decode.plain,
    "lookup": decode.lookup,
    "batch": batch.many_questions,
    "batches": batch.growth,
    "server": serving.beside_mlx_lm,
    "text": decode.token_text,
    "sharing": sharing.beside_other_jobs,
    "overviews": overviews.choice,
    "upkeep": upkeep.watching,
    "start": window.start,
    "window": window.responsiveness,
    "grid": grid.large_table,
}
ON_REQUEST = {
    "quality": quality.cells,
    "two-hops": two_hops.two_documents,
    "collections": collection.growth,
    "load": load.under_load,
    "release": release.against_the_release,
    "collection": collection.against_the_release,
}

parser = argparse.ArgumentParser("python -m tests.benchmarks", description=__doc__)
parser.add_argument("--model", default=tiny.REAL_MODEL)
parser.add_argument("--lookup-model", help="one that can quote; by default SmolLM2-360M-Instruct, or else --model")
parser.add_argument("--gguf", type=Path, help="the model for llama.cpp; a plain llama model is converted to F16")
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--only", nargs="+", choices=[*PARTS, *ON_REQUEST], default=list(PARTS))
parser.add_argument("--data", type=Path, help="for quality and two-hops: the folder with the labelled sets")
parser.add_argument("--split", choices=["held-out", "tuning"], default="held-out", help="for quality and two-hops")
parser.add_argument("--documents", type=int, nargs=3, default=[12, 24, 16], help="for quality: how many of each kind")
parser.add_argument("--sets", type=int, default=6, help="for two-hops: how many sets of ten questions")
parser.add_argument("--out", type=Path, default=Path("benchmark-results"))
options = parser.parse_args()
if options.lookup_model is None:
    options.lookup_model = options.model.replace("SmolLM2-135M", "SmolLM2-360M")

options.out.mkdir(exist_ok=True)
with tempfile.TemporaryDirectory(dir=options.out) as folder:
    os.environ["PREHEAT_HOME"] = os.path.abspath(folder) + "/home"
    benchmark = Benchmark(options, Path(folder).absolute())
    for name in options.only:
        (PARTS | ON_REQUEST)[name](benchmark)
    benchmark.plot(options.out / "ratios.png")
