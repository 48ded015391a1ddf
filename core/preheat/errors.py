"""Expected failures, each with a kind, a cause and a remedy. Any other exception is a bug."""

from enum import Enum, StrEnum, auto
from typing import ClassVar, Self


class Fix(Enum):
    """A remedy that the window can offer as a button."""

    REBUILD = auto()
    LOCATE_MODEL = auto()
    DOWNLOAD_MODEL = auto()
    TRUST_CODE = auto()
    NEW_CHAT = auto()
    SAVE_AGAIN = auto()
    RESUME = auto()
    ERASE = auto()


class ErrorKind(StrEnum):
    """What went wrong, for programs. docs/results.md describes each."""

    BAD_INPUT = auto()
    NOT_FOUND = auto()
    BUSY = auto()
    CONTEXT_FULL = auto()
    DAMAGED = auto()
    WRONG_MODEL = auto()
    UNSUPPORTED = auto()
    NOT_ALLOWED = auto()
    NO_MEMORY = auto()
    GPU = auto()
    DISK = auto()
    NETWORK = auto()
    TOO_NEW = auto()
    BUG = auto()


class PreheatError(Exception):
    """A refusal or a known failure. `subject` is the model, cache id or option that it is about."""

    kind: ClassVar[ErrorKind] = ErrorKind.BUG

    def __init__(self, cause: str, remedy: str = "", *fixes: Fix, subject: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause = cause
        self.remedy = remedy
        self.fixes = fixes
        self.subject = subject

    def bare(self) -> Self:
        """Drop the traceback and causes, which would keep arrays alive and carry them to another thread."""
        self.__traceback__ = self.__cause__ = self.__context__ = None
        return self


class BadInputError(PreheatError):
    kind = ErrorKind.BAD_INPUT


class NotFoundError(PreheatError):
    kind = ErrorKind.NOT_FOUND


class BusyError(PreheatError):
    kind = ErrorKind.BUSY


class ContextFullError(PreheatError):
    kind = ErrorKind.CONTEXT_FULL


class DamagedError(PreheatError):
    kind = ErrorKind.DAMAGED


class WrongModelError(PreheatError):
    kind = ErrorKind.WRONG_MODEL


class UnsupportedError(PreheatError):
    kind = ErrorKind.UNSUPPORTED


class NotFiniteError(UnsupportedError):
    def __init__(self) -> None:
        super().__init__(
            "The model produced numbers that are not finite, so its work was thrown away.",
            "Use another version of this model; half-precision or damaged weights can cause this.",
        )


class NotAllowedError(PreheatError):
    kind = ErrorKind.NOT_ALLOWED


class NoMemoryError(PreheatError):
    kind = ErrorKind.NO_MEMORY


class GpuError(PreheatError):
    kind = ErrorKind.GPU


class DiskError(PreheatError):
    kind = ErrorKind.DISK


class NetworkError(PreheatError):
    kind = ErrorKind.NETWORK


class TooNewError(PreheatError):
    """A later release wrote the data, so it must be left unchanged."""

    kind = ErrorKind.TOO_NEW

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} was written by a newer Preheat and was left untouched.", "Update Preheat to open it.")


def overload(error: BaseException) -> PreheatError | None:
    """Recognise an out-of-memory error or a GPU watchdog timeout. MLX raises a bare RuntimeError for both."""
    text = str(error).lower() if isinstance(error, RuntimeError) else ""
    words = ("malloc", "unable to allocate", "insufficient memory", "out of memory", "bad_alloc")
    if isinstance(error, MemoryError) or any(word in text for word in words):
        return NoMemoryError("The computer ran out of memory.", "Quit other apps, or use a smaller model.")
    if "command buffer execution failed" in text:
        cause = "macOS stopped the GPU’s work, as it does when that holds up the screen."
        return GpuError(cause, "Quit other apps that use the GPU, and try again.")
    return None


def reason(error: BaseException) -> str:
    """Another library's exception as one line, to go inside a sentence."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return text.strip().split("\n")[0].rstrip(".: ")[:300]
