"""Word from the lower layers for whoever is watching. Only the command line listens."""

import contextlib
import threading
from collections.abc import Callable, Iterator

PATIENCE = 5
"""How many seconds may pass without a word."""
_BAR = 20
_listeners: list[tuple[Callable[[str], None], Callable[[str], None]]] = []


@contextlib.contextmanager
def listening(told: Callable[[str], None], busy: Callable[[str], None]) -> Iterator[None]:
    _listeners.append((told, busy))
    try:
        yield
    finally:
        _listeners.remove((told, busy))


def tell(line: str) -> None:
    """Something that the user must not miss, such as a file that was left out."""
    for told, _ in _listeners[-1:]:
        told(line)


def doing(line: str) -> None:
    """How far a long job has come. Most of these are never shown."""
    for _, busy in _listeners[-1:]:
        busy(line)


def counting(what: str, done: int, total: int) -> None:
    """How far a long job has come, as a bar."""
    filled = _BAR * done // total
    doing(f"{what} [{'#' * filled}{'.' * (_BAR - filled)}] {done} of {total}")


@contextlib.contextmanager
def during(line: str) -> Iterator[None]:
    """Say what is going on, if a step that can't report on itself takes more than a few seconds."""
    timer = threading.Timer(PATIENCE, doing, [line])
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
