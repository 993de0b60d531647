"""The ways of making a graph simpler. Each yields keys, which may well be invalid."""

import math
from collections.abc import Iterator, Sequence

from liteconform.model.case import Case
from liteconform.operators.common.space import Keys, subsets, without
from liteconform.operators.graphs.write import INPUT, SOURCES


def complexity(keys: Keys) -> tuple[int, ...]:
    steps = keys["operators"]
    sizes = sum(math.prod(each["shape"]) for each in (keys, *steps) if "shape" in each)
    return len(_operators(keys)), sum(map(len, steps)) + ("types" in keys), sizes


def fewer_operators(keys: Keys, case: Case) -> Iterator[Keys]:
    """Take operators out, many at first. What they made becomes an input of the model."""
    operators = _operators(keys)
    for kept in subsets(len(operators)):
        yield _keeping(keys, case, [operators[index]["name"] for index in kept])


def bypassed(keys: Keys, case: Case) -> Iterator[Keys]:
    """Take an operator out, and have its readers read its input."""
    for step in _operators(keys):
        others = [each for each in keys["operators"] if each is not step]
        renamed = {step["name"]: step["reads"][0]}
        yield keys | {"operators": [_reading(each, renamed) for each in others]}


def plainer(keys: Keys, case: Case) -> Iterator[Keys]:
    """Leave out a key, or make one size smaller wherever it is."""
    steps = keys["operators"]
    read = {name for step in _operators(keys) for name in step["reads"]}
    yield keys | {"operators": [step for step in steps if step["kind"] not in SOURCES or step["name"] in read]}
    yield without(keys, "types") | {"operators": [without(step, "types") for step in steps]}
    for place, step in enumerate(steps):
        for key in without(step, "kind", "name", "reads", "shape"):
            yield keys | {"operators": [*steps[:place], without(step, key), *steps[place + 1 :]]}
    for size in sorted({size for each in (keys, *steps) for size in each.get("shape", ())}, reverse=True):
        for smaller in (1, 2, 3, size // 2 or 1):
            yield _resized(keys, size, smaller) | {"operators": [_resized(step, size, smaller) for step in steps]}


def _operators(keys: Keys) -> list[Keys]:
    return [step for step in keys["operators"] if step["kind"] not in SOURCES]


def _reading(step: Keys, renamed: dict[str, str]) -> Keys:
    return step | {"reads": [renamed.get(name, name) for name in step["reads"]]} if "reads" in step else step


def _resized(keys: Keys, old: int, new: int) -> Keys:
    return keys | {"shape": [new if size == old else size for size in keys["shape"]]} if "shape" in keys else keys


def _keeping(keys: Keys, case: Case, names: Sequence[str]) -> Keys:
    kept = [step for step in keys["operators"] if step["name"] in names]
    sources = {step["name"]: step for step in keys["operators"] if step["kind"] in SOURCES}
    tensors, inputs = {tensor.name: tensor for tensor in case.graph.tensors}, {}
    for read in (name for step in kept for name in step["reads"] if name != INPUT):
        name, _, place = read.partition(":")
        if name not in names:
            tensor = tensors.get(f"{name}/output") or tensors.get(f"{name}/output{place or 0}") or tensors[read]
            made = {"kind": INPUT, "name": read, "types": str(tensor.dtype), "shape": [*(tensor.shape or ())]}
            inputs[read] = sources.get(read, made)
    return keys | {"operators": [*inputs.values(), *kept]}
