"""The commands and their options. docs/scripting.md is their reference."""

import io
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from preheat.answers.table_files import check_not_questions
from preheat.api import Preheat
from preheat.cli import new, serve
from preheat.cli.options import (
    MODEL_HELP,
    CacheThinking,
    Effort,
    Json,
    MaxTokens,
    NoLookup,
    OptionalModel,
    Penalty,
    Share,
    Sources,
    Stops,
    Target,
    Targets,
    Temperature,
    Thinking,
    TopK,
)
from preheat.cli.terminal import inputs, run, standard_input
from preheat.results import Table
from preheat.store.layouts import Layout
from preheat.store.listing import Cache, Collection
from preheat.store.settings import Home
from preheat.store.store import Store
from preheat.version import __version__

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Read a long document into a local language model once, and ask about it at once ever after."""


app.command()(new.create)
app.command()(new.collect)
app.command()(new.estimate)


@app.command()
def read(sources: Sources, json: Json = False) -> None:
    """Print the text that a model would be given, and say what is left out. It needs no model."""
    run(json, lambda preheat: preheat.read(inputs(sources)))


@app.command()
def resume(cache: Target, json: Json = False) -> None:
    """Read the rest of a partial cache or collection, or of a stopped update or rebuild."""
    run(json, lambda preheat: preheat.resume(cache))


@app.command()
def update(
    cache: Target,
    add: Annotated[list[str] | None, typer.Option(metavar="SOURCE", help="Add a source. May be repeated.")] = None,
    add_cache: Annotated[
        list[str] | None, typer.Option(metavar="CACHE", help="Put a cache into the collection. May be repeated.")
    ] = None,
    remove: Annotated[
        list[str] | None, typer.Option(metavar="SOURCE", help="Remove a source, by path or name. May be repeated.")
    ] = None,
    relink: Annotated[
        tuple[str, str] | None, typer.Option(metavar="OLD NEW", help="Say where a file or a folder has moved.")
    ] = None,
    instructions: Annotated[str | None, typer.Option(help="Replace the instructions; empty text removes them.")] = None,
    join: Annotated[
        list[str] | None,
        typer.Option(metavar="DOCUMENT", help="Read this document together with it, and last. May be repeated."),
    ] = None,
    separate: Annotated[bool, typer.Option("--separate", help="Make documents again of what was joined.")] = False,
    json: Json = False,
) -> None:
    """Follow changed sources, reading again from the first changed token. With an option, do only that."""
    edits: dict[str, Any] = {"remove": remove or (), "relink": relink, "instructions": instructions}
    edits |= {"join": join or (), "separate": separate}
    run(json, lambda preheat: preheat.update(cache, add=inputs(add or []), add_caches=add_cache or [], **edits))


@app.command()
def rebuild(
    targets: Targets,
    model: OptionalModel = None,
    kv_bits: Annotated[Literal[4, 8, 16] | None, typer.Option(help="The KV precision; 16 is full precision.")] = None,
    thinking: CacheThinking = None,
    reasoning_effort: Effort = None,
    json: Json = False,
) -> None:
    """Read the stored text again, as with another model. Names, chats, tables, ticks and corrections stay."""
    given: Any = targets if len(targets) > 1 else targets[0]
    options: dict[str, Any] = {"kv_bits": kv_bits, "thinking": thinking, "reasoning_effort": reasoning_effort}
    run(
        json,
        lambda preheat: preheat.rebuild(given, model=model, **options),
        {} if len(targets) == 1 else {"each": True},
    )


@app.command("keep-current")
def keep_current(
    cache: Target,
    off: Annotated[bool, typer.Option("--off", help="Stop following its files.")] = False,
    tables: Annotated[bool, typer.Option("--tables", help="Answer its tables' outdated cells again too.")] = False,
    json: Json = False,
) -> None:
    """Have the window and serve update a cache or a collection when its files change."""
    run(json, lambda preheat: preheat.keep_current(cache, not off, tables=tables))


@app.command("list")
def list_caches(
    collections: Annotated[bool, typer.Option("--collections", help="List the collections instead.")] = False,
    deleted: Annotated[bool, typer.Option("--deleted", help="List what restore can bring back instead.")] = False,
    json: Json = False,
) -> None:
    """List the library's caches."""
    call = Preheat.deleted if deleted else Preheat.collections if collections else Preheat.caches
    run(json, call, {"collections": collections, "deleted": deleted})


@app.command()
def show(
    cache: Target, text: Annotated[bool, typer.Option("--text", help="Add its text.")] = False, json: Json = False
) -> None:
    """Describe a cache or a collection."""
    extra: dict[str, object] = {}

    def call(preheat: Preheat) -> Cache | Collection:
        found, store = preheat.find(cache), Store(Home())
        extra["changes"] = store.use(lambda library: library.changes(library.resolve(found.id), store.home.ocr_cache))
        extra["private"] = store.use(lambda library: found.id in library.privacy.hidden())
        upkeep = store.use(lambda library: library.upkeep.for_target(found.id))
        extra["not_updated_because"] = upkeep.pause or upkeep.wait if upkeep else ""
        extra["notices"] = preheat.notices(found)
        if text:
            extra["text"] = preheat.text(found)
        return found

    run(json, call, extra)


@app.command()
def ask(
    cache: Target,
    question: Annotated[str, typer.Argument(metavar="QUESTION", help="- reads it from standard input.")],
    chat: Annotated[str | None, typer.Option(metavar="ID", help="Continue this chat.")] = None,
    together_with: Annotated[
        list[str] | None, typer.Option("--with", metavar="TARGET", help="Ask this one too. May be repeated.")
    ] = None,
    each: Annotated[bool, typer.Option("--each", help="Give one reply for each document.")] = False,
    overview: Annotated[
        bool | None,
        typer.Option(
            "--overview/--look-up", help="Answer from summaries, or from passages. Else the question decides."
        ),
    ] = None,
    ask_all: Annotated[
        bool, typer.Option("--ask-all", help="Look through every document, however long it takes.")
    ] = False,
    temperature: Temperature = None,
    top_p: Share = None,
    top_k: TopK = None,
    min_p: Share = None,
    repetition_penalty: float | None = None,
    presence_penalty: Penalty = None,
    frequency_penalty: Penalty = None,
    stop: Stops = None,
    seed: int | None = None,
    max_tokens: MaxTokens = None,
    thinking: Thinking = None,
    reasoning_effort: Effort = None,
    no_save: Annotated[
        bool, typer.Option("--no-save", help="Keep the question and its reply out of the library.")
    ] = False,
    no_lookup: NoLookup = False,
    json: Json = False,
) -> None:
    """Ask a question. Options that are left out take the model's defaults."""
    run(
        json,
        lambda preheat: preheat.ask(
            cache,
            standard_input().text.strip() if question == "-" else question,
            chat=chat,
            temperature=temperature,
            top_p=top_p,
            top_k=top_k,
            repetition_penalty=repetition_penalty,
            seed=seed,
            max_tokens=max_tokens,
            thinking=thinking,
            lookup=False if no_lookup else None,
            reasoning_effort=reasoning_effort,
            min_p=min_p,
            presence_penalty=presence_penalty,
            frequency_penalty=frequency_penalty,
            stop=stop,
            save=not no_save,
            together_with=together_with or (),
            each=each,
            overview=overview,
            ask_all=ask_all,
        ),
    )


@app.command()
def table(
    targets: Targets,
    questions: Annotated[
        str,
        typer.Option(
            metavar="FILE",
            help="One a line, which may end in [yes/no], [number], [date] or [a | b]. - is standard input.",
        ),
    ],
    output: Annotated[Path | None, typer.Option(metavar="FILE", help="Also save it as .xlsx or .csv.")] = None,
    batch: Annotated[int | None, typer.Option(min=1, help="Questions at a time. Measured if left out.")] = None,
    temperature: Temperature = None,
    top_p: Share = None,
    top_k: TopK = None,
    min_p: Share = None,
    repetition_penalty: float | None = None,
    presence_penalty: Penalty = None,
    frequency_penalty: Penalty = None,
    stop: Stops = None,
    seed: int | None = None,
    max_tokens: MaxTokens = None,
    thinking: Thinking = None,
    reasoning_effort: Effort = None,
    no_lookup: NoLookup = False,
    json: Json = False,
) -> None:
    """Ask every document every question. Unless told otherwise, it takes the likeliest reply, without thinking."""

    def call(preheat: Preheat) -> Table | None:
        if output and questions == "-":
            check_not_questions(output, "/dev/stdin")
        return preheat.table(
            targets,
            inputs([questions])[0],
            output=output,
            batch=batch,
            lookup=False if no_lookup else None,
            temperature=temperature,
            top_p=top_p,
            top_k=top_k,
            min_p=min_p,
            repetition_penalty=repetition_penalty,
            presence_penalty=presence_penalty,
            frequency_penalty=frequency_penalty,
            stop=stop,
            seed=seed,
            max_tokens=max_tokens,
            thinking=thinking,
            reasoning_effort=reasoning_effort,
        )

    run(json, call)


@app.command("import")
def import_file(file: Path, model: OptionalModel = None, json: Json = False) -> None:
    """Copy an archive, or a cache file from Preheat or mlx-lm, into the library."""
    run(json, lambda preheat: preheat.import_file(file, model=model))


@app.command()
def export(
    targets: Targets,
    file: Annotated[Path, typer.Argument(help="A .preheat archive, or with any other suffix one cache's file.")],
    format: Layout = Layout.CURRENT,
    text_only: Annotated[bool, typer.Option("--text-only", help="Leave out what the model computed.")] = False,
    with_chats: Annotated[bool, typer.Option("--with-chats", help="Put the chats into the archive.")] = False,
    json: Json = False,
) -> None:
    """Write an archive for another library, or a cache's file for mlx-lm. Both contain the sources' text."""
    run(json, lambda preheat: preheat.export(targets, file, format=format, text_only=text_only, with_chats=with_chats))


@app.command()
def verify(cache: Target, json: Json = False) -> None:
    """Check the checksum of each cache, and the fingerprint of its model."""
    run(json, lambda preheat: preheat.verify(cache))


@app.command()
def locate(cache: Target, model: Annotated[str, typer.Argument(help=MODEL_HELP)], json: Json = False) -> None:
    """Tell a cache where its model or adapter is now. A Hugging Face id is downloaded if need be."""
    run(json, lambda preheat: preheat.locate(cache, model))


@app.command()
def trust(model: Annotated[str, typer.Argument(help=MODEL_HELP)], json: Json = False) -> None:
    """Agree to run the Python code that comes with a model."""
    run(json, lambda preheat: preheat.trust_code(model))


@app.command()
def delete(
    cache: Target,
    erase: Annotated[bool, typer.Option("--erase", help="Erase it for good instead, with its chats.")] = False,
    keep_replies: Annotated[
        bool, typer.Option("--keep-replies", help="With --erase, keep what replies to its collection say of it.")
    ] = False,
    json: Json = False,
) -> None:
    """Move a cache or a collection to the Trash, without asking."""
    run(
        json,
        lambda preheat: preheat.delete(cache, erase=erase, keep_replies=keep_replies),
        {"deleted": True, "erased": erase},
    )


@app.command()
def restore(
    cache: Annotated[str, typer.Argument(metavar="CACHE", help="An id or a name, as in list --deleted.")],
    json: Json = False,
) -> None:
    """Bring back a cache, a collection, a chat or a table that was deleted in the last 30 days."""
    run(json, lambda preheat: preheat.restore(cache))


@app.command()
def free(cache: Target, json: Json = False) -> None:
    """Free a cache's disk space, and keep its text, chats and tables. Resume reads it again."""
    run(json, lambda preheat: preheat.free(cache))


@app.command()
def search(
    words: Annotated[list[str], typer.Argument(metavar="WORDS", help="A hit has all of them. There are no operators.")],
    rebuild: Annotated[bool, typer.Option("--rebuild", help="Make the index again first.")] = False,
    json: Json = False,
) -> None:
    """Search names, notes, the documents' text, chats and tables."""
    run(json, lambda preheat: preheat.search(" ".join(words), rebuild=rebuild), {"hits": True})


@app.command()
def private(
    cache: Target, off: Annotated[bool, typer.Option("--off", help="Show it again.")] = False, json: Json = False
) -> None:
    """Hide a cache or a collection from the server and from MCP."""
    run(json, lambda preheat: preheat.set_private(cache, not off), {"private": not off})


app.command()(serve.serve)
app.command()(serve.mcp)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # The terminal may be set to ASCII.
    app(prog_name="preheat-cli")
