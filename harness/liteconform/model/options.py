"""A builtin operator's options as plain values, under the names that the schema's text gives them."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from liteconform.numerics.dtypes import DType


def names_of(enum: type) -> dict[int, str]:
    return {value: name for name, value in vars(enum).items() if not name.startswith("_")}


TYPES = {value: DType(name.lower()) for value, name in names_of(schema.TensorType).items()}
_TYPE_NAMES = {value: str(dtype) for value, dtype in TYPES.items()}
_ENUMS = {
    "padding": names_of(schema.Padding),
    "fused_activation_function": names_of(schema.ActivationFunctionType),
    "weights_format": names_of(schema.FullyConnectedOptionsWeightsFormat),
    "mode": names_of(schema.MirrorPadMode),
    "kernel_type": names_of(schema.LSTMKernelType),
    **dict.fromkeys(
        ("output_type", "out_type", "idx_out_type", "in_data_type", "out_data_type", "quantized_bias_type"),
        _TYPE_NAMES,
    ),
}


def read_options(table: Any) -> dict[str, Any]:
    found = {}
    for field, value in vars(table).items() if table else ():
        name = _snake_case(field)
        plain = value.tolist() if isinstance(value, np.ndarray) else value
        plain = plain.decode(errors="replace") if isinstance(plain, bytes) else plain
        found[name] = _ENUMS[name].get(plain, plain) if name in _ENUMS and isinstance(plain, int) else plain
    return found


def options_table(kind: str, options: Mapping[str, Any]) -> Any:
    """`kind` is the table's name in the schema, such as AddOptions. Its other fields keep their defaults."""
    table = getattr(schema, f"{kind}T")()
    fields = {_snake_case(field): field for field in vars(table)}
    for name, value in options.items():
        numbers = {word: number for number, word in _ENUMS.get(name, {}).items()}
        setattr(table, fields[name], numbers[value] if numbers else value)
    return table


@cache
def _snake_case(field: str) -> str:
    return re.sub("(?=[A-Z])", "_", field).lower()
