"""Builds a model of a builtin operator, and of any few that follow it, from the keys of a case."""

from collections.abc import Sequence
from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from liteconform.errors import InputError
from liteconform.operators.common import builtin
from liteconform.operators.common.entry import Built
from liteconform.operators.common.operands import Choices, Form
from liteconform.operators.common.schemes import Scheme
from liteconform.operators.common.space import Keys, without
from liteconform.operators.common.writer import Value, Writer
from liteconform.operators.registry import LONGEST_CHAIN, builder_of
from liteconform.support.keys import unknown_key
from liteconform.support.limits import NUMBERS_IN_A_KEY

if TYPE_CHECKING:
    from liteconform.operators.common.builtin import Builtin

RESIZED = ("no", "batch", "inner")
"""Which size of the data is left open, and is larger on the second of three runs: none, the first or the second."""
_DRAWS = 16


def build(entry: "Builtin", keys: Keys) -> Built:
    """`then` lists the keys of operators that follow, each of which takes the last one's output as its `x`."""
    form, later = form_of(entry.kinds, entry.keys, without(keys, "then")), keys.get("then", [])
    if not (isinstance(later, list) and len(later) < LONGEST_CHAIN and all(isinstance(each, dict) for each in later)):
        raise InputError(f"`then` must be a list of at most {LONGEST_CHAIN - 1} tables of keys")
    random = np.random.RandomState(form.seed)
    for _ in range(_DRAWS):  # an answer that no input changes, such as all zeros after a RELU, tests little
        writer = Writer(random, 3 if entry.remembers or form.resized != "no" else 2)
        outputs = _chain(writer, entry, copy(form), later)
        if entry.ignores_values or not all(np.array_equal(value.runs[0], value.runs[1]) for value in outputs):
            break
    return writer.finish(outputs, form.seed)


def _chain(writer: Writer, entry: "Builtin", form: Form, later: Sequence[Keys]) -> list[Value]:
    outputs = writer.add(entry, form, {})
    for place, each in enumerate(later, 1):
        follower = builder_of(each)
        if not isinstance(follower, builtin.Builtin) or "shape" in each:
            raise InputError("`then` takes the `kind` of a builtin operator other than RESHAPE, and no `shape`")
        earlier = {"x": outputs[0]} | ({"y": writer.first} if each.get("y") == "input" else {})
        following = form_after(follower, outputs[0], form.types, without(each, "y"))
        outputs = writer.add(follower, following, earlier, "then_" * place)
    return outputs


def form_after(entry: "Builtin", x: Value, scheme: Scheme, keys: Keys) -> Form:
    """Return the form of an operator that reads `x`, in the model's scheme or in the nearest one that it has."""
    nearest = (name for name in (f"{scheme}-per-channel", scheme, x.tensor.dtype) if name in entry.types)
    types = next((name for name in nearest if Scheme(name).data is x.tensor.dtype), x.tensor.dtype)
    if types not in entry.types and "types" not in keys:
        raise InputError(f"{entry.name} can't read a tensor of {x.tensor.dtype}")
    return form_of(entry.kinds, entry.keys, {"types": str(types), "shape": [*x.runs[0].shape]} | keys)


def form_of(kinds: Sequence[str], known: Choices, keys: Keys) -> Form:
    """Check a case's keys against the known ones, and fill in the defaults."""
    choices = {"kind": kinds, "seed": (0,), "resized": RESIZED, **known}
    for key, value in keys.items():
        if key not in choices:
            raise InputError(unknown_key(key, list(choices)))
        usual = choices[key][0]
        if isinstance(usual, str) and value not in choices[key]:
            raise InputError(f"`{key}` is {value!r}; the choices are {', '.join(choices[key])}")
        if not isinstance(usual, str) and not _is_like(value, usual):
            raise InputError(f"`{key}` is {value!r}, but must be like {str(usual).lower()}")
    form = Form(**{key: keys.get(key, values[0]) for key, values in choices.items()})
    if not 0 <= form.seed < 2**32:
        raise InputError("`seed` must be from 0 to 2**32 - 1")
    form.types = Scheme(form.types)
    form.dtype = form.types.data
    return form


def _is_like(value: Any, usual: Any) -> bool:
    if isinstance(usual, list):
        return isinstance(value, list) and len(value) <= NUMBERS_IN_A_KEY and all(_is_like(each, 0) for each in value)
    if type(value) is int and abs(value) >= 2**32:
        return False
    return type(value) is type(usual) or (type(value), type(usual)) == (int, float)
