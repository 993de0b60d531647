"""The comparator from both sides: what must pass, and each kind of wrong answer with its diagnosis."""

from dataclasses import replace

import numpy as np
import pytest

from liteconform.operators.detection import compare as comparator
from liteconform.operators.detection import reference
from liteconform.operators.detection.answer import valid_slots
from liteconform.operators.detection.compare import compare
from liteconform.operators.detection.diagnose import diagnose, rule_out
from liteconform.operators.detection.quirks import QUIRKS
from liteconform.suite.load import selected
from trials import answered_with, answering, trial, trial_of


def output(role, change):
    def lie(right):
        outputs = [array.copy() for array in right.outputs]
        outputs[role] = change(outputs[role])
        return replace(right, outputs=tuple(outputs))

    return lie


def slot(role, index, change):
    def edit(array):
        array[0, index] = change(array[0, index])
        return array

    return output(role, edit)


def slots(order):
    return lambda right: replace(
        right, outputs=(*(o[:, order(o.shape[1])] for o in right.outputs[:3]), right.outputs[3])
    )


def options(**changes):
    return lambda right: answered_with(right, **changes)


def scene(name, change):
    def lie(right):
        with np.errstate(all="ignore"):
            changed = [replace(s, **{name: change(getattr(s, name)).astype(np.float32)}) for s in right.scenes]
        return answered_with(right, scenes=tuple(changed))

    return lie


def first_image_only(right):
    return replace(right, outputs=(*right.outputs[:3], right.outputs[3][:1]))


def spread_out(right):
    k, outputs = right.options.classes_per_box, [np.zeros_like(o) for o in right.outputs[:3]]
    for counted, source in enumerate(valid_slots(right.options, int(right.outputs[3][0])).ravel()):
        if (target := k * counted + counted % k) < right.options.slots:
            for spread, packed in zip(outputs, right.outputs, strict=False):
                spread[0, target] = packed[0, source]
    return replace(right, outputs=(*outputs, right.outputs[3] * k))


def packed(right):
    order = np.argsort(
        np.arange(right.options.slots) % right.options.stride >= right.options.classes_per_box, kind="stable"
    )
    return slots(lambda _: order)(right)


def scales_swapped(right):
    y, x, h, w = right.options.scales
    return answered_with(right, y_scale=x, x_scale=y, h_scale=w, w_scale=h)


def as_declared(right):
    return replace(
        right, outputs=tuple(np.resize(o, shape) for o, shape in zip(right.outputs, right.declared, strict=True))
    )


def classes_read_as_anchors(right):
    scene, k = right.scenes[0], right.options.classes_per_box
    table = reference.without_background(scene.predictions, right.options)
    pairs = [(anchor, label) for anchor, row in enumerate(table) for label in np.argsort(-row, kind="stable")[:k]]
    scores = np.array([table[pair] for pair in pairs[: len(table)]])
    kept = [*reference.nms(reference.decode(scene, right.options), scores, right.options)][
        : right.options.max_detections
    ]
    return output(3, lambda count: count * 0 + len(kept))(answering(right, *(pairs[i] for i in kept)))


def suppressed_boxes_suppress(right):
    scene, options = right.scenes[0], right.options
    boxes, table = reference.decode(scene, options), reference.without_background(scene.predictions, options)
    best = table.max(axis=1)
    order = [a for a in np.argsort(-best, kind="stable") if best[a] >= options.nms_score_threshold]
    kept = [
        a
        for i, a in enumerate(order)
        if not (reference.iou(boxes[a], boxes[order[:i]]) > options.nms_iou_threshold).any()
    ]
    return answering(right, *((anchor, table[anchor].argmax()) for anchor in kept[: options.max_detections]))


def only_positive_suppressed(right):
    scene, options = right.scenes[0], right.options
    table = reference.without_background(scene.predictions, options)
    best = table.max(axis=1)
    kept = [*reference.nms(reference.decode(scene, options), np.where(best > 0, best, np.nan), options)]
    kept += [a for a in np.argsort(-best, kind="stable") if options.nms_score_threshold <= best[a] <= 0]
    return answering(right, *((anchor, table[anchor].argmax()) for anchor in kept[: options.max_detections]))


def softmax(scores):
    return np.exp(scores.astype(float)) / np.exp(scores.astype(float)).sum(axis=1, keepdims=True)


def shifted_threshold(name, towards):
    return lambda right: answered_with(
        right, **{name: float(np.nextafter(np.float32(getattr(right.options, name)), towards))}
    )


NOISE = {"inputs": ["noise"], "max_detections": 30, "nms_iou_threshold": 0.2}
SPARSE = {"inputs": ["sparse"]}
APART = [[0.1, 0.1, 0.3, 0.4], [0.1, 0.6, 0.4, 0.8], [0.6, 0.1, 0.9, 0.3]]
LOGITS = {"boxes": APART, "scores": [[1.5], [-1.5], [-4]], "nms_score_threshold": -2}

# name: (the scene, the lie, the kind of problem). Where the name is a quirk's, that must be the diagnosis.
WRONG = {
    "no-batch-dimension": ({}, output(0, lambda boxes: boxes[0]), "shape"),
    "scalar-count": ({}, output(3, lambda count: count.reshape(())), "shape"),
    "count-of-rank-2": ({}, output(3, lambda count: count[None]), "shape"),
    "cut-to-the-count": (SPARSE, slots(lambda _: np.arange(2)), "shape"),
    "boxes-transposed": ({}, output(0, lambda boxes: boxes.transpose(0, 2, 1)), "shape"),
    "float64-boxes": ({}, output(0, lambda boxes: boxes.astype(np.float64)), "dtype"),
    "float16-scores": ({}, output(2, lambda scores: scores.astype(np.float16)), "dtype"),
    "text-for-classes": ({}, output(1, lambda classes: classes.astype(str)), "dtype"),
    "fractional-count": ({}, output(3, lambda count: count - 0.5), "count"),
    "negative-count": ({}, output(3, lambda count: -count), "count"),
    "nan-count": ({}, output(3, lambda count: count * np.nan), "count"),
    "infinite-count": ({}, output(3, lambda count: count * np.inf), "count"),
    "count-past-the-slots": ({}, output(3, lambda count: count + 1), "count"),
    "count-one-short": ({}, output(3, lambda count: count - 1), "count"),
    "count-one-over": (SPARSE, output(3, lambda count: count + 1), "values"),
    "ascending": ({}, slots(lambda n: np.arange(n)[::-1]), "values"),
    "two-swapped": ({}, slots(lambda n: np.r_[1, 0, 2:n]), "values"),
    "one-repeated": ({}, slots(lambda n: np.r_[0, 0, 2:n]), "values"),
    "best-missing": ({}, slots(lambda n: np.r_[1:n, 0]), "values"),
    "one-class-off": ({}, slot(1, 4, lambda label: (label + 1) % 3), "values"),
    "fractional-class": ({}, slot(1, 4, lambda label: label + 1e-4), "values"),
    "score-off-by-1e-5": ({}, slot(2, 9, lambda score: score + 1e-5), "values"),
    "nan-score": ({}, slot(2, 3, lambda _: np.nan), "values"),
    "corner-off-by-1e-4": ({}, slot(0, 9, lambda box: box + np.float32([0, 0, 0, 1e-4]) * (box[3] - box[1])), "values"),
    "nan-box": ({}, slot(0, 0, lambda box: box * np.nan), "values"),
    "half-precision-boxes": ({}, output(0, lambda boxes: boxes.astype(np.float16).astype(np.float32)), "values"),
    "centre-form-boxes": (
        {},
        output(0, lambda b: np.concatenate([b[..., :2] + b[..., 2:], b[..., 2:] - b[..., :2]], 2) / 2),
        "values",
    ),
    "images-swapped": ({"batch": 2}, lambda right: answered_with(right, scenes=right.scenes[::-1]), "values"),
    "first-image-twice": ({"batch": 2}, lambda right: answered_with(right, scenes=right.scenes[:1] * 2), "values"),
    "iou-threshold-too-low": (NOISE, options(nms_iou_threshold=0.1), "values"),
    "second-class-has-another-box": ({"max_classes_per_detection": 2}, slot(0, 1, lambda box: box * 0), "values"),
    "classes-of-a-box-swapped": ({"max_classes_per_detection": 2}, slots(lambda n: np.arange(n) ^ 1), "values"),
    "operator-output-order": (
        {"output_order": "tf2"},
        lambda r: replace(r, outputs=tuple(r.outputs[i] for i in r.positions)),
        "shape",
    ),
    "declared-shapes-kept": ({"declared_shapes": "empty"}, as_declared, "shape"),
    "classes-read-as-anchors": ({**NOISE, "max_classes_per_detection": 2}, classes_read_as_anchors, "values"),
    "suppressed-boxes-suppress": (NOISE, suppressed_boxes_suppress, "values"),
    "one-detection-per-class": ({**NOISE, "use_regular_nms": True}, options(detections_per_class=1), "values"),
    "integer-outputs": ({}, output(1, lambda classes: classes.astype(np.int32)), "dtype"),
    "first-image-only": ({"batch": 2}, first_image_only, "shape"),
    "one-class-per-box": ({"max_classes_per_detection": 2}, options(max_classes_per_detection=1), "shape"),
    "nms-per-class": (NOISE, options(use_regular_nms=True, detections_per_class=100), "values"),
    "exclusive-score-threshold": (
        {"boxes": APART, "scores": [[0.9], [0.3], [0.1]]},
        shifted_threshold("nms_score_threshold", 9),
        "count",
    ),
    "inclusive-iou-threshold": (
        {"exact": True, "boxes": [[0, 0, 1, 1], [0, 0, 1, 0.5]], "scores": [[0.9], [0.8]]},
        shifted_threshold("nms_iou_threshold", 0),
        "count",
    ),
    "regular-nms-ignored": ({**NOISE, "use_regular_nms": True}, options(use_regular_nms=False), "values"),
    "detections-per-class-ignored": (
        {**NOISE, "use_regular_nms": True, "detections_per_class": 2},
        options(detections_per_class=100),
        "values",
    ),
    "no-suppression": (NOISE, options(nms_iou_threshold=1.0), "values"),
    "no-score-threshold": (SPARSE, options(nms_score_threshold=-np.inf), "values"),
    "nothing-detected": ({}, options(nms_score_threshold=np.inf), "count"),
    "low-scores-zeroed": (
        LOGITS,
        lambda r: scene("predictions", lambda s: s * (s >= r.options.nms_score_threshold))(r),
        "values",
    ),
    "minus-one-means-suppressed": (LOGITS, scene("predictions", lambda s: np.where(s <= -1, -np.inf, s)), "count"),
    "only-positive-scores-suppressed": (
        {"boxes": [APART[0]] * 3, "scores": [[0.9], [0.5], [-0.5]], "nms_score_threshold": -1},
        only_positive_suppressed,
        "values",
    ),
    "floats-dequantised": (
        {"stray_quantisation": True, "nms_score_threshold": -0.2},
        lambda r: answered_with(
            r,
            scenes=tuple(
                replace(s, encodings=(s.encodings - 1) / 2, predictions=(s.predictions - 1) / 2) for s in r.scenes
            ),
        ),
        "values",
    ),
    "slots-spread-out": ({**SPARSE, "max_classes_per_detection": 2}, spread_out, "values"),
    "count-counts-slots": (
        {**SPARSE, "max_classes_per_detection": 2},
        lambda r: output(3, lambda n: n * r.options.classes_per_box)(r),
        "values",
    ),
    "count-includes-padding": (SPARSE, lambda r: output(3, lambda n: n * 0 + r.options.max_detections)(r), "values"),
    "packed-slots": ({"max_classes_per_detection": 4}, packed, "values"),
    "labels-count-background": ({}, output(1, lambda classes: classes + 1), "values"),
    "background-is-a-class": (
        SPARSE,
        lambda r: answered_with(r, num_classes=r.scenes[0].predictions.shape[1]),
        "values",
    ),
    "first-class-is-background": (
        {"background": False},
        lambda r: answered_with(r, num_classes=max(r.scenes[0].predictions.shape[1] - 1, 1)),
        "values",
    ),
    "keypoints-read-as-boxes": (
        {"keypoint_columns": 2},
        scene("encodings", lambda e: e.ravel()[: len(e) * 4].reshape(-1, 4)),
        "values",
    ),
    "boxes-as-xy": ({}, output(0, lambda boxes: boxes[..., [1, 0, 3, 2]]), "values"),
    "encodings-as-xy": ({}, scene("encodings", lambda encodings: encodings[:, [1, 0, 3, 2]]), "values"),
    "scales-swapped": ({"y_scale": 7}, scales_swapped, "values"),
    "default-scales": (
        {"h_scale": 3, "w_scale": 3},
        options(y_scale=10.0, x_scale=10.0, h_scale=5.0, w_scale=5.0),
        "values",
    ),
    "boxes-clipped": (NOISE, output(0, lambda boxes: boxes.clip(0, 1)), "values"),
    "sigmoid-applied": ({}, scene("predictions", lambda scores: 1 / (1 + np.exp(-scores.astype(float)))), "values"),
    "softmax-applied": ({}, scene("predictions", softmax), "values"),
    "class-2-lost": (
        {"use_regular_nms": True},
        scene("predictions", lambda s: np.where(np.arange(s.shape[1]) == 3, 0, s)),
        "values",
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_answer_fails_and_is_diagnosed(name):
    keys, lie, kind = WRONG[name]
    right = trial(**keys)
    assert compare(right) is None
    wrong = lie(right)
    finding = compare(wrong)
    assert finding.problems[0].kind == kind
    assert diagnose([wrong]).quirks == ((name,) if name in QUIRKS else ())
    assert comparator.excerpt(wrong, finding).expected


def test_every_quirk_has_a_wrong_answer_above():
    assert {name for name in QUIRKS if not name.endswith("-lost")} <= set(WRONG)


@pytest.fixture(scope="module")
def suite_trials():
    listed = selected(None, "not coco and not faces and not malformed/")
    return [trial_of(each.build()) for each in listed if each.keys.get("kind", "operator") == "operator"]


@pytest.mark.parametrize("name", [name for name in WRONG if name in QUIRKS])
def test_the_suite_catches_each_quirk_and_tells_it_from_the_others(name, suite_trials):
    lies = (
        WRONG[name][1](right)
        for right in suite_trials
        if right.options.max_detections and (len(right.scenes) == 1 or name == "first-image-only")
    )
    fitting = (wrong for wrong in lies if compare(wrong) and not compare(QUIRKS[name].change(wrong) or wrong))
    assert any(diagnose([wrong]).quirks == (name,) for wrong in fitting)


@pytest.mark.parametrize("fill", [0, -1, np.nan, np.inf, "stale", "noise"])
@pytest.mark.parametrize(
    "keys",
    [{}, {"max_classes_per_detection": 5}, {"use_regular_nms": True, "max_classes_per_detection": 2}, {"batch": 3}],
)
def test_invalid_slots_may_hold_anything(fill, keys):
    right, crowded = trial(inputs=["sparse"], **keys), trial(inputs=["crowded"], **keys)
    outputs = []
    for kept, stale in zip(right.outputs[:3], crowded.outputs, strict=False):
        padded = np.empty_like(kept)
        padded[...] = {"stale": stale, "noise": np.random.RandomState(0).normal(0, 1e9, kept.shape)}.get(fill, fill)
        for image, count in enumerate(right.outputs[3]):
            valid = valid_slots(right.options, int(count))
            padded[image, valid] = kept[image, valid]
        outputs.append(padded)
    answer = replace(right, outputs=(*outputs, right.outputs[3]))
    assert compare(answer) is None
    assert comparator.padding(answer) == {0: "zeros", -1: "minus-one"}.get(fill, "other")


def test_rounding_in_the_last_bits_passes():
    right = trial(**NOISE)
    nudged = [np.nextafter(np.nextafter(right.outputs[role], 9), 9) for role in (0, 2)]
    assert compare(replace(right, outputs=(nudged[0], right.outputs[1], nudged[1], right.outputs[3]))) is None


def test_quirks_combine():
    right = trial(**NOISE, max_classes_per_detection=2, batch=2)
    wrong = first_image_only(answered_with(right, max_classes_per_detection=1, use_regular_nms=True))
    assert diagnose([wrong]).quirks == ("first-image-only", "one-class-per-box", "nms-per-class")


def test_a_quirk_must_fit_the_right_answers_too():
    right = trial(**NOISE)
    assert diagnose([answered_with(right, nms_iou_threshold=1.0), right]).text == "unexplained"


def test_a_suspect_is_preferred_where_several_quirks_fit():
    right = trial(boxes=[APART[0], APART[0]], scores=[[0.9, 0.1], [0.1, 0.8]])
    wrong = answering(right, (0, 0), (1, 1))
    assert diagnose([wrong]).quirks == ("nms-per-class",)
    assert diagnose([wrong], ["no-suppression"]).quirks == ("no-suppression",)


def test_a_right_answer_rules_out_only_the_quirks_that_would_have_shown():
    assert rule_out([trial(**NOISE)], ["nms-per-class", "exclusive-score-threshold"]) == ("nms-per-class",)


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        ([(0, 0)], "num_detections is 1, but anchor 2, with score 0.7, is missing"),
        ([(0, 0), (1, 0)], "slot 1: anchor 1, with score 0.8 for class 0, should have been suppressed"),
        ([(0, 0), (0, 0)], "slot 1: anchor 0, with score 0.9 for class 0, was already reported"),
        ([(0, 1)], "slot 0: anchor 0, with score 0.4 for class 1, has other classes that score higher"),
        ([(0, 0), (2, 0), (3, 0)], "slot 2: anchor 3, with score 0.2 for class 0, is under the score threshold, 0.3"),
        (
            [(2, 0)],
            "slot 0: anchor 2, with score 0.7 for class 0, comes too early: anchor 0, with score 0.9, is due first",
        ),
    ],
)
def test_the_message_says_which_rule_was_broken(answer, message):
    right = trial(boxes=[APART[0], *APART], scores=[[0.9, 0.4], [0.8, 0.1], [0.7, 0.1], [0.2, 0.1]])
    assert compare(answering(right, *answer)).problems[0].message == message
