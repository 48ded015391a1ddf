"""Expected failures, each with a cause and a remedy. Any other exception is a bug."""

from enum import Enum, auto


class Fix(Enum):
    """A remedy that the window can offer as a button."""

    REBUILD = auto()
    LOCATE_MODEL = auto()
    DOWNLOAD_MODEL = auto()
    TRUST_CODE = auto()
    NEW_CHAT = auto()
    SAVE_AGAIN = auto()
    RESUME = auto()


class PreheatError(Exception):
    """A refusal or a known failure. `subject` is the model or the cache id that the fixes apply to."""

    def __init__(self, cause: str, remedy: str = "", *fixes: Fix, subject: str = "") -> None:
        super().__init__(f"{cause} {remedy}".strip())
        self.cause = cause
        self.remedy = remedy
        self.fixes = fixes
        self.subject = subject


class DamagedError(PreheatError):
    """A file's content is not what was written, or is no cache at all."""


class TooNewError(PreheatError):
    """A later release wrote this, so it must be left as it is."""

    def __init__(self, what: str) -> None:
        super().__init__(f"{what} was written by a newer Preheat and was left untouched.", "Update Preheat to open it.")


def reason(error: BaseException) -> str:
    """One line on another library's exception, to go inside a sentence."""
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    return text.strip().split("\n")[0].rstrip(".: ")[:300]
