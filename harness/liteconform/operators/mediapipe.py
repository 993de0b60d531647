"""MediaPipe's transposed convolution with a bias: a custom operator, which XNNPACK runs."""

import struct
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from liteconform.model.editor import Editor
from liteconform.model.graph import Operator
from liteconform.numerics.accuracies import Estimate
from liteconform.numerics.arrays import Array
from liteconform.operators.common.builtin import Builtin
from liteconform.operators.common.entry import Properties
from liteconform.operators.common.linear import weighted_sum
from liteconform.operators.common.operands import Form, Operand, bias, data, operands, weights
from liteconform.operators.common.schemes import FLOAT
from liteconform.operators.common.windows import spread

_LAYOUT = struct.Struct("<3i")
"""Its options are the start of TfLiteTransposeConvParams: the padding, and the strides across and down."""
_PADDINGS = {1: "SAME", 2: "VALID"}


@operands(shape=([1, 3, 4, 3], [2, 4, 3, 5]), channels=(1, 4))
def _filters(form: Form) -> list[Operand]:
    return [
        data(form.shape),
        weights([form.channels, form.stride_h, form.stride_w, form.shape[3]]),
        bias(form.channels),
    ]


def convolution_2d_transpose_bias(
    x: Array, weights: Array, bias: Array, *, op: Operator, stride_h: int, stride_w: int
) -> Estimate:
    """With a window as large as its strides, as MediaPipe's models have it, either padding is none."""
    sizes = x.shape[1] * stride_h, x.shape[2] * stride_w
    return weighted_sum(
        partial(spread, sizes=sizes, strides=(stride_h, stride_w), padding="SAME"), x, weights, bias, op
    )


class _Custom(Builtin):
    composes = False

    def options_of(self, op: Operator) -> dict[str, Any]:
        if op.options or len(op.custom_options) < _LAYOUT.size:
            return op.options
        padding, stride_w, stride_h = _LAYOUT.unpack_from(op.custom_options)
        return {"padding": _PADDINGS.get(padding), "stride_h": stride_h, "stride_w": stride_w}

    def covers(self, op: Operator) -> bool:
        strides = tuple(map(self.options_of(op).get, ("stride_h", "stride_w")))
        return super().covers(op) and (op.given[1].shape or ())[1:3] == strides

    def write(
        self, editor: Editor, form: Form, inputs: Sequence[int], outputs: Sequence[int], options: Mapping[str, Any]
    ) -> None:
        editor.custom(self.name, inputs, outputs, _LAYOUT.pack(1, form.stride_w, form.stride_h))

    def extensions(self, properties: Properties) -> list[str]:
        return ["custom"]


TRANSPOSE_BIAS = _Custom(
    reference=convolution_2d_transpose_bias,
    operands=_filters,
    options={"stride_h": (2, 3), "stride_w": (2, 3)},
    types=FLOAT,
)
TRANSPOSE_BIAS.name = TRANSPOSE_BIAS.title = "Convolution2DTransposeBias"
TRANSPOSE_BIAS.extension_titles = {"custom": "MediaPipe's custom operator"}
