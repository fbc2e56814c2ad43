"""The ways in which a request can end other than `ok` and `failed`."""

from typing import NoReturn


class UnavailableError(Exception):
    """The backend cannot run here at all."""


class UnsupportedError(Exception):
    """The device or the framework cannot run this case."""


def assert_never(value: NoReturn) -> NoReturn:
    """Ends a `match`, so that mypy reports a value without a case. `typing` has it from Python 3.11 on."""
    raise UnsupportedError(f"this backend has no {value}")


# The frameworks raise their general error for both findings, so only the text tells them apart.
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


def message_of(error: Exception) -> str:
    """One line, for the row's message."""
    text = " ".join(str(error).split())[:500]
    if isinstance(error, MemoryError):
        return text or "the host has no memory left"
    if isinstance(error, UnavailableError | UnsupportedError):
        return text
    return f"{type(error).__name__}: {text}"
