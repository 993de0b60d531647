"""Judges a whole model by two questions: is the backbone right, and is the post-processing right?"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from liteconform.judging import drift
from liteconform.judging.backbone import Backbone, Probe
from liteconform.judging.calls import Main, other_outputs
from liteconform.model.cut import cut
from liteconform.model.tensors import Values
from liteconform.numerics.arrays import Array
from liteconform.operators.common.entry import Call
from liteconform.results import Drift, Judgement, Problem, Verdict


def judge_whole(
    backbone: Backbone, outputs: Sequence[tuple[Array, ...]], probe: Probe | None, suspects: Collection[str]
) -> Judgement:
    """`probe` runs parts of the model on the same runtime. Outputs that were captured elsewhere come without one."""
    case, main = backbone.whole, Main.of(backbone.whole)
    drifts: list[list[Drift]] = [[] for _ in outputs]
    for tensor in other_outputs(case):
        for index, arrays in enumerate(outputs):
            actual = arrays[case.graph.outputs.index(tensor)]
            if problems := backbone.form_problems(index, tensor, actual):
                return Judgement(verdict=Verdict.WRONG, problems=tuple(problems), input=index)
            drifts[index] += backbone.drift(index, tensor, actual)
    if main is None:
        return _with_drift(Judgement(verdict=Verdict.PASS), drifts)

    answers = _Answers(backbone, main, outputs, suspects)
    if not main.computed:
        return _with_drift(main.entry.judge(main.calls(outputs), suspects), drifts)
    own = backbone.run_on(probe) if probe else "there are only the outputs to go by"
    if isinstance(own, str):
        return _with_drift(answers.weakly(own), drifts)
    assert probe
    for index, found in enumerate(drifts):
        for tensor in main.computed:
            found += backbone.drift(index, tensor, own[index][tensor.index])
    return _with_drift(answers.strictly(own[: len(outputs)], probe), drifts)


def _with_drift(judgement: Judgement, drifts: list[list[Drift]]) -> Judgement:
    index = max(range(len(drifts)), key=lambda i: max(map(drift.share, drifts[i]), default=0))
    past = tuple(
        Problem.of(
            "drift",
            "drift",
            detail=f"{d.tensor} lies {d.value:.3g} ({d.measure}) from LiteRT's, and the allowance is {d.allowance:.3g}",
        )
        for d in drifts[index]
        if drift.share(d) > 1
    )
    judgement = replace(judgement, drift=tuple(drifts[index]), problems=judgement.problems + past)
    return (
        replace(judgement, verdict=Verdict.INCONCLUSIVE, input=index)
        if past and judgement.verdict == Verdict.PASS
        else judgement
    )


@dataclass(frozen=True)
class _Answers:
    backbone: Backbone
    main: Main
    outputs: Sequence[tuple[Array, ...]]
    suspects: Collection[str]

    def strictly(self, own: Sequence[Values], probe: Probe) -> Judgement:
        """Against the runtime's own backbone tensors."""
        calls = [self.main.call(index, values, self.outputs[index]) for index, values in enumerate(own)]
        judgement = self.main.entry.judge(calls, self.suspects)
        if judgement.verdict == Verdict.PASS or judgement.problems[0].kind in ("shape", "dtype"):
            return judgement
        # A cut can change fusion, and with it the tensors. So the operator must fail by itself as well.
        alone = self._operator_alone([call.values for call in calls], probe)
        if alone is None or alone.verdict == Verdict.PASS:
            return self.weakly("the backbone alone doesn't give the tensors that the whole model used", own)
        if judgement.diagnosis and not judgement.diagnosis.quirks and alone.diagnosis and alone.diagnosis.quirks:
            # The tensors may differ a little, but a quirk must still account for the whole model's own answer.
            nearby = self._nearby([[call] for call in calls], alone.diagnosis.quirks, "")
            judgement = replace(judgement, diagnosis=nearby.diagnosis or judgement.diagnosis)
        note = "The operator alone fails too, on this runtime's own backbone tensors."
        return replace(judgement, notes=(*judgement.notes, note))

    def weakly(self, reason: str, own: Sequence[Values] = ()) -> Judgement:
        """Against LiteRT's tensors, and the runtime's own where there are some."""
        rivals = [
            [self.main.call(i, values, outputs) for values in (*own[i : i + 1], *self.backbone.baselines[i])]
            for i, outputs in enumerate(self.outputs)
        ]
        return self._nearby(rivals, self.suspects, reason)

    def _nearby(self, rivals: Sequence[Sequence[Call]], suspects: Collection[str], reason: str) -> Judgement:
        graph, runs = self.main.case.graph, range(len(self.outputs))
        allowances = {
            tensor.index: max(drift.allowance(graph, tensor, self.backbone.samples(i, tensor)).max for i in runs)
            for tensor in self.main.computed
        }
        return self.main.entry.judge_nearby(rivals, allowances, suspects, reason)

    def _operator_alone(self, runs: Sequence[Values], probe: Probe) -> Judgement | None:
        case, op = self.main.case, self.main.op
        fed = [tensor for tensor in op.given if tensor.index in runs[0]]
        model = cut(case.graph, fed, [tensor for tensor in case.graph.outputs if tensor in op.outputs], runs[0])
        alone = case.part(model, ([values[tensor.index] for tensor in fed] for values in runs))
        outcome, main = probe(alone), Main.of(alone)
        if outcome.failure or main is None or any(len(arrays) != len(op.outputs) for arrays in outcome.outputs):
            return None
        return main.entry.judge(main.calls(outcome.outputs), self.suspects)
