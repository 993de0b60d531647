"""Fills in the rows of a whole model's operators and outputs, from its trace and from the end-to-end check."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from liteconform.judging.baseline import Baseline
from liteconform.judging.ends import EndCheck
from liteconform.judging.evidence import PASS, By, Row, doubted
from liteconform.judging.reference import constant
from liteconform.judging.stand_in import CANNOT_VOUCH, against
from liteconform.judging.steps import Mark
from liteconform.judging.targets import Target
from liteconform.judging.trace import Traced, trace
from liteconform.judging.units import all_units, before_choice, chosen, units
from liteconform.model.tensors import Tensor
from liteconform.numerics.precision import computing_in
from liteconform.results import Judgement, Verdict

_WRONG = Judgement(verdict=Verdict.WRONG)


def operator_rows(blank: Sequence[Row], traced: Traced, outputs: Sequence[Row]) -> list[Row]:
    """Return a row for each operator. One that makes a constant is right if all that read the constant are."""
    graph, marks = traced.judge.case.graph, {unit.op: mark for unit, mark in traced.marks.items()}
    rows = [*blank]
    readers: dict[Tensor, list[Row]] = {tensor: [row] for tensor, row in zip(graph.outputs, outputs, strict=True)}
    every, seen = all_units(graph), set()
    read = {unit.op for unit in every}
    for unit in reversed(every):
        by: By = "reference" if unit.entry else "litert"
        row = rows[unit.op.index]
        if unit.op in marks:
            row = _marked(row, by, marks[unit.op])
        elif unit.outputs[0] not in graph.variable:
            row = _folded(row, by, [each for tensor in unit.outputs for each in readers.get(tensor, ())], traced)
        for op in unit.members:
            # What names or writes a variable is as right as the worst of the operators that read it.
            is_settled = op in read or (op in seen and rows[op.index].verdict != Verdict.PASS)
            if op is unit.op or not is_settled:
                rows[op.index] = replace(row, name=op.name, index=op.index, count=op.count)
            seen.add(op)
            for tensor in op.given:
                readers.setdefault(tensor, []).append(row)
    return rows


def is_complete(traced: Traced) -> bool:
    """Tell whether every operator that depends on the inputs was judged in the trace, and could have failed."""
    judged = {unit.op for unit, mark in traced.marks.items() if not (mark.weak or mark.doubt)}
    return all(unit.op in judged for unit in units(traced.judge.case.graph))


def end_check(baseline: Baseline, traced: Traced) -> EndCheck:
    """Return the end-to-end check, which trusts the traced run too if every operator was right in that."""
    is_right = traced.marks and is_complete(traced) and all(mark.right for mark in traced.marks.values())
    if not is_right:
        return EndCheck(baseline, traced.judge)
    return EndCheck(baseline, traced.judge, [right | traced.ends[i] for i, right in enumerate(baseline.reference)])


def output_rows(blank: Sequence[Row], baseline: Baseline, traced: Traced, target: Target) -> list[Row]:
    """Return a row for each output: by the trace if that is whole and linked, and otherwise by the reference run."""
    graph, outputs, main = baseline.case.graph, traced.outputs, baseline.main
    computed = [tensor for tensor in graph.outputs if tensor in graph.variable and tensor not in graph.inputs]
    found: dict[Tensor, Judgement] = {}
    by: By = "trace"
    if traced.is_linked and (is_complete(traced) or traced.faults):
        found = dict.fromkeys(computed, PASS) | _detections_of_trace(baseline, traced, target)
    elif computed:
        check, by = end_check(baseline, traced), "reference"
        with computing_in(target.precision):
            if main:
                found = dict.fromkeys(main.outputs, check.detections(main, outputs, target.suspects(baseline.case)))
        for tensor in (tensor for tensor in computed if tensor not in found):
            found[tensor] = check.tensor(tensor, [arrays[graph.outputs.index(tensor)] for arrays in outputs])
        found |= _before_the_choice(check, traced, target, found)
    return [
        replace(row, by=by, judgement=found[tensor]) if tensor in found else _fixed(row, tensor, traced)
        for row, tensor in zip(blank, graph.outputs, strict=True)
    ]


def _marked(row: Row, by: By, mark: Mark) -> Row:
    if mark.used > 1:
        return replace(row, by=by, judgement=_WRONG, used=mark.used)
    if mark.doubt:
        return replace(row, by=by, judgement=doubted("unjudged", mark.doubt))
    return row if mark.weak else replace(row, by=by, judgement=PASS, used=mark.used)


def _folded(row: Row, by: By, readers: Sequence[Row], traced: Traced) -> Row:
    if by == "litert" and traced.judge.own_kernels == [*traced.judge.kernel_sets][-1]:
        return replace(row, by=by, judgement=doubted("unjudged", CANNOT_VOUCH))
    is_right = all(reader.verdict == Verdict.PASS for reader in readers)
    return replace(row, by=by, judgement=PASS, used=0.0) if is_right else row


def _fixed(row: Row, tensor: Tensor, traced: Traced) -> Row:
    """Judge an output that is a constant, or one of the model's own inputs."""
    judge, case = traced.judge, traced.judge.case
    for index, arrays in enumerate(traced.outputs):
        is_input = tensor in case.graph.inputs
        right = case.values(index)[tensor.index] if is_input else constant(case.graph, tensor, judge.kernel_sets)
        with computing_in(judge.precision):
            found = against(tensor, arrays[row.index], right, "the input" if is_input else "its constant value")
        if found.judgement.verdict != Verdict.PASS:
            return replace(row, by="reference", judgement=found.judgement)
    return replace(row, by="reference", judgement=PASS)


def _detections_of_trace(baseline: Baseline, traced: Traced, target: Target) -> dict[Tensor, Judgement]:
    """Return a pass with the detection operator's excerpt and notes, if the model ends in one that was right."""
    main = baseline.main
    unit = next((unit for unit, mark in traced.marks.items() if main and unit.op is main.op and mark.right), None)
    if unit is None:
        return {}
    runs = [traced.ends[index] for index in range(len(traced.outputs))]
    return dict.fromkeys(unit.outputs, traced.judge.judge(unit, runs, target.suspects(baseline.case)))


def _before_the_choice(
    check: EndCheck, traced: Traced, target: Target, found: Mapping[Tensor, Judgement]
) -> dict[Tensor, Judgement]:
    """Settle outputs that are in doubt because they follow a choice, such as NMS, after which legal answers diverge.

    Only the operators from that choice on are traced, which leaves the rest fused as it ships. If those are right and
    linked, the outputs are as good as the tensors that they start from.
    """
    graph = check.graph
    later = chosen(graph)
    doubtful = [tensor for tensor, each in found.items() if tensor in later and each.verdict == Verdict.INCONCLUSIVE]
    if not (doubtful and target.probe):
        return {}
    tail = [unit for unit in units(graph) if unit.outputs[0] in later]
    again = trace(traced.judge, tail, target.probe, traced.outputs)
    if again.missing or not (again.is_linked and all(mark.right for mark in again.marks.values())):
        return {}
    starts = before_choice(graph)
    judgements = [check.tensor(t, [again.ends[i][t.index] for i in range(len(traced.outputs))]) for t in starts]
    return dict.fromkeys(doubtful, next((each for each in judgements if each.verdict != Verdict.PASS), PASS))
