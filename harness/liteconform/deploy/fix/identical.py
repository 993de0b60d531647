"""Holds a copy's valid outputs on LiteRT to be the very same as the original's."""

from collections.abc import Sequence
from itertools import repeat

import numpy as np

from liteconform.errors import HarnessError, InputError
from liteconform.judging.engine import Engine
from liteconform.model.case import Case
from liteconform.numerics.arrays import Array
from liteconform.operators.calls import Main, other_outputs
from liteconform.operators.detection.postprocess import postprocess
from liteconform.runtimes.spec import RuntimeSpec

_LITERT = "litert:kernels=optimised"
"""With no delegate, whose fusing a rewrite could change."""


def require_same(engine: Engine, original: Case, copy: Case, saved: bytes | None) -> None:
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
