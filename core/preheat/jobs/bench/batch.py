"""Draws several replies from a leased cache at once, where that is possible and pays."""

from collections.abc import Sequence

from preheat.engine import backend, decode, together
from preheat.engine.prefill import WORK_BYTES
from preheat.engine.state import common_prefix
from preheat.events import ReplyText
from preheat.jobs.bench.memory import LiveCache
from preheat.jobs.bench.reply import Reply
from preheat.steps import Steps

# A pass reads at most this many tokens in all, so that it takes about as long as a build's chunk.
_TOKENS_IN_A_PASS = 256
_SHARE_OF_FREE_MEMORY = 0.5


def batch_size(live: LiveCache, replies: Sequence[Reply], wanted: int | None) -> int:
    """`wanted` fixes it, as far as the model and the memory allow."""
    model, recipe, offset = live.kit.model, live.record.recipe, live.record.offset
    if len(replies) == 1 or wanted == 1 or not together.can_share(model, recipe):
        return 1
    own_tokens = max(len(reply.prompt) + reply.limit for reply in replies) - offset
    anatomy = model.anatomy
    row_bytes = anatomy.cache_bytes(recipe, own_tokens) + anatomy.snapshot_bytes(recipe, offset)
    row_bytes += anatomy.score_bytes(1, offset) + 8 * anatomy.vocabulary_size
    fitting = int(_SHARE_OF_FREE_MEMORY * (backend.capacity_bytes() - backend.used_bytes()) / row_bytes)
    most = max(1, min(len(replies), fitting, wanted or together.MOST_ROWS))
    if wanted or most == 1:
        return most
    setup = (recipe.kv_bits, recipe.max_kv_size, offset.bit_length())
    largest_tried, fastest = model.batch_sizes.get(setup, (0, 1))
    if most > largest_tried:
        live.state.rewind(offset)
        fastest = together.fastest_size(live.state, most)
        model.batch_sizes[setup] = (most, fastest)
    return min(fastest, most)


def generate_together(live: LiveCache, replies: Sequence[Reply]) -> Steps[None]:
    """Whatever the prompts have in common is read once, before they part."""
    state, first = live.state, replies[0].prompt
    shared = min(min(common_prefix(first, reply.prompt), len(reply.prompt) - 1) for reply in replies)
    yield from decode.read_shared(state, first[:shared])
    owners = {reply.as_row(shared): reply for reply in replies}
    pass_tokens = min(_TOKENS_IN_A_PASS, WORK_BYTES // max(1, live.kit.model.anatomy.score_bytes(1, shared)))
    for gained in together.decode_together(state, list(owners), live.kit.prompter.marks.end_tokens, pass_tokens):
        for row in gained:
            owners[row].add(row.reply[-1])
            row.has_ended |= owners[row].has_met_a_stop
        for row in [row for row in owners if row.has_ended]:
            owners.pop(row).close(has_run_out=True)
        yield ReplyText("")
