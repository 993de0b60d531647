"""What a case expects and what kind it is, read from the model itself, so users' models are treated like ours."""

from weakref import WeakKeyDictionary, WeakSet

import numpy as np

from liteconform.errors import InputError
from liteconform.model.case import Case
from liteconform.model.graph import Graph
from liteconform.model.tensors import Arrays
from liteconform.operators.calls import Main
from liteconform.results import CaseInfo, Expect, Property

MODEL_PROPERTIES = {
    "case": "its id",
    "malformed": "taken to be false unless the condition names it or `case`",
    "operators": "a list of their names",
    "whole_model": "whether the detection operator has a backbone, or the model is more than a chain",
    "input_dtype": "a list of its inputs' types",
    "weights_dtype": "a list of the types of its CONV_2D and DEPTHWISE_CONV_2D weights",
    "dynamic_batch": "whether an input's shape signature leaves a size open",
    "chain": "whether it is two or three operators in a row, not counting those that only make constants",
}
"""Those that every case has. The rest are its main operator's."""
_DESCRIBED: WeakKeyDictionary[Case, CaseInfo] = WeakKeyDictionary()
_VALID: WeakSet[Case] = WeakSet()


def describe(case: Case) -> CaseInfo:
    return _DESCRIBED.get(case) or _DESCRIBED.setdefault(case, _describe(case))


def _describe(case: Case) -> CaseInfo:
    graph, main = case.graph, Main.of(case)
    weights = [tensor for op in graph.operators if op.name.endswith("CONV_2D") for tensor in op.inputs[1:2]]
    properties: dict[str, Property] = {
        "case": case.id,
        "malformed": case.twin is not None,
        "operators": sorted({part.name for op in graph.operators for part in op.parts or [op]}),
        "whole_model": bool(main.computed) if main else len(graph.operators) > 1,
        "input_dtype": sorted({tensor.dtype for tensor in graph.inputs}),
        "weights_dtype": sorted({tensor.dtype for tensor in weights if tensor}),
        "chain": bool(main and main.in_a_chain),
        "dynamic_batch": any(tensor.resizable for tensor in graph.inputs),
    }
    if main and not main.op.parts:  # what is known of an operator says nothing of the builtin ones that stand for it
        properties |= {"operator": main.op.name, **main.entry.describe(main.calls())}
    expect = Expect.ANSWER_OR_REFUSAL if main and main.entry.extensions(properties) else Expect.ANSWER
    expect = Expect.REFUSAL if case.twin else expect
    features = {
        "quantised": any(tensor.steps for tensor in graph.inputs),
        "whole-model": properties["whole_model"],
        "extension": expect == Expect.ANSWER_OR_REFUSAL,
    }
    tags = [*case.tags, *(main.entry.tags(properties) if main else ()), *filter(features.get, features)]
    return CaseInfo(case.id, case.hash, expect, (*dict.fromkeys(tags),), properties, case.seed, case.why, case.links)


def validate(case: Case) -> None:
    """Raise InputError unless there is a right way for a runtime to treat this case."""
    if case in _VALID:
        return
    if not case.inputs:
        raise InputError("a case needs at least one input")
    for arrays in case.inputs:
        check_inputs(case.graph, arrays)
    main = Main.of(case)
    reason = main and main.entry.rejection(main.calls())
    if reason and not case.twin:
        raise InputError(f"TFLite rejects this model: {reason}")
    if case.twin and not reason:
        raise InputError("`malformed` leaves the model valid")
    _VALID.add(case)


def check_inputs(graph: Graph, arrays: Arrays, all_of_them: bool = True) -> None:
    tensors = dict(zip(graph.input_keys, graph.inputs, strict=True))
    if arrays.keys() != tensors.keys() and (all_of_them or not arrays or arrays.keys() - tensors.keys()):
        raise InputError(f"it holds the arrays {sorted(arrays)}, but the model's inputs are {[*tensors]}")
    for key, value in arrays.items():
        dtype, shape = tensors[key].dtype, tensors[key].shape or ()
        if not isinstance(value, np.ndarray):
            raise InputError(f"{key!r} is a {type(value).__name__}, not a NumPy array")
        if (value.dtype.name, value.shape, value.dtype.isnative) != (dtype, shape, True):
            raise InputError(f"{key!r} is {value.dtype} {[*value.shape]}, but the model takes {dtype} {[*shape]}")
