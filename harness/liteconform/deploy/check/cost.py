"""What one operator's fault comes to at the end of a model."""

from liteconform.errors import InputError
from liteconform.judging.baseline import Baseline
from liteconform.judging.distance import distance
from liteconform.judging.expected import on_litert
from liteconform.judging.faults import Fault
from liteconform.judging.litert import KernelSets
from liteconform.judging.reference import evaluate
from liteconform.judging.units import as_stored
from liteconform.model.case import Case
from liteconform.model.cut import cut
from liteconform.model.tensors import by_index


def cost(case: Case, fault: Fault, kernel_sets: KernelSets) -> str:
    """Run the rest of the model twice, from what the operator gave and from what it should have, and compare."""
    unit, got, graph = fault.unit, (fault.runs or [{}])[-1], case.graph
    if any(tensor.index not in got for tensor in unit.outputs) or unit.leads or unit.outputs[0] not in graph.variable:
        return ""  # it gave nothing, the detections say it, or it is no input's doing
    ends = Baseline(case, kernel_sets).ends
    later = [tensor for tensor in ends if tensor not in unit.outputs]
    try:
        sides = [got, evaluate(unit, [got], kernel_sets)[0]]
        if any(got[tensor.index].shape != sides[1][tensor.index].shape for tensor in unit.outputs):
            return ""
        if later:
            given = [*case.values(fault.input).values()]
            inputs = ([*given, *(as_stored(t, side[t.index]) for t in unit.outputs)] for side in sides)
            rest = case.part(cut(graph, [*graph.inputs, *unit.outputs], later, case.values(fault.input) | got), inputs)
            outputs = on_litert(rest, kernel_sets)
            sides = [side | by_index(later, arrays) for side, arrays in zip(sides, outputs, strict=True)]
    except InputError:
        return ""
    pairs = ((t, t.real(sides[0][t.index]), t.real(sides[1][t.index])) for t in ends)
    moves = [(distance(a, b).max, tensor) for tensor, a, b in pairs if a.shape == b.shape]
    if not any(move for move, _ in moves):
        return f"Operator {unit.op.index}'s fault doesn't reach the outputs on this input, but may on another."
    said = " and ".join(f"{tensor.label.partition(';')[0]} by up to {move:.3g}" for move, tensor in moves[:4] if move)
    return f"Correcting only operator {unit.op.index} moves {said or 'other outputs'}."
