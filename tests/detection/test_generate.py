import numpy as np
import pytest

from liteconform import InputError, Verdict
from liteconform.model.graph import Graph
from liteconform.operators.detection.detector import Detector
from liteconform.operators.detection.options import OPERATOR, decode
from trials import trial_of


@pytest.mark.parametrize("kind", ["operator", "ssd"])
def test_the_seed_fixes_the_model_and_its_inputs(ssd_model, kind):
    assert ssd_model(kind=kind, seed=5).hash == ssd_model(kind=kind, seed=5).hash != ssd_model(kind=kind, seed=6).hash


def test_every_option_reaches_the_file(ssd_model):
    options = {
        "num_classes": 4, "max_detections": 7, "max_classes_per_detection": 2, "detections_per_class": 3,
        "use_regular_nms": True, "nms_score_threshold": 0.25, "nms_iou_threshold": 0.75,
        "y_scale": 2.0, "x_scale": 3.0, "h_scale": 4.0, "w_scale": 6.0,
    }  # fmt: skip
    graph = ssd_model(batch=np.int64(3), **options).graph
    assert decode(graph.operators[-1].custom_options) == options
    assert [tensor.shape for tensor in graph.outputs] == [(3, 14, 4), (3, 14), (3, 14), (3,)]


@pytest.mark.parametrize("kind", ["operator", "ssd"])
@pytest.mark.parametrize("dtype", ["float32", "uint8", "int8"])
def test_a_crowded_input_comes_before_a_sparse_one(ssd_model, session, kind, dtype):
    case = ssd_model(kind=kind, dtype=dtype, max_detections=40)
    crowded, sparse = (outputs["num_detections"][0] for outputs in session.expected_outputs(case))
    assert 40 > crowded > sparse > 0


def test_encodings_are_not_zero_even_in_a_drawn_scene(ssd_model):
    boxes = [[0.1, 0.1, 0.3, 0.4], [0.6, 0.5, 0.9, 0.7]]
    drawn = ssd_model(boxes=boxes, scores=[[0.9], [0.8]])
    assert drawn.inputs[0]["box_encodings"].all()
    assert ssd_model().inputs[0]["box_encodings"].all()
    np.testing.assert_allclose(trial_of(drawn).outputs[0][0, :2], boxes, atol=1e-6)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_a_quantised_ssd_computes_what_the_float_one_does(ssd_model, session, dtype):
    def scores(case):
        tensor = Detector.find(case.graph).inputs[1]
        return tensor.real(session._engine.baseline(case).first[0][tensor.index])

    quantised, real = (scores(ssd_model(kind="ssd", dtype=each)) for each in (dtype, "float32"))
    assert np.linalg.norm(quantised - real) < 0.1 * np.linalg.norm(real)


@pytest.mark.parametrize(
    ("dtype", "real"), [("uint8", "ssd_mobilenet_v1_coco_uint8_metadata"), ("int8", "ssd_mobilenet_v2_tf2_int8")]
)
def test_quantised_ssds_are_built_as_real_exports_are(ssd_model, data, dtype, real):
    def traits(graph):
        model = graph.unpack()
        found = set()
        for op, raw in zip(graph.operators, model.subgraphs[0].operators, strict=True):
            scales = model.subgraphs[0].tensors[raw.inputs[1]].quantization.scale if op.name.endswith("2D") else []
            types = tuple(
                tensor.dtype for tensor in (*op.inputs[: 1 if op.name == "CONCATENATION" else 3], *op.outputs)
            )
            found.add((op.name, model.operatorCodes[raw.opcodeIndex].version, types, len(scales) > 1))
        return found

    assert traits(ssd_model(kind="ssd", dtype=dtype).graph) <= traits(
        Graph((data / f"detectors/{real}.tflite").read_bytes())
    )


def test_our_files_are_faithful_to_tensorflows_converter(ssd_model, session):
    keys = {"seed": 3, "max_detections": 12, "feature_maps": 3, "nms_score_threshold": 0.2}
    theirs = ssd_model(kind="tensorflow", **keys)
    ours = ssd_model(
        kind="ssd",
        output_order="tf2",
        declared_shapes="empty",
        reshape_encoding="tensor",
        omit=["detections_per_class"],
        **keys,
    )

    def outline(tensor, graph):
        """All that a tensor is computed from, names and order in the file aside."""
        op = graph.producer(tensor)
        made = op and (op.name, op.options, [outline(t, graph) for t in op.inputs])
        values = None if tensor.data is None or tensor.dtype == "int32" else tensor.data.tobytes()
        return tensor.dtype, tensor.shape, values, made, op and op.outputs.index(tensor)

    assert [outline(t, ours.graph) for t in ours.graph.outputs] == [
        outline(t, theirs.graph) for t in theirs.graph.outputs
    ]
    our_options, their_options = (Detector.find(case.graph).op.custom_options for case in (ours, theirs))
    assert decode(our_options) == decode(their_options)
    assert our_options[-2:] == their_options[-2:]  # a map whose values are four bytes wide
    assert theirs.graph.operators[-1].name == OPERATOR

    results = [session.judge(case, "tflite") for case in (ours, theirs)]
    assert [result.verdict for result in results] == [Verdict.PASS] * 2
    assert results[0].excerpt.actual == results[1].excerpt.actual


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"max_detection": 3}, "unknown key `max_detection`; did you mean `max_detections`"),
        ({"batch": 0}, "`batch`: expected `int` >= 1"),
        ({"dtype": "float16"}, "`dtype`: .*the choices are float32, uint8, int8"),
        ({"nms_iou_threshold": 0}, "TFLite rejects this model: nms_iou_threshold is 0"),
        ({"y_scale": 0}, "no defined behaviour.*a scale is 0"),
        ({"kind": "ssd", "num_anchors": 5}, "`num_anchors` doesn't apply"),
        ({"num_anchors": 400_000, "num_classes": 9000}, "the limit is 50,000,000"),
        ({"boxes": [[0.5, 0, 0.2, 1]], "scores": [[0.9]]}, r"`boxes\[0\]` must be \(ymin"),
        ({"batch": 2, "inputs": [["crowded"]]}, "must hold `batch` = 2 images"),
        ({"nms_score_threshold": np.nan}, "`nms_score_threshold` is nan"),
        ({"raw_options": {"é": 1}}, "keys are ASCII"),
        ({"raw_options": {"use_regular_nms": "false"}}, "`use_regular_nms` is 'false'"),
        ({"seed": object()}, "not object"),
    ],
)
def test_bad_arguments_are_named(ssd_model, keys, message):
    with pytest.raises(InputError, match=message):
        ssd_model(**keys)
