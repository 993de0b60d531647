"""Each adapter feeds and reads its runtime rightly, and each reproducer's bare calls do the same."""

import subprocess

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from liteconform import Verdict
from liteconform.adapters.mnn import MnnAdapter
from liteconform.model.case import Case
from liteconform.model.editor import Editor
from liteconform.numerics.quantisation import Quantisation
from liteconform.runtimes.catalog import runtime_names
from liteconform.runtimes.pythons import python_for
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.suite.reproduce.script import script_files
from marks import needs_armnn

MARKS = {"armnn": [needs_armnn], "iree": [pytest.mark.nightly]}
RUNTIMES = [
    pytest.param(name, marks=MARKS.get(name, ()))
    for name in (*runtime_names(), "litert:accelerator=cpu")
    if name != "command"
]
STEPS = {"int8": Quantisation.of(0.05, -3), "uint8": Quantisation.of(0.05, 120), "int16": Quantisation.of(0.05, 0)}
PLAIN = ("float16", "float32", "float64", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "bool")


def one_operator(operator, inputs, outputs, constant=None, options=None):
    """A case, and its right outputs. Each input and output is an array and its quantisation."""
    editor = Editor()
    feed = {f"in{9 - index}": array for index, (array, _) in enumerate(inputs)}  # not in the order of their names
    ins = [editor.input(name, x.dtype.name, x.shape, steps) for name, (x, steps) in zip(feed, inputs, strict=True)]
    ins += [] if constant is None else [editor.constant("constant", np.array(constant, "int32"))]
    outs = [editor.tensor(f"out{i}", y.dtype.name, y.shape, steps) for i, (y, steps) in enumerate(outputs)]
    editor.builtin(operator, ins, outs, options)
    return Case(operator, editor.finish(outs), (feed,)), [array for array, _ in outputs]


def passed_through(dtype, steps=None):
    if dtype == "bool" or dtype.startswith("float"):
        values = [0, 1.5, -2.25, 0, 100, 0.125]
    else:  # MNN has no wider integers than int32, and holds uint32 as float32
        values = [0, 1, 2, 100, max(np.iinfo(dtype).min, -(2**24)), min(np.iinfo(dtype).max, 2**24)]
    array = np.array(values).astype(dtype).reshape(2, 3)
    return one_operator("RESHAPE", [(array, steps)], [(array.reshape(3, 2), steps)], [3, 2])


def unchanged_by_relu(shape):
    array = np.full(shape, 1.5, "float32")
    return one_operator("RELU", [(array, None)], [(array, None)])


def in_order():
    """Neither inputs nor outputs are listed in the order of their names, their indices or their use."""
    editor, x = Editor(), np.arange(6, dtype="float32").reshape(2, 3)
    b, c, a = (editor.input(name, "float32", x.shape) for name in "bca")
    p, q, r = (editor.tensor(name, "float32", x.shape) for name in "pqr")
    for left, right, output in ((a, b, p), (c, a, q), (c, b, r)):
        editor.builtin("SUB", [left, right], [output], schema.SubOptionsT())
    return Case("order", editor.finish([q, r, p]), ({"a": x, "b": 3 * x, "c": 9 * x},)), [8 * x, 6 * x, -2 * x]


def convolution(dtype):
    """It swaps channels, in a picture whose sizes all differ, so that a wrong layout shows."""
    editor, steps = Editor(), STEPS.get(dtype)
    x = (np.arange(60).reshape(1, 4, 5, 3) * 2).astype(dtype)
    weights, bias = np.eye(3)[[2, 0]].reshape(2, 1, 1, 3).astype(dtype), np.zeros(2, "int32" if steps else dtype)
    inputs = [editor.input("x", dtype, x.shape, steps)]
    if steps:
        inputs += [editor.constant("w", weights * 64, Quantisation((1 / 64,) * 2, (0, 0)))]
        inputs += [editor.constant("b", bias, Quantisation((steps.scale / 64,) * 2, (0, 0)))]
    else:
        inputs += [editor.constant("w", weights), editor.constant("b", bias)]
    y = editor.tensor("y", dtype, (1, 4, 5, 2), steps)
    editor.builtin("CONV_2D", inputs, [y], schema.Conv2DOptionsT(strideW=1, strideH=1))
    return Case("convolution", editor.finish([y]), ({"x": x},)), [x[..., [2, 0]]]


def open_batch():
    editor, x = Editor(), np.ones((1, 3), "float32")
    given, y = editor.input("x", "float32", x.shape), editor.tensor("y", "float32", x.shape)
    editor.leave_batch_open(given)
    editor.builtin("RELU", [given], [y])
    return Case("open", editor.finish([y]), ({"x": x},)), [x]


REALS = np.array([[-2, 0.5, 3], [1, 0, 4]], "float32")
MODELS = {
    **{dtype: passed_through(dtype) for dtype in PLAIN},
    **{f"quantised {dtype}": passed_through(dtype, steps) for dtype, steps in STEPS.items()},
    "scalar": unchanged_by_relu(()),
    "empty": unchanged_by_relu((0, 3)),
    "open batch": open_batch(),
    "order": in_order(),
    "float32 convolution": convolution("float32"),
    "int8 convolution": convolution("int8"),
    "dequantise": one_operator(
        "DEQUANTIZE", [(np.int8([-128, 5]), Quantisation.of(0.5, 1))], [(np.float32([-64.5, 2]), None)]
    ),
    "comparison": one_operator(
        "GREATER", [(REALS, None), (REALS[::-1].copy(), None)], [(np.greater(REALS, REALS[::-1]), None)]
    ),
}

REFUSED = {
    "tvm": dict.fromkeys(["float64", "uint16"], "KeyError"),
    "armnn": dict.fromkeys(["float16", "float64", "int64", "uint16", "uint32", "bool"], "Unsupported data type")
    | {"int8": "input type not supported", "uint8": "scale parameter has not been set", "comparison": "GREATER"}
    | {"scalar": "Unspecified dimension"},
    "one": dict.fromkeys(["float64", "uint16"], "Unsupported tensor type")
    | dict.fromkeys(["float16", "int16", "uint32", "quantised int16"], "type that runtime API does not support"),
    "tflm": {"uint16": "Got value of type NOTYPE", "empty": "Dynamic tensors are not supported"},
    "opencv": {"int8 convolution": "t == CV_8S", "comparison": "Unsupported operator type GREATER"},
    "iree": {"uint32": "not allowed with unsigned", "empty": "Could not legalize"},
}
"""What each runtime says of the models that it doesn't take. It gets all the others right."""
FAULTY = {"iree": ("scalar", "uint16")}
"""The TOSA converter crashes on the one, and the other saturates as int16."""


def run(session, case, runtime):
    """With any real numbers as the adapter gave them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MnnAdapter, "real_outputs", False)
        return session._engine.run(RuntimeSpec.parse(runtime), case)


def plainly(arrays):
    return [(array.dtype.name, array.shape, array.tolist()) for array in arrays]


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_data_comes_through_or_the_runtime_itself_refuses(session, runtime):
    actual, expected = {}, {}
    for name, (case, right) in MODELS.items():
        if name in FAULTY.get(runtime, ()):
            continue
        outcome, reason = run(session, case, runtime), REFUSED.get(runtime, {}).get(name)
        expected[name] = reason or plainly(right)
        if failure := outcome.failure:
            actual[name] = (
                reason if reason and failure.verdict == Verdict.REFUSED and reason in failure.message else failure
            )
        else:
            actual[name] = plainly(outcome.outputs[0])
    assert actual == expected


NOT_AS_DECLARED = {
    "between steps": one_operator("QUANTIZE", [(np.float32([0.26]), None)], [(np.int8([2]), STEPS["int8"])]),
    "past the last step": one_operator("QUANTIZE", [(np.float32([10]), None)], [(np.int8([127]), STEPS["int8"])]),
    "not cast": one_operator(
        "CAST", [(np.float32([2]), None)], [(np.int64([2]), None)], options=schema.CastOptionsT(0, 4)
    ),
}


@pytest.mark.parametrize("name", NOT_AS_DECLARED)
def test_what_mnn_leaves_undone_is_not_done_for_it(session, name):
    case, _ = NOT_AS_DECLARED[name]
    assert plainly(run(session, case, "mnn").outputs[0]) == plainly(case.inputs[0].values())


# Runs the calls of many reproducers in one process, which imports the runtime once.
BARE_CALLS = """
import pathlib, sys, traceback, numpy as np
sys.modules["liteconform"] = None
for folder in map(pathlib.Path, sys.argv[1:]):
    script = {"__file__": str(folder / "reproduce.py")}
    exec((folder / "reproduce.py").read_text().partition("def arrays")[0], script)
    try:
        np.savez(folder / "outputs.npz", *script["load"]()(list(np.load(folder / "inputs.npz").values())))
    except Exception as error:
        (folder / "refusal").write_text(traceback.format_exception_only(type(error), error)[-1])
"""


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_a_reproducer_calls_the_runtime_as_its_adapter_does(session, tmp_path, runtime):
    spec = RuntimeSpec.parse(runtime)
    cases = {name: case for name, (case, _) in (MODELS | NOT_AS_DECLARED).items()}
    if runtime in ("tvm", "iree"):  # which takes long to compile each
        cases = {name: cases[name] for name in ("int64", "float64", "order", "int8 convolution")}
    for name, case in cases.items():
        (tmp_path / name).mkdir()
        (tmp_path / name / "model.tflite").write_bytes(case.model)
        (tmp_path / name / "reproduce.py").write_bytes(script_files(case, spec, "form", 0, 60)["reproduce.py"])
        compile((tmp_path / name / "reproduce.py").read_text(), name, "exec")
        np.savez(tmp_path / name / "inputs.npz", *(case.inputs[0][tensor.name] for tensor in case.graph.inputs))
    command = [*python_for(spec, print).command, "-c", BARE_CALLS, *(tmp_path / name for name in cases)]
    subprocess.run(command, check=True, timeout=300)

    for name, case in cases.items():
        outcome = run(session, case, runtime)
        if outcome.failure:
            assert (tmp_path / name / "refusal").read_text().strip() in outcome.failure.message, name
        else:
            assert plainly(np.load(tmp_path / name / "outputs.npz").values()) == plainly(outcome.outputs[0]), name
