"""A converted file's inputs and outputs for its record, as the runtime's own calls take and give them."""

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from liteconform.deploy.check.inputs import Own
from liteconform.deploy.gate.rows import Reader
from liteconform.errors import HarnessError, InputError
from liteconform.inputs.names import Side, known_names
from liteconform.inputs.photos import picture_input
from liteconform.inputs.recipe import PADDING, Recipe, recipe_for
from liteconform.judging.converted.files import Wire
from liteconform.judging.converted.model import Converted
from liteconform.runtimes.cache import Conversion
from liteconform.runtimes.interface import interface_of
from liteconform.runtimes.worker.conventions import turns_inputs

Port: TypeAlias = dict[str, Any]
_CHANNELS_FIRST = [0, 3, 1, 2]
_RESIZES = {"stretch": "stretch, bilinear", "letterbox": "letterbox, bilinear", "crop": "centre crop, bilinear"}
_PLACINGS = {
    "letterbox": (
        "gain = min(height / photo height, width / photo width); resize to round(gain * each side); put it at "
        "(height - new height) // 2 and (width - new width) // 2 on a canvas of `padding`. Boxes are on that canvas"
    ),
    "crop": "resize so that the photo just covers the input, rounding down, and keep the middle",
}


def input_ports(own: Own, file: Converted) -> list[Port]:
    ports = [_port(file, "input", place, wire) for place, wire in enumerate(file.inputs)]
    if turns_inputs(file.spec.adapter, interface_of(file.case.graph)):
        for port in (port for port in ports if len(port["shape"]) == 4):
            port |= {"shape": [port["shape"][axis] for axis in _CHANNELS_FIRST], "axes": _CHANNELS_FIRST}
    if recipe := _recipe(own):
        place = own.case.graph.inputs.index(recipe.picture.tensor)
        if steps := _preprocessing(recipe, file.inputs[place], bool(own.photos)):
            layout = "NCHW" if recipe.picture.channels_first else "NHWC"
            ports[place]["layout"] = "".join(layout[axis] for axis in ports[place].get("axes", range(4)))
            ports[place]["preprocessing"] = steps
    return sorted(ports, key=lambda port: port["position"])


def output_ports(file: Converted, reader: Reader | None) -> list[Port]:
    ports = [_port(file, "output", place, wire) for place, wire in enumerate(file.outputs)]
    for place, role in reader.roles.items() if reader else ():
        ports[place] |= {"role": role.partition(":")[0], "holds": role.partition(": ")[2]}
    if file.spec.adapter.channels_first or file.spec.adapter.packed_detections:
        ports = _as_given(file, ports)
    return sorted(ports, key=lambda port: port["position"])


def _port(file: Converted, side: Side, place: int, wire: Wire) -> Port:
    port, steps = wire.port, wire.tensor.steps
    stored = steps and not port.dtype.startswith("float")
    return {
        "name": port.name,
        "position": wire.position,
        "signature_names": known_names(file.case.graph, side)[place][1:],
        "dtype": "float32" if steps and not stored else port.dtype,
        "shape": [*((wire.tensor if -1 in (port.shape or [-1]) and side == "input" else port).shape or ())],
        "quantisation": {"scale": _each(steps.scales), "zero_point": _each(steps.zero_points)}
        if steps and stored
        else None,
    } | ({"axes": [*wire.axes]} if wire.axes else {})


def _each(values: tuple[float, ...]) -> object:
    return values[0] if len(values) == 1 else values


def _as_given(file: Converted, ports: list[Port]) -> list[Port]:
    """Return the outputs of a runtime with conventions of its own, from a run in which those are not undone.

    No rule says which outputs it transposes, so each is found by its values.
    """
    spec, graph, interface = file.spec, file.case.graph, interface_of(file.case.graph)
    content, run = Conversion(f"model{spec.adapter.suffix}", file.content, ""), [*file.case.values(0).values()]
    undeclared = replace(interface, output_info=())
    bare = file.lab.pool(spec).run_file(content, graph.inputs, (), [run], spec.effective, interface=undeclared)[0]
    judged = file.run(file.case, [0])
    if failure := bare.failure or judged.failure:
        raise HarnessError(f"{spec.name} failed when the file was run again for its record: {failure.message}")
    left, found, packed = dict(enumerate(bare.outputs[0])), list[Port](), spec.adapter.packed_detections
    in_table = [place for place, info in enumerate(interface.output_info) if info.role and packed]
    for place, (port, array) in enumerate(zip(ports, judged.outputs[0], strict=True)):
        if place in in_table:
            continue
        forms = [(Port(), array)]
        if array.ndim == 4:
            forms.insert(0, ({"axes": _CHANNELS_FIRST}, array.transpose(_CHANNELS_FIRST)))
        alike = ((i, axes) for axes, form in forms for i, each in left.items() if np.array_equal(each, form, True))
        position, axes = next(alike, (None, {}))
        if position is None:
            raise HarnessError(f"{spec.name} gave another {port['name']!r} when the file was run again for its record")
        given = left.pop(position)
        found.append(port | {"position": position, "dtype": given.dtype.name, "shape": [*given.shape]} | axes)
    if packed and in_table and left:
        position, table = left.popitem()
        first = max(info.first_class for info in interface.output_info) * packed.counts_background
        holds = (
            f"a row for each, with {', '.join(packed.columns)}; corners are shares of the picture, classes count from "
            f"{first}, a row of zeros is no detection{'' if packed.by_score else ', and the rows are in any order'}"
        )
        form = {"position": position, "dtype": table.dtype.name, "shape": [*table.shape], "signature_names": []}
        found.append(ports[in_table[0]] | form | {"role": "detections", "holds": holds})
    return found


def _recipe(own: Own) -> Recipe | None:
    picture = picture_input(own.case.graph)
    try:
        return picture and recipe_for(own.case.graph, picture, own.feed.preparation)
    except InputError:  # its metadata is damaged, which matters only for photos, and those were read
        return None


def _preprocessing(recipe: Recipe, wire: Wire, is_used: bool) -> dict[str, object]:
    """Return how a photo becomes this input. If none did, return only what the user or the metadata says of that.

    One formula serves every type: raw pixels are a mean of 0 and a std of 1, with no rounding to do.
    """
    sources = {key: each for key, each in recipe.sources.items() if is_used or each in ("option", "metadata")}
    if not sources:
        return {}
    tensor, (height, width, channels) = recipe.picture.tensor, recipe.picture.shape
    steps, reals = recipe.normalisation and tensor.steps, wire.port.dtype.startswith("float")
    mean, std = recipe.normalisation or ((0.0,), (1.0,))
    if reals and not recipe.normalisation and (raw := tensor.steps):  # pixels were its steps
        mean, std = (float(raw.zero_point),), (1 / raw.scale,)
    colours = "grey" if channels == 1 else "BGR" if recipe.bgr else "RGB"
    facts = {
        "resize": _RESIZES[recipe.fit],
        "antialias": recipe.antialias,
        "colours": colours,
        "mean": mean,
        "std": std,
    }
    fields: dict[str, object] = {"height": height, "width": width} | {key: facts[key] for key in sources}
    if "resize" in sources and recipe.fit in _PLACINGS:
        fields |= {"placing": _PLACINGS[recipe.fit]} | ({"padding": PADDING} if recipe.fit == "letterbox" else {})
    if {"mean", "std"} <= sources.keys():
        formula, rounding = "x = (pixel - mean) / std", None
        if steps:
            ends = np.iinfo(tensor.dtype)
            rounding = {"scale": steps.scale, "zero_point": steps.zero_point, "min": ends.min, "max": ends.max}
            rounding["dequantise"] = reals
            formula += "; x = clip(round(x / scale) + zero_point, min, max)" + "; x = (x - zero_point) * scale" * reals
        fields |= {"quantise": rounding, "formula": formula}
    return fields | {"sources": sources, "used_on_photos": is_used}
