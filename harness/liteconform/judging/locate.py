"""Finds where a whole model goes wrong: in the post-processing, or at which operator of the backbone."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec.structs import replace

from liteconform.errors import HarnessError, InputError
from liteconform.judging import drift
from liteconform.judging.backbone import Backbone, Probe
from liteconform.judging.calls import Main
from liteconform.model.case import Case
from liteconform.model.cut import cut
from liteconform.model.dynamic_range import rounding_bound
from liteconform.model.graph import Graph, Operator
from liteconform.model.tensors import Tensor
from liteconform.results import Culprit, Judgement, Problem, Stage, Verdict

_FAULT_SHARE = 0.02
"""Of a float output's largest magnitude. One operator must miss by this, past its allowance, to be called wrong:
more than half precision or bfloat16 can explain."""
_LOOK_BACK = 6
"""A fault can start a few operators before its drift outgrows the allowance."""


@dataclass(frozen=True)
class _Trouble:
    verdict: Verdict
    problems: tuple[Problem, ...] = field(default=(), compare=False)
    stage: Stage | None = None
    message: str = field(default="", compare=False)

    @property
    def kind(self) -> str:
        return self.problems[0].kind if self.problems else ""


def locate(judgement: Judgement, backbone: Backbone, probe: Probe, kernel_sets: Sequence[Probe]) -> Judgement:
    """Adds the culprit to a judgement that is no pass. Drift becomes `wrong` only if one operator, alone, is."""
    whole, main = backbone.whole, Main.of(backbone.whole)
    index = min(judgement.input or 0, len(whole.inputs) - 1)
    search = _Search(Case(whole.id, whole.model, (whole.inputs[index],)), backbone.tensors, probe, kernel_sets)
    graph, last = search.case.graph, len(search.operators) - 1
    drifted = any(problem.kind == "drift" for problem in judgement.problems)
    if main and judgement.verdict == Verdict.WRONG and judgement.drift and not drifted:  # its backbone was in order
        return replace(judgement, culprit=_culprit(graph, "post-processing", main.op, alone=None))
    sought = search.trouble_up_to(last) if search.operators else None
    if sought is None:
        if main is None or judgement.verdict == Verdict.INCONCLUSIVE:
            return judgement
        failure = probe(operator_alone(search.case, graph.operators[main.op.index], kernel_sets)).failure
        alone = _Trouble(failure.verdict, message=failure.message) if failure else None
        return replace(judgement, culprit=_culprit(graph, "post-processing", main.op, alone))

    # A cut can fail in a way of its own, which is not the fault that we are after.
    first = bisect_left(range(last), True, key=lambda end: search.trouble_up_to(end) == sought)
    for op in search.operators[max(first - _LOOK_BACK, 0) : first + 1][::-1]:
        if (alone := search.trouble_alone(op)) and (alone.verdict, alone.kind) == (sought.verdict, sought.kind):
            if judgement.verdict == Verdict.INCONCLUSIVE and alone.kind == "values":
                judgement = replace(judgement, verdict=Verdict.WRONG, problems=alone.problems + judgement.problems)
            return replace(judgement, culprit=_culprit(graph, "backbone", op, alone))
    op = search.operators[first]
    return replace(
        judgement, culprit=_culprit(graph, "backbone", op, search.trouble_alone(op) or _Trouble(Verdict.PASS))
    )


def operator_alone(case: Case, op: Operator, kernel_sets: Sequence[Probe]) -> Case:
    """A model of one operator, with the inputs that LiteRT gives it inside the whole."""
    graph, variable = case.graph, case.graph.variable
    fed = list(dict.fromkeys(tensor for tensor in op.inputs if tensor and tensor in variable))
    inner = [tensor for tensor in fed if tensor not in graph.inputs]
    captured = (
        [each[0] for each in Backbone.up_to(case, inner, kernel_sets).baselines] if inner else [{}] * len(case.inputs)
    )
    runs = [given | values for given, values in zip(case.values, captured, strict=True)]
    outputs = [tensor for tensor in dict.fromkeys((*graph.outputs, *op.outputs)) if tensor in op.outputs]
    return case.part(cut(graph, fed, outputs, runs[0]), ([values[t.index] for t in fed] for values in runs))


def _culprit(graph: Graph, part: str, op: Operator, alone: _Trouble | None) -> Culprit:
    constants = {graph.tensors[tensor.index] for tensor in op.inputs if tensor} - graph.variable
    feeders = sorted({maker.name for tensor in constants if (maker := graph.producer(tensor))})
    verdict, message = (alone.verdict, alone.message) if alone else (None, "")
    return Culprit(part, op.name, op.index, op.outputs[0].label, verdict, tuple(feeders), message)


class _Search:
    def __init__(self, case: Case, ends: Sequence[Tensor], probe: Probe, kernel_sets: Sequence[Probe]) -> None:
        self.case, self.probe, self.kernel_sets = case, probe, kernel_sets
        self.ends = [case.graph.tensors[tensor.index] for tensor in ends]
        main, variable = Main.of(case), case.graph.variable
        self.operators = [
            op for op in case.graph.operators if variable.intersection(op.outputs) and not (main and op is main.op)
        ]

    def trouble_up_to(self, end: int) -> _Trouble | None:
        """Cut after an operator, and look at every tensor that crosses the cut."""
        needed = {*self.ends, *(tensor for op in self.operators[end + 1 :] for tensor in op.inputs)}
        made = [tensor for op in self.operators[: end + 1] for tensor in op.outputs if tensor in needed]
        crossing = self.ends if set(made) == set(self.ends) else made  # the same file as before, so a cached one
        return self._trouble(Backbone.up_to(self.case, crossing, self.kernel_sets))

    def trouble_alone(self, op: Operator) -> _Trouble | None:
        try:
            alone = operator_alone(self.case, op, self.kernel_sets)
            on_the_fly = rounding_bound(op, next(iter(alone.inputs[0].values())))
            # The runtime and LiteRT may each have rounded that far, in opposite directions.
            return self._trouble(
                Backbone.up_to(alone, alone.graph.outputs, self.kernel_sets), _FAULT_SHARE, 2 * on_the_fly
            )
        except InputError:  # LiteRT doesn't run it alone, so nothing can be shown
            return None

    def _trouble(self, part: Backbone, share: float = 0.0, slack: float = 0.0) -> _Trouble | None:
        outcome = self.probe(part.part)
        if outcome.failure:
            if outcome.failure.verdict == Verdict.ERROR:
                raise HarnessError(outcome.failure.message)
            return _Trouble(outcome.failure.verdict, stage=outcome.failure.stage, message=outcome.failure.message)
        if len(outcome.outputs[0]) != len(part.tensors):
            return _Trouble(
                Verdict.WRONG,
                (Problem.of("shape", "outputs", detail="a part of the model gives too many or too few outputs"),),
            )
        for tensor, actual in zip(part.tensors, outcome.outputs[0], strict=True):
            if problems := part.form_problems(0, tensor, actual):
                return _Trouble(Verdict.WRONG, tuple(problems))
            magnitude = drift.magnitude(part.samples(0, tensor)[0]) if actual.dtype.kind == "f" else 0.0
            for found in part.drift(0, tensor, actual):
                if found.value > (allowed := found.allowance + share * magnitude + slack):
                    gap = f"off by {found.value:.3g} ({found.measure}), and rounding explains {allowed:.3g}"
                    return _Trouble(
                        Verdict.WRONG, (Problem.of("values", "alone", detail=f"alone, the operator is {gap}"),)
                    )
        return None
