"""Fetches a model into the Hugging Face cache, where other tools find it too."""

import hashlib
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import httpx2
import huggingface_hub as hub
from filelock import FileLock, Timeout
from huggingface_hub import errors
from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

from preheat import phrases
from preheat.errors import (
    BusyError,
    DiskError,
    NetworkError,
    NotAllowedError,
    NotFoundError,
    UnsupportedError,
    reason,
)
from preheat.events import Stage, Steps
from preheat.models.folder import ModelFolder, gguf_only, repository_folder, title

_WEIGHTS = "model*.safetensors"
_SMALL = ("*.json", "*.py", "*.txt", "*.jinja", "*.tiktoken", "*.model")
_BLOCK_BYTES = 1 << 20
_TIMEOUT_SECONDS = 20


@dataclass(frozen=True)
class Offer:
    """What the hub has for one revision of a model. `weights` maps file names to sizes."""

    model: str
    revision: str
    small_files: tuple[str, ...]
    weights: dict[str, int]


def ask_hub(model: str, revision: str | None = None) -> Offer:
    with _explained(model):
        info = hub.HfApi().model_info(model, revision=revision, timeout=_TIMEOUT_SECONDS)
        names = [file.rfilename for file in info.siblings or ()]
        top = [name for name in names if "/" not in name]
        weights = [name for name in top if fnmatch(name, _WEIGHTS)]
        if not weights and any(name.lower().endswith(".gguf") for name in names):
            raise gguf_only(model)
        if not weights or "config.json" not in top or info.sha is None:
            raise UnsupportedError(f"{model} has no weights that MLX can load.", "Choose its MLX version.")
        small = tuple(name for name in top if any(fnmatch(name, pattern) for pattern in _SMALL))
        return Offer(model, info.sha, small, {name: _metadata(model, name, info.sha).size or 0 for name in weights})


def download(offer: Offer, *, weights: bool = True) -> Steps[ModelFolder]:
    """Without `weights`, fetch only the config and the tokenizer."""
    hub.utils.disable_progress_bars()  # type: ignore[attr-defined]
    repository = repository_folder(offer.model)
    with _explained(offer.model):
        # The config comes last, since a snapshot that has one is taken to have its tokenizer too.
        for name in sorted(offer.small_files, key=lambda name: name == "config.json"):
            yield Stage(f"Fetching the description of {title(offer.model)}")
            hub.hf_hub_download(offer.model, name, revision=offer.revision, etag_timeout=_TIMEOUT_SECONDS)
        if weights:
            yield from _download_weights(offer, repository)
        main = repository / "refs" / "main"
        if not main.exists():
            main.parent.mkdir(exist_ok=True)
            main.write_text(offer.revision)
    return ModelFolder(offer.model, repository / "snapshots" / offer.revision, offer.revision)


def _download_weights(offer: Offer, repository: Path) -> Steps[None]:
    label, total = f"Downloading {title(offer.model)}", sum(offer.weights.values())
    yield Stage(label, 0, total, in_bytes=True, is_download=True)
    started, done, fetched = time.monotonic(), 0, 0
    for name, size in offer.weights.items():
        if not (repository / "snapshots" / offer.revision / name).exists():
            for have, new in _fetch_blob(offer, name, repository / "blobs"):
                fetched += new
                left = (total - done - have) * (time.monotonic() - started) / fetched if fetched else None
                yield Stage(label, done + have, total, in_bytes=True, is_download=True, seconds_left=left)
            # With the blob in place, this only links it into the snapshot.
            hub.hf_hub_download(offer.model, name, revision=offer.revision, etag_timeout=_TIMEOUT_SECONDS)
        done += size


def _fetch_blob(offer: Offer, name: str, blobs: Path) -> Iterator[tuple[int, int]]:
    """Yield the bytes held and those just fetched. Unlike huggingface_hub 2.8, keep an interrupted file."""
    etag, size = Path(_metadata(offer.model, name, offer.revision).etag or name).name, offer.weights[name]
    blob, partial = blobs / etag, blobs / f"{etag}.preheat.incomplete"
    if blob.exists():
        return
    with FileLock(blobs.parent.parent / ".locks" / blobs.parent.name / f"{etag}.lock", timeout=0):
        with partial.open("a+b") as file:
            if size - file.tell() > shutil.disk_usage(blobs).free:
                cause = f"{title(offer.model)} needs {phrases.size(size)} of disk space, and there is less."
                raise DiskError(cause, "Free some space and try again.")
            sha256 = hashlib.sha256()
            file.seek(0)
            while block := file.read(_BLOCK_BYTES * 16):
                sha256.update(block)
                yield file.tell(), 0
            if file.tell() < size:
                url = hub.hf_hub_url(offer.model, name, revision=offer.revision)
                headers = build_hf_headers() | {"Range": f"bytes={file.tell()}-", "Accept-Encoding": "identity"}
                with hub.get_session().stream(
                    "GET", url, headers=headers, follow_redirects=True, timeout=_TIMEOUT_SECONDS
                ) as response:
                    hf_raise_for_status(response)
                    if response.status_code != httpx2.codes.PARTIAL_CONTENT:
                        file.seek(0)
                        file.truncate()
                        sha256 = hashlib.sha256()
                    for block in response.iter_bytes(_BLOCK_BYTES):
                        file.write(block)
                        sha256.update(block)
                        yield file.tell(), len(block)
        # The hub names a large file after its SHA-256.
        if partial.stat().st_size != size or (len(etag) == 64 and sha256.hexdigest() != etag):
            partial.unlink()
            raise NetworkError(f"The download of {offer.model} arrived damaged.", "Try again.")
        partial.replace(blob)


def _metadata(model: str, name: str, revision: str) -> hub.HfFileMetadata:
    return hub.get_hf_file_metadata(hub.hf_hub_url(model, name, revision=revision), timeout=_TIMEOUT_SECONDS)


@contextmanager
def _explained(model: str) -> Iterator[None]:
    try:
        yield
    except errors.GatedRepoError as error:
        remedy = f"Accept its terms at huggingface.co/{model}, sign in with “hf auth login”, and try again."
        raise NotAllowedError(f"{model} is a gated model.", remedy) from error
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError, errors.HFValidationError) as error:
        remedy = "Check the spelling. For a private model, sign in with “hf auth login”."
        raise NotFoundError(f"There is no folder and no Hugging Face model named “{model}”.", remedy) from error
    except errors.HfHubHTTPError as error:
        cause = f"Hugging Face would not hand over {model} (HTTP {error.response.status_code})."
        raise NetworkError(cause, "Check the model's name, or try again later.") from error
    except (httpx2.TransportError, errors.OfflineModeIsEnabled, errors.LocalEntryNotFoundError) as error:
        remedy = "Check your connection and try again; a download carries on where it stopped."
        raise NetworkError(f"{model} is not on this computer, and Hugging Face cannot be reached.", remedy) from error
    except Timeout as error:
        raise BusyError(f"{model} is already being downloaded.", "Try again when that has finished.") from error
    except OSError as error:
        raise DiskError(f"The download of {model} failed: {reason(error)}.", "Try again.") from error
