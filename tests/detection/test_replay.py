"""The replay against brute force, and at the edges of rounding."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from liteconform import ssd_model
from liteconform.operators.detection import reference
from liteconform.operators.detection.compare import compare, is_the_references
from trials import answering, trial

# On a grid of eighths, so that all arithmetic is exact and the thresholds 0.25 and 0.5 are met on the dot.
BOXES = [[0, x / 8, 0.25, (x + width) / 8] for x, width in [(0, 4), (0, 4), (1, 4), (2, 4), (0, 2), (6, 2), (3, 0)]]


def legal_answers(right):
    """Plain greedy NMS, once for each order in which ties can be broken. Answers are told apart by what they show."""
    options, scene = right.options, right.scenes[0]
    boxes, table = reference.decode(scene, options), reference.without_background(scene.predictions, options)
    pairs = [pair for pair in np.ndindex(table.shape) if table[pair] >= options.nms_score_threshold]
    if not options.use_regular_nms:
        pairs = [(anchor, label) for anchor, label in pairs if table[anchor, label] == table[anchor].max()]
    levels = [[pair for pair in pairs if table[pair] == score] for score in sorted(set(table.ravel()), reverse=True)]
    answers = set()
    for order in itertools.product(*map(itertools.permutations, levels)):
        kept = []
        for anchor, label in itertools.chain(*order):
            rivals = [a for a, c in kept if c == label or not options.use_regular_nms]
            full = options.use_regular_nms and len(rivals) == options.detections_per_class
            overlaps = reference.iou(boxes[anchor], boxes[rivals]) > options.nms_iou_threshold
            if not (full or anchor in rivals or overlaps.any()):
                kept.append((anchor, label))
        answers.add(shown(right, kept[: options.max_detections]))
    return answers


def shown(right, detections):
    return b"".join(output.tobytes() for output in answering(right, *detections).outputs)


@settings(max_examples=120)
@given(st.data())
def test_accepts_exactly_what_some_tie_order_gives(data):
    anchors, classes = data.draw(st.sampled_from([(2, 3), (3, 1), (3, 2), (4, 1), (5, 1)]))
    rows = st.lists(st.sampled_from([0.25, 0.5, 0.75, 0.75]), min_size=classes, max_size=classes)
    right = trial(
        exact=True,
        boxes=data.draw(st.lists(st.sampled_from(BOXES), min_size=anchors, max_size=anchors)),
        scores=data.draw(st.lists(rows, min_size=anchors, max_size=anchors)),
        nms_score_threshold=0.5,
        nms_iou_threshold=data.draw(st.sampled_from([0.25, 0.5, 1.0])),
        max_detections=data.draw(st.integers(1, 3)),
        use_regular_nms=data.draw(st.booleans()),
        detections_per_class=data.draw(st.integers(1, 3)),
    )
    legal = legal_answers(right)
    for length in range(right.options.max_detections + 1):
        for answer in itertools.product(np.ndindex(anchors, classes), repeat=length):
            assert (compare(answering(right, *answer)) is None) == (shown(right, answer) in legal), answer


@pytest.mark.parametrize("regular", [False, True])
@pytest.mark.parametrize("per_box", [1, 2])
def test_any_order_of_anchors_is_legal_on_a_crowd_of_ties(regular, per_box):
    right = trial(
        inputs=["tied"], num_anchors=90, max_detections=30, use_regular_nms=regular, max_classes_per_detection=per_box
    )
    scene, random, differed = right.scenes[0], np.random.RandomState(0), 0
    for _ in range(20):
        order = random.permutation(90)
        shuffled = reference.Scene(scene.encodings[order], scene.predictions[order], scene.anchors[order])
        other = replace(right, outputs=reference.outputs((shuffled,), right.options))
        assert compare(other) is None
        differed += not is_the_references(other)
    assert differed == 20


def test_tied_classes_of_a_box_are_interchangeable():
    right = trial(boxes=[[0.1, 0.1, 0.4, 0.5]], scores=[[0.5, 0.75, 0.5, 0.25]], max_classes_per_detection=2)
    legal = {
        pair for pair in itertools.product(range(4), repeat=2) if not compare(answering(right, *((0, c) for c in pair)))
    }
    assert legal == {(1, 0), (1, 2)}


def test_backtracks_among_boxes_that_look_alike():
    """Anchors 0 and 1 agree within the tolerance, but only 1 suppresses anchor 2."""
    boxes = [[0, 0, 1, 1], [0, 0, 1, 1 - 2**-18], [0, 0, 1, 0.5], [2, 2, 3, 3]]
    right = trial(exact=True, boxes=boxes, scores=[[0.9], [0.9], [0.8], [0.7]], max_detections=4)
    assert right.outputs[3] == 3
    assert compare(answering(right, (1, 0), (3, 0))) is None


def test_a_stack_of_copies_is_decided_without_trying_every_order():
    right = trial(boxes=[[0.1, 0.1, 0.4, 0.5]] * 60, scores=[[0.75]] * 60, nms_iou_threshold=1, max_detections=61)
    assert compare(right) is None
    assert compare(answering(right, *[(i, 0) for i in range(59)]))
    assert compare(answering(right, *[(0, 0)] * 61))


@pytest.mark.parametrize(
    ("exact", "right_edge", "may_keep", "may_suppress"),
    [
        (True, 0.25, True, False),
        (True, 0.25 + 2**-20, False, True),
        (False, 0.25, True, True),
        (False, 0.2502, False, True),
        (False, 0.2498, True, False),
    ],
)
def test_an_iou_at_the_threshold_is_in_doubt_only_where_decoding_rounds(exact, right_edge, may_keep, may_suppress):
    right = trial(exact=exact, boxes=[[0, 0, 0.25, 0.5], [0, 0, 0.25, right_edge]], scores=[[0.9], [0.8]])
    assert (compare(answering(right, (0, 0), (1, 0))) is None) == may_keep
    assert (compare(answering(right, (0, 0))) is None) == may_suppress


@pytest.mark.parametrize(
    ("scale", "zero_point", "may_drop"), [(1 / 256, 0, False), (1 / 256, 28, False), (0.005, 28, True)]
)
def test_a_quantised_score_at_the_threshold_is_in_doubt_only_where_dequantising_rounds(scale, zero_point, may_drop):
    right = trial(
        boxes=[[0.1, 0.1, 0.4, 0.5]], scores=[[0.5]], nms_score_threshold=0.5,
        scores_dtype="uint8", quantisation={"scores": [scale, zero_point]},
    )  # fmt: skip
    assert compare(answering(right, (0, 0))) is None
    assert (compare(answering(right)) is None) == may_drop


def test_a_doubtful_candidate_that_was_passed_over_cannot_come_later():
    boxes = [[0, 0, 0.25, 0.5], [0, 0, 0.25, 0.25], [0.6, 0.6, 0.9, 0.8]]
    right = trial(boxes=boxes, scores=[[0.9], [0.8], [0.7]])
    assert compare(answering(right, (0, 0), (2, 0))) is None
    assert compare(answering(right, (0, 0), (2, 0), (1, 0)))


@pytest.mark.parametrize("seed", range(20))
def test_float32_decoding_by_way_of_anchor_corners_is_no_alarm(seed):
    """A small box far from the origin, computed as TVM does it."""
    random = np.random.RandomState(seed)
    anchors = np.hstack([random.uniform(50, 300, (8, 2)), random.uniform(0.01, 2, (8, 2))]).astype(np.float32)
    right = trial(
        anchors=anchors, encodings=random.normal(0, 4, (8, 4)), scores=random.uniform(0.4, 1, (8, 1)), max_detections=8
    )
    low, high = anchors[:, :2] - anchors[:, 2:] / 2, anchors[:, :2] + anchors[:, 2:] / 2
    scaled = right.scenes[0].encodings * np.float32([0.1, 0.1, 0.2, 0.2])
    centre, half = scaled[:, :2] * (high - low) + (low + high) / 2, np.exp(scaled[:, 2:]) * (high - low) / 2
    order = np.argsort(-right.scenes[0].predictions[:, 1])
    boxes = np.hstack([centre - half, centre + half])[None, order]
    assert compare(replace(right, outputs=(boxes, *right.outputs[1:]))) is None


@pytest.mark.parametrize("encoding", [[0, 0, 600, 1], [np.nan, 1, 1, 1], [np.inf, 0, 0, 0]])
def test_boxes_that_are_not_finite_match_themselves_and_suppress_nothing(encoding):
    right = trial(encodings=[encoding, encoding, [1, 1, 1, 1]], scores=[[0.9], [0.8], [0.7]], nms_iou_threshold=0.01)
    assert right.outputs[3] == 3
    assert compare(right) is None
    assert compare(answering(right, (0, 0), (2, 0)))


def test_a_box_with_a_nan_among_its_scores_is_held_to_the_score_that_it_reports():
    right = trial(boxes=[[0.1, 0.1, 0.3, 0.3], [0.6, 0.6, 0.8, 0.8]], scores=[[0.4, np.nan, 0.9, 0.01], [0.6, 0, 0, 0]])
    answers = [
        answer
        for size in (1, 2, 3)
        for answer in itertools.permutations([(0, 0), (0, 1), (0, 2), (0, 3), (1, 0)], size)
    ]
    assert {answer for answer in answers if not compare(answering(right, *answer))} == {
        ((1, 0),),
        ((0, 2), (1, 0)),
        ((1, 0), (0, 0)),
    }


@pytest.mark.parametrize("per_box", [1, 2, 3])
def test_nan_among_the_scores_is_no_alarm_on_litert(session, per_box):
    random = np.random.RandomState(per_box)
    inputs = [
        {
            "encodings": random.normal(0, 2, (12, 4)),
            "scores": np.where(random.rand(12, 4) < 0.2, np.nan, random.rand(12, 4)),
        }
        for _ in range(40)
    ]
    assert session.judge(ssd_model(inputs=inputs, max_classes_per_detection=per_box), "litert").ok
