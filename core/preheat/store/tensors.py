"""The safetensors container, streamed straight between a file and the arrays' own memory.

The libraries' readers and writers copy whole tensors and cannot hash on the way, which would double both the memory
and the time for a cache of many gigabytes.
"""

import math
import os
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import BinaryIO

import msgspec
import xxhash

from preheat import phrases
from preheat.errors import BadInputError, DamagedError

MAX_HEADER_BYTES = 99_000_000  # MLX and safetensors refuse 100 MB.
MAX_TENSORS = 100_000
ITEM_BYTES = {
    "BOOL": 1,
    "U8": 1,
    "I8": 1,
    "U16": 2,
    "I16": 2,
    "F16": 2,
    "BF16": 2,
    "U32": 4,
    "I32": 4,
    "F32": 4,
    "U64": 8,
    "I64": 8,
    "F64": 8,
}
# Small enough that a block is still in the processor's cache when it is hashed.
_BLOCK_BYTES = 1 << 20


def damaged(why: str) -> DamagedError:
    return DamagedError(f"The file {why}.")


@dataclass(frozen=True, eq=False)
class Tensor:
    """Bytes in memory or in an open file. With `stored_rows`, it is the front of a longer buffer along axis 2."""

    dtype: str
    shape: tuple[int, ...]
    storage: memoryview | BinaryIO
    start: int = 0
    stored_rows: int | None = None

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * ITEM_BYTES[self.dtype]

    def first_rows(self, rows: int) -> "Tensor":
        shape = (*self.shape[:2], rows, *self.shape[3:])
        return replace(self, shape=shape, stored_rows=self.stored_rows or self.shape[2])

    def blocks(self) -> Iterator[memoryview]:
        for start, length in self._ranges():
            if isinstance(self.storage, memoryview):
                yield self.storage[start : start + length]
            else:
                block = memoryview(bytearray(length))
                _read_exactly(self.storage, block, start)
                yield block

    def digest(self) -> str:
        hasher = xxhash.xxh3_128()
        for block in self.blocks():
            hasher.update(block)
        return hasher.hexdigest()

    def read_into(self, target: "Tensor") -> str:
        """Fill a tensor in memory from this one in a file, and return the digest of what was read."""
        assert not isinstance(self.storage, memoryview) and self.nbytes == target.nbytes
        hasher = xxhash.xxh3_128()
        if self.stored_rows in (None, *self.shape[2:3]):
            position = self.start
            for block in target.blocks():
                _read_exactly(self.storage, block, position)
                hasher.update(block)
                position += len(block)
        else:
            for block, source in zip(target.blocks(), self.blocks(), strict=True):
                block[:] = source
                hasher.update(block)
        return hasher.hexdigest()

    def _ranges(self) -> Iterator[tuple[int, int]]:
        if not self.nbytes:
            return
        runs = 1 if self.stored_rows is None else self.shape[0] * self.shape[1]
        length = self.nbytes // runs
        stride = 0 if self.stored_rows is None else length // self.shape[2] * self.stored_rows
        for run in range(runs):
            for inner in range(0, length, _BLOCK_BYTES):
                yield self.start + run * stride + inner, min(_BLOCK_BYTES, length - inner)


@dataclass(frozen=True)
class Header:
    metadata: dict[str, str]
    tensors: dict[str, Tensor]
    missing_bytes: int


@dataclass(frozen=True)
class _Entry:
    dtype: str
    shape: tuple[int, ...]
    data_offsets: tuple[int, int]


def read_header(file: BinaryIO) -> Header:
    """A file cut short after its header is reported through `missing_bytes`, as its metadata can still be used."""
    size = os.fstat(file.fileno()).st_size
    if size == 0:
        raise damaged("is empty")
    lead = os.pread(file.fileno(), 9, 0)
    length = int.from_bytes(lead[:8], "little")
    if lead[8:] != b"{":
        raise damaged("is not in safetensors format")
    if length > MAX_HEADER_BYTES:
        raise damaged(f"claims an absurd header of {length:,} bytes")
    if 8 + length > size:
        raise damaged("is cut short inside its header")
    try:
        raw = msgspec.json.decode(os.pread(file.fileno(), length, 8), type=dict[str, msgspec.Raw])
        if len(raw) > MAX_TENSORS:
            raise damaged(f"claims more than {MAX_TENSORS:,} tensors")
        metadata = msgspec.json.decode(raw.pop("__metadata__", b"null"), type=dict[str, str] | None) or {}
        entries = {name: msgspec.json.decode(value, type=_Entry) for name, value in raw.items()}
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise damaged("has a damaged header") from error
    tensors: dict[str, Tensor] = {}
    end = 0
    for name, entry in sorted(entries.items(), key=lambda item: item[1].data_offsets):
        if entry.dtype not in ITEM_BYTES:
            raise damaged(f"holds numbers of a type that no cache has, {phrases.one_line(entry.dtype, 20)}")
        tensor = Tensor(entry.dtype, entry.shape, file, 8 + length + end)
        sane = len(entry.shape) <= 8 and all(0 <= side < 2**31 for side in entry.shape)
        if not sane or entry.data_offsets != (end, end + tensor.nbytes) or tensor.nbytes > 2**42:
            raise damaged("claims absurd sizes for its tensors")
        tensors[name] = tensor
        end += tensor.nbytes
    return Header(metadata, tensors, max(0, 8 + length + end - size))


def write(
    file: BinaryIO, tensors: Mapping[str, Tensor], metadata: Callable[[Mapping[Tensor, str]], dict[str, str]]
) -> Generator[int, None, None]:
    """Write and hash in one pass, yielding the bytes written after each tensor.

    `metadata` gets the tensors' digests. It is first called with blank ones, and must give text of the same length.
    """
    entries: dict[str, _Entry] = {}
    end = 0
    for name, tensor in tensors.items():
        entries[name] = _Entry(tensor.dtype, tensor.shape, (end, end + tensor.nbytes))
        end += tensor.nbytes

    def header(digests: Mapping[Tensor, str]) -> bytes:
        text = msgspec.json.encode({"__metadata__": metadata(digests), **entries})
        text += b" " * (-len(text) % 8)
        return len(text).to_bytes(8, "little") + text

    digests = dict.fromkeys(tensors.values(), "")
    length = len(header(digests))
    if length > MAX_HEADER_BYTES:
        raise BadInputError(
            "The text is too long to be stored with its cache.", "Split the sources between two caches."
        )
    file.seek(length)
    for tensor in tensors.values():
        hasher = xxhash.xxh3_128()
        for block in tensor.blocks():
            file.write(block)
            hasher.update(block)
        digests[tensor] = hasher.hexdigest()
        yield file.tell() - length
    file.seek(0)
    written = file.write(header(digests))
    assert written == length


def _read_exactly(file: BinaryIO, block: memoryview, position: int) -> None:
    while block:
        count = os.preadv(file.fileno(), [block], position)
        if count == 0:
            raise damaged("is cut short")
        block, position = block[count:], position + count
