"""Each rewrite, on seeded random models of each operator that it applies to, against that operator's reference."""

import os
from itertools import islice

import pytest

from liteconform import InputError, ssd_model
from liteconform.deploy.fix.rewrites import REWRITES, signed
from liteconform.deploy.fix.rewrites.base import Cost, apply
from liteconform.deploy.fix.verify import carried, verify
from liteconform.judging.reference import answers
from liteconform.operators.registry import entries
from liteconform.suite.explore.search import plans

MODELS = int(os.environ.get("LITECONFORM_REWRITE_MODELS", "2"))
"""For each rewrite and operator."""
BY_NAME = {rewrite.name: rewrite for rewrite in REWRITES}
BUILTINS = [name for name, entry in entries().items() if entry.kinds and name.isupper() and name != "RESHAPE"]
SCALED = [n for n in BUILTINS if getattr(entries()[n], "composes", False) and entries()[n].scale != "ignored"]
OPERATORS = {
    "shape-only": "SQUEEZE EXPAND_DIMS PACK",
    "pack": "PACK",
    "reshape-encodings": "RESHAPE",
    "open-sizes": "RESHAPE SLICE",
    "negative-axes": "MEAN SUM REDUCE_MAX TRANSPOSE ARG_MAX SPLIT SPLIT_V CONCATENATION PACK UNPACK GATHER",
    "int64-operands": "PAD PADV2 SLICE TILE SPLIT_V GATHER GATHER_ND",
    "split": "SPLIT SPLIT_V UNPACK",
    "strided-slice": "STRIDED_SLICE",
    "gather": "GATHER",
    "batched-gather": "GATHER",
    "tile": "TILE",
    "pad": "PAD PADV2",
    "blocks": "DEPTH_TO_SPACE SPACE_TO_DEPTH",
    "fused-activation": "CONV_2D DEPTHWISE_CONV_2D TRANSPOSE_CONV FULLY_CONNECTED AVERAGE_POOL_2D MAX_POOL_2D ADD DIV",
    "relu": "RELU RELU6 RELU_N1_TO_1 RELU_0_TO_1",
    "gelu": "GELU",
    "elu": "ELU",
    "add-n": "ADD_N",
    "two-comparisons": "LESS GREATER EQUAL",
    "logic": "LOGICAL_AND LOGICAL_OR LOGICAL_NOT REDUCE_ANY REDUCE_ALL",
    "cast-to-bool": "CAST",
    "select": "SELECT_V2",
    "arithmetic-select": "SELECT SELECT_V2",
    "passed-constants": "SELECT_V2 CONCATENATION",
    "sign": "SIGN",
    "floor-div": "FLOOR_DIV",
    "floor-mod": "FLOOR_MOD",
    "integer-div": "DIV",
    "int32": "ADD GATHER GATHER_ND ARG_MAX CUMSUM",
    "broadcast-to": "BROADCAST_TO",
    "mirror": "REVERSE_V2 MIRROR_PAD",
    "embedding": "EMBEDDING_LOOKUP",
    "log-softmax": "LOG_SOFTMAX",
    "l2-normalization": "L2_NORMALIZATION",
    "cumsum": "CUMSUM",
    "arg-max": "ARG_MAX ARG_MIN",
    "unrolled-top-k": "TOPK_V2",
    "gather-as-product": "GATHER",
    "composite": "STABLEHLO_COMPOSITE",
    "int8-weights": "CONV_2D FULLY_CONNECTED",
    "hard-swish": "HARD_SWISH",
    "prelu": "PRELU LEAKY_RELU",
    "softmax-beta": "SOFTMAX",
    "squared-difference": "SQUARED_DIFFERENCE",
    "less": "LESS",
    "equal-ranks": "ADD SUB MUL DIV MAXIMUM MINIMUM",
    "mean": "MEAN SUM",
    "reduce-max": "REDUCE_MAX",
    "arg-max-type": "ARG_MAX",
    "plain-resize": "RESIZE_NEAREST_NEIGHBOR",
    "resize-nearest": "RESIZE_NEAREST_NEIGHBOR",
    "resize-bilinear": "RESIZE_BILINEAR",
    "absent-bias": "DEPTHWISE_CONV_2D FULLY_CONNECTED",
    "split-bias": "TRANSPOSE_CONV",
    "scale-for-each-channel": "CONV_2D DEPTHWISE_CONV_2D",
    "depth-multiplier": "DEPTHWISE_CONV_2D",
    "groups": "CONV_2D",
    "square-window": "CONV_2D",
    "transposed-convolution": "TRANSPOSE_CONV Convolution2DTransposeBias",
    "flat-dense": "FULLY_CONNECTED",
    "dense": "FULLY_CONNECTED",
    "dequantised-constants": "CONV_2D",
    "constant-subgraphs": "CONV_2D DEPTHWISE_CONV_2D",
    "float-weights": "CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED BATCH_MATMUL EMBEDDING_LOOKUP",
    "saturation": "QUANTIZE",
    "hard-nms": "NON_MAX_SUPPRESSION_V5",
    "unrolled-builtin-nms": "NON_MAX_SUPPRESSION_V4",
    "gather-nd": "GATHER_ND",
    "int8": " ".join(n for n in SCALED if {"int8", "uint8"} <= {*entries()[n].types} and n not in signed._LEFT),
    "float": " ".join(n for n in SCALED if "int8" in entries()[n].types and n != "DEQUANTIZE"),
    "float-interface": "CONV_2D ADD SOFTMAX QUANTIZE DEQUANTIZE SPLIT",
}
TESTED_ELSEWHERE = {
    "keep-apart",
    "known-shapes",
    "fixed-sizes",
    "four-axes",
    "options",
    "output-shapes",
    "output-order",
    "builtin-nms",
    "half-precision-nms",
    "looped-nms",
    "unrolled-nms",
}


def cases(engine, rewrite, operator):
    """Those of the operator's random models that the rewrite applies to, and that LiteRT runs."""
    forced = {"square-window": {"stride_h": 1, "stride_w": 1, "dilation_h_factor": 1, "dilation_w_factor": 1}}
    for plan in islice(plans([entries()[operator]], 0), 150 * MODELS):
        try:
            case = ssd_model(**plan.keys(1) | forced.get(rewrite.name, {}))
        except InputError:
            continue
        if (
            not case.twin
            and rewrite.targets(case.graph)
            and not all(run(case).failure for run in engine.kernel_sets.values())
        ):
            yield case


def test_no_rewrite_goes_untested():
    assert {*OPERATORS, *TESTED_ELSEWHERE} == {*BY_NAME}


@pytest.mark.parametrize(("name", "operator"), [(name, op) for name, ops in OPERATORS.items() for op in ops.split()])
def test_a_rewrite_means_what_the_operator_did(session, name, operator):
    rewrite, engine = BY_NAME[name], session._engine
    found = [*islice(cases(engine, rewrite, operator), MODELS)]
    assert found
    for case in found:
        applied = apply(rewrite, case.graph, rewrite.targets(case.graph))
        verify(case, applied, engine.kernel_sets)
        before, after = ({op.name for op in graph.operators} for graph in (case.graph, applied.after))
        assert after - before <= {*rewrite.needs} or name == "composite"
        assert not rewrite.targets(applied.after), "it removes the form that it says it does"
        ends = [
            [(t.name, t.dtype, t.shape, t.steps) for t in (*g.inputs, *g.outputs)] for g in (case.graph, applied.after)
        ]
        assert (ends[0] == ends[1]) == (rewrite.cost != Cost.INTERFACE)
        assert next(answers(carried(case, applied), engine.kernel_sets))
