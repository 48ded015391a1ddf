"""We write safetensors ourselves, so the format's own library must read every file that we write."""

from pathlib import Path

import pytest
from safetensors import deserialize, safe_open

from preheat.store.cachefile import open_cache
from tests.support import tiny
from tests.support.driving import stop_after


@pytest.mark.parametrize(("family", "options"), [*((f, {}) for f in tiny.FAMILIES), ("llama", {"kv_bits": 4})])
def test_safetensors_reads_every_file_as_we_do(preheat, models, folder, tmp_path, family, options):
    cache = preheat.create(folder, model=models(family), **options)
    stop_after(preheat, 1)
    preheat.rebuild(cache)
    layouts = ["mlx-lm-0.32"] if family == "llama4" else ["mlx-lm-0.32", "mlx-lm-0.31"]
    exports = [Path(preheat.export(cache, tmp_path / layout, format=layout).path) for layout in layouts]
    files = [*Path(cache.path).parent.iterdir(), *exports]
    assert {".safetensors", ".draft", *([] if family == "llama" else [".rewind"])} == {file.suffix for file in files}
    for path in files:
        theirs = {name: (t["dtype"], tuple(t["shape"]), bytes(t["data"])) for name, t in deserialize(path.read_bytes())}
        with open_cache(path) as file, safe_open(path, "numpy") as other:
            assert other.metadata() == file.header.metadata
            assert theirs == {name: (t.dtype, t.shape, b"".join(t.blocks())) for name, t in file.header.tensors.items()}
