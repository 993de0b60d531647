"""Small detectors that end otherwise than in the custom operator, and the files of a user who has one."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

from liteconform.model.editor import Editor
from liteconform.model.metadata import with_files

SIDE, CELLS = 32, 16


def save_photo(path="photo.png", seed=0):
    Image.fromarray(np.random.RandomState(seed).randint(0, 256, (4, 4, 3), np.uint8)).resize((96, 64)).save(path)
    return Path(path)


def with_metadata(model, **fields):
    """Append these fields as Ultralytics does."""
    return with_files(model, {"metadata.json": json.dumps(fields).encode()})


def bare_call(file):
    """Return a converted file's outputs on photo.png, from a program that knows only its record."""
    command = [sys.executable, Path(__file__).with_name("bare_call.py"), file, "photo.png"]
    said = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert said.returncode == 0, said.stderr
    return json.loads(re.search("OUTPUTS (.*)", said.stdout)[1])


class _Net:
    """One convolution over a 4 by 4 grid, and a LOGISTIC, give `table`: a row of numbers for each cell."""

    def __init__(self, columns):
        self.editor, random = Editor(), np.random.RandomState(1)
        image = self.editor.input("image", "float32", [1, SIDE, SIDE, 3])
        weights = self.constant(random.normal(0, 0.25, (columns, 8, 8, 3)), "float32")
        options = schema.Conv2DOptionsT(schema.Padding.VALID, 8, 8)
        grid = self.op(
            "CONV_2D", [image, weights, self.constant([0] * columns, "float32")], [1, 4, 4, columns], options
        )
        self.table = self.op("LOGISTIC", [self.reshape(grid, [1, CELLS, columns])], [1, CELLS, columns])

    def constant(self, value, dtype="int32"):
        return self.editor.constant(f"c{len(self.editor.main.tensors)}", np.array(value, dtype))

    def tensor(self, shape, dtype="float32"):
        return self.editor.tensor(f"t{len(self.editor.main.tensors)}", dtype, shape)

    def op(self, name, inputs, shape, options=None, dtype="float32"):
        self.editor.builtin(name, inputs, [output := self.tensor(shape, dtype)], options)
        return output

    def reshape(self, tensor, shape, dtype="float32"):
        return self.op("RESHAPE", [tensor, self.constant(shape)], shape, schema.ReshapeOptionsT(shape), dtype)

    def columns(self, start, count):
        part = self.op(
            "SLICE", [self.table, self.constant([0, 0, start]), self.constant([1, CELLS, count])], [1, CELLS, count]
        )
        return self.reshape(part, [CELLS, count])


def yolo(classes=3, pixels=False):
    """Its output is [1, 4 + classes, 16]."""
    net, shape = _Net(4 + classes), [1, CELLS, 4 + classes]
    scales = net.constant([SIDE if pixels else 1] * 4 + [1] * classes, "float32")
    table = net.op("MUL", [net.table, scales], shape, schema.MulOptionsT())
    return net.editor.finish([net.op("TRANSPOSE", [table, net.constant([0, 2, 1])], [1, 4 + classes, CELLS])])


def detr():
    """Its outputs are logits [1, 16, 3], whose last column is for no object, and boxes [1, 16, 4]."""
    net, shape = _Net(7), [1, CELLS, 3]
    logits = net.op(
        "MUL", [net.reshape(net.columns(4, 3), shape), net.constant([9], "float32")], shape, schema.MulOptionsT()
    )
    return net.editor.finish([logits, net.reshape(net.columns(0, 4), [1, CELLS, 4])])


def with_nms(ending="gathered", slots=4):
    """Its outputs are classes, count, scores and boxes; or the candidates' boxes and the operator's own outputs."""
    net = _Net(7)
    boxes, table = net.columns(0, 4), net.columns(4, 3)
    scores = net.op("REDUCE_MAX", [table, net.constant([1])], [CELLS], schema.ReducerOptionsT())
    classes = net.op(
        "ARG_MAX", [table, net.constant(1)], [CELLS], schema.ArgMaxOptionsT(schema.TensorType.INT32), "int32"
    )
    kept = indices, best, count = [net.tensor([slots], "int32"), net.tensor([slots]), net.tensor([], "int32")]
    limits = [net.constant(slots), *(net.constant(value, "float32") for value in (0.5, 0.1, 0))]
    net.editor.builtin("NON_MAX_SUPPRESSION_V5", [boxes, scores, *limits], kept)
    if ending == "indices":
        return net.editor.finish([boxes, *kept])
    gather = schema.GatherOptionsT()
    labels = net.op("GATHER", [classes, indices], [slots], gather, "int32")
    corners = net.op("GATHER", [boxes, indices], [slots, 4], gather)
    if ending == "gathered":
        return net.editor.finish([labels, count, net.reshape(best, [1, slots]), net.reshape(corners, [1, slots, 4])])
    parts = [corners, *(net.reshape(each, [slots, 1]) for each in (best, net.op("CAST", [labels], [slots])))]
    packed = net.op("CONCATENATION", parts, [slots, 6], schema.ConcatenationOptionsT(1))
    return net.editor.finish([net.reshape(packed, [1, slots, 6])])
