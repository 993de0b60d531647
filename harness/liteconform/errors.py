"""The failures that are not verdicts."""


class InputError(ValueError):
    """A file, option or argument that can't be used. The message names it and the cause."""


class HarnessError(RuntimeError):
    """The harness or its environment failed, so nothing is known about the runtime."""


class UnavailableError(HarnessError):
    """A runtime isn't to be had on this machine. The message says how to get it."""
