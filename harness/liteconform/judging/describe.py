"""What a case expects and what kind it is, read from the model itself, so users' models are treated like ours."""

from weakref import WeakKeyDictionary

import numpy as np

from liteconform.case import Case
from liteconform.errors import InputError
from liteconform.judging.subjects import OPERATOR_PROPERTIES, subject_of
from liteconform.model.tensors import Arrays, Tensor
from liteconform.results import CaseInfo, Expect, Property

PROPERTIES = (
    *("case", "malformed", "operators", "whole_model", "input_dtype", "weights_dtype", "dynamic_batch"),
    *OPERATOR_PROPERTIES,
)


_DESCRIBED: WeakKeyDictionary[Case, CaseInfo] = WeakKeyDictionary()


def describe(case: Case) -> CaseInfo:
    return _DESCRIBED.get(case) or _DESCRIBED.setdefault(case, _describe(case))


def _describe(case: Case) -> CaseInfo:
    graph, subject = case.graph, subject_of(case.graph)
    weights = [tensor for op in graph.operators if op.name.endswith("CONV_2D") for tensor in op.inputs[1:2]]
    properties: dict[str, Property] = {
        "case": case.id,
        "malformed": case.twin is not None,
        "operators": sorted({op.name for op in graph.operators}),
        "whole_model": bool(subject.computed) if subject else len(graph.operators) > 1,
        "input_dtype": sorted({tensor.dtype for tensor in graph.inputs}),
        "weights_dtype": sorted({tensor.dtype for tensor in weights if tensor}),
        "dynamic_batch": any(tensor.resizable for tensor in graph.inputs),
        **(subject.properties(case.inputs) if subject else {}),
    }
    expect = Expect.ANSWER
    if case.twin:
        expect = Expect.REFUSAL
    elif subject and subject.is_extension():
        expect = Expect.ANSWER_OR_REFUSAL
    features = {
        "batch": properties.get("batch", 1) != 1,
        "regular-nms": properties.get("use_regular_nms"),
        "classes-per-detection": properties.get("max_classes_per_detection", 1) != 1,
        "quantised": any(tensor.quantisation and "int" in tensor.dtype for tensor in graph.inputs),
        "whole-model": properties["whole_model"],
        "extension": expect == Expect.ANSWER_OR_REFUSAL,
    }
    tags = tuple(dict.fromkeys([*case.tags, *(tag for tag, holds in features.items() if holds)]))
    return CaseInfo(case.id, case.hash, expect, tags, properties, case.seed, case.why, case.links)


def validate(case: Case) -> None:
    """Raise InputError unless there is a right way for a runtime to treat this case."""
    if not case.inputs:
        raise InputError("a case needs at least one input")
    for arrays in case.inputs:
        check_inputs(case.graph.inputs, arrays)
    subject = subject_of(case.graph)
    reason = subject and subject.rejection(case.inputs)
    if reason and not case.twin:
        raise InputError(f"TFLite rejects this model: {reason}")
    if case.twin and not reason:
        raise InputError("`malformed` leaves the model valid")


def check_inputs(tensors: tuple[Tensor, ...], arrays: Arrays) -> None:
    names = [tensor.name for tensor in tensors]
    if sorted(arrays) != sorted(names):
        raise InputError(f"it holds the arrays {sorted(arrays)}, but the model's inputs are {names}")
    for tensor in tensors:
        value, shape = arrays[tensor.name], tensor.shape or ()
        if not isinstance(value, np.ndarray):
            raise InputError(f"{tensor.name!r} is a {type(value).__name__}, not a NumPy array")
        if (value.dtype.name, value.shape, value.dtype.isnative) != (tensor.dtype, shape, True):
            raise InputError(
                f"{tensor.name!r} is {value.dtype} {[*value.shape]}, but the model takes {tensor.dtype} {[*shape]}"
            )
