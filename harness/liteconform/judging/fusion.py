"""Finds the operators that are each right, but that a runtime gets wrong when it fuses them."""

from bisect import bisect_left
from collections.abc import Sequence

from msgspec.structs import replace

from liteconform.judging.ends import EndCheck
from liteconform.judging.faults import Fault
from liteconform.judging.litert import Probe
from liteconform.judging.reference import ending_in, quick_run
from liteconform.judging.steps import Judge
from liteconform.judging.units import neighbours, units
from liteconform.model.cut import cut
from liteconform.model.tensors import Tensor
from liteconform.results import Judgement, Verdict


def fusion_fault(judge: Judge, check: EndCheck, probe: Probe, failed: Judgement) -> Fault | None:
    """Return the fusion at fault in a model that is wrong as it ships, and right with its tensors exposed.

    Exposing a tensor keeps the operators on its two sides apart. So this bisects over how many are exposed, for the one
    that it takes. None if exposing any other tensor does as well, since then that one tells nothing.
    """
    case, graph = judge.case, judge.case.graph
    every = units(graph)
    inner = [t for unit in every if unit.can_be_exposed for t in unit.outputs if t not in graph.outputs]

    def is_cured_by(tensors: Sequence[Tensor]) -> bool:
        outputs = [*dict.fromkeys((*graph.outputs, *check.baseline.ends, *tensors))]
        outcome = probe(ending_in(case, outputs))
        if outcome.failure or any(len(arrays) != len(outputs) for arrays in outcome.outputs):
            return False
        found = (check.tensor(t, [arrays[outputs.index(t)] for arrays in outcome.outputs]) for t in check.baseline.ends)
        return all(each.verdict != Verdict.WRONG for each in found)

    count = bisect_left(range(len(inner) + 1), True, key=lambda count: is_cured_by(inner[:count]))
    if not 0 < count <= len(inner) or (count == 1 < len(inner) and is_cured_by(inner[-1:])):
        return None
    maker = next(unit for unit in every if inner[count - 1] in unit.outputs)
    if not (readers := neighbours(maker, every)[1]):
        return None
    members, index = (maker, *readers), failed.input or 0
    made = [tensor for unit in members for tensor in unit.outputs]
    inputs = [*dict.fromkeys(tensor for unit in members for tensor in unit.inputs if tensor not in made)]
    (values,) = quick_run(case.only([index]), [t for t in inputs if t not in graph.inputs], judge.kernel_sets)
    model = cut(graph, inputs, [tensor for unit in readers for tensor in unit.outputs], values)
    pair = case.part(model, [[values[tensor.index] for tensor in inputs]])
    return Fault(readers[0], members, replace(failed, drift=()), index, (), pair, Verdict.PASS, "fusion")
