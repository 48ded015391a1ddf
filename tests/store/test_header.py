"""Whatever bytes it is given, the header reader answers or refuses; it never fails in another way."""

import json
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from preheat import PreheatError
from preheat.events import finish
from preheat.store import layouts
from preheat.store.cachefile import open_cache, write_cache
from preheat.store.layers import Kind, Layer, byte_count
from preheat.store.record import Record
from preheat.store.tensors import Tensor

DATA = Path(__file__).parents[1] / "data"
FILES = [path.read_bytes() for path in sorted(DATA.rglob("*.safetensors"))]
JSON = st.recursive(
    st.none()
    | st.integers(-(2**70), 2**70)
    | st.integers(-1, 70)
    | st.text(max_size=5)
    | st.sampled_from([*Kind, "I32", "none"]),
    lambda inner: st.lists(inner, max_size=5),
    max_leaves=6,
)
quick = settings(derandomize=True, max_examples=400, deadline=None)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("header") / "a.safetensors"


def read_everything(path, data):
    path.write_bytes(data)
    with suppress(PreheatError), open_cache(path) as file:
        assert byte_count(file.layers) <= len(data)
        layouts.name_tensors(file.layers, layouts.Layout.CURRENT)
        finish(file.verify())


@quick
@given(file=st.sampled_from(FILES), at=st.integers(0, 3000), patch=st.binary(max_size=4), length=st.integers(0, 90_000))
def test_patched_and_cut_files(path, file, at, patch, length):
    read_everything(path, (file[:at] + patch + file[at + len(patch) :])[: length if length % 4 == 0 else None])


@quick
@given(file=st.sampled_from(FILES), data=st.data())
def test_headers_with_any_value_anywhere(path, file, data):
    end = 8 + int.from_bytes(file[:8], "little")
    header = json.loads(file[8:end])
    entry = header[data.draw(st.sampled_from(["__metadata__"] * len(header) + list(header)))]
    key = data.draw(st.sampled_from(list(entry)))
    if data.draw(st.booleans()):
        entry[key] = data.draw(JSON)
    else:
        del entry[key]
    text = json.dumps(header).encode()
    read_everything(path, len(text).to_bytes(8, "little") + text + file[end:])


@quick
@given(rows=st.integers(1, 9), spare=st.integers(0, 3), name=st.text(), layout=st.sampled_from(layouts.Layout))
def test_what_is_written_is_read_back(path, rows, spare, name, layout):
    buffer = bytes(range(2 * (rows + spare) * 4))
    keys, values = (Tensor("F16", (1, 2, rows + spare, 2), memoryview(buffer)) for _ in range(2))
    layer = Layer(Kind.NESTED, children=(Layer(Kind.PLAIN, (keys, values), {"offset": rows}).cropped(),))
    record = Record(id="a", name=name, created=0, updated=0, model=name, offset=rows)
    written = finish(write_cache(path, [layer], record, layout))
    with open_cache(path) as file:
        finish(file.verify())
        assert file.record == written
        second_head = buffer[len(buffer) // 2 :]
        assert b"".join(file.layers[0].children[0].tensors[0].blocks()) == buffer[: rows * 4] + second_head[: rows * 4]
