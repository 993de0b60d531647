"""Makes a case from keys: those of a case file, or the arguments of `ssd_model`."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import msgspec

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
from liteconform.runtimes.environments import python_for


def ssd_model(**options: Any) -> Case:
    """Generate an SSD model and its inputs, from a seed. The arguments are the keys of docs/cases.md.

    >>> case = ssd_model(batch=2, max_detections=5, seed=1)
    """
    plain = msgspec.to_builtins(options, enc_hook=_from_numpy)
    shown = ",".join(f"{key}={value}" for key, value in plain.items() if not isinstance(value, list | tuple | dict))
    return build_case(f"ssd_model/{shown or 'defaults'}", plain)


def build_case(case_id: str, given: Mapping[str, Any]) -> Case:
    """A `malformed` table holds the keys that turn the valid model, its twin, into one that must be refused."""
    valid = {key: value for key, value in given.items() if key != "malformed"}
    spec = keys.parse(valid, SsdSpec)
    case = _build(case_id, spec)
    validate(case)
    if spec.detections is not None:
        _check_detections(case, spec.detections)
    if "malformed" in given:
        if not isinstance(given["malformed"], dict):
            raise InputError("`malformed` must be a table of keys")
        case = replace(_build(case_id, keys.parse(valid | given["malformed"], SsdSpec)), twin=case)
        validate(case)
    return case


def _build(case_id: str, spec: SsdSpec) -> Case:
    if spec.kind == "tensorflow":
        built = build_exported(spec, python_for(TfliteAdapter, lambda line: print(line, file=sys.stderr)))
    else:
        built = build_ssd(spec) if spec.kind == "ssd" else build_operator(spec)
    return Case(case_id, *built, seed=spec.seed)


def _check_detections(case: Case, stated: list[tuple[int, int]]) -> None:
    """A scene's author says what it should give, which shows that it was built as meant."""
    detector = Detector.find(case.graph)
    assert detector
    found = [(d.anchor, d.label) for d in reference.detect(detector.scenes(case.inputs[0])[0], detector.options)]
    if found != stated:
        raise InputError(f"`detections` is {[*map(list, stated)]}, but the reference finds {[*map(list, found)]}")


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "tolist"):
        raise InputError(f"ssd_model takes numbers, strings, lists, dicts and arrays, not {type(value).__name__}")
    return value.tolist()
