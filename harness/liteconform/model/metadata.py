"""What a file says of itself: TFLite Metadata, and the zip after the model, with label files or Ultralytics' fields.

TFLite Metadata is a flatbuffer whose schema is in no package that we depend on, so its fields are read by number.
"""

import ast
import io
import json
import struct
import zipfile
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import msgspec
import numpy as np
from flatbuffers.table import Table

from liteconform.errors import InputError
from liteconform.model.graph import Graph

NAME = b"TFLITE_METADATA"
_SUBGRAPHS, _INPUTS, _OUTPUTS, _PROCESS_UNITS, _FILES = 3, 2, 3, 4, 6
_NORMALIZATION_OPTIONS, _LABEL_FILES = 1, (2, 3)
_DAMAGE = (struct.error, IndexError, TypeError, ValueError, KeyError, zipfile.BadZipFile, zlib.error)
_LITERALS = ("temp_meta.txt", "meta.txt")
"""Where older releases of Ultralytics, and YOLOv5, put the same fields as a Python literal."""


class Normalisation(NamedTuple):
    """real = (pixel - mean) / std, each with one value or one for each channel."""

    mean: tuple[float, ...]
    std: tuple[float, ...]


class Ultralytics(msgspec.Struct, frozen=True):
    """The fields that Ultralytics' exporter appends, as far as they tell how to feed and read the model."""

    task: str = ""
    head: str = ""
    description: str = ""
    names: dict[int | str, str | int] | list[str | int] = []
    end2end: bool = False
    kpt_shape: tuple[int, int] | None = None
    args: dict[str, Any] = {}

    @property
    def is_rtdetr(self) -> bool:
        """Older releases name no head, and describe the model by its architecture's file."""
        return self.head == "RTDETRDecoder" if self.head else "rtdetr" in self.description.lower().replace("-", "")

    @property
    def selects(self) -> bool:
        """Whether the model chooses its own detections, so that it ends in a table."""
        return self.end2end or bool(self.args.get("nms"))


def ultralytics(graph: Graph) -> Ultralytics | None:
    """Return what Ultralytics appended, if the model is from there. Anyone else's metadata.json is passed over."""
    try:
        files = appended_files(graph.content)
        if "metadata.json" in files:
            fields = json.loads(files["metadata.json"])
        else:
            texts = (files[name].decode() for name in _LITERALS if files.get(name, b"").startswith(b"{"))
            fields = next(map(ast.literal_eval, texts), None)
        keys = fields.keys() if isinstance(fields, dict) else set()
        is_theirs = keys & {"names", "end2end", "kpt_shape", "imgsz"} and keys & {"task", "head", "stride"}
        if not (is_theirs or (keys and fields.get("author") == "Ultralytics")):
            return None
        return msgspec.convert(fields, Ultralytics, strict=False)
    except (*_DAMAGE, SyntaxError, RecursionError, msgspec.ValidationError) as error:
        raise InputError(f"the metadata that is appended to the model is damaged ({error})") from error


def normalisation(graph: Graph, input_index: int) -> Normalisation | None:
    try:
        for tensor in _tensors(_content(graph.unpack()), _INPUTS)[input_index : input_index + 1]:
            for unit in _tables(tensor, _PROCESS_UNITS):
                if _byte(unit, 0) == _NORMALIZATION_OPTIONS:
                    options = Table(unit.Bytes, unit.Indirect(unit.Pos + _offset(unit, 1)))
                    return Normalisation(_floats(options, 0), _floats(options, 1))
    except _DAMAGE as error:
        raise InputError(f"the model's metadata is damaged ({error}); give --mean and --std") from error
    return None


def labels(graph: Graph) -> list[str]:
    """The lines of the first label file of any output. There are none if the appended zip has been stripped."""
    try:
        for tensor in _tensors(_content(graph.unpack()), _OUTPUTS):
            for file in _tables(tensor, _FILES):
                if _byte(file, 2) in _LABEL_FILES:
                    text = appended_files(graph.content).get(file.String(file.Pos + _offset(file, 0)).decode(), b"")
                    return text.decode("utf-8-sig").splitlines()
    except _DAMAGE as error:
        raise InputError(f"the model's labels are damaged ({error}); give --labels") from error
    return []


def appended_files(content: bytes) -> dict[str, bytes]:
    if not zipfile.is_zipfile(io.BytesIO(content)):
        return {}
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def with_files(model: bytes, files: dict[str, bytes]) -> bytes:
    """Stored, not compressed, since readers on devices map them in place."""
    stream = io.BytesIO(model)
    if files:
        with zipfile.ZipFile(stream, "a") as archive:
            for name, content in files.items():
                archive.writestr(zipfile.ZipInfo(name), content)
    return stream.getvalue()


def reorder_outputs(model: Any, sources: Sequence[int]) -> None:
    """Outputs are described by position, so entry i becomes what entry sources[i] was."""
    content = bytearray(_content(model))
    subgraphs, tensors = _subgraphs(content), _tensors(content, _OUTPUTS)
    if len(tensors) == len(sources):
        start = subgraphs[0].Vector(_offset(subgraphs[0], _OUTPUTS))
        for index, source in enumerate(sources):
            struct.pack_into("<I", content, start + 4 * index, tensors[source].Pos - (start + 4 * index))
        model.buffers[_entries(model)[0].buffer].data = np.frombuffer(content, np.uint8)


def _entries(model: Any) -> list[Any]:
    return [entry for entry in model.metadata or () if entry.name == NAME]


def _content(model: Any) -> bytes:
    return next((np.asarray(model.buffers[entry.buffer].data, np.uint8).tobytes() for entry in _entries(model)), b"")


def _subgraphs(content: bytes | bytearray) -> list[Any]:
    return _tables(Table(content, struct.unpack_from("<I", content)[0]), _SUBGRAPHS) if content else []


def _tensors(content: bytes | bytearray, field: int) -> list[Any]:
    return [tensor for main in _subgraphs(content)[:1] for tensor in _tables(main, field)]


def _offset(table: Any, field: int) -> int:
    return int(table.Offset(4 + 2 * field))


def _byte(table: Any, field: int) -> int:
    return int(table.Bytes[table.Pos + _offset(table, field)]) if _offset(table, field) else 0


def _floats(table: Any, field: int) -> tuple[float, ...]:
    offset = _offset(table, field)
    return struct.unpack_from(f"<{table.VectorLen(offset)}f", table.Bytes, table.Vector(offset)) if offset else ()


def _tables(table: Any, field: int) -> list[Any]:
    offset = _offset(table, field)
    count = table.VectorLen(offset) if offset else 0
    return [Table(table.Bytes, table.Indirect(table.Vector(offset) + 4 * index)) for index in range(count)]
