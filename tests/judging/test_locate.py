"""Tracing a whole model's fault to one operator."""

import json
from pathlib import Path

import numpy as np
import pytest

from liteconform import ssd_model
from liteconform.judging.backbone import Backbone
from liteconform.judging.locate import locate
from liteconform.judging.verdict import judge
from liteconform.suite.own import own_case

pytestmark = pytest.mark.usefixtures("with_fakes")


@pytest.fixture
def check(cli):
    def run(case, runtime, status=1):
        Path("model.tflite").write_bytes(case.model)
        np.savez("input.npz", **case.inputs[0])
        output = cli("check", "model.tflite", "--input", "input.npz", "-r", runtime, "--out", "out", status=status)
        return json.loads(Path("out/results.json").read_text())["results"][0], output

    return run


@pytest.mark.parametrize("layer", ["stem", "depthwise2", "map1", "map0/classes"])
@pytest.mark.parametrize("dtype", ["float32", "int8"])
def test_a_planted_fault_is_found_at_its_layer_and_left_as_a_reproducer(check, cli, layer, dtype):
    runtime = f"planted:tensor={layer}/weights,percent=70"
    result, output = check(ssd_model(kind="ssd", dtype=dtype), runtime)
    culprit = result["culprit"]
    assert (result["verdict"], culprit["part"], culprit["tensor"], culprit["alone"]) == (
        "wrong",
        "backbone",
        layer,
        "wrong",
    )
    assert f"The backbone first goes wrong at operator {culprit['index']}" in output

    (model,) = Path("out").glob("*/operator.tflite")
    again = "check", model, "--input", model.with_suffix(".npz"), "-r"
    assert "wrong" in cli(*again, runtime, status=1)
    assert "pass" in cli(*again, "litert")


def test_drift_that_half_precision_could_cause_is_never_wrong(check):
    result, _ = check(ssd_model(kind="ssd"), "planted:tensor=map0/weights,percent=101")
    assert (result["verdict"], result["culprit"]["alone"]) == ("inconclusive", "pass")


@pytest.mark.parametrize(
    ("keys", "runtime", "found"),
    [
        ({"dtype": "int8"}, "mnn", ("backbone", "LOGISTIC", "pass")),
        ({"dtype": "uint8"}, "tflm", ("backbone", "CONV_2D", "refused")),
        ({"num_classes": 1, "reshape_encoding": "attribute"}, "one", ("backbone", "RESHAPE", "refused")),
        ({}, "openvino", ("post-processing", "TFLite_Detection_PostProcess", "refused")),
        ({}, "liar:lie=xy", ("post-processing", "TFLite_Detection_PostProcess", None)),
    ],
)
def test_real_failures_name_their_operator(check, keys, runtime, found):
    culprit = check(ssd_model(kind="ssd", **keys), runtime)[0]["culprit"]
    assert (culprit["part"], culprit["operator"], culprit["alone"]) == found


def test_a_kernel_set_that_quantises_activations_otherwise_is_not_called_wrong(session, data):
    """XNNPACK against LiteRT's other two, which agree so closely on dynamic-range weights that it is far past them."""
    case = own_case(data / "detectors/ssd_mobilenet_v2_tf2_dynrange.tflite", [data / "photos/coffee.png"])
    xnnpack, *others = session._engine.kernel_sets
    backbone = Backbone.of(case, others)
    judgement = judge(case, xnnpack(case), lambda _: backbone, xnnpack)
    assert locate(judgement, backbone, xnnpack, others).verdict == "inconclusive"
