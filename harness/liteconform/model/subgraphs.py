"""Subgraphs that call others, as WHILE, IF, CALL_ONCE and a composite do."""

import copy
from typing import Any

import numpy as np

from liteconform.errors import InputError


def keep_called(model: Any, first: int = 0) -> None:
    """Leave an unpacked model with that subgraph, as its first, and those that it calls. Its signatures aren't mended.

    A runtime may refuse a file for an operator in a subgraph that is never run.
    """
    kept = [first]
    for index in kept:  # which grows
        if not 0 <= index < len(model.subgraphs):
            raise InputError(f"the model is damaged: it names the subgraph {index}, which isn't there")
        for op in model.subgraphs[index].operators or ():
            op.builtinOptions, op.builtinOptions2 = (
                _renumbered(o, kept) for o in (op.builtinOptions, op.builtinOptions2)
            )
    model.subgraphs = [model.subgraphs[index] for index in kept]


def _renumbered(options: Any, kept: list[int]) -> Any:
    """It adds to `kept` the subgraphs that they name."""
    options = copy.copy(options)
    for field, value in vars(options).items() if options else ():
        if "subgraph" in field.lower() and np.size(value) and value is not None:
            kept += [each for each in dict.fromkeys(np.ravel(value).tolist()) if each not in kept]
            setattr(options, field, np.vectorize(kept.index)(value).tolist())
    return options
