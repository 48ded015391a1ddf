"""Removes text that came from erased caches from a turn of a chat with several caches."""

import re
from collections.abc import Set
from dataclasses import replace
from itertools import compress

from preheat.store.chats import Turn

ERASED = "*This reply was erased with its document.*"


def without_passages(turn: Turn, caches: Set[str]) -> Turn:
    """Remove the passages and quotations from these caches, and keep the reply's text."""
    gone = {each.number for each in turn.passages or () if each.cache in caches and each.number}
    return replace(
        turn,
        quotes=tuple(each for each in turn.quotes if each.cache not in caches),
        passages=turn.passages and tuple(each for each in turn.passages if each.cache not in caches),
        marks=tuple(each for each in turn.marks if each.number not in gone),
        earlier=tuple(without_passages(each, caches) for each in turn.earlier),
    )


def without_replies(turn: Turn, caches: Set[str], *, is_their_collection: bool = False) -> Turn:
    """Remove what these caches replied, as well as their passages and quotations.

    A reply that mixes them with others is removed whole. So is one that records no sources, as an interrupted one may
    not, if the chat is with these caches' own collection.
    """
    earlier = tuple(without_replies(each, caches, is_their_collection=is_their_collection) for each in turn.earlier)
    turn = without_passages(replace(turn, earlier=earlier), caches)
    is_of_unknown_origin = not turn.caches and not turn.consulted and bool(turn.reply or turn.reasoning)
    if not caches.isdisjoint(turn.sources) or (is_their_collection and is_of_unknown_origin):
        # The ids stay, so that the chat stays private if one of them was.
        parts, consulted = tuple((id, "") for id in sorted(turn.caches)), turn.consulted and turn.consulted.unnamed()
        turn = replace(turn, reply=ERASED, reasoning="", parts=parts, sources=(), consulted=consulted)
        return replace(turn, notices=(), quotes=(), unsupported=(), marks=())
    if not (replies := {reply for part, reply in turn.parts if part in caches and reply}):
        return turn
    for reply in sorted(replies, key=len, reverse=True):
        turn = _cut(turn, reply, [part in caches for part, said in turn.parts if said == reply])
    return replace(
        turn,
        parts=tuple((part, "" if part in caches else reply) for part, reply in turn.parts),
        unsupported=tuple(figure for figure in turn.unsupported if figure in turn.reply),
        # The reasoning mixes all parts, and a notice may quote a reply.
        reasoning="",
        notices=tuple(notice for notice in turn.notices if "“" not in notice),
    )


def _cut(turn: Turn, reply: str, are_erased: list[bool]) -> Turn:
    """Replace a part's reply where it is a whole block of the turn's. `are_erased` has a flag per part that gave it.

    If several parts gave it and their blocks cannot be told apart, all of those blocks are replaced.
    """
    starts = [match.start() for match in re.finditer(rf"(?:\A|(?<=\n\n)){re.escape(reply)}(?=\n\n|\Z)", turn.reply)]
    if len(starts) == len(are_erased):
        starts = list(compress(starts, are_erased))
    for start in reversed(starts):
        end, shift = start + len(reply), len(ERASED) - len(reply)
        before = (each for each in turn.quotes if each.reply_end <= start)
        after = (replace(each, reply_end=each.reply_end + shift) for each in turn.quotes if each.reply_end > end)
        turn = replace(turn, reply=turn.reply[:start] + ERASED + turn.reply[end:], quotes=(*before, *after))
    return turn
