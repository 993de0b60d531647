"""The worker's main loop."""

from __future__ import annotations

import gc
import importlib
import os
import platform
import resource
import signal
import sys
import traceback

from liteconform.worker import wire
from liteconform.worker.fingerprint import fingerprint
from liteconform.worker.monitor import serve_one_job


def serve(module: str, class_name: str, seconds_to_start: int, offline: bool) -> None:
    # Keep the channel to the harness away from descriptors 0 and 1, which runtimes use as they please.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    replies.write(wire.HELLO)
    replies.flush()

    signal.alarm(seconds_to_start)
    before = set(sys.modules)
    try:
        adapter = getattr(importlib.import_module(module), class_name)
        versions = adapter.start()
    except Exception as error:
        wire.send(replies, {"failed": "".join(traceback.format_exception_only(type(error), error)).strip()})
        return
    signal.alarm(0)
    build = fingerprint(adapter.modules, set(sys.modules) - before)
    machine = {"python": platform.python_version(), "platform": f"{platform.system()} {platform.machine()}"}
    wire.send(replies, {"versions": versions, "build": build, "offline": offline, **machine})

    gc.freeze()  # so that a collection in a fork doesn't touch, and so copy, every page
    while True:
        monitor = os.fork()
        if monitor == 0:
            status = 1
            try:
                serve_one_job(adapter, requests, replies)
                status = 0
            except (EOFError, BrokenPipeError):
                pass  # the harness has finished, or is gone
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(status)
        if os.waitpid(monitor, 0)[1] != 0:
            os._exit(0)
