"""Makes a case from keys: those of a case file, or the arguments of `ssd_model`."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from liteconform.adapters.tflite import TfliteAdapter
from liteconform.errors import InputError
from liteconform.model.case import Case
from liteconform.operators.common.space import Keys
from liteconform.operators.describe import validate
from liteconform.operators.registry import builder_of
from liteconform.runtimes.pythons import python_for
from liteconform.runtimes.spec import RuntimeSpec


def ssd_model(**options: Any) -> Case:
    """Generate an SSD model and its inputs, from a seed. The arguments are the keys of docs/cases.md.

    >>> case = ssd_model(batch=2, max_detections=5, seed=1)
    """
    plain = msgspec.to_builtins(options, enc_hook=_from_numpy)
    shown = ",".join(f"{key}={value}" for key, value in plain.items() if not isinstance(value, list | tuple | dict))
    return build_case(f"ssd_model/{shown or 'defaults'}", plain)


def build_case(case_id: str, given: Mapping[str, Any], **about: Any) -> Case:
    """A `malformed` table holds the keys that turn the valid model, its twin, into one that must be refused.

    `about` is for the fields of the case that describe it, such as `why`.
    """
    valid = {key: value for key, value in given.items() if key != "malformed"}
    case = _build(case_id, valid, **about)
    if "malformed" in given:
        if not isinstance(given["malformed"], dict):
            raise InputError("`malformed` must be a table of keys")
        case = _build(case_id, valid | given["malformed"], twin=case, **about)
    return case


def _build(case_id: str, given: Keys, **about: Any) -> Case:
    built = builder_of(given).build(given, _tensorflow)
    case = Case(case_id, built.model, built.inputs, seed=built.seed, **about)
    validate(case)
    if not case.twin:
        built.check(case)
    return case


def _tensorflow() -> Sequence[str]:
    return python_for(RuntimeSpec(TfliteAdapter), lambda line: print(line, file=sys.stderr)).command


def _from_numpy(value: Any) -> Any:
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return np.dtype(value).name
    if not hasattr(value, "tolist"):
        raise InputError(f"ssd_model takes numbers, strings, lists, dicts and arrays, not {type(value).__name__}")
    return value.tolist()
