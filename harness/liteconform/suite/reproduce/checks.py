"""What a script that has no references can hold an answer against."""

import numpy as np

from liteconform.model.case import Case
from liteconform.model.tensors import Arrays
from liteconform.numerics.arrays import Array
from liteconform.operators.calls import Main, is_whole_model
from liteconform.results import CHOICE, Result
from liteconform.suite.reproduce.script import Check


def check_for(case: Case, result: Result) -> Check:
    """Where several answers are legal, a mended runtime may well give another one than the expected."""
    main = Main.of(case)
    if main and not is_whole_model(case) and all(map(main.entry.has_one_answer, main.calls())):
        return "expected"
    if not result.problems or result.problems[0].kind in ("shape", "dtype"):
        return "form"
    # Values that are no candidate's may be stale memory, which wouldn't be seen twice.
    return "observed" if is_whole_model(case) or result.problems[-1].rule == CHOICE else "expected"


def observed(case: Case, index: int, actual: tuple[Array, ...], expected: Arrays) -> Arrays:
    """A wrong answer, with NaN in the slots that either it or the expected one doesn't count."""
    keys, main = case.graph.output_keys, Main.of(case)
    seen = {key: value.astype(np.float64) for key, value in zip(keys, actual, strict=True)}
    for outputs in (actual, [expected[key] for key in keys]) if main else ():
        assert main
        for tensor, counted in zip(main.outputs, main.entry.counted(main.call(index, None, outputs)), strict=True):
            key = keys[case.graph.outputs.index(tensor)]
            seen[key] = np.where(counted, seen[key], np.nan)
    return seen
