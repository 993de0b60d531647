"""What the operating system can do to contain a runtime. All of it is Linux's, and passed over elsewhere."""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import sys
from pathlib import Path

_CLONE_NEWUSER, _CLONE_NEWNET = 0x10000000, 0x40000000
_PR_SET_PDEATHSIG = 1
_M_PERTURB = -6
_LINUX = sys.platform == "linux"


def leave_network() -> bool:
    """Move this process, while it has one thread, to an empty network namespace. Returns whether it could."""
    if not _LINUX:
        return False
    if ctypes.CDLL(None).unshare(_CLONE_NEWNET) == 0:
        return True
    # Some systems grant a user namespace but no ids in it, and there is no way back out: so rehearse in a child.
    child = os.fork()
    if child == 0:
        os._exit(0 if _leave_network_unprivileged() else 1)
    return os.waitpid(child, 0)[1] == 0 and _leave_network_unprivileged()


def _leave_network_unprivileged() -> bool:
    user, group = os.getuid(), os.getgid()
    if ctypes.CDLL(None).unshare(_CLONE_NEWUSER | _CLONE_NEWNET) != 0:
        return False
    try:
        Path("/proc/self/setgroups").write_text("deny")
        Path("/proc/self/uid_map").write_text(f"{user} {user} 1")
        Path("/proc/self/gid_map").write_text(f"{group} {group} 1")
    except OSError:
        return False
    return True


def die_with(parent: int) -> None:
    if _LINUX:
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL))
    if os.getppid() != parent:  # it died before that was asked for
        os._exit(1)


def poison_fresh_memory(on: bool) -> None:
    """Have glibc fill what it hands out, as MALLOC_PERTURB_=165 does, so that unwritten memory isn't 0 by luck."""
    if _LINUX and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_PERTURB, 165 * on)


def resident_bytes(pid: int) -> int:
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return 0


def group_bytes(group: int) -> int:
    """Of a runner and the programs that it started, such as a compiler. It is slow, since it reads every process."""
    total = 0
    for pid in (int(path.name) for path in Path("/proc").glob("[0-9]*")):
        with contextlib.suppress(OSError):
            total += resident_bytes(pid) if os.getpgid(pid) == group else 0
    return total
