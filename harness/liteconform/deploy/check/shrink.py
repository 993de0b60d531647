"""Crops the model of one faulty operator, for as long as the runtime fails on it in the same way."""

import numpy as np

from liteconform.judging.litert import Probe
from liteconform.judging.verdict import judge
from liteconform.model.case import Case
from liteconform.model.editor import Editor
from liteconform.operators.calls import Main
from liteconform.operators.common.entry import OnlyThese
from liteconform.results import Judgement

_SIDES = (4, 8, 24)


def shrunk(case: Case, found: Judgement, probe: Probe, *, half: bool) -> Case:
    """Its weights stay as they are, and so do the first and last axes, which are the batch and the channels."""
    main = Main.of(case)
    if main is None or main.entry.leads or case.graph.inputs[:1] == ():
        return case
    case = case.only([0])
    quirks = found.diagnosis.quirks if found.diagnosis else ()
    centre = _worst_place(main, probe) if found.problems else None
    for side in _SIDES:
        if smaller := _cropped(case, side, centre):
            again = judge(smaller, probe(smaller), OnlyThese(quirks), half=half)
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
    except (ValueError, IndexError):
        return None
    editor = Editor(case.graph)
    for tensor, array in zip(
        (*case.graph.inputs, *main.outputs), (*inputs, *(each.value for each in legal)), strict=True
    ):
        editor.raw(tensor).shape, editor.raw(tensor).shapeSignature = [*array.shape], None
    return case.part(editor.finish(), [inputs])
