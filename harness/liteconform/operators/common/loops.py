"""Writes a WHILE whose body is sketched as any other operators are."""

from collections.abc import Callable, Sequence

import numpy as np

from liteconform.model.editor import Editor
from liteconform.model.graph import Graph
from liteconform.operators.common.sketch import Value

Body = Callable[[Sequence[Value]], Sequence[Value]]


def repeated(count: int, start: Sequence[Value], body: Body) -> list[Value]:
    """Return the values after `body` has been applied to them `count` times. It must keep their shapes and types."""
    sketch = start[0].sketch
    given = [sketch.constant(np.array([count], np.int32)), *start]

    def subgraph(name: str, compute: Body) -> int:
        inner = type(sketch)(editor := Editor())
        values = [inner.new(each.shape, each.dtype) for each in given]
        editor.main.inputs = [each.index for each in values]
        graph = Graph(editor.finish([each.index for each in compute(values)]))
        return sketch.editor.subgraph(f"{sketch.editor.mark}/{name}", graph)

    condition = subgraph("condition", lambda values: [values[0].compared("GREATER", 0).reshape([])])
    round_ = subgraph("body", lambda values: [values[0] - 1, *body(values[1:])])
    results = [sketch.new(each.shape, each.dtype) for each in given]
    sketch.write("WHILE", given, results, cond_subgraph_index=condition, body_subgraph_index=round_)
    return results[1:]
