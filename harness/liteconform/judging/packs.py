"""Runs many small cases as one model, on a runtime that takes long over each model whatever its size."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

from liteconform.judging.targets import Target
from liteconform.model.case import Case, Outcome
from liteconform.model.packed import side_by_side
from liteconform.operators.describe import Main, describe, is_whole_model
from liteconform.results import Expect
from liteconform.runtimes.spec import RuntimeSpec

FELLOWS = 40
"""So many neighbours in a list of cases are considered for one pack."""


class Packs:
    """Keeps each case's share of its pack's outputs, until the case is judged."""

    def __init__(self) -> None:
        self._outcomes: dict[tuple[RuntimeSpec | None, str], Outcome | None] = {}
        self._lock = threading.Lock()

    def outcome(self, case: Case, target: Target, fellows: Callable[[], Sequence[Case]]) -> Outcome | None:
        """Return what a case gave in a pack with its fellows, or None if it must be run alone."""
        if not (target.spec and target.spec.adapter.packs and _can_be_packed(case, target)):
            return None
        if (target.spec, case.hash) not in self._outcomes:
            members = [each for each in fellows() if _can_be_packed(each, target)]
            found = _run(members, target) if members[1:] else ()
            with self._lock:
                self._outcomes |= {(target.spec, each.hash): None for each in members}
                self._outcomes |= {(target.spec, each.hash): part for each, part in zip(members, found, strict=False)}
        with self._lock:
            outcome, self._outcomes[target.spec, case.hash] = self._outcomes.get((target.spec, case.hash)), None
        return outcome


def _can_be_packed(case: Case, target: Target) -> bool:
    """Tell whether a case is a plain model that is expected to pass, since one refusal would cost the whole pack."""
    if case.twin or case.seed is None or describe(case).expect != Expect.ANSWER or is_whole_model(case):
        return False
    graph, main = case.graph, Main.of(case)
    is_plain = not (graph.has_state or case.is_resized or any(op.bodies for op in graph.operators))
    has_blocks = any(tensor.steps and tensor.steps.block for tensor in graph.tensors)  # which name other tensors
    return is_plain and not (has_blocks or (main and main.entry.selects) or target.expectation(case).is_covered)


def _run(cases: Sequence[Case], target: Target) -> list[Outcome]:
    """Return each case's outcome, or none if the pack got no answer. Cases with fewer inputs repeat theirs."""
    runs = (
        [array for case in cases for array in case.values(index % len(case.inputs)).values()]
        for index in range(max(len(case.inputs) for case in cases))
    )
    packed = cases[0].part(side_by_side([case.graph for case in cases]), runs)
    whole = target.run(packed, range(len(packed.inputs)))
    if whole.failure or whole.notes or any(len(arrays) != len(packed.graph.outputs) for arrays in whole.outputs):
        return []
    rests, seconds = [*map(iter, whole.outputs)], {key: each / len(cases) for key, each in whole.seconds.items()}
    shares = ([tuple(islice(rest, len(case.graph.outputs))) for rest in rests][: len(case.inputs)] for case in cases)
    return [replace(whole, outputs=(*outputs,), seconds=seconds) for outputs in shares]
