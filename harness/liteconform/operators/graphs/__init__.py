"""Models of several operators, for the faults that a runtime has only when it fuses them."""

from liteconform.operators.graphs.builder import Graphs

GRAPHS = Graphs()
