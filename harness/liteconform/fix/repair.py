"""Chooses the rewrites for a model, and verifies on LiteRT that the copy means the same."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, repeat

import numpy as np

from liteconform.errors import HarnessError, InputError
from liteconform.fix.rewrites import IF_NEEDED, SAFE, rewrite
from liteconform.judging.calls import Main, other_outputs
from liteconform.model.case import Case
from liteconform.numerics.arrays import Array
from liteconform.operators.detection.postprocess import cut_off, postprocess
from liteconform.results import Verdict
from liteconform.running.engine import Engine
from liteconform.runtimes.spec import RuntimeSpec

_MERIT = {Verdict.PASS: 2, Verdict.INCONCLUSIVE: 1, Verdict.WRONG: 1}
"""An answer counts even if it has another fault, which the verdict then shows."""
_LITERT = "litert:kernels=optimised"
"""With no delegate, whose fusing a rewrite could change."""


@dataclass(frozen=True)
class Repair:
    case: Case
    """The copy, with the original's inputs."""
    changes: tuple[str, ...]
    verified: str
    postprocessing: bytes | None


def repair(
    engine: Engine, case: Case, specs: Sequence[RuntimeSpec], cut: bool, progress: Callable[[str], None]
) -> Repair:
    model, changes = rewrite(case.model, SAFE)

    def finished(content: bytes) -> Case:
        return replace(case, model=cut_off(replace(case, model=content).graph)[0] if cut else content)

    def merit(content: bytes, among: Sequence[RuntimeSpec]) -> int:
        return sum(_MERIT.get(engine.verdict(finished(content), spec), 0) for spec in among)

    # The rewrites that cost something are taken only where they get a runtime further, and as few as will do.
    offered = [each for each in rewrite(model, IF_NEEDED)[1] if not (cut and each.exact)]
    if offered and specs:
        progress("Trying whether any runtime needs the rewrites that have a cost")
        failing = [spec for spec in specs if engine.verdict(finished(model), spec) != Verdict.PASS]
        options = [chosen for size in range(len(offered) + 1) for chosen in combinations(offered, size)]
        gains = {chosen: merit(rewrite(model, chosen)[0], failing) for chosen in options}
        model, more = rewrite(model, max(gains, key=gains.__getitem__))
        changes |= more

    saved = cut_off(replace(case, model=model).graph)[1] if cut else None
    said = [f"{change} ({each.why})" for each, change in changes.items()]
    if cut:
        said.append(
            "THE POST-PROCESSING IS CUT OFF: the outputs are now the box encodings and the scores, and the signatures "
            "and metadata that described the old ones are gone (liteconform.postprocess finishes the job)"
        )
    # Whatever else was done, the rewrites that claim to be exact are held to that.
    exact = rewrite(case.model, [each for each in changes if each.exact])[0]
    _require_same(engine, case, finished(exact), saved)
    copy = finished(model)
    if exact != model:
        verified = (
            f"The arithmetic changed. On LiteRT, the copy lies at most {_gaps(engine, case, copy)} from the original."
        )
    elif saved:
        verified = "On LiteRT, the copy and liteconform.postprocess give the original's detections."
    else:
        verified = "On LiteRT, the copy's valid outputs are identical to the original's."
    return Repair(copy, tuple(said), verified, saved)


def _gaps(engine: Engine, original: Case, copy: Case) -> str:
    before, after = engine.baseline(original), engine.baseline(copy)
    gaps = []
    for tensor, copied in zip(before.tensors, after.tensors, strict=False):
        runs = zip(before.first, after.first, strict=True)
        gap = max(np.abs(tensor.real(old[tensor.index]) - tensor.real(new[copied.index])).max() for old, new in runs)
        gaps.append(f"{gap:.3g} in {tensor.label}")
    return " and ".join(gaps)


def _require_same(engine: Engine, original: Case, copy: Case, saved: bytes | None) -> None:
    """The outputs keep their order, but for the operator's own, which a cut model has two heads in place of."""
    mains = Main.of(original), Main.of(copy)
    for index, (old, new) in enumerate(zip(_on_litert(engine, original), _on_litert(engine, copy), strict=True)):
        before = [old[original.graph.outputs.index(tensor)] for tensor in other_outputs(original)]
        after = [new[copy.graph.outputs.index(tensor)] for tensor in other_outputs(copy)][2 if saved else 0 :]
        if mains[0] and mains[0].entry.leads:
            call = mains[0].call(index, None, old)
            answer = mains[1].call(index, None, new).answer if mains[1] and not saved else ()
            answer = tuple(postprocess(saved, new).values()) if saved else answer
            valid = mains[0].entry.counted(call)
            before += map(np.where, valid, call.answer, repeat(0))
            after += map(np.where, valid, answer, repeat(0))
        else:
            before, after = list(old), list(new)
        if len(before) != len(after) or not all(map(_same, before, after, repeat(not saved))):
            raise HarnessError("the copy's outputs on LiteRT differ from the original's, so nothing was written")


def _same(a: Array, b: Array, exactly: bool) -> bool:
    """NumPy's exp may round otherwise than the C library's."""
    return a.shape == b.shape and bool(
        np.allclose(a, b, rtol=0 if exactly else 1e-6, atol=0 if exactly else 1e-6, equal_nan=True)
    )


def _on_litert(engine: Engine, case: Case) -> Sequence[Sequence[Array]]:
    outcome = engine.run(RuntimeSpec.parse(_LITERT), case)
    if outcome.failure:
        raise InputError(f"{case.id}: LiteRT can't run it, so a copy can't be verified: {outcome.failure.message}")
    return outcome.outputs
