"""Operators that work along an axis: those that reduce, normalise or select."""

import numpy as np

from liteconform.deploy.onnx.nodes import sizes
from liteconform.deploy.onnx.site import Site, writes
from liteconform.deploy.onnx.tensors import Held

_REDUCTIONS = {
    **{"MEAN": "ReduceMean", "SUM": "ReduceSum", "REDUCE_PROD": "ReduceProd"},
    **{"REDUCE_MAX": "ReduceMax", "REDUCE_MIN": "ReduceMin", "REDUCE_ANY": "ReduceMax", "REDUCE_ALL": "ReduceMin"},
}


@writes(*_REDUCTIONS)
def _reduce(site: Site) -> Held:
    add, kind, is_bool = site.add, _REDUCTIONS[site.op.name], site.op.outputs[0].dtype == "bool"
    x, keep = site.input(0, site.order), int(site.option("keep_dims"))
    if not (axes := sorted({site.axis(axis) for axis in site.constant(1).ravel().tolist()})):
        return Held(add.name_of(x), site.order)
    x = add.cast(x, "int32") if is_bool else x
    found = add(kind, x, sizes(axes), keepdims=keep) if kind == "ReduceSum" else add(kind, x, axes=axes, keepdims=keep)
    return Held(add.cast(found, "bool") if is_bool else found, site.order)


@writes("CUMSUM")
def _cumsum(site: Site) -> str:
    options = {name: int(site.option(name)) for name in ("exclusive", "reverse")}
    return site.add("CumSum", site.input(), sizes(site.constant(1).item()), **options)


@writes("SOFTMAX")
def _softmax(site: Site) -> str:
    x, beta = site.input(), site.option("beta")
    return site.add("Softmax", x if beta == 1 else site.add("Mul", x, site.number(beta)), axis=-1)


@writes("LOG_SOFTMAX")
def _log_softmax(site: Site) -> str:
    return site.add("LogSoftmax", site.input(), axis=-1)


@writes("L2_NORMALIZATION")
def _l2_normalization(site: Site) -> str:
    x = site.input()
    return site.add("Div", x, site.add("Max", site.add("ReduceL2", x, axes=[-1]), site.number(1e-6)))


@writes("ARG_MAX", "ARG_MIN")
def _arg(site: Site) -> str:
    kind, x = "ArgMax" if site.op.name == "ARG_MAX" else "ArgMin", site.input()
    x = site.add.cast(x, "int32") if site.op.given[0].dtype == "bool" else x
    return site.add.cast(site.add(kind, x, axis=site.constant(1).item(), keepdims=0), site.op.outputs[0].dtype)


@writes("TOPK_V2")
def _top_k(site: Site) -> list[str]:
    values, indices = site.add.several(2, "TopK", site.input(), sizes([site.constant(1).item()]))
    return [values, site.add.cast(indices, site.op.outputs[1].dtype)]


@writes("NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5")
def _non_max_suppression(site: Site) -> list[str]:
    """TFLite suppresses at an IoU that equals the threshold, and ONNX only above it. TFLite pads its outputs."""
    add, is_v5 = site.add, len(site.op.outputs) == 3
    slots, limit, least = (site.constant(place).reshape(1) for place in (2, 3, 4))
    boxes, scores = add.reshape(site.input(), [1, -1, 4]), add.reshape(site.input(1), [1, 1, -1])
    limit = np.nextafter(limit, np.float32(0)).clip(0, 1)
    kept = add("Gather", add("NonMaxSuppression", boxes, scores, sizes(slots), limit, least), sizes(2), axis=1)

    def padded(x: str, dtype: str) -> str:
        return add("Slice", add("Concat", add.cast(x, dtype), np.zeros(slots, dtype), axis=0), sizes([0]), sizes(slots))

    kept_scores = [padded(add("Gather", site.input(1), kept), "float32")] if is_v5 else []
    return [padded(kept, "int32"), *kept_scores, add.cast(add("Size", kept), "int32")]
