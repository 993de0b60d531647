"""Models of a few operators, in the forms that exporters give users' own."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from liteconform.model.editor import Editor, pack
from liteconform.model.graph import Graph


def relu_model(shape, signature=None, name="x", then=()):
    """`then` are the operators that follow the RELU."""
    editor = Editor()
    last = editor.input(name, "float32", shape)
    for number, operator in enumerate(["RELU", *then]):
        editor.builtin(operator, [last], [last := editor.tensor(f"y{number}", "float32", shape)])
    for tensor in editor.main.tensors:
        tensor.shapeSignature = signature
    return editor.finish([last])


def with_signatures(**models):
    """One file, with a signature for each of these models, none of which has a constant."""
    whole = schema.ModelT(3, [], [], "", [schema.BufferT()], signatureDefs=[])
    for name, content in models.items():
        model = Graph(content).unpack()
        (main,) = model.subgraphs
        for op in main.operators:
            op.opcodeIndex += len(whole.operatorCodes)
        for tensor in main.tensors:
            tensor.buffer = 0
        sides = ([schema.TensorMapT(main.tensors[i].name, i) for i in side] for side in (main.inputs, main.outputs))
        whole.signatureDefs.append(schema.SignatureDefT(*sides, name, len(whole.subgraphs)))
        whole.operatorCodes += model.operatorCodes
        whole.subgraphs.append(main)
    return pack(whole)


def with_constants():
    """x plus a constant that two operators compute; and a second output that is a constant."""
    editor, table = Editor(), np.linspace(0.5, 2, 6, dtype=np.float32)[None]
    x, source = editor.input("x", "float32", table.shape), editor.constant("table", table)
    sine, squashed, y, anchors = (
        editor.tensor(n, "float32", table.shape) for n in ("sine", "squashed", "y", "anchors")
    )
    editor.builtin("SIN", [source], [sine])
    editor.builtin("TANH", [sine], [squashed])
    editor.builtin("ADD", [x, squashed], [y], schema.AddOptionsT())
    editor.builtin("RELU", [source], [anchors])
    return editor.finish([y, anchors])
