"""Chooses the size of a document's parts for a model on this computer, and splits the document."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass

from preheat.engine import backend
from preheat.engine.chat.reasoning import for_cache
from preheat.runtime.memory import not_enough_memory
from preheat.runtime.model_handle import ModelHandle
from preheat.runtime.needs import needs_of
from preheat.sources.document import Document
from preheat.sources.parts.cutting import cut
from preheat.steps import Steps
from preheat.store.record import Recipe, Record

# docs/tables.md has the reason for the share.
_USUAL_SHARE_OF_CONTEXT = 0.5
_LARGEST_USUAL_PART = 16_384
_MOST_ROOM_FOR_CHAT = 8192
# This is assumed for a model that does not state its context length.
_ASSUMED_CONTEXT = 32_768
# The rest of the memory is left for the rows of a batch, and for other apps.
_SHARE_OF_MEMORY = 0.85
_SMALLEST_PART = 256


@dataclass(frozen=True)
class TokenLimits:
    """A document of up to `whole` tokens stays in one piece. A longer one is cut into parts of up to `part` tokens."""

    whole: int
    part: int


def token_limits(handle: ModelHandle, recipe: Recipe, wanted: int | None) -> TokenLimits:
    """Only for the model thread."""
    handle.model.info.check(recipe)
    context = handle.model.info.context_tokens or max(_ASSUMED_CONTEXT, 2 * (wanted or 0))
    longest = context - min(context // 4, _MOST_ROOM_FOR_CHAT)
    smallest, room = min(_SMALLEST_PART, longest), _SHARE_OF_MEMORY * backend.capacity_bytes()
    fitting = bisect_right(range(1, longest + 1), room, key=lambda tokens: _memory_bytes(handle, recipe, tokens))
    if _memory_bytes(handle, recipe, smallest) > backend.capacity_bytes():
        raise not_enough_memory(_memory_bytes(handle, recipe, smallest))
    # With a size limit, the model would forget the start of a longer part.
    whole = min(max(fitting, smallest), wanted or longest, max(smallest, (recipe.max_kv_size or 2 * longest) * 3 // 4))
    usual = min(_LARGEST_USUAL_PART, max(smallest, int(context * _USUAL_SHARE_OF_CONTEXT)))
    return TokenLimits(whole, min(whole, wanted or usual))


def split(
    handle: ModelHandle, record: Record, limits: TokenLimits, earlier: Sequence[Document]
) -> Steps[list[Document]]:
    """Split the record's document, and keep the cuts of its `earlier` parts. Run this in the background."""
    whole = record.document

    def count(part: Document) -> int:
        return tokens_of(handle, record, part)

    may_fit = not any(part.is_part for part in earlier) and len(whole.text) < 100 * limits.whole
    if may_fit and count(whole) <= limits.whole:
        return [whole]
    return (yield from cut(whole, limits.part, count, [part for part in earlier if part.is_part]))


def tokens_of(handle: ModelHandle, record: Record, document: Document) -> int:
    """The length of a cache of this document, with the record's instructions and opening."""
    mode = for_cache(handle.reasoning, record.recipe).mode
    return len(handle.prompter.document_tokens(document, record.recipe.instructions, mode, record.opening).tokens)


def _memory_bytes(handle: ModelHandle, recipe: Recipe, tokens: int) -> int:
    return handle.model.bytes + needs_of(handle, Record.blank(recipe), tokens).memory_bytes
