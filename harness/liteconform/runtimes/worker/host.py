"""Holds the imported runtime, and forks a runner for each job, or for each run of jobs that share one."""

from __future__ import annotations

import contextlib
import gc
import importlib
import os
import platform
import signal
import socket
import sys
import tempfile
import traceback

from liteconform.adapters.base import Adapter, converts
from liteconform.runtimes.worker import sandbox, wire
from liteconform.runtimes.worker.identity import describe_cpu, fingerprint
from liteconform.runtimes.worker.runner import run_job


def host(module: str, class_name: str, seconds_to_start: int, alone: socket.socket, shared: socket.socket) -> None:
    """The monitor sends jobs on two sockets, so that a shared runner outlives the jobs that run alone."""
    news = alone.makefile("wb")
    signal.alarm(seconds_to_start)
    before = set(sys.modules)
    try:
        adapter = getattr(importlib.import_module(module), class_name)
        versions = adapter.start()
    except Exception as error:
        wire.send(news, {"failed": "".join(traceback.format_exception_only(type(error), error)).strip()})
        return
    signal.alarm(0)
    build = fingerprint(adapter.modules, set(sys.modules) - before) if converts(adapter) else None
    machine = {"python": platform.python_version(), "platform": f"{platform.system()} {platform.machine()}"}
    wire.send(news, {"versions": versions, "build": build, **machine, **describe_cpu()})

    gc.freeze()  # so that a collection in a fork doesn't touch, and so copy, every page
    parent = os.getpid()
    if os.fork() == 0:
        sandbox.die_with(parent)
        news.close()
        alone.close()
        _fork_runners(adapter, shared)
    shared.close()
    news.close()
    _fork_runners(adapter, alone)


def _fork_runners(adapter: type[Adapter], monitor: socket.socket) -> None:
    parent, news = os.getpid(), monitor.makefile("wb")
    while True:
        runner = os.fork()
        if runner == 0:
            try:
                sandbox.die_with(parent)
                while _await_job(adapter, monitor):
                    pass
            finally:
                os._exit(0)
        with contextlib.suppress(ProcessLookupError):
            os.setpgid(runner, runner)  # here, so that the group is there by the time that the monitor hears of it
        wire.send(news, {"runner": runner})
        status = os.waitstatus_to_exitcode(os.waitpid(runner, 0)[1])
        wire.send(news, {"status": status})


def _await_job(adapter: type[Adapter], monitor: socket.socket) -> bool:
    """Do one job, and return whether this process may be given another."""
    _, descriptors, *_ = socket.recv_fds(monitor, 1, 4)
    order, events, log, finished = descriptors
    for descriptor in descriptors:
        os.set_inheritable(descriptor, False)
    os.dup2(log, 1)
    os.dup2(log, 2)
    job, blobs = wire.receive(os.fdopen(order, "rb", closefd=False))
    if not job["shared"]:
        os.close(monitor.detach())
    os.chdir(job["scratch"])
    tempfile.tempdir = job["scratch"]
    run_job(adapter, job, blobs, os.fdopen(events, "wb", closefd=False))
    os.write(finished, b".")
    for descriptor in descriptors:
        os.close(descriptor)
    return bool(job["shared"])
