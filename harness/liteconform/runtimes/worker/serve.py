"""Starts a worker's processes."""

from __future__ import annotations

import contextlib
import os
import resource
import signal
import socket
import traceback

from liteconform.runtimes.worker import sandbox, wire
from liteconform.runtimes.worker.host import host
from liteconform.runtimes.worker.monitor import Monitor


def serve(module: str, class_name: str, seconds_to_start: int, offline: bool) -> None:
    # Keep the channel to the harness away from descriptors 0 and 1, which runtimes use as they please.
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    replies.write(wire.HELLO)
    replies.flush()

    ours, theirs = zip(socket.socketpair(), socket.socketpair())
    parent, pid = os.getpid(), os.fork()
    if pid == 0:
        try:
            sandbox.die_with(parent)
            for each in (requests, replies, *ours):
                each.close()
            host(module, class_name, seconds_to_start, *theirs)
        except (EOFError, ConnectionError):
            pass  # the monitor is gone
        except BaseException:
            traceback.print_exc()
        finally:
            os._exit(1)
    for each in theirs:
        each.close()
    with contextlib.suppress(EOFError, ConnectionError):  # the harness has finished, or it or the host is gone
        Monitor(requests, replies, *ours).serve(pid, offline)
    os.kill(pid, signal.SIGKILL)
    os._exit(0)
