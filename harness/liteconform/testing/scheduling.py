"""Deals the suite's tests out to pytest-xdist's workers, a runtime at a time."""

import re
from collections import Counter
from typing import Any

from xdist.scheduler import LoadScheduling

_RUNTIME = re.compile(r"::test_case\[([\w.=]+).*/")
"""The name and version, without the settings, which need no process of their own."""
_AT_A_TIME = 2


class ByRuntime(LoadScheduling):  # type: ignore[misc]
    """A worker stays with its runtime to the end, and joins in on another's only when none is left to have alone.

    Where the suite isn't among the tests, this is the scheduler that it extends.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._runtimes: list[str] = []
        self._current: dict[object, str] = {}

    def _send_tests(self, node: Any, num: int) -> None:
        self._runtimes = self._runtimes or [_runtime_of(test) for test in self.collection]
        if not any(self._runtimes):
            super()._send_tests(node, num)
            return
        for _ in range(min(num, _AT_A_TIME, len(self.pending))):
            left = Counter(self._runtimes[index] for index in self.pending)
            if self._current.get(node) not in left:
                busy = Counter(self._current.values())
                self._current[node] = min(left, key=lambda runtime: (busy[runtime], -left[runtime]))
            self.pending.sort(key=lambda index: self._runtimes[index] != self._current[node])
            super()._send_tests(node, 1)


def _runtime_of(test: str) -> str:
    found = _RUNTIME.search(test)
    return found[1] if found else ""
