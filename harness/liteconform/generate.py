"""Makes a case from keys: those of a case file, or the arguments of `ssd_model`."""

import sys
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np

from liteconform import keys
from liteconform.adapters.tflite import TfliteAdapter
from liteconform.case import Case
from liteconform.detection import reference
from liteconform.detection.detector import Detector
from liteconform.detection.generate.exported import build_exported
from liteconform.detection.generate.operator import build_operator
from liteconform.detection.generate.spec import SsdSpec
from liteconform.detection.generate.ssd import build_ssd
from liteconform.errors import InputError
from liteconform.judging.describe import validate
from liteconform.reshape.generate import ReshapeSpec, build_reshape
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


def _build(case_id: str, given: Mapping[str, Any], **about: Any) -> Case:
    spec = keys.parse(given, ReshapeSpec) if given.get("kind") == "reshape" else keys.parse(given, SsdSpec)
    if isinstance(spec, ReshapeSpec):
        built = build_reshape(spec)
    elif spec.kind == "tensorflow":
        python = python_for(RuntimeSpec(TfliteAdapter), lambda line: print(line, file=sys.stderr))
        built = build_exported(spec, python.command)
    else:
        built = build_ssd(spec) if spec.kind == "ssd" else build_operator(spec)
    case = Case(case_id, *built, seed=spec.seed, **about)
    validate(case)
    if isinstance(spec, SsdSpec) and spec.detections is not None and not case.twin:
        _check_detections(case, spec.detections)
    return case


def _check_detections(case: Case, stated: list[tuple[int, int]]) -> None:
    """A scene's author says what it should give, which shows that it was built as meant."""
    detector = Detector.find(case.graph)
    assert detector
    found = [(d.anchor, d.label) for d in reference.detect(detector.scenes(case.inputs[0])[0], detector.options)]
    if found != stated:
        raise InputError(f"`detections` is {[*map(list, stated)]}, but the reference finds {[*map(list, found)]}")


def _from_numpy(value: Any) -> Any:
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        return np.dtype(value).name
    if not hasattr(value, "tolist"):
        raise InputError(f"ssd_model takes numbers, strings, lists, dicts and arrays, not {type(value).__name__}")
    return value.tolist()
