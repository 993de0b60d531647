"""One worker process, seen from the harness."""

import contextlib
import inspect
import json
import math
import os
import signal
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path
from typing import IO, Any, cast

from liteconform.adapters import Adapter
from liteconform.errors import HarnessError, UnavailableError
from liteconform.runtimes.catalog import is_built_in
from liteconform.runtimes.pythons import Python
from liteconform.runtimes.worker import scratch, wire
from liteconform.support import activity

_PACKAGE = Path(__file__).parent.parent
# One line, to get through any remote shell. It drops the current folder from the path, where tvm/ is no runtime.
_FIRST_LINE = "import sys; sys.path[:] = filter(None, sys.path); exec(eval(sys.stdin.buffer.readline()))"
_FEW_INPUTS = 8
_GRACE_SECONDS = 30
_SECONDS_BETWEEN_LOOKS = 1
"""How long past a job's own limit a silent worker is waited for."""


class WorkerLostError(HarnessError):
    """The worker went away outside a runtime's call: the runtime's own deaths are reported by its monitor."""


class StartKilledError(UnavailableError):
    """Something outside killed the worker while it was importing its runtime."""


@cache
def sources_for(adapter: type[Adapter]) -> dict[str, str]:
    """The modules that a worker needs, by name."""
    sources = {"liteconform": "", "liteconform.runtimes": ""}
    for path in sorted([*_PACKAGE.glob("runtimes/worker/*.py"), _PACKAGE / "adapters/__init__.py"]):
        name = ".".join(path.relative_to(_PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__")
        sources[name] = path.read_text(encoding="utf-8")
    for cls in adapter.__mro__:
        if issubclass(cls, Adapter) and (cls is adapter or is_built_in(cls)):
            sources[_module_name(cls)] = inspect.getsource(sys.modules[cls.__module__])
    return sources


def _module_name(adapter: type[Adapter]) -> str:
    """An outside adapter's module is sent under a name of ours, since its own package may be the runtime's."""
    return adapter.__module__ if is_built_in(adapter) else "liteconform.adapters.outside"


class Worker:
    def __init__(self, python: Python, adapter: type[Adapter]) -> None:
        self._adapter, self._host = adapter, python.host
        self._scratch, self._given_up = uuid.uuid4().hex, False
        command, pipe = python.running("-u", "-c", _FIRST_LINE), subprocess.PIPE
        try:
            # -u makes C's stdout unbuffered too, so a runtime's last words survive its crash.
            # In a session of its own, Ctrl-C doesn't reach it and so can't pass for a crash.
            self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True)
        except OSError as error:
            raise UnavailableError(f"can't start {command[0]}: {error.strerror}") from error
        self._requests = cast(IO[bytes], self._process.stdin)
        self._replies = cast(IO[bytes], self._process.stdout)
        self._stderr = b""
        self._deadline = math.inf
        threading.Thread(target=self._watch, daemon=True).start()
        self._listener = threading.Thread(target=self._keep_end_of_stderr, daemon=True)
        self._listener.start()

    def start(self, seconds: int) -> dict[str, Any]:
        """Wait for it to import the runtime, and return what it says of itself."""
        order = {
            "sources": sources_for(self._adapter),
            "module": _module_name(self._adapter),
            "class": self._adapter.__name__,
            "seconds": seconds,
            "needs_network": self._adapter.needs_network,
        }
        try:
            with self._talking(seconds):
                bootstrap = sources_for(self._adapter)["liteconform.runtimes.worker.bootstrap"]
                self._requests.write(f"{bootstrap!a}\n{json.dumps(order)}\n".encode())
                self._requests.flush()
                if not any(line.endswith(wire.HELLO) for line in self._replies):
                    raise EOFError
                hello, _ = wire.receive(self._replies)
        except WorkerLostError as error:
            raise self._not_started(self._process.returncode, str(error)) from error
        if "died" in hello:
            self.close()
            raise self._not_started(hello["died"], f"the worker {describe_exit(hello['died'])}\n{self._last_words()}")
        if "failed" in hello:
            self.close()
            raise UnavailableError(f"it can't be imported: {hello['failed']}")
        return hello

    def _not_started(self, status: int, what: str) -> UnavailableError:
        killed = -status in (signal.SIGKILL, signal.SIGTERM) and not self._given_up
        return (StartKilledError if killed else UnavailableError)(f"it didn't start: {what}".strip())

    def ask(self, job: dict[str, Any], blobs: Sequence[bytes]) -> tuple[dict[str, Any], list[bytes]]:
        with self._talking(job["seconds"]):
            wire.send(self._requests, job | {"scratch": self._scratch}, blobs)
            reply = wire.receive(self._replies)
        while "answered" in reply[0]:
            if job["runs"] > _FEW_INPUTS:
                activity.doing(f"Running test input {reply[0]['answered']} of {job['runs']} on {self._adapter.name}")
            with self._talking(job["seconds"]):
                reply = wire.receive(self._replies)
        return reply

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
        if not self._host:  # there, the next worker sees to it
            scratch.sweep(self._scratch)

    def _give_up(self) -> None:
        self._given_up = True
        self._kill()

    def _kill(self) -> None:
        if self._process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)

    @contextlib.contextmanager
    def _talking(self, seconds: float) -> Iterator[None]:
        self._deadline = time.monotonic() + seconds + _GRACE_SECONDS
        try:
            yield
        except (EOFError, OSError, ValueError) as error:
            self.close()
            ending = describe_exit(self._process.returncode)
            what = f"the connection to {self._host} failed: ssh" if self._host else "the worker"
            raise WorkerLostError(f"{what} {ending}\n{self._last_words()}".strip()) from error
        finally:
            self._deadline = math.inf

    def _watch(self) -> None:
        """Give up on a worker that stays silent past its deadline. One thread serves all its jobs, which is quicker."""
        while self._process.poll() is None:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
            if time.monotonic() > self._deadline:
                self._deadline = math.inf
                self._give_up()

    def _last_words(self) -> str:
        return "\n".join(self._stderr.decode(errors="replace").strip().splitlines()[-5:])

    def _keep_end_of_stderr(self) -> None:
        with cast(IO[bytes], self._process.stderr) as stream:
            while chunk := os.read(stream.fileno(), 1 << 16):
                self._stderr = (self._stderr + chunk)[-4096:]


def describe_exit(status: int) -> str:
    return f"exited with status {status}" if status >= 0 else f"was killed by {signal_name(status)}"


def signal_name(status: int) -> str:
    return {member.value: member.name for member in signal.Signals}.get(-status, f"signal {-status}")
