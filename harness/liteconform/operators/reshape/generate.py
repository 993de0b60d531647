"""Builds a model of one RESHAPE, with the new shape written in any of the ways there are."""

import contextlib
import math
from typing import Annotated, Literal, TypeAlias

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from msgspec import Meta, Struct

from liteconform.errors import InputError
from liteconform.model.editor import Editor
from liteconform.model.tensors import Arrays
from liteconform.numerics.quantisation import Quantisation
from liteconform.operators.common.entry import RejectedError
from liteconform.operators.reshape.reference import Question, reshape
from liteconform.support.limits import GENERATED_VALUES

Shape: TypeAlias = Annotated[list[Annotated[int, Meta(ge=-(2**31), lt=2**31)]], Meta(max_length=32)]


class ReshapeSpec(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """docs/cases.md has these as a table."""

    kind: Literal["reshape"]
    seed: Annotated[int, Meta(ge=0, lt=2**32)] = 0
    input_shape: Shape
    """There are two inputs, of distinct values."""
    dtype: Literal["float32", "uint8", "int8", "int32"] = "float32"
    dynamic_batch: bool = False
    """Give the input's first size as -1 in its shape signature."""
    shape: Shape | None = None
    """The new shape."""
    reshape_encoding: Literal["both", "attribute", "tensor"] = "both"
    """Where `shape` is written."""
    new_shape: Shape | None = None
    """In place of `shape`: the attribute by itself."""
    shape_tensor: Shape | None = None
    """In place of `shape`: the second input by itself."""
    shape_tensor_dtype: Literal["int32", "int64"] = "int32"
    shape_tensor_rank: Literal[0, 1, 2] = 1
    shape_inputs: Annotated[list[Shape], Meta(min_length=1, max_length=1000)] | None = None
    """In place of `shape_tensor`: a shape for each run, given as an input of the model."""
    declared_shape: Literal["right", "absent"] | Shape = "right"
    """Of the output. It may be a list."""
    output_shape: Shape | None = None
    """What you expect. The case is rejected if the reference disagrees, and a malformed one declares it."""

    def __post_init__(self) -> None:
        if any(size < 0 for size in self.input_shape) or math.prod(self.input_shape) * self.runs > GENERATED_VALUES:
            raise ValueError(f"`input_shape` must have no negative size, and the limit is {GENERATED_VALUES:,} values")
        if sum(given is not None for given in (self.shape, self.shape_tensor, self.shape_inputs)) > 1:
            raise ValueError("give only one of `shape`, `shape_tensor` and `shape_inputs`")
        if self.shape is not None and self.new_shape is not None:
            raise ValueError("give `shape` or `new_shape`, not both")
        if len({len(shape) for shape in self.tensors}) > 1:
            raise ValueError("the lists in `shape_inputs` must be of one length")
        if self.shape_tensor_rank == 0 and any(len(shape) != 1 for shape in self.tensors):
            raise ValueError("`shape_tensor_rank` = 0 needs a shape of one number")

    @property
    def runs(self) -> int:
        return len(self.shape_inputs or range(2))

    @property
    def attribute(self) -> list[int] | None:
        return self.shape if self.shape is not None and self.reshape_encoding != "tensor" else self.new_shape

    @property
    def tensors(self) -> list[list[int]]:
        """The shape tensor's values for each run, if there is one."""
        constant = self.shape if self.shape is not None and self.reshape_encoding != "attribute" else self.shape_tensor
        return self.shape_inputs or ([] if constant is None else [constant] * self.runs)


def build_reshape(spec: ReshapeSpec) -> tuple[bytes, tuple[Arrays, ...]]:
    random, size = np.random.RandomState(spec.seed), math.prod(spec.input_shape)
    # Values differ from each other as far as their type allows, so that any reordering shows.
    data = [
        ((random.permutation(size) - size // 2) * (0.37 if spec.dtype == "float32" else 1))
        .astype(spec.dtype)
        .reshape(spec.input_shape)
        for _ in range(spec.runs)
    ]
    form = [(), (-1,), (1, -1)][spec.shape_tensor_rank]
    shapes = [np.array(shape, spec.shape_tensor_dtype).reshape(form) for shape in spec.tensors]
    attribute = None if spec.attribute is None else tuple(spec.attribute)
    right = None
    with contextlib.suppress(RejectedError):
        right = list(reshape(Question(data[0], attribute, shapes[0] if shapes else None, None)).shape)
    if None not in (right, spec.output_shape) and right != spec.output_shape:
        raise InputError(f"`output_shape` is {spec.output_shape}, but the reference finds {right}")

    editor, steps = Editor(), Quantisation.of(0.05, 3) if spec.dtype in ("uint8", "int8") else None
    inputs = [editor.input("data", spec.dtype, spec.input_shape, steps)]
    if spec.dynamic_batch:
        editor.leave_batch_open(inputs[0])
    if spec.shape_inputs:
        inputs.append(editor.input("shape", spec.shape_tensor_dtype, shapes[0].shape))
    elif shapes:
        inputs.append(editor.constant("shape", shapes[0]))
    declared = spec.declared_shape
    if isinstance(declared, str):
        shape = None if declared == "absent" else spec.output_shape if right is None else right
    output = editor.tensor("reshaped", spec.dtype, shape if isinstance(declared, str) else declared, steps)
    editor.builtin(
        "RESHAPE", inputs, [output], None if attribute is None else schema.ReshapeOptionsT(newShape=[*attribute])
    )
    given = [{"shape": shape} for shape in shapes] if spec.shape_inputs else [{}] * spec.runs
    return editor.finish([output]), tuple({"data": array, **more} for array, more in zip(data, given, strict=True))
