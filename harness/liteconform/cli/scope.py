"""What holds during every command: its inputs are safe, its progress shows, and a signal stops it."""

import _thread
import contextlib
import signal
import sys
import threading
from collections.abc import Iterator
from typing import Any

import click

from liteconform.support import activity
from liteconform.support.guard import guarding_inputs


@contextlib.contextmanager
def command_scope() -> Iterator[None]:
    with guarding_inputs(), activity.listening(_say, _show), _stopped_by_signals():
        yield


def _say(line: str) -> None:
    from liteconform.cli.show import say

    say(line)


def _show(line: str) -> None:
    from liteconform.cli.progress import show

    show(line)


@contextlib.contextmanager
def _stopped_by_signals() -> Iterator[None]:
    """SIGTERM acts as Ctrl-C, so that it too saves what has finished. After either, it ends in KeyboardInterrupt."""
    stopped, usual_hook = threading.Event(), sys.unraisablehook

    def stop(*_: object) -> None:
        stopped.set()
        raise KeyboardInterrupt

    def on_lost(lost: Any) -> None:
        if isinstance(lost.exc_value, KeyboardInterrupt):  # it came during a finaliser, where Python drops it
            threading.Timer(0.05, _thread.interrupt_main, [signal.SIGTERM]).start()
        else:
            usual_hook(lost)

    ignored = signal.getsignal(signal.SIGINT) == signal.SIG_IGN  # as a shell has it for a job in the background
    usual = {number: signal.signal(number, stop) for number in (signal.SIGTERM, signal.SIGINT)[: 1 if ignored else 2]}
    sys.unraisablehook = on_lost
    try:
        yield
    except click.exceptions.Exit:
        if not stopped.is_set():
            raise
    finally:
        sys.unraisablehook = usual_hook
        for number, handler in usual.items():
            signal.signal(number, handler)
    if stopped.is_set():
        raise KeyboardInterrupt
