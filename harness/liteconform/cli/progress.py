"""How far a command has come: shown live on a terminal, and as a line now and then in a log."""

import contextlib
import time
from collections.abc import Callable, Iterator

from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from liteconform.cli.show import console, say
from liteconform.support import activity

_SECONDS_BETWEEN_LINES = activity.PATIENCE
_SECONDS_BETWEEN_LINES_ON_A_TERMINAL = 3
_live: list[Callable[[str], None]] = []
"""Each changes the words of a display that is up."""


def show(line: str) -> None:
    """What is going on, in whatever is up, or else as a line now and then."""
    if _live and console.is_terminal:
        _live[-1](line)
    else:
        _LOG.offer(line)


@contextlib.contextmanager
def bar(total: int) -> Iterator[Callable[[], None]]:
    """Yields the function to call for each result."""
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as shown:
        task = shown.add_task("Judging", total=total)

        def advance() -> None:
            shown.advance(task)
            shown.update(task, description="Judging")
            if not console.is_terminal:
                _LOG.offer(f"Judged {shown.tasks[0].completed:.0f} of {total}")

        with _showing(lambda line: shown.update(task, description=f"Judging. {line}")):
            yield advance


@contextlib.contextmanager
def status(first: str) -> Iterator[Callable[[str], None]]:
    """Yields the function to call with each new line."""
    with console.status(first) as shown, _showing(shown.update):
        yield show


@contextlib.contextmanager
def _showing(update: Callable[[str], None]) -> Iterator[None]:
    _live.append(update)
    _LOG.spoke = time.monotonic()
    try:
        yield
    finally:
        _live.remove(update)


class _Log:
    def __init__(self) -> None:
        self.spoke = time.monotonic()

    def offer(self, line: str) -> None:
        pause = _SECONDS_BETWEEN_LINES_ON_A_TERMINAL if console.is_terminal else _SECONDS_BETWEEN_LINES
        if time.monotonic() - self.spoke > pause:
            self.spoke = time.monotonic()
            say(line)


_LOG = _Log()
