"""Watches over one job: bounds its time, its memory and its output."""

from __future__ import annotations

import contextlib
import os
import select
import signal
import tempfile
import time
from pathlib import Path
from typing import IO

from liteconform.adapters import Adapter
from liteconform.worker import sandbox, wire
from liteconform.worker.runner import run_job

_LOG_BYTES = 16 * 1024
_POLL_SECONDS = 0.02


def serve_one_job(adapter: type[Adapter], requests: IO[bytes], replies: IO[bytes]) -> None:
    job, blobs = wire.receive(requests)
    with tempfile.TemporaryDirectory(prefix="liteconform-") as scratch, tempfile.TemporaryFile() as events:
        log_out, log_in = os.pipe()
        runner = os.fork()
        if runner == 0:
            try:
                os.setpgid(0, 0)
                sandbox.die_with_parent()
                requests.close()
                replies.close()
                os.dup2(log_in, 1)
                os.dup2(log_in, 2)
                os.chdir(scratch)
                tempfile.tempdir = scratch
                run_job(adapter, job, blobs, events)
            finally:
                os._exit(0)
        os.close(log_in)
        ending, log = _watch(runner, log_out, requests.fileno(), job["seconds"], job["memory"])
        events.seek(0)
        text = log.decode(errors="replace").replace(f"{Path(scratch).resolve()}/", "")
        wire.send(replies, {**ending, "log": text}, [events.read()])


def _watch(runner: int, log_out: int, harness: int, seconds: float, memory: int) -> tuple[dict[str, int | str], bytes]:
    deadline, log, sources = time.monotonic() + seconds, b"", [log_out, harness]
    ending: dict[str, int | str] = {}
    try:
        while not ending:
            # Once the log is closed the runner is on its way out, so look for that more often.
            ready = select.select(sources, [], [], _POLL_SECONDS if log_out in sources else 0.001)[0]
            if harness in ready:  # it sends nothing during a job, so it has hung up
                raise EOFError
            if log_out in ready:
                chunk = os.read(log_out, 1 << 16)
                log = (log + chunk)[-_LOG_BYTES:]
                if not chunk:
                    sources.remove(log_out)
            ended, status = os.waitpid(runner, os.WNOHANG)
            if ended:
                ending = {"status": os.waitstatus_to_exitcode(status)}
            elif time.monotonic() > deadline:
                ending = {"exceeded": "seconds"}
            elif sandbox.resident_bytes(runner) > memory:
                ending = {"exceeded": "memory"}
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(runner, signal.SIGKILL)  # with any compiler that it started
        if "status" not in ending:
            os.kill(runner, signal.SIGKILL)
            os.waitpid(runner, 0)
    if select.select([log_out], [], [], 0)[0]:
        log += os.read(log_out, 1 << 20)
    return ending, log[-_LOG_BYTES:]
