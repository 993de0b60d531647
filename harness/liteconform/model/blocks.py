"""A run of builtin operators that stands for one custom operator, and the record in a file's metadata that says so."""

import hashlib
from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from liteconform.model.options import read_options

NAME = b"liteconform.lowered"
FORMAT = 1


class Block(msgspec.Struct, frozen=True):
    """It ends the main graph. Tensors are given by index."""

    operator: str
    options: bytes
    inputs: list[int]
    outputs: list[int]
    length: int
    """In operators."""
    digest: str = ""
    format: int = FORMAT


def read_block(model: Any) -> Block | None:
    """None if another tool has changed those operators since. They are then judged one by one, as any others are."""
    for entry in model.metadata or ():
        if entry.name == NAME:
            try:
                block = msgspec.json.decode(_bytes(model, entry), type=Block)
                return block if block.format == FORMAT and block.digest == _digest(model, block) else None
            except (msgspec.MsgspecError, IndexError):
                return None
    return None


def drop_block(model: Any) -> None:
    model.metadata = model.metadata and [entry for entry in model.metadata if entry.name != NAME]


def write_block(model: Any, block: Block) -> None:
    content = msgspec.json.encode(msgspec.structs.replace(block, digest=_digest(model, block)))
    model.buffers.append(schema.BufferT(data=np.frombuffer(content, np.uint8)))
    model.metadata = [*(model.metadata or ()), schema.MetadataT(NAME, len(model.buffers) - 1)]


def _digest(model: Any, block: Block) -> str:
    """Of what the operators compute, and what they are said to."""
    main, digest = model.subgraphs[0], hashlib.sha256(block.operator.encode() + block.options)

    def add(indices: Sequence[int]) -> None:
        for index in map(int, indices):
            digest.update(f"{index} {main.tensors[index].type},".encode() + _bytes(model, main.tensors[index]))

    add([*block.inputs, *block.outputs])
    for op in main.operators[-block.length :]:
        code = model.operatorCodes[op.opcodeIndex]
        options = sorted((name, value) for name, value in read_options(op.builtinOptions).items() if value)
        digest.update(msgspec.json.encode([max(code.builtinCode, code.deprecatedBuiltinCode), options]))
        add([*op.inputs, *op.outputs])
    return digest.hexdigest()


def _bytes(model: Any, owner: Any) -> bytes:
    data = model.buffers[owner.buffer].data
    return b"" if data is None else np.asarray(data, np.uint8).tobytes()
