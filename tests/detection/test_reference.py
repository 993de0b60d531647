import json

import numpy as np
import pytest

from liteconform import ssd_model
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.detection import reference
from liteconform.operators.detection.answer import ROLES, valid_slots
from liteconform.operators.detection.compare import compare
from liteconform.operators.detection.detector import Detector
from liteconform.operators.detection.options import Options
from liteconform.runtimes.spec import RuntimeSpec
from trials import trial_of

PEER_VECTORS = 25


@pytest.mark.parametrize("number", range(PEER_VECTORS))
def test_peer_vector(data, number):
    vectors = json.loads((data / "peer_vectors.json").read_text())
    assert len(vectors) == PEER_VECTORS
    vector = vectors[number]

    def real(name):
        if vector["dtype"] == "float32":
            return np.array(vector[name], np.float32)
        steps = Quantisation.of(vector["quant"][name]["scale"], vector["quant"][name]["zero_point"])
        return steps.dequantise(np.array(vector["quantized_inputs"][name], np.uint8))

    scene = reference.Scene(real("box_encodings")[0], real("class_predictions")[0], real("anchors"))
    outputs = reference.outputs((scene,), Options.read(vector["options"]))
    for role, actual in zip(ROLES, outputs, strict=True):
        expected, slots = np.array(vector["expected"][role]), np.s_[:, : vector["checked_slots"]]
        if role != "num_detections":
            actual, expected = actual[slots], expected[slots]
        np.testing.assert_allclose(actual, expected, rtol=0, atol=vector["tolerance_by_output"][role], err_msg=role)


def random_case(seed):
    random = np.random.RandomState(seed)

    def pick(*choices):
        return choices[random.randint(len(choices))]

    return ssd_model(
        seed=seed,
        num_anchors=pick(1, 2, 7, 20, 48, 150),
        num_classes=pick(1, 2, 3, 7),
        max_detections=pick(1, 2, 5, 10, 60),
        max_classes_per_detection=pick(1, 1, 2, 4),
        detections_per_class=pick(1, 3, 100),
        use_regular_nms=pick(False, True),
        nms_score_threshold=pick(0.0, 1e-8, 0.3, 0.5, 0.75),
        nms_iou_threshold=pick(0.05, 0.3, 0.5, 0.6, 1.0),
        **{key: random.uniform(1, 12) for key in ("y_scale", "x_scale", "h_scale", "w_scale")},
        background=pick(False, True),
        keypoint_columns=pick(0, 0, 3),
        dtype=pick("float32", "float32", "uint8"),
        scores_dtype=pick("float32", "uint8"),
        output_order=pick("tf1", "tf2"),
        inputs=[pick("crowded", "noise", "tied"), pick("sparse", "empty", "noise")],
    )


@pytest.mark.parametrize("first", [0, *(pytest.param(n, marks=pytest.mark.nightly) for n in (300, 600, 900))])
def test_agrees_with_litert_on_one_thread(session, first):
    """Slot by slot, so in TFLite's own tie order, and without the comparator. Which must then raise no alarm."""
    for seed in range(first, first + 300):
        case = random_case(seed)
        detector = Detector.find(case.graph)
        outcome = session._engine.run(RuntimeSpec.parse("litert"), case)
        assert outcome.failure is None, seed
        for index, outputs in enumerate(outcome.outputs):
            actual, expected = (
                detector.trial(case.values(index), tuple(outputs[i] for i in detector.positions)),
                trial_of(case, index),
            )
            assert [a.shape for a in actual.outputs] == [e.shape for e in expected.outputs], seed
            assert actual.outputs[3] == expected.outputs[3], seed
            valid = valid_slots(detector.options, int(expected.outputs[3][0])).ravel()
            (boxes, classes, scores), wanted = ([o[0, valid] for o in t.outputs[:3]] for t in (actual, expected))
            np.testing.assert_allclose(boxes, wanted[0], rtol=1e-6, atol=1e-7, err_msg=str(seed))
            np.testing.assert_array_equal(scores, wanted[2], str(seed))
            if detector.options.classes_per_box == 1:  # otherwise the order of tied classes is unspecified
                np.testing.assert_array_equal(classes, wanted[1], str(seed))
            assert compare(actual) is None, seed


def test_regular_nms_zeroes_its_spare_slots_on_litert(session):
    result = session.judge(ssd_model(use_regular_nms=True, inputs=["crowded", "sparse"]), "litert")
    assert result.padding == "zeros"


def test_fast_nms_leaves_its_spare_slots_unwritten_on_litert(session):
    assert session.judge(ssd_model(inputs=["crowded", "sparse"]), "litert").padding == "other"
