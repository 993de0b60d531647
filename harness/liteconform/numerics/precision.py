"""The precision in which a runtime was asked to compute. As with `decimal`, it is set for a block of code."""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

_HALF = ContextVar("half", default=False)


@contextlib.contextmanager
def precision(*, half: bool) -> Iterator[None]:
    token = _HALF.set(half)
    try:
        yield
    finally:
        _HALF.reset(token)


def is_half() -> bool:
    return _HALF.get()
