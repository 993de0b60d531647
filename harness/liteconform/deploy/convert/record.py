"""What is written beside a converted file. docs/ship.md describes it."""

import hashlib
import importlib.metadata
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from liteconform.deploy.check.inputs import Own
from liteconform.deploy.fix.repair import Repair
from liteconform.deploy.gate.compare import Gate
from liteconform.errors import InputError
from liteconform.inputs.names import Side, known_names
from liteconform.inputs.photos import Picture
from liteconform.judging.converted.files import Wire
from liteconform.judging.converted.model import Converted
from liteconform.reports.agreement import headline
from liteconform.reports.answer import why
from liteconform.reports.encoding import encode
from liteconform.results import Result
from liteconform.runtimes.interface import interface_of
from liteconform.runtimes.spec import RuntimeSpec
from liteconform.runtimes.worker.conventions import in_words, turns_inputs
from liteconform.support.files import read_bytes

FORMAT = 1
_INTERPRETER = "Load it with Interpreter(model_path=FILE), and feed and read it by position."
_LOADING = {
    "onnxruntime": "Load it with onnxruntime.InferenceSession(FILE), and feed and read it by name.",
    "mnn": (
        "Load it with MNN.nn.load_module_from_file(FILE, input names, output names). Give forward() a variable for "
        "each input in the format NHWC, whatever its rank, and convert an output that is in NC4HW4 to NHWC."
    ),
    "tvm": (
        "Load it with tvm.relax.VirtualMachine(tvm.runtime.load_module(FILE), device)['main'], and feed and read it "
        "by position. It is machine code for this platform."
    ),
    "openvino": "Compile it with INFERENCE_PRECISION_HINT set to f32, and feed and read it by position.",
    "opencv": (
        "Load it with cv2.dnn.readNetFromTFLite(FILE), give setInput each input, and call "
        "forward(getUnconnectedOutLayersNames())."
    ),
    "iree": (
        "Load it with iree.runtime.load_vm_flatbuffer(content, driver='local-sync'), and feed and read its main by "
        "position. It is machine code for this processor, and unsigned outputs come as signed bytes."
    ),
    "litert": _INTERPRETER,
    "tflite": _INTERPRETER,
}


class Repairs(msgspec.Struct):
    """What a record says of how its model was repaired."""

    rewrites: list[str] = []
    max_detections: int | None = None


def record_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.json")


def read_record(file: Path) -> Repairs:
    """Return the repairs that a file's record lists. It is only a hint, so one that can't be read lists none."""
    try:
        return msgspec.json.decode(read_bytes(record_path(file)), type=Repairs)
    except (InputError, msgspec.MsgspecError):
        return Repairs()


def record(
    gate: Gate,
    own: Own,
    spec: RuntimeSpec,
    path: Path,
    content: bytes,
    file: Converted,
    repaired: Repair,
    result: Result,
) -> bytes:
    """Its inputs and outputs are described from the wires that the file was judged through."""
    info, reader, picture = gate.engine.info(spec), gate.reader_of(file.case), own.picture
    inputs = [_port(file, "input", place, wire, spec) for place, wire in enumerate(file.inputs)]
    outputs = [_port(file, "output", place, wire, spec) for place, wire in enumerate(file.outputs)]
    if picture:
        place = own.case.graph.inputs.index(picture.tensor)
        inputs[place] |= _photo(picture, file.inputs[place], spec)
    for place, role in reader.roles.items() if reader else ():
        outputs[place] |= {"role": role.partition(":")[0], "holds": role.partition(": ")[2]}
    loading = _LOADING.get(spec.name, "Feed and read it by position.")
    fields = {
        "format": FORMAT,
        "liteconform": importlib.metadata.version("liteconform"),
        "source": _file(own.path, read_bytes(own.path)),
        "file": _file(path, content),
        "runtime": {
            "name": spec.name,
            "version": info.version,
            "settings": spec.effective,
            "packages": info.packages,
            "platform": info.platform,
            "cpu": info.cpu,
        },
        "rewrites": repaired.rewrites,
        "max_detections": repaired.max_detections,
        "changes": repaired.changes,
        "verdict": result.verdict,
        "evidence": {
            "inputs": own.names,
            "basis": why(result),
            "rewrites": repaired.verified if repaired.changes else None,
            "against_the_original": headline(result.agreement) if result.agreement else None,
            "agree_above": gate.above,
            "notes": [*filter(None, [own.case.why]), *result.notes],
        },
        "loading": " ".join([loading, *in_words(spec.adapter)]),
        "inputs": sorted(inputs, key=lambda port: port["position"]),
        "outputs": sorted(outputs, key=lambda port: port["position"]),
        "labels": gate.labels,
    }
    return msgspec.json.format(encode(fields)) + b"\n"


def _file(path: Path, content: bytes) -> dict[str, object]:
    return {"name": path.name, "bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()}


def _port(file: Converted, side: Side, place: int, wire: Wire, spec: RuntimeSpec) -> dict[str, Any]:
    port, steps = wire.port, wire.tensor.steps
    shape = [*((wire.tensor if -1 in (port.shape or [-1]) and side == "input" else port).shape or ())]
    is_turned = spec.adapter.channels_first
    if side == "input":
        is_turned = turns_inputs(spec.adapter, interface_of(file.case.graph))
    if is_turned and len(shape) == 4:
        shape = [shape[axis] for axis in (0, 3, 1, 2)]
    stored = steps and not port.dtype.startswith("float")
    return {
        "name": port.name,
        "position": wire.position,
        "signature_names": known_names(file.case.graph, side)[place][1:],
        "dtype": "float32" if steps and not stored else port.dtype,
        "shape": shape,
        "quantisation": {"scale": _each(steps.scales), "zero_point": _each(steps.zero_points)}
        if steps and stored
        else None,
    }


def _each(values: tuple[float, ...]) -> object:
    return values[0] if len(values) == 1 else values


def _photo(picture: Picture, wire: Wire, spec: RuntimeSpec) -> dict[str, object]:
    """One recipe for every type: raw pixels are a mean of 0 and a std of 1, with no rounding to do."""
    (height, width, channels), steps = picture.shape, picture.normalisation and picture.tensor.steps
    mean, std = picture.normalisation or ((0.0,), (1.0,))
    reals = wire.port.dtype.startswith("float")
    if reals and not picture.normalisation and (raw := picture.tensor.steps):  # pixels were its steps
        mean, std = (float(raw.zero_point),), (1 / raw.scale,)
    formula, rounding = "x = (pixel - mean) / std", None
    if steps:
        ends = np.iinfo(picture.tensor.dtype)
        rounding = {"scale": steps.scale, "zero_point": steps.zero_point, "min": ends.min, "max": ends.max}
        formula += "; x = clip(round(x / scale) + zero_point, min, max)"
        if reals:
            formula += "; x = (x - zero_point) * scale"
        rounding["dequantise"] = reals
    return {
        "layout": "NCHW" if picture.channels_first or spec.adapter.channels_first else "NHWC",
        "preprocessing": {
            "resize": "stretch, bilinear",
            "height": height,
            "width": width,
            "colours": "RGB" if channels == 3 else "grey",
            "mean": mean,
            "std": std,
            "quantise": rounding,
            "formula": formula,
        },
    }
