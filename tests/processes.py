"""Watching processes that a test started."""

import contextlib
import os
import time
from pathlib import Path


def children(pid):
    """Any of them, or it, may end while they are being listed."""
    found = []
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                found += map(int, (task / "children").read_text().split())
    return found


def descendants(pid):
    """Parents before their children."""
    found = children(pid)
    return found + [each for child in found for each in descendants(child)]


def name_of(pid):
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        return Path(f"/proc/{pid}/comm").read_text().strip()
    return ""


def wait_for_hang(pid):
    """Its descendants, once one of them has reached the fault "hang" of fakes.py. From then on they don't change."""
    wait_until(lambda: any(os.access(f"/proc/{each}/cwd/hanging", os.F_OK) for each in descendants(pid)))
    return descendants(pid)


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    for _ in range(1200):
        if found := condition():
            return found
        time.sleep(0.05)
    raise AssertionError("it never happened")
