"""Gets from a model's name to its files, and from its files to a tokenizer and a network."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from preheat.conversation import Sampling
from preheat.engine.chat.prompt import Prompter
from preheat.engine.model import Model, open_model
from preheat.errors import Fix, NotFoundError
from preheat.events import Stage, Steps
from preheat.models.download import ask_hub, download
from preheat.models.folder import ModelFolder, find_on_disk, title

_TEMPERATURE = 0.4
_REPLY_TOKENS = 1024
_REASONING_REPLY_TOKENS = 8192


@dataclass(eq=False)
class Kit:
    """A model as its files were at `stamp`. Its parts are opened when first needed."""

    folder: ModelFolder
    adapter: str | None
    eos_token: str | None
    trust_code: bool
    stamp: tuple[object, ...]
    is_loaded: bool = False
    token_counts: dict[tuple[str, str], int] = field(default_factory=dict)

    @cached_property
    def prompter(self) -> Prompter:
        return Prompter(self.folder, trust_code=self.trust_code, eos_token=self.eos_token)

    @cached_property
    def model(self) -> Model:
        return open_model(self.folder, self.adapter, trust_code=self.trust_code)

    @cached_property
    def default_sampling(self) -> Sampling:
        config = self.folder.read_json("generation_config.json")

        def stated(name: str, default: float) -> float:
            value = config.get(name)
            return value if isinstance(value, int | float) else default

        return Sampling(
            temperature=0.0 if config.get("do_sample") is False else stated("temperature", _TEMPERATURE),
            top_p=stated("top_p", 1.0),
            top_k=max(0, int(stated("top_k", 0))),
            repetition_penalty=stated("repetition_penalty", 1.0),
            max_tokens=int(
                stated("max_new_tokens", _REASONING_REPLY_TOKENS if self.prompter.marks.is_declared else _REPLY_TOKENS)
            ),
        )


def stamp_of(folder: ModelFolder, adapter: str | None) -> tuple[object, ...]:
    """Changes whenever one of the files does."""
    folders = [folder.path, *([Path(adapter)] if adapter else [])]
    files = sorted(file for path in folders for file in path.glob("*") if os.path.isfile(file))
    return tuple((file, (status := file.stat()).st_size, status.st_mtime_ns, status.st_ctime_ns) for file in files)


def fetch(model: str, revision: str | None = None, *, weights: bool = True) -> Steps[ModelFolder]:
    """For a model that the user named: download it if it is not here."""
    if folder := find_on_disk(model, revision, weights=weights):
        return folder
    yield Stage(f"Looking for {title(model)}")
    return (yield from download(ask_hub(model, revision), weights=weights))


def on_disk(model: str, revision: str | None, *, weights: bool = True) -> ModelFolder:
    """For a model that a file named, which never starts a download."""
    if not model:
        raise NotFoundError("The cache does not say which model made it.", "Locate the model.", Fix.LOCATE_MODEL)
    if folder := find_on_disk(model, revision, weights=weights):
        return folder
    cause = f"The model {model} is not on this computer."
    raise NotFoundError(cause, "Download it, or locate a copy.", Fix.DOWNLOAD_MODEL, Fix.LOCATE_MODEL, subject=model)
