"""Remembers what LiteRT gave for a model and its inputs, since judging asks for the same run many times."""

import threading
from collections import OrderedDict
from dataclasses import replace

from liteconform.judging.reference import Probe
from liteconform.model.case import Case, Outcome

_MOST_BYTES = 16 << 20
_MOST_RUNS, _MOST_INPUTS = 32, 8


class Remembered:
    """A probe that keeps its last few answers. A failure isn't kept, since it may be the machine's doing."""

    def __init__(self, probe: Probe) -> None:
        self._probe, self._lock = probe, threading.Lock()
        self._kept: OrderedDict[str, Outcome] = OrderedDict()

    def __call__(self, case: Case) -> Outcome:
        if len(case.inputs) > _MOST_INPUTS:  # which are made as they are needed, and would be made again for a hash
            return self._probe(case)
        if outcome := self._kept.get(case.hash):
            return _copy(outcome)
        outcome = self._probe(case)
        if not outcome.failure and _size(outcome) <= _MOST_BYTES:
            with self._lock:
                self._kept[case.hash] = _copy(outcome)
                while len(self._kept) > _MOST_RUNS or sum(map(_size, self._kept.values())) > _MOST_BYTES:
                    self._kept.popitem(last=False)
        return outcome


def _copy(outcome: Outcome) -> Outcome:
    return replace(outcome, outputs=tuple(tuple(array.copy() for array in arrays) for arrays in outcome.outputs))


def _size(outcome: Outcome) -> int:
    return sum(array.nbytes for arrays in outcome.outputs for array in arrays)
