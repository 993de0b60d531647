"""The Fourier transform, and the parts of its complex result."""

from functools import partial

import numpy as np

from liteconform.numerics.accuracies import POLYNOMIAL, Estimate, accumulated, approximated, exact
from liteconform.numerics.arrays import Array
from liteconform.numerics.dtypes import DType
from liteconform.operators.common.builtin import builtin
from liteconform.operators.common.entry import RejectedError
from liteconform.operators.common.operands import SHAPES, Form, Operand, data, fed, given, operands
from liteconform.operators.common.schemes import FLOAT, Scheme


@operands(shape=([4, 8], [2, 1, 16], [3, 5]), length=("fitting", "shorter", "longer"))
def _signal(form: Form) -> list[Operand]:
    """TFLite takes only lengths that are powers of two."""
    height, width = (2 ** (size - 1).bit_length() for size in form.shape[-2:])
    widths = {"fitting": width, "shorter": width // 2, "longer": 2 * width}
    return [data(form.shape), given([height, max(widths[form.length], 2)])]


@builtin(_signal, types=FLOAT, output_type=lambda form: DType.COMPLEX64)
def rfft2d(x: Array, length: Array) -> Estimate:
    """Of the last two axes, each cut or padded with zeros to its length."""
    if (length & (length - 1)).any():
        raise RejectedError("a length isn't a power of two")
    height, width = length.tolist()
    magnitude = np.abs(x[..., :height, :width]).sum(axis=(-2, -1), keepdims=True)
    return accumulated(np.fft.rfft2(x, (height, width)), magnitude, 4 * (height * width).bit_length())


@operands(shape=SHAPES)
def _complex(form: Form) -> list[Operand]:
    part = data(form.shape)
    return [fed(lambda random: np.asarray(part.draw(random) + 1j * part.draw(random), np.complex64))]


_of_complex = partial(builtin, _complex, types=(Scheme.COMPLEX64,), output_type=lambda form: DType.FLOAT32)


@_of_complex()
def real(x: Array) -> Estimate:
    return exact(x.real)


@_of_complex()
def imag(x: Array) -> Estimate:
    return exact(x.imag)


@_of_complex()
def complex_abs(x: Array) -> Estimate:
    return approximated(np.abs(x), 0, POLYNOMIAL)
