"""What Preheat writes into a cache file beside the tensors. docs/format.md describes each field."""

from dataclasses import dataclass, field, replace
from functools import cache

import msgspec
import xxhash

from preheat.errors import TooNewError
from preheat.models.fingerprint import Fingerprint
from preheat.sources.document import Document, digest
from preheat.store.tensors import damaged

FORMAT = 1
FULL_PRECISION = 16
_SEAL = ',"seal":"{}"}}'
_SEAL_LENGTH = len(_SEAL.format("0" * 32))


@dataclass(frozen=True)
class Recipe:
    """How a cache is to be made. `chunk` is None for automatic.

    `thinking` and `reasoning_effort` are kept only for a template that states them before the document.
    """

    instructions: str = ""
    adapter: str | None = None
    chunk: int | None = None
    kv_bits: int | None = None
    max_kv_size: int | None = None
    thinking: bool | None = None
    reasoning_effort: str | None = None

    def with_precision(self, bits: int | None) -> "Recipe":
        """None changes nothing."""
        return self if bits is None else replace(self, kv_bits=None if bits == FULL_PRECISION else bits)


@dataclass(frozen=True, kw_only=True)
class Record:
    format: int = FORMAT
    id: str
    name: str
    note: str = ""
    created: float
    updated: float
    model: str
    revision: str | None = None
    fingerprint: Fingerprint | None = None
    eos_token: str | None = None
    mlx_lm: str = ""
    recipe: Recipe = Recipe()
    document: Document = field(default_factory=Document)
    opening: str = ""
    tokens: tuple[int, ...] = field(default=(), repr=False)
    token_starts: tuple[int, ...] = ()
    offset: int = 0
    reach: int = 0
    checksum: str = ""
    # Only an exported file sets it. In a library, the catalogue says what is private.
    is_private: bool = False

    @classmethod
    def blank(cls, recipe: Recipe) -> "Record":
        return cls(id="", name="", created=0, updated=0, model="", recipe=recipe)

    def with_instructions(self, instructions: str | None) -> "Record":
        """None changes nothing. New instructions change the opening, so the opening and the tokens are cleared."""
        if instructions is None or instructions == self.recipe.instructions:
            return self
        return replace(self, recipe=replace(self.recipe, instructions=instructions), opening="", tokens=())

    @property
    def total_tokens(self) -> int:
        return len(self.tokens) or self.offset

    @property
    def is_unread(self) -> bool:
        """Whether it has only its text and tokens so far, and no layers."""
        return bool(self.tokens) and not self.offset

    @property
    def read_digest(self) -> str:
        return digest(self.document.text[: self.reach])

    @property
    def lineage(self) -> str:
        """Caches of one lineage have the same KV state for the same tokens. Empty if that cannot be known."""
        traits = (self.fingerprint, self.recipe.kv_bits, self.recipe.max_kv_size, minor_version(self.mlx_lm))
        return xxhash.xxh3_64_hexdigest(msgspec.json.encode(traits)) if self.fingerprint else ""


@dataclass(frozen=True)
class _Version:
    format: int


def minor_version(version: str) -> str:
    return ".".join(version.split(".")[:2])


@cache
def installed_mlx_lm() -> str:
    """The installed version of mlx-lm, found without importing it."""
    from importlib.metadata import version

    return version("mlx-lm")


def made_by_another_mlx_lm(version: str) -> bool:
    return bool(version) and minor_version(version) != minor_version(installed_mlx_lm())


def encode(record: Record) -> str:
    """Encode the record with a checksum at the end, since a damaged token id is as harmful as a damaged tensor."""
    body = msgspec.json.encode(record)[:-1]
    return body.decode() + _SEAL.format(xxhash.xxh3_128_hexdigest(body))


def decode(text: str) -> Record:
    data = text.encode()
    try:
        if msgspec.json.decode(data, type=_Version).format > FORMAT:
            raise TooNewError("The file")
        record = msgspec.json.decode(data, type=Record)
    except (msgspec.DecodeError, RecursionError) as error:
        raise damaged("has a damaged description") from error
    sealed = text.endswith(_SEAL.format(xxhash.xxh3_128_hexdigest(data[:-_SEAL_LENGTH])))
    consistent = 0 <= record.offset <= record.total_tokens and len(record.token_starts) == len(record.document.spans)
    if not sealed or not consistent:
        raise damaged("has a damaged description")
    return record
