"""Makes a case of a user's own model, with inputs from their photos and array files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from liteconform.errors import InputError, naming
from liteconform.inputs import sizes
from liteconform.inputs.arrays import read_arrays, read_inputs
from liteconform.inputs.held import Held, Spool
from liteconform.inputs.names import known_names
from liteconform.inputs.photos import open_photo, picture_input
from liteconform.inputs.recipe import Preparation, Recipe, Window, recipe_for
from liteconform.model.case import Case
from liteconform.model.cut import other_signatures, signature_model
from liteconform.model.graph import Graph
from liteconform.model.tensors import Arrays, Tensor
from liteconform.numerics.arrays import Array
from liteconform.operators.describe import validate
from liteconform.support import activity, limits
from liteconform.support.files import read_download

_SEEDED = "No input was given, so seeded noise was used. That is weak evidence: a detector sees little in noise."
_UNSAID = Preparation()
_FEW = 8
_LONGEST_SIDE, _STRIDE, _NOISE_SIDE = 640, 32, 256
"""For a picture whose size is left open. Detectors halve it five times, and many need that to come out even."""


@dataclass(frozen=True)
class Feed:
    """What the user gave."""

    photos: tuple[Path, ...] = ()
    arrays: tuple[Path | Held, ...] = ()
    preparation: Preparation = _UNSAID

    def share_of(self, graph: Graph) -> "Feed":
        """As much of it as a model, or one signature, can take."""
        arrays = tuple(file for file in self.arrays if _by_tensor(read_arrays(file), graph))
        return Feed(self.photos if self.photos and picture_input(graph) else (), arrays, self.preparation)


class Inputs(Sequence[Arrays]):
    """Each is made when it is asked for, so that memory doesn't grow with their number."""

    def __init__(
        self, feed: Feed, whole: Feed, sources: Sequence[Callable[[], Arrays]], zeros: Arrays, windows: Sequence[Window]
    ) -> None:
        """They are made from `feed`. `whole` has what is for the model's other signatures too."""
        self.feed, self.whole, self._sources, self._zeros = feed, whole, sources, zeros
        self.windows = windows
        """Where each of the feed's photos lies in the model's input."""

    def __len__(self) -> int:
        return len(self._sources)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Inputs(self.feed, self.whole, self._sources[index], self._zeros, self.windows)
        source = self._sources[index]
        if len(self) > _FEW:
            activity.doing(f"Preparing input {index % len(self) + 1} of {len(self)}")
        return self._zeros | source()


def fed(graph: Graph, feed: Feed, whole: Feed, name: object) -> tuple[Graph, Inputs, list[str]]:
    """The model at the size of its inputs; those, photos first; and how they were made."""
    notes, sources, windows = list[str](), list[Callable[[], Arrays]](), list[Window]()
    shapes = _open_sizes(graph, feed)
    with naming(name):
        if shapes:
            notes.append(
                f"The model leaves its size open, so a copy was used that declares {sizes.listed(shapes)}. "
                "An --input of another size changes that."
            )
            graph = sizes.resized(graph, shapes)
        keys = dict(zip(graph.inputs, graph.input_keys, strict=True))
        picture = picture_input(graph) if feed.photos else None
        if feed.photos and not picture:
            takes = ", ".join(f"{tensor.label} {list(tensor.shape or ())}" for tensor in graph.inputs)
            raise InputError(
                "a photo needs an input of [batch, height, width, 1 or 3] or [batch, 1 or 3, height, width], "
                f"and it takes {takes}; use --input"
            )
        recipe = recipe_for(graph, picture, feed.preparation) if picture else None
        if recipe:
            recipe.require_sensible()
    if recipe:
        notes.append(recipe.in_words)
        spool = Spool()  # decoding a photo takes longer than a model does to run
        for number, path in enumerate(feed.photos, 1):
            activity.doing(f"Reading photo {number} of {len(feed.photos)}")
            photo = open_photo(path)
            windows.append(recipe.window(photo.size))
            span = spool.add(recipe.pixels(photo))
            sources.append(partial(_photo_input, keys[recipe.picture.tensor], recipe, spool, span))
    sources += (partial(read_inputs, file, graph) for file in feed.arrays)
    given = [set(source()) for source in sources]  # so that a bad file is named before anything runs
    with naming(name):
        if not sources:
            noise = _accepted_noise(graph)
            sources.append(lambda: noise)
            notes.append(_SEEDED)
        if zeros := {key: _zeros(t) for t, key in keys.items() if any(key not in each for each in given)}:
            notes.append(f"Inputs that weren't given were filled with zeros: {', '.join(zeros)}.")
            if any(sizes.is_whole(t) and key in zeros for t, key in keys.items()):
                partly = next(source for source, each in zip(sources, given, strict=True) if zeros.keys() - each)
                if reason := sizes.objection(graph, zeros | partly()):
                    raise InputError(f"zeros are out of range for {', '.join(zeros)}; give all by --input. {reason}")
    return graph, Inputs(feed, whole, sources, zeros, windows), notes


def _photo_input(key: str, recipe: Recipe, spool: Spool, span: range) -> Arrays:
    return {key: recipe.as_input(spool.read(span))}


def _open_sizes(graph: Graph, feed: Feed) -> dict[Tensor, tuple[int, ...]]:
    """The inputs that get another shape than the one declared: the first array's, or one in the first photo's form."""
    left_open, shapes = sizes.open_axes(graph), dict[Tensor, tuple[int, ...]]()
    if not any(left_open.values()):
        return {}
    for tensor, axes in left_open.items():
        declared = enumerate(tensor.shape or ())
        shapes[tensor] = tuple(_STRIDE if axis in axes - {0} and size == 1 else size for axis, size in declared)
    if picture := picture_input(graph):
        shape = [*(picture.tensor.shape or ())]
        if unset := [axis for axis in picture.axes[:2] if axis in left_open[picture.tensor] and shape[axis] == 1]:
            sides = open_photo(feed.photos[0]).size[::-1] if feed.photos else (_NOISE_SIDE, _NOISE_SIDE)
            for axis in unset:
                side = sides[picture.axes.index(axis)] * min(_LONGEST_SIDE / max(sides), 1)
                shape[axis] = max(round(side / _STRIDE), 1) * _STRIDE
        shapes[picture.tensor] = tuple(shape)
    for file in reversed(feed.arrays):
        shapes |= {tensor: array.shape for tensor, array in _by_tensor(read_arrays(file), graph).items()}
    return {tensor: shape for tensor, shape in shapes.items() if shape != (tensor.shape or ())}


def _by_tensor(given: Arrays | Array, graph: Graph) -> dict[Tensor, Array]:
    """Empty unless all of a file's arrays fit."""
    left_open, names = sizes.open_axes(graph), enumerate(known_names(graph, "input"))
    tensors = {name: graph.inputs[place] for place, known in names for name in (f"arr_{place}", *known)}
    tensors |= zip(graph.input_keys, graph.inputs, strict=True)
    if not isinstance(given, dict):
        return {tensor: given for tensor in graph.inputs if sizes.fits(tensor, left_open[tensor], given)}
    fit = all(key in tensors and sizes.fits(tensors[key], left_open[tensors[key]], a) for key, a in given.items())
    return {tensors[key]: array for key, array in given.items() if fit}


def _zeros(tensor: Tensor) -> Array:
    """Real zeros, so a quantised tensor's zero point."""
    return np.full(tensor.shape or (), tensor.steps.zero_point if tensor.steps else 0, tensor.dtype)


def _accepted_noise(graph: Graph) -> Arrays:
    """Draw noise over each input's range or, if the model objects to that, noise that is positive."""
    for positive in (False, True):
        random = np.random.RandomState(0)
        noise = {key: _noise(t, random, positive) for key, t in zip(graph.input_keys, graph.inputs, strict=True)}
        if not (reason := sizes.objection(graph, noise)):
            return noise
    raise InputError(f"seeded noise is out of range for this model, so give it an --input. {reason}")


def _noise(tensor: Tensor, random: np.random.RandomState, positive: bool) -> Array:
    """Draw one input. Noise means nothing as a size or an index, so those get 0, or 1 if they must be `positive`."""
    shape = tensor.shape or ()
    if tensor.dtype.startswith("float"):
        return np.asarray(random.uniform(0, 1, shape) + positive, tensor.dtype)
    if tensor.dtype not in ("uint8", "int8", "int16") or (positive and not tensor.steps):
        return np.full(shape, positive, tensor.dtype)
    limits = np.iinfo(tensor.dtype)
    least = min(max(tensor.steps.zero_points) + 1, limits.max) if positive and tensor.steps else limits.min
    return np.asarray(random.randint(least, limits.max + 1, shape), tensor.dtype)


def own_case(
    path: Path,
    photos: Sequence[Path] = (),
    arrays: Sequence[Path | Held] = (),
    case_id: str = "",
    preparation: Preparation = _UNSAID,
) -> Case:
    """Its inputs are the photos and then the array files. Its `why` says how they were made."""
    model, whole = read_download(path, limits.MODEL_BYTES), Feed(tuple(photos), tuple(arrays), preparation)
    with naming(path):
        graph = Graph(model)
        others = [Graph(signature_model(graph, name)) for name in other_signatures(model)]
    # What only another signature can take is left to that one. What none can, the first complains of.
    own, *shares = [whole.share_of(each) for each in (graph, *others)] if others else [whole]
    feed = replace(
        whole,
        photos=own.photos if any(share.photos for share in shares) else whole.photos,
        arrays=tuple(f for f in arrays if f in own.arrays or not any(f in share.arrays for share in shares)),
    )
    return _case(case_id or path.name, path, graph, feed, whole)


@lru_cache(8)
def signature_case(case: Case, name: str) -> Case:
    """Another signature of a case's model, with what it can take of the user's photos and arrays, or else noise."""
    graph = Graph(signature_model(case.graph, name))
    whole = case.inputs.whole if isinstance(case.inputs, Inputs) else Feed()
    return _case(case.id, case.id, graph, whole.share_of(graph), whole)


def _case(case_id: str, name: object, graph: Graph, feed: Feed, whole: Feed) -> Case:
    with naming(name):
        _require_arrays(graph)
    graph, inputs, notes = fed(graph, feed, whole, name)
    with naming(name):
        validate(case := Case(case_id, graph.content, inputs, why=" ".join(notes)))
    return case


def _require_arrays(graph: Graph) -> None:
    if not graph.outputs:
        raise InputError("the model has no outputs, so there is nothing to judge")
    for side, tensors in (("input", graph.inputs), ("output", graph.outputs)):
        for tensor in tensors:
            if tensor.dtype not in np.sctypeDict:
                raise InputError(
                    f"the {side} {tensor.label!r} is of the type {tensor.dtype}, and only NumPy's numbers and booleans "
                    f"can be fed and compared; export the model without that {side}"
                )
