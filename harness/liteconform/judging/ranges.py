"""Names a degenerate range: a tensor whose quantisation step is so small that it can hold nothing but zero."""

from msgspec.structs import replace

from liteconform.model.graph import Graph, Operator
from liteconform.results import Diagnosis, Judgement, Verdict

_SMALLEST_STEP = 1e-20
"""Far under what a quantiser gives an int16 tensor that it only saw zeros in, which is about 3e-14."""


def degenerate(op: Operator) -> str:
    """Return a sentence on an operator's degenerate output, or nothing if it has none."""
    steps = (tensor.steps.scale for tensor in op.outputs if tensor.steps)
    return next(
        (
            f"its output has a degenerate range, in steps of {step:.3g}, so calibrate the model again"
            for step in steps
            if step < _SMALLEST_STEP
        ),
        "",
    )


def with_true_cause(op: Operator, judgement: Judgement) -> Judgement:
    """Put a degenerate range in the place of any diagnosis, since a wrong answer then fits quirks by chance."""
    if judgement.verdict != Verdict.WRONG or not (said := degenerate(op)):
        return judgement
    return replace(judgement, diagnosis=Diagnosis((), said))


def notes_on(graph: Graph) -> list[str]:
    why = "The tensor can hold nothing but zero, and a kernel's multiplier overflows. Use inputs that reach it."
    return [f"At operator {op.index}, {op.name}, {said}. {why}" for op in graph.operators if (said := degenerate(op))]
