"""The failures that are not verdicts."""

import contextlib
from collections.abc import Iterator


class InputError(ValueError):
    """A file, option or argument that can't be used. The message names it and the cause."""


class HarnessError(RuntimeError):
    """The harness or its environment failed, so nothing is known about the runtime."""


class UnavailableError(HarnessError):
    """A runtime isn't to be had on this machine. The message says how to get it."""


class UndecidedError(HarnessError):
    """There are too many ways of reading an answer to try them all."""


class CannotFailError(UndecidedError):
    """An answer is legal, but so much is allowed that a wrong one would have been too."""


@contextlib.contextmanager
def naming(what: object) -> Iterator[None]:
    """Put a file's name, say, before the message of any InputError raised within."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{what}: {error}") from error
