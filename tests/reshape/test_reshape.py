from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liteconform import Case, InputError, Verdict, load_suite
from liteconform.model.case import Outcome
from liteconform.operators.describe import Main
from liteconform.operators.reshape.generate import ReshapeSpec, build_reshape
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.generate import build_case
from liteconform.support.keys import parse

SHAPES = st.lists(st.sampled_from([-2, -1, -1, 0, 1, 1, 2, 2, 4]), max_size=3)


def reshape(**keys):
    return build_case("mine", {"kind": "reshape", "input_shape": [2, 3, 4], **keys})


@settings(max_examples=250)
@given(
    st.lists(st.sampled_from([0, 1, 2, 2, 4]), max_size=3),
    st.none() | SHAPES,
    st.none() | SHAPES,
    st.sampled_from(["int32", "int64"]),
)
def test_the_reference_answers_and_rejects_as_litert_does(session, old, attribute, tensor, dtype):
    keys = {
        "kind": "reshape",
        "input_shape": old,
        "new_shape": attribute,
        "shape_tensor": tensor,
        "shape_tensor_dtype": dtype,
    }
    case = Case("random", *build_reshape(parse(keys | {"declared_shape": "absent"}, ReshapeSpec)))
    outcome = session._engine.run(RuntimeSpec.parse("litert:kernels=optimised"), case)
    main = Main.of(case)
    if main.entry.rejection(main.calls()):
        assert outcome.failure.verdict == Verdict.REFUSED
    else:
        assert session._engine.judge_captured(case, outcome).verdict == Verdict.PASS


@pytest.mark.parametrize("kernels", ["optimised", "reference"])
def test_tflites_own_kernels_do_what_each_case_expects(session, kernels):
    assert {session.judge(case, f"litert:kernels={kernels}").status for case in load_suite(keyword="reshape/")} == {
        "expected"
    }


@pytest.mark.parametrize(
    ("keys", "lie", "kind", "quirk"),
    [
        ({"shape_tensor": [4, 6], "new_shape": [3, 8]}, lambda x: x.reshape(3, 8), "shape", "shape-from-attribute"),
        (
            {"shape_tensor": [4, 6], "new_shape": [3, 8], "shape_tensor_rank": 2},
            lambda x: x.reshape(4, 6),
            "shape",
            "shape-from-any-tensor",
        ),
        ({"shape": [4, 6], "declared_shape": [2, 12]}, lambda x: x.reshape(2, 12), "shape", "shape-from-declaration"),
        ({"input_shape": [1, 1], "new_shape": [0]}, lambda x: x.reshape(1), "shape", "scalar-as-vector"),
        ({"input_shape": [4, 0], "shape": [0, 0]}, lambda x: x, "shape", "zero-copies-dimension"),
        (
            {"input_shape": [1, 2, 3, 4], "shape": [1, 6, 4]},
            lambda x: x.transpose(0, 3, 1, 2).reshape(1, 6, 4),
            "values",
            "channels-first",
        ),
        ({"shape": [4, 6]}, lambda x: x.reshape(6, 4).T, "values", None),
        ({"shape": [4, 6]}, lambda x: np.nextafter(x.reshape(4, 6), 99), "values", None),
        ({"shape": [4, 6]}, lambda x: x.reshape(4, 6) * np.nan, "values", None),
        ({"shape": [4, 6], "dtype": "uint8"}, lambda x: x.reshape(4, 6).astype(np.float32), "dtype", None),
    ],
)
def test_a_wrong_answer_fails_and_is_diagnosed(session, keys, lie, kind, quirk):
    case = reshape(**keys)
    result = session._engine.judge_captured(case, Outcome(tuple((lie(arrays["data"]),) for arrays in case.inputs)))
    assert (result.verdict, result.problems[0].kind) == (Verdict.WRONG, kind)
    assert result.diagnosis.quirks == ((quirk,) if quirk else ())


def test_check_and_judge_take_a_reshape_model(cli):
    case = reshape(shape_inputs=[[4, 6]])
    data = case.inputs[0]["data"].copy()
    data[0, 0, 0] = np.nan
    Path("model.tflite").write_bytes(case.model)
    np.savez("input.npz", data=data, shape=np.int32([-1, 8]))
    assert "pass" in cli("check", "model.tflite", "--input", "input.npz", "-r", "litert")
    np.savez("output.npz", reshaped=data.reshape(3, 8))
    assert "pass" in cli("judge", "model.tflite", "--input", "input.npz", "--captured", "output.npz")
    np.savez("output.npz", reshaped=data.reshape(4, 6))
    assert "as if the output's declared shape" in cli(
        "judge", "model.tflite", "--input", "input.npz", "--captured", "output.npz", status=1
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"shape": [5, 5]}, "TFLite rejects this model"),
        ({"shape": [4, -1], "output_shape": [4, 5]}, "`output_shape` is"),
        ({"shape": [24], "batch": 2}, "unknown key `batch`"),
        ({"shape": [24], "shape_tensor": [24]}, "only one of"),
    ],
)
def test_a_mistake_is_named(keys, message):
    with pytest.raises(InputError, match=message):
        reshape(**keys)
