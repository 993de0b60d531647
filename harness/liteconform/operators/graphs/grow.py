"""Grows random valid graphs, one operator at a time. An operator is valid where its reference has an answer."""

import contextlib
from collections.abc import Callable, Sequence
from random import Random

import numpy as np

from liteconform.errors import InputError
from liteconform.numerics.dtypes import DType
from liteconform.operators.common.builtin import Builtin
from liteconform.operators.common.schemes import Scheme
from liteconform.operators.common.space import Keys, Plan, one_in, without
from liteconform.operators.common.writer import Value
from liteconform.operators.graphs.write import INPUT, Drafting

FEWEST, MOST = 2, 12
_EVERYDAY = (
    *("ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM", "SQUARED_DIFFERENCE", "RSQRT", "SQRT", "EXP", "MEAN", "SUM"),
    *("RELU", "RELU6", "LOGISTIC", "TANH", "GELU", "HARD_SWISH", "SOFTMAX", "QUANTIZE", "DEQUANTIZE"),
    *("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED", "BATCH_MATMUL", "MAX_POOL_2D", "AVERAGE_POOL_2D"),
    *("RESHAPE", "TRANSPOSE", "CONCATENATION", "SLICE", "PAD"),
)
"""What most exported models are made of, and so what optimisers have rules for."""
_EVERYDAY_ODDS = 10
_SCHEMES = {Scheme.FLOAT32: 12, Scheme.INT8: 4, Scheme.DYNAMIC_RANGE: 2, Scheme.UINT8: 1, Scheme.INT16: 1}
_SIZES = (2, 3, 3, 4, 4, 5, 8, 16)
_TRIES = 6
"""For each operator that the graph is to have."""
_MOST_VALUES, _LARGEST = 20_000, 1e4
"""In any tensor. Larger numbers overflow in half precision, which is no fault."""


def grow(entries: Sequence[Builtin], allows: Callable[[Keys], bool], random: Random) -> Plan:
    """Return a graph of these operators. `allows` is asked about each one's keys, as if it stood alone."""
    (scheme,), sizes = random.choices([*_SCHEMES], [*_SCHEMES.values()]), random.choices(_SIZES, k=2)
    # With only two sizes in a graph, tensors often fit each other.
    shape = [random.choice(sizes) for _ in range(random.choice([2, 3, 3, 4, 4, 4]))]
    shape[0] = shape[0] if one_in(random, 3) else 1
    seed, wanted, steps = random.randrange(1000), random.randint(FEWEST, MOST), list[Keys]()
    drafting = Drafting(scheme, shape, seed)
    drafting.add({"kind": INPUT, "name": INPUT}, 0)
    odds = [_EVERYDAY_ODDS if entry.name in _EVERYDAY else 1 for entry in entries]
    for entry in random.choices(entries, odds, k=_TRIES * wanted):
        if len(steps) < wanted and (step := _attached(drafting, entry, f"t{len(steps) + 1}", allows, random)):
            steps.append(step)
    return Plan({"kind": "graph", "types": str(scheme), "shape": shape, "seed": seed, "operators": steps})


def _attached(drafting: Drafting, entry: Builtin, name: str, allows: Callable[[Keys], bool], random: Random) -> Keys:
    """Add an operator that reads what is there, if the keys that are drawn for it give a sound one."""
    names = [*drafting.values]
    own = {key: random.choice(choices) for key, choices in entry.keys.items() if key not in ("types", "shape")}
    own = {"kind": entry.kinds[0]} | {k: v for k, v in own.items() if v != entry.keys[k][0] and random.random() < 0.7}
    own = without(own, "feed") if own.get("feed") == "run-time" else own

    def recent() -> str:
        return names[-1] if random.random() < 0.6 else random.choice(names)

    x = recent()
    others = [[recent()], [random.choice(names)]] if {"y", "x1"} & {*entry.operand_names(2)} else []
    for more in [*others[: 2 * (random.random() < 0.7)], []]:
        step = own | {"name": name, "reads": [x, *more]} | ({"output": True} if one_in(random, 8) else {})
        with contextlib.suppress(InputError):
            trial = drafting.fork()
            if all(map(_is_sound, trial.add(step, 0))) and allows(_alone(own, drafting.keys_alone(entry, x))):
                drafting.add(step, 0)
                return step
    return {}


def _alone(own: Keys, data: Keys) -> Keys:
    """Return the keys of a case of one step. RESHAPE's own entry has other keys, so it is a graph of one."""
    return {"kind": "graph", "operators": [own], **data} if own["kind"] == "reshape" else own | data


def _is_sound(value: Value) -> bool:
    """Tell whether a result has a fixed shape and a modest size, and depends on the input."""
    first, second = map(value.tensor.real, value.runs)
    if value.tensor.dtype is DType.COMPLEX64 or first.shape != second.shape or not 0 < first.size <= _MOST_VALUES:
        return False
    if value.tensor.dtype.is_narrow and not value.tensor.steps:  # as CAST gives, and hardly any operator takes
        return False
    return first.ndim <= 5 and bool((np.abs([first, second]) < _LARGEST).all() and (first != second).any())
