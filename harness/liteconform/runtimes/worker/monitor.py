"""Watches over each job: bounds its time, its memory and its output."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket
import tempfile
import time
from typing import IO, Any

from liteconform.runtimes.worker import sandbox, scratch, wire

_LOG_BYTES = 16 * 1024
_POLL_SECONDS = 0.02
_GROUP_SECONDS = 0.5
_LEAK_BYTES = 256 << 20


class _Lane:
    """A host, and the runner that will take the next job that is sent to it."""

    def __init__(self, host: socket.socket) -> None:
        self.host = host
        self.news: Any = host.makefile("rb", buffering=0)  # unbuffered, so that select() tells the truth
        self.used_with: object = None
        """The settings of the jobs that its runner has done, some of which hold for a whole process."""
        self._runner = self._first_bytes = 0

    def runner_for(self, settings: object) -> int:
        """Return the shared runner if that can go on, and otherwise wait for a fresh one."""
        if self.used_with is not None:
            held = sandbox.resident_bytes(self._runner)
            self._first_bytes = self._first_bytes or held
            has_leaked, has_died = held > self._first_bytes + _LEAK_BYTES, _readable([self.host], 0)
            if settings == self.used_with and not (has_leaked or has_died):
                return self._runner
            _end(self._runner)
        while "runner" not in (news := wire.receive(self.news)[0]):  # past the news of how the last one ended
            pass
        self._runner, self._first_bytes = int(news["runner"]), 0
        return self._runner


class Monitor:
    """Its methods raise EOFError once the harness or the host is gone."""

    def __init__(self, requests: IO[bytes], replies: IO[bytes], alone: socket.socket, shared: socket.socket) -> None:
        self._requests, self._replies, self._lanes = requests, replies, (_Lane(alone), _Lane(shared))
        self._lane = self._lanes[0]

    def serve(self, host: int, offline: bool) -> None:
        if self._requests in _readable([self._requests, self._lane.host], None):
            return  # it sends nothing before our hello, so it has hung up
        try:
            hello, _ = wire.receive(self._lane.news)
        except EOFError:
            wire.send(self._replies, {"died": os.waitstatus_to_exitcode(os.waitpid(host, 0)[1])})
            os._exit(0)
        wire.send(self._replies, {**hello, "offline": offline})
        scratch.sweep()
        while True:
            job, blobs = wire.receive(self._requests)
            self._lane = self._lanes[job["shared"]]
            ending = self._serve_job(self._lane.runner_for(job["settings"]), job, blobs)
            self._lane.used_with = job["settings"] if job["shared"] and "finished" in ending else None

    def _serve_job(self, runner: int, job: dict[str, Any], blobs: list[bytes]) -> dict[str, int | str]:
        with contextlib.ExitStack() as stack:
            folder = stack.enter_context(scratch.held(job["scratch"]))
            order, events = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))
            (log_out, log_in), (finished_out, finished_in) = os.pipe(), os.pipe()
            for descriptor in (log_out, log_in, finished_out, finished_in):
                stack.callback(os.close, descriptor)
            wire.send(order, {**job, "scratch": str(folder)}, blobs)
            os.lseek(order.fileno(), 0, os.SEEK_SET)  # the runner shares this position
            socket.send_fds(self._lane.host, [b"."], [order.fileno(), events.fileno(), log_in, finished_in])
            ending, log = self._watch(runner, log_out, finished_out, events.fileno(), job)
            if "status" in ending and os.lseek(order.fileno(), 0, os.SEEK_CUR) == 0:
                raise EOFError  # it was killed before it took the job, which the harness will give to a new worker
            events.seek(0)
            text = log.decode(errors="replace").replace(f"{folder.resolve()}/", "")
            wire.send(self._replies, {**ending, "log": text}, [events.read()])
        return ending

    def _watch(
        self, runner: int, log_out: int, finished: int, events: int, job: dict[str, Any]
    ) -> tuple[dict[str, int | str], bytes]:
        seconds, memory = job["seconds"], job["memory"]
        deadline, log, read, answered = time.monotonic() + seconds, b"", 0, 0
        ending: dict[str, int | str] = {}
        next_look = time.monotonic() + _GROUP_SECONDS
        try:
            while not ending:
                ready = _readable([log_out, finished, self._requests, self._lane.host], _POLL_SECONDS)
                if self._requests in ready:  # it sends nothing during a job, so it has hung up
                    raise EOFError
                if log_out in ready:
                    log = (log + os.read(log_out, 1 << 16))[-_LOG_BYTES:]
                headers, read = wire.headers_from(events, read)
                if new := sum(header["event"] == "outputs" for header in headers):
                    deadline, answered = time.monotonic() + seconds, answered + new  # each input has the time anew
                    if finished not in ready:
                        wire.send(self._replies, {"answered": answered})
                if self._lane.host in ready:
                    ending = wire.receive(self._lane.news)[0]
                elif finished in ready:
                    ending = {"finished": True}
                elif time.monotonic() > deadline:
                    ending = {"exceeded": "seconds"}
                elif sandbox.resident_bytes(runner) > memory:
                    ending = {"exceeded": "memory"}
                elif time.monotonic() > next_look:
                    next_look = time.monotonic() + _GROUP_SECONDS
                    ending = {"exceeded": "memory"} if sandbox.group_bytes(runner) > memory else {}
        finally:
            if not (job["shared"] and "finished" in ending):
                _end(runner)
        if _readable([log_out], 0):
            log += os.read(log_out, 1 << 20)
        return ending, log[-_LOG_BYTES:]


def _end(runner: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(runner, signal.SIGKILL)  # with any compiler that it started


def _readable(sources: list[Any], seconds: float | None) -> list[Any]:
    return select.select(sources, [], [], seconds)[0]
