"""One worker process, seen from the harness."""

import contextlib
import inspect
import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import IO, Any, cast

from liteconform.adapters import Adapter
from liteconform.errors import HarnessError, UnavailableError
from liteconform.worker import wire

_PACKAGE = Path(__file__).parent.parent
_SECONDS_TO_START = 300
_GRACE_SECONDS = 30
"""How long past a job's own limit a silent worker is waited for."""


class WorkerLostError(HarnessError):
    """The worker went away outside a runtime's call: the runtime's own deaths are reported by its monitor."""


@cache
def sources_for(adapter: type[Adapter]) -> dict[str, str]:
    """The modules that a worker needs, by name."""
    sources = {"liteconform": ""}
    for path in sorted([*_PACKAGE.glob("worker/*.py"), _PACKAGE / "adapters/__init__.py"]):
        name = ".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
        sources[name] = path.read_text(encoding="utf-8")
    for cls in adapter.__mro__:
        if issubclass(cls, Adapter):
            sources[cls.__module__] = inspect.getsource(sys.modules[cls.__module__])
            for depth in range(1, cls.__module__.count(".") + 1):
                sources.setdefault(cls.__module__.rsplit(".", depth)[0], "")
    return sources


class Worker:
    def __init__(self, python: Sequence[str], adapter: type[Adapter]) -> None:
        self._adapter = adapter
        bootstrap = sources_for(adapter)["liteconform.worker.bootstrap"]
        pipe = subprocess.PIPE
        try:
            # -u makes C's stdout unbuffered too, so a runtime's last words survive its crash.
            # In a session of its own, Ctrl-C doesn't reach it and so can't pass for a crash.
            self._process = subprocess.Popen(
                [*python, "-u", "-c", bootstrap], stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
            )
        except OSError as error:
            raise UnavailableError(f"can't start {python[0]}: {error.strerror}") from error
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self._stderr = b""
        self._listener = threading.Thread(target=self._keep_end_of_stderr, daemon=True)
        self._listener.start()

    def start(self) -> dict[str, Any]:
        """Wait for it to import the runtime, and return what it says of itself."""
        order = {
            "sources": sources_for(self._adapter),
            "module": self._adapter.__module__,
            "class": self._adapter.__name__,
            "seconds": _SECONDS_TO_START,
        }
        try:
            with self._talking(_SECONDS_TO_START):
                self._requests.write(json.dumps(order).encode() + b"\n")
                self._requests.flush()
                if not any(line.endswith(wire.HELLO) for line in self._replies):
                    raise EOFError
                hello, _ = wire.receive(self._replies)
        except WorkerLostError as error:
            raise UnavailableError(f"it didn't start: {error}") from error
        if "failed" in hello:
            self.close()
            raise UnavailableError(f"it can't be imported: {hello['failed']}")
        return hello

    def ask(self, job: dict[str, Any], blobs: Sequence[bytes]) -> tuple[dict[str, Any], list[bytes]]:
        with self._talking(job["seconds"]):
            wire.send(self._requests, job, blobs)
            return wire.receive(self._replies)

    def hang_up(self) -> None:
        """Tell it to go. In a job, its monitor ends the runner and clears up first."""
        with contextlib.suppress(OSError, ValueError):
            self._requests.close()

    def close(self) -> None:
        self.hang_up()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(1)
        self._kill()
        self._process.wait()
        self._listener.join(1)
        self._replies.close()

    def _kill(self) -> None:
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    @contextlib.contextmanager
    def _talking(self, seconds: float) -> Iterator[None]:
        watchdog = threading.Timer(seconds + _GRACE_SECONDS, self._kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            yield
        except (EOFError, OSError, ValueError) as error:
            self.close()
            ending = describe_exit(self._process.returncode)
            last_words = "\n".join(self._stderr.decode(errors="replace").strip().splitlines()[-5:])
            raise WorkerLostError(f"the worker {ending}\n{last_words}".strip()) from error
        finally:
            watchdog.cancel()

    def _keep_end_of_stderr(self) -> None:
        with cast(IO[bytes], self._process.stderr) as stream:
            while chunk := os.read(stream.fileno(), 1 << 16):
                self._stderr = (self._stderr + chunk)[-4096:]


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exited with status {status}"
    names = {member.value: member.name for member in signal.Signals}
    return f"was killed by {names.get(-status, f'signal {-status}')}"
