"""A runtime that answers wrongly on purpose, in many ways, to test that `safe` has to be earned."""

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from liteconform.adapters import Setting
from liteconform.adapters.tflite import LitertAdapter


def _each(change):
    """Change every output that holds more than a count or an index."""

    def changed(outputs, earlier):
        is_data = [array.size > 1 and array.dtype.name not in ("int32", "bool") for array in outputs]
        return [change(array) if data else array for array, data in zip(outputs, is_data, strict=True)]

    return changed


def _in_type(values, like):
    if like.dtype.kind == "f":
        return values.astype(like.dtype)
    return np.rint(values).clip(np.iinfo(like.dtype).min, np.iinfo(like.dtype).max).astype(like.dtype)


def _one_element(array):
    changed = array.astype(np.float64)
    changed.flat[0] += (np.ptp(changed) or 1) / 2 * (1 if changed.flat[0] < changed.mean() else -1)
    return _in_type(changed, array)


def _with_first(value):
    def change(array):
        changed = array.copy()
        changed.flat[0] = value if array.dtype.kind == "f" else _one_element(array).flat[0]
        return changed

    return change


def _last_channel_lost(array):
    changed = array.copy()
    changed[..., -1] = 0
    return changed


ON_OUTPUTS = {
    "zeros": lambda outputs, earlier: [np.zeros_like(array) for array in outputs],
    "constant": _each(lambda array: np.full_like(array, 1)),
    "scaled": _each(lambda array: _in_type(array * 1.1, array)),
    "offset": _each(lambda array: _in_type(array + (0.05 if array.dtype.kind == "f" else 6.0), array)),
    "negated": _each(lambda array: _in_type(array * -1.0, array)),
    "rolled": _each(lambda array: np.roll(array, 1)),
    "one-element": _each(_one_element),
    "nan": _each(_with_first(np.nan)),
    "infinite": _each(_with_first(-np.inf)),
    "reshaped": _each(lambda array: array[None]),
    "retyped": _each(lambda array: array.astype(np.float64)),
    "stale": lambda outputs, earlier: earlier[0] if earlier else outputs,
    "last-channel-lost": _each(_last_channel_lost),
    "last-output-lost": lambda outputs, earlier: [*outputs[:-1], np.zeros_like(outputs[-1])],
    "first-slot-twice": _each(lambda array: np.broadcast_to(array[:1], array.shape).copy()),
}
"""Each takes the right outputs, and those of the earlier runs."""


def _option(name, change):
    def edit(model, op, code):
        if code == schema.BuiltinOperator.CUSTOM:
            options = flexbuffers.Loads(bytes(op.customOptions))
            op.customOptions = np.frombuffer(flexbuffers.Dumps(options | {name: change(options[name])}), np.uint8)
        elif code == schema.BuiltinOperator.NON_MAX_SUPPRESSION_V5 and name.startswith("nms"):
            _change_constant(model, op.inputs[3 if "iou" in name else 4], change)

    return edit


def _change_constant(model, index, change):
    buffer = model.buffers[model.subgraphs[0].tensors[index].buffer]
    buffer.data = np.float32(change(buffer.data.view(np.float32))).view(np.uint8)


def _strong_weights(model, op, code):
    if code == schema.BuiltinOperator.CONV_2D:
        weights = model.subgraphs[0].tensors[op.inputs[1]]
        if weights.type == schema.TensorType.FLOAT32:
            _change_constant(model, op.inputs[1], lambda values: values * 1.01)
        else:
            for tensor in (weights, model.subgraphs[0].tensors[op.inputs[2]]):
                tensor.quantization.scale = tensor.quantization.scale * 1.1


ON_THE_MODEL = {
    "iou-higher": _option("nms_iou_threshold", lambda value: value + 0.05),
    "iou-lower": _option("nms_iou_threshold", lambda value: value - 0.05),
    "threshold-higher": _option("nms_score_threshold", lambda value: value + 0.05),
    "nms-per-class": _option("use_regular_nms", lambda value: True),
    "strong-weights": _strong_weights,
}
"""Each changes one operator before the model is loaded."""


class Saboteur(LitertAdapter):
    """With `only`, it spares every model but the one of that size in bytes, and so each traced copy and each part."""

    name = "saboteur"
    valid_settings = {  # noqa: RUF012
        **LitertAdapter.valid_settings,
        "mode": Setting("honest"),
        "only": Setting(""),
    }

    def load(self, path, interface):
        is_spared = self.settings["only"] not in ("", str(path.stat().st_size))
        self.mode, self.earlier = "honest" if is_spared else self.settings["mode"], []
        if self.mode in ON_THE_MODEL:
            path = self._edited(path)
        super().load(path, interface)

    def run(self, inputs):
        outputs = super().run(inputs)
        self.earlier.append(outputs)
        return ON_OUTPUTS[self.mode](outputs, self.earlier[:-1]) if self.mode in ON_OUTPUTS else outputs

    def _edited(self, path):
        model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
        for op in model.subgraphs[0].operators:
            ON_THE_MODEL[self.mode](model, op, model.operatorCodes[op.opcodeIndex].builtinCode)
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        (copy := path.with_name("sabotaged.tflite")).write_bytes(builder.Output())
        return copy
