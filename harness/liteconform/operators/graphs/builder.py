"""The builder of cases whose `kind` is `graph`."""

from collections.abc import Callable, Sequence
from functools import partial

from liteconform.operators.common.builtin import Builtin
from liteconform.operators.common.entry import Builder, Built
from liteconform.operators.common.space import Keys, Space
from liteconform.operators.graphs import shrink
from liteconform.operators.graphs.grow import grow
from liteconform.operators.graphs.write import RESHAPE, GraphSpec, write_graph
from liteconform.operators.registry import GRAPH, entries
from liteconform.support.keys import parse

_SHARE = 40
"""So about one model in five is a graph when all operators are explored."""


class Graphs(Builder):
    name = GRAPH
    kinds = (GRAPH,)

    def build(self, keys: Keys, tensorflow: Callable[[], Sequence[str]]) -> Built:
        return write_graph(parse(keys, GraphSpec))

    def space(self, among: Sequence[Builder] = (), allows: Callable[[Keys], bool] = lambda keys: True) -> Space:
        """Return the graphs of these operators, or of all. `allows` is asked about each one as if it stood alone."""
        named = [RESHAPE if each.name == RESHAPE.name else each for each in among or entries().values()]
        usable = [each for each in named if isinstance(each, Builtin) and each.composes]
        return Space(
            draw=partial(grow, usable or [RESHAPE], allows),
            moves=(shrink.fewer_operators, shrink.bypassed, shrink.plainer),
            complexity=shrink.complexity,
            defaults={"seed": 0, "types": "float32"},
            plain={"inner_outputs": False},
            share=_SHARE,
        )
