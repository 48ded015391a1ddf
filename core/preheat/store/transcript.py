"""A reply with its citations, and a chat as a Markdown file."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from preheat import phrases
from preheat.attribution import with_marks
from preheat.conversation import Ending
from preheat.errors import DiskError, reason
from preheat.sources.passages.find import NOTHING_CLOSE, SEEMS_SILENT
from preheat.store import atomic
from preheat.store.chats import LOST_TURN, SOURCES_CHANGED, Chat, Turn, sources_changed_before


def cited(turn: Turn) -> str:
    """The reply with its citations, as Copy puts it on the clipboard."""
    lines = [f"- {line}" for line in citations(turn) if line != NOTHING_CLOSE]
    silence = f"({SEEMS_SILENT})" if turn.warns_of_silence else ""
    consulted = " ".join([turn.consulted.describe(), *turn.notices]) if turn.consulted else ""
    reply = "\n\n".join(filter(None, [silence, with_marks(turn.reply, turn.marks).strip(), consulted]))
    return "\n".join([reply, "", "Passages:", *lines]) if lines else reply


def citations(turn: Turn) -> list[str]:
    passages = [f"{item.heading}: “{' '.join(item.text.split())}”" for item in turn.passages or ()]
    # A turn from before there were passages has only its quotations.
    doubtful = [quote for quote in turn.quotes if turn.passages is None or quote.shortened or not quote.found]
    nothing = [NOTHING_CLOSE] if turn.passages == () and turn.reply.strip() else []
    nothing += [phrases.not_in_the_text(turn.unsupported)] if turn.unsupported else []
    return passages + [f"“{phrases.one_line(quote.text, 120)}”: {quote.label}" for quote in doubtful] + nothing


def export_chat(chat: Chat, turns: Sequence[Turn], about: str, instructions: str, path: Path) -> None:
    try:
        with atomic.replacing(path) as file:
            file.write(as_markdown(chat, turns, about, instructions).encode())
    except OSError as error:
        raise DiskError(f"“{path.name}” could not be saved: {reason(error)}.", "Choose another place.") from error


def as_markdown(chat: Chat, turns: Sequence[Turn], about: str = "", instructions: str = "") -> str:
    from preheat.markdown import sanitise  # Imported late, since the parser is slow to load.

    date = f"Last reply: {datetime.fromtimestamp(chat.updated):%Y-%m-%d %H:%M}." if chat.updated else ""
    blocks = [f"# {phrases.as_markdown(chat.title)}", phrases.as_markdown(f"{about} {date}".strip())]
    if instructions:
        blocks += ["## Instructions", sanitise(instructions)]
    for position, turn in enumerate(turns):
        if turn.is_lost:
            blocks.append(f"*{LOST_TURN}*")
            continue
        if sources_changed_before(turns, position):
            blocks.append(f"*{SOURCES_CHANGED}*")
        blocks += ["## Question", sanitise(turn.question), "## Reply"]
        if reasoning := sanitise(turn.reasoning):
            blocks.append("\n".join(f"> {line}" for line in ["Reasoning:", "", *reasoning.split("\n")]))
        blocks += [f"*{SEEMS_SILENT}*" if turn.warns_of_silence else "", sanitise(with_marks(turn.reply, turn.marks))]
        if turn.consulted:
            blocks += map(phrases.as_markdown, (turn.consulted.describe(), *turn.notices))
        if turn.ending is not Ending.FINISHED:
            blocks.append("*This reply was stopped before its end.*")
        if lines := citations(turn):
            blocks += ["### Passages", "\n".join(f"- {phrases.as_markdown(line)}" for line in lines)]
    return "\n\n".join(filter(None, blocks)) + "\n"
