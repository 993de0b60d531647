"""The rewrites of the detection operator. What they do to it is in its own package."""

from collections.abc import Callable, Sequence
from functools import partial

from liteconform.deploy.fix.rewrites.base import Cost, Rewrite
from liteconform.model.editor import Editor
from liteconform.model.graph import Graph, Operator
from liteconform.operators.detection import rewrites
from liteconform.operators.detection.detector import Detector
from liteconform.operators.detection.lowering import builtin, stages, unrolled
from liteconform.operators.detection.options import OPERATOR


def _rewrite(
    name: str,
    removes: str,
    gives: str,
    cost: Cost,
    when: Callable[[Detector], object],
    edit: Callable[[Detector, Editor], str | None],
    needs: Sequence[str] = (),
) -> Rewrite:
    def applies(graph: Graph, op: Operator) -> object:
        detector = Detector.find(graph) if op.name == OPERATOR else None
        return detector and when(detector)

    def edited(graph: Graph, editor: Editor, ops: Sequence[Operator]) -> str | None:
        return edit(Detector.of(graph, ops[0]), editor)

    return Rewrite(name, removes, gives, (*needs,), cost, applies, edited)


def _lowering(
    name: str,
    gives: str,
    form: stages.Form,
    needs: Sequence[str],
    when: Callable[[Detector], bool],
    span: stages.Span = stages.WIDE,
) -> Rewrite:
    def edit(detector: Detector, editor: Editor) -> str:
        stages.lower(detector, editor, form, span)
        return f"lowered {OPERATOR} to {gives}, with the same four outputs"

    needs = (*needs, "DEQUANTIZE")
    return _rewrite(name, OPERATOR, gives, Cost.ARITHMETIC, lambda d: not stages.obstacle(d) and when(d), edit, needs)


options = _rewrite(
    "options",
    "post-processing with absent options",
    "all written out",
    Cost.NOTHING,
    rewrites.absent_options,
    rewrites.write_out_options,
)
output_shapes = _rewrite(
    "output-shapes",
    "post-processing whose outputs are misdeclared",
    "their true shapes and types",
    Cost.NOTHING,
    rewrites.misdeclared,
    rewrites.declare_shapes,
)
output_order = _rewrite(
    "output-order",
    "outputs in another order than the post-processing's",
    "its own order",
    Cost.INTERFACE,
    rewrites.is_permuted,
    rewrites.operator_order,
)
builtin_nms = _lowering(
    "builtin-nms", "NON_MAX_SUPPRESSION_V4 and GATHER", builtin.with_builtin_nms, builtin.NEEDS, lambda detector: True
)
looped_nms = _lowering(
    "looped-nms",
    "plain arithmetic in a WHILE, which goes round once for each detection",
    unrolled.looped,
    (*unrolled.NEEDS, "WHILE", "GREATER"),
    lambda each: each.options.max_detections > unrolled.MANY_DETECTIONS and not each.options.use_regular_nms,
)
unrolled_nms = _lowering(
    "unrolled-nms",
    "plain arithmetic, one round for each detection",
    unrolled.unrolled,
    unrolled.NEEDS,
    lambda detector: detector.options.max_detections <= unrolled.MOST_DETECTIONS,
)
half_precision_nms = _lowering(
    "half-precision-nms",
    "plain arithmetic whose numbers fit half precision, one round for each detection",
    unrolled.unrolled,
    unrolled.NEEDS,
    lambda detector: max(detector.options.max_detections, detector.options.num_classes) <= unrolled.MOST_DETECTIONS,
    stages.NARROW,
)
LOWERINGS = builtin_nms, looped_nms, unrolled_nms, half_precision_nms


def at_most(detections: int) -> Rewrite:
    edit = partial(rewrites.limit_detections, most=detections)
    return _rewrite(
        "max-detections",
        "max_detections",
        "a lower one",
        Cost.INTERFACE,
        lambda d: d.options.max_detections > detections,
        edit,
    )


def obstacle(graph: Graph, op: Operator) -> str:
    """Why a detection operator can't be lowered at all."""
    if op.name != OPERATOR or op.parts:
        return ""
    detector = Detector.find(graph)
    return stages.obstacle(detector) if detector else "the model has several, or goes on to compute with its outputs"


def detections(op: Operator, graph: Graph) -> int:
    """Its max_detections, or 0 for any other operator."""
    return Detector.of(graph, op).options.max_detections if op.name == OPERATOR else 0
