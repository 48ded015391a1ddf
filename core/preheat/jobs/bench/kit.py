"""A model's tokenizer, fingerprint and network, each opened when it is first needed."""

import os
import threading
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from preheat.conversation import ReasoningOffer, Sampling
from preheat.engine import backend
from preheat.engine.chat.prompt import Prompter
from preheat.engine.chat.reasoning import offer_of
from preheat.engine.model import Model, open_model
from preheat.errors import BusyError
from preheat.events import Notice, Stage
from preheat.models.fingerprint import DigestMemory, Fingerprint, fingerprint
from preheat.models.folder import ModelFolder, title
from preheat.steps import OnStop, Steps, call_aside

_TEMPERATURE = 0.4
_REPLY_TOKENS = 1024
_REASONING_REPLY_TOKENS = 8192


@dataclass(eq=False)
class Kit:
    """A model as its files were at `stamp`. Only `model` has arrays; the rest may be used on the file lane."""

    folder: ModelFolder
    adapter: str | None
    eos_token: str | None
    trust_code: bool
    stamp: tuple[object, ...]
    is_loaded: bool = False
    token_counts: dict[tuple[str, str], int] = field(default_factory=dict)
    _model: Model | None = None
    _fingerprint: Fingerprint | None = None
    _hashing: threading.Lock = field(default_factory=threading.Lock)

    @cached_property
    def prompter(self) -> Prompter:
        return Prompter(self.folder, trust_code=self.trust_code, eos_token=self.eos_token)

    @cached_property
    def reasoning(self) -> ReasoningOffer:
        return offer_of(self.prompter.template)

    @property
    def model(self) -> Model:
        """Do not keep it past a yield without a hold on the kit, or its memory could not be given back."""
        if self._model is None:
            self._model = open_model(self.folder, self.adapter, trust_code=self.trust_code)
        return self._model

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
            min_p=stated("min_p", 0.0),
            presence_penalty=0.0,
            frequency_penalty=0.0,
            max_tokens=int(
                stated("max_new_tokens", _REASONING_REPLY_TOKENS if self.prompter.marks.is_declared else _REPLY_TOKENS)
            ),
        )

    def open_tokenizer(self) -> Steps[None]:
        """On the file lane, since a large one takes seconds."""
        if "default_sampling" not in vars(self):
            yield from call_aside(
                lambda: (self.reasoning, self.prompter.count("."), self.default_sampling), OnStop.ABANDON
            )

    def identify(self, memory: DigestMemory) -> Steps[Fingerprint]:
        """For the file lane. Jobs that want the same model wait for one reading of its weights."""
        with self._hashing:
            if self._fingerprint is None:
                self._fingerprint = yield from fingerprint(self.folder, self.adapter, memory)
            return self._fingerprint

    def bytes_to_load(self) -> int:
        return 0 if self.is_loaded else self.model.bytes

    def load(self) -> Steps[None]:
        if self.is_loaded:
            return
        yield Stage(f"Loading {title(self.folder.model)}")
        if warning := backend.warning():
            yield Notice(warning)
        yield from self.model.load()
        if (yield from call_aside(lambda: stamp_of(self.folder, self.adapter))) != self.stamp:
            raise BusyError(f"The files of {title(self.folder.model)} changed while the job waited.", "Try again.")
        self.is_loaded = True

    def unload(self) -> None:
        self._model, self.is_loaded = None, False


def stamp_of(folder: ModelFolder, adapter: str | None) -> tuple[object, ...]:
    """Changes whenever one of the files does."""
    folders = [folder.path, *([Path(adapter)] if adapter else [])]
    files = sorted(file for path in folders for file in path.glob("*") if os.path.isfile(file))
    return tuple((file, (status := file.stat()).st_size, status.st_mtime_ns, status.st_ctime_ns) for file in files)
