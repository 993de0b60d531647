"""Each kind of head is read as its app reads it, and one that the file doesn't show is asked for."""

import json
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

import detectors
import liteconform
from liteconform import InputError, ssd_model
from liteconform.deploy.check.inputs import read_own
from liteconform.deploy.check.review import gate_for
from liteconform.deploy.gate.compare import Gate
from liteconform.deploy.gate.heads import Decoding, UnclearHeadError
from liteconform.deploy.gate.oriented import oriented_overlaps
from liteconform.deploy.gate.readers import detections, reader_for
from liteconform.judging.baseline import on_litert
from liteconform.judging.targets import Captured
from liteconform.model.case import Case, Outcome
from liteconform.model.editor import Editor
from liteconform.numerics.quantisation import Quantisation
from liteconform.reports.agreement import changes

CENTRE, CORNERS, ROW = [0.5, 0.4, 0.2, 0.6], [0.4, 0.1, 0.6, 0.7], [0.1, 0.4, 0.7, 0.6]
"""One box: as its centre and size, as xmin, ymin, xmax and ymax, and as a reader gives it."""
CELLS, NAMES = 84, {"0": "a", "1": "b"}


def model_giving(outputs, maker="RELU", steps=None, size=(64, 64), **fields):
    """A model that is only there to be looked at: it takes a picture, and declares these outputs."""
    editor = Editor()
    x = editor.input("x", "float32", [len(outputs[0]), *size, 3])
    ends = [editor.tensor(f"y{i}", y.dtype.name, y.shape, steps) for i, y in enumerate(outputs)]
    for end in ends:
        editor.builtin(maker, [x], [end])
    model = editor.finish(ends)
    inputs = ({"x": np.zeros((len(outputs[0]), *size, 3), np.float32)},)
    return Case("m", detectors.with_metadata(model, **fields) if fields else model, inputs)


def read(outputs, kind=None, nms_iou=None, decoder=None, classes=None, **keys):
    """Return the reader, and for each image its rows that score 0.5 or more."""
    outputs = [each if isinstance(each, np.ndarray) else np.array(each, np.float32) for each in outputs]
    case = model_giving(outputs, **keys)
    reader = reader_for(case, [outputs], None, 0.1, Decoding(kind, nms_iou, decoder), classes)
    return reader, reader and [rows[rows[:, 1] >= 0.5] for rows in detections(reader, case, 0, outputs)]


def candidates(*rows, count=CELLS):
    head = np.zeros((1, count, len(rows[0])), np.float32)
    head[0, : len(rows)] = rows
    return head.transpose(0, 2, 1) if count == CELLS else head


def assert_rows(images, *expected):
    for rows, wanted in zip(images, expected, strict=True):
        np.testing.assert_allclose(rows[:, :6], np.reshape(wanted, (-1, 6)), atol=5e-3)


PROTOS, KEYPOINTS = np.zeros((1, 32, 16, 16), np.float32), [0.99] * 6
HEADS = {
    "yolo": ([candidates([*CENTRE, 0.1, 0.9])], {"task": "detect"}),
    "yolo-pose": ([candidates([*CENTRE, 0.1, 0.9, *KEYPOINTS])], {"task": "pose", "kpt_shape": [2, 3]}),
    "yolo-obb": ([candidates([0.5, 0.4, 0.6, 0.2, 0.1, 0.9, np.pi / 2])], {"task": "obb"}),
    "yolo-seg": ([PROTOS, candidates([*CENTRE, 0.1, 0.9, *[-3, 3] * 16])], {"task": "segment"}),
    "yolov5": ([candidates([*CENTRE, 0.9, 0.1, 1], count=3 * CELLS)], {"stride": 32}),
    "queries": ([[[[*CENTRE, 0.1, 0.9]]]], {"task": "detect", "description": "Ultralytics rtdetr-l model"}),
    "corners": ([[[[*np.multiply(CORNERS, 64), 0.9, 1, *KEYPOINTS]]]], {"task": "pose", "end2end": True}),
    "centres": ([[[[*CENTRE, 0.9, 1]]]], {"head": "RTDETRDecoder"}),
    "oriented": ([[[[32, 25.6, 38.4, 12.8, 0.9, 1, np.pi / 2]]]], {"task": "obb", "args": {"nms": True}}),
    "detr-softmax": ([[[[-9, np.log(9), 0], [-9, 2, 9]]], [[CENTRE, CENTRE]]], None),
    "detr-sigmoid": ([[[CENTRE, CORNERS]], [[[-9, np.log(9)], [-3, -4]]]], None),
}


@pytest.mark.parametrize("head", HEADS)
def test_each_head_gives_the_same_detection_by_name_and_by_metadata(head):
    outputs, fields = HEADS[head]
    assert_rows(read(outputs, head, classes=2)[1], [1, 0.9, *ROW])
    if fields:
        reader, images = read(outputs, names=NAMES, **fields)
        assert (reader.head, reader.classes) == (head, 2)
        assert_rows(images, [1, 0.9, *ROW])


@pytest.mark.parametrize("head", HEADS)
def test_each_image_of_a_batch_is_read(head):
    single = [np.array(each, np.float32) for each in HEADS[head][0]]
    outputs = [
        np.concatenate([each * 0 - (9 if head == "detr-sigmoid" and each.min() < 0 else 0), each]) for each in single
    ]
    assert_rows(read(outputs, head, classes=2)[1], [], [1, 0.9, *ROW])


def test_a_sigmoid_may_give_one_query_two_classes_and_a_softmax_only_its_best():
    outputs = [[[[3, 2.9, -9], [-9, -9, 9], [-9, -9, -9]]], [[CENTRE] * 3]]
    assert read(outputs, "detr-sigmoid")[1][0][:, 0].tolist() == [2, 0, 1]
    assert read(outputs, "detr-softmax")[1][0][:, 0].tolist() == [0]
    assert_rows(read([[[[0.1, 0.9]]], [[CENTRE]]], "detr-sigmoid", maker="LOGISTIC")[1], [1, 0.9, *ROW])


def test_a_trained_softmax_shows_in_its_values():
    logits = np.tile(np.float32([-9, -7, 6]), (1, 20, 1))
    logits[0, 0] = -9, 5 + np.log(9), 5
    reader, images = read([logits, np.tile(np.float32(CENTRE), (1, 20, 1))])
    assert (reader.head, reader.source) == ("detr-softmax", "outputs")
    assert_rows(images, [1, 0.9, *ROW])


def test_a_quantised_table_and_one_in_three_outputs():
    steps = Quantisation.of(0.0093, -128)
    assert_rows(
        read([steps.quantise(np.array([[[*CORNERS, 0.9, 1]]]), "int8")], "corners", steps=steps)[1], [1, 0.9, *ROW]
    )
    assert_rows(read([np.array([[1]]), [[CORNERS]], [[0.9]]], "corners")[1], [1, 0.9, *ROW])


def test_the_iou_of_nms_is_an_option():
    head = [candidates([*CENTRE, 0.9], [0.5, 0.4, 0.2, 0.36, 0.8])]
    assert [len(read(head, nms_iou=iou)[1][0]) for iou in (None, 0.5)] == [2, 1]


def test_oriented_boxes_that_cross_are_two_and_turn_among_pixels():
    crossing = [candidates(*([0.5, 0.5, 0.4, 0.1, 0.9, angle] for angle in (0.8, -0.8, 0.81)))]
    (rows,) = read(crossing, "yolo-obb")[1]
    assert len(rows) == 2
    assert oriented_overlaps(rows[0, 2:], rows[:, 2:]).round(1).tolist() == [1, 0.3]
    upright = [[[[0.5, 0.5, 0.25, 0.25, 0.9, 0, np.pi / 2]]]]  # 32 pixels by 16, turned a quarter
    assert_rows(read(upright, "oriented", size=(64, 128))[1], [0, 0.9, 0.25, 0.4375, 0.75, 0.5625])


@pytest.mark.parametrize(
    ("outputs", "keys", "choice"),
    [
        ([candidates([*CENTRE, *[0.9] * 52])], {"maker": "LOGISTIC"}, "yolo-pose"),
        ([candidates([*CENTRE, 0.9, 0.1, 1.3])], {}, "yolo-obb"),
        ([[[[*CORNERS, 0.9, 1]] * 10]], {"maker": "TOPK_V2"}, "centres"),
        ([[[[*CENTRE, 0.9, 0.1, 0.1]] * 300]], {}, "queries"),
        (HEADS["detr-sigmoid"][0], {}, "detr-softmax"),
        (HEADS["yolo-pose"][0], {"task": "detect", "names": NAMES}, "yolo-pose"),
    ],
)
def test_where_nothing_tells_two_kinds_apart_it_asks(outputs, keys, choice):
    with pytest.raises(UnclearHeadError, match=f"--head {choice}: "):
        read(outputs, **keys)


@pytest.mark.parametrize(("makers", "head"), [(["SUB", "ADD"], "corners"), (["ADD", "SUB"], None)])
def test_the_graph_shows_corners(makers, head):
    editor = Editor()
    x, parts = editor.input("x", "float32", [1, 64, 64, 3]), []
    for name in [*makers, "TOPK_V2"]:
        editor.builtin(name, [x, x], [part := editor.tensor(name, "float32", [1, 1, 2])])
        parts.append(part)
    editor.builtin(
        "CONCATENATION", parts, [y := editor.tensor("y", "float32", [1, 1, 6])], schema.ConcatenationOptionsT(2)
    )
    asked = Case("m", editor.finish([y]), ()), [[np.float32([[[*CORNERS, 0.9, 1]]])]], None, 0.1, Decoding()
    if head:
        assert reader_for(*asked).head == head
    else:
        with pytest.raises(UnclearHeadError):
            reader_for(*asked)


@pytest.mark.parametrize(
    ("outputs", "head", "cause"),
    [
        ("yolo", "detr-softmax", "it needs one output of"),
        ("detr-softmax", "yolo", "just one output"),
        ("yolo", "yolo-pose", "name the classes with --labels"),
        ("yolo", "yolo-seg", "mask prototypes"),
        ("yolo-obb", "yolo", "the scores would run from 0 to 1.57"),
        ("queries", "corners", "whole numbers"),
    ],
)
def test_a_head_that_does_not_fit_is_refused(outputs, head, cause):
    with pytest.raises(InputError, match=f"--head {head} doesn't fit this model: .*{cause}"):
        read(HEADS[outputs][0], head)


def test_what_is_no_detector_has_no_reader():
    encodings = np.full((1, 20, 4), -3, np.float32)
    assert read([encodings, np.zeros((1, 20, 3), np.float32)])[0] is None
    assert read([np.zeros((1, 0, 4), np.float32), np.zeros((1, 0), np.float32), np.zeros((1, 0), int)])[0] is None
    assert read([[[0.1] * 10]], task="classify", names=NAMES)[0] is None


@pytest.mark.parametrize(
    ("decoder", "cause"),
    [
        (lambda outputs: outputs[3], "failed: IndexError.*test_heads.py"),
        (lambda outputs: None, "must return rows of xmin"),
        (lambda outputs: [CORNERS], "must return rows of xmin"),
        (lambda outputs: [[*CORNERS, 3, 0.9]], "scores from 0 to 1"),
    ],
)
def test_a_decoder_that_misbehaves_is_named(decoder, cause):
    with pytest.raises(InputError, match=cause):
        read([[[0]]], decoder=decoder)


def test_a_decoder_may_give_pixels_or_nothing_and_must_answer_for_each_image():
    assert_rows(read([[[0]]], decoder=lambda outputs: [(*np.multiply(CORNERS, 64), 0.9, 1)])[1], [1, 0.9, *ROW])
    assert_rows(read([[[0], [0]]], decoder=lambda outputs: [[], [[*CORNERS, 0.9, 1]]])[1], [], [1, 0.9, *ROW])
    with pytest.raises(InputError, match="each of the batch's 2 images"):
        read([[[0], [0]]], decoder=lambda outputs: [[*CORNERS, 0.9, 1]])


DECODER = """
def decode(outputs):
    if not outputs[0].any():
        raise ValueError("all zeros")
    return [(x - w / 2, y - h / 2, x + w / 2, y + h / 2, score, 0) for x, y, w, h, score, *_ in outputs[0][0].T]
"""


def test_a_users_decoder_holds_the_gate(cli, session):
    Path("m.tflite").write_bytes(detectors.yolo())
    Path("app.py").write_text(DECODER)
    given = "m.tflite", "--image", detectors.save_photo(), "--agree-above", 0.6, "--decoder"
    ((right,),) = on_litert(read_own(Path("m.tflite"), [Path("photo.png")], []).case, session._engine.kernel_sets)
    for name, factor in {"right": 1, "weak": 0.5, "dead": 0}.items():
        np.save(name, right * np.float32(factor))
    assert "the same" in cli("judge", *given, "app.py:decode", "--captured", "right.npy")
    assert "missing detection" in cli("judge", *given, "app.py:decode", "--captured", "weak.npy", status=1)
    assert "all zeros (line 4 of app.py)" in cli(
        "judge", *given, "app.py:decode", "--captured", "dead.npy", "-v", status=1
    )
    for named, cause in {"app.py": "FILE.py:FUNCTION", "app.py:x": "no function 'x'", "photo.png:x": "be run"}.items():
        assert cause in cli("check", *given, named, status=2)
    with pytest.raises(InputError, match="--nms-iou is for a YOLO head"):
        liteconform.check_model("m.tflite", "litert", decoder="app.py:decode", nms_iou=0.5)


def test_a_detection_that_is_lost_in_the_second_image_fails_the_gate(session):
    case = ssd_model(batch=2).only([0])
    ((*slots, count),) = on_litert(case, session._engine.kernel_sets)
    lost = Captured(session._engine, Outcome(((*slots, count * np.float32([1, 0])),)))
    found = Gate(session._engine, case, 0.5).compare(lost)
    assert {match.image for match in found.differences} == {1}
    assert "missing detection in image 1 of the batch" in changes(found)[0]


def test_boxes_are_put_back_on_the_photo(session, tmp_path):
    (tmp_path / "m.tflite").write_bytes(detectors.yolo())
    Image.new("RGB", (200, 100)).save(tmp_path / "wide.png")
    own, head = read_own(tmp_path / "m.tflite", [tmp_path / "wide.png"], [], letterbox=True), np.zeros((1, 7, 16), "f4")
    head[0, :, 0] = 0.5, 0.5, 0.5, 0.25, 1, 0, 0
    found = gate_for(session._engine, own, 1, None).compare(Captured(session._engine, Outcome(((head,),))))
    (match,) = [match for match in found.matches if match.kind == "extra"]
    assert match.actual == pytest.approx((0.25, 0.25, 0.75, 0.75))


def test_a_pose_head_that_loses_its_one_score_fails_the_gate(cli, data, session):
    model, photo = data / "reports/pose_head/model.tflite", data / "photos/coffee.png"
    ((head,),) = on_litert(read_own(model, [photo], []).case, session._engine.kernel_sets)
    line, head[:, 4] = float(head[:, 4].max()) * 0.99, 0
    np.save("lost.npy", head)
    cli("judge", model, "--image", photo, "--captured", "lost.npy", "--agree-above", line, "--out", "o", status=1)
    matches = json.loads(Path("o/results.json").read_text())["results"][0]["agreement"]["matches"]
    assert {(match["kind"], match["name"]) for match in matches} == {("missing", "person")}


@pytest.mark.parametrize(
    ("name", "head"),
    [
        ("reports/centre_box_table/model.tflite", "centres"),
        ("reports/batch_of_two/model.tflite", "yolo"),
        ("transformers/rtdetr.tflite", "corners"),
        ("transformers/rtdetr_int8.tflite", "corners"),
        ("transformers/detr.tflite", None),
    ],
)
def test_real_exports_are_recognised_or_asked_about(data, session, name, head):
    gate = Gate(session._engine, read_own(data / name, [data / "photos/coffee.png"], []).case)
    assert (gate.reader and gate.reader.head, "--head detr-softmax" in gate.doubt) == (head, not head)


def test_a_last_class_that_is_only_likely_everywhere_is_not_taken_for_no_object():
    with pytest.raises(UnclearHeadError, match="--head detr-sigmoid"):
        read([np.tile(np.float32([-9, -7, 0.2]), (1, 20, 1)), np.tile(np.float32(CENTRE), (1, 20, 1))])


def test_angles_that_lie_from_0_to_1_are_not_taken_for_scores():
    with pytest.raises(UnclearHeadError, match="--head yolo-obb"):
        read([candidates([*CENTRE, 0.1, 0.7, 0.9])])


def test_prototypes_whose_shape_fits_both_orders_are_a_quarter_of_the_picture():
    head = np.zeros((1, 4 + 2 + 32, 42), np.float32)
    assert read([np.zeros((1, 8, 16, 32), np.float32), head], "yolo-seg", size=(32, 64))[0].classes == 2
