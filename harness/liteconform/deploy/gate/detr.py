"""The DETR family, which gives logits and a box for each query, and needs no NMS."""

from collections.abc import Sequence

import numpy as np

from liteconform.deploy.gate.heads import UnclearHeadError
from liteconform.deploy.gate.origins import maker, origin
from liteconform.deploy.gate.rows import Reader, Samples, are_shares, from_centres
from liteconform.errors import InputError
from liteconform.inputs.names import known_names
from liteconform.numerics.arrays import Array

_ACTIVATIONS = {"detr-softmax": "SOFTMAX", "detr-sigmoid": "LOGISTIC"}
_FEWEST_QUERIES, _NEARLY_ALL = 10, 0.95
_SURE = 2.0
"""A logit of which a sigmoid would make a score of 0.88."""


def recognised(samples: Samples) -> str | None:
    """Name the head of a model that gives logits and boxes. Shapes can't tell the two kinds apart.

    A trained softmax shows in its last column, which is positive for every query and large and the highest for most.
    As a sigmoid's, that would be the last class found surely everywhere. Nothing proves a sigmoid, since an untrained
    softmax has no such column either.
    """
    places = _places(samples)
    if not places or not are_shares(samples.rows(places[1])):  # as an SSD's encodings aren't
        return None
    logits = samples.rows(places[0])
    if logits.shape[1] == 1 and not are_shares(logits):
        return "detr-sigmoid"
    if len(logits) >= _FEWEST_QUERIES and not are_shares(logits):
        is_highest = logits.argmax(axis=1) == logits.shape[1] - 1
        if (logits[:, -1] > 0).mean() >= _NEARLY_ALL and (is_highest & (logits[:, -1] > _SURE)).mean() > 0.5:
            return "detr-softmax"
    doubt = f"the outputs {samples.listed} don't show whether their logits are for a softmax or for a sigmoid"
    raise UnclearHeadError(doubt, *_ACTIVATIONS)


def detr(samples: Samples, head: str) -> Reader:
    places, graph = _places(samples), samples.graph
    if not places:
        raise InputError(
            "it needs one output of [batch, queries, classes] and one of [batch, queries, 4], "
            f"and the model gives {samples.listed}"
        )
    (scored, boxed), is_softmax = places, head == "detr-softmax"
    classes, seen = samples.shapes[scored][-1] - is_softmax, samples.rows(boxed)
    applied = maker(graph, origin(graph, graph.outputs[scored]))
    is_applied, divisors = applied == _ACTIVATIONS[head], samples.extent(seen)
    if not classes or (applied in _ACTIVATIONS.values() and not is_applied):
        raise InputError(f"the model's scores come from {applied}" if classes else "there is no column for a class")

    def of_image(logits: Array, boxes: Array) -> Array:
        corners = from_centres(boxes) / divisors
        if is_softmax:
            scores = (logits if is_applied else _softmax(logits))[:, :-1]
            return np.column_stack([scores.argmax(axis=1), scores.max(axis=1), corners])
        scores = (logits if is_applied else (1 + np.tanh(logits / 2)) / 2).ravel()
        best = np.argsort(-scores, kind="stable")[: len(logits)]
        return np.column_stack([best % classes, scores[best], corners[best // classes]])

    def rows(inputs: Sequence[Array], outputs: Sequence[Array]) -> list[Array]:
        return [of_image(*pair) for pair in zip(outputs[scored], outputs[boxed], strict=True)]

    kind = head.removeprefix("detr-")
    choice = "keep the best pairs of query and class, as many as there are queries"
    choice = "drop the last column, which is for no object, and keep each row's best class" if is_softmax else choice
    roles = {
        scored: f"scores: a row for each query; {choice}"
        if is_applied
        else f"logits: a row for each query; take the {kind} of each row, and {'then ' * is_softmax}{choice}",
        boxed: f"boxes: the x and y of the centre, width and height{samples.units(seen)}",
    }
    return Reader(
        head,
        f"DETR's boxes and logits of {classes} class{'es' * (classes != 1)}, with a {kind}",
        roles,
        rows,
        classes,
        extent=divisors.min(),
        logits=not is_applied,
    )


def _places(samples: Samples) -> tuple[int, int] | None:
    """Return the places of the logits and the boxes. Where shapes leave a choice, values and then names decide."""
    shapes = {place: shape for place, shape in enumerate(samples.shapes) if len(shape) == 3}
    names = [" ".join(each).lower() for each in known_names(samples.graph, "output")]

    def only(places: list[int], word: str) -> int | None:
        places = places if len(places) == 1 else [place for place in places if word in names[place]]
        return places[0] if len(places) == 1 else None

    fours = [place for place, shape in shapes.items() if shape[-1] == 4]
    boxed = only([place for place in fours if are_shares(samples.rows(place))] or fours, "box")
    if boxed is None:
        return None
    scored = only([place for place in shapes if place != boxed and shapes[place][:2] == shapes[boxed][:2]], "logit")
    return None if scored is None else (scored, boxed)


def _softmax(logits: Array) -> Array:
    powers = np.exp(logits - logits.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))
