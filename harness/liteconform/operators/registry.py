"""The entries that there are, and which of them a model is a case of."""

import importlib
import pkgutil
from collections.abc import Iterable
from functools import cache
from itertools import pairwise

from liteconform import operators
from liteconform.errors import InputError
from liteconform.model.graph import Graph, Operator
from liteconform.operators.common.entry import Builder, Entry, Properties
from liteconform.operators.common.space import Keys

LONGEST_CHAIN = 3
"""In operators that depend on the inputs. Past that, intervals grow too wide to judge by."""
GRAPH = "graph"
"""The kind of a generated model of several operators, which stands for its operator where it has no main one."""
_DEFAULT_KIND = "operator"


@cache
def builders() -> dict[str, Builder]:
    """Return all that builds cases, by name."""
    modules = (
        importlib.import_module(f"{operators.__name__}.{m.name}") for m in pkgutil.iter_modules(operators.__path__)
    )
    return {each.name: each for module in modules for each in vars(module).values() if isinstance(each, Builder)}


@cache
def entries() -> dict[str, Entry]:
    """By the operator's name."""
    return {name: each for name, each in builders().items() if isinstance(each, Entry)}


def entry_for(op: Operator) -> Entry | None:
    """None where there is no reference for it."""
    entry = entries().get(op.name)
    is_ready = entry and (entry.remembers or not any(tensor.is_state for tensor in op.given))
    return entry if entry and is_ready and entry.covers(op) else None


def builder_of(keys: Keys) -> Builder:
    """Return what builds a case of these keys."""
    kind = keys.get("kind", _DEFAULT_KIND)
    for builder in builders().values():
        if kind in builder.kinds:
            return builder
    kinds = sorted(each for builder in builders().values() for each in builder.kinds)
    raise InputError(f"`kind` is {kind!r}; the choices are {', '.join(kinds)}")


def main_operator(graph: Graph) -> tuple[Operator, Entry] | None:
    """The operator that a model is a case of: one that leads and ends it, or the heart of a short chain.

    That is the first of the chain that isn't exact. Those after it must be pointwise, each on the one before.
    """
    known = [(op, entry) for op in graph.operators if (entry := entry_for(op))]
    leading = [(op, entry) for op, entry in known if entry.leads]
    if leading:
        op = leading[0][0]
        at_the_end = set(op.outputs) <= set(graph.outputs) and not any(
            {*op.outputs} & {*o.given} for o in graph.operators
        )
        return leading[0] if len(leading) == 1 and at_the_end else None
    chain = [(op, entry) for op, entry in known if graph.variable.intersection(op.inputs)] or known[-1:]
    if not (len(known) == len(graph.operators) and 0 < len(chain) <= LONGEST_CHAIN) or graph.stateful:
        return None
    if len(chain) > 1 and graph.has_state:
        return None
    main = next((link for link in chain if not link[1].exact), chain[-1])
    tail = chain[chain.index(main) :]
    for (before, _), (op, entry) in pairwise(tail):
        made = {tensor for each, _ in tail for tensor in each.outputs}
        if not (entry.pointwise and tuple(tensor for tensor in op.given if tensor in made) == before.outputs):
            return None
    known_exactly = all(entry.exact for op, entry in known if (op, entry) not in tail)
    return main if known_exactly and set(graph.outputs) == set(tail[-1][0].outputs) else None


def entry_of(properties: Properties) -> Entry | None:
    """Return the entry of a case's main operator, if it has one."""
    return entries().get(str(properties.get("operator")))


@cache
def quirk_texts(names: tuple[str, ...] = ()) -> dict[str, str]:
    """The quirks of these operators, or of all."""
    return {name: text for entry in named(names) for name, text in entry.quirks.items()}


def named(names: Iterable[str]) -> list[Entry]:
    """The entries that these operators have. With no name, all."""
    return [entry for entry in entries().values() if not names or entry.name in names]
