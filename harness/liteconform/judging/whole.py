"""Judges a whole model by two questions: is the backbone right, and is the post-processing right?"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from liteconform.case import Case
from liteconform.detection.answer import Fault, Trial
from liteconform.detection.compare import compare, excerpt
from liteconform.detection.detector import Detector
from liteconform.detection.diagnose import diagnose
from liteconform.detection.matching import Leeway, contradiction, mismatch
from liteconform.judging import drift
from liteconform.judging.backbone import Backbone, Probe, other_outputs
from liteconform.judging.detections import judge_trials
from liteconform.model.cut import cut
from liteconform.model.tensors import Array, Arrays
from liteconform.results import Drift, Judgement, Problem, Verdict

_MOST_LEEWAY = 0.15
"""However far LiteRT's kernel sets spread, the weaker check passes nothing that lies further off than this."""
_GROSS = 0.25
"""How far past the allowance the weaker check must miss before it calls an answer wrong."""


def judge_whole(
    backbone: Backbone, outputs: Sequence[tuple[Array, ...]], probe: Probe | None, suspects: Collection[str]
) -> Judgement:
    """`probe` runs parts of the model on the same runtime. Outputs that were captured elsewhere come without one."""
    case, detector = backbone.whole, Detector.find(backbone.whole.graph)
    drifts: list[list[Drift]] = [[] for _ in outputs]
    for tensor in other_outputs(case):
        for index, arrays in enumerate(outputs):
            actual = arrays[case.graph.outputs.index(tensor)]
            if problems := backbone.form_problems(index, tensor, actual):
                return Judgement(verdict=Verdict.WRONG, problems=tuple(problems), input=index)
            drifts[index] += backbone.drift(index, tensor, actual)
    if detector is None:
        return _with_drift(Judgement(verdict=Verdict.PASS), drifts)

    answers = _Answers(backbone, detector, outputs, suspects)
    if not detector.computed:
        return _with_drift(judge_trials(answers.trials([{}] * len(outputs)), suspects), drifts)
    own = backbone.run_on(probe) if probe else "there are only the outputs to go by"
    if isinstance(own, str):
        return _with_drift(answers.weakly(own), drifts)
    assert probe
    for index, found in enumerate(drifts):
        for tensor in detector.computed:
            found += backbone.drift(index, tensor, own[index][tensor.name])
    return _with_drift(answers.strictly(own[: len(outputs)], probe), drifts)


def _with_drift(judgement: Judgement, drifts: list[list[Drift]]) -> Judgement:
    index = max(range(len(drifts)), key=lambda i: max(map(drift.share, drifts[i]), default=0))
    past = tuple(
        Problem(
            "drift",
            f"{d.tensor} lies {d.value:.3g} ({d.measure}) from LiteRT's, and the allowance is {d.allowance:.3g}",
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


def _noting(judgement: Judgement, note: str) -> Judgement:
    return replace(judgement, notes=(*judgement.notes, note))


@dataclass(frozen=True)
class _Answers:
    backbone: Backbone
    detector: Detector
    outputs: Sequence[tuple[Array, ...]]
    suspects: Collection[str]

    def trial(self, index: int, tensors: Arrays) -> Trial:
        return self.detector.trial(self.backbone.whole.inputs[index] | tensors, self.outputs[index])

    def trials(self, tensors: Sequence[Arrays]) -> list[Trial]:
        return [self.trial(index, values) for index, values in enumerate(tensors)]

    def strictly(self, own: Sequence[Arrays], probe: Probe) -> Judgement:
        """Replay against the runtime's own backbone tensors."""
        judgement = judge_trials(self.trials(own), self.suspects)
        if judgement.verdict == Verdict.PASS or judgement.problems[0].kind in ("shape", "dtype"):
            return judgement
        # A cut can change fusion, and with it the tensors. So the operator must fail by itself as well.
        alone = self._operator_alone(own, probe)
        if alone is None or alone.verdict == Verdict.PASS:
            return self.weakly("the backbone alone doesn't give the tensors that the whole model used", own)
        if judgement.diagnosis and not judgement.diagnosis.quirks:
            # The tensors may differ a little, but a quirk must still account for the whole model's own answer.
            quirks = alone.diagnosis.quirks if alone.diagnosis else ()
            judgement = replace(judgement, diagnosis=diagnose(self.trials(own), quirks, self._checks()[0]))
        note = "The operator alone fails too, on this runtime's own backbone tensors."
        return _noting(judgement, note)

    def weakly(self, reason: str, own: Sequence[Arrays] = ()) -> Judgement:
        """Match by class and place against LiteRT's tensors, and the runtime's own where there are some."""
        count = len(self.outputs)
        rivals = [
            [self.trial(i, values) for values in (*own[i : i + 1], *self.backbone.baselines[i])] for i in range(count)
        ]
        exact = [next((trial for trial in trials if not compare(trial)), None) for trials in rivals]
        if all(exact):
            judgement = judge_trials([trial for trial in exact if trial], ())
            return _noting(
                judgement, "The answer replays exactly on the backbone tensors of one of LiteRT's kernel sets."
            )

        close, gross = self._checks()
        nearest = [min(trials, key=lambda t: (bool(compare(t, close)), bool(compare(t, gross)))) for trials in rivals]
        judgement = judge_trials(nearest, self.suspects, close)
        if judgement.verdict == Verdict.WRONG:
            # Report the fault that is beyond doubt, which need not be the first.
            beyond_doubt = ((i, compare(t, check)) for check in (contradiction, gross) for i, t in enumerate(nearest))
            index, finding = next(((i, f) for i, f in beyond_doubt if f), (0, None))
            if finding:
                judgement = replace(
                    judgement, problems=finding.problems, input=index, excerpt=excerpt(nearest[index], finding)
                )
            else:
                judgement = replace(judgement, verdict=Verdict.INCONCLUSIVE, diagnosis=None)
        leeway = close.keywords["leeway"].score
        return _noting(
            judgement,
            f"The weaker check was used, since {reason}: "
            f"detections were matched with LiteRT's by class and overlap, and scores to within {leeway:.2g}.",
        )

    def _checks(self) -> tuple[partial[Fault | None], partial[Fault | None]]:
        """The weaker check as it must hold for a pass, and as it must fail for a wrong answer."""
        boxes, scores = (
            max(
                drift.allowance(self.detector.graph, tensor, self.backbone.samples(i, tensor)).max
                for i in range(len(self.outputs))
            )
            if tensor in self.detector.computed
            else 0.0
            for tensor in self.detector.inputs[:2]
        )
        boxes /= min(map(abs, self.detector.options.scales))
        close = Leeway(min(scores, _MOST_LEEWAY), min(boxes, _MOST_LEEWAY))
        return partial(mismatch, leeway=close), partial(mismatch, leeway=Leeway(scores + _GROSS, boxes + _GROSS))

    def _operator_alone(self, own: Sequence[Arrays], probe: Probe) -> Judgement | None:
        case, detector = self.backbone.whole, self.detector
        fed = [tensor for tensor in detector.inputs if tensor in (*detector.computed, *case.graph.inputs)]
        inputs = tuple(
            {t.name: (given | values)[t.name] for t in fed} for given, values in zip(case.inputs, own, strict=False)
        )
        outputs = [tensor for tensor in case.graph.outputs if tensor in detector.op.outputs]
        alone = Case(case.id, cut(case.graph, fed, outputs, inputs[0]), inputs)
        outcome, operator = probe(alone), Detector.find(alone.graph)
        if outcome.failure or operator is None or any(len(arrays) != 4 for arrays in outcome.outputs):
            return None
        return judge_trials(
            [operator.trial(*pair) for pair in zip(inputs, outcome.outputs, strict=True)], self.suspects
        )
