"""The arguments and options that several commands share."""

from typing import Annotated, Literal

import typer

from preheat.conversation import EFFORTS

TARGET_HELP = "A cache, a document or a collection: an id, a unique start of one, or a name."
Target = Annotated[str, typer.Argument(metavar="TARGET", help=TARGET_HELP)]
Targets = Annotated[list[str], typer.Argument(metavar="TARGET...", help=TARGET_HELP)]
Sources = Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Files and folders; - is standard input.")]
MODEL_HELP = "A Hugging Face id or a folder."
Model = Annotated[str, typer.Option("--model", help=MODEL_HELP)]
OptionalModel = Annotated[str | None, typer.Option("--model", help=MODEL_HELP)]
Name = Annotated[str, typer.Option(help="The cache's name in the library.")]
Instructions = Annotated[str, typer.Option(help="Standing instructions, read before the sources.")]
Adapter = Annotated[str | None, typer.Option(metavar="DIR", help="A LoRA adapter's folder.")]
Chunk = Annotated[int | None, typer.Option(min=1, help="Tokens to read at a time. Automatic if left out.")]
KvBits = Annotated[Literal[4, 8] | None, typer.Option(help="Quantise keys and values: smaller, a little less exact.")]
MaxKvSize = Annotated[int | None, typer.Option(min=1, help="Keep only this many tokens; earlier text is forgotten.")]
EditedLast = Annotated[bool, typer.Option("--edited-last", help="Put recently changed files last, for cheap updates.")]
CacheThinking = Annotated[
    bool | None, typer.Option(help="For a model that is told before the document. Off unless given.")
]
Effort = Annotated[str | None, typer.Option(metavar="LEVEL", help=f"Where the model has one: {', '.join(EFFORTS)}.")]
Temperature = Annotated[float | None, typer.Option(min=0, help="0 always takes the likeliest token.")]
Share = Annotated[float | None, typer.Option(min=0, max=1)]
TopK = Annotated[int | None, typer.Option(min=0)]
Penalty = Annotated[float | None, typer.Option(min=-2, max=2)]
Stops = Annotated[list[str] | None, typer.Option(metavar="TEXT", help="End the reply here. May be repeated.")]
MaxTokens = Annotated[int | None, typer.Option(min=1, help="The longest reply.")]
Thinking = Annotated[bool | None, typer.Option(help="Off unless given, where the model has a switch.")]
NoLookup = Annotated[bool, typer.Option("--no-lookup", help="Do not draft tokens from the document.")]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON, and progress as JSON lines on stderr.")]
