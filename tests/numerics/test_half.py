"""Half precision has its own unit of rounding, which admits a float16 runtime and still rejects a wrong answer."""

import numpy as np
import pytest

from liteconform import Case, ssd_model
from liteconform.judging.verdict import judge
from liteconform.model.case import Outcome
from liteconform.model.editor import Editor
from liteconform.numerics.precision import Precision


def verdicts(session, case, change):
    """In float32, and in half precision."""
    outputs = tuple(tuple(change(x).astype(x.dtype) for x in each.values()) for each in session.expected_outputs(case))
    return tuple(judge(case, Outcome(outputs), precision=each).verdict for each in (Precision.SINGLE, Precision.HALF))


@pytest.mark.parametrize("kind", ["conv-2d", "add", "exp", "transpose", "softmax", "mean"])
def test_rounding_passes_and_a_mistake_does_not(session, kind):
    case = ssd_model(kind=kind)
    assert verdicts(session, case, lambda x: x.astype("float16")) == ("wrong", "pass")
    for mistake in (lambda x: x * 1.1, np.zeros_like, lambda x: np.roll(x, 1)):
        assert verdicts(session, case, mistake) == ("wrong", "wrong")


def test_where_a_constant_would_pass_too_it_is_inconclusive(session):
    editor = Editor()
    given, taken = editor.input("x", "float32", (3,)), editor.tensor("y", "float32", (3,))
    editor.builtin("RELU", [given], [taken])
    case = Case("tiny", editor.finish([taken]), ({"x": np.float32([1e-6, 2e-6, 3e-6])},))
    assert verdicts(session, case, lambda x: x) == ("pass", "inconclusive")
