"""The ways in which a request can end other than `ok`."""

from subprocess import CalledProcessError
from typing import NoReturn


class UnavailableError(Exception):
    """The backend cannot run here at all."""


class UnsupportedError(Exception):
    """The device or the framework cannot run this case."""


class ModelError(Exception):
    """A user's model cannot be built or run. The message is complete without this type's name."""


def assert_never(value: NoReturn) -> NoReturn:
    """Ends a `match`, so that mypy reports a value without a case. `typing` has it from Python 3.11 on."""
    raise UnsupportedError(f"this backend has no {value}")


# The frameworks raise the same exception type for both statuses, so only the text tells them apart.
_OUT_OF_MEMORY = (
    "out of memory",
    "can't allocate memory",
    "cannot allocate memory",
    "resource_exhausted",
    "bad_alloc",
    "status_alloc_failed",
)
_UNSUPPORTED = ("not implemented for", "unimplemented:", "status_not_supported")


def status_of(error: Exception) -> str:
    text = str(error).lower()
    if isinstance(error, MemoryError) or any(sign in text for sign in _OUT_OF_MEMORY):
        return "out_of_memory"
    if isinstance(error, UnsupportedError) or any(sign in text for sign in _UNSUPPORTED):
        return "unsupported"
    return "failed"


def message_of(error: BaseException) -> str:
    """One line that ends with the original error. The suite cuts the middle out of a long one."""
    # torch.compile's wrapper adds advice on logging after the compiler's error.
    error = getattr(error, "inner_exception", error)
    text = " ".join(str(error).encode(errors="replace").decode().split())
    if isinstance(error, MemoryError):
        return text or "the host has no memory left"
    if isinstance(error, UnavailableError | UnsupportedError | ModelError):
        return text
    text = f"{type(error).__name__}: {text}"
    if error.__cause__ is None or isinstance(error.__cause__, CalledProcessError):  # it has only the command
        return text
    return f"{text}; caused by {message_of(error.__cause__)}"
