"""What is unusual about a case. Once it is shrunk, what is left is what its fault needs."""

from liteconform.results import CaseInfo, Property

_PLAIN: dict[str, Property] = {
    "operators": [],
    "use_regular_nms": False,
    "absent_options": [],
    "unusual_options": [],
    "background": True,
    "boxes_dtype": "float32",
    "scores_dtype": "float32",
    "anchors_from": "constant",
    "output_order": "operator",
    "declared_dtype": "float32",
    "declared_shapes": "right",
    "more_slots_than_candidates": False,
    "nan_scores": False,
    "infinite_scores": False,
    "flat_boxes": False,
    "nan_boxes": False,
    "negative_scale": False,
    "stray_quantisation": False,
    "dynamic_batch": False,
    "input_dtype": ["float32"],
    "shape_attribute": "given",
    "shape_tensor": "constant",
    "shapes_agree": True,
    "empty": False,
    "inferred": False,
    "legacy_scalar": False,
    "zero_in_shape": False,
}
_USUAL_RANGES = {
    "num_classes": (1, 1),
    "max_classes_per_detection": (1, 1),
    "batch": (1, 1),
    "keypoint_columns": (0, 0),
    "num_anchors": (1, 16),
    "max_detections": (1, float("inf")),
    "detections_per_class": (1, 100),
    "nms_score_threshold": (0, 1),
    "input_rank": (1, 4),
    "output_rank": (1, 4),
}
# Several values that are likely to meet one and the same fault.
_ALIKE = {"uint8": "8-bit", "int8": "8-bit", "empty": "absent"}


def traits(case: CaseInfo) -> frozenset[str]:
    found = set()
    for name, value in case.properties.items():
        if name in _USUAL_RANGES and isinstance(value, int | float):
            low, high = _USUAL_RANGES[name]
            found |= {f"{name} < {low}"} if value < low else {f"{name} > {high}"} if value > high else set()
        elif name in _PLAIN:
            unusual = _members(value) - _members(_PLAIN[name])
            found |= {f"{name} = {_ALIKE.get(member, member)}" for member in unusual}
    return frozenset(found)


def _members(value: Property) -> set[str]:
    return set(value) if isinstance(value, list) else {str(value).lower()}
