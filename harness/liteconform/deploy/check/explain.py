"""Adds to each fault of a user's model what it costs, the setting that cures it, and its reproducer."""

import dataclasses
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from liteconform.errors import HarnessError, InputError
from liteconform.inputs.arrays import write_arrays
from liteconform.judging.baseline import Baseline, on_litert
from liteconform.judging.decide import decide
from liteconform.judging.distance import distance
from liteconform.judging.engine import Engine
from liteconform.judging.evidence import Evidence
from liteconform.judging.faults import Fault
from liteconform.judging.reference import KernelSets, Probe, evaluate
from liteconform.judging.runtime import Runtime
from liteconform.judging.survey import surveyed, with_neighbours
from liteconform.judging.units import as_stored
from liteconform.judging.verdict import judge
from liteconform.model.case import Case
from liteconform.model.cut import cut
from liteconform.model.editor import Editor
from liteconform.model.tensors import by_index
from liteconform.numerics.precision import Precision
from liteconform.operators.common.entry import NO_ANSWER, OnlyThese
from liteconform.operators.describe import Main, is_whole_model
from liteconform.reports.text import label, show_settings
from liteconform.results import Culprit, Judgement, Settings, Status, Verdict
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.reproduce.folder import write_reproducer
from liteconform.support import guard
from liteconform.support.files import folder_name, write_atomically

_SIDES = (4, 8, 24)


def explained(engine: Engine, evidence: Evidence, target: Runtime, out: Path | None) -> Evidence:
    """Return the evidence with all the faults of each signature, and their details. Reproducers go in `out`."""
    signatures = {name: explained(engine, other, target, out) for name, other in evidence.signatures.items()}
    evidence = dataclasses.replace(evidence, signatures={})
    result = decide(evidence)
    try:
        if result.status == Status.NOT_JUDGED or result.verdict in (Verdict.PASS, Verdict.INCONCLUSIVE):
            pass
        elif evidence.failure and evidence.repeated:
            pass  # a search for a failure that comes and goes would end at any operator
        elif evidence.faults or is_whole_model(evidence.case):
            evidence = surveyed(evidence, target)
            home = Path(folder_name(label(result.runtime, result.version, result.settings)))
            faults = [_with_details(engine, evidence, target.spec, fault, out, home) for fault in evidence.faults]
            evidence = _with_whole_cure(engine, dataclasses.replace(evidence, faults=faults), target.spec)
        elif cure := _cure(engine, evidence.case, target.spec):
            evidence = evidence.noting(f"It passes with {show_settings(cure)}.")
    except (HarnessError, InputError) as error:
        evidence = evidence.noting(f"Its faults couldn't be looked into: {error}")
    return dataclasses.replace(evidence, signatures=signatures)


def with_costs(engine: Engine, evidence: Evidence) -> Evidence:
    """Return the evidence with what each fault costs, for a target whose operators can't be run alone."""
    faults = [dataclasses.replace(fault, details=_costed(engine, evidence, fault)) for fault in evidence.faults]
    return dataclasses.replace(evidence, faults=faults)


def _costed(engine: Engine, evidence: Evidence, fault: Fault) -> Culprit:
    return replace(fault.culprit, cost=cost(evidence.case, fault, engine.kernel_sets))


def _with_details(
    engine: Engine, evidence: Evidence, spec: RuntimeSpec, fault: Fault, out: Path | None, home: Path
) -> Fault:
    culprit, small = _costed(engine, evidence, fault), _smallest(engine, evidence.case, spec, fault, bool(out))
    if small and out:
        folder = home / folder_name(f"{culprit.index}-{culprit.operator}")
        again = engine.examine(small, Runtime(engine, spec, engine.in_force(spec)))
        result, case = decide(again), dataclasses.replace(small, why="")
        write_reproducer(out / folder, engine, spec, case, None, again.outcome, result)
        culprit = replace(culprit, reproducer=folder.as_posix(), files=guard.names_written_in(out / folder))
        if fault is evidence.faults[0]:
            write_atomically(out / home / "operator.tflite", small.model)
            write_arrays(out / home / "operator.npz", small.inputs[result.input or 0])
    return dataclasses.replace(fault, details=replace(culprit, cure=_cure(engine, small, spec) if small else {}))


def _with_whole_cure(engine: Engine, evidence: Evidence, spec: RuntimeSpec) -> Evidence:
    """Look for a setting that cures the whole model, if its outputs are unusable and no operator's cure is known."""
    is_lost = any(problem.rule == "unusable" for row in evidence.outputs for problem in row.judgement.problems)
    if not is_lost or any(fault.culprit.cure or fault.shown == "overflow" for fault in evidence.faults):
        return evidence
    if not (cure := _cure(engine, evidence.case, spec)):
        return evidence
    faults = [dataclasses.replace(fault, details=replace(fault.culprit, cure=cure)) for fault in evidence.faults]
    return dataclasses.replace(evidence, faults=faults).noting(f"The whole model passes with {show_settings(cure)}.")


def _smallest(engine: Engine, case: Case, spec: RuntimeSpec, fault: Fault, crop: bool) -> Case | None:
    """Return the smallest model at hand that shows a fault, if there is one."""
    if fault.shown == "overflow":
        return fault.case
    if fault.shown == "fusion":
        return fault.case if engine.verdict(fault.case, spec) == Verdict.WRONG else case.only([fault.input])
    if fault.alone == Verdict.PASS:
        parts = with_neighbours(case.only([fault.input]), fault.unit, engine.kernel_sets)
        return next((part for part in parts if engine.verdict(part, spec) == fault.judgement.verdict), None)
    shows = fault.case.only([fault.judgement.input or 0]) if fault.shown == "trial" else fault.case
    return shrunk(shows, fault.judgement, partial(engine.run, spec), precision=spec.precision) if crop else shows


def _cure(engine: Engine, case: Case, spec: RuntimeSpec) -> Settings:
    """Return one setting of the runtime's own under which the case passes, if there is one."""
    return next((each for each in _others(spec) if engine.verdict(case, spec.with_settings(each)) == Verdict.PASS), {})


def _others(spec: RuntimeSpec) -> Iterator[Settings]:
    """Yield each other value of each setting, beginning with those nearest to what was asked for."""
    for key, setting in spec.adapter.valid_settings.items():
        if key == "accelerator" or (
            key == "precision" and not spec.precision.is_reduced
        ):  # which would be another target
            continue
        choices, now = [*dict.fromkeys([*setting.choices, setting.default])], spec.effective[key]
        place = choices.index(now) if now in choices else 0
        yield from ({key: each} for each in sorted(choices, key=lambda c: abs(choices.index(c) - place)) if each != now)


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


def shrunk(case: Case, found: Judgement, probe: Probe, *, precision: Precision) -> Case:
    """Its weights stay as they are, and so do the first and last axes, which are the batch and the channels."""
    main = Main.of(case)
    if main is None or main.entry.leads or case.graph.inputs[:1] == ():
        return case
    case = case.only([0])
    quirks = found.diagnosis.quirks if found.diagnosis else ()
    centre = _worst_place(main, probe) if found.problems else None
    for side in _SIDES:
        if smaller := _cropped(case, side, centre):
            again = judge(smaller, probe(smaller), OnlyThese(quirks), precision=precision)
            if again.verdict == found.verdict and (again.diagnosis.quirks if again.diagnosis else ()) == quirks:
                return smaller
    return case


def _worst_place(main: Main, probe: Probe) -> list[float] | None:
    """As a share of each axis."""
    outputs = probe(main.case).outputs
    if [*map(len, outputs[:1])] != [len(main.outputs)]:
        return None
    call = main.call(0, None, outputs[0])
    right, got = main.entry.legal(call)[0].value, call.answer[0]
    if right.shape != got.shape or not right.size:
        return None
    worst = np.unravel_index(np.abs(np.nan_to_num(got.astype(np.float64) - right, nan=np.inf)).argmax(), right.shape)
    return [(int(index) + 0.5) / size for index, size in zip(worst, right.shape, strict=True)]


def _cropped(case: Case, side: int, centre: list[float] | None) -> Case | None:
    def window(axis: int, size: int, rank: int) -> slice:
        length = side + (size - side) % 2  # which keeps SAME padding as it was
        if axis in (0, rank - 1) or size <= length:
            return slice(None)
        start = min(
            max(int((centre[axis] if centre and len(centre) == rank else 0) * size) - length // 2, 0), size - length
        )
        return slice(start - start % 2, start - start % 2 + length)

    arrays = [*case.values(0).values()]
    inputs = [a[tuple(window(axis, size, a.ndim) for axis, size in enumerate(a.shape))].copy() for a in arrays]
    main = Main.of(case)
    if main is None or [a.shape for a in inputs] == [a.shape for a in arrays]:
        return None
    try:
        legal = main.entry.legal(main.call(0, dict(zip(case.values(0), inputs, strict=True))))
    except NO_ANSWER:
        return None
    editor = Editor(case.graph)
    for tensor, array in zip(
        (*case.graph.inputs, *main.outputs), (*inputs, *(each.value for each in legal)), strict=True
    ):
        editor.raw(tensor).shape, editor.raw(tensor).shapeSignature = [*array.shape], None
    return case.part(editor.finish(), [inputs])
