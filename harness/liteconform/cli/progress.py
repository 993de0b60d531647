"""How far a command has come: shown live on a terminal, and as a line now and then in a log."""

import contextlib
import time
from collections.abc import Callable, Iterator

from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

from liteconform.cli.show import console, say

_SECONDS_BETWEEN_LINES = 30


@contextlib.contextmanager
def bar(total: int) -> Iterator[Callable[[], None]]:
    """Yields the function to call for each result."""
    columns = (*Progress.get_default_columns()[:2], MofNCompleteColumn(), TimeElapsedColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as shown:
        task, log = shown.add_task("Judging", total=total), _Log()

        def advance() -> None:
            shown.advance(task)
            log.offer(f"Judged {shown.tasks[0].completed:.0f} of {total}")

        yield advance


@contextlib.contextmanager
def status(first: str) -> Iterator[Callable[[str], None]]:
    """Yields the function to call with each new line."""
    with console.status(first) as shown:
        log = _Log()

        def update(line: str) -> None:
            shown.update(line)
            log.offer(line)

        yield update


class _Log:
    def __init__(self) -> None:
        self._spoke = time.monotonic()

    def offer(self, line: str) -> None:
        if not console.is_terminal and time.monotonic() - self._spoke > _SECONDS_BETWEEN_LINES:
            self._spoke = time.monotonic()
            say(line)
